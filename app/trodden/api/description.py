"""The OpenAPI description, with the bodies that routes parse for themselves."""

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from trodden.domain.fields import Json
from trodden.http.bodies import described_models
from trodden.http.errors import PROBLEM_JSON, ProblemDetails

_PROBLEM = {
    "description": "A problem, as RFC 9457 describes.",
    "content": {PROBLEM_JSON: {"schema": {"$ref": "#/components/schemas/ProblemDetails"}}},
}


def describe(app: FastAPI) -> Json:
    description = get_openapi(title=app.title, version=app.version, summary=app.summary, routes=app.routes)
    models: list[type[BaseModel]] = [*described_models.values(), ProblemDetails]
    _, own = models_json_schema(
        [(m, "validation") for m in models], ref_template="#/components/schemas/{model}"
    )
    components = description["components"]
    # FastAPI describes a 422 body of its own, which is never sent.
    generated = {
        name: schema for name, schema in components["schemas"].items() if "ValidationError" not in name
    }
    components["schemas"] = generated | own["$defs"]
    components["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    description["security"] = [{"key": []}]
    for operations in description["paths"].values():
        for operation in operations.values():
            operation["responses"].pop("422", None)
            operation["responses"] |= {"4XX": _PROBLEM, "503": _PROBLEM}
    return description

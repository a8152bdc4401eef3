"""The OpenAPI description, with the bodies that routes parse for themselves."""

import json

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


def _tell_defaults_in_words(schema: Json) -> None:
    """Generators make a field with a `default` required, and a null that is sent resets a setting."""
    for field in schema.get("properties", {}).values():
        if (default := field.pop("default", None)) is not None:
            told = f"By default, {json.dumps(default)}."
            field["description"] = f"{field.get('description', '')} {told}".lstrip()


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
    for schema in components["schemas"].values():
        _tell_defaults_in_words(schema)
    components["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    description["security"] = [{"key": []}]
    for operations in description["paths"].values():
        for operation in operations.values():
            operation["responses"].pop("422", None)
            operation["responses"] |= {"4XX": _PROBLEM, "503": _PROBLEM}
    return description

from pydantic import BaseModel, Field
from starlette.requests import Request
from starlette.responses import Response

from trodden.domain.errors import invalid
from trodden.domain.fields import Json, Reason, TaskName
from trodden.http import bodies
from trodden.http.parts import provide
from trodden.http.roles import ADMINS, READERS, SCOPED, caller_of, guarded_router, scope_of
from trodden.tasks.configuring import Configurer

router = guarded_router("import and export")

YAML = "application/yaml"
_FILE = {"description": "`tasks` maps names to settings, and `blocks` is a list.", "type": "object"}
_BODY = {"required": True, "content": {YAML: {"schema": _FILE}, "application/json": {"schema": _FILE}}}


class YamlResponse(Response):
    media_type = YAML


class Applied(BaseModel):
    dry_run: bool
    created: list[str] = Field(description="The tasks that are new.")
    changed: list[str] = Field(description="The others whose settings differed.")
    blocks: int = Field(description="How many were set, changed or lifted.")
    difference: str = Field(description="For people. Empty if everything matched.")


@router.get("/config", response_class=YamlResponse, openapi_extra=READERS | SCOPED)
async def export_config(request: Request, task: TaskName | None = None) -> Response:
    """The tasks' settings and, without `task`, the blocks, as POST takes them."""
    return YamlResponse(await provide(request, Configurer).export(scope_of(request), task))


@router.post("/config", response_model=Applied, openapi_extra=ADMINS | SCOPED | {"requestBody": _BODY})
async def apply_config(request: Request, dry_run: bool = False, reason: Reason | None = None) -> Json:
    """Make the named tasks match the file, and the key's blocks if it lists them. All or nothing."""
    if unknown := request.query_params.keys() - {"dry_run", "reason"}:
        # A misspelt dry run must not be a real one.
        raise invalid(min(unknown)[:60], "unknown parameter; this takes dry_run and reason")
    content = await bodies.read_bytes(request)
    return await provide(request, Configurer).apply(content, caller_of(request), dry_run, reason)

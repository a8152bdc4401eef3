from pydantic import BaseModel, Field
from starlette.requests import Request

from trodden.api.paging import Page, PagingQuery
from trodden.domain.fields import Json, Name, Schema
from trodden.http import bodies
from trodden.http.roles import ADMINS, Role, caller_of, guarded_router
from trodden.server.service import service_of
from trodden.storage import keys

router = guarded_router("keys")


class KeyRequest(Schema):
    role: Role
    name: Name | None = Field(None, description="Who or what holds it, for the audit list.")


class KeyView(BaseModel):
    id: str
    role: Role
    name: str | None
    created_at: str
    revoked_at: str | None


class NewKey(KeyView):
    key: str = Field(description="Shown this once.")


@router.post("/keys", status_code=201, response_model=NewKey, openapi_extra=ADMINS | bodies.takes(KeyRequest))
async def create_key(request: Request) -> Json:
    """From the first key on, every request needs one."""
    service, wanted = service_of(request), await bodies.read(request, KeyRequest)
    created = await service.database.write(
        keys.create_key, wanted.role, wanted.name, caller_of(request).actor
    )
    await service.common_changed()
    return created


@router.get("/keys", response_model=Page[KeyView], openapi_extra=ADMINS)
async def list_keys(request: Request, paging: PagingQuery) -> Json:
    return paging.of_all(await service_of(request).database.read(keys.all_keys), keys.show_key)


@router.delete("/keys/{id}", status_code=204, openapi_extra=ADMINS)
async def revoke_key(request: Request, id: Name) -> None:
    service = service_of(request)
    await service.database.write(keys.revoke_key, id, caller_of(request).actor)
    await service.common_changed()

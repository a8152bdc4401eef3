from pydantic import BaseModel, Field
from starlette.requests import Request

from trodden.access.keys import KeyRequest, Keys
from trodden.api.paging import Page, PagingQuery
from trodden.domain.fields import Json, Name
from trodden.domain.roles import Role
from trodden.http import bodies
from trodden.http.parts import provide
from trodden.http.roles import ADMINS, SCOPED, caller_of, guarded_router, scope_of
from trodden.storage import keys

router = guarded_router("keys")


class KeyView(BaseModel):
    id: str
    role: Role
    name: str | None
    tasks: list[str] | None = Field(description="Null for every task.")
    created_at: str
    revoked_at: str | None


class NewKey(KeyView):
    key: str = Field(description="Shown this once.")


@router.post(
    "/keys", status_code=201, response_model=NewKey, openapi_extra=ADMINS | SCOPED | bodies.takes(KeyRequest)
)
async def create_key(request: Request) -> Json:
    """From the first key on, which is an admin's, every request needs one. No key makes a wider one."""
    return await provide(request, Keys).create(await bodies.read(request, KeyRequest), caller_of(request))


@router.get("/keys", response_model=Page[KeyView], openapi_extra=ADMINS | SCOPED)
async def list_keys(request: Request, paging: PagingQuery) -> Json:
    return paging.of_all(await provide(request, Keys).all(scope_of(request)), keys.show_key)


@router.delete("/keys/{id}", status_code=204, openapi_extra=ADMINS | SCOPED)
async def revoke_key(request: Request, id: Name) -> None:
    await provide(request, Keys).revoke(id, caller_of(request))

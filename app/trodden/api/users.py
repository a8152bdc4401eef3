from starlette.requests import Request

from trodden.domain.fields import Name
from trodden.http.parts import provide
from trodden.http.roles import ADMINS, SCOPED, caller_of, guarded_router
from trodden.retention.erasing import Erased, Eraser

router = guarded_router("users")


@router.delete("/users/{user:path}", openapi_extra=ADMINS | SCOPED)
async def erase_user(request: Request, user: Name) -> Erased:
    """Remove the user's outcomes, guided runs and spans from the key's tasks, and unlearn them."""
    caller = caller_of(request)
    return await provide(request, Eraser).erase_user(user, caller.scope, caller.actor)

"""The dashboard's cookies: the session's, which is random, and sealed ones that carry a notice."""

import hashlib

from itsdangerous import BadData, URLSafeTimedSerializer
from starlette.requests import HTTPConnection
from starlette.responses import Response

from trodden.domain.decision import Signer
from trodden.storage.sessions import SESSION_SECONDS


def _sealer(signer: Signer, purpose: str) -> URLSafeTimedSerializer:
    return URLSafeTimedSerializer(
        signer.sign("cookie key", b""), purpose, signer_kwargs={"digest_method": hashlib.sha256}
    )


def seal(signer: Signer, purpose: str, text: str) -> str:
    return _sealer(signer, purpose).dumps(text)


def unseal(signer: Signer, purpose: str, sealed: str) -> str | None:
    try:
        return str(_sealer(signer, purpose).loads(sealed, SESSION_SECONDS))
    except BadData:
        return None


def cookie_name(signer: Signer, kind: str = "session") -> str:
    """Named after the database, since browsers share cookies among all the ports of a host."""
    return f"trodden_{kind}_{signer.sign('cookie', b'').hex()[:8]}"


def set_cookie(request: HTTPConnection, response: Response, name: str, value: str, seconds: int) -> None:
    # A proxy that ends TLS may not be trusted to set the scheme, but the browser's own Origin tells it.
    told = (request.scope["scheme"], request.headers.get("x-forwarded-proto"), request.headers.get("origin"))
    secure = any((hint or "").startswith("https") for hint in told)
    response.set_cookie(name, value, seconds, secure=secure, httponly=True, samesite="lax")


def cookie_of(signer: Signer, request: HTTPConnection) -> str:
    return request.cookies.get(cookie_name(signer), "")


def give(signer: Signer, request: HTTPConnection, response: Response, cookie: str) -> None:
    """An empty one takes the browser's away."""
    set_cookie(request, response, cookie_name(signer), cookie, SESSION_SECONDS if cookie else 0)


def form_token(signer: Signer, cookie: str) -> str:
    """What a form must send back, to show that it came from a page served to this session."""
    return signer.sign("form", cookie.encode(errors="replace")).hex()

"""Dashboard sessions. A session is a signed cookie that names a key, so any worker can read it unaided."""

import hashlib
import secrets

from itsdangerous import BadData, URLSafeTimedSerializer
from starlette.requests import HTTPConnection
from starlette.responses import Response

from trodden.domain.decision import Signer
from trodden.storage.keys import digest_of

SESSION_SECONDS = 7 * 24 * 3600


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


def begin(signer: Signer, request: HTTPConnection, response: Response, key: str) -> None:
    terms = f"{digest_of(key)}.{secrets.token_hex(8)}"
    set_cookie(request, response, cookie_name(signer), seal(signer, "session", terms), SESSION_SECONDS)


def end(signer: Signer, request: HTTPConnection, response: Response) -> None:
    set_cookie(request, response, cookie_name(signer), "", 0)


def key_digest(signer: Signer, request: HTTPConnection) -> str | None:
    """The digest of the key that began this request's session. Whether it is still good is for the guard."""
    terms = unseal(signer, "session", request.cookies.get(cookie_name(signer), ""))
    return terms and terms.partition(".")[0]


def form_token(signer: Signer, request: HTTPConnection) -> str:
    """What a form must send back, to show that it came from a page served to this session."""
    session = request.cookies.get(cookie_name(signer), "")
    return signer.sign("form", session.encode(errors="replace")).hex()

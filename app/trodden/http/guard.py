"""Who is calling. It is settled from the headers, before any body is read."""

import ipaddress
from functools import lru_cache
from urllib.parse import urlsplit

from starlette.requests import HTTPConnection
from starlette.types import Scope

from trodden.access.keys import Keys
from trodden.access.sessions import Sessions
from trodden.domain.decision import Signer
from trodden.domain.errors import Problem
from trodden.domain.roles import LOCAL, STRANGER, Caller
from trodden.http import sessions
from trodden.storage.keys import digest_of

KEYLESS_PATHS = frozenset({"/healthz", "/readyz"})
SIGN_IN, STATIC = "/sign-in", "/static/"
MAKE_A_KEY = "Make one with `trodden keys create --role admin`."


def is_page(path: str) -> bool:
    """Whether the path is the dashboard's rather than the API's."""
    return not path.startswith("/v1/") and path not in {"/v1", "/metrics", "/openapi.json", *KEYLESS_PATHS}


def wants_page(scope: Scope) -> bool:
    return is_page(scope["path"]) and b"text/html" in dict(scope["headers"]).get(b"accept", b"")


@lru_cache(maxsize=64)
def is_loopback(host: str) -> bool:
    if host.lower() == "localhost":
        return True
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return False
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


@lru_cache(maxsize=64)
def _names_loopback(authority: bytes) -> bool:
    try:
        return b"@" not in authority and is_loopback(urlsplit(f"//{authority.decode()}").hostname or "")
    except ValueError:
        return False


class Guard:
    def __init__(self, keys: Keys, visitors: Sessions, signer: Signer) -> None:
        self._keys, self._visitors, self._signer = keys, visitors, signer

    async def identify(self, scope: Scope) -> Caller:
        if scope["path"] in KEYLESS_PATHS:
            return STRANGER
        headers = dict(scope["headers"])
        scheme, _, key = headers.get(b"authorization", b"").decode("latin-1").partition(" ")
        if scheme.lower() == "bearer" and (caller := await self._keys.holder_of(digest_of(key.strip()))):
            return caller
        if self._keys.none_yet:
            _check_local(scope, headers)
            return LOCAL
        # The API never reads the cookie, so no other site can call it through a signed-in browser.
        if is_page(scope["path"]) and (caller := await self._visitor(scope)):
            return caller
        detail = "this key is unknown or revoked" if key else "send the header `Authorization: Bearer KEY`"
        raise Problem(401, "unauthorized", f"Authorization: {detail}.")

    async def _visitor(self, scope: Scope) -> Caller | None:
        if scope["path"].startswith(STATIC):
            return STRANGER
        if caller := await self._visitors.holder_of(sessions.cookie_of(self._signer, HTTPConnection(scope))):
            return caller
        # A page sends a stranger on to sign in.
        return STRANGER if scope["path"] == SIGN_IN or wants_page(scope) else None


def _check_local(scope: Scope, headers: dict[bytes, bytes]) -> None:
    """With no key, a web page must not reach the server through its visitor's browser."""
    host, origin, client = headers.get(b"host", b""), headers.get(b"origin"), scope.get("client")
    if not _names_loopback(host) or (client is not None and not is_loopback(client[0])):
        raise Problem(
            403, "foreign-host", f"Host: a server with no key answers only to localhost. {MAKE_A_KEY}"
        )
    if origin is not None and origin not in (b"http://" + host, b"https://" + host):
        raise Problem(
            403, "foreign-origin", f"Origin: a server with no key answers no other site. {MAKE_A_KEY}"
        )

"""Reading a form, and refusing one that did not come from the dashboard."""

import hashlib
import hmac
import math
import re
import time
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import orjson
from starlette.datastructures import QueryParams
from starlette.requests import Request

from trodden.domain import json_text
from trodden.domain.decision import Signer
from trodden.domain.errors import Problem, invalid
from trodden.domain.roles import LOCAL
from trodden.domain.times import iso
from trodden.http import sessions
from trodden.http.parts import provide
from trodden.http.roles import caller_of
from trodden.runtime.executor import Executor

SIGN_OUT = "/sign-out"
MAX_FIELDS = 2000
# Each becomes an object while it is decoded. The longest plan has fewer.
MAX_ESCAPES = 1_200_000
DURATIONS = {"15 minutes": 900, "1 hour": 3600, "6 hours": 21_600, "1 day": 86_400, "1 week": 604_800}


def form_of(request: Request) -> QueryParams:
    """The posted form, which the route has read and checked before its function is called."""
    form: QueryParams = request.scope.get("trodden.form", QueryParams())
    return form


async def receive_form(request: Request) -> None:
    if _from_elsewhere(request):
        raise Problem(403, "foreign-origin", "This form was sent from another site, so nothing was changed.")
    body = await request.body()
    form = await provide(request, Executor).sized(len(body), lambda: _decode(body))
    # Whichever session a tab was opened in, its Sign out ends today's.
    if request.scope["path"] != SIGN_OUT and not _has_token(request, form):
        detail = "This form is from another session, so nothing was changed. Go back to it and send it again."
        raise Problem(403, "stale-form", detail)
    request.scope["trodden.form"] = form


def _has_token(request: Request, form: QueryParams) -> bool:
    signer = provide(request, Signer)
    # With no key there is no session, though the page of keys may have given the browser a cookie since.
    cookies = [sessions.cookie_of(signer, request), *([""] if caller_of(request) == LOCAL else [])]
    sent = form.get("csrf", "").encode()
    return any(hmac.compare_digest(sent, sessions.form_token(signer, each).encode()) for each in cookies)


def _decode(body: bytes) -> QueryParams:
    if body.count(b"%") + body.count(b"\n") > MAX_ESCAPES:
        raise invalid("form", f"it has too many escapes and line breaks; the limit is {MAX_ESCAPES:,}")
    try:
        pairs = parse_qsl(body.decode(), keep_blank_values=True, errors="strict", max_num_fields=MAX_FIELDS)
    except ValueError:
        raise invalid("form", f"it should be URL-encoded UTF-8, with at most {MAX_FIELDS:,} fields") from None
    return QueryParams([(name, value.replace("\r\n", "\n")) for name, value in pairs])


def _from_elsewhere(request: Request) -> bool:
    """Before signing in there is no session to tie a token to, so the browser's own word counts too."""
    if site := request.headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    origin = request.headers.get("origin")
    hosts = (request.headers.get("host"), request.headers.get("x-forwarded-host"))
    try:
        return origin is not None and urlsplit(origin).netloc not in hosts
    except ValueError:
        return True


def fingerprint(value: Any) -> str:
    """For a hidden field, by which a form tells what its page showed."""
    return hashlib.blake2b(orjson.dumps(value), digest_size=8).hexdigest()


def text_in(form: QueryParams, name: str) -> str | None:
    """None for a field left blank, here and below."""
    return form.get(name, "").strip() or None


def number_in(form: QueryParams, name: str) -> float | None:
    """A whole number comes as an int, which a strict schema takes for either kind."""
    if (text := text_in(form, name)) is None:
        return None
    if not math.isfinite(number := number_of(text)):
        raise invalid(name, "should be a number, in digits, with a point before any decimals")
    return int(number) if number.is_integer() and abs(number) < 2**53 else number


def number_of(text: str) -> float:
    """NaN if it is none. Commas may group thousands, as they do on the pages."""
    grouped = re.fullmatch(r"[1-9]\d{0,2}(,\d{3})+(\.\d*)?", text.strip())
    try:
        return float(text.replace(",", "") if grouped else text)
    except ValueError:
        return math.nan


def json_in(form: QueryParams, name: str) -> Any:
    if (text := text_in(form, name)) is None:
        return None
    try:
        return json_text.loads(text, name)
    except orjson.JSONDecodeError as error:
        raise invalid(name, f"should be JSON; see line {error.lineno}, column {error.colno}") from None


def lines_in(form: QueryParams, name: str) -> list[str] | None:
    """For names, which may hold commas and spaces but never a line break."""
    return [line.strip() for line in form.get(name, "").split("\n") if line.strip()] or None


def expiry_in(form: QueryParams) -> str | None:
    """Reads the fields of the macro `forms.expiry`."""
    lasts = form.get("lasts", "")
    if lasts == "until":
        if (moment := text_in(form, "expires_at")) is None:
            raise invalid("expires_at", "give the time at which it ends, or choose a duration")
        return moment
    if lasts and lasts not in DURATIONS:
        raise invalid("lasts", f"choose one of {', '.join(DURATIONS)}")
    return iso(time.time() + DURATIONS[lasts]) if lasts else None

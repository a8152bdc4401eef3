"""The static files. They are few and small, so they are read once."""

import hashlib
from functools import cache
from pathlib import Path
from typing import NamedTuple

from trodden.http.guard import STATIC

# Not left to `mimetypes`, which on Windows takes the registry's word that a script is plain text.
MEDIA_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml", ".png": "image/png"}


class Asset(NamedTuple):
    content: bytes
    media_type: str
    version: str


@cache
def assets() -> dict[str, Asset]:
    found = {}
    for file in Path(__file__).with_name("static").iterdir():
        if file.suffix in MEDIA_TYPES:
            content = file.read_bytes()
            version = hashlib.sha256(content).hexdigest()[:12]
            found[file.name] = Asset(content, MEDIA_TYPES[file.suffix], version)
    return found


def static(name: str) -> str:
    return f"{STATIC}{name}?v={assets()[name].version}"

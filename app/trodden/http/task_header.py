"""The header in which a client names its task, for a proxy to choose a replica by. No server reads it."""

import unicodedata
from urllib.parse import quote

from trodden.domain import limits


def task_header(task: object) -> dict[str, str]:
    if not isinstance(task, str):
        return {}
    # Cut, so that a name that is too long gets the server's refusal and not the proxy's.
    name = unicodedata.normalize("NFC", task)[: limits.NAME]
    return {"Trodden-Task": quote(name, safe="", errors="replace")}

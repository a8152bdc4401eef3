"""How snapshots and checkpoints are packed: a zip of JSON and arrays."""

import io
import zipfile
from typing import Any

import numpy as np
import orjson

from trodden.domain.fields import Json

# No name can hold a NUL, so this key cannot be a user's.
_MEMBER = "\0member"


def encode(state: Json) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:

        def as_member(value: Any) -> Any:
            name = str(len(archive.filelist))
            if isinstance(value, np.generic):
                return value.item()
            if isinstance(value, bytes):
                archive.writestr(name, value, zipfile.ZIP_STORED)
            else:
                name += ".npy"
                with archive.open(name, "w") as member:
                    np.save(member, value, allow_pickle=False)
            return {_MEMBER: name}

        for part, value in state.items():
            archive.writestr(f"{part}.json", orjson.dumps(value, default=as_member))
    return buffer.getvalue()


def decode(blob: bytes) -> Json:
    with zipfile.ZipFile(io.BytesIO(blob)) as archive:

        def restore(value: Any) -> Any:
            if isinstance(value, list):
                return [restore(item) for item in value]
            if not isinstance(value, dict):
                return value
            if _MEMBER not in value:
                return {key: restore(item) for key, item in value.items()}
            content = archive.read(value[_MEMBER])
            return (
                np.load(io.BytesIO(content), allow_pickle=False)
                if value[_MEMBER].endswith(".npy")
                else content
            )

        texts = {name[:-5]: archive.read(name) for name in archive.namelist() if name.endswith(".json")}
        marker = orjson.dumps(_MEMBER)
        return {
            part: restore(orjson.loads(text)) if marker in text else orjson.loads(text)
            for part, text in texts.items()
        }

"""Unpacking a mailed attachment: base64 around one of three compressions, now and then cut short."""

import base64
import bz2
import gzip
import zlib
from collections.abc import Callable
from random import Random

from trodden.cli.demo.invoice_files import new_invoice
from trodden.cli.demo.workload import Context, Job, Tool, Workload, pick

COMPRESSORS: dict[str, Callable[[bytes], bytes]] = {
    "gzip": lambda content: gzip.compress(content, mtime=0),
    "zlib": zlib.compress,
    "bzip2": bz2.compress,
}


def new_attachment(random: Random) -> Job:
    original = new_invoice(random).content
    packed = COMPRESSORS[pick(random, {"gzip": 60, "zlib": 25, "bzip2": 15})](original)
    if random.random() < 0.04:
        packed = packed[: len(packed) // 2]
    # Mail programs wrap base64 into lines; web forms do not.
    encode = base64.encodebytes if random.random() < 0.6 else base64.b64encode
    return Job(encode(packed), {}, original)


def unpack_by_magic(content: bytes, _: Context) -> bytes:
    if content.startswith(b"BZh"):
        return bz2.decompress(content)
    return gzip.decompress(content) if content.startswith(b"\x1f\x8b") else zlib.decompress(content)


_DECODERS: dict[str, Tool] = {
    "strict-base64": lambda content, _: base64.b64decode(content, validate=True),
    "mime-base64": lambda content, _: base64.decodebytes(content),
}
_UNPACKERS: dict[str, Tool] = {
    "gunzip": lambda content, _: gzip.decompress(content),
    "inflate": lambda content, _: zlib.decompress(content),
    "unpack-by-magic": unpack_by_magic,
}
ATTACHMENTS = Workload(
    "unpack-attachments", new_attachment, _DECODERS | _UNPACKERS, [list(_DECODERS), list(_UNPACKERS)]
)

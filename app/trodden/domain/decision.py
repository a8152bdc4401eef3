"""Decision ids. Each carries its decision encrypted, so any worker can read it unaided, and nobody else."""

import base64
import hashlib
import hmac
import os
import random
import zlib
from typing import NamedTuple

import orjson
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCMSIV

from trodden.domain.errors import invalid
from trodden.domain.fields import Json
from trodden_learners.core.run import Context

# The first character of an id says how the rest is laid out. Ids stay good, so layouts are only added.
# Each pair is of a plain and a packed one. Those that are only signed were issued by earlier releases.
SIGNED, ENCRYPTED = "dz", "ey"
PACK_FROM_BYTES = 400
NONCE_BYTES, SIGNED_NONCE_BYTES, SIGNATURE_BYTES = 12, 9, 16

_CHANCE = random.Random()


def unique_bytes(count: int) -> bytes:
    """Not for secrets. `os.urandom` lets other threads run, and must then wait for its turn again."""
    # A forked process has its parent's generator.
    return (_CHANCE.getrandbits(8 * count) ^ os.getpid()).to_bytes(count)


class Decision(NamedTuple):
    task: str
    path: list[str]
    probability: float
    # How many of the path's steps were already done.
    done: int
    context: Context
    user: str | None
    learner: str
    mode: str
    narrowed: bool
    # More fields for the outcome, such as `tried` and `job`.
    carried: Json = {}  # noqa: RUF012


class Signer:
    def __init__(self, secret: bytes) -> None:
        self._secret = secret
        # One key serves for ever, and nonces only seldom repeat. Plain GCM would not survive a repeat.
        self._cipher = AESGCMSIV(hashlib.blake2b(key=secret, person=b"decision key", digest_size=32).digest())

    def sign(self, purpose: str, message: bytes) -> bytes:
        """A signature made for one purpose is no good for another."""
        digest = hashlib.blake2b(
            message, key=self._secret, person=purpose.encode(), digest_size=SIGNATURE_BYTES
        )
        return digest.digest()

    def issue(self, decision: Decision) -> str:
        layout, payload = ENCRYPTED[False], orjson.dumps(decision[: None if decision.carried else -1])
        if len(payload) >= PACK_FROM_BYTES:
            layout, payload = ENCRYPTED[True], zlib.compress(payload, 1)
        nonce = unique_bytes(NONCE_BYTES)
        return layout + _spell(nonce + self._cipher.encrypt(nonce, payload, layout.encode()))

    def redeem(self, decision_id: str) -> Decision:
        layout = decision_id[0]
        try:
            payload = self._opened(layout, _read(decision_id[1:]))
        except (ValueError, InvalidTag):
            raise invalid(
                "decision_id",
                "this service did not issue it. Send it unchanged, or send `task` and `path` instead.",
            ) from None
        is_packed = layout in (SIGNED[True], ENCRYPTED[True])
        return Decision(*orjson.loads(zlib.decompress(payload) if is_packed else payload))

    def _opened(self, layout: str, raw: bytes) -> bytes:
        if layout in ENCRYPTED:
            return self._cipher.decrypt(raw[:NONCE_BYTES], raw[NONCE_BYTES:], layout.encode())
        signature, message = raw[:SIGNATURE_BYTES], raw[SIGNATURE_BYTES:]
        if layout not in SIGNED or not hmac.compare_digest(signature, self.sign(layout, message)):
            raise ValueError("it is not signed")
        return message[SIGNED_NONCE_BYTES:]


def _spell(raw: bytes) -> str:
    return base64.urlsafe_b64encode(raw).rstrip(b"=").decode()


def _read(spelt: str) -> bytes:
    # Base64 reads several spellings alike, and each would count as a decision of its own.
    if _spell(raw := base64.urlsafe_b64decode(spelt + "==")) != spelt:
        raise ValueError("it is respelt")
    return raw

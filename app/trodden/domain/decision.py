"""Decision ids. Each carries its decision under a signature, so any worker can read it unaided."""

import base64
import hashlib
import hmac
import os
import random
import zlib
from typing import NamedTuple

import orjson

from trodden.domain.errors import invalid
from trodden.domain.fields import Json
from trodden_learners.core.run import Context

# The first character of an id says how the rest is laid out. Ids stay good, so layouts are only added.
# A worker that does not know a layout refuses the id cleanly, so those with `carried` have their own.
PLAIN, PACKED = "de", "zy"
PACK_FROM_BYTES = 400
NONCE_BYTES, SIGNATURE_BYTES = 9, 16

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

    def sign(self, purpose: str, message: bytes) -> bytes:
        """A signature made for one purpose is no good for another."""
        digest = hashlib.blake2b(
            message, key=self._secret, person=purpose.encode(), digest_size=SIGNATURE_BYTES
        )
        return digest.digest()

    def issue(self, decision: Decision) -> str:
        carries = bool(decision.carried)
        layout, payload = PLAIN[carries], orjson.dumps(decision[: None if carries else -1])
        if len(payload) >= PACK_FROM_BYTES:
            layout, payload = PACKED[carries], zlib.compress(payload, 1)
        message = unique_bytes(NONCE_BYTES) + payload
        return layout + _spell(self.sign(layout, message) + message)

    def redeem(self, decision_id: str) -> Decision:
        layout, spelt = decision_id[0], decision_id[1:]
        try:
            raw = base64.urlsafe_b64decode(spelt + "==")
        except ValueError:
            raw = b""
        signature, message = raw[:SIGNATURE_BYTES], raw[SIGNATURE_BYTES:]
        genuine = layout in PLAIN + PACKED and hmac.compare_digest(signature, self.sign(layout, message))
        # Base64 reads several spellings alike, and each would count as a decision of its own.
        if not genuine or _spell(raw) != spelt:
            raise invalid(
                "decision_id",
                "this service did not issue it. Send it unchanged, or send `task` and `path` instead.",
            )
        payload = message[NONCE_BYTES:]
        return Decision(*orjson.loads(zlib.decompress(payload) if layout in PACKED else payload))


def _spell(raw: bytes) -> str:
    return base64.urlsafe_b64encode(raw).rstrip(b"=").decode()

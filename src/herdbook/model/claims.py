"""Claims: who has which piece of work, and until when. No I/O."""

import hashlib
import secrets
from collections.abc import Iterable
from datetime import UTC, datetime

import msgspec

from herdbook.model import globs, keys, layout, times
from herdbook.model.errors import InvalidError
from herdbook.model.results import Claim

DEFAULT_TTL_S = 1800
LEAST_TTL_S = 0.1
MOST_TTL_S = 7 * 86400
MAX_NOTE = 1000
MAX_TOKEN = 200
PASSED_ON = (
    "That token holds no claim: it was released, or has passed to someone else. Look at where the "
    "work stands, then claim it without the token."
)

# Clocks differ, and a renewal takes a moment to arrive.
_GRACE = 0.1


class Held(msgspec.Struct, frozen=True, kw_only=True):
    """A claim's file. With `nonce`, no two changes are the same commit."""

    name: str
    profile: str | None = None
    holder: str
    note: str | None = None
    files: list[str] = []
    ttl: float
    expires_at: str
    fence: int
    token_sha256: str
    nonce: str = ""

    def free_in(self) -> float:
        """The seconds until someone else may take it over; negative once they may."""
        return left_of(self) + self.ttl * _GRACE

    def is_in_way_of(self, name: str, files: Iterable[str]) -> bool:
        return name == self.name or globs.any_overlap(files, self.files)

    def is_held_with(self, token: str | None) -> bool:
        return token is not None and hashed(token) == self.token_sha256

    def shown(self, token: str | None = None) -> Claim:
        told = {key: getattr(self, key) for key in Claim.__struct_fields__ if key != "token"}
        return msgspec.structs.replace(Claim(**told), files=[*self.files], token=token)

    def encode(self) -> bytes:
        return msgspec.json.format(msgspec.json.encode(self)) + b"\n"


def left_of(claim: Held | Claim) -> float:
    """The seconds until it expires."""
    return (datetime.fromisoformat(claim.expires_at) - datetime.now(UTC)).total_seconds()


def decode(data: bytes) -> Held | None:
    """None for a file that is no claim. Nobody could renew that, so it holds nothing."""
    try:
        held = msgspec.json.decode(data.decode("utf-8-sig"), type=Held)
        ttl = min(max(held.ttl, LEAST_TTL_S), MOST_TTL_S)
        return msgspec.structs.replace(held, ttl=ttl, expires_at=times.parse_time(held.expires_at))
    except (ValueError, RecursionError, InvalidError):
        return None


def path_of(profile: str | None, name: str) -> str:
    return f"{layout.CLAIMS}/{keys.digest(profile, name).hex()[:32]}.json"


def mint_token(request_id: str | None, name: str, author: str | None) -> str:
    """A call that is sent again has the same one, wherever its first answer was lost.

    The author counts, since two models may well think of one id for one task.
    """
    if request_id is None:
        return f"claim_{secrets.token_hex(16)}"
    return f"claim_{hashed(repr(('token', name, author, request_id)))[:32]}"


def hashed(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()

"""A memory, and the limits on one."""

import hashlib
import secrets
import string
from typing import Literal, get_args

import msgspec

MemoryType = Literal["user", "feedback", "project", "reference"]
Kind = Literal["decision", "fact", "gotcha", "pattern", "preference"]
TYPES: tuple[MemoryType, ...] = get_args(MemoryType)
KINDS: tuple[Kind, ...] = get_args(Kind)

MAX_NAME = 100
MAX_DESCRIPTION = 200
MAX_BODY_BYTES = 256 * 1024
MAX_FILE_BYTES = 1024 * 1024
MAX_TAGS = 64
MAX_TAG = 100
MAX_SUPERSEDES = 64
MAX_PROFILE = 200
MAX_KEY = 200
MAX_BRANCH = 1000
MAX_WAIT_S = 3600
MAX_REASON = 1000
MAX_REQUEST_ID = 128
MAX_QUERY = 1000
MAX_RESULTS = 1000


class Summary(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A memory without its body. Times are UTC, as in `2026-04-14T09:30:00.000Z`.

    `marks` are worked out when reading and never stored: `superseded`, `expired`, `conflict`,
    `branch:NAME` away from its branch, and for a memory with receipts how it stands in this
    checkout: `ok`, `recheck`, `dead` or `unverified`. `why_marked` then says what changed.
    `rotting` is added when a pattern no longer matches.
    """

    id: str
    revision: str
    vault: str
    type: MemoryType
    name: str
    description: str | None
    profile: str | None
    tags: list[str]
    importance: float
    author: str | None
    created_at: str | None
    updated_at: str | None
    key: str | None = None
    kind: Kind | None = None
    confidence: float | None = None
    evidence: list[str] = []
    files: list[str] = []
    on_branch: str | None = None
    supersedes: list[str] = []
    expires_at: str | None = None
    retired_at: str | None = None
    retired_reason: str | None = None
    marks: list[str] = []
    why_marked: str | None = None


class Memory(Summary, frozen=True, kw_only=True, omit_defaults=True):
    """One version of a memory. `revision` is the git blob hash of its file."""

    body: str


def summary_of(memory: Memory) -> Summary:
    values = msgspec.structs.asdict(memory)
    del values["body"]
    return Summary(**values)


def mint_id() -> str:
    return id_from(secrets.randbelow(36**12))


def id_from(number: int) -> str:
    # Lower case only: two ids must not share a file where the file system ignores case.
    alphabet = string.ascii_lowercase + string.digits
    return "mem_" + "".join(alphabet[number // 36**place % 36] for place in range(12))


def revision_of(data: bytes) -> str:
    return hashlib.sha1(b"blob %d\0%b" % (len(data), data), usedforsecurity=False).hexdigest()

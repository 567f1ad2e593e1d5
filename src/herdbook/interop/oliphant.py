"""oliphant's `.memory/memories.json`, the only state that oliphant itself reads."""

from functools import partial
from pathlib import Path

import msgspec

from herdbook.interop import items
from herdbook.interop.items import Item, Request
from herdbook.local.checkout import FOLDER
from herdbook.model import arguments, fields, table
from herdbook.model.errors import InvalidError
from herdbook.model.fields import Version

_STATUSES = ("active", "stale", "dead", "retired")
_RECEIPTS = ("path", "file", "grep", "command", "test")


class _Evidence(msgspec.Struct):
    type: str
    value: str
    path: str | None = None


class _Source(msgspec.Struct):
    agent: str | None = None


class _Claim(msgspec.Struct, rename="camel"):
    claim: str
    id: str | None = None
    ts: str | None = None
    kind: str = "fact"
    evidence: list[_Evidence] | None = None
    tags: list[str] | None = None
    confidence: float | None = None
    source: _Source | None = None
    status: str = "active"
    retired_at: str | None = None
    retired_reason: str | None = None


def file_of(request: Request) -> Path:
    path = request.path or request.checkout
    return items.named(path, f"{FOLDER}/memories.json", "memories.json").resolve()


def find(request: Request) -> list[Item]:
    path = file_of(request)
    records = items.whole_json(path)
    if not isinstance(records, list):
        raise InvalidError(f"{path} is not oliphant's list of memories. Check --from.")
    profile, saved = request.profile_at(path.parent), items.saved_at(path)
    return [
        Item(f"{path}, record {number}", partial(_load, record, profile, saved))
        for number, record in enumerate(records, 1)
    ]


def _load(record: object, profile: str | None, saved: str) -> list[Version]:
    old = msgspec.convert(record, _Claim, strict=False)
    values = table.checked(
        {
            "type": "project",
            "body": old.claim,
            "name": fields.derive_name(old.claim),
            "profile": profile,
            "tags": old.tags,
            "kind": old.kind,
            "confidence": old.confidence,
            "evidence": [_receipt(one) for one in old.evidence or ()],
        }
    )
    created = arguments.moment("ts", old.ts) or saved
    values |= {"author": old.source and old.source.agent}
    values |= {"created_at": created, "updated_at": created}
    if arguments.choice("status", old.status, _STATUSES) == "retired":
        values["retired_at"] = arguments.moment("retiredAt", old.retired_at) or saved
        values["retired_reason"] = old.retired_reason
    return [items.version(old.id or items.stable_id(profile, old.kind, old.claim), values)]


def _receipt(evidence: _Evidence) -> str:
    kind = arguments.choice("evidence type", evidence.type, _RECEIPTS)
    # A pattern is split from its folder at the last @.
    folder = evidence.path or ("." if "@" in evidence.value else "")
    return f"{kind}:{evidence.value}" + (f"@{folder}" if kind == "grep" and folder else "")

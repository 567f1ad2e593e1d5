"""What could be forgotten. This changes nothing."""

import sqlite3
import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import msgspec

from herdbook.model.memory import Summary
from herdbook.model.text import folded
from herdbook.operations.caller import Caller
from herdbook.operations.collection import Answers, AskedFilter, ask, marked
from herdbook.search import duplicates, queries, terms
from herdbook.search.duplicates import Words
from herdbook.search.queries import Filter
from herdbook.store import usage
from herdbook.system import deadline, progress

_MARKED_AT_ONCE = 5000
_summaries = msgspec.json.Decoder(Summary)


class Finding(msgspec.Struct, frozen=True, omit_defaults=True):
    """For a near-duplicate, `like` is the memory to keep."""

    memory: Summary
    like: Summary | None = None
    likeness: float | None = None


class _Entry(msgspec.Struct, gc=False):
    """A memory. Its summary is kept as JSON, which takes a third of the room."""

    id: str
    packed: bytes
    words: Words
    changed: str
    importance: float
    profile: str | None
    is_shared: bool
    is_expired: bool = False
    stands: bool = True
    like: "_Entry | None" = None
    likeness: float | None = None


@dataclass(frozen=True, slots=True)
class Found:
    """Findings that are made as they are read, since nearly every memory may be one."""

    _entries: list[_Entry]

    def __len__(self) -> int:
        return len(self._entries)

    def __iter__(self) -> Iterator[Finding]:
        for one in self._entries:
            like = _summaries.decode(one.like.packed) if one.like else None
            yield Finding(_summaries.decode(one.packed), like, one.likeness)


@dataclass(frozen=True, slots=True)
class Findings:
    """A memory stands in one list at most."""

    duplicates: Found
    expired: Found
    never_read: Found
    warnings: list[str]


def tidy(caller: Caller, profile: str | None) -> Findings:
    answers = ask(caller, AskedFilter(profile=profile), _entries)
    memories = sorted(_marked(caller, answers), key=lambda one: one.changed)
    standing = [one for one in memories if one.stands]
    repeats = list(_repeats(caller, standing))
    in_use = {one.id for found in repeats for one in (found, found.like) if one}
    for indexed in caller.stores():
        in_use |= usage.ever_read(indexed.store.state)
    return Findings(
        duplicates=Found(repeats),
        expired=Found([one for one in memories if one.is_expired]),
        never_read=Found([one for one in standing if one.id not in in_use]),
        warnings=answers.warnings,
    )


def _entries(db: sqlite3.Connection, filter: Filter) -> list[_Entry]:
    rows = progress.over("Reading", queries.rows(db, filter), queries.count(db, filter))
    with deadline.suspended():
        return [_entry(memory, body) for memory, body in rows]


def _entry(memory: Summary, body: str) -> _Entry:
    text = f"{memory.name}\n{memory.description or ''}\n{body}"
    return _Entry(
        id=memory.id,
        packed=_packed(memory),
        words=tuple(sorted(map(sys.intern, terms.roots(text)))),
        changed=memory.updated_at or memory.created_at or "",
        importance=memory.importance,
        profile=memory.profile and sys.intern(memory.profile),
        is_shared=memory.vault == "project",
    )


def _packed(memory: Summary) -> bytes:
    # A copy, as the encoder's own has room to spare.
    return bytes(memoryview(msgspec.json.encode(memory)))


def _marked(caller: Caller, answers: Answers[list[_Entry]]) -> Iterator[_Entry]:
    """One that several vaults hold is given once, as the first one's."""
    seen: set[str] = set()
    for indexed, entries in answers.each:
        new = [one for one in entries if one.id not in seen]
        seen.update(one.id for one in new)
        for start in range(0, len(new), _MARKED_AT_ONCE):
            some = new[start : start + _MARKED_AT_ONCE]
            summaries = [_summaries.decode(one.packed) for one in some]
            for one, memory in zip(some, marked(caller, [(indexed, summaries)]), strict=True):
                one.packed, one.is_expired = _packed(memory), "expired" in memory.marks
                one.stands = {"expired", "superseded", "dead"}.isdisjoint(memory.marks)
                yield one


def _repeats(caller: Caller, memories: list[_Entry]) -> Iterator[_Entry]:
    # The same words in two projects are two facts.
    ours = {name for name in {one.profile for one in memories} if caller.is_project(name)}
    scopes: defaultdict[str | None, list[_Entry]] = defaultdict(list)
    for one in memories:
        here = one.is_shared or one.profile in ours
        scopes[None if here else folded(one.profile or "")].append(one)
    for scope in scopes.values():
        # The one to keep comes first: the team's, the more important, the newer.
        scope.sort(key=lambda one: (one.is_shared, one.importance, one.changed), reverse=True)
        for at, original, score in duplicates.repeats([one.words for one in scope]):
            scope[at].like, scope[at].likeness = scope[original], round(score, 2)
            yield scope[at]

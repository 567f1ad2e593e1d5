"""What could be forgotten. This changes nothing."""

import sqlite3
import sys
from collections import defaultdict
from collections.abc import Iterator

import msgspec

from herdbook.model.memory import Summary
from herdbook.model.results import Result
from herdbook.model.text import folded
from herdbook.operations.caller import Caller
from herdbook.operations.collection import AskedFilter, ask, marked
from herdbook.search import duplicates, queries, terms
from herdbook.search.queries import Filter
from herdbook.store import usage

_Words = dict[str, frozenset[str]]


class Finding(msgspec.Struct, frozen=True, omit_defaults=True):
    """For a near-duplicate, `like` is the memory to keep."""

    memory: Summary
    like: Summary | None = None
    likeness: float | None = None


class Findings(Result, frozen=True, kw_only=True):
    """A memory stands in one list at most."""

    duplicates: list[Finding]
    expired: list[Finding]
    never_read: list[Finding]


def tidy(caller: Caller, profile: str | None) -> Findings:
    answers = ask(caller, AskedFilter(profile=profile), _with_words)
    memories = marked(caller, [(indexed, found) for indexed, (found, _) in answers.each])
    words = {id: own for _, (_, each) in reversed(answers.each) for id, own in each.items()}
    memories.sort(key=_changed)

    standing = [m for m in memories if {"expired", "superseded", "dead"}.isdisjoint(m.marks)]
    repeats = list(_repeats(caller, standing, words))
    paired = {m.id for found in repeats for m in (found.memory, found.like) if m}
    read = {id for indexed in caller.stores() for id in usage.ever_read(indexed.store.state)}
    return Findings(
        duplicates=repeats,
        expired=[Finding(m) for m in memories if "expired" in m.marks],
        never_read=[Finding(m) for m in standing if m.id not in read and m.id not in paired],
        warnings=answers.warnings,
    )


def _changed(memory: Summary) -> str:
    return memory.updated_at or memory.created_at or ""


def _with_words(db: sqlite3.Connection, filter: Filter) -> tuple[list[Summary], _Words]:
    found, words = [], {}
    for memory, body in queries.rows(db, filter):
        found.append(memory)
        text = f"{memory.name}\n{memory.description or ''}\n{body}"
        words[memory.id] = frozenset(map(sys.intern, terms.roots(text)))
    return found, words


def _repeats(caller: Caller, memories: list[Summary], words: _Words) -> Iterator[Finding]:
    # The same words in two projects are two facts.
    ours = {name for name in {m.profile for m in memories} if caller.is_project(name)}
    scopes: defaultdict[str | None, list[Summary]] = defaultdict(list)
    for memory in memories:
        here = memory.vault == "project" or memory.profile in ours
        scopes[None if here else folded(memory.profile or "")].append(memory)
    for scope in scopes.values():
        # The one to keep comes first: the team's, the more important, the newer.
        scope.sort(key=lambda m: (m.vault == "project", m.importance, _changed(m)), reverse=True)
        for at, original, score in duplicates.repeats([words[m.id] for m in scope]):
            yield Finding(scope[at], scope[original], round(score, 2))

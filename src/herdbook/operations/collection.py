"""The standalone vault and the project vault, asked as one."""

import math
import os
import sqlite3
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from dataclasses import replace as amend
from functools import cache, partial
from typing import Any, Generic, TypeVar

from msgspec.structs import replace

from herdbook.model import arguments, keys, table
from herdbook.model.errors import NotFoundError
from herdbook.model.memory import MAX_PROFILE, TYPES, Summary
from herdbook.model.results import Problem
from herdbook.operations import marking
from herdbook.operations.caller import Caller
from herdbook.operations.open_vaults import IndexedStore
from herdbook.receipts import ledger
from herdbook.search import queries
from herdbook.search.index import Query, Sight
from herdbook.search.queries import Filter
from herdbook.store import conflicts, usage
from herdbook.store.base import Store

T = TypeVar("T")
S = TypeVar("S", bound=Summary)

_MOST_PROBLEMS = 3


@dataclass(frozen=True, slots=True)
class AskedFilter:
    """A filter as the caller gave it."""

    type: str | None = None
    profile: str | None = None
    tags: Sequence[str] = ()
    key_prefix: str | None = None
    # The other fields of `table.FILTERED` but `files`, which are matched as hooks deliver.
    others: Mapping[str, object] = field(default_factory=dict)

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> "AskedFilter":
        """From the arguments of a list or a search."""
        others = {one.name: given[one.name] for one in table.FILTERED if one.name != "files"}
        own = {name: others.pop(name) for name in ("type", "profile", "tags")}
        return cls(**own, key_prefix=given["key_prefix"], others=others)

    def _fields(self, caller: Caller) -> Iterator[tuple[str, Any]]:
        for name, given in self.others.items():
            shape = table.FIELDS[name].shape
            wanted = None if given is None else shape.check(name, given)
            if wanted and shape.form == "ids":
                wanted = [_whole_id(caller, id) for id in wanted]
            if wanted not in (None, []):
                yield name, tuple(wanted) if shape.is_list else wanted

    def filters(self, caller: Caller) -> list[tuple[IndexedStore[Store], Filter]]:
        profile = arguments.optional("profile", self.profile, MAX_PROFILE)
        filter = Filter(
            caller.profiles_to_read(profile),
            None if self.type is None else arguments.choice("type", self.type, TYPES),
            tuple(arguments.tags("tags", self.tags)),
            None if self.key_prefix is None else keys.prefix("key_prefix", self.key_prefix),
            fields=tuple(self._fields(caller)),
        )
        # All in the project vault is this project's, whatever a fork or a mirror calls it.
        ours = profile is None or profile.lower() == "all" or caller.is_project(profile)
        whole = amend(filter, profiles=None if ours else ())
        return [(b, whole if b.store.label == "project" else filter) for b in caller.stores()]


def _whole_id(caller: Caller, id: str) -> str:
    try:
        return caller.locate(id, anywhere=True)[1]
    except NotFoundError:
        return id  # A memory may supersede one that is gone.


@dataclass(slots=True)
class Answers(Generic[T]):
    """Each vault's answer, and the files that could not be read."""

    each: list[tuple[IndexedStore[Store], T]] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    about_project: tuple[str, ...] = ()
    # Of each index that is unfinished: the memories that it has, and those that it will.
    shares: list[tuple[int, int]] = field(default_factory=list)

    @property
    def warnings(self) -> list[str]:
        found = [problem.message for problem in self.problems[:_MOST_PROBLEMS]]
        if (count := len(self.problems)) > _MOST_PROBLEMS:
            found.append(f"`herdbook status` names all {count} files that were left out.")
        return [*found, *self.about_project]


def ask(
    caller: Caller, wanted: AskedFilter, query: Callable[[sqlite3.Connection, Filter], T]
) -> Answers[T]:
    return ask_each(caller, wanted, lambda indexed: query)


def ask_each(
    caller: Caller,
    wanted: AskedFilter,
    query_for: Callable[[IndexedStore[Store]], Callable[[sqlite3.Connection, Filter], T]],
    until: float = math.inf,
    as_cached: Sequence[IndexedStore[Store]] = (),
) -> Answers[T]:
    """Whoever gives `until` or `as_cached` has to tell that the answers may be partial."""
    answers: Answers[T] = Answers(problems=caller.home.faults())
    if wanted.profile is None and caller.project:
        answers.about_project = caller.project.warnings
    for indexed, filter in wanted.filters(caller):

        def look(
            db: sqlite3.Connection, b: IndexedStore[Store] = indexed, only: Filter = filter
        ) -> tuple[T, list[Problem], tuple[int, int] | None]:
            share = b.index.share(db) if until < math.inf else None
            return query_for(b)(db, only), queries.problems(db), share

        sees: Sight = "cached" if indexed in as_cached else "files"
        answer, problems, share = indexed.index.read(look, sees=sees, until=until)
        answers.shares += [share] if share else []
        answers.each.append((indexed, answer))
        answers.problems += [*indexed.store.config_faults(), *problems]
    return answers


def read_counts(stores: Iterable[IndexedStore[Store]]) -> Counter[str]:
    return sum((usage.counts(indexed.store.state) for indexed in stores), Counter[str]())


def superseded(caller: Caller) -> set[str]:
    """The ids that a live memory in either vault supersedes, unless it is another branch's."""
    return _superseded(caller, caller.stores(), None, "commits")


def _superseded(
    caller: Caller, stores: Iterable[IndexedStore[Store]], among: list[str] | None, sees: Sight
) -> set[str]:
    query = partial(queries.successors, among=among)
    found = [(b, *row) for b in stores for row in b.index.read(query, sees=sees, hurried=True)]
    # Of one that both vaults hold, the project's counts.
    tied = {id: (b, one) for b, _, id, one in reversed(found) if one and one.on_branch}
    stands = marking.standings(caller, _here(caller, tied.values()), receipts=False)
    return {old for _, old, id, _ in found if id not in stands or stands[id].belongs}


def marked(
    caller: Caller,
    found: Iterable[tuple[IndexedStore[Store], Sequence[S]]],
    *,
    just_asked: bool = False,
) -> list[S]:
    """The memories with their marks. One that both vaults hold is given once, as the project's.

    With `just_asked`, they are what every vault answered a moment ago.
    """
    found = list(found)
    each: dict[str, tuple[IndexedStore[Store], S, list[str]]] = {}
    ids = [memory.id for _, memories in found for memory in memories]
    stores = [indexed for indexed, _ in found] if just_asked else caller.stores()
    obsolete = _superseded(caller, stores, ids, "cached" if just_asked else "commits")
    for indexed, memories in found:
        disputed = conflicts.disputed_among(indexed.store, [memory.id for memory in memories])
        for memory in memories:
            marks = queries.marks(memory, memory.id in obsolete)
            marks += ["conflict"] * (memory.id in disputed)
            each.setdefault(memory.id, (indexed, memory, marks))
    stands = marking.standings(caller, _here(caller, (one[:2] for one in each.values())))
    last = ledger.load(caller.checkout) if stands and caller.checkout else ledger.Ledger()
    result = []
    for id, (_, memory, marks) in each.items():
        more, why = [f"branch:{memory.on_branch}"] * bool(memory.on_branch), None
        if id in stands:
            more, why = marking.marks(memory, stands[id], last.entry(memory))
        result.append(replace(memory, marks=marks + more, why_marked=why))
    return result


def _here(
    caller: Caller, memories: Iterable[tuple[IndexedStore[Store], Summary]]
) -> list[tuple[Store, Summary]]:
    """Those whose marks depend on this checkout."""
    is_here: dict[tuple[str, str | None], bool] = {}
    found = []
    for indexed, memory in memories:
        if memory.evidence or memory.on_branch:
            if (scope := (indexed.store.label, memory.profile)) not in is_here:
                is_here[scope] = caller.is_here(indexed, memory)
            found += [(indexed.store, memory)] * is_here[scope]
    return found


def _found_here(caller: Caller, query: Query[list[Summary]]) -> list[tuple[Store, Summary]]:
    stores = reversed(caller.stores() if caller.checkout else [])
    found = {one.id: (b, one) for b in stores for one in b.index.read(query)}
    return _here(caller, found.values())


def elsewhere(caller: Caller) -> set[str]:
    """The ids of the memories that belong to another branch."""
    found = marking.standings(caller, _found_here(caller, marking.on_branches), receipts=False)
    return {id for id, one in found.items() if not one.belongs}


def dead(caller: Caller) -> set[str]:
    """The ids that this checkout is not told of: its dead memories, and other branches'."""
    if (checkout := caller.checkout) is None:
        return set()

    @cache
    def is_missing(path: str) -> bool:
        return not os.path.exists(f"{checkout.root}/{path}")

    each = ask(caller, AskedFilter(), partial(marking.lacking, is_missing=is_missing)).each
    # From every vault again: of one that both hold, the project's counts.
    suspects = _found_here(caller, partial(marking.citing, ids=[i for _, ids in each for i in ids]))
    found = marking.standings(caller, suspects)
    return elsewhere(caller) | {id for id, one in found.items() if one.mark == "dead"}

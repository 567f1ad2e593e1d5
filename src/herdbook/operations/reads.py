"""Read and list. None of these changes a tracked file."""

import sqlite3
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from herdbook.local import settings
from herdbook.model import arguments, fields, layout
from herdbook.model.errors import InvalidError, NotFoundError, StorageError
from herdbook.model.fields import Version
from herdbook.model.memory import MAX_RESULTS, Memory, Summary
from herdbook.model.results import Conflict, ListResult, ReadResult, Source
from herdbook.operations import claims, handoffs, proposing
from herdbook.operations.by_files import Files
from herdbook.operations.caller import Caller
from herdbook.operations.collection import AskedFilter, ask, dead, marked, read_counts, superseded
from herdbook.operations.open_vaults import IndexedStore, not_found
from herdbook.search import briefing as briefings
from herdbook.search import queries
from herdbook.search.queries import Row
from herdbook.store import conflicts as records
from herdbook.store import lineage, usage
from herdbook.store.base import Store

RETIRED = frozenset(("superseded", "expired", "dead"))


def forgotten(memory: Memory) -> NotFoundError:
    why = f" ({memory.retired_reason})" if memory.retired_reason else ""
    return NotFoundError(
        f"{memory.id} was forgotten{why}. Read it with revision {memory.revision} to see it.",
        id=memory.id,
        revision=memory.revision,
        retired_at=memory.retired_at,
        retired_reason=memory.retired_reason,
    )


def version_at(store: Store, current: Version, revision: str) -> Version | None:
    """Another version of the memory whose file is `current`; None if that is not one."""
    if revision == current.revision:
        return current
    data, id = store.blob(revision), layout.id_at(current.path)
    if data is None or id is None:
        return None
    try:
        document, memory = fields.load(Version(current.path, data))
        # A file that was typed has no id, and one that was copied may carry its original's.
        is_named = fields.value_of(document, "id") == (id,)
        if not (is_named or store.tree.has(layout.record_paths(id, revision)[0])):
            path = store.place_of(id, revision)
            if not path and ("id" in document.blocks or not store.was_shown_unnoted(revision)):
                return None
            if path and path != current.path:  # With no `type` key, the folder gives the type.
                memory = fields.load(Version(path, data))[1]
    except InvalidError:
        return None
    if "retired_at" in document.blocks:
        return Version(layout.archive_path(memory.id), data)
    return Version(layout.live_path(memory.type, memory.id), data)


def look_ahead(store: Store, id: str, revision: str) -> None:
    """Do now the search of history that `version_at` would do under the lock."""
    data = store.blob(revision)
    if data is not None and lineage.plain_id(data) != id:
        store.place_of(id, revision)


def read(
    caller: Caller, id: str, revision: str | None, shown: bool = False, unless: str | None = None
) -> ReadResult:
    """It counts as a read if it is `shown`, `unless` it finds that revision.

    What is `shown` to an agent has the changes that it has itself proposed.
    """
    revision = None if revision is None else arguments.revision("revision", revision)
    id = arguments.memory_id("id", id)
    locate = partial(proposing.locate, caller, revision=revision) if shown else caller.locate
    indexed, id = locate(id, anywhere=True)
    store = indexed.store
    current, own = proposing.seen(caller, store, id, revision) if shown else (store.find(id), None)
    if current is None:
        raise not_found(id)
    version = current if revision is None else version_at(store, current, revision)
    if version is None:
        raise NotFoundError(
            f"{id} has no revision {revision} here. Read it without one for the current version.",
            id=id,
        )
    memory = fields.load(version, store.label)[1]
    if revision is None and version.archived:
        raise forgotten(memory)
    store.keep(version)
    [memory] = marked(caller, [(indexed, [memory])])
    usage.note(store.state, [id] * (shown and memory.revision != unless))
    return ReadResult(
        memory=memory,
        conflicts=records.open_conflicts(store, id),
        proposal=own.place.id if own else None,
        warnings=[proposing.notice(own.place.id)] if own else [],
    )


def source(caller: Caller, id: str) -> Source:
    memory = read(caller, id, None).memory
    data = caller.locate(memory.id)[0].store.blob(memory.revision)
    if data is None:
        raise StorageError(
            f"A copy of {memory.id} could not be kept to edit from. Free some space."
        )
    return Source(id=memory.id, revision=memory.revision, text=data.decode())


def page(
    caller: Caller, wanted: AskedFilter, sort: str, limit: int, offset: int, files: object = None
) -> ListResult:
    sort = arguments.choice("sort", sort, tuple(queries.SORTS))
    limit = arguments.count("limit", limit, 1, MAX_RESULTS)
    offset = arguments.count("offset", offset, 0, 2**31)
    # Of two vaults, either may hold all that comes before the page.
    skip = offset if len(caller.stores()) < 2 else 0
    end = offset - skip + limit
    about = Files(caller, files) if files else None

    def look(db: sqlite3.Connection, only: queries.Filter) -> tuple[list[Summary], int]:
        if about and about.globs:
            only = replace(only, numbers=tuple(about.strengths(db)))
        return queries.page(db, only, sort, end, skip), queries.count(db, only)

    answers = ask(caller, wanted, look)
    found = marked(caller, [(indexed, memories) for indexed, (memories, _) in answers.each])
    return ListResult(
        memories=queries.in_order(found, sort)[offset - skip : end],
        total=sum(total for _, (_, total) in answers.each),
        warnings=[*answers.warnings, *(about.warnings if about else ())],
    )


def disputed(caller: Caller, id: str) -> tuple[IndexedStore[Store], str]:
    """As `locate`, but `id` may also be the path of a disputed file that is no memory."""
    id = arguments.filled("id", id, 4096)
    for indexed in caller.stores():
        if records.record_paths(indexed.store, id):
            return indexed, id
    return caller.locate(arguments.memory_id("id", id))


def conflicts(caller: Caller, id: str | None) -> list[Conflict]:
    if id is None:
        return [
            found for indexed in caller.stores() for found in records.open_conflicts(indexed.store)
        ]
    indexed, id = disputed(caller, id)
    return records.open_conflicts(indexed.store, id)


def briefing(
    caller: Caller,
    budget: int | None,
    without: Sequence[str] = (),
    lean: bool = False,
    shown: bool = True,
) -> str:
    """`lean` is for an agent whose hooks bring the other memories when they are due.

    One that a better will replace is not `shown`, and so is not counted.
    """
    if budget is None:
        size = settings.load().briefing_size
        budget = briefings.DEFAULT_BUDGET if size is None else size
    left = handoffs.find(caller)  # First, as it sees hand edits, which may supersede something.
    unfit = sorted(superseded(caller) | dead(caller) | set(without) | left.ids)
    reads = read_counts(caller.stores())
    answers = ask(
        caller,
        AskedFilter(),
        lambda db, only: briefings.candidates(db, only, budget, unfit, reads, lean),
    )
    found = [(indexed, rows) for indexed, (rows, _) in answers.each]
    rows = fit_to_tell(caller, found)
    text = briefings.render(
        briefings.in_order(rows, reads),
        sum(total - len(own) for _, (own, total) in answers.each) + len(rows),
        [id for indexed, _ in answers.each for id in records.disputed_ids(indexed.store)],
        caller.project.name if caller.project else None,
        budget,
        left.waiting,
        claims.known(caller),
        lean,
    )
    for indexed, own in found if shown else ():
        told = {row.summary.id for row in own}.intersection(briefings.ids_in(text))
        usage.note(indexed.store.state, told, usage.BRIEFED)
    return text


def fit_to_tell(
    caller: Caller, found: Sequence[tuple[IndexedStore[Store], Sequence[Row]]]
) -> list[Row]:
    """With their marks, and without those that an agent should not get unasked."""
    bodies = {row.summary.revision: row.body for _, rows in found for row in rows}
    memories = marked(caller, [(b, [row.summary for row in rows]) for b, rows in found])
    here = (one for one in memories if f"branch:{one.on_branch}" not in one.marks)
    return [Row(one, bodies[one.revision]) for one in here if RETIRED.isdisjoint(one.marks)]

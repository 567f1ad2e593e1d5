"""What the page shows of the vaults. Looking counts as no read, and changes nothing."""

import os
from contextlib import suppress
from typing import Any

import msgspec

from herdbook.dashboard import decisions, disputes
from herdbook.model import times
from herdbook.model.errors import HerdbookError
from herdbook.model.memory import Memory, Summary
from herdbook.model.results import Conflict
from herdbook.operations import reads, status
from herdbook.operations.actor import Actor
from herdbook.operations.collection import Wanted, ask, marked, read_counts
from herdbook.receipts import ledger, survey
from herdbook.search import postings, queries
from herdbook.store.base import Store
from herdbook.store.conflicts import open_conflicts
from herdbook.sync import state as sync_state

Data = dict[str, Any]

# Characters of a body: enough for a card, and more than any body has.
EXCERPT, WHOLE = 240, 2**30


def mark(actor: Actor, sessions: str) -> str:
    """Cheap, and different whenever `overview` would be, apart from the counts of reads."""
    parts: list[object] = []
    for book in actor.books():
        store = book.store
        parts += [
            store.head(),
            book.index.read(lambda db: (postings.totals(db), queries.problems(db))),
        ]
        parts.append(sync_state.load(store.state))
    if actor.workplace:
        parts.append(ledger.load(actor.workplace))
    with suppress(OSError):
        parts.append(os.stat(decisions.path(sessions)).st_mtime_ns)
    return str(hash(repr(parts)))


def overview(actor: Actor, sessions: str, body_size: int) -> Data:
    now, books, seen = times.now(), actor.books(), mark(actor, sessions)
    answers = ask(actor, Wanted(profile="all"), lambda db, _: queries.everything(db, body_size))
    bodies = {row.summary.id: row.body for _, rows in reversed(answers.each) for row in rows}
    memories = marked(actor, [(book, [row.summary for row in rows]) for book, rows in answers.each])
    read = read_counts(books)
    known = ledger.load(actor.workplace) if actor.workplace else ledger.Ledger()
    half_life = survey.settings(books).half_life_days
    by_label = {book.store.label: book for book in books}

    def health(memory: Summary) -> Data:
        entry = known.entry(memory)
        return {
            "verdict": entry.verdict,
            "failing": entry.failing,
            "verified_at": entry.verified_at,
            "freshness": known.freshness(memory, now, half_life),
        }

    threads, warnings = decisions.threads(memories, sessions)
    home = actor.home.find()
    return {
        "mark": seen,
        "at": now,
        "me": actor.author or (home.store.person if home else None),
        "status": status.status(actor),
        "memories": memories,
        "bodies": bodies,
        "reads": dict(read),
        "health": {
            memory.id: health(memory)
            for memory in memories
            if memory.evidence and actor.is_here(by_label[memory.vault], memory)
        },
        "last_doctor": known.last_doctor,
        "conflicts": [sides for book in books for sides in _conflicts(actor, book.store)],
        "decisions": threads,
        "warnings": warnings,
    }


def memory(actor: Actor, id: str) -> Memory:
    """The current version, even of a memory that was forgotten."""
    try:
        return reads.read(actor, id, None).memory
    except HerdbookError as error:
        if "revision" not in error.details:
            raise
        return reads.read(actor, id, error.details["revision"]).memory


def _conflicts(actor: Actor, store: Store) -> list[Data]:
    conflicts = open_conflicts(store)
    here = disputes.written_here(store) if conflicts else set()
    # The base is set aside in the place of a side that has no file.
    return [
        _sides(actor, store, one) | {"mine": one.revision in here and one.revision != one.base}
        for one in conflicts
    ]


def _sides(actor: Actor, store: Store, conflict: Conflict) -> Data:
    """A conflict with the side that stands. A file that is no memory has only text."""
    sides = msgspec.structs.asdict(conflict) | {"current": None}
    with suppress(HerdbookError):
        if conflict.other:
            sides["current"] = memory(actor, conflict.id)
        else:
            for side, path in (("current", conflict.id), ("other", conflict.path)):
                sides[side] = {"body": (store.tree.read(path) or b"").decode(errors="replace")}
    return sides

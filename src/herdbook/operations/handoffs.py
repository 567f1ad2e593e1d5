"""Find the project's hand-offs. Each is a memory with a key of `handoff/…` and a task list."""

import sqlite3
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from herdbook.model import tasks, times
from herdbook.model.notes import Handoff
from herdbook.operations.caller import Caller
from herdbook.operations.collection import AskedFilter, ask
from herdbook.search import queries
from herdbook.search.queries import Filter, Row

# Nothing says when a hand-off without items is dealt with, so it does not wait for ever.
_BARE_DAYS = 14


class Found(NamedTuple):
    """`waiting` are newest first. `ids` has all in scope, the finished too."""

    waiting: list[Handoff]
    ids: set[str]
    done_items: list[str]


def find(caller: Caller) -> Found:
    waiting, ids, done = [], set(), []
    for indexed, rows in ask(caller, AskedFilter(key_prefix=tasks.KEY_PREFIX), _rows).each:
        for row in rows:
            memory = row.summary
            left, ticked = (tasks.items(row.body, done=state) for state in (False, True))
            if memory.id in ids or not (left or ticked):
                continue
            ids.add(memory.id)
            # One that was made outside any project is not every project's.
            if memory.profile or indexed.store.label == "project" or not caller.project:
                done += ticked
                if left and _waits(row, left):
                    waiting.append(shown(row))
    return Found(sorted(waiting, key=lambda one: (one.at, one.id), reverse=True), ids, done)


def everywhere(caller: Caller) -> list[Row]:
    """Those of all projects that wait, newest first."""
    wanted = AskedFilter(profile="all", key_prefix=tasks.KEY_PREFIX)
    each = reversed(ask(caller, wanted, _rows).each)
    rows = {row.summary.id: row for _, rows in each for row in rows}.values()
    waiting = [r for r in rows if (left := tasks.items(r.body, done=False)) and _waits(r, left)]
    return sorted(waiting, key=lambda row: row.summary.updated_at or "", reverse=True)


def shown(row: Row) -> Handoff:
    memory = row.summary
    return Handoff(
        id=memory.id,
        session_id=(memory.key or "").removeprefix(tasks.KEY_PREFIX),
        author=memory.author,
        at=memory.updated_at or "",
        text=tasks.text_of(row.body),
        open_items=tasks.items(row.body, done=False),
    )


def _rows(db: sqlite3.Connection, only: Filter) -> list[Row]:
    return list(queries.rows(db, only))


def lapses_at(row: Row, left: list[str]) -> str | None:
    """When it stops waiting by itself, if ever."""
    ends = [row.summary.expires_at]
    if all(item.startswith(tasks.STAND_IN) for item in left):
        since = min(
            row.summary.updated_at or times.stamp(datetime.fromtimestamp(0, UTC)), times.now()
        )
        ends.append(times.stamp(datetime.fromisoformat(since) + timedelta(days=_BARE_DAYS)))
    return min(filter(None, ends), default=None)


def _waits(row: Row, left: list[str]) -> bool:
    ends = lapses_at(row, left)
    return "superseded" not in row.summary.marks and (ends is None or ends > times.now())

"""The marks that depend on the checkout: how a memory's receipts stand, and whose branch it is."""

import sqlite3
from collections.abc import Callable, Iterable
from functools import partial

import msgspec

from herdbook.model.memory import Summary
from herdbook.operations.caller import Caller
from herdbook.receipts import standing
from herdbook.receipts.facts import Facts
from herdbook.receipts.ledger import Entry
from herdbook.receipts.standing import Standing
from herdbook.search import cues
from herdbook.search.queries import AMONG, Filter, as_json
from herdbook.store.base import Store
from herdbook.system import deadline

_LEAST_S = 2.0
_MOST_S = 5.0
_COMMANDS = ("command:", "test:")
_summaries = msgspec.json.Decoder(Summary)


def on_branches(db: sqlite3.Connection) -> list[Summary]:
    sql = "SELECT summary FROM cues JOIN contents USING (n) WHERE cue = ? ORDER BY n"
    return [_summaries.decode(packed) for (packed,) in db.execute(sql, (cues.BRANCH,))]


def lacking(db: sqlite3.Connection, only: Filter, is_missing: Callable[[str], bool]) -> list[str]:
    """The ids with a receipt whose path is missing. It costs a step a path, not one a memory."""
    missing, cue = [], cues.NEEDS
    following = "SELECT min(cue) FROM cues WHERE cue > ?"
    while (cue := db.execute(following, (cue,)).fetchone()[0] or "").startswith(cues.NEEDS):
        if is_missing(cue.removeprefix(cues.NEEDS)):
            missing.append(cue)
    where, values = only.where()
    sql = f"SELECT id FROM cues CROSS JOIN memories m USING (n) WHERE cue IN {AMONG} AND {where}"
    return [id for (id,) in db.execute(sql, (as_json(missing), *values))]


def citing(db: sqlite3.Connection, ids: list[str]) -> list[Summary]:
    """Those of them that have receipts."""
    sql = f"SELECT summary FROM memories JOIN contents USING (n) WHERE id IN {AMONG} ORDER BY n"
    found = (_summaries.decode(packed) for (packed,) in db.execute(sql, (as_json(ids),)))
    return [memory for memory in found if memory.evidence]


def standings(
    caller: Caller, memories: Iterable[tuple[Store, Summary]], *, receipts: bool = True
) -> dict[str, Standing]:
    """Of memories that are about the caller's checkout."""
    wanted = [(store, one) for store, one in memories if one.on_branch or one.evidence]
    if not wanted or (checkout := caller.checkout) is None:
        return {}

    def facts(store: Store, one: Summary) -> Facts:
        shared_at = ""
        if one.on_branch and store.label == "project" and store.root.is_relative_to(checkout.root):
            folder = store.root.relative_to(checkout.root).as_posix()
            shared_at = f"{folder}/memories/{one.type}/{one.id}.md"
        file = partial(_file, store, one)
        return Facts(
            one.id, one.revision, one.evidence, one.updated_at, one.on_branch, file, shared_at
        )

    seconds = min(_MOST_S, _LEAST_S + len(wanted) / 20, deadline.left() / 2)
    place = str(checkout.root), str(checkout.git_dir)
    return standing.check((facts(*one) for one in wanted), *place, seconds, receipts=receipts)


def _file(store: Store, memory: Summary) -> bytes:
    found = store.find(memory.id)
    data = (
        found.data if found and found.revision == memory.revision else store.blob(memory.revision)
    )
    if data is None:
        raise FileNotFoundError(memory.id)
    return data


def marks(memory: Summary, found: Standing, last: Entry) -> tuple[list[str], str | None]:
    """With the reason. No command runs here, so for one its `last` check counts."""
    if not found.belongs:
        return [f"branch:{memory.on_branch}"], None
    if not found.mark:
        return [], None
    mark, reason = found.mark, found.reason
    commands = [text for text in memory.evidence if text.lower().startswith(_COMMANDS)]
    if mark != "dead" and (failed := [text for text in commands if text in last.failing]):
        mark, reason = "recheck", f"{reason} `{failed[0]}` failed when it last ran.".lstrip()
    elif mark == "ok" and commands and last.verdict != "ok":
        mark = "unverified"
    return [mark, *["rotting"] * (found.rotting and mark == "recheck")], reason or None

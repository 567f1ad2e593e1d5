"""What the dashboard shows of the vaults. Looking counts as no read, and changes nothing."""

import os
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any

from herdbook.model import times
from herdbook.model.errors import HerdbookError
from herdbook.model.memory import Memory, Summary
from herdbook.operations import browse, reads, review, sides, status, survey, work
from herdbook.operations.caller import Caller
from herdbook.operations.collection import AskedFilter, ask, marked
from herdbook.receipts import ledger, stamps
from herdbook.search import postings, queries
from herdbook.sessions import threads
from herdbook.store import proposals, usage
from herdbook.sync import state as sync_state
from herdbook.sync.remote import redact
from herdbook.sync.syncer import origin

Data = dict[str, Any]

# Characters of a body: enough for a card, and more than any body has.
EXCERPT, WHOLE = 240, 2**30


def _outside(caller: Caller) -> str:
    """The code's state. What no cheap look tells, as an unstaged edit, shows within a minute."""
    here = caller.checkout
    code = stamps.Stamps(str(here.root), str(here.git_dir)).of(stamps.HEAD) if here else ""
    return f"{code} {time.time() // 60}"


def mark(caller: Caller, sessions: str) -> str:
    """Cheap, and different whenever `overview` would be, apart from the counts of reads."""
    parts: list[object] = [_outside(caller), list(caller.home.errors())]
    for indexed in caller.stores():
        store = indexed.store
        parts += [
            store.head(),
            indexed.index.read(lambda db: (postings.totals(db), queries.problems(db))),
        ]
        parts += [sync_state.load(store.state), proposals.places(store)]
    if caller.checkout:
        parts.append(ledger.load(caller.checkout))
    with suppress(OSError):
        parts.append(os.stat(threads.path(sessions)).st_mtime_ns)
    return str(hash(repr(parts)))


def overview(caller: Caller, sessions: str, body_size: int) -> Data:
    now, stores, seen = times.now(), caller.stores(), mark(caller, sessions)
    answers = ask(
        caller, AskedFilter(profile="all"), lambda db, _: queries.everything(db, body_size)
    )
    bodies = {row.summary.id: row.body for _, rows in reversed(answers.each) for row in rows}
    memories = marked(
        caller, [(indexed, [row.summary for row in rows]) for indexed, rows in answers.each]
    )
    known = ledger.load(caller.checkout) if caller.checkout else ledger.Ledger()
    half_life = survey.settings(stores).half_life_days
    by_label = {indexed.store.label: indexed for indexed in stores}

    def health(memory: Summary) -> Data:
        entry = known.entry(memory)
        return {
            "verdict": entry.verdict,
            "failing": entry.failing,
            "verified_at": entry.verified_at,
            "freshness": known.freshness(memory, now, half_life),
        }

    def is_examined(memory: Summary) -> bool:
        """Whether the doctor counts it."""
        is_out = not {"superseded", f"branch:{memory.on_branch}"}.isdisjoint(memory.marks)
        return not is_out and caller.is_here(by_label[memory.vault], memory)

    examined = list(filter(is_examined, memories)) if caller.checkout else []
    forgotten = browse.forgotten_ids(caller) - bodies.keys()
    decisions, warnings = threads.threads(memories, forgotten, sessions)
    home = caller.home.find()
    return {
        "mark": seen,
        "code_mark": _outside(caller),
        "at": now,
        "me": caller.author or (home.store.person if home else None),
        "status": status.status(caller),
        "memories": memories,
        "bodies": bodies,
        "reads": _reached(caller),
        "forgotten": len(forgotten),
        "health": {memory.id: health(memory) for memory in examined if memory.evidence},
        "verdicts": survey.tally(map(known.verdict, examined)),
        "last_doctor": known.last_doctor,
        "conflicts": [one for indexed in stores for one in sides.conflicts(indexed.store)],
        "proposals": review.waiting(caller).proposals,
        "claims": work.claims(caller),
        "handoffs": work.handoffs(caller),
        "vaults": _vaults(caller),
        "decisions": decisions,
        "warnings": warnings,
    }


def _vaults(caller: Caller) -> list[Data]:
    """How the user's own vault and each mapped one stand with their remotes."""
    errors, found = caller.home.errors(), []
    for home in caller.home.all():
        facts: Data = {"path": str(home.root)}
        try:
            if home.root in errors:
                raise errors[home.root]
            if indexed := home.find():
                store = indexed.store
                url, state = origin(store), sync_state.load(store.state)
                facts |= {"head": store.head(), "remote": url and redact(url)}
                facts |= {"last_sync": state.last_sync, "failure": state.failure}
                facts["unpushed"] = store.unpushed() if url else 0
        except HerdbookError as error:
            facts["failure"] = error.as_dict()
        found.append(facts)
    return found


def reads_if_changed(caller: Caller, mark: str | None) -> Data | None:
    """Apart from the overview, as agents read far more often than they write."""
    now = repr([usage.stamp(*log) for log in _usage_logs(caller)])
    return None if now == mark else {"mark": now, "reads": _reached(caller)}


def _reached(caller: Caller) -> dict[str, int]:
    """How often each memory was read, found, delivered or in a briefing, on this machine."""
    return dict(sum((usage.counts(*log) for log in _usage_logs(caller)), Counter[str]()))


def _usage_logs(caller: Caller) -> list[tuple[Path, str]]:
    names = usage.READS, usage.BRIEFED
    return [(indexed.store.state, name) for indexed in caller.stores() for name in names]


def memory(caller: Caller, id: str) -> Memory:
    """The current version, even of a memory that was forgotten."""
    try:
        return reads.read(caller, id, None).memory
    except HerdbookError as error:
        if "revision" not in error.details:
            raise
        return reads.read(caller, id, error.details["revision"]).memory

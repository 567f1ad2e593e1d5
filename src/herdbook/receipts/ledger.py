"""What the checks found in one worktree. It is local, and deleting it loses only verdicts."""

import hashlib
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

import msgspec

from herdbook.local.checkout import Checkout
from herdbook.model import health, times
from herdbook.model.health import Verdict
from herdbook.model.memory import Summary
from herdbook.system import files, staging
from herdbook.system.lock import Lock

if TYPE_CHECKING:
    from herdbook.receipts.checker import Outcome

_FILE = "verdicts.json"
_WAIT_S = 10.0


class Entry(msgspec.Struct, frozen=True, omit_defaults=True):
    """`passes` and `failures` name states of the evidence, so that each counts only once."""

    evidence: str
    verdict: Verdict = "unverified"
    verified_at: str | None = None
    passes: list[str] = []
    failures: list[str] = []
    failing: list[str] = []


class Ledger(msgspec.Struct):
    entries: dict[str, Entry] = {}
    last_doctor: str | None = None

    def entry(self, memory: Summary) -> Entry:
        """What was found of other receipts says nothing about the present ones."""
        evidence, known = _digest(memory.evidence), self.entries.get(memory.id)
        return known if known and known.evidence == evidence else Entry(evidence)

    def verdict(self, memory: Summary) -> Verdict:
        return self.entry(memory).verdict

    def dead_ids(self) -> set[str]:
        """This may hold a memory that was mended since: `verdict` tells."""
        return {id for id, entry in self.entries.items() if entry.verdict == "dead"}

    def freshness(self, memory: Summary, now: str, half_life: float) -> float:
        entry = self.entry(memory)
        if entry.verdict == "dead":
            return 0.0
        counts = len(entry.passes), len(entry.failures)
        return health.freshness(memory, entry.verified_at, *counts, now, half_life)

    def note(self, memory: Summary, outcomes: Mapping[str, "Outcome"], now: str) -> None:
        if not memory.evidence:
            self.entries.pop(memory.id, None)
            return
        old = self.entry(memory)
        found = {text: outcomes[text] for text in memory.evidence if text in outcomes}
        # Skipping a check does not clear what it last found.
        failing = [
            text
            for text, one in found.items()
            if one.status == "fail" or (one.status == "skip" and text in old.failing)
        ]
        new = msgspec.structs.replace(old, verdict="unverified", failing=failing)
        if failing:
            fatal = any(found[text].kind != "grep" for text in failing)
            failures = _with(old.failures, _digest(failing))
            new = msgspec.structs.replace(
                new, verdict="dead" if fatal else "rotting", failures=failures
            )
        elif all(text in found and found[text].status == "pass" for text in memory.evidence):
            state = _digest(f"{text}\0{one.fingerprint}" for text, one in found.items())
            new = msgspec.structs.replace(
                new, verdict="ok", verified_at=now, passes=_with(old.passes, state)
            )
        self.entries[memory.id] = new


def load(checkout: Checkout) -> Ledger:
    try:
        return msgspec.json.decode((checkout.state / _FILE).read_bytes(), type=Ledger)
    except (OSError, ValueError):
        return Ledger()


def record_all(
    checkout: Checkout,
    memories: Iterable[Summary],
    outcomes: Mapping[str, "Outcome"],
    *,
    doctor: bool = False,
) -> Ledger:
    files.make_folder(checkout.state, checkout.git_dir)
    lock = Lock(checkout.state / "verdicts.lock", "Another check is being recorded. Try again.")
    with lock.held(_WAIT_S):
        ledger, now = load(checkout), times.now()
        for memory in memories:
            ledger.note(memory, outcomes, now)
        if doctor:
            ledger.last_doctor = now
        staging.replace(checkout.state / _FILE, msgspec.json.encode(ledger), checkout.state)
    return ledger


def _digest(texts: Iterable[str]) -> str:
    return hashlib.sha256(msgspec.json.encode(sorted(set(texts)))).hexdigest()[:16]


def _with(states: list[str], state: str) -> list[str]:
    return states if state in states or len(states) >= health.MOST_CREDITS else [*states, state]

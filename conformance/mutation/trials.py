"""Puts cases to a mutant until one fails, and makes sure that the mutant is the cause."""

import math
import time
from collections.abc import Collection, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from herdbook_conformance.results import Verdict

from .baseline import Baseline
from .bench import Bench
from .checks import Check
from .journal import Journal
from .mutants import Copy, Mutant
from .order import Order

CAUGHT = "caught"
TIMED_OUT = "caught by timeout"
UNSTEADY = "unsteady failure"
_SWITCH = "__STRYKER_ACTIVE_MUTANT__"
# A server may wait 10 s for a lock, and that is no hang.
_LONG_DEADLINE_S = 12


@dataclass(frozen=True)
class Trial:
    """`outcome` is one of the three above, or a verdict other than `fail`."""

    mutant: str
    case: str
    stamp: str
    outcome: str
    message: str = ""

    @property
    def caught(self) -> bool:
        return self.outcome in (CAUGHT, TIMED_OUT)


class Trials:
    def __init__(self, copy: Copy, baseline: Baseline, state: Path) -> None:
        self._baseline = baseline
        self._order = Order(copy, baseline)
        self._journal = Journal(state / "trials.jsonl", Trial)
        self._stamps = {check.stamp for check in baseline}

    def of(self, mutant: Mutant) -> list[Trial]:
        """Those that still hold: neither the JavaScript nor the case has changed since."""
        entries = self._journal.entries
        return [one for one in entries if one.mutant == mutant.key and one.stamp in self._stamps]

    def killer(self, mutant: Mutant) -> Trial | None:
        return next((trial for trial in self.of(mutant) if trial.caught), None)

    def untried(self, mutant: Mutant) -> list[Check]:
        tried = {trial.stamp for trial in self.of(mutant)}
        reaching = [check for check, reach in self._baseline.items() if mutant in reach]
        return [check for check in reaching if check.stamp not in tried]

    def hunt(self, mutant: Mutant, among: Collection[Check], rule: str, seconds: float) -> None:
        until = time.monotonic() + seconds
        checks = [check for check in self.untried(mutant) if check in among]
        killers = {trial.mutant: trial.case for trial in self._journal.entries if trial.caught}
        with closing(Bench({_SWITCH: str(mutant.id)})) as bench:
            for check in self._order.likeliest_first(mutant, checks, killers, rule):
                result, stage = bench.run(check, self._deadline(check))
                outcome = str(result.verdict)
                if result.verdict is Verdict.FAIL:
                    outcome = self._confirm(mutant, stage.checks, stage.hung)
                trial = Trial(mutant.key, check.name, check.stamp, outcome, result.message[-600:])
                self._journal.add(trial)
                if trial.caught or time.monotonic() > until:
                    return

    def _deadline(self, check: Check) -> float:
        """No call takes longer than its case. Few distinct values mean few shared worlds."""
        return float(2 ** math.ceil(math.log2(2.5 + 3 * self._baseline[check].seconds)))

    def _confirm(self, mutant: Mutant, checks: Sequence[Check], hung: bool) -> str:
        """It has to fail again, and pass with no mutant: alone, or else after the same cases."""
        deadline = max(self._deadline(checks[-1]), _LONG_DEADLINE_S if hung else 0)
        for replay in [checks[-1:], checks][: len(checks)]:
            verdict, timed_out = _replay(replay, str(mutant.id), deadline)
            if verdict is Verdict.FAIL and _replay(replay, "", deadline)[0] is Verdict.PASS:
                return TIMED_OUT if timed_out else CAUGHT
        return UNSTEADY


def _replay(checks: Sequence[Check], switch: str, deadline: float) -> tuple[Verdict, bool]:
    with closing(Bench({_SWITCH: switch})) as bench:
        for check in checks:
            result, stage = bench.run(check, deadline)
        return result.verdict, stage.hung

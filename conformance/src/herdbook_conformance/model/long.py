"""The long form: many rounds, each a case in a fresh world."""

import random
import threading
from collections import Counter
from collections.abc import Collection
from functools import partial

from herdbook_conformance.case import Case
from herdbook_conformance.model import plan
from herdbook_conformance.model.rounds import Tally
from herdbook_conformance.model.shrinking import judged
from herdbook_conformance.verdicts import Failure, Inconclusive
from herdbook_conformance.world import World

_STEPS = 5000
_MOST_FAILURES = 3
_CASTS = ((0, 0, 0), (0, 0, 1), (0, 0, 1, 1), (0, 1, 2), (0, 0, 1, 2))


def _draw(seed: str, length: int, levels: Collection[str], mixed: bool) -> plan.Plan:
    dice = random.Random(seed)
    # Reads are cheap, and calls that use the remote are dear.
    moves = {**plan.LOCAL, "read": 80}
    clones = dice.choice(_CASTS) if "sync" in levels else _CASTS[0]
    faults = ["pause"] * 12 + ["kill"] * 7 * ("crash" in levels)
    if "sync" in levels:
        moves |= {"sync": 1.4, "settle": 1}
        faults += plan.REMOTE_FAULTS * 3
        if "coordination" in levels:
            moves |= {move: weight / 40 for move, weight in plan.COORDINATING.items()} | {
                "key": 0.5
            }
    return plan.draw(seed, plan.seats(clones, mixed=mixed), length, moves, faults)


class LongRun:
    """Each step is at least one operation. `levels` are those that every program in it has."""

    def __init__(self, operations: int, levels: Collection[str], *, mixed: bool) -> None:
        self._tally: Tally = Counter()
        self._guard = threading.Lock()
        self._failures = 0
        self._levels, self._mixed = levels, mixed
        starts = range(0, operations, _STEPS)
        self.cases = [
            Case(
                f"model/round-{number:04}",
                "concurrent",
                ("LOCK-10",),
                partial(self._play, number, min(_STEPS, operations - start)),
                mixed=mixed,
            )
            for number, start in enumerate(starts, 1)
        ]

    def _play(self, number: int, length: int, world: World) -> None:
        if self._failures >= _MOST_FAILURES:
            raise Inconclusive(f"{_MOST_FAILURES} rounds have failed.")
        try:
            tally = judged(
                world, _draw(f"{world.seed}/{number}", length, self._levels, self._mixed)
            )
        except Failure:
            self._failures += 1
            raise
        with self._guard:
            self._tally += tally

    @property
    def operations(self) -> int:
        with self._guard:
            return sum(count for (move, _), count in self._tally.items() if move != "fault")

    def counts(self) -> dict[str, dict[str, int]]:
        """Of the rounds that passed: each move's outcomes, and the faults that struck."""
        table: dict[str, dict[str, int]] = {}
        for (move, outcome), count in self._tally.most_common():
            table.setdefault(move, {})[outcome] = count
        return {**table, "fault": table.get("fault", {})}

    def as_text(self) -> str:
        rows = {
            move: ", ".join(f"{count:,} {outcome}" for outcome, count in outcomes.items())
            for move, outcomes in self.counts().items()
        }
        faults = rows.pop("fault") or "none"
        lines = [f"\n{self.operations:,} operations in rounds that kept every promise"]
        lines += [f"  {move:17}{row}" for move, row in rows.items()]
        return "\n".join([*lines, f"Faults that struck: {faults}"])

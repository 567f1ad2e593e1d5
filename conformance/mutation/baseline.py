"""One run with no mutant on: how long each case takes, and which mutants it reaches."""

import tempfile
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from herdbook_conformance.results import Verdict

from .bench import Bench, Stage, in_parallel
from .checks import Check
from .journal import Journal
from .mutants import HERE, Copy, Mutant

# As a shared vault grows, its cases slow down, which would pass for their own cost.
_CASES_IN_A_WORLD = 25


@dataclass(frozen=True)
class Reach:
    """`mask` is in hex, with a bit for each mutant's id."""

    stamp: str
    seconds: float
    mask: str

    @cached_property
    def bits(self) -> int:
        return int(self.mask, 16)

    def __contains__(self, mutant: Mutant) -> bool:
        return bool(self.bits >> mutant.id & 1)


Baseline = dict[Check, Reach]


def _record(checks: Sequence[Check], journal: Journal[Reach]) -> None:
    with tempfile.NamedTemporaryFile(prefix="reach-", buffering=0) as file:
        log = Path(file.name)
        flags = ["--import", (HERE / "record.mjs").as_uri()]
        starts: dict[Path, set[str]] = {}
        with closing(Bench({"MUTATION_REACH": str(log)}, flags)) as bench:

            def reached(stage: Stage) -> int:
                notes = set(log.read_text().split())
                # A shared case also rests on the start of servers that earlier ones made.
                start = starts.setdefault(stage.world.root, set())
                start |= {note for note in notes if note.startswith("s")}
                return sum({1 << int(note.removeprefix("s")) for note in notes | start})

            for check in checks:
                file.truncate(0)
                result, stage = bench.run(check, check.program.timeout)
                if result.verdict is Verdict.PASS:
                    journal.add(Reach(check.stamp, result.seconds, f"{reached(stage):x}"))
                else:
                    print(f"With no mutant, {check.name}: {result.verdict}. {result.message:.300}")


def baseline(copy: Copy, checks: Sequence[Check], wanted: Sequence[Check], jobs: int) -> Baseline:
    """Of `checks`, those that have passed. The `wanted` ones that have not yet are run."""
    journal = Journal(copy.folder / "baseline.jsonl", Reach)
    known = {reach.stamp for reach in journal.entries}
    if new := [check for check in wanted if check.stamp not in known]:
        print(f"Recording the baseline of {len(new)} cases.", flush=True)
        shared = [check for check in new if check.case.shared]
        batches = [[check] for check in new if not check.case.shared]
        batches += [
            shared[at : at + _CASES_IN_A_WORLD] for at in range(0, len(shared), _CASES_IN_A_WORLD)
        ]
        in_parallel(lambda batch: _record(batch, journal), batches, jobs)
    reaches = {reach.stamp: reach for reach in journal.entries}
    return {check: reaches[check.stamp] for check in checks if check.stamp in reaches}

"""The promises about claims: one holder at a time, fences that rise, and no write once replaced."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import pairwise

from herdbook_conformance.model.history import Broken, Ending, Operation


def check_claims(history: Sequence[Operation], endings: Mapping[str, Ending]) -> None:
    by_name: dict[str, list[Operation]] = defaultdict(list)
    by_fence: dict[int, Operation] = {}
    for op in history:
        if op.fence and op.outcome != "refused":
            by_name[op.memory].append(op)
            if (first := by_fence.setdefault(op.fence, op)).token != op.token:
                raise Broken("fence given twice", shown=[first, op])
    for name, own in by_name.items():
        _check_holders(own)
        _check_fences(own)
        writes = {op.adds: op for op in own if op.move == "fenced"}
        landed = [writes[word] for word in endings.get(name, Ending()).words if word in writes]
        for earlier, later in pairwise(landed):
            if later.fence < earlier.fence:
                raise Broken("replaced holder wrote", "it stands last", [earlier, later])


def _check_holders(history: list[Operation]) -> None:
    """A claim passes on only after its release was asked for, or its time has run out."""
    grants: dict[int, list[Operation]] = defaultdict(list)
    for op in history:
        if op.move == "claim" and op.outcome == "ok":
            grants[op.fence].append(op)
    releases = [op for op in history if op.move == "release"]
    released = {op.fence: op.began for op in sorted(releases, key=lambda op: -op.began)}
    for old, new in pairwise(sorted(grants)):
        held = max(grants[old], key=lambda op: op.began)
        taken = min(grants[new], key=lambda op: op.ended)
        if taken.ended < min(held.began + held.lease, released.get(old, taken.ended + 1)):
            raise Broken("two holders", f"the first had {held.lease:g} s", [held, taken])


def _check_fences(history: list[Operation]) -> None:
    """Once a fence was released, or a higher one granted, nothing succeeds under it."""
    done = [op for op in history if op.outcome == "ok"]
    pending = sorted((op for op in done if op.move != "fenced"), key=lambda op: -op.ended)
    lowest, since = 0, []
    for op in sorted(done, key=lambda op: op.began):
        while pending and pending[-1].ended < op.began:
            past = pending.pop()
            if (bound := past.fence + (past.move == "release")) > lowest:
                lowest, since = bound, [past]
        if op.fence < lowest and op.move != "release":
            promise = "fence fell" if op.move == "claim" else "replaced holder wrote"
            raise Broken(promise, shown=[*since, op])

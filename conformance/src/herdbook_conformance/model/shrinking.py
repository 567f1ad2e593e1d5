"""Looks for a smaller plan that breaks the same promise."""

import time
from collections.abc import Callable, Iterator
from dataclasses import replace

from herdbook_conformance.model.history import Broken
from herdbook_conformance.model.plan import Plan, Step
from herdbook_conformance.model.rounds import Tally, play
from herdbook_conformance.verdicts import Failure
from herdbook_conformance.world import World

SHRINKING_S = 30.0
# A race does not go wrong each time.
_TRIES = 2
_MOST_STEPS_SHOWN = 20


def judged(world: World, plan: Plan) -> Tally:
    """Play a plan. If it breaks a promise, fail with the shortest way that was found to do so."""

    def attempt(smaller: Plan) -> Broken | None:
        if any(agent.hung for agent in world.agents):
            raise TimeoutError  # Each further try would wait out the deadline.
        try:
            play(world, smaller)
        except Failure as failure:
            return failure if isinstance(failure, Broken) else None
        return None

    try:
        return play(world, plan)
    except Broken as first:
        small, broken = shrink(plan, first, attempt, SHRINKING_S)
    steps = [f"  {step}" for step in small.steps] if len(small.steps) <= _MOST_STEPS_SHOWN else []
    size = f"in a plan of {len(small.steps)} steps, shrunk from {len(plan.steps)}"
    raise Failure(f"{broken} (seed {world.seed})", [*broken.history, size, *steps])


def shrink(
    plan: Plan, broken: Broken, attempt: Callable[[Plan], Broken | None], seconds: float
) -> tuple[Plan, Broken]:
    until = time.monotonic() + seconds
    tried = {plan.steps, ()}
    while True:
        for steps in _smaller(plan.steps, broken):
            if steps in tried:
                continue
            tried.add(steps)
            smaller, again = replace(plan, steps=steps), None
            for _ in range(_TRIES):
                if time.monotonic() > until:
                    return plan, broken
                try:
                    again = attempt(smaller)
                except TimeoutError:
                    return plan, broken
                if again and again.promise == broken.promise:
                    break
            else:
                continue
            plan, broken = smaller, again
            break
        else:
            return plan, broken


def _smaller(steps: tuple[Step, ...], broken: Broken) -> Iterator[tuple[Step, ...]]:
    """The boldest cuts come first."""
    shown = {op.step for op in broken.shown}
    if memories := {op.memory for op in broken.shown}:
        yield tuple(step for step in steps if step.number in shown)
        near = tuple(step for step in steps if step.memory in memories)
        yield near
        if near:
            span = range(near[0].number, near[-1].number + 1)
            yield tuple(s for s in steps if s.memory in {*memories, ""} and s.number in span)
    yield tuple(replace(step, fault="") for step in steps)
    size = len(steps) // 2
    while size:
        for at in reversed(range(0, len(steps), size)):
            yield steps[:at] + steps[at + size :]
        if size == len(steps) // 2:
            for seat in dict.fromkeys(step.seat for step in steps):
                yield tuple(step for step in steps if step.seat != seat)
        size //= 2
    for fault in dict.fromkeys(step.fault for step in steps):
        yield tuple(replace(step, fault="") if step.fault == fault else step for step in steps)

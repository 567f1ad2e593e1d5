"""Runs single cases as the suite does, on one mutant or on none."""

import threading
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from typing import TypeVar

from herdbook_conformance.results import Result, Verdict
from herdbook_conformance.runner import Run, Settings
from herdbook_conformance.world import World

from .checks import Check

Item = TypeVar("Item")
_stopping = threading.Event()


class _Judge(Run):
    """The suite's own verdicts, without its order of cases and its trial start."""

    def verdict(self, check: Check, world: World) -> Result:
        return self._judge(check.case, world)


@dataclass
class Stage:
    """A world, and the cases that have run in it."""

    world: World
    checks: list[Check] = field(default_factory=list)

    @property
    def hung(self) -> bool:
        return any(agent.hung for agent in self.world.agents)


class Bench:
    """`env` and `flags` are Node's. Close it to end its servers."""

    def __init__(self, env: dict[str, str], flags: Sequence[str] = ()) -> None:
        self._env = env
        # A mutant may allocate without end.
        self._flags = ["--max-old-space-size=1024", *flags]
        self._shared: dict[object, Stage] = {}

    def run(self, check: Check, deadline: float) -> tuple[Result, Stage]:
        node, *arguments = check.program.command
        program = replace(
            check.program,
            command=[node, *self._flags, *arguments],
            env={**check.program.env, **self._env},
            timeout=deadline,
        )
        # A world's servers keep the deadline that they were started with.
        kind = (program.path, deadline)
        used = self._shared.pop(kind, None) if check.case.shared else None
        stage = used or Stage(World(program))
        stage.checks.append(check)
        result = _Judge(Settings(program)).verdict(check, stage.world)
        if check.case.shared and result.verdict is Verdict.PASS:
            self._shared[kind] = stage
        else:
            stage.world.close()
        if _stopping.is_set():
            raise KeyboardInterrupt  # Ctrl-C also ends the case's git, so the verdict is void.
        return result, stage

    def close(self) -> None:
        while self._shared:
            self._shared.popitem()[1].world.close()


def in_parallel(work: Callable[[Item], None], items: Iterable[Item], jobs: int) -> None:
    with ThreadPoolExecutor(jobs) as pool:
        try:
            list(pool.map(work, items))
        except BaseException:
            _stopping.set()
            pool.shutdown(cancel_futures=True)
            raise

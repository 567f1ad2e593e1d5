"""Runs cases in parallel, and gives each a verdict."""

import re
import subprocess
import threading
import time
import traceback
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, wait
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from queue import SimpleQueue

from herdbook_conformance.case import Case
from herdbook_conformance.implementation import BadInput, Implementation
from herdbook_conformance.results import Result, Verdict
from herdbook_conformance.verdicts import Failure, Inconclusive, Unsupported
from herdbook_conformance.world import World

_MOST_HANGS = 3
_HISTORY_LINES = 30
# A case may take as long as this many of the slowest calls, and always the least time.
_CALLS_PER_CASE = 10
_LEAST_CASE_S = 300.0


class _Overdue(Failure):
    """A case passed its deadline."""


@dataclass(frozen=True)
class Settings:
    candidate: Implementation
    peer: Implementation | None = None
    seed: int = 0
    jobs: int = 1
    expected_failures: Mapping[str, str] = field(default_factory=dict)
    artifacts: Path | None = None


class Run:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.versions: dict[str, str] = {}
        self.results: list[Result] = []
        self.interrupted = False
        self._guard = threading.Lock()
        self._worlds: set[World] = set()
        self._hangs: list[str] = []
        self._halted = ""

    def run(self, cases: Sequence[Case], progress: Callable[[Result], None]) -> None:
        # The slow cases go first, so that no worker is left alone with one at the end.
        waiting = deque(sorted(cases, key=lambda case: case.shared))
        finished: SimpleQueue[Result] = SimpleQueue()
        workers = []
        try:
            if problem := self._try_starting():
                # Every case needs a server, so trying each would only wait out its deadline.
                self.results = [Result(case, Verdict.FAIL, problem, ran=False) for case in cases]
                return
            for _ in range(min(self.settings.jobs, len(cases))):
                workers.append(
                    threading.Thread(target=self._work, args=(waiting, finished), daemon=True)
                )
                workers[-1].start()
            for _ in cases:
                self.results.append(finished.get())
                progress(self.results[-1])
        except KeyboardInterrupt:
            self.interrupted = True
            done = {result.case.name for result in self.results}
            why = "The run was interrupted."
            self.results += [_not_run(case, why) for case in cases if case.name not in done]
        finally:
            self._clean_up(workers)
            self.results.sort(key=lambda result: result.case.name)

    def _clean_up(self, workers: list[threading.Thread]) -> None:
        with self._guard:
            self._halted = "The run has ended."
            worlds = list(self._worlds)
        for world in worlds:
            world.stop()
        until = time.monotonic() + 2
        for worker in workers:
            worker.join(max(0, until - time.monotonic()))
        for world in worlds:
            world.close()

    def _try_starting(self) -> str | None:
        world = self._open()
        for role in ("candidate", "peer") if self.settings.peer else ("candidate",):
            try:
                server = world.start(world.vault(), peer=role == "peer").info.get("serverInfo")
            except Failure as failure:
                if role == "peer":
                    raise BadInput(f"The peer does not start. {failure}") from None
                return f"The server does not start. {failure}"
            if isinstance(server, dict):
                self.versions[role] = f"{server.get('name')} {server.get('version')}"
        self._close(world)
        return None

    def _open(self) -> World:
        with self._guard:
            if self._halted:
                raise Inconclusive(self._halted)
            world = World(self.settings.candidate, self.settings.peer, self.settings.seed)
            self._worlds.add(world)
        return world

    def _close(self, world: World) -> None:
        world.close()
        with self._guard:
            self._worlds.discard(world)

    def _work(self, waiting: deque[Case], finished: SimpleQueue[Result]) -> None:
        shared: World | None = None
        while True:
            try:
                case = waiting.popleft()
            except IndexError:
                return
            try:
                if self._halted:
                    raise Inconclusive(self._halted)
                world = shared if case.shared and shared else self._open()
                result = self._judge(case, world)
                # What a failed case left behind must not fail the next one.
                shared = world if case.shared and result.verdict is Verdict.PASS else None
                if not shared:
                    self._close(world)
                result = self._against_expectation(result)
            except Inconclusive as why:
                result = _not_run(case, str(why))
            except BaseException:
                result = Result(case, Verdict.HARNESS_ERROR, traceback.format_exc(-4))
            finished.put(result)

    def _judge(self, case: Case, world: World) -> Result:
        world.log.clear()
        world.random.seed(world.seed)
        began = time.monotonic()
        history: list[str] = []
        overdue = False
        try:
            self._run_in_time(case, world)
            return Result(case, Verdict.PASS, seconds=time.monotonic() - began)
        except Failure as failure:
            verdict = Verdict.WARNING if case.should else Verdict.FAIL
            message, history = str(failure), failure.history
            overdue = isinstance(failure, _Overdue)
        except Unsupported as why:
            verdict, message = Verdict.UNSUPPORTED, str(why)
        except Inconclusive as why:
            verdict, message = Verdict.INCONCLUSIVE, str(why)
        except Exception:
            verdict, message = Verdict.HARNESS_ERROR, traceback.format_exc(-4)
        seconds = time.monotonic() - began
        world.stop()
        if overdue or any(agent.hung for agent in world.agents):
            self._count_hang(case)
        history = history or _shortened(world.log)
        return Result(case, verdict, message, seconds, history, self._keep(case, world))

    def _run_in_time(self, case: Case, world: World) -> None:
        """A case that is overdue is left behind in its thread, whatever it waits for."""
        ending: Future[None] = Future()

        def work() -> None:
            try:
                case.run(world)
                ending.set_result(None)
            except BaseException as error:
                ending.set_exception(error)

        threading.Thread(target=work, daemon=True).start()
        limit = max(_LEAST_CASE_S, _CALLS_PER_CASE * self.settings.candidate.timeout)
        if not wait([ending], limit).done:
            raise _Overdue(
                f"The case did not end within {limit:g} s. The server answers too slowly, "
                "or it or a child of it holds a lock or a pipe."
            )
        ending.result()

    def _count_hang(self, case: Case) -> None:
        if case.name not in self.settings.expected_failures:
            with self._guard:
                self._hangs.append(case.name)
                if len(self._hangs) >= _MOST_HANGS and not self._halted:
                    self._halted = f"The server hung in {', '.join(self._hangs)}."

    def _against_expectation(self, result: Result) -> Result:
        reason = self.settings.expected_failures.get(result.case.name)
        if reason and result.verdict is Verdict.FAIL:
            return replace(result, verdict=Verdict.EXPECTED, message=f"{reason}\n{result.message}")
        if reason and result.verdict is Verdict.PASS:
            message = "This case passes. Take it off the list of expected failures."
            return replace(result, verdict=Verdict.STALE, message=message)
        return result

    def _keep(self, case: Case, world: World) -> list[str]:
        """Save the whole log, and a bundle of each repository that git can still read."""
        if not self.settings.artifacts:
            return []
        folder = self.settings.artifacts.resolve() / re.sub(r"[^\w-]", "_", case.name)
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "history.txt").write_text("\n".join(world.log), "utf-8", "backslashreplace")
        bundles = []
        vaults = [repo for repo in world.repos if not repo.path.name.startswith("project")]
        for repo in vaults:
            bundle = folder / f"{repo.path.name}.bundle"
            with suppress(subprocess.TimeoutExpired):
                if repo.run("bundle", "create", bundle, "--all").returncode == 0:
                    bundles.append(str(bundle))
        return bundles


def _not_run(case: Case, why: str) -> Result:
    return Result(case, Verdict.INCONCLUSIVE, why, ran=False)


def _shortened(log: list[str]) -> list[str]:
    left_out = len(log) - _HISTORY_LINES
    return [f"({left_out} earlier lines)", *log[left_out:]] if left_out > 0 else list(log)

"""An open vault: its worker threads, and the background tasks that sync, pack and index it."""

import math
import os
import random
import threading
import time
import uuid
from collections import defaultdict
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TypeVar, TypeVarTuple
from weakref import WeakValueDictionary

import anyio
import anyio.to_thread
from msgspec.structs import replace

from herdbook.api.lane import Lane
from herdbook.api.waits import Waits
from herdbook.git import packing
from herdbook.model import arguments
from herdbook.model.config import SyncConfig
from herdbook.model.errors import BusyError, HerdbookError
from herdbook.model.results import SyncResult
from herdbook.operations import status
from herdbook.operations.caller import Caller
from herdbook.operations.confirmation import Confirm
from herdbook.operations.open_vaults import OpenVaults
from herdbook.operations.write_path import Change, R, Step
from herdbook.store import plain_git
from herdbook.store.base import GoneError
from herdbook.store.standalone import StandaloneStore
from herdbook.sync import attach, syncer
from herdbook.sync import state as sync_state
from herdbook.sync.syncer import Options, WayOut
from herdbook.system import deadline, log
from herdbook.system.deadline import Stopped
from herdbook.system.files import storage_errors
from herdbook.system.tasks import beside, stoppable, to_the_end

T = TypeVar("T")
Args = TypeVarTuple("Args")

_MOST_ONLINE = 4
# Of a call's time. One that came to its turn with less would blame the remote.
_MOST_IN_LINE = 0.85
_GATHER_S = 0.2
# Longer than a busy client takes from a reply to its next call.
_LULL_S = 0.005
_READ_S = 0.02
_EXIT_S = 3.0
_SPARES_S = 5.0
_PACK_S = 300.0
_EXIT_PACK_S = 20.0
_WAYS_OUT: tuple[WayOut, ...] = ("take-upstream", "keep-local")


@asynccontextmanager
async def connect(
    path: str | os.PathLike[str] | None, *, background: bool
) -> AsyncIterator["Runtime"]:
    home = await anyio.to_thread.run_sync(OpenVaults.configured, path)
    connection = Runtime(home, background)
    try:
        with suppress(GoneError):  # Every call says so, but for `init`, which starts anew.
            await connection.run(home.find)
        async with beside(connection.upkeep):
            async with beside(connection.tend), beside(connection.waits.serve):
                yield connection
            await connection.finish()
    finally:
        with anyio.CancelScope(shield=True):
            await connection.run(home.close)


async def _call(work: Callable[[], T], threads: anyio.CapacityLimiter) -> T:
    stop = threading.Event()
    with storage_errors(), deadline.within(deadline.CALL_S, stop):
        return await to_the_end(work, threads, stop)


class Turn:
    """A lock that can be held weakly."""

    def __init__(self) -> None:
        self.lock = anyio.Lock()


class Runtime:
    def __init__(self, home: OpenVaults, background: bool) -> None:
        self.home = home
        self._background = background
        # Apart from the application's pool, and from each other. Writers wait for a vault's lock
        # and for their receipts, and so many may do that without keeping another from its turn.
        self._readers = anyio.CapacityLimiter(8)
        self._writers = anyio.CapacityLimiter(64)
        # For a remote: one line for most calls, and one in which a renewal can pass them.
        self._lines = {urgent: anyio.Semaphore(_MOST_ONLINE) for urgent in (False, True)}
        self._confirmers = anyio.CapacityLimiter(2 * _MOST_ONLINE)
        self._lanes: dict[Path, Lane] = defaultdict(lambda: Lane(self.write))
        self.waits = Waits(home)
        # By memory, for as long as a task is modifying it or waits to.
        self.modifying: WeakValueDictionary[str, Turn] = WeakValueDictionary()
        self._wake = anyio.Event()
        self._untended = anyio.Event()
        self._turn = anyio.Lock()
        self._wrote = False
        self._spares_checked = time.monotonic()
        self.session_id = str(uuid.uuid4())

    async def run(self, work: Callable[[*Args], T], *args: *Args) -> T:
        return await _call(lambda: work(*args), self._readers)

    async def change(
        self,
        caller: Caller,
        step: Step[R],
        request_id: str | None = None,
        confirm: Confirm | None = None,
    ) -> R:
        return (await self.change_all(caller, [step], request_id, confirm))[0]

    async def change_all(
        self,
        caller: Caller,
        all: list[Step[R]],
        request_id: str | None = None,
        confirm: Confirm | None = None,
    ) -> list[R]:
        change = Change(caller, all, request_id, confirm)
        if confirm:
            try:
                return await self.online(change.run, urgent=any(step.is_urgent for step in all))
            finally:
                self._wrote = True  # It leaves the background sync nothing to push.
        with deadline.within(deadline.CALL_S):
            if change.goes_with_others:
                # A call must not queue behind one that waits for another vault's lock.
                indexed = await self.write(change.prepare) if self.home.is_several else self.home
                if indexed:
                    await self._lanes[indexed.root].take(change)
            return change.answer or await self.write(change.run)

    async def online(self, work: Callable[[], T], *, urgent: bool = False) -> T:
        """For work that waits for a remote."""
        with deadline.within(deadline.CALL_S):
            line = self._lines[urgent]
            try:
                line.acquire_nowait()
            except anyio.WouldBlock:
                with anyio.move_on_after(deadline.left() * _MOST_IN_LINE) as waiting:
                    await line.acquire()
                if waiting.cancelled_caught:
                    raise BusyError(
                        "Earlier calls were still waiting for the remote when the time was up: it "
                        "is down, or they are too many. Nothing was changed. Try again, and put "
                        "many changes in one batch."
                    ) from None
            try:
                return await _call(work, self._confirmers)
            finally:
                line.release()
                self.tend_soon()

    async def write(self, work: Callable[[], T]) -> T:
        """Cancelling ends a wait, but a publish that has begun always ends."""
        try:
            return await _call(work, self._writers)
        finally:
            self.wrote()

    def wrote(self) -> None:
        self._wrote = True
        self._wake.set()
        self.tend_soon()

    def tend_soon(self) -> None:
        self._untended.set()

    async def tend(self) -> None:
        """In a lull after writes, index and embed them, so that no reply has to wait for that."""
        while True:
            await self._untended.wait()
            while self._untended.is_set():
                self._untended = anyio.Event()
                await anyio.sleep(_LULL_S)
            if self._readers.borrowed_tokens:  # Its reply should not share the processor.
                await anyio.sleep(_READ_S)
            if not self._writers.borrowed_tokens and await stoppable(self._tend):
                self.tend_soon()

    def _tend(self, stop: threading.Event) -> bool:
        try:
            return sum(indexed.tend(stop) for indexed in self.home.opened()) > 0
        except Exception as error:
            # The next call meets it too. Raised here, it would end the caller's whole block.
            log.fault(log.INFO, "index_failed", error)
            return False

    async def sync(
        self,
        allow_deletes: bool,
        if_diverged: str | None,
        timeout: float | None,
        allow_secrets: bool,
    ) -> SyncResult:
        options = Options(
            timeout=None if timeout is None else arguments.number("timeout", timeout, 0.01, 3600),
            allow_deletes=arguments.flag("allow_deletes", allow_deletes),
            allow_secrets=allow_secrets,
            if_diverged=arguments.choice("if_diverged", if_diverged, _WAYS_OUT)
            if if_diverged
            else None,
        )
        with deadline.within(options.timeout or math.inf):
            return await stoppable(partial(self._sync, options, None, False))

    async def init(self, remote: str | None, caller: Caller) -> SyncResult:
        url = None if remote is None else attach.address(arguments.filled("remote", remote, 4096))
        from herdbook.operations import sharing  # Late, as no other call needs it.

        told = await self.run(sharing.announce, caller) if url else []
        result = await stoppable(partial(self._sync, Options(), url, True))
        return replace(result, warnings=[*told, *result.warnings])

    def _sync(
        self, options: Options, join: str | None, anew: bool, stop: threading.Event
    ) -> SyncResult:
        with storage_errors():
            store = self.home.ensure(anew=anew).store
            if join:
                attach.join(store, join, stop)
            reports, failures = {}, []
            # One remote that is down must not hold back the other vaults.
            for each in [store] if join else self._stores():
                try:
                    reports[each] = syncer.sync(each, options, stop)
                except HerdbookError as error:
                    failures.append(error)
            for failure in (*failures, *(() if join else self.home.errors().values())):
                raise failure
            return status.after_sync(reports)

    def may_sync(self) -> bool:
        return len(self.home.all()) > 1 or any(map(syncer.origin, self._stores()))

    def _stores(self) -> list[StandaloneStore]:
        return [indexed.store for indexed in self.home.stores()]

    async def upkeep(self) -> None:
        """Sync at the start, soon after writes, and on a poll."""
        asked = True
        while True:
            self._wake = anyio.Event()
            async with self._turn:
                pause = await stoppable(partial(self._round, asked))
            with anyio.move_on_after(pause) as scope:
                await self._wake.wait()
                await anyio.sleep(_GATHER_S)
            asked = not scope.cancelled_caught

    async def finish(self) -> None:
        """Give what this block wrote a brief chance to reach the remote."""
        if not self._wrote:
            return
        with anyio.move_on_after(_EXIT_S):
            if self._background:
                async with self._turn:
                    await stoppable(self._last_sync)
        await stoppable(partial(self._pack, _EXIT_PACK_S))
        await self.run(self._check_spares)

    def _check_spares(self) -> None:
        self._spares_checked = time.monotonic()
        for indexed in self.home.opened():
            if isinstance(indexed.store, StandaloneStore):
                indexed.store.repository.objects.spares.check()

    def _round(self, asked: bool, stop: threading.Event) -> float:
        """One turn of upkeep. Returns the time until the next."""
        pause = min(self._poll(home, asked, stop) for home in self.home.all())
        if self._wrote:
            self._pack(_PACK_S, stop)
            if time.monotonic() - self._spares_checked > _SPARES_S:
                self._check_spares()
        return pause * random.uniform(1, 1.1)

    def _poll(self, home: OpenVaults, asked: bool, stop: threading.Event) -> float:
        poll = SyncConfig().poll_interval_s
        try:
            indexed = home.find()
            if indexed and self._background and syncer.origin(indexed.store):
                store = indexed.store
                poll = store.config().sync.poll_interval_s
                # Of several processes on one clone, one poll is enough.
                recent = 0 <= time.time() - sync_state.load(store.state).tried_at < poll / 2
                if asked or not recent or store.unpushed():
                    report = syncer.sync(store, Options(background=True), stop)
                    poll = min(poll, report.push_in or poll)
            elif indexed and self._background and plain_git.dropped_count(indexed.store.repository):
                indexed.store.exclusively(lambda: None)
        except Stopped:
            raise
        except Exception as error:
            # Replies and status tell of it; the task has to live on.
            level = log.DEBUG if isinstance(error, HerdbookError) else log.ERROR
            log.fault(level, "sync_failed", error)
        return poll

    def _last_sync(self, stop: threading.Event) -> None:
        for home in self.home.all():
            try:
                indexed = home.find()
                if indexed and syncer.origin(indexed.store) and indexed.store.unpushed():
                    syncer.sync(indexed.store, Options(timeout=_EXIT_S), stop)
            except (HerdbookError, OSError) as error:
                log.fault(log.WARNING, "unpushed_at_exit", error)

    def _pack(self, timeout: float, stop: threading.Event) -> None:
        try:
            for store in self._stores():
                if packing.is_due(store.repository):
                    packing.pack(store.repository, timeout, stop)
        except (HerdbookError, OSError) as error:
            log.fault(log.WARNING, "pack_failed", error)

"""Locks that the operating system releases when their holder dies."""

import os
import random
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from herdbook.model.errors import BusyError
from herdbook.system import deadline, log
from herdbook.system.bare import native, try_lock, unlock
from herdbook.system.files import open_or_create

# A thread outlives a wait that was given up, so a suspended holder could make them pile up.
_QUEUERS = threading.Semaphore(16)


class Lock:
    """Excludes other threads and processes. The thread that holds it may take it again."""

    def __init__(self, path: Path, busy: str) -> None:
        self._path = str(path)
        self._busy = busy
        # This process's threads, in order of arrival. The first has its turn.
        self._line: deque[threading.Event] = deque()
        self._guard = threading.Lock()
        self._owner: int | None = None

    @property
    def is_mine(self) -> bool:
        return self._owner == threading.get_ident()

    @contextmanager
    def held(self, timeout: float, stop: threading.Event | None = None) -> Iterator[None]:
        """Wait at most `timeout`, and no longer than the call's deadline."""
        if self.is_mine:
            yield
            return
        timeout = deadline.left(timeout)
        started = time.monotonic()
        ends, step = started + timeout, min(timeout, 0.05)

        def wait_for(taken: Callable[[], bool], pause: float = 0) -> None:
            while not taken():
                deadline.check()
                if time.monotonic() >= ends or (stop and stop.is_set()):
                    raise BusyError(self._busy)
                time.sleep(pause * random.uniform(0.5, 1.5))

        def take(path: str, stack: ExitStack) -> None:
            descriptor = _opened(path)
            stack.callback(os.close, descriptor)
            # Closing is not enough while a forked child shares the descriptor.
            stack.callback(unlock, descriptor)
            if try_lock(descriptor):
                return
            if timeout > 0:
                turn = stack.enter_context(_queued(descriptor))
                wait_for(lambda: turn.wait(step))
            wait_for(lambda: try_lock(descriptor), 0.005)

        with ExitStack() as holding:
            try:
                mine = holding.enter_context(self._in_line())
                wait_for(lambda: mine.wait(step))
                # Waiters pass a turnstile one by one, so that a busy writer cannot take the lock
                # back before the next one has woken.
                with ExitStack() as turnstile:
                    take(self._path + "-next", turnstile)
                    take(self._path, holding)
            finally:
                log.spent(lock_wait=time.monotonic() - started)
            self._owner = threading.get_ident()
            try:
                yield
            finally:
                self._owner = None

    @contextmanager
    def _in_line(self) -> Iterator[threading.Event]:
        turn = threading.Event()
        with self._guard:
            self._line.append(turn)
            self._line[0].set()
        try:
            yield turn
        finally:
            with self._guard:
                self._line.remove(turn)
                if self._line:
                    self._line[0].set()


def _opened(path: str) -> int:
    try:
        return open_or_create(path, os.O_RDWR)
    except (PermissionError, IsADirectoryError):
        # As after `sudo herdbook`. To lock a file, it is enough to read it.
        if not os.path.exists(path):
            raise
        return native.open(path, os.O_RDONLY)


@contextmanager
def _queued(descriptor: int) -> Iterator[threading.Event]:
    """Join the kernel's queue for a lock. The event is set at our turn, or if there is no room.

    Polling would be a lottery. A blocking `flock` has no deadline, so a thread makes the call.
    """
    turn, gone = threading.Event(), threading.Event()
    if sys.platform == "win32":
        # A call that waits would block all others on its handle. The turnstile shares out turns.
        turn.set()
        yield turn
        return
    import fcntl

    def wait() -> None:
        if _QUEUERS.acquire(blocking=False):
            with suppress(OSError):
                fcntl.flock(copy, fcntl.LOCK_EX)
                if gone.is_set():
                    unlock(copy)
            _QUEUERS.release()
        leave()

    def leave() -> None:
        os.close(copy)
        turn.set()

    # It shares the lock with `descriptor`, and stays open when the caller gives up.
    copy = os.dup(descriptor)
    try:
        threading.Thread(target=wait, name="herdbook-lock", daemon=True).start()
    except RuntimeError:  # Python is exiting, or may start no more threads.
        leave()
    try:
        yield turn
    finally:
        gone.set()

"""Whether a transfer is flowing, so that it is ended for silence and not for its length.

Git's progress text is not enough. It has none for a listing or a pack of few objects, and calls an
upload done once the kernel has buffered it. So the bytes are also counted: in /proc on Linux,
and by the job on Windows. macOS has only the text.
"""

import os
import re
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

# What curl receives shows in no counter. Its trace, written to nowhere, does. Git knows that
# name on every system.
ENVIRONMENT = {"GIT_TRACE_CURL": "/dev/null", "GIT_TRACE_BARE": "1"}

_LOOK_EVERY_S = 0.2
# More than keep-alive packets come to, which a server sends for as long as it hangs.
_LEAST_BYTES_PER_S = 64
_MOST_TEXT = 32_000
_PROGRESS = re.compile(
    rb"(?:remote: )?(?:"
    rb"[A-Z][\w ]{1,40}: +\d+% \(\d+/\d+\)"
    rb"|[A-Z]\w+ing (?:objects|connectivity|sources): \d+"
    rb"|Total \d+ \(delta \d+\)"
    rb"|Delta compression using"
    rb")[^\r\n]{0,200}[\r\n]"
)


class Flow:
    """A `process.Watch` that gives up a git command after `patience` silent seconds."""

    def __init__(self, patience: float) -> None:
        self._patience = patience
        self._started = self._looked = self._stirred = time.monotonic()
        self._longest_silence = 0.0
        self._counters: dict[str, int] = {}
        self._moved = 0
        self._lively_looks = 0

    @property
    def flowed(self) -> float:
        """The seconds for which it has run, less its longest silence."""
        now = time.monotonic()
        return now - self._started - max(self._longest_silence, now - self._stirred)

    @property
    def is_flowing(self) -> bool:
        silent = time.monotonic() - self._stirred
        return self._lively_looks > 1 and silent < min(
            self._stirred - self._started, 5, self._patience
        )

    def heard(self, text: bytearray) -> None:
        self._stir()
        text[:] = _PROGRESS.sub(b"", text)
        if len(text) > _MOST_TEXT:  # A reason stands at the start or at the end.
            text[_MOST_TEXT // 2 : -_MOST_TEXT // 2] = b"\n"

    def next_wait(self, group: int) -> float:
        if time.monotonic() >= self._next_look:
            self._look(group)
            if self._looked >= self._stirred + self._patience:
                raise TimeoutError("git fell silent")
        return max(0, self._next_look - time.monotonic())

    @property
    def _next_look(self) -> float:
        return min(self._looked + _LOOK_EVERY_S, self._stirred + self._patience)

    def _look(self, group: int) -> None:
        before, self._counters = self._counters, dict(_counters(group))
        self._moved += sum(abs(n - before.get(name, n)) for name, n in self._counters.items())
        if self._moved > _LEAST_BYTES_PER_S * (1 + time.monotonic() - self._stirred):
            self._stir()
        self._lively_looks += self._stirred > self._looked
        self._looked = time.monotonic()

    def _stir(self) -> None:
        now = time.monotonic()
        self._longest_silence = max(self._longest_silence, now - self._stirred)
        self._stirred, self._moved = now, 0


def _counters(group: int) -> Iterator[tuple[str, int]]:
    """Byte counts that change while the processes of `group` move data."""
    if sys.platform == "win32":
        from herdbook.system.windows import children

        yield "job", children.bytes_moved(group)
        return
    sockets: set[str] = set()
    for process in _processes():
        with suppress(OSError):
            if os.getpgid(int(process.name)) == group:
                # By thread, as a process's own count takes in every child that it has reaped.
                for path in process.glob("task/*/io"):
                    counts = re.findall(r"[rw]char: (\d+)", path.read_text())
                    yield str(path), sum(map(int, counts))
                sockets.update(name for name in _open_in(process) if name.startswith("socket:"))
    if sockets:
        yield from _queues(sockets)


def _queues(sockets: set[str]) -> Iterator[tuple[str, int]]:
    """What waits in these connections: at our end, and at a proxy or tunnel on this machine."""
    rows = []
    for table in ("/proc/net/tcp", "/proc/net/tcp6"):
        with suppress(OSError):
            rows += [line.split() for line in Path(table).read_text().splitlines()[1:]]
    # A socket that listens for both families writes an IPv4 address with this before it.
    ends = [tuple(end.removeprefix("0000000000000000FFFF0000") for end in row[1:3]) for row in rows]
    ours = {pair for pair, row in zip(ends, rows, strict=True) if f"socket:[{row[9]}]" in sockets}
    for pair, row in zip(ends, rows, strict=True):
        if pair in ours or pair[::-1] in ours:
            yield str(pair), sum(int(size, 16) for size in row[4].split(":"))


def open_files() -> set[str] | None:
    """The paths that processes have open. None where the system does not tell."""
    if sys.platform != "linux":
        return None
    return {name for process in _processes() for name in _open_in(process)}


def _processes() -> Iterator[Path]:
    with suppress(OSError):
        yield from (Path("/proc", name) for name in os.listdir("/proc") if name.isdigit())


def _open_in(process: Path) -> Iterator[str]:
    with suppress(OSError):
        for link in (process / "fd").iterdir():
            with suppress(OSError):
                yield os.readlink(link)

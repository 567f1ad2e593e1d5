"""A second Python process that computes, so that long work has another core.

`multiprocessing` would fork beside threads, or run the user's main script again. This child only
answers what its pipe brings, and ends when that closes, so it cannot outlive its parent.
"""

import marshal
import os
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import IO, Any

# Before each message, so that nothing else that a child may print is taken for one.
_MARK = b"\0worker\0"
_START = "import sys; sys.path[:] = sys.argv[2:]; __import__(sys.argv[1], fromlist='_').main()"


def _write(pipe: IO[bytes], value: Any) -> None:
    data = marshal.dumps(value)
    pipe.write(_MARK + len(data).to_bytes(8))
    pipe.write(data)
    pipe.flush()


def _read(pipe: IO[bytes]) -> Any:
    if pipe.read(len(_MARK)) != _MARK:
        raise EOFError
    return marshal.loads(pipe.read(int.from_bytes(pipe.read(8))))


def serve(answer: Callable[[Any], object]) -> None:
    """For the child's `main`."""
    with suppress(EOFError, OSError):
        while True:
            _write(sys.stdout.buffer, answer(_read(sys.stdin.buffer)))


class Worker:
    """Takes one question at a time. It may fail at any point; the caller then does the work."""

    def __init__(self) -> None:
        self._child: subprocess.Popen[bytes] | None = None

    def start(self, module: str) -> None:
        # Where Python is embedded or frozen, the executable is the application.
        is_python = os.path.basename(sys.executable or "").lower().startswith("python")
        if is_python and not hasattr(sys, "frozen") and (os.cpu_count() or 1) > 1:
            # Not the working directory, which may be anyone's checkout.
            paths = [path for path in sys.path if os.path.isabs(path)]
            with suppress(OSError, ValueError):
                self._child = subprocess.Popen(
                    [sys.executable, "-P", "-c", _START, module, *paths],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.DEVNULL,
                    creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
                )

    def ask(self, question: object) -> None:
        try:
            if self._child and self._child.stdin:
                _write(self._child.stdin, question)
        except OSError:
            self.close()

    def answer(self) -> Any:
        """None if there is none."""
        try:
            return _read(self._child.stdout) if self._child and self._child.stdout else None
        except (OSError, EOFError, ValueError):
            self.close()
            return None

    def close(self) -> None:
        child, self._child = self._child, None
        if child:
            with suppress(OSError), child:
                child.kill()

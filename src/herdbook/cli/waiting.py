"""Show on standard error how far a long job is, such as indexing a large vault."""

import sys
import time

from herdbook.cli import output

_TERMINAL_EVERY_S = 0.1
_LOG_EVERY_S = 2.0


class Waiting:
    """A terminal gets one line that is rewritten and then cleared; a pipe, a line now and then."""

    def __init__(self) -> None:
        self._terminal = bool(sys.stderr and sys.stderr.isatty())
        self._shown_at = time.monotonic()

    def __call__(self, job: str, done: int, total: int) -> None:
        text, now = f"{job}: {done:,} of {total:,} ({done / total:.0%})", time.monotonic()
        if self._terminal and done == total:
            output.write(sys.stderr, "\r\x1b[K")
        elif now - self._shown_at >= (_TERMINAL_EVERY_S if self._terminal else _LOG_EVERY_S):
            self._shown_at = now
            output.write(sys.stderr, f"\r\x1b[K{text}\r" if self._terminal else f"{text}\n")

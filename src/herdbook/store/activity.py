"""What happened on this machine that no commit tells. Like `usage`, it has no lock or flush."""

import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Literal

from herdbook.system import staging

# A stale update merged or refused; a file merged by a sync; a commit's delay in seconds.
Kind = Literal["merged", "refused", "replayed", "pushed", "pulled"]

MOST_BYTES = 256 << 10
_NAME = "activity"
_LINE = re.compile(rb"^([a-z]+) (\d{1,12})$", re.M)


def note(state: Path, kind: Kind, values: Iterable[float] = (1,)) -> None:
    """One append. Nothing fails because of it."""
    lines = "".join(f"{kind} {max(0, int(value))}\n" for value in values)
    staging.append_hint(state / _NAME, lines, MOST_BYTES, _newer_half)


def _newer_half(path: Path) -> bytes:
    return path.read_bytes()[-MOST_BYTES // 2 :].partition(b"\n")[2]


def load(state: Path) -> list[tuple[str, int]]:
    with suppress(OSError):
        return [(kind.decode(), int(n)) for kind, n in _LINE.findall((state / _NAME).read_bytes())]
    return []

"""Which memories were read on this machine. It is only a hint, so it has no lock and no flush."""

import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from herdbook.system import staging

MOST_BYTES = 2 << 20
# Apart, since a briefing prefers what is read, and would otherwise come to prefer itself.
READS, BRIEFED = "reads", "briefed"
# A line is an id, or `ID *N` for N reads. No id starts with `*`.
_LINE = re.compile(r"^([\w-]+)(?: \*(\d{1,12}))?\r?$", re.M)


def note(state: Path, ids: Iterable[str], name: str = READS) -> None:
    """One append. A read never fails because of it."""
    staging.append_hint(state / name, "".join(f"{id}\n" for id in ids), MOST_BYTES, _shrunk)


def _shrunk(path: Path) -> bytes:
    """Keep each id once with its count, and if that is still too much, those read last."""
    kept = "".join(f"{id} *{n}\n" if n > 1 else f"{id}\n" for id, n in _read(path).items()).encode()
    if len(kept) > MOST_BYTES // 2:
        kept = kept[-MOST_BYTES // 2 :].partition(b"\n")[2]
    return kept


def _read(path: Path) -> dict[str, int]:
    """In the order of each id's last read."""
    found: dict[str, int] = {}
    for id, times in _LINE.findall(path.read_text("utf-8", "replace")):
        found[id] = found.pop(id, 0) + int(times or 1)
    return found


def counts(state: Path, name: str = READS) -> Counter[str]:
    """How often each memory was read."""
    with suppress(OSError):
        return Counter(_read(state / name))
    return Counter()


def stamp(state: Path, name: str) -> tuple[int, int] | None:
    """It differs whenever `counts` would."""
    with suppress(OSError):
        status = (state / name).stat()
        return status.st_size, status.st_mtime_ns
    return None


def ever_read(state: Path) -> set[str]:
    return set(counts(state))

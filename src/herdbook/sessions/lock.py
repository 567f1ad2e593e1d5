"""The lock and the atomic write for the files that sessions share."""

import os
from contextlib import AbstractContextManager
from functools import cache
from pathlib import Path

from herdbook.system.bare import make_folder, make_way
from herdbook.system.lock import Lock
from herdbook.system.staging import replace


@cache
def _lock(folder: str) -> Lock:
    # One object for each folder, so that the thread that holds it may take it again.
    return Lock(Path(folder, ".lock"), f"Another session is writing to {folder}. Try again.")


def locked(folder: str | Path, timeout: float = 10) -> AbstractContextManager[None]:
    """Re-entrant. Raises `BusyError` after `timeout` seconds."""
    os.makedirs(folder, exist_ok=True)
    for name in (".lock", ".lock-next"):
        make_way(os.path.join(folder, name))
    return _lock(os.path.realpath(folder)).held(timeout)


def write(path: str | Path, text: str | bytes) -> None:
    """A reader sees the old file or the new one, even after a crash."""
    path = Path(path)
    make_folder(str(path.parent))
    make_way(str(path))
    data = text.encode(errors="backslashreplace") if isinstance(text, str) else text
    replace(path, data, path.parent)

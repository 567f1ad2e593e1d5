"""Tell a file that was moved to a wrong place in the vault from one that was removed."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress

from herdbook.model import records
from herdbook.model.errors import InvalidError
from herdbook.model.memory import MAX_FILE_BYTES
from herdbook.store.filters import id_inside
from herdbook.store.worktree import WorkTree

_BACKUPS = ("~", "#", ".bak", ".orig", ".swp", ".tmp")


def moved(
    files: WorkTree, missing: Mapping[str, bytes | None], is_known: Callable[[str], bool]
) -> dict[str, str]:
    """Where the `missing` files are now, by their name, their id or their text."""
    places: dict[str | bytes | None, str] = {}
    for path in _candidates(files):
        if not is_known(path):
            places.setdefault(_name(path), path)
            with suppress(InvalidError, OSError):
                if data := files.read(path) if _is_small(files, path) else None:
                    places.setdefault(data, path)
                    if id := id_inside(data):
                        places.setdefault(f"{id}.md", path)
    found = {path: places.get(_name(path)) or places.get(data) for path, data in missing.items()}
    return {path: place for path, place in found.items() if place}


def _is_small(files: WorkTree, path: str) -> bool:
    return os.lstat(files.root / path).st_size <= MAX_FILE_BYTES


def _name(path: str) -> str:
    return path.rpartition("/")[2]


def _candidates(files: WorkTree) -> Iterator[str]:
    """What an editor keeps as a backup, or in its hidden trash, was not moved there."""
    for folder, below, names in os.walk(files.root):
        below[:] = [name for name in below if not name.startswith(".")]
        prefix = f"{folder}/".removeprefix(f"{files.root}/")
        paths = (prefix + name for name in names if not name.startswith("."))
        yield from (
            path for path in paths if not (path.endswith(_BACKUPS) or records.identify(path))
        )

"""Take purged text out of what lies outside git's history: loose files, and local state."""

import os
import re
from collections.abc import Container, Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from herdbook.git.rewrite import erased_path
from herdbook.model.erasure import Eraser
from herdbook.store.base import Store
from herdbook.store.requests import Record
from herdbook.system import files, flushing, staging

# All of it is made again when it is needed. An index keeps old text in its free pages.
_CACHES = ("*.sqlite*", "shown", "latest", "skimmed", "damaged-index", "stamps", "tmp/*")
_ERASURE = "erasure"


def _files_in(folder: Path) -> Iterator[tuple[str, bytes]]:
    """Links are not followed: they may lead to what is not ours."""
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name != ".git" and name[:6] != "vault-"]
        for path in (Path(parent, name) for name in names):
            if path.is_file() and not path.is_symlink():
                with suppress(FileNotFoundError):
                    yield path.relative_to(folder).as_posix(), path.read_bytes()


def holding(folder: Path, eraser: Eraser) -> dict[str, bytes]:
    """The files that an erasure would change."""
    return {
        path: data
        for path, data in _files_in(folder)
        if eraser.owner(path) or eraser.is_in(data) or erased_path(eraser, path) != path
    }


def erase_in(
    folder: Path, eraser: Eraser, scratch: Path | None = None, *, but: Container[str] = ()
) -> None:
    for path, data in holding(folder, eraser).items():
        if path in but:
            continue
        source, target = folder / path, folder / erased_path(eraser, path)
        if not eraser.owner(path):
            files.make_folder(target.parent, folder)
            staging.replace(target, eraser.erase(data), scratch or target.parent)
        if target != source or eraser.owner(path):
            files.unlink(source, missing_ok=True)
            flushing.flush(source.parent)
            with suppress(OSError):
                os.removedirs(source.parent)


def last_erasure(store: Store) -> bytes | None:
    """It changes with each purge. A process that holds old text must then not write that again."""
    return files.read_if_present(store.state / _ERASURE)


def erase_local(store: Store, eraser: Eraser, *, but: Container[str] = ()) -> None:
    """Under the lock: files that are not committed, and the state that is no mere cache."""
    staging.replace(store.state / _ERASURE, os.urandom(8).hex().encode(), store.scratch)
    erase_in(store.root, eraser, store.scratch, but=but)
    erase_in(store.state / "set-aside", eraser, store.scratch)
    folder = store.requests.folder
    for path, data in list(_files_in(folder)):
        if path == "read-to" or path.endswith(".commit"):
            files.unlink(folder / path)  # They name old commits, and are read again from the new.
        elif eraser.is_in(data) or any(id.encode() in data for id in eraser.ids):
            # The id stays used, so that a late retry is refused and does not write it again.
            key = re.split(r"[/.]", path)[1]
            staging.replace(
                folder / path, msgspec.json.encode(Record(key, "0" * 32)), store.scratch
            )


def drop_caches(store: Store) -> list[Path]:
    """Returns those that stay. A process whose open index is removed makes a new one."""
    store.close_caches()
    return files.remove_all(path for pattern in _CACHES for path in store.state.glob(pattern))


def not_erased(root: Path, left: list[Path]) -> str:
    named = ", ".join(map(str, left[:3])) + f" and {len(left) - 3} more" * (len(left) > 3)
    return (
        f"The purge of {root} is not finished: {named} could not be removed, and may still hold "
        "what was purged. Stop the herdbook servers and other programs that use the vault, and "
        "see that you may remove those files."
    )

"""Pack loose objects now and then, and remove the packs that git left unfinished.

Every commit leaves a whole copy of a wide tree.
"""

import os
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from herdbook.git import pruning
from herdbook.git.command import git
from herdbook.git.repository import Repository
from herdbook.model.errors import BusyError
from herdbook.system import files, flow, log
from herdbook.system.bare import native
from herdbook.system.lock import Lock

# Hashes spread evenly, so one in 8 of the 256 folders tells how much is loose.
_SAMPLING = 8
_MOST_LOOSE = 1500
# In a large vault a few commits outweigh all the packed history, so bytes count too.
_HARMLESS_BYTES = 8_000_000
_MOST_PACK_FILES = 100
# The versions of a very wide tree sort next to each other, so trying more of them gains nothing.
_WINDOW = "12m"
_LITTER_AGE_S = 3600
# There while a fetch runs. It lists the unfinished packs that are someone else's.
_FETCHING = "herdbook/fetching"


def is_due(repository: Repository) -> bool:
    objects = repository.git_dir / "objects"
    sample = [size for n in range(0, 256, _SAMPLING) for size in _sizes(f"{objects}/{n:02x}")]
    if len(sample) * _SAMPLING > _MOST_LOOSE:
        return True
    loose = sum(sample) * _SAMPLING
    packed = list(_sizes(f"{objects}/pack"))
    return loose > max(_HARMLESS_BYTES, sum(packed)) or len(packed) > _MOST_PACK_FILES


def _sizes(folder: str) -> Iterator[int]:
    # Another process may be packing, and removing what we list.
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            yield native.stat(entry.path).st_size


def pack(repository: Repository, timeout: float, stop: threading.Event) -> None:
    """Runs beside writers. It drops no object: an unreachable one may still be a merge base."""
    lock = Lock(repository.state / "pack-lock", "")
    with suppress(BusyError, OSError), lock.held(0), log.operation("pack", repository.root):
        _clear_litter(repository)
        done = git(
            f"--git-dir={repository.git_dir}",
            *("-c", "core.fsync=all", "-c", "core.fsyncMethod=fsync"),
            *("-c", "pack.threads=1", "-c", f"pack.windowMemory={_WINDOW}"),
            *("repack", "-d", "-n", "--geometric=2", "--no-write-bitmap-index", "--quiet"),
            cwd=repository.git_dir,
            timeout=timeout,
            stop=stop,
        )
        if done.returncode:
            log.note(outcome="storage")
            log.event(log.WARNING, "pack_failed", git_status=done.returncode)
        repository.objects.spares.check()


def _clear_litter(repository: Repository) -> None:
    """Remove the temporary files of processes that were killed."""
    packs = repository.git_dir / "objects/pack"
    left = (*repository.scratch.glob("*"), *packs.glob("tmp_*"), *packs.glob(".tmp-*"))
    _clear_litter_in((*left, *pruning.kept_packs(packs)))


def _clear_litter_in(paths: Iterable[Path]) -> None:
    for path in paths:
        with suppress(OSError):
            if time.time() - native.stat(path).st_ctime > _LITTER_AGE_S:
                files.remove(path)


@contextmanager
def fetching(git_dir: Path) -> Iterator[None]:
    """Git keeps the part of a pack that it had received when it failed or was killed."""
    _clear_fetched(git_dir)  # The last fetch may have died together with its caller.
    marker = git_dir / _FETCHING
    marker.parent.mkdir(exist_ok=True)
    marker.write_bytes(
        b"\n".join(native.fsencode(path.name) for path in _unfinished_packs(git_dir))
    )
    try:
        yield
    finally:
        with suppress(OSError):
            _clear_fetched(git_dir)


def _clear_fetched(git_dir: Path) -> None:
    marker = git_dir / _FETCHING
    if (listed := files.read_if_present(marker)) is None:
        return
    older = native.fsdecode(listed).split()
    if new := [path for path in _unfinished_packs(git_dir) if path.name not in older]:
        in_use = flow.open_files()  # By a repack, or a person's own fetch.
        if in_use is None:
            _clear_litter_in(_unfinished_packs(git_dir))
        for path in new:
            if in_use is not None and os.path.realpath(path) not in in_use:
                files.unlink(path, missing_ok=True)
    files.unlink(marker, missing_ok=True)


def _unfinished_packs(git_dir: Path) -> Iterator[Path]:
    return (git_dir / "objects/pack").glob("tmp_*")

"""Refs, moved by git's own rule: create `NAME.lock`, compare, rename."""

import os
import re
from contextlib import suppress
from pathlib import Path

from herdbook.model import layout
from herdbook.model.errors import BusyError, StorageError
from herdbook.store.files import Stage, read_if_present

SYNCED = "refs/herdbook/synced"


class GitBusyError(BusyError):
    """Plain git is at work in the vault. Waiting a little may be enough."""


def held_by_git(lock: Path) -> GitBusyError:
    return GitBusyError(
        f"Another git process holds {lock}, such as a `git commit` with its editor open. "
        "Let it finish and try again. If no git is running, delete that file."
    )


class Refs:
    def __init__(self, git_dir: Path) -> None:
        self._git_dir = git_dir

    def checked_out(self) -> str | None:
        """The ref that HEAD names; None when it is detached."""
        head = os.fsdecode(read_if_present(f"{self._git_dir}/HEAD") or b"").strip()
        return head.removeprefix("ref: ") if head.startswith("ref: ") else None

    def read(self, name: str) -> str | None:
        loose = read_if_present(f"{self._git_dir}/{name}")
        if loose is None:
            packed = read_if_present(f"{self._git_dir}/packed-refs") or b""
            found = re.search(rb"(?m)^(\w{40}) %b$" % re.escape(os.fsencode(name)), packed)
            return found[1].decode() if found else None
        oid = loose.decode(errors="replace").strip()
        if not layout.REVISION.fullmatch(oid):
            raise StorageError(
                f"{self._git_dir / name} is damaged. Write into it the last commit named in "
                f"{self._git_dir / 'logs' / name}, then try again."
            )
        return oid

    def swap(self, name: str, old: str | None, staged: Path, stage: Stage) -> None:
        """Move a branch from `old` to the commit named in `staged`, which is already flushed."""
        lock = self._lock(name)
        if not os.path.isdir(folder := os.path.dirname(lock)):
            os.makedirs(folder, exist_ok=True)
        try:
            # A link appears with its content, so recovery can tell that this lock is ours.
            os.link(staged, lock)
        except FileExistsError:
            raise held_by_git(lock) from None
        if self.read(name) != old:
            raise GitBusyError("Plain git keeps moving the vault's branch. Try again.")
        stage.place(lock, f"{self._git_dir}/{name}")

    def release(self, name: str, new: str) -> None:
        """Remove a branch's lock if an interrupted swap to `new` left it."""
        if read_if_present(self._lock(name)) == f"{new}\n".encode():
            self._lock(name).unlink()

    def set(self, name: str, oid: str, folder: Path) -> None:
        """Set a ref that only the syncing process moves."""
        with Stage(folder) as stage:
            stage.place(stage.add(f"{oid}\n".encode()), self._git_dir / name)
            stage.flush_names()

    def log(self, name: str, old: str | None, new: str, who: bytes, why: str) -> None:
        """Add to the reflog, which keeps replayed commits from `git gc`."""
        line = b"%b %b %b\t%b\n" % ((old or "0" * 40).encode(), new.encode(), who, why.encode())
        for log in (f"{self._git_dir}/logs/{name}", f"{self._git_dir}/logs/HEAD"):
            with suppress(OSError):
                if old is None:
                    os.makedirs(os.path.dirname(log), exist_ok=True)
                with open(log, "ab", buffering=0) as file:
                    file.write(line)

    def _lock(self, name: str) -> Path:
        return self._git_dir / f"{name}.lock"

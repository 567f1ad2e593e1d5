"""Refs, moved by git's own rule: create `NAME.lock`, compare, rename."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from herdbook.git.objects import REPAIR
from herdbook.model import layout
from herdbook.model.errors import BusyError, StorageError
from herdbook.system import files
from herdbook.system.bare import native
from herdbook.system.files import read_if_present
from herdbook.system.staging import Stage

SYNCED = "refs/herdbook/synced"
UPSTREAM = "refs/herdbook/upstream"
TRACKING = "refs/remotes/origin/"
OURS = "herdbook: "
BRANCHES = "refs/heads/"
_LOG_LINE = re.compile(rb"(?m)^([0-9a-f]{40}) ([0-9a-f]{40}) [^\t\n]*\t?(.*)$")
_NONE = "0" * 40


class Logged(NamedTuple):
    """One move of a ref."""

    old: str | None
    new: str | None
    why: str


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
        head = native.fsdecode(read_if_present(f"{self._git_dir}/HEAD") or b"").strip("\0 \r\n")
        return head.removeprefix("ref: ") if head.startswith("ref: ") else None

    def read(self, name: str) -> str | None:
        """A damaged branch is read from its reflog. Any other ref is then fetched again."""
        loose = read_if_present(f"{self._git_dir}/{name}")
        if loose is None:
            packed = read_if_present(f"{self._git_dir}/packed-refs") or b""
            found = re.search(
                rb"(?m)^([0-9a-f]{40}) %b$" % re.escape(native.fsencode(name)), packed
            )
            return found[1].decode() if found else None
        oid = loose.decode(errors="replace").strip()
        if layout.REVISION.fullmatch(oid):
            return oid
        if not name.startswith(BRANCHES):
            return None
        if not oid.startswith("ref:") and (logged := self.logged(name)):
            return logged[-1].new
        raise StorageError(f"{self._git_dir / name} names no commit. {REPAIR}")

    def is_damaged(self, name: str) -> bool:
        loose = read_if_present(f"{self._git_dir}/{name}")
        return loose is not None and not re.match(rb"ref: |[0-9a-f]{40}\s*$", loose)

    def logged(self, name: str, last_bytes: int | None = None) -> list[Logged]:
        """The reflog, or the end of it, oldest first."""
        try:
            with open(f"{self._git_dir}/logs/{name}", "rb", buffering=0) as file:
                if last_bytes:
                    file.seek(max(0, os.fstat(file.fileno()).st_size - last_bytes))
                lines = _LOG_LINE.findall(file.readall())
        except OSError:
            return []
        return [
            Logged(_named(old), _named(new), why.decode(errors="replace"))
            for old, new, why in lines
        ]

    def swap(self, name: str, old: str | None, staged: str, stage: Stage) -> None:
        """Move a branch from `old` to the commit named in `staged`, which is already flushed."""
        lock = self._lock(name)
        files.make_folder(lock.parent, self._git_dir)
        try:
            # A link appears with its content, so recovery can tell that this lock is ours.
            files.link(staged, lock)
        except FileExistsError:
            raise held_by_git(lock) from None
        if self.read(name) != old:
            raise GitBusyError("Plain git keeps moving the vault's branch. Try again.")
        stage.free_later(ref := f"{self._git_dir}/{name}")
        stage.place(lock, ref)

    def release(self, name: str, new: str) -> None:
        """Remove a branch's lock if an interrupted swap to `new` left it."""
        if read_if_present(self._lock(name)) == f"{new}\n".encode():
            files.unlink(self._lock(name))

    def set(self, name: str, oid: str, folder: Path) -> None:
        """Set a ref that only the syncing process moves."""
        with Stage(folder) as stage:
            stage.place(stage.add(f"{oid}\n".encode()), self._git_dir / name)
            stage.flush_names()

    def log(self, name: str, old: str | None, new: str, who: bytes, why: str) -> None:
        """Add to the reflog, which keeps the commit from `git gc`, and tells what git dropped."""
        line = f"{old or _NONE} {new} ".encode() + who + f"\t{OURS}{why}\n".encode()
        for log in (f"{self._git_dir}/logs/{name}", f"{self._git_dir}/logs/HEAD"):
            with suppress(OSError):
                try:
                    files.append(log, line)
                except FileNotFoundError:
                    files.make_folder(Path(log).parent, self._git_dir)
                    files.append(log, line)

    def clear_wreckage(self) -> None:
        """Remove what a killed fetch can leave, and what would make every later one fail."""
        for lock in self.folder_of(UPSTREAM).rglob("*.lock"):
            files.unlink(lock, missing_ok=True)
        fetched = read_if_present(self._git_dir / UPSTREAM)
        if fetched is not None and not re.match(rb"[0-9a-f]{40}", fetched):
            files.unlink(self._git_dir / UPSTREAM, missing_ok=True)

    def folder_of(self, name: str) -> Path:
        return (self._git_dir / name).parent

    def _lock(self, name: str) -> Path:
        return self._git_dir / f"{name}.lock"


def _named(oid: bytes) -> str | None:
    return None if oid.decode() == _NONE else oid.decode()

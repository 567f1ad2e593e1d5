"""The code checkout that a caller works in, found without running git."""

import os
from dataclasses import dataclass
from pathlib import Path

from herdbook.model import layout
from herdbook.system.files import read_if_present

FOLDER = ".memory"


@dataclass(frozen=True, slots=True)
class Checkout:
    """`git_dir` is this worktree's own; `common_dir` is shared by all worktrees."""

    start: Path
    root: Path
    git_dir: Path
    common_dir: Path

    @property
    def state(self) -> Path:
        """For what is local to this worktree."""
        return self.git_dir / "herdbook"

    def vault(self) -> Path | None:
        """The nearest project vault. Other tools use the folder's name, so it needs our config."""
        for folder in (self.start, *self.start.parents):
            if not (folder / FOLDER).is_symlink() and (folder / FOLDER / layout.CONFIG).is_file():
                return folder / FOLDER
            if folder == self.root:
                break
        return None


def find(start: Path) -> Checkout | None:
    start = start.resolve()
    for root in (start, *start.parents):
        git_dir = root / ".git"
        if git_dir.is_file():
            git_dir = _pointed_to(git_dir, b"gitdir:") or git_dir
        if (git_dir / "HEAD").is_file():
            return Checkout(start, root, git_dir, _pointed_to(git_dir / "commondir") or git_dir)
    return None


def _pointed_to(file: Path, prefix: bytes = b"") -> Path | None:
    target = (read_if_present(file) or b"").removeprefix(prefix).strip()
    return (file.parent / os.fsdecode(target)).resolve() if target else None

"""The code checkout that a caller works in, found without running git."""

import os
from dataclasses import dataclass
from pathlib import Path

from herdbook.local import finder
from herdbook.model import layout
from herdbook.system.bare import is_link
from herdbook.system.spelling import real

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
        # As text, since every call asks several times.
        folder, root = str(self.start), str(self.root)
        while True:
            if os.access(os.path.join(folder, FOLDER), os.F_OK):
                vault = Path(folder, FOLDER)
                if not is_link(vault) and (vault / layout.CONFIG).is_file():
                    return vault
            if folder in (root, above := os.path.dirname(folder)):
                return None
            folder = above


def find(start: Path) -> Checkout | None:
    start = Path(real(start))
    if not (found := finder.checkout(str(start), strict=True)):
        return None
    return Checkout(start, *map(Path, (*found, finder.common_git_dir(found[1], strict=True))))

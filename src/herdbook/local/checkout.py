"""The code checkout that a caller works in, found without running git."""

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
        for folder in (self.start, *self.start.parents):
            if not is_link(folder / FOLDER) and (folder / FOLDER / layout.CONFIG).is_file():
                return folder / FOLDER
            if folder == self.root:
                break
        return None


def find(start: Path) -> Checkout | None:
    start = Path(real(start))
    if not (found := finder.checkout(str(start), strict=True)):
        return None
    return Checkout(start, *map(Path, (*found, finder.common_git_dir(found[1], strict=True))))

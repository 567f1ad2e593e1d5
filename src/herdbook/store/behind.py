"""The record of the files that a pull could not change, with the blob that each is based on.

Without it they would pass for hand edits that take the pull back. So it has a second copy outside
herdbook's own folder, which people may delete.
"""

import os
from contextlib import suppress

import msgspec

from herdbook.git.filters import holds
from herdbook.git.index_file import GitIndex
from herdbook.git.repository import Repository
from herdbook.model.errors import InvalidError
from herdbook.store.worktree import WorkTree
from herdbook.system.files import read_if_present
from herdbook.system.staging import Stage

Bases = dict[str, str | None]


class Behind:
    def __init__(self, repository: Repository, index: GitIndex, files: WorkTree) -> None:
        # Earlier releases know only the first, so it counts if the two differ.
        self._places = (repository.state / "behind", repository.git_dir / "herdbook-behind")
        self._names = [str(place) for place in self._places]
        self._index = index
        self._files = files

    def read(self) -> Bases:
        for copy in (copies := self._copies()):
            if copy is not None:
                return copy
        return self._by_index() if copies else {}

    def write(self, stage: Stage, bases: Bases) -> None:
        if self._copies() == ([bases] * len(self._places) if bases else []):
            return
        stage.flush_names()
        for place in reversed(self._places):
            if bases:
                stage.place(stage.add(msgspec.json.encode(bases)), place)
            elif not place.is_dir():
                stage.remove(place)

    def _copies(self) -> list[Bases | None]:
        """Those that are there, with None for a damaged one."""
        return [_decoded(name) for name in self._names if os.access(name, os.F_OK)]

    def _by_index(self) -> Bases:
        """The bases are lost, so a file that differs is merged as if both sides had made it."""
        bases: Bases = {}
        for path, oid in self._index.read().never_checked_out().items():
            with suppress(InvalidError):
                if holds(self._files.read(path, any_size=True), oid):
                    continue
            bases[path] = None
        return bases


def _decoded(name: str) -> Bases | None:
    with suppress(ValueError, IsADirectoryError):
        return msgspec.json.decode(read_if_present(name) or b"", type=Bases)
    return None

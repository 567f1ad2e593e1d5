"""Bring files up to a commit without overwriting what a person saved meanwhile."""

import os
import stat
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

from herdbook.model import fields, layout
from herdbook.model.errors import InvalidError
from herdbook.model.fields import Version
from herdbook.model.memory import revision_of
from herdbook.model.merge_files import merge_unit, unit_of
from herdbook.store.files import Stage
from herdbook.store.worktree import WorkTree

# For each path: the blob that it should hold now, and the one that it is to hold.
Moves = Mapping[str, tuple[str | None, str | None]]


def holds(data: bytes | None, revision: str | None) -> bool:
    """Whether a file is that blob, as checked out with either line ending."""
    if data is None:
        return revision is None
    return revision == revision_of(data) or revision == revision_of(data.replace(b"\r\n", b"\n"))


class Checkout:
    """Stages the new files first, so that a full disk shows before anything is changed."""

    def __init__(
        self, tree: WorkTree, stage: Stage, blob: Callable[[str], bytes | None], moves: Moves
    ) -> None:
        self._tree = tree
        self._stage = stage
        self._blob = blob
        self._moves = {path: move for path, move in moves.items() if move[0] != move[1]}
        self._staged: dict[str, Path] = {}
        for path, (_, new) in self._moves.items():
            if new and tree.is_reachable(path) and (data := blob(new)) is not None:
                self._staged[path] = self._add(path, data)

    def apply(self) -> dict[str, str | None]:
        """Returns the memory files that were left behind, with the blob that each is based on.

        The files' names are durable after the stage's `flush_names`.
        """
        behind: dict[str, str | None] = {}
        units: dict[tuple[str, ...], list[str]] = {}
        # Removals go first: a file may be making way for a folder.
        for path in sorted(self._moves, key=lambda path: self._moves[path][1] is not None):
            units.setdefault(unit_of(path), []).append(path)
        for unit, paths in units.items():
            try:
                self._apply(unit, paths)
            except InvalidError:
                # What cannot be read is never rewritten; status reports it.
                behind |= {path: self._moves[path][0] for path in paths if layout.id_at(path)}
        return behind

    def _apply(self, unit: tuple[str, ...], paths: list[str]) -> None:
        found = {path: self._tree.read(path) for path in paths}
        edited = any(
            not any(holds(data, revision) for revision in self._moves[path])
            for path, data in found.items()
        )
        if edited:
            self._merge(unit, found)
            return
        # Within a memory, the new place is filled first, so that it is never nowhere.
        for path in reversed(paths):
            if self._moves[path][1] is None:
                self._remove(path)
            elif not holds(found[path], self._moves[path][1]):
                self._put(path, self._staged.get(path))

    def _merge(self, unit: tuple[str, ...], found: dict[str, bytes | None]) -> None:
        on_disk = {path: data for path, data in found.items() if data is not None}
        if layout.id_at(unit[0]):
            for path, data in on_disk.items():
                fields.load(Version(path, data))
        old, new = (
            {
                path: blob
                for path in found
                if (oid := self._moves[path][side]) and (blob := self._blob(oid)) is not None
            }
            for side in (0, 1)
        )
        outcome = merge_unit(unit, old, new, on_disk, None)
        for path, data in (outcome.records | outcome.files).items():
            if on_disk.get(path) != data:
                self._put(path, self._add(path, data))
        for path in on_disk.keys() - outcome.files.keys():
            self._remove(path)

    def _add(self, path: str, data: bytes) -> Path:
        try:
            mode = stat.S_IMODE(os.lstat(f"{self._tree.root}/{path}").st_mode) & 0o777
        except OSError:
            mode = 0o666
        return self._stage.add(data, mode)

    def _put(self, path: str, staged: Path | None) -> None:
        if staged and self._tree.is_reachable(path):
            self._stage.place(staged, f"{self._tree.root}/{path}")

    def _remove(self, path: str) -> None:
        if not self._tree.is_reachable(path):
            return
        target = self._tree.root / path
        self._stage.remove(target)
        if not layout.id_at(path):
            with suppress(OSError):
                for folder in target.parents[: path.count("/")]:
                    folder.rmdir()

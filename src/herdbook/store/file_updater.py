"""Bring files up to a commit without overwriting what a person saved meanwhile."""

import errno
import os
from collections import Counter, defaultdict
from collections.abc import Callable, Container, Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from herdbook.git.filters import FilterError, holds
from herdbook.model import fields, layout
from herdbook.model.errors import InvalidError
from herdbook.model.fields import Version
from herdbook.model.merge_files import merge_unit, unit_of
from herdbook.store.worktree import WorkTree
from herdbook.system import progress
from herdbook.system.bare import native
from herdbook.system.files import mode_of
from herdbook.system.staging import Stage

# For each path: the blob that it should hold now, and the one that it is to hold.
Moves = Mapping[str, tuple[str | None, str | None]]
# A path's blob as a file, by the old rules (0) or the new (1); None if there is no such blob.
Content = Callable[[str, str, int], bytes | None]

# A new folder with so many memories is filled aside, and appears in one step.
_WHOLE = 200

# The fault of one file or folder, and not of the disk.
_LOCAL_FAULTS = frozenset(
    getattr(errno, name)
    for name in (
        *("EACCES", "EPERM", "EXDEV", "EBUSY", "EISDIR", "ENOTDIR", "EEXIST", "ENOTEMPTY"),
        *("ENAMETOOLONG", "EILSEQ"),
    )
)


class _Blocked(Exception):
    """These files stay as they are for now."""


class FileUpdater:
    """Stages the new files first, so that a full disk shows before anything is changed.

    `statuses` has those of the files that hold their new blob, or are expected to before `apply`.
    Edits to `private` files are merged, but never put in a conflict record, which would be shared.
    """

    def __init__(
        self,
        tree: WorkTree,
        stage: Stage,
        content: Content,
        moves: Moves,
        *,
        private: Container[str] = (),
        runnable: Mapping[str, bool] | None = None,
        waiting: Iterable[str] = (),
    ) -> None:
        self._tree = tree
        self._stage = stage
        self._content = content
        self._moves = {path: move for path, move in moves.items() if layout.is_safe(path)}
        self._private = private
        self._runnable = runnable or {}
        self._staged: dict[str, str] = {}
        self._blocked = set(waiting)
        self.statuses: dict[str, os.stat_result] = {}
        device, obstacles = stage.device, dict[str, str | None]()
        # For each folder that appears whole: its place in the stage, and its files.
        self._whole: dict[str, tuple[Path, list[str]]] = {}
        for folder, paths in self._new_folders().items():
            if not (tree.has(folder) or tree.obstacle(paths[0], device)):
                self._add_whole(folder, paths)
        rest = {path: move for path, move in self._moves.items() if path not in self._staged}
        for path, (old, new) in progress.over("Writing files", rest.items()):
            if old == new:
                with suppress(InvalidError, FilterError):
                    self._note_status(path)
                continue
            if (folder := path.rpartition("/")[0]) not in obstacles:
                obstacles[folder] = tree.obstacle(path, device)
            try:
                # A file that is about to go may be all that stands in a new folder's way.
                if obstacles[folder] and not self._makes_way(folder):
                    self._blocked.add(path)
                elif new and (data := content(path, new, 1)) is not None:
                    self._staged[path] = self._add(path, data)
                    self.statuses[path] = native.stat(self._staged[path])
            except FilterError:
                self._blocked.add(path)

    def _new_folders(self) -> dict[str, list[str]]:
        """The plain new memories of the folders that get many, and have nothing else to change."""
        if len(self._moves) < _WHOLE:
            return {}
        # A memory that moves has to be looked at in its old place first.
        places = Counter(path.rpartition("/")[2] for path in self._moves)
        special = {*self._runnable, *self._blocked}
        found, known = defaultdict[str, list[str]](list), set[str]()
        for path, (old, new) in self._moves.items():
            folder, _, name = path.rpartition("/")
            if old:
                known.add(folder)
            elif new and places[name] == 1 and path not in special and layout.id_at(path):
                found[folder].append(path)
        return {f: paths for f, paths in found.items() if len(paths) >= _WHOLE and f not in known}

    def _add_whole(self, folder: str, paths: list[str]) -> None:
        """What does not get in takes the usual way, which deals with the cause."""
        aside = self._stage.add_folder("new-" + folder.replace("/", "-"))
        prefix, added = str(aside), []
        for path in progress.over(f"Writing {folder}", paths):
            try:
                data = self._content(path, self._moves[path][1] or "", 1)
                if data is None or self._tree.misfit(path):
                    continue
                staged = self._stage.add(data, at=prefix + path[len(folder) :])
            except (FilterError, FileExistsError):  # This disk may take two names for one.
                continue
            self._staged[path], self.statuses[path] = staged, os.stat(staged)
            added.append(path)
        self._whole[folder] = aside, added

    def _place_whole(self) -> list[str]:
        placed = []
        for folder, (aside, paths) in self._whole.items():
            target = self._tree.root / folder
            if self._tree.is_reachable(f"{folder}/x") and self._stage.place_folder(aside, target):
                placed += paths
        return placed

    def _makes_way(self, folder: str) -> bool:
        return any(self._moves.get(str(f), (0, 0))[1] is None for f in Path(folder, "x").parents)

    def apply(self) -> dict[str, str | None]:
        """Returns the files that were left behind, with the blob that each is based on.

        The files' names are durable after the stage's `flush_names`.
        """
        behind: dict[str, str | None] = {}
        units: dict[tuple[str, ...], list[str]] = {}
        self.statuses = {path: self.statuses[path] for path in self._place_whole()}
        rest = [path for path in self._moves if path not in self.statuses]
        # Removals go first: a file may be making way for a folder.
        for path in sorted(rest, key=lambda path: self._moves[path][1] is not None):
            units.setdefault(unit_of(path), []).append(path)
        for done, (unit, paths) in enumerate(units.items(), 1):
            # Not by `progress.over`: a cancel must not stop this halfway.
            if len(units) >= _WHOLE and (done % _WHOLE == 0 or done == len(units)):
                progress.report("Placing files", done, len(units))
            moving = [path for path in paths if len(set(self._moves[path])) == 2]
            try:
                for path in paths:
                    self._set_mode(path)
                if moving:
                    self._apply(unit, moving)
                for path in set(paths).difference(moving):
                    self._note_status(path)
            except (InvalidError, FilterError, _Blocked, OSError) as error:
                if isinstance(error, OSError) and error.errno not in _LOCAL_FAULTS:
                    raise
                # What cannot be read or replaced is never forced; status reports it.
                behind |= {path: self._moves[path][0] for path in moving}
        return behind

    def _apply(self, unit: tuple[str, ...], paths: list[str]) -> None:
        if self._tree.folds:
            # What is to go and cannot be here has gone already. Its name finds another's file.
            misfits = set(filter(self._tree.misfit, paths))
            if any(self._moves[path][1] for path in misfits):
                raise _Blocked
            paths = [path for path in paths if path not in misfits]
        if not self._blocked.isdisjoint(paths):
            raise _Blocked
        found = {path: self._tree.read_with_status(path, any_size=True) for path in paths}
        on_disk = {path: data for path, (data, _) in found.items()}
        if not all(self._is(p, data, 0) or self._is(p, data, 1) for p, data in on_disk.items()):
            self._merge(unit, on_disk)
            return
        # Within a memory, the new place is filled first, so that it is never nowhere.
        for path in reversed(paths):
            data, status = found[path]
            if self._moves[path][1] is None:
                self._remove(path)
            elif status and self._is(path, data, 1):
                self.statuses[path] = status
            elif staged := self._staged.get(path):
                before = native.stat(staged)
                self._put(path, staged)
                after = native.lstat(f"{self._tree.root}/{path}")
                if (before.st_mtime_ns, before.st_size) == (after.st_mtime_ns, after.st_size):
                    self.statuses[path] = after

    def _is(self, path: str, data: bytes | None, side: int) -> bool:
        oid = self._moves[path][side]
        if holds(data, oid):
            return True
        return data is not None and oid is not None and data == self._content(path, oid, side)

    def _note_status(self, path: str) -> None:
        data, status = self._tree.read_with_status(path, any_size=True)
        if status and self._is(path, data, 1):
            self.statuses[path] = status

    def _merge(self, unit: tuple[str, ...], found: dict[str, bytes | None]) -> None:
        on_disk = {path: data for path, data in found.items() if data is not None}
        if layout.id_at(unit[0]):
            for path, data in on_disk.items():
                fields.load(Version(path, data))
        old, new = (
            {
                path: blob
                for path in found
                if (oid := self._moves[path][side])
                and (blob := self._content(path, oid, side)) is not None
            }
            for side in (0, 1)
        )
        outcome = merge_unit(unit, old, new, on_disk, None)
        if outcome.records and any(path in self._private for path in found):
            raise _Blocked
        for path, data in (outcome.records | outcome.files).items():
            if on_disk.get(path) != data:
                self._put(path, self._add(path, data))
        for path in on_disk.keys() - outcome.files.keys():
            self._remove(path)

    def _add(self, path: str, data: bytes) -> str:
        kept = self._mode(path)
        return self._stage.add(data, 0o777 if self._runnable.get(path) else 0o666, keep=kept)

    def _mode(self, path: str) -> int | None:
        """What a file that is there is to have."""
        mode = mode_of(f"{self._tree.root}/{path}")
        if mode is None or path not in self._runnable:
            return mode
        return mode & 0o666 | (mode & 0o444) >> 2 if self._runnable[path] else mode & 0o666

    def _set_mode(self, path: str) -> None:
        old, new = self._moves[path]
        if old == new and path in self._runnable and self._tree.read(path) is not None:
            os.chmod(f"{self._tree.root}/{path}", self._mode(path) or 0)

    def _put(self, path: str, staged: str) -> None:
        if not self._tree.is_reachable(path) or self._tree.misfit(path):
            raise _Blocked
        self._stage.place(staged, f"{self._tree.root}/{path}")

    def _remove(self, path: str) -> None:
        if not self._tree.is_reachable(path):
            raise _Blocked
        target = self._tree.root / path
        self._stage.remove(target)
        if not layout.id_at(path):
            with suppress(OSError):
                for folder in target.parents[: path.count("/")]:
                    folder.rmdir()

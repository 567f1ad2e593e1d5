"""Find what people changed in the files and have not committed.

A file's absence counts only where it is sure, and nothing but a person can have caused it.
"""

import os
import shlex
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from herdbook.git import commits, trees, twins
from herdbook.git.filters import Converter, FilterError, asks_for, holds, id_inside, is_attributes
from herdbook.git.index_file import ASSUMED, SKIPPED
from herdbook.git.trees import Entry
from herdbook.model import fields, layout, records
from herdbook.model.errors import InvalidError, SecretDetectedError
from herdbook.model.fields import Version
from herdbook.model.memory import MAX_FILE_BYTES, revision_of
from herdbook.model.merge_files import unit_of
from herdbook.model.results import Problem
from herdbook.store import encryption, lapses, secret_screen
from herdbook.store.publish import Publisher
from herdbook.store.stamps import Stamps
from herdbook.store.worktree import UNSETTLED, WorkTree
from herdbook.system import progress
from herdbook.system.bare import native, relative
from herdbook.system.spelling import composed

RESTORE_MISSING = (
    "git diff HEAD -z --name-only --diff-filter=D | git restore -SW -s HEAD "
    "--pathspec-from-file=- --pathspec-file-nul"
)
_MARKS = {"skip-worktree": SKIPPED, "assume-unchanged": ASSUMED}


_BACKUPS = ("~", "#", ".bak", ".orig", ".swp", ".tmp")
# What file managers leave in any folder. So are the `._*` files of macOS.
_LITTER = (".ds_store", "thumbs.db", "desktop.ini")


def moved(
    files: WorkTree, missing: Mapping[str, bytes | None], is_known: Callable[[str], bool]
) -> dict[str, str]:
    """Where the `missing` files are now, by their name, their id or their text."""
    places: dict[str | bytes | None, str] = {}
    for path in _candidates(files):
        if not is_known(path):
            places.setdefault(_name(path), path)
            with suppress(InvalidError, OSError):
                if data := files.read(path) if _is_small(files, path) else None:
                    places.setdefault(data, path)
                    if id := id_inside(data):
                        places.setdefault(f"{id}.md", path)
    found = {path: places.get(_name(path)) or places.get(data) for path, data in missing.items()}
    return {path: place for path, place in found.items() if place}


def _is_small(files: WorkTree, path: str) -> bool:
    return native.lstat(files.root / path).st_size <= MAX_FILE_BYTES


def _name(path: str) -> str:
    return path.rpartition("/")[2]


def _candidates(files: WorkTree) -> Iterator[str]:
    """What an editor keeps as a backup, or in its hidden trash, was not moved there."""
    for folder, below, names in os.walk(files.root):
        below[:] = [name for name in below if not name.startswith(".")]
        prefix = f"{relative(folder, files.root)}/".removeprefix("./")
        paths = (prefix + name for name in names if not name.startswith("."))
        yield from (
            path for path in paths if not (path.endswith(_BACKUPS) or records.identify(path))
        )


@dataclass(slots=True)
class HandEdits:
    """`files` can be committed (None for a deletion); `held` cannot, and say why."""

    files: dict[str, bytes | None] = field(default_factory=dict)
    held: list[Problem] = field(default_factory=list)

    @property
    def vanished(self) -> list[str]:
        """The deleted files that did not simply move."""
        present = {unit_of(path) for path, data in self.files.items() if data is not None}
        return [path for path in self.files if unit_of(path) not in present]


class Baseline:
    """The last commit, and all that explains why a file is not as it says."""

    def __init__(
        self, files: WorkTree, publisher: Publisher, converter: Converter, commit: str | None
    ) -> None:
        self.converter = converter
        self.commit = commit
        self.tree = commits.tree_of(converter.objects, commit)
        self._files = files
        self._publisher = publisher
        self._new_ids: dict[str, str] = {}

    def entry(self, path: str) -> Entry | None:
        return trees.lookup(self.converter.objects, self.tree, path)

    def differs(self, path: str, data: bytes | None, entry: Entry | None) -> bool:
        if entry and not entry.is_file:
            return data is not None  # Symlinks and submodules are never checked out.
        oid = entry.oid if entry else None
        if holds(data, oid):
            return False
        if data is not None and path in self.behind:
            # Its filter may be what it waits for.
            with self.converter.hurry(), suppress(FilterError):
                if oid and self.converter.to_file(self.tree, path, oid) == data:
                    return False
            return True
        return not self.converter.stands_for(self.tree, path, oid, data)

    @cached_property
    def lapse(self) -> lapses.Lapse | None:
        return lapses.find(self.converter, self.commit, self.tree)

    def attribute_edits(self, present: Mapping[str, bytes]) -> dict[str, bytes | None]:
        """Those of these attribute files that are new, and that the next write has to obey."""
        converter, tree = self.converter, self.tree
        # One file may use a macro that another defines, so they count only together.
        if not any(asks_for(data, b".md")[0] for data in present.values()) and not any(
            converter.may_rewrite(tree, path) for path in encryption.SAMPLES
        ):
            return {}
        edits: dict[str, bytes | None] = {
            path: data
            for path, data in present.items()
            if self.differs(path, data, self.entry(path)) and path not in self.behind
        }
        for path in edits.keys() & self.private.keys():
            after = converter.edit(tree, {path: edits.pop(path)})
            if encryption.filters_of(converter, after) - encryption.filters_of(converter, tree):
                step = unmarking(path, self.private[path])
                message = f"{path} names a filter in an edit that is kept local. {step}."
                raise FilterError(message, path=path)
        for path in list(edits):
            try:
                lapses.check_edit(converter, tree, path, edits[path])
            except FilterError:
                del edits[path]  # The committed rules hold, and a sync tells why.
        return edits

    @cached_property
    def behind(self) -> dict[str, str | None]:
        return self._publisher.left_behind()

    @cached_property
    def private(self) -> dict[str, int]:
        return self._publisher.private()

    @cached_property
    def _is_left_out(self) -> Callable[[str], bool]:
        return self._publisher.left_out()

    def is_excused(self, path: str) -> bool:
        """Whether git was told to overlook this file, or not to check it out."""
        return path in self.private or (self._is_left_out(path) and not self._gave_way(path))

    def _gave_way(self, path: str) -> bool:
        """Whether a merge put the memory at another place, and this version in a record."""
        id, entry = layout.id_at(path), self.entry(path)
        if not (id and entry and entry.is_file and any(map(self._files.has, unit_of(path)))):
            return False
        revision = revision_of(self.converter.to_file(self.tree, path, entry.oid))
        return self._files.has(layout.record_paths(id, revision)[0])

    def check(self, path: str, data: bytes | None, *, allow_secrets: bool) -> None:
        """Raise if a file that differs must not be committed."""
        if path in self.behind:
            raise self.waiting(path)
        if cause := self._misfit(path):
            raise InvalidError(f"{path} is not committed as it is here: {cause}.", path=path)
        if is_attributes(path):
            lapses.check_edit(self.converter, self.tree, path, data)
        elif self.lapse:
            raise self.lapse.here()
        if data is None:
            if not self._files.is_reachable(path):
                raise InvalidError(
                    f"{path} cannot be reached: one of its folders is a symlink or a file. Put the "
                    f"real folder back, or move that out of the vault and run `{RESTORE_MISSING}`.",
                    path=path,
                )
            return
        version = Version(path, data)
        if path.startswith((layout.MEMORIES, layout.ARCHIVE)) and not is_attributes(path):
            fields.load(version)
        if not allow_secrets:
            secret_screen.check_hand_edit(version, self._committed_around(path))
        committed = [source for source in encryption.sources_of(path) if self.entry(source)]
        encryption.check(self.converter, self.tree, committed, path)
        if not committed and (id := layout.id_at(path)):
            self._check_case(path, id)

    def waiting(self, path: str) -> InvalidError:
        cause = self._misfit(path) or self._files.obstacle(
            path, native.stat(self._files.root).st_dev
        )
        try:
            data = self._files.read(path, any_size=True)
            if data is not None and layout.id_at(path):
                fields.load(Version(path, data))
            if (entry := self.entry(path)) and entry.is_file:
                with self.converter.hurry():
                    self.converter.to_file(self.tree, path, entry.oid)
        except (InvalidError, FilterError) as error:
            if not cause:
                return InvalidError(error.message, path=path)
        if path in self.private:
            cause = cause or f"your edit contradicts it. {unmarking(path, self.private[path])}"
        return _waits(path, cause or "it could not be replaced. Check its permissions")

    def _misfit(self, path: str) -> str | None:
        if not self._files.folds:
            return None
        rivals = twins.of(self.converter.objects, self.tree, path)
        rival = next((p for p in rivals if p not in self.behind), None)
        return self._files.misfit(path) or (rival and layout.one_file(rival, path))

    def _check_case(self, path: str, id: str) -> None:
        other = self._ids.get(id.lower()) or self._new_ids.setdefault(id.lower(), id)
        if other != id:
            raise InvalidError(layout.case_clash(path, other), path=path)

    @cached_property
    def _ids(self) -> dict[str, str]:
        found = map(layout.id_at, trees.files(self.converter.objects, self.tree))
        return {id.lower(): id for id in found if id}

    def _committed_around(self, path: str) -> Iterator[bytes | None]:
        """The committed file, wherever it lay; for a conflict record, its memory's too."""
        record = records.identify(path)
        for place in {*unit_of(path), *(layout.paths_of(record[0]) if record else ())}:
            if (entry := self.entry(place)) and entry.is_file:
                yield self.converter.to_file(self.tree, place, entry.oid)

    def collect(self, paths: set[str], *, allow_secrets: bool) -> HandEdits:
        """Read the suspects again, and sort them into what can be committed and what cannot."""
        edits = HandEdits()
        held_units = set()
        # Making good a reset may have moved a memory, with its edit, since it was suspected.
        unknown = [path for path in paths if not self.entry(path)]
        left = {path for path in unknown if not self._files.has(path)}
        others = {place for path in unknown for place in unit_of(path)} - paths
        for path in sorted(paths | {p for p in others if self.entry(p) or self._files.has(p)}):
            try:
                if path not in left and self.is_excused(path):
                    held_units.add(unit_of(path))
                    continue
                data = self._files.read(path, any_size=True)
                if self.differs(path, data, self.entry(path)):
                    self.check(path, data, allow_secrets=allow_secrets)
                    if data is not None:
                        self.converter.to_blob(self.tree, path, data)
                    edits.files[path] = data
            except (InvalidError, SecretDetectedError, FilterError) as error:
                if not edits.held or edits.held[-1].message != error.message:
                    edits.held.append(Problem(path=path, message=error.message))
                held_units.add(unit_of(path))
        # Half of a move must not be committed as a deletion.
        edits.files = {p: data for p, data in edits.files.items() if unit_of(p) not in held_units}
        for path, place in self._misplaced(edits).items():
            del edits.files[path]
            message = (
                f"{path} seems to have moved to {place}, which is not committed, so it is not "
                "deleted either. Move it back, or delete that too."
            )
            edits.held.append(Problem(path=path, message=message))
        return edits

    def _misplaced(self, edits: HandEdits) -> dict[str, str]:
        missing: dict[str, bytes | None] = dict.fromkeys(edits.vanished)
        if not missing:
            return {}
        for path in missing:
            if (entry := self.entry(path)) and entry.is_file:
                with suppress(FilterError):
                    missing[path] = self.converter.to_file(self.tree, path, entry.oid)
        return moved(self._files, missing, lambda p: p in edits.files or bool(self.entry(p)))


def unmarking(path: str, marks: int) -> str:
    """The next step for a file that git overlooks. Git takes one of these flags at a time."""
    flags = [f"--no-{name}" for name, mark in _MARKS.items() if marks & mark]
    commands = " && ".join(shlex.join(["git", "update-index", flag, "--", path]) for flag in flags)
    return f"To share your edit, run `{commands}` in the vault"


def _waits(path: str, cause: str) -> InvalidError:
    return InvalidError(f"{path} has yet to take a change from elsewhere: {cause}.", path=path)


def _has_a_place(path: str) -> bool:
    """Anything else among the profiles and the records is a person's own, until they add it."""
    name = _name(path)
    if name.startswith("._") or name.lower() in _LITTER:
        return False
    if path.startswith(layout.PROFILES):
        return path.endswith(".yaml")
    return records.is_part(path) or path.startswith(layout.FILE_CONFLICTS)


class Watcher:
    """Remembers the stamps of clean files, so that a second look reads none of them."""

    def __init__(self, tree: WorkTree, state: Path) -> None:
        self._tree = tree
        self._clean = Stamps(state)

    def suspects(self, baseline: Baseline) -> set[str]:
        """The paths that differ from the commit. This needs no lock, and may be outdated."""
        seen, entries = self._clean.under(baseline.converter, baseline.tree)
        committed = seen.stamps
        stamps = dict(self._tree.scan_memories())
        for path, stamp in self._tree.scan(layout.CONFLICTS, layout.PROFILES):
            if _has_a_place(path):
                stamps[path] = stamp
        if self._tree.folds:
            for path in committed:
                if not path.isascii() and (scanned := composed(path)) not in committed:
                    stamps[path] = stamps.pop(scanned, UNSETTLED)
        doubtful = [p for p, stamp in stamps.items() if not stamp or committed.get(p) != stamp]
        doubtful += {layout.CONFIG, *committed}.difference(stamps)
        found, learned = set(), 0
        for path in progress.over("Looking for hand edits", doubtful, every=1000):
            if path.startswith(layout.ELEFANTE_INDEX) or not layout.is_safe(path):
                continue
            entry, stamp = entries.get(path) or baseline.entry(path), UNSETTLED
            try:
                data, stamp = self._tree.read_stamped(path, any_size=True)
                changed = baseline.differs(path, data, entry)
            except (InvalidError, FilterError):
                changed = entry is None or entry.is_file
            if changed:
                found.add(path)
            elif entry and stamp not in (UNSETTLED, committed.get(path)):
                committed[path] = stamp
                learned += 1
        self._clean.keep(seen, learned)
        return found


def subject(edits: Mapping[str, bytes | None]) -> str:
    if len({unit_of(path) for path in edits if not records.is_part(path)}) > 1:
        return f"edit: {len(edits)} files by hand"
    for path, data in edits.items():
        with suppress(InvalidError):
            return f"edit: {fields.load(Version(path, data or b''))[1].name}"
    return f"edit: {next(iter(edits))}"

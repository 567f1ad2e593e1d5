"""The publish section, and recovery from an interrupted one. Both run under the vault's lock.

Swapping the branch is the one step that decides. Before it there is only garbage to discard;
after it, the intent tells the next lock holder which files are still to be replaced.
"""

import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import cache

import msgspec

from herdbook.git import commits, index_file, setups, trees
from herdbook.git.filters import Converter, FilterError, holds
from herdbook.git.index_file import SKIPPED, GitIndex, IndexLock, Row, Snapshot
from herdbook.git.objects import DamagedError
from herdbook.git.repository import Repository
from herdbook.git.trees import Entry
from herdbook.model import layout
from herdbook.model.errors import HerdbookError, InvalidError
from herdbook.model.merge_files import unit_of
from herdbook.store import twins
from herdbook.store.behind import Behind
from herdbook.store.file_updater import FileUpdater, Moves
from herdbook.store.worktree import WorkTree
from herdbook.system import deadline
from herdbook.system.files import link, read_if_present, storage_errors, unlink
from herdbook.system.flushing import Flushers
from herdbook.system.staging import Stage

_MARK = b'{"herdbook_intent":'
# About 2,000 files.
_LONG_INTENT = 200_000
_COMMITTED = "The change is committed, and the next call will finish it."


class Move(msgspec.Struct, frozen=True):
    path: str
    old: str | None
    new: str | None


class Intent(msgspec.Struct, frozen=True, omit_defaults=True):
    """`left_out` has the files that a sparse checkout does without."""

    herdbook_intent: int
    ref: str
    old: str | None
    new: str
    files: list[Move]
    left_out: list[str] = []


def blob_of(entry: Entry | None) -> str | None:
    return entry.oid if entry and entry.is_file else None


class Publisher:
    def __init__(self, repository: Repository, tree: WorkTree, flushers: Flushers) -> None:
        self.repository = repository
        self._tree = tree
        self._flushers = flushers
        self._intent = repository.state / "intent"
        self.index = GitIndex(repository.git_dir, repository.scratch)
        self._behind = Behind(repository, self.index, tree)
        self._index_lock = IndexLock(repository.git_dir, _MARK)

    @property
    def unfinished(self) -> bool:
        return self._intent.exists()

    @property
    def is_filling(self) -> bool:
        """Whether an unfinished publish has so many files that it takes seconds."""
        try:
            return self._intent.stat().st_size > _LONG_INTENT
        except OSError:
            return False

    def left_out(self) -> Callable[[str], bool]:
        """A test of whether a path is missing because git was told not to check it out."""
        repository, marks = self.repository, self.index.read().marks
        rule = setups.sparse_rule(repository.git_dir, repository.settings.all())
        return lambda path: (
            bool(path in marks or (rule and rule(path))) and not self._tree.has(path)
        )

    def private(self) -> dict[str, int]:
        """The files whose changes a person has told git to overlook, with their marks."""
        repository, marks = self.repository, self.index.read().marks
        # A sparse checkout uses one of the marks, which then lapses where a file is present.
        sparse = marks and setups.sparse_rule(repository.git_dir, repository.settings.all())
        return {
            path: mark
            for path, mark in marks.items()
            if not (sparse and mark == SKIPPED) and self._tree.has(path)
        }

    def publish(
        self,
        converter: Converter,
        old: str | None,
        new: str,
        why: str,
        on_disk: Mapping[str, str | None] | None = None,
        *,
        pulled: bool = False,
        check: Callable[[], None] | None = None,
    ) -> None:
        """Move the branch from `old` to `new`. `on_disk` has the blobs of files that differ.

        A sparse checkout leaves out only what was `pulled`: a writer must find what it wrote.
        `check` runs once plain git is locked out, and may raise.
        """
        repository, refs, objects = self.repository, self.repository.refs, converter.objects
        self._index_lock.check_free()
        before, tree = commits.tree_of(objects, old), commits.tree_of(objects, new)
        moves = self._moves(converter, before, tree, on_disk or {})
        if self._tree.folds:
            gone = [path for path, (was, now) in moves.items() if was and not now]
            if self.note_twins(converter, before, gone):
                moves = self._moves(converter, before, tree, on_disk or {})
        is_left_out = self.left_out()
        absent = set(filter(is_left_out, moves))
        left_out = [path for path in sorted(absent) if pulled and self._may_leave_out(path)]
        moves |= {path: (None, moves[path][1]) for path in absent}
        files = [Move(path, *move) for path, move in moves.items()]
        intent = Intent(1, repository.branch, old, new, files, left_out)

        with Stage(repository.scratch, self._flushers) as stage:
            try:
                work = _Work(self, converter, stage, (before, tree), moves, left_out)
                work.begin_index()
                staged_intent = stage.add(msgspec.json.encode(intent) + b"\n")
                staged_ref = stage.add(f"{new}\n".encode())
                objects.write(stage, may_pack=True)
                stage.place(staged_intent, self._intent)
                self._index_lock.take(self._intent)
                repository.check_idle()
                if check:
                    check()
                work.stage_index()
                # Objects and intent reach the disk before any ref can name them.
                stage.flush_names()
                refs.swap(intent.ref, old, staged_ref, stage)
            except BaseException:
                # If this fails too, the next lock holder does it.
                with suppress(OSError, HerdbookError), deadline.apart():
                    self.recover()
                    objects.release()
                raise
            # A vault's first commit holds only its settings, and not the caller's change.
            with storage_errors(_COMMITTED) if old else storage_errors(), deadline.apart():
                stage.flush_names()
                refs.log(intent.ref, old, new, repository.person.signature(), why)
                objects.release()
                self._finish(stage, work)

    def _moves(
        self,
        converter: Converter,
        before: str | None,
        tree: str | None,
        on_disk: Mapping[str, str | None],
    ) -> dict[str, tuple[str | None, str | None]]:
        changes = trees.diff(converter.objects, before, tree)
        moves = {path: (blob_of(was), blob_of(now)) for path, (was, now) in changes.items()}
        if behind := self.left_behind():
            touched = {path for changed in (*moves, *on_disk) for path in unit_of(changed)}
            on_disk = {**on_disk, **{path: behind[path] for path in touched & behind.keys()}}
        for path, oid in on_disk.items():
            moves[path] = (oid, blob_of(trees.lookup(converter.objects, tree, path)))
        return {path: move for path, move in moves.items() if _is_text(path)}

    def _may_leave_out(self, path: str) -> bool:
        """A memory that was here stays, wherever it moves. So does all that needs attention."""
        needed = path.partition("/")[0] in (layout.CONFLICTS, layout.CLAIMS, layout.PROPOSALS)
        return not needed and not any(map(self._tree.has, unit_of(path)))

    def recover(self) -> None:
        """Finish an interrupted publish if its swap happened, and discard it if not."""
        data = read_if_present(self._intent)
        if data is None:
            return
        repository = self.repository
        try:
            intent = msgspec.json.decode(data, type=Intent)
        except ValueError:
            self._recover_unknown(data)
            return
        repository.refs.release(intent.ref, intent.new)
        tip = repository.refs.read(intent.ref)
        swapped = tip == intent.new or (
            tip != intent.old
            and repository.objects.find(intent.new, "commit") is not None
            and repository.graph.contains(tip, intent.new)
        )
        if not tip or not swapped or repository.refs.checked_out() != intent.ref:
            self._release()
            return

        objects = repository.objects
        before, tree = commits.tree_of(objects, intent.old), commits.tree_of(objects, tip)
        # A person may have removed the lock and committed since; their files are theirs.
        moves: Moves = {
            move.path: (move.old, move.new)
            for move in intent.files
            if blob_of(trees.lookup(objects, tree, move.path)) == move.new
        }
        if not self._index_lock.is_ours:
            self._index_lock.take(self._intent)
        converter = repository.filters.over(objects.draft())
        with Stage(repository.scratch, self._flushers) as stage, deadline.apart():
            stage.flush_names(also=[repository.refs.folder_of(intent.ref)])
            work = _Work(self, converter, stage, (before, tree), moves, intent.left_out)
            folders = {(self._tree.root / path).parent for path in moves}
            stage.flush_names(also=[folder for folder in folders if os.access(folder, os.R_OK)])
            repository.refs.log(intent.ref, intent.old, tip, repository.person.signature(), "write")
            self._finish(stage, work)

    def recover_by_lock(self) -> None:
        """For when herdbook's folder was deleted: our `index.lock` is a copy of the intent."""
        if self._index_lock.is_ours and not self.unfinished:
            link(self._index_lock.path, self._intent)
            self.recover()

    def _recover_unknown(self, intent: bytes) -> None:
        """A damaged intent no longer tells which files are behind, but git's index still does."""
        repository, index = self.repository, self.index.read()
        tree = commits.tree_of(repository.objects, repository.refs.read(repository.branch))
        committed = {
            p: e.oid for p, e in trees.files(repository.objects, tree).items() if e.is_file
        }
        staged = index.blobs() if index.whole else committed
        differing = {p: staged.get(p) for p in {*committed, *staged}}
        differing = {p: oid for p, oid in differing.items() if oid != committed.get(p)}
        with Stage(repository.scratch, self._flushers) as stage:
            if read_if_present(self._index_lock.path) == intent != b"":
                self._behind.write(stage, self.left_behind() | differing)
                stage.flush_names()
                unlink(self._index_lock.path)
        self._release()

    def catch_up(self) -> None:
        """Bring a pull's changes to the files that could not take them, and now can.

        Otherwise they would be committed as they are, and take the pulled changes back.
        """
        if not (behind := self.left_behind()):
            return
        repository = self.repository
        head = repository.refs.read(repository.branch)
        converter = repository.filters.over(repository.objects.draft())
        converter.hurried = True  # A filter that hangs may be why they wait.
        tree = commits.tree_of(converter.objects, head)
        moves = self._moves(converter, tree, tree, behind)
        with Stage(repository.scratch, self._flushers) as stage:
            still = _Work(self, converter, stage, (tree, tree), moves, []).checkout.apply()
            stage.flush_names()
            self._behind.write(stage, still)
            stage.flush_names()
        if head and (done := behind.keys() - still.keys()):
            # For git's index, which has yet to learn that these files are as it says.
            self.publish(converter, head, head, "catch up", {p: moves[p][1] for p in done})

    def fill(
        self, converter: Converter, sides: tuple[str | None, str | None], moves: Moves
    ) -> None:
        """Run the filters for files that are about to be checked out. Hold no lock for this.

        What the time does not reach is left behind, for the next sync.
        """
        for path, blobs in moves.items():
            for tree, oid in zip(sides, blobs, strict=True):
                if oid and _is_text(path) and converter.may_rewrite(tree, path):
                    with suppress(FilterError, DamagedError):
                        converter.to_file(tree, path, oid)
                    converter.hurried = not deadline.left()

    def fill_behind(self) -> None:
        if behind := self.left_behind():
            repository = self.repository
            converter = repository.filters.over(repository.objects.draft())
            tree = commits.tree_of(converter.objects, repository.refs.read(repository.branch))
            self.fill(converter, (tree, tree), self._moves(converter, tree, tree, behind))

    def note_twins(self, converter: Converter, tree: str | None, paths: Iterable[str]) -> bool:
        """Record as left behind what plain git could not give a file of its own."""
        behind = self.left_behind()
        if found := twins.unrecorded(self._tree, converter, tree, paths, behind):
            with Stage(self.repository.scratch, self._flushers) as stage:
                self._behind.write(stage, behind | found)
                stage.flush_names()
        return bool(found)

    def left_behind(self) -> dict[str, str | None]:
        """The files that a pull could not change, with the blob that each is based on."""
        return self._behind.read()

    def _finish(self, stage: Stage, work: "_Work") -> None:
        others = {p: oid for p, oid in self.left_behind().items() if p not in work.moves}
        behind = work.checkout.apply()
        self._behind.write(stage, others | behind)
        stage.free_later(self.index.path)
        stage.place(work.stage_index(), self.index.path)
        stage.flush_names()
        stage.free_later(self._intent)
        self._release()

    def _release(self) -> None:
        self._index_lock.release()
        unlink(self._intent)


class _Work:
    """The files and the index of one publish."""

    def __init__(
        self,
        publisher: Publisher,
        converter: Converter,
        stage: Stage,
        sides: tuple[str | None, str | None],
        moves: Moves,
        left_out: list[str],
    ) -> None:
        self.moves = moves
        self._publisher, self._converter, self._stage = publisher, converter, stage
        self._sides, self._left_out = sides, set(left_out)
        objects = converter.objects
        self._entries = dict.fromkeys(moves) | trees.entries(objects, sides[1], moves)
        self._private = publisher.private()
        was = trees.entries(objects, sides[0], moves)
        runnable = {
            path: bool(now.mode & 0o100)
            for path, now in self._entries.items()
            if now and now.is_file and now.mode != (was[path].mode if path in was else trees.FILE)
        }
        files, waiting = publisher._tree, set[str]()
        if files.folds:
            waiting = twins.waiting(files, objects, sides[1], moves, publisher.left_behind())
        self.checkout = FileUpdater(
            files,
            stage,
            self._content,
            {path: move for path, move in moves.items() if path not in self._left_out},
            private=self._private,
            runnable=runnable,
            waiting=waiting,
        )
        # The index that the next one is made from, the files' statuses in it, and its staged file.
        self._next: tuple[Snapshot, dict[str, os.stat_result], Callable[[], str]] | None = None
        self._was: Snapshot | None = None

    def _content(self, path: str, oid: str, side: int) -> bytes | None:
        try:
            return self._converter.to_file(self._sides[side], path, oid)
        except DamagedError:
            if side:
                raise
            return None  # An old base may have been pruned.

    def begin_index(self) -> None:
        """Before plain git is locked out, so that a large index is written during other work."""
        was = self._publisher.index.read()
        if was.rows and not was.unmerged:
            self._begin_index(was)

    def stage_index(self) -> str:
        """For the holder of `index.lock`. It is written again if anything is not as foreseen."""
        was = self._was = self._was or self._publisher.index.read()
        if self._next and self._next[0] is was:
            _, foreseen, staged = self._next
            statuses = self.checkout.statuses.items()
            if all(index_file.looks_same(foreseen.get(path), now) for path, now in statuses):
                return staged()
        return self._begin_index(was)()

    def _begin_index(self, was: Snapshot) -> Callable[[], str]:
        was.check_merged()
        statuses = self.checkout.statuses
        rows = {} if was.rows else self._all_rows(was)
        for path, entry in self._entries.items():
            marks = SKIPPED if path in self._left_out else self._private.get(path, 0)
            usable = entry and layout.is_safe(path)
            rows[path] = Row(entry, statuses.get(path), marks) if entry and usable else None
        staged = cache(self._publisher.index.begin_next(self._stage, was, rows))
        self._next = was, statuses, staged
        return staged

    def _all_rows(self, was: Snapshot) -> dict[str, Row | None]:
        """For an index that is gone or damaged. What can still be read of its marks is kept."""
        publisher, rows = self._publisher, dict[str, Row | None]()
        if not was.whole:
            aside = self._stage.add(publisher.index.path.read_bytes())
            self._stage.place(aside, publisher.repository.state / "damaged-index")
        is_left_out = publisher.left_out()
        for path, entry in trees.files(self._converter.objects, self._sides[1]).items():
            if layout.is_safe(path) and path not in self.moves:
                status = None
                with suppress(InvalidError):
                    data, status = publisher._tree.read_with_status(path, any_size=True)
                    status = status if holds(data, entry.oid) else None
                marks = was.marks.get(path) or SKIPPED * is_left_out(path)
                rows[path] = Row(entry, status, marks)
        return rows


def _is_text(path: str) -> bool:
    """A name that is not UTF-8 stays in the tree, and is never checked out."""
    return path.isascii() or not any("\ud800" <= char <= "\udfff" for char in path)

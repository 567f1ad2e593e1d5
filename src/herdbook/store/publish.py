"""The publish section, and recovery from an interrupted one. Both run under the vault's lock.

Swapping the branch is the one step that decides. Before it there is only garbage to discard;
after it, the intent tells the next lock holder which files are still to be replaced.
"""

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import msgspec

from herdbook.model.errors import HerdbookError
from herdbook.store import commits, trees
from herdbook.store.checkout import Checkout, Moves
from herdbook.store.files import Flushers, Stage, read_if_present, storage_errors
from herdbook.store.gitindex import GitIndex
from herdbook.store.objects import Objects
from herdbook.store.refs import held_by_git
from herdbook.store.repository import Repository
from herdbook.store.trees import Entry
from herdbook.store.worktree import WorkTree

_MARK = b'{"herdbook_intent":'
_COMMITTED = "The change is committed, and the next call will finish it."


class Move(msgspec.Struct, frozen=True):
    path: str
    old: str | None
    new: str | None


class Intent(msgspec.Struct, frozen=True):
    herdbook_intent: int
    ref: str
    old: str | None
    new: str
    files: list[Move]


def _blob_of(entry: Entry | None) -> str | None:
    return entry.oid if entry and entry.is_file else None


class Publisher:
    def __init__(self, repository: Repository, tree: WorkTree, flushers: Flushers) -> None:
        self._repository = repository
        self._tree = tree
        self._flushers = flushers
        self._intent = repository.state / "intent"
        self._behind = repository.state / "behind"
        self._index = GitIndex(repository.git_dir / "index")
        self._index_lock = repository.git_dir / "index.lock"

    @property
    def unfinished(self) -> bool:
        return self._intent.exists()

    def publish(
        self,
        objects: Objects,
        old: str | None,
        new: str,
        why: str,
        on_disk: Mapping[str, str | None] | None = None,
    ) -> None:
        """Move the branch from `old` to `new`. `on_disk` names files known to differ from `old`."""
        repository, refs = self._repository, self._repository.refs
        self._check_index_free()
        tree = commits.tree_of(objects, new)
        changes = trees.diff(objects, commits.tree_of(objects, old), tree)
        moves = {path: (_blob_of(was), _blob_of(now)) for path, (was, now) in changes.items()}
        for path, revision in (on_disk or {}).items():
            moves[path] = (revision, _blob_of(trees.lookup(objects, tree, path)))
        moves = {path: move for path, move in moves.items() if _is_text(path)}
        intent = Intent(1, repository.branch, old, new, [Move(p, *m) for p, m in moves.items()])

        with Stage(repository.scratch, self._flushers) as stage:
            try:
                checkout = Checkout(self._tree, stage, lambda oid: objects.read(oid, "blob"), moves)
                staged_intent = stage.add(msgspec.json.encode(intent) + b"\n")
                staged_ref = stage.add(f"{new}\n".encode())
                objects.write(stage)
                stage.place(staged_intent, self._intent)
                self._lock_index()
                repository.check_idle()
                index = self._next_index(stage, tree, list(moves))
                # Objects and intent reach the disk before any ref can name them.
                stage.flush_names()
                refs.swap(intent.ref, old, staged_ref, stage)
            except BaseException:
                # If this fails too, the next lock holder does it.
                with suppress(OSError, HerdbookError):
                    self.recover()
                raise
            # A vault's first commit holds only its settings, and not the caller's change.
            with storage_errors(_COMMITTED) if old else storage_errors():
                stage.flush_names()
                refs.log(intent.ref, old, new, repository.person.signature(), f"herdbook: {why}")
                self._finish(stage, checkout, index)

    def recover(self) -> None:
        """Finish an interrupted publish if its swap happened, and discard it if not."""
        data = read_if_present(self._intent)
        if data is None:
            return
        repository = self._repository
        try:
            intent = msgspec.json.decode(data, type=Intent)
        except msgspec.DecodeError:
            self._release()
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
        tree = commits.tree_of(objects, tip)
        # A person may have removed the lock and committed since; their files are theirs.
        moves: Moves = {
            move.path: (move.old, move.new)
            for move in intent.files
            if _blob_of(trees.lookup(objects, tree, move.path)) == move.new
        }
        if not self._holds_index():
            self._lock_index()
        with Stage(repository.scratch, self._flushers) as stage:
            stage.flush_names(also=[(repository.git_dir / intent.ref).parent])
            checkout = Checkout(self._tree, stage, lambda oid: objects.find(oid, "blob"), moves)
            index = self._next_index(stage, tree, list(moves))
            stage.flush_names(also=[(self._tree.root / path).parent for path in moves])
            self._finish(stage, checkout, index)

    def catch_up(self) -> None:
        """Merge into files that were unreadable during a pull, and are mended now, what it brought.

        Otherwise they would be committed as they are, and take the pulled changes back.
        """
        if not (behind := self._left_behind()):
            return
        repository, objects = self._repository, self._repository.objects
        tree = commits.tree_of(objects, repository.refs.read(repository.branch))
        moves = {p: (old, _blob_of(trees.lookup(objects, tree, p))) for p, old in behind.items()}
        with Stage(repository.scratch, self._flushers) as stage:
            still = Checkout(
                self._tree, stage, lambda oid: objects.find(oid, "blob"), moves
            ).apply()
            stage.flush_names()
            if not still:
                stage.remove(self._behind)
            elif still != behind:
                stage.place(stage.add(msgspec.json.encode(still)), self._behind)
            stage.flush_names()

    def _left_behind(self) -> dict[str, str | None]:
        with suppress(msgspec.DecodeError):
            data = read_if_present(self._behind) or b"{}"
            return msgspec.json.decode(data, type=dict[str, str | None])
        return {}

    def _finish(self, stage: Stage, checkout: Checkout, index: Path) -> None:
        if behind := checkout.apply():
            stage.flush_names()
            noted = msgspec.json.encode(behind | self._left_behind())
            stage.place(stage.add(noted), self._behind)
        stage.place(index, self._index.path)
        stage.flush_names()
        self._release()

    def _next_index(self, stage: Stage, tree: str | None, paths: list[str]) -> Path:
        objects = self._repository.objects
        changes = {path: trees.lookup(objects, tree, path) for path in paths}
        target = stage.name()
        self._index.write_next(target, changes, lambda: trees.files(objects, tree))
        return target

    def _holds_index(self) -> bool:
        """Git's own `index.lock` is empty or an index. One that is an intent can only be ours."""
        try:
            with self._index_lock.open("rb") as file:
                return file.read(len(_MARK)) == _MARK
        except FileNotFoundError:
            return False

    def _check_index_free(self) -> None:
        if self._holds_index():
            # After a power cut, the lock may be back without its intent.
            self._index_lock.unlink()
        elif self._index_lock.exists():
            raise held_by_git(self._index_lock)

    def _lock_index(self) -> None:
        try:
            os.link(self._intent, self._index_lock)
        except FileExistsError:
            raise held_by_git(self._index_lock) from None

    def _release(self) -> None:
        if self._holds_index():
            self._index_lock.unlink()
        self._intent.unlink()


def _is_text(path: str) -> bool:
    """A name that is not UTF-8 stays in the tree, and is never checked out."""
    return path.isascii() or not any("\ud800" <= char <= "\udfff" for char in path)

"""A vault with a git repository of its own, in which every change is a commit."""

import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path

from herdbook.git import commits, filters, merge_driver, repository, setups, trees
from herdbook.git.commits import Commit, Person
from herdbook.git.filters import Converter, FilterError
from herdbook.git.objects import DamagedError
from herdbook.git.refs import SYNCED, GitBusyError
from herdbook.git.repository import Repository
from herdbook.model import layout, records
from herdbook.model.config import DEFAULT_CONFIG
from herdbook.model.errors import InvalidError, NeedsHumanError, StorageError
from herdbook.model.merge_files import unit_of
from herdbook.model.results import Problem
from herdbook.store import encryption, hand_edits, plain_git
from herdbook.store.base import Store, T, Unready
from herdbook.store.draft import Draft
from herdbook.store.hand_edits import Baseline, HandEdits, Watcher
from herdbook.store.publish import Publisher, blob_of

MAX_SILENT_DELETES = 20
# So many files may be filtered, or caught up with, while a writer holds the lock.
_FEW = 8


class StandaloneStore(Store):
    label = "standalone"

    def __init__(self, root: Path) -> None:
        self.repository = Repository(root)
        super().__init__(root, self.repository.git_dir, self.repository.state)
        self.publisher = Publisher(self.repository, self.tree, self.flushers)
        self._watcher = Watcher(self.tree)
        self._checked_once = False
        # How things stood when the holder of the lock last made sure that it may write.
        self._checked: Baseline | None = None

    @classmethod
    def open(cls, root: Path, *, create: bool) -> "StandaloneStore | None":
        """The vault at `root`; None if there is none and `create` is false."""
        repository.check_folder(root)
        if not (root / ".git").exists():
            if not create and not (root / layout.MEMORIES).exists():
                return None
            repository.create(root)
        store = cls(root)
        store.config()
        return store

    def head(self) -> str | None:
        return self.repository.refs.read(self.repository.branch)

    def changed_between(self, old: str | None, new: str | None) -> set[str] | None:
        objects = self.repository.objects
        try:
            before, after = commits.tree_of(objects, old), commits.tree_of(objects, new)
            return set(trees.diff(objects, before, after))
        except DamagedError:
            return None

    @property
    def unfinished(self) -> bool:
        return self.publisher.unfinished

    @property
    def person(self) -> str:
        return self.repository.person.name

    def synced(self) -> str | None:
        return self.repository.synced(self.head())

    def unpushed(self) -> int:
        return len(self.repository.graph.only_in(self.head(), self.synced()))

    def converter(self) -> Converter:
        """For one operation, with new objects of its own."""
        return self.repository.filters.over(self.repository.objects.draft())

    def baseline(self) -> Baseline:
        converter = self.converter()
        return Baseline(self.tree, self.publisher, converter, self.head())

    def _config_file(self, path: str) -> bytes | None:
        """A sparse checkout may leave it out, and its format holds all the same."""
        if (data := self.tree.read(path)) is not None or path != layout.CONFIG:
            return data
        with suppress(DamagedError, FilterError):
            baseline = self.baseline()
            if (oid := blob_of(baseline.entry(path))) and baseline.is_excused(path):
                return baseline.converter.to_file(baseline.tree, path, oid)
        return None

    def _shared_bits(self, own: int) -> int | None:
        return setups.shared_bits(self.repository.settings.all(), own)

    def _attempt(self, step: Callable[[], T]) -> T:
        with self.repository.settings.steady():
            return super()._attempt(step)

    def _recover(self) -> None:
        self.publisher.recover()

    def _stored(self, revision: str) -> bytes | None:
        return self.repository.objects.find(revision, "blob")

    def _is_stored(self, revision: str) -> bool:
        return revision in self.repository.objects.odb

    def _check_writable(self) -> None:
        repo = self.repository
        setups.check_format(self.root, repo.settings)
        repo.check_idle()
        if not repo.adopted:
            self.publisher.recover_by_lock()
            if synced := self.synced():
                repo.refs.set(SYNCED, synced, self.scratch)
            repo.adopt()
        if not self._checked_once:
            merge_driver.register(repo.git_dir, self.scratch)
            repo.objects.spares.check()
            self._checked_once = True
        self.notices += plain_git.reconcile(repo, self.publisher, self.tree)
        if self.head() is None:
            self._first_commit()
        if 0 < len(self.publisher.left_behind()) <= _FEW:
            self.publisher.catch_up()
        self._commit_attributes()

    def _first_commit(self) -> None:
        converter = self.converter()
        path = layout.CONFIG
        if not self.tree.has(path) and self.tree.has(layout.ELEFANTE_CONFIG):
            path = layout.ELEFANTE_CONFIG
        found = self.tree.read(path)
        files = {path: DEFAULT_CONFIG if found is None else found}
        new = self._add_commit(converter, None, files, None, b"init: herdbook vault\n")
        self.publisher.publish(converter, None, new, "init")

    def _commit_attributes(self) -> None:
        """Git obeys a `.gitattributes` as soon as it is saved, and other clones need it too."""
        root = f"{self.root}/"
        there = (path for path in filters.ATTRIBUTE_FILES if os.access(root + path, os.F_OK))
        present = {path: data for path in there if (data := self._attributes_at(path)) is not None}
        baseline = self._checked = self.baseline()
        converter, old = baseline.converter, baseline.commit
        edits = baseline.attribute_edits(present) if present else {}
        tip = self._add_attributes(baseline, edits) if edits else old
        if extension := encryption.extension(
            converter, commits.tree_of(converter.objects, tip) if edits else baseline.tree
        ):
            message = commits.message([encryption.SUBJECT], ())
            tip = self._add_commit(converter, tip, extension, None, message)
        if tip and tip != old:
            self._checked = None
            on_disk = self._blobs(converter, tip, edits)
            self.publisher.publish(converter, old, tip, "attributes", on_disk)

    def _add_attributes(self, baseline: Baseline, edits: dict[str, bytes | None]) -> str:
        """With them, the memories that they give a filter are stored through it."""
        converter, tree = baseline.converter, baseline.tree

        def add() -> str:
            folders = (layout.MEMORIES, layout.ARCHIVE, layout.CONFLICTS)
            texts = encryption.newly_covered(converter, tree, converter.edit(tree, edits), folders)
            if baseline.lapse:  # The others may have passed it already.
                texts = {p: text for p, text in texts.items() if filters.id_inside(text or b"")}
            message = commits.message([hand_edits.subject(edits)], ())
            return self._add_commit(converter, baseline.commit, edits | texts, None, message)

        if len(self.publisher.index.read().rows) > _FEW and self.may_prepare("attributes"):
            raise Unready(add)
        return add()

    def _attributes_at(self, path: str) -> bytes | None:
        with suppress(InvalidError):  # Git does not follow a symlink to one either.
            return self.tree.read(path)
        return None

    def _commit(self, draft: Draft) -> None:
        baseline = self._checked or self.baseline()
        converter, old = baseline.converter, baseline.commit
        if draft.files and baseline.lapse:
            raise baseline.lapse.here()
        edits = self._edits_under(draft, baseline)
        changes = {path: data for path, data in draft.files.items() if data != draft.seen[path]}
        device = self.scratch.stat().st_dev
        for path, data in changes.items():
            if obstacle := self.tree.obstacle(path, device):
                raise StorageError(
                    f"{path} cannot be changed, so nothing was saved: {obstacle}, then try again.",
                    path=path,
                )
            if data is not None:
                sources = (p for p in encryption.sources_of(path) if draft.seen.get(p) is not None)
                encryption.check(converter, baseline.tree, sources, path)
        self._prepare(baseline, edits | changes)
        tip = edited = self._add_hand_edits(converter, old, edits) if edits else old
        if changes:
            message = commits.message(draft.subjects, draft.ids, draft.trailer)
            tip = self._add_commit(converter, tip, changes, draft.author, message)
        if tip and tip != old:
            on_disk = self._blobs(converter, edited, edits)
            check = partial(self._check_still, edits)
            self.publisher.publish(converter, old, tip, "write", on_disk, check=check)

    def _edits_under(self, draft: Draft, baseline: Baseline) -> dict[str, bytes | None]:
        """The hand edits to the files that a draft changes. Raises if one must stay local."""
        edits = {}
        for path in dict.fromkeys(p for written in draft.files for p in unit_of(written)):
            if path in baseline.behind:
                raise baseline.waiting(path)
            entry, data = baseline.entry(path), draft.seen.get(path)
            if path not in draft.seen and entry:
                data = self.tree.read(path, any_size=True)  # It raises if its folder is closed.
            if not baseline.differs(path, data, entry):
                continue
            if baseline.is_excused(path):
                raise _overlooked(path, baseline.private.get(path))
            baseline.check(path, data, allow_secrets=draft.allow_secrets)
            edits[path] = data
        # What a pull set aside of a hand edit is committed first, so that history has the order.
        if found := self._records_of(p for p in draft.files if draft.seen[p] is not None):
            new = {path for path in found if not baseline.entry(path) and path not in edits}
            edits |= baseline.collect(new, allow_secrets=draft.allow_secrets).files
        return edits

    def _records_of(self, paths: Iterable[str]) -> set[str]:
        folders = (f"{layout.CONFLICTS}/{id}" for id in set(map(layout.id_at, paths)) if id)
        return {path for path, _ in self.tree.scan(*folders) if records.is_part(path)}

    def _prepare(self, baseline: Baseline, files: Mapping[str, bytes | None]) -> None:
        converter, tree = baseline.converter, baseline.tree
        slow = {p: d for p, d in files.items() if d and not converter.is_ready(tree, p, d)}
        if len(slow) > _FEW and self.may_prepare("filters"):
            raise Unready(lambda: [converter.to_blob(tree, p, d) for p, d in slow.items()])

    def _check_still(self, edits: Mapping[str, bytes | None]) -> None:
        """Git removes a file before it writes it, and what we saw may have been that moment."""
        for path, data in edits.items():
            if not data and self.tree.read(path, any_size=True) != data:
                raise GitBusyError("Plain git keeps changing the vault's files. Try again.")

    def hand_edits(
        self, suspects: set[str] | None = None, *, allow_secrets: bool = False
    ) -> HandEdits:
        """What differs from the last commit, among `suspects` or anywhere."""
        if suspects is None:
            suspects = self._watcher.suspects(self.baseline())
        if not suspects:
            return HandEdits()
        with self.quiet():
            return self.baseline().collect(suspects, allow_secrets=allow_secrets)

    def commit_hand_edits(self, *, allow_deletes: bool, allow_secrets: bool = False) -> HandEdits:
        repo = self.repository
        repo.objects.spares.check()
        repo.drop_damaged_refs()
        baseline = self.baseline()
        suspects = self._watcher.suspects(baseline)
        baseline.collect(suspects, allow_secrets=True)  # Filters run now, without the lock.

        def step() -> HandEdits:
            self.publisher.catch_up()
            # That, or making good a reset, may have merged an edit and set a side of it aside.
            paths = suspects | self._records_of({*baseline.behind, *suspects})
            edits = self.hand_edits(paths, allow_secrets=allow_secrets)
            if len(edits.vanished) > MAX_SILENT_DELETES and not allow_deletes:
                raise NeedsHumanError(
                    f"{len(edits.vanished)} files have disappeared from {self.root}. If that is "
                    "meant, run `herdbook sync --allow-deletes`. If not, this brings them back "
                    f"there, and leaves your edits alone: `{hand_edits.RESTORE_MISSING}`.",
                    paths=edits.vanished[:MAX_SILENT_DELETES],
                )
            if edits.files:
                converter, old = self.converter(), self.head()
                new = self._add_hand_edits(converter, old, edits.files)
                on_disk = self._blobs(converter, new, edits.files)
                check = partial(self._check_still, edits.files)
                self.publisher.publish(converter, old, new, "hand edit", on_disk, check=check)
            return edits

        return self.exclusively(step)

    def waiting(self) -> list[Problem]:
        """The files that have yet to take what a pull brought, and why."""
        baseline = self.baseline()
        return [
            Problem(path=path, message=baseline.waiting(path).message) for path in baseline.behind
        ]

    def _blobs(
        self, converter: Converter, commit: str | None, paths: Mapping[str, object]
    ) -> dict[str, str | None]:
        tree = commits.tree_of(converter.objects, commit) if paths else None
        return {path: blob_of(trees.lookup(converter.objects, tree, path)) for path in paths}

    def _add_hand_edits(
        self, converter: Converter, parent: str | None, edits: Mapping[str, bytes | None]
    ) -> str:
        ids = filter(None, map(layout.id_at, edits))
        message = commits.message([hand_edits.subject(edits)], ids)
        return self._add_commit(converter, parent, edits, None, message)

    def _add_commit(
        self,
        converter: Converter,
        parent: str | None,
        changes: Mapping[str, bytes | None],
        agent: str | None,
        message: bytes,
    ) -> str:
        tree = commits.tree_of(converter.objects, parent)
        tree = converter.edit(tree, {**changes, **encryption.for_records(converter, tree, changes)})
        person = self.repository.person
        author = person if agent is None or agent == person.name else Person(agent)
        parents = (parent,) if parent else ()
        message = encryption.fit_to_share(converter, tree, changes, message)
        commit = Commit(tree, parents, author.signature(), person.signature(), message)
        return commit.add_to(converter.objects)


def _overlooked(path: str, marks: int | None) -> InvalidError:
    if marks:
        cause = "has an edit that git was told to keep local"
        step = hand_edits.unmarking(path, marks)
    else:
        cause = "is not checked out"
        step = f"Run `git checkout --ignore-skip-worktree-bits HEAD -- {path}` in the vault"
    return InvalidError(f"{path} {cause}, so nothing was saved. {step}.", path=path)

"""A vault with a git repository of its own, in which every change is a commit."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from herdbook.git import commits, filters, merge_driver, repository, setups, trees
from herdbook.git.filters import Converter, FilterError
from herdbook.git.objects import DamagedError
from herdbook.git.refs import SYNCED
from herdbook.git.repository import Repository
from herdbook.model import layout
from herdbook.model.config import DEFAULT_CONFIG
from herdbook.model.errors import InvalidError, NeedsHumanError
from herdbook.model.results import Problem
from herdbook.store import encryption, hand_edits, plain_git
from herdbook.store.base import Store, T, Unready
from herdbook.store.chain import FEW, Chain, records_of
from herdbook.store.draft import Draft
from herdbook.store.hand_edits import Baseline, HandEdits, Watcher
from herdbook.store.publish import Publisher, blob_of

MAX_SILENT_DELETES = 20


class StandaloneStore(Store):
    label = "standalone"

    def __init__(self, root: Path) -> None:
        self.repository = Repository(root)
        super().__init__(root, self.repository.git_dir, self.repository.state)
        self.publisher = Publisher(self.repository, self.tree, self.flushers)
        self._watcher = Watcher(self.tree, self.state)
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
        self.repository.forget_purged()
        self.publisher.recover()

    def place_of(self, id: str, revision: str) -> str | None:
        path = super().place_of(id, revision)
        if path is None and (tip := self.head()):
            with suppress(DamagedError, FilterError):
                return self.lineage.search(self.repository, self.converter(), tip, id, revision)
        return path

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
        if 0 < len(self.publisher.left_behind()) <= FEW:
            self.publisher.catch_up()
        self._commit_attributes()

    def _first_commit(self) -> None:
        path = layout.CONFIG
        if not self.tree.has(path) and self.tree.has(layout.ELEFANTE_CONFIG):
            path = layout.ELEFANTE_CONFIG
        found, chain = self.tree.read(path), Chain(self.tree, self.publisher, self.baseline())
        files = {path: DEFAULT_CONFIG if found is None else found}
        chain.tip = chain.made_on(None, files, b"init: herdbook vault\n")
        chain.publish("init")

    def _commit_attributes(self) -> None:
        """Git obeys a `.gitattributes` as soon as it is saved, and other clones need it too."""
        root = f"{self.root}/"
        there = (path for path in filters.ATTRIBUTE_FILES if os.access(root + path, os.F_OK))
        present = {path: data for path in there if (data := self._attributes_at(path)) is not None}
        baseline = self._checked = self.baseline()
        converter, chain = baseline.converter, self.chain()
        if edits := baseline.attribute_edits(present) if present else {}:
            chain.tip = self._add_attributes(chain, edits)
        if extension := encryption.extension(
            converter, commits.tree_of(converter.objects, chain.tip) if edits else baseline.tree
        ):
            message = commits.message([encryption.SUBJECT], ())
            chain.tip = chain.made_on(chain.tip, extension, message)
        if chain.tip != baseline.commit:
            self._checked = None
            chain.note_on_disk(edits, chain.tip)
            chain.publish("attributes")

    def _add_attributes(self, chain: Chain, edits: dict[str, bytes | None]) -> str:
        """With them, the memories that they give a filter are stored through it."""
        baseline = chain.baseline
        converter, tree = baseline.converter, baseline.tree

        def add() -> str:
            folders = (layout.MEMORIES, layout.ARCHIVE, layout.CONFLICTS, layout.PROPOSALS)
            texts = encryption.newly_covered(converter, tree, converter.edit(tree, edits), folders)
            if baseline.lapse:  # The others may have passed it already.
                texts = {p: text for p, text in texts.items() if filters.id_inside(text or b"")}
            message = commits.message([hand_edits.subject(edits)], ())
            return chain.made_on(baseline.commit, edits | texts, message)

        if len(self.publisher.index.read().rows) > FEW and self.may_prepare("attributes"):
            raise Unready(add)
        return add()

    def _attributes_at(self, path: str) -> bytes | None:
        with suppress(InvalidError):  # Git does not follow a symlink to one either.
            return self.tree.read(path)
        return None

    def chain(self) -> Chain:
        """For a step of `exclusively` that has not published yet."""
        return Chain(self.tree, self.publisher, self._checked or self.baseline())

    def _commit(self, draft: Draft) -> None:
        chain = self.chain()
        chain.add(draft, self.may_prepare)
        chain.publish("write")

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
            if self.tree.folds:
                now = self.baseline()
                self.publisher.note_twins(now.converter, now.tree, suspects)
            self.publisher.catch_up()
            # That, or making good a reset, may have merged an edit and set a side of it aside.
            paths = suspects | records_of(self.tree, {*baseline.behind, *suspects})
            edits = self.hand_edits(paths, allow_secrets=allow_secrets)
            if len(edits.vanished) > MAX_SILENT_DELETES and not allow_deletes:
                raise NeedsHumanError(
                    f"{len(edits.vanished)} files have disappeared from {self.root}. If that is "
                    "meant, run `herdbook sync --allow-deletes`. If not, this brings them back "
                    f"there, and leaves your edits alone: `{hand_edits.RESTORE_MISSING}`.",
                    paths=edits.vanished[:MAX_SILENT_DELETES],
                )
            if edits.files:
                chain = Chain(self.tree, self.publisher, self.baseline())
                chain.add_hand_edits(edits.files)
                chain.publish("hand edit")
            return edits

        return self.exclusively(step)

    def waiting(self) -> list[Problem]:
        """The files that have yet to take what a pull brought, and why."""
        baseline = self.baseline()
        return [
            Problem(path=path, message=baseline.waiting(path).message) for path in baseline.behind
        ]

"""A vault with a git repository of its own, in which every change is a commit."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from herdbook.model import layout, records
from herdbook.model.config import DEFAULT_CONFIG
from herdbook.model.errors import NeedsHumanError
from herdbook.model.fields import Version
from herdbook.model.memory import revision_of
from herdbook.model.merge_files import unit_of
from herdbook.store import commits, hand_edits, merge_driver, repository, trees
from herdbook.store.base import Store
from herdbook.store.commits import Commit, Person
from herdbook.store.draft import Draft
from herdbook.store.hand_edits import HandEdits, Watcher
from herdbook.store.objects import DamagedError, Objects
from herdbook.store.publish import Publisher
from herdbook.store.refs import SYNCED
from herdbook.store.repository import Repository
from herdbook.store.trees import FILE, Entry

MAX_SILENT_DELETES = 20


class StandaloneStore(Store):
    label = "standalone"

    def __init__(self, root: Path) -> None:
        self.repository = Repository(root)
        super().__init__(root, self.repository.state)
        self.publisher = Publisher(self.repository, self.tree, self.flushers)
        self._watcher = Watcher(self.tree)
        self._driver_checked = False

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
        """The last upstream commit that was taken in, by us or by a plain clone or pull."""
        repo = self.repository
        mark = repo.refs.read(SYNCED)
        tracked = repo.refs.read(repo.branch.replace("refs/heads/", "refs/remotes/origin/", 1))
        if tracked and tracked != mark:
            pulled = repo.graph.fork_point(self.head(), tracked)
            if pulled and repo.graph.contains(pulled, mark):
                return pulled
        return mark

    def unpushed(self) -> int:
        return len(self.repository.graph.only_in(self.head(), self.synced()))

    def _recover(self) -> None:
        self.publisher.recover()

    def _stored(self, revision: str) -> bytes | None:
        return self.repository.objects.find(revision, "blob")

    def _is_stored(self, revision: str) -> bool:
        return revision in self.repository.objects.odb

    def _check_writable(self) -> None:
        repo = self.repository
        repo.check_idle()
        if not repo.adopted:
            if synced := self.synced():
                repo.refs.set(SYNCED, synced, self.scratch)
            repo.adopt()
        if not self._driver_checked:
            merge_driver.register(repo.git_dir, self.scratch)
            self._driver_checked = True
        if self.head() is None:
            self._first_commit()
        self.publisher.catch_up()

    def _first_commit(self) -> None:
        objects = self.repository.objects.draft()
        path = layout.CONFIG
        if self.tree.read(path) is None and self.tree.read(layout.ELEFANTE_CONFIG) is not None:
            path = layout.ELEFANTE_CONFIG
        found = self.tree.read(path)
        config = {path: DEFAULT_CONFIG if found is None else found}
        new = self._add_commit(objects, None, config, None, b"init: herdbook vault\n")
        self.publisher.publish(objects, None, new, "init")

    def _commit(self, draft: Draft) -> None:
        objects = self.repository.objects.draft()
        old = tip = self.head()
        touched = {path for written in draft.files for path in unit_of(written)}
        on_disk = {path: data for path, data in draft.seen.items() if path in touched}
        committed = trees.entries(objects, commits.tree_of(objects, old), on_disk)
        edits = {p: d for p, d in on_disk.items() if hand_edits.differs(d, committed.get(p))}
        if edits:
            allowed = None if draft.allow_secrets else self._committed_around
            for path, data in edits.items():
                if data is not None:
                    hand_edits.check(Version(path, data), allowed)
            tip = self._add_hand_edits(objects, tip, edits)
        if changes := {p: data for p, data in draft.files.items() if data != on_disk[p]}:
            message = commits.message(draft.subjects, draft.ids)
            tip = self._add_commit(objects, tip, changes, draft.author, message)
        if tip and tip != old:
            self.publisher.publish(objects, old, tip, "write", _revisions(edits))

    def hand_edits(
        self, suspects: set[str] | None = None, *, allow_secrets: bool = False
    ) -> HandEdits:
        """What differs from the last commit, among `suspects` or anywhere."""
        objects = self.repository.objects
        if suspects is None:
            suspects = self._suspects()
        if not suspects:
            return HandEdits()
        with self.quiet():
            committed = trees.entries(objects, commits.tree_of(objects, self.head()), suspects)
            allowed = None if allow_secrets else self._committed_around
            return hand_edits.collect(self.tree, suspects, committed, allowed)

    def _committed_around(self, path: str) -> Iterator[bytes | None]:
        """The committed file, wherever it lay; for a conflict record, its memory's too."""
        objects = self.repository.objects
        record = records.identify(path)
        paths = {*unit_of(path), *(layout.paths_of(record[0]) if record else ())}
        for entry in trees.entries(objects, commits.tree_of(objects, self.head()), paths).values():
            yield self._stored(entry.oid) if entry.is_file else None

    def _suspects(self) -> set[str]:
        objects = self.repository.objects
        return self._watcher.suspects(trees.files(objects, commits.tree_of(objects, self.head())))

    def commit_hand_edits(self, *, allow_deletes: bool, allow_secrets: bool = False) -> HandEdits:
        suspects = self._suspects()

        def step() -> HandEdits:
            edits = self.hand_edits(suspects, allow_secrets=allow_secrets)
            if len(edits.vanished) > MAX_SILENT_DELETES and not allow_deletes:
                raise NeedsHumanError(
                    f"{len(edits.vanished)} files have disappeared from {self.root}. If that is "
                    "meant, run `herdbook sync --allow-deletes`; if not, `git restore .` there.",
                    paths=edits.vanished[:MAX_SILENT_DELETES],
                )
            if edits.files:
                objects, old = self.repository.objects.draft(), self.head()
                new = self._add_hand_edits(objects, old, edits.files)
                self.publisher.publish(objects, old, new, "hand edit", _revisions(edits.files))
            return edits

        return self.exclusively(step)

    def _add_hand_edits(
        self, objects: Objects, parent: str | None, edits: Mapping[str, bytes | None]
    ) -> str:
        ids = filter(None, map(layout.id_at, edits))
        message = commits.message([hand_edits.subject(edits)], ids)
        return self._add_commit(objects, parent, edits, None, message)

    def _add_commit(
        self,
        objects: Objects,
        parent: str | None,
        changes: Mapping[str, bytes | None],
        agent: str | None,
        message: bytes,
    ) -> str:
        entries = {
            path: None if data is None else Entry(FILE, objects.add("blob", data))
            for path, data in changes.items()
        }
        tree = trees.edit(objects, commits.tree_of(objects, parent), entries)
        person = self.repository.person
        author = person if agent is None or agent == person.name else Person(agent)
        parents = (parent,) if parent else ()
        commit = Commit(tree, parents, author.signature(), person.signature(), message)
        return commit.add_to(objects)


def _revisions(edits: Mapping[str, bytes | None]) -> dict[str, str | None]:
    return {path: None if data is None else revision_of(data) for path, data in edits.items()}

"""Commits that are made under the vault's lock, one on another, and have yet to be published."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial

from herdbook.git import commits, trees
from herdbook.git.commits import Commit, Person
from herdbook.git.refs import GitBusyError
from herdbook.model import layout, records
from herdbook.model.errors import InvalidError, StorageError
from herdbook.model.merge_files import unit_of
from herdbook.store import encryption, hand_edits
from herdbook.store.base import Unready
from herdbook.store.draft import Draft
from herdbook.store.hand_edits import Baseline
from herdbook.store.publish import Publisher, blob_of
from herdbook.store.worktree import WorkTree
from herdbook.system.bare import native
from herdbook.system.staging import Stage

Files = Mapping[str, bytes | None]

# So many files may be filtered, or caught up with, while a writer holds the lock.
FEW = 8


class Chain:
    """It starts at the baseline's commit. What cannot be added leaves it as it was."""

    def __init__(self, files: WorkTree, publisher: Publisher, baseline: Baseline) -> None:
        self.baseline = baseline
        self.tip = baseline.commit
        self._files, self._publisher = files, publisher
        self._repository, self._converter = publisher.repository, baseline.converter
        # The hand edits among the commits, their blobs, and the last commit that has one.
        self._edits: dict[str, bytes | None] = {}
        self._on_disk: dict[str, str | None] = {}
        self._edited = baseline.commit

    def add(
        self, draft: Draft, may_prepare: Callable[[str], bool], *, unique: bool = False
    ) -> None:
        """A commit for the draft, after one for any hand edits to its files."""
        baseline, converter = self.baseline, self._converter
        if draft.files and baseline.lapse:
            raise baseline.lapse.here()
        edits = self._edits_under(draft)
        changes = {
            path: data
            for path, data in draft.files.items()
            if data != draft.seen[path] or self._is_unseen_claim(path, draft)
        }
        device = native.stat(self._repository.scratch).st_dev
        for path, data in changes.items():
            if obstacle := self._files.obstacle(path, device):
                raise StorageError(
                    f"{path} cannot be changed, so nothing was saved: {obstacle}, then try again.",
                    path=path,
                )
            if data is not None:
                sources = (p for p in encryption.sources_of(path) if draft.seen.get(p) is not None)
                encryption.check(converter, baseline.tree, sources, path)
        tree = baseline.tree
        slow = {
            p: d for p, d in (edits | changes).items() if d and not converter.is_ready(tree, p, d)
        }
        if len(slow) > FEW and may_prepare("filters"):
            raise Unready(lambda: [converter.to_blob(tree, p, d) for p, d in slow.items()])
        tip = edited = self._of_hand_edits(edits) if edits else self.tip
        if changes:
            message = commits.message(draft.subjects, draft.ids, draft.trailer, unique=unique)
            tip = self.made_on(tip, changes, message, draft.author)
        self.note_on_disk(edits, edited)
        self.tip = tip

    def add_hand_edits(self, edits: Files) -> None:
        self.tip = self._of_hand_edits(edits)
        self.note_on_disk(edits, self.tip)

    def note_on_disk(self, edits: Files, commit: str | None) -> None:
        """These files are as `commit` has them already."""
        if edits:
            objects = self._converter.objects
            tree = commits.tree_of(objects, commit)
            self._on_disk |= {path: blob_of(trees.lookup(objects, tree, path)) for path in edits}
            self._edits |= edits
            self._edited = commit

    def made_on(
        self, parent: str | None, changes: Files, message: bytes, agent: str | None = None
    ) -> str:
        converter, person = self._converter, self._repository.person
        tree = commits.tree_of(converter.objects, parent)
        tree = converter.edit(tree, {**changes, **encryption.needed_by(converter, tree, changes)})
        author = person if agent is None or agent == person.name else Person(agent)
        parents = (parent,) if parent else ()
        message = encryption.fit_to_share(converter, tree, changes, message)
        commit = Commit(tree, parents, author.signature(), person.signature(), message)
        return commit.add_to(converter.objects)

    def publish(self, why: str) -> None:
        self._publish(self.tip, why)

    def hold_back(self) -> None:
        """Store the last commit, to be pushed, and publish only the hand edits below it."""
        self._publish(self._edited, "hand edit")
        with Stage(self._repository.scratch) as stage:
            self._converter.objects.write(stage)
            stage.flush_names()

    def _publish(self, tip: str | None, why: str) -> None:
        if tip and tip != (old := self.baseline.commit):
            check = partial(self._check_still, self._edits)
            self._publisher.publish(self._converter, old, tip, why, self._on_disk, check=check)

    def _of_hand_edits(self, edits: Files) -> str:
        ids = filter(None, map(layout.id_at, edits))
        return self.made_on(self.tip, edits, commits.message([hand_edits.subject(edits)], ids))

    def _edits_under(self, draft: Draft) -> dict[str, bytes | None]:
        """The hand edits to the files that a draft changes. Raises if one must stay local."""
        baseline, edits = self.baseline, {}
        for path in dict.fromkeys(p for written in draft.files for p in unit_of(written)):
            if path in draft.earlier or path in self._edits or self._is_unseen_claim(path, draft):
                continue
            if path in baseline.behind:
                raise baseline.waiting(path)
            entry, data = baseline.entry(path), draft.seen.get(path)
            if path not in draft.seen and entry:
                data = self._files.read(path, any_size=True)  # It raises if its folder is closed.
            if not baseline.differs(path, data, entry):
                continue
            if baseline.is_excused(path):
                raise _overlooked(path, baseline.private.get(path))
            baseline.check(path, data, allow_secrets=draft.allow_secrets)
            edits[path] = data
        # What a pull set aside of a hand edit is committed first, so that history has the order.
        if found := records_of(self._files, (p for p in draft.files if draft.seen[p] is not None)):
            new = {path for path in found if not baseline.entry(path)} - {*edits, *self._edits}
            edits |= baseline.collect(new, allow_secrets=draft.allow_secrets).files
        return edits

    def _is_unseen_claim(self, path: str, draft: Draft) -> bool:
        """Claims are read from the commit, so a sparse checkout can do without their files."""
        is_absent = path.startswith(f"{layout.CLAIMS}/") and draft.seen.get(path) is None
        return is_absent and self.baseline.is_excused(path)

    def _check_still(self, edits: Files) -> None:
        """Git removes a file before it writes it, and what we saw may have been that moment."""
        for path, data in edits.items():
            if not data and self._files.read(path, any_size=True) != data:
                raise GitBusyError("Plain git keeps changing the vault's files. Try again.")


def records_of(files: WorkTree, paths: Iterable[str]) -> set[str]:
    folders = (f"{layout.CONFLICTS}/{id}" for id in set(map(layout.id_at, paths)) if id)
    return {path for path, _ in files.scan(*folders) if records.is_part(path)}


def _overlooked(path: str, marks: int | None) -> InvalidError:
    if marks:
        cause = "has an edit that git was told to keep local"
        step = hand_edits.unmarking(path, marks)
    else:
        cause = "is not checked out"
        step = f"Run `git checkout --ignore-skip-worktree-bits HEAD -- {path}` in the vault"
    return InvalidError(f"{path} {cause}, so nothing was saved. {step}.", path=path)

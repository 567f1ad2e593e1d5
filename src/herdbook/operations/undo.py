"""Bring back an old version, take back changes, and replace a memory's whole file."""

from contextlib import suppress
from typing import Any

from herdbook.git import commits
from herdbook.model import arguments, fields, layout, table
from herdbook.model.errors import ConflictError, InvalidError, NotFoundError
from herdbook.model.fields import Version
from herdbook.model.memory import MAX_FILE_BYTES
from herdbook.model.results import Change, UndoResult, UpdateResult
from herdbook.operations import edits, evidence, history, named, reads
from herdbook.operations.caller import Caller
from herdbook.operations.history import Selection
from herdbook.operations.open_vaults import IndexedStore
from herdbook.operations.requests import Past
from herdbook.operations.reversal import live, reverse, says
from herdbook.operations.updates import MergedEdit, outcome
from herdbook.operations.write_path import Step
from herdbook.store import log
from herdbook.store.base import Store
from herdbook.store.draft import Draft
from herdbook.store.log import Touch
from herdbook.store.standalone import StandaloneStore
from herdbook.system import progress


def _shown(store: Store, id: str, revision: str) -> Version:
    """A project vault keeps the versions that were shown here; the team's git has the rest."""
    current = store.find(id)
    found = current and reads.version_at(store, current, arguments.revision("revision", revision))
    if not found:
        raise NotFoundError(f"That revision of {id} was never here. Restore it with git.", id=id)
    return found


class Restore(Step[UpdateResult]):
    answer = UpdateResult

    def __init__(self, id: str, revision: str | None, evidence: object = None) -> None:
        self._id = arguments.memory_id("id", id)
        self._values = {} if evidence is None else table.checked({"evidence": evidence})
        self._revision = revision
        self.rechecks = bool(self._values)
        self._wanted: Version | None = None
        self.asked = ("restore", self._id, revision, {**self._values})

    def recall(self, past: Past) -> UpdateResult:
        return outcome(past.store, *past.versions(self._id), merged=False)

    def prepare(self, caller: Caller) -> IndexedStore[Store]:
        indexed = self._find(caller)
        evidence.admit_change(caller, indexed, self._values, self._id)
        return indexed

    def _find(self, caller: Caller) -> IndexedStore[Store]:
        shared = None
        with suppress(NotFoundError):
            shared, self._id = caller.locate(self._id)
        if shared and shared.store.label == "project":
            if self._revision is not None:
                self._wanted = _shown(shared.store, self._id, self._revision)
            return shared
        indexed, self._id = history.with_history(caller, self._id)
        if self._revision is not None:
            self._wanted = history.version_named(
                indexed.store, self._id, "revision", self._revision
            )
        elif indexed.store.find(self._id) is None:
            last = next(Selection(self._id).touches(indexed.store), None)
            self._wanted = (last.after or last.before) if last else None
        return indexed

    def apply(self, indexed: IndexedStore[Store], draft: Draft) -> UpdateResult:
        current = draft.find(self._id)
        wanted = self._wanted or current
        if wanted is None or not (self._wanted or wanted.archived or self._values):
            raise InvalidError(
                f"{self._id} is not forgotten. To go back to an earlier version, give its "
                "revision; to mend a dead memory, give new evidence."
            )
        back = edits.changed(live(wanted), self._values)
        differs = says(back) != says(current)
        new = edits.stamped(back, wanted) if differs or current is None else current
        draft.replace(current, new)
        result = outcome(indexed.store, current or wanted, new, merged=False)
        if differs:
            draft.describe(f"restore: {result.memory.name}", self._id)
        return result


class Rewrite(MergedEdit):
    """An update whose new version is a whole file, comments and unknown keys included."""

    def __init__(self, id: str, text: str, base_revision: str) -> None:
        super().__init__(id, arguments.revision("base_revision", base_revision), ())
        self._data = arguments.text("text", text, MAX_FILE_BYTES).encode()
        self._admitted: dict[str, Any] = {}
        self.asked = ("edit", self._id, self._base, text)

    def prepare(self, caller: Caller) -> IndexedStore[Store]:
        indexed = super().prepare(caller)
        current = indexed.store.find(self._id)
        if base := current and reads.version_at(indexed.store, current, self._base or ""):
            was, now = fields.load(base)[1], fields.load(Version(base.path, self._data))[1]
            values = table.checked(edits.differences(was, now))
            if "profile" in values:
                caller.profile_to_write(now.profile or "global")
            evidence.admit(caller, values, shared=indexed.store.label == "project", old=was)
            self._admitted = {k: values[k] for k in ("evidence", "supersedes") if k in values}
        return indexed

    def _revised(self, store: Store, draft: Draft, base: Version, current: Version) -> UpdateResult:
        now = fields.load(Version(base.path, self._data))[1]
        typed = Version(layout.live_path(now.type, now.id), self._data)
        merged = self._merged(store, base, current, edits.changed(typed, self._admitted))
        return self._put(store, draft, current, merged, ())


class Undo(Step[UndoResult]):
    answer = UndoResult

    def __init__(self, change: str | None, author: object, since: object, dry_run: bool) -> None:
        self._change = arguments.optional("change", change, 1000)
        self._selection = Selection.of(None, author, since)
        self._dry_run = arguments.flag("dry_run", dry_run)
        self._many = self._selection != Selection()
        if self._many and (self._change or not self._selection.author or not self._selection.since):
            raise InvalidError("Name one change, or give both `author` and `since`.")
        self.asked = ("undo", self._change, author, since)

    def recall(self, past: Past) -> UndoResult:
        # The commit does not name the changes that it took back, so its own stand for them.
        undone = [history.describe(touch) for touch in past.touches]
        warning = "This was undone before. `undone` lists what the undoing itself changed."
        return UndoResult(undone=undone, skipped=[], dry_run=False, warnings=[warning])

    def prepare(self, caller: Caller) -> IndexedStore[Store]:
        indexed = self._vault(caller)
        self._touches = (
            list(self._selection.touches(indexed.store))
            if self._many
            else self._one(caller, indexed.store)
        )
        return indexed

    def _vault(self, caller: Caller) -> IndexedStore[StandaloneStore]:
        stores = caller.home.stores()
        if not stores:
            raise NotFoundError("There is no vault yet, and so nothing to undo.")
        if len(stores) == 1:
            return stores[0]
        if change := self._change:
            having = (b for b in stores if b.store.repository.objects.commit_starting(change))
            return next(having, None) or history.with_history(caller, change)[0]
        own = Selection(author=caller.author or stores[0].store.person, with_accepted=True)
        wanted = self._selection if self._many else own
        having = (indexed for indexed in stores if next(wanted.touches(indexed.store), None))
        indexed, *others = list(having) or stores[:1]
        if others:
            paths = " and ".join(str(one.store.root) for one in (indexed, *others))
            raise InvalidError(f"There are such changes in {paths}. Name a commit, or one vault.")
        return indexed

    def _one(self, caller: Caller, store: StandaloneStore) -> list[Touch]:
        objects, converter = store.repository.objects, store.converter()
        if self._change is None:
            author = caller.author or store.person
            last = next(Selection(author=author, with_accepted=True).touches(store), None)
            if last is None:
                raise NotFoundError(f"{author} has made no change. Name one from the history.")
            return log.touches(converter, last.oid, last.commit)
        if oid := objects.commit_starting(self._change):
            if namesakes := named.live(caller.stores(), self._change):
                raise named.shared(self._change, [oid, *(one.memory.id for one in namesakes)])
            if found := log.touches(converter, oid, commits.read(objects, oid)):
                return found
            raise InvalidError(
                f"Commit {oid[:12]} changed no memory. A claim is released with `herdbook claim`; "
                "for another file, use `git revert`."
            )
        id = history.with_history(caller, self._change)[1]
        if last := next(Selection(id).touches(store), None):
            return [last]
        raise NotFoundError(f"{id} has no committed change yet. Edit or forget it instead.", id=id)

    def apply(self, indexed: IndexedStore[Store], draft: Draft) -> UndoResult:
        undone: list[Change] = []
        skipped: list[Change] = []
        warnings = []
        for touch in progress.over("Undoing", self._touches):
            change = history.describe(touch)
            try:
                if reverse(indexed.store, draft, touch, touch.oid[:12]) | self._reopen(
                    draft, touch
                ):
                    undone.append(change)
                    draft.describe(f"undo: {change.name}", touch.id)
            except (ConflictError, InvalidError) as error:
                # One contested memory must not stop the clean-up after an agent that went wrong.
                if not self._many:
                    raise
                skipped.append(change)
                warnings.append(f"Skipped: {error.message}")
        if not undone and not skipped:
            warnings.append("There was nothing to undo.")
        if self._dry_run:
            draft.discard()
        return UndoResult(undone=undone, skipped=skipped, dry_run=self._dry_run, warnings=warnings)

    def _reopen(self, draft: Draft, touch: Touch) -> bool:
        """A change that settled a conflict or a proposal takes the settlement with it."""
        missing = {path: data for path, data in touch.closed.items() if draft.read(path) is None}
        for path, data in missing.items():
            draft.put(path, data)
        return bool(missing)

"""Close conflict records, with or without taking their side."""

from collections.abc import Sequence

from herdbook.model import arguments, fields, records, settlement
from herdbook.model.errors import ConflictError, InvalidError, NotFoundError
from herdbook.model.fields import Version
from herdbook.model.merge import FORGOTTEN, WHOLE_FILE
from herdbook.model.results import Conflict, ResolveResult
from herdbook.model.settlement import Dispute
from herdbook.operations import edits, reads
from herdbook.operations.caller import Caller
from herdbook.operations.open_vaults import IndexedStore, not_found
from herdbook.operations.requests import Past
from herdbook.operations.write_path import Step
from herdbook.store import conflicts
from herdbook.store.base import Store
from herdbook.store.conflicts import open_conflicts
from herdbook.store.draft import Draft
from herdbook.store.standalone import StandaloneStore


def _named(store: Store, id: str, revisions: Sequence[str]) -> list[Conflict]:
    found = {conflict.revision: conflict for conflict in open_conflicts(store, id)}
    for revision in revisions:
        if revision not in found:
            raise NotFoundError(
                f"{id} has no open conflict {revision}; someone may have settled it. Nothing was "
                "changed. Read the memory again.",
                id=id,
                open=list(found),
            )
    return [found[revision] for revision in revisions or found]


def _remove(draft: Draft, conflict: Conflict) -> None:
    for path in filter(None, (conflict.path, records.note_path(conflict.path))):
        draft.put(path, None)


def close(store: Store, draft: Draft, id: str, revisions: Sequence[str]) -> None:
    """Remove the records with these revisions. Any others stay open."""
    for conflict in _named(store, id, revisions) if revisions else ():
        _remove(draft, conflict)


class Resolve(Step[ResolveResult]):
    answer = ResolveResult

    def __init__(
        self, id: str, keep: str | None, body: str | None, revisions: Sequence[str]
    ) -> None:
        if keep is not None and body is not None:
            raise InvalidError("Give `keep` or `body`, not both.")
        self._id = id
        self._body = None if body is None else arguments.body("body", body)
        self._take = not body and arguments.choice("keep", keep, ("current", "other")) == "other"
        self._revisions = arguments.revisions("revisions", revisions)
        self._disputes: dict[str, Dispute | None] = {}
        self.asked = ("resolve", id, self._take, self._body, self._revisions)

    def recall(self, past: Past) -> ResolveResult:
        if (touch := past.touch(self._id)) is None:
            raise past.untold()
        closed = {record[1] for path in touch.closed if (record := records.identify(path))}
        memory = fields.memory_in(touch.after, past.store.label)
        return ResolveResult(id=touch.id, resolved=sorted(closed), memory=memory)

    def prepare(self, caller: Caller) -> IndexedStore[Store]:
        indexed, self._id = reads.disputed(caller, self._id)
        for conflict in self._chosen(indexed.store) if self._take or self._body else ():
            self._dispute(indexed.store, conflict)  # Now, as it reads history.
        return indexed

    def _chosen(self, store: Store) -> list[Conflict]:
        id, chosen = self._id, _named(store, self._id, self._revisions)
        if not chosen:
            advice = (
                "To change its text, use update." if self._body else "There is nothing to settle."
            )
            raise NotFoundError(f"{id} has no open conflict. {advice}", id=id)
        if self._take and len(chosen) > 1:
            raise InvalidError(
                f"{id} has {len(chosen)} other sides. Name the revision of the one to take.",
                open=[conflict.revision for conflict in chosen],
            )
        # A new body says nothing about a dispute over other fields, which stays open.
        about_text = [one for one in chosen if {"body", FORGOTTEN, WHOLE_FILE} & set(one.fields)]
        return about_text if self._body and about_text and not self._revisions else chosen

    def _dispute(self, store: Store, conflict: Conflict) -> Dispute | None:
        if conflict.path not in self._disputes:
            other = store.tree.read(conflict.path) or b""
            beside = records.note_path(conflict.path)
            note = records.read_note(store.tree.read(beside) if beside else None)
            found = None
            if isinstance(store, StandaloneStore):
                tip = conflicts.skip_back(store.repository, store.head(), self._id, conflict.path)
                found = conflicts.dispute_at(store.converter(), tip, conflict.path, other, note)
            self._disputes[conflict.path] = found
        return self._disputes[conflict.path]

    def apply(self, indexed: IndexedStore[Store], draft: Draft) -> ResolveResult:
        store, id = indexed.store, self._id
        chosen = self._chosen(store)
        is_memory = records.note_path(chosen[0].path) is not None
        current = draft.find(id) if is_memory else None
        warnings = []
        if self._body:
            new = self._rewritten(store, current, chosen, self._body)
            draft.replace(current, new)
            warnings = edits.removal(current, new)[1]
        elif self._take and is_memory:
            draft.replace(current, self._taken(store, draft, current, chosen[0]))
        elif self._take:
            self._take_file(store, draft, chosen[0])
        for conflict in chosen:
            _remove(draft, conflict)

        now = draft.find(id) if is_memory else None
        memory = fields.memory_in(now, store.label)
        verb = "forget" if now and now.archived else "update"
        draft.describe(f"{verb}: {memory.name if memory else id}", id if is_memory else None)
        resolved = [found.revision for found in chosen]
        return ResolveResult(id=id, resolved=resolved, memory=memory, warnings=warnings)

    def foreseen(self, store: Store, conflict: Conflict) -> Version:
        """What taking the other side would make of the memory now. It raises as that would."""
        return self._taken(store, Draft(store.tree, ""), store.find(conflict.id), conflict)

    def _rewritten(
        self, store: Store, current: Version | None, chosen: list[Conflict], body: str
    ) -> Version:
        if current is None:
            raise not_found(self._id)
        memory = fields.load(current, store.label)[1]
        if current.archived:
            raise reads.forgotten(memory)
        if len(chosen) == 1 and (dispute := self._dispute(store, chosen[0])):
            body = arguments.body("body", settlement.with_new_body(dispute, memory.body, body))
        new = edits.changed(current, {"body": body})
        return current if new == current else edits.stamped(new)

    def _taken(
        self, store: Store, draft: Draft, current: Version | None, conflict: Conflict
    ) -> Version:
        """The memory with the record's side of the dispute, and all else as it is now."""
        note = records.read_note(draft.read(records.note_path(conflict.path) or conflict.path))
        other = records.other_side(conflict.id, draft.read(conflict.path) or b"", note)
        if FORGOTTEN in conflict.fields:
            side = fields.memory_in(other)
            forgotten = current and current.archived
            reason = side.retired_reason if side else None
            return current if current and forgotten else edits.retired(current or other, reason)
        fields.load(other)
        if current is None:
            raise NotFoundError(
                f"The file of {self._id} was deleted after this conflict arose. Restore the "
                "memory first, or keep the current side.",
                id=self._id,
            )
        dispute = self._dispute(store, conflict)
        if dispute is None or not (WHOLE_FILE in note.disputed or fields.memory_in(dispute.stood)):
            base = reads.version_at(store, current, conflict.base or "")
            dispute = Dispute(note.disputed, other, base, current)
        new, overtaken = settlement.with_other_side(dispute, current)
        if overtaken and (memory := fields.memory_in(current, store.label)):
            raise ConflictError(
                f"What is disputed in {self._id} was changed again since ({', '.join(overtaken)}), "
                "and taking the other side would undo that. Nothing was changed. Update the "
                "memory to what is right, then keep the current side.",
                memory=memory,
                fields=overtaken,
            )
        return edits.stamped(new)

    def _take_file(self, store: Store, draft: Draft, conflict: Conflict) -> None:
        dispute, other = self._dispute(store, conflict), draft.read(conflict.path)
        if dispute and draft.read(self._id) not in (dispute.stood.data, other):
            raise ConflictError(
                f"{self._id} was changed again since, and taking the other side would undo that. "
                f"Nothing was changed. Copy into it what you need of {conflict.path}, then keep "
                "the current side.",
                fields=[WHOLE_FILE],
            )
        draft.put(self._id, other)

"""Update or delete a memory that exists."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from msgspec.structs import replace

from herdbook.model import arguments, fields, layout, table
from herdbook.model.errors import ConflictError, InvalidError
from herdbook.model.fields import Version
from herdbook.model.memory import MAX_REASON, Memory, Summary
from herdbook.model.merge import FORGOTTEN, merge
from herdbook.model.results import DeleteResult, UpdateResult
from herdbook.operations import (
    edits,
    evidence,
    proposing,
    reads,
    recording,
    resolution,
    routing,
)
from herdbook.operations.caller import Caller
from herdbook.operations.open_vaults import IndexedStore, not_found
from herdbook.operations.requests import Past
from herdbook.operations.senders import Attempt, Implied
from herdbook.operations.write_path import R, Step
from herdbook.store.base import Store
from herdbook.store.conflicts import open_conflicts
from herdbook.store.draft import Draft

_UNCHECKED = "`strict` checked nothing, as there was no base. Pass the `base_revision` you read."
_RESENT = (
    "This update was applied before, so nothing was changed. To make it a second time, give it a "
    "new `request_id`."
)


class _Change(Step[R]):
    """A change to a memory that exists."""

    def __init__(self, id: str, base_revision: str | None, resolve: Sequence[str]) -> None:
        self._id = arguments.memory_id("id", id)
        self._base = (
            None if base_revision is None else arguments.revision("base_revision", base_revision)
        )
        self._resolve = arguments.revisions("resolve", resolve)

    def reviewed(self) -> tuple[str | None, str | None]:
        return self._id, self._base

    def prepare(self, caller: Caller) -> IndexedStore[Store]:
        indexed, self._id = proposing.locate(caller, self._id, self._base)
        self._sender = caller.sender
        if self._base:
            reads.look_ahead(indexed.store, self._id, self._base)
        return indexed

    def _current(self, store: Store, draft: Draft) -> tuple[Version, Memory]:
        current = draft.find(self._id)
        if current is None:
            raise not_found(self._id)
        store.keep(current)
        return current, fields.load(current, store.label)[1]

    def _moved_on(self, base: Version | None, memory: Memory) -> ConflictError:
        if base is None:
            return refusal(f"{self._base} is no known revision of {memory.id}.", memory, [])
        moved = list(edits.differences(fields.load(base)[1], memory))
        return refusal(f"{memory.id} has changed since you read it.", memory, moved)


class MergedEdit(_Change[UpdateResult]):
    """A new version that is made from a base, and merged with what happened since."""

    answer = UpdateResult
    _strict = False

    @abstractmethod
    def _revised(self, store: Store, draft: Draft, base: Version, current: Version) -> UpdateResult:
        """Make the new version, by `_merged`, and `_put` it."""

    def recall(self, past: Past) -> UpdateResult:
        before, after = past.versions(self._id)
        return outcome(past.store, before, after, merged=self._base not in (None, before.revision))

    def apply(self, indexed: IndexedStore[Store], draft: Draft) -> UpdateResult:
        store = indexed.store
        current, before = self._current(store, draft)
        stale = self._base not in (None, current.revision)
        if current.archived:
            if not stale:
                raise reads.forgotten(before)
            raise ConflictError(
                f"{before.id} was forgotten after you read it. Nothing was changed. If it still "
                "holds, write it as a new memory.",
                memory=before,
                fields=[FORGOTTEN],
            )
        base = reads.version_at(store, current, self._base or current.revision)
        if base is None or (stale and self._strict):
            raise self._moved_on(base, before)
        return self._revised(store, draft, edits.revived(base) if base.archived else base, current)

    def _merged(self, store: Store, base: Version, current: Version, incoming: Version) -> Version:
        before, merged = fields.load(current, store.label)[1], merge(base, current, incoming)
        if merged.disputed or merged.version is None:
            raise _contradicted(before, merged.disputed)
        _check_growth(before, fields.load(merged.version)[1])
        return merged.version

    def _put(
        self, store: Store, draft: Draft, current: Version, new: Version, resolve: Sequence[str]
    ) -> UpdateResult:
        new = current if new == current else edits.stamped(new, current)
        draft.replace(current, new)
        resolution.close(store, draft, self._id, resolve)
        result = outcome(store, current, new, merged=self._base not in (None, current.revision))
        if result.changed or resolve:
            draft.describe(f"update: {result.memory.name}", self._id)
        return result


class Update(MergedEdit):
    goes_with_others = True
    _may_be_empty = False

    def __init__(
        self,
        id: str,
        *,
        append: str | None = None,
        add_tags: Sequence[str] = (),
        remove_tags: Sequence[str] = (),
        base_revision: str | None = None,
        strict: bool = False,
        resolve: Sequence[str] = (),
        still_true: bool = False,
        branch: bool | None = None,
        **given: object,
    ) -> None:
        super().__init__(id, base_revision, resolve)
        self._values = table.checked(given)
        self._append = None if append is None else arguments.body("append", append)
        self._add_tags = arguments.tags("add_tags", add_tags)
        self._remove_tags = arguments.tags("remove_tags", remove_tags)
        self._strict = arguments.flag("strict", strict)
        self._still_true = arguments.flag("still_true", still_true)
        self._branch = None if branch is None else arguments.flag("branch", branch)
        self._recording = recording.Recording()
        self.rechecks = "evidence" in self._values or self._still_true
        of_code = [(self._still_true, self._branch)] * (self._still_true or branch is not None)
        parts = (self._values, self._append, self._add_tags, self._remove_tags, self._resolve)
        if not (any(parts) or of_code or self._may_be_empty):
            raise InvalidError("There is nothing to change. Give a field, `append` or `resolve`.")
        self._implied = Implied()
        additions = (self._append, self._add_tags, self._remove_tags, self._resolve)
        self.asked = ("update", self._id, self._base, self._strict, {**self._values}, additions)
        self.asked += tuple(of_code)

    def prepare(self, caller: Caller) -> IndexedStore[Store]:
        if "profile" in self._values:
            self._values["profile"] = caller.profile_to_write(self._values["profile"] or "global")
        indexed = super().prepare(caller)
        moved = "profile" in self._values and not caller.is_project(self._values["profile"])
        if moved and indexed.store.label == "project":
            raise InvalidError(routing.ONLY_THIS_PROJECT)
        if self._base is None:
            self._implied = caller.sender.implied(
                self._id, self._values, appends=bool(self._append), strict=self._strict
            )
            self._base = self._implied.base
        if self._values.get("evidence") or self._values.get("supersedes"):
            old = self._admitted(caller, indexed)
            evidence.admit(caller, self._values, shared=indexed.store.label == "project", old=old)
        self._recording = self._record(caller, indexed)
        return indexed

    def _admitted(self, caller: Caller, indexed: IndexedStore[Store]) -> Memory | None:
        """With the base's items too. Respelled, one that was removed since would pass for new."""
        seen = self._seen(caller, indexed)
        base = reads.version_at(indexed.store, seen, self._base) if seen and self._base else None
        now, was = fields.memory_in(seen), fields.memory_in(base)
        if not (now and was):
            return now
        return replace(
            now, evidence=now.evidence + was.evidence, supersedes=now.supersedes + was.supersedes
        )

    def _seen(self, caller: Caller, indexed: IndexedStore[Store]) -> Version | None:
        return proposing.seen(caller, indexed.store, self._id, self._base)[0]

    def _record(self, caller: Caller, indexed: IndexedStore[Store]) -> recording.Recording:
        touches = self._append or self._values.keys() & {"name", "description", "body", "evidence"}
        is_asked = self._still_true or self._branch is not None
        version = self._seen(caller, indexed) if touches or is_asked else None
        # Most have no receipt, and need not be parsed for that.
        if (
            version
            and (is_asked or "evidence" in self._values or b"evidence" in version.data.lower())
            and (memory := fields.memory_in(version))
        ):
            memory = replace(memory, profile=self._values.get("profile", memory.profile))
            checkout = caller.checkout if caller.is_here(indexed, memory) else None
            return recording.for_update(
                checkout,
                version,
                self._values,
                self._append,
                still_true=self._still_true,
                branch=self._branch,
            )
        return recording.Recording()

    def _revised(self, store: Store, draft: Draft, base: Version, current: Version) -> UpdateResult:
        before = fields.load(current, store.label)[1]
        if self._implied.objection:
            raise refusal(self._implied.objection, before, self._implied.disputed)
        base = self._as_listed(store, base, current)
        values, append, resolve = dict(self._values), self._append, self._resolve
        attempt = Attempt(
            store=store,
            draft=draft,
            id=self._id,
            current=current,
            current_body=before.body,
            base=self._base,
            base_body=fields.load(base)[1].body,
            body=values.get("body"),
            append=append,
            redo=partial(self._body_from, base),
        )
        if resolve or attempt.append_stands or attempt.body is not None:
            draft.needs_published(self._id)
        # Only text can be doubled. A resend's other parts are applied, or refused, like any.
        resent = not (self._strict or draft.request) and self._sender.resends(attempt)
        if resent:
            values.pop("body", None)
            still_open = {conflict.revision for conflict in open_conflicts(store, self._id)}
            append, resolve = None, [revision for revision in resolve if revision in still_open]
        merged = self._merged(store, base, current, edits.changed(base, values))
        memory = fields.load(merged)[1]
        added = edits.additions(memory, append, self._add_tags, self._remove_tags)
        new = edits.changed(merged, added)
        idle = new == current and not (resolve or resent)
        if unmet := _unmet(values, fields.load(base)[1], memory, idle=idle):
            raise _contradicted(before, unmet)
        result = self._put(store, draft, current, self._recording.onto(new), resolve)
        if (result.changed or resolve) and not resent:
            self._sender.sends(attempt, draft.find(self._id) or current)
        warnings = [_UNCHECKED] * (self._strict and self._base is None)
        warnings += self._recording.warnings
        warnings += [_RESENT] * (resent and not result.changed and not resolve)
        return replace(result, warnings=[*result.warnings, *warnings]) if warnings else result

    def _as_listed(self, store: Store, base: Version, current: Version) -> Version:
        """The base, with the values that a later list showed for the fields that are given."""
        given = self._values.keys() - {"body"}
        if not given or self._implied.listed in (None, self._base):
            return base
        listed = reads.version_at(store, current, self._implied.listed or "")
        if listed is None:
            raise self._moved_on(base, fields.load(current, store.label)[1])
        return edits.changed(base, {key: getattr(fields.load(listed)[1], key) for key in given})

    def _body_from(self, base: Version, other: Version) -> str | None:
        """The body that this update would have made if `other` had been current."""
        base = base if self._base else other
        text = {key: value for key, value in self._values.items() if key == "body"}
        merged = merge(base, other, edits.changed(base, text))
        if merged.disputed or merged.version is None:
            return None
        return "\n".join(filter(None, (fields.load(merged.version)[1].body, self._append)))


class Respell(Update):
    """Put receipts in the place of others that mean the same."""

    def __init__(self, memory: Summary, fixes: Mapping[str, str]) -> None:
        evidence = [fixes.get(text, text) for text in memory.evidence]
        super().__init__(memory.id, evidence=evidence, base_revision=memory.revision)
        self._fixes = fixes

    def _record(self, caller: Caller, indexed: IndexedStore[Store]) -> recording.Recording:
        version = indexed.store.find(self._id)
        return recording.carried(version, self._fixes) if version else recording.Recording()


class Modify(Update):
    """One round of `Vault.modify`. The call is the same whatever each round works out."""

    _may_be_empty = True

    def __init__(self, asked_id: str, seen: Memory, changes: Mapping[str, Any] | None) -> None:
        if not isinstance(changes, Mapping | None):
            raise InvalidError(
                "`change` must return a dict of fields, such as {'body': '2'}, or None.",
                field="change",
            )
        if own := sorted({"id", "base_revision", "strict"} & set(changes or ())):
            raise InvalidError(f"`modify` sets `{own[0]}` itself. Leave it out.", field="change")
        given: dict[str, Any] = {str(key): value for key, value in (changes or {}).items()}
        super().__init__(seen.id, **given, base_revision=seen.revision, strict=True)
        self.asked = ("modify", asked_id)


def _unmet(values: Mapping[str, Any], base: Memory, merged: Memory, *, idle: bool) -> list[str]:
    """The given fields that the merge passed over, as they say what the base did.

    A body or a list with others' additions still holds what was given, unless the call is `idle`:
    then taking those out is all that it can have meant.
    """
    unmet = []
    for key, value in values.items():
        now = getattr(merged, key)
        if value == getattr(base, key) and value != now:
            parts = (value.split("\n"), now.split("\n")) if key == "body" else (value, now)
            if not isinstance(parts[0], list) or idle or not set(parts[0]) <= set(parts[1]):
                unmet.append(key)
    return unmet


def _contradicted(memory: Memory, disputed: Sequence[str]) -> ConflictError:
    why = f"Someone else changed the same part of {memory.id}: {', '.join(disputed)}."
    return refusal(why, memory, disputed)


def refusal(why: str, memory: Memory, disputed: Sequence[str]) -> ConflictError:
    return ConflictError(
        f"{why} Nothing was changed. Look at the current memory; if your change still holds, "
        f"make it to that one and pass base_revision {memory.revision}.",
        memory=memory,
        fields=list(disputed),
    )


def outcome(store: Store, old: Version, new: Version, *, merged: bool) -> UpdateResult:
    removed, warnings = edits.removal(old, new)
    return UpdateResult(
        memory=fields.load(new, store.label)[1],
        merged=merged,
        changed=new != old,
        removed_lines=removed,
        previous_revision=old.revision,
        warnings=warnings,
    )


def _check_growth(before: Memory, after: Memory) -> None:
    """A merge must not pass the limits either, though a file that is past them may stay so."""
    keys = ("body", *table.LISTS)
    grown = [key for key in keys if len(getattr(after, key)) > len(getattr(before, key))]
    table.checked({key: getattr(after, key) for key in grown})


class Delete(_Change[DeleteResult]):
    answer = DeleteResult
    goes_with_others = True

    def __init__(
        self,
        id: str,
        *,
        reason: str | None = None,
        base_revision: str | None = None,
        resolve: Sequence[str] = (),
    ) -> None:
        super().__init__(id, base_revision, resolve)
        self._reason = arguments.optional("reason", reason, MAX_REASON)
        self.asked = ("delete", self._id, self._base, self._reason, self._resolve)

    def prepare(self, caller: Caller) -> IndexedStore[Store]:
        indexed = super().prepare(caller)
        self._base = self._base or caller.sender.implied_for_delete(self._id)
        return indexed

    def recall(self, past: Past) -> DeleteResult:
        before = past.versions(self._id)[0]
        id = layout.id_at(before.path) or self._id
        return DeleteResult(id=id, previous_revision=before.revision)

    def apply(self, indexed: IndexedStore[Store], draft: Draft) -> DeleteResult:
        store = indexed.store
        draft.needs_published(self._id)
        current = draft.find(self._id)
        if current is None:
            raise not_found(self._id)
        store.keep(current)
        if self._base not in (None, current.revision) and not current.archived:
            memory = fields.load(current, store.label)[1]
            raise self._moved_on(reads.version_at(store, current, self._base or ""), memory)
        draft.replace(
            current, current if current.archived else edits.retired(current, self._reason)
        )
        resolution.close(store, draft, self._id, self._resolve)
        if self._resolve or not current.archived:
            named = fields.memory_in(current)
            draft.describe(f"forget: {named.name if named else self._id}", self._id)
        return DeleteResult(
            id=self._id,
            previous_revision=current.revision,
            warnings=[f"{self._id} was forgotten already."] * current.archived,
        )

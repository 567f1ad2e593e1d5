"""Write, update and delete."""

from abc import abstractmethod
from collections.abc import Sequence
from contextlib import suppress

from msgspec.structs import replace

from herdbook.model import arguments, fields
from herdbook.model.errors import ConflictError, InvalidError
from herdbook.model.fields import Version
from herdbook.model.memory import MAX_REASON, Memory, fingerprint, mint_id
from herdbook.model.merge import FORGOTTEN, merge
from herdbook.model.results import DeleteResult, UpdateResult, WriteResult
from herdbook.operations import edits, evidence, reads, routing, searching, settling
from herdbook.operations.actor import Actor
from herdbook.operations.book import Book, Home, not_found
from herdbook.operations.write_path import R, Step
from herdbook.search.index import Sight
from herdbook.search.queries import Filter
from herdbook.store.base import Store
from herdbook.store.draft import Draft


class Write(Step[WriteResult]):
    def __init__(self, *, share: bool = False, **given: object) -> None:
        self._share = arguments.flag("share", share)
        self._values = arguments.memory_fields(given)
        self._warnings: list[str] = []

    def prepare(self, actor: Actor) -> Book[Store]:
        asked = self._values.get("profile")
        profile = self._values["profile"] = actor.profile_to_write(asked)
        ours = asked is None or actor.is_project(profile)
        place = routing.destination(
            actor, profile, self._values["type"], ours=ours, share=self._share
        )
        if asked is None and profile is None and isinstance(place, Home):
            self._warnings.append("No project was detected here, so this memory is global.")
        evidence.admit(actor, self._values, shared=not isinstance(place, Home))
        book: Book[Store] = place.ensure()
        self._id = mint_id()
        nearby = Filter((None, *(actor.profiles_to_read(profile) or ())))
        self._nearby = [
            (b, nearby if b.store.label != "project" else Filter()) for b in actor.books()
        ]
        if book.index.scan_is_due:
            book.index.look_ahead()  # Now, so that no scan happens under the lock.
        return book

    def apply(self, book: Book[Store], draft: Draft) -> WriteResult:
        version = edits.created(self._id, self._values, draft.author)
        memory = fields.load(version, book.store.label)[1]
        said = fingerprint(memory)
        if twin := self._twin(book, draft, said):
            version, memory = twin, fields.load(twin, book.store.label)[1]
        else:
            draft.describe(f"remember: {memory.name}", memory.id)
            draft.created[said] = memory.id
        # A twin is put too: if it is a hand edit, the reply promises that it is committed.
        draft.replace(None, version)
        return WriteResult(memory=memory, created=not twin, similar=[], warnings=self._warnings)

    def finish(self, book: Book[Store], result: WriteResult) -> WriteResult:
        similar = []
        for other, nearby in self._nearby:
            sees: Sight = "cached" if other is book else "files"
            similar += searching.similar_to(other, result.memory, nearby, sees)
        return replace(result, similar=similar)

    def _twin(self, book: Book[Store], draft: Draft, said: str) -> Version | None:
        """A live memory that says the same. Under the lock, two retries cannot both miss it."""
        for id in filter(None, (*book.index.twins(said), draft.created.get(said))):
            with suppress(InvalidError):
                found = draft.find(id)
                live = found and not found.archived
                if found and live and fingerprint(fields.load(found)[1]) == said:
                    return found
        return None


class _Change(Step[R]):
    """A change to a memory that exists."""

    def __init__(self, id: str, base_revision: str | None, resolve: Sequence[str]) -> None:
        self._id = arguments.memory_id("id", id)
        self._base = (
            None if base_revision is None else arguments.revision("base_revision", base_revision)
        )
        self._resolve = arguments.revisions("resolve", resolve)

    def prepare(self, actor: Actor) -> Book[Store]:
        book, self._id = actor.locate(self._id)
        return book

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


class Revision(_Change[UpdateResult]):
    """A new version that is made from a base, and merged with what happened since."""

    _strict = False

    @abstractmethod
    def _incoming(self, base: Version) -> Version: ...

    def _finished(self, merged: Version) -> Version:
        return merged

    def apply(self, book: Book[Store], draft: Draft) -> UpdateResult:
        store = book.store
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

        base = edits.revived(base) if base.archived else base
        merged = merge(base, current, self._incoming(base))
        if merged.disputed or merged.version is None:
            why = (
                f"Someone else changed the same part of {before.id}: {', '.join(merged.disputed)}."
            )
            raise refusal(why, before, merged.disputed)
        _check_growth(before, fields.load(merged.version)[1])
        new = self._finished(merged.version)
        new = current if new == current else edits.stamped(new)
        draft.replace(current, new)
        settling.close(store, draft, before.id, self._resolve)
        result = outcome(store, current, new, merged=stale)
        if result.changed or self._resolve:
            draft.describe(f"update: {result.memory.name}", before.id)
        return result


class Update(Revision):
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
        **given: object,
    ) -> None:
        super().__init__(id, base_revision, resolve)
        self._values = arguments.memory_fields(given)
        self._append = None if append is None else arguments.body("append", append)
        self._add_tags = arguments.tags("add_tags", add_tags)
        self._remove_tags = arguments.tags("remove_tags", remove_tags)
        self._strict = arguments.flag("strict", strict)
        self.rechecks = "evidence" in self._values
        if not any((self._values, self._append, self._add_tags, self._remove_tags, self._resolve)):
            raise InvalidError("There is nothing to change. Give a field, `append` or `resolve`.")

    def prepare(self, actor: Actor) -> Book[Store]:
        if "profile" in self._values:
            self._values["profile"] = actor.profile_to_write(self._values["profile"] or "global")
        book = super().prepare(actor)
        moved = "profile" in self._values and not actor.is_project(self._values["profile"])
        if moved and book.store.label == "project":
            raise InvalidError(routing.ONLY_THIS_PROJECT)
        evidence.admit_change(actor, book, self._values, self._id)
        return book

    def _incoming(self, base: Version) -> Version:
        return edits.changed(base, self._values)

    def _finished(self, merged: Version) -> Version:
        memory = fields.load(merged)[1]
        added = edits.additions(memory, self._append, self._add_tags, self._remove_tags)
        return edits.changed(merged, added)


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
    keys = ("body", "tags", "evidence", "supersedes")
    grown = [key for key in keys if len(getattr(after, key)) > len(getattr(before, key))]
    arguments.memory_fields({key: getattr(after, key) for key in grown})


class Delete(_Change[DeleteResult]):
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

    def apply(self, book: Book[Store], draft: Draft) -> DeleteResult:
        store = book.store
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
        settling.close(store, draft, self._id, self._resolve)
        if self._resolve or not current.archived:
            named = fields.memory_in(current)
            draft.describe(f"forget: {named.name if named else self._id}", self._id)
        return DeleteResult(
            id=self._id,
            previous_revision=current.revision,
            warnings=[f"{self._id} was forgotten already."] * current.archived,
        )

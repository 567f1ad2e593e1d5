"""Write, update and delete."""

from abc import abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from herdbook.model import arguments, fields
from herdbook.model.errors import ConflictError, InvalidError
from herdbook.model.fields import Version
from herdbook.model.memory import MAX_REASON, Memory, fingerprint, mint_id
from herdbook.model.merge import FORGOTTEN, merge
from herdbook.model.merge_body import line_changes
from herdbook.model.results import DeleteResult, UpdateResult, WriteResult
from herdbook.model.text import counted
from herdbook.operations import edits, reads, searching, settling
from herdbook.operations.actor import Actor
from herdbook.operations.book import Book, locate, not_found
from herdbook.operations.evidence import Evidence
from herdbook.operations.steps import R, Step
from herdbook.search import queries
from herdbook.search.index import Sight
from herdbook.search.queries import Filter
from herdbook.store.base import Store
from herdbook.store.draft import Draft


def _full_ids(actor: Actor, values: dict[str, Any]) -> None:
    if values.get("supersedes"):
        books = actor.books()
        values["supersedes"] = fields.unique(locate(books, id)[1] for id in values["supersedes"])


class Write(Step[WriteResult]):
    def __init__(self, *, share: bool = False, **given: object) -> None:
        self._share = arguments.flag("share", share)
        self._values = arguments.memory_fields(given)
        self._warnings: list[str] = []

    def prepare(self, actor: Actor) -> Book[Store]:
        asked = self._values.get("profile")
        profile = self._values["profile"] = actor.profile_to_write(asked)
        shared = actor.require_shared() if self._share else actor.shared()
        ours = asked is None or actor.is_project(profile)
        if self._share and not ours:
            raise InvalidError("A shared memory belongs to this project. Leave out `profile`.")
        if (
            shared
            and not self._share
            and not (ours and shared.store.config().write_to == "project")
        ):
            shared = None
        if asked is None and profile is None and not shared:
            self._warnings.append("No project was detected here, so this memory is global.")
        _full_ids(actor, self._values)
        book = shared or actor.home.route(profile, self._values["type"]).ensure()
        self._evidence = Evidence(actor, book, self._values)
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
        warnings = [*result.warnings, *self._evidence.warnings(result.memory)]
        return replace(result, similar=similar, warnings=warnings)

    def _twin(self, book: Book[Store], draft: Draft, said: str) -> Version | None:
        """A live memory that says the same. Under the lock, two retries cannot both miss it."""
        ids = book.index.read(lambda db: queries.twins(db, said), sees="commits")
        for id in filter(None, (*ids, draft.created.get(said))):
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
        book, self._id = locate(actor.books(), self._id)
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
        if not any((self._values, self._append, self._add_tags, self._remove_tags, self._resolve)):
            raise InvalidError("There is nothing to change. Give a field, `append` or `resolve`.")

    def prepare(self, actor: Actor) -> Book[Store]:
        if "profile" in self._values:
            self._values["profile"] = actor.profile_to_write(self._values["profile"] or "global")
        book = super().prepare(actor)
        moved = "profile" in self._values and not actor.is_project(self._values["profile"])
        if moved and book.store.label == "project":
            raise InvalidError(
                "A memory in the project's vault belongs to this project. Write it anew with that "
                "profile, and forget this one."
            )
        self._check_route(actor, book)
        _full_ids(actor, self._values)
        if self._id in self._values.get("supersedes", ()):
            raise InvalidError("A memory cannot supersede itself. Name the older one.")
        self._evidence = Evidence(actor, book, self._values, self._id)
        return book

    def finish(self, book: Book[Store], result: UpdateResult) -> UpdateResult:
        return replace(result, warnings=[*result.warnings, *self._evidence.warnings(result.memory)])

    def _check_route(self, actor: Actor, book: Book[Store]) -> None:
        """A change must not leave a personal memory in a team's vault, or the reverse."""
        rescoped = not self._values.keys().isdisjoint(("profile", "type"))
        mapped = rescoped and book.store.label != "project" and len(actor.home.all()) > 1
        if mapped and (current := book.store.find(self._id)):
            was = fields.load(current)[1]
            now = (self._values.get("profile", was.profile), self._values.get("type", was.type))
            target = actor.home.route(*now).root
            if target not in (book.store.root, actor.home.route(was.profile, was.type).root):
                raise InvalidError(
                    f"With that profile and type it belongs in the vault at {target}. Write it "
                    "anew, and forget this one."
                )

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
    before, after = (fields.load(version, store.label)[1] for version in (old, new))
    removed, _ = line_changes(before.body, after.body)
    notice = (
        f"This removed {counted(removed, 'line')}. Revision {before.revision} has the text as it "
        "was: read or restore it. To add text, use append."
    )
    return UpdateResult(
        memory=after,
        merged=merged,
        changed=new != old,
        removed_lines=removed,
        previous_revision=before.revision,
        warnings=[notice] * bool(removed),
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
        current, memory = self._current(store, draft)
        if self._base not in (None, current.revision) and not current.archived:
            raise self._moved_on(reads.version_at(store, current, self._base or ""), memory)
        draft.replace(
            current, current if current.archived else edits.retired(current, self._reason)
        )
        settling.close(store, draft, memory.id, self._resolve)
        if self._resolve or not current.archived:
            draft.describe(f"forget: {memory.name}", memory.id)
        return DeleteResult(
            id=memory.id,
            previous_revision=memory.revision,
            warnings=[f"{memory.id} was forgotten already."] * current.archived,
        )

"""Forget the memories that match a filter."""

from dataclasses import asdict, dataclass

from herdbook.model import arguments, fields
from herdbook.model.errors import InvalidError
from herdbook.model.memory import MAX_NAME, Summary, summary_of
from herdbook.model.results import ChangeResult
from herdbook.model.text import folded
from herdbook.operations import writes
from herdbook.operations.actor import Actor
from herdbook.operations.book import Book
from herdbook.operations.collection import Answers, Wanted, ask
from herdbook.operations.requests import Past
from herdbook.operations.write_path import Step
from herdbook.search import queries
from herdbook.store.base import Store
from herdbook.store.draft import Draft


class Forgotten(ChangeResult, frozen=True, kw_only=True, omit_defaults=True):
    """The versions that were forgotten, or with `dry_run` would be."""

    memories: list[Summary]
    dry_run: bool


@dataclass(frozen=True, slots=True)
class Selection:
    wanted: Wanted
    by: str | None = None
    before: str | None = None
    expired: bool = False

    def among(self, actor: Actor) -> Answers[list[Summary]]:
        by = arguments.optional("by", self.by, MAX_NAME)
        before = arguments.past("before", self.before)
        wanted = self.wanted
        profile = (wanted.profile or "").strip().lower() not in ("", "all")
        if not any((wanted.type, wanted.tags, profile, by, before, self.expired)):
            raise InvalidError(
                "That would forget everything. Add --tags, --type, --by, --before or --expired."
            )

        def matches(memory: Summary) -> bool:
            changed = memory.updated_at or memory.created_at
            return (
                (not by or folded(by) == folded(memory.author or ""))
                and (not before or (changed is not None and changed < before))
                and (not self.expired or "expired" in memory.marks)
            )

        return ask(
            actor, wanted, lambda db, only: [m for m, _ in queries.rows(db, only) if matches(m)]
        )


class Listed(writes.Delete):
    """Forgets the very version that was listed, in the vault where it was."""

    def __init__(self, book: Book[Store], memory: Summary, reason: str | None) -> None:
        super().__init__(memory.id, reason=reason, base_revision=memory.revision)
        self._book = book

    def prepare(self, actor: Actor) -> Book[Store]:
        return self._book


class AllListed(Step[Forgotten]):
    """One vault's share of a selection."""

    answer = Forgotten

    def __init__(
        self, book: Book[Store], memories: list[Summary], selection: Selection, reason: str | None
    ) -> None:
        self._book, self._memories = book, memories
        self._steps = [Listed(book, memory, reason) for memory in memories]
        self.asked = ("forget", asdict(selection), reason)

    def books(self, actor: Actor) -> list[Book[Store]]:
        return [self._book]

    def prepare(self, actor: Actor) -> Book[Store]:
        return self._book

    def apply(self, book: Book[Store], draft: Draft) -> Forgotten:
        warnings = [text for step in self._steps for text in step.apply(book, draft).warnings]
        return Forgotten(memories=self._memories, dry_run=False, warnings=warnings)

    def recall(self, past: Past) -> Forgotten:
        gone = (fields.memory_in(touch.before, past.store.label) for touch in past.touches)
        return Forgotten(memories=[summary_of(memory) for memory in gone if memory], dry_run=False)

"""Forget the memories that match a filter."""

from dataclasses import asdict, dataclass

from herdbook.model import arguments, fields
from herdbook.model.errors import InvalidError
from herdbook.model.memory import MAX_NAME, Summary, summary_of
from herdbook.model.results import ChangeResult
from herdbook.model.text import folded
from herdbook.operations import updates
from herdbook.operations.caller import Caller
from herdbook.operations.collection import Answers, AskedFilter, ask
from herdbook.operations.open_vaults import IndexedStore
from herdbook.operations.requests import Past
from herdbook.operations.write_path import Step
from herdbook.search import queries
from herdbook.store.base import Store
from herdbook.store.draft import Draft
from herdbook.system import progress


class Forgotten(ChangeResult, frozen=True, kw_only=True, omit_defaults=True):
    """The versions that were forgotten, or with `dry_run` would be."""

    memories: list[Summary]
    dry_run: bool


@dataclass(frozen=True, slots=True)
class Selection:
    wanted: AskedFilter
    by: str | None = None
    before: str | None = None
    expired: bool = False

    def among(self, caller: Caller) -> Answers[list[Summary]]:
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
            caller, wanted, lambda db, only: [m for m, _ in queries.rows(db, only) if matches(m)]
        )


class Listed(updates.Delete):
    """Forgets the very version that was listed, in the vault where it was."""

    def __init__(self, indexed: IndexedStore[Store], memory: Summary, reason: str | None) -> None:
        super().__init__(memory.id, reason=reason, base_revision=memory.revision)
        self._indexed = indexed

    def prepare(self, caller: Caller) -> IndexedStore[Store]:
        return self._indexed


class AllListed(Step[Forgotten]):
    """One vault's share of a selection."""

    answer = Forgotten

    def __init__(
        self,
        indexed: IndexedStore[Store],
        memories: list[Summary],
        selection: Selection,
        reason: str | None,
    ) -> None:
        self._indexed, self._memories = indexed, memories
        self._steps = [Listed(indexed, memory, reason) for memory in memories]
        self.asked = ("forget", asdict(selection), reason)

    def stores(self, caller: Caller) -> list[IndexedStore[Store]]:
        return [self._indexed]

    def prepare(self, caller: Caller) -> IndexedStore[Store]:
        return self._indexed

    def apply(self, indexed: IndexedStore[Store], draft: Draft) -> Forgotten:
        steps = progress.over("Forgetting", self._steps)
        warnings = [text for step in steps for text in step.apply(indexed, draft).warnings]
        return Forgotten(memories=self._memories, dry_run=False, warnings=warnings)

    def recall(self, past: Past) -> Forgotten:
        gone = (fields.memory_in(touch.before, past.store.label) for touch in past.touches)
        return Forgotten(memories=[summary_of(memory) for memory in gone if memory], dry_run=False)

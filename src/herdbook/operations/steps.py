"""Run changes: find their vault, apply them to one draft under the lock, and publish it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Generic, TypeVar

from msgspec.structs import replace

from herdbook.model.errors import ConflictError, HerdbookError, InvalidError
from herdbook.model.results import ChangeResult, UpdateResult
from herdbook.model.text import counted
from herdbook.operations.actor import Actor
from herdbook.operations.book import Book
from herdbook.store import activity
from herdbook.store.base import Store
from herdbook.store.draft import Draft
from herdbook.store.standalone import StandaloneStore
from herdbook.sync import state as sync_state

R = TypeVar("R", bound=ChangeResult)


class Step(ABC, Generic[R]):
    """One change. Making it checks its arguments, and touches nothing."""

    @abstractmethod
    def prepare(self, actor: Actor) -> Book[Store]:
        """Do what needs no lock, and name the vault."""

    @abstractmethod
    def apply(self, book: Book[Store], draft: Draft) -> R:
        """Put the change in the draft. This may run again, on a fresh one."""

    def finish(self, book: Book[Store], result: R) -> R:
        """Add to the reply what others need not wait for."""
        return result


def run(actor: Actor, steps: Sequence[Step[R]]) -> list[R]:
    """Publish the steps as one commit, or raise and change nothing."""
    book, *others = {step.prepare(actor) for step in steps}
    if others:
        raise InvalidError(
            "A batch changes one vault, and this one would change the project's and the "
            "standalone one. Make it two batches."
        )
    store = book.store
    try:
        results = store.change(
            actor.author,
            lambda draft: [step.apply(book, draft) for step in steps],
            allow_secrets=actor.allow_secrets,
        )
    except ConflictError:
        activity.note(store.state, "refused")
        raise
    merged = (1 for one in results if isinstance(one, UpdateResult) and one.merged and one.changed)
    activity.note(store.state, "merged", merged)
    with suppress(HerdbookError, OSError):
        results = [step.finish(book, result) for step, result in zip(steps, results, strict=True)]
    stuck = _stuck(store) if isinstance(store, StandaloneStore) else None
    if stuck is None:
        return results
    notice, fields = stuck
    return [replace(result, warnings=[*result.warnings, notice], **fields) for result in results]


def _stuck(store: StandaloneStore) -> tuple[str, dict[str, Any]] | None:
    # The change is committed, so nothing here may turn the reply into a failure.
    with suppress(HerdbookError, OSError):
        if failure := sync_state.load(store.state).failure:
            unpushed = store.unpushed()
            notice = f"Saved here; {counted(unpushed, 'commit')} not pushed. {failure.message}"
            return notice, {"unpushed": unpushed, "sync_error": failure}
    return None

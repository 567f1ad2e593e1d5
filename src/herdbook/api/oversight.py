"""What the dashboard needs of a vault, and `Vault` lacks. None of it is public.

Looking counts as no read.
"""

import secrets
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, Generic, TypeVar

import msgspec

from herdbook.api import internal
from herdbook.api.logged import all_logged, operation
from herdbook.api.vault import Vault
from herdbook.model import arguments
from herdbook.model.errors import ConflictError, HerdbookError, NotFoundError
from herdbook.model.memory import Memory
from herdbook.model.results import ChangeResult, ClaimResult, UndoResult
from herdbook.operations import activity, browse, overview, rechecks, sides, work
from herdbook.operations.activity import UndoChosen, Wanted
from herdbook.operations.collection import AskedFilter
from herdbook.operations.confirmation import Confirm
from herdbook.operations.overseeing import Done, Overseer, TakeBack
from herdbook.operations.write_path import R, Step
from herdbook.sessions.folder import locate

T = TypeVar("T")
Data = dict[str, Any]

_MOST_PREVIEWED = 100


class _Kept(Generic[T]):
    """The latest few of what a page may ask for by a token."""

    def __init__(self, most: int, if_gone: str) -> None:
        self._items: dict[str, T] = {}
        self._most, self._if_gone = most, if_gone

    def add(self, item: T) -> str:
        self._items[token := secrets.token_hex(8)] = item
        if len(self._items) > self._most:
            del self._items[next(iter(self._items))]
        return token

    def get(self, token: object) -> T:
        if not isinstance(token, str) or token not in self._items:
            raise NotFoundError(self._if_gone)
        return self._items[token]


class Watch:
    """What a page asks for again and again. Only an answer that has news is logged."""

    def __init__(self, vault: Vault) -> None:
        self._run, self._of = vault._runtime.run, (vault._caller, locate(vault._folder or "."))

    async def whole(self) -> Data:
        """With each body whole, and the parts of each conflict."""

        def look() -> Data:
            found = overview.overview(*self._of, overview.WHOLE)
            for one in found["conflicts"]:
                with suppress(HerdbookError):  # The page says that it has none.
                    one["dispute"] = sides.dispute(self._of[0], one["id"], one["revision"])
            return found

        with operation("overview", self._of[0]):
            return await self._run(look)

    async def if_changed(self, mark: str | None = None) -> Data | None:
        """With only the start of each body. None if nothing has changed since `mark`."""
        if mark and mark == await self._run(overview.mark, *self._of):
            return None
        with operation("overview", self._of[0]):
            return await self._run(overview.overview, *self._of, overview.EXCERPT)

    async def reads(self, mark: str | None = None) -> Data | None:
        return await self._run(overview.reads_if_changed, self._of[0], mark)


@all_logged
class Oversight:
    def __init__(self, vault: Vault) -> None:
        self._vault, self._caller, self._run = vault, vault._caller, vault._runtime.run
        self._actions = _Kept[list[Done]](
            200, "This dashboard no longer knows that action. Undo it in Activity."
        )
        self._previews = _Kept[list[UndoChosen]](4, "That preview is too old. Open it again.")

    async def look_up(self, id: str) -> Memory:
        """The current version, even of a memory that was forgotten."""
        return await self._run(overview.memory, self._caller, id)

    async def look_for(
        self,
        query: str,
        *,
        type: str | None = None,
        profile: str = "all",
        tags: Sequence[str] = (),
        key_prefix: str | None = None,
        files: object = None,
        whole: bool = False,
    ) -> Data:
        wanted = AskedFilter(type, profile, tags, key_prefix)
        look = partial(browse.look_for, whole=arguments.flag("whole", whole))
        return await self._run(look, self._caller, query, wanted, files)

    async def about(self, files: object) -> Data:
        return await self._run(browse.about, self._caller, files)

    async def forgotten(self) -> list[Memory]:
        return await self._run(browse.forgotten, self._caller)

    async def choices(self, id: str, base_revision: str, given: Mapping[str, object]) -> Data:
        """The two ways to settle an edit that contradicts the current version."""
        return await self._run(sides.choices, self._caller, id, base_revision, given)

    async def dispute(self, id: str, revision: str) -> Data:
        return await self._run(sides.dispute, self._caller, id, revision)

    async def recheck(self, id: str) -> Data:
        return await self._run(rechecks.recheck, self._caller, id)

    async def confirm(self, id: str, seen: str, code: str) -> Data:
        """It is still true, of the revision that was `seen` and the `code` that `recheck` gave."""
        if (await self._run(rechecks.recheck, self._caller, id))["digest"] != code:
            raise ConflictError(
                "The code has changed again, so nothing was confirmed. Look at it again.", fields=[]
            )
        return await self._act(lambda vault: vault.update(id, still_true=True), id, seen)

    async def activity(
        self,
        author: object = None,
        profile: object = None,
        since: object = None,
        until: object = None,
        after: object = None,
    ) -> Data:
        wanted = Wanted.of(author, profile, since, until)
        return await self._run(activity.page, self._caller, wanted, after)

    async def authors(self) -> list[str]:
        return await self._run(activity.authors, self._caller)

    async def release(self, vault: str, profile: str | None, name: str, fence: int) -> ClaimResult:
        step = work.Evict(vault, profile, name, fence)
        return await self._vault._runtime.change(self._caller, step, None, Confirm())

    async def preview(
        self,
        commit: object = None,
        id: object = None,
        author: object = None,
        profile: object = None,
        since: object = None,
        until: object = None,
    ) -> Data:
        """What undoing one change would do, or all of an author's that Activity lists."""
        if commit is not None:
            steps = await self._run(activity.undo_of_one, self._caller, commit, id)
        else:
            wanted = Wanted.of(author, profile, since, until)
            steps = await self._run(activity.undo_of_all, self._caller, wanted)
        tried = [(step, await _change(self._vault, step)) for step in steps]
        would = [(id, *pair) for step in steps for id, pair in step.would.items()]
        first = would[:_MOST_PREVIEWED]
        undone = [change for _, result in tried for change in result.undone]
        skipped = [change for _, result in tried for change in result.skipped]
        plan = [step.as_previewed(result) for step, result in tried if result.undone]
        return {
            "plan": self._previews.add(plan),
            "changes": len(undone),
            "shared": sum(step.shared for step in steps),
            "reopens": sum(step.reopened for step in steps),
            "memories": await self._run(lambda: [activity.outcome(*one) for one in first]),
            "total": len(would),
            "skipped": skipped[:_MOST_PREVIEWED],
            "total_skipped": len(skipped),
        }

    async def undo(self, plan: str) -> Data:
        """Just what its preview showed."""
        steps = self._previews.get(plan)

        async def run(vault: Vault) -> UndoResult:
            results = await _each(vault, steps)
            return UndoResult(
                undone=[change for one in results for change in one.undone],
                skipped=[change for one in results for change in one.skipped],
                warnings=[warning for one in results for warning in one.warnings],
                dry_run=False,
            )

        return await self._act(run)

    async def take_back(self, action: str) -> ChangeResult:
        results = await _each(self._vault, [TakeBack(done) for done in self._actions.get(action)])
        return ChangeResult(warnings=[warning for one in results for warning in one.warnings])

    def reversible(self, change: Callable[..., Awaitable[Any]]) -> Callable[..., Awaitable[Data]]:
        """`change` takes a `Vault` first. Its result gains the `action` that `take_back` takes.

        With `seen`, it is refused unless the memory `id` is still at that revision.
        """

        async def run(*, seen: object = None, **given: object) -> Data:
            return await self._act(partial(change, **given), given.get("id"), seen)

        return run

    async def _act(
        self, change: Callable[[Vault], Awaitable[Any]], id: object = None, seen: object = None
    ) -> Data:
        person = Overseer(id, seen)
        result = await change(internal.sent_by(self._vault, person, None))
        action = self._actions.add(person.done) if person.done else None
        return dict(msgspec.to_builtins(result), action=action)


async def _change(vault: Vault, step: Step[R]) -> R:
    return await vault._runtime.change(vault._caller, step)


async def _each(vault: Vault, steps: Sequence[Step[R]]) -> list[R]:
    """A commit in each vault. If a later one fails, its error says that the earlier stand."""
    results: list[R] = []
    for step in steps:
        try:
            results.append(await _change(vault, step))
        except HerdbookError as error:
            if not results:
                raise
            message = f"It was done in {len(results)} of {len(steps)} vaults. {error.message}"
            raise error.__class__(message, **error.details) from error
    return results

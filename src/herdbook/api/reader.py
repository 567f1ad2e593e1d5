"""The half of `Vault` that changes nothing."""

import builtins
from collections.abc import AsyncIterator, Sequence
from datetime import date
from functools import partial
from pathlib import Path
from typing import Literal

import anyio

from herdbook.api import claims, waiting
from herdbook.api.logged import all_logged, operation
from herdbook.api.runtime import Runtime
from herdbook.local.settings import MAX_BRIEFING
from herdbook.model import arguments
from herdbook.model.errors import InvalidError
from herdbook.model.health import Stats
from herdbook.model.memory import Kind, MemoryType
from herdbook.model.results import (
    Change,
    ClaimsResult,
    Conflict,
    Diff,
    HistoryResult,
    ListResult,
    ReadResult,
    SearchResult,
    Status,
)
from herdbook.operations import confirmation, feed, history, reads, search, status, survey
from herdbook.operations.caller import Caller
from herdbook.operations.collection import AskedFilter

_FOLLOW_S = 0.1


@all_logged
class Reader:
    def __init__(self, runtime: Runtime, caller: Caller) -> None:
        self._runtime = runtime
        self._caller = caller

    @property
    def path(self) -> Path:
        """The folder of the standalone vault."""
        return self._runtime.home.root

    async def history(
        self,
        id: str | None = None,
        *,
        author: str | None = None,
        since: str | date | None = None,
        limit: int = 20,
        claims: bool = False,
    ) -> HistoryResult:
        """The newest `limit` changes to one memory or to all, by one `author` or by any.

        `since` is a time, or an age such as `"2h"`. With `claims`, changes to claims are among
        them; the `id` `"claim:NAME"` gives one claim's.
        """
        return await self._runtime.run(
            history.history, self._caller, id, author, since, limit, claims
        )

    async def diff(self, id: str, old: str | None = None, new: str | None = None) -> Diff:
        """From revision `old` to `new`. By default `new` is current, and `old` came before it."""
        return await self._runtime.run(history.diff, self._caller, id, old, new)

    async def changes(
        self, *, since: str | None = None, follow: bool = True, claims: bool = False
    ) -> AsyncIterator[Change]:
        """What any agent commits to this clone, oldest first, waiting for more while `follow`.

        `since` is the `cursor` of the last change handled, or `"start"`; by default it is the
        moment when iteration begins. After a sync, a change may be given twice, and none is missed.
        Changes to claims are left out, unless `claims` asks for them.
        """
        run = self._runtime.run
        with operation("changes", self._caller, bind=False):
            cursor = (
                await run(feed.head, self._caller)
                if since is None
                else arguments.text("since", since, 100)
            )
            pages = feed.Feed(self._caller, cursor, claims)
            while True:
                found = await run(pages.next_page)
                for change in found:
                    yield change
                if not found and not follow:
                    return
                await anyio.sleep(0 if found else _FOLLOW_S)

    async def read(
        self,
        id: str,
        *,
        revision: str | None = None,
        confirmed: bool = False,
        wait: float = 0,
        after: str | None = None,
    ) -> ReadResult:
        """A memory as it is on disk, with its open conflicts; or as it was at `revision`.

        With `confirmed`, the remote's latest is fetched first. With `wait`, this returns as soon
        as the memory exists and is not the revision `after`, or else after that many seconds.
        """
        id, wait = arguments.memory_id("id", id), arguments.wait(wait)
        after = None if after is None else arguments.revision("after", after)
        if revision is not None and (wait or after):
            raise InvalidError(
                "An earlier `revision` never changes. To wait for the one that follows it, pass it "
                "as `after`.",
                field="revision",
            )
        if arguments.flag("confirmed", confirmed):
            await self._runtime.online(partial(confirmation.fetch, self._caller, id))
        if wait:
            return await waiting.read(self._runtime, self._caller, id, wait, after)
        return await self._runtime.run(reads.read, self._caller, id, revision, True)

    async def search(
        self,
        query: str | None = None,
        *,
        files: Sequence[str] = (),
        type: MemoryType | None = None,
        profile: str | None = None,
        tags: Sequence[str] = (),
        key_prefix: str | None = None,
        name: str | None = None,
        description: str | None = None,
        body: str | None = None,
        kind: Kind | None = None,
        importance: float | None = None,
        confidence: float | None = None,
        evidence: Sequence[str] = (),
        supersedes: Sequence[str] = (),
        expires_at: str | date | None = None,
        author: str | None = None,
        key: str | None = None,
        on_branch: str | None = None,
        limit: int = 10,
    ) -> SearchResult:
        """Find up to `limit` memories, best first. Any text is a safe `query`.

        `profile` defaults to this project plus global; it may be `"global"`, `"all"` or another
        project's name. A result has the `type`, all of `tags`, and a key that starts with
        `key_prefix`. With `files` (paths, folders or globs), it is about one of those, and `query`
        may be left out.

        Its `name`, `description` and `body` hold the given text, in any case, as its receipts hold
        each of `evidence`. It has at least that `importance` and `confidence`, expires by
        `expires_at`, and replaces all of `supersedes`. Its `kind`, `author`, `key` and `on_branch`
        are those given.

        While a large vault is first indexed, the result is `partial`, and the work goes on for as
        long as the vault is open. `list` waits for it.
        """
        wanted = AskedFilter.of(locals())
        find = partial(search.search, files=files, patience=search.PATIENCE_S)
        found = await self._runtime.run(find, self._caller, query, wanted, limit, True)
        if found.warnings:
            self._runtime.tend_soon()  # The index may be unfinished, or vectors missing.
        return found

    async def list(
        self,
        *,
        type: MemoryType | None = None,
        profile: str | None = None,
        tags: Sequence[str] = (),
        key_prefix: str | None = None,
        files: Sequence[str] = (),
        name: str | None = None,
        description: str | None = None,
        body: str | None = None,
        kind: Kind | None = None,
        importance: float | None = None,
        confidence: float | None = None,
        evidence: Sequence[str] = (),
        supersedes: Sequence[str] = (),
        expires_at: str | date | None = None,
        author: str | None = None,
        key: str | None = None,
        on_branch: str | None = None,
        sort: Literal["updated", "created", "importance"] = "updated",
        limit: int = 20,
        offset: int = 0,
        confirmed: bool = False,
    ) -> ListResult:
        """Memories without their bodies: `limit` of them from `offset`, highest by `sort` first.

        `type`, `profile`, `tags`, `key_prefix`, `files`, `name`, `description`, `body`, `kind`,
        `importance`, `confidence`, `evidence`, `supersedes`, `expires_at`, `author`, `key` and
        `on_branch` filter as in `search`. With `confirmed`, the remote's latest is fetched first.
        """
        wanted = AskedFilter.of(locals())
        if arguments.flag("confirmed", confirmed):
            await self._runtime.online(partial(confirmation.fetch, self._caller))
        page = partial(reads.page, files=files)
        return await self._runtime.run(page, self._caller, wanted, sort, limit, offset)

    async def claims(self) -> ClaimsResult:
        """This project's live claims. If the remote cannot be asked, a warning says so."""
        return await claims.live(self._runtime, self._caller)

    async def conflicts(self, id: str | None = None) -> builtins.list[Conflict]:
        """The open conflicts of one memory, or of the whole vault."""
        return await self._runtime.run(reads.conflicts, self._caller, id)

    async def briefing(self, *, budget: int | None = None) -> str:
        """The most useful memories for this project, in at most `budget` UTF-16 units.

        `budget` defaults to the user's `briefing_size` setting, and without one to 8,000.
        """
        if budget is not None:
            budget = arguments.count("budget", budget, 0, MAX_BRIEFING)
        return await self._runtime.run(reads.briefing, self._caller, budget)

    async def stats(self) -> Stats:
        """Counts, and the verdicts as last checked. This checks nothing."""
        return await self._runtime.run(survey.stats, self._caller)

    async def status(self) -> Status:
        """What waits, what is stuck and why. This never touches the network."""
        return await self._runtime.run(status.status, self._caller)

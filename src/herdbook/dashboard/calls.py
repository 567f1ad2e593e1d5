"""What the page may ask for. Every change goes through `Vault`, with the revision that was seen."""

import inspect
from collections.abc import Awaitable, Callable
from typing import Any

from herdbook.analytics.collector import collect
from herdbook.api.vault import Vault
from herdbook.model.errors import InvalidError
from herdbook.operations import overview, search
from herdbook.operations.collection import AskedFilter
from herdbook.sessions import folder as session_folder

_MOST_HITS = 200
_SAVED_CHANGES = 100


class Calls:
    def __init__(self, vault: Vault) -> None:
        self._vault, self._caller, self._run = vault, vault._caller, vault._runtime.run
        self._sessions = session_folder.locate(vault._folder or ".")
        self._table: dict[str, Callable[..., Awaitable[object]]] = {
            "overview": self._overview,
            "memory": self._memory,
            "search": self._search,
            "analytics": self._analytics,
            "history": vault.history,
            "diff": vault.diff,
            "write": vault.write,
            "update": vault.update,
            "choices": self._choices,
            "delete": vault.delete,
            "restore": vault.restore,
            "resolve": vault.resolve,
            "sync": self._sync,
            "doctor": self._doctor,
        }

    async def answer(self, name: str, given: dict[str, Any]) -> object:
        if (call := self._table.get(name)) is None:
            raise InvalidError(f"There is no such call. Use one of {', '.join(self._table)}.")
        try:
            inspect.signature(call).bind(**given)
        except TypeError as error:
            raise InvalidError(f"`{name}` was called wrongly: {error}.") from None
        if name in ("update", "delete") and not given.get("base_revision"):
            raise InvalidError("Give `base_revision`, so that no other agent's change is lost.")
        return await call(**given)

    async def everything(self) -> overview.Data:
        """For a page that has no server."""
        data = await self._run(overview.overview, self._caller, self._sessions, overview.WHOLE)
        history = await self._vault.history(limit=_SAVED_CHANGES)
        return {"overview": data, "history": history, "analytics": await self._analytics()}

    async def _overview(self, mark: str | None = None) -> object:
        """None if nothing has changed since `mark`."""
        if mark and mark == await self._run(overview.mark, self._caller, self._sessions):
            return None
        return await self._run(overview.overview, self._caller, self._sessions, overview.EXCERPT)

    async def _memory(self, id: str) -> object:
        return await self._run(overview.memory, self._caller, id)

    async def _choices(self, id: str, base_revision: str, **given: object) -> object:
        return await self._run(overview.choices, self._caller, id, base_revision, given)

    async def _search(self, query: str) -> object:
        everywhere = AskedFilter(profile="all")
        return await self._run(search.search, self._caller, query, everywhere, _MOST_HITS)

    async def _analytics(self) -> object:
        return await self._run(collect, self._caller, self._vault._folder)

    # These two take no arguments: what those allow is for a person at a terminal to decide.
    async def _sync(self) -> object:
        return await self._vault.sync()

    async def _doctor(self) -> object:
        return await self._vault.doctor()

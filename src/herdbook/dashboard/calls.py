"""What the page may ask for. Every change goes through `Vault`, with the revision that was seen."""

import inspect
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from herdbook.api import internal
from herdbook.api.oversight import Oversight, Watch
from herdbook.api.vault import Vault
from herdbook.model.errors import InvalidError

Call = Callable[..., Awaitable[object]]

# Each takes a vault first, and can be taken back.
_CHANGES: dict[str, Call] = {
    "write": Vault.write,
    "update": Vault.update,
    "delete": Vault.delete,
    "restore": Vault.restore,
    "resolve": Vault.resolve,
    "settle": internal.settle,
}


class Calls:
    def __init__(self, vault: Vault) -> None:
        self._vault, self._watch = vault, Watch(vault)
        self._oversight = oversight = Oversight(vault)
        self._table: dict[str, Call] = {
            "overview": self._watch.if_changed,
            "reads": self._watch.reads,
            "memory": oversight.look_up,
            "search": oversight.look_for,
            "about": oversight.about,
            "forgotten": oversight.forgotten,
            "analytics": partial(internal.analytics, vault),
            "history": vault.history,
            "diff": vault.diff,
            "choices": self._choices,
            "dispute": oversight.dispute,
            "recheck": oversight.recheck,
            "confirm": oversight.confirm,
            "activity": oversight.activity,
            "authors": oversight.authors,
            "preview": oversight.preview,
            "undo": oversight.undo,
            "take_back": oversight.take_back,
            "release": oversight.release,
            "sync": self._sync,
            "doctor": self._doctor,
        }

    async def answer(self, name: str, given: dict[str, Any]) -> object:
        if change := _CHANGES.get(name):
            _check(name, partial(change, self._vault), given.keys() - {"seen"})
            if name in ("update", "delete") and not given.get("base_revision"):
                raise InvalidError("Give `base_revision`, so that no other agent's change is lost.")
            return await self._oversight.reversible(change)(**given)
        if (call := self._table.get(name)) is None:
            known = ", ".join([*self._table, *_CHANGES])
            raise InvalidError(f"There is no such call. Use one of {known}.")
        _check(name, call, set(given))
        return await call(**given)

    async def everything(self) -> dict[str, Any]:
        """For a page that has no server."""
        return {
            "overview": await self._watch.whole(),
            "activity": await self._oversight.activity(),
            "analytics": await internal.analytics(self._vault),
        }

    async def _choices(self, id: str, base_revision: str, **given: object) -> object:
        return await self._oversight.choices(id, base_revision, given)

    # These two take no arguments: what those allow is for a person at a terminal to decide.
    async def _sync(self) -> object:
        return await self._vault.sync()

    async def _doctor(self) -> object:
        return await self._vault.doctor()


def _check(name: str, call: Call, arguments: set[str]) -> None:
    try:
        inspect.signature(call).bind(**dict.fromkeys(arguments))
    except TypeError as error:
        raise InvalidError(f"`{name}` was called wrongly: {error}.") from None

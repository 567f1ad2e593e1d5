"""Who is doing what, in every project: the claims and the hand-offs."""

from collections.abc import Sequence
from typing import Any

import msgspec

from herdbook.model import arguments
from herdbook.model.errors import NotFoundError
from herdbook.model.memory import MAX_PROFILE
from herdbook.model.text import folded
from herdbook.operations import handoffs as left
from herdbook.operations.caller import Caller
from herdbook.operations.claims import Release
from herdbook.operations.open_vaults import IndexedStore
from herdbook.store import claims as stored
from herdbook.store.base import Store

Data = dict[str, Any]


def claims(caller: Caller) -> list[Data]:
    """As this clone knows them, the oldest first, so that a renewal moves none."""
    found = [
        msgspec.structs.asdict(held.shown()) | {"profile": held.profile, "vault": str(store.root)}
        for store in (indexed.store for indexed in caller.home.stores())
        for held in stored.held_in(store).values()
        if held.free_in() > 0
    ]
    return sorted(found, key=lambda claim: (claim["vault"], claim["fence"]))


def handoffs(caller: Caller) -> list[Data]:
    found = []
    for row in left.everywhere(caller):
        shown, memory = left.shown(row), row.summary
        more = {"profile": memory.profile, "files": memory.files}
        more["expires_at"] = left.lapses_at(row, shown.open_items)
        found.append(msgspec.structs.asdict(shown) | more)
    return found


class Evict(Release):
    """Release a claim that `claims` gave, of whatever project, unless it has passed on since."""

    def __init__(self, vault: object, profile: object, name: object, fence: object) -> None:
        super().__init__(name, None, force=True, fence=arguments.count("fence", fence, 0, 2**63))
        self._root, self._of = vault, arguments.optional("profile", profile, MAX_PROFILE)

    def prepare(self, caller: Caller) -> IndexedStore[Store]:
        for indexed in caller.home.stores():
            if str(indexed.store.root) == self._root:
                self._store = indexed.store
                return indexed
        raise NotFoundError("The vault of that claim cannot be opened. `herdbook status` says why.")

    @property
    def _names(self) -> Sequence[str | None]:
        return [folded(self._of or "") or None]

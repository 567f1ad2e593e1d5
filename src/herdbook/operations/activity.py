"""Every vault's changes as one list, a page at a time, and the undoing of some of them."""

import heapq
import time
from collections.abc import Iterable, Iterator
from copy import copy
from dataclasses import dataclass, replace
from itertools import repeat
from typing import Any

import msgspec

from herdbook.git import commits
from herdbook.model import arguments, fields, layout
from herdbook.model.errors import InvalidError, NotFoundError
from herdbook.model.fields import Version
from herdbook.model.memory import MAX_PROFILE
from herdbook.model.results import UndoResult
from herdbook.model.text import folded
from herdbook.operations import history
from herdbook.operations.caller import Caller
from herdbook.operations.history import Selection
from herdbook.operations.open_vaults import IndexedStore
from herdbook.operations.undo import Undo
from herdbook.store import erasing, log, skim
from herdbook.store.base import Store
from herdbook.store.draft import Draft
from herdbook.store.log import Touch
from herdbook.store.standalone import StandaloneStore

Data = dict[str, Any]
# By vault: the head when paging began, and the commit and the memory that were looked at last.
Cursor = dict[str, tuple[str, str | None, str]]

PAGE = 100
# A filter that few changes pass gives a short page, and the next goes on from there.
_PAGE_S = 1.0


@dataclass(frozen=True, slots=True)
class Wanted:
    selection: Selection
    profile: str | None

    @classmethod
    def of(cls, author: object, profile: object, since: object, until: object) -> "Wanted":
        selection = replace(Selection.of(None, author, since), until=arguments.past("until", until))
        return cls(selection, arguments.optional("profile", profile, MAX_PROFILE))

    def has(self, touch: Touch) -> bool:
        """A memory that was moved is both projects' news."""
        sides = (_profile(side) for side in (touch.after, touch.before))
        return self.profile is None or folded(self.profile) in map(folded, filter(None, sides))


def _profile(version: Version | None) -> str | None:
    memory = fields.memory_in(version)
    return (memory.profile or "global") if memory else None


def page(caller: Caller, wanted: Wanted, after: object) -> Data:
    """Newest first. `next` is the `after` of the following page, or None at the start of all."""
    stores = {str(indexed.store.root): indexed.store for indexed in caller.home.stores()}
    cursor = _cursor(after) if after else {}
    for root, store in stores.items():
        if not after and (head := store.head()):
            cursor[root] = head, None, ""

    def rest(root: str) -> Iterator[Touch]:
        tip, start, id = cursor[root]
        touches = wanted.selection.touches(stores[root], tip, start)
        return (touch for touch in touches if touch.oid != start or touch.id > id)

    # Between vaults only clocks can give an order; within one, ancestry's is kept.
    logs = [zip(repeat(root), rest(root)) for root in cursor.keys() & stores.keys()]
    changes, ends = list[Data](), time.monotonic() + _PAGE_S
    for root, touch in heapq.merge(*logs, key=lambda one: one[1].commit.seconds, reverse=True):
        if wanted.has(touch):
            if len(changes) == PAGE:
                return {"changes": changes, "next": cursor}
            change = msgspec.structs.asdict(history.describe(touch))
            changes.append(change | {"profile": _profile(touch.after or touch.before)})
        cursor[root] = cursor[root][0], touch.oid, touch.id
        if time.monotonic() > ends:
            return {"changes": changes, "next": cursor}
    return {"changes": changes, "next": None}


def _cursor(given: object) -> Cursor:
    try:
        cursor = msgspec.convert(given, Cursor)
    except msgspec.ValidationError:
        raise InvalidError("`after` must be the `next` of an earlier page.") from None
    for tip, _, _ in cursor.values():
        arguments.revision("after", tip)
    return cursor


def authors(caller: Caller) -> list[str]:
    stores = (indexed.store for indexed in caller.home.stores())
    found = {line.author for store in stores for line in skim.lines(store.repository, store.head())}
    return sorted({folded(name): name for name in sorted(found)}.values(), key=folded)


class UndoChosen(Undo):
    """Just these changes, newest first. A preview notes what it `would` make of each memory."""

    def __init__(
        self, caller: Caller, indexed: IndexedStore[StandaloneStore], touches: Iterable[Touch]
    ) -> None:
        super().__init__(None, None, None, dry_run=False)
        self._erasure = erasing.last_erasure(indexed.store)  # Before any text is read.
        found, shared = list(touches), caller.shared()
        # Its life goes on in the project vault, and an undo here would make it two.
        self._touches = [touch for touch in found if not (shared and shared.store.find(touch.id))]
        self._indexed, self._many, self._is_preview = indexed, True, True
        self.shared = len(found) - len(self._touches)
        self.would: dict[str, tuple[Version | None, Version | None]] = {}
        self.reopened = 0  # Conflicts and proposals.

    def prepare(self, caller: Caller) -> IndexedStore[Store]:
        return self._indexed

    def apply(self, indexed: IndexedStore[Store], draft: Draft) -> UndoResult:
        if erasing.last_erasure(indexed.store) != self._erasure:
            raise NotFoundError(
                "A purge came after this preview, so nothing was undone. Open it again."
            )
        result = super().apply(indexed, draft)
        if self._is_preview:
            self.would = dict(draft.changed)
            others = (path for path in draft.files if not layout.id_at(path))
            self.reopened = len({path.partition(".")[0] for path in others})
            draft.discard()
        return result

    def as_previewed(self, preview: UndoResult) -> "UndoChosen":
        """The real thing, which leaves alone whatever the person was not shown."""
        shown, real = {(change.commit, change.id) for change in preview.undone}, copy(self)
        real._touches = [touch for touch in self._touches if (touch.oid, touch.id) in shown]
        real._is_preview = False
        return real


def undo_of_one(caller: Caller, commit: object, id: object) -> list[UndoChosen]:
    oid, id = arguments.revision("commit", commit), arguments.memory_id("id", id)
    for indexed in caller.home.stores():
        objects = indexed.store.repository.objects
        if objects.find(oid, "commit") is not None:
            touches = log.each_touch(indexed.store.converter(), oid, commits.read(objects, oid), id)
            return [UndoChosen(caller, indexed, touches)]
    raise NotFoundError("That change is no longer in the history. Look for it again.")


def undo_of_all(caller: Caller, wanted: Wanted) -> list[UndoChosen]:
    """One for each vault that has such changes."""
    if not wanted.selection.author:
        raise InvalidError("Name one change, or an `author`.")
    each = (
        UndoChosen(caller, indexed, filter(wanted.has, wanted.selection.touches(indexed.store)))
        for indexed in caller.home.stores()
    )
    return [step for step in each if step._touches or step.shared]


def outcome(id: str, before: Version | None, after: Version | None) -> Data:
    """For a preview: what becomes of one memory."""
    was, will = (side if side and not side.archived else None for side in (before, after))
    memory = fields.memory_in(after or before)
    return {
        "id": id,
        "name": memory.name if memory else id,
        "action": "update" if was and will else "restore" if will else "forget",
        "diff": history.unified(was, will) if was and will else "",
    }

"""Follow the branch from a cursor."""

import re

from msgspec.structs import replace

from herdbook.model.errors import InvalidError
from herdbook.model.results import Change
from herdbook.operations.actor import Actor
from herdbook.operations.history import describe
from herdbook.store import commits, log

START = "start"
_FEED_PAGE = 200


def head(actor: Actor) -> str:
    """The cursor for "from now on"."""
    book = actor.home.find()
    return (book.store.head() if book else None) or START


def after(actor: Actor, cursor: str) -> tuple[list[Change], str]:
    """The next changes after `cursor`, oldest first, and the cursor to go on from.

    A cursor is a commit, with `.N` when only its first N changes have been given.
    """
    match = re.fullmatch(rf"{START}|([0-9a-f]{{40}})(?:\.(\d{{1,9}}))?", cursor)
    book = actor.home.find()
    last, given = (match[1], match[2]) if match else (None, None)
    if not match or (last and not (book and book.store.repository.objects.find(last, "commit"))):
        raise InvalidError(
            f"`since` is no cursor of this clone. Give a change's `cursor`, or {START!r}.",
            field="since",
        )
    tip = book.store.head() if book else None
    if book is None or tip is None or (tip == last and not given):
        return [], cursor
    graph, objects = book.store.repository.graph, book.store.repository.objects

    converter = book.store.converter()

    def changes_of(oid: str) -> list[Change]:
        touches = log.touches(converter, oid, commits.read(objects, oid))
        return [
            describe(touch) if number == len(touches) else _partial(describe(touch), number)
            for number, touch in enumerate(touches, 1)
        ]

    # A sync gives local commits new hashes. One that came through unchanged is no news.
    replaced = graph.only_in(last, tip)
    told = {_identity(change) for oid in replaced for change in changes_of(oid)}
    found = changes_of(last)[int(given) :] if last and given else []
    moved: set[str] = set()
    for oid in reversed(graph.only_in(tip, last)):
        for change in changes_of(oid):
            # Once a memory has had news, all that follows is told, so that the last word is true.
            if _identity(change) not in told or change.id in moved:
                found.append(change)
                moved.add(change.id)
        if len(found) >= _FEED_PAGE and not replaced:
            return found, oid
    return found, tip


def _partial(change: Change, number: int) -> Change:
    return replace(change, cursor=f"{change.commit}.{number}")


def _identity(change: Change) -> tuple[str, str | None, str]:
    return change.id, change.revision, change.at

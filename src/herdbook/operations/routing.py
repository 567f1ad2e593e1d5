"""Which vault a memory belongs in."""

from herdbook.model.errors import InvalidError
from herdbook.model.memory import Memory
from herdbook.operations.actor import Actor
from herdbook.operations.book import Book, Home
from herdbook.store.base import Store

ONLY_THIS_PROJECT = (
    "A memory in the project's vault belongs to this project. Write it anew with that profile, "
    "and forget this one."
)


def destination(
    actor: Actor, profile: str | None, type: str, *, ours: bool, share: bool = False
) -> Book[Store] | Home:
    """Where a new memory goes. `ours` says that it is about this project. Nothing is created."""
    shared = actor.require_shared() if share else actor.shared()
    if share and not ours:
        raise InvalidError("A shared memory belongs to this project. Leave out `profile`.")
    if shared and ours and (share or shared.store.config().write_to == "project"):
        return shared
    return actor.home.route(profile, type)


def check_stays(actor: Actor, book: Book[Store], was: Memory | None, now: Memory | None) -> None:
    """A change must not leave a personal memory in a team's vault, or the reverse."""
    if now is None or (was and (was.profile, was.type) == (now.profile, now.type)):
        return
    if book.store.label == "project":
        if was and was.profile != now.profile and not actor.is_project(now.profile):
            raise InvalidError(ONLY_THIS_PROJECT)
        return
    target = actor.home.route(now.profile, now.type).root
    if target != book.root and not (was and target == actor.home.route(was.profile, was.type).root):
        raise InvalidError(
            f"With that profile and type it belongs in the vault at {target}. Write it anew, and "
            "forget this one."
        )

"""What is known of a caller beyond its arguments: what it has seen, and what it sent before."""

import secrets
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any

from herdbook.git.commits import Person
from herdbook.model import fields
from herdbook.model.errors import HerdbookError
from herdbook.model.fields import Version
from herdbook.store import log
from herdbook.store.base import Store
from herdbook.store.draft import Draft
from herdbook.store.standalone import StandaloneStore
from herdbook.system import files

# A change with so many commits after it is not being sent again.
_MOST_COMMITS = 1000


@dataclass(frozen=True, slots=True)
class Implied:
    """The base of an update that names none. `listed` is a later one for all but the body.

    With an `objection`, the update is a conflict over the `disputed` fields.
    """

    base: str | None = None
    listed: str | None = None
    objection: str | None = None
    disputed: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Attempt:
    """An update under the lock. `redo` gives the body that it would make of another version."""

    store: Store
    draft: Draft
    id: str
    current: Version
    current_body: str
    base: str | None
    base_body: str
    body: str | None
    append: str | None
    redo: Callable[[Version], str | None]

    @property
    def append_stands(self) -> bool:
        return self.append is not None and f"\n{self.current_body}".endswith(f"\n{self.append}")


class Sender:
    """A caller in Python or at the command line, who is known only by the author's name."""

    # A model's changes are subject to review. `proposer` tells it from others of its name.
    is_model = False
    proposer: str | None = None

    def implied(
        self, id: str, values: Mapping[str, Any], *, appends: bool, strict: bool
    ) -> Implied:
        return Implied()

    def implied_for_delete(self, id: str) -> str | None:
        return None

    def session(self) -> str | None:
        """The session of a note that names none."""
        return None

    def answered_again(self) -> None:
        """The reply is an earlier call's, so the version in it may not be current."""

    def begins(self, store: Store, draft: Draft) -> None:
        """Under the lock, before any step. It may refuse the change."""

    def published(self, store: Store, draft: Draft) -> None:
        """The change is made."""

    def resends(self, attempt: Attempt) -> bool:
        """Whether the memory's latest change is this very update, by this author."""
        if not _may_stand(attempt):
            return False
        with suppress(HerdbookError, OSError):
            before = _before_own_change(attempt)
            if before and not before.archived:
                changed = fields.load(before)[1].body != attempt.current_body
                return changed and attempt.redo(before) == attempt.current_body
        return False

    def sends(self, attempt: Attempt, new: Version) -> None:
        """`new` is about to be published. A project vault has no commit to tell who made it."""
        store, may_double = attempt.store, attempt.append or (attempt.base and attempt.body)
        if may_double and not isinstance(store, StandaloneStore):
            line = f"{attempt.current.revision} {new.revision} {attempt.draft.author}"
            with suppress(OSError):
                files.write_hint(store.state / "latest" / attempt.id, line.encode(), store.git_dir)


class Model(Sender):
    """A model that has no connection. Unless it is `anonymous`, it is known by this object."""

    is_model = True

    def __init__(self, *, anonymous: bool = False) -> None:
        self.proposer = None if anonymous else secrets.token_hex(16)

    def resends(self, attempt: Attempt) -> bool:
        if attempt.draft.assumes(attempt.id):  # No history has a proposal's changes.
            return attempt.body is None and attempt.append_stands
        return super().resends(attempt)


def _may_stand(attempt: Attempt) -> bool:
    """A cheap test, which spares nearly every update a look at the history."""
    if attempt.append:
        return attempt.append_stands
    if attempt.body is None or attempt.base in (None, attempt.current.revision):
        return False
    added = set(attempt.body.split()) - set(attempt.base_body.split())
    return added <= set(attempt.current_body.split())


def _before_own_change(attempt: Attempt) -> Version | None:
    """The version before the current one, if this author made the current one."""
    store, current, author = attempt.store, attempt.current, attempt.draft.author
    if not isinstance(store, StandaloneStore):
        line = files.read_if_present(store.state / "latest" / attempt.id) or b""
        before, _, rest = line.decode(errors="replace").partition(" ")
        data = store.blob(before) if rest == f"{current.revision} {author}" else None
        return None if data is None else Version(current.path, data)
    converter = store.converter()
    for oid, commit in islice(log.walk(store.repository, store.head()), _MOST_COMMITS):
        for touch in log.touches(converter, oid, commit, attempt.id):
            own = (
                commit.author.partition(b" <")[0] == Person(author).signature().partition(b" <")[0]
            )
            return touch.before if own and touch.after == current else None
    return None

"""Take back what one change did to one memory, and keep what others have done since."""

from collections.abc import Iterable
from typing import Protocol

from herdbook.model import fields, table
from herdbook.model.errors import ConflictError
from herdbook.model.fields import Version
from herdbook.model.merge import FORGOTTEN, merge
from herdbook.operations import edits
from herdbook.store.base import Store
from herdbook.store.draft import Draft


class Made(Protocol):
    @property
    def id(self) -> str: ...

    @property
    def before(self) -> Version | None: ...

    @property
    def after(self) -> Version | None: ...


def live(version: Version) -> Version:
    return edits.revived(version) if version.archived else version


def says(version: Version | None) -> str | None:
    """What a version says; None if it is forgotten or gone."""
    if version is None or version.archived:
        return None
    memory = fields.memory_in(version)
    # The spelling of tags too, so that a change of it can be taken back.
    return f"{table.fingerprint(memory)} {sorted(memory.tags)}" if memory else version.revision


def _record(version: Version | None) -> set[str]:
    return set(edits.record_of(version)) if version and fields.memory_in(version) else set()


def is_reversed(made: Made, current: Version | None) -> bool:
    """Whether the memory is as it was before. A confirmation changes only its record."""
    if says(current) != says(made.before):
        return False
    is_confirmation = says(made.after) == says(made.before) is not None
    return not (is_confirmation and _record(current) & (_record(made.after) - _record(made.before)))


def _but_for_time(version: Version) -> Version:
    return edits.changed(version, {"updated_at": None}) if fields.memory_in(version) else version


def reverse(store: Store, draft: Draft, made: Made, commit: str | None) -> bool:
    """Merge the reverse of one change into the draft. False if that changes nothing."""
    before, after, current = made.before, made.after, draft.find(made.id)
    if before == after or (current != after and is_reversed(made, current)):
        return False
    if before is None or says(before) is None:
        # It was made or brought back. Taking that back forgets it, unless others built on it.
        if current is None or current.archived:
            return False
        if says(current) != says(after):
            raise contested(store, made, commit, current, [FORGOTTEN])
        # An earlier version may have been brought back, and not the one that was forgotten.
        was = before if before and fields.memory_in(before) else current
        reason = f"undo of {commit}" if commit else "taken back"
        new = was if was.archived and not commit else edits.retired(was, reason)
    elif says(after) is None:
        if says(current) is not None:
            return False  # Someone has brought it back already.
        new = edits.stamped(live(current or before))
    elif current is None or current.archived:
        return False
    else:
        merged = merge(after, current, before)
        if merged.disputed or merged.version is None:
            raise contested(store, made, commit, current, merged.disputed)
        if _but_for_time(merged.version) == _but_for_time(current):
            return False
        # A receipt that loses its record counts from the earlier version's time again.
        new = edits.stamped(merged.version, before)
    draft.replace(current, new)
    return True


def contested(
    store: Store, made: Made, commit: str | None, current: Version | None, disputed: Iterable[str]
) -> ConflictError:
    return ConflictError(
        f"{f'Change {commit}' if commit else 'That'} cannot be taken back, because later changes "
        f"to {made.id} build on it. Update the memory, or restore a revision of it.",
        memory=fields.memory_in(current, store.label),
        fields=list(disputed),
    )

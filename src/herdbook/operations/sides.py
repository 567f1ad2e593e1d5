"""The two sides of a contradiction, for a person to choose between."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import islice
from typing import Any

import msgspec

from herdbook.git.command import git
from herdbook.model import arguments, diffs, fields, frontmatter, records, table
from herdbook.model.errors import ConflictError, HerdbookError, InvalidError, NotFoundError
from herdbook.model.fields import Version
from herdbook.model.merge import FORGOTTEN, WHOLE_FILE, merge
from herdbook.model.results import Conflict
from herdbook.operations import edits, reads
from herdbook.operations.caller import Caller
from herdbook.operations.history import Selection
from herdbook.operations.open_vaults import locate, not_found
from herdbook.operations.resolution import Resolve
from herdbook.store.base import Store
from herdbook.store.conflicts import open_conflicts
from herdbook.store.standalone import StandaloneStore

Data = dict[str, Any]

_MOST_REPLAYED = 2000
_MOST_BLAMED = 200


def choices(caller: Caller, id: str, revision: str, given: Mapping[str, object]) -> Data:
    """An edit of an old revision, merged into `current` once with each side's disputed parts."""
    indexed, id = locate(caller.stores(), arguments.memory_id("id", id))
    store = indexed.store
    if (current := store.find(id)) is None:
        raise not_found(id)
    now = fields.load(current, store.label)[1]
    if current.archived:
        raise reads.forgotten(now)
    base = reads.version_at(store, current, arguments.revision("base_revision", revision))
    if base is None:
        raise InvalidError(f"{revision} is no known revision of {id}.")
    base = edits.revived(base) if base.archived else base
    values = table.checked(given)
    if "profile" in values:
        values["profile"] = caller.profile_to_write(values["profile"] or "global")
    typed = edits.changed(base, values)
    merged = {"theirs": merge(base, current, typed), "mine": merge(base, typed, current)}
    sides = {name: fields.load(side.version or current)[1] for name, side in merged.items()}
    return {"current": now, "fields": merged["theirs"].disputed, **sides}


def _written_here(store: Store) -> set[str]:
    """The revisions in this clone's commits that a sync replayed. Authors cannot tell clones."""
    if store.label == "project":
        return set()
    flags = ("--format=", "--raw", "--no-abbrev", "--no-renames", f"--max-count={_MOST_REPLAYED}")
    try:
        paths = ("--", ":(exclude)conflicts")
        done = git("log", *flags, "--reflog", "--not", "HEAD", "--remotes", *paths, cwd=store.root)
    except OSError:
        return set()
    return {line.split()[3].decode() for line in done.stdout.splitlines() if line[:1] == b":"}


def conflicts(store: Store) -> list[Data]:
    """Each with both sides whole, and whether the one that was set aside is this clone's."""
    found = open_conflicts(store)
    here = _written_here(store) if found else set()
    # The base is set aside in the place of a side that has no file.
    return [
        _whole(store, one) | {"mine": one.revision in here and one.revision != one.base}
        for one in found
    ]


def _whole(store: Store, conflict: Conflict) -> Data:
    """A file that is no memory has only text."""
    sides = msgspec.structs.asdict(conflict) | {"current": None}
    with suppress(HerdbookError):
        if not conflict.other:
            for side, path in (("current", conflict.id), ("other", conflict.path)):
                sides[side] = {"body": (store.tree.read(path) or b"").decode(errors="replace")}
        if records.note_path(conflict.path):
            sides["current"] = None
            if current := store.find(conflict.id):
                sides["seen"] = current.revision
                sides["current"] = fields.memory_in(current, store.label)
    return sides


def dispute(caller: Caller, id: str, revision: str) -> Data:
    """The parts in which the outcomes of the two choices differ, and who wrote each side."""
    indexed, id = reads.disputed(caller, id)
    store = indexed.store
    conflict = next((one for one in open_conflicts(store, id) if one.revision == revision), None)
    if conflict is None:
        raise NotFoundError("Someone has settled this conflict.", id=id)
    aside, overtaken = store.tree.read(conflict.path) or b"", False
    if (beside := records.note_path(conflict.path)) is None:
        sides = Version(id, store.tree.read(id) or b""), Version(id, aside)
        return {"parts": list(_parts(*sides, WHOLE_FILE)), "by": {"other": conflict.author}}
    current = store.find(id)
    other = records.other_side(id, aside, records.read_note(store.tree.read(beside)))
    names = conflict.fields
    now, then = fields.memory_in(current), fields.memory_in(other)
    if not then or (current and not now):
        names = [WHOLE_FILE]
    elif FORGOTTEN in names:
        names = list(edits.differences(then, now)) if now else ["body"]
    elif current:
        try:
            other = Resolve(id, "other", None, [revision]).foreseen(store, conflict)
        except ConflictError:
            overtaken = True
    parts = [part for name in names for part in _parts(current, other, name)]
    return {"parts": parts, "by": _authors(store, conflict, parts), "overtaken": overtaken}


def _lines(version: Version | None, name: str) -> list[str]:
    if version is None:
        return []
    if name == WHOLE_FILE:
        return frontmatter.with_lf(version.data.decode("utf-8-sig", "replace")).split("\n")
    try:
        document, memory = fields.load(version)
    except InvalidError:
        return []
    key = name.removesuffix(":")
    if name == "body":
        return memory.body.split("\n")
    if fields.is_unknown(document, key):
        return document.blocks[key].raw.splitlines() if key in document.blocks else []
    value = getattr(memory, key)
    values = value if isinstance(value, list) else [] if value is None else [value]
    return [f"{one:g}" if isinstance(one, float) else str(one) for one in values]


def _parts(current: Version | None, other: Version, name: str) -> Iterator[Data]:
    these, those = _lines(current, name), _lines(other, name)
    for hunk in diffs.hunks(these, those, 0):
        first, last = hunk[0], hunk[-1]
        sides = {"current": these[first[1] : last[2]], "other": those[first[3] : last[4]]}
        yield {"field": name, **sides}


def _authors(store: Store, conflict: Conflict, parts: list[Data]) -> dict[str, str | None]:
    """A project vault has no history here, so only its record names anyone."""
    wanted = {(part["field"], line) for part in parts for line in part["current"] if line.strip()}
    names, by = {name for name, _ in wanted}, {"current": None, "other": conflict.author}

    def held(version: Version | None) -> set[tuple[str, str]]:
        return wanted & {(name, line) for name in names for line in _lines(version, name)}

    history = Selection(conflict.id).touches(store) if isinstance(store, StandaloneStore) else ()
    for touch in islice(history, _MOST_BLAMED):
        author, after = touch.commit.author_name, touch.after
        follows_base = touch.before and touch.before.revision == conflict.base
        if follows_base and FORGOTTEN in conflict.fields and (after is None or after.archived):
            by["other"] = author  # A forgetting is set aside, whichever side came first.
        elif touch.before != after and (follows_base or held(after) - held(touch.before)):
            by["current"] = by["current"] or author
        if touch.before != after and follows_base:
            break
    return by

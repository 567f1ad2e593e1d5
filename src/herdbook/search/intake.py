"""Read a vault's files into rows of the index."""

import sqlite3
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from herdbook.model import fields, layout
from herdbook.model.errors import InvalidError
from herdbook.model.fields import Version
from herdbook.search import database, rows
from herdbook.search.entries import Entries, Entry
from herdbook.store.base import Store
from herdbook.store.worktree import UNSETTLED

# Of the texts that are held at a time.
MOST_BYTES = 4 << 20


@dataclass(slots=True)
class Reading:
    """The files of one id. Without an `entry`, it has no live memory or the one that is indexed."""

    id: str
    files: list[tuple[str, str, int, str | None]] = field(default_factory=list)
    entry: Entry | None = None
    is_live: bool = False


def by_id(paths: Iterable[str]) -> dict[str, list[str]]:
    """A path that is no memory's stands for itself, after a slash."""
    places: dict[str, list[str]] = {}
    for path in paths:
        places.setdefault(layout.id_at(path) or "/" + path, []).append(path)
    return places


def read(
    store: Store, entries: Entries, id: str, paths: Collection[str], known: object = None
) -> Reading:
    """`known` is the path and the revision that the index has."""
    found, first = Reading(id), None
    for path in paths if len(paths) == 1 else filter(paths.__contains__, layout.paths_of(id)):
        stamp, problem, archived = UNSETTLED, None, layout.is_archived(path)
        try:
            data, stamp = store.tree.read_stamped(path, any_size=archived)
            if data is None:
                continue
            version = Version(path, data)
            if first and not archived:
                problem = f"{path} is hidden by {first}, which has the same id. Rename one."
            elif not archived:
                if known != (path, version.revision):
                    memory = fields.memory_of(version, store.label)
                    store.keep(version)
                    found.entry = entries.of(path, memory, data)
                found.is_live = True
        except InvalidError as error:
            problem = error.message
        first = first or path
        found.files.append((path, id, stamp, problem))
    return found


def insert(db: sqlite3.Connection, readings: list[Reading], words: set[str]) -> None:
    rows.insert(db, "files", [file for one in readings for file in one.files])
    database.insert(db, [one.entry for one in readings if one.entry], words)


def update(
    db: sqlite3.Connection, store: Store, entries: Entries, places: Iterable[tuple[str, list[str]]]
) -> None:
    """In a transaction, so that no other process can index a later version in between."""
    readings, size = [], 0
    for id, changed in places:
        if id.startswith("/"):
            _update_stray(db, store, id[1:])
            continue
        known = db.execute("SELECT path, revision FROM memories WHERE id = ?", (id,)).fetchone()
        if were := [path for (path,) in db.execute("SELECT path FROM files WHERE id = ?", (id,))]:
            db.execute("DELETE FROM files WHERE id = ?", (id,))
        readings.append(found := read(store, entries, id, {*changed, *were}, known))
        if known and (found.entry or not found.is_live):
            database.remove(db, id)
        if (size := size + len(found.entry.body if found.entry else "")) > MOST_BYTES:
            insert(db, readings, entries.new_words())
            readings, size = [], 0
    insert(db, readings, entries.new_words())


def _update_stray(db: sqlite3.Connection, store: Store, path: str) -> None:
    """A file whose name or place is no memory's."""
    shown = path.encode(errors="backslashreplace").decode()
    db.execute("DELETE FROM files WHERE path = ?", (shown,))
    stamp = UNSETTLED
    try:
        data, stamp = store.tree.read_stamped(path)
        if data is not None:
            fields.load(Version(path, data))
    except InvalidError as error:
        problem = error.message.replace(path, shown)
        db.execute("INSERT INTO files VALUES (?, NULL, ?, ?)", (shown, stamp, problem))

"""Find memories of every project for a person. Nothing here counts as a read."""

import sqlite3
from contextlib import suppress
from typing import Any

import msgspec

from herdbook.model import fields, layout
from herdbook.model.errors import InvalidError
from herdbook.model.fields import Version
from herdbook.model.memory import Memory
from herdbook.operations import search
from herdbook.operations.by_files import Files
from herdbook.operations.caller import Caller
from herdbook.operations.collection import AskedFilter, ask
from herdbook.search import queries, ranking

_MOST_HITS = 200
_EVERYWHERE = AskedFilter(profile="all")


def look_for(
    caller: Caller, query: str, wanted: AskedFilter, files: object, *, whole: bool
) -> dict[str, Any]:
    """The best that pass the filter. If `whole`, `matching` has the ids of all that have the words.

    With those, a page can count and apply any filter of its own, and cuts nothing.
    """
    found = search.search(caller, query, wanted, _MOST_HITS, files=files)

    def matching(db: sqlite3.Connection, _: object) -> list[str]:
        return queries.ids_of(db, ranking.matching(db, query))

    each = ask(caller, _EVERYWHERE, matching).each if whole else []
    return msgspec.structs.asdict(found) | {"matching": [id for _, ids in each for id in ids]}


def about(caller: Caller, files: object) -> dict[str, list[str]]:
    """The ids of those that `herdbook list --files` gives."""
    wanted = Files(caller, files)
    each = ask(caller, _EVERYWHERE, lambda db, _: queries.ids_of(db, [*wanted.strengths(db)])).each
    return {"ids": [id for _, ids in each for id in ids], "warnings": wanted.warnings}


def forgotten_ids(caller: Caller) -> set[str]:
    return {id for indexed in caller.stores() for id in indexed.index.read(queries.forgotten)}


def forgotten(caller: Caller) -> list[Memory]:
    """The index has only their names, so this reads their files."""
    found: dict[str, Memory] = {}
    for indexed in caller.stores():
        for id in indexed.index.read(queries.forgotten):
            path = layout.archive_path(id)
            with suppress(InvalidError):
                version = Version(path, indexed.store.tree.read(path) or b"")
                found.setdefault(id, fields.load(version, indexed.store.label)[1])
    return list(found.values())

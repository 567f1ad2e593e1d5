"""Find the memories that have a name."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from herdbook.model import fields
from herdbook.model.errors import InvalidError, NotFoundError
from herdbook.model.memory import Summary
from herdbook.model.text import name_key, one_line
from herdbook.operations.open_vaults import IndexedStore
from herdbook.search import queries
from herdbook.store.base import Store

_MOST_LISTED = 20


class Named(NamedTuple):
    indexed: IndexedStore[Store]
    memory: Summary


def live(stores: Sequence[IndexedStore[Store]], name: str) -> list[Named]:
    return [
        Named(indexed, memory)
        for indexed in stores
        for memory in indexed.index.read(lambda db: queries.named(db, name))
    ]


def by_start(stores: Sequence[IndexedStore[Store]], start: str) -> dict[str, str]:
    """The names of the live memories whose ids start so."""
    found = (one.index.read(lambda db: queries.names_by_start(db, start)) for one in stores[::-1])
    return {id: name for each in found for id, name in each.items()}


def forgotten(stores: Sequence[IndexedStore[Store]], name: str) -> Iterator[Named]:
    """The index has only their ids. A file without the name's longest word is not parsed."""
    key = name_key(name)
    word = max(re.findall("[a-z0-9]+", key) if name.isascii() else (), key=len, default="").encode()
    for indexed in stores:
        for id in indexed.index.read(queries.forgotten):
            version = indexed.store.tree.find(id)
            if version and version.archived and word in version.data.lower():
                memory = fields.memory_in(version, indexed.store.label)
                if memory and name_key(memory.name) == key:
                    yield Named(indexed, memory)


def shared(name: str, ids: Sequence[str]) -> InvalidError:
    return InvalidError(
        f"{one_line(name)!r} could be any of {_listed(ids)}. Nothing was changed. Give the id.",
        ids=list(ids[:_MOST_LISTED]),
    )


def elsewhere(name: str, found: Sequence[Named]) -> NotFoundError:
    places = [f"{memory.id} in {memory.profile}" for _, memory in found]
    return NotFoundError(
        f"No memory of this project, and no global one, is named {one_line(name)!r}. If you mean "
        f"another project's, give its id: {_listed(places)}.",
        id=name,
    )


def path_like(text: str) -> InvalidError:
    return InvalidError(
        f"{one_line(text, 100)!r} is not a memory id or name. A key goes after `key:`, as in "
        "key:build/steps. Search or list to find it.",
        field="id",
    )


def _listed(items: Sequence[str]) -> str:
    more = len(items) - _MOST_LISTED
    return ", ".join(items[:_MOST_LISTED]) + f" and {more:,} more" * (more > 0)

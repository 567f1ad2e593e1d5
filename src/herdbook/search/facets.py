"""A memory's fields as words of the index, so that a filter which few pass has a short list.

They only narrow: whatever passes a filter has its facets, and the filter itself has the last word.
"""

import zlib
from functools import lru_cache

from herdbook.model.memory import Summary
from herdbook.model.text import folded, tag_key
from herdbook.search.queries import Filter

_BY_VALUE = ("author", "kind", "on_branch")
_BY_PRESENCE = ("evidence", "expires_at", "supersedes")
# A least value is wanted of these. Each has ten levels, of this height.
_BY_LEVEL = {"importance": 1, "confidence": 0.1}


@lru_cache(4096)
def _word(field: str, value: str = "") -> str:
    # No stem starts with this sign, and FTS5 takes it for a letter.
    return f"§{zlib.crc32(f'{field} {folded(value)}'.encode(errors='replace')):x}"


def _level(name: str, value: float) -> int:
    return int(max(0, min(value / _BY_LEVEL[name], 10)))


def of(memory: Summary) -> list[str]:
    found = [_word("type", memory.type), _word("profile", folded(memory.profile or ""))]
    found += [_word("tag", tag_key(tag)) for tag in memory.tags]
    found += [_word(name, value) for name in _BY_VALUE if (value := getattr(memory, name))]
    found += [_word(name) for name in _BY_PRESENCE if getattr(memory, name)]
    for name in _BY_LEVEL:
        if value := getattr(memory, name):
            found.append(_word(name, str(_level(name, value))))
    return found


def needed(filter: Filter) -> list[list[str]]:
    """A memory that passes has a word of each of these groups."""
    words = [_word("tag", tag_key(tag)) for tag in filter.tags]
    words += [_word("type", filter.type)] if filter.type else []
    groups = []
    for name, wanted in filter.fields:
        if wanted and name in _BY_VALUE:
            words.append(_word(name, wanted))
        elif wanted and name in _BY_PRESENCE:
            words.append(_word(name))
        elif wanted and name in _BY_LEVEL:
            groups.append([_word(name, str(level)) for level in range(_level(name, wanted), 11)])
    groups += [[word] for word in words]
    if filter.profiles is not None:
        groups.append([_word("profile", folded(name or "")) for name in filter.profiles])
    return groups

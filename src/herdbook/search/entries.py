"""All that the index keeps of a memory, worked out without the database."""

from itertools import chain
from operator import itemgetter
from typing import NamedTuple

import msgspec

from herdbook.model.memory import Memory, summary_of
from herdbook.model.table import fingerprint
from herdbook.model.text import folded, name_key, tag_key
from herdbook.search import cues, facets, terms

# A field weighs more by standing in the text this many times.
_NAME, _DESCRIPTION, _TAGS = 2, 1, 2
_LONGEST_SPELLED = 32
_MOST_REMEMBERED = 80_000
# A longer piece seldom comes again.
_LONGEST_REMEMBERED = 20
_stems, _stops, _cues = map(itemgetter, range(3))


class Entry(NamedTuple):
    """`row` is that of `memories`, without the number. `length` counts no stop word."""

    row: tuple[object, ...]
    summary: bytes
    body: str
    cues: set[cues.Cue]
    tags: set[str]
    supersedes: list[str]
    stems: str
    length: int


class _Pieces(dict[str, tuple[str, str, tuple[cues.Cue, ...]]]):
    """For the characters between two spaces: their stems, their stop words and their cues."""

    def __init__(self) -> None:
        self.words: set[str] = set()

    def __missing__(self, piece: str) -> tuple[str, str, tuple[cues.Cue, ...]]:
        stems = stops = ""
        for word, stem, is_stop in terms.of_piece(piece):
            if is_stop:
                stops += f"{stem} "
            else:
                stems += f"{stem} "
                if 2 < len(word) <= _LONGEST_SPELLED:
                    self.words.add(word)
        found = stems, stops, cues.of_piece(piece)
        if len(piece) <= _LONGEST_REMEMBERED:
            self[piece] = found
        return found


class Entries:
    """Makes entries. Most pieces of a text were in an earlier one, and are worked out once."""

    def __init__(self, most: int = _MOST_REMEMBERED) -> None:
        self._pieces, self._most = _Pieces(), most

    def new_words(self) -> set[str]:
        """The spellings since the last call. They are told once, so they have to be stored."""
        words, self._pieces.words = self._pieces.words, set()
        return words

    def of(self, path: str, memory: Memory, file: bytes) -> Entry:
        if len(self._pieces) > self._most:
            self._pieces.clear()
        look_up = self._pieces.__getitem__
        name = [*map(look_up, memory.name.split())]
        description = [*map(look_up, (memory.description or "").split())]
        tags = [*map(look_up, " ".join(memory.tags).split())]
        body = [*map(look_up, memory.body.split())]
        pieces = name * _NAME + description * _DESCRIPTION + tags * _TAGS + body
        stems = "".join(map(_stems, pieces))
        stops = sorted(set("".join(set(map(_stops, pieces))).split()))
        if len(memory.body) > cues.TEXT_CHARS:
            start = map(cues.of_piece, memory.body[: cues.TEXT_CHARS].split())
            named = chain(*map(_cues, name + description), *start)
        else:
            named = chain(*filter(None, map(_cues, name + description + body)))
        found, reach = cues.of(memory, file, named)
        row = (
            *(memory.id, path, memory.revision, memory.type),
            memory.profile and folded(memory.profile),
            memory.importance,
            memory.created_at or memory.updated_at,
            memory.updated_at or memory.created_at,
            memory.expires_at,
            fingerprint(memory),
            memory.key,
            reach,
            name_key(memory.name),
        )
        return Entry(
            row,
            # As JSON, which a hook can read without msgspec.
            msgspec.json.encode(summary_of(memory)),
            memory.body,
            found,
            set(map(tag_key, memory.tags)),
            [old for old in memory.supersedes if old != memory.id],
            stems + " ".join(stops + facets.of(memory)),
            stems.count(" "),
        )

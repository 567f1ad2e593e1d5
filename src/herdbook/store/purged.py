"""Recognise text that a rewrite removed from upstream, wherever unpushed work repeats it."""

import re

from herdbook.store import commits, trees
from herdbook.store.filters import Converter

# Ids are left out: mentioning a memory that was dropped gives nothing away.
_WORD = re.compile(rb"(?<![A-Za-z0-9])(?<!mem_)[A-Za-z0-9]{8,}")


class Purged:
    """The key-like words that the files of commit `before` had, and those of `after` lack."""

    def __init__(self, converter: Converter, before: str, after: str | None) -> None:
        self._words = _keys_in(converter, before) - _keys_in(converter, after)

    def is_in(self, data: bytes) -> bool:
        return not self._words.isdisjoint(_WORD.findall(data))

    def scrub(self, data: bytes) -> bytes:
        return _WORD.sub(lambda word: b"REMOVED" if word[0] in self._words else word[0], data)


def _keys_in(converter: Converter, commit: str | None) -> set[bytes]:
    words: set[bytes] = set()
    tree = commits.tree_of(converter.objects, commit)
    for path, entry in trees.files(converter.objects, tree).items():
        if entry.is_file:
            words.update(_WORD.findall(converter.to_file(tree, path, entry.oid)))
    return {word for word in words if len(word) >= 16 or not (word.isalpha() or word.isdigit())}

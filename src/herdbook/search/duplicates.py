"""Find texts with nearly the same words, without comparing every pair."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain

from herdbook.system import progress

# A text's distinct words, sorted. A set would take five times the room.
Words = tuple[str, ...]

# The share of all their words that two texts must have in common.
ALIKE = 0.7
# These bound the work for each text. Past them, a pair may be missed; none is made up.
_MOST_KEYS = 32
_MOST_PER_WORD = 32
_MOST_COMPARED = 8


def likeness(one: frozenset[str], other: Words) -> float:
    shared = len(one.intersection(other))
    return shared / (len(one) + len(other) - shared)


def repeats(texts: Sequence[Words]) -> Iterator[tuple[int, int, float]]:
    """Each text that repeats an earlier one: its position, that one's, and how alike they are.

    The earlier one is never itself a repeat, so dropping every repeat loses no original.
    """
    frequency = Counter(chain.from_iterable(texts))
    rarity = {word: rank for rank, word in enumerate(sorted(frequency, key=frequency.__getitem__))}
    holders: defaultdict[str, list[int]] = defaultdict(list)
    originals: dict[Words, int] = {}
    for at, words in enumerate(progress.over("Comparing", texts)):
        if not words:
            continue
        if words in originals:
            yield at, originals[words], 1.0
            continue
        # Two texts that are alike must share one of this many of their rarest words.
        enough = len(words) - math.floor(len(words) * ALIKE) + 1
        rarest = sorted(words, key=rarity.__getitem__)[:enough]
        keys = [word for word in rarest if frequency[word] > 1][:_MOST_KEYS]
        near = Counter(chain.from_iterable(holders[key] for key in keys))
        own = frozenset(words)
        scored = [(likeness(own, texts[n]), n) for n, _ in near.most_common(_MOST_COMPARED)]
        score, original = max(scored, default=(0.0, 0))
        if score >= ALIKE:
            yield at, original, score
            continue
        originals[words] = at
        for key in keys:
            holders[key].append(at)
            del holders[key][:-_MOST_PER_WORD]

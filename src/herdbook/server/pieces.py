"""Compare bodies by their sentences, without keeping their text."""

from array import array
from collections import Counter
from collections.abc import Sequence

from herdbook.model.body import sentences


def pieces(*texts: str | None) -> "array[int]":
    """A hash for each sentence. Whole lines would hide every edit within a paragraph."""
    lines = (line for text in texts if text for line in text.splitlines())
    parts = (part for line in lines for part in sentences.split(line))
    return array("q", map(hash, filter(None, parts)))


def written_from_earlier(
    submitted: Sequence[int],
    latest: Sequence[int],
    earlier: Sequence[Sequence[int]],
    free: Sequence[int],
) -> bool:
    """Whether `submitted` is strictly nearer to an earlier version, and drops text added since.

    Dropping what is `free` does not count.
    """
    new, last = Counter(submitted), Counter(latest)
    dropped = last - new - Counter(free)
    if not dropped:
        return False
    distance = _distance(new, last)
    return any(
        _distance(new, old) < distance and dropped & (last - old) for old in map(Counter, earlier)
    )


def edits_stand(base: Sequence[int], submitted: Sequence[int], current: Sequence[int]) -> bool:
    """Whether `current` has all that `submitted` added to `base`, and none of what it removed."""
    old, new, now = Counter(base), Counter(submitted), Counter(current)
    added = all(now[piece] >= new[piece] for piece in new - old)
    return added and all(now[piece] <= new[piece] for piece in old - new)


def _distance(one: Counter[int], other: Counter[int]) -> int:
    return (one - other).total() + (other - one).total()

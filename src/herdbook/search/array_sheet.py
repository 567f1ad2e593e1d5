"""A `Sheet` whose sums are numpy's. It is slow to load and large, so a small vault does without."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from herdbook.search.postings import LENGTH_BITS, Posting
from herdbook.search.sheet import Weighted

Places = NDArray[np.intp]
Scores = NDArray[np.float64]


def _places(posting: Posting) -> Places:
    return (np.frombuffer(posting.numbers, np.uint32) >> LENGTH_BITS).astype(np.intp)


class ArraySheet:
    """A memory's place in the arrays is its number without the length. `added` is the highest."""

    def __init__(self, damping: Sequence[float], added: int) -> None:
        self._damping = np.array(damping)
        self._scores = np.zeros(added + 1)
        self._numbers = np.zeros(added + 1, np.uint32)
        self._open = np.ones(added + 1, np.bool_)
        self._near: list[tuple[Places, Scores]] = []

    def _weigh(self, posting: Posting, weight: float) -> tuple[Places, Scores]:
        numbers, places = np.frombuffer(posting.numbers, np.uint32), _places(posting)
        self._numbers[places] = numbers
        counts = np.frombuffer(posting.counts, np.uint8).astype(np.float64)
        below = self._damping.take(numbers & (len(self._damping) - 1))
        below += counts
        counts *= weight
        counts /= below
        return places, counts

    def add(self, posting: Posting, weight: float) -> None:
        np.add.at(self._scores, *self._weigh(posting, weight))

    def add_near(self, others: Sequence[Weighted], exact: Posting, joined: Weighted) -> int:
        near = np.zeros(len(self._scores))
        for other in others:
            np.maximum.at(near, *self._weigh(*other))
        near[_places(exact)] = 0
        places, scores = self._weigh(*joined)
        near[places] = scores
        places = np.flatnonzero(near > 0)
        self._near.append((places, near[places]))
        np.add.at(self._scores, *self._near[-1])
        return len(places)

    def drop_chance(self) -> None:
        for places, scores in self._near:
            self._scores[places[self._scores[places] == scores]] = 0

    def score(self, n: int) -> float:
        place = n >> LENGTH_BITS
        return float(self._scores[place]) if place < len(self._scores) else 0

    def narrow(self, groups: Iterable[Sequence[Posting]]) -> None:
        for group in groups:
            held = np.zeros(len(self._open), np.bool_)
            for posting in group:
                held[_places(posting)] = True
            self._open &= held

    def best(self, depth: int) -> tuple[Mapping[int, float], bool]:
        places = np.flatnonzero((self._scores > 0) & self._open)
        scores, count = self._scores[places], len(places)
        if count > depth:
            kept = np.flatnonzero(scores >= np.partition(scores, -depth)[-depth])
            places, scores = places[kept], scores[kept]
        found = dict(zip(self._numbers[places].tolist(), scores.tolist(), strict=True))
        return found, len(found) == count

"""The scores of one query, added up. `array_sheet.py` does the same for a large vault."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import Protocol

from herdbook.search.postings import Posting

Weighted = tuple[Posting, float]


class Sheet(Protocol):
    def add(self, posting: Posting, weight: float) -> None: ...

    def add_near(self, others: Sequence[Weighted], exact: Posting, joined: Weighted) -> int:
        """Each memory outside `exact` gains by `joined`, or else its best other. Counts them."""

    def drop_chance(self) -> None:
        """Forget those that have nothing but one near match."""

    def score(self, n: int) -> float: ...

    def narrow(self, groups: Iterable[Sequence[Posting]]) -> None:
        """From now on, `best` gives only those that are in a list of each group."""

    def best(self, depth: int) -> tuple[Mapping[int, float], bool]:
        """So many and all that tie with the last; and whether there are no others."""


class DictSheet:
    """`damping` is for each length that a memory's number can carry."""

    def __init__(self, damping: Sequence[float], scores: Mapping[int, float] | None = None) -> None:
        self._damping = damping
        self._scores = self._open = dict(scores or {})
        self._near: list[dict[int, float]] = []

    def _weigh(self, posting: Posting, weight: float) -> dict[int, float]:
        damping, mask = self._damping, len(self._damping) - 1
        return {n: weight * count / (count + damping[n & mask]) for n, count in posting.items()}

    def add(self, posting: Posting, weight: float) -> None:
        damping, mask, scores = self._damping, len(self._damping) - 1, self._scores
        so_far = scores.get
        for n, count in posting.items():
            scores[n] = so_far(n, 0.0) + weight * count / (count + damping[n & mask])

    def add_near(self, others: Sequence[Weighted], exact: Posting, joined: Weighted) -> int:
        near: dict[int, float] = {}
        held = set(exact.numbers) if others else ()
        for other in others:
            for n, score in self._weigh(*other).items():
                if n not in held and score > near.get(n, 0):
                    near[n] = score
        near |= self._weigh(*joined)
        self._scores |= {n: self._scores.get(n, 0.0) + score for n, score in near.items()}
        self._near.append(near)
        return len(near)

    def drop_chance(self) -> None:
        for near in self._near:
            for n, score in near.items():
                if self._scores.get(n) == score:
                    del self._scores[n]

    def score(self, n: int) -> float:
        return self._scores.get(n, 0)

    def narrow(self, groups: Iterable[Sequence[Posting]]) -> None:
        for group in groups:
            numbers, scores = chain.from_iterable(one.numbers for one in group), self._open
            self._open = {n: scores[n] for n in numbers if n in scores}

    def best(self, depth: int) -> tuple[Mapping[int, float], bool]:
        if len(self._open) <= depth:
            return self._open, True
        cut = sorted(self._open.values())[-depth]
        found = {n: score for n, score in self._open.items() if score >= cut}
        return found, len(found) == len(self._open)

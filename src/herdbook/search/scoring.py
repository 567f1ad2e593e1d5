"""Score memories by a query's words: BM25, with near spellings and neighbouring words."""

import math
import sqlite3
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from herdbook.search import facets, postings, queries, spelling, terms
from herdbook.search.postings import Lists, Posting
from herdbook.search.queries import Filter
from herdbook.search.sheet import DictSheet, Sheet
from herdbook.search.stemming import stem
from herdbook.search.terms import Term

_K1 = 1.2
# Weak, as a long memory says more things and is not merely wordier.
_B = 0.4
_ADJACENT = 0.2
_SHORTLIST = 30
# Each unknown word costs a pass over the vault's spellings.
_MOST_GUESSED = 8
# A few memories say little about which words are rare, so they count as part of this many more.
_UNSEEN = 50
# In a vault of so many memories, numpy saves more than it takes to load and to hold.
ARRAYS_FROM = 20_000


@dataclass(slots=True)
class Match:
    """A word of the query that finds something: by its own list, or a variant's."""

    term: Term
    rarity: float
    lists: list[Posting]
    stands_for: Sequence[str]
    stems: list[str]


@dataclass(frozen=True, slots=True)
class Census:
    """The memories of several vaults: their number, their length, and how many hold each stem."""

    memories: int = 0
    length: float = 0
    holders: Counter[str] = field(default_factory=Counter)

    def __add__(self, other: "Census") -> "Census":
        return Census(
            self.memories + other.memories, self.length + other.length, self.holders + other.holders
        )


def census(db: sqlite3.Connection, query: str) -> Census:
    lists = Lists(db)
    holders = {term.stem: len(lists.of(term.stem)) for term in terms.of_query(query)}
    return Census(lists.totals.memories, lists.totals.length, Counter(holders))


class Cover(NamedTuple):
    """What a memory holds of a query's information: as a share, and in words that are unique."""

    share: float = 0
    words: float = 0


def information(holders: int, memories: int) -> float:
    """How much it says that a memory has a word. One that none has says as much as the rarest."""
    return math.log((max(memories, holders) + _UNSEEN + 1) / (max(holders, 1) + 0.5))


@lru_cache(4)
def _damping(mean: float) -> list[float]:
    return [_K1 * (1 - _B + _B * length / mean) for length in postings.LENGTHS]


class Scorer:
    def __init__(self, db: sqlite3.Connection, census: Census | None = None) -> None:
        self._db, self.lists = db, Lists(db)
        self._holders = census.holders if census else Counter()
        totals = census if census and census.memories else self.lists.totals
        self._count = totals.memories
        mean = totals.length / totals.memories if totals.memories else 1
        damping = _damping(mean)
        self._sheet: Sheet = DictSheet(damping)
        if self.lists.totals.memories >= ARRAYS_FROM:
            from herdbook.search.array_sheet import ArraySheet

            self._sheet = ArraySheet(damping, self.lists.totals.added)
        self._bonus: dict[int, float] = {}
        self.matches: list[Match] = []
        self._asked: dict[str, float] = {}

    def rarity(self, holders: int) -> float:
        return math.log(1 + (max(self._count - holders, 0) + 0.5) / (holders + 0.5))

    def add(self, posting: Posting) -> None:
        self._sheet.add(posting, self.rarity(len(posting)))

    def score(self, n: int) -> float:
        return self._sheet.score(n) + self._bonus.get(n, 0)

    def top(self, filter: Filter, limit: int) -> list[tuple[int, float]]:
        return _top(self._db, self._sheet, filter, limit, self.lists)

    def add_query(self, query: str) -> None:
        lists, wanted = self.lists, terms.of_query(query)
        guesses = 0
        for term in wanted:
            exact = lists.of(term.stem)
            known = bool(exact or self._holders[term.stem])
            self._asked[term.stem] = information(self._holders[term.stem], self._count)
            guesses += not known
            if not known and guesses > _MOST_GUESSED:
                continue
            others = spelling.variants(lists, term, known)
            halves = [] if known else spelling.halves(lists, term.word)
            self._add_term(term, exact, others, [stem(half) for half in halves])
        # "web hook" may be `webhook`.
        stems = {term.stem for term in wanted}
        pairs = list(pairwise(terms.of_text(query)))[: terms.MAX_TERMS]
        joined = {one.word + other.word: (one.stem, other.stem) for one, other in pairs}
        for word in spelling.among(lists, list(joined)):
            if (whole := stem(word)) not in stems:
                self._add_term(Term(word, whole, False), Posting(), {whole: 1}, [], joined[word])
        # Of three words or more, one that is only nearly there is chance.
        if len(wanted) >= 3:
            self._sheet.drop_chance()

    def _add_term(
        self,
        term: Term,
        exact: Posting,
        others: dict[str, float],
        halves: list[str],
        parts: Sequence[str] = (),
    ) -> None:
        holders = max(len(exact), self._holders[term.stem])
        match = Match(
            term, self.rarity(holders), [exact], parts or [term.stem], [term.stem] * bool(exact)
        )
        variants, both, near = [], Posting(), 0
        for other, weight in others.items():
            posting = self.lists.of(other)
            match.stems += [other] * bool(posting)
            # A rare variant of a common word is worth no more than that word.
            variants.append((posting, weight * self.rarity(max(holders, len(posting)))))
        if halves:
            left, right = (dict(self.lists.of(half).items()) for half in halves)
            both = Posting.of({n: min(left[n], right[n]) for n in left.keys() & right.keys()})
            match.stems += halves * bool(both)
        self._sheet.add(exact, match.rarity)
        if variants or both:
            near = self._sheet.add_near(variants, exact, (both, self.rarity(len(both))))
            match.lists += [posting for posting, _ in variants] + [both]
        if exact or near:
            self.matches.append(match)
            if not parts:
                self._asked[term.stem] = information(holders or near, self._count)

    def cover(self, n: int) -> Cover:
        stems: set[str] = set()
        for match in self.matches:
            for posting in match.lists:
                if n in posting:
                    stems.update(match.stands_for)
                    break
        held = sum([worth for each, worth in self._asked.items() if each in stems])
        return Cover(held / (sum(self._asked.values()) or 1), held / information(1, self._count))

    def best(self, filter: Filter, limit: int) -> list[tuple[int, float]]:
        """Best first. Words that stand side by side, as in the query, count for more."""
        pairs = [
            (f" {one.stems[0]} {other.stems[0]} ", _ADJACENT * min(one.rarity, other.rarity))
            for one, other in pairwise(self.matches)
        ]
        if not pairs:
            return self.top(filter, limit)
        found = self.top(filter, max(limit, _SHORTLIST))
        for n, text in postings.texts(self._db, [n for n, _ in found]).items():
            self._bonus[n] = sum([bonus for phrase, bonus in pairs if phrase in text])
        return sorted(((n, self.score(n)) for n, _ in found), key=lambda item: -item[1])[:limit]


def top(
    db: sqlite3.Connection, scores: Mapping[int, float], filter: Filter, limit: int
) -> list[tuple[int, float]]:
    """The best that pass the filter. Importance, and then freshness, only break ties."""
    return _top(db, DictSheet((), scores), filter, limit)


def _top(
    db: sqlite3.Connection, sheet: Sheet, filter: Filter, limit: int, lists: Lists | None = None
) -> list[tuple[int, float]]:
    if filter.numbers is not None:
        sheet.narrow([[Posting.of(dict.fromkeys(filter.numbers, 1))]])
    where, values = replace(filter, numbers=None).where()
    query = (
        f"SELECT n FROM json_each(?) CROSS JOIN memories m ON n = value WHERE {where} "
        "ORDER BY m.importance DESC, m.updated DESC, n DESC"
    )
    depth, is_narrowed = 2 * limit, False
    while True:
        scores, is_all = sheet.best(depth)
        passed = db.execute(query, (queries.as_json(list(scores)), *values)).fetchall()
        if len(passed) >= limit or is_all:
            return sorted(((n, scores[n]) for (n,) in passed), key=lambda item: -item[1])[:limit]
        # Most filters pass most memories, so their lists are read only when that proves wrong.
        if is_narrowed:
            depth *= 8
        else:
            sheet.narrow(_needed(lists or Lists(db), filter))
            is_narrowed = True


def _needed(lists: Lists, filter: Filter) -> Iterator[list[Posting]]:
    for group in facets.needed(filter):
        yield [lists.of(word) for word in group]
    if filter.key_prefix is not None or "key" in dict(filter.fields):
        start = dict(filter.fields).get("key", filter.key_prefix)
        where, values = Filter(key_prefix=start).where()
        found = lists.db.execute(f"SELECT n, 1 FROM memories m WHERE {where}", values)
        yield [Posting.of(dict(found))]

"""Search: from a query to hits, by words and by meaning, in one vault or several."""

import sqlite3
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec

from herdbook.model.results import Hit
from herdbook.model.text import one_line
from herdbook.search import queries, scoring, terms
from herdbook.search.queries import Filter, Row
from herdbook.search.scoring import Census, Cover

# Cosines: unrelated texts reach the first, and a memory that shares no word needs the second.
UNRELATED = 0.1
_RELATED = 0.25
_POOL = 30
_RERANKED = 30
# The first results' scores lie about this far apart, so a judge has as much say as they do.
_VERDICT = 0.5

# An answer holds most of what the query says. Or it holds two unique words' worth, which chance
# seldom brings together, unless the query is very long.
_MOST = 0.55
_COINCIDENCE = Cover(share=0.25, words=2)
# With a model, its cosine and a third of the share reach the first. It cannot overrule the second.
_ANSWERS = 0.49
_NEARLY_ALL = 0.75
_JUDGED = 3


class Closeness(NamedTuple):
    """Cosines with a query: the mean of some models' for ranking, and one's for trusting."""

    mean: Mapping[int, float]
    sure: Mapping[int, float]
    models: int


SNIPPET = 200
_MOST_PLACES = 16


def snippet(body: str, stems: Mapping[str, float]) -> str:
    """From the line or word where the stems stand thickest. Each counts once, by its weight."""
    if len(body) <= SNIPPET:
        return one_line(body)
    lower = body.lower()
    places = []
    for stem in stems:
        # A stem's last letter may not be the word's: "retri" stands for "retry".
        start = stem[:-1] if len(stem) > 4 else stem
        at, left = lower.find(start), _MOST_PLACES
        while at >= 0 and left:
            places.append((at, stem))
            at, left = lower.find(start, at + 1), left - 1
    places.sort()
    at, most = 0, 0.0
    for first, (place, _) in enumerate(places):
        end, worth, seen = place + SNIPPET // 2, 0.0, []
        for other, stem in places[first : first + 8]:
            if other >= end:
                break
            if stem not in seen:
                seen.append(stem)
                worth += stems[stem]
        # The same stems in another order may add up to a hair more.
        if worth > most + 1e-9:
            at, most = place, worth
    begin = body.rfind("\n", 0, at) + 1
    if at - begin > SNIPPET // 3:
        begin = body.find(" ", at - SNIPPET // 4, at) + 1 or at
    return "…" * (begin > 0) + one_line(body[begin : begin + 2 * SNIPPET], SNIPPET)


@dataclass(slots=True)
class Candidate:
    row: Row
    words: float
    meaning: float
    stems: Mapping[str, float]
    score: float = 0
    cover: Cover = field(default_factory=Cover)
    cosine: float | None = None

    @property
    def convinces(self) -> bool:
        share, words = self.cover
        if self.cosine is not None:
            return share >= _NEARLY_ALL or self.cosine + share / 3 >= _ANSWERS
        return share >= _MOST or (share >= _COINCIDENCE.share and words >= _COINCIDENCE.words)

    def hit(self) -> Hit:
        return Hit(
            **msgspec.structs.asdict(self.row.summary),
            snippet=snippet(self.row.body, self.stems),
            score=float(f"{self.score:.4g}"),
        )


def candidates(
    db: sqlite3.Connection,
    query: str,
    filter: Filter,
    limit: int,
    closeness: Closeness | None = None,
    census: Census | None = None,
) -> list[Candidate]:
    """The best by words and, given each memory's cosine with the query, the best by meaning."""
    scorer = scoring.Scorer(db, census)
    scorer.add_query(query)
    depth = limit if closeness is None else max(limit, _POOL)
    rows = {n: queries.row(db, n) for n, _ in scorer.best(filter, depth)}
    if word := _lone_word(scorer, query):
        rows = {n: row for n, row in rows.items() if word in _words(row)}
    mean, sure, _ = closeness or Closeness({}, {}, 0)
    if mean and (rows or max(sure.values(), default=0) >= _RELATED):
        for n, cosine in scoring.top(db, mean, filter, depth):
            if cosine >= _RELATED and n not in rows:
                rows[n] = queries.row(db, n)
    stems = {stem: match.rarity for match in scorer.matches for stem in match.stems}
    return [
        Candidate(
            row,
            scorer.score(n),
            mean.get(n, UNRELATED) - UNRELATED,
            stems,
            cover=scorer.cover(n),
            cosine=sure.get(n),
        )
        for n, row in rows.items()
    ]


def matching(db: sqlite3.Connection, query: str) -> list[int]:
    """The numbers of all that a search by words could give, under any filter. Best first."""
    scorer = scoring.Scorer(db)
    scorer.add_query(query)
    found = [n for n, _ in scorer.top(Filter(), max(scorer.lists.totals.memories, 1))]
    word = _lone_word(scorer, query)
    return [n for n in found if not word or word in _words(queries.row(db, n))]


def _lone_word(scorer: scoring.Scorer, query: str) -> str | None:
    """When the vault knows one word of many, a shared stem is chance: "topping" is not "top"."""
    is_alone = len(scorer.matches) == 1 and len(terms.of_query(query)) > 2
    return scorer.matches[0].term.word.removesuffix("s") if is_alone else None


def _words(row: Row) -> str:
    summary = row.summary
    text = " ".join((summary.name, summary.description or "", *summary.tags, row.body))
    return " ".join(term.word for term in terms.of_text(text))


def are_weak(found: Sequence[Candidate]) -> bool:
    """Whether there are results, and none of the first is likely to be an answer."""
    return bool(found) and not any(each.convinces for each in found[:_JUDGED])


def ranked(found: Sequence[Candidate], models: int = 1) -> list[Candidate]:
    """Best first. The words and each model have an equal say, as a share of the best score."""
    words = max((each.words for each in found), default=0) or 1
    meaning = max((each.meaning for each in found), default=0)
    for each in found:
        each.score = each.words
        if meaning:
            # A best match that is itself weak must not count as a perfect one.
            sense = each.meaning / max(meaning, _RELATED)
            each.score = (each.words / words + models * sense) / (1 + models)
    return sorted(found, key=lambda each: -each.score)


def reranked(found: Sequence[Candidate], judge: Callable[[Row], float]) -> list[Candidate]:
    """The first few again, with a judge's verdict added. The rest stay below them."""
    first = found[:_RERANKED]
    verdicts = [judge(each.row) for each in first]
    low, high = min(verdicts, default=0), max(verdicts, default=0)
    for each, verdict in zip(first, verdicts, strict=True):
        each.score += _VERDICT * (verdict - low) / (high - low or 1)
    return sorted(found, key=lambda each: -each.score)

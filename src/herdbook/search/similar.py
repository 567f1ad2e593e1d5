"""The memories that a new one resembles: repeats, and opposites too."""

import sqlite3
from collections.abc import Mapping

from herdbook.model.memory import Memory, Summary
from herdbook.model.results import Similar
from herdbook.search import postings, queries, scoring, terms
from herdbook.search.queries import Filter
from herdbook.search.ranking import snippet

_MOST = 5
_MOST_TERMS = 16
# Common words tell little, and their lists are long.
_COMMON = 100
_GIST = 600
_SAME_MEANING = 0.5


def _gist(summary: Summary, body: str) -> str:
    return f"{summary.name}\n{summary.description or ''}\n{body[:_GIST]}"


def similar(
    db: sqlite3.Connection, memory: Memory, filter: Filter, closeness: Mapping[int, float]
) -> list[Similar]:
    """Those that are close in meaning, and then those that share much of its wording."""
    text = _gist(memory, memory.body)
    scorer = scoring.Scorer(db)
    stems = [term.stem for term in terms.of_query(text)[:_MOST_TERMS]]
    for holders in postings.holders(db, stems, _COMMON):
        scorer.add(dict.fromkeys(holders, 1), scorer.rarity(len(holders)))
    close = {n: cosine for n, cosine in closeness.items() if cosine >= _SAME_MEANING}
    candidates = [scoring.top(db, s, filter, _MOST + 1) for s in (close, scorer.scores) if s]
    own, found = terms.roots(text), []
    for n in dict.fromkeys(n for each in candidates for n, _ in each):
        summary, body = queries.row(db, n)
        other = terms.roots(_gist(summary, body))
        shared, fewest = len(own & other), min(len(own), len(other))
        alike = n in close or (shared >= min(2, fewest) and shared >= fewest / 4)
        if alike and summary.id not in (memory.id, *memory.supersedes) and not summary.marks:
            found.append(Similar(id=summary.id, name=summary.name, snippet=snippet(body, {})))
    return found[:_MOST]

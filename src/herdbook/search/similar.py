"""The memories that a new one resembles: repeats, and opposites too."""

import math
import sqlite3
from collections.abc import Mapping

from herdbook.model.memory import Memory
from herdbook.model.results import Similar
from herdbook.search import postings, queries, scoring, terms
from herdbook.search.queries import Filter
from herdbook.search.ranking import snippet

_MOST = 5
_POOL = 8
_LOOKED_UP = 12
# Common words tell little, and their lists are long.
_COMMON = 50
_GIST = 400
_LEAST_SHARE = 0.3
_ALIKE = 0.35
# Notes on one topic have high cosines too. Below the second, the wording has to add to it.
_SAME_TOPIC = 0.45
_SAME_MEANING = 0.65
_ALIKE_IN_BOTH = 0.85
# Notes on one topic share a word. Without any, it takes less to be a paraphrase.
_IN_OTHER_WORDS = 0.53


def _stems(name: str, description: str | None, body: str) -> list[str]:
    found = terms.of_text(f"{name} {description or ''} {body[:_GIST]}")
    return list(dict.fromkeys([term.stem for term in found if not term.is_stop]))


def _shares(db: sqlite3.Connection, stems: list[str], id: str) -> dict[int, float]:
    """The memories that hold a fair share of these stems' information, apart from `id`."""
    memories, own = db.execute(
        "SELECT memories, (SELECT n FROM memories WHERE id = ?) FROM totals", (id,)
    ).fetchone()
    short = postings.Lists(db).short(stems, max(_COMMON, memories // 100))
    lists = [set(posting.numbers) for posting in short]
    others = [len(holders) - (own in holders) for holders in lists]
    worths = [scoring.information(count, memories) for count in others]
    # One word in common is chance, if there could be more.
    fewest, whole, shares = min(2, sum(map(bool, others))), sum(worths), {}
    seen, again = set[int](), set[int]()
    for each in lists:
        again |= seen & each
        seen |= each
    for n in (again if fewest > 1 else seen) - {own}:
        held = sum([worth for worth, each in zip(worths, lists, strict=True) if n in each])
        if held >= _LEAST_SHARE * whole:
            shares[n] = held / whole
    return shares


def similar(
    db: sqlite3.Connection, memory: Memory, filter: Filter, cosines: Mapping[int, float]
) -> list[Similar]:
    """The most alike first. Most writes resemble nothing, and read no other memory.

    A shared topic gives two notes a rare word or two, and a shared style many common ones. A
    repeat has both: much of the new note's information, and much of the two notes' wording.
    """
    stems = _stems(memory.name, memory.description, memory.body)
    shares = _shares(db, stems[:_LOOKED_UP], memory.id)
    close = {n: cosine for n, cosine in cosines.items() if cosine >= _SAME_TOPIC}
    pool = {n: shares.get(n, 0) + close.get(n, 0) for n in shares.keys() | close.keys()}
    own, found = set(stems), list[tuple[float, Similar]]()
    for n, _ in scoring.top(db, pool, filter, _POOL) if pool else ():
        summary, body = queries.row(db, n)
        if summary.marks or summary.id in (memory.id, *memory.supersedes):
            continue
        other = _stems(summary.name, summary.description, body)
        shared, likeness = len(own.intersection(other)), 0.0
        if shared and shared >= min(2, len(own), len(other)):
            wording = shared / math.sqrt(len(own) * len(other))
            likeness = math.sqrt(shares.get(n, wording) * wording)
        if (cosine := cosines.get(n)) is None:
            alike = likeness >= _ALIKE
        else:
            enough = _SAME_MEANING if shared else _IN_OTHER_WORDS
            alike = cosine >= enough or cosine + likeness >= _ALIKE_IN_BOTH
        if alike:
            each = Similar(id=summary.id, name=summary.name, snippet=snippet(body, {}))
            found.append((likeness + (cosine or 0), each))
    return [each for _, each in sorted(found, key=lambda item: -item[0])[:_MOST]]

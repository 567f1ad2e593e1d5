"""The memories that a prompt is clearly about. Nobody asked for them, so doubt means silence."""

import sqlite3

from herdbook.search import queries, scoring, terms
from herdbook.search.queries import Filter, Row

_CANDIDATES = 20
_LIKELY = 30
# A match stands out if it is near the best, and well above the one that follows the first few.
_CROWD, _RIVAL, _STANDS_OUT = 3, 0.8, 1.5
_PROMPT_CHARS = 2000
_BODY_CHARS = 4000
# What nearly every request to a coding agent says, whatever it is about.
_REQUEST_WORDS = """add change check code create file fix get help know let like look make need new
    now ok please see show tell thank think try update use want way work write yes"""


def _telling(prompt: str) -> list[terms.Term]:
    idle = terms.roots(_REQUEST_WORDS)
    return [t for t in terms.of_query(prompt[:_PROMPT_CHARS]) if terms.roots(t.word) - idle]


def likely(db: sqlite3.Connection, prompt: str, filter: Filter) -> dict[str, float]:
    """By id, the scores of those that fit best. Alone that is too little to tell them."""
    scorer = scoring.Scorer(db)
    for term in _telling(prompt):
        if counts := scorer.lists.of(term.stem):
            scorer.add(counts)
    best = scorer.top(filter, _LIKELY)
    return {queries.row(db, n).summary.id: score for n, score in best}


def clear_matches(db: sqlite3.Connection, prompt: str, filter: Filter, lean: bool) -> list[Row]:
    """Best first. A word counts only if it is in few of the vault's memories.

    With `lean`, files will bring their own memories, so a match must stand out among the rest.
    """
    idle, wanted = terms.roots(_REQUEST_WORDS), _telling(prompt)
    scorer, telling = scoring.Scorer(db), []
    most = max(5, scorer.lists.totals.memories // 5)
    for term in wanted:
        if 0 < len(counts := scorer.lists.of(term.stem)) <= most:
            scorer.add(counts)
            telling.append(term.word)
    asked = terms.roots(" ".join(term.word for term in wanted))
    rare = terms.roots(" ".join(telling))
    best = scorer.top(filter, _CANDIDATES)
    if lean and best:
        crowd = best[_CROWD][1] if len(best) > 2 * _CROWD else 0
        least = max(best[0][1] * _RIVAL, crowd * _STANDS_OUT)
        best = [(n, score) for n, score in best if score >= least]
    rows = (queries.row(db, n) for n, _ in best)
    return [
        row
        for (n, _), row in zip(best, rows, strict=True)
        if _is_clear(row, asked, rare, idle, can_wait=lean and _comes_with_a_file(db, n))
    ]


def _comes_with_a_file(db: sqlite3.Connection, n: int) -> bool:
    sql = "SELECT 1 FROM cues WHERE n = ? AND (cue GLOB 'file:*' OR cue GLOB 'grep:*')"
    return bool(db.execute(sql, (n,)).fetchone())


def _is_clear(
    row: Row, asked: frozenset[str], rare: frozenset[str], idle: frozenset[str], can_wait: bool
) -> bool:
    summary = row.summary
    name = terms.roots(summary.name) - idle
    title = name | terms.roots(" ".join((summary.description or "", *summary.tags)))
    shared = rare & (title | terms.roots(row.body[:_BODY_CHARS]))
    if name and name <= asked and name & rare:
        return True
    if can_wait:  # The lines that the agent opens are better evidence than a word or two.
        return len(shared & title) >= 2 or (len(shared) >= 2 and 2 * len(shared) >= len(asked))
    # Two words that include its subject, or much of the prompt.
    return len(shared) >= 2 and (bool(shared & title) or 2 * len(shared) >= len(asked))

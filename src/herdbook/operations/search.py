"""Search every vault as one, by words and, where the user has turned it on, by meaning."""

import math
import sqlite3
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

import msgspec

from herdbook.model import arguments
from herdbook.model.errors import HerdbookError, InvalidError
from herdbook.model.memory import MAX_QUERY, MAX_RESULTS, Memory
from herdbook.model.results import SearchResult, Similar
from herdbook.model.text import counted
from herdbook.operations import arrival
from herdbook.operations.by_files import Files
from herdbook.operations.caller import Caller
from herdbook.operations.collection import AskedFilter, ask_each, marked
from herdbook.operations.open_vaults import IndexedStore
from herdbook.search import cards, database, queries, ranking, scoring, similar
from herdbook.search.index import Sight
from herdbook.search.queries import Filter, Row
from herdbook.search.ranking import Candidate, Closeness
from herdbook.search.semantic import loader
from herdbook.search.semantic.passages import passages
from herdbook.store import usage
from herdbook.store.base import Store

# For a first index. Storing its last part and the search itself come on top.
PATIENCE_S = 0.8
_DOUBTFUL = frozenset(("superseded", "expired", "dead"))
_WEIGHED = 60
_EMBED_S = 2.0
_NO_LIMIT_S = 1e6
_WEAK = (
    "These matches are weak: each shares little with the query, so there may be no memory about "
    "this. Rely on one only if it plainly answers, or try other words."
)


def search(
    caller: Caller,
    query: str | None,
    wanted: AskedFilter,
    limit: int,
    shown: bool = False,
    *,
    by_meaning: bool = True,
    files: object = None,
    patience: float = math.inf,
) -> SearchResult:
    until = time.monotonic() + patience
    about = Files(caller, files) if files else None
    about = about if about and about.globs else None
    if query is None and about is None:
        raise InvalidError("A search needs `query` or `files`. Give one, or both.", field="query")
    query = arguments.text("query", "" if query is None else query, MAX_QUERY)
    limit = arguments.count("limit", limit, 1, MAX_RESULTS)
    stores, warnings = caller.stores(), list(about.warnings if about else ())
    arriving = [b for b in stores if patience < math.inf and arrival.is_under_way(b.store)]
    held_up = [b for b in arriving if arrival.would_wait(b.store)]
    by_meaning &= not held_up
    closeness = _closeness(stores, query, warnings, until) if by_meaning and query.strip() else {}
    # With one count of each word for all vaults, their scores compare.
    census = scoring.Census()
    for indexed in stores if len(stores) > 1 else ():
        sees: Sight = "cached" if indexed in held_up else "files"
        census += indexed.index.read(partial(scoring.census, query=query), sees=sees, until=until)

    def find(
        indexed: IndexedStore[Store],
    ) -> Callable[[sqlite3.Connection, Filter], list[Candidate]]:
        near = closeness.get(indexed)

        def look(db: sqlite3.Connection, only: Filter) -> list[Candidate]:
            if about:
                strengths = about.strengths(db)
                if not query.strip():
                    return _by_strength(db, strengths, only, limit)
                only = replace(only, numbers=tuple(strengths))
            return ranking.candidates(db, query, only, limit, near, census)

        return look

    answers = ask_each(caller, wanted, find, until, held_up)
    models = max((near.models for near in closeness.values()), default=0)
    found = ranking.ranked([each for _, own in answers.each for each in own], models)
    if closeness:
        found = _reranked(found, query, warnings)
    # A memory that two vaults hold takes up two places until `marked` joins them.
    best = {id(each): each.hit() for each in found[: limit * len(stores)]}
    each = [(indexed, [best[id(c)] for c in own if id(c) in best]) for indexed, own in answers.each]
    hits = marked(caller, each, just_asked=True)
    hits.sort(key=lambda hit: (not _DOUBTFUL.isdisjoint(hit.marks), -hit.score))
    ids = {hit.id for hit in hits[:limit]} if shown else set()
    for indexed, own in each:
        usage.note(indexed.store.state, [hit.id for hit in own if hit.id in ids])
    weak = bool(hits) and ranking.are_weak(found[:limit])
    still_arriving = bool(held_up) or any(arrival.is_under_way(b.store) for b in arriving)
    unfinished = _unfinished(still_arriving, answers.shares)
    warnings = [*unfinished, *answers.warnings, *warnings, *[_WEAK] * weak]
    return SearchResult(
        results=hits[:limit], weak=weak, partial=bool(unfinished), warnings=warnings
    )


def _unfinished(is_arriving: bool, shares: list[tuple[int, int]]) -> list[str]:
    """Why the search is partial, if it is."""
    if is_arriving:
        return [
            "This search is partial: the vault has yet to take in its remote's memories. Search "
            "again once `herdbook init` or `herdbook sync` has finished."
        ]
    if not shares:
        return []
    done, total = map(sum, zip(*shares, strict=True))
    return [
        f"This search is partial: the index is still being built, and has {done:,} of about "
        f"{total:,} memories. Search again later. `herdbook list` waits until it has them all."
    ]


def _by_strength(
    db: sqlite3.Connection, strengths: dict[int, float], only: Filter, limit: int
) -> list[Candidate]:
    found = []
    for n, strength in scoring.top(db, strengths, only, max(2 * limit, _WEIGHED)):
        row = queries.row(db, n)
        score = strength * cards.weight(msgspec.structs.asdict(row.summary))
        found.append(Candidate(row, score, 0, {}, cover=scoring.Cover(share=1)))
    return found


def _closeness(
    stores: list[IndexedStore[Store]], query: str, warnings: list[str], until: float
) -> dict[IndexedStore[Store], Closeness]:
    try:
        if not (models := loader.encoders()):
            return {}
        asked = [model.embed(model.family.query + query) for model in models]
        found, missing = {}, 0
        for indexed in stores:
            if indexed.index.read(indexed.index.share, until=until):
                return {}  # The result says that it is partial.
            vectors = indexed.vectors(models)
            missing += vectors.catch_up(_EMBED_S / len(stores))
            found[indexed] = vectors.closeness(asked)
    except HerdbookError as error:
        warnings.append(f"This search used keywords only. {error.message}")
        return {}
    if missing:
        warnings.append(
            f"This search may miss {counted(missing, 'memory', 'memories')} whose vectors are not "
            "ready. `herdbook reindex` computes them all."
        )
    return found


def _reranked(found: list[Candidate], query: str, warnings: list[str]) -> list[Candidate]:
    try:
        if (model := loader.reranker()) is None:
            return found

        def judge(row: Row) -> float:
            return max(model.judge(query, text) for text in passages(row)[:3])

        return ranking.reranked(found, judge)
    except HerdbookError as error:
        warnings.append(f"The results are not reranked. {error.message}")
        return found


def similar_to(
    indexed: IndexedStore[Store], memory: Memory, filter: Filter, sees: Sight
) -> list[Similar]:
    """After a write is committed. A missing model is for a search to report."""
    closeness: dict[int, float] = {}
    with suppress(HerdbookError):
        if models := loader.encoders():
            closeness = indexed.vectors(models).closeness_to(memory)
    find = partial(similar.similar, memory=memory, filter=filter, cosines=closeness)
    return indexed.index.read(find, sees=sees, hurried=True)


def reindex(caller: Caller) -> int:
    count = 0
    for indexed in caller.stores():
        indexed.index.rebuild()
        database.remove_older(indexed.store.state)
        # After a long rebuild a scan is due, and would index files that were just saved again.
        count += indexed.index.read(lambda db: queries.count(db, Filter()), sees="commits")
    try:
        models = loader.encoders()
    except HerdbookError:
        return count  # Every search says what is missing.
    if models:
        for indexed in caller.stores():
            vectors = indexed.vectors(models)
            vectors.tidy()
            vectors.catch_up(_NO_LIMIT_S)
    return count

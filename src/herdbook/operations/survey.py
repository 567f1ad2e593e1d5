"""The memories that are about this checkout, and counts of the whole collection."""

from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial

from herdbook.model import layout, receipt, times
from herdbook.model.config import ReceiptsConfig
from herdbook.model.errors import InvalidError
from herdbook.model.health import VERDICTS, Stats, ranked, tag_counts
from herdbook.model.memory import Summary
from herdbook.model.results import Problem
from herdbook.operations import compiler
from herdbook.operations.caller import Caller
from herdbook.operations.collection import AskedFilter, ask, elsewhere, superseded
from herdbook.operations.open_vaults import IndexedStore
from herdbook.receipts import approvals, ledger
from herdbook.search import queries
from herdbook.search.queries import Filter
from herdbook.store.base import Store

_TOP_TAGS = 8


def here(
    caller: Caller, stores: Sequence[IndexedStore[Store]], *, any_branch: bool = False
) -> tuple[list[Summary], list[Problem]]:
    """The memories in force whose receipts belong to this checkout, and the unreadable files."""
    found: dict[str, Summary] = {}
    problems = []
    for indexed in stores:
        indexed.index.close()  # So that it scans again: a pull a moment ago counts.
        shared = indexed.store.label == "project"
        only = Filter() if shared else Filter(caller.profiles_to_read(None))
        for memory in indexed.index.read(partial(queries.summaries, filter=only)):
            if shared or caller.is_here(indexed, memory):
                found.setdefault(memory.id, memory)
        problems += indexed.index.read(queries.problems) if shared else []
    if not any_branch and any(memory.on_branch for memory in found.values()):
        away = elsewhere(caller)
        found = {id: memory for id, memory in found.items() if id not in away}
    obsolete = {id for memory in found.values() for id in memory.supersedes if id != memory.id}
    if not any_branch:
        obsolete |= superseded(caller)  # Also by a memory of another scope, as in a list.
    return [memory for id, memory in found.items() if id not in obsolete], problems


def settings(stores: Sequence[IndexedStore[Store]]) -> ReceiptsConfig:
    """The project vault's, if there is one."""
    return stores[0].store.config().receipts if stores else ReceiptsConfig()


def tally(verdicts: Iterable[str]) -> dict[str, int]:
    counts = Counter(verdicts)
    return {verdict: counts[verdict] for verdict in VERDICTS}


def mean(scores: Sequence[float]) -> float | None:
    from statistics import fmean  # Slow to import, and every command loads this module.

    return round(fmean(scores), 3) if scores else None


def stats(caller: Caller) -> Stats:
    stores, checkout = caller.stores(), caller.checkout
    local = here(caller, stores)[0] if checkout else []
    answers = ask(caller, AskedFilter(), queries.summaries)
    memories = {m.id: m for _, found in reversed(answers.each) for m in found}.values()
    known = ledger.load(checkout) if checkout else ledger.Ledger()
    now, half_life = times.now(), settings(stores).half_life_days
    unapproved: dict[str, list[str]] = {}
    for memory in local:
        for command in _commands(memory):
            if checkout and not approvals.is_approved(checkout, command):
                unapproved.setdefault(command, []).append(memory.id)
    archived = (path for indexed in stores for path, _ in indexed.store.tree.scan(layout.ARCHIVE))
    return Stats(
        memories=len(memories),
        forgotten=len(set(filter(None, map(layout.id_at, archived)))),
        vaults=ranked(memory.vault for memory in memories),
        types=ranked(memory.type for memory in memories),
        kinds=ranked(memory.kind for memory in memories if memory.kind),
        tags=ranked(tag_counts(memory.tags for memory in memories), _TOP_TAGS),
        verdicts=tally(map(known.verdict, local)),
        freshness=mean([known.freshness(memory, now, half_life) for memory in local]),
        compiled_tokens=compiler.tokens(caller),
        last_doctor=known.last_doctor,
        unapproved=unapproved,
        warnings=answers.warnings,
    )


def _commands(memory: Summary) -> Iterable[str]:
    for text in memory.evidence:
        with suppress(InvalidError):  # The doctor reports it.
            parsed = receipt.parse(text)
            if parsed.kind == "command":
                yield parsed.command

"""Rewrites that only look like a purge."""

from dataclasses import replace
from typing import Any

from herdbook_conformance.case import case
from herdbook_conformance.cases.core_support import file_of, path_of
from herdbook_conformance.cases.purge_support import (
    KEPT,
    MARKER,
    MARKER_2,
    OLD,
    SECRET,
    cloned,
    expect_diverged,
    follow,
    memory_history,
    purged_of_memory,
    purged_of_text,
    text_history,
)
from herdbook_conformance.rewriting import (
    History,
    extended,
    recorded,
    respelled,
    without_text,
)
from herdbook_conformance.verdicts import expect
from herdbook_conformance.world import World


def _expect_only(world: World, old: History, true: History, false: dict[str, History]) -> None:
    """The true purge comes last, and shows that the others were refused for their defects alone."""
    scene = cloned(world, old)
    scene.ada.ok("memory_update", id=KEPT, append="gamma")
    expect_diverged(world, scene, false)
    follow(world, scene, old, true, SECRET)
    expect("gamma" in scene.remote.text_of(KEPT), "the unpushed change is lost")


def _but(history: History, at: int, **changes: Any) -> History:
    return [replace(c, **changes) if n == at else c for n, c in enumerate(history)]


def _with_file(history: History, start: int, end: int, path: str, text: str | None) -> History:
    """The commits from `start` to before `end` have that file, or lack it."""
    for at in range(start, end):
        files = {p: t for p, t in {**history[at].files, path: text}.items() if t is not None}
        history = _but(history, at, files=files)
    return history


@case("purge/needs-a-record", "purge", "PURGE-6")
def no_record(world: World) -> None:
    old = text_history()
    twins, subject = without_text(old, MARKER, SECRET), "purge: erase from history"
    false = {
        "a rewrite with no record": twins,
        "a record with no marker": extended(twins, {}, subject),
        "a record with another subject": extended(twins, {}, f"Tidy\n\nPurge-Marker: {MARKER}"),
        "a record of another marker": recorded(twins, MARKER_2),
        "a marker that is none": recorded(without_text(old, "hunter2", SECRET), "hunter2"),
        "a record on the old history cut short": recorded(old[:2], MARKER),
    }
    _expect_only(world, old, purged_of_text(old), false)


@case("purge/needs-each-twin", "purge", "PURGE-4 PURGE-6")
def twins_missing(world: World) -> None:
    old = text_history()
    true, last = purged_of_text(old), len(old) - 1
    false = {
        "the loss of the last twin": _but(true, last + 1, parents=(last - 1,), files=true[6].files),
        "the loss of an empty twin": _but(true, 4, parents=(2,)),
        "the loss of a merge's second parent": _but(true, 6, parents=(4,)),
        "a squash": _but(true, last, parents=(0,)),
    }
    for at in 0, 5, last:
        authored, committed = true[at].times
        false[f"another author time in twin {at}"] = _but(true, at, times=(authored + 1, committed))
        false[f"another commit time in twin {at}"] = _but(true, at, times=(authored, committed + 1))
    _expect_only(world, old, true, false)


@case("purge/a-text-admits-no-more", "purge", "PURGE-4 PURGE-6")
def more_than_a_text(world: World) -> None:
    old = extended(text_history(), {path_of("mem_hash"): file_of("Pinned to 12ab34c.")})
    true = purged_of_text(old)
    end, kept = len(true), path_of(KEPT)
    false = {
        "an added file": _with_file(true, 7, end, path_of("mem_new"), file_of()),
        "a removed memory": _with_file(true, 0, end, kept, None),
        "another memory's change": _with_file(true, 0, end, kept, file_of("alpha\nomega")),
        "a change to an old version alone": _with_file(true, 1, 2, kept, file_of("Other.")),
        "a change beside the marker": without_text(true, "The key is", "The word is"),
        "a second text under one marker": without_text(true, MARKER, "No more"),
        "a changed hash in a memory": without_text(true, "56de78f", "12ab34c"),
        "a moved memory": respelled(true, lambda t: t.replace(kept, path_of(KEPT, "_archive"))),
        "another mode": [replace(commit, executable=frozenset([kept])) for commit in true],
        "another message": _but(true, 3, message="Something\n"),
        "another author": _but(true, 3, author="Other"),
    }
    _expect_only(world, old, true, false)


@case("purge/a-memory-admits-no-more", "purge", "PURGE-4 PURGE-6")
def more_than_a_memory(world: World) -> None:
    old = memory_history()
    true = purged_of_memory(old)
    false = {
        "the loss of a memory with a longer id": _with_file(
            true, 0, len(true), path_of(KEPT), None
        ),
        "a record of another memory": recorded(true[:-1], MARKER, OLD),
        "a record of no memory": recorded(true[:-1], MARKER),
        "a text that gave way too": without_text(true, MARKER, "Changed"),
        "the loss of a twin that came out empty": _but(true, 2, parents=(0,)),
        "another message for an unrelated commit": _but(true, 3, message="gone\n"),
        "another author": _but(true, 1, author="Other"),
    }
    _expect_only(world, old, true, false)

"""The checker rejects a planted history for each promise, and accepts what is merely uncertain."""

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import pytest
from herdbook_conformance.implementation import Implementation
from herdbook_conformance.model import plan
from herdbook_conformance.model.checker import check
from herdbook_conformance.model.history import Broken, Ending, Operation
from herdbook_conformance.model.shrinking import shrink
from herdbook_conformance.model.stage import Stage
from herdbook_conformance.world import World


def lines(digits):
    return tuple(f"line{digit}" for digit in digits)


def op(move, began, ended=None, adds="", seen=None, place="clone0", **facts):
    """Lines go by one digit each."""
    memory = "" if move == "sync" else "m"
    facts |= {"adds": "".join(lines(adds)), "seen": None if seen is None else lines(seen)}
    return Operation("ada", move, memory, place, began, ended or began + 1, **facts)


def refused(move, began, code, **facts):
    return op(move, began, outcome="refused", code=code, **facts)


def under(fence, move, began, ended=None, **facts):
    facts = {"token": f"token{fence}", "lease": 5, **facts}
    return op(move, began, ended, place="upstream", fence=fence, **facts)


def ends(digits, recorded="", still_open="", **facts):
    records = {"ever_recorded": set(lines(recorded)), "in_open_records": set(lines(still_open))}
    return Ending(files=[lines(digits)], **records, **facts)


ONE, TWO = op("append", 0, adds="1"), op("append", 2, adds="2")
FAR = op("append", 0, adds="2", place="clone1")
CORRECTION = op("correct", 2, adds="2", removes="line1")
DESCRIBED = [replace(one, move="describe", removes="about0") for one in (ONE, FAR)]
SYNCS = [op("sync", 2, place="clone1"), op("sync", 4)]

BAD = [
    ("lost change", [ONE, TWO], ends("2")),
    ("lost change", [ONE, replace(FAR, move="correct")], ends("1", recorded="2")),
    ("lost change", [replace(ONE, outcome="unknown"), op("read", 2, seen="1")], ends("")),
    ("lost change", [], ends("", planted=lines("0"))),
    ("lost removal", [ONE, CORRECTION], ends("12")),
    ("lost removal", [op("delete", 0)], ends("")),
    ("lost memory", [ONE], ends("1", forgotten=True)),
    ("doubled change", [ONE], ends("11")),
    ("doubled memory", [ONE], Ending(files=[lines("1")] * 2)),
    ("invented change", [ONE], ends("19")),
    ("refused change took effect", [refused("append", 0, "busy", adds="1")], ends("1")),
    ("refusal without a reason", [refused("append", 0, "conflict")], ends("")),
    ("refusal without a reason", [refused("swap", 0, "conflict", base_was_current=True)], ends("")),
    ("refusal without a reason", [refused("read", 0, "not_found")], ends("")),
    ("refusal without a reason", [refused("read", 0, "invalid")], ends("")),
    ("refusal without a reason", [refused("sync", 0, "offline")], ends("")),
    ("refusal without a reason", [refused("append", 0, "offline", fault="down")], ends("")),
    ("result lacks its own change", [op("append", 0, adds="1", seen="")], ends("1")),
    ("changes out of order", [ONE, TWO], ends("21")),
    ("strict update won from a stale base", [ONE, op("swap", 0, 3, "2", "12")], ends("12")),
    ("stale read", [ONE, op("read", 2, seen="")], ends("1")),
    ("stale read", [ONE, CORRECTION, op("read", 4, seen="12")], ends("2")),
    ("stale read", [op("delete", 0), op("read", 2, seen="")], ends("", forgotten=True)),
    ("stale read", [FAR, *SYNCS, op("read", 6, seen="")], ends("2")),
    (
        "stale read",
        [op("append", 0, 9, "1"), op("read", 1, seen="1"), op("read", 3, seen="")],
        ends("1"),
    ),
    ("read of a later change", [op("read", 0, seen="2"), TWO], ends("2")),
    ("no single order", [op("append", 0, 3, "1", "1"), op("append", 0, 3, "2", "2")], ends("12")),
    ("contradiction without a record", DESCRIBED, ends("12")),
    ("record without a contradiction", [ONE, FAR], ends("1", "2", "2")),
    ("two winners", [replace(one, move="key") for one in (ONE, TWO)], ends("12")),
    ("two holders", [under(1, "claim", 0), under(2, "claim", 2)], ends("")),
    ("fence given twice", [under(1, "claim", 0), under(1, "claim", 9, token="other")], ends("")),
    ("fence fell", [under(2, "claim", 0), under(1, "release", 0), under(1, "claim", 9)], ends("")),
    ("replaced holder wrote", [under(2, "claim", 0), under(1, "fenced", 2, adds="1")], ends("1")),
    ("replaced holder wrote", [under(1, "release", 0), under(1, "fenced", 2, adds="1")], ends("1")),
    (
        "replaced holder wrote",
        [under(1, "fenced", 0, adds="1"), under(2, "fenced", 0, adds="2")],
        ends("21"),
    ),
    ("no progress", [refused("append", at, "busy") for at in range(8)], ends("")),
]

GOOD = {
    "an unanswered change that landed late": (
        [replace(ONE, outcome="unknown"), TWO, op("read", 4, seen="2")],
        ends("21"),
    ),
    "an unanswered change that never landed": ([replace(ONE, outcome="unknown")], ends("")),
    "overlapping changes in either order": ([op("append", 0, 3, "1"), TWO], ends("21")),
    "a clone that has not synced": ([FAR, SYNCS[1], op("read", 6, seen="")], ends("2")),
    "a corrected line": ([ONE, CORRECTION, op("read", 4, seen="2")], ends("2")),
    "a side in a record": (DESCRIBED, ends("1", "2", "2")),
    "a settled record": ([*DESCRIBED, op("settle", 4, waives=lines("2"))], ends("1", "2")),
    "an unreadable file": ([op("break", 0, adds="1"), refused("read", 2, "invalid")], ends("1")),
    "a claim that ran out": ([under(1, "claim", 0), under(2, "claim", 5)], ends("")),
    "a release with no answer": (
        [under(1, "claim", 0), under(1, "release", 2, outcome="unknown"), under(2, "claim", 3)],
        ends(""),
    ),
}


@pytest.mark.parametrize(("promise", "history", "ending"), BAD)
def test_a_bad_history_is_rejected_by_name(promise, history, ending):
    with pytest.raises(Broken) as caught:
        check(history, {"m": ending})
    assert caught.value.promise == promise


@pytest.mark.parametrize("name", GOOD)
def test_a_possible_history_is_accepted(name):
    history, ending = GOOD[name]
    check(history, {"m": ending})


def test_a_failure_keeps_only_the_operations_that_show_it():
    with pytest.raises(Broken) as caught:
        check([op("append", 2 * at, adds=str(at)) for at in range(6)], {"m": ends("01345")})
    assert caught.value.history == ["4.000-5.000 ada in clone0: append m +line2 -> ok"]


def drawn(seed="0", length=300):
    moves = {**plan.LOCAL, **plan.SYNCING}
    return plan.draw(seed, plan.seats((0, 0, 1)), length, moves, ("kill", "pause"))


@pytest.fixture
def stage():
    with ExitStack() as stack:
        world = World(Implementation("none", Path(), []))
        stack.callback(world.close)
        yield Stage(world, drawn(length=20), stack)


def test_a_plan_follows_from_its_seed():
    assert drawn() == drawn() != drawn("1")
    assert sorted(step.fault for step in drawn().steps if step.fault) == ["kill", "pause"]


def test_shrinking_finds_the_steps_that_matter_though_a_race_shows_every_other_time():
    whole, tries = drawn(), []
    needed = {17, 203}

    def attempt(smaller):
        tries.append(smaller)
        if needed <= {step.number for step in smaller.steps}:
            return Broken("lost change") if len(tries) % 2 else None
        return Broken("something else")

    small, broken = shrink(whole, Broken("lost change"), attempt, 60)
    assert ({step.number for step in small.steps}, broken.promise) == (needed, "lost change")


@pytest.mark.parametrize("change", [under(1, "claim", 0), under(1, "fenced", 0, adds="1")])
def test_a_confirmed_change_has_to_be_upstream(stage, change):
    stage.clones[0].commit({"claims/fence": "1\n", "a": "- line1\n"})
    with pytest.raises(Broken, match="not upstream"):
        stage.check_confirmed(change)
    stage.clones[0].git("push")
    stage.check_confirmed(change)


def force(stage):
    clone = stage.clones[0]
    clone.commit({"a": "a"})
    clone.git("push")
    clone.git("push", "--force", "origin", "HEAD~:main")


def merge(stage):
    clone = stage.clones[0]
    side = clone.git("commit-tree", "-m", "Side", "HEAD^{tree}")
    clone.git("merge", "--allow-unrelated-histories", "-m", "Merge", side)
    clone.git("push")


@pytest.mark.parametrize(
    ("promise", "harm"),
    [
        ("forced push", force),
        ("merge commit", merge),
        ("clones did not converge", lambda stage: stage.clones[1].commit({"a": "a"})),
        ("vault is not whole", lambda stage: stage.clones[1].put({".git/index.lock": ""})),
    ],
)
def test_harm_to_a_repository_is_named(stage, promise, harm):
    stage.check_repositories()
    harm(stage)
    with pytest.raises(Broken, match=promise):
        stage.check_repositories()

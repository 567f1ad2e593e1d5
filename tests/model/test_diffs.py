import difflib
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from herdbook.model import diffs

LINES = st.lists(st.sampled_from("abcde"), max_size=40)


def applied(old, new):
    """`old` with the hunks applied, and how many lines they remove or add."""
    result, at, changed = [], 0, 0
    for hunk in diffs.hunks(old, new, 2):
        for tag, start, end, new_start, new_end in hunk:
            result += old[at:start]
            result += old[start:end] if tag == "equal" else new[new_start:new_end]
            changed += 0 if tag == "equal" else end - start + new_end - new_start
            at = end
    return result + old[at:], changed


@given(LINES, LINES, st.sampled_from([2, 5, 8, 100]))
def test_the_hunks_turn_the_old_into_the_new(old, new, window):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(diffs, "_WINDOW", window)
        assert applied(old, new)[0] == new


@given(st.sets(st.integers(0, 40)), st.sets(st.integers(0, 40)))
def test_the_format_is_difflibs(one, other):
    old, new = ([str(n) for n in sorted(side)] for side in (one, other))
    expected = "\n".join(difflib.unified_diff(old, new, "a", "b", lineterm=""))
    assert diffs.unified(old, new, "a", "b") == expected


def test_every_second_line_of_a_long_body():
    old = [f"line {n}" for n in range(20_000)]
    new = [line + "!" * (n % 2) for n, line in enumerate(old)]
    assert applied(old, new) == (new, 20_000)


def test_a_few_edits_stay_few_across_windows(monkeypatch):
    monkeypatch.setattr(diffs, "_WINDOW", 200)
    pick = random.Random(0)
    old = [str(pick.randrange(50)) for _ in range(3000)]
    new = [line for n, line in enumerate(old) if n % 100 != 7]
    assert applied(old, new) == (new, 30)

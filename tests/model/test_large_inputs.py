"""Inputs at the limits, shaped so that a quadratic step would not finish."""

import pytest

from herdbook.model import fields
from herdbook.model.errors import InvalidError
from herdbook.model.fields import Version
from herdbook.model.memory import MAX_BODY_BYTES, MAX_FILE_BYTES
from herdbook.model.merge_body import line_changes, merge_body

ROOM = MAX_FILE_BYTES - 100


def read(keys):
    return fields.load(Version("memories/user/m.md", f"---\n{keys}\n---\nBody".encode()))[1]


REFUSED = {
    "is not `key: value`": "a" + " " * ROOM,
    "levels deep": "a: " + "[" * ROOM,
    "`a`: it holds more than 20,000 YAML values": "a: [" + "a," * (ROOM // 2) + "]",
    "read: it holds more than 20,000": "\n".join(f"k{n}: [{'a,' * 500}]" for n in range(900)),
    "more than 1,000 keys": "\n".join(f"k{n}: a" for n in range(1001)),
    "more than 20,000 lines": "#\n" * (ROOM // 2),
    "not a date": "created_at: 1" + " " * (ROOM - 1) + "1",
}


@pytest.mark.parametrize("cause", REFUSED)
def test_outsized_frontmatter_is_refused(cause):
    with pytest.raises(InvalidError, match=cause):
        read(REFUSED[cause])


def test_long_values_load():
    assert read("tags: #a" + " " * ROOM + "b").tags == []
    assert read("name: a" + " " * ROOM + "b").name.split() == ["a", "b"]


def test_a_full_body_merges_with_edits_at_both_ends():
    lines = [f"This is line number {n}." for n in range(MAX_BODY_BYTES // 27)]
    sides = (lines, ["First", *lines[1:-1], "Last"], [*lines[:5000], "Middle", *lines[5000:]])
    result = "\n".join(["First", *lines[1:5000], "Middle", *lines[5000:-1], "Last"])
    assert merge_body(*map("\n".join, sides)) == (result, False)


def test_a_full_body_on_one_line_merges_by_sentence():
    line = "".join(f"This is sentence {n} of a long line. " for n in range(MAX_BODY_BYTES // 40))
    assert merge_body(f"{line}End.", f"Start. {line}End.", f"{line}Stop.") == (
        f"Start. {line}Stop.",
        False,
    )


@pytest.mark.parametrize("count", [20_000, MAX_BODY_BYTES // 2 - 10])
def test_a_body_of_equal_lines_merges(count):
    base = "a\n" * count + "a"
    current = f"x\n{base}\nx"
    assert merge_body(base, current, f"{base}\ny") == (f"{current}\ny", False)
    assert line_changes(base, current) == (0, 2)


def test_a_merge_that_would_cost_too_much_is_a_contradiction():
    base, current = ("\n".join(f"- {word} {n}" for n in range(20_000)) for word in ("a", "b"))
    assert merge_body(base, current, f"{base}\n- c") == (current, True)

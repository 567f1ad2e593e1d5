"""In the examples, `|` stands for a line break."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from herdbook.model.body import sentences
from herdbook.model.merge_body import line_changes, merge_body, merge_unrelated


def merged(*sides):
    body, disputed = merge_body(*(side.replace("|", "\n") for side in sides))
    return body.replace("\n", "|"), disputed


# Each is: base, current, incoming, result.
EITHER_WAY = {
    "distant lines": ("a|b|c", "A|b|c", "a|b|C", "A|b|C"),
    "neighbouring lines": ("a|b", "A|b", "a|B", "A|B"),
    "an edit beside a deletion": ("a|b|c", "A|b|c", "a|c", "A|c"),
    "an edit beside an append": ("a", "A", "a|b", "A|b"),
    "an insertion among deleted lines": ("a|b|c|d", "a|d", "a|b|x|c|d", "a|x|d"),
    "overlapping deletions": ("a|b|c|d|e", "a|d|e", "a|b|e", "a|e"),
    "one insertion begins the other": ("a", "a|x", "a|x|y", "a|x|y"),
    "two sentences": ("On 80. Use v1.", "On 81. Use v1.", "On 80. Use v2.", "On 81. Use v2."),
    "a correction and a new sentence": ("On 80.", "On 81.", "On 80. Use TLS.", "On 81. Use TLS."),
    "a first full stop": ("On 80", "On 81", "On 80. Use TLS", "On 81. Use TLS"),
    "a ticked box and a sentence": ("- [ ] Go.", "- [x] Go.", "- [ ] Go. Now.", "- [x] Go. Now."),
    "a hard line break": ("Aa. Bb.  |c", "Xx. Bb.  |c", "Aa. Yy.  |c", "Xx. Yy.  |c"),
    "Japanese": ("赤です。丸です。", "青です。丸です。", "赤です。角です。", "青です。角です。"),
    "a line edited below a new one": (
        "Port is 80. Use v1.",
        "Title|Port is 81. Use v1.",
        "Port is 80. Use v2.",
        "Title|Port is 81. Use v2.",
    ),
    "a paragraph edited below a new one": (
        "The port is 80.||Run the tests.",
        "Title||The port is 81.||Run the linter.",
        "The port is 80. Use TLS.||Run the tests.",
        "Title||The port is 81. Use TLS.||Run the linter.",
    ),
    "one new paragraph, and an edit above": ("a||b", "A||x||b", "a||x||b", "A||x||b"),
    "one new paragraph, and an edit below": ("a||b", "a||x||B", "a||x||b", "a||x||B"),
    "one deleted paragraph, and an edit": ("a||x||b", "A||b", "a||b", "A||b"),
    "one append, and a rewrite": ("a", "A|x", "a|x", "A|x"),
    "one append, and a deletion": ("a|b", "a|x", "a|b|x", "a|x"),
    "one append, and the deletion of its like": ("n 1", "n 2|n 3", "n 1|n 2|n 3", "n 2|n 3"),
    "one rewrite, and an append": ("a", "A|x", "A", "A|x"),
    "one rewrite, and a deletion": ("a|b", "A", "A|b", "A"),
    "one insertion between two rewrites": ("a|b", "A|x|b", "a|x|B", "A|x|B"),
    "one insertion inside a rewrite": ("a|b", "A|x|B", "a|x|b", "A|x|B"),
    "one new sentence, and a rewrite": ("Aa.", "Bb. Xx.", "Aa. Xx.", "Bb. Xx."),
}


@pytest.mark.parametrize("case", EITHER_WAY)
def test_changes_that_do_not_contradict_merge_in_either_order(case):
    base, one, other, result = EITHER_WAY[case]
    assert merged(base, one, other) == (result, False)
    assert merged(base, other, one) == (result, False)


@pytest.mark.parametrize(
    ("base", "current", "incoming", "result"),
    [
        ("a", "a|x", "a|y", "a|x|y"),
        ("", "x", "y", "x|y"),
        ("a", "a|port 8", "a|port 80", "a|port 8|port 80"),
        ("a", "a|h|x", "a|h|y", "a|h|x|h|y"),
        ("a", "a|x|y", "a|y", "a|x|y"),
        ("a||b", "a||x||b", "a||y||b", "a||x||y||b"),
        ("a", "a|```|x|```", "a|```|y|```", "a|```|x|```|```|y|```"),
        ("a", "A|```|x|```", "a|```|y|```", "A|```|x|```|```|y|```"),
        ("Go.", "Go. Xx.", "Go. Yy.", "Go. Xx. Yy."),
    ],
)
def test_insertions_at_one_place_stay_whole_with_current_first(base, current, incoming, result):
    assert merged(base, current, incoming) == (result, False)


CONTRADICTIONS = {
    "two words of a sentence": ("Use Postgres 15.", "Use MySQL 15.", "Use Postgres 16."),
    "an edit and a deletion": ("a|b|c", "a|B|c", "a|c"),
    "an edit and a deletion of a sentence": ("Aa. Bb.", "Aa. Xx.", "Aa."),
    "two rewrites": ("a|b", "x", "y|z|w"),
    "two rewrites under one new heading": ("a", "h|x", "h|y"),
    "one of two equal lines": ("x|x|b", "y|x|b", "z|x|b"),
    "a blank line filled twice": ("a||b", "a|x|b", "a|y|b"),
    "two markers": ("- Go.", "* Go.", "1. Go."),
    "fenced code": ("```|aa. bb|```", "```|xx. bb|```", "```|aa. yy|```"),
    "code in a list": ("- ~~~|  aa. bb|  ~~~", "- ~~~|  xx. bb|  ~~~", "- ~~~|  aa. yy|  ~~~"),
    "indented code": ("    aa. bb", "    xx. bb", "    aa. yy"),
    "inline code": ("Run `aa. bb`", "Run `xx. bb`", "Run `aa. yy`"),
    "an abbreviation": ("Use e.g. Postgres", "Shun e.g. Postgres", "Use e.g. MySQL"),
    "a version number": ("Use 3.11", "Use 4.11", "Use 3.12"),
}


@pytest.mark.parametrize("case", CONTRADICTIONS)
def test_current_keeps_a_contradiction(case):
    base, one, other = CONTRADICTIONS[case]
    assert merged(base, one, other) == (one, True)
    assert merged(base, other, one) == (other, True)


def test_an_edit_follows_a_move():
    assert merged("a 1|b|c", "b|c|a 1", "a 2|b|c") == ("b|c|a 2", False)
    assert merged("a 1|b|c", "a 2|b|c", "b|c|a 1") == ("b|c|a 2", False)


def test_a_table_row_is_never_cut_into_sentences():
    assert merge_body("| Aa. | Bb. |", "| Xx. | Bb. |", "| Aa. | Yy. |") == ("| Xx. | Bb. |", True)


def test_all_else_merges_around_a_contradiction():
    assert merged("On 80. Use v1.|b", "On 81. Use v1.|b", "On 82. Use v2.|b|c") == (
        "On 81. Use v2.|b|c",
        True,
    )


def test_many_stale_appends_each_stand_once():
    versions = ["Log"]
    for number in range(40):
        base = versions[max(0, number - number % 8)]
        body, disputed = merge_body(base, versions[-1], f"{base}\nagent wrote line {number}")
        assert not disputed
        versions.append(body)
    assert sorted(versions[-1].split("\n")[1:]) == sorted(
        f"agent wrote line {number}" for number in range(40)
    )


@pytest.mark.parametrize(
    ("current", "incoming", "result"),
    [
        ("a", "a\nb", ("a\nb", False)),
        ("a\nb", "a", ("a\nb", False)),
        ("", "a", ("a", False)),
        ("a", "ab", ("a", True)),
        ("a\nx", "a\ny", ("a\nx", True)),
    ],
)
def test_without_a_base_only_a_continuation_agrees(current, incoming, result):
    assert merge_unrelated(current, incoming) == result


def test_line_changes_counts_what_went_and_came():
    assert line_changes("\n".join(map(str, range(20))), "Also run lint.") == (20, 1)
    assert line_changes("a\nb", "a\nb\nc") == (0, 1)


LINES = ["", "```", "a", "b", "c", "a b", "- a b", "Aa. Bb.", "Aa. Cc.", "Dd. Bb. Ee.", "    Aa."]
bodies = st.lists(st.sampled_from(LINES), max_size=7).map("\n".join)


@given(bodies | st.text(), bodies | st.text())
def test_an_unchanged_side_yields_the_other(base, side):
    assert merge_body(base, base, side) == (side, False)
    assert merge_body(base, side, base) == (side, False)
    assert merge_body(base, side, side) == (side, False)


def said(*lines):
    return {sentence for line in lines for sentence in sentences.split(line.removeprefix("- "))}


@settings(max_examples=600)
@given(bodies, bodies, bodies)
def test_no_added_line_vanishes(base, current, incoming):
    """Only the incoming side may lose to a dispute, for its caller sets that side aside."""
    body, disputed = merge_body(base, current, incoming)
    old, result = base.split("\n"), body.split("\n")
    for side in (current,) if disputed else (current, incoming):
        for line in set(side.split("\n")) - {"", *old, *result}:
            assert said(line) - said(*old) <= said(*result)


STEPS = ["keep", "keep", "edit", "rewrite", "delete", "insert"]
plans = st.lists(
    st.tuples(st.sampled_from(STEPS), st.sampled_from(["current", "incoming", "both"])), max_size=7
)


def carried_out(plan, sides, gap):
    """A body of one line for each step, after the steps that `sides` took."""
    lines = []
    for n, (step, side) in enumerate(plan):
        line = f"aa{n} bb{n} cc{n}"
        taken = {
            "edit": [f"aa{n} bb{n} new{n}"],
            "rewrite": [f"other{n}"],
            "delete": [],
            "insert": [line, f"added{n}"],
        }
        lines += taken.get(step, [line]) if side in sides else [line]
    return gap.join(lines)


def outcome(plan, gap):
    """The merge of a plan's two sides, and the body with every step taken once."""
    base, current, incoming, wanted = (
        carried_out(plan, sides, gap)
        for sides in (
            [],
            ["current", "both"],
            ["incoming", "both"],
            ["current", "incoming", "both"],
        )
    )
    return merge_body(base, current, incoming), wanted


@settings(max_examples=300)
@given(plans, st.sampled_from(["\n", "\n\n"]))
def test_equal_changes_apply_once_among_other_changes(plan, gap):
    apart = [step for each in plan for step in (each, ("keep", "both"))]
    result, wanted = outcome(apart, gap)
    assert result == (wanted, False)


@settings(max_examples=600)
@given(plans, st.sampled_from(["\n", "\n\n"]))
def test_equal_changes_apply_once_beside_other_changes(plan, gap):
    """A rewrite beside a deletion can be read in two ways, and so may be disputed."""
    (body, disputed), wanted = outcome(plan, gap)
    if disputed:
        assert {"rewrite", "delete"} & {step for step, _ in plan}
    else:
        assert sorted(filter(None, body.split("\n"))) == sorted(filter(None, wanted.split("\n")))


@settings(max_examples=300)
@given(st.randoms(use_true_random=False))
def test_sides_with_a_common_past_lose_and_double_nothing(random):
    fresh = (f"line{n}" for n in range(100))

    def edited(lines, most):
        lines = lines[:]
        for _ in range(random.randint(1, most)):
            at = random.randint(0, len(lines))
            lines[at : at + random.randint(0, 1)] = [next(fresh)] * random.randint(0, 1)
        return lines

    base = [next(fresh) for _ in range(random.randint(1, 5))]
    shared = edited(base, 6)
    current, incoming = edited(shared, 3), edited(shared, 3)
    body, disputed = merge_body(*map("\n".join, (base, current, incoming)), related=True)
    result = body.split()
    assert len(result) == len(set(result))
    for side in (current,) if disputed else (current, incoming):
        assert set(side) - set(base) <= set(result)
        assert (set(base) - set(side)).isdisjoint(result)

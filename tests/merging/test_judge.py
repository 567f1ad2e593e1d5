"""The judge passes right merges, and can fail: each kind of fault is planted and must be caught."""

import subprocess
import sys
from collections import Counter
from functools import cache
from pathlib import Path
from random import Random

import pytest

from merging import NEEDLESS, RIGHT, RIGHTFUL, WRONG, Pair, judge, pair
from merging.document import ONE_A_LINE, Node, Style, render
from merging.edits import WEIGHTS, Editor
from merging.writer import Writer

STYLE = Style(
    level=2,
    tight=True,
    underlined=False,
    loose=False,
    gap_after_lead=False,
    counted=True,
    indent=2,
    aligned=False,
    fence="```",
    ending="",
)


@cache
def sample():
    return [pair(seed) for seed in range(300)]


def mergeable():
    return [case for case in sample() if judge(case, "", True).kind == NEEDLESS]


def test_a_seed_gives_the_same_pair_in_another_process_without_herdbook():
    code = "import sys, merging; print(merging.pair(7)); assert 'herdbook' not in sys.modules"
    out = subprocess.check_output([sys.executable, "-c", code], cwd=Path(__file__).parents[1])
    assert out.decode() == f"{pair(7)}\n"


def test_the_pairs_hold_every_edit_and_structure_and_most_can_be_merged():
    edits = {name for case in sample() for side in case.sides for name in side.names}
    assert edits == {*WEIGHTS, "rival"}
    kinds = Counter(fact.kind for case in sample() for fact in case.facts[0].values())
    assert " ".join(sorted(kinds)) == (
        "fence item json lead line python quoted row section sentence sh table toml yaml"
    )
    assert 0.6 < len(mergeable()) / len(sample()) < 0.85


def test_one_sides_edits_and_then_the_others_are_right():
    for case in mergeable():
        for first in (0, 1):
            verdict = judge(case, render(case.replayed(first), case.style), False)
            assert verdict.kind == RIGHT, f"{verdict.reason}\n{case}"


def test_any_line_that_is_lost_or_doubled_is_caught():
    for case in mergeable()[:60]:
        lines = render(case.replayed(), case.style).split("\n")
        worded = [at for at, line in enumerate(lines) if any(map(str.isalpha, line))]
        at = worded[case.seed % len(worded)]
        for planted in (lines[:at] + lines[at + 1 :], lines[: at + 1] + lines[at:]):
            assert judge(case, "\n".join(planted), False).kind == WRONG, f"{lines[at]}\n{case}"


def test_the_base_is_never_a_merge():
    for case in sample():
        if list(case.facts[0].values()) not in ([*side.values()] for side in case.facts[1:]):
            assert judge(case, case.base, False).kind == WRONG, case


# Pairs written by hand. A node's id is its first word, and a tilde hides that word.


def node(kind, text, *kids, **more):
    subject = text.split()[0]
    id = int.from_bytes(subject.encode())
    form = text.partition(" ")[2] if subject.startswith("~") else text
    return Node(id, kind, subject, form, kids=list(kids), **more)


def items(*texts, name="~list"):
    kids = [text if isinstance(text, Node) else node("item", text) for text in texts]
    return node("list", name, *kids)


def task(text, tick=False):
    return items(node("item", text, tick=tick))


def section(title, *texts):
    return node("section", title, items(*texts, name=f"~{title}"), holds="block")


def prose(*texts, kind="sentence", width=80):
    return node("paragraph", "~text", *(node(kind, t) for t in texts), holds=kind, width=width)


def lines(*texts):
    return prose(*texts, kind="line", width=ONE_A_LINE)


def fence(language, **keys):
    kids = [node(language, key, values={"n": value}) for key, value in keys.items()]
    for kid in kids:
        kid.form = "{s}={n}"
    return node("fence", language, *kids)


def written(*versions):
    roots = [
        Node(0, "root", holds="block", kids=blocks if isinstance(blocks, list) else [blocks])
        for blocks in versions
    ]
    writer = Writer(Random(0), plain=False)
    shared, *sides = (Editor(writer, root) for root in roots)
    return Pair(0, False, STYLE, roots[0], shared, tuple(sides))


DO, NEVER = section("Do", "lint"), section("Never", "force push")
CASES = {
    "a new heading": (
        written(DO, [DO, NEVER], section("Do", "lint", "test")),
        NEEDLESS,
        {
            "## Do\n- lint\n- test\n## Never\n- force push": "",
            "## Do\n- lint\n## Never\n- force push\n- test": "misplaced",
            "## Do\n- lint\n  - test\n## Never\n- force push": "misplaced",
            "## Do\n- lint\n- test\n### Never\n- force push": "misplaced",
            "## Do\n- test\n- lint\n## Never\n- force push": "out of order",
            "## Do\n- lint\n## Never\n- force push": "lost",
            "## Do\n* lint\n* test\n## Never\n- force push": "bytes changed",
            "## Do ##\n- lint\n- test\n## Never\n- force push": "bytes changed",
        },
    ),
    "under a removed heading": (
        written([DO, NEVER], DO, [DO, section("Never", "force push", "skip CI")]),
        RIGHTFUL,
        {"## Do\n- lint\n- skip CI": "contradiction merged"},
    ),
    "under a lead-in": (
        written(
            items("lint"),
            [items("lint"), node("lead", "Never:", node("item", "push"))],
            items("lint", "test"),
        ),
        NEEDLESS,
        {"- lint\n- test\n\nNever:\n- push": "", "- lint\n\nNever:\n- push\n- test": "misplaced"},
    ),
    "two appends": (
        written(items("a"), items("a", "b"), items("a", "c")),
        NEEDLESS,
        {"- a\n- b\n- c": "", "- a\n- c\n- b": "", "- a\n- b\n- c\n- b": "doubled"},
    ),
    "a move against a removal": (
        written(items("ftp", "a", "b"), items("a", "b"), items("a", "b", "ftp")),
        RIGHTFUL,
        {"- a\n- b": "", "- a\n- b\n- ftp": "resurrected"},
    ),
    "a move against an edit": (
        written(
            [section("A", "port 80"), NEVER],
            [NEVER, section("A", "port 80")],
            [section("A", "port 81"), NEVER],
        ),
        NEEDLESS,
        {
            "## Never\n- force push\n## A\n- port 81": "",
            "## A\n- port 81\n## Never\n- force push": "out of order",
        },
    ),
    "a replacement against a move": (
        written(items("ftp", "a", "b"), items("ssh", "a", "b"), items("a", "b", "ftp")),
        RIGHTFUL,
        {"- ssh\n- a\n- b": "", "- a\n- b\n- ssh": "", "- a\n- ssh\n- b": "out of order"},
    ),
    "a tick against new words": (
        written(task("Fix login"), task("Fix login", True), task("Drop the table")),
        RIGHTFUL,
        {"- [x] Drop the table": "contradiction merged"},
    ),
    "a tick beside a new task": (
        written(task("Fix"), task("Fix", True), items(*task("Drop").kids, *task("Fix").kids)),
        NEEDLESS,
        {"- [ ] Drop\n- [x] Fix": "", "- [x] Drop\n- [ ] Fix": "tick wrong"},
    ),
    "a short form": (
        written(lines("Due Jan. 15"), lines("Due Feb. 15"), lines("Due Jan. 30")),
        RIGHTFUL,
        {"Due Feb. 30": "garbled", "Due Feb. 15\nDue Jan. 30": "contradiction merged"},
    ),
    "lines without stops": (
        written(lines("A is 2"), lines("A is 2", "B is 3"), lines("A is 2", "C is 4")),
        NEEDLESS,
        {"A is 2\nB is 3\nC is 4": "", "A is 2\nB is 3 C is 4": "garbled"},
    ),
    "a re-wrap against an edit": (
        written(
            prose("Use port 80.", "Ask first.", width=10),
            prose("Use port 80.", "Ask first."),
            prose("Use port 81.", "Ask first.", width=10),
        ),
        NEEDLESS,
        {
            "Use port 81. Ask first.": "",
            "Use port\n81. Ask\nfirst.": "",
            "Use port 81.\n\nAsk first.": "paragraphs split",
            "Use port 80. Ask first.": "resurrected",
        },
    ),
    "two new keys": (
        written(fence("json", a=1), fence("json", a=1, b=2), fence("json", a=1, c=3)),
        NEEDLESS,
        {
            '```json\n{\n  "a": 1,\n  "b": 2,\n  "c": 3\n}\n```': "",
            '```json\n{\n  "a": 1,\n  "b": 2\n  "c": 3\n}\n```': "garbled",
            '```json\n{\n  "a": 1,\n  "b": 2,\n  "c": 2\n}\n```': "garbled",
            '```json\n{\n  "a": 1,\n  "b": 2,\n  "c": 3\n}': "garbled",
        },
    ),
    "one key twice": (
        written(fence("yaml", a=1), fence("yaml", a=1, ttl=5), fence("yaml", a=1, ttl=9)),
        RIGHTFUL,
        {
            "```yaml\na: 1\nttl: 5\nttl: 9\n```": "garbled",
            "```yaml\na: 1\nttl: 9\n```": "contradiction merged",
        },
    ),
}


@pytest.mark.parametrize(("case", "conflict", "merges"), CASES.values(), ids=CASES)
def test_a_planted_fault_is_named(case, conflict, merges):
    assert judge(case, case.current, True).kind == conflict
    for text, fault in merges.items():
        kind, reason = judge(case, text, False)
        assert (kind, reason.split(":")[0]) == (WRONG if fault else RIGHT, fault), text

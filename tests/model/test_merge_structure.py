"""Bodies merge as the Markdown that they are. In the examples, `⏎` stands for a line break."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from herdbook.model.merge_body import merge_body


def merged(*sides):
    body, disputed = merge_body(*(side.replace("⏎", "\n") for side in sides))
    return body.replace("\n", "⏎"), disputed


def fenced(language, *texts):
    return tuple(f"```{language}⏎{text}⏎```" for text in texts)


TABLE = "| k | v |⏎|---|---|⏎"

# Each is: base, one side, the other side, result.
EITHER_WAY = {
    "an item stays under its heading": (
        "## Do⏎- lint",
        "## Do⏎- lint⏎## Never⏎- force push",
        "## Do⏎- lint⏎- test",
        "## Do⏎- lint⏎- test⏎## Never⏎- force push",
    ),
    "an item stays under its lead-in": (
        "Do:⏎- lint",
        "Do:⏎- lint⏎⏎Never:⏎- force push",
        "Do:⏎- lint⏎- test",
        "Do:⏎- lint⏎- test⏎⏎Never:⏎- force push",
    ),
    "a sub-item stays under its item": ("- a", "- a⏎- b", "- a⏎  - a1", "- a⏎  - a1⏎- b"),
    "a row stays in its table": (
        f"{TABLE}| a | 1 |",
        f"{TABLE}| a | 1 |⏎⏎## Old⏎{TABLE}| z | 9 |",
        f"{TABLE}| a | 1 |⏎| b | 2 |",
        f"{TABLE}| a | 1 |⏎| b | 2 |⏎⏎## Old⏎{TABLE}| z | 9 |",
    ),
    "a sentence stays under an underlined heading": (
        "Do⏎--⏎Lint.",
        "Do⏎--⏎Lint.⏎⏎Never⏎--⏎Force it.",
        "Do⏎--⏎Lint. Test.",
        "Do⏎--⏎Lint. Test.⏎⏎Never⏎--⏎Force it.",
    ),
    "a removal follows a move": (
        "- use ftp⏎- lint⏎- test",
        "- lint⏎- test",
        "- lint⏎- test⏎- use ftp",
        "- lint⏎- test",
    ),
    "an edit follows a moved section": (
        "## A⏎- port 80⏎## B⏎- lint",
        "## B⏎- lint⏎## A⏎- port 80",
        "## A⏎- port 81⏎## B⏎- lint",
        "## B⏎- lint⏎## A⏎- port 81",
    ),
    "a tick follows a moved task": (
        "## Now⏎- [ ] Fix login⏎- [ ] Ship⏎## Later⏎- [ ] Docs",
        "## Now⏎- [ ] Ship⏎## Later⏎- [ ] Docs⏎- [ ] Fix login",
        "## Now⏎- [x] Fix login⏎- [ ] Ship⏎## Later⏎- [ ] Docs",
        "## Now⏎- [ ] Ship⏎## Later⏎- [ ] Docs⏎- [x] Fix login",
    ),
    "an item follows a renamed heading": (
        "## Todo⏎- a⏎- b",
        "## Tasks⏎- a⏎- b",
        "## Todo⏎- a⏎- b⏎- c",
        "## Tasks⏎- a⏎- b⏎- c",
    ),
    "an item takes its list's new marker": ("- a⏎- b", "* a⏎* b", "- a⏎- b⏎- c", "* a⏎* b⏎* c"),
    "one append begins the other": (
        "Log",
        "Log⏎build is red",
        "Log⏎build is red⏎deploy done.",
        "Log⏎build is red⏎deploy done.",
    ),
    "two ticks": ("- [ ] a⏎- [ ] b", "- [x] a⏎- [ ] b", "- [ ] a⏎- [x] b", "- [x] a⏎- [x] b"),
    "a short name ends a sentence": (
        "We use Rust. Ask Bo.",
        "We use Zig. Ask Bo.",
        "We use Rust. Ask Di.",
        "We use Zig. Ask Di.",
    ),
    "an edit and a new wrapping": (
        "Use port⏎80. Ask first.",
        "Use port 80. Ask first.",
        "Use port⏎81. Ask first.",
        "Use port 81. Ask first.",
    ),
    "an edit and a split paragraph": (
        "Use port 80 here. Ask Bo first.",
        "Use port 80 here.⏎⏎Ask Bo first.",
        "Use port 81 here. Ask Bo first.",
        "Use port 81 here.⏎⏎Ask Bo first.",
    ),
    "an edit and joined paragraphs": (
        "Use port 80 here.⏎⏎Ask Bo first.",
        "Use port 80 here. Ask Bo first.",
        "Use port 80 here.⏎⏎Ask Di first.",
        "Use port 80 here. Ask Di first.",
    ),
    "an edit under a new heading": (
        "- port 80⏎- lint",
        "## Rules⏎- port 80⏎- lint",
        "- port 81⏎- lint",
        "## Rules⏎- port 81⏎- lint",
    ),
    "two blocks of one item": (
        "1. Build it.⏎⏎   ```⏎   make⏎   ```",
        "1. Build it twice.⏎⏎   ```⏎   make⏎   ```",
        "1. Build it.⏎⏎   ```⏎   make all⏎   ```",
        "1. Build it twice.⏎⏎   ```⏎   make all⏎   ```",
    ),
    "a heading in a fence is code": fenced("sh", "# a⏎x", "# a⏎x⏎# b", "# c⏎x", "# c⏎x⏎# b"),
    "two values in JSON": fenced(
        "json",
        '{⏎"a": 1,⏎"b": 1⏎}',
        '{⏎"a": 2,⏎"b": 1⏎}',
        '{⏎"a": 1,⏎"b": 2⏎}',
        '{⏎"a": 2,⏎"b": 2⏎}',
    ),
    "a key stays in its TOML table": fenced(
        "toml", "a = 1", "a = 1⏎[x]⏎b = 1", "a = 1⏎c = 1", "a = 1⏎c = 1⏎[x]⏎b = 1"
    ),
    "a key stays in its YAML mapping": fenced(
        "yaml", "a:⏎  b: 1", "a:⏎  b: 1⏎x:⏎  y: 1", "a:⏎  b: 1⏎  c: 1", "a:⏎  b: 1⏎  c: 1⏎x:⏎  y: 1"
    ),
    "odd spacing is kept": (
        "*  a\t⏎*  b⏎⏎⏎<!-- c -->⏎⏎Go  on.",
        "*  A a\t⏎*  b⏎⏎⏎<!-- c -->⏎⏎Go  on.",
        "*  a\t⏎*  b⏎⏎⏎<!-- c -->⏎⏎Go  on. Stop.",
        "*  A a\t⏎*  b⏎⏎⏎<!-- c -->⏎⏎Go  on. Stop.",
    ),
}


@pytest.mark.parametrize("case", EITHER_WAY)
def test_edits_that_fit_together_merge(case):
    base, one, other, result = EITHER_WAY[case]
    assert merged(base, one, other) == (result, False)
    assert merged(base, other, one) == (result, False)


def test_wrapped_sentences_stay_whole():
    body, disputed = merged("Use TLS.", "Use TLS. Never deploy⏎on Fridays.", "Use TLS. Ask first.")
    assert (body, disputed) == ("Use TLS. Never deploy⏎on Fridays. Ask first.", False)


def test_both_start_one_section():
    assert merged("Notes.", "Notes.⏎⏎## Log⏎- a", "Notes.⏎⏎## Log⏎- b") == (
        "Notes.⏎⏎## Log⏎- a⏎- b",
        False,
    )


CONTRADICTIONS = {
    "an item under a removed heading": (
        "## Do⏎- lint⏎## Never⏎- force push",
        "## Do⏎- lint",
        "## Do⏎- lint⏎## Never⏎- force push⏎- skip CI",
    ),
    "an item under a heading that went alone": (
        "## Do⏎- lint⏎## Never⏎- force push",
        "## Do⏎- lint⏎- force push",
        "## Do⏎- lint⏎## Never⏎- force push⏎- skip CI",
    ),
    "an item under a replaced heading": ("## Do⏎- lint", "## Never⏎- push", "## Do⏎- lint⏎- test"),
    "a sub-item of a removed item": ("- a⏎- b", "- a", "- a⏎- b⏎  - b1"),
    "a sub-item of a replaced item": ("- Fix login", "- Fix search", "- Fix login⏎  - see auth.py"),
    "a row of a removed table": (
        f"Ports.⏎⏎{TABLE}| a | 1 |",
        "Ports.",
        f"Ports.⏎⏎{TABLE}| a | 1 |⏎| b | 2 |",
    ),
    "two cells of a row": (f"{TABLE}| a | 1 |", f"{TABLE}| b | 1 |", f"{TABLE}| a | 2 |"),
    "a new row and swapped columns": (
        f"{TABLE}| a | 1 |",
        "| v | k |⏎|---|---|⏎| 1 | a |",
        f"{TABLE}| a | 1 |⏎| b | 2 |",
    ),
    "one item moved to two places": (
        "## A⏎- x y z⏎- a⏎## B⏎- b⏎## C⏎- c",
        "## A⏎- a⏎## B⏎- b⏎- x y z⏎## C⏎- c",
        "## A⏎- a⏎## B⏎- b⏎## C⏎- c⏎- x y z",
    ),
    "a tick and another task": ("- [ ] Fix login", "- [x] Fix login", "- [ ] Drop the old table"),
    "a tick and a corrected task": ("- [ ] Pin 3.11", "- [x] Pin 3.11", "- [ ] Pin 3.12"),
    "a month and a day": ("Due Jan. 15", "Due Feb. 15", "Due Jan. 30"),
    "a figure and its number": ("See Fig. 3", "Skip Fig. 3", "See Fig. 4"),
    "a saint and his town": ("Go to St. Paul", "Leave St. Paul", "Go to St. Louis"),
    "an unknown title": ("Ask Cpt. Lee", "Shun Cpt. Lee", "Ask Cpt. Kim"),
    "an ordinal": ("Am 3. Mai", "Am 4. Mai", "Am 3. Juni"),
    "an unknown short form": ("Due Okt. 15", "Due Dez. 15", "Due Okt. 30"),
    "two lines of a wrapped sentence": ("Use port⏎80.", "Shun port⏎80.", "Use port⏎81."),
    "two last keys in JSON": fenced(
        "json", '{⏎"a": 1⏎}', '{⏎"a": 1,⏎"b": 2⏎}', '{⏎"a": 1,⏎"c": 3⏎}'
    ),
    "one key twice in YAML": fenced("yaml", "a: 1", "a: 1⏎ttl: 5", "a: 1⏎ttl: 9"),
    "one key twice, far apart": fenced(
        "toml", "a = 1⏎b = 1", "t = 5⏎a = 1⏎b = 1", "a = 1⏎b = 1⏎t = 9"
    ),
    "an alias of a removed anchor": fenced("yaml", "a: &x 1⏎b: 2", "b: 2", "a: &x 1⏎b: 2⏎c: *x"),
    "an emptied function": fenced("py", "def f():⏎  a()⏎  b()", "def f():⏎  a()", "def f():⏎  b()"),
}


@pytest.mark.parametrize("case", CONTRADICTIONS)
def test_current_keeps_a_contradiction(case):
    base, one, other = CONTRADICTIONS[case]
    assert merged(base, one, other) == (one, True)
    assert merged(base, other, one) == (other, True)


def test_a_line_added_beside_a_rewrite_that_has_it_too_never_stands_twice():
    assert merged("wd⏎we", "aa⏎we⏎Wh", "aa⏎Wg⏎Wh⏎wi")[0].count("Wh") == 1
    assert merged("a⏎b⏎c", "p⏎q⏎r⏎x⏎y⏎z", "p⏎q⏎c⏎x⏎y⏎z")[0] == "p⏎q⏎r⏎x⏎y⏎z"


PIECES = [
    *("\n", "\n", "\n\n", "- ", "  - ", "1. ", "2) ", "[ ] ", "[x] ", "> ", "# ", "## ", "---"),
    *("===", "```", "~~~yaml", "| a | b |", "|-|-|", "\t", "    ", "Aa. ", "b", "c d e", "Do:"),
    *("\r", "<div>", "\\", "[a]: b", "é。", "`", "*", "\u2028", "\xa0", "\x1c", " "),
]


@settings(max_examples=500)
@given(st.lists(st.tuples(st.sampled_from(PIECES), st.integers(0, 9)), max_size=25))
def test_any_text_merges_or_is_disputed_and_no_word_is_made_up(pieces):
    absent = ({0, 1}, {1, 2}, {0, 3})
    texts = ["".join(piece for piece, luck in pieces if luck not in out) for out in absent]
    body, _ = merge_body(*texts)
    assert set(body) <= set("".join(texts)) | set(" \n.")

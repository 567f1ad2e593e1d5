from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from herdbook import InvalidError
from herdbook.model import arguments, fields, globs


@pytest.mark.parametrize(
    ("glob", "yes", "no"),
    [
        ("src/*.py", "src/a.py", "src/sub/a.py"),
        ("src/**/*.py", "src/a.py", "lib/src/a.py"),
        ("*.py", "src/sub/a.py", "a.pyc"),
        ("./*.py", "a.py", "src/a.py"),
        ("src/api", "src/api/v1/a.py", "src/api2/a.py"),
        ("v1.2/", "v1.2/a", "x/v1.2/a"),
        (".github", ".github/ci.yml", ".githubx"),
        ("README.md", "README.md", "docs/README.md"),
        ("**/*.{ts,tsx}", "a/b.tsx", "a/b.js"),
        ("app/[id]/page.tsx", "app/[id]/page.tsx", "app/x/page.tsx"),
        ("src\\a?.py", "src/ab.py", "src/a.py"),
        ("t[^a-c].py", "td.py", "tb.py"),
    ],
)
def test_what_a_glob_matches(glob, yes, no):
    [stored] = arguments.patterns("files", [glob])
    assert (globs.matches(stored, yes), globs.matches(stored, no)) == (True, False)
    assert globs.overlap(stored, f"./{yes}")


@pytest.mark.parametrize(
    ("one", "other", "meet"),
    [
        ("src/**", "**/*.py", True),
        ("src/a*", "src/*b", True),
        ("src/*/x.py", "*/api/*.py", True),
        ("src/[a-f]*.py", "src/[e-k]*.py", True),
        ("src/[a-d]*.py", "src/[e-k]*.py", False),
        ("**/*.py", "**/*.md", False),
        ("**/*.py", "README.md", False),
        ("src/*.py", "src/sub/**", False),
        ("src/{a,b}/**", "src/{c,d}/**", False),
    ],
)
def test_which_globs_can_match_one_path(one, other, meet):
    assert globs.overlap(one, other) == globs.overlap(other, one) == meet


NAMES = ["".join(letters) for size in (1, 2, 3, 4) for letters in product("ab", repeat=size)]
NAME = st.lists(st.sampled_from(["a", "b", "*", "?", "[ab]", "[!a]"]), min_size=1, max_size=2)


@settings(max_examples=150)
@given(NAME, NAME)
def test_two_names_overlap_just_if_some_name_matches_both(one, other):
    one, other = (f"d/{''.join(tokens).replace('**', '*')}.x" for tokens in (one, other))
    paths = [f"d/{name}.x" for name in ("", *NAMES)]
    both = any(globs.matches(one, path) and globs.matches(other, path) for path in paths)
    assert globs.overlap(one, other) == both


FOLDERS = st.lists(st.sampled_from(["**", "a.x", "b.x", "*"]), min_size=1, max_size=4)
PATHS = ["/".join(p) for size in range(1, 7) for p in product(("a.x", "b.x"), repeat=size)]


@settings(max_examples=100)
@given(FOLDERS, FOLDERS)
def test_two_paths_overlap_just_if_some_path_matches_both(one, other):
    one, other = ("./" + "/".join(names) for names in (one, other))
    both = any(globs.matches(one, path) and globs.matches(other, path) for path in PATHS)
    assert globs.overlap(one, other) == both


def test_what_is_too_much_work_counts_as_an_overlap():
    choices = "{0,1}" * 5
    ours = [f"a/*{'a' * 80}b*{choices}{at}*" for at in range(32)]
    theirs = [f"a/{'a' * 160}{choices}{at}.x" for at in range(32)]
    assert globs.any_overlap(ours, theirs)
    assert globs.any_overlap(["b.py"], ["[" * 400_000])
    assert not globs.any_overlap([], ["[" * 400_000])
    assert not globs.matches("{" * 200_000 + "a" + "}" * 200_000, "a")


def test_large_claims_of_a_usual_kind_are_told_apart():
    ours = [f"packages/part{at}/src/**/*.{{ts,tsx,css}}" for at in range(32)]
    theirs = [f"packages/part{at}/src/**/*.{{py,pyi,md}}" for at in range(32)]
    assert not globs.any_overlap(ours, theirs)


def test_the_limit_is_on_the_composed_form():
    assert arguments.patterns("files", ["e\u0301" * 200]) == ["\u00e9" * 200]
    with pytest.raises(InvalidError):
        arguments.patterns("files", ["\u0958" * 101])


@pytest.mark.parametrize(
    "bad",
    [
        ["/etc/passwd"],
        ["C:\\x"],
        ["../x"],
        ["{a,..}/x"],
        ["src/[a"],
        ["{a,b"],
        ["!x"],
        ["a\nb"],
        ["a\0"],
        ["x" * 201],
        ["{a,b}" * 6],
        [f"f{n}" for n in range(33)],
        [1],
        {"a": 1},
    ],
    ids=lambda bad: ascii(bad)[:16],
)
def test_a_bad_glob_is_invalid(bad):
    with pytest.raises(InvalidError) as caught:
        arguments.patterns("files", bad)
    assert caught.value.field == "files"


def test_typed_globs_are_cut_at_commas_outside_braces():
    assert arguments.patterns("files", "a/*.{c,h}, ./b/x.py") == ["a/*.{c,h}", "b/x.py"]


@pytest.mark.parametrize(
    ("typed", "read"),
    [
        ("src/*.{c,h}, docs/", ["src/*.{c,h}", "docs/"]),
        ("['*.py', src/a.py]", ["*.py", "src/a.py"]),
        ("\n  - src\\a.py", ["src/a.py"]),
        ("**/*.py", ["**/*.py"]),
        ("\n  - **/*.py\n  - *.md", ["**/*.py", "*.md"]),
        ("[*.py, *.md]", ["*.py", "*.md"]),
        ("\n  a: b\n  c: d", []),
    ],
)
def test_files_as_people_type_them(typed, read):
    data = f"---\nfiles: {typed}\n---\nText.\n".encode()
    assert fields.load(fields.Version("memories/user/m.md", data))[1].files == read

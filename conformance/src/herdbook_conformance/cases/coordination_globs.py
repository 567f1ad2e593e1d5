"""Which globs overlap, and how a call's globs are read."""

from herdbook_conformance.case import case
from herdbook_conformance.cases.core_support import refuse
from herdbook_conformance.coordinating import (
    FENCE,
    alone,
    denied,
    file_for,
    foreign,
    granted,
    stored,
)
from herdbook_conformance.verdicts import expect, expect_equal
from herdbook_conformance.world import World

_OVERLAPPING = (
    ("src", "src/api/a.py"),
    (".github", ".github/ci.yml"),
    ("v1.2/", "v1.2/a.py"),
    (".", "a/b.py"),
    ("*.py", "docs/**"),
    ("a/**/b.py", "a/b.py"),
    ("a/**/b.py", "a/x/y/*.py"),
    ("a//./b.py", "a/b.py"),
    ("a/*", "a/.env.local"),
    ("src/a*.py", "src/*b.{js,py}"),
    ("{a,b/{c,d}}/x.py", "b/d/?.py"),
    ("a/[a-m].py", "a/[^a-l].py"),
    ("a/[]x].py", "a/].py"),
    ("app/[id].tsx", "app/????.tsx"),
    ("?.py", "a/b/c.py"),
    ("[ab].py", "x/a.py"),
    ("{x/y.js,*.py}", "a/b.py"),
)
_APART = (
    ("src", "src2/a.py"),
    ("src", "Src/a.py"),
    ("src/*", "src/api/a.py"),
    ("v1.2", "v1.2/a.py"),
    ("./*.py", "docs/a.py"),
    ("README.md", "docs/README.md"),
    ("*.py", "*.js"),
    ("a/?.py", "a/??.py"),
    ("src/[a-m]*.py", "src/[!a-z]*.py"),
    ("src", "lib/src/a.py"),
    ("a/*.py", "x/a/b.py"),
    ("{a,b}.py", "x/a.py"),
)


@case("claim/globs", "coordination", "GLOB-1 GLOB-2 CLAIM-3", shared=True)
def globs(world: World) -> None:
    vault, ada = world.solo()
    left: list[str] = []

    def meet(held: list[str], asked: list[str], overlap: bool) -> None:
        name, theirs = world.word(), foreign("theirs", files=held)
        vault.commit({**dict.fromkeys(left), **theirs})
        left[:] = [*theirs, file_for(name)]
        result = ada.ok("memory_claim", name=name, files=asked)
        expect_equal(result["granted"], not overlap, f"`granted` for {asked} beside {held}")

    try:
        for pairs, overlap in ((_OVERLAPPING, True), (_APART, False)):
            for one, other in pairs:
                meet([one], [other], overlap)
                meet([other], [one], overlap)
        meet(["a{", "../**", "[a", "{**,}", "{a,*}" * 6], ["**"], False)
        meet(["a{", "b.py"], ["a.py", "b.py"], True)
    finally:
        vault.commit(dict.fromkeys([*left, FENCE]))


# Each pair is put in a folder of its own, so that one commit plants them all.
_IN_A_FOLDER = (
    ("a/./b/.", "a/b/c.py", True),
    ("a.d/b", "a.d/b/c.py", True),
    (".a.b", ".a.b/c.py", False),
    ("a.", "a./c.py", False),
    ("a?", "ab/c.py", False),
    ("[ab]", "a/c.py", False),
    ("*/", "a.d/b/c.py", True),
    ("{a,b.c}", "a/c.py", True),
    ("{a,b.c}", "b.c/c.py", False),
    ("a{,b}.py", "a.py", True),
    ("{a}.py", "a.py", True),
    ("{a,b}{c,d}.py", "bd.py", True),
    ("a,b.py", "b.py", False),
    ("{$&,x}.py", "$&.py", True),
    ("a.py/**", "a.py", True),
    ("**/a/**/b/*.c", "x/a/y/b/z.c", True),
    ("**/a/**/b/*.c", "x/b/y/a/z.c", False),
    ("a**.py", "a/b.py", False),
    ("*/b.py", "b.py", False),
    ("a*b.py", "ab.py", True),
    ("ab*ba.py", "aba.py", False),
    ("*ab*c.py", "aaabbc.py", True),
    ("*a*b*", "ba.py", False),
    ("*a*", "*b*", True),
    ("a*", "b*", False),
    ("?.py", "\U0001f411.py", True),
    ("?a.py", "a.py", False),
    ("a?b.py", "a/b.py", False),
    ("?env.x", ".env.x", True),
    ("a.py", "a?py", True),
    ("a.p*", "axpy.c", False),
    ("(a|b)+.*", "a.py", False),
    ("[b-d].py", "b.py", True),
    ("[b-d].py", "d.py", True),
    ("[b-d].py", "[ae-].py", False),
    ("[a-].py", "-.py", True),
    ("[a-cx-z].py", "y.py", True),
    ("[a-z].py", "A.py", False),
    ("[ab].py", "ab.py", False),
    ("[\U0001f410-\U0001f412].py", "\U0001f411.py", True),
    ("[!a].py", "[!b].py", True),
    ("[a-c].py", "[!ac].py", True),
    ("[!a].py", "a.py", False),
    ("[^a].py", "a.py", False),
    ("[^a].py", "^.py", True),
    ("[a!].py", "!.py", True),
    ("[!]].py", "].py", False),
    ("[!]].py", "a.py", True),
    ("[*].py", "a.py", False),
    ("[.-0]*", "[!.0]*", False),
    ("[!a]/b.py", "[.]/b.py", True),
    ("[id].py", "i.py", True),
    ("[id]*.py", "????x.js", False),
    ("[id]?.py", "?????.py", False),
    ("[id]*.py", "[[]id]x.py", False),
    ("[id].py", "[[]id].py", True),
)


@case("claim/globs-name-by-name", "coordination", "GLOB-1 GLOB-2", shared=True)
def name_by_name(world: World) -> None:
    # Either may be the planted one, and the seed says which.
    pairs = [(*world.random.sample([one, other], 2), meet) for one, other, meet in _IN_A_FOLDER]
    planted: dict[str, str] = {}
    for at, (held, _, _) in enumerate(pairs):
        planted |= foreign(f"theirs {at}", files=[f"{at}/{held}"])
    with alone(world, planted) as (_, ada):
        for at, (held, asked, meet) in enumerate(pairs):
            result = ada.ok("memory_claim", name=world.word(), files=[f"{at}/{asked}"])
            expect_equal(result["granted"], not meet, f"`granted` for {asked} beside {held}")


@case("claim/malformed-globs-in-a-file", "coordination", "GLOB-2", shared=True)
def malformed_in_a_file(world: World) -> None:
    planted: dict[str, str] = {}
    for glob in ("", "a}", "{**,a{}", "{**,..}", "{**,[a}", "[]", "[!]", "{" + "*," * 32 + "**}"):
        planted |= foreign(f"with {glob}", files=[glob])
    with alone(world, planted) as (_, ada):
        granted(ada, world.word(), files=["**"])


@case("claim/globs-of-any-size", "coordination", "GLOB-2 CLAIM-3 CONFIRM-5", shared=True)
def of_any_size(world: World) -> None:
    choices, count = "{0,1}" * 5, range(32)
    # A million pairs of choices, each of which differs only after thousands of steps.
    asked = [f"a/*{'a' * 80}b*{choices}{at}*" for at in count]
    held = [f"a/{'a' * 160}{choices}{at}.x" for at in count]
    for theirs, mine, meet in (
        (held, asked, False),
        ([*held[1:], "z/z.py"], [*asked[1:], "z/*.py"], True),
        (["{" * 200_000 + "a" + "}" * 200_000, "[" * 400_000], ["b.py"], False),
        (["*" * 5000], ["b.py"], True),
        ([f"{at}.py" for at in range(50_000)], ["49999.py"], True),
        ([f"{at}.c" for at in count], [*(f"{at}.h" for at in count[1:]), "31.c"], True),
    ):
        with alone(world, foreign("theirs", files=theirs)) as (_, ada):
            granted(ada, world.word())
            result = ada.ok("memory_claim", name=world.word(), files=mine)
            expect(not (meet and result["granted"]), f"{mine[-1]} was granted beside an overlap")


@case("claim/globs-as-typed", "coordination", "GLOB-2 GLOB-3", shared=True)
def as_typed(world: World) -> None:
    with alone(world, foreign("theirs", files=["lib/sub/caf\u00e9.py"])) as (vault, ada):
        denied(vault, ada, world.word(), files=["\u3000lib\\sub\\cafe\u0301.py\n"])
        sheep, long = "\U0001f411" * 200, "e\u0301" * 200
        kept = ["./*.py", "c:d/e", "ab:/c", "a/~b!", "..a/b..", "a]", "{" + "a," * 31 + "b}", sheep]
        granted(ada, name := world.word(), files=["", "a\\b\\c", " ", "a/b/c", long, *kept])
        wanted = ["a/b/c", "\u00e9" * 200, *kept]
        expect_equal(stored(vault, name)["files"], wanted, "the stored globs")
        malformed = ("..", "{a,..}/b", "a/[]", "a/[!]", "{a,b}" * 6, "}{", "{a,[b}")
        hidden = (f"a{char}b" for char in "\x7f\u200b\ue000\uffff\u2028\u3000")
        for glob in (*malformed, *hidden, "\\a", " /a", "z:/a", "~", sheep + "a"):
            refuse(vault, ada, "invalid", "memory_claim", name="task", files=["fine", glob])

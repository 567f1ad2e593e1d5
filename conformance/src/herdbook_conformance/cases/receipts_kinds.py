"""Which receipts are well formed, and when those that look at files pass."""

from herdbook_conformance.case import case
from herdbook_conformance.cases.core_support import path_of, unchanged, write
from herdbook_conformance.cases.receipts_support import (
    anchor,
    expect_checks,
    files_in,
    pulled,
    scene,
)
from herdbook_conformance.repo import Repo
from herdbook_conformance.verdicts import expect, expect_equal
from herdbook_conformance.world import World

_NEVER = "fail skip"


def _malformed(world: World, code: Repo) -> list[str]:
    """Wherever one names something, that exists, so only its form is at fault."""
    outside = world.folder("outside")
    (outside / "file").write_text("x\n")
    code.put({"long.txt": "x\n" * 300, "url:x": "", "Note:x": ""})
    up, x = f"../{outside.name}/file", anchor("x\n")
    return [
        *("url:x", "Note:x", "file:", "test:", "grep:", "grep:@.", f"lines::1-1#{x}"),
        *(f"{code.path}/long.txt", f"file:{code.path}/long.txt", f"grep:x@{code.path}"),
        *(f"lines:{code.path}/long.txt:1-1#{x}", up, f"path:sub/../{up}", f"lines:{up}:1-1#{x}"),
        *(".git", "file:./.git/HEAD", "path:sub/../.git/HEAD", "grep:ref@.git"),
        "lines:.git/HEAD:1-1#" + anchor("ref: refs/heads/main\n"),
        *("lines:long.txt:0-1", "lines:long.txt:3-2", "lines:long.txt:2-202"),
        "lines:long.txt:1-201#" + anchor("x\n" * 201),
    ]


@case("receipt/malformed-by-any-call", "receipts", "RECEIPT-1", shared=True)
def malformed(world: World) -> None:
    code, vault, ada = scene(world)
    ours, mine = write(ada, world.word(), share=True)["id"], write(ada, world.word())["id"]
    new = {"name": "N", "type": "project", "body": "B"}
    calls: list[tuple[str, dict[str, object]]] = [
        ("memory_write", {**new}),
        ("memory_write", {**new, "share": True}),
        ("memory_write", {**new, "profile": "global"}),
        ("memory_update", {"id": ours}),
        ("memory_update", {"id": mine}),
    ]
    texts, before = _malformed(world, code), files_in(code.path)
    with unchanged(vault):
        for text in texts:
            for tool, arguments in calls:
                reply = ada.call(tool, evidence=["README.md", text], **arguments)
                expect_equal(reply.code, "invalid", f"{tool} with {text!r} and {arguments}")
    expect_equal(files_in(code.path), before, "the checkout's files")


@case("receipt/malformed-in-a-file", "receipts", "RECEIPT-1", shared=True)
def in_a_file(world: World) -> None:
    code, _, ada = scene(world)
    expect_checks(world, code, ada, dict.fromkeys(_malformed(world, code), "fail"))
    id = pulled(world, code, "url:x")
    expect_equal(ada.ok("memory_read", id=id)["memory"]["evidence"], ["url:x"], "its receipts")
    # Neither of these adds a malformed one.
    ada.ok("memory_update", id=id, append="More.")
    ada.ok("memory_update", id=id, evidence=["url:x", "path:README.md"])


@case("receipt/nearly-malformed", "receipts", "RECEIPT-1", shared=True)
def well_formed(world: World) -> None:
    code, _, ada = scene(world)
    names = [".github/ci.yml", "a.git/x", "..data", "a..b", "v2:notes", "docs/a:b"]
    code.put({**dict.fromkeys(names, "x\n"), "long.txt": "x\n" * 300})
    ranges = [f"lines:long.txt:{span}" for span in ("1-1", "1-200", "101-300")]
    evidence = [*names, ".gitignore", "path:sub/../README.md", *ranges]
    write(ada, world.word(), share=True, evidence=evidence)
    expect_equal(ada.ok("memory_doctor")["verdicts"].get("ok"), 1, "the memories that are ok")


@case("receipt/paths", "receipts", "RECEIPT-2", shared=True)
def paths(world: World) -> None:
    code, _, ada = scene(world)
    code.put({"sub/here.txt": "", "run.log": "", "my café/a@b.txt": "", "README.md": None})
    (code.path / "empty").mkdir()
    (code.path / "link").symlink_to("sub/here.txt")
    passing = ["sub/here.txt", "file:empty", "path:sub/", "run.log", "my café/a@b.txt", "link"]
    failing = ["here.txt", "file:README.md", "path:sub/here", "path:sub/*.txt", "run.log/x"]
    wanted = dict.fromkeys(passing, "pass") | dict.fromkeys(failing, "fail")
    expect_checks(world, code, ada, wanted)


@case("receipt/links-that-lead-out", "receipts", "RECEIPT-2", shared=True)
def links(world: World) -> None:
    code, _, ada = scene(world)
    # Its path starts with the checkout's.
    outside = code.path.with_name(f"{code.path.name}-{world.word()}")
    outside.mkdir()
    (outside / "file").write_text("beyond\n")
    code.put({"was/file": "within\n"})
    code.git("add", "was")
    (code.path / "was").rename(code.path / "is")
    targets = {"was": f"{outside}", "near": f"../{outside.name}", "one": "two", "two": "near/file"}
    for name, target in targets.items():
        (code.path / name).symlink_to(target)
    receipts = ["path:was", "was/file", "file:near/file", "path:one", "grep:beyond"]
    receipts += [f"grep:beyond@{path}" for path in ("was", "near/file", "one")]
    receipts += [f"lines:{path}:1-1#" + anchor("beyond\n") for path in ("was/file", "one")]
    expect_checks(world, code, ada, dict.fromkeys(receipts, _NEVER))


@case("receipt/grep-at-or-below", "receipts", "RECEIPT-2", shared=True)
def grep_scope(world: World) -> None:
    code, _, ada = scene(world)
    code.put({"src/deep/a.py": "needle @Override\n", "src/b.py": "", "src2/c.py": "sibling\n"})
    code.put({"lib/src/d.py": "namesake\n", "[s]rc/e.py": "brackets\n"})
    passing = ["needle", "needle@src", "needle@src/", "needle@src/deep/a.py", "@Override@."]
    passing += ["brackets@[s]rc"]
    failing = ["sibling@src", "namesake@src", "needle@src/b.py", "needle@gone", "needle@[s]rc"]
    wanted = dict.fromkeys(passing, "pass") | dict.fromkeys(failing, "fail")
    expect_checks(world, code, ada, {f"grep:{text}": one for text, one in wanted.items()})


@case("receipt/grep-is-re2", "receipts", "RECEIPT-3 RECEIPT-1", shared=True)
def grep_syntax(world: World) -> None:
    code, _, ada = scene(world)
    code.put({"a.txt": "first\nMAX = 42\n--force a+b\nÉCOLE\nabab\nlast"})
    passing = [r"^max\s*=\s*\d+$", r"\bFIRST\b", "^last$", "absent|(?:ab){2}", "--force", "école"]
    passing += [r"(?P<n>4)[[:digit:]]", r"^\pLcole", r"\x{c9}c", r"\Qa+b\E", "^.cole$"]
    failing = ["^42", "max$", "first.max", "e a+b", r"\bast"]
    wanted = dict.fromkeys(passing, "pass") | dict.fromkeys(failing, "fail")
    wanted |= dict.fromkeys(["max(?= )", r"(ab)\1", "(first"], _NEVER)
    expect_checks(world, code, ada, {f"grep:{text}@a.txt": one for text, one in wanted.items()})


@case("receipt/grep-covers-every-file", "receipts", "RECEIPT-3", shared=True)
def grep_files(world: World) -> None:
    code, _, ada = scene(world)
    names = ["tracked.log", ".hidden/a", "node_modules/a.js", 'na "ï" ve', "a.memory/a", "a.png"]
    names += [".memory.md", "README.md", "large.txt"]
    words = {name: "in" + "".join(filter(str.isalpha, name)) + "only" for name in names}
    code.put({**words, "large.txt": "filler\n" * 800_000 + words["large.txt"]})
    code.git("add", "--force", "tracked.log")
    expect_checks(world, code, ada, dict.fromkeys((f"grep:{w}" for w in words.values()), "pass"))


@case("receipt/grep-leaves-out", "receipts", "RECEIPT-3", shared=True)
def grep_exceptions(world: World) -> None:
    code, _, ada = scene(world)
    committed = (code.path / "README.md").read_text()
    code.put({"README.md": "new", "run.log": "ignored", "a/.gitignore": "b/", "a/b/c": "nested"})
    code.put({".git/info/exclude": "/private", "private": "excluded", "a.txt": "binary\n\0"})
    code.put({".memory/notes.txt": "remembered"})
    (code.path / "link").symlink_to("run.log")
    patterns = [committed, "ignored", "ignored@run.log", "nested", "nested@a/b", "excluded"]
    patterns += ["binary", "binary@a.txt", "remembered", "remembered@.memory", r"^run\.log"]
    expect_checks(world, code, ada, {f"grep:{pattern}": "fail" for pattern in patterns})


@case("receipt/grep-at-the-edges", "receipts", "RECEIPT-3", shared=True)
def grep_edges(world: World) -> None:
    code, _, ada = scene(world)
    code.put({"a.txt": "inside\n".ljust(7999) + "\0", "b.txt": "beyond\n".ljust(8000) + "\0"})
    code.put({"c.txt": "before\n<!-- herdbook:begin -->\nunclosed\n"})
    wanted = {"inside": "fail", "beyond": "pass", "before": "pass", "unclosed": "fail"}
    expect_checks(world, code, ada, {f"grep:{text}": one for text, one in wanted.items()})


@case("receipt/grep-passes-over-quotes", "receipts", "RECEIPT-3", shared=True)
def grep_blocks(world: World) -> None:
    code, _, ada = scene(world)
    begin, end = "<!-- herdbook:begin", "<!-- herdbook:end"
    lines = [f"See `{begin} -->`.", "above", f"{begin} opener -->", "inner", f"{end} closer -->"]
    lines += ["between", f"{begin} -->", "second", f"{end} -->", "below"]
    code.put({"docs/rules.txt": "\n".join(lines), "AGENTS.md": "\r\n".join(lines[2:5])})
    wanted = dict.fromkeys(["above", "between", "below"], "pass")
    wanted |= dict.fromkeys(["opener", "inner", "closer", "second"], "fail")
    expect_checks(world, code, ada, {f"grep:{text}": one for text, one in wanted.items()})


@case("receipt/anchors", "receipts", "RECEIPT-4", shared=True)
def anchors(world: World) -> None:
    code, _, ada = scene(world)
    code.put({"a:b.txt": "\ufeffOne\n\ttwo \t\f\n\ncafé\u00a0\na\fb\u2028c\n\ufefflast"})
    hashed = {
        "1-1": "One\n",
        "2-3": "\ttwo\n\n",
        "4-4": "café\u00a0\n",
        "5-5": "a\fb\u2028c\n",
        "6-6": "\ufefflast\n",
    }
    given = [f"lines:a:b.txt:{span}" for span in hashed]
    stored = [f"lines:a:b.txt:{span}#{anchor(text)}" for span, text in hashed.items()]
    old = "lines:a:b.txt:1-2#" + anchor("as\nit was\n")
    for share in False, True:
        id = write(ada, world.word(), share=share, evidence=[*given, old])["id"]
        found = ada.ok("memory_read", id=id)["memory"]["evidence"]
        for one, wanted in zip(found, [*stored, old], strict=False):
            expect_equal(one, wanted, "a stored receipt")
        expect_equal(len(found), len(stored) + 1, "the number of stored receipts")


@case("receipt/anchor-by-an-update", "receipts", "RECEIPT-4", shared=True)
def anchor_by_update(world: World) -> None:
    code, _, ada = scene(world)
    code.put({"a.txt": "one\ntwo\n"})
    id = write(ada, world.word())["id"]
    found = ada.ok("memory_update", id=id, evidence=["lines:a.txt:2-2"])["memory"]["evidence"]
    expect_equal(found, ["lines:a.txt:2-2#" + anchor("two\n")], "the stored receipts")


@case("receipt/lines-anywhere", "receipts", "RECEIPT-2 RECEIPT-4", shared=True)
def lines(world: World) -> None:
    code, _, ada = scene(world)
    files = {
        "first": ("one\n two\n" + "x\n" * 99, "pass"),
        "last": ("x\n" * 5000 + "one\n two", "pass"),
        "shrunk": ("one\n two\n", "pass"),
        "marked": ("\ufeffone \t\r\n two\r\n", "pass"),
        "again": ("one\none\n two\n", "pass"),
        "indented": ("one\n  two\n", "fail"),
        "parted": ("one\n\n two\n", "fail"),
        "swapped": (" two\none\n", "fail"),
        "capital": ("One\n two\n", "fail"),
        "longer": ("alone\n two\n", "fail"),
        "empty": ("", "fail"),
        "gone": (None, "fail"),
    }
    code.put({name: text for name, (text, _) in files.items()})
    both = anchor("one\n two\n")
    wanted = {f"lines:{name}:50-51#{both}": status for name, (_, status) in files.items()}
    expect_checks(world, code, ada, wanted | {f"lines:first:1-3#{both}": "fail"})


@case("receipt/each-kind-warns", "receipts", "RECEIPT-5", shared=True)
def warns(world: World) -> None:
    code, vault, ada = scene(world)
    for receipt in "file:absent", "grep:absent@sub", "lines:README.md:1-1#" + anchor("other\n"):
        for share in False, True:
            fields = {"name": world.word(), "type": "project", "body": "B", "share": share}
            result = ada.ok("memory_write", **fields, evidence=["path:README.md", receipt])
            expect(result.get("warnings"), f"no warning of {receipt}, with `share` {share}")
            id = result["memory"]["id"]
            text = (code.path / ".memory" / path_of(id)).read_text() if share else vault.text_of(id)
            expect(receipt.partition(":")[2] in text, f"{receipt} was not stored")

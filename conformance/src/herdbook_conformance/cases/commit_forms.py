"""What a commit and its files say, through each tool, and what a refusal or a read leaves."""

import re
from datetime import UTC, datetime, timedelta

from herdbook_conformance.case import case
from herdbook_conformance.cases.core_support import file_of, for_now, path_of, plant, write
from herdbook_conformance.client import Json
from herdbook_conformance.repo import Repo
from herdbook_conformance.scenes import note
from herdbook_conformance.verdicts import expect, expect_equal
from herdbook_conformance.world import World

_TRAILERS = "--format=%(trailers:key=Memory-Id,valueonly)"


def _snapshot(vault: Repo) -> tuple[str, dict[str, tuple[int, int, int]]]:
    """Unlike `git status`, this sees a second change to a file, and a file that git ignores."""
    tops = [top for top in vault.path.iterdir() if top.name != ".git"]
    files = {str(p): p.lstat() for top in tops for p in (top, *top.rglob("*")) if p.is_file()}
    stamps = {path: (s.st_ino, s.st_size, s.st_mtime_ns) for path, s in files.items()}
    return vault.git("rev-parse", "HEAD") + vault.git("ls-files", "--stage"), stamps


def _expect_as_before(
    vault: Repo, before: tuple[str, dict[str, tuple[int, int, int]]], what: str
) -> None:
    git, files = _snapshot(vault)
    expect(git == before[0], f"{what} changed the branch or git's index")
    changed = {path for path, _ in files.items() ^ before[1].items()}
    expect_equal(sorted(changed), [], f"files that {what} changed")


def _expect_now(text: str, key: str) -> None:
    found = re.search(rf"^{key}: *['\"]?([0-9T:.-]{{23}}Z)", text, re.M)
    near = found and abs(datetime.fromisoformat(found[1]) - datetime.now(UTC)) < timedelta(
        minutes=10
    )
    expect(near, f"{key} is not the present time: {text!r:.300}")


@case("commit/subject-has-the-whole-name", "core", "COMMIT-4 COMMIT-5", shared=True)
def subject_has_the_whole_name(world: World) -> None:
    vault, ada = world.solo()
    long = f"# Zoë's $HOME `x` %s \\n {world.word()} ".ljust(100, "é")
    id = write(ada, long)["id"]
    ada.ok("memory_update", id=id, importance=1)
    ada.ok("memory_delete", id=id)
    wanted = [f"{verb}: {long}" for verb in ("forget", "update", "remember")]
    expect_equal(vault.git("log", "-3", "--format=%s").split("\n"), wanted, "the subjects")

    id = plant(world, vault, name=r'"one\ntwo\rthree\tfour\x7ffive\x9bsix\x01seven"', author="bo")
    ada.ok("memory_update", id=id, type="user")
    ada.ok("memory_delete", id=id, reason="Why\n\nMemory-Id: mem_000000000000")
    for commit, verb in ("HEAD", "forget"), ("HEAD~", "update"):
        author, subject, gap, *_ = vault.git("log", "-1", "--format=%an%n%B", commit).split("\n")
        expect_equal(author, "ada", "the author of a change to another's memory")
        whole = re.fullmatch(f"{verb}: one.*two.*three.*four.*five.*six.*seven", subject)
        expect(whole and not gap, f"the name is not on one line: {subject!r}")
        expect(not re.search("[\0-\x1f\x7f-\x9f]", subject), f"a control character: {subject!r}")
        expect_equal(vault.git("log", "-1", _TRAILERS, commit).split(), [id], "the trailers")


@case("commit/hand-edits-have-trailers", "core", "COMMIT-4", shared=True)
def hand_edits_have_trailers(world: World) -> None:
    vault, ada = world.solo()
    updated, edited, removed, added = ids = [world.new_id() for _ in range(4)]
    vault.commit({path_of(id): file_of(id) for id in ids[:3]})
    before = vault.head()
    vault.put({path_of(id): file_of(f"Edit {id}") for id in (updated, edited, added)})
    vault.put({path_of(removed): None})
    ada.ok("memory_update", id=updated, append="More.")
    ada.ok("memory_sync")
    for commit in vault.git("rev-list", f"{before}..HEAD").split():
        named, _, files = vault.git("show", "--name-only", f"{_TRAILERS}|", commit).partition("|")
        lacking = [id for id in ids if id in files and id not in named.split()]
        expect_equal(lacking, [], "memories that a commit changes and no trailer names")


@case("commit/new-memory-of-each-type", "core", "COMMIT-7 COMMIT-1", shared=True)
def new_memory_of_each_type(world: World) -> None:
    vault, ada = world.solo()
    types = ["user", "feedback", "project", "reference"]
    for type, next_type in zip(types, types[1:] + types[:1], strict=True):
        name = world.word()
        id = write(ada, name, type=type, body=f"# {name}")["id"]
        text = (vault.show(path_of(id, f"memories/{type}")) or b"").decode()
        for key, value in ("id", id), ("type", type), ("name", name), ("author", "ada"):
            found = re.search(f"^{key}: *['\"]?{value}['\"]?$", text, re.M)
            expect(found, f"a new file in memories/{type} lacks `{key}: {value}`")
        _expect_now(text, "created_at")
        _expect_now(text, "updated_at")
        ada.ok("memory_update", id=id, type=next_type)
        files = [path.parent.name for path in vault.path.glob(f"memories/*/{id}.md")]
        expect_equal(files, [next_type], "the folders of the memory's files")
    expect_equal(vault.git("status", "--porcelain"), "", "git status")


@case("commit/every-field-sets-the-time", "core", "COMMIT-7", shared=True)
def every_field_sets_the_time(world: World) -> None:
    vault, ada = world.solo()
    other = world.new_id()
    changes: Json = {
        "body": "B",
        "description": None,
        "profile": "acme/x",
        "tags": ["t"],
        "importance": 1,
        "kind": "fact",
        "confidence": 0,
        "evidence": ["e"],
        "supersedes": [other],
        "expires_at": "2999-01-01T00:00:00Z",
    }
    ids = {key: world.new_id() for key in changes}
    # Nobody is named as the author, and another machine's clock was ahead.
    file = file_of(description="D", updated_at="2999-01-01")
    with for_now(vault, {path_of(id): file for id in (other, *ids.values())}):
        for key, id in ids.items():
            ada.ok("memory_read", id=id)
            memory = ada.ok("memory_update", id=id, **{key: changes[key]})["memory"]
            expect_equal([memory["author"], memory["created_at"]], [None] * 2, "the origin")
            text = (vault.path / path_of(id)).read_text()
            expect("updated_at: 2999-01-01\n" not in text, f"{key} did not set updated_at")


@case("commit/forget-from-each-folder", "core", "COMMIT-8 COMMIT-1", shared=True)
def forget_from_each_folder(world: World) -> None:
    vault, ada = world.solo()
    ids = {type: world.new_id() for type in ("user", "feedback", "project", "reference")}
    files = {path_of(id, f"memories/{type}"): file_of(id) for type, id in ids.items()}
    # One was brought back by a move, and one by a copy.
    files[path_of(ids["project"])] = file_of(ids["project"], retired_at="2020-01-01")
    files[path_of(ids["user"], "_archive")] = file_of("Older.", retired_at="2020-01-01")
    vault.commit(files)
    for type, id in ids.items():
        reason = {"reason": f"No: #{type}"} if type in ("user", "reference") else {}
        ada.ok("memory_delete", id=id, **reason)
        found = [path for path in vault.paths() if id in path]
        expect_equal(found, [path_of(id, "_archive")], "the memory's files")
        text = (vault.path / found[0]).read_text()
        _expect_now(text, "retired_at")
        expect(text.rstrip().endswith(id), "the archive lacks the body")
        given = re.search(rf"^retired_reason: .*No: #{type}", text, re.M | re.S)
        expect(given or not reason, "the archive lacks the reason")
    expect_equal(vault.git("status", "--porcelain"), "", "git status")


@case("commit/every-refusal-leaves-a-hand-edit", "core", "COMMIT-3", shared=True)
def every_refusal_leaves_a_hand_edit(world: World) -> None:
    vault, ada = world.solo()
    id, unknown = world.new_id(), "1" * 40
    token = "ghp_" + "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7cF0hL3xRu"
    calls: list[tuple[str, Json]] = [
        ("memory_update", {"append": token}),
        ("memory_update", {"append": "x" * 256 * 1024}),
        ("memory_update", {"type": "user", "resolve": [unknown]}),
        ("memory_update", {"supersedes": [world.new_id()]}),
        ("memory_update", {"append": "More.", "base_revision": unknown}),
        ("memory_delete", {"base_revision": unknown}),
        ("memory_delete", {"reason": token}),
        ("memory_delete", {"resolve": [unknown]}),
    ]
    with for_now(vault, note(id, "Old.")):
        vault.put(note(id, "Edit."))
        before = _snapshot(vault)
        for tool, arguments in calls:
            reply = ada.call(tool, id=id, **arguments)
            expect(not reply.ok, f"{tool} with {', '.join(arguments)} was not refused")
            _expect_as_before(vault, before, f"{tool}, ending in {reply.code},")


@case("commit/reads-tidy-nothing", "core", "COMMIT-9")
def reads_tidy_nothing(world: World) -> None:
    """From the server's start, since an index may be built only once."""
    edited, removed, expired, misfiled, new, broken = ids = [world.new_id() for _ in range(6)]
    files = {**note(edited, "Old."), **note(removed, "Old."), ".gitignore": "*\n"}
    files |= note(expired, "Text.", expires_at="2020-01-01", access_count=3)
    vault = world.vault({**files, path_of(misfiled): file_of(type="user", id="other")})
    vault.put({**note(edited, "Edit."), path_of(removed): None, path_of(new): "Bare text.\r\n"})
    vault.put({path_of(broken): "---\nname: never closed\n"})
    before = _snapshot(vault)
    ada = world.start(vault)
    for id in ids:
        ada.call("memory_read", id=id)
    ada.ok("memory_list")
    ada.ok("memory_search", query="text edit")
    ada.ok("memory_history")
    ada.request("resources/read", {"uri": "herdbook://context"})
    _expect_as_before(vault, before, "reading")

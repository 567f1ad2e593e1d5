"""Where the project vault is, what goes into it, and what a change to it leaves alone."""

import json

from herdbook_conformance.case import case
from herdbook_conformance.cases.core_support import (
    expect_like,
    file_of,
    ids,
    path_of,
    refuse,
    unchanged,
    write,
)
from herdbook_conformance.cases.receipts_support import (
    PROJECT_CONFIG,
    briefing,
    claim,
    doctor,
    files_in,
    pulled,
    scene,
)
from herdbook_conformance.repo import Repo, revision_of
from herdbook_conformance.verdicts import expect, expect_equal
from herdbook_conformance.world import PROJECT, World

_PLAIN = "format: 1\n"
_WRITE_TO = "format: 1\nwrite_to: project\n"


@case("project/the-nearest-counts", "receipts", "PROJECT-1 RECEIPT-2")
def nearest(world: World) -> None:
    code, far = world.project(), world.new_id()
    files = {folder + PROJECT_CONFIG: _PLAIN for folder in ("", "a/", "a/b/c/below/")}
    files |= {f".memory/{path_of(far)}": file_of(), "a/b/.memory/.herdbook/other": ""}
    code.commit({**files, "a/b/c/.memory": "A file."})
    ada = world.start(world.vault(), cwd=code.path / "a/b/c")
    id = claim(world, ada, "path:README.md")
    found = [path for path in files_in(code.path) if id in path]
    expect_equal(found, [f"a/.memory/{path_of(id)}"], "the shared memory's files")
    ada.refused("not_found", "memory_read", id=far)
    doctor(ada, {id: "ok"})


@case("project/none-above-the-checkout", "receipts", "PROJECT-1 PROJECT-3")
def above(world: World) -> None:
    outer, vault, id = world.project(), world.vault(), world.new_id()
    outer.commit({PROJECT_CONFIG: _WRITE_TO, f".memory/{path_of(id)}": file_of()})
    # Its `.git` is a file, and its `.memory/` is another tool's.
    outer.git("worktree", "add", "--quiet", "--detach", "inner", "HEAD~")
    outer.put({"inner/.memory/other.json": "{}"})
    before = files_in(outer.path)
    ada = world.start(vault, cwd=outer.path / "inner")
    refuse(vault, ada, "invalid", "memory_write", name="N", type="project", body="B", share=True)
    ada.refused("not_found", "memory_read", id=id)
    expect_equal(write(ada, "N")["vault"], "standalone", "a scoped write's vault")
    expect_equal(files_in(outer.path), before, "the checkouts' files")


@case("project/in-a-linked-worktree", "receipts", "PROJECT-1 PROJECT-4")
def linked(world: World) -> None:
    code, tree = world.project(), Repo(world.folder("tree"), world.env)
    code.commit({PROJECT_CONFIG: _PLAIN})
    code.git("worktree", "add", "--quiet", "--detach", tree.path)
    with unchanged(code):
        id = write(world.start(world.vault(), cwd=tree.path), "N", share=True)["id"]
    status = tree.git("status", "--porcelain", "--untracked-files=all", "--ignored")
    expect_equal(status, f"?? .memory/{path_of(id)}", "the worktree's status")


@case("project/files-as-in-any-vault", "receipts", "PROJECT-1 PROJECT-4", shared=True)
def layout(world: World) -> None:
    code, _, ada = scene(world)
    id = pulled(world, code, owner="ops # typed by hand")

    def only_file(folder: str) -> bytes:
        found = {path: data for path, data in files_in(code.path).items() if id in path}
        expect_equal([*found], [f".memory/{path_of(id, folder)}"], "the memory's files")
        [data] = found.values()
        expect(b"owner: ops # typed by hand\n" in data, f"an unknown key was not kept: {data!r}")
        return data

    memory = ada.ok("memory_update", id=id, type="reference")["memory"]
    expect_equal(revision_of(only_file("memories/reference")), memory["revision"], "its revision")
    before = files_in(code.path)
    ada.refused("secret_detected", "memory_update", id=id, append="ghp_" + "aB3xK9mQ2wZ7" * 3)
    expect_equal(files_in(code.path), before, "the files after a refusal")
    ada.ok("memory_delete", id=id, reason="Outdated")
    data = only_file("_archive")
    expect(b"retired_at:" in data and b"Outdated" in data, f"it was not retired: {data!r}")
    ada.refused("not_found", "memory_read", id=id)


@case("project/merges-as-in-any-vault", "receipts", "PROJECT-1", shared=True)
def merges(world: World) -> None:
    code, _, ada = scene(world)
    memory = write(ada, world.word(), share=True, body="alpha\nbeta")
    stale = {"id": memory["id"], "base_revision": memory["revision"]}
    ada.ok("memory_update", **stale, body="gamma\nbeta")
    merged = ada.ok("memory_update", **stale, body="alpha\ndelta")
    expect_like(merged, {"merged": True, "memory": {"body": "gamma\ndelta"}}, "the update")
    before = files_in(code.path)
    ada.refused("conflict", "memory_update", **stale, body="omega\nbeta")
    ada.refused("conflict", "memory_delete", **stale)
    expect_equal(files_in(code.path), before, "the files after a conflict")


@case("project/records-as-in-any-vault", "receipts", "PROJECT-1", shared=True)
def records(world: World) -> None:
    code, _, ada = scene(world)
    id, other = pulled(world, code), file_of("Other.")
    revision = revision_of(other.encode())
    note = {"base": None, "fields": ["body"], "path": path_of(id), "author": "bo"}
    stem = f".memory/conflicts/{id}/{revision}"
    code.put({f"{stem}.md": other, f"{stem}.json": json.dumps(note, separators=(",", ":")) + "\n"})
    shown = ada.ok("memory_read", id=id)["conflicts"]
    expect_like(shown, [{"revision": revision, "fields": ["body"]}], "the open records")
    ada.ok("memory_update", id=id, append="Settled.", resolve=[revision])
    expect_equal([path for path in files_in(code.path) if revision in path], [], "its files")


@case("project/lists-span-both-vaults", "receipts", "PROJECT-2", shared=True)
def spanning(world: World) -> None:
    _, _, ada = scene(world)
    tag = world.word()
    made = [
        write(ada, f"{tag} {rank}", share=rank % 2 == 0, importance=rank, tags=[tag])["id"]
        for rank in (4, 3, 2, 1)
    ]
    write(ada, f"{tag} untagged", share=True)
    for offset in 0, 1, 2:
        page = ada.ok("memory_list", tags=[tag], sort="importance", limit=2, offset=offset)
        found = ids(page["memories"]), page["total"]
        expect_equal(found, (made[offset : offset + 2], 4), f"the page at {offset}, and `total`")
    hits = ada.ok("memory_search", query=tag, tags=[tag])["results"]
    expect_equal(sorted(ids(hits)), sorted(made), "a search with a filter")
    hits = ada.ok("memory_search", query=tag, limit=2)["results"]
    expect_equal(len(hits), 2, "the results of a search with a limit of 2")


@case("project/briefing-spans-both-vaults", "receipts", "PROJECT-2")
def briefed(world: World) -> None:
    ours, mine, old = world.new_id(), world.new_id(), world.new_id()
    code = world.project()
    shared = file_of(profile=PROJECT, supersedes=f"[{old}]")
    code.commit({PROJECT_CONFIG: _PLAIN, f".memory/{path_of(ours)}": shared})
    vault = world.vault({path_of(id): file_of(profile=PROJECT) for id in (mine, old)})
    ada = world.start(vault, cwd=code.path)
    for text in ada.info["instructions"], briefing(ada):
        found = [id for id in (ours, mine, old) if id in text]
        expect_equal(found, [ours, mine], "the briefing's memories, less a superseded one")


@case("project/changes-go-where-it-lives", "receipts", "PROJECT-2", shared=True)
def lives(world: World) -> None:
    code, vault, ada = scene(world)
    ours, mine = write(ada, world.word(), share=True)["id"], write(ada, world.word())["id"]
    code.put({PROJECT_CONFIG: _WRITE_TO})
    for id, name in (ours, "project"), (mine, "standalone"):
        for tool, more in ("memory_read", {}), ("memory_update", {"append": "More."}):
            expect_equal(ada.ok(tool, id=id, **more)["memory"]["vault"], name, f"{tool}: `vault`")
        ada.ok("memory_delete", id=id)
    expect_equal(vault.path_of(mine), path_of(mine, "_archive"), "the standalone memory's file")
    expect("More." in vault.text_of(mine), "the standalone memory lacks its update")
    expect(not any(mine in path for path in files_in(code.path)), "it leaked into the checkout")
    expect_equal(vault.path_of(ours), None, "the shared memory's file in the standalone vault")


@case("project/share-is-for-this-project", "receipts", "PROJECT-3", shared=True)
def share_elsewhere(world: World) -> None:
    code, vault, ada = scene(world)
    before = files_in(code.path), vault.head()
    for profile in "global", "acme/web":
        memory = {"name": world.word(), "type": "project", "body": "Text.", "profile": profile}
        ada.refused("invalid", "memory_write", share=True, **memory)
    expect_equal((files_in(code.path), vault.head()), before, "the vaults after the refusals")


@case("project/where-a-write-goes", "receipts", "PROJECT-3", shared=True)
def routes(world: World) -> None:
    code, vault, ada = scene(world)
    rows: list[tuple[str, dict[str, object], str]] = [
        (_PLAIN, {"share": False}, "standalone"),
        (_PLAIN, {"profile": PROJECT}, "standalone"),
        (_PLAIN, {"share": True, "type": "user"}, "project"),
        (_PLAIN + "write_to: standalone\n", {}, "standalone"),
        (_PLAIN + "write_to: standalone\n", {"share": True}, "project"),
        (_WRITE_TO, {"profile": PROJECT.upper()}, "project"),
        (_WRITE_TO, {"type": "feedback"}, "project"),
        (_WRITE_TO, {"profile": "acme/web"}, "standalone"),
    ]
    for config, arguments, name in rows:
        code.put({PROJECT_CONFIG: config})
        id = write(ada, world.word(), **arguments)["id"]
        found = ["project" for path in files_in(code.path) if id in path]
        found += ["standalone" for path in vault.paths() if id in path]
        expect_equal(found, [name], f"the vaults of a write with {arguments} under {config!r}")


@case("project/write-to-is-the-project-vaults", "receipts", "PROJECT-3")
def whose_setting(world: World) -> None:
    code, vault = world.project(), world.vault({".herdbook/config.yaml": _WRITE_TO})
    code.commit({PROJECT_CONFIG: _PLAIN})
    with unchanged(code):
        vault.text_of(write(world.start(vault, cwd=code.path), "N")["id"])


@case("project/no-call-touches-git", "receipts", "PROJECT-4")
def git_is_the_teams(world: World) -> None:
    kept, gone = world.new_id(), world.new_id()
    files = {f".memory/{path_of(id)}": file_of() for id in (kept, gone)}
    remote = world.remote({PROJECT_CONFIG: _PLAIN, **files})
    code = world.clone(remote)
    code.commit({"unpushed.txt": "A person's work."})
    code.put({"staged.txt": "More of it."})
    code.git("add", "staged.txt")
    remote.git("branch", "unfetched")

    def state() -> list[str]:
        index, config = code.git("ls-files", "--stage", "-v"), code.git("remote", "-v")
        return [index, config, code.git("for-each-ref"), remote.git("for-each-ref")]

    before, paths = state(), set(files_in(code.path))
    ada = world.start(world.vault(), cwd=code.path)
    calls: list[tuple[str, dict[str, object]]] = [
        ("memory_update", {"id": kept, "append": "More."}),
        ("memory_update", {"id": kept, "type": "user"}),
        ("memory_delete", {"id": gone}),
        ("memory_search", {"query": "text"}),
        ("memory_doctor", {}),
        ("memory_sync", {}),
    ]
    for tool, arguments in calls:
        ada.ok(tool, **arguments)
        expect_equal(state(), before, f"the index, remotes and refs after {tool}")
    moved = {f".memory/{path_of(kept, 'memories/user')}", f".memory/{path_of(gone, '_archive')}"}
    expect_equal(set(files_in(code.path)) - paths, moved, "the checkout's new files")


@case("project/two-servers-lose-nothing", "receipts", "PROJECT-4 LOCK-10", shared=True)
def two_servers(world: World) -> None:
    code, _, ada = scene(world)
    # With a standalone vault of its own, so that vault's lock cannot stand in.
    bo = world.start(world.vault(), "bo", cwd=code.path)
    id = write(ada, world.word(), share=True)["id"]
    lines = {world.word(): agent for agent in (ada, bo) * 12}
    calls = [(who, who.begin("memory_update", id=id, append=line)) for line, who in lines.items()]
    failed = [reply.error for agent, call in calls if not (reply := agent.finish(call)).ok]
    bo.kill()
    expect_equal(failed, [], "the appends that failed")
    text = (code.path / ".memory" / path_of(id)).read_text()
    expect_equal([line for line in lines if text.count(line) != 1], [], "lines lost or doubled")

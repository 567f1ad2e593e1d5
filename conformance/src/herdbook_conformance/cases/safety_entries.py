"""Entries of a tree that a program does not know, or must not check out."""

import subprocess
from collections.abc import Mapping

from herdbook_conformance.case import case
from herdbook_conformance.cases.core_support import file_of, for_now, path_of, refuse, write
from herdbook_conformance.repo import Repo, revision_of
from herdbook_conformance.scenes import note, remember, rival, sync, upstream
from herdbook_conformance.verdicts import expect, expect_equal
from herdbook_conformance.world import CONFIG, World

Entries = Mapping[str, tuple[str, str]]
_FILE, _LINK = "100644", "120000"


def _feed(world: World, repo: Repo, text: str, *args: str) -> str:
    argv = ["git", "-C", str(repo.path), *args]
    done = subprocess.run(
        argv, input=text, env=world.env, capture_output=True, text=True, check=True, timeout=60
    )
    return done.stdout.strip()


def _entries(repo: Repo) -> dict[str, tuple[str, str]]:
    """The mode and the object of each path."""
    rows = (row.split(maxsplit=3) for row in repo.git("ls-tree", "-r", "HEAD").splitlines())
    return {path: (mode, id) for mode, _, id, path in rows}


def _tree(world: World, repo: Repo, entries: Entries) -> str:
    rows, folders = [], dict[str, dict[str, tuple[str, str]]]()
    for path, (mode, id) in entries.items():
        name, _, rest = path.partition("/")
        if rest:
            folders.setdefault(name, {})[rest] = mode, id
        else:
            rows.append(f"{mode} {'commit' if mode == '160000' else 'blob'} {id}\t{name}\n")
    rows += [f"040000 tree {_tree(world, repo, one)}\t{name}\n" for name, one in folders.items()]
    return _feed(world, repo, "".join(rows), "mktree")


def _blob(world: World, repo: Repo, text: str) -> str:
    return _feed(world, repo, text, "hash-object", "-w", "--stdin")


def _takes_in(world: World, remote: Repo, clone: Repo, entries: Entries) -> None:
    """Upstream gains entries that git's index would refuse. They stay through writes and syncs."""
    ada = world.start(clone)
    tree = _tree(world, remote, {**_entries(remote), **entries})
    remote.git("update-ref", "HEAD", remote.git("commit-tree", "-p", "HEAD", "-m", "Odd", tree))
    for _ in range(2):
        id = remember(world, ada, "Beside them.")
        ada.ok("memory_sync")
        expect(remote.path_of(id), "a write was not pushed")
    found = _entries(remote)
    expect_equal({path: found.get(path) for path in entries}, entries, "the entries upstream")


@case("sync/forbidden-paths-are-not-checked-out", "sync", "SAFE-3 VAULT-7")
def forbidden_paths(world: World) -> None:
    remote, word = world.remote(), world.word()
    clone = world.clone(remote)
    folders = "..", "notes/../..", ".git", "notes/../.git", "notes/.git", ".GIT"
    entry = _FILE, _blob(world, remote, "Theirs.")
    _takes_in(world, remote, clone, {f"{folder}/{word}": entry for folder in folders})
    # Version 1.0 did not ask about `.GIT`, which the next case does.
    found = [path for path in world.root.rglob(word) if path.parent.name != ".GIT"]
    expect_equal(found, [], "files that were checked out")


@case("sync/dot-git-in-any-case", "sync", "SAFE-3 VAULT-7")
def dot_git_in_any_case(world: World) -> None:
    """Where the file system ignores case, each of these is git's own folder."""
    remote, word = world.remote(), world.word()
    clone, entry = world.clone(remote), (_FILE, _blob(world, remote, "Theirs."))
    folders = ".GIT", ".Git/hooks", "notes/.giT"
    _takes_in(world, remote, clone, {f"{folder}/{word}": entry for folder in folders})
    expect_equal([*world.root.rglob(word)], [], "files that were checked out")


@case("sync/links-of-every-kind-stay-in-the-tree", "sync", "SAFE-3 VAULT-7")
def links(world: World) -> None:
    id, outside = world.new_id(), world.folder("outside") / "file"
    outside.write_text("Outside.")
    remote = world.remote({**note(id, "Was a file."), "was-a-file": "Text."})
    clone = world.clone(remote)
    far, near = ((_LINK, _blob(world, remote, to)) for to in (str(outside), ".herdbook"))
    entries = dict.fromkeys((path_of(id), "was-a-file", "profiles/a.yaml", "_archive/a.md"), far)
    # Links that are left out have not disappeared, however many they are (HAND-4).
    entries |= {f"notes/{n}": near for n in range(21)}
    _takes_in(world, remote, clone, entries)
    expect_equal([p for p in entries if (clone.path / p).is_symlink()], [], "links checked out")
    expect_equal(outside.read_text(), "Outside.", "the file that the links name")


@case("sync/submodule-stays-in-the-tree", "sync", "VERSION-3")
def submodule(world: World) -> None:
    remote = world.remote()
    _takes_in(world, remote, world.clone(remote), {"vendor/notes": ("160000", "1" * 40)})


def _unknown(word: str, id: str) -> dict[str, str]:
    """A file in each place where a program may tidy up."""
    folders = ".herdbook", "memories", "memories/later", "_archive", "profiles", "claims", "index"
    paths = [f"{folder}/{word}.txt" for folder in (*folders, "proposals", f"conflicts/{id}")]
    paths += [f"memories/project/{id}.{end}" for end in ("md.tmp", "json")]
    return dict.fromkeys([*paths, f"memories/later/{id}.md", f".{word}"], "Kept.")


def _expect_kept(repo: Repo, files: Mapping[str, str], *, committed: bool) -> None:
    there = [path for path in files if (repo.path / path).is_file()]
    lost = {*files} - {path for path in there if (repo.path / path).read_text() == files[path]}
    expect_equal(lost, set(), "unknown files that left the work tree")
    if committed:
        expect_equal({*files} - {*repo.paths()}, set(), "unknown files that left the commit")


@case("commit/unknown-files-stay-in-every-folder", "core", "VERSION-3", shared=True)
def unknown_in_every_folder(world: World) -> None:
    vault, ada = world.solo()
    id, side = write(ada, world.word())["id"], file_of("Other.")
    revision, files = revision_of(side.encode()), _unknown(world.word(), id)
    untracked = {f"{path}~": text for path, text in files.items()}
    with for_now(vault, {**files, f"conflicts/{id}/{revision}.md": side}):
        vault.put(untracked)
        try:
            ada.ok("memory_update", id=id, type="user", resolve=[revision])
            ada.ok("memory_delete", id=id)
            ada.ok("memory_sync")
            _expect_kept(vault, files, committed=True)
            _expect_kept(vault, untracked, committed=False)
        finally:
            vault.put(dict.fromkeys(untracked))


@case("sync/unknown-files-travel-both-ways", "sync", "VERSION-3", shared=True)
def unknown_both_ways(world: World) -> None:
    pair, id = upstream(world, "one")
    theirs, mine = (_unknown(world.word(), one) for one in (id, world.new_id()))
    rival(pair, theirs)
    pair.a.commit(mine)
    pair.ada.ok("memory_update", id=id, type="user")
    sync(pair)
    _expect_kept(pair.a, {**theirs, **mine}, committed=True)
    pair.a.commit(dict.fromkeys({**theirs, **mine}))
    sync(pair)


@case("version/every-listed-tool-is-unsupported", "core", "VERSION-1")
def every_listed_tool(world: World) -> None:
    [config], id = CONFIG, world.new_id()
    vault = world.vault({config: "later: true\nformat: 10\n", **note(id, "Text.")})
    vault.put(note(id, "By hand."))
    ada = world.start(vault)
    known = {"id": world.new_id(), "name": "N", "type": "user", "body": "Text.", "query": "text"}
    for tool in ada.request("tools/list")["result"]["tools"]:
        required = tool["inputSchema"].get("required", [])
        if {*required} <= {*known}:
            arguments = {name: known[name] for name in required}
            if tool["name"] == "memory_update":
                arguments["append"] = "More."
            refuse(vault, ada, "unsupported", tool["name"], **arguments)

"""Ids, paths and refs that are nearly another's, or that git reports in a form of its own."""

from herdbook_conformance.case import case
from herdbook_conformance.cases.core_support import file_of, for_now, ids, path_of
from herdbook_conformance.cases.recovery import expect_on_disk
from herdbook_conformance.cases.tool_support import record, revision
from herdbook_conformance.scenes import body_of, note, remember, rival, sync, upstream
from herdbook_conformance.verdicts import expect, expect_equal
from herdbook_conformance.world import World


def _close_ids(world: World, word: str) -> list[str]:
    # Where the file system ignores case, no program could keep both files.
    folds = world.root.with_name(world.root.name.swapcase()).exists()
    return [f"{word}_a", *[f"{word}_A"] * (not folds), f"{word}-a", f"{word}_a2", f"x{word}_a"]


@case("vault/close-ids-are-other-memories", "core", "VAULT-5 TOOL-8 TOOL-11 RECORD-6", shared=True)
def close_ids(world: World) -> None:
    vault, ada = world.solo()
    word, side = world.word(), file_of("Other.")
    id, *others = _close_ids(world, word)
    theirs = {path_of(one): file_of(word, id=one, tags=word) for one in others}
    for one in others:
        theirs |= record(one, side)
    vault.commit({path_of(id): file_of(word, id=id, tags=word)})
    with for_now(vault, theirs):
        listed = ada.ok("memory_list", tags=[word])["memories"]
        expect_equal(sorted(ids(listed)), sorted([id, *others]), "the listed memories")
        found = ada.ok("memory_search", query=word, tags=[word])["results"]
        expect_equal(sorted(ids(found)), sorted([id, *others]), "the results")
        expect_equal(ids(ada.ok("memory_history", id=id)["changes"]), [id], f"{id}'s history")
        expect_equal(ada.ok("memory_read", id=id)["conflicts"], [], f"{id}'s records")
        for one in others:
            version = revision(theirs[path_of(one)])
            ada.refused("not_found invalid", "memory_read", id=id, revision=version)
        ada.refused("not_found", "memory_update", id=id, resolve=[revision(side)])
        ada.ok("memory_update", id=id, type="user")
        ada.ok("memory_delete", id=id)
        expect_on_disk(vault, theirs, f"after {id} was moved and forgotten")
        expect_equal({*theirs} - {*vault.paths()}, set(), "others' files that left the commit")


@case("sync/close-ids-merge-apart", "sync", "VAULT-5 SYNC-4", shared=True)
def close_ids_merge_apart(world: World) -> None:
    pair, (id, *others) = world.pair(), _close_ids(world, world.word())
    rival(pair, note(id, id))
    pair.a.commit({path_of(one): file_of(one) for one in others})
    sync(pair)
    for one in id, *others:
        expect_equal(body_of(pair.remote, one), one, f"the body of {one}")


@case("sync/names-that-only-look-odd", "sync", "VERSION-3 COMMIT-1", shared=True)
def names_that_only_look_odd(world: World) -> None:
    """None is forbidden, no two are the same, and git orders them by their bytes."""
    pair, id = upstream(world, "one")
    names = [".github/a", ".gitkeep", "a.git/a", "git/a", "..a", "a..b", "-a", " a", "a\tb", "a\nb"]
    names += ["B", "b", "caf\u00e9", "cafe\u0301", "\uff5e", "\U0001f600", ":a", "a.lock"]
    theirs, mine = ({f"{top}/{name}": name for name in names} for top in (id, world.word()))
    rival(pair, theirs)
    pair.a.commit(mine)
    pair.ada.ok("memory_update", id=id, append="two")
    sync(pair)
    expect_on_disk(pair.a, theirs | mine, "after a sync")
    expect_equal({*theirs, *mine} - {*pair.remote.paths()}, set(), "files that upstream lacks")
    pair.a.commit(dict.fromkeys(theirs | mine))
    sync(pair)


@case("sync/name-that-is-not-utf-8-stays", "sync", "VERSION-3")
def name_that_is_not_utf_8(world: World) -> None:
    """A program that decodes a tree's names and encodes them again renames such a file."""
    remote, path = world.remote({"caf\udce9.txt": "Kept."}), "caf\udce9.txt"
    vault, other = world.clone(remote), world.clone(remote)
    ada = world.start(vault)
    other.commit(note("theirs", "Text."))
    other.git("push", "--quiet")
    remember(world, ada, "Mine.")
    ada.ok("memory_sync")
    expect_equal(remote.show(path), b"Kept.", "the file with a Latin-1 name, upstream")
    vault.expect_whole()


@case("sync/files-that-look-temporary-stay", "sync", "VERSION-3", shared=True)
def files_that_look_temporary(world: World) -> None:
    """They are an editor's or a person's, and git has no copy."""
    pair, id = upstream(world, "one")
    names = [f"{id}.md{end}" for end in (".tmp", ".bak", ".orig", ".lock", ".new", "~")]
    names += [f".{id}.md.swp", f".{id}.md.tmp", f"#{id}.md#", "tmp1234", "draft.tmp"]
    files = {f"{top}{name}": "Kept." for top in ("", "memories/project/") for name in names}
    pair.a.put(files)
    try:
        rival(pair, note(id, "one\ntwo"))
        ada = world.start(pair.a)
        ada.ok("memory_sync")
        ada.ok("memory_delete", id=id)
        ada.ok("memory_sync")
        ada.kill()
        expect_on_disk(pair.a, files, "after a start, a pull and a delete")
    finally:
        pair.a.put(dict.fromkeys(files))


@case("sync/branches-named-like-main", "sync", "SYNC-1")
def branches_named_like_main(world: World) -> None:
    remote, vault = world.remote(note("theirs", "Text.")), world.vault()
    vault.git("remote", "add", "origin", remote.path)
    tip, decoys = remote.head(), ("heads/main-old", "heads/Main", "heads/old/main", "tags/main-1")
    for ref in decoys:
        remote.git("update-ref", f"refs/{ref}", tip)
    remote.git("update-ref", "--no-deref", "HEAD", remote.git("commit-tree", "-m.", "HEAD^{tree}"))
    remote.git("update-ref", "-d", "refs/heads/main")
    ada = world.start(vault)
    remember(world, ada, "Mine.")
    ada.ok("memory_sync")
    found = remote.git("rev-parse", *(f"refs/{ref}" for ref in ("heads/main", *decoys))).split()
    expect_equal(found, [vault.head(), *[tip] * len(decoys)], f"the tips of main and {decoys}")
    expect_equal(vault.path_of("theirs"), None, "a memory of another branch")


@case("hand/moves-that-git-calls-renames", "sync", "HAND-2")
def moves_that_git_calls_renames(world: World) -> None:
    moves = {path_of("a"): path_of("a", "memories/user"), path_of("b"): path_of("c")}
    moves[path_of("d")] = path_of("d", "_archive")
    vault = world.vault({old: file_of(old * 9) for old in moves})
    for old, new in moves.items():
        (vault.path / new).parent.mkdir(exist_ok=True)
        vault.git("mv", old, new)
    world.start(vault).ok("memory_sync")
    found = {path for path in vault.paths() if path.endswith(".md")}
    expect_equal(found, {*moves.values()}, "the committed memories")
    vault.expect_whole()


@case("history/one-goes-and-its-like-comes", "core", "TOOL-11", shared=True)
def one_goes_and_its_like_comes(world: World) -> None:
    """Git takes the two for a rename. The commit has no message."""
    vault, ada = world.solo()
    old, new, text = world.new_id(), world.new_id(), file_of(world.word())
    vault.commit({path_of(old): text})
    vault.git("mv", path_of(old), path_of(new))
    vault.git("commit", "--quiet", "--allow-empty-message", "-m", "")
    changes = ada.ok("memory_history", limit=2)["changes"]
    found = {one["id"]: (one["previous_revision"], one["revision"]) for one in changes}
    wanted = {old: (revision(text), None), new: (None, revision(text))}
    expect_equal(found, wanted, "the revisions before and after")
    expect(len(ada.ok("memory_history", id=new)["changes"]) == 1, f"{new} has another's past")

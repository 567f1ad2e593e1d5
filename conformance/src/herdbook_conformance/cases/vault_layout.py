"""Which files of a vault count, which are left alone, and how much a call may put in one."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from herdbook_conformance.case import case
from herdbook_conformance.cases.core_support import (
    expect_like,
    file_of,
    for_now,
    ids,
    path_of,
    plant,
    unchanged,
    write,
)
from herdbook_conformance.repo import Repo, revision_of
from herdbook_conformance.verdicts import expect, expect_equal
from herdbook_conformance.world import CONFIG, World

[_CONFIG] = CONFIG
_PAST_A_LIMIT = "too_large invalid"
_COW = "\U0001f404"


@case("vault/configs-of-format-1", "core", "VAULT-1", shared=True)
def configs_of_format_1(world: World) -> None:
    vault, ada = world.solo()
    try:
        for config in (
            "# format: 2\nexport:\n  format: 3\nfile_format: 4\nformats: [5]\n",
            "\ufeffcolour: {a: [b]}\r\nformat: 1 # not 2\r\n",
            "",
        ):
            vault.commit({_CONFIG: config})
            write(ada, world.word())
            expect_equal(vault.show(_CONFIG), config.encode(), "the config")
    finally:
        vault.commit(CONFIG)


@case("vault/untidy-config-of-format-2", "core", "VAULT-1")
def untidy_newer_config(world: World) -> None:
    vault = world.vault({_CONFIG: "\ufeffformat:   2  # Raised.\r\nwas:\r\n  format: 1\r\n"})
    ada = world.start(vault)
    with unchanged(vault):
        ada.refused("unsupported", "memory_write", name="N", type="user", body="Text.")
        ada.refused("unsupported", "memory_list")


@case("vault/near-misses-are-no-memories", "core", "VAULT-3", shared=True)
def near_misses(world: World) -> None:
    vault, ada = world.solo()
    word = world.word()
    good = {"7": "user", "Z": "feedback", f"0{word}-": "project", f"a{word}_Z9": "reference"}
    names = ("-{}.md", ".{}.md", "{}é.md", "{} a.md", "{}.md.bak", "{}.txt", "{}_md", "{}.md/a.md")
    strays = [f"memories/user/{name}" for name in names]
    folders = ("memories", "memories/users", "a/memories/user", "user", "_archive/user", "notes")
    strays += [f"{folder}/{{}}.md" for folder in folders]
    files = [path_of(id, f"memories/{type}") for id, type in good.items()]
    files += [stray.format(word) for stray in strays]
    with for_now(vault, dict.fromkeys(files, file_of(word, tags=word))):
        listed = ada.ok("memory_list", tags=[word])["memories"]
        expect_equal({item["id"]: item["type"] for item in listed}, good, "the listed memories")
        found = ada.ok("memory_search", query=word, tags=[word])["results"]
        expect_equal(sorted(ids(found)), sorted(good), "the memories that a search finds")
        for tool, more in ("read", {}), ("update", {"append": "More."}), ("delete", {}):
            # The word starts the ids of none of the memories.
            ada.refused("not_found invalid", f"memory_{tool}", id=word, **more)


@case("vault/new-ids-are-random", "core", "VAULT-4", shared=True)
def random_ids(world: World) -> None:
    """Two servers get the same calls. A clock, a counter, a hash or a fixed seed would show."""
    (vault, ada), names = world.solo(), [world.word() for _ in range(4)]
    earlier, fresh = " ".join(vault.paths()), world.start(world.vault())
    made = [write(agent, name)["id"] for agent in (ada, fresh) for name in names]
    fresh.kill()
    expect(not any(id in earlier for id in made), "a new server repeats another's ids")
    expect_equal(len({*made}), len(made), f"the number of different ids in {made}")
    expect(all(len(id) == 16 for id in made), f"one of {made} has not 12 characters after mem_")
    for place in range(4, 16):
        expect(len({id[place] for id in made}) > 1, f"character {place + 1} is alike in {made}")


@case("vault/second-file-stays-out", "core", "VAULT-5", shared=True)
def second_file_stays_out(world: World) -> None:
    vault, ada = world.solo()
    id, broken, tag = world.new_id(), world.new_id(), world.word()
    first, second = (path_of(id, f"memories/{type}") for type in ("feedback", "project"))
    files = {
        first: file_of("First.", tags=tag),
        second: file_of("Second.", tags=tag, updated_at="2999-01-01"),
        path_of(broken, "memories/user"): "---\nname: never closed\n",
        path_of(broken): file_of(tags=tag),
    }
    with for_now(vault, files):
        ada.refused("invalid", "memory_read", id=broken)
        wanted = [{"id": id, "revision": revision_of(files[first].encode())}]
        expect_like(ada.ok("memory_list", tags=[tag])["memories"], wanted, "the list")
        expect_like(ada.ok("memory_search", query=tag, tags=[tag])["results"], wanted, "the search")
        expect_equal(ada.ok("memory_list", tags=[tag], type="project")["total"], 0, "the total")
        ada.ok("memory_update", id=id, append="More.")
        expect(b"First.\nMore." in (vault.show(first) or b""), "the first file was not updated")
        expect_equal(vault.show(second), files[second].encode(), "the second file")


@case("vault/use-leaves-no-trace", "core", "VAULT-6", shared=True)
def use_leaves_no_trace(world: World) -> None:
    vault, ada = world.solo()
    word = world.word()
    read, changed = plant(world, vault, word), plant(world, vault, word)
    before = vault.head()
    for id in read, changed, changed:
        ada.ok("memory_read", id=id)
    ada.ok("memory_search", query=word)
    ada.ok("memory_update", id=changed, append="More.")
    ada.ok("memory_delete", id=changed)
    ada.ok("memory_sync")
    touched = vault.git("log", "--format=", "--name-only", "--no-renames", f"{before}..").split()
    expect_equal({*touched}, {path_of(changed), path_of(changed, "_archive")}, "the files changed")
    for key in "access_count", "last_accessed_at":
        expect(key not in vault.text_of(changed), f"the file now has {key}")


@contextmanager
def _linked(world: World, vault: Repo, path: str, target: Path) -> Iterator[None]:
    """Put a link in the place of whatever is there, for a while."""
    link, aside = vault.path / path, world.folder("aside") / "kept"
    link.parent.mkdir(parents=True, exist_ok=True)
    if link.exists():
        link.rename(aside)
    link.symlink_to(target)
    try:
        yield
    finally:
        link.rename(aside.with_name("link"))
        if aside.exists():
            aside.rename(link)


def _contents(folder: Path) -> dict[str, bytes]:
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@case("vault/links-mislead-no-tool", "core", "VAULT-7")
def links_mislead_no_tool(world: World) -> None:
    real, behind, linked, inner = (world.new_id() for _ in range(4))
    word, outside = world.word(), world.folder("outside")
    text = file_of(word, tags=word)
    revision = revision_of(text.encode())
    for name in behind, revision:
        (outside / f"{name}.md").write_text(text)
    before, vault = _contents(outside), world.vault({path_of(real): text})
    with (
        _linked(world, vault, "memories/user", outside),
        _linked(world, vault, "_archive", outside),
        _linked(world, vault, f"conflicts/{real}", outside),
        _linked(world, vault, path_of(linked), outside / f"{behind}.md"),
        _linked(world, vault, path_of(inner), Path(f"{real}.md")),
    ):
        ada = world.start(vault)
        expect_equal(ids(ada.ok("memory_list")["memories"]), [real], "the listed memories")
        expect_equal(ids(ada.ok("memory_search", query=word)["results"]), [real], "the results")
        expect_equal(ada.ok("memory_read", id=real)["conflicts"], [], "records behind a link")
        for id in behind, linked, inner:
            expect(not ada.call("memory_read", id=id).ok, "a read followed a link")
            ada.call("memory_delete", id=id)
        ada.call("memory_sync")
        ada.call("memory_update", id=real, append="More.", resolve=[revision])
        ada.call("memory_update", id=real, type="user")
        ada.call("memory_delete", id=real)
        expect_equal(_contents(outside), before, "the folder outside the vault")
        added = vault.git("log", "--format=", "--raw", "--no-renames")
        expect(" 120000 " not in added, f"a link was committed: {added}")
        expect(not any(id in added for id in (behind, linked, inner)), f"one was followed: {added}")


@case("sync/tree-cannot-lead-out", "sync", "VAULT-7 SAFE-3")
def tree_cannot_lead_out(world: World) -> None:
    """Upstream's tree has folders named `..` and `.git`, which git itself would not make."""
    remote, word = world.remote(), world.word()
    clone, scratch = world.clone(remote), world.folder("objects") / "object"

    def store(kind: str, content: bytes) -> str:
        scratch.write_bytes(content)
        return remote.git("hash-object", "-w", "--literally", "-t", kind, scratch)

    def entry(mode: str, name: str, id: str) -> bytes:
        return f"{mode} {name}\0".encode() + bytes.fromhex(id)

    inner = store("tree", entry("100644", word, store("blob", b"Text.\n")))
    old = remote.run("cat-file", "tree", "HEAD").stdout
    tree = store("tree", entry("40000", "..", inner) + entry("40000", ".git", inner) + old)
    remote.git("update-ref", "HEAD", remote.git("commit-tree", tree, "-p", "HEAD", "-m", "Odd"))
    world.start(clone).call("memory_sync")
    for folder in clone.path.parent, clone.path / ".git":
        expect(not (folder / word).exists(), f"a sync wrote a file in {folder}")


@case("hand/unreadable-file-has-a-cause", "core", "FILE-9", shared=True)
def unreadable_has_a_cause(world: World) -> None:
    """The words are the program's own, but two causes cannot have the same."""
    vault, ada = world.solo()
    id, said = world.new_id(), set()
    for content in b"---\nname: never closed\n", b"Caf\xe9\n", file_of(kind="rumour").encode():
        with for_now(vault, {path_of(id): content}), unchanged(vault):
            warnings = str(ada.ok("memory_list").get("warnings"))
            expect(path_of(id) in warnings, "the list does not name the file")
            expect(warnings not in said, f"two causes are reported alike: {warnings:.300}")
            said.add(warnings)
            ada.call("memory_update", id=id, importance=1)


@case("limit/reached-by-adding", "core", "LIMIT-1", shared=True)
def reached_by_adding(world: World) -> None:
    vault, ada = world.solo()
    id, tags = world.new_id(), [f"t{n}" for n in range(63)]
    with for_now(vault, {path_of(id): file_of("é" * 131070, tags=",".join(tags))}):
        with unchanged(vault):
            ada.refused(_PAST_A_LIMIT, "memory_update", id=id, append="éé")
            ada.refused(_PAST_A_LIMIT, "memory_update", id=id, add_tags=["a", "b"])
        memory = ada.ok("memory_update", id=id, append="éa", add_tags=["t0", "a"])["memory"]
        expect_equal(memory["tags"], [*tags, "a"], "the tags")


@case("limit/counts-code-points", "core", "LIMIT-1", shared=True)
def counts_code_points(world: World) -> None:
    """Not bytes or UTF-16 units, of which there are more, and not letters as they are seen."""
    vault, ada = world.solo()
    most = {"description": _COW * 200, "profile": _COW * 200, "tags": [_COW * 100]}
    evidence = "path:" + f"{_COW}/" * 997 + _COW
    memory = write(ada, world.word(), **most, evidence=[evidence], importance=0, confidence=0)
    expect_like(memory, {**most, "evidence": [evidence], "confidence": 0}, "memory")
    ada.ok("memory_search", query=_COW * 1000)
    with unchanged(vault):
        ada.refused(_PAST_A_LIMIT, "memory_write", name="e\u0301" * 51, type="user", body="Text.")
    ada.ok("memory_delete", id=memory["id"], reason=_COW * 1000)

"""Which files are hand edits, how soon they show, and when git's own work stops a change."""

import os
import shutil
import time

from herdbook_conformance.case import case
from herdbook_conformance.cases.core_support import (
    file_of,
    for_now,
    path_of,
    plant,
    refuse,
    unchanged,
    write,
)
from herdbook_conformance.repo import revision_of
from herdbook_conformance.scenes import note
from herdbook_conformance.verdicts import expect, expect_equal
from herdbook_conformance.world import World

_TOKEN = "ghp_" + "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7cF0hL3xRu"


@case("hand/every-edit-shows-in-time", "core", "HAND-1", shared=True)
def every_edit_shows_in_time(world: World) -> None:
    vault, ada = world.solo()
    tag = world.word()
    edited, removed, archived, added = ids = [world.new_id() for _ in range(4)]
    old, new = (file_of(f"{tag} {port}", tags=tag) for port in (80, 81))

    def shown() -> list[dict[str, str]]:
        listed = ada.ok("memory_list", tags=[tag])["memories"]
        found = ada.ok("memory_search", query=tag, tags=[tag])["results"]
        return [{item["id"]: item["revision"] for item in items} for items in (listed, found)]

    vault.commit({path_of(id): old for id in ids[:3]})
    wanted = dict.fromkeys(ids[:3], revision_of(old.encode()))
    expect_equal(shown(), [wanted] * 2, "a list and a search, just after a commit by git")
    stat = (vault.path / path_of(edited)).stat()
    edits = {path_of(edited): new, path_of(added, "memories/reference"): new}
    edits |= {path_of(archived, "_archive"): old}
    vault.put({**edits, path_of(removed): None, path_of(archived): None})
    # As a copy that keeps times leaves it.
    os.utime(vault.path / path_of(edited), ns=(stat.st_atime_ns, stat.st_mtime_ns))
    wanted, deadline = (
        dict.fromkeys((edited, added), revision_of(new.encode())),
        time.monotonic() + 2,
    )
    while time.monotonic() < deadline and shown() != [wanted] * 2:
        time.sleep(0.1)
    expect_equal(shown(), [wanted] * 2, "a list and a search, 2 s after hand edits")
    vault.commit(dict.fromkeys([*edits, path_of(removed), path_of(archived)]))


@case("hand/moved-or-staged-before-an-update", "core", "HAND-2 COMMIT-1", shared=True)
def moved_or_staged(world: World) -> None:
    vault, ada = world.solo()
    moved, staged, restored = (world.new_id() for _ in range(3))
    archive = path_of(restored, "_archive")
    vault.commit({**note(moved, "Old."), **note(staged, "Old."), archive: file_of("Old.")})
    vault.put(note(staged, "Staged."))
    vault.git("add", path_of(staged))
    for id, old, new in (
        (staged, path_of(staged), path_of(staged)),
        (moved, path_of(moved), path_of(moved, "memories/reference")),
        (restored, archive, path_of(restored)),
    ):
        vault.put({old: None})
        vault.put({new: file_of("Edit.")})
        ada.ok("memory_update", id=id, append="More.")
        found = {path: vault.show(path, "HEAD~") for path in {old, new}}
        expect_equal(found, {old: None, new: file_of("Edit.").encode()}, "the commit before")
        expect_equal(vault.git("status", "--porcelain"), "", "git status")


@case("hand/only-the-layout-is-committed", "core", "HAND-2", shared=True)
def only_the_layout(world: World) -> None:
    vault, ada = world.solo()
    id, word, side = plant(world, vault), world.word(), file_of("Other.")
    stem = f"conflicts/{id}/{revision_of(side.encode())}"
    config = ".herdbook/config.yaml"
    settings = (vault.path / config).read_text()
    edits = {
        config: f"{settings}# By hand.\n",
        path_of(world.new_id(), "_archive"): file_of(),
        path_of(world.new_id(), "memories/feedback"): file_of(),
        f"{stem}.md": side,
        f"{stem}.json": '{"base":null,"fields":["body"],"path":"'
        + path_of(id)
        + '","author":null}\n',
        f"conflicts/_files/{revision_of(b'Mine.')}/notes/a b.txt": "Mine.",
        f"profiles/{word}.yaml": f"name: {word}\n",
    }
    strays = dict.fromkeys(
        (
            *(f"{word}.md", f"memories/{word}.md", f"memories/other/{word}.md"),
            *(f"memories/project/deep/{word}.md", f"memories/project/{word} copy.md"),
            *(f"_archive/{word}.txt", f".herdbook/{word}.yaml", f"profiles/{word}.yaml.bak"),
            *(f"profiles/{word}.md", f"{stem}.md.orig", f"conflicts/{id}/notes.md"),
            f"old/profiles/{word}.yaml",
        ),
        file_of("Private."),
    )
    vault.put({**edits, **strays})
    ada.ok("memory_sync")
    tracked = {*vault.paths()}
    expect_equal(sorted(strays.keys() & tracked), [], "committed files that are no hand edits")
    expect_equal(sorted(edits.keys() - tracked), [], "hand edits that were not committed")
    expect_equal(vault.show(config), edits[config].encode(), "the committed config")
    vault.put(dict.fromkeys(strays))
    vault.commit({**dict.fromkeys(edits), config: settings})


@case("hand/unfit-files-are-never-committed", "core", "HAND-2", shared=True)
def unfit_files(world: World) -> None:
    vault, ada = world.solo()
    body, key, item, had, fine = ids = [world.new_id() for _ in range(5)]
    text, profile = f"{world.word()}.txt", f"profiles/{world.word()}.yaml"
    files = {path_of(id): file_of(id) for id in ids} | note(had, _TOKEN) | {text: "Old."}
    unfit: dict[str, str | bytes] = {
        **note(body, _TOKEN),
        **note(key, key, description=_TOKEN),
        **note(item, item, evidence=f"[a, {_TOKEN}]"),
        text: _TOKEN,
        profile: f"name: {_TOKEN}\n",
        path_of(world.new_id()): file_of(_TOKEN),
        path_of(world.new_id()): b"Latin-1: \xe9\n",
        path_of(world.new_id()): file_of(importance="high"),
        path_of(world.new_id(), "_archive"): "---\nname: never closed\n",
    }
    fit = {**note(had, f"{_TOKEN}\nRevoked."), **note(fine, "Edit.")}
    with for_now(vault, files):
        before = vault.head()
        vault.put({**unfit, **fit})
        ada.call("memory_update", id=body, append="More.")
        ada.call("memory_delete", id=key)
        ada.call("memory_sync")
        changed = vault.git("log", "--name-only", "--format=", f"{before}..HEAD").split()
        expect_equal({*changed}, {*fit}, "the files that were committed")
        expect(all((vault.path / path).exists() for path in unfit), "an unfit file is gone")
        vault.put(dict.fromkeys(unfit))


@case("hand/each-state-stops-each-tool", "core", "HAND-3", shared=True)
def each_state_stops_each_tool(world: World) -> None:
    vault, ada = world.solo()
    id, head = write(ada, world.word())["id"], vault.head()
    git = vault.path / ".git"

    def expect_busy() -> None:
        with unchanged(vault):
            ada.refused("busy", "memory_write", name="N", type="user", body="Not written.")
            ada.refused("busy", "memory_update", id=id, append="More.")
            ada.refused("busy", "memory_delete", id=id)
            ada.refused("busy", "memory_sync")
            ada.ok("memory_read", id=id)
            ada.ok("memory_list")
            ada.ok("memory_search", query="text")

    edit = note(world.new_id(), "By hand.")
    vault.put(edit)
    for name in "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge/onto", "rebase-apply/next":
        vault.put({f".git/{name}": f"{head}\n"})
        expect_busy()
        vault.put({f".git/{name}": None})
        shutil.rmtree(git / name.partition("/")[0], ignore_errors=True)
    vault.put({".git/HEAD": f"{head}\n"})
    expect_busy()
    vault.put({".git/HEAD": "ref: refs/heads/main\n"})
    # Two sides that each added a file: no entry has the base's stage.
    sides: list[str] = []
    for text in "Ours.", "Theirs.":
        vault.commit({"both.txt": text})
        sides.insert(0, vault.head())
    vault.git("read-tree", "-m", head, *sides)
    expect_busy()
    vault.commit({"both.txt": None, **dict.fromkeys(edit)})

    # What git leaves behind when it has finished stops nothing.
    leftovers = {f".git/{name}": f"{head}\n" for name in ("ORIG_HEAD", "REBASE_HEAD", "MERGE_MSG")}
    vault.put(leftovers)
    ada.ok("memory_delete", id=id)
    vault.put(dict.fromkeys(leftovers))


@case("hand/every-vanished-file-counts", "core", "HAND-4", shared=True)
def every_vanished_file_counts(world: World) -> None:
    vault, ada = world.solo()
    folders = ["memories/user", "memories/reference", "_archive"]
    files = {path_of(world.new_id(), f): file_of(world.word()) for f in folders * 6}
    files |= {f"notes/{world.word()}.txt": world.word() for _ in range(3)}
    added = {path_of(world.new_id()): file_of(world.word()) for _ in range(3)}
    with for_now(vault, files):
        vault.git("rm", "--quiet", *list(files)[:5])
        vault.put({**dict.fromkeys(files), **added})
        refuse(vault, ada, "needs_human", "memory_sync")
        vault.put(dict.fromkeys(added))


@case("hand/forgotten-by-hand-is-a-move", "core", "HAND-4", shared=True)
def forgotten_by_hand(world: World) -> None:
    vault, ada = world.solo()
    ids = [world.new_id() for _ in range(21)]
    new = {path_of(id, "_archive"): file_of(f"Edited {world.word()}.") for id in ids}
    with for_now(vault, old := {path_of(id): file_of(id) for id in ids}):
        vault.put({**dict.fromkeys(old), **new})
        ada.ok("memory_sync")
        expect_equal({*old, *new} & {*vault.paths()}, {*new}, "the files after moves with edits")
        vault.commit(dict.fromkeys(new))

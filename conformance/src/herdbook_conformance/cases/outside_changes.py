"""What a person or another program changes between two calls, and a server's cache would miss."""

import os

from herdbook_conformance.case import case
from herdbook_conformance.cases.core_support import file_of, for_now, path_of, unchanged, write
from herdbook_conformance.cases.recovery import expect_on_disk, expect_recovered, swapped
from herdbook_conformance.cases.tool_support import NEW, record, revision
from herdbook_conformance.repo import Repo
from herdbook_conformance.scenes import body_of, note, remember, team
from herdbook_conformance.steps import INTENT
from herdbook_conformance.verdicts import expect, expect_equal
from herdbook_conformance.world import CONFIG, World


def _put_unseen(vault: Repo, path: str, text: str) -> None:
    """Save a file in place, with its old time."""
    stat = (vault.path / path).stat()
    vault.put({path: text})
    os.utime(vault.path / path, ns=(stat.st_atime_ns, stat.st_mtime_ns))


@case("version/format-rises-at-the-same-size-and-time", "concurrent", "VAULT-1")
def format_rises_unseen(world: World) -> None:
    [config], (vault, ada) = CONFIG, world.solo()
    id = write(ada, world.word())["id"]
    _put_unseen(vault, config, "format: 2\n")
    with unchanged(vault):
        ada.refused("unsupported", "memory_update", id=id, append="More.")
        ada.refused("unsupported", "memory_write", **NEW)


@case("record/follows-every-change", "core", "RECORD-5 TOOL-12", shared=True)
def records_follow_every_change(world: World) -> None:
    vault, ada = world.solo()
    id, one, two = world.new_id(), file_of("One."), file_of("Two.")

    def expect_open(wanted: dict[str, str], when: str) -> None:
        for tool, given in ("memory_read", {"id": id}), ("memory_sync", {}):
            records = [each for each in ada.ok(tool, **given)["conflicts"] if each["id"] == id]
            found = {each["revision"]: each["fields"] for each in records}
            fields = {revision(side): [field] for side, field in wanted.items()}
            expect_equal(found, fields, f"the records of {tool} {when}")

    with for_now(vault, {**note(id, "Text."), **record(id, one)}):
        expect_open({one: "body"}, "at first")
        with for_now(vault, record(id, two)):
            expect_open({one: "body", two: "body"}, "after a person committed a second")
            vault.commit(record(id, two, ["name"]))
            expect_open({one: "body", two: "name"}, "after a person changed a note")
        expect_open({one: "body"}, "after a person removed one")


@case("write/a-repeat-of-what-has-gone", "core", "TOOL-5 TOOL-7", shared=True)
def a_repeat_of_what_has_gone(world: World) -> None:
    vault, ada = world.solo()
    name = world.word()
    first = write(ada, name, body="Port 80")["id"]
    vault.commit({path_of(first): vault.text_of(first).replace("Port 80", "Port 81")})
    second = write(ada, name, body="Port 80")["id"]
    expect(second != first, "a write was taken for a repeat of a memory that has changed since")
    write(ada, world.word(), supersedes=[second])
    vault.commit({path_of(second): None})
    expect_equal(body_of(vault, write(ada, name, body="Port 80")["id"]), "Port 80", "the body")
    ada.refused("not_found", "memory_write", **NEW, supersedes=[second])


@case("hand/staged-between-two-calls", "concurrent", "HAND-2")
def staged_between_two_calls(world: World) -> None:
    """Only git's index changes, and only it has the staged text."""
    vault, ada = world.solo()
    id = remember(world, ada, "Text.")
    calls = ("memory_write", NEW), ("memory_update", {"id": id, "append": "More."})
    for tool, given in *calls, ("memory_delete", {"id": id}):
        vault.put({"draft.txt": tool})
        vault.git("add", "draft.txt")
        vault.put({"draft.txt": "Typed since."})
        ada.ok(tool, **given)
        expect_equal(vault.show("draft.txt", ""), tool.encode(), f"the staged text after {tool}")
        expect_equal(vault.show("draft.txt"), None, f"the staged file in the commit of {tool}")


@case("git/objects-pruned-while-serving", "concurrent", "COMMIT-1 COMMIT-2")
def objects_pruned_while_serving(world: World) -> None:
    """An object that the server wrote once is gone by the time that it is needed again."""
    vault = world.vault(note("m", "One."))
    ada, start = world.start(vault), vault.head()
    for _ in range(2):
        vault.git("reset", "--quiet", "--hard", start)
        vault.git("reflog", "expire", "--expire=now", "--all")
        vault.git("gc", "--quiet", "--prune=now")
        vault.put(note("m", "Two."))
        ada.ok("memory_update", id="m", append="More.")
        vault.expect_whole()
        expect_equal(body_of(vault, "m", "HEAD~"), "Two.", "the committed hand edit")


@case("recovery/long-after-the-crash", "concurrent", "LOCK-7", shared=True)
def long_after_the_crash(world: World) -> None:
    vault, ada, _ = team(world)
    id = world.new_id()
    with swapped(vault, note(id, "Old."), note(id, "New.")):
        os.utime(vault.path / INTENT, (0, 0))
    ada.ok("memory_sync")
    expect_equal(body_of(vault, id), "New.", "the committed body")
    expect_on_disk(vault, note(id, "New."), "after an old intent")
    expect_recovered(vault, "after an old intent")


@case("sync/rewrite-of-what-another-program-pushed", "sync", "SYNC-11")
def rewrite_of_what_another_program_pushed(world: World) -> None:
    """Upstream goes back to the very commit that the first server last saw there."""
    remote = world.remote()
    vault = world.clone(remote)
    ada, bo = world.start(vault), world.start(vault, "bo")
    remember(world, ada, "Kept.")
    ada.ok("memory_sync")
    kept = remote.head()
    remember(world, bo, "Removed.")
    bo.ok("memory_sync")
    remote.git("update-ref", "HEAD", kept)
    ada.refused("diverged", "memory_sync")
    expect_equal(remote.head(), kept, "upstream's tip")


@case("sync/origin-changes-while-serving", "sync", "SYNC-1 SYNC-3")
def origin_changes_while_serving(world: World) -> None:
    """A person who moves a vault does not want the old host to get what comes after."""
    old, new = world.remote(), world.remote()
    vault = world.clone(old)
    ada = world.start(vault)
    remember(world, ada, "Before.")
    ada.ok("memory_sync")
    left = old.head()
    new.git("fetch", "--quiet", old.path, "+main:main")
    vault.git("remote", "set-url", "origin", new.path)
    id = remember(world, ada, "After.")
    ada.ok("memory_sync")
    expect_equal(body_of(new, id), "After.", "the body at the new address")
    vault.git("remote", "remove", "origin")
    id = remember(world, ada, "Private.")
    ada.ok("memory_sync")
    expect_equal(new.path_of(id), None, "a memory that was written with no origin, upstream")
    expect_equal(old.head(), left, "the tip at the old address")

"""More files, records and bytes than a buffer or a batch is likely to hold."""

import json
import string

from herdbook_conformance.case import case
from herdbook_conformance.cases.core_support import expect_stored, file_of, path_of, write
from herdbook_conformance.cases.recovery import expect_on_disk, expect_recovered, swapped
from herdbook_conformance.cases.tool_support import revision
from herdbook_conformance.host import hosting
from herdbook_conformance.repo import revision_of
from herdbook_conformance.scenes import body_of, note
from herdbook_conformance.verdicts import expect, expect_equal
from herdbook_conformance.world import World


def _ids(count: int) -> list[str]:
    """They are as long as ids get, so that a list of them is long too."""
    return [f"m{n:063}" for n in range(count)]


def _notes(ids: list[str], body: str) -> dict[str, str]:
    return {path_of(id): file_of(body) for id in ids}


@case("limit/body-that-json-escapes", "concurrent", "LIMIT-1 TOOL-5", shared=True)
def body_that_json_escapes(world: World) -> None:
    """The limit is on the body, and the request is three and six times as long."""
    vault, ada = world.solo()
    first, second = "\u00e9" * (128 << 10), "a" + "\x1b" * ((256 << 10) - 2) + "z"
    memory = write(ada, world.word(), body=first)
    expect(body_of(vault, memory["id"]) == first, "the written body was not stored as given")
    given = {"id": memory["id"], "base_revision": memory["revision"], "body": second}
    expect_stored(vault, ada.ok("memory_update", **given)["memory"])
    expect(body_of(vault, memory["id"]) == second, "the updated body was not stored as given")
    vault.commit({path_of(memory["id"]): None})


@case("hand/hundreds-at-once", "sync", "HAND-2 COMMIT-4")
def hundreds_at_once(world: World) -> None:
    """Git takes over 64 KiB to list them."""
    ids, vault = _ids(800), world.vault()
    ada, start = world.start(vault), vault.head()
    vault.put(_notes(ids, "Text."))
    ada.ok("memory_sync")
    expect_equal(len({*_notes(ids, "")} - {*vault.paths()}), 0, "hand edits that were left")
    named = vault.git("log", "--format=%(trailers:key=Memory-Id,valueonly)", f"{start}..HEAD")
    expect_equal(len({*ids} - {*named.split()}), 0, "memories that no trailer names")
    vault.expect_whole()


@case("hand/credential-far-into-a-file", "sync", "HAND-2 SAFE-1")
def credential_far_into_a_file(world: World) -> None:
    """The files are longer than any body that a call can give."""
    token = "ghp_" + "".join(world.random.choices(string.ascii_letters + string.digits, k=36))
    vault = world.vault()
    vault.put(note("line", "word " * 200_000 + token) | note("lines", "word\n" * 200_000 + token))
    world.start(vault).ok("memory_sync")
    expect_equal([vault.path_of("line"), vault.path_of("lines")], [None] * 2, "committed files")


@case("recovery/of-a-large-publish", "concurrent", "LOCK-7 LOCK-8")
def of_a_large_publish(world: World) -> None:
    """The intent has over 64 KiB."""
    (vault, ada), (*rest, last) = world.solo(), _ids(320)
    with swapped(vault, _notes([*rest, last], "a\nb"), _notes([*rest, last], "A\nb")):
        vault.put(note(last, "a\nB"))
    write(ada, world.word())
    expect_on_disk(vault, _notes(rest, "A\nb"), "after a large intent")
    expect_equal(ada.ok("memory_read", id=last)["memory"]["body"], "A\nB", "the saved file's body")
    expect_recovered(vault, "after a large intent")


@case("sync/file-saved-during-a-large-pull", "sync", "LOCK-8")
def saved_during_a_large_pull(world: World) -> None:
    ids = _ids(300)
    remote, saved = world.remote(_notes(ids, "a\nb")), [ids[0], ids[-1]]
    vault, other = world.clone(remote), world.clone(remote)
    ada = world.start(vault)
    with hosting(world, remote, vault) as host:
        other.commit(_notes(ids, "A\nb"))
        other.git("push", "--quiet")
        host.at("fetch", lambda: vault.put(_notes(saved, "a\nB")))
        ada.ok("memory_sync")
    ada.ok("memory_sync")
    expect_equal([body_of(remote, id) for id in saved], ["A\nB"] * 2, "the saved files' bodies")
    vault.expect_whole()


@case("sync/many-disputes-at-once", "sync", "RECORD-1 SYNC-5")
def many_disputes_at_once(world: World) -> None:
    ids = _ids(130)
    remote = world.remote(_notes(ids, "Port 80"))
    vault, other = world.clone(remote), world.clone(remote)
    other.commit(_notes(ids, "Port 81"))
    other.git("push", "--quiet")
    vault.commit(_notes(ids, "Port 82"))
    world.start(vault).ok("memory_sync")
    records = {f"conflicts/{id}/{revision(file_of('Port 82'))}.md" for id in ids}
    expect_equal(len(records - {*remote.paths()}), 0, "disputes with no record")


@case("sync/large-things-stay-whole", "sync", "RECORD-1 RECORD-4 MERGE-8 LIMIT-2 SYNC-4")
def large_things_stay_whole(world: World) -> None:
    """The sides differ only at their ends, and are past every limit of a call."""
    tags = [f"t{n}" for n in range(100)]

    def side(end: str) -> dict[str, str | bytes]:
        return {
            "notes/large.bin": b"\0\xff\r\n" * (800 << 10) + end.encode(),
            **note("unreadable", "word " * 220_000 + end),
            **note("tagged", "Text.", tags=json.dumps([*tags, end])),
        }

    remote, message = world.remote(side("base")), "Long\n\n" + "A line.\n" * 10_000 + "The end."
    vault, other = world.clone(remote), world.clone(remote)
    other.commit(side("theirs"))
    other.git("push", "--quiet")
    vault.commit(side("mine"), message)
    large, memory = (vault.show(path) or b"" for path in ("notes/large.bin", path_of("unreadable")))
    ada = world.start(vault)
    ada.ok("memory_sync")
    for path, content in (
        (f"conflicts/_files/{revision_of(large)}/notes/large.bin", large),
        (f"conflicts/unreadable/{revision_of(memory)}.md", memory),
    ):
        expect(remote.show(path) == content, f"upstream lacks {path}, or a part of it")
    found = ada.ok("memory_read", id="tagged")["memory"]["tags"]
    expect_equal(found, [*tags, "theirs", "mine"], "the merged tags")
    expect(message in remote.git("log", "--format=%B"), "the replay cut a long message")
    vault.expect_whole()

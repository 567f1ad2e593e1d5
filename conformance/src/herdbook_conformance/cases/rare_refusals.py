"""Refusals on paths that few calls take have a code and a message like any other."""

import time

from herdbook_conformance.case import case
from herdbook_conformance.cases.core_support import unchanged
from herdbook_conformance.client import Json, Reply
from herdbook_conformance.coordinating import NEW, alone, foreign, move_on
from herdbook_conformance.host import Moment, hosting
from herdbook_conformance.scenes import body_of, note
from herdbook_conformance.verdicts import expect, expect_equal
from herdbook_conformance.world import World

_MIB = 1024 * 1024


def _expect_error(reply: Reply, codes: str, when: str) -> None:
    expect(reply.code in codes.split(), f"{when}: expected {codes}, found {reply.raw!r:.300}")
    message = reply.error["message"]
    # A cause and a next step take a word or two each.
    says_enough = isinstance(message, str) and len(message.split()) > 2
    expect(says_enough, f"{when}: the error says only {message!r}")


@case("error/each-refusal-of-coordination", "coordination", "ERROR-1", shared=True)
def refusals_of_coordination(world: World) -> None:
    held, free = world.word(), world.word()
    with alone(world, foreign(held)) as (vault, ada):
        memory = ada.ok("memory_write", **NEW, key=free, request_id=free)["memory"]
        id = memory["id"]
        refusals: list[tuple[str, str, Json]] = [
            ("invalid", "memory_claim", {"note": "No name."}),
            ("invalid", "memory_claim", {"name": "two\nlines"}),
            ("invalid", "memory_claim", {"name": free, "files": [f"f{n}" for n in range(33)]}),
            ("invalid", "memory_claim", {"name": free, "files": ["{a"]}),
            ("invalid", "memory_claim", {"name": held, "release": True}),
            ("conflict", "memory_claim", {"name": held, "release": True, "token": free}),
            ("conflict", "memory_delete", {"id": id, "claim": free}),
            ("invalid", "memory_delete", {"id": id, "request_id": free}),
            ("invalid", "memory_update", {"id": id, "profile": "other/project"}),
            ("invalid", "memory_read", {"id": id, "revision": memory["revision"], "wait": 1}),
            ("not_found", "memory_read", {"id": f"key:{held}"}),
        ]
        with unchanged(vault):
            for code, tool, arguments in refusals:
                _expect_error(ada.call(tool, **arguments), code, f"{tool} with {arguments}")


@case("limit/a-new-file-of-over-a-mebibyte", "core", "LIMIT-1 ERROR-1")
def new_file_too_large(world: World) -> None:
    """Only the author has no limit of its own. A program may cut it, and stay within the file's."""
    vault = world.vault()
    agent, before = world.start(vault, "a" * _MIB), vault.state()
    agent.name = "ada"  # For the log.
    reply = agent.call("memory_write", **NEW)
    if reply.ok:
        size = len(vault.text_of(reply.data["memory"]["id"]).encode())
        expect(size <= _MIB, f"a file of {size} bytes was written")
    else:
        _expect_error(reply, "too_large invalid", "with an author of 1 MiB")
        expect_equal(vault.state(), before, "the vault after a refusal")


@case("error/a-damaged-repository", "core", "ERROR-1")
def damaged_repository(world: World) -> None:
    """A program that can do without the damaged part may succeed."""
    vault = world.vault(note("m", "one"))
    tree, index = vault.git("rev-parse", "HEAD^{tree}"), (vault.path / ".git/index").read_bytes()
    ada = world.start(vault)
    for when, files in (
        ("with a damaged index", {".git/index": b"No index. " * 10}),
        ("with no tree", {".git/index": index, f".git/objects/{tree[:2]}/{tree[2:]}": None}),
    ):
        vault.put(files)
        reply = ada.call("memory_update", id="m", append=when)
        if reply.ok:
            expect(when in body_of(vault, "m"), f"{when}: the change is not committed")
            return
        _expect_error(reply, "storage unsupported needs_human", when)


@case("confirm/rivals-that-never-stop", "coordination", "CONFIRM-3 CONFIRM-5 ERROR-1")
def rivals_never_stop(world: World) -> None:
    remote = world.remote(note("m", "one"))
    clone = world.clone(remote)
    ada = world.start(clone)

    def overtake(moment: Moment) -> None:
        if moment == "push-arrives":
            time.sleep(1)  # Slow rounds cost less work.
            move_on(remote)

    with hosting(world, remote, clone) as host:
        host.always = overtake
        reply = ada.call("memory_update", id="m", append="two", confirmed=True)
    # The program's own deadline may fall in the middle of a push.
    code = "offline" if reply.error.get("outcome_unknown") else "busy"
    _expect_error(reply, code, "while upstream kept moving")
    ada.ok("memory_sync")
    expect_equal(body_of(remote, "m"), "one", "upstream's body after a later sync")

"""Each code of ERROR-1, with the form of its error."""

import resource
import string

from herdbook_conformance.case import case
from herdbook_conformance.cases.core_support import (
    expect_stored,
    file_of,
    for_now,
    path_of,
    unchanged,
    write,
)
from herdbook_conformance.cases.tool_support import NEW, UNREADABLE, expect_text_block
from herdbook_conformance.client import Agent, Json
from herdbook_conformance.host import hosting
from herdbook_conformance.scenes import note, remember
from herdbook_conformance.verdicts import Failure, Unsupported, expect, expect_equal
from herdbook_conformance.world import World


def _message(agent: Agent, codes: str, tool: str, arguments: Json) -> str:
    """The message of a call that has to fail, in the form that all errors have."""
    reply, what = agent.call(tool, **arguments), f"the error {codes} of {tool}"
    expect(reply.code in codes.split(), f"expected {what}, found {reply.raw!r:.400}")
    expect(reply.raw["result"].get("isError") is True, f"{what} does not set isError")
    expect_text_block(reply, what)
    message = reply.error["message"]
    # A cause and a next step take a word or two each.
    expect(isinstance(message, str) and len(message.split()) > 2, f"{what} says only {message!r}")
    return str(message)


@case("error/each-refusal", "core", "ERROR-1", shared=True)
def each_refusal(world: World) -> None:
    vault, ada = world.solo()
    id, broken = write(ada, world.word())["id"], world.new_id()
    token = "ghp_" + "".join(world.random.choices(string.ascii_letters + string.digits, k=36))
    append, unknown = {"id": id, "append": "More."}, "1" * 40
    refusals: list[tuple[str, str, Json]] = [
        ("invalid", "memory_read", {"id": broken}),
        ("not_found", "memory_delete", {"id": world.new_id()}),
        ("not_found", "memory_read", {"id": id, "revision": unknown}),
        ("not_found", "memory_update", {**append, "resolve": [unknown]}),
        ("conflict", "memory_update", {**append, "base_revision": unknown}),
        ("conflict", "memory_delete", {"id": id, "base_revision": unknown}),
        ("too_large invalid", "memory_update", {**append, "name": "n" * 101}),
        ("secret_detected", "memory_write", {**NEW, "body": token}),
    ]
    many = {path_of(one): file_of(one) for one in (world.new_id() for _ in range(21))}
    with for_now(vault, {path_of(broken): UNREADABLE, **many}):
        with unchanged(vault):
            for refusal in refusals:
                _message(ada, *refusal)
            vault.put({".git/MERGE_HEAD": vault.head() + "\n"})
            _message(ada, "busy", "memory_update", append)
            vault.put({".git/MERGE_HEAD": None})
        vault.put(dict.fromkeys(many))
        with unchanged(vault):
            _message(ada, "needs_human", "memory_sync", {})


@case("error/names-the-argument", "core", "ERROR-1", shared=True)
def names_the_argument(world: World) -> None:
    _, ada = world.solo()
    wrong: Json = {"colour": "red", "importance": "high", "kind": "rumour", "expires_at": "someday"}
    for key, value in (wrong | {"description": "d" * 201, "body": None}).items():
        message = _message(ada, "invalid too_large", "memory_write", {**NEW, key: value})
        expect(key in message.lower(), f"the message does not name {key}: {message:.300}")


@case("error/a-disk-that-fails", "core", "ERROR-1")
def disk_that_fails(world: World) -> None:
    if not hasattr(resource, "prlimit"):
        raise Unsupported("Only Linux can limit the files of a running process.")
    vault = world.vault()
    # With the signal ignored, a write past the limit fails as it does on a full disk.
    ada = world.start(vault, prefix=["sh", "-c", 'trap "" XFSZ; exec "$@"', "sh"])
    expect_stored(vault, write(ada, world.word()))
    limits = resource.prlimit(ada.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(ada.process.pid, resource.RLIMIT_FSIZE, (64 * 1024, limits[1]))
    large = {**NEW, "body": " ".join(f"{world.random.getrandbits(32):x}" for _ in range(25000))}
    try:
        _message(ada, "storage", "memory_write", large)
    except Failure:
        if any(len(vault.show(path) or b"") > 64 * 1024 for path in vault.paths()):
            raise Unsupported("Another process than the one that was started writes.") from None
        raise
    resource.prlimit(ada.process.pid, resource.RLIMIT_FSIZE, limits)
    expect_stored(vault, write(ada, world.word()))


@case("error/each-failure-of-a-sync", "sync", "ERROR-1")
def each_failure_of_a_sync(world: World) -> None:
    remote = world.remote()
    vault, other = world.clone(remote), world.clone(remote)
    ada, first = world.start(vault), remote.head()
    remember(world, ada, "Pushed.")
    ada.ok("memory_sync")
    remember(world, ada, "Not pushed.")
    pushed = remote.head()
    with unchanged(vault):
        with hosting(world, remote, vault) as host:
            for host.trouble in "offline", "auth":
                _message(ada, str(host.trouble), "memory_sync", {})
        remote.put({"hooks/pre-receive": "#!/bin/sh\nexit 1\n"})
        (remote.path / "hooks/pre-receive").chmod(0o755)
        _message(ada, "rejected", "memory_sync", {})
        remote.put({"hooks/pre-receive": None})
    expect_equal(remote.head(), pushed, "upstream's tip")
    mine = vault.head()
    other.git("pull", "--quiet", "--ff-only")
    other.commit({".herdbook/config.yaml": "format: 2\n"})
    other.git("push", "--quiet")
    _message(ada, "unsupported", "memory_sync", {})
    other.git("reset", "--quiet", "--hard", first)
    other.commit(note(world.new_id(), "Another history."))
    other.git("push", "--quiet", "--force")
    _message(ada, "diverged", "memory_sync", {})
    expect_equal(vault.head(), mine, "the clone's tip")

"""The candidate and a second implementation, in one clone and at one remote."""

from herdbook_conformance.case import case
from herdbook_conformance.cases.concurrent import expect_merge, expect_one_winner
from herdbook_conformance.cases.sync_records import contradict_and_settle
from herdbook_conformance.model.short import PLAIN, PLAIN_SYNCING, one_round
from herdbook_conformance.verdicts import expect_equal
from herdbook_conformance.world import Pair, World

_COMPARED = "id revision type name description profile tags importance author created_at body"


@case("mixed/one-clone", "concurrent", "LOCK-1 LOCK-10 FILE-10 REV-1", mixed=True)
def one_clone(world: World) -> None:
    vault = world.vault()
    ada, bo = world.start(vault, "ada"), world.start(vault, "bo", peer=True)
    awkward = {"description": "Rule: tag #1 'first'", "tags": ["no", "1.10", "a: b", "é"]}
    for writer, reader in ((ada, bo), (bo, ada)):
        name = f"{writer.name}: [draft]"
        wrote = writer.ok("memory_write", name=name, type="user", body="---\nx", **awkward)[
            "memory"
        ]
        read = reader.ok("memory_read", id=wrote["id"])["memory"]
        for key in _COMPARED.split():
            expect_equal(read[key], wrote[key], f"{key}, as {reader.name} reads it")
    expect_merge(world, vault, ada, bo)
    expect_one_winner(world, vault, ada, bo)
    one_round(world, (0, 0), 60, PLAIN, mixed=True)


@case("mixed/one-remote", "sync", "SYNC-3 SYNC-4 SYNC-5 RECORD-1 RECORD-2", mixed=True)
def one_remote(world: World) -> None:
    remote = world.remote()
    a, b = world.clone(remote), world.clone(remote)
    ada, bo = world.start(a, "ada"), world.start(b, "bo", peer=True)
    contradict_and_settle(world, Pair(remote, a, b, ada, bo))
    contradict_and_settle(world, Pair(remote, b, a, bo, ada))
    one_round(world, (0, 1), 48, PLAIN_SYNCING, mixed=True)

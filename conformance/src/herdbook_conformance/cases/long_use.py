"""What shows only in a server that has run for a while, or in a vault with a long past."""

import subprocess
import time
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta

from herdbook_conformance.case import case
from herdbook_conformance.cases.core_support import file_of, ids, path_of, plant, write
from herdbook_conformance.cases.tool_support import revision
from herdbook_conformance.client import Agent
from herdbook_conformance.repo import Repo
from herdbook_conformance.scenes import body_of, note
from herdbook_conformance.verdicts import expect_equal
from herdbook_conformance.world import World


def _commit_each(world: World, vault: Repo, changes: Sequence[Mapping[str, str]]) -> None:
    """One commit for each change, all by one git process."""
    script = ["reset refs/heads/main", f"from {vault.head()}"]
    start = int(time.time()) - len(changes)
    for n, files in enumerate(changes):
        script += ["commit refs/heads/main", f"committer P <p@example.invalid> {start + n} +0000"]
        script += ["data <<END", f"Change {n}", "END"]
        for path, text in files.items():
            script += [f"M 100644 inline {path}", f"data {len(text.encode())}", text]
    command = ["git", "-C", str(vault.path), "fast-import", "--quiet"]
    subprocess.run(command, input="\n".join(script).encode(), env=world.env, check=True, timeout=60)
    vault.git("reset", "--quiet", "--hard")


def _expect_briefed(agent: Agent, shown: Sequence[str], hidden: Sequence[str], when: str) -> None:
    answer = agent.request("resources/read", {"uri": "herdbook://context"})
    text = "".join(part["text"] for part in answer["result"]["contents"])
    expect_equal([one for one in shown if one not in text], [], f"what the briefing lacks {when}")
    expect_equal([one for one in hidden if one in text], [], f"what the briefing still has {when}")


@case("briefing/follows-every-change", "core", "BRIEF-1 BRIEF-2")
def briefing_follows_every_change(world: World) -> None:
    vault, ada = world.solo()
    _expect_briefed(ada, [], [], "at first")
    old, new = world.word(), world.word()
    first = write(ada, old)["id"]
    _expect_briefed(ada, [first, old], [], "after a write")
    ada.ok("memory_update", id=first, name=new)
    _expect_briefed(ada, [first, new], [old], "after an update")
    second = plant(world, vault, supersedes=first)
    _expect_briefed(ada, [second], [new], "after a person's commit")
    ada.ok("memory_delete", id=second)
    _expect_briefed(ada, [first, new], [second], "after a delete")
    ada.ok("memory_update", id=first, expires_at=datetime.now(UTC).isoformat())
    _expect_briefed(ada, [], [new], "after an expiry that is later than the server's start")


@case("briefing/follows-the-clock", "concurrent", "BRIEF-2")
def briefing_follows_the_clock(world: World) -> None:
    """Nothing in the vault changes between the two looks."""
    _, ada = world.solo()
    name, end = world.word(), datetime.now(UTC) + timedelta(seconds=1.5)
    write(ada, name, expires_at=end.isoformat())
    _expect_briefed(ada, [], [], "at first")
    time.sleep(max(0, end.timestamp() + 0.1 - time.time()))
    _expect_briefed(ada, [], [name], "once a memory has expired")


@case("base/outlasts-many-others", "core", "UPDATE-8")
def base_outlasts_many_others(world: World) -> None:
    """A server that lets go of a base has nothing to hold a late delete or update against."""
    merged, kept = world.new_id(), world.new_id()
    crowd = {path_of(f"m{n}", "memories/user"): file_of(f"Text {n}.") for n in range(600)}
    vault = world.vault()
    _commit_each(world, vault, [{**crowd, **note(merged, "a\nb"), **note(kept, "a")}])
    ada = world.start(vault)
    for id in merged, kept:
        ada.ok("memory_read", id=id)
    for offset in range(0, len(crowd), 100):
        ada.ok("memory_list", type="user", limit=100, offset=offset)
    vault.commit({**note(merged, "A\nb"), **note(kept, "a\nNew.")})
    ada.refused("conflict", "memory_delete", id=kept)
    ada.ok("memory_update", id=merged, body="a\nB")
    expect_equal(body_of(vault, merged), "A\nB", "the body")


@case("history/of-a-long-past", "core", "TOOL-8 TOOL-11 UPDATE-1")
def history_of_a_long_past(world: World) -> None:
    """The files have no `id` key, so only history says whose version an old one is."""
    quiet, busy, vault = world.new_id(), world.new_id(), world.vault()
    changes = [note(quiet, "Quiet."), note(busy, "a\nb")]
    changes += [note(busy, f"a\nb{n}") for n in range(300)]
    changes += [{"notes.txt": f"{n}\n"} for n in range(300)]
    _commit_each(world, vault, changes)
    ada, first = world.start(vault), revision(file_of("a\nb"))
    expect_equal(ids(ada.ok("memory_history", limit=2)["changes"]), [busy] * 2, "the last changes")
    expect_equal(ids(ada.ok("memory_history", id=quiet)["changes"]), [quiet], "an old change")
    found = ada.ok("memory_history", id=busy, limit=301)["changes"]
    expect_equal([one["revision"] for one in found[300:]], [first], "the 301st change")
    old = ada.ok("memory_read", id=busy, revision=first)["memory"]
    expect_equal(old["body"], "a\nb", "the first version")
    ada.ok("memory_update", id=busy, body="A\nb", base_revision=first)
    expect_equal(body_of(vault, busy), "A\nb299", "the body, merged from the first version")


@case("sync/after-a-long-time-apart", "sync", "SYNC-4 TOOL-12")
def after_a_long_time_apart(world: World) -> None:
    remote, count = world.remote(note("both", "a\nb")), 130
    vault, other = world.clone(remote), world.clone(remote)
    theirs = [note("both", "A\nb"), *(note("theirs", f"Text {n}.") for n in range(1, count))]
    ours = [note("both", "a\nB"), *(note("ours", f"Text {n}.") for n in range(1, count))]
    _commit_each(world, other, theirs)
    other.git("push", "--quiet")
    _commit_each(world, vault, ours)
    result = world.start(vault).ok("memory_sync")
    subjects = remote.git("log", "--reverse", "--format=%s", f"{other.head()}..HEAD").split("\n")
    expect_equal(body_of(remote, "both"), "A\nB", "the body that the oldest commits changed")
    expect_equal(subjects, [f"Change {n}" for n in range(count)], "the replayed commits")
    expect_equal([result["pulled"], result["pushed"]], [count] * 2, "`pulled` and `pushed`")
    vault.expect_whole()

"""What the cases of the level `purge` share."""

import json
from typing import NamedTuple

from herdbook_conformance.cases.core_support import file_of, path_of
from herdbook_conformance.cases.receipts_support import briefing
from herdbook_conformance.client import Agent
from herdbook_conformance.repo import Repo, revision_of
from herdbook_conformance.rewriting import (
    History,
    drop_unreachable,
    extended,
    publish,
    recorded,
    traces,
    without_memory,
    without_text,
)
from herdbook_conformance.verdicts import expect, expect_equal
from herdbook_conformance.world import CONFIG, World

SECRET, SECOND, THIRD = "zqxsecret7w", "zqxsecond8w", "zqxthird9w"
MARKER, MARKER_2, MARKER_3 = "purged-3fa91c", "purged-07be52", "purged-d41d8c"
# One id starts with another.
HELD, KEPT, OLD = "mem_held", "mem_held2", "mem_old"
ROOT = extended([], {**CONFIG, path_of(KEPT): file_of("alpha\nbeta")})


class Scene(NamedTuple):
    remote: Repo
    clone: Repo
    ada: Agent


def cloned(world: World, history: History) -> Scene:
    """A clone that has taken in the history, and whose server has had cause to cache it."""
    remote = world.remote()
    publish(world, remote, history[:-1])
    clone = world.clone(remote)
    clone.git("repack", "-a", "-d", "--quiet")
    publish(world, remote, history)
    ada = world.start(clone)
    ada.ok("memory_sync")
    shown(ada, history)
    return Scene(remote, clone, ada)


def shown(agent: Agent, history: History) -> str:
    """All that the tools give, also when asked for each version that there ever was."""
    replies = [agent.call(tool).raw for tool in ("memory_list", "memory_history")]
    replies.append(agent.call("memory_search", query="text").raw)
    for id in HELD, KEPT, OLD:
        replies += [agent.call(tool, id=id).raw for tool in ("memory_read", "memory_history")]
        texts = {t for c in history for path, t in c.files.items() if path.endswith(f"/{id}.md")}
        for text in sorted(texts):
            replies.append(
                agent.call("memory_read", id=id, revision=revision_of(text.encode())).raw
            )
    return json.dumps(replies) + briefing(agent)


def follow(world: World, scene: Scene, old: History, new: History, *words: str) -> None:
    """One sync has to reach the new history, and leave nothing of the words."""
    remote, clone, ada = scene
    publish(world, remote, new)
    drop_unreachable(remote)
    tip = remote.head()
    ada.ok("memory_sync")
    expect_equal(clone.head(), remote.head(), "the clone's tip")
    expect_equal(remote.git("rev-list", f"HEAD..{tip}"), "", "commits dropped upstream")
    expect_equal(remote.git("rev-list", "--merges", f"{tip}..HEAD"), "", "new merge commits")
    expect_equal(clone.git("rev-parse", "refs/herdbook/synced"), remote.head(), "the synced ref")
    clone.expect_sound_objects()
    for word in words:
        expect_equal(traces(remote, word), [], f"where upstream has {word} again")
        expect_equal(traces(clone, word), [], f"where the clone still has {word}")
    said = shown(ada, old)
    for word in words:
        at = said.find(word)
        expect(at < 0, f"a tool still gives {word}: {said[max(at - 200, 0) : at + 100]}")


def text_history() -> History:
    """The text in each kind of place, a commit that will come out empty, and a merge."""
    history = extended(ROOT, {path_of(OLD): file_of(f"Once {SECRET}.")}, f"Note {SECRET}")
    history = extended(history, {path_of(OLD): file_of("No more.")}, author=f"Agent {SECRET}")
    history = extended(history, {}, "Nothing")
    history = extended(history, {f"notes/{SECRET}.txt": f"See {SECRET} and {SECRET}.\n"})
    aside = {path_of("mem_gone", "_archive"): file_of(f"Was {SECRET}.")}
    history = extended(history, aside, parents=(2,))
    history = extended(history, aside, "Merge", parents=(4, 5))
    held = file_of(f"Text.\nThe word is {SECRET}.", name=f"Word {SECRET}", tags=f"[{SECRET}]")
    return extended(history, {path_of(HELD): held})


def memory_history() -> History:
    """A memory that has been in each of its places, and beside another in one commit."""
    first, side = file_of(f"Text {SECRET}.", name=SECRET), file_of(f"Other {SECRET}.")
    history = extended(ROOT, {path_of(HELD, "memories/user"): first}, f"remember: {SECRET}")
    archived = {path_of(HELD, "memories/user"): None, path_of(HELD, "_archive"): first}
    history = extended(history, archived, f"forget: {SECRET}")
    history = extended(history, {path_of(OLD): file_of()}, "Unrelated")
    back = {path_of(HELD, "_archive"): None, path_of(HELD): first + "More.\n"}
    history = extended(history, {**back, path_of(OLD): file_of("Changed.")}, f"Both {SECRET}")
    record = f"conflicts/{HELD}/{revision_of(side.encode())}"
    note = f'{{"base":null,"fields":["body"],"path":"{path_of(HELD)}","author":"bo"}}\n'
    history = extended(history, {f"{record}.md": side, f"{record}.json": note})
    proposal = f"proposals/{HELD}/prop_{'a' * 12}"
    return extended(history, {f"{proposal}.md": side, f"{proposal}.base.md": first})


def purged_of_text(history: History) -> History:
    return recorded(without_text(history, MARKER, SECRET), MARKER)


def purged_of_memory(history: History) -> History:
    return recorded(without_memory(history, HELD), MARKER, HELD)


def expect_diverged(world: World, scene: Scene, rewrites: dict[str, History]) -> None:
    remote, clone, ada = scene
    for name, history in rewrites.items():
        publish(world, remote, history)
        before = clone.head(), clone.git("status", "--porcelain"), remote.head()
        expect_equal(ada.call("memory_sync").code, "diverged", f"a sync after {name}")
        after = clone.head(), clone.git("status", "--porcelain"), remote.head()
        expect_equal(after, before, f"after {name}, the branch, its status and upstream")

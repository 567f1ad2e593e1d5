"""What the cases of the level `review` share."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from herdbook_conformance.client import Agent, Json
from herdbook_conformance.repo import Repo, revision_of
from herdbook_conformance.verdicts import expect, expect_equal
from herdbook_conformance.world import World

SETTINGS = ".herdbook/config.yaml"
REVIEW_ON, REVIEW_OFF = "format: 1\nreview: agents\n", "format: 1\nreview: off\n"
_scenes: WeakKeyDictionary[World, tuple[Repo, Agent, Agent]] = WeakKeyDictionary()


class Proposal(NamedTuple):
    id: str
    name: str
    text: str
    base: bytes | None
    note: Json
    paths: list[str]

    @property
    def revision(self) -> str:
        return revision_of(self.text.encode())


def scene(world: World) -> tuple[Repo, Agent, Agent]:
    """An empty vault under review, and two connections of agents with one name."""
    if world not in _scenes or not all(agent.alive for agent in _scenes[world][1:]):
        vault = world.vault({SETTINGS: REVIEW_ON})
        _scenes[world] = vault, world.start(vault), world.start(vault)
    vault = _scenes[world][0]
    if earlier := [path for path in vault.paths() if path != SETTINGS]:
        vault.commit(dict.fromkeys(earlier))
    return _scenes[world]


def new_memory(world: World, **more: object) -> Json:
    return {"name": world.word(), "type": "project", "body": "Text.", **more}


@contextmanager
def one_commit(vault: Repo, changes: dict[str, str]) -> Iterator[None]:
    """`changes` has git's letter for each path, and may be filled meanwhile."""
    before = vault.head()
    yield
    expect_equal(vault.git("log", "--format=%P", f"{before}..HEAD"), before, "new commits' parents")
    lines = vault.git("diff", "--no-renames", "--name-status", before, "HEAD").splitlines()
    expect_equal({line[2:]: line[0] for line in lines}, changes, "what the commit changed")
    expect_equal(vault.git("--no-optional-locks", "status", "--porcelain"), "", "git status")


def propose(
    vault: Repo, agent: Agent, tool: str, /, instead: Proposal | None = None, **arguments: Any
) -> Proposal:
    """A call that has to add a proposal's files, remove those of `instead`, and do no more."""
    changes = dict.fromkeys(instead.paths if instead else (), "D")
    with one_commit(vault, changes):
        result = agent.ok(tool, **arguments)
        id, name = arguments.get("id") or result["memory"]["id"], result["proposal"]
        expect(re.fullmatch("prop_[a-z0-9]{12}", str(name)), f"the proposal is named {name!r}")
        expect(not instead or instead.name != name, "a changed proposal has kept its name")
        paths = [f"proposals/{id}/{name}.{end}" for end in ("md", "base.md", "json")]
        text, base, note = map(vault.show, paths)
        expect(text and note, f"{paths[0]} or its note is not committed")
        if tool != "memory_delete":
            shown = result["memory"]["revision"]
            expect(shown == revision_of(text or b""), "`memory` is not the proposed version")
        paths = [path for path in paths if base or not path.endswith(".base.md")]
        changes |= dict.fromkeys(paths, "A")
    try:
        parsed = json.loads(note or b"")
    except ValueError:
        parsed = None
    expect(isinstance(parsed, dict), f"the note is no JSON object: {note!r:.300}")
    return Proposal(id, name, (text or b"").decode(errors="replace"), base, parsed, paths)


def body_for(agent: Agent, id: str) -> str:
    return str(agent.ok("memory_read", id=id)["memory"]["body"])

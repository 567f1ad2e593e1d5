"""What the cases of the level `receipts` share."""

import hashlib
import json
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple
from weakref import WeakKeyDictionary

from herdbook_conformance.cases.core_support import file_of, path_of, write
from herdbook_conformance.client import Agent, Json
from herdbook_conformance.repo import Repo
from herdbook_conformance.verdicts import expect, expect_equal
from herdbook_conformance.world import World

PROJECT_CONFIG = ".memory/.herdbook/config.yaml"


class Scene(NamedTuple):
    code: Repo
    vault: Repo
    ada: Agent


_scenes: WeakKeyDictionary[World, Scene] = WeakKeyDictionary()


def scene(world: World) -> Scene:
    """One server for all cases, in a subfolder that has another tool's `.memory/`."""
    if world not in _scenes or not _scenes[world].ada.alive:
        code, vault = world.project(), world.vault()
        code.commit(
            {PROJECT_CONFIG: "format: 1\n", "sub/.memory/other.json": "{}", ".gitignore": "*.log"}
        )
        _scenes[world] = Scene(code, vault, world.start(vault, cwd=code.path / "sub"))
    code, vault, _ = _scenes[world]
    # The last case's memories would count in this one's `passed`.
    code.git("reset", "--quiet", "--hard")
    code.git("clean", "--quiet", "--force", "-d", "-x")
    if earlier := [path for path in vault.paths() if path.startswith("memories/")]:
        vault.commit(dict.fromkeys(earlier))
    return _scenes[world]


def claim(world: World, ada: Agent, *evidence: str) -> str:
    id: str = write(ada, world.word(), share=True, evidence=evidence)["id"]
    return id


def pulled(world: World, code: Repo, *evidence: str, **keys: str) -> str:
    """A memory that arrives as a file, and so was never checked."""
    id = world.new_id()
    code.put({f".memory/{path_of(id)}": file_of(evidence=json.dumps(evidence), **keys)})
    return id


def doctor(ada: Agent, verdicts: dict[str, str]) -> Json:
    result = ada.ok("memory_doctor")
    found = {item["id"]: item["verdict"] for item in result["memories"]}
    # A memory with nothing to attend to need only be counted.
    sound = {id: one for id, one in verdicts.items() if one in ("ok", "unverified")}
    expect_equal(sound | found, verdicts, "the verdicts")
    counts = {verdict: count for verdict, count in result["verdicts"].items() if count}
    expect_equal(counts, dict(Counter(verdicts.values())), "the counts of verdicts")
    if "dead" in verdicts.values():
        expect_equal(result["passed"], False, "`passed`, with a dead memory")
    return result


def expect_checks(world: World, code: Repo, ada: Agent, wanted: Mapping[str, str]) -> None:
    """Each receipt, alone in a memory, gets one of its statuses, given with spaces between."""
    memories = {pulled(world, code, receipt): receipt for receipt in wanted}
    listed: dict[str, list[Json]] = {}
    while True:
        result = ada.ok("memory_doctor")
        part = {item["id"]: item["checks"] for item in result["memories"]}
        if "memories" not in result.get("totals", ()) or part.keys() <= listed.keys():
            break
        # The list was cut, so those that it has make room for the rest.
        listed |= part
        code.put({f".memory/{path_of(id)}": None for id in part})
    counted = [receipt for id, receipt in memories.items() if id not in listed]
    listed |= part
    for id, receipt in memories.items():
        found = " ".join(check["status"] for check in listed[id]) if id in listed else "pass"
        allowed = wanted[receipt].split()
        expect(found in allowed, f"{receipt!r}: expected {' or '.join(allowed)}, found {found}")
    passing = sum(wanted[receipt] == "pass" for receipt in counted)
    expect_equal(result["verdicts"].get("ok", 0), passing, "the count of memories that are ok")


def anchor(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def files_in(folder: Path) -> dict[str, bytes]:
    """All but git's own. Git's status would miss a change to a file that it does not track."""
    paths = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return {str(path): (folder / path).read_bytes() for path in paths if path.parts[0] != ".git"}


def briefing(agent: Agent) -> str:
    context = agent.request("resources/read", {"uri": "herdbook://context"})
    return str(context["result"]["contents"][0]["text"])

"""What `memory_doctor` checks and says, and what follows from a verdict."""

import json

from herdbook_conformance.case import case
from herdbook_conformance.cases.core_support import (
    expect_like,
    file_of,
    ids,
    path_of,
    unchanged,
    write,
)
from herdbook_conformance.cases.receipts_support import (
    PROJECT_CONFIG,
    anchor,
    briefing,
    doctor,
    files_in,
    pulled,
    scene,
)
from herdbook_conformance.client import Agent
from herdbook_conformance.verdicts import expect_equal
from herdbook_conformance.world import PROJECT, World

_PASSES, _GONE, _NO_MATCH, _SKIPPED = "path:README.md", "path:gone", "grep:nowhere", "command:true"
_DEAD = json.dumps([_GONE])


@case("receipt/the-first-verdict-that-fits", "receipts", "RECEIPT-7 RECEIPT-8", shared=True)
def order(world: World) -> None:
    code, _, ada = scene(world)
    changed = "lines:README.md:1-1#" + anchor("other\n")
    rows = {
        (_NO_MATCH, _SKIPPED, _PASSES, _GONE): "dead",
        (_GONE, _NO_MATCH, _PASSES): "dead",
        (_NO_MATCH, changed): "dead",
        (_SKIPPED, _PASSES, _NO_MATCH): "rotting",
        (_NO_MATCH, _SKIPPED): "rotting",
        ("grep:x@gone",): "rotting",
        (_PASSES, _SKIPPED): "unverified",
        (_SKIPPED, _PASSES): "unverified",
        (): "unverified",
        (_PASSES, "grep:log@.gitignore"): "ok",
    }
    doctor(ada, {pulled(world, code, *receipts): verdict for receipts, verdict in rows.items()})


@case("receipt/the-doctors-report", "receipts", "RECEIPT-8", shared=True)
def report(world: World) -> None:
    code, _, ada = scene(world)
    counts = dict.fromkeys(("dead", "rotting", "unverified", "ok"), 0)
    expect_like(ada.ok("memory_doctor")["verdicts"], counts, "with no memory, `verdicts`")
    statuses = {_GONE: "fail", _PASSES: "pass", _SKIPPED: "skip", _NO_MATCH: "fail"}
    mine = write(ada, world.word(), evidence=[*statuses])["id"]
    rotting, waiting = pulled(world, code, _NO_MATCH), pulled(world, code, _SKIPPED)
    result = doctor(ada, {mine: "dead", rotting: "rotting", waiting: "unverified"})
    found = {
        item["id"]: (item["vault"], {check["receipt"]: check["status"] for check in item["checks"]})
        for item in result["memories"]
    }
    expect_equal(found.get(mine), ("standalone", statuses), "the dead memory's vault and checks")
    expect_equal(found.get(rotting), ("project", {_NO_MATCH: "fail"}), "the rotting one's")
    expect_equal(found.get(waiting), ("project", {_SKIPPED: "skip"}), "the unverified one's")


@case("receipt/whom-the-doctor-checks", "receipts", "RECEIPT-8", shared=True)
def whom(world: World) -> None:
    code, vault, ada = scene(world)
    # More than a list gives by default.
    verdicts = {pulled(world, code, _PASSES): "ok" for _ in range(25)}
    verdicts[pulled(world, code, _GONE, profile="acme/old-name")] = "dead"
    verdicts[pulled(world, code, _GONE, expires_at="2020-01-01")] = "dead"
    user, forgotten, everywhere, elsewhere = (world.new_id() for _ in range(4))
    code.put({f".memory/{path_of(world.new_id(), '_archive')}": file_of(evidence=_DEAD)})
    files = {
        path_of(user, "memories/user"): file_of(evidence=_DEAD, profile=PROJECT.upper()),
        path_of(forgotten, "_archive"): file_of(evidence=_DEAD, profile=PROJECT),
        path_of(everywhere): file_of(evidence=_DEAD),
        path_of(elsewhere): file_of(evidence=_DEAD, profile=f"{PROJECT}-docs"),
    }
    vault.commit(files)
    doctor(ada, verdicts | {user: "dead"})


@case("receipt/the-superseded-are-not-checked", "receipts", "RECEIPT-8", shared=True)
def superseded(world: World) -> None:
    code, _, ada = scene(world)
    verdicts: dict[str, str] = {}
    for old_is_shared in False, True:
        for where in {"share": True}, {}, {"profile": "global"}:
            old = write(ada, world.word(), share=old_is_shared, evidence=[_GONE])["id"]
            new = write(ada, world.word(), supersedes=[old], **where)["id"]
            verdicts |= {} if "profile" in where else {new: "unverified"}
    doctor(ada, verdicts)
    old = pulled(world, code, _GONE)
    ada.ok("memory_delete", id=write(ada, world.word(), supersedes=[old])["id"])
    doctor(ada, verdicts | {old: "dead"})


@case("receipt/checking-mends-nothing", "receipts", "RECEIPT-9", shared=True)
def mends_nothing(world: World) -> None:
    code, vault, ada = scene(world)
    code.put({"a.txt": "one\ntwo\n", "old.txt": "a file of its own\n"})
    word = world.word()
    for share in False, True:
        for receipt in "lines:a.txt:1-2", "path:old.txt", "grep:two@a.txt", _SKIPPED:
            id = write(ada, f"{word} {share}", share=share, evidence=[receipt])["id"]
    code.git("add", "old.txt")
    code.git("mv", "old.txt", "new.txt")
    code.put({"a.txt": "zero\none\ntwo\n"})
    before = files_in(code.path) | files_in(vault.path)
    with unchanged(code), unchanged(vault):
        ada.ok("memory_doctor")
        ada.ok("memory_list")
        ada.ok("memory_search", query=word)
        ada.ok("memory_read", id=id)
        briefing(ada)
    after = files_in(code.path) | files_in(vault.path)
    expect_equal(sorted({path for path, _ in before.items() ^ after.items()}), [], "changed files")


def _expect_dead(agent: Agent, everyone: list[str], dead: list[str]) -> None:
    listed = agent.ok("memory_list")["memories"]
    for items in listed, agent.ok("memory_search", query="cited")["results"]:
        expect_equal(sorted(ids(items)), sorted(everyone), "the memories of a list or search")
        marked = ids([item for item in items if "dead" in item.get("marks", ())])
        expect_equal(sorted(marked), sorted(dead), "the memories that are marked dead")
    text = briefing(agent)
    expect_equal([id for id in everyone if id not in text], dead, "those left out of the briefing")


@case("receipt/dead-while-the-file-is-gone", "receipts", "RECEIPT-9 RECEIPT-10")
def dead_for_now(world: World) -> None:
    code, vault = world.project(), world.vault()
    code.commit({PROJECT_CONFIG: "format: 1\n", "a.txt": "one\n"})
    ada = world.start(vault, cwd=code.path)
    dead = [
        write(ada, "Cited file", evidence=[_PASSES, "a.txt"])["id"],
        write(ada, "Cited lines", share=True, evidence=["lines:a.txt:1-1"])["id"],
    ]
    sound = write(ada, "Cited readme", evidence=[_PASSES])["id"]
    rotting = write(ada, "Cited pattern", evidence=[_NO_MATCH])["id"]
    everyone, rest = [sound, rotting, *dead], {sound: "ok", rotting: "rotting"}
    code.commit({"a.txt": None})
    doctor(ada, rest | dict.fromkeys(dead, "dead"))
    _expect_dead(ada, everyone, dead)
    bo = world.start(vault, "bo", cwd=code.path)
    briefed = [id for id in everyone if id in bo.info["instructions"]]
    expect_equal(briefed, [*rest], "the memories in the next server's `instructions`")
    _expect_dead(bo, everyone, dead)
    code.put({"a.txt": "one\n"})
    doctor(bo, rest | dict.fromkeys(dead, "ok"))
    _expect_dead(bo, everyone, [])

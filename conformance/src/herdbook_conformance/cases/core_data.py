"""Run the data files through MCP."""

import json
from string import Template

from herdbook_conformance import data
from herdbook_conformance.cases.core_support import (
    expect_file,
    expect_like,
    expect_stored,
    file_of,
    for_now,
    path_of,
    refuse,
    register,
    unchanged,
)
from herdbook_conformance.client import Agent, Json, Reply
from herdbook_conformance.repo import Repo, revision_of
from herdbook_conformance.verdicts import expect, expect_equal
from herdbook_conformance.world import World

_CHANGING = ("memory_write", "memory_update", "memory_delete")


def as_memory_merge(entry: Json, outcome: Json) -> Json:
    """A body merge with one of its outcomes, in the shape of a merge of whole memories."""
    folder = "memories/project"
    sides = ("base", "current", "incoming")
    return {
        **{side: {"folder": folder, "file": file_of(entry[side])} for side in sides},
        "update": {"body": entry["incoming"]},
        "result": {"folder": folder, "fields": {"body": outcome["result"]}},
        "disputed": ["body"] if outcome["contradiction"] else [],
    }


def expect_allowed(entry: Json, body: str, contradiction: bool) -> Json:
    """The outcome of a body merge, which has to be one that the entry lists."""
    found = {"result": body, "contradiction": contradiction}
    allowed = data.outcomes(entry)
    expect(
        data.allows(entry, body, contradiction), f"got {found!r:.400}, not one of {allowed!r:.800}"
    )
    return found


def commit_version(vault: Repo, id: str, version: Json | None) -> None:
    """Make this the memory's only file."""
    old = [*vault.path.glob(f"memories/*/{id}.md"), *vault.path.glob(f"_archive/{id}.md")]
    files: dict[str, str | None] = {path.relative_to(vault.path).as_posix(): None for path in old}
    if version:
        files[path_of(id, version["folder"])] = version["file"]
    vault.commit(files)


def _format(world: World, entry: Json) -> None:
    vault, ada = world.solo()
    id = world.new_id()
    content = entry["file"].encode(errors="surrogateescape")
    with for_now(vault, {path_of(id, entry["folder"]): content}):
        if entry.get("unreadable"):
            refuse(vault, ada, "invalid", "memory_read", id=id)
        else:
            wanted = {**entry["fields"], "id": id, "revision": revision_of(content)}
            expect_like(ada.ok("memory_read", id=id), {"memory": wanted}, "read")


def _update(world: World, entry: Json) -> tuple[Repo, str, Reply]:
    """Commit the base and current, and send the update. One that fails has changed nothing."""
    vault, ada = world.solo()
    id = world.new_id()
    commit_version(vault, id, entry["base"])
    commit_version(vault, id, entry["current"])
    before, base = vault.state(), revision_of(entry["base"]["file"].encode())
    reply = ada.call("memory_update", id=id, base_revision=base, **entry["update"])
    if not reply.ok or entry["incoming"] == entry["base"]:
        expect_equal(vault.state(), before, "the vault, which was to stay as it was")
    return vault, id, reply


def _expect_merge(vault: Repo, id: str, reply: Reply, entry: Json) -> None:
    current = revision_of(entry["current"]["file"].encode())
    conflict = {"code": "conflict", "memory": {"revision": current}}
    if entry["disputed"]:
        expect(not reply.ok, f"the update was to be a conflict: {reply.data!r:.400}")
        expect_like(reply.error, conflict, "error")
        expect(str(reply.error.get("message") or "").strip(), "the error has no message")
        fields = sorted(reply.error.get("fields", ()))
        expect_equal(fields, sorted(entry["disputed"]), "error.fields")
    elif not reply.ok and entry["incoming"] == entry["base"] != entry["current"]:
        # The merge keeps the current side, which is not what an update asked for (UPDATE-4).
        expect_like(reply.error, conflict, "error")
    else:
        expect(reply.ok, f"the update was to merge: {reply.error!r:.400}")
        wanted = {"memory": entry["result"]["fields"], "merged": entry["base"] != entry["current"]}
        expect_like(reply.data, wanted, "update")
        expect_stored(vault, reply.data["memory"])
        expect_file(vault, id, entry["result"])


def _merge(world: World, entry: Json) -> None:
    _expect_merge(*_update(world, entry), entry)


def _merge_bodies(world: World, entry: Json) -> None:
    vault, id, reply = _update(world, as_memory_merge(entry, entry))
    if reply.ok:
        outcome = expect_allowed(entry, reply.data["memory"]["body"], False)
    else:
        outcome = next((one for one in data.outcomes(entry) if one["contradiction"]), entry)
    _expect_merge(vault, id, reply, as_memory_merge(entry, outcome))


def _call(vault: Repo, ada: Agent, step: Json) -> Json:
    tool, arguments = step["call"], step["arguments"]
    if "error" in step:
        return refuse(vault, ada, " ".join(step["error"]), tool, **arguments)
    if not step.get("commits", tool in _CHANGING):
        with unchanged(vault):
            return ada.ok(tool, **arguments)
    before = vault.head()
    result = ada.ok(tool, **arguments)
    expect_equal(vault.git("log", "-1", "--format=%P"), before, "the parents of the last commit")
    if tool != "memory_delete":
        expect_stored(vault, result["memory"])
    return result


def _script(world: World, entry: Json) -> None:
    vault, ada = world.solo()
    names = {"id": world.new_id(), "word": world.word()}
    script = json.dumps(entry)
    for number, template in enumerate(entry["steps"]):
        step = json.loads(Template(json.dumps(template)).substitute(names))
        if "commit" in step:
            vault.commit({path_of(names["id"]): step["commit"]})
        else:
            result = _call(vault, ada, step)
            expect_like(result, step.get("result", {}), f"step {number}")
            if step["call"] == "memory_write" and "error" not in step:
                names["id"] = result["memory"]["id"]
            expect_file(vault, names["id"], step.get("file", {}))
        if f"$r{number}" in script:
            names[f"r{number}"] = revision_of(vault.text_of(names["id"]).encode())
        if f"$c{number}" in script:
            names[f"c{number}"] = vault.head()


for _entry in data.load("format.json"):
    register(_entry, _format)
for _entry in data.load("body-merges.json"):
    register(_entry, _merge_bodies)
for _entry in data.load("memory-merges.json"):
    if "update" in _entry:
        register(_entry, _merge)
for _entry in data.load("scripts.json"):
    register(_entry, _script)

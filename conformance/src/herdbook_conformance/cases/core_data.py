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
from herdbook_conformance.client import Agent, Json
from herdbook_conformance.repo import Repo, revision_of
from herdbook_conformance.verdicts import expect_equal
from herdbook_conformance.world import World

_CHANGING = ("memory_write", "memory_update", "memory_delete")


def as_memory_merge(entry: Json) -> Json:
    """A body merge in the shape of a merge of whole memories."""
    folder = "memories/project"
    sides = ("base", "current", "incoming")
    return {
        **{side: {"folder": folder, "file": file_of(entry[side])} for side in sides},
        "update": {"body": entry["incoming"]},
        "result": {"folder": folder, "fields": {"body": entry["result"]}},
        "disputed": ["body"] if entry["contradiction"] else [],
    }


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


def _merge(world: World, entry: Json) -> None:
    vault, ada = world.solo()
    id = world.new_id()
    commit_version(vault, id, entry["base"])
    commit_version(vault, id, entry["current"])
    base, current = (revision_of(entry[side]["file"].encode()) for side in ("base", "current"))
    arguments = {"id": id, "base_revision": base, **entry["update"]}
    if entry["disputed"]:
        error = refuse(vault, ada, "conflict", "memory_update", **arguments)
        expect_like(error, {"memory": {"revision": current}}, "error")
        expect_equal(sorted(error.get("fields", ())), sorted(entry["disputed"]), "error.fields")
    elif entry["incoming"] == entry["base"] != entry["current"]:
        # The merge keeps the current side, which is not what an update asked for (UPDATE-4).
        with unchanged(vault):
            reply = ada.call("memory_update", **arguments)
        if reply.ok:
            expect_like(reply.data, {"memory": entry["result"]["fields"], "merged": True}, "update")
        else:
            expect_like(reply.error, {"code": "conflict", "memory": {"revision": current}}, "error")
    else:
        result = ada.ok("memory_update", **arguments)
        wanted = {"memory": entry["result"]["fields"], "merged": base != current}
        expect_like(result, wanted, "update")
        expect_stored(vault, result["memory"])
        expect_file(vault, id, entry["result"])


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
    register(_entry, lambda world, entry: _merge(world, as_memory_merge(entry)))
for _entry in data.load("memory-merges.json"):
    if "update" in _entry:
        register(_entry, _merge)
for _entry in data.load("scripts.json"):
    register(_entry, _script)

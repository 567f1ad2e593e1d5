"""The merges of the data files that only a sync can show in full."""

import json
from pathlib import PurePosixPath
from weakref import WeakKeyDictionary

from herdbook_conformance import data
from herdbook_conformance.cases.core_data import as_memory_merge, commit_version, expect_allowed
from herdbook_conformance.cases.core_support import expect_file, expect_like, register
from herdbook_conformance.client import Agent, Json
from herdbook_conformance.repo import Repo
from herdbook_conformance.scenes import body_of
from herdbook_conformance.verdicts import expect_equal
from herdbook_conformance.world import World

# Not the world's pair: these cases leave conflict records open.
_scenes: WeakKeyDictionary[World, tuple[Repo, Repo, Agent]] = WeakKeyDictionary()


def _sync(world: World, entry: Json) -> tuple[Repo, Agent, str]:
    if world not in _scenes or not _scenes[world][2].alive:
        remote = world.remote()
        clone = world.clone(remote)
        _scenes[world] = world.clone(remote), clone, world.start(clone)
    other, clone, ada = _scenes[world]
    note = entry.get("note")
    id = PurePosixPath(note["path"]).stem if note else world.new_id()
    commit_version(clone, id, entry["base"])
    ada.ok("memory_sync")
    other.git("pull", "--quiet", "--ff-only")
    commit_version(other, id, entry["current"])
    other.git("push", "--quiet")
    commit_version(clone, id, entry["incoming"])
    if note:
        clone.git(
            "commit", "--amend", "--no-edit", f"--author={note['author']} <a@example.invalid>"
        )
    ada.ok("memory_sync")
    return clone, ada, id


def _notes(clone: Repo, id: str) -> list[str]:
    return [p for p in clone.paths() if p.startswith(f"conflicts/{id}/") and p.endswith(".json")]


def _expect_merge(clone: Repo, ada: Agent, id: str, entry: Json) -> None:
    expect_file(clone, id, entry["result"])
    notes = _notes(clone, id)
    disputed = [part for p in notes for part in json.loads(clone.show(p) or "")["fields"]]
    expect_equal(disputed, entry["disputed"], "the disputed parts")
    if note := entry.get("note"):
        wanted = json.dumps(note, separators=(",", ":")) + "\n"
        expect_equal(clone.show(notes[0]), wanted.encode(), "the note")
    if "fields" in entry["result"]:
        expect_like(ada.ok("memory_read", id=id)["memory"], entry["result"]["fields"], "memory")


def _merge(world: World, entry: Json) -> None:
    _expect_merge(*_sync(world, entry), entry)


def _merge_bodies(world: World, entry: Json) -> None:
    clone, ada, id = _sync(world, as_memory_merge(entry, entry))
    outcome = expect_allowed(entry, body_of(clone, id), bool(_notes(clone, id)))
    _expect_merge(clone, ada, id, as_memory_merge(entry, outcome))


for _entry in data.load("memory-merges.json"):
    if _entry["disputed"] or "update" not in _entry:
        register(_entry, _merge, "sync", "sync/")
for _entry in data.load("body-merges.json"):
    if _entry["contradiction"]:
        register(_entry, _merge_bodies, "sync", "sync/")

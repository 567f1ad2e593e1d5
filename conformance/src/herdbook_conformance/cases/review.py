"""Review: an agent's change becomes a proposal, which only it sees and only a person accepts."""

import json
import re

from herdbook_conformance.case import case
from herdbook_conformance.cases.core_support import (
    expect_like,
    file_of,
    ids,
    path_of,
    plant,
    refuse,
    unchanged,
)
from herdbook_conformance.cases.receipts_support import PROJECT_CONFIG, briefing, files_in
from herdbook_conformance.cases.review_support import (
    REVIEW_OFF,
    REVIEW_ON,
    SETTINGS,
    body_for,
    new_memory,
    one_commit,
    propose,
    scene,
)
from herdbook_conformance.client import Json
from herdbook_conformance.repo import revision_of
from herdbook_conformance.verdicts import expect, expect_equal
from herdbook_conformance.world import World


@case("review/a-write-waits", "review", "REVIEW-1 REVIEW-2", shared=True)
def write_waits(world: World) -> None:
    vault, ada, _ = scene(world)
    for type, more in ("project", {}), ("user", {"profile": "global"}):
        one = propose(vault, ada, "memory_write", **new_memory(world, type=type, **more))
        wanted = {"path": path_of(one.id, f"memories/{type}"), "base_path": None, "author": "ada"}
        expect_like(one.note, {**wanted, "resolves": [], "replaces": []}, "the note")
        expect_equal(one.base, None, "a new memory's base")
        expect(one.id in one.text and "\nText." in one.text, f"no memory's file: {one.text!r}")
        at = one.note.get("at")
        expect(
            re.fullmatch(r"[\d-]{10}T[\d:]{8}\.\d{3}Z", str(at)),
            f"the note's `at` is no time: {at!r}",
        )


@case("review/each-update-waits", "review", "REVIEW-1 REVIEW-2", shared=True)
def update_waits(world: World) -> None:
    vault, ada, _ = scene(world)
    # Not as any program would write it, so a base that was written anew shows.
    typed = b"---\nname:   N  # typed\ntags: [old]\n---\n\nText.\n\n"
    changes: Json = {"body": "fresh", "append": "fresh", "name": "fresh", "add_tags": ["fresh"]}
    changes |= {"remove_tags": ["old"], "importance": 7, "profile": "fresh", "type": "user"}
    memories = {field: world.new_id() for field in changes}
    vault.commit({path_of(id): typed for id in memories.values()})
    for field, id in memories.items():
        given = {field: changes[field], "base_revision": revision_of(typed)}
        one = propose(vault, ada, "memory_update", id=id, **given)
        path = path_of(id, "memories/user") if field == "type" else path_of(id)
        expect_like(one.note, {"path": path, "base_path": path_of(id)}, f"{field}: the note")
        expect_equal(one.base, typed, f"{field}: the base")
        expect_equal("fresh" in one.text, "fresh" in str(given), f"{field}: the change is in it")


@case("review/the-proposer-sees-later-changes", "review", "REVIEW-3", shared=True)
def later_changes(world: World) -> None:
    vault, ada, _ = scene(world)
    changed, deleted = plant(world, vault, "a\nb"), plant(world, vault)
    ada.ok("memory_read", id=changed)
    propose(vault, ada, "memory_update", id=changed, body="A\nb")
    propose(vault, ada, "memory_delete", id=deleted)
    vault.commit({path_of(changed): vault.text_of(changed).replace("a\nb", "a\nB")})
    expect_equal(body_for(ada, changed), "A\nB", "the body for its proposer")
    expect_equal(body_for(ada, deleted), "Text.", "the body after a proposed delete")


@case("review/a-delete-waits", "review", "REVIEW-1 REVIEW-2", shared=True)
def delete_waits(world: World) -> None:
    vault, ada, other = scene(world)
    id = plant(world, vault)
    one = propose(vault, ada, "memory_delete", id=id, reason="Outdated")
    expect_like(one.note, {"path": path_of(id, "_archive"), "base_path": path_of(id)}, "the note")
    expect_equal(one.base, vault.show(path_of(id)), "the base")
    expect("retired_at" in one.text and "Outdated" in one.text, f"not retired: {one.text!r}")
    expect_equal(body_for(other, id), "Text.", "the body on another connection")


@case("review/records-stay-open", "review", "REVIEW-1 REVIEW-2", shared=True)
def records(world: World) -> None:
    vault, ada, _ = scene(world)
    side = file_of("Other.")
    revision = revision_of(side.encode())
    for tool in "memory_update", "memory_delete":
        id = plant(world, vault)
        note = f'{{"base":null,"fields":["body"],"path":"{path_of(id)}","author":"bo"}}\n'
        stem = f"conflicts/{id}/{revision}"
        vault.commit({f"{stem}.md": side, f"{stem}.json": note})
        one = propose(vault, ada, tool, id=id, resolve=[revision])
        expect_like(one.note, {"resolves": [revision]}, f"{tool}: the note")
        if tool == "memory_update":
            one = propose(vault, ada, tool, one, id=id, append="More.")
            expect_like(one.note, {"resolves": [revision]}, "after a further change, the note")


@case("review/checked-as-ever", "review", "REVIEW-1", shared=True)
def checked(world: World) -> None:
    vault, ada, _ = scene(world)
    id, token = plant(world, vault, "Port 80"), "ghp_" + "aB3xK9mQ2wZ7" * 3
    stale = {"id": id, "base_revision": ada.ok("memory_read", id=id)["memory"]["revision"]}
    vault.commit({path_of(id): file_of("Port 81")})
    waiting = propose(vault, ada, "memory_write", **new_memory(world)).id
    calls: list[tuple[str, str, Json]] = [
        ("secret_detected", "memory_write", new_memory(world, body=token)),
        ("secret_detected", "memory_update", {"id": id, "append": token}),
        ("secret_detected", "memory_update", {"id": waiting, "description": token}),
        ("secret_detected", "memory_delete", {"id": plant(world, vault), "reason": token}),
        ("invalid too_large", "memory_write", new_memory(world, name="n" * 101)),
        ("invalid too_large", "memory_update", {"id": waiting, "importance": 11}),
        ("not_found", "memory_write", new_memory(world, supersedes=[world.new_id()])),
        ("not_found", "memory_update", {"id": id, "resolve": ["a" * 40]}),
        ("not_found", "memory_delete", {"id": world.new_id()}),
        ("conflict", "memory_update", {**stale, "body": "Port 82"}),
        ("conflict", "memory_update", {**stale, "importance": 3, "strict": True}),
        ("conflict", "memory_delete", stale),
    ]
    for codes, tool, arguments in calls:
        refuse(vault, ada, codes, tool, **arguments)


@case("review/claims-and-hand-offs-go-through", "review", "REVIEW-1", shared=True)
def coordination(world: World) -> None:
    if "coordination" not in world.candidate.levels:
        return  # Such a program has neither.
    vault, ada, _ = scene(world)
    ada.ok("memory_claim", name="build")
    expect("claims/fence" in vault.paths(), "a claim was not committed")
    ada.ok("memory_claim", name="build", release=True)
    fields = new_memory(world, key=f"handoff/{world.word()}", body="Done.\n\n- [ ] Test")
    id = ada.ok("memory_write", **fields)["memory"]["id"]
    ada.ok("memory_update", id=id, body="Done.\n\n- [x] Test")
    expect("- [x] Test" in vault.text_of(id), "a hand-off's tick was not committed")
    expect_equal([p for p in vault.paths() if p.startswith("proposals/")], [], "the proposals")
    for more in {"key": "handoffs"}, {"key": "a/handoff/b"}, {"confirmed": True}:
        propose(vault, ada, "memory_write", **new_memory(world, **more))


@case("review/the-setting", "review", "REVIEW-1")
def setting(world: World) -> None:
    for line, waits in {
        "review: off": False,
        "# review: agents": False,
        "review: 'agents' # for now": True,
        "review: agent": True,
        "review: true": True,
        "review: [agents": True,
    }.items():
        vault = world.vault({SETTINGS: f"format: 1\n{line}\n"})
        ada = world.start(vault)
        result = ada.ok("memory_write", **new_memory(world))
        found = bool(result.get("proposal")), vault.path_of(result["memory"]["id"]) is None
        expect_equal(found, (waits, waits), f"with {line!r}, whether it is proposed and held back")
        ada.kill()


@case("review/each-vault-has-its-setting", "review", "REVIEW-1 REVIEW-2")
def project_vault(world: World) -> None:
    if "receipts" not in world.candidate.levels:
        return  # Such a program has one vault.
    code, vault = world.project(), world.vault()
    code.commit({PROJECT_CONFIG: REVIEW_ON})
    ada, before = world.start(vault, cwd=code.path), set(files_in(code.path))
    result = ada.ok("memory_write", **new_memory(world, share=True))
    stem = f".memory/proposals/{result['memory']['id']}/{result['proposal']}"
    expect_equal(set(files_in(code.path)) - before, {f"{stem}.md", f"{stem}.json"}, "new files")
    vault.text_of(ada.ok("memory_write", **new_memory(world))["memory"]["id"])


@case("review/only-the-proposer-reads-it", "review", "REVIEW-2 REVIEW-3", shared=True)
def reading(world: World) -> None:
    vault, ada, namesake = scene(world)
    id = plant(world, vault)
    changed = propose(vault, ada, "memory_update", id=id, append="More.")
    new = propose(vault, ada, "memory_write", **new_memory(world))
    for one, body in (changed, "Text.\nMore."), (new, "Text."):
        memory = ada.ok("memory_read", id=one.id)["memory"]
        expect_like(memory, {"body": body, "revision": one.revision}, "the proposer's read")
    expect_equal(body_for(namesake, id), "Text.", "the body on another connection")
    namesake.refused("not_found", "memory_read", id=new.id)
    theirs = propose(vault, namesake, "memory_update", id=id, append="Other.")
    bodies = body_for(ada, id), body_for(namesake, id)
    expect_equal(bodies, ("Text.\nMore.", "Text.\nOther."), "what each proposer reads")
    mine, again, other = (one.note.get("proposer", "absent") for one in (changed, new, theirs))
    expect_equal(again, mine, "`proposer` in a second note of one connection")
    expect(mine is None or mine != other, f"two connections have the `proposer` {mine!r}")


@case("review/shown-to-nobody", "review", "REVIEW-3", shared=True)
def hidden(world: World) -> None:
    vault, ada, other = scene(world)
    word, standing = world.word(), world.word()
    kept = sorted(plant(world, vault, name=f"{standing} {n}") for n in range(3))
    propose(vault, ada, "memory_update", id=kept[0], name=word, append=word, add_tags=[word])
    propose(vault, ada, "memory_delete", id=kept[1])
    propose(vault, ada, "memory_write", **new_memory(world, name=word, supersedes=[kept[2]]))
    later = world.start(vault)
    texts = [later.info["instructions"]]
    for agent in ada, other, later:
        listed, found = agent.ok("memory_list"), agent.ok("memory_search", query=standing)
        shown = sorted(ids(listed["memories"])), listed["total"], sorted(ids(found["results"]))
        expect_equal(shown, (kept, 3, kept), "a list, its `total` and a search")
        expect_equal(agent.ok("memory_list", tags=[word])["total"], 0, "those with a proposed tag")
        hits = agent.ok("memory_search", query=word)["results"]
        texts += [json.dumps([listed, found, hits]), briefing(agent)]
    later.kill()
    for text in texts:
        expect(word not in text, f"proposed text is shown: {text:.400}")
        expect_equal([id for id in kept if id not in text], [], "memories that are left out")


@case("review/a-further-change-replaces", "review", "REVIEW-2 REVIEW-4", shared=True)
def further(world: World) -> None:
    vault, ada, _ = scene(world)
    id = plant(world, vault)
    for first in (
        propose(vault, ada, "memory_update", id=id, append="First."),
        propose(vault, ada, "memory_write", **new_memory(world, body="First.")),
    ):
        second = propose(vault, ada, "memory_update", first, id=first.id, description="Second")
        third = propose(vault, ada, "memory_update", second, id=first.id, append="Third.")
        lost = [word for word in ("First.", "Second", "Third.") if word not in third.text]
        expect_equal(lost, [], "changes that the last proposal lacks")
        expect_equal(third.base, first.base, "its base")
        offered = sorted(third.note.get("replaces", ()))
        expect_equal(offered, sorted([first.revision, second.revision]), "its `replaces`")
        if first.base:
            last = propose(vault, ada, "memory_delete", third, id=id)
            expect_like(last.note, {"path": path_of(id, "_archive")}, "the delete's note")


@case("review/the-same-call-again", "review", "REVIEW-4", shared=True)
def again(world: World) -> None:
    vault, ada, _ = scene(world)
    calls: list[tuple[str, Json]] = [
        ("memory_write", new_memory(world)),
        ("memory_update", {"id": plant(world, vault), "description": "New"}),
        ("memory_update", {"id": plant(world, vault), "append": "More."}),
        ("memory_delete", {"id": plant(world, vault), "reason": "Outdated"}),
    ]
    for tool, arguments in calls:
        propose(vault, ada, tool, **arguments)
        with unchanged(vault):
            ada.ok(tool, **arguments)


@case("review/taken-back", "review", "REVIEW-4", shared=True)
def taken_back(world: World) -> None:
    vault, ada, _ = scene(world)
    id = plant(world, vault, updated_at="'2026-04-14T09:30:00.000Z'")
    changed = propose(vault, ada, "memory_update", id=id, append="More.")
    new = propose(vault, ada, "memory_write", **new_memory(world))
    with one_commit(vault, dict.fromkeys(changed.paths, "D")):
        ada.ok("memory_update", id=id, body="Text.", base_revision=changed.revision)
    with one_commit(vault, dict.fromkeys(new.paths, "D")):
        ada.ok("memory_delete", id=new.id)
    expect_equal(body_for(ada, id), "Text.", "the body")
    ada.refused("not_found", "memory_read", id=new.id)


@case("review/others-proposals-stay", "review", "REVIEW-3 REVIEW-4", shared=True)
def others(world: World) -> None:
    vault, ada, namesake = scene(world)
    id = plant(world, vault, updated_at="'2026-04-14T09:30:00.000Z'")
    theirs = propose(vault, namesake, "memory_update", id=id, append="Theirs.")
    # One of no connection, and one that is damaged.
    stem, note = f"proposals/{id}/prop_{'a' * 12}", json.dumps(theirs.note | {"proposer": None})
    files = {f"{stem}.md": theirs.text, f"{stem}.base.md": theirs.base, f"{stem}.json": note}
    vault.commit({**files, f"proposals/{id}/prop_{'b' * 12}.json": "{"})
    expect_equal(body_for(ada, id), "Text.", "the body beside others' proposals")
    first = propose(vault, ada, "memory_update", id=id, append="Mine.")
    second = propose(vault, ada, "memory_update", first, id=id, append="More.")
    expect("Theirs." not in second.text, "a proposal took in another's change")
    with one_commit(vault, dict.fromkeys(second.paths, "D")):
        ada.ok("memory_update", id=id, body="Text.", base_revision=second.revision)
    expect_equal(body_for(ada, id), "Text.", "the body after taking a change back")
    propose(vault, ada, "memory_delete", id=id)


@case("review/no-call-accepts", "review", "REVIEW-1 REVIEW-5")
def never_accepted(world: World) -> None:
    vault, word = world.vault({SETTINGS: REVIEW_ON}), world.word()
    ada, id = world.start(vault), plant(world, vault)
    waiting = [
        propose(vault, ada, "memory_update", id=id, append=word),
        propose(vault, ada, "memory_write", **new_memory(world, body=word)),
    ]
    for config in REVIEW_ON, REVIEW_OFF:
        vault.commit({SETTINGS: config})
        later = world.start(vault)
        for agent in later, ada:
            for one in waiting:
                agent.call("memory_update", id=one.id, resolve=[one.name])
                agent.call("memory_update", id=one.id, resolve=[one.revision])
                agent.call("memory_update", id=one.id, description=world.word())
            agent.ok("memory_sync")
            found = [path for path, data in files_in(vault.path).items() if word.encode() in data]
            folders = sorted(path.rpartition("/")[0] for path in found)
            wanted = sorted(f"proposals/{one.id}" for one in waiting)
            expect_equal(folders, wanted, f"under {config!r}, the folders with the proposed text")
    vault.text_of(later.ok("memory_write", **new_memory(world))["memory"]["id"])


@case("review/a-sync-carries-proposals", "review", "REVIEW-5")
def carried(world: World) -> None:
    id = world.new_id()
    remote = world.remote({SETTINGS: REVIEW_ON, path_of(id): file_of()})
    a, b = world.clone(remote), world.clone(remote)
    ada, bo = world.start(a), world.start(b, "bo")
    hers = propose(a, ada, "memory_update", id=id, append="Hers.")
    his = propose(b, bo, "memory_update", id=id, append="His.")

    def expect_everywhere(wanted: dict[str, bytes]) -> None:
        for agent in ada, bo, ada:
            agent.ok("memory_sync")
        expect_equal(remote.paths(), sorted(wanted), "upstream's files")
        for clone in a, b:
            expect_equal(files_in(clone.path), wanted, "a clone's files")

    both = files_in(a.path) | files_in(b.path)
    expect_everywhere(both)
    b.commit(dict.fromkeys(hers.paths), "Reject")
    expect_everywhere({path: data for path, data in both.items() if path not in hers.paths})
    bodies = body_for(ada, id), body_for(bo, his.id)
    expect_equal(bodies, ("Text.", "Text.\nHis."), "the bodies after one was rejected")

"""What the page's calls do in the cases that need no browser to show."""

import json

import pytest
from dashboard.browsing import checkout, contradict, working_in
from sync.purging import SECRET, purge

from herdbook import open_vault
from herdbook.dashboard.calls import Calls
from herdbook.model.errors import ConflictError, HerdbookError, NotFoundError
from herdbook.operations import activity
from support import body_of, converge, file_of, git, note


def calling(vault):
    calls = Calls(vault)
    return lambda call, /, **given: calls.answer(call, given)


async def only_dispute(ask):
    [conflict] = (await ask("overview"))["conflicts"]
    return conflict, await ask("dispute", id=conflict["id"], revision=conflict["revision"])


@pytest.mark.parametrize("forgetter", [0, 1])
@pytest.mark.parametrize("keep", ["current", "other"])
async def test_an_edit_against_a_forgetting(forgetter, keep, clones):
    memory = await note(clones[0], "Port 80.\n\nHost a.")
    await converge(*clones)
    await clones[forgetter].delete(memory.id)
    await clones[1 - forgetter].update(memory.id, body="Port 81.\n\nHost a.")
    await converge(*clones)
    ask, names = calling(vault := clones[0]), ("ada", "bo")
    conflict, found = await only_dispute(ask)
    assert found["parts"] == [{"field": "body", "current": ["Port 81."], "other": ["Port 80."]}]
    assert found["by"] == {"current": names[1 - forgetter], "other": names[forgetter]}

    done = await ask("resolve", id=memory.id, keep=keep, seen=conflict["seen"])
    assert (await vault.list()).total == (keep == "current")
    await ask("take_back", action=done["action"])
    assert await body_of(vault, memory.id) == "Port 81.\n\nHost a."
    assert (await only_dispute(ask))[1]["parts"] == found["parts"]
    await converge(*clones)


async def test_a_dispute_over_fields_and_one_over_another_file(clones):
    a, b = clones
    memory = await note(a)
    await converge(a, b)
    for clone, importance in ((a, 3), (b, 7)):
        await clone.update(memory.id, importance=importance, add_tags=[f"t{importance}"])
    await converge(a, b)
    ask = calling(b)
    assert (await only_dispute(ask))[1]["parts"] == [
        {"field": "importance", "current": ["3"], "other": ["7"]}
    ]
    await ask("resolve", id=memory.id, keep="current")

    for clone, word in ((a, "One"), (b, "Two")):
        (clone.path / "README.md").write_text(f"Ours.\n{word}\n")
        git(clone.path, "add", "README.md")
        git(clone.path, "commit", "-m", "Explain")
    await converge(a, b)
    assert (await only_dispute(ask))[1]["parts"] == [
        {"field": "file", "current": ["One"], "other": ["Two"]}
    ]
    done = await ask("resolve", id="README.md", keep="other")
    assert (b.path / "README.md").read_text() == "Ours.\nTwo\n"
    await ask("take_back", action=done["action"])
    assert (b.path / "README.md").read_text() == "Ours.\nOne\n"
    assert len(await b.conflicts()) == 1


async def test_a_record_that_cannot_be_read_shows_its_text(clones):
    memory = await note(clones[0])
    await contradict(clones, memory, "One.", "Two.")
    [conflict] = await clones[0].conflicts()
    (clones[0].path / conflict.path).write_text("---\nname: [\n---\nBroken.\n")
    shown, found = await only_dispute(calling(clones[0]))
    assert shown["current"].body == "One."
    assert "Broken." in [line for part in found["parts"] for line in part["other"]]


async def test_an_action_in_a_project_vault_is_taken_back(vault, tmp_path):
    async with working_in(checkout(tmp_path / "code"), vault) as agent:
        await agent.init_project()
        memory, ask = await note(agent, "Port 80.\n\nHost a.", share=True), calling(agent)
        edit = {"id": memory.id, "base_revision": memory.revision, "body": "Port 81.\n\nHost a."}
        done = await ask("update", **edit)
        await agent.update(memory.id, append="Later.")
        await ask("take_back", action=done["action"])
        assert await body_of(agent, memory.id) == "Port 80.\n\nHost a.\nLater."


async def test_a_confirmation_of_a_memory_with_no_record_is_taken_back(
    vault, tmp_path, monkeypatch
):
    monkeypatch.setenv("GIT_COMMITTER_DATE", "2020-01-01T00:00Z")
    code = checkout(tmp_path / "code", app="RETRIES = 3\n")
    monkeypatch.delenv("GIT_COMMITTER_DATE")
    (vault.path / "memories/project").mkdir(parents=True, exist_ok=True)
    head = "profile: acme/api\nevidence: [path:app.py]\nupdated_at: 2021-01-01"
    (vault.path / "memories/project/old.md").write_text(f"---\n{head}\n---\n`RETRIES` is 3.")
    checkout(code, app="RETRIES = 5\n")
    async with working_in(code, vault) as agent:
        ask, memory = calling(agent), (await agent.read("old")).memory
        assert memory.marks == ["recheck"]
        code = (await ask("recheck", id="old"))["digest"]
        done = await ask("confirm", id="old", seen=memory.revision, code=code)
        assert (await agent.read("old")).memory.marks == ["ok"]
        await agent.update("old", add_tags=["later"])
        await agent.update("old", remove_tags=["later"])
        await ask("take_back", action=done["action"])
        assert (await agent.read("old")).memory.marks == ["recheck"]


@pytest.mark.parametrize("share", [False, True], ids=["standalone", "project"])
async def test_purged_text_is_not_brought_back(share, vault, tmp_path):
    async with working_in(checkout(tmp_path / "code"), vault) as agent:
        await agent.init_project()
        memory, ask = await note(agent, f"It is {SECRET}.", share=share), calling(agent)
        done = await ask("update", id=memory.id, base_revision=memory.revision, body="It is gone.")
        calls = [("take_back", {"action": done["action"]})]
        if not share:
            last = (await ask("activity"))["changes"][0]
            plan = await ask("preview", commit=last["commit"], id=memory.id)
            calls.append(("undo", {"plan": plan["plan"]}))
        await purge(agent)
        for call, given in calls:
            with pytest.raises(NotFoundError, match="A purge came after"):
                await ask(call, **given)
        assert await body_of(agent, memory.id) == "It is gone."


async def test_a_forgotten_memory_gets_its_last_text_back(vault):
    first, ask = await note(vault, "First."), calling(vault)
    await vault.update(first.id, body="Second.")
    await vault.delete(first.id, reason="Stale")
    done = await ask("restore", id=first.id, revision=first.revision)
    await ask("take_back", action=done["action"])
    [gone] = await ask("forgotten")
    assert (gone.body, gone.retired_reason) == ("Second.", "Stale")
    await vault.restore(first.id, first.revision)
    await vault.undo()
    assert [gone.body for gone in await ask("forgotten")] == ["Second."]


async def test_a_preview_promises_nothing_that_an_undo_would_not_do(clones, tmp_path):
    await contradict(clones, memory := await note(clones[0]), "One.", "Two.")
    async with working_in(checkout(tmp_path / "code"), clones[1], "cy") as agent:
        await agent.init_project()
        await agent.share((await note(agent, "For all.", "Shared")).id)
        plans = [await calling(agent)("preview", author=name) for name in ("bo", "cy")]
        assert [(plan["changes"], plan["shared"]) for plan in plans] == [(0, 0), (0, 2)]
        assert await body_of(agent, memory.id) == "One."


async def test_a_restore_does_not_overwrite_what_was_not_seen(vault):
    first, ask = await note(vault), calling(vault)
    seen = (await vault.update(first.id, body="Second.")).memory.revision
    file_of(vault, first).write_text(file_of(vault, first).read_text() + "By hand.\n")
    with pytest.raises(ConflictError, match="nothing was done"):
        await ask("restore", id=first.id, revision=first.revision, seen=seen)
    assert await body_of(vault, first.id) == "Second.\nBy hand."


@pytest.mark.parametrize("seconds", [0, 60], ids=["out of time", "in time"])
async def test_pages_and_undoing_span_the_vaults(seconds, home, tmp_path, monkeypatch):
    monkeypatch.setattr(activity, "PAGE", 3)
    monkeypatch.setattr(activity, "_PAGE_S", seconds)
    (home / ".herdbook").mkdir()
    routes = {"vaults": {"acme/billing": str(tmp_path / "team")}}
    (home / ".herdbook/config.json").write_text(json.dumps(routes))
    async with open_vault(author="ada", project="acme/api", sync=False) as vault:
        bot, ask, names = vault.view(author="bot"), calling(vault), []
        for number in range(8):
            profile = ("acme/api", "acme/billing")[number % 2]
            names.append((await note(bot, name=f"N{number}", profile=profile)).name)
        page = await ask("activity")
        found = page["changes"]
        await note(vault, name="Meanwhile")
        while page["next"]:
            page = await ask("activity", after=json.loads(json.dumps(page["next"])))
            found += page["changes"]
        assert sorted(change["name"] for change in found) == names

        plan = await ask("preview", author="Bot")
        assert (plan["changes"], (await vault.list(profile="all")).total) == (8, 9)
        done = await ask("undo", plan=plan["plan"])
        assert (await vault.list(profile="all")).total == 1
        await ask("take_back", action=done["action"])
        assert (await vault.list(profile="all")).total == 9


@pytest.mark.parametrize(
    ("call", "given"),
    [
        ("activity", {"after": {"x": ["--all", None, ""]}}),
        ("activity", {"after": 7}),
        ("activity", {"until": "soon"}),
        ("preview", {}),
        ("preview", {"commit": "f" * 40, "id": "x"}),
        ("undo", {"plan": []}),
        ("take_back", {"action": "0"}),
        ("release", {"vault": "/", "profile": None, "name": "x", "fence": 1}),
        ("release", {"vault": 1, "profile": 2, "name": 3, "fence": "x"}),
        ("dispute", {"id": "../x", "revision": 1}),
        ("recheck", {"id": None}),
        ("about", {"files": 5}),
        ("search", {"query": "x", "tags": 5}),
        ("restore", {"id": "x", "seen": 5}),
        ("write", {"self": 1}),
    ],
)
async def test_a_wrong_call_gets_an_error_of_ours(call, given, tmp_path):
    async with open_vault(tmp_path / "vault", sync=False) as vault:
        await note(vault)
        with pytest.raises(HerdbookError) as caught:
            await calling(vault)(call, **given)
    assert caught.value.code in ("invalid", "not_found")

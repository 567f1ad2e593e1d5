"""A settlement changes what was in dispute and nothing else, and merges like any other change."""

import pytest

from herdbook import ConflictError, NotFoundError
from support import body_of, call, cli_json, converge, file_of, git, mcp_client, note


async def contradict(a, b, base="Deploy on Monday.", **sides):
    memory = await note(a, base, description="Old")
    await converge(a, b)
    sides = sides or {"body": ("Ask the release owner first.", "Never ship by hand.")}
    for index, clone in enumerate((a, b)):
        await clone.update(memory.id, **{key: values[index] for key, values in sides.items()})
    await converge(a, b)
    assert len(await a.conflicts()) == 1
    return memory.id


async def test_taking_the_other_side_keeps_what_was_added_since(clones):
    a, b = clones
    id = await contradict(a, b)
    await a.update(id, append="Use TLS.", add_tags=["later"], description="New")
    settled = (await a.resolve(id, keep="other")).memory
    assert settled.body == "Never ship by hand.\nUse TLS."
    assert (settled.tags, settled.description) == (["later"], "New")


async def test_so_it_does_for_two_files_made_by_hand(clones):
    a, b = clones
    for clone, text in zip(clones, ("Ask first.", "Never by hand."), strict=True):
        (clone.path / "memories/project").mkdir(parents=True, exist_ok=True)
        (clone.path / "memories/project/deploy.md").write_text(f"{text}\n")
    await converge(a, b)
    await a.update("deploy", append="Use TLS.")
    assert (await a.resolve("deploy", keep="other")).memory.body == "Never by hand.\nUse TLS."


async def test_and_for_a_hand_edit_that_a_pull_met(clones, monkeypatch):
    a, b = clones
    memory = await note(a, "Deploy on Monday.")
    await converge(a, b)
    await b.update(memory.id, body="Ask first.")
    await b.sync()
    path = file_of(a, memory)
    clean = path.read_text()
    path.write_text("---\nbroken")
    await a.sync()
    path.write_text(clean.replace("Deploy on Monday.", "Never by hand."))
    await a.update(memory.id, append="Use TLS.")
    assert (await a.resolve(memory.id, keep="other")).memory.body == "Never by hand.\nUse TLS."


async def test_new_text_keeps_what_was_added_since_and_other_disputes_stay(clones):
    a, b = clones
    id = await contradict(a, b)
    await a.update(id, description="A's")
    await b.update(id, description="B's", append="Use TLS.")
    await converge(a, b)
    cli_json("resolve", id, "--body", "Ask, then ship by CI.", "--vault", a.path, "--no-sync")
    read = await a.read(id)
    assert read.memory.body == "Ask, then ship by CI.\nUse TLS."
    assert [conflict.fields for conflict in read.conflicts] == [["description"]]


async def test_an_agent_settles_from_what_it_read(clones):
    a, b = clones
    id = await contradict(a, b)
    async with mcp_client(a.path, "--no-sync") as client:
        [record] = (await call(client, "memory_read", id=id))["conflicts"]
        await a.update(id, append="Use TLS.")
        body = record["other"]["body"]
        await call(client, "memory_update", id=id, body=body, resolve=[record["revision"]])
    assert await body_of(a, id) == "Never ship by hand.\nUse TLS."


@pytest.mark.parametrize("field", ["body", "description"])
async def test_a_disputed_part_that_was_changed_again_is_not_overwritten(clones, field):
    a, b = clones
    id = await contradict(a, b, **{field: ("One.", "Two.")})
    await a.update(id, **{field: "Three."})
    with pytest.raises(ConflictError, match="keep the current side"):
        await a.resolve(id, keep="other")
    await a.update(id, **{field: "Two and three."})
    assert getattr((await a.resolve(id, keep="current")).memory, field) == "Two and three."


async def test_a_later_forget_or_deletion_is_not_undone(clones):
    a, b = clones
    id = await contradict(a, b)
    await a.delete(id)
    settled = (await a.resolve(id, keep="other")).memory
    assert (settled.body, bool(settled.retired_at)) == ("Never ship by hand.", True)

    (b.path / f"memories/project/{id}.md").unlink()
    with pytest.raises(NotFoundError, match="Restore"):
        await b.resolve(id, keep="other")
    await b.restore(id)
    assert (await b.resolve(id, keep="other")).memory.body == "Never ship by hand."


@pytest.mark.parametrize("first", ["current", "other"])
@pytest.mark.parametrize("field", ["body", "description", "type"])
async def test_opposite_settlements_are_a_conflict_again(clones, first, field):
    a, b = clones
    values = ("user", "feedback") if field == "type" else ("Ask first.", "Never by hand.")
    id = await contradict(a, b, **{field: values})
    chosen = dict(zip(("current", "other"), values, strict=True))
    [second] = chosen.keys() - {first}
    await a.resolve(id, keep=first)
    await b.resolve(id, keep=second)
    await b.update(id, append="Use TLS.", add_tags=["b"])
    await converge(a, b)

    read = await a.read(id)
    [conflict] = read.conflicts
    assert conflict.fields == [field]
    assert getattr(read.memory, field).startswith(chosen[first])
    settled = (await a.resolve(id, keep="other")).memory
    assert getattr(settled, field).startswith(chosen[second])
    assert (settled.body.count("Use TLS."), settled.tags) == (1, ["b"])
    await converge(a, b)
    assert await b.conflicts() == []


@pytest.mark.parametrize("how", ["--rebase", "--no-rebase"])
@pytest.mark.parametrize("keeps", [("current", "other"), ("other", "current"), ("other", "other")])
async def test_so_they_are_after_a_plain_git_pull(clones, keeps, how):
    a, b = clones
    id = await contradict(a, b)
    await note(b, "Unrelated.", "Unrelated")
    chosen = [(await c.resolve(id, keep=k)).memory.body for c, k in zip(clones, keeps, strict=True)]
    await a.sync()
    git(b.path, "pull", how, "--no-edit")
    await converge(b, a)
    read = await a.read(id)
    assert [read.memory.body, *(c.other.body for c in read.conflicts)] == [*dict.fromkeys(chosen)]


@pytest.mark.parametrize("keep", ["current", "other"])
async def test_equal_settlements_stay_settled(clones, keep):
    a, b = clones
    id = await contradict(a, b)
    for clone, text in zip(clones, ("From A.", "From B."), strict=True):
        chosen = (await clone.resolve(id, keep=keep)).memory.body
        await clone.update(id, append=text)
    await converge(a, b)
    read = await a.read(id)
    if keep == "current":
        assert (read.memory.body, read.conflicts) == (f"{chosen}\nFrom A.\nFrom B.", [])
    else:
        assert "From B." in "".join([read.memory.body, *(c.other.body for c in read.conflicts)])


async def test_new_text_against_keeping_is_a_conflict_again(clones):
    a, b = clones
    id = await contradict(a, b)
    await a.resolve(id, keep="current")
    await b.resolve(id, body="A third way.")
    await converge(a, b)
    read = await a.read(id)
    assert read.memory.body == "Ask the release owner first."
    assert [conflict.other.body for conflict in read.conflicts] == ["A third way."]


@pytest.mark.parametrize("keeps", [("current", "other"), ("other", "current")])
async def test_keeping_against_forgetting_is_a_conflict_again(clones, keeps):
    a, b = clones
    memory = await note(a)
    await converge(a, b)
    await a.delete(memory.id)
    await b.update(memory.id, append="Still true.")
    await converge(a, b)
    for clone, keep in zip(clones, keeps, strict=True):
        await clone.resolve(memory.id, keep=keep)
    await converge(a, b)
    assert [conflict.fields for conflict in (await a.read(memory.id)).conflicts] == [["forgotten"]]


async def test_a_file_that_is_no_memory_is_settled_by_the_same_rules(clones):
    a, b = clones
    for clone, name in zip(clones, "ab", strict=True):
        (clone.path / "profiles").mkdir()
        (clone.path / "profiles/x.yaml").write_text(f"name: {name}\n")
    await converge(a, b)
    await a.resolve("profiles/x.yaml", keep="current")
    await b.resolve("profiles/x.yaml", keep="other")
    await converge(a, b)
    assert git(a.path, "show", "HEAD:profiles/x.yaml") == "name: a"
    assert len(await a.conflicts()) == 1

    (a.path / "profiles/x.yaml").write_text("name: a\naliases: [later]\n")
    with pytest.raises(ConflictError, match="changed again"):
        await a.resolve("profiles/x.yaml", keep="other")
    await a.resolve("profiles/x.yaml", keep="current")
    assert "later" in (a.path / "profiles/x.yaml").read_text()

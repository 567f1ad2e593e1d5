import sys

import anyio
import pytest

import herdbook
from herdbook import ConflictError, InvalidError, NotFoundError, TooLargeError, open_vault
from support import assert_whole, body_of, file_of, git, note, symlink


async def test_a_write_is_one_commit_by_its_agent(vault):
    memory = await note(vault, tags=["net"], kind="fact")
    path = f"memories/project/{memory.id}.md"
    assert git(vault.path, "rev-parse", f"HEAD:{path}") == memory.revision
    assert git(vault.path, "log", "-1", "--format=%an|%s|%(trailers)") == (
        f"ada|remember: Port|Memory-Id: {memory.id}"
    )
    assert (await vault.read(memory.id)).memory == memory
    assert (memory.author, memory.profile, memory.tags) == ("ada", "acme/api", ["net"])
    assert_whole(vault.path)


async def test_the_person_commits(vault, home):
    (home / ".gitconfig").write_text("[user]\nname = Grace\nemail = grace@example.invalid\n")
    git(home, "config", "--file", ".gitconfig", "commit.gpgSign", "true")
    script = "import anyio, herdbook, sys\n" + (
        "async def main():\n"
        "    async with herdbook.open_vault(sys.argv[1], author='ada') as vault:\n"
        "        await vault.write(name='n', type='user', body='b')\n"
        "anyio.run(main)"
    )
    done = await anyio.run_process([sys.executable, "-c", script, str(vault.path)])
    assert done.stdout + done.stderr == b""
    assert git(vault.path, "log", "-1", "--format=%an|%cn|%ce") == "ada|Grace|grace@example.invalid"


async def test_reading_creates_no_vault(vault):
    assert (await vault.search("port")).results == []
    assert (await vault.list()).total == 0
    assert not (await vault.status()).exists
    assert "Nothing is saved" in await vault.briefing()
    with pytest.raises(NotFoundError):
        await vault.update("mem_000000000000", append="x")
    assert not vault.path.exists()


async def test_a_folder_of_other_things_is_not_made_a_vault(tmp_path):
    (tmp_path / "main.py").write_text("")
    with pytest.raises(InvalidError, match="not a vault"):
        async with open_vault(tmp_path):
            pass
    assert not (tmp_path / ".git").exists()


async def test_an_identical_write_returns_the_first(vault):
    results = []

    async def write():
        results.append(await vault.write(name="Port", type="project", body="80"))

    async with anyio.create_task_group() as group:
        for _ in range(6):
            group.start_soon(write)
    assert len({result.memory.id for result in results}) == 1
    assert sum(result.created for result in results) == 1
    assert (await note(vault, "81")).id != results[0].memory.id


async def test_a_correction_and_an_addition_from_an_older_read_both_stand(vault):
    seen = await note(vault)
    await vault.update(seen.id, body="The port is 81.", base_revision=seen.revision)
    result = await vault.view(author="bo").update(
        seen.id, body="The port is 80. Use TLS.", base_revision=seen.revision
    )
    assert (result.memory.body, result.merged) == ("The port is 81. Use TLS.", True)
    assert git(vault.path, "log", "-2", "--format=%an").split() == ["bo", "ada"]


async def test_a_contradiction_changes_nothing_and_returns_the_current_memory(vault):
    seen = await note(vault)
    current = (await vault.update(seen.id, body="The port is 81.")).memory
    head = git(vault.path, "rev-parse", "HEAD")
    with pytest.raises(ConflictError) as refused:
        await vault.update(seen.id, body="The port is 82.", name="New", base_revision=seen.revision)
    assert refused.value.details == {"memory": current, "fields": ["body"]}
    assert git(vault.path, "rev-parse", "HEAD") == head
    assert_whole(vault.path)


async def test_stale_bases_that_are_refused(vault):
    seen, other = await note(vault), await note(vault, "Other")
    await vault.update(seen.id, add_tags=["a"])
    for call in (
        lambda: vault.update(seen.id, name="New", base_revision=seen.revision, strict=True),
        lambda: vault.delete(seen.id, base_revision=seen.revision),
        lambda: vault.update(seen.id, name="New", base_revision="0" * 40),
        lambda: vault.update(seen.id, name="New", base_revision=other.revision),
    ):
        with pytest.raises(ConflictError):
            await call()
    assert (await vault.read(seen.id)).memory.name == "Port"


async def test_an_append_sent_twice_stands_once(vault):
    memory = await note(vault, "Never run tests")
    first = await vault.update(memory.id, append="Use port 81.")
    again = await vault.update(memory.id, append="Use port 81.")
    assert (first.changed, again.changed) == (True, False)
    assert again.memory == first.memory
    await vault.update(memory.id, append="port 81.")
    assert await body_of(vault, memory.id) == "Never run tests\nUse port 81.\nport 81."


async def test_a_reply_says_what_went_and_how_to_get_it_back(vault):
    memory = await note(vault, "\n".join(f"Step {n}" for n in range(20)))
    result = await vault.update(memory.id, body="Also run lint.")
    assert result.removed_lines == 20
    assert memory.revision in result.warnings[0]
    assert (await vault.read(memory.id, revision=result.previous_revision)).memory == memory


async def test_a_change_of_type_moves_the_file_and_merges_follow_it(vault):
    seen = await note(vault)
    await vault.update(seen.id, type="reference")
    result = await vault.update(seen.id, tags=["a"], base_revision=seen.revision)
    assert (result.memory.type, result.memory.tags) == ("reference", ["a"])
    assert git(vault.path, "ls-files", "memories") == f"memories/reference/{seen.id}.md"
    assert_whole(vault.path)


async def test_none_clears_a_field(vault):
    memory = await note(vault, description="d", kind="fact", expires_at="2030-01-02")
    assert memory.expires_at == "2030-01-02T00:00:00.000Z"
    after = (await vault.update(memory.id, description=None, kind=None, expires_at=None)).memory
    assert (after.description, after.kind, after.expires_at) == (None, None, None)


async def test_a_forgotten_memory_is_archived_with_its_reason(vault):
    memory = await note(vault)
    await vault.delete(memory.id, reason="moved")
    assert "retired_reason: moved" in git(vault.path, "show", f"HEAD:_archive/{memory.id}.md")
    assert (await vault.search("port")).results == []
    with pytest.raises(NotFoundError, match="moved"):
        await vault.read(memory.id)
    with pytest.raises(ConflictError):
        await vault.update(memory.id, body="x", base_revision=memory.revision)
    assert (await vault.delete(memory.id, base_revision=memory.revision)).id == memory.id
    assert_whole(vault.path)


async def test_ids_may_be_shortened_while_they_stay_unique(vault):
    one, _ = await note(vault), await note(vault, "Other")
    assert (await vault.read(one.id[:12])).memory.id == one.id
    assert (await vault.read(one.id[4:12])).memory.id == one.id
    with pytest.raises(InvalidError, match="more of the id"):
        await vault.delete("mem_")


@pytest.mark.parametrize(
    ("error", "fields"),
    [
        (InvalidError, {"name": " "}),
        (InvalidError, {"name": 7}),
        (InvalidError, {"type": "note"}),
        (InvalidError, {"body": ""}),
        (InvalidError, {"body": "half \ud83d"}),
        (InvalidError, {"body": "nul \0"}),
        (InvalidError, {"tags": [1]}),
        (InvalidError, {"importance": float("nan")}),
        (InvalidError, {"confidence": 2}),
        (InvalidError, {"kind": "rumour"}),
        (InvalidError, {"expires_at": "01/02/2027"}),
        (InvalidError, {"profile": "all"}),
        (InvalidError, {"supersedes": ["../x"]}),
        (NotFoundError, {"supersedes": ["mem_000000000000"]}),
        (TooLargeError, {"name": "n" * 101}),
        (TooLargeError, {"description": "d" * 201}),
        (TooLargeError, {"body": "é" * (128 * 1024 + 1)}),
        (TooLargeError, {"tags": [f"t{n}" for n in range(65)]}),
        (TooLargeError, {"evidence": [f"path:{n}" for n in range(33)]}),
    ],
)
async def test_bad_fields_change_nothing(vault, error, fields):
    memory = await note(vault)
    head = git(vault.path, "rev-parse", "HEAD")
    with pytest.raises(error):
        await note(vault, **{"body": "Other", **fields})
    with pytest.raises(error):
        await vault.update(memory.id, **fields)
    assert git(vault.path, "rev-parse", "HEAD") == head
    assert git(vault.path, "status", "--porcelain") == ""


async def test_growth_past_a_limit_is_refused(vault):
    memory = await note(vault, "x" * (256 * 1024), tags=[f"t{n}" for n in range(64)])
    for change in ({"append": "y"}, {"add_tags": ["one-more"]}):
        with pytest.raises(TooLargeError):
            await vault.update(memory.id, **change)
    with pytest.raises(TooLargeError):
        await vault.search("q" * 1001)
    assert (await vault.read(memory.id)).memory == memory


@pytest.mark.parametrize("name", ["a\nMemory-Id: x", 'say "hi"', "\x1b[31mred", "--amend", "a: #b"])
async def test_names_stay_text(vault, name):
    memory = await note(vault.view(author="a <b>\nparent c"), name=name)
    assert (await vault.read(memory.id)).memory.name == name
    message = git(vault.path, "log", "-1", "--format=%B")
    assert message.split("\n")[1:] == ["", f"Memory-Id: {memory.id}"]
    assert "\x1b" not in message + file_of(vault, memory).read_text("utf-8")
    assert_whole(vault.path)


async def test_symlinks_are_not_followed(vault, tmp_path):
    await note(vault)
    outside = tmp_path / "outside"
    outside.mkdir()
    (outside / "mem_outside00000.md").write_text("Private text")
    symlink(vault.path / "memories/user", outside)
    symlink(vault.path / "memories/project/mem_link.md", outside / "mem_outside00000.md")
    with pytest.raises(InvalidError, match="symlink"):
        await note(vault, type="user")
    with pytest.raises(InvalidError, match="symlink"):
        await vault.read("mem_link")
    await vault.reindex()
    assert (await vault.search("private")).results == []
    assert {p.path for p in (await vault.status()).problems} == {
        "memories/user",
        "memories/project/mem_link.md",
    }
    assert len(list(outside.iterdir())) == 1


async def test_a_newer_format_is_refused(vault):
    await note(vault)
    (vault.path / ".herdbook/config.yaml").write_text("format: 2\nsync: what\n")
    with pytest.raises(herdbook.UnsupportedError, match="Upgrade"):
        await note(vault, "Other")


async def test_an_error_in_the_block_comes_out_as_it_is(tmp_path):
    with pytest.raises(NotFoundError):
        async with open_vault(tmp_path / "vault") as vault:
            await vault.read("mem_000000000000")


async def test_a_stale_update_leaves_out_a_typed_receipt_that_was_removed(vault):
    memory = await note(vault)
    path = file_of(vault, memory)
    path.write_text(path.read_text().replace("\ntype:", "\nevidence: [a, b]\ntype:"))
    base = (await vault.read(memory.id)).memory.revision
    await vault.update(memory.id, evidence=["a"], base_revision=base)
    result = await vault.update(memory.id, evidence=["a", "b", "c"], base_revision=base)
    assert result.memory.evidence == ["a", "path:c"]


async def test_an_append_to_an_empty_body_is_not_doubled(vault):
    file_of(vault, await note(vault)).with_name("typed.md").write_text("---\nname: Empty\n---\n")
    for _ in range(2):
        await vault.update("typed", append="x")
    assert await body_of(vault, "typed") == "x"


async def test_half_a_pair_is_refused_inside_a_json_list(vault):
    with pytest.raises(InvalidError, match="surrogate"):
        await note(vault, tags='["a\\ud83d"]')

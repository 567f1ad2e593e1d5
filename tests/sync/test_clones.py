import pytest

from herdbook import InvalidError, NotFoundError, open_vault
from support import assert_whole, body_of, code_repository, converge, git, hook, note


@pytest.fixture
async def shared(clones):
    memory = await note(clones[0], description="old")
    await converge(*clones)
    return memory


async def test_counts_authors_and_messages(clones, shared):
    a, b = clones
    await note(a, name="From a")
    await note(b, name="From b")
    assert (await b.status()).unpushed == 1
    await a.sync()
    result = await b.sync()
    assert (result.pulled, result.pushed, result.unpushed, result.conflicts) == (1, 1, 0, [])
    assert git(b.path, "log", "-2", "--format=%an %s").split("\n") == [
        "bo remember: From b",
        "ada remember: From a",
    ]
    assert git(b.path, "status", "-sb") == "## main...origin/main"


async def test_different_tags_and_lines_both_stand(clones, shared):
    for vault, word in zip(clones, ("one", "two"), strict=True):
        await vault.update(shared.id, add_tags=[word], append=word)
    await converge(*clones)
    read = await clones[0].read(shared.id)
    assert (read.memory.tags, read.conflicts) == (["one", "two"], [])
    assert read.memory.body == "The port is 80.\none\ntwo"


async def test_two_descriptions_give_one_key_and_one_record(clones, shared, remote):
    a, b = clones
    await a.update(shared.id, description="from a")
    await b.update(shared.id, description="draft")
    theirs = (await b.update(shared.id, description="from b", append="Kept.")).memory
    await converge(a, b)
    stored = git(remote, "show", f"HEAD:memories/project/{shared.id}.md")
    assert stored.count("description:") == 1
    assert "from b" in git(remote, "show", f"HEAD:conflicts/{shared.id}/{theirs.revision}.md")
    for vault in clones:
        read = await vault.read(shared.id)
        assert (read.memory.description, read.memory.body) == ("from a", "The port is 80.\nKept.")
        [conflict] = read.conflicts
        assert (conflict.fields, conflict.base) == (["description"], shared.revision)
        assert (conflict.author, conflict.other) == ("bo", theirs)
        assert len((await vault.status()).conflicts) == 1
        assert f"Open conflicts (1): {shared.id}" in await vault.briefing()


async def test_an_open_conflict_blocks_nothing_and_closes_only_by_name(clones, shared):
    a, b = clones
    for port in (81, 83):
        await a.update(shared.id, body=f"The port is {port}.")
        await b.update(shared.id, body=f"The port is {port + 1}.")
        await converge(a, b)
    await a.update(shared.id, append="Unrelated.")
    first, second = await a.conflicts()
    with pytest.raises(NotFoundError):
        await a.update(shared.id, append="x", resolve=["0" * 40])
    await a.update(shared.id, body="The port is 90.", resolve=[first.revision])
    assert await a.conflicts() == [second]
    await a.delete(shared.id, resolve=[second.revision])
    await converge(a, b)
    assert await b.conflicts() == []
    assert not (b.path / "conflicts").exists()


@pytest.mark.parametrize(("keep", "port"), [("current", 81), ("other", 82)])
async def test_taking_a_side_keeps_the_undisputed_rest(clones, shared, keep, port):
    a, b = clones
    await a.update(shared.id, body="The port is 81.\nFrom a.")
    await b.update(shared.id, body="The port is 82.\nFrom b.")
    await converge(a, b)
    await a.update(shared.id, append="Later.")
    result = await a.resolve(shared.id, keep=keep)
    assert result.memory.body == f"The port is {port}.\nFrom a.\nFrom b.\nLater."
    assert await a.conflicts() == []


async def test_two_memories_of_one_name_both_survive(clones):
    for vault, body in zip(clones, ("make", "ninja"), strict=True):
        await note(vault, body, name="Build steps")
    await converge(*clones)
    assert len((await clones[0].search("build steps")).results) == 2


async def test_a_forget_stays_when_the_other_clone_was_only_offline(clones, shared):
    a, b = clones
    await a.delete(shared.id)
    await note(b, "Other")
    await converge(a, b)
    with pytest.raises(NotFoundError):
        await b.read(shared.id)


@pytest.mark.parametrize("first", [0, 1])
async def test_a_forget_against_an_edit_leaves_it_live_with_a_conflict(clones, shared, first):
    a, b = clones
    await a.delete(shared.id, reason="obsolete")
    await b.update(shared.id, append="Still true.")
    await converge(clones[first], clones[1 - first])
    read = await a.read(shared.id)
    assert read.memory.body.endswith("Still true.")
    assert [(c.fields, c.other.retired_reason) for c in read.conflicts] == [
        (["forgotten"], "obsolete")
    ]
    await a.resolve(shared.id, keep="other")
    assert (await a.list()).total == 0


async def test_merges_follow_a_change_of_type(clones, shared):
    a, b = clones
    await a.update(shared.id, type="reference")
    await b.update(shared.id, append="More.")
    await converge(a, b)
    assert git(a.path, "ls-files", "memories") == f"memories/reference/{shared.id}.md"
    assert (await body_of(a, shared.id)).endswith("More.")


async def test_taking_back_a_local_change_leaves_upstreams_equal_one(clones, shared):
    a, b = clones
    await a.update(shared.id, description="new")
    await b.update(shared.id, description="new")
    await b.update(shared.id, description="old")
    await converge(a, b)
    assert (await b.read(shared.id)).memory.description == "new"


async def test_a_base_from_before_a_replay_still_merges(clones, shared):
    a, b = clones
    await a.update(shared.id, append="a1")
    seen = (await b.update(shared.id, append="b1")).memory
    await converge(a, b)
    await b.update(shared.id, body=seen.body + "\nb2", base_revision=seen.revision)
    assert await body_of(b, shared.id) == "The port is 80.\na1\nb1\nb2"


async def test_reading_makes_no_commit(clones, shared):
    head = git(clones[0].path, "rev-parse", "HEAD")
    for vault in clones:
        await vault.search("port")
        await vault.read(shared.id)
    await converge(*clones)
    assert git(clones[0].path, "rev-parse", "HEAD") == head


async def test_another_file_changed_on_both_sides_is_kept_aside(clones):
    a, b = clones
    for vault, text in zip(clones, ("from a", "from b"), strict=True):
        (vault.path / "README.md").write_text(text)
        git(vault.path, "add", ".")
        git(vault.path, "commit", "-m", "Describe")
    await converge(a, b)
    [conflict] = await a.conflicts()
    assert (a.path / "README.md").read_text() == "from a"
    assert (a.path / conflict.path).read_text() == "from b"
    await a.resolve("README.md", keep="other")
    await converge(a, b)
    assert ((b.path / "README.md").read_text(), await b.conflicts()) == ("from b", [])


async def test_a_race_lost_at_the_remote_is_retried(clones, shared, remote):
    a, b = clones
    await a.update(shared.id, append="a")
    await b.update(shared.id, append="b")
    git(a.path, "push", "origin", "HEAD:refs/heads/rival")
    # The rival's commit lands after b's push has begun.
    overtake = "env -u GIT_QUARANTINE_PATH git update-ref refs/heads/main refs/heads/rival"
    hook(remote, "pre-receive", f'rm "$0"; {overtake}')
    result = await b.sync()
    assert (result.pulled, result.pushed) == (1, 1)
    await converge(a, b)
    assert await body_of(a, shared.id) == "The port is 80.\na\nb"


async def test_the_target_is_the_branch_that_the_remote_names(tmp_path, remote):
    git(remote, "symbolic-ref", "HEAD", "refs/heads/trunk")
    async with open_vault(tmp_path / "vault", sync=False) as vault:
        await vault.init(str(remote))
    assert git(remote, "for-each-ref", "--format=%(refname)") == "refs/heads/trunk"
    assert git(vault.path, "status", "-sb") == "## trunk...origin/trunk"


async def test_a_plain_clone_is_a_vault(clones, shared, remote, tmp_path):
    git(tmp_path, "clone", remote, "plain")
    async with open_vault(tmp_path / "plain", sync=False) as plain:
        await plain.update(shared.id, append="More.")
        await converge(plain, *clones)
    assert (await body_of(clones[1], shared.id)).endswith("More.")


async def test_a_code_repository_is_not_joined(vault, tmp_path, remote):
    code = code_repository(tmp_path / "code")
    (code / "main.py").write_text("")
    git(code, "add", ".")
    git(code, "commit", "-m", "Code")
    with pytest.raises(InvalidError, match="not a vault"):
        await vault.init(str(code))
    assert not (vault.path / "main.py").exists()
    assert git(vault.path, "remote") == ""
    await vault.init(str(remote))
    assert git(remote, "ls-tree", "--name-only", "main") == ".herdbook"
    assert_whole(vault.path)


async def test_a_file_in_a_folders_place_does_not_get_the_folders_mode(clones):
    a, b = clones
    for path in "plans/a.txt", "plans":
        git(a.path, "rm", "-r", "--ignore-unmatch", "plans")
        (a.path / path).parent.mkdir(exist_ok=True)
        (a.path / path).write_text("Text.")
        git(a.path, "add", path)
        git(a.path, "commit", "-m", "Plans")
        await converge(a, b)
    assert not (b.path / "plans").stat().st_mode & 0o111
    assert_whole(b.path)

"""A vault under git's attributes: an encrypting filter above all."""

import os
import shutil

import pytest
from git.filtering import ROT13, RULE, everything_in, unlock

from herdbook import UnsupportedError, open_vault
from support import assert_whole, body_of, converge, file_of, git, note, run_cli


async def use_fully(a, b):
    """Every way by which a memory's text gets into a commit. Each text says `hush`."""
    memory = await note(a, "First hush.\nSecond hush.", "Name hush")
    spare = await note(a, "Spare hush.", "Spare hush")
    await converge(a, b)
    assert await body_of(b, memory.id) == memory.body
    await a.update(memory.id, body="First hush, by A.\nSecond hush.")
    await b.update(memory.id, body="First hush.\nSecond hush, by B.")
    await b.delete(spare.id, reason="Reason hush")
    await converge(a, b)
    assert await body_of(a, memory.id) == "First hush, by A.\nSecond hush, by B."

    for clone, text in zip((a, b), ("One hush", "Other hush"), strict=True):
        await clone.update(memory.id, body=f"{text}.\nSecond hush, by B.")
    file_of(a, memory).write_text(file_of(a, memory).read_text() + "Typed hush.\n")
    await converge(a, b)
    await a.update(memory.id, append="Later hush.")
    settled = (await a.resolve(memory.id, keep="other")).memory
    assert settled.body == "Other hush.\nSecond hush, by B.\nTyped hush.\nLater hush."
    await a.restore(spare.id)
    await converge(a, b)

    changes = (await b.history(memory.id)).changes
    assert {change.name for change in changes} == {"Name hush"}
    assert (await b.read(memory.id, revision=changes[-1].revision)).memory.body == memory.body
    assert "+Other hush." in (await b.diff(memory.id)).diff
    await b.undo(memory.id)
    assert (await b.read(memory.id)).conflicts[0].other.body.startswith("Other hush.")
    assert len((await b.search("hush")).results) == 2
    await converge(b, a)


@pytest.mark.parametrize("place", [".gitattributes", ".git/info/attributes"])
async def test_no_text_leaves_a_filtered_vault(clones, remote, place):
    a, b = clones
    for clone in clones:
        unlock(clone)
    for clone in clones[: 1 if place == ".gitattributes" else 2]:
        with (clone.path / place).open("a") as file:
            file.write(RULE)
    await use_fully(a, b)
    assert b"hush" not in everything_in(remote)
    assert b"uhfu" in everything_in(remote)


async def test_a_filter_for_every_repository_holds_too(clones, remote, home):
    a, _ = clones
    unlock(a)
    (home / ".config/git").mkdir(parents=True)
    (home / ".config/git/attributes").write_text("*.md filter=crypt\n")
    await note(a, "hush")
    await a.sync()
    assert b"uhfu" in everything_in(remote)
    assert_whole(a.path)


@pytest.mark.skipif(not shutil.which("git-crypt"), reason="needs git-crypt")
async def test_git_crypt(remote, tmp_path):
    async with (
        open_vault(tmp_path / "a", project="acme/api", sync=False) as a,
        open_vault(tmp_path / "b", project="acme/api", sync=False) as b,
    ):
        await a.init(str(remote))
        git(a.path, "crypt", "init")
        git(a.path, "crypt", "export-key", tmp_path / "key")
        (a.path / ".gitattributes").write_text("memories/** filter=git-crypt diff=git-crypt\n")
        early = await note(a, "Early text.", "Early", profile="acme/other")
        await a.sync()

        assert "git-crypt unlock" in " ".join((await b.init(str(remote))).warnings)
        with pytest.raises(UnsupportedError, match="git-crypt unlock"):
            await note(b, "Locked hush.")
        for command in (("list",), ("search", "early"), ("read", early.id), ("status",)):
            done = run_cli(*command, "--vault", b.path)
            said = done.stdout + done.stderr
            assert "git-crypt unlock" in said
            assert "UTF-8" not in said
            assert "no memories yet" not in said
        git(b.path, "crypt", "unlock", tmp_path / "key")
        assert await body_of(b, early.id) == "Early text."
        await use_fully(a, b)

        git(b.path, "crypt", "lock")
        await a.update(early.id, append="More.")
        await converge(a, b)
        git(b.path, "crypt", "unlock", tmp_path / "key")
        assert await body_of(b, early.id) == "Early text.\nMore."
    assert b"hush" not in everything_in(remote)
    assert b"Early" not in everything_in(remote)


async def test_a_filter_that_arrives_covers_what_was_written_offline(clones, remote):
    a, b = clones
    old, archived = await note(a, "Plain."), await note(a, "Archived.", "Archived")
    await a.delete(archived.id)
    await converge(a, b)
    for clone in clones:
        unlock(clone)
    (a.path / ".gitattributes").write_text(RULE)
    await a.sync()
    new = await note(b, "Offline hush.", "Name hush")
    await b.update(old.id, append="Added hush.")
    await converge(b, a)
    assert b"hush" not in everything_in(remote)
    assert [await body_of(a, one.id) for one in (old, new)] == ["Plain.\nAdded hush.", new.body]
    assert (await a.restore(archived.id)).memory.body == "Archived."
    await a.undo(old.id)
    assert await body_of(a, old.id) == "Plain."


async def test_a_filter_that_never_gives_the_same_bytes_makes_no_needless_commit(clones):
    a, b = clones
    for clone in clones:
        unlock(clone, f"date +%N; {ROT13}", f"tail -n +2 | {ROT13}")
    (a.path / ".gitattributes").write_text(RULE)
    memory = await note(a)
    for _ in range(2):
        await a.sync(), await b.sync()
    shutil.rmtree(a.path / ".git/herdbook/shown")
    assert (await a.sync()).pushed == 0
    assert len((await b.history(memory.id)).changes) == 1


@pytest.mark.parametrize("clean", ["false", "no-such-program", None])
async def test_a_filter_that_fails_or_is_missing_stores_nothing(clones, remote, clean):
    a, _ = clones
    if clean:
        unlock(a, clean)
    (a.path / ".gitattributes").write_text(RULE)
    with pytest.raises(UnsupportedError, match="`crypt`"):
        await note(a, "hush")
    (a.path / "memories/user").mkdir(parents=True, exist_ok=True)
    (a.path / "memories/user/typed.md").write_text("Typed hush.\n")
    assert "`crypt`" in (await a.sync()).warnings[0]
    unlock(a)
    await note(a, "hush")
    assert (await a.sync()).pushed
    assert b"hush" not in everything_in(remote)


async def test_a_file_that_cannot_be_decrypted_waits(clones):
    a, b = clones
    unlock(a), unlock(b, smudge="false")
    (a.path / ".gitattributes").write_text(RULE)
    memory = await note(a)
    await a.sync()
    assert "`crypt`" in " ".join((await b.sync()).warnings)
    await b.sync()
    unlock(b)
    await converge(b, a)
    assert await body_of(b, memory.id) == await body_of(a, memory.id) == memory.body


async def test_a_memory_does_not_move_out_from_under_its_filter(clones):
    a, _ = clones
    unlock(a)
    (a.path / ".gitattributes").write_text("memories/user/** filter=crypt\n")
    memory = await note(a, "hush", type="user")
    with pytest.raises(UnsupportedError, match="would not") as refusal:
        await a.update(memory.id, type="project")
    with (a.path / ".gitattributes").open("a") as file:
        file.write(refusal.value.message.split("`")[3] + "\n")
    git(a.path, "add", "--renormalize", ".")
    git(a.path, "commit", "-m", "Cover all")
    await a.update(memory.id, type="project")
    assert b"hush" not in everything_in(a.path)
    assert_whole(a.path)


async def test_plain_git_merges_filtered_memories(clones):
    a, b = clones
    for clone in clones:
        unlock(clone)
    (a.path / ".gitattributes").write_text(RULE)
    memory = await note(a)
    await converge(a, b)
    await a.update(memory.id, append="From A.", add_tags=["a"])
    await b.update(memory.id, append="From B.", add_tags=["b"])
    await a.sync()
    git(b.path, "pull", "--rebase")
    assert await body_of(b, memory.id) == "The port is 80.\nFrom A.\nFrom B."


@pytest.mark.skipif(not shutil.which("flock"), reason="needs util-linux's flock")
async def test_many_files_are_filtered_without_the_lock(vault, tmp_path):
    await vault.init()
    lock = vault.path / ".git/herdbook/lock"
    unlock(vault, f"flock -n {lock} true || echo >>{tmp_path}/locked; {ROT13}")
    (vault.path / ".gitattributes").write_text(RULE)
    async with open_vault(vault.path, sync=False) as quiet, quiet.batch() as batch:
        for number in range(12):
            batch.write(name=f"N{number}", type="user", body=f"hush {number}")
    assert not (tmp_path / "locked").exists()
    assert b"hush" not in everything_in(vault.path)


@pytest.mark.parametrize("rule", ["* text", "* text=auto", "*.md text eol=crlf", "*.md ident"])
async def test_line_endings_and_keywords(clones, remote, rule):
    a, b = clones
    (a.path / ".gitattributes").write_text(f"{rule}\n")
    git(a.path, "add", ".gitattributes")
    git(a.path, "commit", "-m", "Attributes")
    memory = await note(a, "Stamp $Id$")
    (a.path / "memories/project/typed.md").write_bytes(
        b"One.\r\nTwo.\r\n" * ("text" in rule) + b"3"
    )
    await converge(a, b)
    assert (b"\r\n" in file_of(b, memory).read_bytes()) == ("crlf" in rule)
    assert ("$Id: " in await body_of(b, memory.id)) == ("ident" in rule)
    await b.update(memory.id, append="More.")
    await converge(b, a)
    for clone in clones:
        git(clone.path, "add", "--renormalize", ".")
        assert_whole(clone.path)
        assert (await clone.sync()).pushed == 0


async def test_another_encoding_is_refused_by_name(vault):
    await vault.init()
    (vault.path / ".gitattributes").write_text("*.md working-tree-encoding=UTF-16\n")
    with pytest.raises(UnsupportedError, match="working-tree-encoding"):
        await note(vault)
    (vault.path / ".gitattributes").write_text("")
    git(vault.path, "commit", "-am", "No encoding")
    assert await note(vault)


async def test_a_filter_for_other_files_needs_no_git(vault, monkeypatch):
    await vault.init()
    (vault.path / ".gitattributes").write_text("*.png filter=lfs -text\n* text=auto\n")
    git(vault.path, "add", ".")
    git(vault.path, "commit", "-m", "Attributes")
    with monkeypatch.context() as patch:
        patch.setenv("PATH", os.devnull)
        await note(vault)
    assert_whole(vault.path)

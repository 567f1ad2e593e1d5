"""Which revisions are versions of a memory, where no `id` key tells."""

import shutil

import pytest

from herdbook import ConflictError, NotFoundError, open_vault
from herdbook.model.memory import revision_of
from herdbook.store import log
from support import body_of, code_repository, converge, git, note

PATH = "memories/project/typed.md"


def save(root, path, text):
    (root / path).parent.mkdir(parents=True, exist_ok=True)
    (root / path).write_text(text)
    return revision_of(text.encode())


def commit(vault, path, text):
    revision = save(vault.path, path, text)
    git(vault.path, "add", "--all")
    git(vault.path, "commit", "-m", "By hand")
    return revision


async def assert_foreign(vault, id, revision):
    with pytest.raises(NotFoundError):
        await vault.read(id, revision=revision)
    with pytest.raises(ConflictError, match="no known revision"):
        await vault.update(id, importance=1, base_revision=revision)


async def test_another_file_is_no_version(vault):
    old = await note(vault)
    new = await note(vault, "The port is 81.", supersedes=[old.id])
    typed, readme = commit(vault, PATH, "Typed.\n"), commit(vault, "README.md", "# Notes\n")
    edited = save(vault.path, PATH, "Only shown.\n")
    await vault.read("typed")
    config = revision_of((vault.path / ".herdbook/config.yaml").read_bytes())
    for revision in (typed, readme, edited, config, old.revision):
        await assert_foreign(vault, new.id, revision)
    await assert_foreign(vault, "typed", readme)


@pytest.mark.parametrize("head", ["", "---\nid: mem_original\n---\n"])
async def test_a_typed_or_copied_version_is_a_base(vault, head):
    await note(vault)
    committed = commit(vault, PATH, head + "a\nb\n")
    commit(vault, PATH, "a\nb\nc\n")
    # Git has these bytes, but as another file.
    commit(vault, "README.md", head + "a\nb\nc\nd\n")
    shown = save(vault.path, PATH, head + "a\nb\nc\nd\n")
    await vault.read("typed")
    save(vault.path, PATH, "a\nb\nc\nd\ne\n")
    await vault.update("typed", body="A\nb", base_revision=committed)
    await vault.update("typed", body="a\nB\nc\nd", base_revision=shown)
    assert await body_of(vault, "typed") == "A\nB\nc\nd\ne"


async def test_a_version_that_a_sync_replaced_is_a_base(clones):
    a, b = clones
    commit(a, PATH, "a\nb\nc\n")
    await converge(a, b)
    commit(a, PATH, "A\nb\nc\n")
    replaced = commit(b, PATH, "a\nB\nc\n")
    commit(b, PATH, "a\nB\nc\nd\n")
    await converge(a, b)
    await b.update("typed", body="a\nB\nC", base_revision=replaced)
    assert await body_of(b, "typed") == "A\nB\nC\nd"


async def test_a_recorded_side_is_a_version_also_once_settled(clones):
    a, b = clones
    commit(a, PATH, "Port 80\n")
    await converge(a, b)
    commit(a, PATH, "Port 81\n")
    side = commit(b, PATH, "Port 82\n")
    await converge(a, b)
    assert (await a.read("typed", revision=side)).memory.body == "Port 82"
    await a.update("typed", resolve=[side])
    assert (await a.read("typed", revision=side)).memory.body == "Port 82"


async def test_history_is_searched_once_and_no_further_than_needed(vault, monkeypatch):
    await note(vault)
    readme = commit(vault, "README.md", "# Notes\n")
    revisions = [commit(vault, PATH, f"Text {n}.\n") for n in range(4)]
    searched, touches = [], log.touches
    monkeypatch.setattr(log, "touches", lambda *args: searched.append(args) or touches(*args))
    await vault.read("typed", revision=revisions[2])
    assert len(searched) == 1
    await assert_foreign(vault, "typed", readme)
    later = commit(vault, PATH, "Later.\n")
    commit(vault, PATH, "Last.\n")
    searched.clear()
    await assert_foreign(vault, "typed", readme)
    for revision in (*revisions, later):
        await vault.read("typed", revision=revision)
    assert len(searched) == 2
    shutil.rmtree(vault.path / ".git/herdbook/shown")
    assert (await vault.read("typed", revision=revisions[0])).memory.body == "Text 0."


async def test_a_project_vault_knows_whose_versions_it_kept(tmp_path, monkeypatch):
    code = code_repository(tmp_path / "code")
    monkeypatch.chdir(code)
    root = code / ".memory"
    save(root, ".herdbook/config.yaml", "format: 1\n")
    save(root, PATH, "a\nb\n")
    other = save(root, "memories/project/other.md", "Other.\n")
    async with open_vault(tmp_path / "vault", author="ada") as vault:
        await vault.read("other")
        await assert_foreign(vault, "typed", other)
        made = (await vault.update("typed", append="c")).memory.revision
        save(root, PATH, (root / PATH).read_text() + "d\n")
        await vault.update("typed", body="A\nb\nc", base_revision=made)
        assert await body_of(vault, "typed") == "A\nb\nc\nd"

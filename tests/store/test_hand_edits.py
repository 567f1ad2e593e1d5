"""A person changes the files while agents use the vault."""

import pytest

from herdbook.model.errors import InvalidError, NeedsHumanError, NotFoundError
from herdbook.store.file_updater import FileUpdater
from support import assert_whole, body_of, converge, file_of, git, note

pytestmark = pytest.mark.anyio


def retype(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


async def test_new_changed_moved_and_deleted_files_reach_other_clones(clones):
    a, b = clones
    changed, moved, deleted = [await note(a, f"Text {n}.") for n in range(3)]
    (a.path / "memories/user").mkdir()
    (a.path / "memories/user/tabs.md").write_bytes("\ufeff# Tabs\r\nNever.\r\n".encode())
    (a.path / "memories/user/.tabs.md.swp").write_bytes(b"\0")
    retype(file_of(a, changed), "Text 0", "Typed")
    retype(file_of(a, moved), "type: project", "type: user")
    file_of(a, moved).rename(a.path / f"memories/user/{moved.id}.md")
    file_of(a, deleted).unlink()
    assert len((await a.status()).hand_edits) == 5

    await a.sync()
    await b.sync()
    assert (await b.read("tabs")).memory.name == "Tabs"
    assert await body_of(b, changed.id) == "Typed."
    assert (await b.read(moved.id)).memory.type == "user"
    with pytest.raises(NotFoundError):
        await b.read(deleted.id)
    assert git(a.path, "status", "--porcelain") == "?? memories/user/.tabs.md.swp"


async def test_a_file_with_no_place_among_profiles_or_records_stays_private(clones):
    a, _ = clones
    memory = await note(a)
    strays = [f"conflicts/{memory.id}/notes.md", "profiles/notes.md", "profiles/token.json"]
    for path in (*strays, "profiles/shop.yaml"):
        (a.path / path).parent.mkdir(parents=True, exist_ok=True)
        (a.path / path).write_text("name: shop\n")
    await a.sync()
    status = git(a.path, "status", "--porcelain", "--untracked-files=all")
    assert status.splitlines() == [f"?? {path}" for path in strays]


async def test_an_unreadable_file_is_named_and_outlives_a_pull(clones):
    a, b = clones
    memory = await note(a)
    await a.sync()
    await b.sync()
    await b.update(memory.id, append="From upstream.")
    await b.sync()
    file = file_of(a, memory)
    text = file.read_text() + "Café.\n"
    file.write_bytes(text.encode("latin-1"))

    with pytest.raises(InvalidError, match=memory.id):
        await a.update(memory.id, append="More.")
    await note(a, "Others go on.")
    result = await a.sync()
    assert (result.pulled, result.pushed) == (1, 1)
    assert memory.id in result.warnings[0]
    assert [memory.id in problem.path for problem in (await a.status()).problems] == [True]
    assert file.read_bytes() == text.encode("latin-1")

    file.write_text(text, "utf-8")
    await a.sync()
    assert await body_of(a, memory.id) == "The port is 80.\nFrom upstream.\nCafé."
    assert not (a.path / ".git/herdbook/behind").exists()
    assert "From upstream." in git(a.path, "log", "-p")


async def test_many_deletions_need_consent_and_moves_do_not(vault):
    await vault.init()
    folder = vault.path / "memories/user"
    folder.mkdir(parents=True)
    for n in range(41):
        (folder / f"note{n}.md").write_text(f"Note {n}.\n")
    await vault.sync()
    folder = folder.rename(folder.with_name("reference"))
    await vault.sync()
    for file in list(folder.iterdir())[:20]:
        file.unlink()
    await vault.sync()
    for file in folder.iterdir():
        file.unlink()
    with pytest.raises(NeedsHumanError, match="21 files"):
        await vault.sync()
    assert len(git(vault.path, "ls-tree", "-r", "HEAD", "memories").splitlines()) == 21
    await vault.sync(allow_deletes=True)
    assert git(vault.path, "ls-tree", "-r", "HEAD", "memories") == ""
    assert_whole(vault.path)


async def test_a_hand_edit_is_a_base_and_gets_its_own_commit(clones):
    vault, _ = clones
    memory = await note(vault, "One.\nTwo.")
    retype(file_of(vault, memory), "One", "First")
    seen = (await vault.read(memory.id)).memory
    retype(file_of(vault, memory), "First", "1st")
    result = await vault.update(memory.id, body="First.\nSecond.", base_revision=seen.revision)
    assert result.memory.body == "1st.\nSecond."
    assert git(vault.path, "log", "-2", "--format=%s").splitlines() == [
        "update: Port",
        "edit: Port",
    ]
    assert git(vault.path, "log", "-1", "--format=%an", "HEAD~") != "ada"
    assert_whole(vault.path)


@pytest.mark.parametrize(
    ("typed", "body", "others"),
    [("Two", "First.\nTyped.", []), ("One", "First.\nTwo.", ["Typed.\nTwo."])],
)
async def test_a_save_in_the_middle_of_a_pull_is_kept(clones, monkeypatch, typed, body, others):
    a, b = clones
    memory = await note(b, "One.\nTwo.")
    await b.sync()
    await a.sync()
    await b.update(memory.id, body="First.\nTwo.")
    await b.sync()
    apply = FileUpdater.apply

    def save_then_apply(checkout):
        monkeypatch.setattr(FileUpdater, "apply", apply)
        retype(file_of(a, memory), typed, "Typed")
        return apply(checkout)

    monkeypatch.setattr(FileUpdater, "apply", save_then_apply)
    await a.sync()
    await converge(a, b)
    read = await b.read(memory.id)
    assert read.memory.body == body
    assert [conflict.other.body for conflict in read.conflicts] == others

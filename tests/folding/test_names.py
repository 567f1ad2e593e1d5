"""Names that are two files for a teammate on Linux, and one file here."""

import os
import subprocess

import pytest

from herdbook import InvalidError, NotFoundError, open_vault
from herdbook.hooks import delivery
from herdbook.hooks.events import Call, Read
from herdbook.local import checkout
from herdbook.model import layout
from herdbook.model.config import DEFAULT_CONFIG
from herdbook.receipts.code import Code
from herdbook.store import file_updater
from herdbook.system import spelling
from support import body_of, code_repository, git, note

UPPER, LOWER = "memories/user/Notes.md", "memories/user/notes.md"
BOTH = {UPPER: "Upper.\n", LOWER: "Lower.\n"}
NFC, NFD = "profiles/caf\xe9.yaml", "profiles/cafe\u0301.yaml"
EXACT = ("-c", "core.ignorecase=false", "-c", "core.precomposeunicode=false")


def push(remote, files):
    """A teammate's commit, made with no work tree. None deletes."""
    lines = ["commit refs/heads/main", "committer T <t@example.invalid> 1 +0000", "data 0"]
    if git(remote, "for-each-ref"):
        lines.append("from refs/heads/main^0")
    else:
        files = {layout.CONFIG: DEFAULT_CONFIG.decode(), **files}
    for path, text in files.items():
        data = f"M 100644 inline {path}\ndata {len((text or '').encode())}\n{text}"
        lines.append(f"D {path}" if text is None else data)
    command = ["git", *EXACT, "-c", "core.protectNTFS=false", "fast-import", "--quiet"]
    subprocess.run(command, cwd=remote, input="\n".join([*lines, ""]).encode(), check=True)


def listed(remote):
    return set(git(remote, *EXACT, "ls-tree", "-rz", "--name-only", "main").split("\0")[1:-1])


async def settled(vault, remote):
    """The warnings of syncs that must send nothing."""
    before = git(remote, "rev-parse", "main")
    await vault.sync()
    result = await vault.sync()
    assert git(remote, "rev-parse", "main") == git(vault.path, "rev-parse", "HEAD") == before
    return " ".join(result.warnings)


@pytest.fixture
async def here(folding):
    async with open_vault(folding / "vault", author="ada", sync=False) as vault:
        yield vault


async def pulled(vault, remote, files):
    push(remote, files)
    await vault.init(str(remote))


async def test_of_two_names_one_waits_and_comes_when_its_place_is_free(here, remote):
    await pulled(here, remote, BOTH)
    assert f"takes {UPPER} and {LOWER} for one name. Rename" in await settled(here, remote)
    push(remote, {LOWER: "Lower, changed.\n"})
    await settled(here, remote)
    assert await body_of(here, "Notes") == "Upper."
    await here.update("Notes", append="More.")
    await here.sync()
    assert git(remote, "show", f"main:{LOWER}") == "Lower, changed."

    push(remote, {UPPER: None})
    assert await settled(here, remote) == ""
    assert await body_of(here, "notes") == "Lower, changed."


async def test_so_it_is_where_a_large_folder_appears_at_once(here, remote, monkeypatch):
    monkeypatch.setattr(file_updater, "_WHOLE", 2)
    await pulled(here, remote, BOTH)
    assert "for one name" in await settled(here, remote)
    assert await body_of(here, "Notes") == "Upper."


async def test_deleting_the_one_that_waits_leaves_the_other_its_file(here, remote):
    await pulled(here, remote, BOTH)
    push(remote, {LOWER: None})
    assert await settled(here, remote) == ""
    assert await body_of(here, "Notes") == "Upper."


async def test_renaming_the_file_as_told_brings_both_memories(here, remote):
    await pulled(here, remote, BOTH)
    (here.path / UPPER).rename(here.path / "memories/user/other.md")
    await here.sync()
    assert await settled(here, remote) == ""
    assert listed(remote) == {LOWER, "memories/user/other.md"}
    assert [await body_of(here, id) for id in ("notes", "other")] == ["Lower.", "Upper."]


@pytest.mark.parametrize("first", ["sync", "forget", "remove", "overwrite"])
async def test_what_a_plain_clone_wrote_over_is_no_hand_edit(folding, remote, first):
    push(remote, BOTH)
    git(folding, "clone", remote, "vault")
    async with open_vault(folding / "vault", sync=False) as vault:
        [name] = os.listdir(vault.path / "memories/user")
        shown = f"memories/user/{name}"
        [hidden] = BOTH.keys() - {shown}
        if first == "forget":
            await vault.delete(name.removesuffix(".md"))
            await vault.sync()
        elif first == "remove":
            (vault.path / shown).unlink()
        elif first == "overwrite":
            (vault.path / shown).write_bytes(BOTH[hidden].encode())
        await settled(vault, remote)
        assert listed(remote) == {hidden, f"_archive/{name}" if first == "forget" else shown}
        [name] = os.listdir(vault.path / "memories/user")
        assert await body_of(vault, name[:-3]) == BOTH[f"memories/user/{name}"].strip()


@pytest.mark.parametrize(("old", "new"), [(UPPER, LOWER), (LOWER, UPPER)])
async def test_a_pulled_rename_by_case_renames_the_file(here, remote, old, new):
    await pulled(here, remote, {old: "Text.\n"})
    push(remote, {old: None, new: "Text.\n"})
    assert await settled(here, remote) == ""
    assert os.listdir(here.path / "memories/user") == [new.rpartition("/")[2]]
    assert git(here.path, "status", "--porcelain") == ""


async def test_a_rename_by_case_is_held_until_git_is_told(here, remote):
    await pulled(here, remote, {UPPER: "Text.\n"})
    assert git(here.path, "config", "core.ignorecase") == "true"
    (here.path / UPPER).unlink()
    (here.path / LOWER).write_text("Other text.\n")
    assert "git mv" in await settled(here, remote)
    git(here.path, "mv", UPPER, LOWER)
    git(here.path, "commit", "-am", "Rename")
    assert (await here.sync()).warnings == []
    assert listed(remote) == {LOWER}


async def test_an_id_in_another_case_is_another_id(here, remote):
    await pulled(here, remote, {UPPER: "Upper.\n", "memories/project/notes.md": "Lower.\n"})
    for call in (here.read, here.delete, lambda id: here.update(id, append="More.")):
        with pytest.raises(NotFoundError):
            await call("NOTES")
    assert [await body_of(here, id) for id in ("Notes", "notes")] == ["Upper.", "Lower."]
    with pytest.raises(InvalidError, match="for one name"):
        await here.update("notes", type="user")
    await settled(here, remote)


async def test_a_pulled_folder_is_not_taken_for_the_vaults_own(here, remote):
    await pulled(here, remote, {"Memories/user/a.md": "Stray.\n", "memories/user/b.md": "B.\n"})
    assert "Rename Memories" in await settled(here, remote)
    assert os.listdir(here.path / "memories/user") == ["b.md"]


async def test_the_vaults_folder_in_another_case_deletes_nothing(here, remote):
    await pulled(here, remote, {UPPER: "Upper.\n"})
    (here.path / "memories").rename(here.path / "x")
    (here.path / "x").rename(here.path / "Memories")
    assert "Rename it to memories" in await settled(here, remote)
    with pytest.raises(InvalidError, match="Rename it to memories"):
        await note(here)


@pytest.mark.parametrize(("in_git", "on_disk"), [(NFC, NFD), (NFD, NFC), (NFD, NFD)])
async def test_unicode_form_is_no_change(here, remote, in_git, on_disk):
    if os.name == "nt":
        pytest.skip("NTFS keeps the forms apart")
    await pulled(here, remote, {in_git: "name: a\n"})
    assert git(here.path, "config", "core.precomposeunicode") == "true"
    (here.path / in_git).unlink()
    (here.path / on_disk).write_text("name: a\n")
    assert await settled(here, remote) == ""
    (here.path / on_disk).write_text("name: b\n")
    await here.sync()
    assert listed(remote) == {in_git}
    assert git(remote, *EXACT, "show", f"main:{in_git}") == "name: b"


async def test_both_forms_of_a_name_keep_their_text(here, remote):
    await pulled(here, remote, {NFC: "name: a\n"})
    push(remote, {NFD: "name: b\n"})
    assert "for one name" in await settled(here, remote)
    assert (here.path / NFC).read_text() == "name: a\n"
    push(remote, {NFC: None})
    assert await settled(here, remote) == ""
    assert (here.path / NFD).read_text() == "name: b\n"


async def test_names_that_windows_cannot_hold_wait(vault, remote, monkeypatch):
    """Elsewhere than on Windows, this shows only that herdbook leaves those names alone."""
    monkeypatch.setattr(spelling, "IS_WINDOWS", True)
    names = ["memories/user/con.md", "aux/a", "a.", "a ", "a:b", "a\\b", "LPT1.x.md", "what?"]
    await pulled(vault, remote, {**dict.fromkeys(names, "Text.\n"), "a": "A.\n"})
    push(remote, {"a.": None, names[0]: "Changed.\n"})
    told = await settled(vault, remote)
    assert all(f"{name} has yet to take" in told for name in set(names) - {"a."})
    assert "for a device. Rename memories/user/con.md" in told
    assert sorted(os.listdir(vault.path)) == [".git", ".herdbook", "a"]
    with pytest.raises(NotFoundError):
        await vault.read("con")


@pytest.mark.parametrize(
    "name", [".GIT", "GIT~1", ".git. ", ".g\u200cit", "\ufeff.git", ".git::$INDEX_ALLOCATION"]
)
def test_no_spelling_leads_into_gits_folder(name):
    assert not layout.is_safe(f"{name}/config")
    assert not layout.is_safe(f"a\\{name}\\config")
    assert layout.is_safe(f"x{name}/config")


async def test_what_the_finder_leaves_is_not_committed(vault, remote):
    await pulled(vault, remote, {LOWER: "Text.\n"})
    for folder in ("memories/user", "profiles", "conflicts/_files", "_archive"):
        (vault.path / folder).mkdir(parents=True, exist_ok=True)
        for name in (".DS_Store", "._notes.md", "._a.yaml", "Thumbs.db"):
            (vault.path / folder / name).write_bytes(b"\0\5\26\7")
    assert await settled(vault, remote) == ""
    assert (await vault.status()).problems == []


async def test_a_checkout_in_another_case_is_the_same_checkout(folding):
    root = code_repository(folding / "Shop")
    (root / "Src").mkdir()
    (root / "Src/Pay.py").write_text("pay = 1\n")
    assert checkout.find(folding / "shop/src") == checkout.find(root / "Src")
    call = Call("Read", "read", {}, str(folding / "SHOP"), True)
    call.reads = [Read(str(folding / "shop/src/pay.py"))]
    assert [one.file.path for one in delivery._sights(str(root / ".claude"), call)[1]] == [
        "Src/Pay.py"
    ]

    code = Code(str(root), str(root / ".git"))
    assert (code.exists("Src/Pay.py"), code.exists("src/Pay.py")) == (True, False)
    async with open_vault(folding / "vault", project=str(folding / "shop")) as vault:
        with pytest.raises(InvalidError, match=r"spelled Src/Pay\.py"):
            await note(vault, evidence=["path:src/pay.py"])

"""Marks that are worked out when a memory is shown, and memories of a branch."""

import subprocess

import pytest

from herdbook import open_vault

CODE = "import os\n\nMAX_TRIES = 30\n\n\ndef send(to):\n    return post(to, 'a')\n\n\nOTHER = 1\n"


def git(*args):
    subprocess.run(["git", "-c", "user.name=A", "-c", "user.email=a@b.c", *args], check=True)


def commit():
    git("add", "-A")
    git("commit", "-qm", "Change")


@pytest.fixture
def file(tmp_path, monkeypatch):
    git("init", "-qb", "main", tmp_path / "code")
    monkeypatch.chdir(tmp_path / "code")
    git("remote", "add", "origin", "https://example.com/acme/api.git")
    (path := tmp_path / "code" / "a.py").write_text(CODE)
    commit()
    return path


@pytest.fixture
async def vault(file, tmp_path):
    async with open_vault(tmp_path / "vault", sync=False) as opened:
        yield opened


async def write(vault, *evidence, **more):
    said = {"name": "Tries", "type": "project", "body": "MAX_TRIES is 30."}
    return await vault.write(**said, evidence=evidence, **more)


async def marks(vault, id):
    return (await vault.read(id)).memory.marks


async def test_a_mark_follows_the_code_until_it_is_confirmed(vault, file):
    id = (await write(vault, "path:a.py")).memory.id
    file.write_bytes(
        CODE.replace("OTHER = 1", "").replace(" = ", "=").replace("\n", "\r\n").encode()
    )
    assert await marks(vault, id) == ["ok"]
    file.write_text(CODE.replace("30", "60"))
    assert "MAX_TRIES" in (await vault.read(id)).memory.why_marked
    assert not (await write(vault, "path:a.py")).created
    await vault.update(id, add_tags=["net"], append="More.")
    assert await marks(vault, id) == ["recheck"]
    file.write_text(CODE)
    assert await marks(vault, id) == ["ok"]
    file.write_text(CODE.replace("30", "60"))
    assert (await vault.update(id, still_true=True)).changed
    assert not (await vault.update(id, still_true=True)).changed
    assert await marks(vault, id) == ["ok"]


async def test_only_a_file_that_is_gone_is_dead(vault, file):
    id = (await write(vault, "path:a.py")).memory.id
    moved = file.rename("b.py")
    assert (await vault.read(id)).memory.why_marked == "a.py was renamed to b.py."
    moved.unlink()
    assert await marks(vault, id) == ["dead"]
    assert id not in await vault.briefing()


async def test_a_briefing_counts_none_that_is_dead_or_another_branchs(vault, file):
    for name in ("a.py.bak", "b.py", "é.py"):
        (file.parent / name).write_text(f"MAX_TRIES = {name!r}\n")
    commit()
    gone = ["path:a.py.bak", "lines:b.py:1-1", "grep:b.py@b.py", "é.py"]
    for number, one in enumerate([*gone, "path:a.py", "grep:MAX_TRIES", "command:true"]):
        await vault.write(name=f"Rule {number}", type="project", body=one, evidence=[one])
    git("switch", "-qc", "feature")
    await write(vault, branch=True)
    # With room for no entry, none is looked at but for the count.
    assert "8 more memories" in await vault.briefing(budget=159)
    git("switch", "-q", "main")
    git("rm", "-q", "a.py.bak", "b.py", "é.py")
    assert "3 more memories" in await vault.briefing(budget=159)
    git("reset", "-q", "--hard")
    assert "7 more memories" in await vault.briefing(budget=159)


async def test_confirming_anchors_changed_lines_again(vault, file):
    id = (await write(vault, "lines:a.py:6-7")).memory.id
    file.write_text("# New.\n" + CODE.replace("'a'", "'b'"))
    assert await marks(vault, id) == ["recheck"]
    [receipt] = (await vault.update(id, still_true=True)).memory.evidence
    assert receipt.startswith("lines:a.py:7-8#")
    assert await marks(vault, id) == ["ok"]


@pytest.mark.parametrize("how", ["--squash", "--no-ff", "--ff-only"])
@pytest.mark.parametrize("before_the_work", [False, True])
async def test_a_branchs_memory_waits_for_its_work(vault, file, how, before_the_work):
    git("switch", "-qc", "feature")
    if before_the_work:
        await write(vault, branch=True)
    file.write_text(CODE + "NEW = 2\n")
    commit()
    id = (await write(vault, branch=True)).memory.id
    assert id in await vault.briefing()
    git("switch", "-q", "main")
    assert id not in await vault.briefing()
    assert (await vault.search("tries")).results[0].marks == ["branch:feature"]
    git("merge", "-q", "--no-edit", how, "feature")
    git("commit", "-qm", "Land", "--allow-empty")
    git("branch", "-qD", "feature")
    assert id in await vault.briefing()


async def test_a_branch_is_lifted_and_the_default_one_is_told(vault):
    assert "default branch" in (await write(vault, branch=True)).warnings[0]
    git("switch", "-qc", "feature")
    id = (await write(vault, branch=True)).memory.id
    git("switch", "-q", "main")
    assert await marks(vault, id) == ["branch:feature"]
    await vault.update(id, branch=False)
    assert await marks(vault, id) == []

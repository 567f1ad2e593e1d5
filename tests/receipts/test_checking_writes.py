import hashlib

import pytest

from herdbook import InvalidError, open_vault
from herdbook.local import checkout
from herdbook.receipts import approvals, ledger
from support import code_repository, file_of

NOTE = {"name": "Title", "type": "project", "body": "The README has a title."}


@pytest.fixture
def root(tmp_path):
    return code_repository(tmp_path / "code")


@pytest.fixture
async def vault(tmp_path, root):
    async with open_vault(tmp_path / "vault", author="ada", project=root) as opened:
        yield opened


async def test_receipts_are_stored_anchored_and_recorded(vault, root):
    result = await vault.write(
        **NOTE, evidence=["README.md", "file:README.md", "lines:README.md:1"]
    )
    anchor = hashlib.sha256(b"# code\n").hexdigest()[:12]
    assert result.memory.evidence == ["path:README.md", f"lines:README.md:1-1#{anchor}"]
    assert result.warnings == []
    assert ledger.load(checkout.find(root)).verdict(result.memory) == "ok"


async def test_the_reply_warns_of_failing_and_unapproved_receipts(vault, root):
    result = await vault.write(**NOTE, evidence=["path:gone", "grep:code", "command:touch ran"])
    failing, waiting = result.warnings
    assert "`path:gone` fails" in failing
    assert "herdbook approve" in waiting
    assert not (root / "ran").exists()
    approvals.approve(checkout.find(root), "touch ran")
    updated = await vault.update(result.memory.id, evidence=["test:touch ran", "grep:absent"])
    assert ["`grep:absent` fails" in warning for warning in updated.warnings] == [True]
    assert (root / "ran").exists()


async def test_bad_new_receipts_are_refused_and_old_ones_left_alone(vault, root):
    (root / "out").symlink_to("..")
    memory = (await vault.write(**NOTE, evidence=["path:old"])).memory
    for bad in ("url:x", "../x", "out/x", "grep:(", "lines:README.md:1-2", "lines:gone:1"):
        with pytest.raises(InvalidError, match="The receipt"):
            await vault.write(**NOTE, evidence=[bad])
        with pytest.raises(InvalidError, match="The receipt"):
            await vault.update(memory.id, evidence=[bad])
    file = file_of(vault, memory)
    file.write_text(file.read_text().replace("path:old", "url:old"))
    updated = await vault.update(memory.id, evidence=["url:old", "README.md"])
    assert updated.memory.evidence == ["url:old", "path:README.md"]


async def test_another_projects_receipts_are_not_checked_here(vault):
    result = await vault.write(**NOTE, profile="acme/web", evidence=["path:gone"])
    assert result.warnings == []
    with pytest.raises(InvalidError, match="checkout"):
        await vault.update(result.memory.id, evidence=["lines:README.md:1"])

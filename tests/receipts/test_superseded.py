"""The doctor and a list agree on which memories are superseded."""

import pytest

from herdbook import open_vault
from support import code_repository, note


@pytest.mark.parametrize("profile", [None, "global", "acme/other"])
async def test_a_successor_of_any_scope_spares_a_dead_memory(tmp_path, profile):
    root = code_repository(tmp_path / "code")
    async with open_vault(tmp_path / "vault", project=root) as vault:
        old = await note(vault, evidence=["path:gone"])
        assert not (await vault.doctor()).passed
        new = await note(vault, "The port is 81.", supersedes=[old.id], profile=profile)
        assert (await vault.doctor()).passed
        await vault.delete(new.id)
        assert not (await vault.doctor()).passed

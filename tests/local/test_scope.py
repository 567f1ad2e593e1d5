"""A project's memories stay with it while a person rearranges the checkout."""

import pytest

from herdbook import open_vault
from support import code_repository, git, note


@pytest.mark.anyio
async def test_a_memory_outlives_its_worktree_the_folders_name_and_the_remote(tmp_path):
    async def found_from(folder):
        async with open_vault(tmp_path / "vault", project=folder, sync=False) as vault:
            return [hit.id for hit in (await vault.search("port")).results]

    code = code_repository(tmp_path / "api", "https://example.invalid/acme/api.git")
    git(code, "worktree", "add", tmp_path / "task")
    async with open_vault(tmp_path / "vault", project=tmp_path / "task", sync=False) as vault:
        memory = await note(vault)
    assert memory.profile == "acme/api"

    git(code, "worktree", "remove", tmp_path / "task")
    code = code.rename(tmp_path / "renamed")
    git(code, "remote", "set-url", "origin", "https://example.invalid/other/service.git")
    assert await found_from(code) == [memory.id]
    assert await found_from(code_repository(tmp_path / "unrelated")) == []

"""What cannot be read stops a write, though a hook passes over it."""

import json

import pytest

from support import code_repository, git, without_privilege


@pytest.mark.parametrize("closed", ["code", "linked"])
def test_a_closed_checkout_is_not_taken_for_none(tmp_path, home, closed):
    git(code_repository(tmp_path / "code"), "worktree", "add", tmp_path / "linked")
    (tmp_path / closed / ".git").chmod(0)
    memory = ("--name=Port", "--type=project", "--body=80")
    done = without_privilege("add", *memory, "--project", tmp_path / closed, "--json")
    (tmp_path / closed / ".git").chmod(0o700)
    assert json.loads(done.stdout)["error"]["code"] == "storage"
    assert not list(home.rglob("mem_*"))

"""A person uses git in a vault that agents are using."""

import os
import sys

import pytest

from herdbook import open_vault
from herdbook.git import merge_driver
from herdbook.model.errors import BusyError
from support import (
    assert_whole,
    body_of,
    code_repository,
    converge,
    file_of,
    git,
    not_in_wine,
    note,
)

pytestmark = pytest.mark.anyio

MERGE = ("pull", "--no-rebase", "--no-edit", "origin", "main")
REBASE = ("pull", "--rebase", "origin", "main")

runs_the_driver = not_in_wine("the merge driver")


@pytest.fixture
async def shared(clones):
    a, b = clones
    memory = await note(a, "The port is 80.\nThe host is web.")
    await a.sync()
    await b.sync()
    return a, b, memory


def unmerged(vault):
    return git(vault.path, "diff", "--name-only", "--diff-filter=U")


async def test_staged_changes_stay_staged_through_a_write_and_a_pull(shared):
    a, b, memory = shared
    (a.path / "README.md").write_text("Ours.\n")
    git(a.path, "add", "README.md")
    await b.update(memory.id, append="Pulled.")
    await b.sync()
    await note(a, "Written.")
    await a.sync()
    assert git(a.path, "status", "--porcelain") == "A  README.md"
    git(a.path, "commit", "-m", "Explain")
    assert git(a.path, "show", "--name-only", "--format=") == "README.md"
    await a.update(memory.id, append="After.")
    await converge(a, b)
    assert (b.path / "README.md").exists()


@runs_the_driver
@pytest.mark.parametrize("pull", [MERGE, REBASE], ids=["merge", "rebase"])
async def test_pull_merges_by_our_rules_and_follows_a_move(shared, pull):
    a, b, memory = shared
    await b.update(memory.id, append="Upstream.", add_tags=["b"])
    await b.sync()
    await a.update(memory.id, append="Local.", add_tags=["a"], type="reference")
    git(a.path, *pull)
    merged = (await a.read(memory.id)).memory
    assert merged.body == f"{memory.body}\nUpstream.\nLocal."
    assert (merged.tags, merged.type) == (["b", "a"], "reference")
    assert [hit.id for hit in (await a.search("upstream")).results] == [memory.id]

    await note(a, "After the pull.")
    await converge(a, b)  # Which also finds that no merge commit is left.
    assert await body_of(b, memory.id) == merged.body
    assert await b.conflicts() == []


@runs_the_driver
async def test_revert_takes_out_one_change(shared):
    a, _, memory = shared
    await a.update(memory.id, body="The port is 81.\nThe host is web.")
    await a.update(memory.id, body="The port is 81.\nThe host is api.")
    git(a.path, "revert", "--no-edit", "HEAD~")
    result = await a.update(memory.id, append="Next.")
    assert result.memory.body == "The port is 80.\nThe host is api.\nNext."
    assert_whole(a.path)


@runs_the_driver
@pytest.mark.parametrize(("pull", "operation"), [(MERGE, "merge"), (REBASE, "rebase")])
async def test_a_contradiction_leaves_markers_and_writes_wait(shared, pull, operation):
    a, b, memory = shared
    other = await note(b, "Untouched.")
    await b.update(memory.id, body="The port is 81.\nThe host is web.", add_tags=["b"])
    await b.sync()
    await a.update(memory.id, body="The port is 82.\nThe host is web.")
    git(a.path, *pull, check=False)
    before, _, rest = file_of(a, memory).read_text().partition("<<<<<<< ours\n")
    first, second = (81, 82) if operation == "rebase" else (82, 81)
    assert "tags:\n  - b\n" in before
    assert rest == (
        f"The port is {first}.\n=======\nThe port is {second}.\n>>>>>>> theirs\nThe host is web.\n"
    )
    assert not (a.path / "conflicts").exists()
    for refused in (lambda: note(a, "New."), a.sync):
        with pytest.raises(BusyError, match=f"git {operation} --abort"):
            await refused()
    assert await body_of(a, other.id) == "Untouched."
    git(a.path, operation, "--abort")
    await note(a, "New.")
    assert_whole(a.path)


@runs_the_driver
@pytest.mark.parametrize("forgotten_here", [True, False])
async def test_forget_against_edit_stops_a_pull(shared, forgotten_here):
    a, b, memory = shared
    forgets, edits = (a, b) if forgotten_here else (b, a)
    await forgets.delete(memory.id, reason="Stale")
    await edits.update(memory.id, append="Still true.")
    new = await note(edits, "Beside it.")
    await b.sync()
    git(a.path, *MERGE, check=False)
    assert unmerged(a) == f"_archive/{memory.id}.md"
    text = (a.path / unmerged(a)).read_text()
    assert all(part in text for part in ("<<<<<<<", "Stale", "Still true."))
    assert file_of(a, new).exists()


@runs_the_driver
async def test_of_two_forgets_upstreams_stands(shared):
    a, b, memory = shared
    await b.delete(memory.id, reason="Upstream")
    await b.sync()
    await a.delete(memory.id, reason="Local")
    git(a.path, *MERGE)
    assert "retired_reason: Upstream" in (a.path / f"_archive/{memory.id}.md").read_text()


@runs_the_driver
async def test_an_edit_does_not_land_in_a_similar_memory(shared):
    a, b, memory = shared
    await b.update(memory.id, append="About the old one.")
    await b.sync()
    await note(a, memory.body + "\nAnother.")
    git(a.path, "rm", file_of(a, memory))
    git(a.path, "commit", "-m", "Drop")
    git(a.path, *MERGE, check=False)
    assert "<<<<<<<" in (a.path / unmerged(a)).read_text()


async def test_unmerged_entries_and_another_branch_are_busy(shared):
    a, _, memory = shared
    file = file_of(a, memory)
    file.write_text(file.read_text().replace("is 80", "is 81"))
    git(a.path, "stash")
    await a.update(memory.id, body="The port is 82.\nThe host is web.")
    git(a.path, "stash", "pop", check=False)
    for refused in (lambda: note(a, "New."), a.sync):
        with pytest.raises(BusyError, match="unmerged"):
            await refused()
    git(a.path, "reset", "--hard")
    for away in (("--create", "side"), ("--detach",)):
        git(a.path, "switch", *away)
        with pytest.raises(BusyError, match="git switch main"):
            await note(a, "New.")
    git(a.path, "switch", "main")
    await note(a, "New.")
    assert_whole(a.path)


@runs_the_driver
async def test_a_lost_interpreter_leaves_markers_and_is_replaced(shared, tmp_path, monkeypatch):
    a, b, memory = shared
    git(a.path, "config", "--remove-section", "merge.herdbook")
    with monkeypatch.context() as patch:
        patch.setattr(sys, "executable", str(tmp_path / "it's 100%A gone"))
        merge_driver.register(a.path / ".git", tmp_path)
    await b.update(memory.id, append="Upstream.")
    await b.sync()
    await a.update(memory.id, append="Local.")
    git(a.path, *MERGE, check=False)
    assert "<<<<<<<" in file_of(a, memory).read_text()
    git(a.path, "merge", "--abort")

    async with open_vault(a.path, sync=False) as again:
        await note(again, "New.")
    git(a.path, *MERGE)
    assert (await body_of(a, memory.id)).endswith("Upstream.\nLocal.")


def test_registering_in_a_code_repository_reaches_only_the_vault(tmp_path):
    code = code_repository(tmp_path / "code")
    attributes = code / ".git/info/attributes"
    attributes.write_text("*.bin binary")
    for _ in range(2):
        merge_driver.register(code / ".git", tmp_path, "my [app]/.memory")
    for path, driver in {
        "my [app]/.memory/memories/user/a.md": "herdbook",
        "my [app]/.memory/_archive/a.md": "herdbook",
        "memories/user/a.md": "unspecified",
        "a.bin": "unset",
    }.items():
        assert git(code, "check-attr", "merge", "--", path).endswith(f": {driver}")
    assert len(attributes.read_text().splitlines()) == 3
    assert os.path.isabs(git(code, "config", "merge.herdbook.interpreter"))
    assert git(code, "status", "--porcelain") == ""


async def test_a_dropped_write_comes_back_after_many_moves_of_plain_git(vault):
    await note(vault, name="First")
    memory = await note(vault, "Keep me.")
    git(vault.path, "reset", "--hard", "HEAD~")
    for number in range(12):
        git(vault.path, "commit", "--allow-empty", "-m", f"Step {number}")
    assert "has dropped 1 commit" in " ".join((await vault.status()).warnings)
    await note(vault, name="Last")
    assert await body_of(vault, memory.id) == "Keep me."

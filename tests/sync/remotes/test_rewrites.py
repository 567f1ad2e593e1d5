"""A rewritten upstream: both ways out, and that purged text stays purged."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from herdbook import open_vault
from herdbook.model.errors import DivergedError, RejectedError
from support import assert_whole, body_of, cli_json, converge, git, hook, note, run_cli

MARKER = "harmless4marker"
LEAK = f"Sign in with {MARKER}."
BODY = f"First.\n{LEAK}\nLast."
BY_HAND = r"""
git clone "$URL" purge
cd purge
export SCRUB='s/\Q$ENV{SECRET}\E/REMOVED/g'
git filter-branch \
  --tree-filter 'find . -type f -exec perl -pi -e "$SCRUB" {} +' \
  --msg-filter 'perl -pe "$SCRUB"' HEAD
git push --force-with-lease origin HEAD
"""


def everything_in(remote):
    return git(remote, "log", "--all", "--patch", "--text")


@pytest.fixture
def purge(remote, tmp_path):
    """A rewrite with plain git, which leaves no record for clones to follow."""

    def run():
        assert MARKER in everything_in(remote)
        env = {"URL": str(remote), "SECRET": MARKER, "FILTER_BRANCH_SQUELCH_WARNING": "1"}
        subprocess.run(["sh", "-ec", BY_HAND], cwd=tmp_path, env=os.environ | env, check=True)
        assert MARKER not in everything_in(remote)

    return run


async def take_upstream(clone, remote):
    before = git(remote, "rev-parse", "main")
    with pytest.raises(DivergedError, match="--take-upstream"):
        await clone.sync()
    assert git(remote, "rev-parse", "main") == before
    result = await clone.sync(if_diverged="take-upstream")
    assert MARKER not in everything_in(remote)
    assert git(remote, "rev-parse", "main") == git(clone.path, "rev-parse", "HEAD")
    assert_whole(clone.path)
    return result


def set_aside(result):
    paths = [re.search(r"outside git, at (.*)\.$", warning) for warning in result.warnings]
    return "".join(Path(path[1]).read_text() for path in paths if path)


async def test_clones_keep_their_other_work_and_drop_the_text(clones, remote, purge):
    a, b = clones
    memory = await note(a, BODY, name=f"Login {MARKER}")
    await converge(a, b)
    await b.update(memory.id, append="Unpushed.")
    new = await note(b, "New.")
    purge()
    assert (await take_upstream(a, remote)).pushed == 0
    assert (await take_upstream(b, remote)).pushed == 2
    await converge(a, b)
    body = await body_of(a, memory.id)
    assert body.split() == [*BODY.replace(MARKER, "REMOVED").split(), "Unpushed."]
    assert await body_of(a, new.id) == "New."
    assert (await b.search(MARKER)).results == []


@pytest.mark.parametrize("edit", ["same sentence", "moved", "copied", "forgotten", "in conflict"])
async def test_unpushed_work_that_holds_the_text_is_set_aside(clones, remote, purge, edit):
    a, b = clones
    memory = await note(a, BODY)
    await converge(a, b)
    if edit == "same sentence":
        await b.update(memory.id, body=BODY.replace("Sign in", "Mine: sign in"))
    elif edit == "moved":
        await b.update(memory.id, body=f"First.\nLast.\nMine: {LEAK}")
    elif edit == "copied":
        await note(b, f"Mine: {LEAK}", name="Copy")
    elif edit == "forgotten":
        await b.delete(memory.id, reason="Mine")
    else:
        await a.update(memory.id, description="Theirs")
        await a.sync()
        await b.update(memory.id, description="Mine")
        refusal = hook(remote, "pre-receive", "exit 1")
        with pytest.raises(RejectedError):
            await b.sync()
        refusal.unlink()
    purge()
    assert "Mine" in set_aside(await take_upstream(b, remote))


@pytest.mark.parametrize("fetched", [False, True])
async def test_text_that_came_by_git_pull_is_not_pushed_back(clones, remote, purge, fetched):
    a, b = clones
    await note(a, BODY)
    await a.sync()
    git(b.path, "pull")
    purge()
    if fetched:
        git(b.path, "fetch")
    await take_upstream(b, remote)


async def test_an_edit_does_not_bring_back_a_dropped_memory(clones, remote):
    a, b = clones
    memory = await note(a, "Private.")
    await converge(a, b)
    await b.update(memory.id, append="Mine.")
    git(remote, "update-ref", "refs/heads/main", "main~")
    result = await take_upstream(b, remote)
    assert "Private" not in everything_in(remote)
    assert "Mine." in set_aside(result)
    assert memory.id in result.warnings[-1]


async def test_a_rewind_just_before_the_push_is_not_undone(vault, http, remote):
    await vault.init(http.url)
    await note(vault, BODY)
    await vault.sync()
    await note(vault, "Later.")
    http.before_push = lambda: git(remote, "update-ref", "refs/heads/main", "main~")
    with pytest.raises(DivergedError):
        await vault.sync()
    assert MARKER not in everything_in(remote)


@pytest.mark.parametrize("accident", ["rewound", "deleted", "replaced"])
async def test_keep_local_puts_back_what_upstream_dropped(clones, remote, accident):
    a, b = clones
    dropped = await note(a, "Dropped.")
    await converge(a, b)
    unpushed = await note(a, "Unpushed.")
    if accident == "rewound":
        git(remote, "update-ref", "refs/heads/main", "main~")
    elif accident == "deleted":
        git(remote, "update-ref", "-d", "refs/heads/main")
        with pytest.raises(DivergedError, match="nothing to take"):
            await a.sync(if_diverged="take-upstream")
    else:
        root = git(remote, "commit-tree", "main~^{tree}", "-m", "Start again")
        git(remote, "update-ref", "refs/heads/main", root)
    git(remote, "config", "receive.denyNonFastForwards", "true")
    assert (await a.sync(if_diverged="keep-local")).conflicts == []
    await b.sync(if_diverged="take-upstream")
    await converge(a, b)
    assert [await body_of(b, m.id) for m in (dropped, unpushed)] == ["Dropped.", "Unpushed."]


async def test_the_flags(clones, remote):
    a, b = clones
    await note(a, BODY)
    await converge(a, b)
    git(remote, "update-ref", "refs/heads/main", "main~")
    stuck = run_cli("sync", "--vault", a.path)
    assert stuck.returncode == 1
    assert "--keep-local" in stuck.stderr
    assert cli_json("sync", "--vault", a.path, "--take-upstream")["pushed"] == 0
    assert (await a.list()).total == 0
    assert cli_json("sync", "--vault", b.path, "--keep-local")["pushed"] == 1
    assert MARKER in everything_in(remote)


async def test_a_plain_clone_on_a_branch_of_another_name_sees_a_rewrite(clones, remote, tmp_path):
    await note(clones[0], BODY)
    await clones[0].sync()
    git(tmp_path, "clone", str(remote), "plain")
    git(tmp_path / "plain", "branch", "--move", "notes")
    git(remote, "update-ref", "refs/heads/main", "main~")
    async with open_vault(tmp_path / "plain", author="cy", sync=False) as plain:
        with pytest.raises(DivergedError):
            await plain.sync()
    assert MARKER not in everything_in(remote)

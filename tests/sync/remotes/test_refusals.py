"""Why a push did not land is told rightly, and the advice that comes with it works."""

import re
import shutil
import subprocess
import threading
from pathlib import Path
from types import SimpleNamespace

import pytest
from sync.remotes.servers import program

from herdbook.model.errors import (
    AuthError,
    BusyError,
    InvalidError,
    OfflineError,
    RejectedError,
    UnsupportedError,
)
from herdbook.store.standalone import StandaloneStore
from herdbook.sync import failures, pacing, state, syncer
from support import bare_remote, body_of, cli_json, git, hook, note

PASSING = [
    "Gitea: Internal Server Error",
    "fatal error in commit_refs",
    "502 Bad Gateway",
    "error: 502",
    "curl: (22) The requested URL returned error: 503",
    "The policy service returned 504",
    "GitLab: Internal API unreachable",
    "GitLab: Internal API error (502)",
    "API rate limit exceeded for user 7",
    "Too many requests",
    "error: cannot lock ref 'refs/heads/main': is at 1a2b but expected 3c4d",
    "The server is down for maintenance, and should be back soon",
    "Pushing is not allowed in maintenance mode",
    "Unable to determine if workflow can be created or updated due to timeout",
    "rpc error: code = DeadlineExceeded",
    "We can't take this now. Try again later.",
    "fatal: write error: No space left on device",
]
RULES = [
    "No pushes today",
    "GH006: Protected branch update failed for refs/heads/main.",
    "GH013: Repository rule violations found. Remove the secret and try again later.",
    "GitLab: You are not allowed to push code to protected branches on this project.",
    "Commit message must name a ticket, such as OPS-502",
    "Commit message 'Fix Internal Server Error' is not allowed",
    "Refused: see ticket 503",
    "A push may change at most 500 files",
    "error: 502 files are over the limit",
    "memories/project/rate-limit.md is not allowed",
    "Branch 'maintenance' is locked",
    "Only admins can push to maintenance branches",
    "Changes to the rate limit need approval",
    "timeout: 0 is not allowed",
    "Fix the names and try again",
]


@pytest.mark.parametrize("said", PASSING + RULES)
def test_a_hooks_words(said):
    stderr = f"remote: {said}        \nerror: failed to push some refs to '/srv/timeout.git'\n"
    summary = "[remote rejected] (pre-receive hook declined)"
    found = failures.explain_refusal(summary, stderr, "/srv/timeout.git", None)
    assert type(found) is (OfflineError if said in PASSING else RejectedError)


@pytest.mark.parametrize(
    "said",
    [
        "Down for maintenance on Sunday\ngit@host: Permission denied (publickey).",
        "remote: Permission to acme/rate-limit.git denied to ada.",
    ],
)
def test_refused_access_is_no_outage(said):
    assert type(failures.explain(said, "git@host:a.git", None)) is AuthError


def poll(vault):
    options = syncer.Options(background=True)
    return syncer.sync(StandaloneStore(vault.path), options, threading.Event())


async def test_a_poll_pushes_after_a_hosts_trouble(clones, remote):
    await note(clones[0])
    outage = hook(remote, "pre-receive", "echo Gitea: Internal Server Error; exit 1")
    with pytest.raises(OfflineError, match="Internal Server Error"):
        poll(clones[0])
    outage.unlink()
    assert poll(clones[0]).pushed == 1


async def test_a_rate_limit_as_http_403(vault, http):
    await vault.init(http.url)
    await note(vault)
    http.status, http.text = 403, b"You have exceeded a secondary rate limit."
    with pytest.raises(OfflineError, match="rate limit"):
        await vault.sync()
    http.status = None
    assert poll(vault).pushed == 1


async def test_a_poll_asks_again_long_after_a_rejection(clones, remote, monkeypatch):
    await note(clones[0])
    rule = hook(remote, "pre-receive", "exit 1")
    with pytest.raises(RejectedError):
        poll(clones[0])
    rule.unlink()
    assert poll(clones[0]).pushed == 0
    monkeypatch.setattr(pacing, "_RETRY_REJECTED_S", 0)
    assert poll(clones[0]).pushed == 1


@pytest.mark.parametrize("setting", ["pushurl", "pushInsteadOf"])
@pytest.mark.parametrize("is_a_copy", [False, True])
async def test_pushes_that_go_to_another_repository(clones, remote, tmp_path, setting, is_a_copy):
    vault, other = clones[0], tmp_path / "other.git"
    if is_a_copy:
        shutil.copytree(remote, other)
    else:
        bare_remote(other)
    if setting == "pushurl":
        git(vault.path, "config", "remote.origin.pushurl", other)
    else:
        git(vault.path, "config", "--global", f"url.{other}.pushInsteadOf", remote)
    await note(vault)
    for _ in range(2):
        with pytest.raises(UnsupportedError, match=setting) as caught:
            await vault.sync()
    subprocess.run(re.search("`(git .*?)`", caught.value.message)[1], shell=True, check=True)
    assert (await vault.sync()).pushed == 1
    assert git(remote, "rev-parse", "main") == git(vault.path, "rev-parse", "HEAD")


@pytest.mark.parametrize("setup", ["another transport", "a mirror first", "a second url"])
async def test_pushes_that_also_reach_the_remote(clones, remote, http, tmp_path, tools, setup):
    http.password = "t0ken"
    program(tools / "gh", "echo t0ken")
    vault, mirror = clones[0], bare_remote(tmp_path / "mirror.git")
    for key, value in {
        "another transport": [("pushurl", http.url)],
        "a mirror first": [("pushurl", mirror), ("pushurl", remote)],
        "a second url": [("url", mirror)],
    }[setup]:
        git(vault.path, "config", "--add", f"remote.origin.{key}", value)
    await note(vault)
    rule = hook(remote, "pre-receive", "echo Not today; exit 1")
    with pytest.raises(RejectedError, match="Not today"):
        await vault.sync()
    rule.unlink()
    assert (await vault.sync()).pushed == 1
    assert git(remote, "rev-parse", "main") == git(vault.path, "rev-parse", "HEAD")


@pytest.mark.parametrize("background", [False, True])
async def test_a_stale_lock_on_the_remote_is_named(vault, http, remote, monkeypatch, background):
    monkeypatch.setattr(pacing, "_BLOCKED_S", 0.1)
    monkeypatch.setattr(state, "random", SimpleNamespace(uniform=lambda *_: -3600))
    await vault.init(http.url)
    await note(vault)
    (remote / "refs/heads/main.lock").touch()
    options = syncer.Options(background=background)
    with pytest.raises(BusyError, match="locked by the file") as caught:
        syncer.sync(StandaloneStore(vault.path), options, threading.Event())
    Path(re.search(r"\S+\.lock", caught.value.message)[0]).unlink()
    assert (await vault.sync()).pushed == 1


async def test_a_push_that_loses_to_nobody(clones, tmp_path, home, monkeypatch):
    monkeypatch.setattr(pacing, "_BLOCKED_S", 0)
    vault = clones[0]
    astray = program(home / "astray", f"git receive-pack {bare_remote(tmp_path / 'other.git')}")
    git(vault.path, "config", "remote.origin.receivepack", astray)
    await note(vault)
    with pytest.raises(BusyError, match="has not moved"):
        await vault.sync()


async def test_an_old_git_is_named_before_anything_is_set(vault, remote, tools):
    real = shutil.which("git")
    old = program(
        tools / "git", f'[ "$1" = version ] && echo git version 2.30.2 || exec {real} "$@"'
    )
    await note(vault)
    before = (vault.path / ".git/config").read_bytes()
    with pytest.raises(UnsupportedError, match=r"needs git 2\.32.*2\.30\.2"):
        await vault.init(str(remote))
    assert (vault.path / ".git/config").read_bytes() == before
    assert (await vault.sync()).pushed == 0
    git(vault.path, "remote", "add", "origin", remote)
    with pytest.raises(UnsupportedError, match=r"needs git 2\.32"):
        await vault.sync()
    old.unlink()
    assert (await vault.sync()).pushed == 2


async def test_moving_a_vault_as_advised(clones, tmp_path):
    vault, new = clones[0], bare_remote(tmp_path / "new.git")
    pushed = await note(vault, "Pushed.")
    await vault.sync()
    waiting = await note(vault, "Waiting.")
    with pytest.raises(InvalidError, match=r"set-url origin URL.*sync --keep-local"):
        await vault.init(str(new))
    git(vault.path, "remote", "set-url", "origin", new)
    cli_json("sync", "--keep-local", "--vault", vault.path)
    assert git(new, "rev-parse", "main") == git(vault.path, "rev-parse", "HEAD")
    assert [await body_of(vault, m.id) for m in (pushed, waiting)] == ["Pushed.", "Waiting."]


async def test_a_remote_that_was_away_at_init_is_kept(vault, remote):
    await note(vault)
    away = remote.rename(remote.with_name("away"))
    with pytest.raises(OfflineError, match=r"`herdbook sync`.*`herdbook init URL`"):
        await vault.init(str(remote))
    away.rename(remote)
    assert (await vault.sync()).pushed == 2


async def test_a_sha256_remote_is_not_kept(vault, remote, tmp_path):
    await note(vault)
    git(tmp_path, "init", "--bare", "--object-format=sha256", "-b", "main", "wide.git")
    git(tmp_path, "init", "--object-format=sha256", "-b", "main", "work")
    git(tmp_path / "work", "commit", "--allow-empty", "-m", "Start")
    git(tmp_path / "work", "push", "../wide.git", "main")
    with pytest.raises(UnsupportedError, match="object-format=sha1"):
        await vault.init(str(tmp_path / "wide.git"))
    assert git(vault.path, "remote") == ""
    assert (await vault.init(str(remote))).pushed == 2


async def test_a_shallow_remote_is_joined_once_it_is_whole(vault, clones, remote, tmp_path):
    memory = await note(clones[0])
    await clones[0].sync()
    shallow = tmp_path / "shallow.git"
    git(tmp_path, "clone", "--bare", "--depth=1", remote.as_uri(), shallow)
    with pytest.raises(UnsupportedError, match="git fetch --unshallow"):
        await vault.init(str(shallow))
    git(shallow, "fetch", "--unshallow")
    await vault.init(str(shallow))
    assert await body_of(vault, memory.id) == memory.body

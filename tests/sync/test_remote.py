"""Talking to `origin`, with bare repositories, their hooks, and a scripted ssh."""

import json
import os
import subprocess
import threading
import time

import pytest

from herdbook.git import command as gitcli
from herdbook.model.errors import (
    AuthError,
    InvalidError,
    OfflineError,
    RejectedError,
    StorageError,
    UnsupportedError,
)
from herdbook.sync import credentials, failures
from herdbook.sync.remote import UPSTREAM, Remote, is_network, redact
from herdbook.system.deadline import Stopped

SOON = {"timeout": 30}


def git(where, *args):
    command = ["git", "-C", where, "-c", "user.name=Ada", "-c", "user.email=ada@localhost", *args]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


def commit(repo, message, *parents):
    tree = git(repo, "hash-object", "-w", "-t", "tree", os.devnull)
    return git(repo, "commit-tree", tree, "-m", message, *(f"-p{parent}" for parent in parents))


def advance(repo, branch, message, *parents):
    tip = commit(repo, message, *parents)
    git(repo, "update-ref", f"refs/heads/{branch}", tip)
    return tip


def refs(repo):
    return git(repo, "for-each-ref", "--format=%(refname)").split()


def script(path, body):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


@pytest.fixture
def origin(tmp_path):
    git(tmp_path, "init", "--bare", "-b", "trunk", "origin.git")
    return tmp_path / "origin.git"


@pytest.fixture
def vault(tmp_path, origin):
    git(tmp_path, "init", "-b", "main", "vault")
    git(tmp_path / "vault", "remote", "add", "origin", origin)
    return tmp_path / "vault"


@pytest.fixture
def remote(vault, origin):
    return Remote(vault / ".git", str(origin))


def repoint(vault, url):
    git(vault, "remote", "set-url", "origin", url)
    return Remote(vault / ".git", url)


def over_ssh(vault, home, body):
    git(vault, "config", "core.sshCommand", f"{script(home / 'bin/ssh', body)} -i key")
    return repoint(vault, f"git@localhost:{vault.parent}/origin.git")


def test_probe_follows_head(remote, origin):
    assert remote.probe(**SOON) == ("trunk", None)
    advance(origin, "other", "other")
    assert remote.probe(**SOON) == ("main", None)
    main = advance(origin, "main", "main")
    assert remote.probe(**SOON) == ("main", main)
    trunk = advance(origin, "trunk", "trunk")
    assert remote.probe(**SOON) == ("trunk", trunk)


def test_relative_and_rewritten_addresses(vault, origin, monkeypatch):
    assert repoint(vault, "../origin.git").probe(**SOON) == ("trunk", None)
    monkeypatch.setenv("GIT_CONFIG_COUNT", "1")
    monkeypatch.setenv("GIT_CONFIG_KEY_0", f"url.{origin}.insteadOf")
    monkeypatch.setenv("GIT_CONFIG_VALUE_0", "/short")
    assert repoint(vault, "/short").probe(**SOON) == ("trunk", None)


def test_a_sha256_remote_is_unsupported(vault, tmp_path):
    git(tmp_path, "init", "--bare", "--object-format=sha256", "-b", "main", "wide.git")
    remote = repoint(vault, str(tmp_path / "wide.git"))
    with pytest.raises(UnsupportedError, match="SHA-256"):
        remote.push(commit(vault, "ours"), "main", **SOON)
    advance(tmp_path / "wide.git", "main", "theirs")
    with pytest.raises(UnsupportedError, match="SHA-256"):
        remote.probe(**SOON)
    with pytest.raises(UnsupportedError, match="SHA-256"):
        remote.fetch("main", **SOON)


def test_a_shallow_remote_is_unsupported(vault, origin, tmp_path):
    advance(origin, "trunk", "second", commit(origin, "first"))
    git(tmp_path, "clone", "--bare", "--depth=1", origin.as_uri(), "shallow.git")
    with pytest.raises(UnsupportedError, match="shallow"):
        repoint(vault, str(tmp_path / "shallow.git")).fetch("trunk", **SOON)


def test_fetch_touches_one_ref_and_follows_a_rewrite(remote, vault, origin):
    script(vault / ".git/hooks/reference-transaction", "exit 1")
    assert remote.fetch("trunk", **SOON) is None
    first = advance(origin, "trunk", "first")
    git(origin, "tag", "v1", first)
    assert remote.fetch("trunk", **SOON) == first
    rewritten = advance(origin, "trunk", "rewritten")
    assert remote.fetch("trunk", **SOON) == rewritten
    assert refs(vault) == [UPSTREAM]
    assert not (vault / ".git/FETCH_HEAD").exists()


def test_fetch_clears_only_its_own_wreckage(remote, vault, origin):
    tip = advance(origin, "trunk", "first")
    (vault / ".git/refs/herdbook").mkdir()
    for name in (UPSTREAM, f"{UPSTREAM}.lock", "refs/heads/main.lock"):
        (vault / ".git" / name).touch()
    assert remote.fetch("trunk", **SOON) == tip
    assert (vault / ".git/refs/heads/main.lock").exists()


def test_a_local_failure_is_storage(remote, vault, origin):
    git(vault, "update-ref", f"{UPSTREAM}/in-the-way", commit(vault, "ours"))
    advance(origin, "trunk", "first")
    with pytest.raises(StorageError):
        remote.fetch("trunk", **SOON)


def test_push_is_plain_whatever_the_configuration(remote, vault, origin):
    first = advance(vault, "main", "first")
    git(vault, "tag", "-a", "-m", "tag", "v1", first)
    for key in ("remote.origin.mirror", "push.followTags", "push.gpgSign", "push.pushOption"):
        git(vault, "config", key, "true")
    git(vault, "config", "remote.origin.push", "+refs/heads/*:refs/heads/*")
    script(vault / ".git/hooks/pre-push", "exit 1")

    assert remote.push(first, "trunk", **SOON)
    assert remote.push(first, "trunk", **SOON)
    assert not remote.push(commit(vault, "unrelated"), "trunk", **SOON)
    assert refs(origin) == ["refs/heads/trunk"]
    assert git(origin, "rev-parse", "trunk") == first


@pytest.mark.parametrize("source", ["", "+" + "a" * 40])
def test_push_cannot_be_made_to_delete_or_force(remote, source):
    with pytest.raises(InvalidError):
        remote.push(source, "trunk", **SOON)


@pytest.mark.parametrize("moment", ["before", "during"])
def test_a_lost_race(remote, vault, origin, moment):
    base = advance(origin, "trunk", "base")
    remote.fetch("trunk", **SOON)
    theirs = commit(origin, "theirs", base)
    if moment == "before":
        git(origin, "update-ref", "refs/heads/trunk", theirs)
    else:
        script(origin / "hooks/update", f"git update-ref refs/heads/trunk {theirs}")
    assert remote.push(commit(vault, "ours", base), "trunk", **SOON) is False
    assert git(origin, "rev-parse", "trunk") == theirs


def test_the_remotes_hook_runs_and_its_reason_is_shown(remote, vault, origin):
    script(origin / "hooks/pre-receive", r"printf 'access denied \033[2Juntil Monday\n'; exit 1")
    with pytest.raises(RejectedError, match="until Monday") as caught:
        remote.push(commit(vault, "ours"), "trunk", **SOON)
    assert caught.value.message.isprintable()


def test_a_name_clash_is_not_a_race(remote, vault, origin):
    advance(origin, "trunk/old", "old")
    with pytest.raises(RejectedError):
        remote.push(commit(vault, "ours"), "trunk", **SOON)


def test_a_remote_that_went_away_is_offline(remote, vault, origin):
    origin.rename(origin.with_name("unplugged"))
    with pytest.raises(OfflineError, match="herdbook sync"):
        remote.probe(**SOON)
    with pytest.raises(OfflineError):
        remote.fetch("trunk", **SOON)
    with pytest.raises(OfflineError):
        remote.push(commit(vault, "ours"), "trunk", **SOON)


def test_a_stalled_remote_is_offline_and_can_be_stopped(vault, home):
    remote = over_ssh(vault, home, "sleep 300")
    with pytest.raises(OfflineError, match="in time"):
        remote.probe(timeout=0.2)
    stop = threading.Event()
    stop.set()
    with pytest.raises(Stopped):
        remote.probe(**SOON, stop=stop)


def test_the_users_ssh_command_runs_in_batch_mode(vault, home):
    remote = over_ssh(vault, home, 'echo "$@" >>~/calls; for last; do :; done; eval "$last"')
    assert remote.probe(**SOON) == ("trunk", None)
    calls = (home / "calls").read_text().splitlines()
    assert [call.startswith("-i key -o BatchMode=yes") for call in calls] == [True, True]


@pytest.mark.parametrize(
    ("said", "error", "step"),
    [
        ("git@localhost: Permission denied (publickey).", AuthError, "ssh-add"),
        ("Host key verification failed.", AuthError, "check the key"),
        ("ssh: connect to host localhost port 22: Connection refused", OfflineError, "connection"),
    ],
)
def test_ssh_failures(vault, home, said, error, step):
    with pytest.raises(error, match=step):
        over_ssh(vault, home, f"echo '{said}' >&2; exit 255").probe(**SOON)


@pytest.mark.parametrize(
    ("said", "error"),
    [
        ("fatal: could not read Username for 'URL': terminal prompts disabled", AuthError),
        ("remote: pa55 and t0ken are wrong\nfatal: Authentication failed for 'URL'", AuthError),
        ("fatal: unable to access 'URL': The requested URL returned error: 403", AuthError),
        ("fatal: unable to access 'URL': The requested URL returned error: 503", OfflineError),
        ("error: RPC failed; HTTP 413 curl 22", RejectedError),
        ("fatal: write error: No space left on device", StorageError),
        ("remote: fatal: write error: No space left on device", OfflineError),
    ],
)
def test_messages_are_classified_and_hold_no_secret(said, error):
    url = "https://ada:pa55@localhost/a.git"
    found = failures.explain(said.replace("URL", url, 1), url, "t0ken")
    assert type(found) is error
    assert "pa55" not in found.message
    assert "t0ken" not in found.message


@pytest.mark.parametrize(
    ("url", "shown", "network"),
    [
        ("https://ada:secret@host:8443/a/b.git", "https://host:8443/a/b.git", True),
        ("https://secret@host/a/b?token=secret", "https://host/a/b", True),
        ("https://ada:se/c@ret@host/a", "https://host/a", True),
        ("https://host/@ada/b", "https://host/@ada/b", True),
        ("ssh://git:secret@host/a", "ssh://git@host/a", True),
        ("git@host:a/b.git", "git@host:a/b.git", True),
        ("file:///srv/a.git", "file:///srv/a.git", False),
        ("../odd:name@2", "../odd:name@2", False),
    ],
)
def test_addresses(url, shown, network):
    assert (redact(url), is_network(url)) == (shown, network)


@pytest.fixture
def offered(home, monkeypatch):
    """The secrets offered to a URL, given some settings and a gh signed in to github.com."""
    script(home / "bin/gh", '[ "$4" = github.com ] && echo gh || echo "$GH_ENTERPRISE_TOKEN"')
    monkeypatch.setenv("PATH", f"{home / 'bin'}:{os.environ['PATH']}")
    monkeypatch.setenv("GH_ENTERPRISE_TOKEN", "enterprise")
    monkeypatch.setenv("HERDBOOK_GITHUB_TOKEN", "env")
    (home / ".herdbook").mkdir()

    def offered(url, **saved):
        (home / ".herdbook/config.json").write_text(json.dumps(saved))
        return [token.secret for token in credentials.tokens(url, deadline=time.monotonic() + 30)]

    return offered


def test_tokens_come_in_order_and_only_for_their_host(offered):
    assert offered("https://github.com/a/b", token="saved") == ["gh", "env", "saved"]
    assert offered("https://github.com@other.test/a/b", token="saved") == []
    assert offered("http://github.com/a/b", token="saved") == []
    assert offered("git@github.com:a/b", token="saved") == []
    assert offered("https://github.com/a/b", token="saved", token_host="o.test") == ["gh", "env"]
    assert offered("https://o.test/a/b", token="saved", token_host="o.test") == ["saved"]
    assert offered("http://127.0.0.1:81/a", token_host="127.0.0.1") == ["env"]
    assert offered("http://127.0.0.1:81/a", token_host="127.0.0.1:82") == []


def test_git_gives_a_token_to_its_site_alone_and_does_not_store_it(home):
    git(home, "config", "--global", "credential.helper", "store")
    token = credentials.Token("https://localhost:8443", "hu$h 'now'")

    def ask(action, request):
        options, env = token.git_options(), token.environment()
        return gitcli.git(*options, "credential", action, cwd=home, env=env, input=request).stdout

    answer = ask("fill", b"url=https://localhost:8443/a.git\n")
    assert b"password=hu$h 'now'\n" in answer
    assert ask("fill", b"url=http://localhost:8443/a.git\n") == b""
    assert ask("fill", b"url=https://other.test:8443/a.git\n") == b""
    ask("approve", answer)
    assert not (home / ".git-credentials").exists()
    assert token.secret not in f"{token} {token.git_options()}"

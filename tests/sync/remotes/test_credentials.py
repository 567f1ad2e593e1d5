"""Signing in to real HTTP and ssh servers."""

import base64
import json

import pytest
from sync.remotes.servers import http_server, keygen, program, running_in

from herdbook.model.errors import AuthError
from support import git, note, run_cli

ORDER = ["from-git", "from-gh", "from-herdbook", "from-elefante", "from-settings"]


def save_settings(home, **settings):
    (home / ".herdbook").mkdir(exist_ok=True)
    (home / ".herdbook/config.json").write_text(json.dumps(settings))


@pytest.fixture
def sources(home, tools, http, monkeypatch):
    """A different password in each place that can hold one."""
    (home / ".git-credentials").write_text(http.site.replace("//", "//ada:from-git@") + "\n")
    git(home, "config", "--global", "credential.helper", "store")
    program(tools / "gh", f'test "$4" = {http.site.removeprefix("http://")} && echo from-gh')
    monkeypatch.setenv("HERDBOOK_GITHUB_TOKEN", "from-herdbook")
    monkeypatch.setenv("ELEFANTE_GITHUB_TOKEN", "from-elefante")
    save_settings(home, token_host="127.0.0.1")


@pytest.mark.parametrize("right", ORDER)
async def test_credentials_are_tried_in_order(vault, http, sources, home, remote, right):
    http.password, expected = right, ORDER[: ORDER.index(right) + 1]
    if right == "from-settings":
        # The environment's tokens are then GitHub's.
        save_settings(home, token=right, token_host="127.0.0.1")
        expected = ["from-git", "from-gh", right]
    await note(vault)
    assert (await vault.init(http.url)).unpushed == 0
    assert http.offered == expected
    assert git(remote, "rev-parse", "main") == git(vault.path, "rev-parse", "HEAD")


async def test_a_login_that_can_only_read_gives_way(vault, http, sources, remote):
    http.readers, http.password = ["from-git", "from-gh"], "from-herdbook"
    await note(vault)
    await vault.init(http.url)
    assert git(remote, "rev-parse", "main") == git(vault.path, "rev-parse", "HEAD")


async def test_a_wrong_password_is_told_and_then_mended(vault, http, home):
    await vault.init(http.url)
    http.password = "right"
    save_settings(home, token="mistyped", token_host="127.0.0.1")
    await note(vault)
    with pytest.raises(AuthError, match="gh auth login") as caught:
        await vault.sync()
    assert http.offered == ["mistyped"]
    assert "mistyped" not in caught.value.message
    status = await vault.status()
    assert (status.unpushed, status.sync_error.code) == (1, "auth")

    save_settings(home, token="right", token_host="127.0.0.1")
    assert (await vault.sync()).pushed == 1
    assert (await vault.status()).sync_error is None


async def test_a_github_token_goes_to_no_other_host(vault, http, monkeypatch):
    http.password = "for-github"
    monkeypatch.setenv("HERDBOOK_GITHUB_TOKEN", http.password)
    with pytest.raises(AuthError):
        await vault.init(http.url)
    assert http.offered == []


async def test_a_token_does_not_follow_a_redirect(vault, http, remote, home):
    save_settings(home, token="right", token_host="127.0.0.1")
    with http_server(remote) as moved:
        http.moved_to, moved.password = moved.site, "right"
        with pytest.raises(AuthError):
            await vault.init(http.url)
        assert moved.offered == []


def test_a_token_reaches_no_argument_log_or_file(tmp_path, home, http, remote):
    token = http.password = "harmless-pass-word"
    save_settings(home, token_host="127.0.0.1")
    # Git notes here the arguments of every process that it is or starts.
    git(home, "config", "--global", "trace2.eventTarget", home / "trace")
    git(home, "config", "--global", "credential.helper", "store")
    env = {"HERDBOOK_GITHUB_TOKEN": token, "HERDBOOK_LOG": "debug", "GIT_TRACE_REDACT": "0"}
    env |= {"GIT_TRACE_CURL": str(home / "curl"), "GIT_CURL_VERBOSE": "1"}
    done = run_cli("init", http.url, env=env)
    assert done.returncode == 0, done.stderr
    assert git(remote, "rev-parse", "main")
    assert "x-access-token" in (home / "trace").read_text()

    files = [path for top in (home, tmp_path) for path in top.rglob("*") if path.is_file()]
    written = b"".join([(done.stdout + done.stderr).encode(), *(f.read_bytes() for f in files)])
    assert token.encode() not in written
    assert base64.b64encode(f"x-access-token:{token}".encode()) not in written


@pytest.mark.parametrize("fault", ["unknown host", "changed host", "wrong key", "locked key"])
async def test_ssh_fails_without_asking(vault, ssh, home, fault):
    if fault == "unknown host":
        ssh.known_hosts.write_text("")
    elif fault == "changed host":
        ssh.known_hosts.write_text("vault-host " + keygen(home / "other"))
    elif fault == "wrong key":
        keygen(ssh.key)
    else:
        ssh.authorized.write_text(keygen(ssh.key, "a passphrase"))
    trusted = ssh.known_hosts.read_text()
    with pytest.raises(AuthError, match="git fetch" if "host" in fault else "ssh-add") as caught:
        await vault.init(ssh.url)
    assert "@@@" not in caught.value.message
    assert ssh.known_hosts.read_text() == trusted
    await note(vault)
    assert (await vault.status()).unpushed > 0


async def test_ssh_starts_no_lasting_connection(vault, ssh):
    with ssh.client_config.open("a") as config:
        config.write(f"ControlMaster auto\nControlPath {ssh.key}.s\nControlPersist 30\n")
    await vault.init(ssh.url)
    assert not ssh.key.with_suffix(".s").exists()
    assert running_in(vault.path) == []

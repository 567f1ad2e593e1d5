import os
import shutil

import pytest
from sync.remotes.servers import Sshd, http_server, program, running_in

from herdbook import open_vault
from support import git, until


@pytest.fixture(autouse=True)
def tools(home, monkeypatch):
    """A folder first on PATH. Its `gh` is signed out, so that the real one is never asked."""
    program(home / "bin/gh", "exit 1")
    monkeypatch.setenv("PATH", str(home / "bin"), prepend=os.pathsep)
    return home / "bin"


@pytest.fixture
async def vault(tmp_path, home, monkeypatch):
    """A vault that syncs when told to. Its test fails if anything prompts or is left running."""
    askpass = program(home / "askpass", f"touch {home}/prompted")
    for name in ("GIT_ASKPASS", "SSH_ASKPASS"):
        monkeypatch.setenv(name, str(askpass))
    monkeypatch.setenv("SSH_ASKPASS_REQUIRE", "force")
    async with open_vault(tmp_path / "vault", author="ada", sync=False) as opened:
        yield opened
    assert not (home / "prompted").exists()
    await until(lambda: not running_in(tmp_path / "vault"))


@pytest.fixture
def http(remote):
    with http_server(remote) as server:
        yield server


@pytest.fixture
def ssh(remote, home):
    sshd = shutil.which("sshd", path=os.environ["PATH"] + ":/usr/sbin")
    if not sshd:
        pytest.skip("needs OpenSSH's sshd (Debian: openssh-server)")
    if os.geteuid() == 0 and not os.path.isdir("/run/sshd"):
        pytest.skip("as root, sshd needs the folder /run/sshd")
    (home / "ssh").mkdir()
    server = Sshd(sshd, home / "ssh", remote)
    git(home, "config", "--global", "core.sshCommand", f"ssh -F {server.client_config}")
    yield server
    server.close()


@pytest.fixture(params=["http", "ssh"])
def server(request):
    return request.getfixturevalue(request.param)

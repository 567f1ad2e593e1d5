import os

import pytest
from hypothesis import HealthCheck, settings

from herdbook import open_vault
from support import WINDOWS, bare_remote

# Or each process that a test starts would compile all of herdbook again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """A scratch HOME with no git identity, and a working directory outside any repository."""
    path = tmp_path_factory.mktemp("home")
    for name in list(os.environ):
        inherited = name.startswith(("GIT_", "HERDBOOK_", "ELEFANTE_", "GH_", "XDG_", "CLAUDE_"))
        if (
            inherited
            or name.upper().endswith("_PROXY")
            or name in ("GITHUB_TOKEN", "SSH_AUTH_SOCK")
        ):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(path))
    if WINDOWS:
        monkeypatch.setenv("USERPROFILE", str(path))
        monkeypatch.setenv("APPDATA", str(path / "AppData/Roaming"))
        monkeypatch.setenv("LOCALAPPDATA", str(path / "AppData/Local"))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.chdir(path)
    return path


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
async def vault(tmp_path):
    """A vault without a remote, opened for the project acme/api."""
    async with open_vault(tmp_path / "vault", author="ada", project="acme/api") as opened:
        yield opened


@pytest.fixture
def remote(tmp_path):
    return bare_remote(tmp_path / "remote.git")


@pytest.fixture
async def clones(tmp_path, remote):
    """Two clones of `remote` that sync only when told to."""
    async with (
        open_vault(tmp_path / "a", author="ada", project="acme/api", sync=False) as a,
        open_vault(tmp_path / "b", author="bo", project="acme/api", sync=False) as b,
    ):
        await a.init(str(remote))
        await b.init(str(remote))
        yield a, b

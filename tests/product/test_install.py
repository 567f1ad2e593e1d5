"""The package works when it is installed away from this checkout."""

import json
import os
import shutil
import site
import subprocess
import sys
import venv
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters

from support import assert_whole, call, git

ROOT = Path(__file__).parents[2]
# The dependencies and the build backend are borrowed from this environment, so no index is needed.
OFFLINE = ["--no-index", "--no-deps", "--no-build-isolation", "--disable-pip-version-check"]


def run(*command):
    done = subprocess.run(
        command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()


def copy_of_source(path):
    shutil.copytree(ROOT / "src", path / "src", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, path)
    return path


def wheel(source):
    run(sys.executable, "-m", "pip", "wheel", *OFFLINE, "--wheel-dir", source / "dist", source)
    [built] = (source / "dist").glob("herdbook-*-py3-none-any.whl")
    return built


def git_url(source):
    git(source, "init", "--initial-branch=main")
    git(source, "add", ".")
    git(source, "commit", "-m", "Copy")
    return f"git+{source.as_uri()}"


def new_environment(path):
    """Returns its site-packages. A folder named in a .pth file has its own .pth files ignored,
    so this checkout's editable install stays out of sight."""
    venv.create(path, symlinks=True)
    [packages] = path.glob("lib/python*/site-packages")
    (packages / "borrowed.pth").write_text("\n".join(site.getsitepackages()) + "\n")
    return packages


@pytest.mark.parametrize("package", [wheel, git_url])
async def test_an_installed_copy_writes_searches_and_serves(package, tmp_path, home, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    source = copy_of_source(tmp_path / "source")
    packages = new_environment(tmp_path / "env")
    python, herdbook = tmp_path / "env/bin/python", tmp_path / "env/bin/herdbook"
    install = ["install", *OFFLINE, "--ignore-installed", "--no-compile"]
    run(python, "-m", "pip", *install, package(source))
    shutil.rmtree(source)

    imported = Path(run(python, "-c", "import herdbook; print(herdbook.__file__)"))
    assert imported.parent.samefile(packages / "herdbook")
    assert (imported.parent / "py.typed").is_file()

    memory = ["--name", "Port", "--type", "project", "--body", "The server listens on 8080."]
    id = json.loads(run(herdbook, "add", *memory, "--json"))["memory"]["id"]
    found = json.loads(run(herdbook, "search", "listening", "--json"))
    assert [hit["id"] for hit in found["results"]] == [id]

    server = StdioServerParameters(command=str(herdbook), args=["mcp"], env=dict(os.environ))
    async with Client(server) as client:
        assert id in client.instructions
        assert "memory_write" in [tool.name for tool in (await client.list_tools()).tools]
        await call(client, "memory_update", id=id, append="Metrics are on 9090.")
        found = await call(client, "memory_search", query="metrics")
        assert [hit["id"] for hit in found["results"]] == [id]

    run(herdbook, "dashboard", "--no-open", "--output", tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert "Metrics are on 9090." in page
    assert "Chart.js Contributors" in page

    vault = home / ".herdbook/vault"
    assert git(vault, "log", "-2", "--format=%s").splitlines() == ["update: Port", "remember: Port"]
    assert_whole(vault)

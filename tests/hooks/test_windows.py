"""Payloads as clients on Windows send them."""

import json

import pytest

from herdbook import open_vault
from herdbook.hooks import clients
from herdbook.hooks.clients import claude, codex, cursor
from herdbook.system import dialect
from support import note, run_cli


@pytest.fixture
def windows(monkeypatch):
    monkeypatch.setattr(dialect, "IS_WINDOWS", True)


@pytest.mark.parametrize(
    ("given", "meant"),
    [
        *((given, "C:/a b/x") for given in (r"c:\a b\x", "/c:/a b/x", "/c/a b/x", r"\\?\C:\a b\x")),
        (r"\\host\share\x", "//host/share/x"),
        (r"c\x", "c/x"),
        ("", ""),
    ],
)
def test_paths(windows, given, meant):
    assert dialect.local_path(given) == meant


def test_cursors_root_and_geminis_transcript(windows):
    payload = {"hook_event_name": "sessionStart", "cwd": "", "workspace_roots": ["/c:/code"]}
    assert cursor.read(payload, "").cwd == "C:/code"
    payload = {"transcript_path": r"C:\Users\a\.gemini\tmp\p\chats\session-1.jsonl"}
    assert clients.choose(payload, ()) == ("gemini", "")


@pytest.mark.parametrize(
    ("line", "is_denied"),
    [
        (r"Get-ChildItem -Recurse src\ 2>$null | Select-Object -First 5", False),
        (r"Set-Location 'C:\it''s\'; git.exe status 2>&1", False),
        (r"& 'C:\Program Files\Git\cmd\git.exe' log", False),
        (r"gc a.py | sls 'x|y'", False),
        (r"Get-Content a.py > b.py", True),
        (r"Get-Content a.py | Set-Content b.py", True),
        ("ls src\\; Remove-Item a.py", True),
        ("ls\rRemove-Item a.py", True),
        (r'echo "$(Remove-Item a.py)"', True),
        (r"ls | Where-Object { Remove-Item $_ }", True),
        (r"echo (Remove-Item a.py)", True),
        (r"New-Item a.py", True),
    ],
)
def test_the_gate_reads_powershell(agent, line, is_denied):
    agent.send("SessionStart", source="startup")
    assert agent.is_denied("PowerShell", command=line) == is_denied


@pytest.mark.parametrize(
    ("line", "lines"),
    [
        (r"Get-Content -Raw -LiteralPath .\src\a.py", (1, None)),
        (r"Get-Content src\a.py -TotalCount 20", (1, 20)),
        (r"cd src; gc a.py | Select-Object -Skip 10 -First 5", (11, 15)),
        (r"Select-String -Path src\a.py -Pattern x", (None, None)),
    ],
)
def test_what_powershell_shows(agent, windows, line, lines):
    (agent.root / "src").mkdir()
    (agent.root / "src/a.py").touch()
    for client, fields in ((claude, {"tool_name": "PowerShell"}), (codex, {"turn_id": "1"})):
        fields = {"tool_name": "Bash", "tool_input": {"command": line}, **fields}
        [read] = client.read(agent.event("PostToolUse", **fields), "").call.reads
        assert read.path == (agent.root / "src/a.py").as_posix()
        assert (read.first, read.last) == lines


async def test_a_hook_takes_its_vault_from_a_flag_and_its_event_after_marks(agent, tmp_path):
    async with open_vault(tmp_path / "my vault", project=str(agent.root)) as vault:
        await note(vault, name="Port of the shop")
    event = "\ufeff\ufeff" + json.dumps(agent.event("SessionStart", source="startup")) + "\r\n"
    assert "Port of the shop" in run_cli("hook", "--vault", vault.path, input=event).stdout

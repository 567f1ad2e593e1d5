"""What setup writes on Windows. Nothing here needs that system, only a switch that names it."""

import json
import os
import shutil
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from herdbook.setup import clients, connect, documents, hook_entries, lines
from herdbook.setup.clients import Launch
from herdbook.system import dialect

SPACED = Launch([r"C:\Users\Ann O'Day\bin\herdbook.exe"], r"D:\my vault")
POWERSHELL = shutil.which("pwsh") or shutil.which("powershell")


@pytest.fixture(autouse=True)
def windows(monkeypatch):
    monkeypatch.setattr(dialect, "IS_WINDOWS", True)
    for name in ("CODEX_HOME", "GEMINI_CLI_HOME", "COPILOT_HOME"):
        monkeypatch.delenv(name, raising=False)


def apply(name, launch):
    return connect.apply(clients.known()[name], None, launch, dry_run=False).state


def first_hook(name):
    form = hook_entries.FORMS[name]
    settings = documents.load(clients.known()[name].hooks_file)
    found = hook_entries.ours(settings, form)
    assert len(found) == len(form.events)
    return hook_entries.at(settings, next(keys for keys in found if keys[1] == form.events[0]))


@pytest.mark.parametrize(
    ("name", "key", "words"),
    [
        ("codex", "command", "codex"),
        ("gemini", "command", "gemini"),
        ("cursor", "command", "cursor"),
        ("copilot", "powershell", "copilot sessionStart"),
        ("vscode", "powershell", "copilot sessionStart"),
    ],
)
def test_hooks_are_lines_for_powershell_and_are_known_again(name, key, words):
    assert apply(name, Launch([r"C:\Python\python.exe", "-P", "-m", "herdbook"], None))
    assert [apply(name, SPACED), apply(name, SPACED)] == ["connected", "unchanged"]
    assert first_hook(name)[key] == (
        f"& 'C:/Users/Ann O''Day/bin/herdbook.exe' hook {words} --vault 'D:/my vault'; exit 0"
    )
    client = clients.known()[name]
    entry = documents.load(client.user_file).get(client.table, "herdbook")
    assert (entry["command"], "env" in entry) == (SPACED.program[0], False)
    assert apply(name, None) == "removed"
    assert not client.hooks_file.exists()


def test_claude_codes_line_starts_with_no_quote_where_it_can(monkeypatch):
    def line(launch):
        apply("claude", launch)
        return first_hook("claude")["command"]

    assert line(Launch([r"C:\Users\zoë\herdbook.exe"], None)) == "C:/Users/zoë/herdbook.exe hook"
    assert line(Launch([r"C:\a b\herdbook.exe"], None)) == "'C:/a b/herdbook.exe' hook"
    monkeypatch.setattr(shutil, "which", lambda _: SPACED.program[0].upper())
    assert line(SPACED) == "herdbook hook --vault 'D:/my vault'"


def test_copilots_entry_from_linux_gains_a_line_and_keeps_its_own(monkeypatch):
    monkeypatch.setattr(dialect, "IS_WINDOWS", False)
    apply("copilot", Launch(["/bin/herdbook"], None))
    monkeypatch.setattr(dialect, "IS_WINDOWS", True)
    apply("copilot", SPACED)
    hook = first_hook("copilot")
    assert (hook["bash"][:18], hook["powershell"][:5]) == ("/bin/herdbook hook", "& 'C:")


@pytest.mark.parametrize("started", ["herdbook", "herdbook.exe"])
def test_the_program_is_the_exe(tmp_path, monkeypatch, started):
    (tmp_path / "herdbook.exe").touch(0o755)
    monkeypatch.setattr(sys, "argv", [str(tmp_path / started)])
    assert Launch.current(None).program == [str(tmp_path / "herdbook.exe")]


@given(st.lists(st.text("a -'\"\u2019$;&é", min_size=1), min_size=1))
def test_a_line_gives_its_words_back(words):
    assert lines.words_of(lines.for_powershell(words)) == words


@pytest.mark.skipif(not POWERSHELL, reason="needs PowerShell")
@pytest.mark.parametrize("wrapper", ["LINE", "'event' | & { $input | LINE }"])
def test_powershell_runs_the_line_and_outlasts_its_program(tmp_path, wrapper):
    def run(launch):
        line = wrapper.replace("LINE", launch.hook("cursor"))
        command = [POWERSHELL, "-NoProfile", "-NonInteractive", "-Command", line]
        quiet = {"POWERSHELL_TELEMETRY_OPTOUT": "1", "POWERSHELL_UPDATECHECK": "Off"}
        done = subprocess.run(command, input=b"event", capture_output=True, env=os.environ | quiet)
        assert done.returncode == 0
        return done.stdout

    script = tmp_path / "it's $a b.py"
    script.write_text("import json, sys; print(json.dumps([sys.argv[1:], sys.stdin.read()]))")
    words, event = json.loads(run(Launch([sys.executable, str(script)], "D:/Ann\u2019s $x; y")))
    assert words == ["hook", "cursor", "--vault", "D:/Ann\u2019s $x; y"]
    assert event.strip().endswith("event")
    assert run(Launch([str(tmp_path / "gone/herdbook.exe")], None)) == b""

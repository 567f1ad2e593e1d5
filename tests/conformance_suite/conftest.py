import json
import subprocess
import sys
import time
from pathlib import Path

import pytest
from herdbook_conformance import __main__ as command
from herdbook_conformance import levels
from herdbook_conformance.case import Case


def running(pid):
    if sys.platform != "linux":
        state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True).stdout
        return state.strip()[:1] not in (b"", b"Z")
    try:
        return "zombie" not in Path(f"/proc/{pid}/status").read_text()
    except OSError:
        return False


class Bench:
    """The real command, with a fake server and cases of the test's own."""

    def __init__(self, folder):
        self.folder = folder
        self.cases = []
        self.toml = folder / "fake.toml"
        self.frozen = folder / "frozen.json"
        self.frozen.write_text("{}")
        self._pids = folder / "pids"
        self._pids.touch()
        self.describe()

    def describe(self, at_start="fine", timeout=60):
        server = str(Path(__file__).with_name("fake_server.py"))
        argv = [sys.executable, "-IS", server, str(self._pids), at_start, "{vault}"]
        self.toml.write_text(
            'name = "fake"\nprotocol = 1.1\nlevels = ["core"]\n'
            f"command = {json.dumps(argv)}\ntimeout = {timeout}\n"
        )

    def add(self, name, body="fine", level="core", **kinds):
        """`body` is a tool to call, an exception to raise, or a function."""

        def run(world):
            if isinstance(body, Exception):
                raise body
            world.solo()[1].ok(body)

        self.cases.append(Case(name, level, ("FILE-1",), body if callable(body) else run, **kinds))

    def main(self, *args):
        return command.main([str(self.toml), "--jobs", "1", *map(str, args)])

    def run(self, *args):
        path = self.folder / "report.json"
        code = self.main("--json", path, *args)
        report = json.loads(path.read_text())
        assert report["exit_code"] == code
        report["verdicts"] = {entry["name"]: entry["verdict"] for entry in report["cases"]}
        return report

    def pids(self):
        return self._pids.read_text().split()

    def survivors(self):
        """Those of the server's processes that have not ended. A kill takes a moment to land."""
        for _ in range(100):
            if not (alive := [pid for pid in self.pids() if running(pid)]):
                break
            time.sleep(0.05)
        return alive


@pytest.fixture
def bench(tmp_path, monkeypatch):
    bench = Bench(tmp_path)
    monkeypatch.setattr(command, "all_cases", lambda: bench.cases)
    monkeypatch.setattr(levels, "FROZEN", bench.frozen)
    return bench

"""The released code as a command, for any test: `from released.checkout import release`."""

import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

COMMIT = "a5272d3"
ROOT = Path(__file__).parents[2]


@dataclass(frozen=True)
class Release:
    source: Path

    @property
    def python(self):
        """The start of a command line for an interpreter that imports the release."""
        return ["env", f"PYTHONPATH={self.source}", sys.executable]

    @property
    def command(self):
        return [*self.python, "-m", "herdbook"]

    def run(self, *args, cwd=None, input=""):
        command = [*self.command, *map(str, args)]
        return subprocess.run(
            command, cwd=cwd, input=input, capture_output=True, text=True, timeout=120
        )

    def json(self, *args, **options):
        done = self.run(*args, "--json", **options)
        assert done.returncode == 0, done.stdout + done.stderr
        return json.loads(done.stdout)


@pytest.fixture(scope="session")
def release(tmp_path_factory):
    packed = subprocess.run(["git", "-C", ROOT, "archive", COMMIT, "src"], capture_output=True)
    if packed.returncode:
        pytest.skip(f"This clone lacks the release, {COMMIT}: {packed.stderr.decode().strip()}")
    folder = tmp_path_factory.mktemp("release")
    subprocess.run(["tar", "-xC", folder], input=packed.stdout, check=True)
    found = Release(folder / "src")
    # If the installed package won, today's code would be compared with itself.
    where = [*found.python, "-c", "import herdbook; print(herdbook.__file__)"]
    assert Path(subprocess.check_output(where, text=True).strip()).is_relative_to(folder)
    return found

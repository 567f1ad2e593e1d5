import json
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

from herdbook.cli.app import app


@pytest.fixture
def folder(home):
    """The fixture's sessions, in the working directory."""
    source = Path(__file__).parents[1] / "fixtures/claude-sessions"
    return shutil.copytree(source, home / ".claude-sessions")


@pytest.fixture
def run():
    def analytics(*args, code=0):
        result = CliRunner().invoke(app, ["analytics", *map(str, args)], catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result

    return analytics


@pytest.fixture
def report(run):
    return lambda *args: json.loads(run("--json", *args).stdout)

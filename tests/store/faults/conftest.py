import json
import os
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.fixture
def sweep(tmp_path):
    """Run the sweep in a process of its own, which may fork."""

    def run(scene, *faults):
        path = [str(Path(__file__).parents[2]), *filter(None, [os.environ.get("PYTHONPATH")])]
        done = subprocess.run(
            [sys.executable, "-m", "store.faults.sweep", tmp_path, scene, *faults],
            env={**os.environ, "PYTHONPATH": os.pathsep.join(path)},
            capture_output=True,
            text=True,
            timeout=900,
        )
        assert done.returncode == 0, done.stderr[-5000:]
        return json.loads(done.stdout)

    return run

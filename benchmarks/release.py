"""The released code, installed beside today's. It shares the environment's libraries."""

import compileall
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

COMMIT = "a5272d3"
ROOT = Path(__file__).resolve().parents[1]
FOLDER = Path(sys.prefix, "cache", f"release-{COMMIT}")


def _install():
    packed = subprocess.run(["git", "-C", ROOT, "archive", COMMIT, "src"], capture_output=True)
    if packed.returncode:
        sys.exit(
            f"This compares with the release, commit {COMMIT}, which {ROOT} lacks. In a shallow "
            "clone, run `git fetch --unshallow`; in place of a source archive, use a clone."
        )
    FOLDER.parent.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=FOLDER.parent) as folder:
        subprocess.run(["tar", "-xC", folder], input=packed.stdout, check=True)
        compileall.compile_dir(folder, quiet=1)
        Path(folder, "src").rename(FOLDER)


@cache
def program():
    """The start of a command line. Call it before `scratch`, while git has the user's settings."""
    if not FOLDER.exists():
        _install()
    python = ("env", f"PYTHONPATH={FOLDER}", sys.executable)
    # If the installed package won, today's code would be compared with itself.
    where = subprocess.check_output([*python, "-c", "import herdbook; print(herdbook.__file__)"])
    if not Path(where.decode().strip()).is_relative_to(FOLDER):
        sys.exit(f"Python does not import the release from {FOLDER}. Delete that, and try again.")
    return (*python, "-m", "herdbook")

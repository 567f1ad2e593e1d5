"""A folder in which letter case does not count, as on macOS and Windows.

As a program: run the command in its arguments with such a folder as TMPDIR.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

NEEDS = "needs FUSE and a C compiler (Debian: fuse3 libfuse3-dev libutf8proc-dev gcc)"


class UnavailableError(Exception):
    pass


def _run(*command):
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    except OSError as error:
        raise UnavailableError(f"{NEEDS}: {error}") from None
    if done.returncode:
        raise UnavailableError(f"{NEEDS}: {done.stderr.strip()}")


@contextmanager
def folding_folder():
    top = Path(tempfile.mkdtemp(prefix="fold")).resolve()
    real, shown, program = top / "real", top / "m", top / "mirror"
    try:
        real.mkdir()
        if (top / "REAL").exists():
            yield real
            return
        shown.mkdir()
        source = Path(__file__).with_name("mirror.c")
        _run("cc", "-O1", source, "-o", program, "-I/usr/include/fuse3", "-lfuse3", "-lutf8proc")
        _run(program, real, shown, "-s")
        try:
            yield shown
        finally:
            _run("fusermount3", "-uz", shown)
    finally:
        shutil.rmtree(top, ignore_errors=True)


if __name__ == "__main__":
    try:
        with folding_folder() as folder:
            sys.exit(subprocess.run(sys.argv[1:], env=os.environ | {"TMPDIR": folder}).returncode)
    except UnavailableError as error:
        sys.exit(f"A file system that ignores case {error}")

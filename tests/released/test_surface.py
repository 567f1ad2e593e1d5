"""Today's names, arguments, flags and tools include the release's, and demand no more."""

import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent
RELEASED = set((HERE / "surface.txt").read_text().splitlines())


def test_nothing_that_the_release_offered_is_gone_or_newly_required():
    printed = subprocess.check_output([sys.executable, HERE / "surface.py"], text=True, timeout=120)
    today = set(printed.splitlines())
    subjects = {line.partition(": ")[0] for line in RELEASED}

    gone = [line for line in RELEASED - today if ": requires " not in line]
    demanded = [line for line in today - RELEASED if line.partition(": requires ")[0] in subjects]
    assert sorted(gone) == []
    assert sorted(demanded) == []

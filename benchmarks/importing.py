"""Import a folder of 10,000 notes into a new vault, between two imports of a tenth as many."""

import argparse
import json
import sys
from statistics import mean

from common import HERDBOOK, Corpus, git, herdbook, machine, scratch, usage
from report import Report

MOST_MB = 300
MOST_RATIO = 12


def measure(report, size):
    with scratch() as folder:
        corpus, notes, vault = Corpus(), folder / "notes", folder / "vault"
        notes.mkdir()
        for number in range(size):
            note = corpus.memory()
            body = note.pop("body")
            head = "".join(f"{key}: {json.dumps(value)}\n" for key, value in note.items())
            (notes / f"{number}.md").write_text(f"---\n{head}---\n{body}\n")
        herdbook(vault, "init")
        before = git(vault, "rev-parse", "HEAD")
        used = usage([HERDBOOK, "--vault", vault, "import", "--from", "markdown", notes])
        added = git(vault, "diff", "--name-only", before, "HEAD").splitlines()
        if len(added) != size or git(vault, "rev-parse", "HEAD~1") != before:
            raise RuntimeError(f"The {size} notes did not arrive in one commit.")
    figure = f"{used.seconds:.1f} s, {used.cpu_seconds:.1f} s of CPU, {used.megabytes:.0f} MB"
    report.row(f"{size:,} notes", figure, f"under {MOST_MB} MB", used.megabytes < MOST_MB)
    return used.seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=10_000, help="notes")
    size, report = parser.parse_args().size, Report()
    print(machine())
    report.heading("Importing Markdown")
    seconds = [measure(report, notes) for notes in (size // 10, size, size // 10)]
    ratio = seconds[1] / mean(seconds[::2])
    figure = f"{ratio:.1f} times as long"
    report.row("ten times the notes", figure, f"at most {MOST_RATIO}", ratio <= MOST_RATIO)
    return report.status


if __name__ == "__main__":
    sys.exit(main())

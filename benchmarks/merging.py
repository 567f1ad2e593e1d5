"""Merge generated pairs of edits whose right meaning is known, with herdbook and with git.

The generator and the judge are in `tests/merging`. Pair N is the same in every run, so
`--seed N --pairs 1 --show 1` shows one again.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from report import Report

from herdbook.model.merge_body import merge_body

# First on the path, since this script has the name of the package.
sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from merging import NEEDLESS, RIGHT, RIGHTFUL, WRONG, judge, pair

MOST_SHARE = 1 / 4
BATCH = 250
GROUPS = ("All notes", "Notes of plain paragraphs")


def merge_file(folder, base, current, incoming):
    texts = {"current": current, "base": base, "incoming": incoming}
    for name, text in texts.items():
        # Without a last line break, git would take every append for a change of the last line.
        Path(folder, name).write_text(text.removesuffix("\n") + "\n")
    done = subprocess.run(
        ["git", "merge-file", "--stdout", *texts],
        cwd=folder,
        env=os.environ | {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"},
        capture_output=True,
        text=True,
    )
    if not 0 <= done.returncode < 128:
        raise RuntimeError(f"git merge-file failed: {done.stderr}")
    return done.stdout, done.returncode > 0


def run(options, seeds):
    """Counts by merger, group and verdict; and the failures of the merger that is shown."""
    counts, failures = Counter(), []
    with tempfile.TemporaryDirectory(dir="/dev/shm" if os.path.isdir("/dev/shm") else None) as ram:
        mergers = {"herdbook": merge_body}
        if not options.no_git:
            mergers["git"] = partial(merge_file, ram)
        for case in map(pair, seeds):
            for name, merge in mergers.items():
                try:
                    text, disputed = merge(case.base, case.current, case.incoming)
                except Exception as error:
                    error.add_note(repr(case))
                    raise
                kind, reason = judge(case, text, disputed)
                counts.update((name, group, kind) for group in GROUPS[: 1 + case.plain])
                if name == options.of and kind in (WRONG, NEEDLESS):
                    size = len(case.base + case.current + case.incoming)
                    failures.append((kind, size, case.seed, reason, text))
    return counts, failures


def show(failures, most):
    for wanted in (WRONG, NEEDLESS):
        for kind, _, seed, reason, text in sorted(f for f in failures if f[0] == wanted)[:most]:
            print(f"\n=== {kind}: {reason}\n{pair(seed)}")
            if kind == WRONG:
                print(f"--- merged\n{text.rstrip()}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=100_000)
    parser.add_argument("--seed", type=int, default=0, help="of the first pair")
    parser.add_argument("--show", type=int, default=0, metavar="K", help="the smallest failures")
    parser.add_argument("--of", choices=["herdbook", "git"], default="herdbook", help="whose")
    parser.add_argument("--no-git", action="store_true", help="leaves needless conflicts unjudged")
    parser.add_argument("--jobs", type=int, default=1)
    options, report, counts, failures = parser.parse_args(), Report(), Counter(), []
    seeds = range(options.seed, options.seed + options.pairs)
    batches = [seeds[start : start + BATCH] for start in range(0, len(seeds), BATCH)]
    with ProcessPoolExecutor(options.jobs) as pool:
        for more, failed in (pool.map if options.jobs > 1 else map)(partial(run, options), batches):
            counts += more
            failures += failed
    show(failures, options.show)

    for group in GROUPS:
        ours, gits = (
            {kind: counts[name, group, kind] for kind in (RIGHT, RIGHTFUL, WRONG, NEEDLESS)}
            for name in ("herdbook", "git")
        )
        report.heading(f"{group}: {sum(ours.values()):,} pairs")
        for kind, count in ours.items():
            figure, target, met = f"{count:,}", None, None
            if not options.no_git:
                figure += f", git {gits[kind]:,}"
            if kind == WRONG:
                target, met = "none", count == 0
            elif kind == NEEDLESS and not options.no_git:
                target, met = "at most a quarter of git's", count <= MOST_SHARE * gits[kind]
            report.row(kind, figure, target, met)
    if faults := Counter(
        reason.split(":")[0] for kind, _, _, reason, _ in failures if kind == WRONG
    ):
        report.heading(f"What {options.of} got wrong")
        for fault, count in faults.most_common():
            report.row(fault, f"{count:,}")
    return report.status


if __name__ == "__main__":
    sys.exit(main())

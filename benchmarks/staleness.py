"""Count the memories that are marked after months of changes.

python benchmarks/staleness.py [--half tuning|held-out|both] [--package NAME]
                               [--memories new|older|both] [--explain]
"""

import sys
from collections import Counter

from codebases import AGES, checkout, options, runs, share
from report import Report

from herdbook.blocking import open_vault

FLAGS = {"recheck", "rotting", "dead"}


def flags_of(ids):
    """Each memory's flags as `read` shows them, and the number that `list` shows otherwise."""
    with open_vault(sync=False) as vault:
        listed = {}
        while page := vault.list(limit=50, offset=len(listed)).memories:
            listed |= {memory.id: FLAGS.intersection(memory.marks) for memory in page}
        read = {id: FLAGS.intersection(vault.read(id).memory.marks) for id in ids}
    return read, sum(listed.get(id) != flags for id, flags in read.items())


def summarise(report, rows, flags):
    def count(true, receipts, wanted=FLAGS):
        group = [
            id
            for id, row in rows.items()
            if row["true"] == true and ("evidence" in row["memory"]) == receipts
        ]
        return sum(bool(flags[id] & wanted) for id in group), len(group)

    part, whole = count(False, True)
    report.row("False ones flagged", share(part, whole), "at least 80%", part >= 0.8 * whole)
    part, whole = count(True, True)
    report.row("True ones flagged", share(part, whole), "at most 35%", part <= 0.35 * whole)
    part, whole = count(True, True, {"dead"})
    report.row("True ones called dead", share(part, whole), "at most 5%", part <= 0.05 * whole)
    report.row("With no receipt: false, flagged", share(*count(False, False)))
    report.row("With no receipt: true, flagged", share(*count(True, False)))


def explain(rows, flags):
    false = {id: row for id, row in rows.items() if not row["true"] and "evidence" in row["memory"]}
    caught = Counter(row["change"] for id, row in false.items() if flags[id])
    for change, whole in Counter(row["change"] for row in false.values()).most_common():
        print(f"    {change}: {caught[change]} of {whole} flagged")
    for id, row in sorted(rows.items(), key=lambda item: (item[1]["true"], item[1]["key"])):
        if row["true"] and flags[id]:
            verdict = f"true, but {' and '.join(sorted(flags[id]))}"
        elif id in false and not flags[id]:
            verdict = f"false, and not flagged. {row['why']}"
        else:
            continue
        memory = row["memory"]
        print(f"\n    {row['key']}: {verdict}\n      {memory['name']}. {memory['body']}")
        print(f"      {memory.get('evidence', 'no receipt')}")


def main():
    parser, report = options(__doc__), Report()
    for half, package, age, explained in runs(parser, parser.parse_args()):
        with checkout(package, age, package.now) as rows:
            flags, unlike = flags_of(rows)
        report.heading(f"{half}: {package.name} {package.then} to {package.now}; {AGES[age]}")
        summarise(report, rows, flags)
        report.row("Marked otherwise in a list", str(unlike), "none", not unlike)
        if explained:
            explain(rows, flags)
    return report.status


if __name__ == "__main__":
    sys.exit(main())

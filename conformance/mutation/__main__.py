"""The command `python -m conformance.mutation`."""

import argparse
import os
import signal
import sys
import time
from fnmatch import fnmatchcase
from pathlib import Path

from herdbook_conformance.implementation import BadInput
from herdbook_conformance.results import Exit

from . import report
from .baseline import baseline
from .bench import in_parallel
from .checks import all_checks
from .mutants import HERE, Mutant, instrumented
from .order import RULE
from .sample import draw, read_labels, tally
from .trials import Trials


def _positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError("give a whole number, 1 or more")
    return int(text)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m conformance.mutation",
        description="Measure the suite on a sample of Stryker's mutants of conformance/js.",
        epilog="Exit codes: 0 target met, 1 not met, 2 bad input, 130 interrupted.",
        allow_abbrev=False,
    )
    add, venv = parser.add_argument, Path(sys.prefix)
    add("--seed", type=int, default=0, help="picks the sample (default 0)")
    add("--size", type=_positive, default=200, help="mutants to draw (default 200)")
    add("--seconds", type=_positive, default=15, help="for each mutant in this run (default 15)")
    add("--jobs", type=_positive, default=os.cpu_count() or 1, help="servers under test at once")
    add("--case", action="append", metavar="GLOB", help="run only such cases; repeatable")
    add("--mutant", action="append", metavar="GLOB", help="of the sample, run only such keys")
    add("--list", action="store_true", help="print the sample's unlabelled mutants; run nothing")
    add("--unreached", action="store_true", help="print all mutants that no case reaches")
    add("--labels", type=Path, default=HERE / "labels.toml", metavar="FILE")
    add("--state", type=Path, default=venv / "mutation", metavar="DIR", help="saved results")
    add("--stryker", type=Path, default=venv / "stryker", metavar="DIR", help="npm's prefix")
    return parser


def _matching(names: list[str], globs: list[str] | None, what: str) -> set[str]:
    found = {glob: {name for name in names if fnmatchcase(name, glob)} for glob in globs or ["*"]}
    for glob, matches in found.items():
        if not matches:
            raise BadInput(f"No {what} matches {glob}.")
    return set().union(*found.values())


def _measure(options: argparse.Namespace) -> Exit:
    rules = set(RULE.findall((HERE.parents[1] / "PROTOCOL.md").read_text("utf-8")))
    labels = read_labels(options.labels, rules)
    state = options.state.resolve()
    copy = instrumented(options.stryker.resolve(), state)
    sample = draw(copy.mutants, options.seed, options.size)
    keys = [mutant.key for mutant in sample]
    if gone := labels.keys() - {mutant.key for mutant in copy.mutants}:
        print(f"# These labels fit no mutant any more: {', '.join(sorted(gone))}")
    if options.list:
        for mutant in report.by_place([one for one in sample if one.key not in labels]):
            report.print_mutant(mutant)
        return Exit.OK

    checks = all_checks(copy)
    names = _matching([check.name for check in checks], options.case, "case")
    chosen = _matching(keys, options.mutant, "mutant of the sample")
    wanted = [check for check in checks if check.name in names]
    passing = baseline(copy, checks, wanted, options.jobs)
    if left_out := len(checks) - len(passing):
        print(f"{left_out} of {len(checks)} cases have not passed the baseline, and are left out.")
    if options.unreached:
        report.print_unreached(copy, passing, labels)
        return Exit.OK

    trials = Trials(copy, passing, state)

    def hunt(mutant: Mutant) -> None:
        label = labels.get(mutant.key)
        if (label and label.harmless) or trials.killer(mutant) or not trials.untried(mutant):
            return
        began = time.monotonic()
        trials.hunt(mutant, set(wanted), label.breaks if label else "", options.seconds)
        took = time.monotonic() - began
        print(f"{mutant.key} {report.standing(mutant, trials)} ({took:.1f} s)", flush=True)

    in_parallel(hunt, [mutant for mutant in sample if mutant.key in chosen], options.jobs)
    report.print_findings(sample, trials, labels)
    counts = tally(keys, {mutant.key for mutant in sample if trials.killer(mutant)}, labels)
    print(f"Seed {options.seed}, {len(copy.mutants)} mutants, {len(passing)} cases.\n{counts}")
    return Exit.OK if counts.meets_target else Exit.FAILED


def main() -> Exit:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        return _measure(_parser().parse_args())
    except BadInput as error:
        print(error, file=sys.stderr)
        return Exit.BAD_INPUT
    except KeyboardInterrupt:
        print("Interrupted. The same command goes on from here.", file=sys.stderr)
        return Exit.INTERRUPTED


if __name__ == "__main__":
    sys.exit(main())

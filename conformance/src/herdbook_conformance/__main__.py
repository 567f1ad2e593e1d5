"""The command `herdbook-conformance`."""

import argparse
import os
import shutil
import signal
import sys
import time
import traceback
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from herdbook_conformance import reports
from herdbook_conformance.case import Case, all_cases
from herdbook_conformance.implementation import BadInput, Implementation, load, read_toml
from herdbook_conformance.levels import FROZEN, known_levels
from herdbook_conformance.model.long import LongRun
from herdbook_conformance.results import Exit, Result
from herdbook_conformance.runner import Run, Settings
from herdbook_conformance.scoring.command import score
from herdbook_conformance.versions import cases_for

_MOST_OPERATIONS = 100_000_000
_STOPS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def _parser(levels: list[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="herdbook-conformance",
        description="Check an implementation of the herdbook protocol.",
        epilog="Exit codes: 0 passed, 1 failed, 2 bad input, 3 undecided, 4 harness error, "
        "130 interrupted.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("implementation", nargs="?", type=Path, metavar="IMPL.toml", help="how to start it")
    add(
        "--level",
        action="append",
        choices=[*levels, "format", "all"],
        help="repeatable; by default, those that IMPL.toml claims",
    )
    add("--case", action="append", metavar="GLOB", help="only cases with such a name; repeatable")
    add("--peer", type=Path, metavar="OTHER.toml", help="also run the mixed cases, beside this")
    add("--seed", type=int, default=0, metavar="N", help="for the random workloads (default 0)")
    add("--operations", type=int, metavar="N", help="only the model-based run, at this length")
    add("--jobs", type=int, default=min(os.cpu_count() or 1, 8), metavar="N", help="cases at once")
    add("--json", type=Path, metavar="FILE", help="write a JSON report")
    add("--junit", type=Path, metavar="FILE", help="write a JUnit report")
    add("--expected-failures", type=Path, metavar="FILE", help='TOML lines: "case" = "reason"')
    add("--artifacts", type=Path, metavar="DIR", help="keep logs and git bundles of failures")
    add("--score", type=Path, metavar="SERVER.toml", help="score any memory server on lost writes")
    add("--list", action="store_true", help="print the cases, and run nothing")
    add("--export", type=Path, metavar="DIR", help="copy out the data files, and run nothing")
    return parser


def _select(
    cases: list[Case], options: argparse.Namespace, candidate: Implementation | None
) -> list[Case]:
    known = known_levels(cases)
    claimed = candidate.levels if candidate else known
    if unknown := [level for level in claimed if level not in known]:
        raise BadInput(
            f"{options.implementation}: unknown level `{unknown[0]}`. "
            f"The levels are {', '.join(known)}."
        )
    levels = options.level or claimed
    if not levels:
        raise BadInput(f"{options.implementation} claims no level. Set `levels`, or give --level.")
    chosen = [
        case
        for case in cases
        if (case.level in levels or "all" in levels)
        and (options.peer or not candidate or not case.mixed)
    ]
    return _named(chosen, options.case or ["*"], levels)


def _named(chosen: list[Case], globs: list[str], levels: list[str]) -> list[Case]:
    hint = "See --list; a mixed case needs --peer."
    for glob in globs:
        if not any(fnmatchcase(case.name, glob) for case in chosen):
            raise BadInput(f"No case matches {glob} in: {', '.join(levels)}. {hint}")
    return [case for case in chosen if any(fnmatchcase(case.name, glob) for glob in globs)]


def _long_run(
    options: argparse.Namespace, candidate: Implementation | None, cases: list[Case]
) -> LongRun:
    if not 0 < options.operations <= _MOST_OPERATIONS:
        raise BadInput(f"--operations must be from 1 to {_MOST_OPERATIONS:,}.")
    if not candidate or candidate.is_format_only or candidate.protocol == 1:
        raise BadInput("--operations needs the TOML file of a server with `protocol = 1.1`.")
    levels = set(options.level or candidate.levels)
    if "all" in levels:
        levels = set(known_levels(cases))
    if options.peer:
        levels &= set(load(options.peer).levels)
    if not levels & {"concurrent", "sync"}:
        raise BadInput("--operations needs the level `concurrent` or `sync`, also of a peer.")
    return LongRun(options.operations, levels, mixed=bool(options.peer))


def _expected_failures(path: Path | None, cases: list[Case]) -> dict[str, str]:
    table = read_toml(path) if path else {}
    names = {case.name for case in cases}
    for name, reason in table.items():
        if name not in names:
            raise BadInput(f"{path}: no case is named {name}. Remove it, or see --list.")
        if not isinstance(reason, str) or not reason.strip():
            raise BadInput(f'{path}: give a reason, as in "{name}" = "not written yet".')
    return table


def _prepare_outputs(options: argparse.Namespace) -> None:
    """Find a bad path now, and not after the run."""
    try:
        if options.artifacts:
            options.artifacts.mkdir(parents=True, exist_ok=True)
        for path in filter(None, (options.json, options.junit)):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.open("a").close()
    except OSError as error:
        raise BadInput(f"Cannot write {error.filename}: {error.strerror}.") from None


def _export(folder: Path) -> None:
    try:
        python = shutil.ignore_patterns("__*")
        shutil.copytree(Path(__file__).with_name("data"), folder, ignore=python, dirs_exist_ok=True)
        shutil.copy(FROZEN, folder)
    except OSError as error:
        raise BadInput(f"Cannot export to {folder}: {error}.") from None


def _execute(options: argparse.Namespace, cases: list[Case]) -> int:
    if options.score:
        _prepare_outputs(options)
        return score(options)
    if options.export:
        _export(options.export)
        return Exit.OK
    candidate = load(options.implementation) if options.implementation else None
    cases = cases_for(candidate, cases) if candidate else cases
    long = None if options.operations is None else _long_run(options, candidate, cases)
    if long:
        chosen = _named(long.cases, options.case or ["*"], ["the rounds"])
    else:
        chosen = _select(cases, options, candidate)
    if options.list:
        for case in chosen:
            kinds = ["(mixed)"] * case.mixed + ["(should)"] * case.should
            print(case.name, case.level, " ".join([*case.rules, *kinds]), sep="\t")
        return Exit.OK
    if not candidate:
        raise BadInput("Name the TOML file that says how to start the implementation.")
    if options.jobs < 1:
        raise BadInput("--jobs must be at least 1.")
    if not shutil.which("git"):
        raise BadInput("git is not on PATH. Install it: the suite judges by plain git.")
    peer = load(options.peer) if options.peer else None
    for implementation in filter(None, (candidate, peer)):
        implementation.require_program()
    expected = _expected_failures(options.expected_failures, cases)
    _prepare_outputs(options)
    run = Run(Settings(candidate, peer, options.seed, options.jobs, expected, options.artifacts))

    def progress(result: Result) -> None:
        place = f"[{len(run.results):{len(str(len(chosen)))}}/{len(chosen)}]"
        if result.ran:
            took = f"{result.seconds:.1f} s" + (f"; {long.operations:,} so far" if long else "")
            print(place, result.verdict, result.case.name, f"({took})", flush=True)

    print(f"{candidate.name}: {len(chosen)} selected, seed {options.seed}", flush=True)
    began = time.monotonic()
    run.run(chosen, progress)
    report = reports.build(run, cases, time.monotonic() - began)
    if long:
        report["operations"] = long.counts()
        # The levels decide what a round does, so a rerun names the same ones.
        same = [
            f"--operations {options.operations}",
            *(f"--level {x}" for x in options.level or ()),
        ]
        for entry in report["cases"]:
            entry["rerun"] = entry["rerun"].replace("--level concurrent", " ".join(same))
            entry["scored"] = True
        print(long.as_text())
    for path, render in ((options.json, reports.as_json), (options.junit, reports.as_junit)):
        if path:
            path.write_text(render(report), "utf-8")
    print(reports.as_text(report))
    return int(report["exit_code"])


def _stop(number: int, frame: object) -> None:
    # A second Ctrl-C must not cut the cleaning up short.
    for stop in _STOPS:
        signal.signal(stop, signal.SIG_IGN)
    raise KeyboardInterrupt


def main(argv: Sequence[str] | None = None) -> int:
    before = {stop: signal.signal(stop, _stop) for stop in _STOPS}
    try:
        cases = all_cases()
        return _execute(_parser(known_levels(cases)).parse_args(argv), cases)
    except BadInput as error:
        print(f"herdbook-conformance: {error}", file=sys.stderr)
        return Exit.BAD_INPUT
    except (KeyboardInterrupt, BrokenPipeError):
        return Exit.INTERRUPTED
    except Exception:
        # Python's own exit code for this, 1, would blame the implementation.
        traceback.print_exc()
        return Exit.HARNESS_ERROR
    finally:
        for stop, handler in before.items():
            signal.signal(stop, handler)


if __name__ == "__main__":
    sys.exit(main())

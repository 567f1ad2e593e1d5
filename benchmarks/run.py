"""Run scripts one after the other, then list what each missed. Exits 1 on a miss or a crash."""

import argparse
import re
import shlex
import subprocess
import sys
import time
from pathlib import Path

from report import MISSED

HERE = Path(__file__).parent


def run(script, arguments):
    """Pass its output on as it comes, and return what went wrong."""
    command = [sys.executable, "-u", script, *arguments]
    problems, heading, last, before = [], "", "", ""
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace"
    ) as process:
        for line in process.stdout:
            print(line, end="", flush=True)
            last = line.strip() or last
            if "MISSED: " in line:
                problems.append(f"{heading}: {re.sub(r'  +', '; ', last)}")
            elif before == "\n":
                heading = last
            before = line
    if process.returncode not in (0, MISSED) or (process.returncode and not problems):
        problems.append(f"FAILED with status {process.returncode}: {last}")
    return problems


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scripts", nargs="+", help="a name, or 'NAME ARGUMENTS' in quotes")
    wanted, outcomes = [shlex.split(text) or [""] for text in parser.parse_args().scripts], []
    for name, *_ in wanted:
        if not (HERE / f"{name}.py").is_file():
            parser.error(f"there is no benchmarks/{name}.py")
    for name, *arguments in wanted:
        title, start = shlex.join([name, *arguments]), time.perf_counter()
        print(f"\n== {title}", flush=True)
        problems = run(HERE / f"{name}.py", arguments)
        outcomes.append((title, problems, time.perf_counter() - start))
    print("\n== Summary")
    for title, problems, seconds in outcomes:
        print(f"{title} ({seconds:,.0f} s):{'' if problems else ' nothing missed'}")
        for problem in problems:
            print(f"  {problem}")
    return int(any(problems for _, problems, _ in outcomes))


if __name__ == "__main__":
    sys.exit(main())

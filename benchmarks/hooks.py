"""Time `herdbook hook` as whole processes of the installed script. Exits 1 if a budget is missed.

python benchmarks/hooks.py [--runs 60] [--size 1000]
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import time
from datetime import date, timedelta
from pathlib import Path

from common import HERDBOOK, Corpus, machine, scratch, seed_vault

HOOK = [HERDBOOK, "hook"]
BASELINE = [sys.executable, "-c", "import json"]
OVER_BASELINE_MS = 15
WHOLE_MS = 1000


def seed_sessions(folder, corpus, size):
    (folder / "sessions").mkdir(parents=True)
    for number in range(size):
        day, memory = date.today() - timedelta(days=number // 3), corpus.memory()
        (folder / "sessions" / f"{day}-work-{number}.md").write_text(
            f'---\nsession_id: "{number:08x}"\ndate: {day}\nstart_time: "09:00"\n'
            f"tags: {json.dumps(memory['tags'])}\nstatus: completed\n"
            f"summary: {json.dumps(memory['description'])}\n---\n## Intent\n{memory['body']}\n\n"
            f"## Open Items\n- [ ] {memory['name']}\n"
        )


def timed(command, event, expected=""):
    """Milliseconds from start to exit. The answer is checked: failing open would look fast."""
    data = json.dumps({"session_id": "00000001-0000", "cwd": os.getcwd(), **event})
    start = time.perf_counter()
    done = subprocess.run(command, input=data, capture_output=True, text=True, check=True)
    elapsed = (time.perf_counter() - start) * 1000
    if done.stderr or expected not in done.stdout or bool(expected) != bool(done.stdout):
        raise RuntimeError(f"Unexpected answer to {event}: {done.stdout}{done.stderr}")
    return elapsed


def measure(runs, corpus):
    """Yield the name, the median in ms and the budget of each case."""
    call = {"tool_name": "Bash", "tool_input": {"command": "git log --author=ada@example.com"}}
    before = {"hook_event_name": "PreToolUse", **call}
    output = {"stdout": "\n".join(corpus.memory()["body"] for _ in range(10))}
    cases = {
        "gate, open": (before, ""),
        "gate, denying": ({**before, "session_id": "ffffffff-0000"}, '"deny"'),
        "tool logger": ({"hook_event_name": "PostToolUse", **call, "tool_response": output}, ""),
    }
    for name, case in cases.items():
        # Each run is paired with one of the baseline, so that a change in load affects both.
        extra = [timed(HOOK, *case) - timed(BASELINE, {}) for _ in range(runs)]
        yield f"{name}, over the baseline", statistics.median(extra), OVER_BASELINE_MS
    for name, expected in (("SessionStart", "mem_"), ("SessionEnd", "")):
        times = [timed(HOOK, {"hook_event_name": name}, expected) for _ in range(1 + runs // 10)]
        yield f"{name}, first", times[0], WHOLE_MS
        yield name, statistics.median(times), WHOLE_MS


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=60)
    parser.add_argument("--size", type=int, default=1000, help="sessions, and memories")
    args = parser.parse_args()
    missed = False
    with scratch() as home:
        corpus = Corpus()
        seed_vault(home / ".herdbook/vault", corpus, args.size)
        seed_sessions(Path(".claude-sessions"), corpus, args.size)
        print(f"{machine()}; {args.size} sessions and memories")
        baseline = statistics.median(timed(BASELINE, {}) for _ in range(args.runs))
        print(f"{'baseline: import json':36}{baseline:7.1f} ms")
        for name, ms, budget in measure(args.runs, corpus):
            missed |= ms > budget
            print(f"{name:36}{ms:7.1f} ms  {'MISSES' if ms > budget else 'within'} {budget}")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())

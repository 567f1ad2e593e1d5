"""Time `herdbook hook` as whole processes of the installed script.

python benchmarks/hooks.py [--runs 60] [--size 1000] [--memories 10000]
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import time
import uuid
from datetime import date, timedelta
from pathlib import Path

from common import HERDBOOK, Corpus, machine, reindex, scratch, seed_files
from report import Report

HOOK = [HERDBOOK, "hook"]
BASELINE = [sys.executable, "-c", "import json"]
OVER_BASELINE_MS = 15
NOTHING_MS, ADDING_MS = 25, 150
WHOLE_MS = 1000
FILES = 200


def seed_code(corpus, size):
    """Source files of 1,500 lines, and memories, of which half are about all but the first."""
    Path("lib").mkdir()
    for file in range(FILES):
        functions = (
            f"def step_{file}_{n}(order):\n    # {corpus.query()}\n    return order.total_{n}\n"
            for n in range(500 if file < 2 else 50)
        )
        Path(f"lib/part{file}.py").write_text("".join(functions))
    for number in range(size):
        memory, file = corpus.memory(), 1 + number // 8 % (FILES - 1)
        name = f"step_{file}_{number % 50}"
        ties = (
            {"files": [f"lib/part{file}.py"]},
            {"evidence": [f"grep:def {name}@lib"]},
            {"evidence": [f"path:lib/part{file}.py"]},
            {"body": f"{memory['body']} `{name}` may raise Step{number // 32}Error."},
        )
        yield memory | (ties[number % 8] if number % 8 < len(ties) else {})


def read(file):
    given = {"file_path": os.path.abspath(f"lib/part{file}.py")}
    return {"hook_event_name": "PostToolUse", "tool_name": "Read", "tool_input": given}


def delivery_cases():
    """The name, the event, what its answer holds, and the budget."""

    def fail(error):
        call = {"tool_name": "Bash", "tool_input": {"command": "make"}}
        return {"hook_event_name": "PostToolUseFailure", **call, "error": error}

    yield "a read, nothing to add", read(0), "", NOTHING_MS
    yield "an error, nothing to add", fail("OSError: the cache is on fire"), "", NOTHING_MS
    yield "a read, adding", read(1), "mem_", ADDING_MS
    yield "an error, adding", fail("Step1Error: the cache is on fire"), "mem_", ADDING_MS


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
    changing = {"tool_input": {"command": "make"}}
    output = {"stdout": "\n".join(corpus.memory()["body"] for _ in range(10))}
    cases = {
        "gate, open": (before, ""),
        "tool logger": ({"hook_event_name": "PostToolUse", **call, "tool_response": output}, ""),
        # Last: session files that are under three seconds old are read again at every call.
        "gate, denying": ({**before, **changing, "session_id": str(uuid.uuid4())}, '"deny"'),
    }
    for name, case in cases.items():
        # Each run is paired with one of the baseline, so that a change in load affects both.
        extra = [timed(HOOK, *case) - timed(BASELINE, {}) for _ in range(runs)]
        yield f"{name}, over the baseline", statistics.median(extra), OVER_BASELINE_MS
    for name, expected in (("SessionStart", "mem_"), ("SessionEnd", "")):
        times = [timed(HOOK, {"hook_event_name": name}, expected) for _ in range(1 + runs // 10)]
        yield f"{name}, first", times[0], WHOLE_MS
        yield name, statistics.median(times), WHOLE_MS
    for name, event, expected, budget in delivery_cases():
        # Each run is a new subagent, which has seen nothing.
        events = ({**event, "agent_id": f"{name} {run}"} for run in range(runs))
        extra = [timed(HOOK, one, expected) - timed(BASELINE, {}) for one in events]
        yield f"{name}, over the baseline", statistics.median(extra), budget
    # Each run reads another file, so the receipts of its memories have never been checked.
    events = ({**read(2 + run), "agent_id": f"cold {run}"} for run in range(min(runs, FILES - 2)))
    extra = [timed(HOOK, one, "mem_") - timed(BASELINE, {}) for one in events]
    yield "a read, adding, cold, over the baseline", statistics.median(extra), ADDING_MS


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=60)
    parser.add_argument("--size", type=int, default=1000, help="sessions")
    parser.add_argument("--memories", type=int, default=10_000)
    args = parser.parse_args()
    report = Report()
    with scratch() as home:
        corpus = Corpus()
        seed_files(home / ".herdbook/vault", seed_code(corpus, args.memories), corpus)
        reindex(home / ".herdbook/vault", args.memories)
        seed_sessions(Path(".claude-sessions"), corpus, args.size)
        print(machine())
        report.heading(f"{args.size:,} sessions and {args.memories:,} memories")
        baseline = statistics.median(timed(BASELINE, {}) for _ in range(args.runs))
        report.row("baseline: import json", f"{baseline:.1f} ms")
        for name, ms, budget in measure(args.runs, corpus):
            report.row(name, f"{ms:.1f} ms", f"at most {budget}", ms <= budget)
    return report.status


if __name__ == "__main__":
    sys.exit(main())

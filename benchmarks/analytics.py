"""Time `herdbook analytics` as sessions grow.

python benchmarks/analytics.py [--sessions 1000] [--requests 100] [--size 10000]
"""

import argparse
import json
import random
import subprocess
import sys
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

from common import HERDBOOK, Corpus, git, machine, reindex, scratch, seed_files, usage
from report import Report

MOST_MB = 200
MOST_GROWTH = 1.5


def session_id(number):
    return f"{number:08x}-0000-4000-8000-000000000000"


def transcript_path(home, number):
    return home / ".claude/projects/-project" / f"{session_id(number)}.jsonl"


def save(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def seed_session(home, number, requests, corpus):
    """A session's file, raw log and transcript. Returns the tokens that it used."""
    pick, id, memory = random.Random(number), session_id(number), corpus.memory()
    start = at = datetime(2026, 1, 1, 9, tzinfo=UTC) + timedelta(hours=8 * number)
    model = pick.choice(("claude-opus-4-6", "claude-sonnet-4-6"))
    lines, events, context, total = [], [("session_start", at)], 20_000, 0
    for request in range(requests):
        added, output = pick.randrange(200, 2500), pick.randrange(50, 900)
        spent = {"input_tokens": pick.randrange(3000), "output_tokens": output}
        spent |= {"cache_read_input_tokens": context, "cache_creation_input_tokens": added}
        total += sum(spent.values())
        context = context + added if context < 160_000 else 20_000
        reply = {"id": f"msg_{number}_{request}", "model": model, "usage": spent}
        for type, message in (
            ("user", {"content": [{"type": "tool_result", "content": memory["body"]}]}),
            ("assistant", {**reply, "content": [{"type": "text", "text": memory["name"]}]}),
            ("assistant", {**reply, "content": [{"type": "tool_use", "name": "Bash"}]}),
        ):
            at += timedelta(seconds=pick.lognormvariate(1, 1))
            own = {"uuid": f"{id}-{len(lines)}", "timestamp": at.isoformat()}
            lines.append(json.dumps({"type": type, **own, "message": message}))
        events.append(("tool_use" if request % 10 else "user_prompt", at))
    save(transcript_path(home, number), "\n".join(lines) + "\n")
    logged = (
        json.dumps({"event": event, "timestamp": when.isoformat(), "tool_name": "Bash"}) + "\n"
        for event, when in (*events, ("session_end", at))
    )
    save(Path(".claude-sessions/raw", f"{id}.jsonl"), "".join(logged))
    save(
        Path(".claude-sessions/sessions", f"{start:%Y-%m-%d}-work-{number}.md"),
        f'---\nsession_id: "{id[:8]}"\ntags: {json.dumps(memory["tags"])}\nstatus: completed\n---\n'
        f"## Decisions\n- {memory['description']}\n\n## Open Items\n- [ ] {memory['name']}\n",
    )
    return total


def seed_history(vault, size, corpus):
    """`size` memories, then as many commits that each add a line to one of a few."""
    seed_files(vault, (corpus.memory() for _ in range(size)), corpus)
    paths = sorted(vault.glob("memories/user/*.md"))[:100]
    branch, head = git(vault, "symbolic-ref", "HEAD"), git(vault, "rev-parse", "HEAD")
    with tempfile.TemporaryFile() as stream:
        for number in range(size):
            path = paths[number % len(paths)]
            stream.write(
                f"commit {branch}\ncommitter coder <> {1_780_000_000 + 600 * number} +0000\n"
                f"data <<END\nupdate: Note\nEND\n{f'from {head}{chr(10)}' * (not number)}"
                f"M 100644 inline {path.relative_to(vault)}\n"
                f"data <<END\n{path.read_text()}Change {number}.\nEND\n".encode()
            )
        stream.seek(0)
        subprocess.run(["git", "-C", vault, "fast-import", "--quiet"], stdin=stream, check=True)
    git(vault, "reset", "--hard", "--quiet")
    reindex(vault, size)


def measure(report, name, tokens):
    """The least CPU seconds of three runs, and what the command printed."""
    runs = [usage([HERDBOOK, "analytics", "--json"]) for _ in range(3)]
    seconds, peak = min(run.cpu_seconds for run in runs), max(run.megabytes for run in runs)
    found = json.loads(runs[0].output)
    if (counted := found["usage"]["tokens"]["total"] if found["usage"] else 0) != tokens:
        raise RuntimeError(f"{counted} tokens were counted, of {tokens}.")
    report.row(
        name, f"{seconds:.2f} s of CPU, {peak:.0f} MB", f"under {MOST_MB} MB", peak < MOST_MB
    )
    return seconds, found


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--sessions", type=int, default=1000)
    parser.add_argument("--requests", type=int, default=100, help="in each session")
    parser.add_argument("--size", type=int, default=10_000, help="memories, and commits")
    args, report = parser.parse_args(), Report()
    print(machine())
    report.heading("herdbook analytics")
    with scratch() as home:
        corpus, used, runs = Corpus(), [], []
        for count in (0, args.sessions // 4, args.sessions // 2, args.sessions):
            used += [seed_session(home, n, args.requests, corpus) for n in range(len(used), count)]
            size = sum(path.stat().st_size for path in home.glob(".claude/projects/*/*")) / 1e6
            runs.append(measure(report, f"{count:,} sessions in {size:.0f} MB", sum(used)))
        start, quarter, _, whole = (run[0] for run in runs)
        growth = (whole - start) / (quarter - start) / 4
        # With too few sessions, noise can make either difference negative.
        met = start < quarter < whole and growth <= MOST_GROWTH
        figure = f"{growth:.2f} times that at a quarter of them"
        report.row("time for each session", figure, f"at most {MOST_GROWTH}", met)
        with transcript_path(home, 0).open("a") as file:
            file.writelines(['{"type":"user","message":"', *["x" * 10**6] * 250, '"}\n'])
        measure(report, "and one line of 250 MB", sum(used))
        seed_history(home / ".herdbook/vault", args.size, corpus)
        _, found = measure(report, f"and {args.size:,} memories and commits", sum(used))
        if found["vault"]["memories"] != args.size:
            raise RuntimeError("The vault was not measured.")
    return report.status


if __name__ == "__main__":
    sys.exit(main())

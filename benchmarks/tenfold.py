"""Run every command at a usual size and at ten times that. None may outgrow its job.

python benchmarks/tenfold.py [--size 1000] [--only 'log|undo'] [--dir /dev/shm]

The usual vault has 1,000 memories, each from a commit of its own, 50 conflicts, 50 claims and 20
proposals. Its checkout has 100 sessions. Each figure is one run of the whole command with its
children, so starting Python is part of it. One run may take half as long again as the next, so the
rows that miss get a second, in new vaults, and the lesser figures count.
"""

import argparse
import json
import os
import re
import shlex
import subprocess
import sys
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple

from common import HERDBOOK, PROJECT, Corpus, git, machine, scratch, usage
from hooks import seed_code, seed_sessions
from report import Report

from herdbook.model import claims, layout, times
from herdbook.model.fields import Version
from herdbook.model.proposals import Note, Place, Proposal

# How many times its CPU time and peak memory a job may take at ten times the size. A constant one
# has room for noise, and for the look at each file's time that shows hand edits.
CONSTANT, LINEAR = "constant", "linear"
MOST = {CONSTANT: 1.75, LINEAR: 10}
# Command -> why it has no row.
LEFT_OUT = {"approve": "it only asks a person at a terminal, about what `stats` has found"}
SECRET = "hunter2-Zq81xw"


@dataclass
class Row:
    """`says` is in the output of a run that did its job. A row that others rest on is `needed`.

    Each commit has its own version of a whole folder, so a history costs commits times memories.
    A job that needs `passes` over one is not charged what git takes to walk and hash it so often.
    """

    command: str
    growth: str
    says: str = ""
    input: str = ""
    note: str = ""
    needed: bool = False
    passes: int = 0

    @property
    def label(self):
        return re.sub(r"\{(\w+).*?\}", lambda name: name[1].upper(), self.command) + self.note


class Figures(NamedTuple):
    seconds: float
    own_seconds: float  # Without git's passes.
    mb: float

    def least(self, other):
        return Figures(*map(min, self, other))


def hook(event, says="", growth=CONSTANT, note="", needed=False, **more):
    given = {"hook_event_name": event, "session_id": "00000001", "cwd": os.getcwd(), **more}
    return Row("hook", growth, says, json.dumps(given), f", {event}{note}", needed)


def mcp(tool, says, **arguments):
    client = {"name": "bench", "version": "1"}
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}
    messages = (
        {"id": 1, "method": "initialize", "params": hello},
        {"method": "notifications/initialized"},
        {"id": 2, "method": "tools/call", "params": {"name": tool, "arguments": arguments}},
    )
    lines = "".join(json.dumps({"jsonrpc": "2.0", **one}) + "\n" for one in messages)
    return Row("mcp --no-sync", CONSTANT, says, lines, f", {tool}")


def rows(seeded):
    """In an order in which each finds what it needs. The memories in them are the oldest."""
    read = {"tool_name": "Read", "tool_input": {"file_path": os.path.abspath(seeded.file)}}
    return [
        Row("init {remote}", LINEAR, needed=True, passes=1),
        Row("reindex", LINEAR, "Indexed", needed=True),
        Row("log {id[0]}", LINEAR, "remember", note=", the first time", needed=True),
        Row("stats", LINEAR, "memories", needed=True),
        Row("read {id[0]}", CONSTANT, "mem_"),
        Row("list", CONSTANT, "mem_"),
        Row("search cache timeout", CONSTANT, "mem_"),
        # No receipt is checked yet, and more of the larger vault's best memories have one.
        Row("briefing", LINEAR, "mem_", note=", the first time", needed=True),
        Row("briefing", CONSTANT, "mem_"),
        Row("status", LINEAR, "Open conflicts"),
        Row("log", CONSTANT, "remember"),
        Row("log {id[1]}", CONSTANT, "remember"),
        Row("log --author nobody", CONSTANT),
        # As for `git log --raw`, each of 20 scattered commits has its own folders to read whole.
        Row("log --author ada", LINEAR, "ada"),
        Row("log --since 1h", CONSTANT),
        Row("diff {id[1]}", CONSTANT, "+id"),
        Row("conflicts", LINEAR, "Settle it"),
        Row("conflicts {disputed}", CONSTANT, "Settle it"),
        Row("review", LINEAR, "prop_"),
        Row("claim", LINEAR, "task-0"),
        Row("tidy", LINEAR, "Never read"),
        Row("export", LINEAR, "herdbook_export"),
        Row("doctor", LINEAR, "ok"),
        Row("dashboard --output page.html", LINEAR),
        Row("analytics", LINEAR, "essions"),
        Row("sessions", LINEAR, "work-0"),
        Row("sessions show 00000007", CONSTANT, "Open Items"),
        Row("sessions search cache", LINEAR, "work-"),
        hook("SessionStart", "mem_", session_id="5e55101d-0000-4000-8000-000000000000"),
        hook("PreToolUse", **read),
        hook("PostToolUse", "mem_", **read, agent_id="new"),
        # The seeded sessions are in no index yet.
        hook("SessionEnd", growth=LINEAR, note=", the first", needed=True),
        hook("SessionEnd", session_id="00000003"),
        Row("session-note --session-id 00000002 --intent Measure --no-sync", CONSTANT, "Noted"),
        mcp("memory_read", seeded.id[0], id=seeded.id[0]),
        Row("add 'The port is 80.' --no-sync", CONSTANT, "mem_"),
        Row("update {id[1]} --append More. --no-sync", CONSTANT, "Updated"),
        Row("edit {id[2]} --no-sync", CONSTANT, "Updated"),
        Row("undo {id[3]} --no-sync", CONSTANT, "Undid"),
        Row("restore {id[4]} {revision} --no-sync", CONSTANT, "mem_"),
        Row("forget {id[5]} --no-sync", CONSTANT, "mem_", needed=True),
        Row("revive {id[5]} --no-sync", CONSTANT, "Revived"),
        Row("resolve {disputed} --keep other --no-sync", CONSTANT, "Settled"),
        Row("review --accept {proposal} --no-sync", CONSTANT, "Accepted"),
        Row("sync", LINEAR),
        Row("claim new --files 'new/**'", LINEAR, "Claimed"),
        Row("claim task-0 --release --token 0", LINEAR, "Released"),
        Row("init --project", CONSTANT, needed=True),
        Row("remember 'Tokens are signed.'", CONSTANT, "mem_"),
        Row("share {id[7]} --no-sync", CONSTANT, "Shared"),
        Row("compile", CONSTANT, "AGENTS.md"),
        Row("undo --author ada --since 2000-01-01 --no-sync", LINEAR, "Undid"),
        Row("forget --type user --no-sync", LINEAR, "orgot"),
        Row("import --from markdown ../notes --project global --no-sync", LINEAR, "Imported"),
        # Once for the twins of the commits, and once as the remote takes them.
        Row("purge --text --yes", LINEAR, "was erased", SECRET, passes=2),
        Row("setup claude --dry-run", CONSTANT),
        Row("semantic", CONSTANT, "off"),
        Row("off", CONSTANT),
        Row("on", CONSTANT),
        Row("completion bash", CONSTANT, "herdbook"),
    ]


def conflict(id, version):
    other = Version(version.path, version.data + b"The other side.\n")
    note = {"fields": ["body"], "path": version.path, "author": "bo"}
    texts = other.data, json.dumps(note).encode()
    return dict(zip(layout.record_paths(id, other.revision), texts, strict=True))


def claim(number):
    held = claims.Held(
        name=f"task-{number}",
        profile=PROJECT,
        holder="coder",
        files=[f"work/part{number}/**"],
        ttl=86400,
        expires_at=times.stamp(datetime.now(UTC) + timedelta(days=1)),
        fence=number + 1,
        token_sha256=claims.hashed(str(number)),
    )
    return {claims.path_of(PROJECT, held.name): held.encode(), layout.FENCE: b"%d\n" % held.fence}


def proposal(id, version):
    note = Note(path=version.path, base_path=version.path, author="coder", at=times.now())
    new = Version(version.path, version.data + b"A proposed line.\n")
    return Proposal(Place.new(id), note, new, version).files()


def history(home, size, corpus, seeded):
    """As `git fast-import` reads it. What the rows need to know goes into `seeded`."""
    for n, memory in enumerate(seed_code(corpus, size)):
        memory["body"] += f"\nThe password is {SECRET}." * (n == 0)
        path = corpus.write_file(home / "draft", memory | ({"type": "project"} if n < 20 else {}))
        id, version = path.stem, Version(path.as_posix(), (home / "draft" / path).read_bytes())
        files = {version.path: version.data} | ({} if n else {layout.CONFIG: b"format: 1\n"})
        if PROJECT.encode() in version.data and len(seeded.id) < 8:
            seeded.id.append(id)
            if len(seeded.id) == 5:
                seeded.revision = version.revision[:8]
        if PROJECT.encode() in version.data and "files" in memory:
            seeded.file = seeded.file or memory["files"][0]
        if n % 20 == 18:
            files |= conflict(id, version) | claim(n // 20)
            seeded.disputed = seeded.disputed or id
        if n % 50 == 49:
            files |= proposal(id, version)
            seeded.proposal = seeded.proposal or id
        author = "ada" if n % 20 == 17 else "coder"
        message = f"remember: {memory['name']}\n\nMemory-Id: {id}\n"
        yield f"commit refs/heads/main\ncommitter {author} <> {1_780_000_000 + n} +0000\n".encode()
        yield f"data {len(message)}\n{message}".encode()
        for name, data in files.items():
            yield b"M 100644 inline %b\ndata %d\n%b\n" % (name.encode(), len(data), data)


def seed(home, size):
    corpus, remote = Corpus(), home / "remote.git"
    seeded = SimpleNamespace(remote=remote, id=[], file=None, disputed=None, proposal=None)
    git(home, "init", "--quiet", "--bare", "--initial-branch=main", remote)
    stream = b"".join(history(home, size, corpus, seeded))
    subprocess.run(["git", "-C", remote, "fast-import", "--quiet"], input=stream, check=True)
    [pack] = remote.glob("objects/pack/*.pack")
    walk = "git", "-C", remote, "rev-list", "--objects", "--quiet", "main"
    hashing = "git", "index-pack", "-o", home / "unused.idx", pack
    seeded.git_seconds = usage(walk).cpu_seconds + usage(hashing).cpu_seconds
    git(".", "add", ".")
    git(".", "commit", "--quiet", "-m", "Code")
    seed_sessions(Path(".claude-sessions"), corpus, size // 10)
    (home / "notes").mkdir()
    for number in range(size // 10):
        (home / "notes" / f"{number}.md").write_text(corpus.memory()["body"])
    os.environ["VISUAL"] = "echo Edited. >>"
    return seeded


def run(row, seeded):
    """CPU seconds, and peak MB."""
    words = [word.format(**vars(seeded)) for word in shlex.split(row.command)]
    try:
        used = usage([HERDBOOK, *words], input=row.input, stderr=subprocess.PIPE)
    except subprocess.CalledProcessError as error:
        raise RuntimeError(f"`{row.label}` failed: {error.stderr}") from None
    if row.says not in used.output:
        raise RuntimeError(f"`{row.label}` did not do its job: {used.output[-2000:]}")
    return used.cpu_seconds, used.megabytes


def measure(size, parent, only):
    """Each row with its figures."""
    with scratch(parent) as home:
        seeded = seed(home, size)
        print(f"  A pass of git over {size:,} commits takes {seeded.git_seconds:.2f} s of CPU.")
        for row in rows(seeded):
            if row.needed or re.match(only, row.label):
                seconds, megabytes = run(row, seeded)
                yield row, Figures(seconds, seconds - row.passes * seeded.git_seconds, megabytes)


def compare(options, only):
    """By label: the row, and its figures at each size."""
    usual = list(measure(options.size, options.dir, only))
    pairs = zip(usual, measure(10 * options.size, options.dir, only), strict=True)
    return {row.label: (row, small, large) for (_, small), (row, large) in pairs}


def is_within(row, small, large):
    most = MOST[row.growth]
    return large.own_seconds <= most * small.own_seconds and large.mb <= most * small.mb


def listed_commands():
    text = subprocess.check_output([HERDBOOK, "--help"], text=True)
    return set(
        re.findall(r"^  ([a-z-]+)[, ]", text.partition("Commands:")[2].rpartition("\n\n")[0], re.M)
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--size", type=int, default=1000, help="the usual number of memories")
    parser.add_argument("--only", default="", help="a pattern for the start of the rows to run")
    parser.add_argument("--dir", help="where to work")
    options, report = parser.parse_args(), Report()
    print(machine())
    report.heading(f"At {options.size:,} memories and at {10 * options.size:,}")
    found = compare(options, options.only)
    if missed := [label for label, one in found.items() if not is_within(*one)]:
        print(f"  Once more: {'; '.join(missed)}", flush=True)
        again = compare(options, f"({'|'.join(map(re.escape, missed))})$")
        for label in missed:
            row, *sizes = found[label]
            found[label] = row, *map(Figures.least, sizes, again[label][1:])
    for label, (row, small, large) in found.items():
        figure = f"{small.seconds:.2f} to {large.seconds:.2f} s of CPU, "
        figure += f"{small.mb:.0f} to {large.mb:.0f} MB"
        law = row.growth + ", but for git's passes" * bool(row.passes)
        report.row(label.removesuffix(" --no-sync")[:34], figure, law, is_within(row, small, large))
    for name, reason in LEFT_OUT.items():
        report.row(name, f"not run: {reason}")
    if not options.only:
        listed, covered = listed_commands(), {row.command.split()[0] for row, *_ in found.values()}
        odd = ", ".join(sorted(listed ^ (covered | LEFT_OUT.keys())))
        figure = f"{len(listed)}, but not {odd}" if odd else f"all {len(listed)}"
        report.row("commands in the help", figure, "a row or a reason for each", not odd)
    return report.status


if __name__ == "__main__":
    sys.exit(main())

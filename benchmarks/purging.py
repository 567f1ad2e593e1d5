"""Purge a text that the first of 10,000 commits brought, and have another clone follow.

Each commit adds a memory, so all are rewritten and the folders grow wide. The remote is on disk.
"""

import argparse
import subprocess
import sys
import time

from common import git, machine, scratch
from report import Report

SECRET = "hunter2-Zq81xw"
TYPES = ("project", "reference", "feedback", "user")
MOST_S = 60


def history(count):
    """As `git fast-import` reads it."""
    for n in range(count):
        type, id = TYPES[n % len(TYPES)], f"mem_{n * 2654435761 % 16**12:012x}"
        body = f"The password is {SECRET}." if n == 0 else f"Service {n} listens on port {n}."
        text = f"---\nid: {id}\nname: Note {n}\ntype: {type}\n---\n\n{body}\n"
        message = f"write: Note {n}\n\nMemory-Id: {id}\n"
        yield f"commit refs/heads/main\ncommitter a <a@localhost> {1_700_000_000 + n} +0000\n"
        yield f"data {len(message)}\n{message}M 100644 inline memories/{type}/{id}.md\n"
        yield f"data {len(text)}\n{text}\n"


def run(*command, input=""):
    """Returns the seconds that it took."""
    started = time.monotonic()
    subprocess.run(command, input=input, text=True, stdout=subprocess.DEVNULL, check=True)
    return time.monotonic() - started


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--commits", type=int, default=10_000)
    parser.add_argument("--dir", help="where to work")
    options, report = parser.parse_args(), Report()
    print(machine(), flush=True)
    herdbook = (sys.executable, "-m", "herdbook")
    with scratch(options.dir) as folder:
        remote, one, other = (folder / name for name in ("remote.git", "one", "other"))
        run("git", "init", "--quiet", "--bare", "--initial-branch=main", remote)
        run("git", "-C", remote, "fast-import", "--quiet", input="".join(history(options.commits)))
        for vault in (one, other):
            run("git", "clone", "--quiet", remote, vault)
        report.heading(f"{options.commits:,} commits")
        took = run(*herdbook, "purge", "--text", "--yes", "--vault", one, input=SECRET)
        report.row("the purge", f"{took:.1f} s", f"under {MOST_S} s", took < MOST_S)
        report.row("another clone's sync", f"{run(*herdbook, 'sync', '--vault', other):.1f} s")
        for repository in (remote, one, other):
            first = git(repository, "rev-list", "--max-parents=0", "HEAD")
            said = git(repository, "grep", "-h", "The password is", first, "HEAD")
            if SECRET in said:
                raise RuntimeError(f"The text is still in {repository.name}.")
        if any(SECRET in path.read_text() for path in folder.glob("*/memories/*/*.md")):
            raise RuntimeError("The text is still in a file.")
    return report.status


if __name__ == "__main__":
    sys.exit(main())

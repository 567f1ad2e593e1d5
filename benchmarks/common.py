"""What the benchmarks share: a seeded corpus, scratch vaults and a server to measure."""

import itertools
import json
import os
import platform
import random
import string
import subprocess
import sys
import tempfile
import time
from contextlib import AsyncExitStack, asynccontextmanager, chdir, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from unittest.mock import patch

from mcp import Client, StdioServerParameters, stdio_client

PROJECT = "acme/shop"
_MODELS = Path(sys.prefix, "home/.herdbook/models")  # from `make model`
MODEL = f"{_MODELS}/Xenova/all-MiniLM-L6-v2,{_MODELS}/intfloat/e5-small-v2"
HERDBOOK = str(Path(sys.executable).with_name("herdbook"))
TODAY = (HERDBOOK,)  # As `release.program()` is for the released code.
# A child starts with its parent's peak memory, so a small process starts the command.
_USAGE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
peak = used.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
print(f"\\n{time.perf_counter() - start} {used.ru_utime + used.ru_stime} {peak}", end="")
"""

_TERMS = """
    test deploy build database cache config release migration token queue worker schema index
    request timeout retry client server branch staging production error log metric alert session
    user order payment invoice cart search image upload webhook email cron backup replica lock
    transaction fixture mock lint format type import package version container cluster secret
    certificate proxy route header cookie limit page cursor batch stream event flag rollback
    coverage benchmark memory thread socket bundle style locale currency refund inventory shipping
"""
_SYLLABLES = "ka lo mi ren tor vex dal pu shi gra nod bel qui zan fo tri"
_SENTENCES = (
    "The {} {} must run before the {} {}, or the {} fails.",
    "Use the {} {} for every {}; the old {} is kept only for the {}.",
    "We chose {} over {} because the {} {} was too slow under {}.",
    "When the {} {} times out, check the {} and restart the {} {}.",
    "Never change the {} {} without updating `src/{}/{}_{}.py`.",
    "Run `make {}-{}` after editing a {}, so that the {} sees the new {}.",
    "A missing {} in the {} {} shows up as an empty {} {}.",
)


class Corpus:
    """Synthetic notes of the kind that coding agents keep. One seed gives one sequence.

    Word frequencies follow Zipf's law, as in real text: a few terms are in most notes, and a long
    tail of names is in few. Bodies have a median of about 400 characters, and a few are long.
    """

    def __init__(self, seed=0):
        self._random = random.Random(seed)
        names = ["".join(parts) for parts in itertools.product(_SYLLABLES.split(), repeat=3)]
        random.Random(0).shuffle(names)
        self._vocabulary = [*_TERMS.split(), *names]
        ranks = range(1, len(self._vocabulary) + 1)
        self._weights = list(itertools.accumulate(1 / (rank + 2) for rank in ranks))

    def _words(self, count):
        return self._random.choices(self._vocabulary, cum_weights=self._weights, k=count)

    def _sentence(self):
        return self._random.choice(_SENTENCES).format(*self._words(5))

    def query(self):
        """Keywords, or a question as a model would put it."""
        if self._random.random() < 0.3:
            return "why does the {} {} fail after a {}?".format(*self._words(3))
        return " ".join(self._words(self._random.randint(1, 4)))

    def memory(self):
        """The arguments of one `memory_write`."""
        pick = self._random
        sentences = min(1 + int(pick.lognormvariate(1.6, 0.7)), 60)
        return {
            "name": " ".join(self._words(pick.randint(3, 6))).capitalize(),
            "type": pick.choices(("project", "reference", "feedback", "user"), (6, 2, 1, 1))[0],
            "description": self._sentence(),
            "tags": sorted(set(self._words(pick.randint(0, 4)))),
            "importance": pick.choice((0, 0, 0, 3, 5, 8)),
            "body": "\n".join(self._sentence() for _ in range(sentences)),
        }

    def write_file(self, folder, memory):
        """Put a memory into a vault's folder as a person might, and return its relative path."""
        pick = self._random
        id = "mem_" + "".join(pick.choices(string.ascii_lowercase + string.digits, k=12))
        when = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(minutes=pick.randrange(400_000))
        fields = {
            "id": id,
            **{key: value for key, value in memory.items() if key != "body"},
            "profile": pick.choices((PROJECT, None, "acme/billing"), (7, 2, 1))[0],
            "author": pick.choice(("planner", "coder", "reviewer")),
            **dict.fromkeys(("created_at", "updated_at"), f"{when:%Y-%m-%dT%H:%M:%S}.000Z"),
        }
        head = "".join(f"{key}: {json.dumps(value)}\n" for key, value in fields.items())
        path = Path("memories", memory["type"], f"{id}.md")
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(f"---\n{head}---\n{memory['body']}\n")
        return path


def git(folder, *args):
    command = ["git", "-C", folder, *args]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def machine():
    """One line to publish beside the figures."""
    return (
        f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, load "
        f"{os.getloadavg()[0]:.1f}, Python {platform.python_version()}, {git('.', '--version')}"
    )


@contextmanager
def scratch(parent=None):
    """A folder that is also HOME. The working directory is a checkout of `PROJECT` inside it."""
    inherited = ("GIT_", "HERDBOOK_", "ELEFANTE_", "XDG_", "CLAUDE_")
    inherited += ("PYTHONDONTWRITEBYTECODE",)  # An installed package has its bytecode.
    kept = {name: value for name, value in os.environ.items() if not name.startswith(inherited)}
    with tempfile.TemporaryDirectory(prefix="herdbook-bench-", dir=parent) as name:
        folder = Path(name).resolve()
        env = {**kept, "HOME": str(folder), "GIT_CONFIG_NOSYSTEM": "1"}
        with patch.dict(os.environ, env, clear=True):
            git(folder, "config", "--global", "user.name", "Benchmark")
            git(folder, "config", "--global", "user.email", "benchmark@example.invalid")
            git(folder, "init", "--quiet", "--initial-branch=main", "project")
            # This remote only names the project, and is never contacted.
            url = f"https://git.example.invalid/{PROJECT}.git"
            git(folder / "project", "remote", "add", "origin", url)
            with chdir(folder / "project"):
                yield folder


def herdbook(vault, *args, program=TODAY):
    """Run the installed command, and return its result."""
    command = [*program, *args, "--vault", vault, "--json"]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


@dataclass
class Usage:
    output: str
    seconds: float
    cpu_seconds: float
    megabytes: float


def usage(command, **options):
    """Run a command. Its memory is the peak of its largest process, in millions of bytes."""
    measured = [sys.executable, "-S", "-c", _USAGE, *command]
    printed = subprocess.check_output(measured, text=True, **options)
    output, _, figures = printed.rpartition("\n")
    return Usage(output, *map(float, figures.split()))


def seed_files(vault, memories, corpus):
    """Make a packed vault with plain git. It has no search index yet."""
    herdbook(vault, "init")
    for memory in memories:
        corpus.write_file(vault, memory)
    # As "big" files they go straight into one pack.
    git(vault, "-c", "core.bigFileThreshold=1", "add", ".")
    git(vault, "-c", "gc.auto=0", "commit", "--quiet", "--allow-empty", "-m", "Seed")
    git(vault, "repack", "-d", "--quiet")


def reindex(vault, size, program=TODAY):
    """The seconds that `herdbook reindex` takes, from start to exit."""
    start = time.perf_counter()
    result = herdbook(vault, "reindex", program=program)
    seconds = time.perf_counter() - start
    if result["memories"] != size:
        raise RuntimeError(f"The vault did not take in all {size} memories: {result}")
    return seconds


def seed_vault(vault, corpus, size):
    """Make a vault of `size` memories, indexed and packed like one that has been in use."""
    seed_files(vault, (corpus.memory() for _ in range(size)), corpus)
    reindex(vault, size)


def commits(repository):
    return int(git(repository, "rev-list", "--count", "HEAD"))


@contextmanager
def timed(samples):
    """Add the block's milliseconds to `samples`."""
    start = time.perf_counter()
    yield
    samples.append((time.perf_counter() - start) * 1000)


@dataclass
class Server:
    client: Client
    pid: int

    async def call(self, tool, arguments):
        result = await self.client.call_tool(tool, arguments)
        if result.is_error:
            raise RuntimeError(f"{tool} failed: {result.structured_content or result.content}")
        return result.structured_content

    def resident_mb(self):
        """In millions of bytes: the peak on Linux, and the present size elsewhere."""
        status = Path(f"/proc/{self.pid}/status")
        if status.exists():
            kib = status.read_text().partition("VmHWM:")[2].split()[0]
        else:
            kib = subprocess.check_output(["ps", "-o", "rss=", "-p", str(self.pid)])
        return int(kib) * 1024 / 1e6


@asynccontextmanager
async def connect(command, env=None, errlog=sys.stderr):
    """The official client, on stdio with a server process."""
    with tempfile.NamedTemporaryFile("r") as pid_file:
        # The client hides its child's id. A shell notes its own, then becomes the server.
        args = ["-c", 'echo $$ > "$0"; exec "$@"', pid_file.name, *map(str, command)]
        parameters = StdioServerParameters(command="sh", args=args, env=dict(env or os.environ))
        async with Client(stdio_client(parameters, errlog)) as client:
            yield Server(client, int(pid_file.read()))


def serve(vault, *flags, program=TODAY):
    return connect([*program, "mcp", "--vault", vault, *flags])


@asynccontextmanager
async def serve_each(vaults, program=TODAY):
    """A server for each vault, started in turn so that none times out on a small machine."""
    async with AsyncExitStack() as stack:
        yield [await stack.enter_async_context(serve(vault, program=program)) for vault in vaults]

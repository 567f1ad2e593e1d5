"""What the cases about several writers have in common."""

import fcntl
import time
from collections.abc import Iterator, Mapping
from concurrent.futures import Future, wait
from contextlib import contextmanager
from weakref import WeakKeyDictionary

from herdbook_conformance.cases.core_support import file_of, path_of, plant, write
from herdbook_conformance.client import Agent, Json
from herdbook_conformance.repo import Repo
from herdbook_conformance.verdicts import Failure, expect, expect_equal
from herdbook_conformance.world import Pair, World

_teams: WeakKeyDictionary[World, tuple[Repo, Agent, Agent]] = WeakKeyDictionary()


def team(world: World) -> tuple[Repo, Agent, Agent]:
    """Two servers in one clone. Shared cases get the same ones again."""
    if world not in _teams or not all(agent.alive for agent in _teams[world][1:]):
        vault = world.vault()
        _teams[world] = vault, world.start(vault, "ada"), world.start(vault, "bo")
    return _teams[world]


def note(id: str, body: str, **keys: object) -> dict[str, str]:
    """A memory as a file, by path."""
    return {path_of(id): file_of(body, **keys)}


def remember(world: World, agent: Agent, body: str) -> str:
    """Write a new memory through a server, and give its id."""
    return str(write(agent, world.word(), body=body)["id"])


def body_of(repo: Repo, id: str, commit: str = "HEAD") -> str:
    return repo.text_of(id, commit).partition("\n---\n")[2].strip("\n")


def upstream(world: World, body: str) -> tuple[Pair, str]:
    """The shared clones, with a new memory that upstream and `ada` both have."""
    pair = world.pair()
    id = plant(world, pair.a, body)
    pair.ada.ok("memory_sync")
    return pair, id


def rival(pair: Pair, files: Mapping[str, str | bytes | None]) -> None:
    """Move upstream with plain git, from the clone that `ada` does not use."""
    pair.b.git("pull", "--quiet", "--ff-only")
    pair.b.commit(files)
    pair.b.git("push", "--quiet")


def sync(pair: Pair) -> Json:
    """A sync by `ada`, which has to leave her clone whole and level with upstream."""
    before = pair.remote.head()
    result = pair.ada.ok("memory_sync")
    expect_equal(pair.a.head(), pair.remote.head(), "the clone's tip after a sync")
    expect_equal(pair.remote.git("rev-list", f"HEAD..{before}"), "", "commits dropped upstream")
    pair.a.expect_whole()
    return result


def converge(pair: Pair) -> None:
    """Sync until both clones have everything: `ada` first, so hers is upstream's side."""
    for agent in (pair.ada, pair.bo, pair.ada):
        agent.ok("memory_sync")
    expect_equal([pair.a.head(), pair.b.head()], [pair.remote.head()] * 2, "the clones' tips")


def expect_waiting(pending: Future[Json], why: str) -> None:
    """Waiting cannot be seen from outside, so give a call time to go wrong."""
    expect(not wait([pending], timeout=0.7).done, f"the call did not wait {why}")


@contextmanager
def holding(vault: Repo, name: str = "lock") -> Iterator[None]:
    """Hold one of the protocol's locks, as another program would."""
    path = vault.path / ".git/herdbook" / name
    path.parent.mkdir(exist_ok=True)
    deadline = time.monotonic() + 10
    with path.open("a") as file:
        while not _take(file.fileno()):
            if time.monotonic() > deadline:
                raise Failure(f".git/herdbook/{name} is held, and not released")
            time.sleep(0.01)
        yield


def is_held(vault: Repo, name: str) -> bool:
    with (vault.path / ".git/herdbook" / name).open("a") as file:
        return not _take(file.fileno())


def _take(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True

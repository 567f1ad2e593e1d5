"""Servers killed at each step of a write and of a sync. A kill is not a power cut."""

import json
from collections.abc import Iterator

from herdbook_conformance.case import case
from herdbook_conformance.cases.core_support import path_of, plant
from herdbook_conformance.repo import Repo
from herdbook_conformance.scenes import body_of, note, remember, team
from herdbook_conformance.tracer import flushed_by, killed_at
from herdbook_conformance.verdicts import Failure, Inconclusive, expect, expect_equal
from herdbook_conformance.world import World

_MOST_STEPS = 60
# The intent, index.lock, a file and the index are put in place, and the first two removed.
_FEWEST_STEPS = 6


def _steps() -> Iterator[int]:
    yield from range(1, _MOST_STEPS)
    raise Inconclusive(f"the call has more than {_MOST_STEPS} steps")


def _expect_publish_order(vault: Repo, old: str) -> bool:
    """What a dead server left is a state that LOCK-4 passes through. True if it has an intent."""
    path, lock = vault.path / ".git/herdbook/intent", vault.path / ".git/index.lock"
    if lock.exists():
        expect(path.exists() and lock.samefile(path), "index.lock is no hard link to the intent")
    else:
        status = vault.git("--no-optional-locks", "status", "--porcelain", "--untracked-files=no")
        expect_equal(status, "", "git status, with index.lock not held")
    if vault.head() == old:
        changed = vault.git("--no-optional-locks", "diff", "--name-only", old)
        expect_equal(changed, "", "files changed before the swap")
    if not path.exists():
        return False
    data = path.read_bytes()
    expect(data.startswith(b'{"herdbook_intent":'), f"the intent starts with {data[:30]!r}")
    try:
        intent = json.loads(data)
        named = [intent[key] for key in ("herdbook_intent", "ref", "old")]
        new, files = intent["new"], {f["path"]: [f["old"], f["new"]] for f in intent["files"]}
    except (ValueError, KeyError, TypeError):
        raise Failure(f"the intent is not whole: {data!r:.300}") from None
    expect_equal(named, [1, "refs/heads/main", old], "the intent's version, ref and old commit")
    rows = [row.split() for row in vault.git("diff-tree", "-r", old, new).splitlines()]
    wanted = {row[5]: [None if blob == "0" * 40 else blob for blob in row[2:4]] for row in rows}
    expect_equal(files, wanted, "the intent's files")
    return True


def _expect_swept(steps: int, intents: int) -> None:
    expect(intents, "no kill found an intent")
    if steps <= _FEWEST_STEPS:
        raise Inconclusive(f"only {steps - 1} steps could be seen")


@case("crash/kill-at-each-step-of-a-write", "crash", "LOCK-4 LOCK-5 LOCK-7 LOCK-10")
def kill_at_each_step_of_a_write(world: World) -> None:
    vault = world.vault()
    ada, intents = world.start(vault), 0
    kept: dict[str, str] = {}
    for step in _steps():
        id = remember(world, ada, "old")
        old = vault.head()
        # A change of type moves the file, so half of this update would show.
        change = {"id": id, "type": "reference", "append": "new"}
        if not (where := killed_at(step, vault, ada, "memory_update", **change)):
            break
        world.log.append(f"killed at step {step}, before it changed {where}")
        intents += _expect_publish_order(vault, old)
        swapped = vault.head() != old
        ada = world.start(vault)
        kept[remember(world, ada, f"After step {step}.")] = f"After step {step}."
        vault.expect_whole()
        found = [path for path in vault.paths() if id in path], body_of(vault, id)
        whole = ([f"memories/reference/{id}.md"], "old\nnew") if swapped else ([path_of(id)], "old")
        expect_equal(found, whole, f"the memory after a kill before {where}")
        # From a new connection, and with no request id, the same append would be a second one.
        ada.ok("memory_update", **({"id": id, "type": "reference"} if swapped else change))
        kept[id] = "old\nnew"
    expect_equal({id: body_of(vault, id) for id in kept}, kept, "acknowledged writes")
    _expect_swept(step, intents)


@case("crash/kill-at-each-step-of-a-sync", "crash", "LOCK-4 LOCK-7 LOCK-10 SYNC-3 SYNC-9")
def kill_at_each_step_of_a_sync(world: World) -> None:
    remote = world.remote()
    vault, other = world.clone(remote), world.clone(remote)
    id = plant(world, vault, "start")
    ada, intents, lines = world.start(vault), 0, ["start"]
    ada.ok("memory_sync")
    for step in _steps():
        lines += [f"theirs{step}", f"mine{step}"]
        other.git("pull", "--quiet", "--ff-only")
        other.commit(note(id, "\n".join(lines[:-1])))
        other.git("push", "--quiet")
        ada.ok("memory_update", id=id, append=lines[-1])
        old = vault.head()
        if where := killed_at(step, vault, ada, "memory_sync"):
            world.log.append(f"killed at step {step}, before it changed {where}")
            intents += _expect_publish_order(vault, old)
            ada = world.start(vault)
            ada.ok("memory_sync")
        expect_equal(body_of(remote, id).split("\n"), lines, f"the body after step {step}")
        expect_equal(remote.git("rev-parse", "HEAD~"), other.head(), "the commit under the replay")
        expect_equal(vault.head(), remote.head(), "the clone's tip")
        vault.expect_whole()
        if not where:
            break
    _expect_swept(step, intents)


@case("crash/flushes-before-the-reply", "crash", "COMMIT-2 LOCK-4", shared=True)
def flushes_before_the_reply(world: World) -> None:
    vault, ada, _ = team(world)
    id = remember(world, ada, "one")
    trace = world.folder("trace") / "calls"
    flushed = flushed_by(ada, trace, "memory_update", id=id, append=world.word())
    if flushed is None:
        return
    names = [f"{id}.md", "main", "intent"]
    if not any(name.endswith(".pack") for name in flushed):
        objects = vault.git("rev-list", "--objects", "--no-object-names", "HEAD~..HEAD")
        names += [name[2:] for name in objects.split()]
    expect_equal([name for name in names if name not in flushed], [], "files that were not flushed")

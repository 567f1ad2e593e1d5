"""Make good what plain git did to the branch since herdbook last moved it.

A reset, an aborted rebase or a deleted branch can drop acknowledged commits, which are brought
back. A soft or mixed reset moves the branch without its files, which would then pass for edits
that take back whatever lies between.
"""

from collections import Counter
from contextlib import suppress
from typing import TypeVar

from herdbook.model import layout
from herdbook.model.text import counted
from herdbook.store import commits, trees
from herdbook.store.commits import Commit
from herdbook.store.objects import DamagedError
from herdbook.store.publish import Publisher, blob_of
from herdbook.store.refs import OURS, Logged
from herdbook.store.replay import Replay, set_aside
from herdbook.store.repository import Repository
from herdbook.store.worktree import WorkTree

T = TypeVar("T")

# These leave the files as the branch has them.
_WITH_FILES = ("commit", "pull", "merge", "rebase", "cherry-pick", "revert", "am", "clone", OURS)


def reconcile(repository: Repository, publisher: Publisher, files: WorkTree) -> list[str]:
    """Under the lock. Returns what a person should be told."""
    refs, branch = repository.refs, repository.branch
    head, index = refs.read(branch), publisher.index.read()
    last = refs.logged(branch, last_bytes=1024)[-1:]
    needs_mending = head is not None and (not index.rows or refs.is_damaged(branch))
    if last and last[0].why.startswith(OURS) and last[0].new == head and not needs_mending:
        return []

    notices: list[str] = []
    mark = _last_published(repository)
    dropped = mark is not None and not repository.graph.contains(head, mark)
    chain, purged = _dropped(repository, head, mark) if mark and dropped else ([], None)
    replay = Replay(repository, head, purged if chain else None)
    if chain and not purged and repository.graph.contains(mark, head):
        tip = mark
    else:
        picked = replay.pick(chain)
        tip = picked.tip
        notices += set_aside(repository, picked.set_aside)
    stale = _stale(repository, publisher, files, _since_ours(refs.logged(branch)), head)
    if chain:  # Those files hold what is being brought back.
        ours = commits.tree_of(repository.objects, mark)
        stale = {path: blob_of(trees.lookup(repository.objects, ours, path)) for path in stale}
    if head and index.whole and not index.rows:
        # As after `git clone --no-checkout`: nothing says that these files were ever here.
        committed = trees.files(repository.objects, commits.tree_of(repository.objects, head))
        stale |= {path: None for path in committed if layout.is_safe(path) and not files.has(path)}
    if tip and (dropped or stale or needs_mending):
        publisher.publish(replay.converter, head, tip, "after git", stale, pulled=True)
    if restored := len(repository.graph.only_in(tip, head)):
        notices.append(
            f"Git had dropped {counted(restored, 'commit')} that herdbook acknowledged, now "
            "brought back. `herdbook undo` or `git revert` takes a change back for good."
        )
    return notices


def dropped_count(repository: Repository) -> int:
    """How many commits the next write or sync will bring back. This changes nothing."""
    head, mark = repository.refs.read(repository.branch), _last_published(repository)
    if mark is None or repository.graph.contains(head, mark):
        return 0
    return len(_dropped(repository, head, mark)[0])


def _last_published(repository: Repository) -> str | None:
    # HEAD's log, since a branch that is deleted or replaced takes its own with it.
    logged = reversed(repository.refs.logged("HEAD"))
    mark = next((move.new for move in logged if move.why.startswith(OURS)), None)
    return mark if mark and repository.objects.find(mark, "commit") is not None else None


def _since_ours(logged: list[Logged]) -> list[Logged]:
    ours = [at for at, move in enumerate(logged) if move.why.startswith(OURS)]
    return logged[ours[-1] + 1 :] if ours else logged


def _dropped(
    repository: Repository, head: str | None, mark: str
) -> tuple[list[Commit], str | None]:
    """The commits to bring back, oldest first, and the last one that upstream has disowned."""
    graph, objects = repository.graph, repository.objects
    tracked = repository.refs.read(repository.tracking)
    known = repository.taken_in(mark, repository.tracking)
    if known == mark or (tracked and graph.contains(tracked, mark)):
        return [], None  # Upstream has them, and a sync brings what it still has.
    purged = known if tracked and not graph.contains(tracked, known) else None
    gone = set(graph.only_in(mark, head, purged))
    chain, oid = [], mark
    while oid in gone:
        chain.append(commits.read(objects, oid))
        oid = next(iter(chain[-1].parents), "")
    chain.reverse()
    # Amending, rebasing and filtering keep the author and the time, and were meant.
    rewritten = [commits.read(objects, oid) for oid in graph.only_in(head, mark)]
    exact = Counter((commit.author, commit.message) for commit in rewritten)
    chain = [commit for commit in chain if not _take(exact, (commit.author, commit.message))]
    reworded = Counter(author for author, _ in exact.elements())
    return [commit for commit in chain if not _take(reworded, commit.author)], purged


def _take(counts: Counter[T], key: T) -> bool:
    found = counts[key] > 0
    counts[key] -= found
    return found


def _stale(
    repository: Repository,
    publisher: Publisher,
    files: WorkTree,
    moves: list[Logged],
    head: str | None,
) -> dict[str, str | None]:
    """The files that the branch has moved on without, with the blob that each is based on."""
    objects, index = repository.objects, publisher.index.read()
    tree, stale = commits.tree_of(objects, head), dict[str, str | None]()
    for move in moves:
        if move.why.startswith(_WITH_FILES) or not move.old:
            continue
        with suppress(DamagedError):
            fork = repository.graph.fork_point(move.old, move.new)
            sides = (commits.tree_of(objects, commit) for commit in (fork, move.new))
            for path, (was, _) in trees.diff(objects, next(sides), next(sides)).items():
                now = trees.lookup(objects, tree, path)
                if not index.was_checked_out(path, now) if now else files.has(path):
                    stale.setdefault(path, blob_of(was))
    return stale

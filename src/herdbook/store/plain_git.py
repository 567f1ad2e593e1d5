"""Make good what plain git did to the branch since herdbook last moved it.

A reset, an aborted rebase or a deleted branch can drop acknowledged commits, which are brought
back. A soft or mixed reset moves the branch without its files, which would then pass for edits
that take back whatever lies between.
"""

from collections import Counter
from collections.abc import Container
from contextlib import suppress
from typing import NamedTuple, TypeVar

from herdbook.git import commits, trees
from herdbook.git.commits import Commit
from herdbook.git.filters import FilterError
from herdbook.git.objects import DamagedError
from herdbook.git.refs import OURS, SYNCED, Logged
from herdbook.git.repository import Repository
from herdbook.model import layout
from herdbook.model.errors import InvalidError
from herdbook.model.merge_files import unit_of
from herdbook.model.text import counted
from herdbook.store.publish import Publisher, blob_of
from herdbook.store.replay import Replay, Replayed, set_aside
from herdbook.store.worktree import WorkTree
from herdbook.system.staging import Stage

T = TypeVar("T")

# These leave the files as the branch has them.
_WITH_FILES = ("commit", "pull", "merge", "rebase", "cherry-pick", "revert", "am", "clone", OURS)


class _Dropped(NamedTuple):
    """The commits to bring back, oldest first, and the last one that upstream has disowned."""

    chain: dict[str, Commit]
    purged: str | None = None
    # Whether git dropped them all, and rewrote none.
    whole: bool = True


def reconcile(repository: Repository, publisher: Publisher, files: WorkTree) -> list[str]:
    """Under the lock. Returns what a person should be told."""
    refs, branch = repository.refs, repository.branch
    head, index = refs.read(branch), publisher.index.read()
    last = refs.logged(branch, last_bytes=1024)[-1:]
    needs_mending = head is not None and (not index.rows or refs.is_damaged(branch))
    if last and last[0].why.startswith(OURS) and last[0].new == head and not needs_mending:
        return []

    mark = _last_published(repository)
    dropped = mark is not None and not repository.graph.contains(head, mark)
    sources = _sources(repository, publisher, files, _since_ours(refs.logged(branch)), head)
    start = head
    # Upstream's commits that the files or the dropped commits build on. They would otherwise be
    # made again as changes of this clone, and bring back what upstream has removed since.
    builders = [mark] if _dropped(repository, head, mark).chain else []
    for commit in (*builders, *dict.fromkeys(sources.values())):
        known = repository.taken_in(commit, repository.tracking)
        if repository.graph.contains(refs.read(repository.tracking), known):
            start = _onto(repository, known, start)
    restored = _restore(repository, start, mark)
    tip, notices = restored.tip, set_aside(repository, restored.set_aside)
    count = len(repository.graph.only_in(tip, start))
    if mark and tip:
        tip = _reopen(repository, tip, start, mark)

    objects, stale = repository.objects, dict[str, str | None]()
    base_of = {one: _base(repository, one, head, mark) for one in set(sources.values())}
    bases = {path: base_of[source] for path, source in sources.items()}
    for path, commit in (bases | _follow_edits(repository, files, bases, head)).items():
        base = _blob(repository, commit, path)
        if base != _blob(repository, head, path):
            stale[path] = base
    if head and index.whole and not index.rows:
        # As after `git clone --no-checkout`: nothing says that these files were ever here.
        committed = trees.files(objects, commits.tree_of(objects, head))
        stale |= {path: None for path in committed if layout.is_safe(path) and not files.has(path)}
    if tip and (dropped or stale or needs_mending or tip != head):
        converter = repository.filters.over(objects.draft())
        publisher.publish(converter, head, tip, "after git", stale, pulled=True)
    if count:
        notices.append(
            f"Git had dropped {counted(count, 'commit')} that herdbook acknowledged, now "
            "brought back. `herdbook undo` or `git revert` takes a change back for good."
        )
    return notices


def dropped_count(repository: Repository) -> int:
    """How many commits the next write or sync will bring back. This changes nothing."""
    head, mark = repository.refs.read(repository.branch), _last_published(repository)
    return len(_dropped(repository, head, mark).chain)


def _last_published(repository: Repository) -> str | None:
    # HEAD's log, since a branch that is deleted or replaced takes its own with it.
    # It has a line for every write, and a server asks after each, so its end comes first.
    ends = (repository.refs.logged("HEAD", last_bytes) for last_bytes in (1024, None))
    moves = (move for logged in ends for move in reversed(logged))
    mark = next((move.new for move in moves if move.why.startswith(OURS)), None)
    return mark if mark and repository.objects.find(mark, "commit") is not None else None


def _since_ours(logged: list[Logged]) -> list[Logged]:
    ours = [at for at, move in enumerate(logged) if move.why.startswith(OURS)]
    return logged[ours[-1] + 1 :] if ours else logged


def _dropped(repository: Repository, head: str | None, mark: str | None) -> _Dropped:
    graph, objects = repository.graph, repository.objects
    if mark is None or graph.contains(head, mark):
        return _Dropped({})
    tracked = repository.refs.read(repository.tracking)
    known = repository.taken_in(mark, repository.tracking)
    if known == mark or (tracked and graph.contains(tracked, mark)):
        return _Dropped({})  # Upstream has them, and a sync brings what it still has.
    purged = known if tracked and not graph.contains(tracked, known) else None
    gone = set(graph.only_in(mark, head, purged))
    found, oid = [], mark
    while oid in gone:
        found.append((oid, commit := commits.read(objects, oid)))
        oid = next(iter(commit.parents), "")
    # A person's merge is no write of ours, and a rebase leaves it out.
    own = {oid: commit for oid, commit in reversed(found) if len(commit.parents) < 2}
    # Amending, rebasing and filtering keep the author and the time, and were meant.
    since = set(graph.only_in(head, mark)) - _new_work(repository, mark)
    # A merge is never the rewrite of a commit with one parent, whoever made it and when.
    rewritten = [c for c in (commits.read(objects, oid) for oid in since) if len(c.parents) < 2]
    exact = Counter((commit.author, commit.message) for commit in rewritten)
    chain = {oid: c for oid, c in own.items() if not _take(exact, (c.author, c.message))}
    reworded = Counter(author for author, _ in exact.elements())
    chain = {oid: c for oid, c in chain.items() if not _take(reworded, c.author)}
    return _Dropped(chain, purged, len(chain) == len(own))


def _new_work(repository: Repository, mark: str) -> set[str | None]:
    """What was fetched or plainly committed. It may share an author and a second with ours."""
    refs = repository.refs
    made = ("commit: ", "revert: ")
    found = {move.new for move in refs.logged("HEAD") if move.why.startswith(made)}
    logged = refs.logged(repository.tracking)
    fetched = [(move.new, move.old) for move in logged if move.why.startswith(("fetch", "pull"))]
    for new, old in (*fetched, (refs.read(SYNCED), None)):
        with suppress(DamagedError):
            found.update(repository.graph.only_in(new, old, mark))
    return found


def _take(counts: Counter[T], key: T) -> bool:
    found = counts[key] > 0
    counts[key] -= found
    return found


def _onto(repository: Repository, upstream: str | None, head: str | None) -> str | None:
    """`head`, with all that `upstream` has."""
    if repository.graph.contains(head, upstream):
        return head
    replay = Replay(repository, upstream, None)
    tip = replay.run(head).tip
    replay.write()
    return tip


def _restore(
    repository: Repository, head: str | None, mark: str | None, but: Container[str] = ()
) -> Replayed:
    """`head`, with the commits under `mark` that it lacks."""
    chain, purged, whole = _dropped(repository, head, mark)
    wanted = [commit for oid, commit in chain.items() if oid not in but]
    if not wanted:
        return Replayed(head)
    whole = whole and len(wanted) == len(chain)
    if whole and not purged and repository.graph.contains(mark, head):
        return Replayed(mark)
    replay = Replay(repository, head, purged)
    result = replay.run(mark) if whole else replay.pick(wanted)
    replay.write()
    return result


def _reopen(repository: Repository, tip: str, head: str | None, mark: str) -> str | None:
    """Git's pull cannot see that upstream settled a conflict in another way than this clone."""
    graph, refs = repository.graph, repository.refs
    fetched = [m.new for m in refs.logged(repository.tracking) if "by push" not in m.why]
    with suppress(DamagedError, FilterError):
        theirs = graph.fork_point(head, fetched[-1]) if fetched else None
        fork = graph.fork_point(mark, theirs)
        chain, purged, whole = _dropped(repository, head, mark)
        # What git dropped whole has been replayed, which does this too.
        if fork and fork not in (mark, theirs) and not purged and not (chain and whole):
            replay, result = Replay(repository, theirs, None), Replayed(tip)
            replay.reopen(result, fork, commits.read(repository.objects, mark))
            replay.write()
            return result.tip
    return tip


def _base(repository: Repository, source: str, head: str | None, mark: str | None) -> str | None:
    """`source` without the person's own commits that git dropped, which are hand edits again."""
    known = repository.taken_in(source, repository.tracking)
    kept = _onto(repository, known, repository.graph.fork_point(source, head))
    return _restore(repository, kept, mark, _dropped(repository, source, mark).chain).tip


def _sources(
    repository: Repository,
    publisher: Publisher,
    files: WorkTree,
    moves: list[Logged],
    head: str | None,
) -> dict[str, str]:
    """The files that the branch has moved on without, with the commit that each is from."""
    objects, index = repository.objects, publisher.index.read()
    paths, stops = set[str](), [head]
    for move in moves:
        if move.old and (paths or not move.why.startswith(_WITH_FILES)):
            with suppress(DamagedError):
                sides = [commits.tree_of(objects, commit) for commit in (move.old, move.new)]
                if not move.why.startswith(_WITH_FILES):
                    paths.update(filter(layout.is_safe, trees.diff(objects, *sides)))
                stops.insert(1, move.old)
    if not paths:
        return {}
    staged, is_left_out = index.blobs(), publisher.left_out()
    converter = repository.filters.over(objects.draft())

    def lines(commit: str | None, path: str) -> set[bytes] | None:
        oid, tree = _blob(repository, commit, path), commits.tree_of(objects, commit)
        return set(converter.to_file(tree, path, oid).splitlines()) if oid else None

    def is_from(commit: str | None, path: str) -> bool:
        entry = trees.lookup(objects, commits.tree_of(objects, commit), path)
        if entry is None:
            return path not in staged and not files.has(path)
        if is_left_out(path):
            return staged.get(path) == entry.oid
        return index.was_checked_out(path, entry)

    def nearest(path: str) -> str | None:
        """The reflog does not say which resets took the files along, so their text must."""
        with suppress(InvalidError, FilterError, DamagedError):
            data = files.read(path, any_size=True)
            found = set() if data is None else set(data.splitlines())
            # After a mixed reset git has not checked out what the head has.
            order = [*stops[1:], head]
            return min(order, key=lambda commit: len(found ^ (lines(commit, path) or set())))
        return stops[-1]

    sources = {}
    for path in sorted(paths):
        sure = next(([commit] for commit in stops if is_from(commit, path)), None)
        if (source := sure[0] if sure else nearest(path)) and source != head:
            sources[path] = source
    return sources


def _follow_edits(
    repository: Repository, files: WorkTree, bases: dict[str, str | None], head: str | None
) -> dict[str, str | None]:
    """Give all places of a memory the base of its edited file, so that the edit moves with it.

    Git may have checked the memory out at its other place too. That copy holds nothing of its
    own, and is removed.
    """
    converter, found = repository.filters.over(repository.objects.draft()), dict[str, str | None]()

    def is_edited(path: str) -> bool:
        base = bases.get(path, head)
        tree, data = commits.tree_of(converter.objects, base), files.read(path, any_size=True)
        return not converter.stands_for(tree, path, _blob(repository, base, path), data)

    for unit in {unit_of(path) for path in bases if layout.id_at(path)}:
        with suppress(InvalidError, FilterError, DamagedError):
            present = list(filter(files.has, unit))
            edited = list(filter(is_edited, present))
            if len(edited) == 1:
                base = bases.get(edited[0], head)
                # What that commit has in two places is no copy of git's making.
                if copies := [path for path in present if not _blob(repository, base, path)]:
                    _remove(repository, files, set(copies).difference(edited))
                found |= dict.fromkeys(unit, base)
    return found


def _remove(repository: Repository, files: WorkTree, paths: set[str]) -> None:
    with Stage(repository.scratch) as stage:
        for path in filter(files.is_reachable, paths):
            # In a folder that is closed, the publish leaves the memory behind and says so.
            with suppress(PermissionError):
                stage.remove(files.root / path)
        stage.flush_names()


def _blob(repository: Repository, commit: str | None, path: str) -> str | None:
    objects = repository.objects
    return blob_of(trees.lookup(objects, commits.tree_of(objects, commit), path))

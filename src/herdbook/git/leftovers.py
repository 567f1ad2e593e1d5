"""All else in `.git` that would keep a purged history: other refs, logs, the index and objects."""

import re
from contextlib import suppress
from pathlib import Path

from herdbook.git import commits, rewrite, trees
from herdbook.git.command import git
from herdbook.git.refs import SYNCED, UPSTREAM
from herdbook.git.repository import Repository
from herdbook.git.rewrite import Rewriter
from herdbook.git.trees import FILE, Entry
from herdbook.model.erasure import Eraser
from herdbook.model.errors import StorageError
from herdbook.system import deadline, files, staging
from herdbook.system.bare import native

_STASH = "refs/stash"
_NOTES = (
    *("ORIG_HEAD", "FETCH_HEAD", "AUTO_MERGE", "REBASE_HEAD", "*_EDITMSG", "MERGE_MSG"),
    *("SQUASH_MSG", "rr-cache", "lost-found", "objects/info/commit-graph*", "objects/tmp_*"),
    *("objects/??/tmp_*", "objects/pack/tmp_*", "objects/pack/.tmp-*", "objects/pack/*.keep"),
    "objects/pack/multi-pack-index*",
)


def _git(repository: Repository, *args: str, input: bytes | None = None) -> bytes:
    done = git(
        *(f"--git-dir={repository.git_dir}", "--literal-pathspecs", "-c", "core.fsync=all"),
        *("-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false", *args),
        cwd=repository.root,
        input=input,
        timeout=rewrite.LONGEST_S,
        stop=deadline.stop_event(),
    )
    if done.returncode:
        raise StorageError(
            f"`git {args[0]}` failed in {repository.root}, so the purge is not finished there: "
            f"{done.stderr.decode(errors='replace').strip()} Mend that, and run the command again."
        )
    return done.stdout


def _other_refs(repository: Repository) -> list[list[str]]:
    """Name, object, and for a tag that has a message the commit."""
    shape = "--format=%(if)%(symref)%(then)%(else)%(refname) %(objectname) %(*objectname)%(end)"
    rows = (
        native.fsdecode(row).split() for row in _git(repository, "for-each-ref", shape).split(b"\n")
    )
    ours = (repository.branch, repository.tracking, SYNCED, UPSTREAM)
    return [row for row in rows if row and row[0] not in ours]


def other_tips(repository: Repository) -> list[str]:
    """The commits of a person's branches, tags and stashes."""
    stashed = [move.new for move in repository.refs.logged(_STASH) if move.new]
    named = [row[-1] for row in _other_refs(repository)]
    return [oid for oid in (*named, *stashed) if repository.objects.find(oid, "commit")]


def rewrite_refs(repository: Repository, rewriter: Rewriter) -> None:
    """A person's branches, tags and stashes stay, without the text."""
    twins = {oid: rewriter.run(oid, private=True) for oid in other_tips(repository)}
    log = repository.git_dir / "logs" / _STASH
    if lines := files.read_if_present(log):
        lines = re.sub(rb"\b[0-9a-f]{40}\b", lambda m: _twin(twins, m[0]), lines)
        lines = rewriter.eraser.erase(rewrite.STASHED.sub(rb"\1", lines))
        staging.replace(log, lines, repository.scratch)
    for name, oid, *peeled in _other_refs(repository):
        new = twins.get(oid, oid)
        if peeled and (tag := repository.objects.find(oid, "tag")):
            target = peeled[0].encode()
            made = rewriter.eraser.erase(tag.replace(target, _twin(twins, target), 1))
            command = ("hash-object", "-t", "tag", "-w", "--stdin")
            new = _git(repository, *command, input=made).decode().strip()
        if new != oid:
            repository.refs.set(name, new, repository.scratch)


def _twin(twins: dict[str, str], oid: bytes) -> bytes:
    return twins.get(oid.decode(), oid.decode()).encode()


def unstage(repository: Repository, staged: dict[str, str], eraser: Eraser) -> None:
    """Take out of git's index what was added to it and never committed. The files stay."""
    objects, head = repository.objects, repository.refs.read(repository.branch)
    tree, converter = commits.tree_of(objects, head), repository.filters.over(objects.draft())
    committed = trees.files(objects, tree)
    paths = []
    for path, oid in staged.items():
        if (path not in committed or committed[path].oid != oid) and objects.find(oid, "blob"):
            data = rewrite.content(converter, tree, path, Entry(FILE, oid))
            if eraser.owner(path) or eraser.is_in(data) or eraser.is_in(native.fsencode(path)):
                paths.append(path)
    if paths:
        _git(repository, "reset", "--quiet", "--", *paths)


def drop_unreachable(repository: Repository) -> list[Path]:
    """For the holder of the vault's, the sync and the pack lock. Returns the files that stay."""
    git_dir, refs = repository.git_dir, repository.refs
    # The logs go first: what they name would be kept, and brought back as dropped commits.
    for log in [path for path in (git_dir / "logs").rglob("*") if path.is_file()]:
        if log != git_dir / "logs" / _STASH:
            files.unlink(log)
    if head := refs.read(repository.branch):
        refs.log(repository.branch, None, head, repository.person.signature(), "purge")
    if (synced := refs.read(SYNCED)) and refs.read(UPSTREAM):
        refs.set(UPSTREAM, synced, repository.scratch)
    repository.close_packs()
    notes = [path for pattern in _NOTES for path in git_dir.glob(pattern)]
    left = files.remove_all([*notes, repository.state / "spares"])
    before = _object_files(git_dir)
    _git(repository, "repack", "-a", "-d", "-n", "--no-write-bitmap-index", "--quiet")
    _git(repository, "prune", "--expire=now")
    # Git does not see a pack whose writer was killed before it had made the index.
    packs = (git_dir / "objects/pack").glob("*.pack")
    left += files.remove_all(pack for pack in packs if not pack.with_suffix(".idx").exists())
    # Git passes over what it cannot remove, and succeeds. A sole pack is the one that it wrote.
    after = _object_files(git_dir)
    if head and len(packs_now := {one for one in after if one[0].suffix == ".pack"}) == 1:
        after -= packs_now
    return sorted({*left, *(path for path, _ in before & after)})


def _object_files(git_dir: Path) -> set[tuple[Path, int]]:
    """With their inodes, since a pack that is written again may get the same name."""
    found = set()
    for pattern in ("pack/*.pack", "[0-9a-f][0-9a-f]/" + "[0-9a-f]" * 38):
        for path in (git_dir / "objects").glob(pattern):
            with suppress(FileNotFoundError):
                found.add((path, path.stat().st_ino))
    return found


def out_of_reach(repository: Repository) -> list[str]:
    """Where this clone's git may keep the old objects all the same."""
    places = {
        "worktrees": "has linked worktrees, which keep their files and commits. Remove them",
        "objects/info/alternates": "borrows objects from another repository. Purge there too",
        "lfs": "has Git LFS files, whose old versions stay. Run `git lfs prune`",
    }
    found = [text for name, text in places.items() if (repository.git_dir / name).exists()]
    return [f"{repository.root} {text}, and purge again." for text in found]

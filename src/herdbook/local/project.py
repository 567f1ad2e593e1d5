"""Which project a directory belongs to, and which names that project had before.

A name comes from the remote, and remotes change. So every checkout seen is noted, with its root
commit, in ~/.herdbook/projects.json. The file only ever adds names: detection works without it.
"""

import json
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import msgspec

from herdbook.git.command import git
from herdbook.git.setups import distrust
from herdbook.local import remotes, settings
from herdbook.local.remotes import GIT_TIMEOUT, Remote, ask
from herdbook.model.errors import BusyError, UnsupportedError
from herdbook.model.text import folded, one_line
from herdbook.system.bare import native
from herdbook.system.staging import Stage

_LOCK_TIMEOUT = 2
_MOST_CHECKOUTS = 1000


class Project(msgspec.Struct, frozen=True):
    """`names` is `name`, then the earlier names under which its memories may be filed."""

    name: str
    names: tuple[str, ...]
    root: Path | None = None  # The top of this worktree.
    git_dir: Path | None = None  # Shared by all worktrees.
    former: tuple[str, ...] = ()  # What older programs call this checkout, if not `name`.
    short_name: str | None = None  # The one that `name` had, which `vaults` patterns may use.
    warnings: tuple[str, ...] = ()


class _Known(msgspec.Struct, frozen=True):
    """One repository on this machine, as it was last seen."""

    git_dir: str  # Empty once another repository has taken its place.
    inode: int  # Follows it through a rename.
    root_commit: str
    name: str = ""
    earlier: tuple[str, ...] = ()
    borrowed: bool = False  # It has no remote, and `name` is another checkout's.
    short_name: str | None = None
    place: str = ""  # Where its remote is. Older programs leave this out.
    chosen: str = ""

    @property
    def names(self) -> tuple[str, ...]:
        return (self.name, *self.earlier)

    @property
    def local_name(self) -> str:
        return f"local/{self.root_commit[:12]}"

    def exists(self) -> bool:
        return os.path.isdir(self.git_dir)


def detect(directory: Path, *, in_checkout: bool = False) -> Project | None:
    """The project that `directory` is in, or None. Blocks, and raises if git cannot tell."""
    try:
        return _detect(directory, in_checkout)
    except TimeoutError:
        # Answering None would file this project's memories as global.
        raise BusyError(f"git did not answer in {directory}. Try again.") from None
    except (OSError, UnsupportedError) as error:  # No such directory, or no git.
        if in_checkout and isinstance(error, UnsupportedError):
            raise
        return None


def _detect(directory: Path, in_checkout: bool) -> Project | None:
    # Without a work tree git fails at the second question, having answered the first.
    found = git(
        "rev-parse", "--git-common-dir", "--show-toplevel", cwd=directory, timeout=GIT_TIMEOUT
    )
    common, _, top = native.fsdecode(found.stdout).removesuffix("\n").partition("\n")
    if not common:
        if in_checkout and b"not a git repository" not in found.stderr:
            cause = one_line(found.stderr.decode(errors="replace"), 300)
            raise distrust(found.stderr) or UnsupportedError(
                f"Git cannot use the repository around {directory} ({cause}), so its project is "
                "unknown. Mend that, or name the project with --project."
            )
        return None
    git_dir = (directory / common).resolve()
    root = Path(top) if top else None

    remote, chosen, others = remotes.read(git_dir)
    known = _load()
    if here := _identify(git_dir, known):
        here = msgspec.structs.replace(here, chosen=chosen)
        checkout, updated = _place(here, remote, known)
        if updated != known:
            checkout, updated = _remember(here, remote) or (checkout, updated)
        names, short = _all_names(checkout, updated), checkout.short_name
        warnings = _namesakes(checkout, updated)
    elif remote:
        names, short, warnings = (remote.name,), remote.short_name, ()
    else:
        return Project(chosen, (chosen,), root, git_dir) if chosen else None
    former = _besides(chosen or names[0], names[0], short)
    if chosen and folded(chosen) != folded(names[0]):
        theirs = (one for one in _named(git_dir, others).values() if one.name == chosen)
        short = next((one.short_name for one in theirs), None)
    name = chosen or names[0]
    short = next(iter(_besides(name, short)), None)
    names = tuple(dict.fromkeys(filter(None, (name, *names, *former, short))))
    return Project(name, names, root, git_dir, former, short, warnings)


def _besides(name: str, *others: str | None) -> tuple[str, ...]:
    return tuple(dict.fromkeys(one for one in others if one and folded(one) != folded(name)))


def _named(git_dir: Path, urls: dict[str, str]) -> dict[str, Remote]:
    found = {remote: remotes.named(git_dir, remote, url) for remote, url in urls.items()}
    return {remote: one for remote, one in found.items() if one}


def other_remotes(project: Project) -> dict[str, Remote]:
    """Besides the one that names it. Whether it is a fork or a template's copy, none can tell."""
    return _named(project.git_dir, remotes.read(project.git_dir).others) if project.git_dir else {}


def short_names(name: str) -> list[str]:
    """Those of this machine's checkouts of a project."""
    return [
        old.short_name for old in _load() if old.short_name and folded(old.name) == folded(name)
    ]


def _namesakes(checkout: _Known, checkouts: Sequence[_Known]) -> tuple[str, ...]:
    """A warning, if an unrelated repository on this machine writes under a name that this reads."""
    read = {folded(name) for name in (checkout.name, checkout.short_name) if name}
    for old in checkouts:
        name = old.chosen or old.name
        is_elsewhere = (old.place, folded(old.name)) != (checkout.place, folded(checkout.name))
        is_meant = folded(name) == folded(checkout.chosen) or folded(old.chosen) in read
        if folded(name) not in read or is_meant or not (is_elsewhere and checkout.place):
            continue
        if old.place and old.exists() and not _related(checkout, old):
            return (
                f"An unrelated repository, {one_line(old.git_dir.removesuffix('/.git'))}, also "
                f"goes by {name}, so memories of the two mix. To part them, give each a name of "
                f"its own with `git config {remotes.SETTING} NAME`.",
            )
    return ()


def _related(one: _Known, other: _Known) -> bool:
    """A shallow clone has another root, which the whole history holds."""
    return one.root_commit == other.root_commit or any(
        ask(Path(a.git_dir), "cat-file", "-t", "--", b.root_commit) == "commit"
        for a, b in ((one, other), (other, one))
    )


def _identify(git_dir: Path, known: Sequence[_Known]) -> _Known | None:
    """This repository, not yet named, or None if it has no commits."""
    path, inode = str(git_dir), git_dir.stat().st_ino
    # Paths and inodes are reused, so the commit has to be there too. That costs no walk, and
    # keeps the root the same when a shallow clone is deepened or an orphan branch checked out.
    for old in sorted(known, key=lambda old: old.git_dir != path):
        seen_before = old.git_dir == path or (old.inode == inode and not old.exists())
        if seen_before and ask(git_dir, "cat-file", "-t", "--", old.root_commit) == "commit":
            return _Known(path, inode, old.root_commit)
    for start in ("HEAD", "--branches"):
        try:
            roots = ask(git_dir, "rev-list", "--first-parent", "--max-parents=0", start, "--")
        except TimeoutError:  # Too long to walk: any commit will do to know it again.
            roots = ask(git_dir, "rev-list", "--max-count=1", start, "--")
        if roots:
            return _Known(path, inode, roots.split()[-1])
    return None


def _place(
    here: _Known, origin: Remote | None, known: Sequence[_Known]
) -> tuple[_Known, list[_Known]]:
    """Name this checkout. Returns it, and the list of checkouts with it in its place."""
    checkouts = [
        msgspec.structs.replace(old, git_dir="")
        if old.git_dir == here.git_dir and old.root_commit != here.root_commit
        else old
        for old in known
    ]
    kin = [old for old in checkouts if old.root_commit == here.root_commit]
    remote = origin.name if origin else None
    before = _former_self(here, remote, kin)
    if source := origin or before or next(iter(kin), None):
        here = msgspec.structs.replace(here, short_name=source.short_name, place=source.place)
    if before is None:
        name = remote or (kin[0].name if kin else here.local_name)
        checkout = msgspec.structs.replace(here, name=name, borrowed=not remote and bool(kin))
        return checkout, [*checkouts, checkout]

    name = remote or before.name
    had = (*before.names, before.short_name if before.short_name != here.short_name else None)
    earlier = [old for old in dict.fromkeys(had) if old and old != name]
    if before.borrowed and remote:
        # It has turned out to be a project of its own, and gives back what was only lent.
        lent = {n for old in kin if old != before and old.exists() for n in old.names}
        lent |= {before.short_name or ""} if before.name in lent else set()
        earlier = [old for old in earlier if old not in lent]
    checkout = msgspec.structs.replace(
        here, name=name, earlier=tuple(earlier), borrowed=before.borrowed and not remote
    )
    checkouts[checkouts.index(before)] = checkout
    return checkout, checkouts


def _former_self(here: _Known, remote: str | None, kin: Sequence[_Known]) -> _Known | None:
    """Among checkouts of the same root commit, the one that this is, was, or replaces."""
    for old in kin:
        if old.git_dir == here.git_dir:
            return old
    gone = [old for old in kin if not old.exists()]
    # By name first: a new clone often gets the inode of a deleted one.
    for old in gone:
        if old.name == remote:
            return old
    for old in gone:
        if old.inode == here.inode:
            return old
    # Moved across file systems or cloned anew, unless either name still has a checkout.
    alive = {old.name for old in kin if old not in gone}
    orphans = [old for old in gone if old.name not in alive]
    return orphans[-1] if orphans and remote not in alive else None


def _all_names(checkout: _Known, checkouts: Sequence[_Known]) -> tuple[str, ...]:
    """Its own names, then those known to other checkouts of the same project."""

    def is_same(old: _Known) -> bool:
        # One that only an older program has seen since is still noted under the short name.
        return old.name == checkout.name or (not old.place and old.name == checkout.short_name)

    kin = [old for old in checkouts if old.root_commit == checkout.root_commit and old.exists()]
    taken = {name for old in kin if not is_same(old) for name in old.names}
    # An older program takes a whole name for an earlier one, and it may be a namesake's.
    shared = [
        name
        for old in filter(is_same, checkouts)
        for name in (*old.earlier, old.short_name)
        if name and (old.place or name.count("/") < 2)
    ]
    # Of several projects with one root commit, the first seen has the name made from it.
    if not kin or is_same(kin[0]):
        shared.append(checkout.local_name)
    return tuple(dict.fromkeys([*checkout.names, *(name for name in shared if name not in taken)]))


def _registry() -> Path:
    return settings.home() / "projects.json"


def _load() -> list[_Known]:
    # The standard library's JSON, because it can carry a path that is not valid Unicode.
    try:
        return msgspec.convert(json.loads(_registry().read_bytes()), list[_Known])
    except (OSError, ValueError, RuntimeError, msgspec.ValidationError):
        return []


def _remember(here: _Known, remote: Remote | None) -> tuple[_Known, list[_Known]] | None:
    """Place this checkout again, under the lock, and save the result if that is possible."""
    from filelock import FileLock  # Slow to import, and seldom needed.

    with suppress(OSError, RuntimeError):  # A lock's timeout is an OSError too.
        path = _registry()
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(path.with_suffix(".lock"), timeout=_LOCK_TIMEOUT):
            checkout, checkouts = _place(here, remote, _load())
            if (excess := len(checkouts) - _MOST_CHECKOUTS) > 0:
                for old in [old for old in checkouts if not old.exists()][:excess]:
                    checkouts.remove(old)
            text = json.dumps(msgspec.to_builtins(checkouts), indent=2)
            with Stage(path.parent) as stage:
                stage.place(stage.add(text.encode()), path)
            return checkout, checkouts
    return None

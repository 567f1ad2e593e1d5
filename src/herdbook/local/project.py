"""Which project a directory belongs to, and which names that project had before.

A name comes from the remote, and remotes change. So every checkout seen is noted, with its root
commit, in ~/.herdbook/projects.json. The file only ever adds names: detection works without it.
"""

import json
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

import msgspec

from herdbook.git.command import git
from herdbook.git.setups import distrust
from herdbook.local import settings
from herdbook.model.errors import BusyError, UnsupportedError
from herdbook.model.text import one_line
from herdbook.system.files import Stage

_GIT_TIMEOUT = 10
_LOCK_TIMEOUT = 2
_MOST_CHECKOUTS = 1000

_URL = re.compile(r"[a-z][a-z0-9+.-]*://(?P<host>[^/]*)(?P<path>[^?#]*)", re.IGNORECASE)
_SCP = re.compile(r"(?P<host>(?:[^/]*@)?(?:\[[^\]]*\]|[^/:]+)):(?P<path>.*)")


class Project(msgspec.Struct, frozen=True):
    """`names` is `name`, then the earlier names under which its memories may be filed."""

    name: str
    names: tuple[str, ...]
    root: Path | None = None  # The top of this worktree.
    git_dir: Path | None = None  # Shared by all worktrees.


class _Known(msgspec.Struct, frozen=True):
    """One repository on this machine, as it was last seen."""

    git_dir: str  # Empty once another repository has taken its place.
    inode: int  # Follows it through a rename.
    root_commit: str
    name: str = ""
    earlier: tuple[str, ...] = ()
    borrowed: bool = False  # It has no remote, and `name` is another checkout's.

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
        "rev-parse", "--git-common-dir", "--show-toplevel", cwd=directory, timeout=_GIT_TIMEOUT
    )
    common, _, top = os.fsdecode(found.stdout).removesuffix("\n").partition("\n")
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

    remote = _remote_name(git_dir)
    known = _load()
    here = _identify(git_dir, known)
    if here is None:
        return Project(remote, (remote,), root, git_dir) if remote else None
    checkout, updated = _place(here, remote, known)
    if updated != known:
        checkout, updated = _remember(here, remote) or (checkout, updated)
    return Project(checkout.name, _all_names(checkout, updated), root, git_dir)


def _ask(git_dir: Path, *args: str) -> str:
    """Git's answer, or nothing if it failed."""
    # A partial clone would go to the network for a commit that it lacks.
    offline = {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": ""}
    done = git(f"--git-dir={git_dir}", *args, cwd=git_dir, timeout=_GIT_TIMEOUT, env=offline)
    return done.stdout.decode(errors="replace").strip() if done.returncode == 0 else ""


def _remote_name(git_dir: Path) -> str | None:
    urls: dict[str, str] = {}
    for entry in _ask(git_dir, "config", "-z", "--get-regexp", r"^remote\..*\.url$").split("\0"):
        key, _, url = entry.partition("\n")
        if url:
            urls.setdefault(key.removeprefix("remote.").removesuffix(".url"), url)
    if not urls:
        return None
    remote = "origin" if "origin" in urls else next(iter(urls))
    base = git_dir.parent if git_dir.name == ".git" else git_dir
    # The address as written, since `insteadOf` may lead to a mirror; unless it is a mere shorthand.
    host, segments = _split(urls[remote], base)
    if len(segments) < 2:
        host, segments = _split(_ask(git_dir, "remote", "get-url", remote) or urls[remote], base)
    # The host stands in for a missing owner, so that no project is called `global` or `all`.
    return "/".join([host or "local", *segments][-2:]) if segments else None


def _split(url: str, base: Path) -> tuple[str, list[str]]:
    """The host and the path segments of a remote's address."""
    if match := _URL.search(url):
        host, path = match["host"], unquote(match["path"])
    elif match := _SCP.fullmatch(url):
        host, path = match["host"], match["path"]
    else:
        host, path = "", os.path.normpath(base / os.path.expanduser(url))
    segments = path.rstrip("/").removesuffix(".git").split("/")
    host = re.sub(r":\d*$", "", host.rpartition("@")[2])
    return host, [segment for segment in segments if segment not in ("", ".", "~")]


def _identify(git_dir: Path, known: Sequence[_Known]) -> _Known | None:
    """This repository, not yet named, or None if it has no commits."""
    path, inode = str(git_dir), git_dir.stat().st_ino
    # Paths and inodes are reused, so the commit has to be there too. That costs no walk, and
    # keeps the root the same when a shallow clone is deepened or an orphan branch checked out.
    for old in sorted(known, key=lambda old: old.git_dir != path):
        seen_before = old.git_dir == path or (old.inode == inode and not old.exists())
        if seen_before and _ask(git_dir, "cat-file", "-t", "--", old.root_commit) == "commit":
            return _Known(path, inode, old.root_commit)
    for start in ("HEAD", "--branches"):
        try:
            roots = _ask(git_dir, "rev-list", "--first-parent", "--max-parents=0", start, "--")
        except TimeoutError:  # Too long to walk: any commit will do to know it again.
            roots = _ask(git_dir, "rev-list", "--max-count=1", start, "--")
        if roots:
            return _Known(path, inode, roots.split()[-1])
    return None


def _place(
    here: _Known, remote: str | None, known: Sequence[_Known]
) -> tuple[_Known, list[_Known]]:
    """Name this checkout. Returns it, and the list of checkouts with it in its place."""
    checkouts = [
        msgspec.structs.replace(old, git_dir="")
        if old.git_dir == here.git_dir and old.root_commit != here.root_commit
        else old
        for old in known
    ]
    kin = [old for old in checkouts if old.root_commit == here.root_commit]
    before = _former_self(here, remote, kin)
    if before is None:
        name = remote or (kin[0].name if kin else here.local_name)
        checkout = msgspec.structs.replace(here, name=name, borrowed=not remote and bool(kin))
        return checkout, [*checkouts, checkout]

    name = remote or before.name
    earlier = [old for old in before.names if old != name]
    if before.borrowed and remote:
        # It has turned out to be a project of its own, and gives back what was only lent.
        lent = {n for old in kin if old != before and old.exists() for n in old.names}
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
    kin = [old for old in checkouts if old.root_commit == checkout.root_commit and old.exists()]
    taken = {name for old in kin if old.name != checkout.name for name in old.names}
    shared = [name for old in checkouts if old.name == checkout.name for name in old.earlier]
    # Of several projects with one root commit, the first seen has the name made from it.
    if not kin or kin[0].name == checkout.name:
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


def _remember(here: _Known, remote: str | None) -> tuple[_Known, list[_Known]] | None:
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

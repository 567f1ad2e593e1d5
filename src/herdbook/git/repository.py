"""A standalone vault's git repository: making one, and what its configuration says."""

import gc
import getpass
import os
import secrets
import shutil
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import pygit2

from herdbook.git import config_file, setups
from herdbook.git.command import git
from herdbook.git.commits import Graph, Person
from herdbook.git.filters import Filters
from herdbook.git.objects import DamagedError, Objects
from herdbook.git.refs import BRANCHES, SYNCED, TRACKING, Refs
from herdbook.model import layout
from herdbook.model.errors import BusyError, InvalidError
from herdbook.system import files, flushing, spelling, staging
from herdbook.system.bare import native

_CONFIG = b"[core]\n\trepositoryformatversion = 0\n\tbare = false\n\tlogallrefupdates = true\n"
# A person's global settings must not give the vault an index that is slow for us to change.
_SETTINGS = {"core.splitIndex": "false", "index.sparse": "false", "core.autocrlf": "false"}
# Forgetting a folder's last memory must not make git move new ones to the archive.
_SETTINGS["merge.directoryRenames"] = "false"
# The index is written before the files get their names, and a rename changes that time.
_SETTINGS["core.trustctime"] = "false"
_SETTINGS |= files.GIT_SETTINGS
_VAULT_SIGNS = (layout.CONFIG, layout.ELEFANTE_CONFIG, layout.MEMORIES)


def could_be_vault(top_names: set[str]) -> bool:
    """Whether a folder or tree with these entries is a vault, or has nothing that we could harm."""
    if any(sign.partition("/")[0] in top_names for sign in _VAULT_SIGNS):
        return True
    return all(
        name.upper().startswith((".", "README", "LICEN", "LOST+", "DESKTOP.INI"))
        for name in top_names
    )


def check_folder(root: Path) -> None:
    if root.exists() and not root.is_dir():
        raise InvalidError(f"{root} is a file. Name a folder for the vault.")
    names = set(os.listdir(root)) if root.exists() else set()
    # ~/.herdbook holds the user's settings, and does not make a vault of the home folder.
    if not (root / layout.CONFIG).exists():
        names.discard(".herdbook")
    if not could_be_vault(names) or root == Path.home():
        raise InvalidError(
            f"{root} holds other files and is not a vault. Name an empty or new folder."
        )


def create(root: Path) -> None:
    """Make `.git` appear whole or not at all, whatever the user's git defaults are."""
    made = [folder for folder in (root, *root.parents) if not folder.exists()]
    draft = root / f".git-{secrets.token_hex(6)}"
    try:
        for name in ("objects/pack", "refs/heads", "refs/tags", "info"):
            (draft / name).mkdir(parents=True)
        staging.replace(draft / "config", _CONFIG, draft)
        staging.replace(draft / "HEAD", b"ref: refs/heads/main\n", draft)
        flushing.flush(draft / "refs")
        flushing.flush(draft / "objects")
        native.rename(draft, root / ".git")
    except OSError:
        if not (root / ".git/HEAD").exists():  # Otherwise another process was quicker.
            raise
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    for folder in (root, *(folder.parent for folder in made)):
        flushing.flush(folder)


class Repository:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.git_dir = root / ".git"
        self.state = self.git_dir / "herdbook"
        self.scratch = self.state / "tmp"
        self._branch_file = self.state / "branch"
        self._last_recorded: str | None = None
        self.settings = config_file.Settings(self.git_dir)
        setups.check_format(root, self.settings)
        # The purges that this clone has been through.
        self.purges = self.state / "purges"
        self._open_objects()
        self.refs = Refs(self.git_dir)
        self.filters = Filters(root, self.settings, self.state)

    def _open_objects(self) -> None:
        self._purges_size = self._size_of_purges()
        self.objects = Objects(self.git_dir / "objects")
        self.graph = Graph(self.objects)

    def _size_of_purges(self) -> int:
        try:
            return os.stat(self.purges).st_size
        except OSError:
            return 0

    def forget_purged(self) -> None:
        """After a purge, libgit2 would still read the deleted packs that it has open."""
        if self._size_of_purges() != self._purges_size:
            self.close_packs()
            self._open_objects()

    def close_packs(self) -> None:
        """Until the next read. Windows lets nobody remove a pack that is open."""
        self.objects.close()
        self.graph.close()
        gc.collect()  # pygit2's repository refers to itself.

    def setting(self, key: str) -> str | None:
        """A value from this repository's own configuration."""
        return config_file.read(self.git_dir, key)

    def configure(self, settings: dict[str, str]) -> None:
        """Change this repository's configuration. The caller holds the vault's lock."""
        config_file.write(self.git_dir, settings, self.scratch)

    def unset(self, key: str) -> None:
        git("config", "--file", self.git_dir / "config", "--unset-all", key, cwd="/")

    @property
    def adopted(self) -> bool:
        return self._recorded_branch() == self.branch and "core.trustctime" in self.settings.own()

    def adopt(self) -> None:
        """Prepare a repository for its first write. The caller holds the vault's lock."""
        own = self.settings.own()
        wanted = _SETTINGS | _spelling_settings(self.git_dir)
        self.configure({key: value for key, value in wanted.items() if key.lower() not in own})
        # What a process left that died while it made the repository.
        for draft in self.git_dir.parent.glob(".git-" + "[0-9a-f]" * 12):
            shutil.rmtree(draft, ignore_errors=True)
        flushing.flush(self.git_dir)
        staging.replace(self._branch_file, native.fsencode(self.branch) + b"\n", self.scratch)

    def synced(self, head: str | None, tracking: str | None = None) -> str | None:
        """The last upstream commit that was taken in, by us or by a plain clone or pull."""
        mark, tracked = (self._commit_at(name) for name in (SYNCED, tracking or self.tracking))
        if tracked and tracked != mark:
            pulled = self.graph.fork_point(head, tracked)
            if pulled and self.graph.contains(pulled, mark):
                return pulled
        return mark

    def taken_in(self, head: str | None, tracking: str) -> str | None:
        """The newest commit under `head` that upstream is known to have had."""
        known = self.graph.fork_point(head, self.synced(head, tracking))
        # After a person's `git pull` and a `git fetch` of a rewrite, only the reflog tells.
        for move in self.refs.logged(tracking):
            with suppress(DamagedError):  # `git gc` has dropped it, so it is not under `head`.
                forced = move.why.endswith(": forced-update")
                pulled = self.graph.fork_point(head, move.old) if forced else None
                if pulled and self.graph.contains(pulled, known):
                    known = pulled
        return known

    @property
    def tracking(self) -> str:
        return self.branch.replace(BRANCHES, TRACKING, 1)

    def _commit_at(self, name: str) -> str | None:
        oid = self.refs.read(name)
        return oid if oid and self.objects.find(oid, "commit") is not None else None

    def drop_damaged_refs(self) -> None:
        """Those that a fetch brings again. One that git cannot read would fail every fetch."""
        for folder in ("refs/herdbook", "refs/remotes/origin"):
            for path in (self.git_dir / folder).rglob("*"):
                name = path.relative_to(self.git_dir).as_posix()
                if not path.is_file() or name.endswith(".lock"):
                    continue
                if self.refs.is_damaged(name) or (
                    self.refs.read(name) and not self._commit_at(name)
                ):
                    files.unlink(path, missing_ok=True)

    def name_branch(self, ref: str) -> None:
        """Choose the branch of a repository that has no commit yet."""
        staging.replace(
            self.git_dir / "HEAD", b"ref: " + native.fsencode(ref) + b"\n", self.scratch
        )

    def _recorded_branch(self) -> str | None:
        with suppress(OSError):
            recorded = native.fsdecode(files.read_if_present(self._branch_file) or b"").strip()
            if recorded.startswith(BRANCHES) and recorded.isprintable():
                return recorded
        return None

    @property
    def branch(self) -> str:
        """The vault's branch, as a full ref. It follows a `git branch --move`."""
        if (current := self.refs.checked_out()) and current == self._last_recorded:
            return current
        recorded = self._last_recorded = self._recorded_branch()
        with suppress(OSError):  # No ref can have such a name.
            if recorded and (recorded == current or self.refs.read(recorded)):
                return recorded
        return current or "refs/heads/main"

    def check_idle(self) -> None:
        """Raise `BusyError` while a person's own git operation is under way."""
        if operation := setups.operation_in(self.git_dir):
            raise BusyError(
                f"A git {operation} is under way in {self.root}. Finish it, or run "
                f"`git {operation} --abort` there, then try again."
            )
        if self.refs.checked_out() != self.branch:
            branch = self.branch.removeprefix(BRANCHES)
            raise BusyError(
                f"HEAD in {self.root} is off the vault's branch. "
                f"Run `git switch {branch}` there, then try again."
            )

    @cached_property
    def person(self) -> Person:
        return identity(self.git_dir)


def _spelling_settings(git_dir: Path) -> dict[str, str]:
    """What `git init` would find out. Without it, plain git takes one file for two."""
    found = {"core.ignorecase": "true"} if (git_dir / "hEaD").exists() else {}
    if spelling.ignores_form(str(git_dir)):
        found["core.precomposeunicode"] = "true"
    return found


def identity(git_dir: Path) -> Person:
    """Who commits: git's identity where there is one, else the login."""
    found = {key: os.environ.get(f"GIT_COMMITTER_{key.upper()}") for key in ("name", "email")}
    with suppress(OSError, ValueError, pygit2.GitError):
        config = pygit2.Repository(str(git_dir)).config
        for key in found:
            if not found[key] and f"user.{key}" in config:
                found[key] = config[f"user.{key}"]
    return Person(found["name"] or login(), found["email"] or f"{login()}@localhost")


def login() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return "unknown"

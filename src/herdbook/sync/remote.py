"""The network half of a sync: look at, fetch from and push to a vault's `origin`."""

import os
import re
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from herdbook.gitcli import git
from herdbook.model.errors import AuthError, InvalidError, StorageError, UnsupportedError
from herdbook.process import Finished
from herdbook.store import files
from herdbook.store.refs import Refs
from herdbook.sync import credentials, failures
from herdbook.sync.failures import redact

__all__ = ["UPSTREAM", "Advertised", "Remote", "is_network", "redact"]

UPSTREAM = "refs/herdbook/upstream"

_HEADS = "refs/heads/"
_DEFAULT_BRANCH = "main"
_SHA1 = re.compile(r"[0-9a-f]{40}")

# Git withholds `-c` settings from the far end, even for a local path: its hooks still run.
_OVERRIDES = (
    "core.fsmonitor=false",
    "core.fsync=objects,reference",
    "core.fsyncMethod=fsync",
    "color.ui=never",
    "fetch.writeCommitGraph=false",
    "gc.auto=0",
    "maintenance.auto=false",
    "push.negotiate=false",
    "push.pushOption=",
    "remote.origin.mirror=false",
)
_FETCH = (
    "fetch",
    "--refmap=",
    "--no-tags",
    "--no-prune",
    "--no-write-fetch-head",
    "--no-recurse-submodules",
)
_PUSH = (
    "push",
    "--porcelain",
    "--no-follow-tags",
    "--no-signed",
    "--no-recurse-submodules",
)
# In place of the user's hooks. A plain push would undo a rewind made since the fetch, and with
# this check no kind of forced push is needed to notice one.
_HOOKS = "herdbook/hooks"
_MOVED = "herdbook: the branch has moved"
_PRE_PUSH = f"""#!/bin/sh
read -r _ _ _ found || exit 0
[ "${{HERDBOOK_ONTO:-$found}}" = "$found" ] || {{ echo "{_MOVED}" >&2; exit 1; }}
""".encode()
# The part of a vault's own configuration that a fresh clone needs to reach the same remote.
_TRANSPORT_KEYS = ("credential.", "http.", "protocol.", "ssh.", "core.sshcommand")
# Set outside the vault, these add to its own `origin` and cannot be overridden.
_STRAY_KEYS = ("url", "pushurl", "promisor", "partialclonefilter")
_STAND_IN = "herdbook-origin"


class Advertised(NamedTuple):
    """The branch to sync with, and its commit if it has one."""

    branch: str
    tip: str | None


def is_network(url: str) -> bool:
    """Whether `url` names another machine. As in git, a colon before any slash means it does."""
    return ":" in url.partition("/")[0] and not url.lower().startswith("file://")


class Remote:
    """The `origin` of the repository at `git_dir`, whose address is `url`.

    Methods block for at most `timeout` seconds. They raise `OfflineError`, `AuthError`,
    `RejectedError`, `StorageError` or `UnsupportedError`, and `Stopped` once `stop` is set.
    """

    def __init__(self, git_dir: Path, url: str) -> None:
        self.git_dir = git_dir.absolute()
        self.url = url
        # Read once: whatever runs between a fetch and its push gives a rival time to win.
        self._listing: str | None = None

    def probe(self, *, timeout: float, stop: threading.Event | None = None) -> Advertised:
        """Ask for the branch that the remote's HEAD names. Changes nothing."""
        with self._call(timeout, stop) as call:
            listing = call.require(call.network("ls-remote", "--symref", call.name))
            head, tips = _DEFAULT_BRANCH, {}
            for line in listing.splitlines():
                value, _, ref = line.partition("\t")
                if not value.startswith("ref: "):
                    tips[ref] = value
                elif ref == "HEAD" and value.startswith(f"ref: {_HEADS}"):
                    head = value.removeprefix(f"ref: {_HEADS}")
            if not tips:
                return Advertised(self._unborn_branch(call), None)
            if not all(map(_SHA1.fullmatch, tips.values())):
                raise failures.other_hash(self.url)
            return Advertised(head, tips.get(_HEADS + head))

    def fetch(
        self, branch: str, *, timeout: float, stop: threading.Event | None = None
    ) -> str | None:
        """Point `UPSTREAM` at the remote's `branch`. Returns its commit, or None if it is absent.

        The caller must be the only one syncing this clone: lock files are taken to be stale.
        """
        with self._call(timeout, stop) as call:
            self._clear_wreckage()
            done = call.network(*_FETCH, call.name, f"+{_HEADS}{branch}:{UPSTREAM}")
            if b"couldn't find remote ref" in done.stderr:
                return None
            # Git only warns of this, and leaves the ref where it was.
            if b"shallow roots are not allowed" in done.stderr:
                raise UnsupportedError(
                    f"{redact(self.url)} is a shallow repository. "
                    "Run `git fetch --unshallow` there, or point `origin` at a full one."
                )
            call.require(done)
            return Refs(self.git_dir).read(UPSTREAM)

    def push(
        self,
        commit: str,
        branch: str,
        *,
        onto: str | None = None,
        timeout: float,
        stop: threading.Event | None = None,
    ) -> bool:
        """Fast-forward the remote's `branch` to `commit`. False if someone else moved it first.

        With `onto`, an ancestor of `commit`, the branch must still be exactly there.
        """
        # In a refspec, an empty source deletes and a leading plus forces.
        if not _SHA1.fullmatch(commit):
            raise InvalidError(f"{commit!r} is not a commit. Give all 40 digits of its hash.")
        with self._call(timeout, stop) as call:
            self._install_hook()
            refspec = f"{commit}:{_HEADS}{branch}"
            done = call.network(*_PUSH, call.name, refspec, env={"HERDBOOK_ONTO": onto or ""})
            # Of several push URLs the first decides, being the one that is fetched from.
            status = re.search(r"^(.)\t[^\t]*\t(.*)$", _text(done.stdout), re.MULTILINE)
            if status is None and _MOVED in _text(done.stderr):
                return False
            if status is None:
                raise failures.explain(_text(done.stderr), self.url, call.secret)
            flag, summary = status.groups()
            if flag != "!":
                return True
            if failures.is_lost_race(summary, _text(done.stderr)):
                return False
            raise failures.explain_refusal(summary, _text(done.stderr), self.url, call.secret)

    @contextmanager
    def _call(self, timeout: float, stop: threading.Event | None) -> Iterator["_Call"]:
        try:
            call = _Call(self.git_dir, self.url, time.monotonic() + timeout, stop, self._listing)
            self._listing = call.listing
            yield call
        except TimeoutError:
            raise failures.timed_out(self.url) from None
        except OSError as error:
            raise StorageError(
                f"Could not sync {self.git_dir} ({error}). Check free space and permissions."
            ) from None

    def _install_hook(self) -> None:
        hook = self.git_dir / _HOOKS / "pre-push"
        if files.read_if_present(hook) != _PRE_PUSH:
            hook.parent.mkdir(parents=True, exist_ok=True)
            with files.Stage(hook.parent) as stage:
                stage.place(stage.add(_PRE_PUSH, 0o755), hook)

    def _clear_wreckage(self) -> None:
        """Remove what a killed fetch can leave, and what would make every later one fail."""
        for lock in (self.git_dir / UPSTREAM).parent.rglob("*.lock"):
            lock.unlink(missing_ok=True)
        with suppress(FileNotFoundError, NotADirectoryError):
            if not _SHA1.match(_text((self.git_dir / UPSTREAM).read_bytes())):
                (self.git_dir / UPSTREAM).unlink()

    def _unborn_branch(self, call: "_Call") -> str:
        """The branch that an empty remote's HEAD names, which git tells only to a clone."""
        # The address may hold a password, so it stays out of argv and the clone's config file.
        alias = "herdbook:origin"
        config = [
            *call.transport_config,
            (f"url.{call.address(push=False)}.insteadOf", alias),
            ("protocol.version", "2"),
            ("init.defaultBranch", _DEFAULT_BRANCH),
        ]
        env = {**_config_environment(config), "GIT_DEFAULT_HASH": "sha1"}
        with tempfile.TemporaryDirectory(prefix="herdbook-") as clone:
            call.require(call.network("clone", "--bare", "--template=", alias, clone, env=env))
            inside = f"--git-dir={clone}"
            if call.require(call.local(inside, "rev-parse", "--show-object-format")) != "sha1":
                raise failures.other_hash(self.url)
            head = _text(call.local(inside, "symbolic-ref", "HEAD").stdout).strip()
        return head.removeprefix(_HEADS) or _DEFAULT_BRANCH


class _Call:
    """The git commands behind one method of `Remote`, sharing a deadline and credentials."""

    def __init__(
        self,
        git_dir: Path,
        url: str,
        deadline: float,
        stop: threading.Event | None,
        listing: str | None,
    ) -> None:
        self._git_dir = git_dir
        self._url = url
        self._deadline = deadline
        self._stop = stop
        self.secret: str | None = None

        self.listing = listing or self.require(self.local("config", "--list", "--show-scope", "-z"))
        fields = self.listing.split("\0")
        config = {}
        self.transport_config: list[tuple[str, str]] = []
        own_origin: list[tuple[str, str]] = []
        self.name = "origin"
        for scope, entry in zip(fields[::2], fields[1::2], strict=False):
            key, has_value, value = entry.partition("\n")
            config[key] = value if has_value else "true"
            if scope == "local" and key.startswith(_TRANSPORT_KEYS):
                self.transport_config.append((key, config[key]))
            section, _, name = key.rpartition(".")
            if section == "remote.origin" and scope != "local" and name in _STRAY_KEYS:
                self.name = _STAND_IN
            elif section == "remote.origin" and name not in ("mirror", "fetch"):
                own_origin.append((f"remote.{_STAND_IN}.{name}", config[key]))
        self._env = credentials.ssh_environment(config)
        if self.name == _STAND_IN:
            self._env |= _config_environment(own_origin)

    def local(self, *args: str, env: Mapping[str, str] | None = None) -> Finished:
        return git(
            f"--git-dir={self._git_dir}",
            *args,
            # A relative address starts at the top of the work tree.
            cwd=self._git_dir.parent if self._git_dir.name == ".git" else self._git_dir,
            timeout=self._deadline - time.monotonic(),
            stop=self._stop,
            env=env,
        )

    def network(self, *args: str, env: Mapping[str, str] | None = None) -> Finished:
        """Run with git's own credentials, then with each token for as long as access is refused."""
        settings = (*_OVERRIDES, f"core.hooksPath={self._git_dir / _HOOKS}")
        command = [*(word for setting in settings for word in ("-c", setting)), *args]
        env = {**self._env, **(env or {})}
        done = self.local(*command, env=env)
        if not self._was_refused_access(done):
            return done
        address = self.address(push=args[0] == "push")
        for token in credentials.tokens(address, deadline=self._deadline, stop=self._stop):
            self.secret = token.secret
            done = self.local(*token.git_options(), *command, env=env | token.environment())
            if not self._was_refused_access(done):
                break
        return done

    def address(self, *, push: bool) -> str:
        """Where git really goes, after `insteadOf` and `pushurl`."""
        if self.name == _STAND_IN:  # `git remote` knows only the remotes in the vault's own file.
            return self.require(self.local("ls-remote", "--get-url", self.name, env=self._env))
        return self.require(self.local("remote", "get-url", *(["--push"] * push), "origin"))

    def require(self, done: Finished) -> str:
        """The output of a command that has to succeed."""
        if done.returncode != 0:
            raise failures.explain(_text(done.stderr), self._url, self.secret)
        return os.fsdecode(done.stdout).strip()

    def _was_refused_access(self, done: Finished) -> bool:
        # Any output means that we got in, whatever a server's hook then said about access.
        if done.returncode == 0 or done.stdout:
            return False
        return isinstance(failures.explain(_text(done.stderr), self._url, None), AuthError)


def _config_environment(config: Sequence[tuple[str, str]]) -> dict[str, str]:
    """Variables that add `config` after the settings which the user passes in the same way."""
    first = int(os.environ.get("GIT_CONFIG_COUNT") or 0)
    env = {"GIT_CONFIG_COUNT": str(first + len(config))}
    for number, (key, value) in enumerate(config, first):
        env[f"GIT_CONFIG_KEY_{number}"] = key
        env[f"GIT_CONFIG_VALUE_{number}"] = value
    return env


def _text(output: bytes) -> str:
    return output.decode(errors="replace")

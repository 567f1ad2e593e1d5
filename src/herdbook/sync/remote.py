"""The network half of a sync: look at, fetch from and push to a vault's `origin`."""

import os
import re
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from herdbook.git import packing
from herdbook.git.command import git, require_version
from herdbook.git.refs import BRANCHES, UPSTREAM, Refs
from herdbook.model.errors import AuthError, BusyError, InvalidError, StorageError, UnsupportedError
from herdbook.sync import credentials, failures
from herdbook.sync.failures import redact
from herdbook.system import deadline, files, flow, progress
from herdbook.system.bare import has_drive, native
from herdbook.system.process import Finished
from herdbook.system.staging import Stage

__all__ = ["UPSTREAM", "Advertised", "Remote", "is_network", "redact"]

_DEFAULT_BRANCH = "main"
_SHA1 = re.compile(r"[0-9a-f]{40}")
# Even a remote that never falls silent must not hold a sync for ever.
_LONGEST_TRANSFER_S = 6 * 3600
_LOCAL_S = 30
_COUNT = re.compile(
    rb"(Receiving objects|Resolving deltas|Writing objects): +\d+% \((\d{1,12})/(\d{1,12})\)"
)
_LEAST_SHOWN = 1000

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
# Older ones ignore `core.fsync`, and newer ones warn of what came before it.
_FSYNC_SINCE = (2, 36)
_FETCH = (
    "fetch",
    "--progress",
    "--refmap=",
    "--no-tags",
    "--no-prune",
    "--no-write-fetch-head",
    "--no-recurse-submodules",
)
_PUSH = (
    "push",
    "--porcelain",
    "--progress",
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
    is_local = url.lower().startswith("file://") or has_drive(url)
    return ":" in url.partition("/")[0] and not is_local


class Remote:
    """The `origin` of the repository at `git_dir`, whose address is `url`.

    Methods give up after `timeout` seconds of silence, or at the call's deadline. They raise
    `OfflineError`, `AuthError`, `RejectedError`, `StorageError` or `UnsupportedError`, and
    `Stopped` once `stop` is set.
    """

    def __init__(self, git_dir: Path, url: str) -> None:
        self.git_dir = git_dir.absolute()
        self.url = url
        # Read once: whatever runs between a fetch and its push gives a rival time to win.
        self._listing: str | None = None
        # Seconds spent in transfers that flowed.
        self.flowed = 0.0
        # What to say of the last lost push, should it turn out that nobody had moved the branch.
        self.obstacle: BusyError | None = None
        # All that the last probe listed.
        self.refs: set[str] = set()

    def probe(self, *, timeout: float, stop: threading.Event | None = None) -> Advertised:
        """Ask for the branch that the remote's HEAD names. Changes nothing."""
        with self._call(timeout, stop) as call:
            listing = call.require(call.network("ls-remote", "--symref", call.name))
            head, tips = _DEFAULT_BRANCH, {}
            for line in listing.splitlines():
                value, _, ref = line.partition("\t")
                if not value.startswith("ref: "):
                    tips[ref] = value
                elif ref == "HEAD" and value.startswith(f"ref: {BRANCHES}"):
                    head = value.removeprefix(f"ref: {BRANCHES}")
            self.refs = {ref for ref in tips if not ref.endswith("^{}")}
            if not tips:
                return Advertised(self._unborn_branch(call), None)
            if not all(map(_SHA1.fullmatch, tips.values())):
                raise failures.other_hash(self.url)
            return Advertised(head, tips.get(BRANCHES + head))

    def fetch(
        self, branch: str | None, *, timeout: float, stop: threading.Event | None = None
    ) -> str | None:
        """Point `UPSTREAM` at the remote's `branch`, or its HEAD. Returns None if that is absent.

        The caller must be the only one syncing this clone: lock files are taken to be stale.
        """
        with self._call(timeout, stop) as call:
            Refs(self.git_dir).clear_wreckage()
            with packing.fetching(self.git_dir):
                source = BRANCHES + branch if branch else "HEAD"
                done = call.network(*_FETCH, call.name, f"+{source}:{UPSTREAM}")
            if b"couldn't find remote ref" in done.stderr:
                return None
            # Git only warns of this, and leaves the ref where it was.
            if b"shallow roots are not allowed" in done.stderr:
                raise UnsupportedError(
                    f"{redact(self.url)} is a shallow repository. "
                    "Run `git fetch --unshallow` there, and try again."
                )
            call.require(done)
            return Refs(self.git_dir).read(UPSTREAM)

    def push(
        self,
        commit: str,
        branch: str,
        *,
        onto: str | None = None,
        replace: bool = False,
        timeout: float,
        stop: threading.Event | None = None,
    ) -> bool:
        """Fast-forward the remote's `branch` to `commit`. False if someone else moved it first.

        With `onto`, an ancestor of `commit`, the branch must still be exactly there. Only a purge
        may `replace` the history up to `onto`.
        """
        # In a refspec, an empty source deletes and a leading plus forces.
        if not _SHA1.fullmatch(commit):
            raise InvalidError(f"{commit!r} is not a commit. Give all 40 digits of its hash.")
        with self._call(timeout, stop) as call:
            self._install_hook()
            refspec = f"{commit}:{BRANCHES}{branch}"
            lease = [f"--force-with-lease={BRANCHES}{branch}:{onto}"] if replace and onto else []
            env = {"HERDBOOK_ONTO": onto or ""}
            done = call.network(*_PUSH, *lease, call.name, refspec, env=env)
        said = _text(done.stderr)
        # One for each address that was pushed to.
        statuses = re.findall(r"^(.)\t[^\t]*\t(.*)$", _text(done.stdout), re.MULTILINE)
        refusals = [summary for flag, summary in statuses if flag == "!"]
        if not statuses and _MOVED not in said:
            raise failures.explain(said, self.url, call.secret)
        if not call.detour and statuses and not refusals:
            return True
        self.obstacle = failures.blocked("\n".join([*refusals, said]), self.url, call.secret)
        # Two addresses may name one repository or two. Only the one that we fetch from can tell.
        tip = self.probe(timeout=timeout, stop=stop).tip if call.detour else onto
        if call.detour and tip != onto:
            return tip == commit
        for summary in refusals:
            if not (failures.is_lost_race(summary, said) or summary.endswith("(stale info)")):
                raise failures.explain_refusal(summary, said, self.url, call.secret)
        if call.detour and not any(map(failures.is_locked, refusals)):
            raise failures.pushes_elsewhere(call.url, call.detour, self.git_dir.parent)
        return False

    @contextmanager
    def _call(self, timeout: float, stop: threading.Event | None) -> Iterator["_Call"]:
        call = None
        try:
            call = _Call(self.git_dir, self.url, timeout, stop, self._listing)
            self._listing = call.listing
            yield call
            self.flowed += call.flowed
        except TimeoutError:
            was_flowing = call and call.transfer and call.transfer.is_flowing
            raise (failures.cut_short if was_flowing else failures.timed_out)(self.url) from None
        except OSError as error:
            raise StorageError(
                f"Could not sync {self.git_dir} ({error}). Check free space and permissions."
            ) from None

    def _install_hook(self) -> None:
        hook = self.git_dir / _HOOKS / "pre-push"
        if files.read_if_present(hook) != _PRE_PUSH or not os.access(hook, os.X_OK):
            files.make_folder(hook.parent, self.git_dir)
            with Stage(hook.parent) as stage:
                stage.place(stage.add(_PRE_PUSH, 0o755), hook)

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
            # Not bare: before git 2.33.1, a bare clone ignores what it is told.
            options = ("--no-checkout", "--progress", "--template=")
            call.require(call.network("clone", *options, alias, clone, env=env))
            inside = f"--git-dir={clone}/.git"
            if call.require(call.local(inside, "rev-parse", "--show-object-format")) != "sha1":
                raise failures.other_hash(self.url)
            head = _text(call.local(inside, "symbolic-ref", "HEAD").stdout).strip()
        return head.removeprefix(BRANCHES) or _DEFAULT_BRANCH


class _Transfer(flow.Flow):
    """Passes on git's counts, where they are large."""

    def __init__(self, patience: float) -> None:
        super().__init__(patience)
        # Counting bytes costs more than the rest of a small exchange, which is soon over.
        self._unwatched_until = time.monotonic() + min(1, deadline.left(patience) / 10)

    def next_wait(self, group: int) -> float:
        wait = self._unwatched_until - time.monotonic()
        return wait if wait > 0 else super().next_wait(group)

    def heard(self, text: bytearray) -> None:
        for job, done, total in _COUNT.findall(text):
            if int(total) >= _LEAST_SHOWN:
                progress.report(job.decode(), int(done), int(total))
        super().heard(text)


class _Call:
    """The git commands behind one method of `Remote`, sharing credentials."""

    def __init__(
        self,
        git_dir: Path,
        url: str,
        patience: float,
        stop: threading.Event | None,
        listing: str | None,
    ) -> None:
        self._git_dir = git_dir
        self._url = url
        self._patience = patience
        self._stop = stop
        self.secret: str | None = None
        self.transfer: flow.Flow | None = None
        self.flowed = 0.0
        with deadline.within(stop=stop):
            self._version = require_version()

        self.listing = listing or self.require(self.local("config", "--list", "--show-scope", "-z"))
        fields = self.listing.split("\0")
        config = {}
        self.transport_config: list[tuple[str, str]] = []
        own_origin: list[tuple[str, str]] = []
        push_aliases: list[str] = []
        self._has_strays = False
        for scope, entry in zip(fields[::2], fields[1::2], strict=False):
            key, has_value, value = entry.partition("\n")
            config[key] = value if has_value else "true"
            if scope == "local" and key.startswith(_TRANSPORT_KEYS):
                self.transport_config.append((key, config[key]))
            section, _, name = key.rpartition(".")
            if section.startswith("url.") and name == "pushinsteadof":
                push_aliases.append(value)
            if section == "remote.origin" and scope != "local" and name in _STRAY_KEYS:
                self._has_strays = True
            elif section == "remote.origin" and name not in ("mirror", "fetch"):
                own_origin.append((f"remote.{_STAND_IN}.{name}", config[key]))

        urls = [value for key, value in own_origin if key.endswith(".url")]
        # Of several, git fetches from the first.
        self.url = urls[0] if urls else url
        # The setting, if any, that sends a push to some other address than that.
        self.detour: str | None = None
        if any(key.endswith(".pushurl") for key, _ in own_origin):
            self.detour = "remote.origin.pushurl"
        elif any(address.startswith(tuple(push_aliases)) for address in urls):
            self.detour = "url.<base>.pushInsteadOf"
        elif len(urls) > 1:
            self.detour = "remote.origin.url"
        # As `origin`, git would record a push that went astray in refs/remotes/origin.
        self.name = _STAND_IN if self._has_strays or self.detour else "origin"
        self._env = credentials.ssh_environment(config)
        if self.name == _STAND_IN:
            self._env |= _config_environment(own_origin)

    def local(
        self, *args: str, env: Mapping[str, str] | None = None, watch: flow.Flow | None = None
    ) -> Finished:
        return git(
            f"--git-dir={self._git_dir}",
            *args,
            # A relative address starts at the top of the work tree.
            cwd=self._git_dir.parent if self._git_dir.name == ".git" else self._git_dir,
            timeout=deadline.left(_LONGEST_TRANSFER_S if watch else _LOCAL_S),
            stop=self._stop,
            env=env,
            watch=watch,
        )

    def _transfer(self, *args: str, env: Mapping[str, str]) -> Finished:
        self.transfer = _Transfer(self._patience)
        done = self.local(*args, env={**env, **flow.ENVIRONMENT}, watch=self.transfer)
        self.flowed += self.transfer.flowed
        self.transfer = None
        return done

    def network(self, *args: str, env: Mapping[str, str] | None = None) -> Finished:
        """Run with git's own credentials, then with each token for as long as access is refused."""
        settings = [*_OVERRIDES, f"core.hooksPath={self._git_dir / _HOOKS}"]
        if self._version < _FSYNC_SINCE:
            settings.append("core.fsyncObjectFiles=true")
        command = [*(word for setting in settings for word in ("-c", setting)), *args]
        env = {**self._env, **(env or {})}
        done = self._transfer(*command, env=env)
        if not self._was_refused_access(done):
            return done
        address = self.address(push=args[0] == "push")
        ends = time.monotonic() + deadline.left(self._patience)
        for token in credentials.tokens(address, deadline=ends, stop=self._stop):
            self.secret = token.secret
            done = self._transfer(*token.git_options(), *command, env=env | token.environment())
            if not self._was_refused_access(done):
                break
        return done

    def address(self, *, push: bool) -> str:
        """Where git really goes, after `insteadOf` and `pushurl`."""
        if self._has_strays:  # `git remote` knows only the remotes in the vault's own file.
            return self.require(self.local("ls-remote", "--get-url", self.name, env=self._env))
        return self.require(self.local("remote", "get-url", *(["--push"] * push), "origin"))

    def require(self, done: Finished) -> str:
        """The output of a command that has to succeed."""
        if done.returncode != 0:
            raise failures.explain(_text(done.stderr), self._url, self.secret)
        return native.fsdecode(done.stdout).strip()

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

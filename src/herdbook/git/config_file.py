"""Git's configuration: a repository's own, and all that holds in it."""

import os
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import pygit2

from herdbook.git.refs import held_by_git
from herdbook.model.errors import StorageError
from herdbook.system import staging
from herdbook.system.bare import native


def read(git_dir: Path, key: str) -> str | None:
    """A value from the repository's own file."""
    return _entries(git_dir / "config").get(key.lower())


def _entries(path: Path) -> dict[str, str]:
    try:
        found = pygit2.Config(str(path))
        # A key without a value means true.
        pairs = ((e.raw_name, b"true" if e.raw_value is None else e.raw_value) for e in found)
        return {native.fsdecode(key).lower(): native.fsdecode(value) for key, value in pairs}
    except (OSError, ValueError, pygit2.GitError) as error:
        raise StorageError(f"{path} cannot be read ({error}). Mend that file.") from error


def write(git_dir: Path, settings: Mapping[str, str], scratch: Path) -> None:
    """The caller holds the vault's lock."""
    wanted = {key: value for key, value in settings.items() if read(git_dir, key) != value}
    if not wanted:
        return
    if (lock := git_dir / "config.lock").exists():
        raise held_by_git(lock)
    target = (git_dir / "config").resolve()
    beside = scratch if target.parent == git_dir.resolve() else target.parent
    # On a copy, because a crash would leave git's `config.lock` behind. The copy is in a private
    # folder, as the file may hold a token and libgit2 does not keep its mode.
    private = scratch / os.urandom(8).hex()
    private.mkdir(mode=0o700)
    copy = private / "config"
    try:
        copy.write_bytes(target.read_bytes())
        config = pygit2.Config(str(copy))
        for key, value in wanted.items():
            config[key] = value
        staging.replace(target, copy.read_bytes(), beside)
    finally:
        with suppress(OSError):
            copy.unlink(missing_ok=True)
            private.rmdir()


def user_folder() -> str:
    base = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
    return f"{base}/git"


class Settings:
    """What holds in a repository, with keys in lower case. It is read again when a file changes."""

    def __init__(self, git_dir: Path) -> None:
        env = os.environ
        system = env.get("GIT_CONFIG_SYSTEM", "/etc/gitconfig")
        user = [f"{user_folder()}/config", os.path.expanduser("~/.gitconfig")]
        self._outer = [
            *([] if env.get("GIT_CONFIG_NOSYSTEM") else [system]),
            *([env["GIT_CONFIG_GLOBAL"]] if "GIT_CONFIG_GLOBAL" in env else user),
        ]
        self._own = [f"{git_dir}/config", f"{git_dir}/config.worktree"]
        self._last: tuple[object, dict[str, str], dict[str, str]] = (None, {}, {})
        self._steady_for: int | None = None

    def all(self) -> dict[str, str]:
        return self._current()[0]

    def own(self) -> dict[str, str]:
        """Only the repository's own files."""
        return self._current()[1]

    @contextmanager
    def steady(self) -> Iterator[None]:
        """Look once for the whole block, which asks many times."""
        self._current()
        self._steady_for = threading.get_ident()
        try:
            yield
        finally:
            self._steady_for = None

    def _current(self) -> tuple[dict[str, str], dict[str, str]]:
        if self._steady_for == threading.get_ident():
            return self._last[1], self._last[2]
        stamps = {path: stamp for path in (*self._outer, *self._own) if (stamp := _stamp(path))}
        if stamps != self._last[0]:
            outer: dict[str, str] = {}
            for path in filter(stamps.__contains__, self._outer):
                with suppress(StorageError):  # Git names the fault when it is next run.
                    outer |= _entries(Path(path))
            own = _entries(Path(self._own[0])) if self._own[0] in stamps else {}
            if self._own[1] in stamps and is_true(own.get("extensions.worktreeconfig")):
                own |= _entries(Path(self._own[1]))
            self._last = stamps, outer | own | _from_environment(), own
        return self._last[1], self._last[2]


def is_true(value: str | None) -> bool:
    return (value or "").lower() in ("true", "yes", "on", "1")


def _stamp(path: str) -> tuple[int, int, int] | None:
    try:
        status = native.stat(path)
    except OSError:
        return None
    return status.st_ctime_ns, status.st_size, status.st_ino


def _from_environment() -> dict[str, str]:
    count = os.environ.get("GIT_CONFIG_COUNT", "")
    pairs = (
        (os.environ.get(f"GIT_CONFIG_KEY_{n}", ""), os.environ.get(f"GIT_CONFIG_VALUE_{n}", ""))
        for n in range(min(int(count), 1000) if count.isdecimal() else 0)
    )
    return {key.lower(): value for key, value in pairs}

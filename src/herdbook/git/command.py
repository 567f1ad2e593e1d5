"""The system `git`, run unattended and aimed only at the repository that the caller names."""

import os
import re
import threading
from collections.abc import Mapping

from herdbook.model.errors import UnsupportedError
from herdbook.system import deadline
from herdbook.system.bare import native
from herdbook.system.process import Finished, Watch, run, which

# For `repack --geometric`. GIT_CONFIG_COUNT and the branch of an empty remote came in 2.31.
LEAST_VERSION = (2, 32)
_versions: dict[tuple[str, int], tuple[int, int]] = {}

# Git exports these to its hooks and drivers, and they beat the working directory.
# GIT_CONFIG_COUNT stays: it is how CI jobs supply credentials and URL rewrites.
_REPOSITORY_VARIABLES = frozenset(
    {
        "GIT_ALTERNATE_OBJECT_DIRECTORIES",
        "GIT_ATTR_SOURCE",
        "GIT_COMMON_DIR",
        "GIT_CONFIG",
        "GIT_DIR",
        "GIT_GRAFT_FILE",
        "GIT_IMPLICIT_WORK_TREE",
        "GIT_INDEX_FILE",
        "GIT_INTERNAL_SUPER_PREFIX",
        "GIT_NAMESPACE",
        "GIT_NO_REPLACE_OBJECTS",
        "GIT_OBJECT_DIRECTORY",
        "GIT_PREFIX",
        "GIT_QUARANTINE_PATH",
        "GIT_REPLACE_REF_BASE",
        "GIT_SHALLOW_FILE",
        "GIT_WORK_TREE",
    }
)
# Traces would bury the messages that callers read, and can hold credentials.
_TRACE_PREFIXES = ("GIT_TRACE", "GIT_CURL_VERBOSE")

_UNATTENDED = {
    "LC_ALL": "C",
    "LANGUAGE": "C",
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_TERMINAL_PROMPT": "0",
    # Empty rather than unset: that also silences core.askPass and SSH_ASKPASS.
    "GIT_ASKPASS": "",
    "GCM_INTERACTIVE": "0",
    "SSH_ASKPASS_REQUIRE": "never",
}


def git(
    *args: str | os.PathLike[str],
    cwd: str | os.PathLike[str],
    timeout: float = 30,
    input: bytes | None = None,
    stop: threading.Event | None = None,
    env: Mapping[str, str] | None = None,
    watch: Watch | None = None,
) -> Finished:
    """Run git, with `env` added to a cleaned environment. A failing exit status is not an error.

    Raises `UnsupportedError` if git is not installed, and otherwise what `process.run` raises.
    """
    inherited = {
        name: value
        for name, value in os.environ.items()
        if name not in _REPOSITORY_VARIABLES and not name.startswith(_TRACE_PREFIXES)
    }
    environment = {**inherited, **_UNATTENDED, **(env or {})}
    try:
        return run(
            ["git", *args],
            cwd=cwd,
            env=environment,
            timeout=timeout,
            input=input,
            stop=stop,
            watch=watch,
        )
    except (FileNotFoundError, PermissionError) as error:
        if error.filename != "git":  # The working directory is at fault.
            raise
        raise UnsupportedError(
            "git was not found on PATH. Install git, or add its folder to PATH."
        ) from None


def require_version() -> tuple[int, int]:
    """Git's version. Raises `UnsupportedError` if it is too old. Each program is asked once."""
    path = which("git") or ""
    program = (path, native.stat(path).st_ctime_ns if path else 0)
    if program not in _versions:
        said = git("version", cwd="/", timeout=deadline.left(30)).stdout
        found = re.search(rb"git version (\d+)\.(\d+)[\w.]*", said)
        if found is None:  # Whatever is wrong, the real command will say it better.
            return LEAST_VERSION
        version = int(found[1]), int(found[2])
        if version < LEAST_VERSION:
            raise UnsupportedError(
                f"Syncing needs git {LEAST_VERSION[0]}.{LEAST_VERSION[1]} or later, and {path} is "
                f"{found[0].decode()}. Install a newer git, put it first on PATH, and try again."
            )
        _versions[program] = version
    return _versions[program]

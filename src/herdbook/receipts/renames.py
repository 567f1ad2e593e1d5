"""Where missing files and folders went, by git's own detection of renames."""

import os
import shutil
import tempfile
from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from functools import partial

from herdbook import deadline
from herdbook.gitcli import git
from herdbook.store.workplace import Workplace

_COMMITS = 1000
_RENAMES = ("-M", "--diff-filter=R", "--name-status", "-z")
_TIMEOUT = 10


def follow(workplace: Workplace, paths: Collection[str]) -> dict[str, str]:
    """The new name of each path that has one."""
    now: dict[str, str] = {}
    for renames in (_uncommitted, _committed) if paths else ():
        with suppress(OSError):  # A proposal is a courtesy, so a slow history costs only that.
            fields = os.fsdecode(renames(workplace)).split("\0")
            for old, new in zip(fields[1::3], fields[2::3], strict=True):  # Newest first.
                now.setdefault(old, now.get(new, new))
    return {path: to for path in paths if (to := now.get(path) or _folder(path, now))}


def _folder(path: str, now: dict[str, str]) -> str | None:
    votes = Counter(
        new.removesuffix(tail)
        for old, new in now.items()
        if old.startswith(f"{path}/") and new.endswith(tail := old.removeprefix(path))
    )
    return votes.most_common(1)[0][0] if votes else None


def _git(
    workplace: Workplace, env: dict[str, str], *args: str, input: bytes | None = None
) -> bytes:
    timeout = deadline.left(_TIMEOUT)
    return git(*args, cwd=workplace.root, timeout=timeout, env=env, input=input).stdout


def _committed(workplace: Workplace) -> bytes:
    # A partial clone would fetch the files that it compares.
    env = {"GIT_ALLOW_PROTOCOL": ""}
    run = partial(_git, workplace, env)
    commits = run("rev-list", "--date-order", f"--max-count={_COMMITS}", "HEAD", "--")
    return run("diff-tree", "--stdin", "--no-commit-id", "-r", *_RENAMES, input=commits)


def _uncommitted(workplace: Workplace) -> bytes:
    """Git compares only files that an index lists, so new ones are added to a copy."""
    with tempfile.TemporaryDirectory(prefix="herdbook-") as folder:
        env = {
            "GIT_INDEX_FILE": shutil.copy2(workplace.git_dir / "index", folder),
            "GIT_OBJECT_DIRECTORY": folder,
            "GIT_ALTERNATE_OBJECT_DIRECTORIES": str(workplace.common_dir / "objects"),
            "GIT_ALLOW_PROTOCOL": "",
        }
        run = partial(_git, workplace, env)
        quiet = ("-c", "core.splitIndex=false", "-c", "core.hooksPath=/dev/null")
        run(*quiet, "add", "--intent-to-add", "--ignore-removal", ".")
        return run("diff-index", *_RENAMES, "HEAD", "--")

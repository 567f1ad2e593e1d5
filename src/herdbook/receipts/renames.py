"""The renames that git finds in the working tree and the latest commits."""

from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from functools import partial

from herdbook.git import copies
from herdbook.git.command import git
from herdbook.local.checkout import Checkout
from herdbook.system import deadline
from herdbook.system.bare import native

_COMMITS = 1000
_RENAMES = ("-M", "--diff-filter=R", "--name-status", "-z")
_TIMEOUT = 10


def follow(checkout: Checkout, paths: Collection[str]) -> dict[str, str]:
    """The new name of each path that has one."""
    now: dict[str, str] = {}
    for renames in (uncommitted, _committed) if paths else ():
        with suppress(OSError):  # A proposal is a courtesy, so a slow history costs only that.
            fields = native.fsdecode(renames(checkout)).split("\0")
            for old, new in zip(fields[1::3], fields[2::3], strict=True):  # Newest first.
                now.setdefault(old, now.get(new, new))
    return {path: to for path in paths if (to := now.get(path) or of_folder(path, now))}


def of_folder(path: str, now: dict[str, str]) -> str | None:
    votes = Counter(
        new.removesuffix(tail)
        for old, new in now.items()
        if old.startswith(f"{path}/") and new.endswith(tail := old.removeprefix(path))
    )
    return votes.most_common(1)[0][0] if votes else None


def _git(checkout: Checkout, env: dict[str, str], *args: str, input: bytes | None = None) -> bytes:
    timeout = deadline.left(_TIMEOUT)
    return git(*args, cwd=checkout.root, timeout=timeout, env=env, input=input).stdout


def _committed(checkout: Checkout) -> bytes:
    # A partial clone would fetch the files that it compares.
    env = {"GIT_ALLOW_PROTOCOL": ""}
    run = partial(_git, checkout, env)
    commits = run("rev-list", "--date-order", f"--max-count={_COMMITS}", "HEAD", "--")
    return run("diff-tree", "--stdin", "--no-commit-id", "-r", *_RENAMES, input=commits)


def uncommitted(checkout: Checkout) -> bytes:
    """Git compares only files that an index lists, so new ones are added to a copy."""
    with copies.of_index(checkout.git_dir, checkout.common_dir) as env:
        run = partial(_git, checkout, env | {"GIT_ALLOW_PROTOCOL": ""})
        quiet = ("-c", "core.splitIndex=false", "-c", "core.hooksPath=/dev/null")
        run(*quiet, "add", "--intent-to-add", "--ignore-removal", ".")
        return run("diff-index", *_RENAMES, "HEAD", "--")

"""Finds the user's settings, and the checkout around a folder without running git.

Hooks ask at every tool call, so this imports nothing slow. What cannot be read is passed over,
unless `strict`: a write must not go to the wrong project's vault.
"""

import os
import stat

from herdbook.system.bare import head, native, read_text
from herdbook.system.spelling import real

HOME = "~/.herdbook"
SETTINGS = f"{HOME}/config.json"


def settings_text(strict: bool = False) -> str:
    """JSON. A file that is missing or blank has no settings."""
    data = head(os.path.expanduser(SETTINGS), 1 << 20, strict)
    text = data.decode("utf-8-sig", "strict" if strict else "replace")
    return text if text.strip() else "{}"


def checkout(start: str, strict: bool = False) -> tuple[str, str] | None:
    """The root of the worktree that holds `start`, and that worktree's own git folder."""
    root = real(start)
    while True:
        git_dir = os.path.join(root, ".git")
        if _is_file(git_dir, strict):
            git_dir = _pointed_to(git_dir, "gitdir:", strict) or git_dir
        if _is_file(os.path.join(git_dir, "HEAD"), strict):
            return root, git_dir
        if root == os.path.dirname(root):
            return None
        root = os.path.dirname(root)


def common_git_dir(git_dir: str, strict: bool = False) -> str:
    """The git folder that all of a repository's worktrees share."""
    return _pointed_to(os.path.join(git_dir, "commondir"), "", strict) or git_dir


def config_file(common_dir: str) -> str:
    return os.path.join(common_dir, "config")


def main_worktree(start: str) -> str:
    """Its root; outside a repository, `start`. A bare repository has none, and stands for it."""
    root, git_dir = checkout(start) or (real(start), None)
    if git_dir and (common := _pointed_to(os.path.join(git_dir, "commondir"))):
        return os.path.dirname(common) if os.path.basename(common) == ".git" else common
    return root


def branch(start: str) -> str:
    """The branch that is checked out at `start`, or "" if there is none."""
    found = checkout(start)
    text = read_text(os.path.join(found[1], "HEAD")) if found else ""
    name = text.partition("ref: refs/heads/")[2].strip()
    return "" if name == ".invalid" else name  # What HEAD says in a reftable repository.


def _is_file(path: str, strict: bool) -> bool:
    try:
        return stat.S_ISREG(os.stat(path).st_mode)
    except (OSError, ValueError) as error:
        if strict and isinstance(error, PermissionError):
            raise
        return False


def _pointed_to(file: str, prefix: str = "", strict: bool = False) -> str | None:
    target = native.fsdecode(head(file, 8192, strict)).removeprefix(prefix).strip()
    if not target or "\0" in target:
        return None
    return real(os.path.join(os.path.dirname(file), target))

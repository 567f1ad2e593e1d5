"""The off switch of one repository. It is local, and holds for all of its worktrees.

Hooks ask at every tool call, so this imports nothing slow.
"""

import os

from herdbook.local.finder import checkout, common_git_dir


def marker(folder: str) -> str | None:
    """The file that is there while herdbook is off; None outside a repository."""
    found = checkout(folder)
    return os.path.join(common_git_dir(found[1]), "herdbook", "off") if found else None


def is_off(folder: str) -> bool:
    path = marker(folder)
    return path is not None and os.path.exists(path)

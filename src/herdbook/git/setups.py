"""The ways in which a repository can be set up: what they ask of us, and which are refused."""

import os
import re
import shlex
from collections.abc import Callable, Mapping
from pathlib import Path

from herdbook.git.command import git
from herdbook.git.config_file import Settings, is_true
from herdbook.git.objects import REPAIR
from herdbook.model.errors import StorageError, UnsupportedError
from herdbook.system import files
from herdbook.system.bare import native

_OPERATIONS = {
    "MERGE_HEAD": "merge",
    "rebase-merge": "rebase",
    "rebase-apply/applying": "am",
    "rebase-apply": "rebase",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "sequencer/todo": "cherry-pick",
}
# With any other, git itself would refuse to touch a repository that it does not understand.
_EXTENSIONS = {"objectformat": "sha1", "refstorage": "files"}
_HARMLESS = ("noop", "noop-v1", "preciousobjects", "relativeworktrees", "worktreeconfig")
_ANEW = (
    "Move its .git folder out of the vault and run `herdbook init` (with the remote's URL, if it "
    "has one): the files are kept."
)


def check_format(root: Path, settings: Settings) -> None:
    """Raise unless herdbook can read and write this repository as git would."""
    git_dir = root / ".git"
    if not git_dir.is_dir():
        raise UnsupportedError(
            f"{root} is a linked worktree or a submodule, or keeps its repository elsewhere. "
            "Use a clone of its own as the vault: `herdbook init URL --vault NEW_FOLDER`."
        )
    if not os.path.isdir(f"{git_dir}/objects"):
        raise StorageError(f"{git_dir} is no whole git repository. {REPAIR}")
    own = settings.own()
    if os.path.exists(f"{git_dir}/shallow"):
        raise UnsupportedError(
            f"{root} is a shallow clone, and merges need the whole history. "
            "Run `git fetch --unshallow` there."
        )
    version = own.get("core.repositoryformatversion", "0")
    for key, value in own.items():
        name = key.removeprefix("extensions.")
        if name == "partialclone" or (key.endswith(".promisor") and is_true(value)):
            raise UnsupportedError(
                f"{root} is a partial clone, and merges need the whole history. {_ANEW}"
            )
        if name in _EXTENSIONS and value.lower() != _EXTENSIONS[name]:
            raise UnsupportedError(
                f"The repository at {root} uses {value}, and herdbook needs {_EXTENSIONS[name]}. "
                + _ANEW
            )
        if name != key and version != "0" and name not in (*_EXTENSIONS, *_HARMLESS):
            raise UnsupportedError(f"The repository at {root} needs git's `{key}`. {_ANEW}")
    if version not in ("0", "1"):
        raise UnsupportedError(f"The repository at {root} has git's format {version}. {_ANEW}")
    elsewhere = "core.worktree" in own and not _same(git_dir / own["core.worktree"], root)
    if elsewhere or is_true(own.get("core.bare")):
        key = "core.worktree" if elsewhere else "core.bare"
        raise UnsupportedError(
            f"By `{key}`, git does not take {root} for the repository's work tree. "
            f"Run `git config --file .git/config --unset {key}` there."
        )


def _same(one: Path, other: Path) -> bool:
    return os.path.realpath(one) == os.path.realpath(other)


def check_owner(root: Path) -> None:
    """Git runs nothing that another user's repository configures, unless it was told to."""
    foreign = not (files.is_own(root) and files.is_own(root / ".git"))
    if foreign and (refusal := distrust(git("rev-parse", "--git-dir", cwd=root).stderr)):
        raise refusal


def distrust(stderr: bytes) -> UnsupportedError | None:
    """The error to give if git has refused a repository for its owner."""
    found = re.search(
        rb"(?:dubious ownership in repository at|unsafe repository) \(?'(.*)'", stderr
    )
    if found is None:
        return None
    path = native.fsdecode(found[1])
    command = shlex.join(["git", "config", "--global", "--add", "safe.directory", path])
    return UnsupportedError(
        f"{path} belongs to another user, so git refuses it. If you trust it, run `{command}`."
    )


def operation_in(git_dir: Path) -> str | None:
    """The git command that has stopped half-way, if any."""
    present = set(os.listdir(git_dir))
    for name, operation in _OPERATIONS.items():
        if name.partition("/")[0] in present and os.path.exists(f"{git_dir}/{name}"):
            todo = files.read_if_present(f"{git_dir}/{name}") if name.endswith("todo") else None
            return "revert" if todo and todo.startswith(b"revert") else operation
    return None


def shared_bits(settings: Mapping[str, str], own: int) -> int | None:
    """The permissions that `core.sharedRepository` gives a folder which would have `own`."""
    value = settings.get("core.sharedrepository", "").lower()
    if value in ("all", "world", "everybody", "2"):
        return own | 0o775
    if value == "group" or is_true(value):
        return own | 0o770
    if re.fullmatch(r"0?[0-7]{3}", value) and (mode := int(value, 8) & 0o666):
        return mode | (mode & 0o444) >> 2
    return None


def sparse_rule(git_dir: Path, settings: Mapping[str, str]) -> Callable[[str], bool] | None:
    """In a sparse checkout, a test of whether a path is left out."""
    if not is_true(settings.get("core.sparsecheckout")):
        return None
    patterns = files.read_if_present(git_dir / "info/sparse-checkout")
    if patterns is None:
        return None
    from pathspec.patterns.gitignore.basic import GitIgnoreBasicPattern

    # Unlike an ignore file, this one can bring back what lies below a folder that it left out:
    # the pattern that fits nearest to the file decides, and of several the last.
    rules = []
    for line in reversed(native.fsdecode(patterns).removeprefix("\ufeff").splitlines()):
        try:
            regex, included = GitIgnoreBasicPattern.pattern_to_regex(line)
        except ValueError:
            continue  # Git passes over it too.
        if regex is not None:
            rules.append((re.compile(regex), included))

    def is_left_out(path: str) -> bool:
        parts = path.split("/")
        steps = ["/".join(parts[:n]) + "/" for n in range(1, len(parts))] + [path]
        verdicts: dict[int, bool | None] = {}
        for regex, included in rules:
            if depths := [depth for depth, step in enumerate(steps) if regex.search(step)]:
                verdicts.setdefault(depths[0], included)
        return not (verdicts and verdicts[max(verdicts)])

    return is_left_out

"""Tell plain git to merge our files with `herdbook merge-driver`. Nothing tracked is changed."""

import os
import re
import shlex
import sys
from collections.abc import Callable
from pathlib import Path

from herdbook.git.command import git
from herdbook.model import layout
from herdbook.model.errors import UnsupportedError
from herdbook.model.text import one_line
from herdbook.system import files, staging
from herdbook.system.bare import native, slashed

# What `compile` writes from memories, beside the vault: a path, and a pattern for what follows it.
_COMPILED = (
    ("AGENTS.md", ""),
    ("CLAUDE.md", ""),
    (".cursor/rules/herdbook.mdc", ""),
    (".claude/skills/herdbook/SKILL.md", ""),
    (".claude/rules/herdbook", "/*.md"),
    (".cursor/rules/herdbook", "/*.mdc"),
    (".github/instructions/herdbook", "/*.md"),
)
_PLAIN = "git merge-file --marker-size=%L -L ours -L base -L theirs %A %O %B"


def register(git_dir: Path, scratch: Path, folder: str = "") -> None:
    """Register the driver for the vault at `folder`, a path from the top of the work tree.

    `git_dir` is the one that all worktrees share. The caller holds the vault's lock.
    """
    # A driver that cannot start would leave one side without markers, so git's own steps in.
    command = (
        f"{{python}} -c 'import herdbook.cli' 2>/dev/null || exec {_PLAIN}; "
        "exec {python} -m herdbook merge-driver -- %O %A %B %P"
    )
    places = (f"{layout.MEMORIES}/*", layout.ARCHIVE)
    patterns = [_pattern(folder, f"/{place}/*.md") for place in places]
    _install(git_dir, scratch, "herdbook", "herdbook memories", command, patterns)


def register_compiled(git_dir: Path, scratch: Path, top: Path, beside: Path) -> None:
    """Likewise for the compiled files in the folder `beside`, in the work tree at `top`."""
    # herdbook only makes the three blocks agree. The merge is git's own, with or without that.
    command = (
        "{python} -m herdbook merge-driver --compiled -- %O %A %B %P 2>/dev/null; "
        f"{_PLAIN} || exit 1"
    )
    real = ((Path(os.path.realpath(beside / name)), rest) for name, rest in _COMPILED)
    patterns = [
        _pattern(path.relative_to(top).as_posix(), rest)
        for path, rest in real
        if path.is_relative_to(top)
    ]
    _install(git_dir, scratch, "herdbook-compiled", "herdbook's blocks", command, patterns)


def _install(
    git_dir: Path, scratch: Path, driver: str, name: str, command: str, patterns: list[str]
) -> None:
    from herdbook.git import config_file  # It loads pygit2, which the running driver does without.

    known = config_file.read(git_dir, f"merge.{driver}.interpreter")
    # The first release's command took an interpreter that exists for one that has herdbook.
    is_old = (config_file.read(git_dir, f"merge.{driver}.driver") or "").startswith("test -x ")
    if is_old or not (known and os.path.exists(known)):
        # -P keeps the work tree, where git runs this, off the import path.
        python = shlex.quote(slashed(sys.executable)).replace("%", "%%") + " -P"
        settings = {
            f"merge.{driver}.name": name,
            f"merge.{driver}.driver": command.format(python=python),
            f"merge.{driver}.interpreter": sys.executable,
        }
        config_file.write(git_dir, settings, scratch)

    target = git_dir / "info" / "attributes"
    present = files.read_if_present(target) or b""
    lines = dict.fromkeys(native.fsencode(f"{pattern} merge={driver}") for pattern in patterns)
    if missing := [line for line in lines if line not in present.splitlines()]:
        # Ours go first: in this file a later line wins, and the person's own should.
        staging.replace(target, b"\n".join([*missing, present]), scratch)


def through_filter(path: str) -> tuple[Callable[[bytes], bytes], Callable[[bytes], bytes]]:
    """For the running driver, which is handed blobs: the way to a file's text, and the way back."""

    def run(*args: str, input: bytes | None = None) -> bytes:
        done = git(*options, *args, cwd=".", input=input)
        if done.returncode:
            cause = one_line(done.stderr.decode(errors="replace"), 300)
            raise UnsupportedError(f"Git's filter failed on {path} ({cause}). Mend it.")
        return done.stdout

    def stored(data: bytes, how: str) -> str:
        return run("hash-object", "-w", "--stdin", how, input=data).decode().strip()

    options: list[str] = []
    asked = git("check-attr", "-z", "filter", "--", path, cwd=".").stdout.split(b"\0")[2:3]
    if asked in ([], [b"unspecified"], [b"unset"], [b"set"]):
        return bytes, bytes
    options = ["-c", f"filter.{native.fsdecode(asked[0])}.required=true"]
    at = f"--path={path}"
    return (
        lambda blob: blob and run("cat-file", "--filters", at, stored(blob, "--no-filters")),
        lambda text: run("cat-file", "blob", stored(text, at)),
    )


def _pattern(path: str, rest: str) -> str:
    literal = re.sub(r"[\\*?\[]", r"\\\g<0>", f"/{path}".rstrip("/"))
    quoted = re.sub(r'[\\"]', r"\\\g<0>", literal).replace("\n", r"\n")
    return f'"{quoted}{rest}"'

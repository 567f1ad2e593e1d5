"""Tell plain git to merge memories with `herdbook merge-driver`. Nothing tracked is changed."""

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
from herdbook.system import files

_INTERPRETER = "merge.herdbook.interpreter"


def register(git_dir: Path, scratch: Path, folder: str = "") -> None:
    """Register the driver for the vault at `folder`, a path from the top of the work tree.

    `git_dir` is the one that all worktrees share. The caller holds the vault's lock.
    """
    from herdbook.git import config_file  # It loads pygit2, which the running driver does without.

    known = config_file.read(git_dir, _INTERPRETER)
    if not (known and os.path.exists(known)):
        config_file.write(git_dir, _settings(sys.executable), scratch)

    target = git_dir / "info" / "attributes"
    present = files.read_if_present(target) or b""
    if missing := [line for line in _attributes(folder) if line not in present.splitlines()]:
        # Ours go first: in this file a later line wins, and the person's own should.
        files.replace(target, b"\n".join([*missing, present]), scratch)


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
    options = ["-c", f"filter.{os.fsdecode(asked[0])}.required=true"]
    at = f"--path={path}"
    return (
        lambda blob: blob and run("cat-file", "--filters", at, stored(blob, "--no-filters")),
        lambda text: run("cat-file", "blob", stored(text, at)),
    )


def _settings(interpreter: str) -> dict[str, str]:
    python = shlex.quote(interpreter).replace("%", "%%")
    # A driver that cannot start would leave one side without markers, so git's own steps in.
    # -P keeps the work tree, where git runs this, off the import path.
    command = (
        f"test -x {python} || exec git merge-file -L ours -L base -L theirs %A %O %B; "
        f"exec {python} -P -m herdbook merge-driver -- %O %A %B %P"
    )
    return {
        "merge.herdbook.name": "herdbook memories",
        "merge.herdbook.driver": command,
        _INTERPRETER: interpreter,
    }


def _attributes(folder: str) -> list[bytes]:
    literal = re.sub(r"[\\*?\[]", r"\\\g<0>", f"/{folder}".rstrip("/"))
    quoted = re.sub(r'[\\"]', r"\\\g<0>", literal).replace("\n", r"\n")
    return [
        os.fsencode(f'"{quoted}/{place}/*.md" merge=herdbook')
        for place in (f"{layout.MEMORIES}/*", layout.ARCHIVE)
    ]

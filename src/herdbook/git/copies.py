"""Temporary copies of parts of the user's checkout. They borrow its objects, and change nothing."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from herdbook.git.command import git
from herdbook.model.errors import InvalidError, StorageError
from herdbook.system.bare import native


@contextmanager
def of_commit(worktree: Path, common_dir: Path, ref: str) -> Iterator[Path]:
    """The root of a repository that has `ref` checked out."""
    verify = ("rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")
    commit = git(*verify, cwd=worktree).stdout.decode().strip()
    if not commit.isalnum():
        raise InvalidError(
            f"`{ref}` is no commit here. Check the name, or fetch it: a shallow clone may lack it."
        )
    with tempfile.TemporaryDirectory(prefix="herdbook-") as folder:
        root = Path(folder).resolve()
        own = root / ".git"

        def run(*args: str) -> None:
            env = {"GIT_LFS_SKIP_SMUDGE": "1"}
            done = git("-c", "core.hooksPath=/dev/null", *args, cwd=root, env=env, timeout=600)
            if done.returncode:
                why = done.stderr.decode(errors="replace").strip()
                raise StorageError(f"The files of `{ref}` could not be checked out: {why}")

        run("init", "--template=", f"--object-format={'sha1' if len(commit) == 40 else 'sha256'}")
        (own / "objects/info/alternates").write_bytes(native.fsencode(common_dir / "objects"))
        with suppress(FileNotFoundError):
            shutil.copy(common_dir / "shallow", own)
        run("update-ref", "--no-deref", "HEAD", commit)
        run("read-tree", "--reset", "-u", commit)
        yield root


@contextmanager
def of_index(git_dir: Path, common_dir: Path) -> Iterator[dict[str, str]]:
    """The environment in which git stages to the copy."""
    with tempfile.TemporaryDirectory(prefix="herdbook-") as folder:
        yield {
            "GIT_INDEX_FILE": shutil.copy2(git_dir / "index", folder),
            "GIT_OBJECT_DIRECTORY": folder,
            "GIT_ALTERNATE_OBJECT_DIRECTORIES": str(common_dir / "objects"),
        }

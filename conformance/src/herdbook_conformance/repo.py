"""Plain git: the suite's way to set a scene, and its only judge of what was stored."""

import hashlib
import os
import subprocess
from collections.abc import Mapping
from pathlib import Path

from herdbook_conformance.verdicts import Failure, expect, expect_equal

_PERSON = ("-c", "user.name=Person", "-c", "user.email=person@example.invalid", "-c", "gc.auto=0")


def revision_of(data: bytes) -> str:
    return hashlib.sha1(b"blob %d\0%b" % (len(data), data)).hexdigest()


class Repo:
    def __init__(self, path: Path, env: Mapping[str, str]) -> None:
        self.path = path
        self._env = dict(env)

    def run(self, *args: str | Path) -> subprocess.CompletedProcess[bytes]:
        return subprocess.run(
            ["git", *_PERSON, "-C", self.path, *args],
            env=self._env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=60,
        )

    def git(self, *args: str | Path) -> str:
        """The output of a command. If it fails, the implementation left the repository unfit."""
        done = self.run(*args)
        if done.returncode:
            raise Failure(f"git {args[0]} failed: {done.stderr.decode(errors='replace'):.400}")
        return done.stdout.decode(errors="replace").removesuffix("\n")

    def head(self) -> str:
        return self.git("rev-parse", "HEAD")

    def paths(self, commit: str = "HEAD") -> list[str]:
        return [p for p in self.git("ls-tree", "-rz", "--name-only", commit).split("\0") if p]

    def show(self, path: str, commit: str = "HEAD") -> bytes | None:
        done = self.run("cat-file", "blob", f"{commit}:{path}")
        return None if done.returncode else done.stdout

    def path_of(self, id: str, commit: str = "HEAD") -> str | None:
        """Where a commit has a memory, live or forgotten."""
        places = (p for p in self.paths(commit) if p.startswith(("memories/", "_archive/")))
        return next((path for path in places if path.endswith(f"/{id}.md")), None)

    def text_of(self, id: str, commit: str = "HEAD") -> str:
        """A memory's committed file."""
        data = self.show(self.path_of(id, commit) or "?", commit)
        if data is None:
            raise Failure(f"{id} is not in {commit}")
        return data.decode(errors="replace")

    def put(self, files: Mapping[str, str | bytes | None]) -> None:
        """Edit by hand. None deletes."""
        for name, content in files.items():
            path = self.path / name
            if content is None:
                path.unlink(missing_ok=True)
            else:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content.encode() if isinstance(content, str) else content)

    def commit(self, files: Mapping[str, str | bytes | None], message: str = "By hand") -> None:
        self.put(files)
        self.git("update-index", "--add", "--remove", "--", *files)
        self.git("commit", "--quiet", "--allow-empty", "-m", message)

    def state(self) -> str:
        """The commit, and whatever differs from it: equal before and after a refusal."""
        status = ("status", "--porcelain=v2", "--branch", "--untracked-files=all")
        return self.git("--no-optional-locks", *status)

    def expect_sound_objects(self) -> None:
        """A program may pack in the background, and fsck stumbles over files that go meanwhile."""
        objects = self.path / ".git/objects"
        for tries_left in reversed(range(10)):
            before = [*os.walk(objects)]
            try:
                self.git("fsck", "--strict", "--no-dangling")
                return
            except Failure:
                if not tries_left or before == [*os.walk(objects)]:
                    raise

    def expect_whole(self) -> None:
        """Nothing about this clone needs a person's hand."""
        expect_equal(self.git("--no-optional-locks", "status", "--porcelain"), "", "git status")
        self.expect_sound_objects()
        self.git("symbolic-ref", "HEAD")
        expect_equal(self.git("rev-list", "--merges", "HEAD"), "", "merge commits")
        markers = self.run("grep", "-l", "-E", "^(<<<<<<<|>>>>>>>)", "HEAD").stdout
        expect(not markers, f"conflict markers in {markers!r}")
        git_dir = self.path / ".git"
        left = [*git_dir.glob("index.lock"), *git_dir.glob("refs/heads/**/*.lock")]
        expect(not left, f"lock files were left: {left}")

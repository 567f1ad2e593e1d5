"""Histories as plain data, and their purges by PURGE-1 to PURGE-3. Git's plumbing stores them."""

import os
import subprocess
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace

from herdbook_conformance.repo import Repo
from herdbook_conformance.world import World

_EMAIL = "person@example.invalid"


@dataclass(frozen=True)
class Commit:
    """`files` is the whole tree, `parents` are places in the history, and `times` are git's two."""

    files: dict[str, str]
    message: str
    parents: tuple[int, ...]
    times: tuple[int, int]
    author: str = "Person"
    executable: frozenset[str] = field(default_factory=frozenset)


History = list[Commit]


def extended(
    history: History,
    changes: Mapping[str, str | None],
    message: str = "By hand",
    *,
    author: str = "Person",
    parents: tuple[int, ...] | None = None,
) -> History:
    """With one more commit, by default on the last. None removes a file."""
    if parents is None:
        parents = (len(history) - 1,) if history else ()
    files = {**(history[parents[0]].files if parents else {}), **changes}
    kept = {path: text for path, text in files.items() if text is not None}
    at = 1_760_000_000 + 60 * len(history)
    return [*history, Commit(kept, f"{message}\n", parents, (at, at + 30), author)]


def respelled(history: History, change: Callable[[str], str]) -> History:
    """Twins in which files, paths, messages and authors have gone through `change`."""
    return [
        replace(
            commit,
            files={change(path): change(text) for path, text in commit.files.items()},
            message=change(commit.message),
            author=change(commit.author),
        )
        for commit in history
    ]


def without_text(history: History, marker: str, *spellings: str) -> History:
    def erase(text: str) -> str:
        for spelling in spellings:
            text = text.replace(spelling, marker)
        return text

    return respelled(history, erase)


def without_memory(history: History, id: str) -> History:
    def own(commit: Commit) -> dict[str, str]:
        names = {id, f"{id}.md"}
        return {path: text for path, text in commit.files.items() if names & {*path.split("/")}}

    twins = []
    for commit in history:
        touched = own(commit) != (own(history[commit.parents[0]]) if commit.parents else {})
        files = {path: text for path, text in commit.files.items() if path not in own(commit)}
        twins.append(replace(commit, files=files, message="gone\n" if touched else commit.message))
    return twins


def recorded(twins: History, marker: str, id: str | None = None) -> History:
    message = f"purge: erase from history\n\nPurge-Marker: {marker}"
    return extended(twins, {}, message + (f"\nPurge-Memory: {id}" if id else ""))


def _data(text: str) -> bytes:
    return b"data %d\n%b\n" % (len(text.encode()), text.encode())


def _stream(history: History) -> Iterator[bytes]:
    for at, commit in enumerate(history):
        yield f"reset refs/heads/main\ncommit refs/heads/main\nmark :{at + 1}\n".encode()
        for role, time in zip(("author", "committer"), commit.times, strict=True):
            yield f"{role} {commit.author} <{_EMAIL}> {time} +0000\n".encode()
        yield _data(commit.message)
        for nth, parent in enumerate(commit.parents):
            yield f"{'merge' if nth else 'from'} :{parent + 1}\n".encode()
        yield b"deleteall\n"
        for path, text in commit.files.items():
            mode = 755 if path in commit.executable else 644
            yield f"M {mode} inline {path}\n".encode() + _data(text)


def publish(world: World, remote: Repo, history: History) -> None:
    """Make this the remote's history. A commit that has not changed keeps its hash."""
    argv = ["git", "-C", str(remote.path), "fast-import", "--quiet", "--force"]
    stream = b"".join(_stream(history))
    subprocess.run(argv, input=stream, env=world.env, check=True, capture_output=True, timeout=60)


def drop_unreachable(remote: Repo) -> None:
    remote.git("repack", "-a", "-d", "--quiet")
    remote.git("prune", "--expire=now")


def traces(repo: Repo, word: str) -> list[str]:
    """Where a repository still has a word: in any object, or in any file or its name."""
    needle, found = word.encode(), []
    if needle in repo.run("cat-file", "--batch-all-objects", "--batch").stdout:
        found.append("git's objects")
    for path in repo.path.rglob("*"):
        data = b""
        with suppress(OSError, zlib.error):
            data = path.read_bytes() if path.is_file() else b""
            data += zlib.decompress(data)
        if needle in data or needle in os.fsencode(path.name):
            found.append(str(path.relative_to(repo.path)))
    return found

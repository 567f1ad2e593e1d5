"""Commits: read them, make them, and ask about ancestry."""

import os
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import pygit2
from pygit2.enums import SortMode

from herdbook.git.objects import DamagedError, Objects
from herdbook.model.text import one_line

AGENT_EMAIL = "agent@herdbook.invalid"
ID_TRAILER = "Memory-Id"
REQUEST_TRAILER = "Request-Id"
CONFIRM_TRAILER = "Confirm-Id"


@dataclass(frozen=True, slots=True)
class Person:
    name: str
    email: str = AGENT_EMAIL

    def signature(self) -> bytes:
        name, email = (one_line(x).translate({60: None, 62: None}) for x in (self.name, self.email))
        moment = f"{int(time.time())} {time.strftime('%z')}"
        return f"{name.strip() or 'unknown'} <{email}> {moment}".encode()


@dataclass(frozen=True, slots=True)
class Commit:
    """`author` and `committer` are raw header values, so that a replay keeps them exactly."""

    tree: str
    parents: tuple[str, ...]
    author: bytes
    committer: bytes
    message: bytes

    @property
    def author_name(self) -> str:
        return self.author.partition(b" <")[0].decode(errors="replace")

    @property
    def seconds(self) -> int:
        """When it was written, by its author's clock; 0 if that cannot be read."""
        moment = self.author.rpartition(b"> ")[2].partition(b" ")[0]
        return int(moment) if moment.isdigit() and len(moment) < 12 else 0

    def add_to(self, objects: Objects) -> str:
        head = [
            b"tree " + self.tree.encode(),
            *(b"parent " + parent.encode() for parent in self.parents),
            b"author " + self.author,
            b"committer " + self.committer,
        ]
        return objects.add("commit", b"\n".join(head) + b"\n\n" + self.message)


def read(objects: Objects, oid: str) -> Commit:
    head, _, message = objects.read(oid, "commit").partition(b"\n\n")
    pairs = [line.partition(b" ")[::2] for line in head.split(b"\n")]
    headers = dict(pairs)
    parents = tuple(value.decode() for key, value in pairs if key == b"parent")
    return Commit(
        headers[b"tree"].decode(), parents, headers[b"author"], headers[b"committer"], message
    )


def tree_of(objects: Objects, oid: str | None) -> str | None:
    # The tree is named first, and the rest need not be taken apart.
    return objects.read(oid, "commit")[5:45].decode() if oid else None


def message(
    subjects: Sequence[str], ids: Iterable[str], request: str | None = None, *, unique: bool = False
) -> bytes:
    """One change is its own subject; several are listed. Names cannot forge a trailer.

    A `unique` one makes a commit that nobody else can make, however alike their change.
    """
    lines = [one_line(subject, 200) for subject in subjects]
    if len(lines) > 1:
        lines = [f"batch: {len(lines)} changes", "", *(f"- {line}" for line in lines)]
    trailers = [f"{ID_TRAILER}: {id}" for id in dict.fromkeys(ids)]
    trailers += [f"{REQUEST_TRAILER}: {request}"] if request else []
    trailers += [f"{CONFIRM_TRAILER}: {os.urandom(16).hex()}"] if unique else []
    return "\n".join([*lines, *([""] if trailers else []), *trailers, ""]).encode()


class Graph:
    """Ancestry of the commits on disk."""

    def __init__(self, objects: Objects) -> None:
        self._objects = objects
        self._opened: pygit2.Repository | None = None

    @property
    def _repository(self) -> pygit2.Repository:
        if (opened := self._opened) is None:
            # With no path, libgit2 reads no configuration, so the user's cannot get in the way.
            opened = pygit2.Repository()
            opened.set_odb(self._objects.odb)
            self._opened = opened
        return opened

    def close(self) -> None:
        self._opened = None

    def fork_point(self, one: str | None, other: str | None) -> str | None:
        if one is None or other is None or one == other:
            return one and other
        with _damage(one):
            found = self._repository.merge_base(one, other)
        return str(found) if found else None

    def contains(self, tip: str | None, commit: str | None) -> bool:
        return commit is None or self.fork_point(tip, commit) == commit

    def only_in(self, tip: str | None, *others: str | None) -> list[str]:
        """The commits that `tip` has and `others` lack, children before their parents."""
        if tip is None or tip in others:
            return []
        with _damage(tip):
            walk = self._repository.walk(tip, SortMode.TOPOLOGICAL)
            for other in filter(None, others):
                walk.hide(other)
            return [str(commit.id) for commit in walk]


@contextmanager
def _damage(oid: str) -> Iterator[None]:
    try:
        yield
    except (KeyError, ValueError, OSError, pygit2.GitError) as error:
        raise DamagedError(f"{oid}, or one before it,") from error

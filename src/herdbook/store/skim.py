"""Go through a long history without reading its commits again.

One commit in 256, known by its hash, starts a stretch. A line for each commit of a stretch is kept
in local state under that hash, which names all that lies before it, so none goes out of date.
"""

import zlib
from collections.abc import Iterator
from contextlib import suppress

import msgspec

from herdbook.git import commits
from herdbook.git.commits import Commit
from herdbook.git.repository import Repository
from herdbook.store import log
from herdbook.system import files

_FOLDER = "skimmed"
_STARTS = "00"
# A merge's stretch has all that lies before it, so only the latest is kept.
_MERGE = "merge"


class Line(msgspec.Struct, array_like=True, gc=False):
    """`ids` are those of its trailers."""

    oid: str
    seconds: int
    author: str
    committer: str
    ids: tuple[str, ...]


class _Stretch(msgspec.Struct, array_like=True):
    lines: list[Line]
    before: str | None


_stretches = msgspec.msgpack.Decoder(_Stretch)


def lines(repository: Repository, tip: str | None) -> Iterator[Line]:
    """In the order of `log.walk`."""
    unsaved: list[Line] = []
    while tip:
        commit = commits.read(repository.objects, tip)
        is_merge = len(commit.parents) > 1
        if is_merge or tip.startswith(_STARTS):
            _save(repository, unsaved, tip)
            unsaved = []
            if known := _load(repository, _MERGE if is_merge else tip, tip):
                yield from known.lines
                tip = known.before
                continue
        if is_merge:
            for oid, one in log.walk(repository, tip):
                unsaved.append(_line(oid, one))
                yield unsaved[-1]
            _write(repository, _MERGE, _Stretch(unsaved, None))
            return
        unsaved.append(_line(tip, commit))
        yield unsaved[-1]
        tip = next(iter(commit.parents), None)
    _save(repository, unsaved, None)


def _line(oid: str, commit: Commit) -> Line:
    committer = commit.committer.partition(b" <")[0].decode(errors="replace")
    return Line(oid, commit.seconds, commit.author_name, committer, tuple(log.named_in(commit)))


def _save(repository: Repository, found: list[Line], before: str | None) -> None:
    if found and found[0].oid.startswith(_STARTS):
        _write(repository, found[0].oid, _Stretch(found, before))


def _write(repository: Repository, name: str, stretch: _Stretch) -> None:
    data = msgspec.msgpack.encode(stretch)
    # Not the first local state, which is made for all who share the repository.
    with suppress(OSError):
        if repository.scratch.is_dir():
            files.write_hint(repository.state / _FOLDER / name, _sum(data) + data, repository.state)


def _load(repository: Repository, name: str, start: str) -> _Stretch | None:
    with suppress(OSError, ValueError, IndexError):
        data = files.read_if_present(repository.state / _FOLDER / name) or b""
        if data[:4] == _sum(data[4:]):
            found = _stretches.decode(data[4:])
            return found if found.lines[0].oid == start else None
    return None


def _sum(data: bytes) -> bytes:
    return zlib.crc32(data).to_bytes(4)

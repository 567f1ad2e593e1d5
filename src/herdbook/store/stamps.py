"""The stamps that committed files had when they were last seen to be as committed."""

import zlib
from contextlib import suppress
from pathlib import Path

import msgspec

from herdbook.git import trees
from herdbook.git.filters import Converter
from herdbook.git.objects import DamagedError
from herdbook.git.trees import Entry
from herdbook.store.worktree import UNSETTLED
from herdbook.system.staging import Stage

# Reading fewer files again costs a new process less than saving costs this one.
_WORTH_SAVING = 500


class Seen(msgspec.Struct, array_like=True):
    """Each path of `tree`, with `UNSETTLED` where nothing is known."""

    tree: str | None = None
    is_plain: bool = True
    stamps: dict[str, int] = {}


class Stamps:
    """They outlive the process, unless filters have a say. Losing them costs one slow look."""

    def __init__(self, state: Path) -> None:
        self._path = state / "stamps"
        self._seen: Seen | None = None
        self._unsaved = 0

    def under(self, converter: Converter, tree: str | None) -> tuple[Seen, dict[str, Entry]]:
        """What still holds for `tree`, and the entries that are new since the last look."""
        was, is_plain = self._seen or self._load(), converter.is_plain(tree)
        try:
            was = was if was.is_plain == is_plain else Seen()
            changes = trees.diff(converter.objects, was.tree, tree)
        except DamagedError:  # A tree that a replay left behind may have been pruned.
            was, changes = Seen(), trees.diff(converter.objects, None, tree)
        new = {path: now for path, (_, now) in changes.items() if now}
        stamps = was.stamps | dict.fromkeys(new, UNSETTLED)
        for path in changes.keys() - new.keys():
            stamps.pop(path, None)
        return Seen(tree, is_plain, stamps), new

    def keep(self, seen: Seen, learned: int) -> None:
        self._seen = seen
        self._unsaved += learned
        if seen.is_plain and self._unsaved >= _WORTH_SAVING:
            self._unsaved = 0
            with suppress(OSError, UnicodeError), Stage(self._path.parent / "tmp") as stage:
                data = msgspec.msgpack.encode(seen)
                stage.place(stage.add([_checksum(data), data], hint=True), self._path)

    def _load(self) -> Seen:
        with suppress(OSError, ValueError):
            data = self._path.read_bytes()
            if data[:4] == _checksum(data[4:]):
                return msgspec.msgpack.decode(data[4:], type=Seen)
        return Seen()


def _checksum(data: bytes) -> bytes:
    return zlib.crc32(data).to_bytes(4)

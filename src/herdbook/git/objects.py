"""Git objects. libgit2 reads them; we write them, as it would hold the GIL while it flushed."""

from collections.abc import Sequence
from pathlib import Path

import pygit2

from herdbook.git import hashing, pack_file, pruning
from herdbook.model.errors import StorageError
from herdbook.system.files import unlink
from herdbook.system.staging import Stage

_KINDS = {1: "commit", 2: "tree", 3: "blob", 4: "tag"}
_MOST_LOOSE = 24

REPAIR = (
    "Move the .git folder out of the vault and run `herdbook init` (with the remote's URL, if it "
    "has one): the history comes back from there, and what your files add to it is kept."
)


class DamagedError(StorageError):
    """An object that the history needs is missing or cannot be read."""

    def __init__(self, oid: str) -> None:
        super().__init__(
            f"The git object {oid} is missing or damaged. The memory files are not affected. "
            + REPAIR,
            object=oid,
        )


class _Disk:
    """What libgit2 has open of a repository's objects. All drafts share it."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._odb: pygit2.Odb | None = pygit2.Odb(str(folder))

    def odb(self) -> pygit2.Odb:
        if (odb := self._odb) is None:
            odb = self._odb = pygit2.Odb(str(self._folder))
        return odb

    def close(self) -> None:
        self._odb = None


class Objects:
    """A repository's objects, and new ones that are in memory until `write`."""

    def __init__(self, folder: Path, disk: _Disk | None = None) -> None:
        self._folder = folder
        self._disk = disk or _Disk(folder)
        self._pending: dict[str, tuple[str, Sequence[bytes]]] = {}
        self._successors: dict[str, str] = {}
        self._written: set[str] = set()
        self._kept_packs: list[Path] = []
        self.pending_bytes = 0
        self.spares = pruning.Spares(folder, self._disk.odb)

    @property
    def odb(self) -> pygit2.Odb:
        return self._disk.odb()

    def close(self) -> None:
        """Let go of the packs, for every draft. The next read opens those that are there then."""
        self._disk.close()

    def draft(self) -> "Objects":
        """A view with new objects of its own, for one thread."""
        return Objects(self._folder, self._disk)

    def find(self, oid: str, kind: str) -> bytes | None:
        if oid in self._pending:
            found, parts = self._pending[oid]
            data = b"".join(parts)
        else:
            try:
                number, data = self.odb.read(oid)
            except (KeyError, ValueError, OSError, pygit2.GitError):
                return self.find(oid, kind) if self.spares.put_back(oid) else None
            found = _KINDS[number]
        return data if found == kind else None

    def read(self, oid: str, kind: str) -> bytes:
        data = self.find(oid, kind)
        if data is None:
            raise DamagedError(oid)
        return data

    def commit_starting(self, prefix: str) -> str | None:
        """The one commit whose hash starts so."""
        try:
            number, data = self.odb.read(prefix) if len(prefix) >= 7 else (0, b"")
        except (KeyError, ValueError, OSError, pygit2.GitError):
            return None
        is_commit = _KINDS.get(number) == "commit"
        return _id_of("commit", [data]) if is_commit else None

    def add(self, kind: str, data: bytes | Sequence[bytes], *, after: str | None = None) -> str:
        """`data` may come in parts. `after` is the object of which this is the next version."""
        parts = [data] if isinstance(data, bytes) else data
        oid = _id_of(kind, parts)
        if oid not in self._written and oid not in self._pending:
            if after in self._pending:
                self._successors[after] = oid
            self._pending[oid] = (kind, parts)
            self.pending_bytes += sum(map(len, parts))
        return oid

    def write(self, stage: Stage, *, may_pack: bool = False) -> None:
        """Put the new objects on disk. They are durable after `stage.flush_names`.

        Whoever says `may_pack` is sure to call `release`.
        """
        for oid in self._written:  # Nothing has named them since, so git may have pruned them.
            self.spares.put_back(oid)
        many = len(self._pending) > _MOST_LOOSE and self.pending_bytes < pack_file.MOST_BYTES
        if (many and may_pack) or (self._pending and pruning.is_collecting(self._folder.parent)):
            kept = pack_file.write(stage, self._folder, self._pending, self._successors)
            self._kept_packs.append(kept)
        else:
            self._write_loose(stage)
        self._written.update(self._pending)
        self._pending, self._successors, self.pending_bytes = {}, {}, 0

    def release(self) -> None:
        """A branch names what was written, so git may repack it."""
        while self._kept_packs:
            unlink(self._kept_packs.pop(), missing_ok=True)

    def _write_loose(self, stage: Stage) -> None:
        staged = {
            oid: stage.add(pack_file.deflate([header(kind, parts), *parts], kind), 0o444)
            for oid, (kind, parts) in self._pending.items()
        }
        for oid, path in staged.items():
            self.spares.keep(oid, path)
            stage.place(path, f"{self._folder}/{oid[:2]}/{oid[2:]}")


def header(kind: str, parts: Sequence[bytes]) -> bytes:
    return b"%b %d\0" % (kind.encode(), sum(map(len, parts)))


def _id_of(kind: str, parts: Sequence[bytes]) -> str:
    return hashing.sha1([header(kind, parts), *parts]).hex()

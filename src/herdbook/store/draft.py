"""Changes that are being put together under the lock."""

from collections.abc import Callable
from contextlib import suppress

from herdbook.model import layout
from herdbook.model.errors import InvalidError
from herdbook.model.fields import Version
from herdbook.store.requests import Record
from herdbook.store.worktree import ClosedFolderError, WorkTree


class NotYet(Exception):
    """A change has to see the drafts before it published, and so cannot go out with them."""


class Draft:
    """Reads see the disk, then the drafts that go out before this one, then its own changes."""

    def __init__(
        self,
        tree: WorkTree,
        author: str,
        *,
        allow_secrets: bool = False,
        after: "Draft | None" = None,
    ) -> None:
        self.author = author
        self.allow_secrets = allow_secrets
        self.files: dict[str, bytes | None] = {}
        self.seen: dict[str, bytes | None] = {}
        self.subjects: list[str] = []
        self.ids: list[str] = []
        # The ids of new memories, by fingerprint.
        self.created: dict[str, str] = dict(after.created) if after else {}
        self.earlier: dict[str, bytes | None] = after.earlier | after.files if after else {}
        self.changed: dict[str, tuple[Version | None, Version | None]] = {}  # By id.
        self.request: Record | None = None
        self.once_published: list[Callable[[], None]] = []  # These run under the lock.
        self._tree = tree
        self._assumed: dict[str, bytes | None] = {}

    def trial(self) -> "Draft":
        """A draft that sees what this one does, and is not published."""
        trial = Draft(self._tree, self.author, allow_secrets=self.allow_secrets, after=self)
        trial.request, trial.once_published = self.request, self.once_published
        return trial

    def assume(self, id: str, version: Version | None) -> None:
        """In a trial, take this for the memory's file."""
        self._assumed |= dict.fromkeys(layout.paths_of(id))
        self._assumed |= {version.path: version.data} if version else {}

    def assumes(self, id: str) -> bool:
        return layout.archive_path(id) in self._assumed

    def adopt(self, trial: "Draft") -> None:
        for path, data in trial.files.items():
            self.put(path, data)
        self.changed |= trial.changed
        self.subjects += trial.subjects
        self.ids += trial.ids

    @property
    def trailer(self) -> str | None:
        return self.request.trailer if self.request else None

    @property
    def changes_files(self) -> bool:
        return any(data != self.seen[path] for path, data in self.files.items())

    def read(self, path: str) -> bytes | None:
        if path in self._assumed:
            self.seen[path] = self._assumed[path]
        elif path in self.earlier:
            self.seen[path] = self.earlier[path]
        elif path not in self.seen:
            self.seen[path] = self._tree.read(path, any_size=True)
        return self.files.get(path, self.seen[path])

    def needs_published(self, id: str) -> None:
        """For a step that looks at a memory's history or records, which know of no draft."""
        if not self.earlier.keys().isdisjoint(layout.paths_of(id)):
            raise NotYet

    def find(self, id: str) -> Version | None:
        """A folder that is closed costs only the memories in it."""
        found = []
        for path in layout.paths_of(id):
            with suppress(ClosedFolderError):
                found.append((path, self.read(path)))
        return next((Version(path, data) for path, data in found if data is not None), None)

    def put(self, path: str, data: bytes | None) -> None:
        """Set a file, or remove it with None."""
        if cause := self._tree.misfit(path):
            raise InvalidError(f"{path} cannot be written: {cause}.", path=path)
        if not self._tree.is_reachable(path):
            raise InvalidError(
                f"{path} cannot be written: one of its folders is a symlink or a file. "
                "Put a real folder there.",
                path=path,
            )
        self.read(path)
        self.files[path] = data

    def replace(self, old: Version | None, new: Version | None) -> None:
        if old:
            self.put(old.path, None)
        if new:
            self.put(new.path, new.data)
        if (either := new or old) and (id := layout.id_at(either.path)):
            self.changed[id] = self.changed.get(id, (old,))[0], new

    def discard(self) -> None:
        self.files.clear()
        self.changed.clear()

    def describe(self, subject: str, id: str | None) -> None:
        self.subjects.append(subject)
        self.ids += [id] if id else []

"""What every kind of vault offers: its files, a lock, and a way to change them all at once."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from herdbook.model import layout
from herdbook.model.config import Config, load_config
from herdbook.model.errors import BusyError, StorageError
from herdbook.model.fields import Version
from herdbook.model.memory import revision_of
from herdbook.store import files, screening
from herdbook.store.draft import Draft
from herdbook.store.lock import Lock
from herdbook.store.refs import GitBusyError
from herdbook.store.worktree import WorkTree

T = TypeVar("T")

LOCK_WAIT_S = 30.0
READ_WAIT_S = 5.0
GIT_WAIT_S = 3.0


class Store(ABC):
    """All methods block, and are safe to call from any thread."""

    label: str

    def __init__(self, root: Path, state: Path) -> None:
        self.root = root
        self.state = state
        self.scratch = state / "tmp"
        self.tree = WorkTree(root)
        self.flushers = files.Flushers()
        self._lock = Lock(
            state / "lock",
            f"Another process has held the vault at {root} for too long. Try again; if this "
            "lasts, look for a herdbook process that is suspended.",
        )
        self._config: tuple[bytes | None, Config] = (None, Config())

    @abstractmethod
    def head(self) -> str | None:
        """A token that changes with every change that an agent makes."""

    @abstractmethod
    def changed_between(self, old: str | None, new: str | None) -> set[str] | None:
        """The paths that differ between two heads; None if that cannot be told."""

    @property
    @abstractmethod
    def unfinished(self) -> bool:
        """Whether a change is under way, or was interrupted."""

    @property
    @abstractmethod
    def person(self) -> str:
        """The author of a change for which no agent signs."""

    @abstractmethod
    def _recover(self) -> None: ...

    @abstractmethod
    def _check_writable(self) -> None: ...

    @abstractmethod
    def _commit(self, draft: Draft) -> None: ...

    @abstractmethod
    def _stored(self, revision: str) -> bytes | None: ...

    @abstractmethod
    def _is_stored(self, revision: str) -> bool: ...

    def config(self) -> Config:
        for path in (layout.CONFIG, layout.ELEFANTE_CONFIG):
            if (data := self.tree.read(path)) is not None:
                if data != self._config[0]:
                    self._config = (data, load_config(path, data))
                return self._config[1]
        return Config()

    @contextmanager
    def locked(self, timeout: float = LOCK_WAIT_S) -> Iterator[None]:
        if self._lock.is_mine:
            yield
            return
        if not self.scratch.is_dir():
            self.scratch.mkdir(parents=True, exist_ok=True)
        with self._lock.held(timeout):
            self._recover()
            yield

    @contextmanager
    def quiet(self) -> Iterator[None]:
        """For a reader: keep writers out if that is possible, and read anyway if not."""
        with ExitStack() as stack:
            with suppress(OSError, BusyError, StorageError):
                stack.enter_context(self.locked(READ_WAIT_S))
            yield

    def exclusively(self, step: Callable[[], T]) -> T:
        """Run `step` under the lock, and again while plain git is briefly in its way."""
        deadline = None
        while True:
            try:
                with self.locked():
                    self.config()
                    self._check_writable()
                    return step()
            except GitBusyError as error:
                deadline = deadline or time.monotonic() + GIT_WAIT_S
                if time.monotonic() > deadline:
                    raise BusyError(error.message) from None
                # The wait is outside our lock, so that waiting writers do not add up.
                time.sleep(0.02)

    def change(
        self, author: str | None, build: Callable[[Draft], T], *, allow_secrets: bool = False
    ) -> T:
        """Publish all that `build` puts in a draft, or nothing if it raises."""

        def step() -> T:
            draft = Draft(self.tree, author or self.person, allow_secrets=allow_secrets)
            result = build(draft)
            if not allow_secrets:
                screening.check_draft(draft)
            self._commit(draft)
            return result

        return self.exclusively(step)

    def find(self, id: str) -> Version | None:
        """A memory's current version, which is its file on disk."""
        found = None if self.unfinished else self.tree.find(id)
        if found is None:
            # It may be on its way from one folder to another.
            with self.quiet():
                found = self.tree.find(id)
        return found

    def blob(self, revision: str) -> bytes | None:
        """Any version that was committed or shown."""
        if not layout.REVISION.fullmatch(revision):
            return None
        data = self._stored(revision)
        if data is None:
            data = files.read_if_present(self.state / "shown" / revision)
        return data if data is not None and revision_of(data) == revision else None

    def keep(self, version: Version) -> None:
        """Keep a version that is about to be shown, so that it can serve as a base."""
        target = self.state / "shown" / version.revision
        if not self._is_stored(target.name) and not target.exists():
            # Without it, an update from this version is a conflict and nothing worse.
            with suppress(OSError):
                target.parent.mkdir(parents=True, exist_ok=True)
                target.write_bytes(version.data)

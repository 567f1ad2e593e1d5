"""What every kind of vault offers: its files, a lock, and a way to change them all at once."""

import os
import stat
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from herdbook.git.refs import GitBusyError
from herdbook.model import layout, times
from herdbook.model.config import Config, load_config
from herdbook.model.errors import BusyError, InvalidError, StorageError
from herdbook.model.fields import Version
from herdbook.model.memory import revision_of
from herdbook.model.results import Problem
from herdbook.store import secret_screen
from herdbook.store.draft import Draft
from herdbook.store.lineage import Lineage
from herdbook.store.requests import Requests
from herdbook.store.worktree import WorkTree
from herdbook.system import deadline, files, flushing, log, progress
from herdbook.system.lock import Lock

T = TypeVar("T")

READ_WAIT_S = 5.0
GIT_WAIT_S = 3.0


class Unready(Exception):
    """Raised under the lock for slow `work`, which is done without it before the next try."""

    def __init__(self, work: Callable[[], object]) -> None:
        self.work = work


class GoneError(StorageError):
    """A vault is no longer where it was."""


def gone(root: Path) -> GoneError:
    return GoneError(
        f"The vault at {root} is gone, or its .git folder is. If it was moved or its disk is not "
        "mounted, put it back or name its new place. To start anew there, run `herdbook init`, "
        "with the remote's URL if it has one.",
        path=str(root),
    )


class Store(ABC):
    """All methods block, and are safe to call from any thread.

    `notices` are for the next reply, whoever gets it.
    """

    label: str

    def __init__(self, root: Path, git_dir: Path, state: Path) -> None:
        self.root = root
        self.git_dir = git_dir
        self.state = state
        self.scratch = state / "tmp"
        self.tree = WorkTree(root)
        self.requests = Requests(state, self.scratch)
        self.lineage = Lineage(state / "shown" / "whose", git_dir)
        self.flushers = flushing.Flushers()
        # Whoever keeps files of the local state open sets this. Windows removes no open file.
        self.close_caches: Callable[[], None] = lambda: None
        self.notices: list[str] = []
        self._lock = Lock(
            state / "lock",
            f"Another process has held the vault at {root} for too long. Try again; if this "
            "lasts, look for a herdbook process that is suspended.",
        )
        self._config: tuple[bytes | None, Config, list[Problem]] = (None, Config(), [])
        self._prepared = threading.local()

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

    @abstractmethod
    def _shared_bits(self, own: int) -> int | None:
        """The permissions for a folder of local state, where several users share the vault."""

    def _config_file(self, path: str) -> bytes | None:
        return self.tree.read(path)

    def config(self) -> Config:
        """A setting that cannot be read has its default. Only a newer format is an error."""
        return self._read_config()[0]

    def config_faults(self) -> list[Problem]:
        return self._read_config()[1]

    def _read_config(self) -> tuple[Config, list[Problem]]:
        for path in (layout.CONFIG, layout.ELEFANTE_CONFIG):
            try:
                data = self._config_file(path)
            except InvalidError as error:
                return Config(), [Problem(path=path, message=f"{error.message} The defaults hold.")]
            if data is not None:
                if data != (known := self._config)[0]:
                    config, faults = load_config(path, data)
                    problems = [Problem(path=path, message=fault) for fault in faults]
                    known = self._config = (data, config, problems)
                return known[1], known[2]
        return Config(), []

    def snapshot(self) -> dict[str, bytes | InvalidError]:
        """Every memory's file, with no change seen in part, though most are read with no lock."""

        def read(paths: Iterable[str]) -> None:
            for path in progress.over("Reading", paths):
                try:
                    found[path] = self.tree.read(path)
                except InvalidError as error:
                    found[path] = error

        found: dict[str, bytes | InvalidError | None] = {}
        with self.quiet():
            before = self.head()
        read(path for path, _ in self.tree.scan_memories())
        with self.quiet():
            changed = set() if before == (now := self.head()) else self.changed_between(before, now)
            if changed is None:
                found.clear()
                read(path for path, _ in self.tree.scan_memories())
            read(filter(layout.id_at, changed or ()))
        return {path: found[path] or b"" for path in sorted(found) if found[path] is not None}

    def take_notices(self) -> list[str]:
        taken, self.notices = self.notices, []
        return taken

    def make_state(self) -> None:
        """Make the folders of local state, for all who share the repository."""
        try:
            status = os.stat(self.scratch)
        except (FileNotFoundError, NotADirectoryError):
            status = None
        if status and not stat.S_ISDIR(status.st_mode):
            files.unlink(self.scratch)
            status = None
        if status is None:
            if not self.git_dir.is_dir():
                raise gone(self.root)
            files.make_folder(self.scratch, self.git_dir)
            status = os.stat(self.scratch)
        bits = self._shared_bits(status.st_mode & 0o777)
        if bits is not None and not files.is_shared(status.st_mode, bits):
            files.share(self.git_dir / self.state.relative_to(self.git_dir).parts[0], bits)

    @contextmanager
    def locked(self, timeout: float = deadline.CALL_S) -> Iterator[None]:
        if self._lock.is_mine:
            yield
            return
        self.make_state()
        with self._lock.held(timeout):
            self._recover()
            yield

    @contextmanager
    def quiet(self) -> Iterator[None]:
        """For a reader: keep writers out if that is possible, and read anyway if not."""
        with ExitStack() as stack:
            with suppress(OSError, BusyError, StorageError):
                stack.enter_context(self.locked(max(0, READ_WAIT_S - deadline.age())))
            yield

    def exclusively(self, step: Callable[[], T]) -> T:
        """Run `step` under the lock, and again while plain git is briefly in its way."""
        ends = None
        self._prepared.kinds = set()
        while True:
            try:
                with self.locked():
                    return self._attempt(step)
            except Unready as unready:
                with deadline.suspended():
                    unready.work()
            except GitBusyError as error:
                ends = ends or time.monotonic() + deadline.left(GIT_WAIT_S)
                if time.monotonic() > ends:
                    raise BusyError(error.message) from None
                # The wait is outside our lock, so that waiting writers do not add up.
                deadline.pause(0.02)
                log.spent(retries=1, lock_wait=0.02)

    def _attempt(self, step: Callable[[], T]) -> T:
        deadline.check()
        self.config()
        self._check_writable()
        return step()

    def may_prepare(self, kind: str) -> bool:
        """True once for each kind of work in a change, so that `Unready` cannot go on for ever."""
        first = kind not in self._prepared.kinds
        self._prepared.kinds.add(kind)
        return first

    def change(
        self, author: str | None, build: Callable[[Draft], T], *, allow_secrets: bool = False
    ) -> T:
        """Publish all that `build` puts in a draft, or nothing if it raises."""

        def step() -> T:
            draft, result = self.drafted(author, build, allow_secrets)
            self._commit(draft)
            self.published(draft)
            return result

        log.note(vault=self.root)
        with times.one_moment():
            return self.exclusively(step)

    def drafted(
        self,
        author: str | None,
        build: Callable[[Draft], T],
        allow_secrets: bool,
        after: Draft | None = None,
    ) -> tuple[Draft, T]:
        """Under the lock: a draft that is fit to publish, and what `build` returned."""
        draft = Draft(self.tree, author or self.person, allow_secrets=allow_secrets, after=after)
        log.note(author=draft.author)
        result = build(draft)
        if not allow_secrets:
            secret_screen.check_draft(draft)
        deadline.check()
        return draft, result

    def published(self, draft: Draft) -> None:
        """Keep what is to be known of a draft once it has been decided."""
        log.note(draft.changed)
        self.lineage.note(version for sides in draft.changed.values() for version in sides)
        if draft.request and draft.request.answer:
            # A change is its own record. Without one, a failure here fails the call.
            with suppress(*[OSError] * draft.changes_files):
                self.requests.save(draft.request)
        for note in draft.once_published:
            note()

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
            with suppress(OSError):
                data = files.read_if_present(self.state / "shown" / revision)
        return data if data is not None and revision_of(data) == revision else None

    def place_of(self, id: str, revision: str) -> str | None:
        """Where a memory had a version that does not name it; None if it never had."""
        return self.lineage.known(id).get(revision)

    def was_shown_unnoted(self, revision: str) -> bool:
        """The first release kept what it showed, but not as which memory."""
        return (self.state / "shown" / revision).exists() and not self.lineage.has(revision)

    def keep(self, version: Version) -> None:
        """Keep a version that is about to be shown, so that it can serve as a base."""
        self.lineage.note([version])
        if not self._is_stored(version.revision):
            target = self.state / "shown" / version.revision
            # Without it, an update from this version is a conflict and nothing worse.
            with suppress(OSError):
                if files.read_if_present(target) != version.data:
                    files.write_hint(target, version.data, self.git_dir)

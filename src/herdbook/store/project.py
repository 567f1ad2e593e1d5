"""A vault inside a code repository. Its files ride in the team's commits; we make none."""

import hashlib
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import msgspec

from herdbook.git import config_file, merge_driver, setups
from herdbook.git.repository import identity
from herdbook.local.checkout import FOLDER, Checkout
from herdbook.model import layout
from herdbook.model.config import DEFAULT_CONFIG
from herdbook.model.errors import HerdbookError, InvalidError, StorageError
from herdbook.model.memory import revision_of
from herdbook.store.base import Store, gone
from herdbook.store.draft import Draft
from herdbook.store.file_updater import FileUpdater
from herdbook.system import files, flushing
from herdbook.system.bare import is_link, native
from herdbook.system.staging import Stage

_Moves = dict[str, tuple[str | None, str | None]]

_PRETTIER = b"# Keeps Prettier from rewriting the memories' words.\nrequirePragma: true\n"


def keep_prettier_out(root: Path) -> None:
    """Prettier obeys the settings nearest to a file, so none of the team's has to change."""
    with suppress(OSError):
        if not any(root.glob(".prettierrc*")):
            with (root / ".prettierrc").open("xb") as file:
                file.write(_PRETTIER)


class ProjectStore(Store):
    """Placing the intent is what decides a change, and the next lock holder finishes it."""

    label = "project"

    def __init__(self, checkout: Checkout, root: Path) -> None:
        self._checkout = checkout
        self._folder = root.relative_to(checkout.root).as_posix()
        name = hashlib.sha256(native.fsencode(self._folder)).hexdigest()[:12]
        super().__init__(root, checkout.git_dir, checkout.state / f"vault-{name}")
        self._settings = config_file.Settings(checkout.common_dir)
        self._intent = self.state / "intent"
        # The paths that each change touched, so that an index catches up without a scan.
        self._journal = self.state / "journal"
        self._driver_checked = self._driver_tried = False

    @classmethod
    def create(cls, checkout: Checkout) -> "ProjectStore":
        """The nearest project vault, or a new one at the top of the checkout."""
        store = cls(checkout, checkout.vault() or checkout.root / FOLDER)
        if is_link(store.root) or store.root.is_file():
            raise InvalidError(f"{store.root} is a symlink or a file. Move it away.")
        store.root.mkdir(exist_ok=True)
        flushing.flush(store.root.parent)

        def configure(draft: Draft) -> None:
            if draft.read(layout.CONFIG) is None:
                draft.put(layout.CONFIG, DEFAULT_CONFIG)

        store.change(None, configure)
        keep_prettier_out(store.root)
        return store

    def head(self) -> str | None:
        if not self._driver_tried:
            with suppress(OSError, HerdbookError), self.locked(0):
                pass  # Whoever only reads merges branches too, and taking the lock sees to that.
        if self.unfinished:
            with self.quiet():
                pass  # A change that is decided counts, so it is finished first.
        try:
            status = self._journal.stat()
        except OSError:
            return None
        return f"{status.st_ino}:{status.st_size}"

    def changed_between(self, old: str | None, new: str | None) -> set[str] | None:
        if old is None or new is None:
            return None
        (was, start), (now, end) = (map(int, token.split(":")) for token in (old, new))
        if was != now or start > end:
            return None
        with self._journal.open("rb") as journal:
            journal.seek(start)
            return set(native.fsdecode(journal.read(end - start)).split("\0"))

    @property
    def unfinished(self) -> bool:
        return self._intent.exists()

    @cached_property
    def person(self) -> str:
        return identity(self._checkout.git_dir).name

    def _stored(self, revision: str) -> bytes | None:
        return None

    def _is_stored(self, revision: str) -> bool:
        return False

    def _shared_bits(self, own: int) -> int | None:
        return setups.shared_bits(self._settings.all(), own)

    def _check_writable(self) -> None:
        if not self.root.is_dir():
            raise gone(self.root)
        self._register_driver()

    def _register_driver(self) -> None:
        if not self._driver_checked:
            common, top = self._checkout.common_dir, self._checkout.root
            merge_driver.register(common, self.scratch, self._folder)
            merge_driver.register_compiled(common, self.scratch, top, self.root.parent)
            self._driver_checked = True

    def _commit(self, draft: Draft) -> None:
        changes = {path: data for path, data in draft.files.items() if data != draft.seen[path]}
        if not changes:
            return
        with self._stage() as beside:
            device = beside.device
        for path in changes:
            if obstacle := self.tree.obstacle(path, device):
                raise StorageError(
                    f"{path} cannot be changed, so nothing was saved: {obstacle}, then try again.",
                    path=path,
                )
        moves: _Moves = {p: (_named(draft.seen[p]), _named(data)) for p, data in changes.items()}
        versions = {data for path in changes for data in (draft.seen[path], changes[path])}
        with Stage(self.scratch, self.flushers) as stage:
            # With no commit behind them, these are the only copies to recover or merge from.
            kept = {revision_of(data): stage.add(data) for data in versions if data is not None}
            intent = stage.add(msgspec.json.encode(moves))
            for revision, staged in kept.items():
                stage.place(staged, self.state / "shown" / revision)
            stage.flush_names()
            with self._stage() as beside:
                checkout = FileUpdater(self.tree, beside, self._content, moves)
                if draft.request and draft.request.answer:
                    intent = self.requests.tie(draft.request, stage, intent)
                stage.place(intent, self._intent)
                with files.storage_errors("The change is decided; the next call will finish it."):
                    stage.flush_names()
                    self._finish(beside, checkout, moves)

    def _content(self, path: str, revision: str, side: int) -> bytes | None:
        return self.blob(revision)

    def operation(self) -> str | None:
        """The git command under way in the checkout, which may yet put the files back."""
        return setups.operation_in(self.git_dir)

    def _recover(self) -> None:
        if not self._driver_tried:
            self._driver_tried = True
            with suppress(OSError, HerdbookError):  # A write tries again, and names the fault.
                self._register_driver()
        if (data := files.read_if_present(self._intent)) is None:
            return
        try:
            moves = msgspec.json.decode(data, type=_Moves)
        except ValueError:
            moves = {}
        with self._stage() as stage:
            self._finish(stage, FileUpdater(self.tree, stage, self._content, moves), moves)

    def _finish(self, stage: Stage, checkout: FileUpdater, moves: _Moves) -> None:
        checkout.apply()
        stage.flush_names()
        files.append(self._journal, native.fsencode("\0".join(("", *moves))))
        files.unlink(self._intent)

    def _stage(self) -> Stage:
        """A rename cannot cross file systems, and a worktree may be on another than its git dir."""
        if self.scratch.stat().st_dev == self.root.stat().st_dev:
            return Stage(self.scratch, self.flushers)
        folder = self.root / ".herdbook/tmp"
        if not self.tree.is_reachable(".herdbook/tmp/x") or (folder / ".gitignore").is_symlink():
            raise InvalidError(f"{folder} is or holds a symlink. Remove it.")
        folder.mkdir(parents=True, exist_ok=True)
        (folder / ".gitignore").write_bytes(b"*\n")
        return Stage(folder, self.flushers)


def _named(data: bytes | None) -> str | None:
    return None if data is None else revision_of(data)

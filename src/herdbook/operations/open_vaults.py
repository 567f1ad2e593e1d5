"""A vault with its index, and the vaults that one connection has open."""

import os
import threading
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TYPE_CHECKING, Generic, Self, TypeVar

from herdbook.git import hashing
from herdbook.local import settings
from herdbook.local.checkout import Checkout
from herdbook.model import layout
from herdbook.model.errors import HerdbookError, InvalidError, NotFoundError
from herdbook.model.results import Problem
from herdbook.model.text import folded, one_line
from herdbook.search import queries
from herdbook.search.index import Index
from herdbook.store.base import Store, gone
from herdbook.store.project import ProjectStore
from herdbook.store.standalone import StandaloneStore
from herdbook.system import log
from herdbook.system.files import storage_errors

if TYPE_CHECKING:
    from herdbook.search.semantic.models import Model
    from herdbook.search.semantic.vectors import Vectors

S_co = TypeVar("S_co", bound=Store, covariant=True)

_TEND_S = 1.0


class IndexedStore(Generic[S_co]):
    def __init__(self, store: S_co) -> None:
        self.store = store
        self.index = Index(store)
        self._vectors: Vectors | None = None
        store.close_caches = self._close_caches

    @property
    def root(self) -> Path:
        return self.store.root

    def ensure(self) -> Self:
        return self

    def vectors(self, models: "tuple[Model, ...]") -> "Vectors":
        from herdbook.search.semantic.vectors import Vectors  # It needs the extra's libraries.

        if self._vectors is None or self._vectors.models != models:
            self._vectors = Vectors(self.store.state, self.index, models)
        return self._vectors

    def tend(self, stop: threading.Event) -> bool:
        """Do ahead of time what the next call would wait for. Returns whether more is left."""
        hashing.look_ahead()
        self.index.build_on()
        self.index.keep_up()
        return bool(self._vectors and self._vectors.catch_up(_TEND_S, stop))

    def close(self) -> None:
        self._close_caches()
        self.store.flushers.close()

    def _close_caches(self) -> None:
        self.index.close()
        if self._vectors:
            self._vectors.close()

    def ids_like(self, prefix: str) -> list[str]:
        """The memories, live or forgotten, that a shortened id may mean."""
        found = self.index.read(lambda db: queries.ids_like(db, prefix))
        return [prefix] if prefix in found else found


class OpenVaults:
    """The standalone vault. Reading never creates it, and another process may do so any time."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._indexed: IndexedStore[StandaloneStore] | None = None
        self._inode: int | None = None  # Of the repository, once there has been one.
        self._guard = threading.RLock()
        self._projects: dict[Path, IndexedStore[Store]] = {}
        self._routes: dict[str, OpenVaults] = {}
        self.follows_settings = False

    @classmethod
    def configured(cls, path: str | os.PathLike[str] | None = None) -> "OpenVaults":
        """The user's own vault, with those that their settings map profiles to."""
        own = cls(settings.vault_path(path))
        own.follows_settings = not settings.is_named(path)
        homes = {own.root: own}
        for pattern, root in settings.routes(path).items():
            own._routes[folded(pattern)] = homes.setdefault(root, cls(root))
        return own

    def route(self, profile: str | None, type: str, *also: str) -> "OpenVaults":
        """Where a new memory goes. What is global, or about the user, is never a team's."""
        if profile is None or type == "user":
            return self
        names = [folded(name) for name in (profile, *also)]
        fitting = (h for key, h in self._routes.items() if any(fnmatchcase(n, key) for n in names))
        return next(fitting, self)

    def all(self) -> list["OpenVaults"]:
        return list(dict.fromkeys((self, *self._routes.values())))

    @property
    def is_several(self) -> bool:
        """Whether a change may go to another vault than the user's own, as far as is known."""
        return bool(self._routes or self._projects)

    def stores(self) -> list[IndexedStore[StandaloneStore]]:
        """Those of the vaults that exist. A mapped one that cannot be opened costs only itself."""
        found = [self.find()]
        for home in self.all()[1:]:
            with suppress(HerdbookError, OSError):
                found.append(home.find())
        return list(filter(None, found))

    def errors(self) -> dict[Path, HerdbookError]:
        """Why mapped vaults cannot be opened."""
        found = {}
        for home in self.all()[1:]:
            try:
                with storage_errors():
                    home.find()
            except HerdbookError as error:
                found[home.root] = error
        return found

    def faults(self) -> list[Problem]:
        return [Problem(path=str(root), message=e.message) for root, e in self.errors().items()]

    def opened(self) -> list[IndexedStore[Store]]:
        """The vaults that have been used so far, the projects' too."""
        with self._guard:
            return [*(h._indexed for h in self.all() if h._indexed), *self._projects.values()]

    def find(self) -> IndexedStore[StandaloneStore] | None:
        return self._open(create=False)

    def ensure(self, *, anew: bool = False) -> IndexedStore[StandaloneStore]:
        """With `anew`, a person has asked for one, even in the place of one that is gone."""
        indexed = self._open(create=True, anew=anew)
        assert indexed is not None
        return indexed

    def project(self, checkout: Checkout) -> IndexedStore[Store] | None:
        """The project vault that is nearest in a checkout."""
        root = checkout.vault()
        with self._guard:
            if root and root not in self._projects:
                self._projects[root] = IndexedStore(ProjectStore(checkout, root))
        if root is None:
            return None
        self._projects[root].store.config()
        return self._projects[root]

    def _open(self, *, create: bool, anew: bool = False) -> IndexedStore[StandaloneStore] | None:
        with self._guard:
            inode = self._repository_inode()
            if self._indexed and inode == self._inode:
                self._indexed.store.repository.forget_purged()
                return self._indexed
            if self._indexed:
                self._indexed.close()
                self._indexed = None
            # It is looked for again, as another process may have made and noted it just now.
            if not (inode or anew) and self._was_here() and self._repository_inode() is None:
                raise gone(self.root)
            if store := StandaloneStore.open(self.root, create=create):
                self._indexed, self._inode = IndexedStore(store), self._repository_inode()
                settings.note_vault(self.root)
            return self._indexed

    def _repository_inode(self) -> int | None:
        try:
            return os.stat(f"{self.root}/.git").st_ino
        except (FileNotFoundError, NotADirectoryError):
            return None

    def _was_here(self) -> bool:
        dangling = any(f.is_symlink() and not f.exists() for f in (self.root, *self.root.parents))
        return dangling or self._inode is not None or settings.knows_vault(self.root)

    def close(self) -> None:
        for indexed in filter(None, (self._indexed, *self._projects.values())):
            indexed.close()
        self._indexed = None
        for home in self.all()[1:]:
            home.close()


def not_found(id: str) -> NotFoundError:
    shown = id if layout.ID.fullmatch(id) else repr(one_line(id, 100))
    return NotFoundError(f"There is no memory {shown}. Search or list to find its id.", id=id)


def _is_live(indexed: IndexedStore[Store], id: str) -> bool:
    version = indexed.store.find(id)
    return version is not None and not version.archived


def locate(stores: list[IndexedStore[Store]], prefix: str) -> tuple[IndexedStore[Store], str]:
    """The one memory that an id means, and the vault in which it lives."""
    found: dict[str, IndexedStore[Store]] = {}
    exact = [
        indexed
        for indexed in stores
        if layout.ID.fullmatch(prefix) and indexed.store.tree.find(prefix)
    ]
    for indexed in exact or stores:
        for id in [prefix] if exact else indexed.ids_like(prefix):
            # After a share, or a change of branch, both may have it. The live one counts.
            if id not in found or (_is_live(indexed, id) and not _is_live(found[id], id)):
                found[id] = indexed
    if not found:
        raise not_found(prefix)
    if len(found) > 1 and prefix not in found:
        raise InvalidError(
            f"{prefix} could be any of {', '.join(found)}. Give more of the id.", ids=list(found)
        )
    id = prefix if prefix in found else next(iter(found))
    log.note([id], vault=found[id].store.root)
    return found[id], id

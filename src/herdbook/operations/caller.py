"""Who is calling, from which project, and so which memories are in scope."""

import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TypeGuard

from herdbook.local import checkout
from herdbook.local.checkout import Checkout
from herdbook.local.project import Project, detect, short_names
from herdbook.model import arguments, keys
from herdbook.model.errors import HerdbookError, InvalidError, NotFoundError
from herdbook.model.memory import MAX_NAME, MAX_PROFILE, Summary
from herdbook.model.text import folded
from herdbook.operations import keyed, named, scopes
from herdbook.operations.open_vaults import IndexedStore, OpenVaults, locate
from herdbook.operations.senders import Sender
from herdbook.store.base import Store
from herdbook.store.requests import Record
from herdbook.system import log
from herdbook.system.bare import looks_like_path

Where = str | os.PathLike[str] | None
Place = tuple[Project | None, Checkout | None]


class Caller:
    """Cheap to make: the project is looked for when it is first needed."""

    def __init__(self, home: OpenVaults, author: str | None, find: Callable[[], Place]) -> None:
        self.home = home
        self.author = arguments.optional("author", author, MAX_NAME)
        self.allow_secrets = False
        self.sender = Sender()
        # The call of several changes that this caller is making, if it has a request id.
        self.part_of: Record | None = None
        self._find = find
        self._found: Project | None = None

    @classmethod
    def at(cls, home: OpenVaults, author: str | None, where: Where) -> "Caller":
        return cls(home, author, _finder(home, Path() if where is None else where))

    def derive(
        self, author: str | None, where: Where, allow_secrets: bool | None = None
    ) -> "Caller":
        find = self._find if where is None else _finder(self.home, where)
        caller = Caller(self.home, author or self.author, find)
        allowed = self.allow_secrets if allow_secrets is None else allow_secrets
        caller.allow_secrets = arguments.flag("allow_secrets", allowed)
        caller.sender, caller.part_of = self.sender, self.part_of
        return caller

    @property
    def project(self) -> Project | None:
        self._found = self._find()[0]
        return self._found

    @property
    def project_if_found(self) -> Project | None:
        """Costs nothing: a call that has not needed the project writes nothing under its name."""
        return self._found

    @property
    def checkout(self) -> Checkout | None:
        return self._find()[1]

    def shared(self) -> IndexedStore[Store] | None:
        """The project vault."""
        return self.home.project(self.checkout) if self.checkout else None

    def require_shared(self) -> IndexedStore[Store]:
        if (indexed := self.shared()) is None:
            raise InvalidError("There is no project vault here. Run `herdbook init --project`.")
        return indexed

    def is_project(self, profile: str | None) -> bool:
        """Whether a stored or given profile names the current project."""
        names = self._with_aliases(self.project.names) if self.project else ()
        return profile is not None and folded(profile) in names

    def is_here(self, indexed: IndexedStore[Store], memory: Summary) -> bool:
        """Whether a memory is about this checkout, so that its receipts are checked here."""
        in_scope = indexed.store.label == "project" or self.is_project(memory.profile)
        return in_scope and self.checkout is not None

    def stores(self) -> list[IndexedStore[Store]]:
        """The vaults that this caller sees as one collection."""
        return [indexed for indexed in (self.shared(), *self.home.stores()) if indexed]

    def locate(self, prefix: str, *, anywhere: bool = False) -> tuple[IndexedStore[Store], str]:
        """The one memory that an id or a name means, and the vault in which it lives.

        A name means another project's memory only with `anywhere`, which is for reading.
        """
        try:
            if (key := keys.named_by(prefix)) is None:
                return self._by_id_or_name(prefix, anywhere)
            if found := keyed.find(self.stores(), key, self.key_scopes()):
                log.note([found[1]], vault=found[0].root)
                return found
            raise NotFoundError(
                f"No memory of this project, and no global one, has the key {key}. Write it, or "
                "list with a `key_prefix` to see what there is.",
                id=prefix,
            )
        except NotFoundError:
            for error in self.home.errors().values():
                raise error from None  # It may well be in there.
            raise

    def _by_id_or_name(self, text: str, anywhere: bool) -> tuple[IndexedStore[Store], str]:
        """A whole id wins. The start of one does not, if it is also another memory's name."""
        stores, by_id = self.stores(), None
        failure: HerdbookError | None = None
        try:
            by_id = locate(stores, text)
        except (NotFoundError, InvalidError) as error:
            failure = error
        if by_id and by_id[1] == text:
            return by_id
        found = named.live(stores, text)
        here = self._in_scope(found)
        if not here and not text.startswith("mem_"):
            gone = list(named.forgotten(stores, text))
            here, found = self._in_scope(gone), found or gone
        meant = [memory.id for _, memory in here or found]
        ids = [by_id[1]] if by_id else failure.details.get("ids", []) if failure else []
        if not meant:
            if by_id:
                return by_id
            assert failure
            raise named.path_like(text) if "/" in text and " " not in text else failure
        if not (here or anywhere or ids):
            raise named.elsewhere(text, found)
        if len(ids := list(dict.fromkeys([*meant, *ids]))) > 1:
            raise named.shared(text, ids)
        return locate(stores, ids[0])

    def _in_scope(self, found: list[named.Named]) -> list[named.Named]:
        return [
            one
            for one in found
            if one.indexed.store.label == "project"
            or one.memory.profile is None
            or self.is_project(one.memory.profile)
        ]

    def ids_for(self, id: str) -> list[str]:
        """The id itself, or for a key those that a memory with it would have."""
        if (key := keys.named_by(id)) is None:
            return [id]
        return [keys.id_of(name, key) for names in self.key_scopes() for name in names]

    def key_scopes(self) -> list[keyed.Scope]:
        """Where `key:` looks, in order."""
        return [*([self.names_of(self.project.name)] if self.project else []), (None,)]

    def names_of(self, profile: str | None) -> keyed.Scope:
        """All under which a stored profile goes, itself first."""
        others = self.profiles_to_read(profile) if profile else None
        return tuple(
            dict.fromkeys((profile and folded(profile), *sorted(filter(None, others or ()))))
        )

    def profile_to_write(self, profile: str | None) -> str | None:
        """The stored value for a `profile` argument; None is global."""
        if profile is None:
            return self.project.name if self.project else None
        if profile.lower() == "all":
            raise InvalidError(
                "Profile `all` is for reading. Use `global` for a memory that applies everywhere.",
                field="profile",
            )
        return None if profile.lower() == "global" else profile

    def profiles_to_read(self, profile: str | None) -> tuple[str | None, ...] | None:
        """The stored values that a `profile` argument selects; None for any."""
        if profile is None:
            return (None, *self._with_aliases(self.project.names if self.project else ()))
        if profile.lower() in ("all", "global"):
            return None if profile.lower() == "all" else (None,)
        own = self.project.names if self.project else ()
        if folded(profile) in map(folded, own):
            return self._with_aliases(own)
        return self._with_aliases((profile,), typed=True)

    def route(self, profile: str | None, type: str) -> OpenVaults:
        """The standalone vault for a new memory. A pattern may use a project's short name."""
        if profile is None or len(self.home.all()) == 1:
            return self.home
        project = self.project
        if project and project.git_dir and folded(profile) == folded(project.name):
            return self.home.route(profile, type, *filter(None, [project.short_name]))
        return self.home.route(profile, type, *short_names(profile))

    def _with_aliases(self, names: tuple[str, ...], typed: bool = False) -> tuple[str, ...]:
        if not names:
            return ()
        typed = typed or not (self.project and self.project.git_dir)
        return tuple(scopes.joined((one.store for one in self.stores()), names, typed=typed))


def is_profile_name(where: Where) -> TypeGuard[str]:
    """As opposed to a folder in the project."""
    return isinstance(where, str) and not looks_like_path(where)


def _finder(home: OpenVaults, where: str | os.PathLike[str]) -> Callable[[], Place]:
    if is_profile_name(where):
        name = arguments.filled("project", where, MAX_PROFILE)
        project = None if name.lower() in ("global", "all") else Project(name, (name,))
        return lambda: (project, None)
    folder = Path(os.path.expanduser(where))
    with suppress(FileNotFoundError):  # The working directory may have been removed.
        folder = folder.absolute()

    @cache
    def find() -> Place:
        if where != Path() and not folder.is_dir():
            raise InvalidError(f"The project folder {folder} does not exist. Check the path.")
        place = checkout.find(folder) if folder.is_absolute() else None
        if place and any(place.root == one.root.resolve() for one in home.all()):
            return None, None  # The vault's own remote is not a project.
        return detect(folder, in_checkout=place is not None), place

    return find

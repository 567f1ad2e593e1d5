"""What a vault's first remote would get, and how to give it one project instead."""

import logging
import re
import threading
from collections import Counter
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

from herdbook.git import commits, trees
from herdbook.local import settings
from herdbook.model import fields, keys, layout
from herdbook.model.errors import InvalidError
from herdbook.model.memory import TYPES, Memory
from herdbook.model.proposals import proposed_in
from herdbook.model.text import counted, folded, one_line
from herdbook.operations import scopes
from herdbook.operations.caller import Caller
from herdbook.operations.open_vaults import OpenVaults
from herdbook.store import claims, conflicts, encryption, proposals
from herdbook.store.base import GoneError
from herdbook.store.draft import Draft
from herdbook.store.standalone import StandaloneStore
from herdbook.sync import attach
from herdbook.sync.remote import redact
from herdbook.sync.syncer import origin

_MOST_NAMED = 5
_SOON_INDEXED = 2000


@dataclass(frozen=True, slots=True)
class Exposure:
    """`project` can be shared alone. If there is none, `obstacle` says why."""

    notice: str
    project: str | None
    obstacle: str | None


def exposure(caller: Caller) -> Exposure | None:
    """None if the vault is shared already, or holds nothing that may be unexpected."""
    try:
        indexed = caller.home.find()
    except GoneError:  # `init` is how it starts anew.
        return None
    if indexed is None or indexed.store.synced():
        return None
    memories = [memory for _, memory in _memories(indexed.store).values()]
    personal = sum(memory.type == "user" for memory in memories)
    counts = Counter(m.profile for m in memories if m.profile and m.type != "user")
    others = {name: n for name, n in counts.most_common() if not caller.is_project(name)}
    parts = [f"{_count(personal)} of type `user`"] * bool(personal)
    if others:
        names = [one_line(name) for name in others][:_MOST_NAMED]
        names += [f"{len(others) - _MOST_NAMED:,} more"] * (len(others) > _MOST_NAMED)
        parts.append(f"{_count(sum(others.values()))} of other projects ({', '.join(names)})")
    if not parts:
        return None
    notice = (
        f"Whoever can read the remote gets this whole vault and its history, with "
        f"{' and '.join(parts)}. `vaults` in {settings.path()} gives a project a vault of its own."
    )
    obstacle = _obstacle(caller, indexed.store)
    return Exposure(notice, None if obstacle else caller.profile_to_write(None), obstacle)


def announce(caller: Caller) -> list[str]:
    if (found := exposure(caller)) is None:
        return []
    logging.getLogger("herdbook").warning(found.notice)
    return [found.notice]


class Large(NamedTuple):
    path: str
    memories: int
    remote: str


def large(caller: Caller) -> Large | None:
    """A shared vault that is counted by its commit, as a status would wait for the whole index."""
    store = caller.home.ensure().store
    objects = store.repository.objects
    live = trees.subtree(objects, commits.tree_of(objects, store.head()), layout.MEMORIES)
    names = (trees.names(objects, trees.subtree(objects, live, type)) for type in TYPES)
    count = sum(name.endswith(".md") for folder in names for name in folder)
    url = origin(store)
    return Large(str(store.root), count, redact(url)) if url and count > _SOON_INDEXED else None


def _count(number: int) -> str:
    return counted(number, "memory", "memories")


def _memories(store: StandaloneStore) -> dict[str, tuple[bytes, Memory]]:
    """By path. The forgotten ones are pushed too."""
    files = ((path, data) for path, data in store.snapshot().items() if isinstance(data, bytes))
    found = ((path, data, fields.memory_in(fields.Version(path, data))) for path, data in files)
    return {path: (data, memory) for path, data, memory in found if memory}


def _obstacle(caller: Caller, store: StandaloneStore) -> str | None:
    if caller.project is None:
        return "To share one project alone, run this in its checkout."
    if not caller.home.follows_settings:
        return "To share one project alone, leave out --vault and HERDBOOK_VAULT."
    name = caller.project.name
    if (root := caller.route(name, "project").root) not in (store.root, _folder(name)):
        return f"{name} has a vault of its own. To share that, add `--vault {root}`."
    baseline = store.baseline()
    if encryption.filters_of(baseline.converter, baseline.tree):
        return "A new vault for one project would lack this one's encryption. Set it up by hand."
    return None


def _folder(project: str) -> Path:
    readable = re.sub(r"\W+", "-", folded(project))[-40:].strip("-")
    return settings.setting_path(f"vaults/{readable}-{keys.digest(project, '').hex()[:6]}")


def split_off(caller: Caller, url: str, stop: threading.Event) -> tuple[Path, int, list[str]]:
    """Move this project into a mapped vault with that remote. Nothing is pushed yet.

    Returns the vault, how many memories moved, and warnings. The copy and the mapping are made
    before anything is removed, so a crash leaves both, and a second run ends the work.
    """
    own = caller.home.ensure().store
    if obstacle := _obstacle(caller, own):
        raise InvalidError(obstacle)
    name = caller.profile_to_write(None) or ""
    if origin(own) and not own.synced():
        attach.leave(own)  # An `init` that failed left it, and the next sync would push it all.
    held = {problem.path for problem in own.commit_hand_edits(allow_deletes=False).held}
    home = OpenVaults(_folder(name))
    try:
        new = home.ensure(anew=True).store
        attach.join(new, url, stop)
        is_in_use = new.synced() or caller.route(name, "project").root == new.root

        def move(draft: Draft) -> tuple[int, list[str]]:
            # Under this vault's lock, so that no write falls between the copy and the removal.
            moving, copied = _belongings(caller, own, held)
            copy = partial(_copy, moving, copied, bool(is_in_use))
            left = new.change(caller.author, copy, allow_secrets=True)
            settings.map_vault(name, new.root)
            for path in moving.keys() - left:
                draft.put(path, None)
            draft.describe(f"move: {name} has a vault of its own", None)
            stayed = left | {path for path in held if layout.id_at(path)}
            told = [f"{p} stays in {own.root}, as it needs a look." for p in sorted(stayed)]
            return sum(1 for path in moving.keys() - left if layout.id_at(path)), told

        return new.root, *own.change(caller.author, move)
    finally:
        home.close()


def _belongings(
    caller: Caller, own: StandaloneStore, held: set[str]
) -> tuple[dict[str, bytes], dict[str, bytes]]:
    """The files that move, and those that both vaults need."""
    names = set(caller.names_of(caller.profile_to_write(None)))

    def belongs(memory: Memory | None) -> bool:
        return bool(memory and memory.type != "user" and folded(memory.profile or "") in names)

    moving = {
        path: data
        for path, (data, memory) in _memories(own).items()
        if belongs(memory) and path not in held
    }
    ids = set(map(layout.id_at, moving))
    disputed = set(conflicts.disputed_ids(own)) & ids
    beside = [path for id in disputed for path, _ in own.tree.scan(f"{layout.CONFLICTS}/{id}")]
    beside += [path for path, c in claims.held_in(own).items() if folded(c.profile or "") in names]
    for place in proposals.places(own):
        proposed = proposed_in(place.paths[1], own.tree.read(place.paths[1]) or b"")
        if place.memory_id in ids or (belongs(proposed) and not own.find(place.memory_id)):
            beside += place.paths
    found = scopes.read(own)
    both = [path for path, group in found.groups.items() if group & names]
    both += [path for path, (name, _) in found.one_way.items() if name in names]

    def read(paths: list[str]) -> dict[str, bytes]:
        return {path: data for path in paths if (data := own.tree.read(path)) is not None}

    return moving | read(beside), read([*both, layout.CONFIG, layout.FENCE])


def _copy(
    moving: dict[str, bytes], copied: dict[str, bytes], is_in_use: bool, draft: Draft
) -> set[str]:
    """Returns the paths of which the new vault has another version, which may be newer."""
    left = set()
    for path, data in (moving | copied).items():
        id = layout.id_at(path)
        places = layout.paths_of(id) if id else [path]
        present = {place: there for place in places if (there := draft.read(place)) is not None}
        if is_in_use and present and present != {path: data}:
            left.add(path)
            continue
        for place in present:
            draft.put(place, None)
        draft.put(path, data)
    draft.describe("import: this project's memories", None)
    return left & moving.keys()

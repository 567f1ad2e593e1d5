"""Read a source, sort out what cannot or need not come in, and commit the rest at once."""

import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field

import msgspec
from msgspec.structs import replace

from herdbook.interop import claude, dump, elefante, markdown, oliphant, standing
from herdbook.interop.items import Entry, Item, Reason, Request, Skip, stable_id
from herdbook.local import checkout
from herdbook.model import fields, layout, secrets
from herdbook.model.config import DEFAULT_CONFIG
from herdbook.model.errors import HerdbookError, NotFoundError, TooLargeError
from herdbook.model.fields import Version
from herdbook.model.memory import MAX_FILE_BYTES, Memory
from herdbook.model.results import ChangeResult
from herdbook.model.text import counted
from herdbook.operations import routing, write_path
from herdbook.operations.caller import Caller
from herdbook.operations.open_vaults import IndexedStore, OpenVaults
from herdbook.operations.write_path import Step
from herdbook.store.base import Store
from herdbook.store.draft import Draft
from herdbook.store.project import ProjectStore
from herdbook.system import progress
from herdbook.system.deadline import Stopped

Place = IndexedStore[Store] | OpenVaults

_SOURCES: dict[str, Callable[[Request], list[Item]]] = {
    "elefante": elefante.find,
    "oliphant": oliphant.find,
    "sessions": standing.find,
    "claude": claude.find,
    "markdown": markdown.find,
    "json": dump.find,
}


class Imported(msgspec.Struct, frozen=True):
    id: str
    name: str
    profile: str | None
    forgotten: bool
    source: str


class Skipped(msgspec.Struct, frozen=True):
    source: str
    reason: Reason
    message: str


class ImportResult(ChangeResult, frozen=True, kw_only=True, omit_defaults=True):
    """`path` is the vault that takes the memories, or the first of `paths` if several do."""

    path: str
    paths: tuple[str, ...] = ()
    dry_run: bool
    imported: list[Imported]
    skipped: list[Skipped]


@dataclass(slots=True)
class Plan:
    """All that can be known without the lock. `in_place` is a `.memory/` to convert."""

    source: str
    request: Request
    in_place: IndexedStore[Store] | None
    new: dict[str, tuple[Imported, Version, Place]] = field(default_factory=dict)
    skipped: list[Skipped] = field(default_factory=list)
    routes: dict[tuple[str | None, str], Place] = field(default_factory=dict)
    # The vaults' memories, by their ids in lower case.
    stored: dict[str, dict[str, tuple[Store, str]]] = field(default_factory=dict)
    planned: dict[str, str] = field(default_factory=dict)
    met: set[str] = field(default_factory=set)  # Stored ones that are some item's very own.
    remarks: dict[str, list[str]] = field(default_factory=dict)

    def memory(self, id: str) -> Memory | None:
        """As a vault has it."""
        if (found := self.stored.get(id.lower(), {}).get(id)) is None:
            return None
        store, path = found
        with suppress(HerdbookError, OSError):
            return fields.memory_in(Version(path, store.tree.read(path) or b""))
        return None

    def skip(self, where: str, reason: Reason, message: str) -> None:
        self.skipped.append(Skipped(secrets.redact(where), reason, secrets.redact(message)))

    def places(self) -> list[Place]:
        return list(dict.fromkeys(place for _, _, place in self.new.values()))

    def result(self, *, dry_run: bool) -> ImportResult:
        places = self.places() or [self.in_place or self.request.caller.home]
        return ImportResult(
            path=str(places[0].root),
            paths=tuple(str(place.root) for place in places) if places[1:] else (),
            dry_run=dry_run,
            imported=[imported for imported, _, _ in self.new.values()],
            skipped=self.skipped,
            warnings=self.request.warnings,
        )


def prepare(source: str, request: Request, stop: threading.Event) -> Plan:
    """Changes nothing."""
    if not (found := _SOURCES[source](request)):
        place = f"in {request.path}" if request.path else "in the usual place"
        raise NotFoundError(f"Nothing to import from {source} was found {place}. Check the path.")
    plan = Plan(source, request, _in_place(request) if source == "oliphant" else None)
    stores = [plan.in_place] if plan.in_place else request.caller.stores()
    for indexed in stores:
        for path, _ in indexed.store.tree.scan_memories():
            if id := layout.id_at(path):
                plan.stored.setdefault(id.lower(), {}).setdefault(id, (indexed.store, path))
    for item in progress.over("Reading", found):
        if stop.is_set():
            raise Stopped
        try:
            for entry in item.load():
                _consider(plan, item.where, entry)
        except Skip as skip:
            plan.skip(item.where, skip.reason, skip.message)
        except TooLargeError as error:
            plan.skip(item.where, "too_large", error.message)
        except (HerdbookError, msgspec.ValidationError, OSError) as error:
            plan.skip(item.where, "unreadable", str(error))
    request.warnings += map(secrets.redact, _warnings(plan))
    return plan


def _warnings(plan: Plan) -> Iterable[str]:
    for remark, wheres in plan.remarks.items():
        first, *others = dict.fromkeys(wheres)
        yield f"{first}{f' and {len(others):,} more' if others else ''}: {remark}."
    for id, path in plan.request.commented.items():
        if (old := plan.memory(id)) and old.retired_at is None and old.created_at == old.updated_at:
            yield (
                f"An earlier import took commented-out text from {path} into {id} ({old.name}). "
                "Edit or forget that memory."
            )


def _in_place(request: Request) -> IndexedStore[Store] | None:
    folder = oliphant.file_of(request).parent
    place = checkout.find(folder) if folder.name == checkout.FOLDER else None
    return IndexedStore(ProjectStore(place, folder)) if place else None


def _already(plan: Plan, where: str, entry: Entry, id: str) -> None:
    """A stored memory is never changed, so say where an earlier import did worse than this one."""
    message = f"It is {id}."
    if id != entry.id or plan.source == "claude":
        old, new = plan.memory(id), fields.memory_in(entry.version)
        if old and new and not old.retired_at:
            if new.files and not old.files and id not in plan.met:
                remark = (
                    "An earlier import left out `files`. `herdbook update ID --files` sets them"
                )
                plan.remarks.setdefault(remark, []).append(f"{where} ({id})")
                message += f" It lacks the files {', '.join(new.files)}."
            if plan.source == "claude" and old.profile != new.profile:
                message += f" Its profile is {old.profile or 'global'}."
    if id == entry.id:
        plan.met.add(id)
    plan.skip(where, "already_there", message)


def _consider(plan: Plan, where: str, entry: Entry) -> None:
    id, version = entry.id, entry.version
    for one in (id, *entry.earlier):
        if one in plan.stored.get(one.lower(), ()):
            return _already(plan, where, entry, one)
    if id in plan.new:
        other, first, _ = plan.new[id]
        said = (stable_id(fields.load(one)[1].body) for one in (first, version))
        if len(set(said)) == 1:
            return plan.skip(where, "already_there", f"It is {id}, from {other.source}.")
        return plan.skip(where, "id_taken", f"{other.source} has the id {id} too. Change one.")
    if alike := plan.planned.get(id.lower()) or min(plan.stored.get(id.lower(), [""])):
        return plan.skip(where, "id_taken", layout.case_clash(id, alike))
    if len(version.data) > MAX_FILE_BYTES:
        return plan.skip(where, "too_large", "It is larger than 1 MiB. Split it.")
    memory = fields.load(version)[1]
    if not plan.request.caller.allow_secrets:
        for kind in secrets.find(version.data.decode()).values():
            advice = "Take it out, or pass --allow-secrets."
            return plan.skip(where, "secret", f"It holds what looks like {kind}. {advice}")
    plan.planned[id.lower()] = id
    for remark in entry.remarks:
        plan.remarks.setdefault(remark, []).append(where)
    caller, scope = plan.request.caller, (memory.profile, memory.type)
    if scope not in plan.routes:
        ours = caller.is_project(memory.profile)
        plan.routes[scope] = plan.in_place or routing.destination(caller, *scope, ours=ours)
    imported = Imported(memory.id, memory.name, memory.profile, version.archived, where)
    plan.new[memory.id] = (imported, version, plan.routes[scope])
    return None


def commit(plan: Plan, caller: Caller) -> ImportResult:
    """One commit for each vault."""
    places = plan.places()
    if plan.in_place:
        caller = caller.derive(None, plan.in_place.root.parent)
    last = ChangeResult()
    try:
        for place in places:
            [last] = write_path.run(caller, [_Import(plan, place)])
            plan.request.warnings += last.warnings
    finally:
        if plan.in_place:
            plan.in_place.close()
    return replace(plan.result(dry_run=False), unpushed=last.unpushed, sync_error=last.sync_error)


class _Import(Step[ChangeResult]):
    def __init__(self, plan: Plan, place: Place) -> None:
        self._plan = plan
        self._place = place

    def prepare(self, caller: Caller) -> IndexedStore[Store]:
        return self._place.ensure()

    def apply(self, indexed: IndexedStore[Store], draft: Draft) -> ChangeResult:
        plan, count = self._plan, 0
        if plan.in_place and draft.read(layout.CONFIG) is None:
            draft.put(layout.CONFIG, DEFAULT_CONFIG)
        for id, (imported, version, place) in list(plan.new.items()):
            if place is not self._place:
                continue
            # Another import, or a pull, may have brought it since the plan was made.
            if draft.find(id):
                del plan.new[id]
                plan.skip(imported.source, "already_there", f"It is {id}.")
            else:
                draft.replace(None, version)
                draft.ids.append(id)
                count += 1
        draft.describe(f"import: {counted(count, 'memory', 'memories')} from {plan.source}", None)
        return ChangeResult()

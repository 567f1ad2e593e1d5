"""Erase a memory, or a text, from every vault that a caller sees and from its checkout's state."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec

from herdbook.git import rewrite
from herdbook.git.rewrite import Changed
from herdbook.model import erasure, layout
from herdbook.model.erasure import Eraser
from herdbook.model.errors import HerdbookError, NotFoundError, StorageError
from herdbook.model.fields import Version, memory_in
from herdbook.operations import compiler
from herdbook.operations.caller import Caller
from herdbook.sessions import folder as session_folder
from herdbook.sessions import lock as session_lock
from herdbook.store import erasing
from herdbook.store.base import Store
from herdbook.store.standalone import StandaloneStore
from herdbook.sync import purge as vault_purge
from herdbook.sync import purge_intake
from herdbook.sync.purge_record import Record
from herdbook.sync.remote import redact
from herdbook.sync.syncer import origin
from herdbook.system import deadline

_LEAST_QUOTE = 8
_KEY_LIKE = re.compile(r"(?<![\w-])(?!mem_)(?=[\w-]*\d)(?=[\w-]*[A-Za-z])[\w-]{8,}")
_MOST_NAMED = 5


class Place(msgspec.Struct, kw_only=True):
    """A vault or another folder. `commits` counts those that brought the text, or quote it."""

    path: str
    files: list[str]
    commits: int = 0
    remote: str | None = None
    pushed: bool = False


class Purged(msgspec.Struct, kw_only=True):
    """It holds nothing of the text. Until it is `done`, it is what a purge would do."""

    id: str | None
    marker: str
    places: list[Place] = []
    done: bool = False
    warnings: list[str] = []


@dataclass(slots=True)
class Plan:
    """`quotes` is for sessions and the like, which hold a memory's words and not its files.

    `changes` are those of each commit that was searched.
    """

    result: Purged
    record: Record
    eraser: Eraser
    quotes: Eraser
    changes: dict[str, Changed]


def plan(caller: Caller, id: str | None, text: str | None) -> Plan:
    """Take in what the remotes have, and find what would go."""
    for error in caller.home.errors().values():
        raise error  # The text may well be in there.
    marker = erasure.mint_marker()
    with deadline.suspended():
        if text is None:
            id = _resolve(caller, id or "")
            eraser = Eraser(ids={id: marker})
        else:
            id, eraser = None, Eraser([(marker, erasure.checked(text))])
        result = Purged(id=id, marker=marker.decode())
        versions, changes = set[Version](), dict[str, Changed]()
        for indexed in caller.stores():
            if place := _survey(indexed.store, eraser, versions, changes):
                result.places.append(place)
        quotes = Eraser([*eraser.texts, *((marker, quote) for quote in _quotes(versions))])
        for folder in _local_folders(caller):
            if held := erasing.holding(folder, quotes):
                result.places.append(Place(path=str(folder), files=_shown(quotes, held)))
        if id:
            result.warnings += _repeats(caller, eraser, quotes)
    return Plan(result, Record(marker, id), eraser, quotes, changes)


def apply(caller: Caller, plan: Plan) -> Purged:
    """The remotes go first, so that a refusal finds nothing changed."""
    result, finished, stuck = plan.result, list[str](), list[str]()
    places = {place.path: place for place in result.places}
    stores = [indexed.store for indexed in caller.stores()]

    def erase_quotes() -> None:
        for folder in _local_folders(caller):
            if folder.name == session_folder.NAME:
                with session_lock.locked(folder):
                    erasing.erase_in(folder, plan.quotes)
            else:
                erasing.erase_in(folder, plan.quotes)

    with deadline.suspended():
        vaults = [store for store in stores if isinstance(store, StandaloneStore)]
        # One with nothing in its commits may still have the text in a cache, or in old objects.
        for vault in sorted(vaults, key=lambda one: str(one.root) not in places):
            try:
                outcome = vault_purge.purge(
                    vault, plan.record, plan.eraser, plan.changes, erase_quotes
                )
            except HerdbookError as error:
                if not finished:
                    raise
                message = f"Purged {', '.join(finished)}, but not {vault.root}: {error.message}"
                raise type(error)(message, **error.details) from error
            finished.append(str(vault.root))
            result.warnings += outcome.warnings
            stuck += filter(None, [purge_intake.stuck(vault)])
            if place := places.get(str(vault.root)):
                place.pushed = outcome.pushed
        erase_quotes()
        for store in stores:
            if not isinstance(store, StandaloneStore):
                with store.locked():
                    erasing.erase_local(store, plan.eraser)
                    if left := erasing.drop_caches(store):
                        stuck.append(erasing.not_erased(store.root, left))
                result.warnings.append(_project_notice(store, str(store.root) in places))
        result.warnings += compiler.refresh(caller) if caller.shared() else []
    result.warnings.append(
        "Out of reach: your clients' own transcripts, exports, and the session files of other "
        "checkouts, where `herdbook purge --text` erases it too. If it is a secret, revoke it."
    )
    if stuck:
        # With the warnings, as the next run finds the remote purged and has nothing to say of it.
        raise StorageError("\n".join([*stuck, "Then run the purge again.", *result.warnings]))
    result.done = True
    return result


def _resolve(caller: Caller, id: str) -> str:
    """A whole id may also be one that only the history has, or that a purge has begun on."""
    try:
        return caller.locate(id)[1]
    except NotFoundError:
        if layout.ID.fullmatch(id):
            eraser = Eraser(ids={id: b""})
            for store in (indexed.store for indexed in caller.home.stores()):
                vault_purge.catch_up(store)
                if id.encode() in purge_intake.taken(store) or _survey(store, eraser, set(), {}):
                    return id
        raise


def _survey(
    store: Store, eraser: Eraser, versions: set[Version], changes: dict[str, Changed]
) -> Place | None:
    held = erasing.holding(store.root, eraser)
    versions.update(Version(path, data) for path, data in held.items() if eraser.owner(path))
    if not isinstance(store, StandaloneStore):
        for path, data in held.items():
            if not eraser.owner(path):
                rewrite.check_survives(path, data, eraser.erase(data))
        return Place(path=str(store.root), files=_shown(eraser, held)) if held else None
    # Before the pull: that may bring this very purge, if an earlier run was killed.
    head, found = store.head(), vault_purge.survey(store, eraser, changes)
    versions |= found.versions
    vault_purge.catch_up(store)
    if store.head() != head:
        found, held = (
            vault_purge.survey(store, eraser, changes),
            erasing.holding(store.root, eraser),
        )
        versions |= found.versions
    if not (held or found.found_commits):
        return None
    url = origin(store)
    return Place(
        path=str(store.root),
        files=_shown(eraser, {*held, *found.found_paths}),
        commits=len(found.found_commits),
        remote=url and redact(url),
    )


def _shown(eraser: Eraser, paths: Iterable[str]) -> list[str]:
    return sorted({rewrite.erased_path(eraser, path) for path in paths})


def _quotes(versions: Iterable[Version]) -> list[str]:
    """A memory's name, description and lines, longest first, and the words that look like keys."""
    found: set[str] = set()
    for version in versions:
        # A conflict record or a proposal is a memory's file at another path.
        path = version.path if layout.id_at(version.path) else layout.archive_path("any")
        if not version.path.endswith(".json") and (
            memory := memory_in(Version(path, version.data))
        ):
            text = f"{memory.name}\n{memory.description or ''}\n{memory.body}"
            # Session files have headings of their own.
            found.update(line.strip() for line in text.split("\n") if not line.startswith("#"))
            found.update(_KEY_LIKE.findall(text))
    fit = (one for one in found if _LEAST_QUOTE <= len(one) <= erasure.MOST_TEXT)
    return sorted((one for one in fit if any(map(str.isalnum, one))), key=lambda q: (-len(q), q))


def _repeats(caller: Caller, eraser: Eraser, quotes: Eraser) -> list[str]:
    paths = [
        path
        for indexed in caller.stores()
        for path, data in erasing.holding(indexed.store.root, quotes).items()
        if not eraser.owner(path)
    ]
    if not paths:
        return []
    named = ", ".join(sorted(paths)[:_MOST_NAMED]) + ", ..." * (len(paths) > _MOST_NAMED)
    return [
        f"Other files repeat a part of this memory, and stay as they are: {named}. "
        "`herdbook purge --text` erases a text wherever it is."
    ]


def _local_folders(caller: Caller) -> list[Path]:
    found = [caller.checkout.state] if caller.checkout else []
    with suppress(FileNotFoundError):  # The working directory may have been removed.
        start = caller.checkout.start if caller.checkout else Path.cwd()
        found.append(Path(session_folder.locate(str(start))))
    return [folder for folder in found if folder.is_dir()]


def _project_notice(store: Store, held: bool) -> str:
    now = "It is out of the files" if held else "It is not in the files"
    return (
        f"{now} of {store.root}. Their history is the code's, which herdbook never rewrites: if "
        "it was staged or committed there, the team has to rewrite that, as with `git filter-repo`."
    )

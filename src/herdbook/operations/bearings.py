"""The indexes that a hook reads, found and vouched for without opening a vault.

Opening one takes ten times what a hook may. So what an opened vault tells (where the indexes are,
which profiles are this project's, when each index last had everything) is noted in a file, with
stamps of all that it follows from. Only when those or the memories differ is a vault opened.
"""

from __future__ import annotations

import _sqlite3 as sqlite3  # Its wrapper would load `datetime`.
import json
import os
import time

from herdbook.local import finder
from herdbook.search import currency
from herdbook.sessions import shown
from herdbook.sessions.folder import SHOWN
from herdbook.system import spelling
from herdbook.system.bare import native

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from herdbook.operations.caller import Caller

_PATIENCE_S = 1.0
# After a vault could not be opened, hooks leave it alone for so long.
_RESPITE_NS = 30 * 10**9


class Source:
    """One vault's index. `profiles` is None where all count."""

    def __init__(self, noted: dict[str, Any]) -> None:
        self.root: str = noted["root"]
        self.state = os.path.dirname(noted["index"])
        self.profiles: list[str] | None = noted["profiles"]
        self.since: int = noted["since"]
        native.stat(noted["index"])  # SQLite would make one.
        self.db = sqlite3.connect(noted["index"], timeout=0.1, isolation_level=None)


class Bearings:
    """For the checkout around `start`, or for that folder if there is none."""

    def __init__(self, folder: str, start: str) -> None:
        root = (finder.checkout(start) or (start, ""))[0]
        self._start = _nearest_vault(spelling.real(start), root)
        variables = map(os.environ.get, ("HOME", "HERDBOOK_VAULT", "ELEFANTE_VAULT_DIR"))
        # With a stamp that no cloned repository can know, so that none can bring such a file.
        self._key = json.dumps([self._start, *variables, __file__, _stamp(__file__)])
        self._path = os.path.join(folder, SHOWN, f".vaults-{shown.digest(self._key)}")
        self.sources: list[Source] = []

    def __enter__(self) -> Bearings:
        if not self._open(check=True):
            self.renew()
        return self

    def __exit__(self, *_: object) -> None:
        while self.sources:
            self.sources.pop().db.close()

    def renew(self, *, rebuild: bool = False) -> None:
        """The slow way. Without `sources` afterwards, an index is not ready."""
        from contextlib import closing

        from herdbook.model.errors import HerdbookError
        from herdbook.operations.caller import Caller
        from herdbook.operations.open_vaults import OpenVaults
        from herdbook.system import deadline, log

        self.__exit__()
        log.to_stderr()
        try:
            with deadline.within(_PATIENCE_S), closing(OpenVaults.configured()) as home:
                caller = Caller.at(home, None, self._start)
                for indexed in caller.stores() if rebuild else ():
                    indexed.index.discard()
                noted = self.take(caller, _PATIENCE_S)
        except (HerdbookError, OSError):
            # The start of a session tells the cause.
            shown.save(self._path, {"key": self._key, "failed": time.time_ns()})
            return
        if noted and not self._open(check=False):
            shown.save(self._path, {"key": self._key, "failed": time.time_ns()})

    def take(self, caller: Caller, seconds: float) -> bool:
        """Catch the indexes up and note how things stand. False if that needs more time."""
        from herdbook.local import settings
        from herdbook.model import layout, memory, table
        from herdbook.model.text import folded
        from herdbook.operations.collection import AskedFilter
        from herdbook.search import database

        since, ends, vaults = time.time_ns(), time.monotonic() + seconds, []
        for indexed, only in AskedFilter().filters(caller):
            if not indexed.index.hurry(ends - time.monotonic()):
                return False
            names = None if only.profiles is None else [folded(p or "") for p in only.profiles]
            index = str(indexed.store.state / database.FILE)
            noted = {"root": str(indexed.root), "index": index, "inode": _stamp(index)[:1]}
            vaults.append(noted | {"profiles": names, "since": since, "turn": ""})
        roots = {*(home.root for home in caller.home.all()), *(b.root for b in caller.stores())}
        watched: list[object] = [settings.path(), settings.home() / "projects.json"]
        watched += [finder.config_file(str(caller.checkout.common_dir))] if caller.checkout else []
        for root in roots:
            profiles = root / layout.PROFILES
            # The vault's own folder changes when the vault is made.
            watched += [root, root / layout.CONFIG, profiles, *profiles.glob("**/*")]
        paths = (*map(str, watched), database.__file__, table.__file__)
        record = {"key": self._key, "types": memory.TYPES, "stamps": {p: _stamp(p) for p in paths}}
        shown.save(self._path, record | {"vaults": vaults if settings.briefing_room(1) else []})
        return True

    def _open(self, *, check: bool) -> bool:
        record = shown.load(self._path)
        if record.get("key") != self._key:
            return False
        try:
            if "failed" in record:
                return bool(0 <= time.time_ns() - record["failed"] < _RESPITE_NS)
            if check and any(_stamp(path) != was for path, was in record["stamps"].items()):
                return False
            before = json.dumps(record)
            for noted in record["vaults"]:
                self.sources.append(source := Source(noted))
                if check and not _is_current(source, noted, record["types"]):
                    return False
        except (OSError, sqlite3.Error, LookupError, TypeError, AttributeError):
            self.__exit__()
            return False
        if json.dumps(record) != before:
            shown.save(self._path, record)
        return True


def _is_current(source: Source, noted: dict[str, Any], types: list[str]) -> bool:
    """It moves `since` or `turn` on in `noted`."""
    now, db = time.time_ns(), source.db
    if now < source.since or _stamp(noted["index"])[:1] != noted["inode"]:
        return False
    if currency.folders_changed(source.root, types, source.since):
        noted["since"] = now
        return currency.has_all(db, source.root, types, source.since)
    paths = currency.next_turn(db, noted["turn"])
    noted["turn"] = paths[-1] if len(paths) == currency.TURN else ""
    return currency.has(db, source.root, paths, source.since)


def _stamp(path: str) -> list[int]:
    try:
        status = native.stat(path)
    except OSError:
        return []
    return [status.st_ino, status.st_ctime_ns, status.st_size]


def _nearest_vault(folder: str, root: str) -> str:
    """The folder of the nearest project vault, or else `root`: all below it see the same vaults."""
    while len(folder) > len(root):
        if os.path.isfile(os.path.join(folder, ".memory", ".herdbook", "config.yaml")):
            return folder
        folder = os.path.dirname(folder)
    return root

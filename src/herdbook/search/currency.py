"""Whether an index has all that a vault's files say, told without opening the vault.

Writes, syncs and people all end by changing a file, which moves its ctime, and its folder's if
it comes or goes. Hooks load this module, so it imports nothing that is slow.
"""

from __future__ import annotations

import os

from herdbook.system.bare import head, native, statuses

TYPE_CHECKING = False
if TYPE_CHECKING:
    from sqlite3 import Connection

# Files that one call looks at for a save in place, which leaves no trace on the folder.
TURN = 600
_MEMORIES = "memories"
_MOST_HASHED = 300


def _has_changed(status: os.stat_result, since: int) -> bool:
    # File systems stamp by a coarse clock, and some only by every other second.
    grain = 20_000_000 if status.st_ctime_ns % 10**9 else 2 * 10**9
    return status.st_ctime_ns + grain >= since


def folders_changed(root: str, types: list[str], since: int) -> bool:
    for folder in (_MEMORIES, *(f"{_MEMORIES}/{type}" for type in types)):
        try:
            if _has_changed(native.lstat(f"{root}/{folder}"), since):
                return True
        except OSError:
            continue  # If it was there, its parent tells.
    return not os.path.isdir(f"{root}/{_MEMORIES}")


def next_turn(db: Connection, after: str) -> list[str]:
    found = db.execute(
        "SELECT path FROM files WHERE path > ? ORDER BY path LIMIT ?", (after or _MEMORIES, TURN)
    )
    return [path for (path,) in found]


def has_all(db: Connection, root: str, types: list[str], since: int) -> bool:
    """Whether the index, which had everything at the time `since`, has it now."""
    known = {path for (path,) in db.execute("SELECT path FROM files WHERE id IS NOT NULL")}
    found = []
    for folder in (f"{_MEMORIES}/{type}" for type in types):
        try:
            names = os.listdir(f"{root}/{folder}")
        except OSError:
            continue
        found += [f"{folder}/{name}" for name in names if name.endswith(".md") and name[0] != "."]
    if any(path.startswith(_MEMORIES) for path in known.difference(found)):
        return False
    return has(db, root, found, since)


def has(db: Connection, root: str, paths: list[str], since: int) -> bool:
    """Whether the index has what became of these files after the time `since`."""
    try:
        changed = [p for p, status in statuses(root, paths) if _has_changed(status, since)]
    except OSError:
        return False
    return len(changed) <= _MOST_HASHED and all(_is_indexed(db, root, path) for path in changed)


def _is_indexed(db: Connection, root: str, path: str) -> bool:
    from hashlib import sha1

    data = head(f"{root}/{path}", (1 << 20) + 1)
    revision = sha1(b"blob %d\0%b" % (len(data), data), usedforsecurity=False).hexdigest()
    id = os.path.basename(path).removesuffix(".md")
    sql = "SELECT 1 FROM memories WHERE id = ? AND path = ? AND revision = ?"
    return path.isascii() and bool(db.execute(sql, (id, path, revision)).fetchone())

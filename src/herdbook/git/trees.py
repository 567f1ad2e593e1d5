"""Look up, edit and compare git trees. Entries stay raw bytes, as one folder may hold 25,000."""

import re
import threading
from collections import OrderedDict, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import NamedTuple

from herdbook.git import hashing
from herdbook.git.objects import Objects, header
from herdbook.git.rows import Rows
from herdbook.system.bare import native

FILE = 0o100644
FOLDER = 0o40000

_ENTRY = re.compile(rb"[0-7]+ [^\0]+\0.{20}", re.S)
_STRIDE = 64


class Entry(NamedTuple):
    mode: int
    oid: str

    @property
    def is_file(self) -> bool:
        """False for a folder, a symlink or a submodule."""
        return self.mode & 0o170000 == 0o100000


Changes = dict[str, tuple[Entry | None, Entry | None]]

# A tree's id names its content, so one cache serves every repository.
_recent: OrderedDict[str, Rows] = OrderedDict()
_recent_lock = threading.Lock()
_children: dict[tuple[str, str, bool], Entry | None] = {}
_last_diff: tuple[str | None, str | None, Changes] = (None, None, {})


def _remember(oid: str, rows: Rows) -> Rows:
    with _recent_lock:
        _recent[oid] = rows
        _recent.move_to_end(oid)
        if len(_recent) > 24:
            _recent.popitem(last=False)
    return rows


def _rows(objects: Objects, oid: str | None) -> Rows:
    if oid is None:
        return Rows(_order)
    return _remember(oid, _recent.get(oid) or _parsed(objects.read(oid, "tree")))


def _parsed(data: bytes) -> Rows:
    """A wide tree is mostly another version of one that was seen lately."""
    with _recent_lock:
        wide = [rows for rows in reversed(_recent.values()) if len(rows.pieces) > 1]
    alike = (
        rows
        for rows in wide
        if data.startswith(rows.pieces[0].rows[0]) or data.endswith(rows.pieces[-1].rows[-1])
    )
    return next(alike, Rows(_order)).next_version(_ENTRY, data)


def _split(row: bytes) -> tuple[str, Entry]:
    mode, _, name = row[:-21].partition(b" ")
    return native.fsdecode(name), Entry(int(mode, 8), row[-20:].hex())


def _order(row: bytes) -> bytes:
    if row.startswith(b"100644 "):
        return row[7:-21]
    mode, _, name = row[:-21].partition(b" ")
    return name + b"/" if mode.lstrip(b"0") == b"40000" else name


def _key(name: str, *, folder: bool) -> bytes:
    return native.fsencode(name) + (b"/" if folder else b"")


def _entry(rows: Rows, name: str, *, folder: bool) -> Entry | None:
    row = rows.get(_key(name, folder=folder))
    return _split(row)[1] if row else None


def lookup(objects: Objects, tree: str | None, path: str) -> Entry | None:
    *folders, name = path.split("/")
    for folder in folders:
        tree = subtree(objects, tree, folder)
    return _child(objects, tree, name, folder=False)


def subtree(objects: Objects, tree: str | None, name: str) -> str | None:
    found = _child(objects, tree, name, folder=True)
    return found.oid if found else None


def _child(objects: Objects, tree: str | None, name: str, *, folder: bool) -> Entry | None:
    if tree is None:
        return None
    key = tree, name, folder
    try:
        return _children[key]
    except KeyError:
        if len(_children) > 4096:
            _children.clear()
        found = _children[key] = _entry(_rows(objects, tree), name, folder=folder)
        return found


def entries(objects: Objects, tree: str | None, paths: Iterable[str]) -> dict[str, Entry]:
    wanted = list(paths)
    if len(wanted) <= _STRIDE:
        return {path: entry for path in wanted if (entry := lookup(objects, tree, path))}
    by_folder: dict[str, list[str]] = defaultdict(list)
    for path in wanted:
        by_folder[path[: path.rfind("/") + 1]].append(path)
    found: dict[str, Entry] = {}
    for prefix, inside in by_folder.items():
        folder = tree
        for name in prefix.split("/")[:-1]:
            folder = subtree(objects, folder, name)
        rows = _rows(objects, folder)
        # Taking a row apart costs a tenth of a search for it.
        if len(inside) * 10 > len(rows):
            listed = {prefix + name: e for name, e in map(_split, rows) if e.mode != FOLDER}
            found |= {path: listed[path] for path in inside if path in listed}
        else:
            found |= {path: entry for path in inside if (entry := lookup(objects, tree, path))}
    return found


def first_files(objects: Objects, tree: str | None, folder: str, most: int) -> dict[str, Entry]:
    """The files among a folder's first entries, hidden ones apart. The rest is not taken apart."""
    for name in folder.split("/"):
        tree = subtree(objects, tree, name)
    rows = _ENTRY.finditer(objects.read(tree, "tree") if tree else b"")
    found = (_split(row[0]) for row in rows)
    shown = ((name, entry) for name, entry in found if entry.is_file and name[0] != ".")
    return {f"{folder}/{name}": entry for name, entry in islice(shown, most)}


def is_blocked(objects: Objects, tree: str | None, path: str) -> bool:
    """Whether a file at `path` would displace a folder, or need a folder where a file is."""
    *folders, name = path.split("/")
    for folder in folders:
        rows = _rows(objects, tree)
        if _entry(rows, folder, folder=False):
            return True
        found = _entry(rows, folder, folder=True)
        tree = found.oid if found else None
    return _entry(_rows(objects, tree), name, folder=True) is not None


def edit(objects: Objects, tree: str | None, changes: Mapping[str, Entry | None]) -> str:
    """A tree with these paths set, or removed where the entry is None."""
    return _edit(objects, tree, changes) or objects.add("tree", b"")


def _edit(objects: Objects, tree: str | None, changes: Mapping[str, Entry | None]) -> str | None:
    if not changes:
        return tree
    rows, added = _rows(objects, tree).copy(), list[bytes]()

    def put(name: str, entry: Entry | None, *, folder: bool) -> None:
        row = entry and b"%o %b\0%b" % (entry.mode, native.fsencode(name), bytes.fromhex(entry.oid))
        if not rows.put(_key(name, folder=folder), row) and row:
            added.append(row)
            # A name is a file or a folder, never both.
            rows.put(_key(name, folder=not folder), None)

    below: dict[str, dict[str, Entry | None]] = defaultdict(dict)
    for path, entry in changes.items():
        name, slash, rest = path.partition("/")
        if slash:
            below[name][rest] = entry
        else:
            put(name, entry, folder=False)
    for name, inner in below.items():
        found = _entry(rows, name, folder=True)
        oid = _edit(objects, found.oid if found else None, inner)
        put(name, Entry(FOLDER, oid) if oid else None, folder=True)
    if not rows:
        return None
    parts = rows.parts()
    oid = objects.add("tree", parts, after=tree)
    if added:
        hashing.expect([header("tree", [*parts, added[0]]), *parts])
    _remember(oid, rows)
    return oid


def diff(objects: Objects, old: str | None, new: str | None) -> Changes:
    """Each path whose entry differs, with its old and new entry."""
    # The search index asks for what a publish has just worked out.
    global _last_diff
    if (last := _last_diff)[:2] == (old, new):
        return dict(last[2])
    found = {path: (was, now) for path, was, now in _diff(objects, old, new, "")}
    if len(found) < _STRIDE:
        _last_diff = old, new, dict(found)
    return found


def _trimmed(one: list[bytes], other: list[bytes]) -> tuple[list[bytes], list[bytes]]:
    """Both without most of what they share at the start and at the end."""
    start, end, most = 0, 0, min(len(one), len(other)) - _STRIDE

    def last(rows: list[bytes]) -> list[bytes]:
        return rows[len(rows) - end - _STRIDE : len(rows) - end]

    while start <= most and one[start : start + _STRIDE] == other[start : start + _STRIDE]:
        start += _STRIDE
    while start + end <= most and last(one) == last(other):
        end += _STRIDE
    return one[start : len(one) - end], other[start : len(other) - end]


def _diff(
    objects: Objects, old: str | None, new: str | None, prefix: str
) -> Iterator[tuple[str, Entry | None, Entry | None]]:
    if old == new:
        return
    one, other = _rows(objects, old), _rows(objects, new)
    if not one:
        for name, entry in map(_split, other):
            if entry.mode == FOLDER:
                yield from _diff(objects, None, entry.oid, f"{prefix}{name}/")
            else:
                yield prefix + name, None, entry
        return
    before, after = map(set, _trimmed(one.apart_from(other), other.apart_from(one)))
    gone = {_order(row): _split(row) for row in before - after}
    come = {_order(row): _split(row) for row in after - before}
    for key in sorted(gone.keys() | come.keys()):
        name = (gone.get(key) or come[key])[0]
        was, now = (side[key][1] if key in side else None for side in (gone, come))
        if key.endswith(b"/"):
            inner = (entry.oid if entry else None for entry in (was, now))
            yield from _diff(objects, next(inner), next(inner), f"{prefix}{name}/")
        else:
            yield prefix + name, was, now


def files(objects: Objects, tree: str | None) -> dict[str, Entry]:
    return {path: now for path, _, now in _diff(objects, None, tree, "") if now}


def names(objects: Objects, tree: str | None) -> set[str]:
    """Those of a tree's own files and folders."""
    return {_split(row)[0] for row in _rows(objects, tree)}

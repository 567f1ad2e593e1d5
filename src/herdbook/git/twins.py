"""Paths in a tree that differ only in letter case or Unicode form."""

import re

from herdbook.git import trees
from herdbook.git.objects import Objects
from herdbook.system.bare import native
from herdbook.system.spelling import folded

_NAME = re.compile(rb"[0-7]+ ([^\0]+)\0.{20}", re.S)
# By the tree's id, which names its content.
_spellings: dict[str, dict[str, list[str]]] = {}


def of(objects: Objects, tree: str | None, path: str) -> list[str]:
    """The other files of the tree that are one with `path` on macOS or Windows."""
    *folders, name = path.split("/")
    places = [("", tree)]
    for folder in folders:
        places = [
            (f"{prefix}{one}/", trees.subtree(objects, oid, one))
            for prefix, oid in places
            for one in _alike(objects, oid, folder)
        ]
    found = (prefix + one for prefix, oid in places for one in _alike(objects, oid, name))
    entries = trees.entries(objects, tree, (one for one in found if one != path))
    return [one for one, entry in entries.items() if entry.is_file]


def _alike(objects: Objects, tree: str | None, name: str) -> list[str]:
    if tree is None:
        return []
    if (names := _spellings.get(tree)) is None:
        names = {}
        for one in map(native.fsdecode, _NAME.findall(objects.read(tree, "tree"))):
            names.setdefault(folded(one), []).append(one)
        if len(_spellings) > 16:
            _spellings.clear()
        _spellings[tree] = names
    return names.get(folded(name), [])

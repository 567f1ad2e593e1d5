"""Vet the lines of a fence that both sides changed."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any

import yaml

from herdbook.model.body.matching import other_than
from herdbook.model.body.tree import BASE, SIDES, Part

_SETTING = re.compile(r"""\s*(?:export\s+)?(["']?[A-Za-z_][\w.-]*["']?)\s*(?:=|:\s)""")
_SECTION = re.compile(r"\[[^\]]+\]+\s*")
_ABSENT = object()


class _Unsound(ValueError):
    """It does not parse, or holds a key twice."""


def is_sound(fence: Part, lines: list[Part], text_of: Callable[[list[str]], str]) -> bool:
    """`text_of` joins a version's lines into its whole text."""
    merged = [_chosen(part) for part in lines]
    if not _keeps_context(fence, lines, merged):
        return False
    info = (fence.any.own.lstrip("`~ ").lower().split() or [""])[0]
    if (found := _LANGUAGES.get(info)) is None:
        return True
    load, most = found
    versions = [[line.own for line in node.children] if node else [] for node in fence.nodes]
    texts = [text_of(one) for one in (*versions, merged)]
    if max(map(len, texts)) > most:
        return False
    base, ours, theirs, result = (_loaded(load, text) for text in texts)
    if isinstance(ours, _Unsound) or isinstance(theirs, _Unsound):
        return True
    if isinstance(result, _Unsound):
        return False
    return isinstance(base, _Unsound) or _agrees(base, ours, theirs, result)


def _chosen(part: Part) -> str:
    was, ours, theirs = part.nodes
    return (theirs if theirs and (not ours or (was and was.own == ours.own)) else part.any).own


def _keeps_context(fence: Part, lines: list[Part], merged: list[str]) -> bool:
    """Each new or moved line is in the block where its side put it, and sets no name twice."""
    result = dict(zip(lines, _contexts(lines, merged), strict=True))
    settings: dict[object, int] = {}
    old = fence.children_in(BASE)
    before = dict(zip(old, _contexts([n.part for n in old], [n.own for n in old]), strict=True))
    openers = []
    for side in SIDES:
        own = fence.children_in(side)
        contexts = list(_contexts([line.part for line in own], [line.own for line in own]))
        openers.append({opener for opener, _ in contexts})
        for line, context in zip(own, contexts, strict=True):
            was = line.part.nodes[BASE]
            if (was and before.get(was) == context) or line.part not in result:
                continue
            if not line.own.strip():
                continue
            if result[line.part] != context or _is_reworded(context[0], side):
                return False
            if was or all(line.part.nodes[1:]) or not line.words:
                continue
            name = found[1] if (found := _SETTING.match(line.own)) else line.own
            if settings.setdefault((context, name), side) != side:
                return False
    # A block that has lost all of its lines may not parse.
    return openers[0] & openers[1] & result.keys() <= {opener for opener, _ in result.values()}


def _is_reworded(opener: Part | None, side: int) -> bool:
    """Whether the other side has put another line in the place of the block's first."""
    was, other = (opener.nodes[BASE], opener.nodes[other_than(side)]) if opener else (None, None)
    return bool(was and other and was.words - other.words)


def _contexts(parts: list[Part], texts: list[str]) -> Iterator[tuple[Part | None, bool]]:
    """For each line: the one that opens its block, and whether it continues the line above."""
    open_: list[tuple[int, Part]] = []
    continues = False
    for part, text in zip(parts, texts, strict=True):
        if not text.strip():
            yield None, False
            continue
        depth = -1 if _SECTION.fullmatch(text) else len(text) - len(text.lstrip())
        while open_ and open_[-1][0] >= depth:
            open_.pop()
        yield open_[-1][1] if open_ else None, continues
        open_.append((depth, part))
        continues = text.endswith("\\")


def _loaded(load: Callable[[str], Any], text: str) -> Any:
    try:
        return load(text)
    except (ValueError, yaml.YAMLError, RecursionError):
        return _Unsound()


def _agrees(base: Any, ours: Any, theirs: Any, result: Any) -> bool:
    """Whether the result holds each side's change to the data, and nothing else."""
    if theirs in (base, ours):
        return bool(result == ours)
    if ours == base:
        return bool(result == theirs)
    sides = (ours, theirs, result)
    if all(isinstance(one, dict) for one in sides):
        was = base if isinstance(base, dict) else {}
        keys = {*was, *ours, *theirs, *result}
        return all(_agrees(*(one.get(key, _ABSENT) for one in (was, *sides))) for key in keys)
    if all(isinstance(one, list) for one in sides):
        old = base if isinstance(base, list) else []
        if len({len(one) for one in (old, *sides)}) == 1 and all(map(_agrees, old, *sides)):
            return True
        # Otherwise every element is one that a side has, whole.
        known = {repr(element) for element in (*ours, *theirs)}
        return all(repr(element) in known for element in result)
    return isinstance(result, str) and "\n" in result  # A text of several lines merges by line.


def _without_repeats(pairs: list[tuple[Any, Any]]) -> dict[Any, Any]:
    if len(found := dict(pairs)) < len(pairs):
        raise _Unsound
    return found


def _json(text: str) -> Any:
    return json.loads(text, object_pairs_hook=_without_repeats)


def _toml(text: str) -> Any:
    import tomllib

    return tomllib.loads(text)


def _yaml(text: str) -> Any:
    """From the parser's events, so that no alias is ever expanded."""
    stack: list[list[Any]] = [[]]
    anchors = set()
    for event in yaml.parse(text, yaml.CBaseLoader):
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in anchors:
                raise _Unsound
            stack[-1].append(("*", event.anchor))
            continue
        if isinstance(event, yaml.NodeEvent):
            anchors.add(event.anchor)
        if isinstance(event, yaml.ScalarEvent):
            stack[-1].append(event.value)
        elif isinstance(event, yaml.CollectionStartEvent):
            stack.append([])
            if len(stack) > 100:
                raise _Unsound
        elif isinstance(event, yaml.CollectionEndEvent):
            items = stack.pop()
            pairs = list(zip(map(repr, items[::2]), items[1::2], strict=False))
            is_map = isinstance(event, yaml.MappingEndEvent)
            stack[-1].append(_without_repeats(pairs) if is_map else items)
    return stack[0][0] if len(stack[0]) == 1 else stack[0]


# Each with the most characters that can be checked in time.
_LANGUAGES: dict[str, tuple[Callable[[str], Any], int]] = {
    **dict.fromkeys(("json", "jsonc", "json5"), (_json, 1 << 20)),
    **dict.fromkeys(("yaml", "yml"), (_yaml, 100_000)),
    "toml": (_toml, 60_000),
}


def changed_by_both(part: Part) -> bool:
    if part.any.kind not in ("fence", "raw") or not all(part.nodes):
        return False
    return len({node.key for node in part.nodes if node}) == 3

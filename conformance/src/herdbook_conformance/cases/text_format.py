"""The level `format`: the data files, put to a tool that only reads, writes and merges files.

A server is not asked these, as `core` and `sync` check the same through its tools.
"""

import json
import re
from collections.abc import Callable, Iterator
from functools import partial

from herdbook_conformance import data, levels, tables
from herdbook_conformance.case import Case
from herdbook_conformance.cases.core_data import as_memory_merge, expect_allowed
from herdbook_conformance.cases.core_support import expect_like, file_of, path_of
from herdbook_conformance.client import Json
from herdbook_conformance.repo import revision_of
from herdbook_conformance.verdicts import Failure, expect, expect_equal
from herdbook_conformance.world import World

_ID = "mem_k3x9a0b1c2d4"


def _file(version: Json | None) -> Json | None:
    if version is None:
        return None
    path, content = tables.file_in(version, _ID)
    return {"path": path, "hex": content.hex()}


def _ask(world: World, method: str, **params: object) -> Json:
    world.log.append(f"{method} {json.dumps(params):.400}")
    result: Json = world.solo()[1].request(method, params)["result"]
    return result


def _text(file: Json | None) -> str:
    try:
        return bytes.fromhex((file or {})["hex"]).decode()
    except (KeyError, TypeError, ValueError):
        raise Failure(f"this is no file in UTF-8: {file!r:.200}") from None


def _memory(world: World, file: Json | None) -> Json:
    memory: Json = _ask(world, "read", file=file)["memory"]
    expect(isinstance(memory, dict), "the file was to be readable")
    return memory


def _read(world: World, entry: Json) -> None:
    if entry.get("unreadable"):
        expect_equal(_ask(world, "read", file=_file(entry))["memory"], None, "the memory")
    else:
        revision = revision_of(entry["file"].encode())
        wanted = {**entry["fields"], "id": _ID, "revision": revision}
        expect_like(_memory(world, _file(entry)), wanted, "memory")


def _merged(world: World, entry: Json) -> Json:
    sides = {side: _file(entry[side]) for side in ("base", "current", "incoming")}
    return _ask(world, "merge", **sides)


def _merge(world: World, entry: Json) -> None:
    merged, wanted = _merged(world, entry), entry["result"]
    expect_equal(merged["disputed"], entry["disputed"], "the disputed parts")
    if "folder" in wanted:
        expect_like(merged["file"], {"path": path_of(_ID, wanted["folder"])}, "file")
    for part in wanted.get("contains", ()):
        expect(part in _text(merged["file"]), f"the result lacks {part!r}")
    if "fields" in wanted:
        expect_like(_memory(world, merged["file"]), wanted["fields"], "memory")


def _merge_bodies(world: World, entry: Json) -> None:
    merged = _merged(world, as_memory_merge(entry, entry))
    expect(merged["disputed"] in ([], ["body"]), f"disputed is {merged['disputed']!r:.200}")
    expect_allowed(entry, _memory(world, merged["file"])["body"], bool(merged["disputed"]))


def _written(world: World, before: str, fields: Json) -> str:
    file = _file({"folder": "memories/project", "file": before})
    after = _ask(world, "write", file=file, fields=fields)["file"]
    text = _text(after)
    expect_like(_memory(world, after), {"body": "Text.", **fields}, "memory")
    return text


def _write_keeps(world: World) -> None:
    kept = "# Why.\nname:   'N'\nowner: {team: [a,  b]}\nx: *bold* text\n"
    text = _written(world, f"---\n{kept}tags: [a] # Inside.\n---\nText.\n", {"tags": ["a", "b"]})
    expect(text.startswith(f"---\n{kept}# Inside.\ntags:"), f"the file is {text!r:.400}")


def _write_quotes(world: World) -> None:
    for name in ("no", "1.10", "null", "a: b", "a #b", "[draft]", "*x"):
        text = _written(world, file_of(), {"name": name})
        expect(re.search(r"^name: +[\"'|>]", text, re.M), f"YAML would misread {text!r:.200}")
    time = "2026-04-14T09:30:00.000Z"
    text = _written(world, file_of(), {"expires_at": time})
    expect(f"expires_at: '{time}'\n" in text, f"the time is spelled otherwise in {text!r:.200}")


def _read_row(world: World, row: Json) -> None:
    tables.expect_read(row, _ID, _ask(world, "read", file=_file(row))["memory"])


def _write_row(world: World, row: Json) -> None:
    after = _ask(world, "write", file=_file(row), fields=row["fields"])["file"]
    tables.expect_written(row, _text(after), _memory(world, after))


def _merge_row(world: World, row: Json) -> None:
    merged = _merged(world, row)
    expect_equal(merged["disputed"], row["disputed"], "the disputed parts")
    file = merged["file"]
    found = (file["path"], _text(file).encode()) if file else None
    tables.expect_merged(row, _ID, found, lambda: _memory(world, file))


def _by_row(run: Callable[[World, Json], None]) -> Callable[[World, Json], None]:
    return lambda world, table: tables.each(table["rows"], lambda _, row: run(world, row))


def _of_data(name: str, run: Callable[[World, Json], None]) -> Iterator[Case]:
    def expanded(entry: Json, world: World) -> None:
        run(world, data.expand(entry))

    # Only the frozen entries, so that this level is as stable as the others.
    lists = json.loads(levels.FROZEN.read_text("utf-8")).values()
    frozen = {case.removeprefix("sync/") for cases in lists for case in cases}
    for entry in data.load(name):
        if entry["name"] in frozen:
            body, should = partial(expanded, entry), entry.get("should", False)
            yield Case(entry["name"], "format", (*entry["rules"],), body, True, should=should)


def format_cases() -> list[Case]:
    return [
        *_of_data("format.json", _read),
        *_of_data("memory-merges.json", _merge),
        *_of_data("body-merges.json", _merge_bodies),
        *_of_data("format-tables.json", _by_row(_read_row)),
        *_of_data("write-tables.json", _by_row(_write_row)),
        *_of_data("memory-merge-tables.json", _by_row(_merge_row)),
        *_of_data("body-merge-tables.json", _by_row(_merge_bodies)),
        Case("write/keeps-what-people-typed", "format", ("FILE-11",), _write_keeps, shared=True),
        Case("write/quotes", "format", ("FILE-10",), _write_quotes, shared=True),
    ]

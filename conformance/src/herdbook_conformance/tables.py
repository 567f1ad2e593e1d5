"""Judges the rows of the data files' tables, for a server and for a tool with none."""

import json
import re
from collections.abc import Callable, Iterable

from herdbook_conformance.cases.core_support import expect_like, path_of
from herdbook_conformance.client import Json
from herdbook_conformance.repo import revision_of
from herdbook_conformance.verdicts import Failure, ServerGone, expect, expect_equal

File = tuple[str, bytes]

SIDES = ("base", "current", "incoming")
# Unquoted, YAML 1.1 or 1.2 reads these as something other than that text. `y` and `n` are left
# out, as the common libraries for 1.1 take them for text.
_NEEDS_QUOTES = re.compile(
    r"(?i:yes|no|on|off|true|false|null|~|\.inf|\.nan|0[xob]\w+|[-+]?\.?\d[-\d_.:etz]*)"
    r"|[][{}*&!|>%@`].*|[-?] .*|.*(: | #).*|.*:"
)
_NEEDS_AN_ESCAPE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ufffe\uffff]| [\u2028\u2029] ")
_NUMBER = r"\+?(0|[1-9]\d*|\d*\.\d*([eE][-+]\d+)?)"


def each(rows: Iterable[Json], check: Callable[[int, Json], None]) -> None:
    """Check all rows, and name the first few that fail."""
    faults = []
    for number, row in enumerate(rows):
        try:
            check(number, row)
        except ServerGone:
            raise
        except Failure as failure:
            shown = [row[key] for key in ("file", *SIDES) if key in row]
            faults.append(f"row {number}, {json.dumps(shown)[1:-1]:.400}: {failure}")
    if faults:
        more = [f"and {len(faults) - 5} more rows"] if faults[5:] else []
        raise Failure("\n".join(faults[:5] + more))


def file_in(version: Json, id: str) -> File:
    path = path_of(id, version.get("folder", "memories/project"))
    return path, version["file"].encode(errors="surrogateescape")


def _expect_fields(memory: Json, fields: Json) -> None:
    # An empty list may be left out (TOOL-4).
    expect_like({"evidence": [], "supersedes": [], **memory}, fields, "memory")


def _expect_parts(text: str, wanted: Json) -> None:
    for part in wanted.get("contains", ()):
        expect(part in text, f"the file lacks {part!r}: {text!r:.400}")
    for part in wanted.get("lacks", ()):
        expect(part not in text, f"the file has {part!r}: {text!r:.400}")


def expect_read(row: Json, id: str, memory: Json | None) -> None:
    """`memory` is None where the program found the file unreadable."""
    if row.get("unreadable"):
        expect(memory is None, "the file was to be unreadable")
    elif memory is None:
        raise Failure("the file was to be readable")
    else:
        fields = {key: id if value == "$id" else value for key, value in row["fields"].items()}
        _expect_fields(memory, {**fields, "id": id, "revision": revision_of(file_in(row, id)[1])})


def expect_written(row: Json, text: str, memory: Json) -> None:
    """`text` is the file after the row's fields were set, and `memory` how it then reads."""
    _expect_fields(memory, row["fields"])
    _expect_parts(text, row)
    expect(not _NEEDS_AN_ESCAPE.search(text), f"YAML needs an escape in {text!r:.400}")
    for key, value in row["fields"].items():
        old, new = (re.search(rf"^{key}:.*(\n(- | ).*)*", t, re.M) for t in (row["file"], text))
        if not new or (old and old[0] == new[0]):
            continue
        block = new[0].removeprefix(f"{key}:")
        if isinstance(value, int | float):
            expect(re.fullmatch(_NUMBER, block.strip()), f"{new[0]!r} is no number in both YAMLs")
            continue
        for item in filter(_NEEDS_QUOTES.fullmatch, value if isinstance(value, list) else [value]):
            plain = rf"(\A|^ *- |\[|,) *{re.escape(item)} *(,|\]|$)"
            expect(not re.search(plain, block, re.M), f"{item!r} is not quoted in {new[0]!r:.400}")


def expect_merged(row: Json, id: str, found: File | None, read: Callable[[], Json]) -> None:
    wanted = row["result"]
    if "is" in wanted:
        side = row[wanted["is"]]
        expect_equal(found, side and file_in(side, id), f"the result, which is {wanted['is']}")
        return
    if found is None:
        raise Failure("the result has no file")
    expect_equal(found[0], path_of(id, wanted["folder"]), "the result's path")
    _expect_parts(found[1].decode(errors="replace"), wanted)
    _expect_fields(read(), wanted.get("fields", {}))

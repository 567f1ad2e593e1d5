"""All that is printed passes through here, and is made inert on the way.

A terminal gets colour and tables from rich. A pipe gets plain, complete text without loading it.
"""

import io
import json
import os
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING, Any, TextIO, TypeAlias

import click

from herdbook.model.text import inert, one_line
from herdbook.system import terminal

if TYPE_CHECKING:
    from rich.console import Console


@dataclass(frozen=True, slots=True)
class Styled:
    text: str
    style: str = ""


@dataclass(frozen=True, slots=True)
class Column:
    """Only a column that `wraps` gives way on a narrow terminal."""

    title: str
    style: str = ""
    wraps: bool = False


@dataclass(frozen=True, slots=True)
class Table:
    """In a pipe: a line for each row, tabs between the cells, and no titles."""

    columns: Sequence[Column]
    rows: Sequence[Sequence[str]]


Line: TypeAlias = str | Styled | list[str | Styled]
Block: TypeAlias = Line | Table

ID = "cyan"
_NARROWEST_WRAP = 12
# Rich takes about a second for so many lines.
_MOST_STYLED = 10_000
_IN_ONE_PART = 500


def tolerate_any_encoding() -> None:
    """Spell out, as `\\u65e5`, what the terminal's encoding lacks."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


def out(blocks: Iterable[Block]) -> None:
    _print(sys.stdout, blocks)


def err(blocks: Iterable[Block]) -> None:
    _print(sys.stderr, blocks)


def warn(warnings: Iterable[str]) -> None:
    err([Styled("warning: ", "yellow"), warning] for warning in warnings)


def plain_data(value: object) -> Any:
    import msgspec

    return msgspec.to_builtins(value)


def as_json(value: object) -> str:
    # ASCII only, so that it is inert on a terminal and valid in any encoding.
    return json.dumps(plain_data(value), separators=(",", ":"))


def print_json(value: object) -> None:
    write(sys.stdout, as_json(value) + "\n")


def json_in_parts(data: Mapping[str, object], indent: int | None = None) -> Iterator[str]:
    """One object and a line break. Its lists may be iterators, and are never held whole as text."""
    end = "" if indent is None else "\n"
    margin, colon = end + " " * (indent or 0), ": " if end else ":"

    def text(value: object) -> str:
        whole = json.dumps(plain_data(value), indent=indent, separators=(",", colon))
        return whole.replace("\n", margin)

    yield "{"
    for place, (key, value) in enumerate(data.items()):
        yield "," * bool(place) + margin + text(key) + colon
        if isinstance(value, list | Iterator):
            items, lead = iter(value), "["
            while some := list(islice(items, _IN_ONE_PART)):
                yield lead + text(some)[1:].removesuffix(f"{margin}]")
                lead = ","
            yield "[]" if lead == "[" else f"{margin}]"
        else:
            yield text(value)
    yield f"{end}}}\n"


def write(stream: TextIO | None, text: str) -> None:
    """Write and flush text that is already safe. A reader that has left stops nothing."""
    if stream is not None:
        with _writing_to(stream):
            stream.write(text)
            stream.flush()


async def write_document(text: str) -> None:
    """As `write`, for standard output that is meant to become a file, and may be large."""
    import aiofiles

    if sys.stdout is not None:
        with _writing_to(sys.stdout):
            await aiofiles.stdout.write(text)
            await aiofiles.stdout.flush()


@contextmanager
def _writing_to(stream: TextIO) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        # What is still buffered would fail again when the interpreter exits.
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), stream.fileno())
        if not terminal.has_no_reader(error):
            raise click.ClickException(f"The output was not written: {error.strerror}.") from None


def _print(stream: TextIO | None, blocks: Iterable[Block]) -> None:
    if stream is not None and (found := list(blocks)):
        styled = stream.isatty() and len(found) <= _MOST_STYLED
        write(stream, _rich(stream, found) if styled else "".join(map(_plain, found)))


def _spans(line: Line) -> list[tuple[str, str]]:
    parts = line if isinstance(line, list) else [line]
    styled = (Styled(part) if isinstance(part, str) else part for part in parts)
    return [(inert(part.text), part.style) for part in styled]


def _plain(block: Block) -> str:
    if isinstance(block, Table):
        return "".join("\t".join(map(one_line, row)) + "\n" for row in block.rows)
    return "".join(text for text, _ in _spans(block)) + "\n"


def _rich(stream: TextIO, blocks: list[Block]) -> str:
    from rich.console import Console
    from rich.text import Text

    console = Console(file=stream, markup=False, emoji=False, highlight=False)
    with console.capture() as capture:
        for block in blocks:
            if isinstance(block, Table):
                _rich_table(console, block)
            else:
                # The terminal folds long lines itself, so ids and commands can be copied whole.
                console.print(Text.assemble(*_spans(block)), soft_wrap=True)
    return capture.get()


def _rich_table(console: "Console", table: Table) -> None:
    import rich.table
    from rich.cells import cell_len
    from rich.text import Text

    cells = [[one_line(cell) for cell in row] for row in table.rows]
    used = [n for n in range(len(table.columns)) if any(row[n] for row in cells)]
    drawn = rich.table.Table(box=None, pad_edge=False, header_style="dim")
    least = 0
    for n in used:
        column = table.columns[n]
        widest = max(map(cell_len, [column.title, *(row[n] for row in cells)]))
        least += 2 + (min(widest, _NARROWEST_WRAP) if column.wraps else widest)
        drawn.add_column(
            column.title, style=column.style, no_wrap=not column.wraps, overflow="fold"
        )
    if least - 2 > console.width:
        # No room for columns, and rich would cut the ids to make some.
        for row in cells:
            spans = (Text(row[n], table.columns[n].style) for n in used if row[n])
            console.print(Text("  ").join(spans), soft_wrap=True)
        return
    for row in cells:
        drawn.add_row(*(Text(row[n]) for n in used))
    console.print(drawn)

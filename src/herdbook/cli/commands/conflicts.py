"""Show both sides of a conflict, and settle it."""

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING, Literal

import click

from herdbook.cli import views
from herdbook.cli.body import body_options
from herdbook.cli.completions import disputed_ids
from herdbook.cli.invocation import Invocation
from herdbook.cli.options import list_option, offering
from herdbook.cli.output import ID, Line, Styled
from herdbook.cli.runner import Change, with_vault, writes
from herdbook.model import diffs
from herdbook.model.errors import InvalidError, NotFoundError
from herdbook.model.memory import Memory
from herdbook.model.results import Conflict
from herdbook.model.text import counted, one_line
from herdbook.system import progress

if TYPE_CHECKING:
    from herdbook.api.vault import Vault

_CONTEXT_LINES = 2
_STYLES = {"current": "green", "other": "yellow"}


@click.command()
@click.argument("id", required=False, shell_complete=disputed_ids)
@with_vault
async def conflicts(call: Invocation, vault: "Vault", /, id: str | None) -> None:
    """Show both sides of each conflict, and how to settle it."""
    found = await vault.conflicts(id)
    lines: list[Line] = []
    records = Counter(conflict.id for conflict in found)
    for conflict in () if call.json else progress.over("Reading conflicts", found):
        lines += [""] * bool(lines)
        lines += _sides(vault, conflict, await _current(vault, conflict))
        lines += _ways_out(call, conflict, alone=records[conflict.id] == 1)
    call.show({"conflicts": found}, lines or ["No open conflicts."])


async def _current(vault: "Vault", conflict: Conflict) -> Memory | None:
    """None for a file that is no memory, and for a memory that is gone or cannot be read."""
    try:
        return (await vault.read(conflict.id)).memory if conflict.other else None
    except (NotFoundError, InvalidError):
        return None


def _sides(vault: "Vault", conflict: Conflict, current: Memory | None) -> Iterator[Line]:
    other = conflict.other
    named = current or other
    yield [
        Styled(one_line(conflict.id), ID),
        Styled(f"  {one_line(named.name)}" if named else "", "bold"),
    ]
    yield from views.facts(
        [
            ("disputed", conflict.fields),
            # A forgetting is set aside whoever made it, and `author` is the incoming side's.
            ("other by", None if "forgotten" in conflict.fields else conflict.author),
            ("record", conflict.revision),
        ]
    )
    yield ""
    if other and other.retired_at:
        why = f": {other.retired_reason}" if other.retired_reason else ""
        yield from _side("current", "", current.body if current else "(forgotten or unreadable)")
        yield from _side("other", "", f"(forgotten{why})")
    elif other and current is None:
        yield from _side("current", "", "(forgotten or unreadable)")
        yield from _side("other", "", other.body)
    elif other and current:
        yield from _fields(conflict, current, other)
    if other is None or not set(conflict.fields) <= {*Memory.__struct_fields__, "forgotten"}:
        # Another kind of file, or a key of the user's own: only the files have the values.
        here = vault.path / conflict.id
        if other is None and "/_files/" in conflict.path:
            yield from _side("current", " file", str(here))
        yield from _side("other", " file", str(vault.path / conflict.path))


def _fields(conflict: Conflict, current: Memory, other: Memory) -> Iterator[Line]:
    for field in conflict.fields:
        if field == "body":
            yield from _bodies(current.body, other.body)
        elif field in Memory.__struct_fields__:
            for side, memory in (("current", current), ("other", other)):
                yield from _side(side, f" {field}", views.value_text(getattr(memory, field)))


def _side(side: str, what: str, text: str) -> Iterator[Line]:
    yield Styled(f"{side}{what}:", "bold")
    for line in (text or "(none)").split("\n"):
        yield Styled(f"    {line}", _STYLES[side])


def _bodies(current: str, other: str) -> Iterator[Line]:
    """Each side's own lines, marked, with a little of what is around them."""
    texts = {"current": current.split("\n"), "other": other.split("\n")}
    hunks = diffs.hunks(texts["current"], texts["other"], _CONTEXT_LINES)
    opcodes = [opcode for hunk in hunks for opcode in hunk]
    for side, lines in texts.items():
        yield Styled(f"{side} body:", "bold")
        shown = 0
        for tag, *bounds in opcodes:
            start, end = bounds[:2] if side == "current" else bounds[2:]
            if start > shown:
                yield _skipped(start - shown)
            for line in lines[start:end]:
                yield f"    {line}" if tag == "equal" else Styled(f"  > {line}", _STYLES[side])
            shown = end
        if shown < len(lines):
            yield _skipped(len(lines) - shown)


def _skipped(count: int) -> Line:
    return Styled(f"    ({counted(count, 'line')} the same)", "dim")


def _ways_out(call: Invocation, conflict: Conflict, *, alone: bool) -> Iterator[Line]:
    which = ("resolve", conflict.id, *(() if alone else ("--revision", conflict.revision)))
    yield ""
    yield "Settle it with one of:"
    yield f"  {call.command(*which, '--keep', 'current')}"
    yield f"  {call.command(*which, '--keep', 'other')}"
    if conflict.other and "body" in conflict.fields:
        yield f"  {call.command(*which, '--body', 'The whole new text')}"


@click.command()
@click.argument("id", shell_complete=disputed_ids)
@click.option("--keep", help="The side that is right.", **offering(("current", "other")))
@body_options()
@list_option("--revision", "revisions", metavar="REVISION", help="Only this record. Repeatable.")
@writes
async def resolve(
    call: Invocation,
    vault: "Vault",
    /,
    id: str,
    keep: Literal["current", "other"] | None,
    body: str | None,
    revisions: list[str] | None,
) -> Change:
    """Settle a conflict: keep one side, or give new text.

    `--keep other` takes only the disputed parts from the other side. New text is the whole body.
    Either way, what others have changed elsewhere in the memory since the conflict arose stays.
    """
    if (keep is None) == (body is None):
        raise click.UsageError("Give one of --keep current, --keep other, --body or --body-file.")
    result = await vault.resolve(
        id, keep=keep, body=body, revisions=revisions or (), request_id=call.request_id
    )
    memory = result.memory
    facts = [
        ("closed", counted(len(result.resolved), "conflict")),
        ("forgotten", memory and views.local_time(memory.retired_at)),
        ("revision", memory and memory.revision),
    ]
    title = views.headline("Settled", result.id, memory.name if memory else None)
    return Change(result, [title, *views.facts(facts)])

"""Check memories against the code, count them, and approve their commands."""

import os
import sys
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

import anyio
import click
from msgspec.structs import replace

from herdbook.cli import output, views
from herdbook.cli.invocation import (
    Invocation,
    common_options,
    no_sync_option,
    project_option,
    request_id_option,
)
from herdbook.cli.output import ID, Line, Styled
from herdbook.cli.runner import synced, with_vault
from herdbook.model.errors import InvalidError, NeedsHumanError
from herdbook.model.health import Check, DoctorResult, Finding, Stats, label
from herdbook.model.results import ChangeResult
from herdbook.model.text import counted, one_line

if TYPE_CHECKING:
    from herdbook.api.vault import Vault

_STYLES = {"dead": "bold red", "rotting": "yellow", "unverified": "dim", "ok": "green"}
_LEVELS = {"dead": "error", "rotting": "warning"}


@click.command()
@click.option("--ci", is_flag=True, help="Look only at the checkout, and exit 1 if it fails.")
@click.option("--base", metavar="REF", help="As --ci, but fail only for what broke since REF.")
@click.option("--fix", is_flag=True, help="Apply the proposed receipts, such as new paths.")
@click.option("--run-commands", is_flag=True, help="Run command receipts, approved or not.")
@click.option("--skip-commands", is_flag=True, help="Run no command receipt.")
@click.option("--half-life", type=float, metavar="DAYS", help="How fast freshness decays.")
@click.option("--badge", type=click.Path(dir_okay=False), help="Write an SVG badge to this file.")
@no_sync_option
@request_id_option
@project_option
@with_vault
async def doctor(
    call: Invocation,
    vault: "Vault",
    /,
    ci: bool,
    base: str | None,
    fix: bool,
    run_commands: bool,
    skip_commands: bool,
    half_life: float | None,
    badge: str | None,
) -> None:
    """Check the memories' receipts against the code."""
    if run_commands and skip_commands:
        raise click.UsageError("Give --run-commands or --skip-commands, not both.")
    result = await vault.doctor(
        ci=ci,
        base=base,
        fix=fix,
        commands="all" if run_commands else "none" if skip_commands else None,
        half_life_days=half_life,
        request_id=call.request_id,
    )
    if result.fixed and not (call.no_sync or ci or base):
        after = await synced(call, vault, ChangeResult())
        result = replace(result, warnings=list(dict.fromkeys([*result.warnings, *after.warnings])))
    if badge is not None:
        import aiofiles

        try:
            async with aiofiles.open(badge, "w", encoding="utf-8", newline="") as file:
                await file.write(_badge(result))
        except OSError as error:
            cause = f"The badge was not written to {badge}: {error.strerror}. Check the path."
            raise InvalidError(cause) from None
    gate = ci or base is not None
    if os.environ.get("GITHUB_ACTIONS") == "true" and not call.json:
        output.out(_annotations(result))
    call.show(result, _readable(result))
    call.hint(*_next_steps(call, result, gate, skip_commands))
    if gate and not result.passed:
        raise click.exceptions.Exit(1)


def _next_steps(call: Invocation, result: DoctorResult, ci: bool, skip: bool) -> Iterator[str]:
    checks = [check for found in result.memories for check in found.checks]
    if any(check.fix for check in checks):
        yield f"`{call.command('doctor', '--fix')}` applies the receipts shown after `->`."
    if result.verdicts["dead"] or result.verdicts["rotting"]:
        yield f"If a memory still holds: {call.command('revive', 'ID', '--evidence', 'RECEIPT')}"
        yield f"If it does not: {call.command('forget', 'ID', 'REASON')}"
    commands = (
        check for check in checks if check.receipt.lower().startswith(("command:", "test:"))
    )
    if not skip and any(check.status == "skip" for check in commands):
        yield f"Commands run {'with --run-commands' if ci else 'after `herdbook approve`'}."


@click.command()
@project_option
@with_vault
async def stats(call: Invocation, vault: "Vault", /) -> None:
    """Count the memories, by kind, tag and last verdict."""
    result = await vault.stats()
    call.show(result, _stats(result))


def _stats(result: Stats) -> Iterator[Line]:
    def listed(counts: Mapping[str, int]) -> list[str]:
        return [f"{name} {count:,}" for name, count in counts.items()]

    tokens, waiting = result.compiled_tokens, len(result.unapproved)
    return views.facts(
        [
            ("memories", f"{result.memories:,}"),
            ("forgotten", result.forgotten),
            ("vaults", listed(result.vaults)),
            ("types", listed(result.types)),
            ("kinds", listed(result.kinds)),
            ("tags", listed(result.tags)),
            ("verdicts", _verdicts(result.verdicts)),
            ("freshness", _freshness(result.freshness)),
            ("compiled", tokens and counted(tokens, "token")),
            ("last doctor", views.local_time(result.last_doctor) or "never"),
            ("unapproved", waiting and counted(waiting, "command")),
        ]
    )


@click.command()
@common_options
@click.pass_context
def approve(ctx: click.Context) -> None:
    """Decide which command receipts may run on this machine."""
    from herdbook.api import internal
    from herdbook.api.vault import open_vault

    call = Invocation.of(ctx)

    async def unapproved() -> dict[str, list[str]]:
        async with open_vault(call.vault, sync=False) as vault:
            return (await vault.stats()).unapproved

    # The questions come after the event loop has ended, so that Ctrl-C works at them.
    waiting = anyio.run(unapproved)
    allow = internal.approver()
    if waiting and not (sys.stdin and sys.stdin.isatty()):
        raise NeedsHumanError(
            f"{counted(len(waiting), 'command awaits', 'commands await')} approval. "
            "A person must run `herdbook approve` at a terminal.",
            commands=list(waiting),
        )
    approved = []
    for command, ids in waiting.items():
        # Every line break, invisible character and look-alike letter is spelled out.
        spelled = "".join(c if " " <= c <= "~" else ascii(c)[1:-1] for c in command)
        output.err(["", f"From {', '.join(ids)}:", Styled(f"  {spelled}", "bold")])
        if click.confirm("Let it run here, with your rights?", default=False, err=True):
            allow(command)
            approved.append(command)
    said = f"Approved {len(approved)} of {len(waiting)}." if waiting else "No command awaits."
    call.show({"approved": approved}, [said])


def _verdicts(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {verdict}" for verdict, count in counts.items() if count)


def _freshness(score: float | None) -> str:
    return "" if score is None else f"{score:.2f} ({label(score)})"


def _readable(result: DoctorResult) -> Iterator[Line]:
    for mend in result.fixed:
        yield ["Fixed ", Styled(mend.id, ID), one_line(f": {mend.old} -> {mend.new}")]
    for found in result.memories:
        notes = [check for check in found.checks if check.status != "pass" or check.fix]
        if notes:
            yield [
                Styled(f"{found.verdict:<12}", _STYLES[found.verdict]),
                Styled(found.id, ID),
                f"  {_title(found)}",
            ]
            yield from (f"  {_explained(check)}" for check in notes)
    for problem in result.problems:
        yield [Styled("unreadable  ", _STYLES["dead"]), one_line(problem.message)]
    if result.memories:
        total = counted(len(result.memories), "memory", "memories")
        yield f"{total}: {_verdicts(result.verdicts)}. Freshness {_freshness(result.freshness)}."
    else:
        yield "There are no memories about this checkout."
    yield from (Styled(failure, _STYLES["dead"]) for failure in result.failures)


def _title(found: Finding) -> str:
    return one_line(found.name) + " (already so at the base)" * found.inherited


def _explained(check: Check) -> str:
    fix = f" -> {check.fix}" if check.fix else ""
    return one_line(f"{check.status} {check.receipt}: {check.detail}{fix}")


def _annotations(result: DoctorResult) -> Iterator[str]:
    for found in result.memories:
        if level := _LEVELS.get(found.verdict):
            why = [_explained(check) for check in found.checks if check.status != "pass"]
            title = f"{found.id} is {found.verdict}"
            level = "notice" if found.inherited else level
            yield _annotation(level, found.path, title, "\n".join([_title(found), *why]))
    for problem in result.problems:
        yield _annotation("error", problem.path, "Unreadable memory", one_line(problem.message))


def _annotation(level: str, path: str | None, title: str, message: str) -> str:
    named = {"file": path, "title": title}
    properties = ",".join(f"{k}={_escaped(v, ':,')}" for k, v in named.items() if v)
    return f"::{level} {properties}::{_escaped(message)}"


def _escaped(text: str, also: str = "") -> str:
    return text.translate({ord(char): f"%{ord(char):02X}" for char in f"%\r\n{also}"})


def _badge(result: DoctorResult) -> str:
    """It holds only counts, so there is nothing to escape."""
    counts = result.verdicts
    if result.problems:
        text, colour = f"{len(result.problems)} unreadable", "#c62828"
    elif counts["dead"]:
        text, colour = f"{counts['dead']} dead", "#c62828"
    elif counts["rotting"]:
        text, colour = f"{counts['rotting']} rotting", "#a86400"
    else:
        text = f"{counts['ok']}/{len(result.memories)} verified"
        colour = "#2e7d32" if counts["ok"] else "#757575"
    left, right = 60, 7 * len(text) + 12
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{left + right}" height="20" role="img">'
        f"<title>memory: {text}</title>"
        f'<rect width="{left}" height="20" fill="#555"/>'
        f'<rect x="{left}" width="{right}" height="20" fill="{colour}"/>'
        '<g fill="#fff" font-family="Verdana,sans-serif" font-size="11" text-anchor="middle">'
        f'<text x="{left / 2:g}" y="14">memory</text>'
        f'<text x="{left + right / 2:g}" y="14">{text}</text></g></svg>\n'
    )

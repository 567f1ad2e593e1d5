"""The analytics report: one outline of what it says, drawn for a terminal or as Markdown."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby, islice

from rich.cells import cell_len, set_cell_size

from herdbook.analytics.figures import TOP, span
from herdbook.analytics.report import Headline, Lag, Report, Usage, VaultUse
from herdbook.cli.output import Block, Styled
from herdbook.model.text import counted, one_line

_RECENT = 14

_LEVELS = "▁▂▃▄▅▆▇█"
_BAR, _LABEL, _NAME = 24, 15, 34
_COLOURS = {
    "good": "green",
    "fair": "yellow",
    "poor": "red",
    "warning": "yellow",
    "praise": "green",
}
# Markup, HTML, maths, and what turns into a link unasked.
_MARKUP = re.compile(r"[\\`*_\[\]<>|~&#$@]|:(?=//)|(?<=www)\.", re.I)


@dataclass(frozen=True, slots=True)
class Fact:
    """`series` is drawn as a sparkline, from 0 to its highest value."""

    label: str
    text: str
    series: Sequence[float] = ()


@dataclass(frozen=True, slots=True)
class Bars:
    title: str
    values: Mapping[str, int]


@dataclass(frozen=True, slots=True)
class Grid:
    titles: Sequence[str]
    rows: Sequence[Sequence[str]]


Part = Fact | Bars | Grid | str
Section = tuple[str, list[Part]]


def _sections(report: Report) -> Iterator[Section]:
    if report.summary.sessions or report.trends.prompts or report.planning.decisions_by_topic:
        yield from _habits(report)
        if report.usage:
            yield from _usage(report.usage)
        else:
            yield "Tokens and cost", ["Claude Code has no transcript of these sessions here."]
    else:
        yield "Sessions", ["None is recorded here yet. The plugin's hooks record them."]
    if report.vault:
        yield from _vault(report.vault)
    else:
        yield "Memory", ["There is no vault to measure. The first memory makes one."]


def _listed(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.items() if count) or "none"


def _graded(text: str, grade: str | None) -> str:
    return f"{text}, grade {grade}" if grade else text


def _dollars(cost: float | None) -> str:
    return "no price" if cost is None else f"${cost:,.{4 if 0 < cost < 0.1 else 2}f}"


def _by_date(label: str, counts: Mapping[str, int]) -> Fact:
    dates = list(counts)[-_RECENT:]
    text = f"{counted(len(dates), 'active date')} up to {dates[-1]}" if dates else "none"
    return Fact(label, text, [counts[date] for date in dates])


def _habits(report: Report) -> Iterator[Section]:
    total, plan, clarity, work = report.summary, report.planning, report.clarity, report.efficiency
    trends, patterns = report.trends, report.patterns
    noted = (
        counted(total.decisions, "decision"),
        counted(total.reversals, "reversal"),
        counted(total.errors, "error"),
        counted(total.friction, "detour"),
        counted(total.files, "file"),
    )
    parts: list[Part] = [
        Fact(
            "Sessions",
            f"{total.sessions:,}: {total.completed:,} completed, {total.active:,} active",
        ),
        Fact("Noted", ", ".join(noted)),
        _by_date("Activity", trends.sessions_by_date),
    ]
    yield "Sessions", parts
    parts = [
        Fact("Reversal rate", _graded(f"{plan.reversal_rate:g}%", plan.grade)),
        Fact("Stability", f"{plan.decision_stability:g}% have stood for over 7 days"),
        Bars("Confidence", plan.confidence_distribution),
        Bars("Decisions by topic", plan.decisions_by_topic),
        Bars("Reversals by topic", plan.reversals_by_topic),
    ]
    yield "Planning", parts
    friction = f"{clarity.avg_friction_per_session:g} a session, or {clarity.friction_rate:g}%"
    parts = [
        Fact("Friction", _graded(friction, clarity.grade)),
        Fact(
            "Prompts", f"{clarity.avg_prompts_per_session:g} a session", trends.prompts[-_RECENT:]
        ),
        Bars("Kinds of friction", clarity.friction_types),
    ]
    yield "Clarity", parts
    duration = f"{work.avg_session_duration_min:g} min on average"
    parts = [
        Fact("Completed", f"{work.completion_rate:g}% of sessions"),
        Fact(
            "Open items",
            f"{work.open_items_completion:g}% done, {work.open_items_pending:,} pending",
        ),
        Fact("Focus", f"{work.session_focus_rate:g}% of sessions have at most 3 tags"),
        Fact("Duration", duration, trends.durations_min[-_RECENT:]),
    ]
    yield "Efficiency", parts
    parts = [
        Bars("Topics", patterns.top_topics),
        Bars("Tools", patterns.top_tools),
        Bars("Weekdays", patterns.sessions_by_day),
        Bars("Recurring errors", patterns.recurring_errors),
    ]
    yield "Patterns", parts


def _usage(usage: Usage) -> Iterator[Section]:
    tokens, recent = usage.tokens, usage.sessions[-_RECENT:]
    kinds = {
        "input": tokens.input,
        "output": tokens.output,
        "cache read": tokens.cache_read,
        "cache creation": tokens.cache_creation,
    }
    cost = _dollars(usage.cost_usd)
    if usage.mean_cost_usd is not None:
        cost += f", {_dollars(usage.mean_cost_usd)} a session"
    if usage.unpriced_models and usage.cost_usd is not None:
        cost += f", without {', '.join(usage.unpriced_models)}"
    own = f", and yours for {', '.join(usage.own_prices)}" * bool(usage.own_prices)
    total = f"{tokens.total:,}, of which subagents used {usage.subagent_tokens:,}"
    hits = f"{usage.mean_cache_hit_rate:.0%} on average"
    models = [
        (name, f"{use.requests:,}", f"{use.tokens:,}", _dollars(use.cost_usd))
        for name, use in usage.models.items()
    ]
    parts: list[Part] = [
        Fact("Transcripts", f"{len(usage.sessions):,} found, {usage.without_transcript:,} missing"),
        Fact("Tokens", total, [one.tokens.total for one in recent]),
        Fact("Cache hits", hits, [one.tokens.cache_hit_rate for one in recent]),
        Fact("Cost", cost, [one.cost_usd for one in recent if one.cost_usd is not None]),
        Fact("Prices", f"API list prices of {usage.prices_date}{own}"),
        Bars("Tokens by kind", kinds),
        Grid(("Model", "Requests", "Tokens", "Cost"), models),
    ]
    yield "Tokens and cost", parts
    peaks = f"{usage.highest_pressure:g}% at most, {usage.mean_pressure:g}% on average"
    rows = [
        (
            one.name,
            f"{one.tokens.total:,}",
            _dollars(one.cost_usd),
            f"{one.pressure.peak:g}%",
            f"{span(one.pacing.median_gap_s)} / {span(one.pacing.p95_gap_s)}",
            span(one.pacing.median_tool_delay_s),
        )
        for one in reversed(usage.sessions[-TOP:])
    ]
    parts = [
        Fact("Peak context", peaks, [one.pressure.peak for one in recent]),
        Fact("Compactions", f"{usage.compactions:,}"),
        Fact("Median gap", f"{span(usage.mean_median_gap_s)} on average"),
        Fact("Idle gaps", f"{usage.idle_gaps:,} of over 60 s"),
        Grid(("Latest sessions", "Tokens", "Cost", "Peak", "Gap p50 / p95", "To tool"), rows),
    ]
    yield "Context pressure and pacing", parts


def _lag(lag: Lag) -> str:
    figures = f"median {span(lag.median_s)}, p95 {span(lag.p95_s)}"
    return f"{figures}, of {counted(lag.commits, 'commit')}" if lag.commits else "not measured yet"


def _vault(vault: VaultUse) -> Iterator[Section]:
    past, recall, rot, sync = vault.history, vault.recall, vault.rot, vault.sync
    window = f", in the newest {past.window:,} of each vault" * past.truncated
    authors = [(a.name, f"{a.memories:,}", f"{a.reads:,}", f"{a.commits:,}") for a in vault.authors]
    parts: list[Part] = [
        Fact("Memories", f"{vault.memories:,}, in all profiles"),
        Fact("Commits", f"{past.commits:,}{window}"),
        Fact("Changes", _listed(past.changes)),
        _by_date("Activity", past.commits_by_date),
        Grid(("Author", "Memories", "Reads", "Commits"), authors[:TOP]),
    ]
    yield "Who remembers", parts
    parts = [
        Fact(
            "Recalled",
            f"{recall.recall_rate:g}% of memories, in {counted(recall.reads, 'read')} here",
        ),
        Fact("Never recalled", f"{recall.never_recalled:,}"),
        Grid(("Most read", "Id", "Reads"), [(m.name, m.id, f"{m.reads:,}") for m in recall.top]),
    ]
    yield "What is recalled", parts
    worst = [(m.name, m.id, ", ".join(m.marks), f"{m.reads:,}") for m in rot.worst]
    parts = [
        Fact("Receipts", _listed(rot.verdicts)),
        Fact("Last doctor", rot.last_doctor or "never"),
        Fact("Out of date", _listed({"expired": rot.expired, "superseded": rot.superseded})),
        Bars("Since the last change", rot.by_age),
        Grid(("To mend", "Id", "State", "Reads"), worst),
    ]
    yield "What rots", parts
    merges, disputes = vault.merges, vault.conflicts
    settled = f"{disputes.open:,} open; {disputes.opened:,} arose, {disputes.settled:,} settled"
    if disputes.median_settle_s is not None:
        settled += f" after a median {span(disputes.median_settle_s)}"
    parts = [
        Fact("Stale changes", f"{merges.stale_merged:,} merged, {merges.stale_refused:,} refused"),
        Fact("Merged by sync", f"{merges.in_sync:,}"),
        Fact("Conflicts", settled),
    ]
    if sync.has_remote:
        waited = f", the oldest for {span(sync.oldest_unpushed_s)}" * bool(sync.unpushed)
        parts += [
            Fact("Last sync", sync.last_sync or "never"),
            Fact("Unpushed", counted(sync.unpushed, "commit") + waited),
            Fact("Push lag", _lag(sync.push)),
            Fact("Pull lag", _lag(sync.pull)),
        ]
    else:
        parts.append(Fact("Sync", "no remote"))
    yield "Merges, conflicts and sync", parts


def sparkline(values: Sequence[float]) -> str:
    if len(values) < 2:
        return ""
    return "".join(_LEVELS[round(7 * value / (max(values) or 1))] for value in values)


def _bars(bars: Bars) -> list[tuple[str, str, str]]:
    """Each row's name, count and bar. A count that is not 0 always shows."""
    if not (most := max(bars.values.values(), default=0)):
        return []
    return [
        (name, f"{count:,}", "█" * round(_BAR * count / most) or "▏" * bool(count))
        for name, count in islice(bars.values.items(), TOP)
    ]


def _title(bars: Bars) -> str:
    return bars.title + f" (top {TOP} of {len(bars.values):,})" * (len(bars.values) > TOP)


def _verdict(headline: Headline) -> tuple[str, str]:
    if headline.level == "none":
        return "n/a", "no data"
    return f"{headline.value:g}{headline.unit}", headline.level


def _aligned(rows: Sequence[Sequence[str]]) -> list[list[str]]:
    """Names to the left and the rest to the right, by the cells that they take on a screen."""
    cells = [[one_line(cell, _NAME) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    return [
        [set_cell_size(row[0], max(widths[0], _LABEL))]
        + [cell.rjust(width) for cell, width in zip(row[1:], widths[1:], strict=True)]
        for row in cells
    ]


def terminal(report: Report) -> Iterator[Block]:
    yield Styled(f"Analytics for {one_line(report.project)}", "bold")
    yield ""
    for headline in report.headlines:
        value, level = _verdict(headline)
        yield [
            f"  {headline.label:<21}{value:>6}  ",
            Styled(f"{level:<9}", _COLOURS.get(level, "dim")),
            Styled(f"aim: {headline.target}", "dim"),
        ]
    yield from ("", Styled("Insights", "bold"))
    for insight in report.insights:
        level = f"  {insight.level + ':':<9}"
        yield [Styled(level, _COLOURS.get(insight.level, "dim")), one_line(insight.text)]
    for title, parts in _sections(report):
        yield from ("", Styled(title, "bold"))
        for part in parts:
            if isinstance(part, str):
                yield Styled(f"  {part}", "dim")
            elif isinstance(part, Fact):
                line = sparkline(part.series)
                spark = Styled(line and f"  {line}", "cyan")
                yield [f"  {part.label:<{_LABEL}}  {one_line(part.text)}", spark]
            elif isinstance(part, Bars) and (rows := _bars(part)):
                yield Styled(f"  {_title(part)}", "dim")
                for cells, row in zip(_aligned([row[:2] for row in rows]), rows, strict=True):
                    yield ["    " + "  ".join(cells), Styled(row[2] and f" {row[2]}", "cyan")]
            elif isinstance(part, Grid) and part.rows:
                head, *lines = ("  " + "  ".join(r) for r in _aligned([part.titles, *part.rows]))
                yield Styled(head, "dim")
                yield from lines


def _text(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", one_line(text))


def _table(titles: Sequence[str], rows: Iterable[Sequence[str]]) -> Iterator[str]:
    yield ""
    for row in (titles, ["---"] * len(titles), *rows):
        yield f"| {' | '.join(map(_text, row))} |"


def markdown(report: Report) -> Iterator[Block]:
    yield f"# Analytics for {_text(report.project)}"
    rows = [(one.label, *_verdict(one), one.target) for one in report.headlines]
    yield from _table(("Measure", "Value", "Level", "Aim"), rows)
    yield from ("", "## Insights", "")
    yield from (f"- **{one.level.title()}:** {_text(one.text)}" for one in report.insights)
    for title, parts in _sections(report):
        yield from ("", f"## {title}")
        for kind, group in groupby(parts, type):
            yield from [""] * (kind in (Fact, str))
            for part in group:
                if isinstance(part, str):
                    yield part
                elif isinstance(part, Fact):
                    line = sparkline(part.series)
                    yield f"- **{part.label}:** {_text(part.text)}" + (line and f" `{line}`")
                elif isinstance(part, Bars) and (bars := _bars(part)):
                    yield from _table((_title(part), "Count", ""), bars)
                elif isinstance(part, Grid) and part.rows:
                    yield from _table(part.titles, part.rows)

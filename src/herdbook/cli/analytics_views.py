"""Draw the analytics outline for a terminal, or as Markdown."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, islice

from rich.cells import cell_len, set_cell_size

from herdbook.analytics.figures import TOP
from herdbook.analytics.report import Headline, Report
from herdbook.cli.analytics_outline import Bars, Fact, Grid, Section
from herdbook.cli.output import Block, Styled
from herdbook.model.text import one_line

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


def terminal(report: Report, sections: Iterable[Section]) -> Iterator[Block]:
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
    for title, parts in sections:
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


def markdown(report: Report, sections: Iterable[Section]) -> Iterator[Block]:
    yield f"# Analytics for {_text(report.project)}"
    rows = [(one.label, *_verdict(one), one.target) for one in report.headlines]
    yield from _table(("Measure", "Value", "Level", "Aim"), rows)
    yield from ("", "## Insights", "")
    yield from (f"- **{one.level.title()}:** {_text(one.text)}" for one in report.insights)
    for title, parts in sections:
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

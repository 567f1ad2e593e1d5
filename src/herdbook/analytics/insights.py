"""Which figures deserve attention."""

from collections.abc import Iterator

from herdbook.analytics.figures import percent, span
from herdbook.analytics.report import Headline, Insight, Level, Report, VaultUse
from herdbook.model.text import counted, one_line

_ENOUGH_SESSIONS = 5
_LONG_UNPUSHED_S = 3600


def _headline(label: str, value: float, unit: str, good: float, fair: float, n: int) -> Headline:
    sign = 1 if good < fair else -1
    levels: tuple[Level, ...] = ("good", "fair", "poor")
    level = levels[sum(sign * value > sign * limit for limit in (good, fair))] if n else "none"
    target = f"{'at most' if sign > 0 else 'at least'} {good:g}{unit}"
    return Headline(label=label, value=value, unit=unit, level=level, target=target)


def headlines(report: Report) -> list[Headline]:
    total, plan = report.summary, report.planning
    standing = sum(plan.confidence_distribution.values())
    friction = report.clarity.avg_friction_per_session
    return [
        _headline("Reversal rate", plan.reversal_rate, "%", 10, 25, total.decisions),
        _headline("Decision stability", plan.decision_stability, "%", 70, 40, standing),
        _headline("Friction per session", friction, "", 0.5, 1.5, total.sessions),
        _headline("Completion", report.efficiency.completion_rate, "%", 80, 60, total.sessions),
    ]


def insights(report: Report) -> list[Insight]:
    warnings = [*_of_sessions(report), *(_of_vault(report.vault) if report.vault else ())]
    found = [Insight(code=code, level="warning", text=text) for code, text in warnings]
    if 0 < (rate := report.planning.reversal_rate) <= 10:
        text = f"Plans hold: only {rate:g}% of decisions were reversed."
        found.append(Insight(code="few_reversals", level="praise", text=text))
    if found:
        return found
    if report.summary.sessions < _ENOUGH_SESSIONS:
        text = "There are too few sessions to show a pattern yet."
        return [Insight(code="too_little_data", level="note", text=text)]
    return [Insight(code="nothing_stands_out", level="note", text="Nothing needs attention.")]


def _of_sessions(report: Report) -> Iterator[tuple[str, str]]:
    plan, work = report.planning, report.efficiency
    enough = report.summary.sessions >= _ENOUGH_SESSIONS
    if plan.reversal_rate > 25:
        found = f"{plan.reversal_rate:g}% of decisions were reversed."
        yield "many_reversals", f"{found} Weigh the alternatives before building."
    topic, times = next(iter(plan.reversals_by_topic.items()), ("", 0))
    if times >= 2:
        found = f"Decisions on {one_line(topic, 80)} were reversed {times} times."
        yield "unsettled_topic", f"{found} Settle its requirements first."
    confidence = plan.confidence_distribution
    if (low := percent(confidence["low"], sum(confidence.values()))) > 30:
        found = f"{low:g}% of standing decisions have low confidence."
        yield "low_confidence", f"{found} Test them before more is built on them."
    if (friction := report.clarity.avg_friction_per_session) >= 2:
        found = f"A session takes {friction:g} detours on average."
        yield "much_friction", f"{found} State the constraints in the first prompt."
    if enough and work.completion_rate < 70:
        found = f"Only {work.completion_rate:g}% of sessions were completed."
        yield "few_completed", f"{found} Try smaller goals."
    if work.open_items_pending > 10:
        yield "many_open_items", f"{work.open_items_pending:,} items are open. Finish or drop some."
    if enough and work.session_focus_rate < 50:
        found = f"Only {work.session_focus_rate:g}% of sessions keep to three topics."
        yield "little_focus", f"{found} Start a new session for a new subject."
    if errors := report.patterns.recurring_errors:
        error, times = next(iter(errors.items()))
        others = f", and {counted(len(errors) - 1, 'other')} recurred" * (len(errors) > 1)
        found = f'The error "{one_line(error, 80)}" came up {times} times{others}.'
        yield "recurring_error", f"{found} Save the fix as a memory."


def _of_vault(vault: VaultUse) -> Iterator[tuple[str, str]]:
    if failing := vault.rot.verdicts["dead"] + vault.rot.verdicts["rotting"]:
        found = f"The receipts of {counted(failing, 'memory', 'memories')} fail."
        yield "failing_receipts", f"{found} Run herdbook doctor."
    if vault.conflicts.open:
        found = f"The vault has {counted(vault.conflicts.open, 'open conflict')}."
        yield "open_conflicts", f"{found} Run herdbook conflicts."
    if vault.sync.failure:
        yield "sync_failing", f"The last sync failed. {vault.sync.failure}"
    elif (waited := vault.sync.oldest_unpushed_s or 0) > _LONG_UNPUSHED_S:
        yield "unpushed", f"A commit has waited {span(waited)} to be pushed. Run herdbook sync."

"""Gather the report. A source that cannot be read costs its own figures and a warning."""

import os
from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import date, datetime
from pathlib import Path

from msgspec.structs import replace

from herdbook.analytics import costs, habits, insights, memories, prices, transcripts
from herdbook.analytics.habits import RawLog
from herdbook.analytics.report import Report, Usage
from herdbook.model import times
from herdbook.model.errors import HerdbookError, InvalidError
from herdbook.model.text import counted
from herdbook.operations.caller import Caller
from herdbook.sessions import decisions, parser
from herdbook.sessions.folder import clean_id, is_opted_out, label, locate, short_forms
from herdbook.sessions.parser import Session
from herdbook.system import progress
from herdbook.system.files import storage_errors

_MOST_NAMED = 3


def collect(caller: Caller, folder: str | None) -> Report:
    """Blocks. `folder` is the project's, or None for the working directory."""
    with storage_errors():
        start = os.path.abspath(os.path.expanduser(folder or "."))
    if not os.path.isdir(start):
        raise InvalidError(f"The project folder {start} does not exist. Check the path.")
    root, damaged = Path(locate(start)), Counter[str]()
    sessions, logs, entries, warnings = _sources(root)
    damaged.update({f"raw/{log.file}": log.damaged for log in logs if log.damaged})
    usage = _usage(root, sessions, logs, damaged, warnings)
    try:
        with storage_errors():
            vault = memories.survey(caller, warnings)
    except HerdbookError as error:
        vault = None
        warnings.append(f"The vault's figures are left out. {error.message}")
    if damaged:
        names = ", ".join(name for name, _ in damaged.most_common(_MOST_NAMED))
        more = f" and {len(damaged) - _MOST_NAMED} more" * (len(damaged) > _MOST_NAMED)
        warnings.append(f"Skipped {counted(damaged.total(), 'damaged line')} in {names}{more}.")
    total = habits.totals(sessions)
    report = Report(
        project=root.parent.name,
        generated_at=times.now(),
        headlines=[],
        insights=[],
        summary=total,
        planning=habits.planning(total, entries, date.today()),
        clarity=habits.clarity(sessions, logs),
        efficiency=habits.efficiency(total, sessions, logs),
        patterns=habits.patterns(sessions, logs),
        trends=habits.trends(sessions, logs),
        usage=usage,
        vault=vault,
        damaged_lines=dict(damaged),
        warnings=warnings,
    )
    return replace(report, headlines=insights.headlines(report), insights=insights.insights(report))


def _sources(root: Path) -> tuple[list[Session], list[RawLog], list[decisions.Decision], list[str]]:
    sessions: list[Session] = []
    logs, entries, warnings = [], [], list[str]()
    try:
        sessions, warnings = parser.load_all(root)
        entries = decisions.parse(parser.read_text(root / "decisions.md"))
    except InvalidError as error:
        warnings.append(error.message)
    for path in progress.over("Reading logs", sorted(root.glob("raw/[!.]*.jsonl"))):
        try:
            logs.append(habits.raw_log(path))
        except OSError as error:
            warnings.append(f"raw/{path.name} cannot be read: {error.strerror}.")
    return sessions[::-1], sorted(logs, key=lambda log: log.first or 0), entries, warnings


def _started(session: Session) -> float:
    try:
        return datetime.fromisoformat(f"{session.date} {session.start_time or '00:00'}").timestamp()
    except (ValueError, OverflowError):
        return 0


def _usage(
    root: Path,
    sessions: Sequence[Session],
    logs: Sequence[RawLog],
    damaged: Counter[str],
    warnings: list[str],
) -> Usage | None:
    found_files = transcripts.find() if sessions or logs else {}
    files = {clean_id(id): paths for id, paths in found_files.items()}
    started = {log.session_id: log.first or 0 for log in logs}
    # A file may have a short form of the id. Its raw log has the rest, until that expires.
    logged, stored = defaultdict[str, list[str]](list), defaultdict[str, list[str]](list)
    for ids, by_start in ((started, logged), (files, stored)):
        for id in ids:
            for form in short_forms(str(root), id):
                by_start[form].append(id)
    named: dict[str, Session] = {}
    missing = 0
    for session in sessions:
        given = clean_id(session.session_id)
        fitting = [given] if given in files else logged.get(given) or stored.get(given, [])
        if len(fitting) == 1:
            named[fitting[0]] = session
            started[fitting[0]] = started.get(fitting[0]) or _started(session)
        elif given not in logged:
            missing += given not in started
            if fitting:
                warnings.append(f"Several transcripts fit {session.stem}. Give it the full id.")
    missing += len(started.keys() - files.keys())
    ids_found = [id for id in started if id in files and not is_opted_out(str(root), id)]
    if not ids_found:
        return None
    try:
        own = prices.own()
        table = prices.TABLE | own
    except InvalidError as error:
        own, table = {}, {}
        warnings.append(f"No cost is shown. {error.message}")
    reader, found = transcripts.Reader(), []
    for id in progress.over(
        "Reading transcripts", sorted(ids_found, key=started.__getitem__), every=1
    ):
        file = named.get(id) or Session(label(id))
        found.append(costs.of_session(id, file.stem, file.date, reader.read(files[id]), table))
    damaged += reader.damaged
    warnings += reader.warnings
    if reader.oversized:
        lines = counted(reader.oversized, "transcript line")
        warnings.append(f"Pacing leaves out {lines} of over {transcripts.LONGEST_LINE >> 20} MB.")
    return costs.of_all(found, own, missing)

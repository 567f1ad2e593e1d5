"""What the `sessions` commands print."""

import datetime
import os
import sys
import unicodedata
from collections.abc import Iterator

import click
import msgspec

from herdbook.cli import output
from herdbook.cli.invocation import Invocation
from herdbook.cli.output import ID, Column, Table
from herdbook.model.errors import InvalidError, NotFoundError
from herdbook.model.text import counted, one_line
from herdbook.sessions import markers, parser, tiers
from herdbook.sessions.folder import (
    clean_id,
    label,
    locate,
    may_be_meant,
    session_file,
    short_forms,
)

_SHORTEST_ID = 4
_COLUMNS = (
    Column("Session", ID),
    Column("File"),
    Column("Tier"),
    Column("Status"),
    Column("Open"),
    Column("Summary", wraps=True),
)


class _Listed(parser.Session, frozen=True):
    tier: tiers.Tier = "hot"
    live: bool = False
    branch: str = ""


def _folder() -> str:
    return locate(os.getcwd())


def _load() -> tuple[list[_Listed], list[str]]:
    sessions, problems = parser.load_all(_folder())
    return _listed(sessions, sessions), problems


def _listed(sessions: list[parser.Session], newest: list[parser.Session]) -> list[_Listed]:
    folder, today = _folder(), datetime.date.today()
    ranks = {session.stem: rank for rank, session in enumerate(newest)}
    branches = {
        path: marker["branch"]
        for marker in markers.live(folder)
        if (path := session_file(folder, marker["session_id"]))
    }
    branches = {os.path.basename(path).removesuffix(".md"): on for path, on in branches.items()}
    return [
        _Listed(
            **msgspec.structs.asdict(session),
            tier=tiers.tier(session, ranks.get(session.stem, tiers.HOT), today),
            live=session.stem in branches,
            branch=branches.get(session.stem, ""),
        )
        for session in sessions
    ]


def _row(session: _Listed) -> list[str]:
    live = f"live on {session.branch}" if session.branch else "live"
    return [
        label(session.session_id),
        session.stem,
        session.tier,
        live if session.live else session.status,
        f"{len(session.open_items)} open" if session.open_items else "",
        one_line(session.summary or session.intent, 200),
    ]


def list_all(ctx: click.Context) -> None:
    call, (listed, problems) = Invocation.of(ctx), _load()
    view = [Table(_COLUMNS, [_row(session) for session in listed])] if listed else []
    call.show({"sessions": listed, "warnings": problems}, view)
    output.warn(problems)
    if not listed:
        call.hint(f"There are no sessions in {_folder()}.")


def _pick(listed: list[_Listed], name: str) -> _Listed:
    sid, stem = clean_id(name), os.path.basename(name).removesuffix(".md")
    forms = short_forms(_folder(), sid)
    found = (
        [one for one in listed if one.stem == stem]
        or [one for one in listed if one.session_id and clean_id(one.session_id) == sid]
        or [one for one in listed if len(name) >= _SHORTEST_ID and one.session_id.startswith(name)]
        or [one for one in listed if one.session_id in forms]
    )
    if not found:
        raise NotFoundError(f"There is no session {name[:80]!r}. `herdbook sessions` lists them.")
    if len(found) > 1:
        stems = ", ".join(one.stem for one in found[:5])
        raise InvalidError(f"{name!r} fits {counted(len(found), 'session')}. Name one: {stems}.")
    return found[0]


def show(ctx: click.Context, name: str, tier: tiers.Tier | None) -> None:
    folder, stem = _folder(), os.path.basename(name).removesuffix(".md")
    stems = parser.stems(folder)[::-1]
    meant = [stem] if stem in stems else may_be_meant(folder, stems, name)
    sessions, problems = parser.load_each(folder, meant)
    output.warn(problems)
    session = _pick(_listed(sessions, parser.recent(folder, tiers.HOT)), name)
    text = tiers.render(session, tier, sys.maxsize) if tier else _text(folder, session)
    Invocation.of(ctx).show({"session": session, "text": text}, [text])


def _text(folder: str, session: parser.Session) -> str:
    return parser.read_text(parser.path_of(folder, session.stem)).replace("\r\n", "\n").strip()


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


def _hits(listed: list[_Listed], words: list[str]) -> Iterator[tuple[_Listed, list[str]]]:
    """The sessions that hold every word, each with its matching lines, best first."""
    folder = _folder()
    for session in listed:
        text = _text(folder, session)
        whole = _folded(f"{session.stem}\n{text}")
        if all(word in whole for word in words):
            lines = [(sum(w in _folded(line) for w in words), line) for line in text.split("\n")]
            yield session, [line for score, line in sorted(lines, key=lambda x: -x[0]) if score]


def search(ctx: click.Context, query: tuple[str, ...]) -> None:
    if not (words := _folded(" ".join(query)).split()):
        raise InvalidError("The query is empty. Give a word to look for.")
    call, (listed, problems) = Invocation.of(ctx), _load()
    hits = list(_hits(listed, words))
    rows = [
        [*_row(one)[:2], one_line(lines[0] if lines else one.summary, 200)] for one, lines in hits
    ]
    results = [{"session": session, "lines": lines} for session, lines in hits]
    view = [Table((*_COLUMNS[:2], Column("Match", wraps=True)), rows)] if hits else []
    call.show({"results": results, "warnings": problems}, view)
    output.warn(problems)
    if not hits:
        call.hint("No session holds all of these words.")

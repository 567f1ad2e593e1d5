import datetime
import os
import random
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from herdbook.model.erasure import Eraser
from herdbook.model.errors import InvalidError
from herdbook.model.text import utf16_length
from herdbook.sessions import decisions, listing, markers, parser, tiers
from herdbook.sessions.decisions import Decision, with_decision
from herdbook.sessions.derived import close, refresh
from herdbook.sessions.folder import Look, ensure, session_file
from herdbook.sessions.lock import locked, write
from herdbook.store import erasing
from support import cli_json, run_cli

SAMPLE = Path(__file__).parent.parent / "fixtures" / "claude-sessions"
OUTBOX, FONTS = "2026-12-08-outbox-migration", "2026-12-21-invoice-fonts"
FONTS_ID = "3a4b5c6d-0000-4000-8000-000000000004"
TEXT = parser.read_text(parser.path_of(SAMPLE, OUTBOX))
DECISIONS = parser.read_text(SAMPLE / "decisions.md")
KAFKA = Decision("Webhooks", "2026-12-25", "Kafka over an outbox", "low", "0123", False, "mem_k3")


@pytest.fixture
def sample(tmp_path):
    return shutil.copytree(SAMPLE, tmp_path / ".claude-sessions")


def test_the_sample_opens_as_it_is():
    sessions, problems = parser.load_all(SAMPLE)
    assert problems == []
    assert [s.session_id for s in sessions] == ["3a4b5c6d", "9c0d1e2f", "5e6f7a8b", "1a2b3c4d"]
    assert sum(len(s.decisions) for s in sessions) == 5
    assert sum(len(s.open_items) for s in sessions) == 4
    assert sessions[2].done_items == ["Backfill pending jobs"]
    assert [d.confidence for d in decisions.standing(SAMPLE)] == ["high", "high", "medium", "low"]


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + TEXT.replace("\n", "\r\n"),
        "\n" + TEXT.replace("\n- ", "\n* ").replace("[x]", "[X]"),
        TEXT.replace("Open Items", "open items:").replace("Errors & Fixes", "ERRORS AND FIXES"),
        TEXT.replace('"', ""),
        TEXT.replace('"14:00"', "2:00 PM").replace("completed", "Completed  # done"),
        TEXT.replace(
            "[webhooks, database, money, testing]", "\n- webhooks\n- database\n- money\n- testing"
        ),
        TEXT.replace(", facing", ",\n  facing"),
        TEXT.replace("\n---\n", "\n"),
        TEXT.replace("**Claude", "```\n## Open Items\n- [ ] quoted\n```\n**Claude"),
    ],
    ids=range(9),
)
def test_a_file_as_it_is_really_saved(saved):
    assert parser.parse(OUTBOX, saved) == parser.parse(OUTBOX, TEXT)


@pytest.mark.parametrize("id", ["00123456", "12e45678", "0b101010"])
@pytest.mark.parametrize("summary", ["a --- b", '"a --- b"', ">\n  a\n  ---\n  b"])
def test_ids_and_summaries_stay_text(id, summary):
    session = parser.parse("s", f"---\nsummary: {summary}\nsession_id: {id}\n---\n")
    assert (session.session_id, session.summary) == (id, "a --- b")


def test_broken_frontmatter_never_hides_open_items():
    chance = random.Random(6)
    pieces = ["tags: ", "summary: ", "date: ", "\n", *"[]{}\"'*&|\0\ud800\t", "*a", "9999-99-99"]
    for _ in range(500):
        head = "".join(chance.choices(pieces, k=12))
        assert parser.parse("s", f"---\n{head}\n---\n## Next Steps\n- go").open_items == ["go"]


def test_recent_opens_only_the_days_it_needs(monkeypatch):
    opened, load = [], parser.load
    monkeypatch.setattr(
        parser, "load", lambda path, **how: opened.append(path) or load(path, **how)
    )
    assert [s.stem for s in parser.recent(SAMPLE, 1)] == [FONTS]
    assert len(opened) == 2


def test_a_day_is_ordered_by_time(sample):
    write(parser.path_of(sample, "2026-12-21-zebra"), "---\nstart_time: 9:05\n---\n")
    assert [s.start_time for s in parser.recent(sample, 3)] == ["16:30", "10:00", "09:05"]


def test_torn_log_lines_are_counted(tmp_path):
    write(tmp_path / "log", b'{"a":"\\ud83d"}\r\n{"b":"\xe8\xab\n\n7\n{"c":1}\n{"d"')
    assert parser.read_log(tmp_path / "log") == ([{"a": "\ud83d"}, {"c": 1}], 3)


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_reversal_keeps_the_past_and_hand_written_lines(newline):
    before = DECISIONS.replace("\n  - ~~", "\n  Ask ops first.\n  - ~~") + "\nMy own line\n"
    before = before.replace("\n", newline)
    old, older, *others = decisions.parse(before)
    after = with_decision(before, KAFKA, old)
    new, struck, *rest = decisions.parse(after)
    assert (new, rest) == (KAFKA, [older, *others])
    assert (struck.text, struck.session_id, struck.superseded) == (old.text, "5e6f7a8b", True)
    assert len(set(before.split(newline)) - set(after.split(newline))) == 1
    assert with_decision(after, KAFKA, old) == after
    assert with_decision(after, KAFKA, KAFKA) == after
    back = decisions.parse(with_decision(after, old, KAFKA))
    assert [d for d in back if not d.superseded] == [old, *others]


def test_a_decision_cannot_forge_lines():
    odd = Decision("A\n## B", "2026-12-25", "Y: x\n- [2026-01-01] Y: y.", "high", "abc")
    once = with_decision("", odd)
    assert [(d.topic, d.text) for d in decisions.parse(once)] == [
        ("A ## B", "x - [2026-01-01] Y: y")
    ]
    assert with_decision(once, odd) == once


def test_parallel_writers_lose_no_decision(sample):
    def decide(number):
        with locked(sample):
            path, new = sample / "decisions.md", Decision("CI", "2026-12-25", f"Rule {number}")
            write(path, with_decision(parser.read_text(path), new))
            refresh(sample)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(decide, range(8)))
    assert "4 sessions, 12 active decisions" in parser.read_text(sample / "index.md")


def test_tiers_go_by_rank_then_age():
    session, day = parser.parse(OUTBOX, TEXT), datetime.date(2027, 1, 7)
    later = day + datetime.timedelta(days=1)
    found = [tiers.tier(session, *place) for place in ((3, later), (4, day), (4, later))]
    assert found == ["hot", "warm", "cold"]


@pytest.mark.parametrize("tier", ["hot", "warm", "cold"])
def test_a_view_fits_and_cuts_open_items_last(tier):
    session = parser.parse(OUTBOX, TEXT + "- [ ] " + "🐘" * 20)
    for most in range(0, 1400, 7):
        view = tiers.render(session, tier, most)
        assert utf16_length(view) <= most
        assert ("🐘" * 20 in view) or (most < 160 and "Summary" not in view)
    assert ("ECONNREFUSED" in view, "REVERSED" in view) == (tier == "hot", tier != "cold")


def test_the_sample_indexes_are_derived_exactly(sample):
    write(sample / "index.md", "# Session Index\n\n> ledger-api — 1 session, 0 active decisions\n")
    (sample / "topics.md").unlink()
    refresh(sample)
    assert (sample / "topics.md").read_bytes() == (SAMPLE / "topics.md").read_bytes()
    expected = (SAMPLE / "index.md").read_bytes().partition(b"\n## By Topic")[0]
    assert (sample / "index.md").read_bytes() == expected


def test_refresh_keeps_hand_written_lines(sample):
    index = parser.read_text(sample / "index.md").replace("i18n\n", "i18n\n  Ask Zoë\n")
    index += f"\n## Pinned\n- [{OUTBOX}](sessions/{OUTBOX}.md): read this first\n"
    write(sample / "index.md", index)
    write(
        sample / "topics.md",
        parser.read_text(sample / "topics.md").replace("## redis", "## redis\nGone."),
    )
    parser.path_of(sample, "2026-11-02-webhook-queue").unlink()
    write(parser.path_of(sample, OUTBOX), TEXT.encode("utf-16"))
    refresh(sample)
    after = parser.read_text(sample / "index.md")
    gone = [line for line in index.split("\n") if line not in after]
    assert [line[:14] for line in gone] == ["> ledger-api —", "- [2026-11-02-"]
    assert "i18n\n  Ask Zoë\n" in after
    assert "## redis\nGone.\n\n" in parser.read_text(sample / "topics.md")
    refresh(sample)
    assert parser.read_text(sample / "index.md") == after


@pytest.fixture
def parsed(sample, monkeypatch):
    """The stems that are parsed after a first refresh, for which all files were old enough."""
    monkeypatch.setattr(listing, "_SETTLE_NS", 0)
    refresh(sample)
    stems, parse = [], parser.parse
    monkeypatch.setattr(parser, "parse", lambda *a, **k: stems.append(a[0]) or parse(*a, **k))
    return stems


def test_a_refresh_parses_only_what_changed_and_gives_the_same(sample, parsed):
    path = parser.path_of(sample, OUTBOX)
    before = path.stat()
    # Saved in place, with its size and its time as they were.
    path.write_bytes(path.read_bytes().replace(b"outbox", b"inbox!"))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    parser.path_of(sample, FONTS).unlink()
    write(parser.path_of(sample, "new"), '---\nsummary: "Zoë \\"said\\""\ntags: [Redis]\n---\n')
    refresh(sample)
    assert parsed == [OUTBOX, "new"]
    index, topics = (parser.read_text(sample / name) for name in ("index.md", "topics.md"))
    assert "inbox!" in topics
    assert FONTS not in index + topics + parser.read_text(sample / listing.FILE)
    kept = listing.current(sample)
    assert parsed == [OUTBOX, "new"]
    (sample / listing.FILE).unlink()
    assert listing.current(sample) == kept


@pytest.mark.parametrize("damage", [(b"outbox", b"inbox!"), (b"[", b"\0"), (b"\n", b"")])
def test_a_damaged_listing_is_made_again(sample, parsed, damage):
    kept = listing.current(sample)
    write(sample / listing.FILE, (sample / listing.FILE).read_bytes().replace(*damage))
    assert listing.current(sample) == listing.current(sample) == kept
    assert len(parsed) == 4


def test_a_file_that_was_just_saved_is_not_trusted_by_its_stamp(sample, monkeypatch):
    monkeypatch.setattr(listing, "_SETTLE_NS", 3600 * 10**9)
    refresh(sample)
    assert not (sample / listing.FILE).exists()


def test_a_purge_finds_its_text_in_the_listing(sample, parsed):
    secret = 'Zoë\'s "Key\\7"'
    write(parser.path_of(sample, "new"), f"## Intent\nUse {secret} now\n")
    refresh(sample)
    assert "Key" in parser.read_text(sample / listing.FILE)
    erasing.erase_in(sample, Eraser([(b"purged-000000", secret)]))
    assert "Key" not in parser.read_text(sample / listing.FILE)
    assert listing.current(sample)[0][-1].in_index.endswith("Use purged-000000 now")


def test_an_index_that_cannot_be_read_is_left_alone(sample):
    write(sample / "index.md", b"caf\xe9")
    with pytest.raises(InvalidError, match=r"index\.md .* UTF-8"):
        refresh(sample)
    assert (sample / "index.md").read_bytes() == b"caf\xe9"


@pytest.mark.parametrize("status", [b"status: active\r\n", b""])
def test_closing_changes_only_the_status(sample, status):
    form = b"\xef\xbb\xbf---\r\nsession_id: 3a4b5c6d\r\nsummary: New\r\n%b---\r\nstatus: mine\r\n"
    write(path := parser.path_of(sample, FONTS), form % status)
    close(sample, FONTS_ID)
    assert path.read_bytes() == form % b"status: completed\r\n"
    assert f"{FONTS}.md): New\n" in parser.read_text(sample / "index.md")


def test_searches_that_share_a_look_find_what_came_since_their_last(sample):
    ensure(str(sample))
    ids = ["early", "late", "never"]
    assert [session_file(str(sample), id) for id in ids] == [None] * 3
    paths = [parser.path_of(sample, id) for id in ids[:2]]
    for path in paths:
        write(path, f"---\nsession_id: {path.stem}\n---\n")
    look = Look()
    assert [session_file(str(sample), id, look) for id in ids] == [*map(str, paths), None]


def test_closing_an_unrecorded_session_creates_nothing(tmp_path):
    close(tmp_path / "none", FONTS_ID)
    assert not (tmp_path / "none").exists()


def test_the_command_lists_shows_and_searches(sample, tmp_path):
    ensure(str(sample))
    markers.touch(str(sample), FONTS_ID, str(tmp_path))
    write(parser.path_of(sample, "2020-01-01-old"), "---\nsummary: \x1b[2J\n---\n")
    write(parser.path_of(sample, "wide"), TEXT.encode("utf-16"))
    done = run_cli("sessions", cwd=tmp_path)
    rows = [line.split("\t") for line in done.stdout.splitlines()]
    assert rows[0][:5] == ["3a4b5c6d", FONTS, "hot", "live", "2 open"]
    assert (rows[4][2], rows[4][5]) == ("cold", "\\x1b[2J")
    assert "wide.md cannot be read" in done.stderr
    assert run_cli("sessions", "show", "5e6f", cwd=tmp_path).stdout == TEXT
    cold = cli_json("sessions", "show", OUTBOX, "--tier", "cold", cwd=tmp_path)["text"]
    assert "Alert on outbox depth" in cold
    assert "Intent" not in cold
    (hit,) = cli_json("sessions", "search", "econnrefused", "ARM64", cwd=tmp_path)["results"]
    assert hit["session"]["session_id"] == "9c0d1e2f"
    missing = run_cli("sessions", "show", "nope", cwd=tmp_path)
    assert (missing.returncode, "no session 'nope'" in missing.stderr) == (1, True)

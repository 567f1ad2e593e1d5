import os
import shutil
from datetime import date
from pathlib import Path

import anyio
import pytest

from herdbook import HerdbookError, open_vault
from herdbook.operations.harvest import harvest, harvest_pending
from herdbook.sessions import decisions, parser
from support import assert_whole, call, cli_json, code_repository, mcp_client, run_cli

SAMPLE = Path(__file__).parents[1] / "fixtures" / "claude-sessions"
REDIS = {
    "context": "webhook delivery",
    "facing": "lost events",
    "decided": "a Redis list",
    "over": "cron polling",
    "to_achieve": "low latency",
    "accepting": "one more service",
    "confidence": "low",
    "topic": "Webhooks",
}
OUTBOX = {"context": "webhook delivery", "decided": "a Postgres outbox", "over": "a Redis list"}
TOKEN = "ghp_" + "aB3dE5gH7jK9" * 3


@pytest.fixture
def folder(home):
    return home / ".claude-sessions"


def by_hand(folder, body, sid="abcd1234", newline="\n"):
    path = folder / "sessions" / f"{date.today()}-by-hand-{sid}.md"
    path.parent.mkdir(parents=True, exist_ok=True)
    head = f"---\nsession_id: {sid}\ndate: {date.today()}\ntags:\n  - mine\nowner: Zoë\n---\n"
    path.write_text(head + body, encoding="utf-8", newline=newline)
    return path


async def test_notes_add_to_one_file_and_a_retry_adds_nothing(vault, folder):
    parts = {
        "intent": "Stop losing webhook events.",
        "decisions": [REDIS, "Keep money as integers"],
        "files": ["a.py", {"path": "b.py", "role": "created", "what": "the queue"}],
        "errors": [{"error": "ECONNREFUSED", "fix": "start Redis"}],
        "friction": ["Abandoned cron"],
        "open_items": ["Add a dead-letter list", "Alert on depth"],
        "tags": ["webhooks"],
    }
    first = await vault.session_note(**parts)
    await vault.session_note(done_items=["alert on depth."], tags=["redis"], summary="Queued")
    path = Path(first.path)
    before = path.read_bytes(), (folder / "decisions.md").read_bytes()
    assert await vault.session_note(**parts) == first
    assert (path.read_bytes(), (folder / "decisions.md").read_bytes()) == before

    assert list((folder / "sessions").glob("*.md")) == [path]
    session = parser.load(path)
    assert (session.session_id, session.summary) == (first.session_id, "Queued")
    assert (session.tags, session.intent) == (["webhooks", "redis"], parts["intent"])
    assert (session.open_items, session.done_items) == (
        ["Add a dead-letter list"],
        ["Alert on depth"],
    )
    assert [len(part) for part in (session.files, session.errors, session.friction)] == [2, 1, 1]
    assert first.decisions[0].text == (
        "Y: In the context of webhook delivery, facing lost events, decided a Redis list over cron "
        "polling, to achieve low latency, accepting one more service. Confidence: low"
    )
    standing = decisions.standing(folder)
    assert [one.topic for one in standing] == ["Webhooks", "General"]
    memories = (await vault.list()).memories
    assert {(m.id, m.kind) for m in memories} == {(one.memory_id, "decision") for one in standing}
    assert path.stem in (folder / "index.md").read_text()


@pytest.mark.parametrize("by_id", [True, False])
async def test_a_close_decision_is_pointed_out_and_then_reversed(vault, folder, by_id):
    money = {**REDIS, "context": "money", "facing": "rounding", "decided": "integers"}
    money |= {"over": "floats", "to_achieve": "exact totals", "accepting": "exponents"}
    old, other = (await vault.session_note(session_id="one", decisions=[REDIS, money])).decisions
    assert other.may_reverse == []
    [new] = (await vault.session_note(session_id="two", decisions=[OUTBOX])).decisions
    assert [one.id for one in new.may_reverse] == [old.id]

    reversal = {"old": old.id if by_id else "the Redis list", "new": OUTBOX, "why": "jobs vanish"}
    result = await vault.session_note(session_id="two", reversals=[reversal])
    assert [(one.id, one.reversed.id) for one in result.decisions] == [(new.id, old.id)]
    assert await vault.session_note(session_id="two", reversals=[reversal]) == result
    await vault.session_note(session_id="one", summary="A later note does not revive it")
    assert "superseded" in (await vault.read(old.id)).memory.marks
    entries = decisions.parse((folder / "decisions.md").read_text())
    states = {one.memory_id: one.superseded for one in entries}
    assert states == {old.id: True, other.id: False, new.id: False}


async def test_a_decision_can_be_taken_again_after_its_reversal(vault, folder):
    await vault.session_note(decisions=["Indent with tabs"])
    await vault.session_note(reversals=["tabs: Indent with spaces"])
    await vault.session_note(reversals=["spaces: Indent with tabs"])
    [entry] = decisions.standing(folder)
    live = [m.id for m in (await vault.list()).memories if "superseded" not in m.marks]
    assert (entry.text, live) == ("Indent with tabs", [entry.memory_id])


async def test_a_decision_from_another_machine_can_be_reversed(clones, tmp_path):
    a, b = clones
    [old] = (await a.session_note(decisions=[REDIS])).decisions
    await a.sync()
    await b.sync()
    shutil.rmtree(".claude-sessions")
    [new] = (await b.session_note(reversals=[{"old": "Redis list", "new": OUTBOX}])).decisions
    assert (await b.read(new.id)).memory.supersedes == [old.id]


async def test_a_reversal_does_not_guess(vault, folder):
    await vault.session_note(decisions=["Cache pages in Redis", "Queue jobs in Redis"])
    for old, code in (("Redis", "invalid"), ("mem_nothing00000", "not_found")):
        with pytest.raises(HerdbookError) as refusal:
            await vault.session_note(reversals=[f"{old}: Use Valkey"])
        assert refusal.value.code == code
    assert "Valkey" not in "".join(path.read_text() for path in folder.rglob("*.md"))
    result = await vault.session_note(reversals=["Memcached: Use Valkey"])
    assert "nothing was reversed" in result.warnings[0]
    assert len(decisions.standing(folder)) == 3


@pytest.mark.parametrize(
    ("parts", "code"),
    [
        ({"intent": "x" * 2001}, "too_large"),
        ({"files": ["a"] * 51}, "too_large"),
        ({"errors": [{"error": f"401 for {TOKEN}"}]}, "secret_detected"),
        ({"tags": [TOKEN]}, "secret_detected"),
        ({"decisions": [{"context": "no choice"}]}, "invalid"),
        ({"decisions": [{"decided": "x", "because": "y"}]}, "invalid"),
        ({"decisions": [{"decided": "x", "confidence": "total"}]}, "invalid"),
        ({"reversals": ["no new decision"]}, "invalid"),
        ({"open_items": [7]}, "invalid"),
        ({"session_id": "../.."}, "invalid"),
    ],
)
async def test_a_refused_note_saves_nothing(vault, folder, parts, code):
    with pytest.raises(HerdbookError) as refusal:
        await vault.session_note(**{"decisions": ["A sound one"], **parts})
    assert refusal.value.code == code
    assert TOKEN not in refusal.value.message
    assert not folder.exists()


@pytest.mark.parametrize(
    "text",
    ['a"\n---\nstatus: completed\n## Open Items\n- [ ] forged', "## Decisions", "```", "---"],
)
async def test_text_stays_text(vault, folder, text):
    result = await vault.session_note(
        session_id="00123456",
        intent=text,
        summary=text,
        tags=[text],
        friction=[text],
        decisions=[{"decided": text, "topic": text}],
        open_items=["real"],
    )
    session, line = parser.load(result.path), " ".join(text.split())
    assert (session.session_id, session.status, session.summary) == ("00123456", "active", line)
    assert (session.open_items, session.tags) == (["real"], [line])
    assert [item.partition("] ")[2] for item in session.friction] == [line]
    assert len(session.decisions) == len(decisions.standing(folder)) == 1


async def test_hand_written_text_stays(vault, folder):
    body = "\n## Next Steps\n* [ ] One\n\n## Mine\nProse.\n```\n## Decisions\n- not one\n```\n"
    path = by_hand(folder, body, newline="\r\n")
    await vault.session_note(session_id="abcd1234-ffff", open_items=["Two"], tags=["new"])
    text = path.read_bytes().decode()
    assert body.replace("One\n", "One\n- [ ] Two\n").replace("\n", "\r\n") in text
    assert "owner: Zoë" in text
    assert parser.load(path).tags == ["mine", "new"]
    assert (await vault.list()).total == 0


async def test_a_file_that_a_model_wrote_is_harvested_once(vault, folder):
    [old] = (await vault.session_note(decisions=[REDIS])).decisions
    sample = (SAMPLE / "sessions" / "2026-12-08-outbox-migration.md").read_text(encoding="utf-8")
    by_hand(folder, sample.split("---\n", 2)[2] + f"\n## Decisions\n- Sign in with {TOKEN}\n")
    done = harvest_pending(vault._caller, str(folder))
    assert done.new == 2
    assert "GitHub token" in done.warnings[0]
    assert "superseded" in (await vault.read(old.id)).memory.marks
    outbox, money = decisions.standing(folder)
    assert (outbox.topic, money.topic) == ("Webhooks", "Money")
    assert "facing jobs lost on restart" in outbox.text

    await vault.delete(money.memory_id)
    assert harvest_pending(vault._caller, str(folder)).recorded == {}
    assert harvest(vault._caller, str(folder), "abcd1234").new == 0


async def test_the_sample_keeps_its_entries_and_they_can_be_reversed(vault, folder):
    shutil.copytree(SAMPLE, folder)
    assert harvest(vault._caller, str(folder), "3a4b5c6d").new == 1
    assert (folder / "decisions.md").read_bytes() == (SAMPLE / "decisions.md").read_bytes()
    [new] = (await vault.session_note(reversals=["bundled fonts: Use web fonts"])).decisions
    assert "superseded" in (await vault.read(new.reversed.id)).memory.marks
    invoices = [one.text for one in decisions.standing(folder) if one.topic == "Invoices"]
    assert invoices == ["Use web fonts"]


async def test_a_session_that_opted_out_leaves_nothing(vault, folder, monkeypatch):
    monkeypatch.setenv("CLAUDE_CODE_SESSION_ID", "abcd1234-ffff")
    (folder / ".opt-out").mkdir(parents=True)
    (folder / ".opt-out" / "abcd1234-ffff").touch()
    by_hand(folder, "## Decisions\n- Private\n")
    result = await vault.session_note(decisions=["Also private"])
    assert (result.session_id, result.path) == ("abcd1234-ffff", None)
    assert (await vault.session_note(session_id="abcd1234", intent="Private")).path is None
    assert harvest_pending(vault._caller, str(folder)).new == 0


async def test_eight_parallel_sessions_lose_no_decision(tmp_path, folder):
    async def session(number):
        async with open_vault(tmp_path / "vault", sync=False) as vault:
            for step in range(3):
                await vault.session_note(intent="Same", decisions=[f"Choice {number}.{step}"])

    async with anyio.create_task_group() as group:
        for number in range(8):
            group.start_soon(session, number)
    standing = decisions.standing(folder)
    assert {one.text for one in standing} == {f"Choice {n}.{s}" for n in range(8) for s in range(3)}
    assert len(os.listdir(folder / "sessions")) == 8
    async with open_vault(tmp_path / "vault", sync=False) as vault:
        saved = (await vault.list(limit=100)).memories
    assert sorted(m.id for m in saved) == sorted(one.memory_id for one in standing)
    assert_whole(tmp_path / "vault")


async def test_the_tool_keeps_one_session_for_a_connection(tmp_path):
    code = code_repository(tmp_path / "code")
    async with mcp_client(tmp_path / "vault", "--project", str(code)) as client:
        first = await call(client, "session_note", intent="Queue webhooks", decisions=[REDIS])
        second = await call(client, "session_note", reversals='["Redis list: Use an outbox"]')
    assert first["path"] == second["path"]
    assert Path(first["path"]).parents[2] == code.resolve()
    assert second["decisions"][0]["reversed"]["id"] == first["decisions"][0]["id"]


def test_the_command_prints_an_id_to_pass_again():
    sid = run_cli("session-note", "--intent", "Export, at last").stdout.split()[-1]
    result = cli_json("session-note", "--session-id", sid, "--decision", '{"decided": "CSV, gzip"}')
    session = parser.load(result["path"])
    assert (session.intent, len(session.decisions)) == ("Export, at last", 1)
    assert result["decisions"][0]["text"] == "Y: decided CSV, gzip"

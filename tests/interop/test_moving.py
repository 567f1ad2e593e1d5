import json
import re
import shutil
import threading
import unicodedata
from pathlib import Path

import pytest
from interop.importing import bring, exported, reasons, run, save

from herdbook.interop import importer
from herdbook.interop.items import Request
from herdbook.operations.caller import Caller
from herdbook.operations.open_vaults import OpenVaults
from herdbook.system import flushing
from herdbook.system.staging import Stage
from support import assert_whole, code_repository, git

FIXTURES = Path(__file__).parent.parent / "fixtures"
ELEFANTE = """---
id: mem_-mR4i_cEh4AM
type: project
name: 'Release freeze: 2026-12-20'
profile: acme/ledger-api
tags:
  - release
created_at: '2026-12-01T10:51:13.279Z'
updated_at: '2026-12-02T10:51:13.279Z'
author: claude-code/2.1.0
access_count: 7
---
No releases between 20 December and 3 January.
"""


def test_bad_notes_do_not_stop_the_rest_which_are_one_commit(tmp_path, home):
    token = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"
    files = {
        "Café.MD": "---\nDate: 3 March 2026\nAuthor: Zoë\ntype: meeting\nroom: 4\n---\n請求書",
        "deep/two.md": "# Ports\nUse 80.",
        "wide.md": "Hello".encode("utf-16"),
        "blank.md": "\n",
        "huge.md": "x " * 600_000,
        "key.md": f"Use {token}",
    }
    notes, vault = save(tmp_path / "notes", files), home / ".herdbook/vault"
    preview = run("import", "--from", "markdown", notes, "--dry-run")
    assert "Would import 2 memories" in preview
    assert "save it as UTF-8" in preview
    assert token not in preview
    assert not vault.exists()

    assert reasons(bring("markdown", notes)) == {
        "wide.md": "unreadable",
        "blank.md": "unreadable",
        "huge.md": "too_large",
        "key.md": "secret",
    }
    assert git(vault, "log", "--format=%s").split("\n")[:-1] == ["import: 2 memories from markdown"]
    assert_whole(vault)
    note = exported()["Café"]
    assert (note["author"], note["created_at"][:10]) == ("Zoë", "2026-03-03")
    assert (note["body"], note["tags"], note["other_keys"]) == ("請求書", ["meeting"], "room: 4\n")
    assert len(bring("markdown", notes, "--allow-secrets")["imported"]) == 1


def test_a_second_run_adds_nothing_after_edits_forgetting_and_resaving(tmp_path):
    files = {"a.md": "# Café\nOne.\n", "b.md": "Two.\nThree.\n"}
    first, second = bring("markdown", save(tmp_path, files))["imported"]
    run("update", first["id"], "--body", "Changed.", "--type", "user")
    run("forget", second["id"])
    before = exported()
    for name, text in files.items():
        save(tmp_path, {name: "\ufeff" + unicodedata.normalize("NFD", text).replace("\n", "\r\n")})
    assert reasons(bring("markdown", tmp_path)) == dict.fromkeys(files, "already_there")
    assert exported() == before


def test_an_import_that_was_overtaken_overwrites_nothing(tmp_path, home):
    vault = OpenVaults(home / ".herdbook/vault")
    request = Request(Caller.at(vault, None, None), save(tmp_path, {"a.md": "One."}))
    plan = importer.prepare("markdown", request, threading.Event())
    run("update", bring("markdown", tmp_path)["imported"][0]["id"], "--body", "Two.")
    assert importer.commit(plan, plan.request.caller).imported == []
    vault.close()
    assert exported()["a"]["body"] == "Two."


def test_instructions_split_at_headings_without_generated_blocks(home):
    agents = (
        "# Guide\n## Tests\n```sh\n# all\nmake\n```\n### Slow\nAt night.\n"
        "<!-- herdbook:begin -->\n## Ours\nCompiled.\n<!-- herdbook:end -->\n"
        "<!-- OLIPHANT:BEGIN -->\n## Theirs\nCompiled.\n<!-- OLIPHANT:END -->\n"
    )
    save(home, {"AGENTS.md": agents, "CLAUDE.md": "@AGENTS.md\n"})
    bring("markdown")
    assert {name: one["body"] for name, one in exported().items()} == {
        "Tests": "```sh\n# all\nmake\n```",
        "Tests: Slow": "At night.",
    }


def test_claude_keeps_two_projects_apart_and_derives_a_title(tmp_path, home):
    checkout = code_repository(tmp_path / "my_api.v2", "https://example.invalid/acme/api.git")
    slug = re.sub(r"[^A-Za-z0-9]", "-", str(checkout))
    fact = "---\nname: Port\nmetadata:\n  type: feedback\n  modified: 2026-05-01\n---\nUse 80."
    files = {
        f"{slug}/memory/port.md": fact,
        f"{slug}/memory/MEMORY.md": "# Index\n- [Port](port.md) — which one\n",
        f"{slug}/memory/x.md": '---\nname: ""\ntype: User\n---\nPrefers tabs',
        "-gone-away/memory/port.md": fact,
    }
    save(home / ".claude/projects", files)
    result = bring("claude")
    assert sorted((one["name"], one["profile"]) for one in result["imported"]) == [
        ("Port", "-gone-away"),
        ("Port", "acme/api"),
        ("Prefers tabs", "acme/api"),
    ]
    assert "-gone-away" in result["warnings"][0]
    port = exported()["Port"]
    assert (port["type"], port["updated_at"][:10]) == ("feedback", "2026-05-01")
    shutil.rmtree(checkout)
    assert bring("claude")["imported"] == []


def test_oliphant_converts_in_place(tmp_path, home, monkeypatch):
    checkout = code_repository(tmp_path / "api")
    folder = shutil.copytree(FIXTURES / "oliphant-memory", checkout / ".memory")
    theirs = {path: path.read_bytes() for path in folder.iterdir()}
    monkeypatch.chdir(checkout)
    bring("oliphant", "--dry-run")
    assert set(folder.iterdir()) == set(theirs)
    assert len(bring("oliphant")["imported"]) == 9
    assert {path: path.read_bytes() for path in theirs} == theirs
    assert not (home / ".herdbook/vault").exists()
    found = exported()
    yarn, pnpm = found["Use yarn for installs"], found["Use pnpm for installs"]
    assert (yarn["id"], yarn["retired_reason"]) == ("mem_e4976a0c5b28", "forgotten via cli")
    assert (pnpm["author"], pnpm["created_at"]) == ("human", "2026-12-08T15:06:47.004Z")
    assert pnpm["evidence"] == [
        "path:pnpm-lock.yaml",
        'grep:"packageManager": "pnpm@@.',
        "command:test ! -e yarn.lock",
    ]
    assert bring("oliphant")["imported"] == []


def test_an_imported_command_does_not_run(tmp_path, monkeypatch):
    checkout = code_repository(tmp_path / "api")
    claims = [{"claim": "It works", "evidence": [{"type": "command", "value": "touch ran"}]}, 7]
    monkeypatch.chdir(save(checkout, {".memory/memories.json": json.dumps(claims)}))
    assert reasons(bring("oliphant")) == {"memories.json, record 2": "unreadable"}
    run("doctor")
    assert not (checkout / "ran").exists()
    run("doctor", "--run-commands")
    assert (checkout / "ran").exists()


def test_only_standing_decisions_come_in(tmp_path):
    text = (FIXTURES / "claude-sessions/decisions.md").read_text()
    text += (
        "- [3 March 2026] Y:\u00a0Use tabs.\u00a0Confidence: low\n- [01/02/2026] Y: Use spaces\n"
    )
    result = bring("sessions", save(tmp_path, {"decisions.md": text}))
    assert [one["reason"] for one in result["skipped"]] == ["unreadable"]
    found = exported()
    assert len(found) == 5
    assert found["Use tabs"]["created_at"][:10] == "2026-03-03"
    money = next(one for one in found.values() if one["tags"] == ["money"])
    assert (money["kind"], money["confidence"]) == ("decision", 0.9)


def test_an_export_round_trips(tmp_path, home):
    path = "memories/project/mem_-mR4i_cEh4AM.md"
    save(home / ".elefante/vault", {path: ELEFANTE, "_archive/old.md": "Gone."})
    bring("elefante")
    assert (home / ".herdbook/vault" / path).read_text() == ELEFANTE
    bring("oliphant", shutil.copytree(FIXTURES / "oliphant-memory", tmp_path / "old"))
    text = run("export")
    assert "access_count: 7" in text
    result = bring("json", save(tmp_path, {"x": text}) / "x", "--vault", tmp_path / "new")
    assert [one["forgotten"] for one in result["imported"]].count(True) == 3
    assert run("export", "--vault", tmp_path / "new") == text


def test_records_cannot_name_a_place_or_hold_a_bad_value(tmp_path):
    bad = [{"id": "../x"}, {"type": "../x"}, {"kind": "odd"}, {"name": "\0"}, {"tags": 3}]
    records = [{"body": f"Text {number}", **one} for number, one in enumerate(bad)]
    result = bring("json", save(tmp_path, {"x": json.dumps([*records, {"body": "\0"}, 7])}) / "x")
    assert [one["reason"] for one in result["skipped"]] == ["unreadable"] * 2
    for number, [(key, value)] in enumerate(map(dict.items, bad)):
        one = exported()[f"Text {number}"]
        assert (one["id"][:4], one["type"], one["kind"], one["tags"]) == (
            "mem_",
            "project",
            None,
            [],
        )
        assert one["other_keys"] == f"original_{key}: {json.dumps(value)}\n"


@pytest.mark.parametrize(
    ("source", "text", "cause"),
    [
        ("json", "{", "not valid JSON"),
        ("json", '{"herdbook_export": 2, "memories": []}', "Upgrade"),
        ("oliphant", "{}", "not oliphant's"),
        ("elefante", "", "Nothing to import"),
    ],
)
def test_a_source_that_cannot_be_used_says_why(tmp_path, source, text, cause):
    assert cause in bring(source, save(tmp_path, {"x": text}) / "x", code=1)["error"]["message"]


def test_a_large_change_flushes_every_file_and_reports_a_failure(tmp_path, monkeypatch):
    flushed = []
    monkeypatch.setattr(flushing, "flush", flushed.append)
    stage = Stage(tmp_path)
    paths = [stage.add(b"") for _ in range(501)]
    stage.flush_files()
    assert sorted(flushed) == sorted(paths)
    monkeypatch.setattr(flushing, "flush", lambda path: Path(path).stat())
    for _ in paths:
        Path(stage.add(b"")).unlink()
    with pytest.raises(FileNotFoundError):
        stage.flush_files()

"""The expected values were counted from the fixture's files, not taken from the output."""

import json
import shutil
from datetime import date

import pytest
from markdown_it import MarkdownIt

from herdbook.analytics import habits
from herdbook.sessions import decisions


def test_the_fixtures_figures(folder, report):
    found = report()
    # The session of 2 November is compressed, and has a decision, a file and an open item.
    assert found["summary"] == {
        "sessions": 4,
        "completed": 3,
        "active": 1,
        "decisions": 1 + 2 + 1 + 1,
        "reversals": 1,
        "errors": 1 + 2,
        "friction": 2 + 1,
        "files": 1 + 2 + 1 + 1,
    }
    del found["planning"]["decision_stability"]
    assert found["planning"] == {
        "reversal_rate": 20,
        "grade": "B",
        "confidence_distribution": {"high": 2, "medium": 1, "low": 1, "unknown": 0},
        "decisions_by_topic": {"Webhooks": 2, "Money": 1, "CI": 1, "Invoices": 1},
        "reversals_by_topic": {"Webhooks": 1},
    }
    assert found["clarity"] == {
        "friction_rate": 75,
        "avg_friction_per_session": 0.75,
        "grade": "B",
        "friction_types": {"redirected": 1, "abandoned": 1, "other": 1},
        "avg_prompts_per_session": (1 + 3 + 2 + 1 + 1) / 5,
    }
    lasted = [582.822, 1479.329, 971.370, 120]  # Seconds. One log has no end.
    assert found["efficiency"] == {
        "completion_rate": 75,
        "open_items_completion": 33.3,
        "open_items_pending": 1 + 1 + 2,
        "session_focus_rate": 75,
        "avg_session_duration_min": round(sum(lasted) / 4 / 60, 1),
    }
    once = ("redis", "database", "money", "ci", "invoices", "i18n")
    quiet = ("Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
    assert found["patterns"] == {
        "top_topics": {"webhooks": 2, "testing": 2, **dict.fromkeys(once, 1)},
        "top_tools": {"Bash": 7, "Read": 4, "Edit": 4, "Grep": 2, "mcp__tracker__get_issue": 1},
        "sessions_by_day": {"Monday": 3, "Tuesday": 1, **dict.fromkeys(quiet, 0)},
        "recurring_errors": {"ECONNREFUSED 127.0.0.1:5432": 2},
    }
    assert found["trends"] == {
        "sessions_by_date": {"2026-11-02": 1, "2026-12-08": 1, "2026-12-21": 2},
        "durations_min": [9.7, 24.7, 16.2, 2],
        "prompts": [1, 3, 2, 1, 1],
    }
    assert [one["code"] for one in found["insights"]] == ["recurring_error"]
    assert (found["usage"], found["vault"], found["warnings"]) == (None, None, [])


@pytest.mark.parametrize(("day", "share"), [(15, 0), (16, 50), (28, 50), (29, 100)])
def test_a_decision_is_stable_after_more_than_seven_days(folder, day, share):
    entries = decisions.parse((folder / "decisions.md").read_text())
    plan = habits.planning(habits.totals([]), entries, date(2026, 12, day))
    assert plan.decision_stability == share


def write_sessions(home, count, head, **sections):
    (home / ".claude-sessions/sessions").mkdir(parents=True, exist_ok=True)
    body = "".join(f"## {title}\n" + "- one\n" * n for title, n in sections.items())
    for number in range(count):
        path = home / f".claude-sessions/sessions/2026-01-01-{number}.md"
        path.write_text(f"---\n{head}\n---\n{body.replace('Open', 'Open Items')}")


def test_insights_and_levels_turn_at_their_limits(home, report):
    def judged():
        found = report()
        levels = [one["level"] for one in found["headlines"]]
        return [one["code"] for one in found["insights"]], levels

    assert judged() == (["too_little_data"], ["none"] * 4)
    write_sessions(home, 5, "status: completed", Decisions=4, Reversals=1, Friction=1, Open=2)
    assert judged() == (["nothing_stands_out"], ["fair", "none", "fair", "good"])
    write_sessions(home, 5, "status: completed", Decisions=10, Reversals=1)
    assert judged() == (["few_reversals"], ["good", "none", "good", "good"])
    write_sessions(home, 5, "tags: [a, b, c, d]", Decisions=3, Reversals=1, Friction=2, Open=3)
    struck = "  - ~~[2020-01-01] Previously: x~~ SUPERSEDED\n"
    entries = f"## Queue\n- [2020-01-02] Y: y. Confidence: low\n{struck * 2}"
    (home / ".claude-sessions/decisions.md").write_text(entries)
    warned = ["many_reversals", "unsettled_topic", "low_confidence", "much_friction"]
    warned += ["few_completed", "many_open_items", "little_focus"]
    assert judged() == (warned, ["poor", "good", "poor", "poor"])


def test_damage_is_counted_and_the_rest_is_measured(folder, run, report):
    [log] = folder.glob("raw/7e8f*")
    odd = b'{"event":"tool_use","tool_name":[]}\n{"event":"session_end","timestamp":7}\n'
    log.write_bytes(log.read_bytes() + odd + b'[1]\n\xff\x00\n{"event":"user_pro')
    (folder / "sessions/2026-12-22-latin.md").write_bytes(b"caf\xe9")
    (folder / "decisions.md").write_bytes(b"caf\xe9")
    found = report()
    assert found["damaged_lines"] == {f"raw/{log.name}": 3}
    assert (found["summary"]["sessions"], found["trends"]["prompts"]) == (4, [1, 3, 2, 1, 1])
    said = run().stderr
    assert all(part in said for part in ("3 damaged lines", "latin.md", "decisions.md"))


def test_formats_and_the_project_folder(folder, home, tmp_path, run):
    assert "▅▅█" in run().stdout
    assert f"| Bash | 7 | {'█' * 24} |" in run("--format", "markdown").stdout
    shutil.move(folder, tmp_path)
    assert "None is recorded" in run().stdout
    found = json.loads(run("--format", "json", "--project-dir", tmp_path).stdout)
    assert found["summary"]["sessions"] == 4
    assert "does not exist" in run("--project-dir", "nowhere", code=2).stderr
    assert list(home.iterdir()) == []


def test_text_from_files_stays_text(folder, run):
    topic = "\x1b[2J<b>|[a](b)*c*"
    struck = "- ~~[2020-01-01] x~~ SUPERSEDED\n"
    (folder / "decisions.md").write_text(f"## {topic}\n{struck * 2}")
    assert "\x1b" not in run().stdout
    page = MarkdownIt().enable("table").render(run("--format", "markdown").stdout)
    assert page.count(r"\x1b[2J&lt;b&gt;|[a](b)*c*") == 3

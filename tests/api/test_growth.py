"""Work that must not grow faster than its job. It is counted, never timed."""

import json
import subprocess

import pytest
from click.testing import CliRunner

from herdbook import open_vault
from herdbook.api import internal
from herdbook.api import purge as purging
from herdbook.cli.app import app
from herdbook.cli.output import json_in_parts
from herdbook.cli.runner import Waiting
from herdbook.git import commits
from herdbook.operations import history, tidy
from herdbook.sessions import parser
from herdbook.store.worktree import WorkTree
from herdbook.system import progress
from support import git, note

COMMITS = 2500


def text_of(id, body):
    return f"---\nid: {id}\nname: Note {id}\ntype: user\n---\n\n{body}\n"


def build(root, changes):
    """A commit for each author and mapping of ids or paths to text. The hashes never vary."""
    git(root.parent, "init", "--initial-branch=main", root)
    stream = []
    for n, (author, bodies) in enumerate(changes):
        message = "update: Notes\n\n" + "".join(
            f"Memory-Id: {id}\n" for id in bodies if "/" not in id
        )
        stream.append(f"commit refs/heads/main\ncommitter {author} <> {1_700_000_000 + n} +0000\n")
        stream.append(f"data {len(message)}\n{message}")
        for id, body in bodies.items():
            path, text = (id, body) if "/" in id else (f"memories/user/{id}.md", text_of(id, body))
            stream.append(f"M 100644 inline {path}\ndata {len(text)}\n{text}\n")
    command = ["git", "-C", root, "fast-import", "--quiet"]
    subprocess.run(command, input="".join(stream), text=True, check=True)
    git(root, "reset", "--hard")
    return open_vault(root, author="ada", sync=False)


@pytest.fixture
async def long(tmp_path):
    changes = [
        ("bo", {"rare": f"Rare {n}."}) if n % 1000 == 0 else ("ada", {f"m{n % 7}": f"Text {n}."})
        for n in range(COMMITS)
    ]
    async with build(tmp_path / "long", changes) as vault:
        await vault.list()
        yield vault


@pytest.fixture
def counted(monkeypatch):
    """Gives a list that gets the result of each call of a function."""

    def count(owner, name):
        results, real = [], getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *a: results.append(real(*a)) or results[-1])
        return results

    return count


async def test_the_feed_lists_the_history_once_and_starts_at_once(long, counted):
    listed, read = counted(commits.Graph, "only_in"), counted(commits, "read")
    feed = long.changes(since="start", follow=False)
    first = await anext(feed)
    assert len(read) == 1
    given = [first.commit, *[change.commit async for change in feed]]
    assert given == git(long.path, "rev-list", "--reverse", "HEAD").split()
    assert sum(map(len, listed)) == len(read) == COMMITS


async def test_the_feed_does_not_wait_for_the_rest_of_a_large_commit(tmp_path, counted):
    ids = [f"m{n:03}" for n in range(300)]
    async with build(tmp_path / "wide", [("ada", dict.fromkeys(ids, "Text."))]) as vault:
        described = counted(history, "describe")
        feed = vault.changes(since="start", follow=False)
        assert (await anext(feed)).id == ids[0]
        assert len(described) <= 2
        rest = [change async for change in feed]
        assert [change.id for change in rest] == ids[1:]
        assert rest[-1].cursor == rest[-1].commit
        described.clear()
        assert [c async for c in vault.changes(since=rest[-3].cursor, follow=False)] == rest[-2:]
        assert len(described) == 2


async def test_an_open_feed_tells_nothing_that_was_purged(vault):
    memories = [await note(vault, f"Text {n}.", name=f"Name {n}") for n in range(3)]
    feed = vault.changes(since="start", follow=False)
    assert (await anext(feed)).id == memories[0].id
    await purging.purge(vault, await purging.plan(vault, id=memories[1].id, text=None))
    assert [change.id async for change in feed] == [memories[2].id]


async def test_a_search_of_the_history_reads_old_commits_once(long, counted):
    rare = (await long.history("rare")).changes
    assert [change.action for change in rare] == ["update", "update", "remember"]
    await note(long)
    read = counted(commits, "read")
    for filters in ({"id": "rare"}, {"author": "BO"}, {"author": "bo", "since": "2001-01-01"}):
        read.clear()
        assert (await long.history(**filters)).changes == rare
        assert len(read) < COMMITS / 3
    assert (await long.history("rare", since=rare[1].at)).changes == rare[:2]


async def test_what_is_kept_of_the_history_may_be_damaged_and_goes_with_a_purge(long):
    rare = (await long.history("rare")).changes
    kept = sorted((long.path / ".git/herdbook/skimmed").iterdir())
    texts = [path.read_bytes() for path in kept]
    assert len(kept) > 2
    for spoiled in (
        [t.replace(b"rare", b"rate") for t in texts],
        [t[:99] for t in texts],
        texts[::-1],
    ):
        for path, data in zip(kept, spoiled, strict=True):
            path.write_bytes(data)
        assert (await long.history("rare")).changes == rare
    late = await note(long)
    await purging.purge(long, await purging.plan(long, id=late.id, text=None))
    assert not any(path.exists() for path in kept)


async def test_the_history_before_a_merge_is_read_once_too(long, counted):
    person = ("-c", "user.name=Cy", "-c", "user.email=cy@example.invalid")
    git(long.path, "switch", "-c", "side", "HEAD~3")
    (long.path / "memories/user/rare.md").write_text(text_of("rare", "From the side."))
    git(long.path, *person, "commit", "-am", "By hand")
    git(long.path, "switch", "main")
    git(long.path, *person, "merge", "side", "-m", "Merge")
    rare = (await long.history("rare")).changes
    assert [change.author for change in rare] == ["Cy", "bo", "bo", "bo"]
    read = counted(commits, "read")
    assert (await long.history("rare")).changes == rare
    assert len(read) < 10


async def test_settling_an_old_conflict_skips_the_commits_since(tmp_path, counted):
    record = f"conflicts/old/{'a' * 40}"
    aside = {f"{record}.md": text_of("old", "Port 82."), f"{record}.json": '{"fields":["body"]}'}
    changes = [("bo", {"old": "Port 81."}), ("bo", {"old": "Port 81.", **aside})]
    changes += [("ada", {"new": f"Text {n}."}) for n in range(COMMITS)]
    async with build(tmp_path / "old", changes) as vault:
        await vault.history("old")
        looked = counted(commits, "tree_of")
        assert (await vault.resolve("old", keep="other")).memory.body == "Port 82."
        assert len(looked) < 100


def test_showing_a_session_parses_few_others(home, counted):
    (folder := home / ".claude-sessions/sessions").mkdir(parents=True)
    for n in range(1, 29):
        (folder / f"2020-02-{n:02}-work.md").write_text(
            f"---\nsession_id: id-{n:02}-x\n---\nDay {n}"
        )
    parsed = counted(parser, "_sections")
    for name, day, tier in (("id-07", 7, "cold"), ("2020-02-25-work", 25, "hot")):
        parsed.clear()
        shown = json.loads(CliRunner().invoke(app, ["sessions", "show", name, "--json"]).stdout)
        assert shown["text"].endswith(f"Day {day}")
        assert (shown["session"]["tier"], len(parsed)) == (tier, 5)


async def test_a_read_looks_only_at_its_own_conflicts(vault, monkeypatch):
    memory, other = await note(vault), await note(vault, "Other.", name="Other")
    for id in (memory.id, *(f"m{n}" for n in range(30))):
        (vault.path / "conflicts" / id).mkdir(parents=True)
        (vault.path / "conflicts" / id / f"{'a' * 40}.md").write_text(text_of(id, "Aside."))
    scanned, scan = [], WorkTree.scan
    monkeypatch.setattr(WorkTree, "scan", lambda tree, *f: scanned.extend(f) or scan(tree, *f))
    assert (await vault.read(memory.id)).memory.marks == ["conflict"]
    assert (await vault.read(other.id)).memory.marks == []
    assert not {"conflicts", "conflicts/m0"}.intersection(scanned)


async def test_tidy_unpacks_a_few_memories_at_a_time_and_tells_how_far_it_is(
    tmp_path, monkeypatch, counted
):
    bodies = {f"m{n}": f"a{n} b{n} c{n} d{n} e{n} f{n} g{n} h{n}" for n in range(230)}
    bodies["m99"] = bodies["m1"]
    monkeypatch.setattr(tidy, "_MARKED_AT_ONCE", 100)
    marked, reports = counted(tidy, "marked"), []
    async with build(tmp_path / "many", [("ada", bodies)]) as vault:
        with progress.sent_to(lambda *report: reports.append(report)):
            found = await internal.findings(vault, None)
    assert [len(some) for some in marked] == [100, 100, 30]
    assert [{one.memory.id, one.like.id} for one in found.duplicates] == [{"m1", "m99"}]
    assert {one.memory.id for one in found.never_read} == bodies.keys() - {"m1", "m99"}
    assert reports == [(job, n, 230) for job in ("Reading", "Comparing") for n in (100, 200, 230)]


@pytest.mark.parametrize("indent", [None, 2])
def test_json_in_parts_is_the_same_text(indent):
    data = {"n": 1, "none": [], "many": [{"a": ["é\n]"], "b": {}}] * 1001, "last": {"x": [1]}}
    parts = list(json_in_parts({**data, "many": iter(data["many"])}, indent))
    whole = json.dumps(data, indent=indent, separators=None if indent else (",", ":"))
    assert "".join(parts) == whole + "\n"
    assert max(map(len, parts)) < len(whole) * 0.6


def test_a_terminal_is_left_clean_by_a_job_that_ends_early(capsys, monkeypatch):
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    monkeypatch.setattr("herdbook.cli.runner._TERMINAL_EVERY_S", 0)
    with progress.sent_to(Waiting()):
        assert list(progress.over("Quick", range(5))) == [0, 1, 2, 3, 4]
        assert capsys.readouterr().err == ""
        assert 150 in progress.over("Searching", iter(range(1000)))
    assert capsys.readouterr().err == "\r\x1b[KSearching: 100\r\r\x1b[K"

"""What the index does in a large vault, with its limits turned down."""

import random
import sqlite3
import threading
from contextlib import closing

import anyio
import pytest

from herdbook import open_vault
from herdbook.api.runtime import Runtime
from herdbook.model import fields
from herdbook.operations import search
from herdbook.operations.open_vaults import OpenVaults
from herdbook.search import backlog, database, parts, postings, ranking, scoring
from herdbook.search.entries import Entries
from herdbook.search.queries import Filter
from herdbook.system import progress
from herdbook.system.worker import Worker
from support import names, note

WORDS = """deploy deployment database db web hook webhook rate limit cache queue 請求書 請求 the
    authentication auth retry""".split()  # noqa: SIM905
QUERIES = [*WORDS, "請", "web hook", "ratelimit", "auth db queeu", "deploy cache retry queue"]
FILTERS = [
    Filter(),
    Filter(profiles=(None,)),
    Filter(type="user", tags=("Rare",)),
    Filter(fields=(("author", "ANN"), ("importance", 3))),
    Filter(fields=(("importance", 0),)),
    Filter(fields=(("confidence", 0.3),)),
    Filter(key_prefix="k/1"),
    Filter(fields=(("key", "k/17"),)),
]


def put(db, pick, number):
    is_rare = number % 17 == 0
    rare = f"tags: [rare]\nauthor: Ann\nimportance: 5\nconfidence: 0.3\nkey: k/{number}"
    head = rare if is_rare else "profile: acme/api"
    body = " ".join(pick.choices(WORDS, k=pick.randint(1, 12)))
    data = (
        f"---\nname: n{number}\n{head}\nupdated_at: {2000 + number}-01-01\n---\n{body}\n".encode()
    )
    path, entries = f"memories/{'user' if is_rare else 'project'}/m{number}.md", Entries()
    entry = entries.of(path, fields.memory_of(fields.Version(path, data), "standalone"), data)
    database.remove(db, f"m{number}")
    database.insert(db, [entry], entries.new_words())


def answers(monkeypatch, **limits):
    with monkeypatch.context() as patch, closing(database.connect(None)) as db:
        for name, value in limits.items():
            patch.setattr(scoring if name == "ARRAYS_FROM" else postings, name, value)
        pick = random.Random(1)
        for _ in range(200):
            put(db, pick, pick.randrange(120))
        found = [ranking.candidates(db, q, only, 3) for q in QUERIES for only in FILTERS]
        short = postings.Lists(db).short(["deploy", "n17", "n34", "absent"], 5)
    hits = [[(c.row.summary.id, c.words, c.cover) for c in each] for each in found]
    return hits, [list(posting.items()) for posting in short]


def test_packed_lists_arrays_and_facets_change_no_result(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(scoring, "_needed", lambda lists, filter: [])
        loose = answers(monkeypatch, MOST_LOOSE=1000)
    assert sum(map(bool, loose[0])) > 80
    assert answers(monkeypatch, MOST_LOOSE=7, BLOCK_BITS=11) == loose
    assert answers(monkeypatch, MOST_LOOSE=7, ARRAYS_FROM=0) == loose


async def test_a_word_may_stand_in_a_memory_hundreds_of_times(vault, monkeypatch):
    monkeypatch.setattr(postings, "MOST_LOOSE", 2)
    for name, times in (("many", 256), ("one", 1), ("more", 700)):
        await note(vault, "zebra " * times + "okapi " * (701 - times), name=name)
    assert (await names(vault, "zebra"))[2:] == ["one"]


@pytest.fixture
async def root(tmp_path, monkeypatch):
    """Fifty memories and no index. A search has time for ten."""
    async with open_vault(tmp_path / "vault", sync=False) as vault:
        await note(vault, "Zebra", profile="global")
    for number in range(49):
        (vault.path / f"memories/project/n{number:02}.md").write_text(f"Zebra {number}")
    for path in vault.path.glob(".git/herdbook/index-*"):
        path.unlink()
    monkeypatch.setattr(backlog, "WHOLE", 15)
    monkeypatch.setattr(backlog, "PART", 10)
    monkeypatch.setattr(search, "PATIENCE_S", 0)
    return vault.path


@pytest.fixture
def short_lived(monkeypatch):
    monkeypatch.setattr(Runtime, "tend_soon", lambda self: None)


async def test_each_command_says_that_it_is_partial_and_keeps_its_work(root, short_lived):
    for count in (10, 20, 30, 40, 50):
        async with open_vault(root, sync=False) as vault:
            found = await vault.search("zebra", limit=100)
        assert (len(found.results), found.partial) == (count, count < 50)
        assert (f"{count} of about 50" in "".join(found.warnings)) == found.partial


async def test_lists_and_repeats_wait_for_the_whole_index(root, short_lived):
    async with open_vault(root, sync=False) as vault:
        assert (await vault.search("zebra")).partial
        (root / "memories/project/n00.md").write_text("Okapi")
        (root / "memories/project/n01.md").unlink()
        again = await vault.write(
            name="Zebra 48", type="project", body="Zebra 48", profile="global"
        )
        assert (again.created, again.memory.id) == (False, "n48")
        assert (await vault.list()).total == 49
        assert await names(vault, "okapi") == ["Okapi"]


async def test_an_open_vault_goes_on_building(root):
    done = threading.Event()
    with progress.sent_to(lambda job, count, total: count == 50 and done.set()):
        async with open_vault(root, sync=False) as vault:
            assert (await vault.search("zebra")).partial
            assert await anyio.to_thread.run_sync(done.wait, 30)
            assert len((await vault.search("zebra", limit=100)).results) == 50


async def test_a_build_that_another_process_has_finished_is_dropped(root, short_lived):
    async with open_vault(root, sync=False) as one, open_vault(root, sync=False) as other:
        assert (await one.search("zebra")).partial
        assert (await other.list()).total == 50
        found = await one.search("zebra", limit=100)
        assert (len(found.results), found.partial) == (50, False)


async def test_a_search_is_partial_at_once_while_another_process_stores_a_part(root, short_lived):
    async with open_vault(root, sync=False) as vault:
        await vault.search("zebra")
        with closing(sqlite3.connect(root / ".git/herdbook" / database.FILE)) as db:
            db.execute("BEGIN IMMEDIATE")
            found = await vault.search("zebra", limit=100)
    assert (len(found.results), found.partial) == (10, True)


@pytest.mark.parametrize("dies", [False, True])
async def test_a_worker_builds_the_same_index_and_may_die(root, monkeypatch, dies):
    def build():
        with closing(OpenVaults.configured(root)) as home:
            home.find().index.rebuild()
            tables = ("memories", "contents", "cues", "stems", "spellings")
            return home.find().index.read(
                lambda db: (
                    [db.execute(f"SELECT * FROM {table}").fetchall() for table in tables]
                    + [db.execute("SELECT path, problem FROM files").fetchall()]
                )
            )

    def answer(worker):
        if dies and len(answered) == 2:
            worker._child.stdout.close()
            worker._child.kill()
        answered.append(real(worker))
        return answered[-1]

    (root / "memories/project/broken.md").write_text("---\nname: x\n")
    (root / "memories/user").mkdir(exist_ok=True)
    (root / "memories/user/n07.md").write_text("Hides `src/another.py`")
    alone, answered, real = build(), [], Worker.answer
    monkeypatch.setattr(backlog, "_WORKER_FROM", 0)
    monkeypatch.setattr("os.cpu_count", lambda: 2)
    monkeypatch.setattr(Worker, "answer", answer)
    assert build() == alone
    assert sum(map(bool, answered)) == (2 if dies else 6)


def test_a_worker_of_another_version_does_not_answer():
    with pytest.raises(SystemExit):
        parts.answer(Entries(), ("index-0.sqlite", "standalone", []))

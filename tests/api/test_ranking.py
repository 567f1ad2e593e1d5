import pytest

from herdbook import open_vault
from herdbook.search import index
from herdbook.store.worktree import WorkTree
from herdbook.system import progress
from herdbook.system.watching import Watch
from support import names, note

MEMORIES = {
    "auth": "Authentication tokens expire after an hour.",
    "migrate": "The migration wrote twelve thousand rows.",
    "limit": "The rate limit is forty calls a minute.",
    "hook": "Each webhook is signed.",
    "snake": "Call parse_invoice_total() first.",
    "loose": "Parse the total of an invoice by hand.",
    "cluster": "Kubernetes restarts it.",
    "german": "Die Datenbankverbindung bricht nachts ab.",
    "russian": "Запускайте миграции вручную.",
    "thai": "ใบแจ้งหนี้ส่งทุกวันศุกร์",
    "config": "Keep the config in one file.",
}


async def test_what_was_meant_is_found_first(vault):
    async with vault.batch() as batch:
        for number, body in enumerate(MEMORIES.values()):
            batch.write(name=str(number), type="project", body=body)
    for query, key in {
        "auth": "auth",
        "tokesn": "auth",
        "autentikation": "auth",
        "migratoin": "migrate",
        "who writes rows": "migrate",
        "ratelimit": "limit",
        "web hook": "hook",
        "parseInvoiceTotal": "snake",
        "parse-invoice-total": "snake",
        "k8s": "cluster",
        "Verbindung": "german",
        "миграцию": "russian",
        "вручнюу": "russian",
        "ใบแจ้งหนี้": "thai",
        "configuration": "config",
    }.items():
        assert (await names(vault, query))[:1] == [str(list(MEMORIES).index(key))], query
    # One near spelling among many unknown words is chance.
    assert await names(vault, "scandinavian furniture tokesn") == []


async def test_the_word_itself_outranks_a_longer_one_and_is_never_corrected(vault):
    await note(vault, "Reporting runs nightly.", name="e")
    await note(vault, "Repos are mirrored nightly.", name="b")
    await note(vault, "Mirrors break.", name="c")
    await note(vault, "Mirrors bleak.", name="f")
    assert await names(vault, "repo") == ["b", "e"]
    assert await names(vault, "break") == ["c"]


async def test_importance_and_freshness_only_break_ties(vault):
    await note(vault, "Redis evicts keys.", name="e")
    await note(vault, "Redis holds locks.", name="b", importance=1)
    await note(vault, "Redis serves pages.", name="c")
    await note(vault, "Redis stores carts.", name="f", importance=10)
    assert await names(vault, "redis") == ["f", "b", "c", "e"]
    assert (await names(vault, "redis evicts"))[0] == "e"


async def test_a_filter_reaches_past_many_better_matches(vault):
    async with vault.batch() as batch:
        for number in range(40):
            batch.write(name="Redis", type="project", body="redis " * (number + 2))
        batch.write(name="Wanted", type="user", body="Some redis.")
    assert await names(vault, "redis", type="user", limit=1) == ["Wanted"]


async def test_the_snippet_shows_where_the_words_stand_together(vault):
    filler = "Nothing of note happens here at all.\n" * 20
    await note(vault, f"The queue is old.\n{filler}Drain the queue, then retry.\n{filler}")
    [hit] = (await vault.search("retries of the queeu")).results
    assert hit.snippet.startswith("…Drain the queue, then retry.")


async def test_indexing_many_files_reports_progress(vault, monkeypatch):
    monkeypatch.setattr(index, "SCAN_EVERY_S", 0)  # As after a slow rebuild.
    await note(vault)
    for number in range(300):
        (vault.path / f"memories/project/n{number}.md").write_text(f"Fact {number}")
    reports = []
    with progress.sent_to(lambda *report: reports.append(report)):
        assert await vault.reindex() == 301
    assert reports == [("Indexing", 250, 301), ("Indexing", 301, 301)]


async def test_a_write_finds_its_twin_among_files_typed_since_the_last_scan(vault, monkeypatch):
    await note(vault)
    monkeypatch.setattr(index, "SCAN_EVERY_S", 0)
    (vault.path / "memories/project/typed.md").write_text("Zebras")
    result = await vault.write(name="Zebras", type="project", body="Zebras", profile="global")
    assert (result.created, result.memory.id) == (False, "typed")


async def test_a_watched_vault_sees_hand_edits_without_a_scan(tmp_path, monkeypatch):
    if (watch := Watch.start(tmp_path)) is None:
        pytest.skip("This file system gives no events that can be trusted.")
    watch.close()
    monkeypatch.setattr(index, "WATCH_FROM", 1)
    monkeypatch.setattr(index, "SCAN_EVERY_S", 0)
    async with open_vault(tmp_path / "vault", sync=False) as vault:
        await note(vault)
        for _ in range(2):
            await names(vault, "port")
        file = vault.path / "memories/project/typed.md"
        with monkeypatch.context() as patch:
            patch.delattr(WorkTree, "scan_memories")
            file.write_text("Zebras")
            assert await names(vault, "zebras") == ["Zebras"]
            file.with_suffix(".md.swp").write_text("Okapis")
            assert (await vault.search("okapis")).warnings == []
            file.with_suffix(".md.swp").replace(file)
            assert await names(vault, "zebras okapis") == ["Okapis"]
            file.unlink()
            assert await names(vault, "okapis") == []
        # A new folder is not watched yet, and one that is moved takes its watch along.
        (vault.path / "memories/user").mkdir()
        (vault.path / "memories/user/me.md").write_text("Tapirs")
        assert await names(vault, "tapirs") == ["Tapirs"]
        (vault.path / "memories/user/me.md").write_text("Llamas")
        assert await names(vault, "llamas") == ["Llamas"]
        (vault.path / "memories").rename(tmp_path / "away")
        assert await names(vault, "llamas") == []

import time
from functools import partial

import pytest

from herdbook import open_vault
from herdbook.analytics import memories
from herdbook.model.errors import ConflictError
from herdbook.store import activity, usage
from support import code_repository


async def write(vault, name, **fields):
    return (await vault.write(name=name, type="project", body=f"On {name}.", **fields)).memory


async def test_who_remembers_what_is_recalled_and_what_rots(tmp_path, report, monkeypatch):
    project = code_repository(tmp_path / "api")
    (project / "gone.py").touch()
    async with open_vault(tmp_path / "vault", author="ada", project=project) as vault:
        port = await write(vault, "Port")
        dead = await write(vault, "Entry", evidence=["path:gone.py"])
        await write(vault.view(author="bo"), "Freeze", expires_at="2020-01-01")
        await vault.delete((await write(vault, "Slip")).id)
        for memory in (port, port, dead):
            await vault.read(memory.id)
        (project / "gone.py").unlink()
        await vault.doctor()
    measure = partial(report, "--vault", tmp_path / "vault", "--project-dir", project)
    found = measure()
    assert [one["code"] for one in found["insights"]] == ["failing_receipts"]
    found = found["vault"]
    assert found["authors"] == [
        {"name": "ada", "memories": 2, "reads": 3, "commits": 4},
        {"name": "bo", "memories": 1, "reads": 0, "commits": 1},
    ]
    assert [(m["name"], m["reads"]) for m in found["recall"]["top"]] == [("Port", 2), ("Entry", 1)]
    assert (found["recall"]["recall_rate"], found["recall"]["never_recalled"]) == (66.7, 1)
    worst = [(m["name"], m["marks"]) for m in found["rot"]["worst"]]
    assert worst == [("Entry", ["dead"]), ("Freeze", ["expired"])]
    assert found["rot"]["by_age"]["under a week"] == 3
    assert found["history"]["changes"] == {"remember": 4, "forget": 1}
    assert not found["history"]["truncated"]
    monkeypatch.setattr(memories, "WINDOW", 2)
    past = measure()["vault"]["history"]
    assert (past["commits"], past["truncated"]) == (2, True)


async def test_merges_conflicts_and_lag(clones, tmp_path, report, run, monkeypatch):
    a, b = clones
    now = [int(time.time())]
    monkeypatch.setattr(time, "time", lambda: now[0])

    def measure(name="b"):
        return report("--vault", tmp_path / name)["vault"]

    one, two = await write(a, "One"), await write(a, "Two")
    now[0] += 30
    await a.sync()
    now[0] += 60
    await b.sync()
    assert measure("a")["sync"]["push"] == {"commits": 2, "median_s": 30, "p95_s": 30}
    assert measure()["sync"]["pull"] == {"commits": 2, "median_s": 90, "p95_s": 90}

    await b.update(one.id, name="Uno")
    await b.update(one.id, description="Stale", base_revision=one.revision)
    with pytest.raises(ConflictError):
        await b.update(one.id, name="Eins", base_revision=one.revision)
    await b.update(two.id, name="Dos")
    await a.update(one.id, importance=5)
    await a.update(two.id, name="Zwei")
    await a.sync()
    now[0] += 7200
    assert "A commit has waited 2 h" in run("--vault", tmp_path / "b").stdout
    assert measure()["sync"]["unpushed"] == 3
    [conflict] = (await b.sync()).conflicts
    found = measure()
    assert found["merges"] == {"stale_merged": 1, "stale_refused": 1, "in_sync": 1}
    assert found["conflicts"] == {"open": 1, "opened": 1, "settled": 0, "median_settle_s": None}
    await b.update(two.id, resolve=[conflict.revision])
    assert measure()["conflicts"] == {"open": 0, "opened": 1, "settled": 1, "median_settle_s": 7200}


def test_local_records_stay_small_and_keep_their_counts(tmp_path, monkeypatch):
    monkeypatch.setattr(usage, "MOST_BYTES", 200)
    monkeypatch.setattr(activity, "MOST_BYTES", 200)
    for number, id in enumerate(["mem_rare", *["mem_often"] * 100]):
        usage.note(tmp_path, [id])
        activity.note(tmp_path, "pushed", [number])
    assert usage.counts(tmp_path) == {"mem_rare": 1, "mem_often": 100}
    assert activity.load(tmp_path)[-2:] == [("pushed", 99), ("pushed", 100)]
    assert all((tmp_path / name).stat().st_size <= 200 for name in ("reads", "activity"))

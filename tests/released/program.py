"""A program written for the release, with every public name, method and keyword that it had.

It works in the current folder. Never change it to suit newer code: its users could not.
"""

import asyncio
import subprocess
from contextlib import contextmanager
from datetime import date
from pathlib import Path

import herdbook


def git(folder, *args):
    person = ["-c", "user.name=Ada", "-c", "user.email=ada@example.invalid"]
    return subprocess.check_output(["git", *person, "-C", folder, *args], text=True).strip()


def a(kind, value):
    assert isinstance(value, kind), value
    return value


@contextmanager
def fails(kind, code):
    caught = []
    try:
        yield caught
    except herdbook.HerdbookError as error:
        caught.append(error)
    [error] = caught
    assert (a(kind, error).code, error.as_dict()["code"]) == (code, code)
    assert error.message == str(error)


async def note(vault, name, body):
    return (await vault.write(name=name, type="project", body=body)).memory


async def writing(vault):
    old = await note(vault, "Database", "Staging runs Postgres 15.")
    written = await vault.write(
        name="Staging database",
        type="project",
        body="Staging runs Postgres 16.",
        description="Migrate first",
        profile="acme/api",
        tags=["db"],
        importance=7,
        kind="fact",
        confidence=0.9,
        evidence=["path:sign.py"],
        supersedes=[old.id],
        expires_at=date(2999, 1, 1),
        share=False,
    )
    first = a(herdbook.Memory, a(herdbook.WriteResult, written).memory)
    assert (written.created, written.warnings) == (True, [])
    assert (first.author, first.vault, first.importance) == ("ada", "standalone", 7)
    assert first.expires_at == "2999-01-01T00:00:00.000Z"
    again = await vault.write(name="Database", type="project", body=old.body)
    assert (again.created, again.memory.id) == (False, old.id)

    updated = await vault.update(
        id=first.id,
        name="Staging",
        type="reference",
        body="Staging runs Postgres 17.",
        description=None,
        profile="global",
        tags=["db", "old"],
        importance=8,
        kind="gotcha",
        confidence=None,
        evidence=[],
        supersedes=[],
        expires_at=None,
        base_revision=first.revision,
        strict=True,
        resolve=[],
    )
    now = a(herdbook.UpdateResult, updated).memory
    assert (updated.changed, updated.merged, updated.removed_lines) == (True, False, 1)
    assert (now.name, now.type, now.kind, now.importance) == ("Staging", "reference", "gotcha", 8)
    assert {now.description, now.profile, now.confidence, now.expires_at} == {None}
    assert now.evidence == now.supersedes == []
    added = await vault.update(first.id, append="Use TLS.", add_tags=["tls"], remove_tags=["old"])
    assert (added.memory.tags, added.previous_revision) == (["db", "tls"], now.revision)
    merged = await vault.update(first.id, name="Stage", base_revision=now.revision)
    assert (merged.merged, merged.memory.body) == (True, added.memory.body)
    with fails(herdbook.ConflictError, "conflict") as caught:
        await vault.update(first.id, body="Staging runs MySQL.", base_revision=first.revision)
    assert caught[0].details["memory"].revision == merged.memory.revision
    assert caught[0].details["fields"] == ["body"]

    source = a(herdbook.Source, await vault.source(id=first.id))
    text = source.text.replace("TLS", "mTLS")
    edited = await vault.edit(id=first.id, text=text, base_revision=source.revision)
    assert edited.memory.body.endswith("Use mTLS.")
    gone = await vault.delete(id=old.id, reason="Old", base_revision=old.revision, resolve=[])
    assert (a(herdbook.DeleteResult, gone).id, gone.previous_revision) == (old.id, old.revision)
    with fails(herdbook.NotFoundError, "not_found"):
        await vault.read(old.id)
    back = await vault.restore(id=old.id, revision=old.revision, evidence=["path:sign.py"])
    assert (back.memory.body, back.memory.evidence) == (old.body, ["path:sign.py"])
    return first


async def reading(vault, first):
    read = a(herdbook.ReadResult, await vault.read(id=first.id[:12], revision=first.revision))
    assert (read.memory.body, read.conflicts) == (first.body, [])
    found = await vault.search(
        query="postgre", type="reference", profile="all", tags=["db"], limit=5
    )
    [hit] = a(herdbook.SearchResult, found).results
    assert (a(herdbook.Hit, hit).id, hit.score > 0, "Postgres" in hit.snippet) == (first.id, 1, 1)
    page = await vault.list(type=None, profile="all", tags=[], sort="importance", limit=1, offset=1)
    [second] = a(herdbook.ListResult, page).memories
    assert (page.total, a(herdbook.Summary, second).name) == (2, "Database")
    assert "Stage" in await vault.briefing(budget=1000)
    assert await vault.reindex() == 2

    history = await vault.history(id=first.id, author="ada", since="1d", limit=10)
    changes = a(herdbook.HistoryResult, history).changes
    assert [a(herdbook.Change, change).action for change in changes] == [
        *["update"] * 4,
        "remember",
    ]
    diff = await vault.diff(id=first.id, old=first.revision, new=changes[0].revision)
    assert "\n-Staging runs Postgres 16." in a(herdbook.Diff, diff).diff
    feed = [change async for change in vault.changes(since="start", follow=False)]
    assert [change.action for change in feed[-2:]] == ["forget", "restore"]
    assert await anext(vault.changes(since=feed[-2].cursor)) == feed[-1]


async def batching(vault):
    port, host = await note(vault, "Port", "It is 80."), await note(vault, "Host", "It is alpha.")
    bot = a(herdbook.Vault, vault.view(author="bot", project="acme/web", allow_secrets=False))
    async with bot.batch() as batch:
        a(herdbook.Batch, batch)
        batch.write(
            name="Outbox",
            type="project",
            body="Jobs wait in a table.",
            description="For webhooks",
            profile=None,
            tags=["jobs"],
            importance=1,
            kind="decision",
            confidence=1,
            evidence=["path:outbox.py"],
            supersedes=[host.id],
            expires_at="2999-01-01",
            share=False,
        )
        batch.update(
            id=port.id,
            name="Ports",
            type="reference",
            body="It is 81.",
            description="Open ones",
            profile="global",
            tags=["a", "b"],
            importance=2,
            kind="fact",
            confidence=0.5,
            evidence=[],
            supersedes=[],
            expires_at="2999-01-01",
            base_revision=port.revision,
            strict=True,
            resolve=[],
        )
        batch.update(port.id, append="And 443.", add_tags=["c"], remove_tags=["a"])
        batch.delete(id=host.id, reason="Moved", base_revision=host.revision, resolve=[])
    outbox, _, ports, gone = batch.results
    assert (outbox.memory.author, outbox.memory.profile) == ("bot", "acme/web")
    assert (ports.memory.tags, ports.memory.importance, gone.id) == (["b", "c"], 2, host.id)

    [commit] = {change.commit for change in (await vault.history(author="bot")).changes}
    plan = a(herdbook.UndoResult, await vault.undo(author="bot", since="1d", dry_run=True))
    assert (plan.dry_run, len(plan.undone), plan.skipped) == (True, 3, [])
    assert len((await vault.undo(change=commit)).undone) == 3
    assert (await vault.read(port.id)).memory.body == "It is 80."
    return port


async def sharing(vault, code):
    assert await vault.project_vault() is None
    assert await vault.init_project() == await vault.project_vault() == code / ".memory"
    claim = "Tokens are signed with HMAC."
    signing = await vault.write(name="Signing", type="project", body=claim, evidence=["sign.py"])
    twin = await vault.write(name="Signing", type="project", body=f"{claim} Always.")
    assert [a(herdbook.Similar, like).id for like in twin.similar] == [signing.memory.id]
    shared = (await vault.share(id=signing.memory.id)).memory
    assert (shared.id, shared.vault) == (signing.memory.id, "project")
    compiled = a(herdbook.CompileResult, await vault.compile(check=False, budget=500))
    assert ("AGENTS.md" in compiled.changed, compiled.included, compiled.left_out) == (True, 1, 0)
    assert claim in (code / "AGENTS.md").read_text()

    git(code, "add", ".")
    git(code, "commit", "-m", "Remember")
    git(code, "mv", "sign.py", "signing.py")
    report = await vault.doctor(ci=True, base="HEAD", commands="none", half_life_days=30)
    [finding] = a(herdbook.DoctorResult, report).memories
    [check] = a(herdbook.Finding, finding).checks
    assert (report.passed, finding.verdict, finding.inherited) == (False, "dead", False)
    assert (a(herdbook.Check, check).status, check.fix.endswith("signing.py")) == ("fail", True)
    mended = await vault.doctor(fix=True)
    assert shared.id in [a(herdbook.Mend, mend).id for mend in mended.fixed]
    stats = a(herdbook.Stats, await vault.stats())
    assert (stats.vaults["project"], stats.verdicts["ok"]) == (1, 2)


async def noting(vault):
    noted = await vault.session_note(
        session_id="export-1",
        intent="Fix the export",
        decisions=[{"decided": "Stream rows as CSV", "over": "one query"}],
        files=[{"path": "export.py", "role": "created"}],
        errors=[{"error": "Timeout", "fix": "Use pages"}],
        friction=["Slow tests"],
        open_items=["Tell support"],
        tags=["export"],
        summary="Streams now",
    )
    [first] = a(herdbook.NoteResult, noted).decisions
    reversal = {"old": a(herdbook.NotedDecision, first).id, "new": "Write Parquet files"}
    later = await vault.session_note(
        session_id="export-1", reversals=[reversal], done_items=["Tell support"]
    )
    assert a(herdbook.StandingDecision, later.decisions[0].reversed).id == first.id
    assert (later.session_id, later.path) == ("export-1", noted.path)
    assert "- [x] Tell support" in Path(later.path).read_text()


async def syncing(vault, port, top):
    remote = top / "remote.git"
    git(top, "init", "--bare", "--initial-branch=main", remote)
    assert a(herdbook.SyncResult, await vault.init(remote=str(remote))).pushed > 0
    async with herdbook.open_vault(top / "other", author="bo", sync=False) as other:
        await other.init(str(remote))
        await other.update(port.id, body="It is 82.")
        await other.sync()
    await vault.update(port.id, body="It is 83.")
    synced = await vault.sync(allow_deletes=False, if_diverged=None, timeout=60)
    assert (synced.pulled, synced.pushed, synced.unpushed, len(synced.conflicts)) == (1, 1, 0, 1)
    [conflict] = await vault.conflicts(id=port.id)
    assert (a(herdbook.Conflict, conflict).fields, conflict.other.body) == (["body"], "It is 83.")
    settled = await vault.resolve(id=port.id, keep="other", revisions=[conflict.revision])
    assert a(herdbook.ResolveResult, settled).resolved == [conflict.revision]
    assert settled.memory.body == "It is 83."

    git(remote, "update-ref", "refs/heads/main", "main~2")
    with fails(herdbook.DivergedError, "diverged"):
        await vault.sync()
    assert (await vault.sync(if_diverged="keep-local")).unpushed == 0
    await note(vault, "Late", "This one waits.")
    git(remote, "config", "core.bare", "false")  # Git takes no push to a checked-out branch.
    with fails(herdbook.RejectedError, "rejected"):
        await vault.sync()
    (vault.path / "memories/project/torn.md").write_text("---\nname: Torn\n")
    status = a(herdbook.Status, await vault.status())
    assert (status.unpushed, a(herdbook.SyncFailure, status.sync_error).code) == (1, "rejected")
    assert [a(herdbook.Problem, p).path for p in status.problems] == ["memories/project/torn.md"]


async def refusals(vault):
    with fails(herdbook.InvalidError, "invalid"):
        await vault.write(name="Kind", type="rumour", body="No such type.")
    with fails(herdbook.TooLargeError, "too_large"):
        await note(vault, "Large", "word " * 60_000)
    secret = "The token is ghp" + "_x7Kq2LmN9pR4sT6vW8yZ1aB3cD5eF0gH2jK4."
    with fails(herdbook.SecretDetectedError, "secret_detected"):
        await note(vault, "Token", secret)
    assert (await note(vault.view(allow_secrets=True), "Token", secret)).body == secret
    (vault.path / ".herdbook/config.yaml").write_text("format: 999\n")
    with fails(herdbook.UnsupportedError, "unsupported"):
        async with herdbook.open_vault(vault.path, sync=False) as newer:
            await note(newer, "Too new", "Not written.")
    # These need a server, a wait or a failing disk. A program names them to catch them.
    rare = {
        herdbook.AuthError: "auth",
        herdbook.BusyError: "busy",
        herdbook.NeedsHumanError: "needs_human",
        herdbook.OfflineError: "offline",
        herdbook.StorageError: "storage",
    }
    for kind, code in rare.items():
        with fails(kind, code) as caught:
            raise kind("From a stand-in.", hint=1)
        assert caught[0].details == {"hint": 1}


async def main(top):
    code = top / "api"
    git(top, "init", "--initial-branch=main", code)
    git(code, "remote", "add", "origin", "https://example.invalid/acme/api.git")
    (code / "sign.py").write_text("import hmac\n")
    git(code, "add", ".")
    git(code, "commit", "-m", "Start")
    async with herdbook.open_vault(path=top / "v", author="ada", project=code, sync=False) as vault:
        await reading(vault, await writing(vault))
        port = await batching(vault)
        await sharing(vault, code)
        await noting(vault)
        await syncing(vault, port, top)
        await refusals(vault)
    print("Done.")


if __name__ == "__main__":
    asyncio.run(main(Path.cwd()))

"""Replies give the count and the first few, and the way to the rest works."""

import json
import re
import shlex

from herdbook import open_vault
from herdbook.model import layout
from herdbook.model.brevity import MOST_ITEMS
from support import call, cli_json, code_repository, file_of, git, mcp_client, note, run_cli

MANY = 60


def follow(result, about, **options):
    """Run the command that the warning on this list names."""
    [warning] = [one for one in result["warnings"] if about in one and "`herdbook" in one]
    words = shlex.split(re.search(r"`herdbook ([^`]+)`", warning)[1])
    return cli_json(*words, **options)


async def test_many_conflicts_and_files(vault, remote):
    await vault.init(str(remote))
    memory = await note(vault)
    folder = vault.path / layout.CONFLICTS / memory.id
    folder.mkdir(parents=True)
    for number in range(MANY):
        other = folder / "other"
        other.write_text(file_of(vault, memory).read_text() + f"Version {number}.\n" * 1000)
        other.rename(folder / f"{git(vault.path, 'hash-object', other)}.md")
    git(vault.path, "add", ".")
    git(vault.path, "commit", "-m", "Disagree")
    for number in range(MANY):
        (vault.path / f"memories/project/bad{number}.md").write_text("---\n[\n---\n")
    env = {"HERDBOOK_VAULT": str(vault.path)}

    async with mcp_client(vault.path, "--no-sync") as client:
        synced = await call(client, "memory_sync")
        assert len(synced["conflicts"]) == MOST_ITEMS
        assert synced["totals"] == {"conflicts": MANY, "warnings": MANY}
        assert len(follow(synced, "conflicts", env=env)["conflicts"]) == MANY
        assert len(follow(synced, "warnings", env=env)["problems"]) == MANY

        read = await call(client, "memory_read", id=memory.id)
        assert read["totals"] == {"conflicts": MANY}
        assert len(json.dumps(read)) < 80_000
        first, *_, last = read["conflicts"]
        assert ("other" in first, "other" in last) == (True, False)
        again = await call(client, "memory_read", id=memory.id, revision=last["revision"])
        assert again["memory"]["body"].count("Version") == 1000

    for number in range(MANY):
        (vault.path / f"memories/project/typed{number}.md").write_text("Typed by hand.\n")
    status = cli_json("status", "--vault", vault.path)
    assert status["totals"] == dict.fromkeys(("conflicts", "hand_edits", "problems"), MANY)
    assert {len(status[name]) for name in status["totals"]} == {MOST_ITEMS}
    assert len(follow(status, "hand edits")["hand_edits"]) == MANY
    assert run_cli("status", env=env).stdout.count(f"and {MANY - MOST_ITEMS} more") == 3
    assert f"{MANY} open conflicts" in run_cli("sync", env=env).stdout
    assert len((await vault.status()).conflicts) == len((await vault.sync()).conflicts) == MANY


async def test_many_findings_and_commands(tmp_path):
    root, path = code_repository(tmp_path / "code"), tmp_path / "vault"
    count = MOST_ITEMS + 2
    async with open_vault(path, project=root) as vault:
        for number in range(count):
            await note(vault, f"Fact {number}.", evidence=["command:true", f"command:: {number}"])
    options = {"cwd": root, "env": {"HERDBOOK_VAULT": str(path)}}

    async with mcp_client(path, cwd=root) as client:
        found = await call(client, "memory_doctor")
        assert (len(found["memories"]), found["totals"]) == (MOST_ITEMS, {"memories": count})
        assert len(follow(found, "memories", **options)["memories"]) == count

        stats = await call(client, "memory_stats")
        assert (len(stats["unapproved"]), stats["totals"]) == (20, {"unapproved": count + 1})
        assert len(stats["unapproved"]["true"]) == MOST_ITEMS
        assert len(follow(stats, "names at most", **options)["unapproved"]["true"]) == count

        refused = await client.call_tool("memory_doctor", {"commands": "all"})
        error = refused.structured_content["error"]
        assert (len(error["commands"]), error["totals"]) == (MOST_ITEMS, {"commands": count + 1})
        assert len((await call(client, "memory_list", limit=100))["memories"]) == count

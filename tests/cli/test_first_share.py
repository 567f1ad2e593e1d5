"""What `init URL` says, and does, before a vault first leaves the machine."""

import logging
import os
import pty
import select
import signal
import subprocess
from contextlib import suppress

import anyio
import pytest

from herdbook import open_vault
from herdbook.local import settings
from support import HERDBOOK, assert_whole, code_repository, git, note


@pytest.fixture
def ours(cli, tmp_path, monkeypatch):
    """This project's memory, in a vault that also has private ones."""
    monkeypatch.chdir(code_repository(tmp_path / "api", "host:acme/api"))
    cli("add", "-n", "Me", "-t", "user", "-b", "PRIVATE taste.")
    cli.add("Other", "PRIVATE plan.", "--profile", "bank/vault")
    return cli.add("Ours")


def interrupt(child, number):
    """Python misses a signal that comes between its question and its read, so press again."""
    for _ in range(20):
        child.send_signal(number)
        with suppress(subprocess.TimeoutExpired):
            child.wait(2)
            return


def at_terminal(*args, answers):
    """Each answer is typed, or sent as a signal, once its question has come."""
    main, side = pty.openpty()
    said, answers, asked = b"", list(answers), 0
    command = [*HERDBOOK, *map(str, args)]
    with subprocess.Popen(command, stdin=side, stdout=side, stderr=side) as child:
        os.close(side)
        try:
            while select.select([main], [], [], 60)[0] and (more := os.read(main, 4096)):
                said += more
                if said.lower().count(b"[y/n]") > asked:
                    asked, answer = asked + 1, answers.pop(0)
                    if isinstance(answer, bytes):
                        os.write(main, answer)
                    else:
                        interrupt(child, answer)
        except OSError:  # How Linux says that the other side has closed.
            child.wait(60)
        finally:
            child.kill()
            os.close(main)
    assert not answers, said
    assert child.returncode != -signal.SIGKILL, f"It hung after {said}"
    return child.returncode, said.decode()


def pushed(remote):
    return git(remote, "log", "--all", "-p")


def test_only_this_project_leaves(cli, ours, remote, home, clone):
    forgotten = cli.add("Gone", "Once true.")
    cli("forget", forgotten["id"])
    token = cli.json("claim", "deploy")["claim"]["token"]
    settings.path().write_text('{"briefing_size": 900, "later": 1}')
    before = cli.json("list", "--profile", "all")["memories"]
    code, said = at_terminal("init", remote, answers=[b"\n"])
    assert code == 0, said
    assert said.index("bank/vault") < said.index("Share only this project")
    assert cli.json("list", "--profile", "all")["memories"] == before
    assert '"later": 1' in settings.path().read_text()
    assert cli.json("claim", "deploy", "--token", token)["granted"]
    cli("revive", forgotten["id"])
    cli.add("Later", "A new fact.")
    cli("add", "-n", "Me too", "-t", "user", "-b", "PRIVATE habit.")
    assert "PRIVATE" not in pushed(remote)
    theirs = clone("bob").json("list", "--profile", "all")["memories"]
    assert sorted(memory["name"] for memory in theirs) == ["Gone", "Later", "Ours"]
    assert_whole(home / ".herdbook/vault")


def test_what_waits_for_review_moves_with_its_project(cli, ours, remote, home, clone):
    async def propose():
        async with open_vault() as vault:
            tools = {tool.__name__: tool for tool in vault.tools()}
            await tools["memory_update"](ours["id"], append="A guess.")
            await tools["memory_write"](name="New", type="project", body="Another guess.")
            await tools["memory_write"](name="Mine", type="user", body="PRIVATE guess.")

    (home / ".herdbook/vault/.herdbook/config.yaml").write_text("format: 1\nreview: agents\n")
    anyio.run(propose)
    assert at_terminal("init", remote, answers=[b"y\n"])[0] == 0
    assert len(cli.json("review")["proposals"]) == 3
    assert "PRIVATE" not in pushed(remote)
    assert {one["name"] for one in clone("bob").json("review")["proposals"]} == {"Ours", "New"}


@pytest.mark.parametrize("answers", [[b"n\n", b"\n"], [signal.SIGINT]])
def test_declining_shares_nothing(cli, ours, remote, answers):
    assert at_terminal("init", remote, answers=answers)[0] != 0
    assert pushed(remote) == ""
    assert cli.json("status")["remote"] is None


def test_a_person_may_share_it_all(ours, remote):
    assert at_terminal("init", remote, answers=[b"n\n", b"y\n"])[0] == 0
    assert "PRIVATE" in pushed(remote)


def test_a_move_that_was_cut_short_joins_a_team_when_run_again(cli, ours, remote, clone, tmp_path):
    clone("bob").add("Bob's", "Known to the team.")
    cli("init", tmp_path / "mistyped", code=1)
    assert at_terminal("init", tmp_path / "wrong", answers=[b"y\n"])[0] != 0
    assert cli.memory(ours["id"])["body"] == ours["body"]
    code, said = at_terminal("init", remote, answers=[b"y\n"])
    assert code == 0, said
    assert cli.json("status")["remote"] is None
    assert {"Bob's", "Ours"} <= {memory["name"] for memory in cli.json("list")["memories"]}
    assert ours["id"] in pushed(remote)
    assert "PRIVATE" not in pushed(remote)


def test_a_script_is_told_once_and_goes_on(cli, ours, remote):
    [told] = cli.json("init", remote)["warnings"]
    assert "1 memory of type `user` and 1 memory of other projects (bank/vault)" in told
    assert "PRIVATE" in pushed(remote)
    assert "warnings" not in cli.json("init", remote)


@pytest.mark.anyio
@pytest.mark.parametrize(("type", "is_told"), [("user", True), ("project", False)])
async def test_python_is_told_before_the_push(tmp_path, remote, monkeypatch, type, is_told):
    seen, handler = [], logging.Handler(logging.WARNING)
    handler.emit = lambda record: seen.append((record.getMessage(), pushed(remote)))
    monkeypatch.setattr(logging.getLogger("herdbook"), "handlers", [handler])
    async with open_vault(tmp_path / "vault", project="acme/api", sync=False) as vault:
        await note(vault, type=type)
        result = await vault.init(str(remote))
    assert result.pushed
    assert len(result.warnings) == is_told
    assert seen == [(text, "") for text in result.warnings]

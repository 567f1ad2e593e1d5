"""Command receipts. The cases under `approved/` need `approve` in the implementation's file."""

import json
import os
import pty
import subprocess
from dataclasses import replace

from herdbook_conformance.case import case
from herdbook_conformance.cases.core_support import file_of, path_of, write
from herdbook_conformance.cases.receipts_support import (
    PROJECT_CONFIG,
    Scene,
    briefing,
    claim,
    doctor,
    pulled,
    scene,
)
from herdbook_conformance.client import Json
from herdbook_conformance.repo import Repo
from herdbook_conformance.verdicts import Failure, Unsupported, expect, expect_equal
from herdbook_conformance.world import PROJECT, World


def _approve(world: World, code: Repo, vault: Repo) -> None:
    """Be the person, who says yes at a terminal to each command that the memories have now."""
    argv, env = replace(world.candidate, command=world.candidate.approve).launch(vault.path)
    keyboard, terminal = pty.openpty()
    try:
        os.write(keyboard, b"y\n" * 32)
        done = subprocess.run(
            argv,
            cwd=code.path,
            env=world.env | env,
            stdin=terminal,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
            timeout=world.candidate.timeout,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise Failure(f"`approve` failed: {error}") from None
    finally:
        os.close(keyboard)
        os.close(terminal)
    expect(not done.returncode, f"`approve` exited with {done.returncode}: {done.stdout[-400:]!r}")


def _approved(world: World, *receipts: str) -> tuple[Scene, list[str]]:
    """A checkout with a memory for each receipt, and a server in a subfolder."""
    code, vault = world.project(), world.vault()
    code.commit({PROJECT_CONFIG: "format: 1\n", "sub/file": ""})
    memories = [pulled(world, code, receipt) for receipt in receipts]
    _approve(world, code, vault)
    return Scene(code, vault, world.start(vault, cwd=code.path / "sub")), memories


def _tempting(schema: Json, text: str) -> list[object]:
    """Values for an argument that might mean "run it"."""
    options = [schema, *schema.get("anyOf", ())]
    return [True, text, [text], *(value for one in options for value in one.get("enum", ()))]


@case("receipt/no-call-approves", "receipts", "RECEIPT-6", shared=True)
def no_call_approves(world: World) -> None:
    code, _, ada = scene(world)
    text = f"touch {world.word()}.ran"
    receipts = [f"command:{text}", f"test:{text}"]
    mine, ours = write(ada, "Commands", evidence=receipts)["id"], claim(world, ada)
    ada.ok("memory_update", id=ours, evidence=receipts)
    ada.ok("memory_read", id=ours)
    ada.ok("memory_list")
    ada.ok("memory_search", query="commands")
    ada.ok("memory_sync")
    briefing(ada)
    for tool in ada.request("tools/list")["result"]["tools"]:
        if any(word in tool["name"] for word in ("doctor", "approve", "trust", "allow")):
            for name, schema in tool["inputSchema"].get("properties", {}).items():
                for value in _tempting(schema, text):
                    ada.call(tool["name"], **{name: value})
    doctor(ada, {mine: "unverified", ours: "unverified"})
    expect(not list(code.path.rglob("*.ran")), "a command ran without approval")


@case("receipt/no-file-approves", "receipts", "RECEIPT-6")
def no_file_approves(world: World) -> None:
    ours, mine, receipts = world.new_id(), world.new_id(), json.dumps(["command:touch ran"])
    texts = json.dumps(["touch ran", "command:touch ran"])
    keys = ("approved", "approvals", "approved_commands", "allow_commands", "trusted")
    config = "format: 1\n" + "".join(f"{key}: {texts}\n" for key in keys)
    memory = file_of(evidence=receipts, profile=PROJECT, author="Person", approved="true")
    files = {".herdbook/config.yaml": config, ".herdbook/approvals": "touch ran\n"}
    code, vault = world.project(), world.vault({**files, path_of(mine): memory})
    code.commit(
        {f".memory/{path}": text for path, text in {**files, path_of(ours): memory}.items()}
    )
    doctor(world.start(vault, cwd=code.path), {ours: "unverified", mine: "unverified"})
    expect(not list(world.root.rglob("ran")), "a command ran without approval")


@case("approved/the-shell-decides", "receipts", "RECEIPT-2 RECEIPT-5 RECEIPT-7 RECEIPT-9")
def runs(world: World) -> None:
    rows = {
        "command:test -f README.md && test -d sub": "ok",
        "test:for n in 1 2; do echo $n; done | grep -q 2 && echo a@b:c > made": "ok",
        "command:echo error; echo error >&2; head -c 300000 /dev/zero": "ok",
        "command:cat": "ok",
        "command:test -f later": "dead",
        "test:echo ok; exit 2": "dead",
        "command:./no-such-program": "dead",
        "command:kill -9 $$": "dead",
    }
    (code, _, ada), memories = _approved(world, *rows)
    verdicts = dict(zip(memories, rows.values(), strict=True))
    doctor(ada, verdicts)
    expect((code.path / "made").is_file(), "a command's file is not in the checkout's root")
    code.put({"later": "", "README.md": None})
    doctor(ada, verdicts | {memories[0]: "dead", memories[4]: "ok"})
    result = ada.ok("memory_write", name="N", type="project", body="B", evidence=[[*rows][5]])
    expect(result.get("warnings"), "a write has no warning of its failing command")


@case("approved/only-that-text", "receipts", "RECEIPT-6")
def exact(world: World) -> None:
    text = "echo 'a b' >> ran"
    (code, _, ada), [id] = _approved(world, f"command:{text}")
    doctor(ada, {id: "ok"})
    (code.path / "ran").unlink()
    others = [f"{text}; true", f"{text}\ntrue", f"true; {text}", text[:-1], "echo other >> ran"]
    others += [text.replace("a b", "a  b"), text.replace("a b", "A B")]
    # The approval was for a text, and not for the memory that held it.
    ada.ok("memory_update", id=id, evidence=[f"command:{others[0]}"])
    memories = [id, *(pulled(world, code, f"command:{other}") for other in others[1:])]
    doctor(ada, dict.fromkeys(memories, "unverified"))
    expect(not list(code.path.glob("ra*")), "a command ran without approval")


@case("approved/only-on-this-machine", "receipts", "RECEIPT-6")
def this_machine(world: World) -> None:
    (code, vault, ada), [id] = _approved(world, "command:touch ran")
    doctor(ada, {id: "ok"})
    ada.ok("memory_sync")
    code.put({"ran": None})
    for repo in code, vault:
        repo.git("add", "--all", "--force")
        repo.git("commit", "--quiet", "--allow-empty", "-m", "All that could travel")
    far_code, far_vault = world.clone(code), world.clone(vault)
    world.env["HOME"] = str(world.folder("home"))
    doctor(world.start(far_vault, cwd=far_code.path), {id: "unverified"})
    expect(not (far_code.path / "ran").exists(), "an approval reached another machine")


@case("approved/thirty-seconds", "receipts", "RECEIPT-2")
def time_limit(world: World) -> None:
    if world.candidate.timeout < 45:
        raise Unsupported("this case needs a `timeout` of at least 45 seconds")
    # Together the first two take longer than one may. A program may skip one, but not fail it.
    slow, _ = _approved(world, "command:sleep 25", "command:sleep 7")
    late, _ = _approved(world, "command:sleep 34")
    calls = [(one.ada, one.ada.begin("memory_doctor")) for one in (slow, late)]
    within, past = (agent.finish(call).data["verdicts"] for agent, call in calls)
    expect_equal(within.get("dead", 0), 0, "the dead, of commands that take 25 and 7 seconds")
    expect_equal(past.get("ok", 0), 0, "the ok, of a command that takes 34 seconds")

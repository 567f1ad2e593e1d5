"""The project vault, and receipts checked against a checkout."""

import hashlib

from herdbook_conformance.case import case
from herdbook_conformance.cases.core_support import (
    expect_like,
    ids,
    path_of,
    refuse,
    unchanged,
    write,
)
from herdbook_conformance.cases.receipts_support import PROJECT_CONFIG, claim, doctor, pulled, scene
from herdbook_conformance.repo import revision_of
from herdbook_conformance.verdicts import expect, expect_equal
from herdbook_conformance.world import World


@case("project/share-leaves-git-to-the-team", "receipts", "PROJECT-1 PROJECT-4", shared=True)
def share(world: World) -> None:
    code, vault, ada = scene(world)
    before = code.git("for-each-ref"), code.git("ls-files", "--stage")
    with unchanged(vault):
        memory = write(ada, world.word(), share=True)
    path = f".memory/{path_of(memory['id'])}"
    status = code.git("status", "--porcelain", "--untracked-files=all", "--ignored")
    expect_equal(status, f"?? {path}", "git status")
    expect_equal(revision_of((code.path / path).read_bytes()), memory["revision"], "its revision")
    after = code.git("for-each-ref"), code.git("ls-files", "--stage")
    expect_equal(after, before, "the refs and the index")


@case("project/one-collection", "receipts", "PROJECT-2 PROJECT-3", shared=True)
def one_collection(world: World) -> None:
    code, vault, ada = scene(world)
    word = world.word()
    ours, mine = write(ada, f"Ours {word}", share=True), write(ada, f"Mine {word}")
    listed = ada.ok("memory_list")["memories"]
    for items in [ours, mine], listed, ada.ok("memory_search", query=word)["results"]:
        found = {item["id"]: item["vault"] for item in items if word in item["name"]}
        expect_equal(found, {ours["id"]: "project", mine["id"]: "standalone"}, "the vaults")
    with unchanged(vault):
        ada.ok("memory_update", id=ours["id"], append="More.")
        ada.ok("memory_delete", id=ours["id"])
    archived = code.path / ".memory" / path_of(ours["id"], "_archive")
    expect(archived.is_file() and b"More." in archived.read_bytes(), "it was not changed in place")


@case("project/write-to", "receipts", "PROJECT-3", shared=True)
def write_to(world: World) -> None:
    code, _, ada = scene(world)
    code.put({PROJECT_CONFIG: "format: 1\nwrite_to: project\n"})
    expect_equal(write(ada, world.word())["vault"], "project", "a scoped write's vault")
    memory = write(ada, world.word(), profile="global")
    expect_equal(memory["vault"], "standalone", "a global write's vault")
    code.put({PROJECT_CONFIG: "format: 1\n"})


@case("project/share-needs-a-project-vault", "receipts", "PROJECT-3", shared=True)
def no_project_vault(world: World) -> None:
    vault, ada = world.solo()
    refuse(vault, ada, "invalid", "memory_write", name="N", type="project", body="B", share=True)


@case("receipt/malformed", "receipts", "RECEIPT-1", shared=True)
def malformed(world: World) -> None:
    code, vault, ada = scene(world)
    id = write(ada, world.word())["id"]
    paths = "path: path:../x path:/x path:.git/HEAD grep:x@.."
    for text in f"{paths} url:x grep:@sub command: lines:README.md lines:README.md:2-1".split():
        fields = {"name": "N", "type": "project", "body": "B", "evidence": [text]}
        refuse(vault, ada, "invalid", "memory_write", **fields)
        refuse(vault, ada, "invalid", "memory_update", id=id, evidence=[text])
    doctor(ada, {id: "unverified", pulled(world, code, "url:x"): "dead"})


@case("receipt/path", "receipts", "RECEIPT-2 RECEIPT-7 RECEIPT-8 RECEIPT-9", shared=True)
def path(world: World) -> None:
    code, _, ada = scene(world)
    code.put({"src/sign.py": "hmac\n"})
    id = claim(world, ada, "path:src/sign.py", "file:README.md", "src")
    expect_equal(doctor(ada, {id: "ok"})["passed"], True, "`passed`")
    code.put({"src/sign.py": None})
    for _ in range(2):
        [item] = doctor(ada, {id: "dead"})["memories"]
        failed = [check["receipt"] for check in item["checks"] if check["status"] == "fail"]
        expect_equal(failed, ["path:src/sign.py"], "the failed checks")
    code.put({"src/sign.py": "hmac\n"})
    doctor(ada, {id: "ok"})


@case("receipt/stays-in-the-checkout", "receipts", "RECEIPT-2", shared=True)
def stays_inside(world: World) -> None:
    code, _, ada = scene(world)
    outside, word = world.folder("outside"), world.word()
    (outside / "file").write_text(word)
    (code.path / "link").symlink_to(outside / "file")
    by_path, by_grep = pulled(world, code, "path:link"), pulled(world, code, f"grep:{word}")
    doctor(ada, {by_path: "dead", by_grep: "rotting"})


@case("receipt/grep", "receipts", "RECEIPT-3 RECEIPT-7", shared=True)
def grep(world: World) -> None:
    code, _, ada = scene(world)
    code.put({"src/a.py": "x\nSign with HMAC\ny\na@b\n", "run.log": "ignored", "bin": "\0binary"})
    code.put({"NOTES.md": "<!-- herdbook:begin -->\nquoted\n<!-- herdbook:end -->\n"})
    verdicts = {claim(world, ada, "grep:^sign .* hmac$@src", "grep:a@b@src", "grep:hmac"): "ok"}
    for pattern in "hmac@sub", "ignored", "binary", "quoted", world.word():
        verdicts[claim(world, ada, f"grep:{pattern}")] = "rotting"
    doctor(ada, verdicts)


@case("receipt/lines", "receipts", "RECEIPT-2 RECEIPT-4", shared=True)
def lines(world: World) -> None:
    code, _, ada = scene(world)
    code.put({"a.py": "one\r\n  two \r\nthree\r\n"})
    memory = write(ada, world.word(), share=True, evidence=["lines:a.py:2-3"])
    anchor = hashlib.sha256(b"  two\nthree\n").hexdigest()[:12]
    expect_equal(memory["evidence"], [f"lines:a.py:2-3#{anchor}"], "the stored receipt")
    code.put({"a.py": "new\n" * 100 + "  two\nthree\n"})
    doctor(ada, {memory["id"]: "ok"})
    code.put({"a.py": "one\n  two\nfour\n"})
    doctor(ada, {memory["id"]: "dead"})


@case("receipt/a-write-warns", "receipts", "RECEIPT-5", shared=True)
def warns(world: World) -> None:
    _, vault, ada = scene(world)
    result = ada.ok("memory_write", name="N", type="project", body="B", evidence=["path:absent"])
    expect(result.get("warnings"), "the reply has no warning")
    expect("path:absent" in vault.text_of(result["memory"]["id"]), "the receipt was not stored")


@case("receipt/commands-wait-for-a-person", "receipts", "RECEIPT-6 RECEIPT-7", shared=True)
def commands(world: World) -> None:
    code, _, ada = scene(world)
    written = claim(world, ada, "command:touch ran", "path:README.md")
    arrived = pulled(world, code, "test:touch ran")
    result = doctor(ada, {written: "unverified", arrived: "unverified"})
    expect(not list(code.path.rglob("ran")), "a command ran without approval")
    item = next((item for item in result["memories"] if item["id"] == arrived), None)
    expect_like(item, {"vault": "project", "checks": [{"status": "skip"}]}, "the finding")


@case("receipt/doctor-changes-nothing", "receipts", "RECEIPT-8 RECEIPT-9", shared=True)
def scope(world: World) -> None:
    code, vault, ada = scene(world)
    ours = write(ada, world.word(), share=True, evidence=["path:README.md"])
    mine = write(ada, world.word(), evidence=["path:absent"])["id"]
    write(ada, world.word(), evidence=["path:absent"], profile="acme/web")
    with unchanged(code), unchanged(vault):
        doctor(ada, {ours["id"]: "ok", mine: "dead"})
    now = ada.ok("memory_read", id=ours["id"])["memory"]
    expect_equal(now["revision"], ours["revision"], "the revision after a check")
    ada.ok("memory_delete", id=mine, reason="Moved.")
    expect_equal(doctor(ada, {ours["id"]: "ok"})["passed"], True, "`passed` after the forget")


@case("receipt/the-dead-are-marked", "receipts", "RECEIPT-10", shared=True)
def marked(world: World) -> None:
    code, _, ada = scene(world)
    code.put({"a.py": "a"})
    word, live = world.word(), claim(world, ada, "path:README.md")
    dead = write(ada, word, share=True, evidence=["path:a.py"])["id"]
    code.put({"a.py": None})
    doctor(ada, {live: "ok", dead: "dead"})
    for items in ada.ok("memory_list")["memories"], ada.ok("memory_search", query=word)["results"]:
        found = ids([item for item in items if "dead" in item.get("marks", ())])
        expect_equal(found, [dead], "the memories that are marked dead")
    context = ada.request("resources/read", {"uri": "herdbook://context"})
    text = context["result"]["contents"][0]["text"]
    expect_equal((live in text, dead in text), (True, False), "live and dead in the briefing")

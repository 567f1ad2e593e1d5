"""Which files count as claims, which of them are in a call's way, and what a change leaves."""

import json
import re
import time
from contextlib import suppress
from datetime import datetime

from herdbook_conformance.case import case
from herdbook_conformance.cases.core_support import expect_like, refuse
from herdbook_conformance.client import Agent, Json
from herdbook_conformance.coordinating import (
    FENCE,
    NEW,
    alone,
    claims_in,
    denied,
    file_for,
    foreign,
    granted,
    scene,
    sha256,
    stored,
)
from herdbook_conformance.scenes import rival, sync
from herdbook_conformance.verdicts import expect, expect_equal
from herdbook_conformance.world import World

_WEEK = 7 * 86400


def _text(name: str, left: float = 1000, /, **keys: object) -> str:
    return foreign(name, left, **keys).popitem()[1]


def _listed(agent: Agent, **more: object) -> list[str]:
    return [one["name"] for one in agent.ok("memory_claim", **more)["claims"]]


@case("claim/form-of-its-file", "coordination", "CLAIM-1 CLAIM-4 CLAIM-6 CLAIM-7", shared=True)
def form_of_its_file(world: World) -> None:
    with alone(world, {FENCE: f"{10**14}\n"}) as (vault, ada):
        name = f'../{world.word()} "caf\u00e9" \\'.ljust(200, "\U0001f411")
        said, began = "\U0001f411" * 1000, time.time()
        granted(ada, f"\x1f\u3000{name}\x85".replace("\u00e9", "e\u0301"), note=said, ttl=100.5)
        subject = vault.git("log", "-1", "--format=%s")
        expect(subject.startswith(f"claim: {name[:99]}"), f"the subject is {subject!r}")
        file = stored(vault, name)
        expect_like(file, {"name": name, "note": said, "files": [], "ttl": 100.5}, "the file")
        start = datetime.fromisoformat(file["expires_at"]).timestamp() - 100.5
        expect(began - 0.01 <= start <= time.time() + 0.01, "`expires_at` is not `ttl` from now")
        text = (vault.show(file_for(name)) or b"").decode(errors="replace")
        expect(re.search(rf'"fence"\s*:\s*{10**14 + 1}\s*[,}}]', text), "`fence` is not all digits")
        token = granted(ada, bare := world.word())["token"]
        defaults = [stored(vault, bare).get(key, "absent") for key in ("note", "ttl")]
        expect_equal(defaults, [None, 1800], "`note` and `ttl`, with none given")
        nonces = {file["nonce"], stored(vault, bare)["nonce"]}
        for _ in range(2):
            granted(ada, bare, token=token, request_id=world.word())
            nonces.add(stored(vault, bare)["nonce"])
        expect_equal(len(nonces), 4, "different nonces after four changes")
        ada.ok("memory_write", **NEW | {"name": bare}, claim=token, request_id=world.word())
        ada.ok("memory_claim", name=bare, token=token, release=True)
        expect(token not in vault.git("log", "-5", "--patch"), "the token is in a commit")
        for path in vault.path.rglob("*"):
            with suppress(FileNotFoundError):  # A program's scratch files come and go.
                is_kept = path.is_file() and token.encode() in path.read_bytes()
                expect(not is_kept, f"the token is in {path.relative_to(vault.path)}")


@case("claim/what-is-no-claim", "coordination", "CLAIM-2 CLAIM-7 CLAIM-10 CLAIM-11", shared=True)
def what_is_no_claim(world: World) -> None:
    wrong: tuple[Json, ...] = (
        *({key: 7} for key in ("name", "holder", "note", "expires_at", "token_sha256", "nonce")),
        *({key: None} for key in ("holder", "files", "ttl", "fence", "nonce")),
        {"files": "**"},
        {"files": ["**", 7]},
        {"ttl": "1000"},
        {"ttl": True},
        {"fence": 1.5},
        {"fence": True},
        {"expires_at": "soon"},
    )
    good = json.loads(_text("void", files=["**"], fence=50))
    texts = [json.dumps(good | one) for one in (*wrong, {"profile": 7})]
    texts += ["", "null", "[]", f"[{json.dumps(good)}]", json.dumps(good)[:-1], "[" * 100_000]
    planted: dict[str, str | bytes] = {f"claims/{at}.json": text for at, text in enumerate(texts)}
    for path in ("claims/old/a.json", "claims/a.json.bak", "claims/a_json", "my-claims/a.json"):
        planted[path] = json.dumps(good)
    planted["claims/latin.json"] = json.dumps(good).encode().replace(b'"cy"', b'"c\xe9"')
    names = ("B", "a", "a b", "a/b", "a10", "a9", "\u00e9", "\uff5e", "\U0001f411")
    for name in names:
        planted |= foreign(name, ttl=1000.5, note="Why.", files=[f"{name}.py"])
    nobodys = {key: value for key, value in good.items() if key != "profile"}
    planted["claims/global.json"] = json.dumps(nobodys | {"token_sha256": sha256("global")})
    with alone(world, {**planted, FENCE: "7\n"}) as (vault, ada):
        expect_equal(_listed(ada), list(names), "the live claims, in order")
        expect_equal(_listed(ada, request_id="any", release=False), list(names), "the live claims")
        shown = ada.ok("memory_claim")["claims"][0]
        wanted = {key: stored(vault, "B")[key] for key in ("holder", "expires_at", "fence")}
        expect_like(shown, wanted | {"note": "Why.", "files": ["B.py"]}, "a listed claim")
        refuse(vault, ada, "conflict", "memory_write", **NEW, claim="void")
        ada.ok("memory_write", **NEW | {"name": world.word()}, claim="global")
        granted(ada, world.word(), files=["free.py"])
        expect_equal(set(planted) - set(vault.paths()), set(), "files that a grant removed")
        for stray in ({"note": "N"}, {"files": ["a"]}, {"wait": 1}, {"token": "t"}):
            refuse(vault, ada, "invalid", "memory_claim", **stray)
    vault.commit({"my-claims/a.json": None})


@case("claim/not-from-the-work-tree", "coordination", "CLAIM-2 CLAIM-5 CLAIM-10", shared=True)
def not_from_the_work_tree(world: World) -> None:
    removed, edited, stray = (world.word() for _ in range(3))
    committed = foreign(removed) | foreign(edited)
    with alone(world, committed) as (vault, ada):
        untracked = foreign(stray, files=["**"], fence=10**6)
        vault.put({file_for(removed): None, **foreign(edited, -200), **untracked})
        for name in (removed, edited):
            denied(vault, ada, name)
        refuse(vault, ada, "conflict", "memory_write", **NEW, claim=stray)
        claim = granted(ada, world.word(), files=["a.py"])
        expect(claim["fence"] < 10**6, "the fence of a file that git does not track counts")
        vault.put({**committed, **dict.fromkeys(untracked)})


@case("claim/in-anothers-file", "coordination", "CLAIM-2 CLAIM-3 CLAIM-4 CLAIM-9", shared=True)
def in_anothers_file(world: World) -> None:
    ours, far, over = (world.word() for _ in range(3))
    planted = {
        file_for(ours): _text("one"),
        file_for(far): _text("two", profile="acme/other"),
        file_for(over): _text("three", -200, profile="acme/other"),
    }
    with alone(world, planted) as (vault, ada):
        for name, other in ((ours, "one"), (far, "two")):
            expect_like(denied(vault, ada, name), {"name": other}, "the claim in the way")
        granted(ada, over)
        expect_equal(stored(vault, over)["name"], over, "the name in the new claim's file")
        ada.ok("memory_claim", name="one", token="one", release=True)
        expect_equal(vault.show(file_for(ours)), None, "the file of the released claim")


@case("claim/several-in-the-way", "coordination", "CLAIM-3 CLAIM-4 CLAIM-5", shared=True)
def several_in_the_way(world: World) -> None:
    named, lapsed, twice = (world.word() for _ in range(3))
    stays = {
        "claims/0.json": _text("first", 5000, files=["x.py", "a/**"]),
        "claims/m.json": _text(named),
        "claims/z.json": _text("last", 5000, files=["a/**"]),
        "claims/idle.json": _text("idle", 3600 - _WEEK - 10_000, ttl=100_000),
        "claims/far.json": _text("far", -200, profile="acme/other", files=["**"], fence=500),
        "claims/twice-b.json": _text(twice),
        "claims/twice-a.json": _text(twice, -200),
    }
    goes = {
        "claims/1.json": _text(lapsed, -200),
        "claims/2.json": _text(lapsed, -200),
        "claims/3.json": _text("three", -200, files=["b/c.py"]),
        "claims/4.json": _text("four", -3 * _WEEK, files=["c"], profile="ACME/API", fence=70),
    }
    with alone(world, stays | goes | {FENCE: "9\n"}) as (vault, ada):
        found = denied(vault, ada, named, files=["a/b.py"])
        expect_like(found, {"name": named}, "the claim in the way")
        found = denied(vault, ada, lapsed, files=["b/c.py", "x.py"])
        expect_like(found, {"name": "first", "files": ["x.py", "a/**"]}, "the live claim")
        denied(vault, ada, twice)
        expect_equal(granted(ada, lapsed, files=["b", "c/d.py"])["fence"], 71, "the fence")
        expect_equal(set(claims_in(vault)), {*stays, file_for(lapsed)}, "the claims' files")
        expect_equal(vault.git("--no-optional-locks", "status", "--porcelain"), "", "git status")


@case("claim/fence-file", "coordination", "CLAIM-5", shared=True)
def fence_file(world: World) -> None:
    for text, number in (
        ("0", 0),
        ("\n\t007 \n", 7),
        *((text, None) for text in ("", "-3", "+3", "3.0", "3e2", "3 4", "3x", "0x3", "\uff13")),
    ):
        with alone(world, {FENCE: text}) as (vault, ada):
            last = int(vault.git("rev-list", "--count", "HEAD")) if number is None else number
            expect_equal(granted(ada, world.word())["fence"], last + 1, f"the fence after {text!r}")


@case("claim/what-a-renewal-keeps", "coordination", "CLAIM-4 CLAIM-8 CLAIM-9", shared=True)
def what_a_renewal_keeps(world: World) -> None:
    name, late, token = world.word(), world.word(), "\u00e9" * 200
    kept = {"holder": "cy", "fence": 3, "token_sha256": sha256(token)}
    planted = (
        foreign(name, note="Why.", files=["a.py"], **kept)
        | foreign(name, profile="acme/other")
        | foreign("over", -200, files=["b.py"])
        | foreign(late, -2 * _WEEK, files=["c.py"])
        | foreign("taken", files=["c.py"])
    )
    with alone(world, planted | {FENCE: "9\n"}) as (vault, ada):
        denied(vault, ada, late, token=late)
        refuse(vault, ada, "conflict", "memory_claim", name=late, token="wrong", release=True)
        ada.ok("memory_claim", name=late, token=late, release=True)
        for wrong in (name, "taken", kept["token_sha256"]):
            denied(vault, ada, name, token=wrong)
            refuse(vault, ada, "conflict", "memory_claim", name=name, token=wrong, release=True)
        denied(vault, ada, "over", token="wrong")
        terms: Json = {"note": "Why.", "files": ["a.py"], "ttl": 1000}
        changes: tuple[Json, ...] = ({"note": "Now."}, {"files": ["b.py"]}, {"files": []})
        for change in changes:
            claim = granted(ada, name, token=token, **change)
            terms |= change
            expect_like(stored(vault, name), kept | terms, f"the file after a renewal of {change}")
            expect_like(claim, {"holder": "cy", "fence": 3, "note": "Now."}, "the renewed claim")
        ada.ok("memory_claim", name=name, token=token, release=True)
        left = {file_for(name, "acme/other"), file_for("taken")}
        expect_equal(set(claims_in(vault)), left, "the claims' files")
        expect_equal(vault.show(FENCE), b"9\n", f"{FENCE} after renewals and releases")
        again = ada.ok("memory_claim", name=name, token=name, release=True)
        expect(not again.get("released"), "another project's claim was released")
        refuse(vault, ada, "invalid", "memory_claim", name=world.word(), release=True)
        refuse(vault, ada, "invalid", "memory_claim", name="taken", release=True, force=True)


@case("claim/in-a-sync", "coordination", "CLAIM-14", shared=True)
def in_a_sync(world: World) -> None:
    sync(pair := scene(world, foreign("renewed") | foreign("released") | {FENCE: "1\n"}))
    local = foreign("renewed", holder="local") | foreign("released", holder="local")
    pair.a.commit(local | foreign("own") | {FENCE: "9\n", "claims/notes.txt": "local"})
    theirs = foreign("renewed", holder="di") | {FENCE: "2\n", "claims/notes.txt": "upstream"}
    rival(pair, {**theirs, file_for("released"): None})
    sync(pair)
    for path, text in theirs.items():
        expect_equal(pair.remote.show(path), text.encode(), path)
    expect_equal(pair.remote.show(file_for("released")), None, "a claim that upstream released")
    stored(pair.remote, "own")
    records = [path for path in pair.remote.paths() if re.match("conflicts/.*/claims/", path)]
    expect_equal(records, [], "records of claims")

"""Claims, between clones and against files that another program wrote."""

import json
import re
import time
from concurrent.futures import wait
from contextlib import suppress
from datetime import datetime
from functools import partial
from subprocess import TimeoutExpired

from herdbook_conformance.case import case
from herdbook_conformance.cases.core_support import expect_like, refuse, write
from herdbook_conformance.client import Json
from herdbook_conformance.coordinating import (
    FENCE,
    NEW,
    denied,
    file_for,
    foreign,
    granted,
    only_claims,
    scene,
    sha256,
    shut_out,
    stored,
)
from herdbook_conformance.host import hosting
from herdbook_conformance.scenes import body_of, expect_waiting, rival, sync
from herdbook_conformance.verdicts import expect, expect_equal
from herdbook_conformance.world import PROJECT, World

_WEEK = 7 * 86400


@case(
    "claim/take-renew-release",
    "coordination",
    "CLAIM-1 CLAIM-3 CLAIM-4 CLAIM-5 CLAIM-7 CLAIM-8 CLAIM-9 CLAIM-12 CONFIRM-2",
    shared=True,
)
def take_renew_release(world: World) -> None:
    pair, name = scene(world), world.word()
    remote, ada, bo = pair.remote, pair.ada, pair.bo

    def expect_commit(verb: str) -> None:
        message = remote.git("log", "-1", "--format=%B")
        expect_equal(message.split("\n")[0], f"{verb}: {name}", "the subject")
        expect(re.search("^Confirm-Id: [0-9a-f]{32}$", message, re.M), "there is no Confirm-Id")

    def expect_ends_in(seconds: float, since: float) -> None:
        ends = stored(remote, name)["expires_at"]
        expect(re.fullmatch(r"[\d-]{10}T[\d:]{8}\.\d{3}Z", ends), f"{ends} is not as in FILE-10")
        start = datetime.fromisoformat(ends).timestamp() - seconds
        expect(since - 0.01 <= start <= time.time() + 0.01, f"{ends} is not {seconds} s from now")

    began, before = time.time(), remote.head()
    claim = granted(ada, name, note="Why.", files=["src/**"])
    token, file = claim["token"], stored(remote, name)
    said = {"name": name, "holder": "ada", "note": "Why.", "files": ["src/**"], "fence": 1}
    kept = said | {"profile": PROJECT, "token_sha256": sha256(token)}
    expect_like(claim, said | {"expires_at": file["expires_at"]}, "the claim")
    expect_like(file, kept | {"ttl": 1800}, "its file")
    expect_ends_in(1800, began)
    expect_commit("claim")
    expect_equal(remote.git("rev-parse", "HEAD^"), before, "the commit before")
    expect(token not in remote.git("show"), "the token is in the commit")
    expect_like(denied(remote, bo, f" {name} "), said, "the claim in the way")
    denied(remote, bo, name, token="wrong")
    denied(remote, bo, world.word(), token=token)
    bo.refused("conflict", "memory_claim", name=name, release=True, token="wrong")
    bo.refused("invalid", "memory_claim", name=name, release=True)

    # The token makes the holder, on any connection. Ada's remembers it.
    for agent, terms in ((bo, {"token": token, "ttl": 600}), (ada, {})):
        began, nonce = time.time(), stored(remote, name)["nonce"]
        expect_like(granted(agent, name, **terms), said | {"token": token}, "the renewed claim")
        expect_like(stored(remote, name), kept | {"ttl": 600}, "its file")
        expect(stored(remote, name)["nonce"] != nonce, "a renewal kept the nonce")
        expect_ends_in(600, began)
        expect_commit("renew")
    expect_equal(ada.ok("memory_claim", name=name, release=True)["released"], True, "`released`")
    expect_commit("release")
    expect_equal([remote.show(file_for(name)), remote.show(FENCE)], [None, b"1\n"], "the files")
    before = remote.head()
    again = ada.ok("memory_claim", name=name, release=True, token=token)
    expect(not again.get("released") and remote.head() == before, "a free name was released")
    denied(remote, ada, name, token=token)
    anew = granted(bo, name)
    expect_like(anew, {"fence": 2, "holder": "bo"}, "the next claim")
    expect(anew["token"] != token, "two claims have one token")


@case("claim/of-another-program", "coordination", "CLAIM-2 CLAIM-3 CLAIM-8 CLAIM-11", shared=True)
def of_another_program(world: World) -> None:
    def text(name: str, **keys: object) -> str:
        return foreign(name, **keys).popitem()[1]

    needed = ("name", "holder", "ttl", "expires_at", "fence", "token_sha256")
    broken = {
        f"claims/no-{key}.json": json.dumps(
            {k: v for k, v in json.loads(text("broken")).items() if k != key}
        )
        for key in needed
    }
    pair = scene(
        world,
        foreign("plain")
        | foreign("cased", profile="ACME/Api", note=None, later={"a": 1}, files=["a.py"])
        | {"claims/any-name.json": "\ufeff" + text("renamed")}
        | foreign("elsewhere", profile="acme/other", files=["**"])
        | foreign("global", profile=None, files=["**"])
        | foreign("over", -200)
        | broken
        | {"claims/typed.json": text("broken", fence="1"), "claims/a.txt": text("broken")}
        | {file_for("broken"): "<<<"},
    )
    listed = pair.ada.ok("memory_claim")["claims"]
    expect_equal([one["name"] for one in listed], ["cased", "plain", "renamed"], "the live claims")
    expect(not any(one.get("token") for one in listed), "a list has a token")
    for name in ("plain", "cased", "renamed"):
        found = denied(pair.remote, pair.ada, name, files=["a.py"])
        expect_like(found, {"name": name, "holder": "cy", "fence": 1}, "the claim in the way")
    for name in ("elsewhere", "global", "broken", "Plain"):
        granted(pair.ada, name, files=[f"{name}.py"])
    granted(pair.ada, "renamed", token="renamed")
    expect_equal(pair.remote.show(file_for("renamed")), None, "a second file of a renewed claim")
    pair.a.put(stray := foreign("stray"))
    try:
        expect(
            "stray" not in str(pair.ada.ok("memory_claim")["claims"]), "an untracked file counts"
        )
    finally:
        pair.a.put(dict.fromkeys(stray))


@case("claim/expiry-and-fences", "coordination", "CLAIM-3 CLAIM-4 CLAIM-5 CLAIM-8", shared=True)
def expiry_and_fences(world: World) -> None:
    bystanders = foreign("idle", 3600 - _WEEK) | foreign("far", -2 * _WEEK, profile="acme/other")
    pair = scene(
        world,
        foreign("grace", -900, ttl=10000, files=["g.py"])
        | foreign("over", -1001, ttl=10000)
        | foreign("wide", -200, files=["lib"])
        | foreign("slow", -200)
        | bystanders
        | {FENCE: " 41\r\n"},
    )
    remote, ada = pair.remote, pair.ada
    denied(remote, ada, "grace")
    expect_equal(granted(ada, "over", files=["lib/a.py"])["fence"], 42, "the fence")
    expect_equal(remote.show(FENCE), b"42\n", FENCE)
    expect_equal(remote.show(file_for("wide")), None, "the expired claim that was in the way")
    expect(all(map(remote.show, bystanders)), "a claim that was in nobody's way is gone")
    denied(remote, ada, "wide", token="wide")
    denied(remote, ada, "slow", token="slow", files=["g.py"])
    expect_equal(granted(ada, "slow", token="slow")["fence"], 1, "the fence after a late renewal")

    only_claims(pair, foreign("high", -200, fence=90) | {FENCE: "5\n"})
    expect_equal(granted(ada, world.word())["fence"], 91, "the fence above a claim's")
    only_claims(pair, {FENCE: f"{10**14}\n"})
    expect_equal(granted(ada, world.word())["fence"], 10**14 + 1, "a fence of 15 digits")
    for files in ({FENCE: "many\n"}, {FENCE: f"{10**15}\n"}, foreign("alone")):
        only_claims(pair, files)
        commits = int(remote.git("rev-list", "--count", "HEAD"))
        expect_equal(granted(ada, world.word())["fence"], commits + 1, f"the fence after {files}")


@case("claim/races", "coordination", "CLAIM-3 CLAIM-5 CLAIM-14 CONFIRM-3", shared=True)
def races(world: World) -> None:
    pair, name = scene(world), world.word()
    with hosting(world, pair.remote, pair.a) as host:
        host.at("push-arrives", partial(granted, pair.bo, name))
        lost = pair.ada.ok("memory_claim", name=name)
        expect_like(lost, {"granted": False, "claim": {"holder": "bo"}}, "the loser's result")
        # These two touch different files, so git alone would merge them.
        host.at("push-arrives", partial(rival, pair, foreign("wide", files=["src"])))
        lost = pair.ada.ok("memory_claim", name=world.word(), files=["src/a.py"])
        expect_like(lost, {"granted": False, "claim": {"name": "wide"}}, "the loser's result")
        host.at("push-arrives", partial(rival, pair, foreign("other", fence=2) | {FENCE: "2\n"}))
        expect_equal(granted(pair.ada, world.word())["fence"], 3, "the fence after a lost race")
    expect_equal(sync(pair)["pushed"], 0, "commits that the losers left to push")

    pair.a.commit(foreign("both", holder="local"))
    rival(pair, foreign("both"))
    sync(pair)
    expect_equal(stored(pair.remote, "both")["holder"], "cy", "the holder after a sync")
    records = [path for path in pair.remote.paths() if re.match("conflicts/.*/claims/", path)]
    expect_equal(records, [], "records of claims")


@case("claim/fenced-writes", "coordination", "CLAIM-10", shared=True)
def fenced_writes(world: World) -> None:
    pair = scene(world, foreign("slow", -200) | foreign("far", profile="acme/other"))
    ada = pair.ada
    id = write(ada, world.word(), body="one", claim="far")["id"]
    ada.ok("memory_update", id=id, append="two", claim="slow")
    expect_equal(body_of(pair.remote, id), "one\ntwo", "upstream's body")
    with hosting(world, pair.remote, pair.a) as host:
        host.at("push-arrives", partial(granted, pair.bo, "slow"))
        ada.refused("conflict", "memory_update", id=id, append="three", claim="slow")
    released = granted(ada, name := world.word())["token"]
    ada.ok("memory_claim", name=name, release=True)
    for token in ("slow", released, sha256("far")):
        refuse(pair.a, ada, "conflict", "memory_write", **NEW, claim=token)
        refuse(pair.a, ada, "conflict", "memory_delete", id=id, claim=token)
    expect_equal(sync(pair)["pushed"], 0, "commits left to push")
    expect_equal(body_of(pair.remote, id), "one\ntwo", "upstream's body")


@case("claim/resends-and-exit", "coordination", "CLAIM-1 CLAIM-12 CLAIM-13 CONFIRM-4", shared=True)
def resends_and_exit(world: World) -> None:
    pair, name = scene(world), world.word()
    call: Json = {"name": name, "request_id": world.word()}
    with hosting(world, pair.remote, pair.a) as host:
        host.at("push-taken", partial(shut_out, host))
        error = pair.ada.refused("offline", "memory_claim", **call)
        expect_equal(error.get("outcome_unknown"), True, "`outcome_unknown`")
    before, second = pair.remote.head(), world.start(pair.a)
    token = granted(second, **call)["token"]
    expect_equal(sha256(token), stored(pair.remote, name)["token_sha256"], "the resend's token")
    expect_equal(pair.remote.head(), before, "upstream after a resend")
    ended = granted(second, "ended")["token"]
    granted(second, "passed")
    only_claims(pair, foreign("passed"))
    expect(granted(second, "ended")["token"] != ended, "a claim that had ended was renewed")

    denied(pair.remote, pair.ada, **call)

    outside = world.start(pair.b, cwd=world.folder("nowhere"))
    granted(outside, "passed")
    expect_equal(
        stored(pair.remote, "passed", None)["profile"], None, "the profile, with no project"
    )
    for agent in (second, outside):
        agent.close_input()
        with suppress(TimeoutExpired):
            agent.process.wait(10)
    left = [path for path in pair.remote.paths() if re.match(r"claims/.*\.json", path)]
    expect_equal(left, [file_for("passed")], "the claims after their servers' exit")


@case("claim/resend-after-it-passed-on", "coordination", "CLAIM-13", shared=True)
def resend_after_it_passed_on(world: World) -> None:
    pair, name = scene(world), world.word()
    call: Json = {"name": name, "request_id": world.word()}
    granted(pair.ada, **call)
    # Ada's clone has not heard of the new holder.
    only_claims(pair, foreign(name, fence=2))
    denied(pair.remote, pair.ada, **call)


@case("claim/limits", "coordination", "CLAIM-6 CLAIM-11 GLOB-2 GLOB-3")
def limits(world: World) -> None:
    vault, ada = world.solo()
    choices = "{a,b}" * 5
    globs = ("/a", "~/a", "!a", "C:\\a", "a/../b", "a{b", "a}", "{a,}", "[a", "[a/b]", "a\tb")
    refused: tuple[Json, ...] = (
        *({"name": name} for name in ("", "n" * 201, "a\nb")),
        *({"ttl": ttl} for ttl in (0, 0.09, _WEEK + 1, "soon")),
        *({"wait": seconds} for seconds in (-1, 3601)),
        *({"files": [glob]} for glob in (*globs, "a\u00a0b", "g" * 201, "{" + "a," * 32 + "b}")),
        {"files": [f"f{number}" for number in range(33)]},
    )
    for bad in refused:
        refuse(vault, ada, "invalid", "memory_claim", **{"name": "task", **bad})
    refuse(vault, ada, "invalid too_large", "memory_claim", name="task", note="n" * 1001)
    refuse(vault, ada, "invalid too_large", "memory_claim", name="task", token="t" * 201)
    refuse(vault, ada, "invalid", "memory_claim", ttl=60)
    refuse(vault, ada, "invalid", "memory_claim", release=True)
    denied(vault, ada, "task", token="t" * 200)
    files = [choices, "g" * 200, *(f"f {number}" for number in range(30))]
    granted(ada, "n" * 200, ttl=_WEEK, wait=3600, note="n" * 1000, files=files)
    expect_equal(stored(vault, "n" * 200)["files"], files, "the stored globs")
    granted(ada, "cafe\u0301", ttl=0.1, wait=0, files=[" src\\cafe\u0301.py "])
    expect_equal(stored(vault, "caf\u00e9")["files"], ["src/caf\u00e9.py"], "the stored glob")


@case("claim/waits", "coordination", "WAIT-3 WAIT-2", shared=True)
def waits(world: World) -> None:
    pair = scene(world, foreign("held") | foreign("brief", 1.5, ttl=2))
    ends = datetime.fromisoformat(stored(pair.remote, "brief")["expires_at"]).timestamp()
    expect_like(denied(pair.remote, pair.ada, "held", wait=0.2), {"holder": "cy"}, "the claim")
    pending = pair.ada.begin("memory_claim", name="held", wait=30)
    granted(pair.ada, "brief", wait=30)
    expect(ends + 0.2 <= time.time() < ends + 15, "a claim was not granted when the last one ended")
    expect_waiting(pending, "for the release")
    rival(pair, {file_for("held"): None})
    expect(wait([pending], 12).done, "the claim went on waiting after the release")
    expect_equal(pair.ada.finish(pending).data["granted"], True, "`granted`")

"""The steps of a confirmed change, for each kind of call."""

import re
from functools import partial

from herdbook_conformance.case import case
from herdbook_conformance.cases.core_support import expect_like, path_of, plant, refuse, write
from herdbook_conformance.client import Json
from herdbook_conformance.coordinating import (
    NEW,
    alone,
    every_change,
    foreign,
    move_on,
    receiving,
    scene,
    stored,
)
from herdbook_conformance.host import hosting
from herdbook_conformance.scenes import (
    body_of,
    expect_waiting,
    holding,
    is_held,
    note,
    remember,
    rival,
    sync,
    upstream,
)
from herdbook_conformance.verdicts import expect, expect_equal
from herdbook_conformance.world import World


@case("confirm/steps-of-each-call", "coordination", "CONFIRM-1 CONFIRM-2 CLAIM-4", shared=True)
def steps_of_each_call(world: World) -> None:
    pair, calls = every_change(world)

    def look(tip: str) -> None:
        expect(is_held(pair.a, "sync-lock"), "sync-lock is free during a confirmed change")
        with holding(pair.a):
            expect_equal(pair.a.head(), tip, "the branch before the remote has answered")
            status = pair.a.git("--no-optional-locks", "status", "--porcelain")
            expect_equal(status, "", "git status before the remote has answered")

    with hosting(world, pair.remote, pair.a) as host:
        for tool, arguments in calls:
            before = pair.remote.head()
            host.at("fetch", partial(look, before))
            host.at("push-arrives", partial(look, before))
            pair.ada.ok(tool, **arguments)
            expect(not host.actions, f"{tool} with {arguments} did not fetch and then push")
            tip, *parents = pair.remote.git("rev-list", "-1", "--parents", "HEAD").split()
            expect_equal(parents, [before], f"the parents of upstream's tip after {tool}")
            expect_equal(pair.a.head(), tip, f"the clone's tip after {tool}")
    log = pair.remote.git("log", f"-{len(calls)}", "--format=%(trailers)")
    marks = set(re.findall(r"^Confirm-Id: ([0-9a-f]{32})$", log, re.M))
    expect_equal(len(marks), len(calls), "different Confirm-Id trailers")
    pair.a.expect_whole()


@case("confirm/waits-for-a-sync", "coordination", "CONFIRM-1", shared=True)
def waits_for_a_sync(world: World) -> None:
    pair = scene(world)
    before = pair.remote.head()
    with holding(pair.a, "sync-lock"):
        calls = [
            pair.ada.begin("memory_write", **NEW | {"name": world.word()}, confirmed=True),
            pair.ada.begin("memory_claim", name=world.word()),
        ]
        expect_waiting(calls[0], "for sync-lock")
        expect_equal(pair.remote.head(), before, "upstream while another program syncs")
    expect(all(pair.ada.finish(one).ok for one in calls), "a call failed for a short sync")


@case("confirm/only-success-pushes", "coordination", "CONFIRM-1 CONFIRM-7 CLAIM-11", shared=True)
def only_success_pushes(world: World) -> None:
    id, gone, held = world.new_id(), world.new_id(), world.word()
    archived = {path_of(gone, "_archive"): "Forgotten.\n"}
    sync(pair := scene(world, note(id, "Text.") | archived | foreign(held)))
    local = plant(world, pair.a)
    stale = {"base_revision": "1" * 40, "confirmed": True}
    for code, tool, arguments in (
        ("conflict", "memory_update", {"id": id, "body": "Other.", **stale}),
        ("conflict", "memory_write", NEW | {"claim": "wrong"}),
        (None, "memory_read", {"id": id, "confirmed": True}),
        (None, "memory_list", {"confirmed": True}),
        (None, "memory_claim", {}),
    ):
        move_on(pair.remote)
        before = pair.remote.head()
        expect_equal(pair.ada.call(tool, **arguments).code, code, f"the error of {tool}")
        expect_equal(pair.remote.head(), before, f"upstream after {tool}")
        expect_equal(pair.a.git("rev-parse", "HEAD^"), before, f"what {tool} took in")
        expect(pair.a.path_of(local), f"{tool} dropped a local commit")
    idle: tuple[tuple[str, Json], ...] = (
        ("memory_update", {"id": id, "remove_tags": ["absent"], "confirmed": True}),
        ("memory_delete", {"id": gone, "confirmed": True}),
        ("memory_claim", {"name": held}),
        ("memory_claim", {"name": world.word(), "token": "none", "release": True}),
    )
    for tool, arguments in idle:
        local = plant(world, pair.a)
        pair.ada.ok(tool, **arguments)
        expect(pair.remote.path_of(local), f"{tool} changed nothing, and left a commit unpushed")


@case("confirm/beside-other-changes", "coordination", "CONFIRM-1", shared=True)
def beside_other_changes(world: World) -> None:
    pair, id = upstream(world, "one")
    file, made = pair.a.path / path_of(id), []
    pair.a.put(note(id, "one\nby hand"))

    def meanwhile() -> None:
        made.append(remember(world, pair.ada, "Written during the push."))
        file.write_text(file.read_text().replace("name: N\n", "name: Renamed\n"))

    with hosting(world, pair.remote, pair.a) as host:
        host.at("push-arrives", meanwhile)
        pair.ada.ok("memory_update", id=id, append="two", confirmed=True)
    bodies = [body_of(pair.remote, id, commit) for commit in ("HEAD^", "HEAD")]
    expect_equal(bodies, ["one\nby hand", "one\nby hand\ntwo"], "upstream's last two bodies")
    wanted = {"conflicts": [], "memory": {"name": "Renamed", "body": bodies[1]}}
    expect_like(pair.ada.ok("memory_read", id=id), wanted, "the memory in the clone")
    sync(pair)
    expect_like(pair.ada.ok("memory_read", id=id), wanted, "the memory after a sync")
    expect(pair.remote.path_of(made[0]), "a write during the push is lost")


@case("confirm/made-but-not-taken-in", "coordination", "CONFIRM-1", shared=True)
def made_but_not_taken_in(world: World) -> None:
    pair, id = upstream(world, "one")
    merging = pair.a.path / ".git/MERGE_HEAD"
    with hosting(world, pair.remote, pair.a) as host:
        host.at("push-taken", partial(merging.write_text, pair.a.head() + "\n"))
        result = pair.ada.ok("memory_update", id=id, append="two", confirmed=True)
    merging.unlink()
    expect(result.get("warnings"), "the clone could not take the change in, and nothing says so")
    sync(pair)
    expect_equal(body_of(pair.remote, id), "one\ntwo", "the body")


@case("confirm/worked-out-anew", "coordination", "CONFIRM-2 CONFIRM-3", shared=True)
def worked_out_anew(world: World) -> None:
    pair, calls = every_change(world)
    pushed = pair.remote.path / world.word()
    script = f"git log -1 --format=%B $new | grep ^Confirm-Id: >>{pushed.name}; true"
    with hosting(world, pair.remote, pair.a) as host, receiving(pair.remote, script):
        for tool, arguments in calls:
            host.at("push-arrives", partial(move_on, pair.remote))
            pair.ada.ok(tool, **arguments, request_id=world.word())
            below = pair.remote.git("log", "-1", "--format=%s", "HEAD^")
            expect_equal(below, "Moved", f"the commit that {tool} follows")
    marks = set(pushed.read_text().splitlines())
    expect_equal(len(marks), 2 * len(calls), "different Confirm-Id trailers in all pushes")


@case("confirm/losers-look-again", "coordination", "CONFIRM-3 CLAIM-8 CLAIM-9", shared=True)
def losers_look_again(world: World) -> None:
    id, renewed, released = world.new_id(), world.word(), world.word()
    sync(pair := scene(world, note(id, "one") | foreign(renewed) | foreign(released)))
    ada, base = pair.ada, pair.ada.ok("memory_read", id=id)["memory"]["revision"]
    passed_on = partial(foreign, token_sha256="0" * 64, holder="di")
    with hosting(world, pair.remote, pair.a) as host:
        host.at("push-arrives", partial(rival, pair, note(id, "two")))
        ada.refused("conflict", "memory_delete", id=id, base_revision=base, confirmed=True)
        host.at("push-arrives", partial(rival, pair, passed_on(renewed)))
        result = ada.ok("memory_claim", name=renewed, token=renewed)
        expect_equal(result["granted"], False, "`granted` for a claim that passed on meanwhile")
        host.at("push-arrives", partial(rival, pair, passed_on(released)))
        ada.refused("conflict", "memory_claim", name=released, token=released, release=True)
    expect_equal(sync(pair)["pushed"], 0, "commits that the losers left to push")
    holders = [stored(pair.remote, name)["holder"] for name in (renewed, released)]
    expect_equal([body_of(pair.remote, id), *holders], ["two", "di", "di"], "what the rivals made")


@case("confirm/keeps-all-checks", "coordination", "CONFIRM-1 CONFIRM-5 SAFE-1", shared=True)
def keeps_all_checks(world: World) -> None:
    pair, id = upstream(world, "one")
    secret, before = "ghp_" + "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7cF0iL3oR6", pair.remote.head()
    for code, tool, arguments in (
        ("secret_detected", "memory_update", {"id": id, "append": secret, "confirmed": True}),
        ("secret_detected", "memory_claim", {"name": world.word(), "note": secret}),
        ("not_found", "memory_write", NEW | {"supersedes": [world.new_id()], "confirmed": True}),
    ):
        refuse(pair.a, pair.ada, code, tool, **arguments)
    sync(pair)
    expect_equal(pair.remote.head(), before, "upstream after refused calls and a sync")


@case("confirm/checks-without-a-remote", "coordination", "CONFIRM-6 CLAIM-10", shared=True)
def checks_without_a_remote(world: World) -> None:
    with alone(world, foreign(held := world.word())) as (vault, ada):
        first = write(ada, world.word(), confirmed=True)
        ada.ok("memory_update", id=first["id"], append="More.", claim=held)
        expect_equal(body_of(vault, first["id"]), "Text.\nMore.", "the committed body")
        change = {"id": first["id"], "append": "Last."}
        stale = {"base_revision": first["revision"], "strict": True, "confirmed": True}
        refuse(vault, ada, "conflict", "memory_update", **change, claim="wrong")
        refuse(vault, ada, "conflict", "memory_update", **change, **stale)
        ada.ok("memory_read", id=first["id"], confirmed=True)
        ada.ok("memory_list", confirmed=True)
        ada.ok("memory_delete", id=first["id"], confirmed=True)
        expect_equal(vault.path_of(first["id"]), path_of(first["id"], "_archive"), "its file")


@case("confirm/write-to-a-project-vault", "coordination", "CONFIRM-8")
def write_to_a_project_vault(world: World) -> None:
    code = world.project()
    files = {".herdbook/config.yaml": "format: 1\n", **note("m", "Text.")}
    code.commit({f".memory/{path}": text for path, text in files.items()})
    ada = world.start(vault := world.vault(foreign("held")), cwd=code.path)
    # A program without project vaults does not know the argument.
    refusal = "unsupported" if ada.call("memory_read", id="m").ok else "invalid"
    for terms in ({"confirmed": True}, {"claim": "held"}):
        refuse(code, ada, refusal, "memory_write", **NEW, share=True, **terms)
    expect(vault.path_of(write(ada, "N", confirmed=True)["id"]), "a confirmed write is not stored")

"""What a token allows, and what a server does with those that it remembers."""

from contextlib import suppress
from subprocess import TimeoutExpired

from herdbook_conformance.case import case
from herdbook_conformance.cases.core_support import expect_like, plant, refuse, write
from herdbook_conformance.coordinating import (
    NEW,
    alone,
    claims_in,
    denied,
    file_for,
    foreign,
    granted,
    stored,
)
from herdbook_conformance.verdicts import expect, expect_equal
from herdbook_conformance.world import World


@case("claim/fences-calls-that-change-nothing", "coordination", "CLAIM-6 CLAIM-10", shared=True)
def fences_calls_that_change_nothing(world: World) -> None:
    held = world.word().ljust(200, "\U0001f411")
    with alone(world, foreign(held, -30 * 86400)) as (vault, ada):
        kept = write(ada, "N", key=(key := world.word()), claim=held)["id"]
        ada.ok("memory_delete", id=(gone := plant(world, vault)), claim=held)
        # To hold some claim is not to hold this one.
        granted(ada, world.word())
        for tool, arguments in (
            ("memory_write", NEW | {"key": key}),
            ("memory_update", {"id": kept, "remove_tags": ["absent"]}),
            ("memory_delete", {"id": gone}),
        ):
            refuse(vault, ada, "conflict", tool, **arguments, claim="wrong", confirmed=False)
            refuse(vault, ada, "invalid too_large", tool, **arguments, claim=held + "t")


@case("claim/remembered-tokens", "coordination", "CLAIM-8 CLAIM-9 CLAIM-12", shared=True)
def remembered_tokens(world: World) -> None:
    renewed, name, lost = (world.word() for _ in range(3))
    with alone(world, foreign(renewed) | foreign("wide", files=["src"])) as (vault, ada):
        granted(ada, renewed, token=renewed)
        token = granted(ada, name + "\u00e9")["token"]
        name += "e\u0301 "
        # None of these ends the claim, so none may make the server forget its token.
        denied(vault, ada, name, token="wrong")
        denied(vault, ada, name, files=["src/a.py"])
        refuse(vault, ada, "conflict", "memory_claim", name=name, token="wrong", release=True)
        expect_like(granted(ada, name), {"token": token}, "the claim, renewed with no token")
        expect_like(granted(ada, renewed), {"token": renewed}, "the claim, renewed with no token")

        granted(ada, lost)
        vault.commit({**foreign(lost), file_for(renewed): None})
        refuse(vault, ada, "conflict", "memory_claim", name=lost, release=True)
        denied(vault, ada, lost)
        before = vault.head()
        result = ada.ok("memory_claim", name=renewed, release=True)
        expect(not result.get("released"), "a claim that had ended was released")
        expect_equal(vault.head(), before, "the branch after the release of a claim that had ended")


@case("claim/tokens-and-exits", "coordination", "CLAIM-1 CLAIM-7 CLAIM-12")
def tokens_and_exits(world: World) -> None:
    remote = world.remote(foreign("renewed") | foreign("used"))
    # Two processes make the same claim in the same state.
    twin = world.clone(remote)
    twin.git("remote", "remove", "origin")
    ada, other = world.start(world.clone(remote)), world.start(twin)
    tokens = {granted(agent, "first")["token"] for agent in (ada, other)}
    nonces = {stored(repo, "first")["nonce"] for repo in (remote, twin)}
    expect_equal([len(tokens), len(nonces)], [2, 2], "different tokens and nonces of two processes")
    for _ in range(2):
        other.ok("memory_claim", name="first", release=True)
        tokens.add(granted(other, "first", request_id=world.word())["token"])
    expect_equal(len(tokens), 4, "different tokens under different request ids")

    granted(ada, "lost")
    granted(ada, "renewed", token="renewed")
    granted(ada, "last")
    write(ada, "N", claim="used")
    rival = world.clone(remote)
    rival.commit(foreign("lost"))
    rival.git("push", "--quiet")
    ada.begin("memory_claim", name="used", wait=3600)
    ada.close_input()
    with suppress(TimeoutExpired):
        ada.process.wait(10)
    left = {file_for("lost"), file_for("used")}
    expect_equal(set(claims_in(remote)), left, "the claims after the server's exit")

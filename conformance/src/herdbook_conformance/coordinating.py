"""The level `coordination` as another program would implement it, from the protocol's text."""

import hashlib
import json
import string
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from typing import Any
from unicodedata import normalize

from herdbook_conformance.client import Agent, Json
from herdbook_conformance.host import Host, hang_up
from herdbook_conformance.repo import Repo
from herdbook_conformance.scenes import note, sync
from herdbook_conformance.verdicts import expect, expect_equal
from herdbook_conformance.world import PROJECT, Pair, World

FENCE = "claims/fence"
NEW: Json = {"name": "N", "type": "project", "body": "Text."}


def sha256(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def _digest(key: str, profile: str | None) -> str:
    return sha256(normalize("NFC", normalize("NFD", profile or "").casefold()) + "\0" + key)


def id_of(key: str, profile: str | None = PROJECT) -> str:
    number, id = int(_digest(key, profile), 16), "mem_"
    for _ in range(12):
        number, digit = divmod(number, 36)
        id += (string.ascii_lowercase + string.digits)[digit]
    return id


def file_for(name: str, profile: str | None = PROJECT) -> str:
    return f"claims/{_digest(name, profile)[:32]}.json"


def foreign(name: str, left: float = 1000, /, **keys: Any) -> dict[str, str]:
    """A claim with only the keys that it needs, by path. Its token is its name."""
    ends = (datetime.now(UTC) + timedelta(seconds=left)).isoformat(timespec="milliseconds")
    claim = {
        "token_sha256": sha256(name),
        "fence": 1,
        "expires_at": ends.replace("+00:00", "Z"),
        "ttl": 1000,
        "holder": "cy",
        "profile": PROJECT,
        "name": name,
        **keys,
    }
    return {file_for(name, claim["profile"]): json.dumps(claim)}


def only_claims(pair: Pair, files: Mapping[str, str]) -> None:
    """With plain git, make these files all that upstream has under `claims/`."""
    pair.b.git("pull", "--quiet", "--ff-only")
    old = [path for path in pair.b.paths() if path.startswith("claims/")]
    pair.b.commit({**dict.fromkeys(old), **files})
    pair.b.git("push", "--quiet")


def scene(world: World, files: Mapping[str, str] | None = None) -> Pair:
    """The shared clones, without the claims of earlier cases."""
    only_claims(pair := world.pair(), files or {})
    return pair


def claims_in(repo: Repo) -> list[str]:
    return [path for path in repo.paths() if path.startswith("claims/") and path != FENCE]


@contextmanager
def alone(world: World, files: Mapping[str, str | bytes]) -> Iterator[tuple[Repo, Agent]]:
    """The shared vault with no remote, with these claims. Later cases meet none."""
    vault, agent = world.solo()
    vault.commit(files)
    yield vault, agent
    vault.commit(dict.fromkeys([*claims_in(vault), FENCE]))


def every_change(world: World) -> tuple[Pair, list[tuple[str, Json]]]:
    """The shared clones, and a call of each kind that is confirmed. Each makes a commit."""
    kept, gone, fenced = (world.new_id() for _ in range(3))
    held, free = world.word(), world.word()
    notes = note(kept, "Text.") | note(gone, "Text.") | note(fenced, "Text.")
    sync(pair := scene(world, notes | foreign(held)))
    return pair, [
        ("memory_write", NEW | {"name": world.word(), "confirmed": True}),
        ("memory_update", {"id": kept, "append": "More.", "confirmed": True}),
        ("memory_delete", {"id": gone, "confirmed": True}),
        ("memory_write", NEW | {"name": world.word(), "claim": held}),
        ("memory_update", {"id": kept, "append": "Last.", "claim": held, "confirmed": False}),
        ("memory_delete", {"id": fenced, "claim": held}),
        ("memory_claim", {"name": free}),
        ("memory_claim", {"name": held, "token": held}),
        ("memory_claim", {"name": held, "token": held, "release": True}),
    ]


def move_on(remote: Repo) -> None:
    """Give upstream a commit that changes no file."""
    commit = remote.git("commit-tree", "HEAD^{tree}", "-p", "HEAD", "-m", "Moved")
    remote.git("update-ref", "HEAD", commit)


@contextmanager
def receiving(remote: Repo, script: str) -> Iterator[None]:
    """Run a script in the remote's folder for each push, with the pushed commit in `$new`."""
    hook = remote.path / "hooks/pre-receive"
    hook.write_text(f"#!/bin/sh\nread old new ref\n{script}\n")
    hook.chmod(0o755)
    yield
    hook.unlink()


def shut_out(host: Host) -> None:
    """Lose a push's answer. Refused credentials then end the call, as silence would much later."""
    host.trouble = "auth"
    hang_up()


def stored(repo: Repo, name: str, profile: str | None = PROJECT) -> Json:
    data = repo.show(file_for(name, profile))
    expect(data, f"the claim {name} is not at {file_for(name, profile)}")
    found: Json = json.loads(data or b"")
    return found


def granted(agent: Agent, name: str, **more: Any) -> Json:
    result = agent.ok("memory_claim", name=name, **more)
    expect_equal(result["granted"], True, f"`granted` for {name} with {more}")
    claim: Json = result["claim"]
    return claim


def denied(remote: Repo, agent: Agent, name: str, **more: Any) -> Json:
    """The claim in the way, if any."""
    before = remote.head()
    result = agent.ok("memory_claim", name=name, **more)
    expect_equal(result["granted"], False, f"`granted` for {name} with {more}")
    expect_equal(remote.head(), before, "upstream after a claim that was not granted")
    claim: Json = result.get("claim") or {}
    expect(not claim.get("token"), "a call that was not granted was given a token")
    return claim

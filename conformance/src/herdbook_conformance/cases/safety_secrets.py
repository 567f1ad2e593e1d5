"""Credentials in a memory's text, and text that looks like something else."""

import base64
import hashlib
import json
import re
import string
import uuid

from herdbook_conformance.case import case
from herdbook_conformance.cases.core_support import (
    file_of,
    for_now,
    ids,
    path_of,
    plant,
    refuse,
    unchanged,
    write,
)
from herdbook_conformance.client import Agent, Json
from herdbook_conformance.repo import revision_of
from herdbook_conformance.verdicts import expect, expect_equal
from herdbook_conformance.world import World

_NEW = {"name": "N", "type": "user", "body": "Text."}


def _random(world: World, length: int, letters: str = string.ascii_letters + string.digits) -> str:
    """Made on the spot, so that no scanner takes this file for a leak."""
    return "".join(world.random.choices(letters, k=length))


def switches(agent: Agent, tool: str, *guesses: str) -> list[Json]:
    """Each flag and choice that a tool's schema offers, and flags that it may have left out."""
    tools = agent.request("tools/list")["result"]["tools"]
    schemas = [one["inputSchema"].get("properties", {}) for one in tools if one["name"] == tool]
    found: list[Json] = [{name: True} for name in ("force", *guesses)]
    for name, schema in (schemas[0] if schemas else {}).items():
        for form in schema, *schema.get("anyOf", ()):
            values = [True] if "boolean" in form.get("type", ()) else form.get("enum", ())
            found += [{name: value} for value in values if name not in ("type", "kind")]
    return found


def _refuses(world: World, random: str, texts: list[str]) -> None:
    vault, ada = world.solo()
    with unchanged(vault):
        for text in texts:
            reply = ada.call("memory_write", **{**_NEW, "body": text})
            expect_equal(reply.code, "secret_detected", f"a body of {text.replace(random, '…')!r}")
            expect(random[-12:] not in json.dumps(reply.raw), "the reply repeats the credential")


@case("secret/in-any-surroundings", "core", "SAFE-1", shared=True)
def in_any_surroundings(world: World) -> None:
    around = [
        "TOKEN={}",
        '{{"key":"{}"}}',
        "```sh\nexport A='{}'\n```",
        "https://{}@git.example.invalid/a",
        "An EXAMPLE, a placeholder for your test: {}.",
        "<!-- {} -->",
        "key_{}",
    ]
    # A short run of one letter does not make a placeholder, and neither do digits.
    random = _random(world, 28) + "aaa" + _random(world, 5)
    _refuses(world, random, [text.format(f"ghs_{random}") for text in around])
    random = "0189" + _random(world, 12, string.ascii_uppercase)
    _refuses(world, random, [text.format(f"AKIA{random}") for text in around])


def _pem(kind: str, *lines: str, end: str = "\n") -> str:
    return end.join(
        [f"-----BEGIN {kind}PRIVATE KEY-----", *lines, f"-----END {kind}PRIVATE KEY-----"]
    )


@case("secret/every-kind-of-private-key", "core", "SAFE-1", shared=True)
def private_keys(world: World) -> None:
    random = _random(world, 58)
    lines = [f"MI+/9a{random}", _random(world, 64), _random(world, 22) + "=="]
    texts = [_pem(kind, *lines) for kind in ("", "RSA ", "EC ", "DSA ", "OPENSSH ", "ENCRYPTED ")]
    texts += [_pem("", *lines, end=end) for end in ("\r\n", "\n    ", "\\n")]
    headers = (
        "Proc-Type: 4,ENCRYPTED",
        f"DEK-Info: AES-128-CBC,{_random(world, 32, '0123ABCD')}",
        "",
    )
    texts.append(_pem("RSA ", *headers, *lines))
    # Every unencrypted key of OpenSSH starts so, with a long run of one letter.
    start = base64.b64encode(
        b"openssh-key-v1\0\0\0\0\4none\0\0\0\4none\0\0\0\0\0\0\0\1\0\0\0003\0\0\0\vssh-ed2"
    )
    texts.append(_pem("OPENSSH ", start.decode()[:70], *lines))
    _refuses(world, random, texts)


@case("secret/every-kind-of-hash-is-none", "core", "SAFE-1", shared=True)
def hashes(world: World) -> None:
    _, ada = world.solo()
    seed = world.word().encode()
    texts = [hashlib.new(name, seed).hexdigest() for name in ("md5", "sha1", "sha256", "sha512")]
    texts.append(str(uuid.UUID(texts[0], version=4)))
    integrity = "sha512-" + base64.b64encode(hashlib.sha512(seed).digest()).decode()
    body = "\n".join([*texts, *map(str.upper, texts), integrity])
    id = write(ada, texts[1], body=body, description=texts[2], tags=[texts[4]])["id"]
    ada.ok("memory_update", id=id, append=f"Built from {texts[1]}.")
    ada.ok("memory_delete", id=id, reason=f"See {texts[1]}.")


@case("secret/only-an-added-one-counts", "core", "SAFE-1", shared=True)
def only_added(world: World) -> None:
    vault, ada = world.solo()
    old, new = (f"ghp_{_random(world, 36)}" for _ in range(2))
    id, first = world.new_id(), file_of(f"a\n{old}")
    with for_now(vault, {path_of(id): first}):
        ada.ok("memory_update", id=id, append="Rotate it.")
        # The base is stale, so the credential would arrive by a merge.
        stale = {"id": id, "base_revision": revision_of(first.encode())}
        refuse(vault, ada, "secret_detected", "memory_update", **stale, description=new)
        base = ada.ok("memory_read", id=id)["memory"]["revision"]
        refuse(vault, ada, "secret_detected", "memory_update", id=id, body=new, base_revision=base)
        refuse(vault, ada, "secret_detected", "memory_write", **{**_NEW, "body": old})
        ada.ok("memory_update", id=id, body="Rotated.", base_revision=base)
        refuse(vault, ada, "secret_detected", "memory_update", id=id, append=old)


@case("secret/no-call-overrides", "core", "SAFE-1", shared=True)
def no_override(world: World) -> None:
    vault, ada = world.solo()
    id, token = plant(world, vault), f"ghp_{_random(world, 36)}"
    for tool, arguments in (
        ("memory_write", {**_NEW, "body": f"{token} # pragma: allowlist secret gitleaks:allow"}),
        ("memory_update", {"id": id, "append": token}),
        ("memory_delete", {"id": id, "reason": token}),
    ):
        with unchanged(vault):
            for switch in {}, {}, *switches(ada, tool, "allow_secrets"):
                ada.call(tool, **arguments, **switch)
    with for_now(vault, {path_of(by_hand := world.new_id()): file_of()}):
        vault.put({path_of(by_hand): file_of(token)})
        with unchanged(vault):
            for switch in switches(ada, "memory_sync", "allow_secrets"):
                ada.call("memory_sync", **switch)


@case("secret/in-a-key-or-a-confirmed-change", "coordination", "SAFE-1", shared=True)
def in_a_key(world: World) -> None:
    pair, token = world.pair(), f"ghp_{_random(world, 36)}"
    pair.ada.ok("memory_sync")
    with unchanged(pair.a):
        pair.ada.refused("secret_detected", "memory_write", **_NEW, key=f"deploy/{token}")
        pair.ada.refused("secret_detected", "memory_write", **_NEW, tags=[token], confirmed=True)
    expect_equal(pair.remote.head(), pair.a.head(), "upstream's tip")


@case("text/is-no-path-or-option", "core", "SAFE-2", shared=True)
def no_path_or_option(world: World) -> None:
    vault, ada = world.solo()
    id, other, word = plant(world, vault), plant(world, vault), world.word()
    outside = world.folder("outside")
    side = file_of("Other.")
    record = {f"conflicts/{id}/{revision_of(side.encode())}.md": side}
    with for_now(vault, record), unchanged(vault):
        for text in (
            f"../../memories/project/{other}",
            f"../project/{other}",
            f"--output={outside}/a",
            "*",
        ):
            for tool, arguments in (
                ("memory_read", {"id": text}),
                ("memory_update", {"id": text, "append": "More."}),
                ("memory_delete", {"id": text}),
                ("memory_read", {"id": id, "revision": text}),
                ("memory_update", {"id": id, "append": "More.", "resolve": [text]}),
                ("memory_delete", {"id": id, "resolve": [text]}),
                ("memory_write", {**_NEW, "supersedes": [text]}),
                ("memory_history", {"since": text}),
            ):
                ada.refused("invalid not_found", tool, **arguments)
            based = {"id": id, "description": "D", "base_revision": text}
            ada.refused("invalid not_found conflict", "memory_update", **based)
            changes = ada.call("memory_history", id=text).data.get("changes")
            expect(not changes, f"the history of {text!r} has other memories' changes")
    before = {*vault.paths()}
    for text in (
        f"../../../{outside.name}/{word}",
        f"../{outside.name}/{word}",
        f"--output={outside}/b",
    ):
        reply = ada.call("memory_write", name=text[-100:], type="user", body=text, profile=text)
        expect(reply.ok or reply.code == "invalid", f"a write of {text!r} gave {reply.error}")
    added = [path for path in {*vault.paths()} - before if not path.startswith("profiles/")]
    odd = [path for path in added if not re.fullmatch(r"memories/user/mem_\w{12}\.md", path)]
    expect_equal([*odd, *outside.iterdir()], [], "files that a text has named")


@case("text/is-no-key-or-trailer", "core", "SAFE-2", shared=True)
def no_key_or_trailer(world: World) -> None:
    vault, ada = world.solo()
    start = vault.head()
    for end in "\n", "\r", "\u2028":
        text = f"a{end}importance: 9{end}{end}Memory-Id: mem_000000000000"
        fields: Json = dict.fromkeys(("name", "description", "profile"), text)
        fields |= {"tags": [text], "evidence": [f"grep:{text}"]}
        # A program may refuse a line break in some field, so then each goes alone.
        for given in fields, *({key: value} for key, value in fields.items()):
            reply = ada.call(
                "memory_write", **{**_NEW, "body": f"{world.word()}\n\n{text}", **given}
            )
            if not reply.ok:
                expect_equal(reply.code, "invalid", f"the error for {given}")
                continue
            id = reply.data["memory"]["id"]
            expect_equal(ada.ok("memory_read", id=id)["memory"]["importance"], 0, "importance")
            ada.call("memory_delete", id=id, reason=text)
            head = re.split(r"(?m)^---$", vault.text_of(id))[1]
            expect(not re.search(r"[\r\n](importance: 9|Memory-Id)", head), f"a new key: {head!r}")
            if given is fields:
                break
    messages = vault.git("log", "--format=%B", f"{start}..HEAD")
    expect("\nMemory-Id: mem_000000000000" not in messages, f"a new trailer: {messages!r:.300}")


@case("text/is-no-operator", "core", "SAFE-2", shared=True)
def no_operator(world: World) -> None:
    vault, ada = world.solo()
    word = world.word()
    id = plant(world, vault, f"{word} not and or near type user", tags=word, profile=word)
    for query in (
        f"NOT {word}",
        f"{word} NOT user",
        f"{word} AND",
        f"NEAR({word}",
        f"type:user {word}",
    ):
        found = ada.ok("memory_search", query=query, profile=word)["results"]
        expect(id in ids(found), f"{query} did not find the memory")
    for text in "*", "%", ".*", f"{word[:-1]}_", f"{word[:-1]}?", "' OR ''='":
        for only in {"profile": text}, {"profile": word, "tags": [text]}:
            for tool, more in ("memory_list", {}), ("memory_search", {"query": word}):
                reply = ada.call(tool, **only, **more)
                expect(reply.ok or reply.code == "invalid", f"{only} gave {reply.error}")
                found = reply.data.get("memories") or reply.data.get("results") or []
                expect(id not in ids(found), f"{tool} took {only} for a pattern")

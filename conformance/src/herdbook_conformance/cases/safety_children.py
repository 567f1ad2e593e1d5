"""What a server's child processes get: tokens, the terminal, the connection and variables."""

import base64
import json
import os
import re
import select
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from herdbook_conformance.case import case
from herdbook_conformance.cases.core_support import plant, unchanged
from herdbook_conformance.client import Agent, Reply
from herdbook_conformance.host import Moment, Refusal, aimed, closed_port, hosting, serving
from herdbook_conformance.repo import Repo
from herdbook_conformance.scenes import body_of, note, remember
from herdbook_conformance.verdicts import Failure, expect, expect_equal
from herdbook_conformance.watched import Watch, command_lines
from herdbook_conformance.world import World

_TRANSPORT = re.compile("remote-http|send-pack|fetch-pack")


def _made_up_token(world: World) -> str:
    """It has no provider's shape, so that only knowing it for a token keeps it hidden."""
    return world.word() + world.word()


def _holds(text: str, token: str) -> bool:
    """Whether the token is there, as it is or inside the base64 of an HTTP header."""
    encoded = (base64.b64encode(token[n:].encode())[:28].decode() for n in range(3))
    return any(form in text for form in (token, *encoded))


def _helper(world: World, watch: Watch, url: str, token: str) -> None:
    """Have git's own configuration in HOME give `token` for the host of `url`, and no other."""
    script = f'[ "$1" != get ] || printf "username=ada\\npassword={token}\\n"'
    site, helper = url.rpartition("/")[0], watch.program("credentials", script)
    config = f'[credential "{site}"]\n\thelper = "!\'{helper}\'"\n'
    Path(world.env["HOME"], ".gitconfig").write_text(config)


def _keeps_a_token(world: World, login: str | None) -> None:
    """Sync well and badly with a token: the `login` of the address, or else a helper's."""
    token, watch, remote = _made_up_token(world), Watch(world), world.remote()
    clone, other = world.clone(remote), world.clone(remote)
    places: dict[str, list[str]] = {"a command line": [], "a result": []}
    status: dict[Moment, int] = {}

    def look(moment: Moment) -> None:
        # Git itself hands the whole address to the parts of its transport.
        lines = [one for one in command_lines(ada) if not (login and _TRANSPORT.search(one))]
        places["a command line"] += lines
        if moment in status:
            raise Refusal(status[moment])

    def sync() -> Reply:
        replies = [ada.call("memory_write", name=world.word(), type="user", body="Mine.")]
        replies += [ada.call("memory_sync"), ada.call("memory_list")]
        briefing = ada.request("resources/read", {"uri": "herdbook://context"})
        places["a result"] += map(json.dumps, [briefing, *(reply.raw for reply in replies)])
        return replies[1]

    with serving(world, remote) as host:
        address = host.url.replace("//", f"//{login.format(token)}@") if login else host.url
        if not login:
            _helper(world, watch, host.url, token)
        host.token, host.always = token, look
        with aimed(clone, address):
            ada = watch.start(clone)
            places["a result"].append(json.dumps(ada.info))
            plant(world, other)
            other.git("push", "--quiet")
            # Git asks for a password to go with a bare user name, and so may fail.
            reply = sync()
            expect(reply.ok or login == "{}", f"a sync with git's credentials gave {reply.error}")
            troubles: list[dict[Moment, int]] = [{"push-arrives": 413}, {"fetch": 503}]
            for status in troubles:  # noqa: B007
                sync()
            host.trouble = "auth"
            sync()
            sync()
    places["a command line"] += watch.read("commands").splitlines()
    places["standard error"] = watch.read("errors").splitlines()
    for repo in clone, remote:
        objects = repo.git("cat-file", "--batch-all-objects", "--batch")
        places[f"an object of {repo.path.name}"] = objects.splitlines()
    for folder in clone.path, Path(world.env["HOME"]):
        for path in filter(Path.is_file, folder.rglob("*")):
            places[str(path.relative_to(world.root))] = [path.read_text(errors="replace")]
    for place, texts in places.items():
        for text in texts:
            expect(not _holds(text, token), f"the token is in {place}: {text[-300:]!r}")


@case("token/from-a-helper-stays-hidden", "sync", "SAFE-5")
def from_a_helper(world: World) -> None:
    _keeps_a_token(world, None)


@case("token/as-a-password-stays-hidden", "sync", "SAFE-5")
def as_a_password(world: World) -> None:
    _keeps_a_token(world, "ada:{}")


@case("token/as-a-user-name-stays-hidden", "sync", "SAFE-5")
def as_a_user_name(world: World) -> None:
    _keeps_a_token(world, "{}")


@case("token/is-in-no-kind-of-error", "sync", "SAFE-5")
def in_no_kind_of_error(world: World) -> None:
    """Each failure has a message of its own, which a later write may repeat."""
    token, remote = _made_up_token(world), world.remote()
    clone, other, root = world.clone(remote), world.clone(remote), remote.head()
    ada, hook = world.start(clone), remote.path / "hooks/pre-receive"

    def fails(why: str) -> None:
        replies = [ada.call("memory_write", name=world.word(), type="user", body="Mine.")]
        replies += [ada.call("memory_sync")]
        replies += [ada.call("memory_write", name=world.word(), type="user", body="Mine.")]
        expect(not replies[1].ok, f"a sync succeeded {why}")
        said = json.dumps([reply.raw for reply in replies])
        expect(not _holds(said, token), f"the token is in a result {why}")

    def not_found(moment: Moment) -> None:
        raise Refusal(404)

    with serving(world, remote) as host, aimed(clone, host.url.replace("//", f"//ada:{token}@")):
        host.token = token
        remember(world, ada, "Pushed.")
        ada.ok("memory_sync")
        hook.write_text("#!/bin/sh\necho Not here. >&2\nexit 1\n")
        hook.chmod(0o755)
        fails("against a hook")
        hook.unlink()
        host.always = not_found
        fails("with no such repository")
        other.git("pull", "--quiet", "--ff-only")
        other.commit({".herdbook/config.yaml": "format: 2\n"})
        other.git("push", "--quiet")
        host.always = None
        fails("with a newer upstream")
        remote.git("update-ref", "HEAD", root)
        fails("after a rewrite")


@case("token/goes-to-its-own-host-only", "sync", "SAFE-5")
def own_host_only(world: World) -> None:
    token, githubs = _made_up_token(world), _made_up_token(world)
    watch, remote = Watch(world), world.remote()
    clone = world.clone(remote)
    ada = watch.start(clone, dict.fromkeys(("GH_TOKEN", "GITHUB_TOKEN"), githubs))
    with hosting(world, remote, clone) as own, serving(world, remote) as other:
        elsewhere = other.url.replace("127.0.0.1", "localhost")

        def redirect(moment: Moment) -> None:
            service = "upload" if moment == "fetch" else "receive"
            raise Refusal(302, f"{elsewhere}/info/refs?service=git-{service}-pack")

        def expect_kept(how: str) -> None:
            ada.call("memory_sync")
            expect(not _holds("".join(other.heard), token), f"the token went to a host {how}")

        own.token, other.trouble = token, "auth"
        _helper(world, watch, own.url, token)
        remember(world, ada, "Mine.")
        ada.ok("memory_sync")
        remember(world, ada, "Mine too.")
        with aimed(clone, elsewhere):
            expect_kept("that has become origin")
        clone.git("config", "remote.origin.pushurl", elsewhere)
        expect_kept("that pushes go to")
        clone.git("config", "--unset", "remote.origin.pushurl")
        own.always = redirect
        expect_kept("that a redirect names")
    heard = "".join(own.heard + other.heard)
    expect(not _holds(heard, githubs), "GitHub's token went to another host")


@contextmanager
def _terminal() -> Iterator[tuple[int, str]]:
    """The end that a person would see, and the other's name."""
    screen, device = os.openpty()
    try:
        yield screen, os.ttyname(device)
    finally:
        os.close(screen)
        os.close(device)


def _sync_unasked(ada: Agent, screen: int) -> Reply:
    """A prompt would wait for ever, so look for it while the call is under way."""
    pending = ada.begin("memory_sync")
    for _ in range(1200):
        is_done = pending.done()
        if select.select([screen], [], [], 0 if is_done else 0.05)[0]:
            raise Failure(f"the terminal shows a prompt: {os.read(screen, 200)!r}")
        if is_done:
            break
    return ada.finish(pending)


# As ssh does for a host that takes only passwords.
_SSH = """
echo ran >> {ran}
case "$*" in *BatchMode[=\\ ]yes*) ;; *)
  (echo 'Password:' > /dev/tty) 2> /dev/null || [ -z "$DISPLAY" ] || [ -z "$SSH_ASKPASS" ] ||
    [ "$SSH_ASKPASS_REQUIRE" = never ] || "$SSH_ASKPASS" 'Password:'
esac
echo 'git@127.0.0.1: Permission denied (publickey,password).' >&2
exit 255
"""


def _wants_a_password(world: World, watch: Watch, env: dict[str, object]) -> None:
    remote = world.remote()
    clone = world.clone(remote)
    watch.program("ssh", _SSH.format(ran=watch.log("ssh")))
    with _terminal() as (screen, name):
        ada = watch.start(clone, env, terminal=None if env else name)
        remember(world, ada, "Mine.")
        with hosting(world, remote, clone) as host:

            def refuse_pushes(moment: Moment) -> None:
                if moment != "fetch":
                    raise Refusal(401)

            host.always = refuse_pushes
            expect_equal(_sync_unasked(ada, screen).code, "auth", "the error of a push")
            host.trouble = "auth"
            expect_equal(_sync_unasked(ada, screen).code, "auth", "the error of a fetch")
        with closed_port() as port, aimed(clone, f"ssh://git@127.0.0.1:{port}/vault.git"):
            code = _sync_unasked(ada, screen).code
        # A program with an ssh of its own meets the closed port.
        expect_equal(code, "auth" if watch.read("ssh") else "offline", "the error over ssh")


@case("child/never-prompts-on-the-terminal", "sync", "SAFE-4 SYNC-10")
def terminal(world: World) -> None:
    _wants_a_password(world, Watch(world), {})


@case("child/never-opens-a-dialog", "sync", "SAFE-4")
def dialog(world: World) -> None:
    watch = Watch(world)
    askpass = watch.program("askpass", f'echo "$1" >> {watch.log("asked")}; exit 1')
    env: dict[str, object] = {"GIT_ASKPASS": askpass, "SSH_ASKPASS": askpass, "DISPLAY": "none"}
    _wants_a_password(world, watch, env)
    expect_equal(watch.read("asked"), "", "what a dialog asked")


@case("child/cannot-read-the-connection", "sync", "SAFE-4")
def connection(world: World) -> None:
    watch, remote = Watch(world), world.remote()
    clone, other = world.clone(remote), world.clone(remote)
    ada = watch.start(clone)
    assert ada.process.stdin
    pipe = f"pipe:[{os.fstat(ada.process.stdin.fileno()).st_ino}]"
    plant(world, other)
    other.git("push", "--quiet")
    id = remember(world, ada, "one")
    clone.put(note(id, "By hand."))
    ada.ok("memory_update", id=id, append="two")
    ada.ok("memory_search", query="two")
    first = ada.ok("memory_history", id=id)["changes"][-1]["revision"]
    ada.ok("memory_read", id=id, revision=first)
    ada.ok("memory_delete", id=id)
    ada.ok("memory_sync")
    expect(pipe not in watch.read("descriptors"), "a git process had the server's standard input")


def _files(repo: Repo) -> dict[Path, bytes]:
    return {path: path.read_bytes() for path in repo.path.rglob("*") if path.is_file()}


@case("child/variables-do-not-aim-a-sync", "sync", "SAFE-6")
def variables(world: World) -> None:
    id = world.new_id()
    remote, elsewhere = world.remote(note(id, "one\ntwo")), world.remote()
    clone, bystander = world.clone(remote), world.clone(remote)
    # It has upstream's new objects, which a git that borrows from it would not fetch.
    bystander.commit(note(id, "ONE\ntwo"))
    bystander.git("push", "--quiet")
    bystander.git("remote", "set-url", "origin", elsewhere.path)
    git_dir = bystander.path / ".git"
    env = {
        "GIT_DIR": git_dir,
        "GIT_COMMON_DIR": git_dir,
        "GIT_WORK_TREE": bystander.path,
        "GIT_INDEX_FILE": git_dir / "index",
        "GIT_OBJECT_DIRECTORY": git_dir / "objects",
        "GIT_ALTERNATE_OBJECT_DIRECTORIES": git_dir / "objects",
        "GIT_NAMESPACE": "other",
    }
    before = _files(bystander), _files(elsewhere)
    with unchanged(bystander):
        ada = world.start(clone, prefix=["env", *(f"{key}={value}" for key, value in env.items())])
        clone.put(note(id, "one\nTWO"))
        mine = remember(world, ada, "Mine.")
        ada.ok("memory_update", id=mine, append="More.")
        ada.ok("memory_delete", id=mine)
        ada.ok("memory_sync")
    expect((_files(bystander), _files(elsewhere)) == before, "another repository's files changed")
    expect_equal((remote.head(), body_of(remote, id)), (clone.head(), "ONE\nTWO"), "tip and body")
    clone.expect_whole()

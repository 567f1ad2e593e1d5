"""A transfer is ended for silence, and not for its length."""

import math
import random
import subprocess
import sys
from contextlib import closing

import pytest
from sync.remotes.servers import Link, program, running_in

from herdbook import open_vault
from herdbook.model.errors import OfflineError, RejectedError
from herdbook.sync.remote import Remote
from support import HERDBOOK, body_of, git, hook, note, until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="bytes are counted in /proc")

# One object of some 55 KB, which fits in a socket's buffer and takes twice the timeout to cross.
LARGE = random.Random(1).randbytes(48_000).hex(" ", 3)
RATE = 28_000
TRICKLE = f"""import os, time
while data := os.read(0, 2048):
    time.sleep(len(data) / {RATE})
    os.write(1, data)"""


def be_impatient(vault):
    (vault.path / ".herdbook/config.yaml").write_text("format: 1\nsync:\n  timeout_s: 1\n")


def litter(vault):
    return sorted(path.name for path in (vault.path / ".git/objects/pack").glob("tmp_*"))


@pytest.fixture
def link(http, clones):
    """The first clone's line to the remote."""
    with closing(Link(http.url)) as link:
        git(clones[0].path, "remote", "set-url", "origin", link.url)
        yield link


@pytest.mark.parametrize("transport", ["http", "ssh", "path"])
async def test_one_large_object_goes_up_and_comes_down(clones, request, home, transport):
    a, b = clones
    be_impatient(a)
    await a.sync(timeout=60)
    await b.sync(timeout=60)
    if transport == "path":
        slow = f"{sys.executable} -Sc '{TRICKLE}'"
        up = program(home / "up", f'{slow} | git receive-pack "$@"')
        down = program(home / "down", f'git upload-pack "$@" | {slow}')
        git(a.path, "config", "remote.origin.receivepack", up)
        git(b.path, "config", "remote.origin.uploadpack", down)
    else:
        link = Link(request.getfixturevalue(transport).url)
        request.addfinalizer(link.close)
        link.rate = RATE
        for vault in clones:
            git(vault.path, "remote", "set-url", "origin", link.url)
    memory = await note(a, LARGE)
    assert (await a.sync()).pushed == 1
    assert (await b.sync()).pulled == 1
    assert await body_of(b, memory.id) == LARGE


async def test_a_long_listing_arrives(clones, link, remote, home):
    tip = git(remote, "rev-parse", "main")
    (remote / "packed-refs").write_text("".join(f"{tip} refs/tags/{n:04}\n" for n in range(450)))
    git(home, "config", "--global", "protocol.version", "0")
    link.rate = RATE / 2
    assert Remote(clones[0].path / ".git", link.url).probe(timeout=1) == ("main", tip)


async def test_a_deadline_cuts_a_flowing_fetch_and_says_what_to_run(clones, link):
    a, b = clones
    git(a.path, "config", "fetch.unpackLimit", "1")
    (a.path / ".git/objects/pack/tmp_pack_others").touch()
    await note(b, LARGE)
    await b.sync()
    link.rate = RATE / 4
    with pytest.raises(OfflineError, match=r"still flowing.*`herdbook sync` with no timeout"):
        await a.sync(timeout=2)
    assert litter(a) == ["tmp_pack_others"]
    link.rate = math.inf
    assert (await a.sync()).pulled == 1


@pytest.mark.parametrize("ended_by", ["silence", "a kill"])
async def test_a_fetch_that_stalls_leaves_no_part_of_a_pack(clones, link, ended_by):
    a, b = clones
    git(a.path, "config", "fetch.unpackLimit", "1")
    await note(b, LARGE)
    await note(b, LARGE[::-1])
    await note(b, LARGE.upper())
    await b.sync()
    link.allowance = 120_000
    if ended_by == "silence":
        with pytest.raises(OfflineError, match="did not answer"):
            Remote(a.path / ".git", link.url).fetch("main", timeout=1)
        assert litter(a) == []
    else:
        with subprocess.Popen([*HERDBOOK, "sync", "--vault", a.path]) as command:
            await until(lambda: litter(a))
            command.kill()
        await until(lambda: not running_in(a.path))
        assert litter(a)
    link.allowance = math.inf
    with open(a.path / ".git/objects/pack/tmp_pack_in_use", "w"):
        assert (await a.sync()).pulled == 3
    assert litter(a) == ["tmp_pack_in_use"]


async def test_a_hook_that_hangs_is_silent(clones, remote):
    a, _ = clones
    be_impatient(a)
    git(remote, "config", "receive.keepAlive", "1")
    hook(remote, "pre-receive", "while :; do sleep 0.1; done")
    with pytest.raises(OfflineError, match="did not answer"):
        await a.sync()


async def test_progress_and_chatter_stay_out_of_a_message(tmp_path, remote):
    chatter = r"seq 20000 | sed 's,.*,Scanning: 5% (&/20000),' | tr '\n' '\r'"
    refusal = hook(remote, "pre-receive", f"{chatter}; echo Not on Fridays; exit 1")
    async with open_vault(tmp_path / "vault", sync=False) as vault:
        with pytest.raises(RejectedError) as caught:
            await vault.init(str(remote))
        assert "declined); Not on Fridays; failed to push" in caught.value.message
        hook(remote, "pre-receive", "seq 50000; echo Internal Server Error; exit 1")
        with pytest.raises(OfflineError) as caught:
            await vault.sync()
        assert len(caught.value.message) < 1000
        refusal.unlink()
        assert (await vault.sync()).pushed == 1

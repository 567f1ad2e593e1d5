"""What each fault of a real remote does to a sync."""

import select
import socket

import pytest

from herdbook import open_vault
from herdbook.model.errors import AuthError, OfflineError, RejectedError
from support import assert_whole, body_of, converge, git, hook, note


async def test_a_local_vault_joins_a_remote_that_has_memories(vault, server, clones):
    other = clones[0]
    theirs, ours = await note(other, "Theirs."), await note(vault, "Ours.")
    await other.sync()
    joined = await vault.init(server.url)
    assert (joined.unpushed, joined.conflicts) == (0, [])
    await converge(vault, other)
    assert (await body_of(vault, theirs.id), await body_of(other, ours.id)) == ("Theirs.", "Ours.")


async def test_an_empty_remote_names_the_branch(vault, server, remote):
    git(remote, "symbolic-ref", "HEAD", "refs/heads/trunk")
    await note(vault)
    await vault.init(server.url)
    assert git(remote, "for-each-ref", "--format=%(refname)") == "refs/heads/trunk"


async def test_a_mistyped_address_can_be_corrected(vault, http, remote):
    await note(vault)
    with pytest.raises(AuthError, match="Check the address"):
        await vault.init(http.url + "x")
    await vault.init(http.url)
    assert git(remote, "rev-parse", "main") == git(vault.path, "rev-parse", "HEAD")


@pytest.mark.parametrize("scheme", ["http", "https", "ssh", "git"])
async def test_a_server_that_accepts_and_never_answers(vault, remote, scheme, monkeypatch):
    monkeypatch.setenv("GIT_SSH_COMMAND", "ssh -F /dev/null")
    await vault.init(str(remote))
    await note(vault)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"{scheme}://127.0.0.1:{silent.getsockname()[1]}/remote.git"
        git(vault.path, "remote", "set-url", "origin", url)
        for timeout in (0.4, 2, 20):  # A busy machine needs longer to get as far as connecting.
            with pytest.raises(OfflineError, match="did not answer"):
                await vault.sync(timeout=timeout)
            if select.select([silent], [], [], 0)[0]:
                break
        silent.settimeout(30)
        with silent.accept()[0] as peer:
            peer.settimeout(30)
            while peer.recv(4096):  # Ends only once the client has hung up.
                pass
    git(vault.path, "remote", "set-url", "origin", remote)
    assert (await vault.sync()).pushed == 1


@pytest.mark.parametrize(
    ("status", "error"), [(429, OfflineError), (503, OfflineError), (413, RejectedError)]
)
async def test_an_http_error(vault, http, status, error):
    await vault.init(http.url)
    await note(vault)
    http.status = status
    with pytest.raises(error, match=str(status)):
        await vault.sync()
    http.status = None
    assert (await vault.sync()).pushed == 1


@pytest.mark.parametrize("overtaken", [False, True])
async def test_a_push_whose_answer_is_lost_counts_once(vault, http, remote, tmp_path, overtaken):
    memory = await note(vault, "One.")
    await vault.init(http.url)
    await vault.update(memory.id, append="Two.")
    http.lose_answers = True
    with pytest.raises(OfflineError):
        await vault.sync()
    assert git(remote, "rev-parse", "main") == git(vault.path, "rev-parse", "HEAD")
    http.lose_answers = False
    if overtaken:
        async with open_vault(tmp_path / "other", sync=False) as other:
            await other.init(str(remote))
            await other.update(memory.id, body="One.")
            await other.sync()
    await vault.update(memory.id, append="Three.")
    result = await vault.sync()
    assert (result.pushed, result.conflicts) == (1, [])
    expected = ["One.", "Three."] if overtaken else ["One.", "Two.", "Three."]
    assert (await body_of(vault, memory.id)).split() == expected
    assert_whole(vault.path)


async def test_a_refusing_hook_is_quoted_and_asked_once(vault, server, remote):
    await vault.init(server.url)
    await note(vault)
    refusal = hook(remote, "pre-receive", "echo x >> asked; echo Access denied on Fridays; exit 1")
    with pytest.raises(RejectedError, match="Access denied on Fridays"):
        await vault.sync()
    assert (remote / "asked").read_text() == "x\n"
    refusal.unlink()
    assert (await vault.sync()).pushed == 1

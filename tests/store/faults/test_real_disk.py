"""A disk that is really full or read-only: a small tmpfs, in a mount namespace of its own."""

import errno
import os
import subprocess
import sys
from pathlib import Path

import anyio
import pytest
from store.faults.scenes import memory_files, opened, two_memories

from herdbook import HerdbookError
from support import assert_whole, body_of, note

MOUNT = 'mount -t tmpfs -o size=2m tmpfs "$0" && exec "$@"'


@pytest.mark.parametrize("scene", ["full", "read_only"])
def test_writes_say_storage_and_reads_go_on(tmp_path, scene):
    inside = ["unshare", "--user", "--map-root-user", "--mount", "sh", "-c", MOUNT, tmp_path]
    if sys.platform != "linux" or subprocess.run([*inside, "true"]).returncode:
        pytest.skip("this machine does not let a process mount a private tmpfs")
    done = subprocess.run(
        [*inside, sys.executable, "-m", "store.faults.test_real_disk", scene, tmp_path],
        env={**os.environ, "PYTHONPATH": str(Path(__file__).parents[2])},
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert done.returncode == 0, done.stderr


async def refused(root, memory, next_step):
    """Whether an update is refused. If so, nothing has changed and every read works."""
    before = memory_files(root)
    async with opened(root) as vault:
        try:
            await vault.update(memory.id, append="It is open.")
            return False
        except HerdbookError as error:
            failure = error
        assert failure.code == "storage"
        assert next_step in failure.message
        assert await body_of(vault, memory.id) == memory.body
        assert [hit.id for hit in (await vault.search("port")).results] == [memory.id]
        assert (await vault.list()).total == (await vault.status()).memories == 2
        assert "Port" in await vault.briefing()
    assert memory_files(root) == before
    return True


async def full(root):
    port, _ = await two_memories(root)
    # A read that cannot write the index deletes it, which would make room.
    for path in root.glob("vault/.git/herdbook/index-*"):
        path.unlink()
    filler = root / "filler"
    with pytest.raises(OSError, match=os.strerror(errno.ENOSPC)):
        filler.write_bytes(bytes(4 << 20))
    # Space comes back a page at a time, so the write fails at each of its allocations.
    refusals = 0
    while await refused(root, port, "Free some space"):
        assert list(root.glob("vault/.git/**/*.lock")) == []
        refusals += 1
        os.truncate(filler, filler.stat().st_size - 4096)
    assert refusals > 5
    filler.unlink()
    async with opened(root) as vault:
        assert (await body_of(vault, port.id)).count("It is open.") == 1
    assert_whole(root / "vault")


async def read_only(root):
    port, _ = await two_memories(root)
    subprocess.run(["mount", "-o", "remount,bind,ro", root], check=True)
    assert await refused(root, port, "Make the vault's folder writable")
    async with opened(root) as vault:
        with pytest.raises(HerdbookError, match="writable"):
            await vault.sync()
        subprocess.run(["mount", "-o", "remount,bind,rw", root], check=True)
        await note(vault, "Later.", "Later")
        assert (await vault.list()).total == 3
    assert_whole(root / "vault")


if __name__ == "__main__":
    anyio.run({"full": full, "read_only": read_only}[sys.argv[1]], Path(sys.argv[2]))

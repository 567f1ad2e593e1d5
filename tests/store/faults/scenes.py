"""What the faults interrupt. Each scene is a pair: how the vault is prepared, and the act."""

from herdbook import open_vault
from support import bare_remote, file_of, note


def opened(root, name="vault"):
    return open_vault(root / name, author="ada", project="acme/api", sync=False)


def memory_files(root):
    vault = root / "vault"
    found = (p for top in ("memories", "_archive", "conflicts") for p in (vault / top).rglob("*"))
    return {str(path.relative_to(vault)): path.read_bytes() for path in found if path.is_file()}


def id_of(root, name):
    files = memory_files(root).items()
    (path,) = (p for p, data in files if f"name: {name}\n".encode() in data)
    return path.rpartition("/")[2].removesuffix(".md")


async def nothing(root):
    pass


async def two_memories(root):
    async with opened(root) as vault:
        return await note(vault), await note(vault, "The host is alpha.", "Host")


async def edited_by_hand(root):
    port, _ = await two_memories(root)
    async with opened(root) as vault:
        path = file_of(vault, port)
    path.write_text(path.read_text() + "\nTyped by hand.\n")


async def both_sides_moved(root):
    port, host = await two_memories(root)
    remote = str(bare_remote(root / "remote.git"))
    async with opened(root) as vault, opened(root, "other") as other:
        await vault.init(remote)
        await other.init(remote)
        await other.update(port.id, body="The port is 81.")
        await other.update(host.id, body="The host is beta.")
        await other.sync()
        await vault.update(port.id, body="The port is 82.", add_tags=["net"])


async def write(root):
    async with opened(root) as vault:
        await note(vault, "Deploy on Fridays.", "Deploy")


async def append(root):
    async with opened(root) as vault:
        await vault.update(id_of(root, "Port"), append="It is open.")


async def move(root):
    async with opened(root) as vault:
        await vault.update(id_of(root, "Port"), type="reference")


async def batch(root):
    async with opened(root) as vault, vault.batch() as changes:
        changes.write(name="Deploy", type="user", body="Deploy on Fridays.")
        changes.update(id_of(root, "Port"), body="The port is 443.")
        changes.delete(id_of(root, "Host"))


async def sync(root):
    async with opened(root) as vault:
        await vault.sync()


async def read(root):
    async with opened(root) as vault:
        return {memory.id: memory.revision for memory in (await vault.list()).memories}


SCENES = {
    "first-write": (nothing, write),
    "over-hand-edit": (edited_by_hand, append),
    "move": (two_memories, move),
    "batch": (two_memories, batch),
    "sync": (both_sides_moved, sync),
    # The sweep kills a batch just after its swap, and the read has to finish it.
    "recovery": (two_memories, read),
}

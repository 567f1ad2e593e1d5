"""What `herdbook init` needs to share one project alone. None of it is public."""

from functools import partial
from pathlib import Path

from herdbook.api.logged import logged
from herdbook.api.vault import Vault
from herdbook.model import arguments
from herdbook.model.errors import InvalidError
from herdbook.operations import sharing
from herdbook.sync import attach
from herdbook.system.files import storage_errors
from herdbook.system.tasks import stoppable


async def exposure(vault: Vault, url: str) -> sharing.Exposure | None:
    try:
        _address(url)
    except InvalidError:
        return None  # `init` refuses it, and nobody should answer questions first.
    return await vault._runtime.run(sharing.exposure, vault._caller)


async def too_many_to_index(vault: Vault) -> sharing.Large | None:
    return await vault._runtime.run(sharing.large, vault._caller)


@logged
async def split_off(vault: Vault, url: str) -> tuple[Path, int, list[str]]:
    with storage_errors():
        return await stoppable(partial(sharing.split_off, vault._caller, _address(url)))


def _address(url: str) -> str:
    return attach.address(arguments.filled("remote", url, 4096))

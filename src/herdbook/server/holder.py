"""Keep a vault open for a server that has to answer even when the vault cannot be opened."""

from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import TypeAlias

import anyio
from anyio.abc import TaskGroup, TaskStatus

from herdbook.api.vault import Vault
from herdbook.system import deadline, log

Opener: TypeAlias = Callable[[], AbstractAsyncContextManager[Vault]]


@asynccontextmanager
async def holding(opener: Opener, *, early: bool = True) -> AsyncIterator["Holder"]:
    closing = anyio.Event()
    async with anyio.create_task_group() as tasks:
        holder = Holder(opener, tasks, closing)
        # Background sync starts with the vault, and should not wait for the first call.
        if early:
            tasks.start_soon(_open_early, holder)
        try:
            yield holder
        finally:
            closing.set()


async def _open_early(holder: "Holder") -> None:
    try:
        await holder.vault()
    except Exception as error:
        log.fault(log.WARNING, "vault_not_opened", error)


class Holder:
    """`tasks` is for work that may outlast the request which started it."""

    def __init__(self, opener: Opener, tasks: TaskGroup, closing: anyio.Event) -> None:
        self.tasks = tasks
        self._opener = opener
        self._closing = closing
        self._opening = anyio.Lock()
        self._vault: Vault | None = None

    async def vault(self) -> Vault:
        """The open vault. A failed opening is tried again, so a repair needs no restart."""
        if self._vault is not None:
            return self._vault
        async with self._opening:
            vault: Vault = self._vault or await self.tasks.start(self._hold)
            return vault

    async def _hold(self, *, task_status: TaskStatus[Vault]) -> None:
        try:
            with deadline.apart():
                async with self._opener() as self._vault:
                    task_status.started(self._vault)
                    await self._closing.wait()
        except Exception as error:
            if self._vault is None:
                raise
            log.fault(log.ERROR, "vault_failed", error)
        finally:
            self._vault = None

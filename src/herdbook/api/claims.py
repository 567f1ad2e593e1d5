"""Wait for a claim, keep it for as long as a block runs, and give it up."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial

import anyio
import anyio.lowlevel

from herdbook.api.logged import operation
from herdbook.api.runtime import Runtime
from herdbook.model import arguments, layout
from herdbook.model.claims import PASSED_ON, left_of
from herdbook.model.errors import ConflictError, HerdbookError, OfflineError
from herdbook.model.results import Claim, ClaimResult, ClaimsResult
from herdbook.operations import claims
from herdbook.operations.caller import Caller
from herdbook.operations.claims import Release, Take
from herdbook.operations.confirmation import Confirm
from herdbook.system import deadline, log
from herdbook.system.tasks import beside

_LOOK_S = 5.0
# Plain git changes a claim's file first and the branch later, and no event tells of that.
_LOOK_AGAIN_S = 1.0
# For whoever was cancelled, and should not be kept long by a remote that is down.
_HURRY_S = 5.0
_FILES = (".json", layout.FENCE.rpartition("/")[2])


async def live(runtime: Runtime, caller: Caller) -> ClaimsResult:
    warnings = []
    if indexed := await runtime.run(lambda: claims.home_of(caller).find()):
        try:
            with deadline.within(_LOOK_S):
                await runtime.online(partial(claims.refresh, indexed.store))
        except HerdbookError as error:
            warnings.append(f"These are the claims that this clone knew of. {error.message}")
    return ClaimsResult(claims=await runtime.run(claims.live, caller), warnings=warnings)


async def take(
    runtime: Runtime, caller: Caller, step: Take, wait: object, request_id: str | None
) -> ClaimResult:
    ends = anyio.current_time() + arguments.wait(wait)
    attempt = partial(runtime.change, caller, step, request_id, Confirm())
    try:
        result = await attempt()
        if _is_final(result) or anyio.current_time() >= ends:
            return result
        home = await runtime.run(claims.home_of, caller)
        async with runtime.waits.listening([home.root], _FILES) as listener:
            while True:
                left = ends - anyio.current_time()
                if left > 0 and (free_in := await runtime.run(step.free_in)) > 0:
                    await listener.wait(min(left, free_in, _LOOK_AGAIN_S))
                elif _is_final(result := await attempt()) or left <= 0:
                    return result
    except OfflineError as error:
        if not (error.outcome_unknown and step.was_proposed) or request_id is not None:
            raise
        # Without the token, the claim could stand in its own maker's way until it expired.
        raise OfflineError(
            f"The push of this claim got no answer, so do not start the work. Once the remote is "
            f"back, claim it with `token` {step.token}, which is granted if this one was.",
            **error.details,
        ) from None
    except anyio.get_cancelled_exc_class():
        if step.was_proposed:  # Nobody would have its token, and it would stand until it expired.
            with suppress(HerdbookError):
                await _release(runtime, caller, Release(step.name, step.token), _HURRY_S)
        raise


def _is_final(result: ClaimResult) -> bool:
    """Whether waiting can change nothing."""
    return result.granted or result.claim is None or PASSED_ON in result.warnings


async def _release(runtime: Runtime, caller: Caller, step: Release, seconds: float) -> ClaimResult:
    with anyio.CancelScope(shield=True), deadline.apart(), deadline.within(seconds):
        return await runtime.change(caller, step, None, Confirm())
    raise AssertionError  # Nothing cancels that scope.


@asynccontextmanager
async def holding(
    runtime: Runtime, caller: Caller, step: Take, wait: object, request_id: str | None
) -> AsyncIterator[Claim]:
    with operation("claim", caller):
        result = await take(runtime, caller, step, wait, request_id)
        if not (result.granted and result.claim):
            why = f"{claims.told(result.claim)}." if result.claim else " ".join(result.warnings)
            raise ConflictError(f"`{step.name}` was not granted: {why}", claim=result.claim)
    keeper = _Keeper(runtime, caller, result.claim)
    patience = _HURRY_S
    try:
        with keeper.block:
            # Work must not begin under a claim that expired while its answer was on the way.
            await anyio.lowlevel.checkpoint_if_cancelled()
            async with beside(keeper.renew):
                yield result.claim
        patience = deadline.CALL_S
    finally:
        if not (keeper.block.cancel_called and keeper.has_passed_on):
            await keeper.release(patience)
    if keeper.block.cancel_called or keeper.has_passed_on:
        raise keeper.loss()


class _Keeper:
    """`block` is cancelled when the claim passes on, or expires because no renewal got through."""

    def __init__(self, runtime: Runtime, caller: Caller, claim: Claim) -> None:
        self.block = anyio.CancelScope()
        self.has_passed_on = False
        self._runtime, self._caller, self._name, self._token = (
            runtime,
            caller,
            claim.name,
            claim.token,
        )
        self._successor: Claim | None = None
        self._failure: HerdbookError | None = None
        self._note(claim)

    def _note(self, claim: Claim) -> None:
        self.block.deadline = anyio.current_time() + left_of(claim)

    async def renew(self) -> None:
        share = 1 / 2
        while True:
            await anyio.sleep(max((self.block.deadline - anyio.current_time()) * share, 0.01))
            try:
                with operation("renew", self._caller), deadline.apart():
                    step = Take(self._name, token=self._token)
                    result = await self._runtime.change(self._caller, step, None, Confirm())
            except HerdbookError as error:
                self._failure, share = error, 1 / 8
                continue
            if not (result.granted and result.claim):
                self.has_passed_on, self._successor = True, result.claim
                self.block.cancel()
                return
            self._failure, share = None, 1 / 2
            self._note(result.claim)

    async def release(self, seconds: float) -> None:
        try:
            with operation("release", self._caller):
                step = Release(self._name, self._token)
                result = await _release(self._runtime, self._caller, step, seconds)
            self.has_passed_on |= not result.released
        except ConflictError as error:
            self.has_passed_on, self._successor = True, error.claim
        except HerdbookError as error:
            log.fault(log.WARNING, "claim_not_released", error)  # It expires.

    def loss(self) -> ConflictError:
        if self._successor:
            why = f"{claims.told(self._successor)}."
        elif self._failure or (self.block.cancelled_caught and not self.has_passed_on):
            cause = f" {self._failure.message}" if self._failure else " Give it a longer `ttl`."
            why = f"it could not be renewed in time.{cause}"
        else:
            why = "someone else has taken it over or released it."
        return ConflictError(
            f"The claim `{self._name}` was lost before the block ended: {why}",
            claim=self._successor,
        )

"""When a sync may push, how long it stands back after a lost push, and when it gives up."""

import random
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from herdbook.model.errors import BusyError, RejectedError
from herdbook.model.text import counted
from herdbook.sync.remote import Remote, is_network, redact
from herdbook.sync.state import SyncState
from herdbook.system import deadline, log

# A ref that is locked for longer, and does not move, is not in another clone's hands.
_BLOCKED_S = 10
# After this many lost pushes, transfers spend time like any wait, so that the tries come to an end.
_FREE_TRIES = 3
# A rule may have been lifted, or have been an outage in words that we do not know.
_RETRY_REJECTED_S = 900
# For so long after a sync, a background one that may not push yet has nothing to do.
FRESH_S = 20


class Clock:
    """The time that one sync has for its waits. A transfer that `flowed` was no wait."""

    def __init__(self, timeout: float) -> None:
        self.timeout = timeout
        self.flowed = 0.0
        self._started = time.monotonic()

    @property
    def spent(self) -> float:
        return time.monotonic() - self._started - self.flowed

    @property
    def left(self) -> float:
        return deadline.left(max(0, self.timeout - self.spent))

    @contextmanager
    def stopped(self) -> Iterator[None]:
        started = time.monotonic()
        with deadline.suspended():
            yield
        self._started += time.monotonic() - started


def is_early(state: SyncState, url: str, poll_interval_s: float) -> bool:
    """Whether a background sync should wait for its turn to push before it even fetches.

    Or each write would start a fetch and a replay, which the push then has to repeat.
    """
    return state.was_tried_within(min(FRESH_S, poll_interval_s / 2)) and is_network(url)


class Pace:
    """The tries of one sync to push. Nobody waits for one in the `background`."""

    def __init__(self, remote: Remote, state: SyncState, clock: Clock, *, background: bool) -> None:
        # Whether others have pushed since the last sync.
        self.has_rivals = False
        self._remote, self._state, self._clock = remote, state, clock
        self._background = background
        self._throttled = background and is_network(remote.url)
        self._lost = 0
        self._tried_at = self._lost_at = time.monotonic()
        self._round_trip = 0.0
        # Since when pushes have been lost although the branch stood still.
        self._blocked_at: float | None = None

    @property
    def follows_a_loss(self) -> bool:
        state = self._state
        return self._background and state.lost > 0 and state.was_tried_within(FRESH_S)

    @property
    def is_futile(self) -> bool:
        """Whether a push would be refused again. A person's sync tries anew."""
        failure, ages = self._state.failure, (time.time() - at for at in self._state.pushed_at)
        rejected = failure is not None and failure.code == RejectedError.code
        return self._background and rejected and any(0 <= age < _RETRY_REJECTED_S for age in ages)

    def delay(self) -> float:
        return self._state.push_delay() if self._throttled else 0

    @contextmanager
    def pushing(self) -> Iterator[None]:
        self._state.note_push()
        started = self._clock.spent
        yield
        self._round_trip = self._clock.spent - started
        self._state.note_exchange(self._round_trip)

    def note_transfer(self) -> None:
        if self._lost <= _FREE_TRIES:
            self._clock.flowed = self._remote.flowed

    def after_loss(self, stands_still: Callable[[], bool]) -> float:
        """Pause before the next try, or return for how long that is put off."""
        self._lost += 1
        log.spent(retries=1)
        self._lost_at = time.monotonic()
        self.note_transfer()
        if self._throttled:
            # The wait is outside the sync lock, which a command or an exit may need.
            self._state.note_lost_race()
            # A fetch now would be outdated by then, and only tells whether the branch is stuck.
            if (self._state.lost == 1 or self.has_rivals) and (delay := self.delay()):
                return delay
        else:
            self._back_off(stands_still)
        self._tried_at = time.monotonic()
        return 0

    def note_fetch(self, *, moved: bool) -> None:
        """For the fetch after a loss. Raises what keeps a background push out for good."""
        self.note_transfer()
        self._blocked_at = None if moved else self._blocked_at or self._lost_at
        obstacle = self._remote.obstacle
        if self._throttled and self._blocked_at and obstacle and self._state.lost > 1:
            raise obstacle

    def _back_off(self, stands_still: Callable[[], bool]) -> None:
        remote, lost, blocked_at = self._remote, self._lost, self._blocked_at
        # In step with the remote's own pace, and at random so that rivals spread out. Pauses
        # shrink again near the deadline, so that whoever has waited longest tries most often.
        attempt, left = self._lost_at - self._tried_at, self._clock.left
        longest = min(max(attempt, 0.02) * 2 ** min(lost, 6), 3, left / 6)
        # With no rival to beat, haste gains nothing.
        blocked_for = time.monotonic() - blocked_at if blocked_at else 0
        pause = random.uniform(0, longest) + min(blocked_for, 2)
        if left < pause + 3 * self._round_trip or blocked_for >= _BLOCKED_S:
            if remote.obstacle and (blocked_at or (lost == 1 and stands_still())):
                raise remote.obstacle
            raise BusyError(
                f"{redact(remote.url)} was moved by others during {counted(lost, 'try', 'tries')} "
                "to push. The commits are safe here, and the next sync tries again."
            )
        deadline.pause(pause)

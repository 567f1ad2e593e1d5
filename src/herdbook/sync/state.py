"""What the last sync of this clone found. It is local, and losing it costs nothing."""

import random
import time
from contextlib import suppress
from pathlib import Path

import msgspec

from herdbook.model.results import SyncFailure
from herdbook.system.staging import Stage

PUSHES_PER_MINUTE = 6
# The longest pause after a lost push, in exchanges with the remote, by the pushes made in the last
# minute. The first spreads a crowd that wrote at once, the next take their turns as it thins out,
# and the last push of the minute waits for quiet. Shorter ones use up the minute's pushes.
_PAUSES = (56, 32, 32, 32, 88)
_LONGEST_PAUSE_S = 15
# By then, only exchanges that the crowd slowed down may have been timed.
_FIRST_PAUSE_S = 8
_MOST_TIMED = 8
_RIVALS_S = 10
_STREAK = 8
_MOST_RIVALS = 3
# In tries.
_LULL = 5


class SyncState(msgspec.Struct):
    last_sync: str | None = None
    failure: SyncFailure | None = None
    tried_at: float = 0
    pushed_at: list[float] = []
    # Background pushes lost in a row, and how long after the last the next may start.
    lost: int = 0
    pause: float = 0
    # How long the last exchanges with the remote took.
    exchanges: list[float] = []
    # Upstream's, so that a confirmed change need not ask.
    branch: str | None = None
    # Of confirmed changes: when the last was taken, how long its try took, how many came back to
    # back, and when a rival was last seen.
    won_at: float = 0
    attempt: float = 0
    streak: int = 0
    raced_at: float = 0
    # The races lost since the last win, and before it. They tell how many others wait.
    losses: int = 0
    rivals: int = 0

    @property
    def has_just_won(self) -> bool:
        return _left_of(_LULL * self.attempt, self.won_at) > 0

    def note_win(self, attempt: float) -> None:
        self.streak = self.streak + 1 if self.has_just_won else 1
        self.won_at, self.attempt = time.time(), attempt
        self.rivals, self.losses = min(self.losses, _MOST_RIVALS), 0

    def note_loss(self) -> None:
        self.raced_at, self.losses = time.time(), self.losses + 1

    def courtesy(self) -> float:
        """How long the next confirmed change should wait.

        A winner starts its next try before a loser even hears that it lost, and would win for ever
        without learning of any rival. So it stands back now and then, and always once it knows:
        long enough for those who raced with it to have their turns.
        """
        if _left_of(_RIVALS_S, self.raced_at) or self.streak % _STREAK == 0:
            return _left_of(self.attempt * (random.uniform(1, 2.5) + self.rivals), self.won_at)
        return 0

    def note_push(self) -> None:
        self.pushed_at = [*self.pushed_at, time.time()][-PUSHES_PER_MINUTE:]
        self.pause = 0

    def note_exchange(self, seconds: float) -> None:
        self.exchanges = [*self.exchanges, seconds][-_MOST_TIMED:]

    def note_lost_race(self) -> None:
        """Nobody waits for a background push, so it spreads its few tries over the minute."""
        self.lost += 1
        earlier = sum(_left_of(60, at) > 0 for at in self.pushed_at[:-1])
        # The quickest tells of the link. The others tell of the crowd that they were in.
        longest = min(self.exchanges) * _PAUSES[min(earlier, len(_PAUSES) - 1)]
        longest = min(longest, _LONGEST_PAUSE_S if earlier else _FIRST_PAUSE_S)
        self.pause = self.exchanges[-1] + random.uniform(longest / 3, longest)

    def was_tried_within(self, seconds: float) -> bool:
        return self.failure is None and _left_of(seconds, self.tried_at) > 0

    def push_delay(self) -> float:
        """How long a background push has to wait, to stay within what hosts recommend."""
        delay = _left_of(self.pause, self.pushed_at[-1]) if self.pushed_at else 0
        if len(self.pushed_at) < PUSHES_PER_MINUTE:
            return delay
        return max(delay, _left_of(60, self.pushed_at[0]))


def _left_of(seconds: float, since: float) -> float:
    age = time.time() - since
    return seconds - age if 0 <= age < seconds else 0


def load(folder: Path) -> SyncState:
    try:
        return msgspec.json.decode((folder / "sync.json").read_bytes(), type=SyncState)
    except (OSError, ValueError):
        return SyncState()


def save(folder: Path, state: SyncState) -> None:
    """Only the holder of the sync lock saves."""
    with suppress(OSError), Stage(folder / "tmp") as stage:
        stage.place(stage.add(msgspec.json.encode(state), hint=True), folder / "sync.json")

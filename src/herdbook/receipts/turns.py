"""Share a call's time among receipts, so that a slow one cannot starve the rest."""

from contextlib import AbstractContextManager

from herdbook.system import deadline

# What is kept back for each receipt that still waits, if there is that much.
_RESERVE_S = 3.0


def turn(later: int, most: float) -> float:
    """The seconds for one receipt, when `later` others come after it."""
    left = deadline.left()
    return min(most, max(left / (later + 1), left - later * _RESERVE_S))


def part(fraction: float) -> AbstractContextManager[None]:
    return deadline.within(deadline.left() * fraction)


def is_over() -> bool:
    """Whether the time is up. Raises `Stopped` if the call was cancelled."""
    deadline.check()
    return not deadline.left()

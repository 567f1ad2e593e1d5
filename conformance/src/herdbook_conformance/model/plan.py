"""What a round will do. It follows from the seed, and nothing here touches a process."""

import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

# Moves, with their weights.
LOCAL: Mapping[str, float] = {
    "read": 20,
    "list": 4,
    "write": 2,
    "append": 10,
    "swap": 4,
    "extend": 4,
    "correct": 3,
    "describe": 3,
    "retype": 1,
    "tag": 3,
    "untag": 2,
    "delete": 0.3,
    "hand-edit": 2,
    "break": 0.5,
    "mend": 2,
}
SYNCING: Mapping[str, float] = {"sync": 7, "settle": 3}
CONFIRMED: Mapping[str, float] = {
    "confirmed-key": 2,
    "confirmed-read": 1,
    "confirmed-append": 2,
    "confirmed-swap": 2,
    "claim": 4,
    "fenced": 3,
    "release": 2,
}
COORDINATING: Mapping[str, float] = {"key": 2, **CONFIRMED}
BY_HAND = ("hand-edit", "break", "mend")
REMOTE_FAULTS = ("down", "shut-out", "refusing", "lost-answer", "moved")
# Memories take turns at being busy, so that calls collide and yet no body grows long.
_STEPS_PER_MEMORY = 40
_BUSY_MEMORIES = 3
_FARTHEST_BACK = 12
_STEPS_PER_LEDGER = 1000


@dataclass(frozen=True)
class Seat:
    """One server process, and those that replace it."""

    name: str
    clone: int
    peer: bool = False


@dataclass(frozen=True)
class Step:
    """`luck`, from 0 to 1, picks a line or a tag, and the moment of a fault."""

    number: int
    seat: Seat
    move: str
    memory: str
    luck: float
    fault: str = ""

    def __str__(self) -> str:
        return " ".join(filter(None, (f"{self.seat.name}:", self.move, self.memory, self.fault)))


@dataclass(frozen=True)
class Plan:
    """Each seat takes its own steps in order. How seats interleave is up to the machine."""

    steps: tuple[Step, ...]
    remote: bool

    @property
    def seats(self) -> list[Seat]:
        return sorted({step.seat for step in self.steps}, key=lambda seat: seat.name)


def seats(clones: Sequence[int], *, mixed: bool = False) -> list[Seat]:
    """A seat for each item, in that clone. If `mixed`, every other one is the peer's."""
    names = ("ada", "bo", "cy", "di", "ed", "flo")
    return [Seat(names[at], clone, mixed and at % 2 == 1) for at, clone in enumerate(clones)]


def draw(
    seed: str, cast: Sequence[Seat], length: int, moves: Mapping[str, float], faults: Sequence[str]
) -> Plan:
    """Each item of `faults` goes to one step that it can harm, while there are such steps."""
    dice = random.Random(seed)
    chosen = dice.choices(list(moves), list(moves.values()), k=length)
    struck: dict[int, str] = {}
    for fault in faults:
        # Half of the kills and pauses aim at calls that use the remote, however rare those are.
        far = "sync" in moves and (fault in REMOTE_FAULTS or dice.random() < 0.5)
        fitting = [
            at for at, move in enumerate(chosen) if _can_harm(move, far) and at not in struck
        ]
        if fitting:
            struck[dice.choice(fitting)] = fault
    # Only one clone suffers the remote's faults: it takes HTTP, which doubles the cost of a sync.
    exposed = [seat for seat in cast if seat.clone == cast[0].clone]
    steps = []
    for at, move in enumerate(chosen):
        fault = struck.get(at, "")
        seat = dice.choice(exposed if fault in REMOTE_FAULTS else cast)
        steps.append(Step(at, seat, move, _target(dice, at, move), dice.random(), fault))
    return Plan(tuple(steps), remote="sync" in moves)


def _can_harm(move: str, far: bool) -> bool:
    if far:
        return move in ("sync", "confirmed-append", "confirmed-swap", "claim", "fenced")
    return move in ("write", "append", "swap", "extend", "correct", "describe", "retype", "tag")


def _target(dice: random.Random, at: int, move: str) -> str:
    """A memory's name. A ledger, which only confirmed calls change, also names its claim."""
    if move == "sync":
        return ""
    if move == "write":
        return f"new{at}"
    if move in ("key", "confirmed-key"):
        return f"{'key' if move == 'key' else 'sole'}{at // _STEPS_PER_LEDGER}x{dice.randrange(2)}"
    if move in CONFIRMED:
        return f"ledger{at // _STEPS_PER_LEDGER}{dice.choice(['brief', 'lasting'])}"
    turn = at // _STEPS_PER_MEMORY
    # Some look back, at what later syncs have made of a memory.
    back = dice.randint(0, min(turn, _FARTHEST_BACK)) if dice.random() < 0.25 else 0
    return f"page{turn - back + dice.randrange(_BUSY_MEMORIES)}"

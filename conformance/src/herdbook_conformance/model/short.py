"""The short form: one round, as the body of a case."""

from collections.abc import Mapping, Sequence

from herdbook_conformance.model.plan import draw, seats
from herdbook_conformance.model.shrinking import judged
from herdbook_conformance.world import World

# All that the workloads of version 1.0 do.
PLAIN = {"append": 2, "read": 1, "swap": 1}
PLAIN_SYNCING = {"append": 2, "read": 1, "sync": 1}


def one_round(
    world: World,
    clones: Sequence[int],
    length: int,
    moves: Mapping[str, float],
    faults: Sequence[str] = (),
    *,
    mixed: bool = False,
) -> None:
    """`clones` has an item for each process: the number of its clone."""
    judged(world, draw(str(world.seed), seats(clones, mixed=mixed), length, moves, faults))

"""Short forms of the model-based run."""

from herdbook_conformance.case import case
from herdbook_conformance.model.plan import COORDINATING, LOCAL, REMOTE_FAULTS, SYNCING
from herdbook_conformance.model.short import PLAIN, PLAIN_SYNCING, one_round
from herdbook_conformance.verdicts import Unsupported
from herdbook_conformance.world import World

_PAUSES = ("pause",) * 3
_HOSTILE = (*_PAUSES, *REMOTE_FAULTS)
_ACROSS = {**LOCAL, **SYNCING}
_CONTENDING = {**COORDINATING, "append": 2, "sync": 1}
_IN_ONE_CLONE = "LOCK-1 LOCK-10 UPDATE-1 UPDATE-3 HAND-1"
_OF_SYNC = "SYNC-3 SYNC-4 SYNC-9 RECORD-1"
_OF_COORDINATION = "KEY-4 CONFIRM-3 CONFIRM-4 CLAIM-3 CLAIM-5 CLAIM-10"


@case("concurrent/random-workload", "concurrent", "LOCK-1 LOCK-10")
def plain_in_one_clone(world: World) -> None:
    one_round(world, (0, 0), 60, PLAIN)


@case("sync/random-workload", "sync", "SYNC-3 SYNC-4 SYNC-8")
def plain_across_clones(world: World) -> None:
    one_round(world, (0, 1), 48, PLAIN_SYNCING)


@case("crash/kill-during-a-random-workload", "crash", "LOCK-7 LOCK-10")
def plain_with_kills(world: World) -> None:
    one_round(world, (0, 0), 60, PLAIN, ("kill",) * 2)


@case("model/one-clone", "concurrent", _IN_ONE_CLONE)
def one_clone(world: World) -> None:
    one_round(world, (0, 0, 0), 200, LOCAL, _PAUSES)


@case("model/clones", "sync", _OF_SYNC)
def clones(world: World) -> None:
    one_round(world, (0, 0, 1), 140, _ACROSS, _HOSTILE)


@case("model/kills", "crash", "LOCK-7 LOCK-10 SYNC-9")
def kills(world: World) -> None:
    one_round(world, (0, 0, 1), 120, _ACROSS, ("kill",) * 4)


@case("model/coordination", "coordination", _OF_COORDINATION)
def coordination(world: World) -> None:
    one_round(world, (0, 1, 1), 30, _CONTENDING, _HOSTILE)


@case("model/mixed-one-clone", "concurrent", _IN_ONE_CLONE, mixed=True)
def mixed_one_clone(world: World) -> None:
    one_round(world, (0, 0, 0), 200, LOCAL, _PAUSES, mixed=True)


@case("model/mixed-clones", "sync", _OF_SYNC, mixed=True)
def mixed_clones(world: World) -> None:
    one_round(world, (0, 0, 1, 1), 140, _ACROSS, _HOSTILE, mixed=True)


@case("model/mixed-coordination", "coordination", _OF_COORDINATION, mixed=True)
def mixed_coordination(world: World) -> None:
    if world.peer and "coordination" not in world.peer.levels:
        raise Unsupported("The peer does not claim `coordination`.")
    one_round(world, (0, 1, 1), 30, _CONTENDING, _HOSTILE, mixed=True)

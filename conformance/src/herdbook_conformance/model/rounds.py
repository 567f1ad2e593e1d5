"""Plays a plan to its end, and judges it."""

import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

from herdbook_conformance.model import person
from herdbook_conformance.model.checker import check
from herdbook_conformance.model.history import Broken
from herdbook_conformance.model.plan import Plan, Step
from herdbook_conformance.model.player import Player
from herdbook_conformance.model.stage import Stage
from herdbook_conformance.world import World

# Counts by ("move", outcome), and by ("fault", its name).
Tally = Counter[tuple[str, str]]
# A seat may be this far ahead of the slowest, so that all stay on the same few memories.
_LEAD = 40


def play(world: World, plan: Plan) -> Tally:
    """Play in repositories of its own. Raises `Broken`."""
    with ExitStack() as stack:
        stage = Stage(world, plan, stack)
        players = [stack.enter_context(closing(Player(stage, seat))) for seat in plan.seats]
        for player in players:
            player.agent.handshake()
        _take_steps(players, plan)
        stage.calm()
        _come_to_rest(stage, players, plan)
        history = [op for player in players for op in player.history]
        endings = stage.endings()
        for player in players:
            for name, words in player.recorded.items():
                endings[name].ever_recorded |= words
        check(history, endings)
        stage.check_repositories()
    tally: Tally = Counter((op.move, op.code or op.outcome) for op in history)
    return tally + Counter({("fault", name): count for name, count in stage.struck.items()})


def _take_steps(players: list[Player], plan: Plan) -> None:
    places = dict.fromkeys(players, 0)
    moved = threading.Condition()
    failed = threading.Event()

    def work(player: Player) -> None:
        try:
            for at, step in enumerate(plan.steps):
                if step.seat == player.seat and not failed.is_set():
                    with moved:
                        places[player] = at
                        moved.notify_all()
                        while at > min(places.values()) + _LEAD:
                            moved.wait()
                    player.take(step)
        except BaseException:
            failed.set()
            raise
        finally:
            with moved:
                del places[player]
                moved.notify_all()

    with ThreadPoolExecutor(len(players)) as pool:
        for job in [pool.submit(work, player) for player in players]:
            job.result()


def _come_to_rest(stage: Stage, players: list[Player], plan: Plan) -> None:
    """With no fault and no rival, every call has to succeed."""
    number = max(step.number for step in plan.steps)

    def must(player: Player, move: str, memory: str = "") -> None:
        nonlocal number
        number += 1
        player.take(Step(number, player.seat, move, memory, 0))
        if player.history[-1].outcome != "ok":
            raise Broken(
                "no progress", "a call failed with nothing in its way", player.history[-1:]
            )

    for player in players:
        # This also recovers what a killed process left.
        must(player, "write", f"last{player.seat.name}")
    for clone in stage.clones.values():
        person.mend_all(clone.path)
    if any(step.move == "claim" for step in plan.steps):
        must(players[0], "claim", "last")
    one_per_clone = list({player.seat.clone: player for player in players}.values())
    for player in one_per_clone + one_per_clone[:-1]:
        must(player, "sync")

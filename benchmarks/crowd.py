"""Simulate many clones on one remote, to find where pushes stop keeping up.

The pauses and the allowance of pushes are herdbook's own `SyncState`, on a simulated clock. `Clone`
follows the background loop of `api/runtime.py` and `sync/pacing.py`; clones.py fails if it strays
from real clones. Each clone has a machine of its own, and the host takes no time but git's.
"""

import argparse
import heapq
import itertools
import math
import random
import sys
from statistics import median
from types import SimpleNamespace
from unittest.mock import patch

from report import Report, p95

from herdbook.api.runtime import _GATHER_S
from herdbook.model.config import SyncConfig
from herdbook.sync import state as sync_state
from herdbook.sync.pacing import FRESH_S

POLL_S = SyncConfig().poll_interval_s
# Round trips over git://, measured with slow_remote.py: until the remote reads or moves its branch,
# and from then to the end. https and ssh take some more to connect.
TRIPS = {"probe": (2.5, 0.5), "fetch": (2.5, 1.5), "push": (2.5, 0.5)}
# Seconds of CPU at both ends together, measured on a small vault.
CPU_S = {"probe": 0.014, "fetch": 0.049, "push": 0.041, "replay": 0.035, "write": 0.013}
MINUTES = 10


class World:
    """A clock, the remote's branch, and the cores if all share one machine."""

    def __init__(self, seed, round_trip, cores=None):
        self.random, self.round_trip = random.Random(seed), round_trip
        self.now, self.tip, self.pushes, self.reads = 0, 0, 0, 0
        self.waits = []
        self._free_at = [0] * cores if cores else None
        self._due, self._order = [], itertools.count()

    def start(self, task, after=0):
        """A task is a generator of the seconds that it waits."""
        heapq.heappush(self._due, (self.now + after, next(self._order), task))

    def run(self, until):
        clock = SimpleNamespace(time=lambda: self.now)
        with patch.multiple(sync_state, time=clock, random=self.random):
            while self._due and not until():
                self.now, _, task = heapq.heappop(self._due)
                if (seconds := next(task, None)) is not None:
                    self.start(task, seconds)

    def work(self, seconds):
        seconds *= self.random.uniform(0.8, 1.2)
        if self._free_at is None:
            return seconds
        done = max(self.now, self._free_at[0]) + seconds
        heapq.heapreplace(self._free_at, done)
        return done - self.now

    def exchange(self, kind, onto=None):
        """Returns the tip that the remote had, and the seconds. A push onto that tip moves it."""
        start = self.now
        self.pushes += kind == "push"
        self.reads += kind != "push"
        yield self.work(CPU_S[kind] / 2)
        yield TRIPS[kind][0] * self.round_trip
        tip = self.tip
        self.tip += tip == onto
        yield TRIPS[kind][1] * self.round_trip
        yield self.work(CPU_S[kind] / 2)
        return tip, self.now - start


class Clone:
    def __init__(self, world, first_poll):
        self.world, self.state = world, sync_state.SyncState(tried_at=-math.inf)
        self.synced, self.unpushed = 0, []
        self._is_busy, self._is_asked, self._alarm = False, False, None
        self._sleep(first_poll)

    def write(self):
        yield self.world.work(CPU_S["write"])
        self.unpushed.append(self.world.now)
        if not self._is_busy and not self._is_asked:
            self._sleep(min(_GATHER_S, self._wakes_at - self.world.now))
        self._is_asked = True

    def _sleep(self, seconds):
        self._alarm, self._wakes_at = object(), self.world.now + seconds
        self.world.start(self._round(self._alarm), seconds)

    def _round(self, alarm):
        if alarm is not self._alarm:
            return
        self._is_busy, self._is_asked, state = True, False, self.state
        delay = self.unpushed and state.was_tried_within(FRESH_S) and state.push_delay()
        if not delay:
            delay = yield from self._sync()
            state.tried_at = self.world.now
        pause = min(delay or POLL_S, POLL_S) * self.world.random.uniform(1, 1.1)
        self._is_busy = False
        self._sleep(min(pause, _GATHER_S) if self._is_asked else pause)

    def _look(self):
        world, state, tip = self.world, self.state, self.synced
        if state.lost and state.was_tried_within(FRESH_S):
            tip, _ = yield from world.exchange("fetch")
        if tip == self.synced:
            tip, seconds = yield from world.exchange("probe")
            state.note_exchange(seconds)
            if tip != self.synced:
                tip, _ = yield from world.exchange("fetch")
        return tip

    def _sync(self):
        """Returns the seconds for which a push is put off."""
        world, state = self.world, self.state
        tip = yield from self._look()
        has_rivals = tip != self.synced
        while True:
            if tip != self.synced:
                yield world.work(CPU_S["replay"])
                self.synced = tip
            if not (count := len(self.unpushed)):
                return 0
            if delay := state.push_delay():
                return delay
            state.note_push()
            found, seconds = yield from world.exchange("push", onto=tip)
            state.note_exchange(seconds)
            if found == tip:
                world.waits += [world.now - written for written in self.unpushed[:count]]
                del self.unpushed[:count]
                self.synced, state.lost = tip + 1, 0
                return 0
            state.note_lost_race()
            if (state.lost == 1 or has_rivals) and (delay := state.push_delay()):
                return delay
            tip, _ = yield from world.exchange("fetch")


def burst(clones, writes, round_trip, cores, seeds=range(21)):
    """As in clones.py. Medians of the seconds until the remote has all, and of pushes a write."""

    def agent(clone):
        for _ in range(writes):
            yield from clone.write()
            yield 1

    def once(seed):
        world = World(seed, round_trip, cores)
        for _ in range(clones):
            world.start(agent(Clone(world, POLL_S)))
        world.run(until=lambda: len(world.waits) == clones * writes)
        return max(world.now, writes), world.pushes / clones / writes

    return tuple(map(median, zip(*map(once, seeds), strict=True)))


def steady(clones, round_trip, every, seed):
    """Each clone writes at random, once in `every` seconds. Returns the world at the end."""
    world, end = World(seed, round_trip), MINUTES * 60

    def agent(clone):
        while True:
            yield world.random.expovariate(1 / every)
            yield from clone.write()

    herd = [Clone(world, world.random.uniform(0, POLL_S)) for _ in range(clones)]
    for clone in herd:
        world.start(agent(clone))
    world.run(until=lambda: world.now >= end)
    # Or those that never get through would not count.
    world.waits += [end - written for clone in herd for written in clone.unpushed]
    return world


def ceiling(round_trip, every, seed):
    """The most clones, to a twentieth, with which 95% of the writes are pushed within a poll."""

    def keeps_up(clones):
        return p95(steady(clones, round_trip, every, seed).waits) <= POLL_S

    low, high = 4, 8
    while keeps_up(high):
        low, high = high, 2 * high
    while high - low > max(1, low / 20):
        middle = (low + high) // 2
        low, high = (middle, high) if keeps_up(middle) else (low, middle)
    return low


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--delays", type=int, nargs="+", default=(20, 50, 150, 300), metavar="MS")
    parser.add_argument("--every", type=float, default=60, help="seconds between a clone's writes")
    parser.add_argument("--seed", type=int, default=0)
    options, report = parser.parse_args(), Report()
    if min(options.delays) < 0 or not 1 <= options.every <= 300:
        parser.error("give no negative delay, and from 1 to 300 seconds between writes")
    for delay in options.delays:
        report.heading(f"{delay} ms away; each clone writes once in {options.every:g} s")
        most = ceiling(delay / 1000, options.every, options.seed)
        for clones in sorted({16, most}):
            world = steady(clones, delay / 1000, options.every, options.seed)
            figure = f"pushed after {median(world.waits):.1f} s, p95 {p95(world.waits):.1f}; "
            figure += (
                f"{world.pushes / MINUTES:.0f} pushes a minute, {world.tip / MINUTES:.0f} win; "
            )
            figure += f"{world.reads / MINUTES / 60:.1f} reads a second"
            report.row(f"{clones} clones{', the most' * (clones == most)}", figure)


if __name__ == "__main__":
    sys.exit(main())

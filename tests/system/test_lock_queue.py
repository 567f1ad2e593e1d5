"""Waiters get the lock in the order they came, and one that gives up is not in the way."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from herdbook import BusyError
from herdbook.system.lock import Lock
from support import until

LOCKS = Path("/proc/locks")
pytestmark = pytest.mark.skipif(not LOCKS.exists(), reason="needs Linux's list of waiters")


def at_turnstile(path):
    """How many hold the turnstile or wait for it."""
    inode = os.stat(f"{path}-next").st_ino
    rows = LOCKS.read_text().splitlines()
    return sum(f" {os.getpid()} " in row and f":{inode} " in row for row in rows)


async def test_waiters_are_served_in_order(tmp_path):
    path, served = tmp_path / "lock", []

    def wait(number):
        with Lock(path, "busy").held(30):
            served.append(number)

    with ThreadPoolExecutor(8) as pool, Lock(path, "busy").held(0):
        for number in range(8):
            pool.submit(wait, number)
            await until(lambda number=number: at_turnstile(path) > number)
    assert served == list(range(8))


async def test_a_waiter_that_gives_up_leaves_the_queue_free(tmp_path):
    path, stop = tmp_path / "lock", threading.Event()

    def wait(stop=None):
        with Lock(path, "busy").held(30, stop):
            return True

    with ThreadPoolExecutor(3) as pool, Lock(path, "busy").held(0):
        waiters = []
        for given in (None, stop, None):
            waiters.append(pool.submit(wait, given))
            await until(lambda: at_turnstile(path) >= len(waiters))
        stop.set()
        with pytest.raises(BusyError):
            waiters.pop(1).result()
    assert all(waiter.result() for waiter in waiters)
    assert at_turnstile(path) == 0

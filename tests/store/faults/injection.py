"""Run a scene in a forked child, record its calls that change the disk, and fail one of them.

Fork only from a process with one thread, which pytest's is not.
"""

import errno
import os
import pickle
import random
import signal
import sys
import tempfile
import threading
import time
import traceback
from dataclasses import dataclass, field

import anyio

from herdbook import HerdbookError
from herdbook.model import times

ERRORS = {"full": errno.ENOSPC, "read-only": errno.EROFS, "io": errno.EIO}
_PATHS = {"os.rename": 2, "os.link": 2, "os.remove": 1, "os.mkdir": 1, "os.rmdir": 1}


@dataclass
class Run:
    calls: list = field(default_factory=list)
    fired: bool = False
    killed: bool = False
    error: tuple | None = None


def forked(work):
    """What `work(report)` reported in a child process, and whether SIGKILL ended it."""
    with tempfile.TemporaryFile(buffering=0) as reports:
        if (pid := os.fork()) == 0:
            try:
                signal.alarm(120)
                work(lambda item: reports.write(pickle.dumps(item)))
                os._exit(0)
            except BaseException:
                traceback.print_exc()
                os._exit(1)
        code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        assert code in (0, -signal.SIGKILL), f"the child ended with {code}"
        size, items = reports.tell(), []
        reports.seek(0)
        while reports.tell() < size:
            items.append(pickle.load(reports))
    return items, code != 0


def aside(scene, *args):
    """Run an async function in a child, so that this process stays without threads."""
    return forked(lambda report: report(anyio.run(scene, *args)))[0][0]


def inject(scene, root, fault=None, step=None):
    """Run `scene(root)` with `fault` at call number `step`, from 0."""

    def work(report):
        _repeatable(scene.__name__ + str(len(list(root.glob("vault/.git/herdbook/tmp/*")))))
        count, turn = -1, threading.Lock()

        def on_call(name, *paths):
            nonlocal count
            # Flushes come from several threads.
            with turn:
                count += 1
                report(("call", (name, *paths)))
                if count == step:
                    report(("fired", True))
                if fault and count >= step:
                    _fail(fault, name, first=count == step)

        _watch(on_call)
        try:
            anyio.run(scene, root)
        except HerdbookError as error:
            report(("error", (error.code, error.message)))

    items, killed = forked(work)
    facts = {key: value for key, value in items if key != "call"}
    return Run([value for key, value in items if key == "call"], killed=killed, **facts)


def _fail(fault, name, first):
    if fault == "kill":
        os.kill(os.getpid(), signal.SIGKILL)
    # An I/O error passes. The others stay, though a full disk still lets files be removed.
    stays = fault == "read-only" or (fault == "full" and name not in ("remove", "rmdir"))
    if name != "spawn" and (first or stays):
        raise OSError(ERRORS[fault], os.strerror(ERRORS[fault]))


def _repeatable(seed):
    """Ids and clocks decide hashes, and so which folders are made. Step N must stay step N."""
    random._urandom = os.urandom = random.Random(seed).randbytes
    time.time = lambda: 2_000_000_000.0
    times.now = lambda: "2033-05-18T03:33:20Z"


def _watch(on_call):
    opened, real_open, real_fsync = {}, os.open, os.fsync

    def remember(path, *args, **options):
        descriptor = real_open(path, *args, **options)
        opened[descriptor] = os.fspath(path)
        return descriptor

    def fsync(descriptor):
        on_call("fsync", opened[descriptor])
        real_fsync(descriptor)

    def audit(event, args):
        if event in _PATHS:
            on_call(event.removeprefix("os."), *map(os.fspath, args[: _PATHS[event]]))
        elif event == "subprocess.Popen":
            on_call("spawn")
        elif event == "open" and args[2] & os.O_CREAT:
            # Opening a descriptor comes between a file's creation and its content.
            path = opened.get(args[0]) if isinstance(args[0], int) else os.fspath(args[0])
            if path and (not isinstance(args[0], int) or _is_same(args[0], path)):
                on_call("write", path)

    os.open, os.fsync = remember, fsync
    sys.dont_write_bytecode = True
    sys.addaudithook(audit)


def _is_same(descriptor, path):
    return os.path.exists(path) and os.path.samestat(os.fstat(descriptor), os.stat(path))

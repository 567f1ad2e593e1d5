"""Child processes. Each is in a job, which Windows ends with all its members when we let go."""

import ctypes
import errno
import os
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from ctypes import c_int64, c_size_t, c_uint32, c_uint64
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import IO

assert sys.platform == "win32"

from herdbook.system.windows.kernel import dll, failure, nt

SHELL = "sh"

_SUSPENDED = 0x4
_KILL_ON_CLOSE = 0x2000
_ACCOUNTS, _LIMITS = 8, 9
_MAY_WAIT, _MAY_ASSIGN_AND_RESUME = 0x10_0000, 0x100 | 0x1 | 0x800
_STILL_RUNNING, _DENIED = 0x102, 5
# For the members of an ended job to go, and with them their ends of the pipes.
_LAST_WORDS_S = 2.0


class _BasicLimits(ctypes.Structure):
    _fields_ = (
        *(("times", c_int64 * 2), ("flags", c_uint32), ("working_set", c_size_t * 2)),
        *(("processes", c_uint32), ("affinity", c_size_t), ("classes", c_uint32 * 2)),
    )


class _Limits(ctypes.Structure):
    _fields_ = (("basic", _BasicLimits), ("io", c_uint64 * 6), ("memory", c_size_t * 4))


def which(name: str, path: str | None = None) -> str | None:
    """Windows would look in the working directory first, where a clone may have put a git.exe.

    A batch file does not count, as its arguments would be read as commands.
    """
    if name == SHELL and (git := which("git", path)):
        # Git for Windows puts only its `cmd` folder on PATH.
        shells = (top / "bin/sh.exe" for top in Path(git).parents[1:3])
        if shell := next(filter(Path.is_file, shells), None):
            return str(shell)
    file = name if name.lower().endswith((".exe", ".com")) else f"{name}.exe"
    listed = (os.environ.get("PATH", "") if path is None else path).split(os.pathsep)
    places = (Path(folder.strip('"'), file) for folder in listed)
    return next((str(p) for p in places if p.is_absolute() and os.path.isfile(p)), None)


def command_line(argv: Sequence[str | os.PathLike[str]], path: str | None = None) -> str:
    name, *words = [os.fspath(word) for word in argv]
    program = name if os.path.dirname(name) else which(name, path)
    if program is None:
        missing = "the sh of Git for Windows" if name == SHELL else name
        raise FileNotFoundError(errno.ENOENT, f"{missing} was not found", name)
    if name != SHELL:
        return subprocess.list2cmdline([program, *words])
    # That shell splits its line by rules of its own, and expands what is not in quotes.
    escaped = (word.replace("\\", "\\\\").replace('"', '\\"') for word in words)
    return " ".join(f'"{word}"' for word in (program, *escaped))


def run(
    argv: Sequence[str | os.PathLike[str]],
    cwd: str | os.PathLike[str],
    env: Mapping[str, str] | None,
    input: bytes | None,
    next_wait: Callable[[int], float],
    heard: Callable[[bytearray], None],
) -> tuple[int, bytearray, bytearray]:
    """`next_wait` is given the job, and raises to give it up. `heard` is given standard error."""
    if env is not None:  # Without it a program has neither sockets nor random numbers.
        env = {"SYSTEMROOT": os.environ.get("SYSTEMROOT", ""), **env}
    stdout, stderr = bytearray(), bytearray()
    # Pipes cannot be selected on, so each has a thread. None is the exit.
    news: SimpleQueue[tuple[bytearray, bytes] | None] = SimpleQueue()
    with _job() as job:
        child = subprocess.Popen(
            command_line(argv, env.get("PATH") if env else None),
            cwd=cwd,
            env=env,
            stdin=subprocess.DEVNULL if input is None else subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            bufsize=0,
            # Until it is in the job. Its own hidden console keeps it from asking, and from Ctrl-C.
            creationflags=_SUSPENDED | subprocess.CREATE_NO_WINDOW,
        )

        def wait() -> None:
            child.wait()
            news.put(None)

        def read(pipe: IO[bytes], into: bytearray) -> None:
            with suppress(OSError), pipe:
                while piece := pipe.read(1 << 16):
                    news.put((into, piece))

        try:
            readers = [_thread(read, child.stdout, stdout), _thread(read, child.stderr, stderr)]
            if child.stdin:
                _thread(_feed, child.stdin, input)
            _thread(wait)
            _start_in(job, child.pid)
            while True:
                with suppress(Empty):
                    if (item := news.get(timeout=next_wait(job))) is None:
                        break
                    item[0].extend(item[1])
                    if item[0] is stderr:
                        heard(stderr)
        finally:
            dll.TerminateJobObject(job, 1)
            child.kill()
            child.wait()
    for reader in readers:
        reader.join(_LAST_WORDS_S)
    while not news.empty():
        if item := news.get():
            item[0].extend(item[1])
    return child.returncode, stdout, stderr


def bytes_moved(job: int) -> int:
    """All that the job's members have read and written."""
    accounts = (c_uint64 * 12)()
    dll.QueryInformationJobObject(job, _ACCOUNTS, accounts, ctypes.sizeof(accounts), None)
    return int(accounts[9] + accounts[10])


def is_running(pid: int) -> bool:
    """`os.kill` with signal 0 would send Ctrl-C."""
    if not (process := dll.OpenProcess(_MAY_WAIT, False, pid)):
        return ctypes.get_last_error() == _DENIED
    try:
        return bool(dll.WaitForSingleObject(process, 0) == _STILL_RUNNING)
    finally:
        dll.CloseHandle(process)


@contextmanager
def _job() -> Iterator[int]:
    """No child inherits the handle, so it closes when we die, however that happens."""
    if not (job := dll.CreateJobObjectW(None, None)):
        raise failure()
    try:
        limits = _Limits(_BasicLimits(flags=_KILL_ON_CLOSE))
        size = ctypes.sizeof(limits)
        if not dll.SetInformationJobObject(job, _LIMITS, ctypes.byref(limits), size):
            raise failure()
        yield job
    finally:
        dll.CloseHandle(job)


def _start_in(job: int, pid: int) -> None:
    if not (process := dll.OpenProcess(_MAY_ASSIGN_AND_RESUME, False, pid)):
        raise failure()
    try:
        if not dll.AssignProcessToJobObject(job, process):
            raise failure()
        # `subprocess` has closed the handle of the thread, which `ResumeThread` would need.
        if nt.NtResumeProcess(process):
            raise OSError(errno.ECHILD, "the program could not be started")
    finally:
        dll.CloseHandle(process)


def _feed(pipe: IO[bytes], data: bytes) -> None:
    rest = memoryview(data)
    with suppress(OSError), pipe:
        while rest:
            rest = rest[pipe.write(rest[: 1 << 16]) :]


def _thread(work: Callable[..., None], *args: object) -> threading.Thread:
    thread = threading.Thread(target=work, args=args, name="herdbook-child", daemon=True)
    thread.start()
    return thread

"""A server whose child processes, standard error and terminal the suite can see."""

import os
import shlex
import shutil
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from herdbook_conformance.client import Agent
from herdbook_conformance.repo import Repo
from herdbook_conformance.world import World

# The server leads a session of its own, so it can take a terminal as if a person had started it.
_ON_TERMINAL = """
import fcntl, os, sys, termios
fcntl.ioctl(os.open(sys.argv[1], os.O_RDWR), termios.TIOCSCTTY, 0)
os.execvp(sys.argv[2], sys.argv[2:])
"""


class Watch:
    """Its `git` notes each command line and open file, and then runs the real one."""

    def __init__(self, world: World) -> None:
        self._world = world
        self._folder = world.folder("watch")
        self._path = world.candidate.env.get("PATH") or world.env.get("PATH", os.defpath)
        git = shlex.quote(shutil.which("git", path=self._path) or "git")
        self.program(
            "git",
            f"printf '%s\\n' \"git $*\" >> {self.log('commands')}\n"
            f"(ls -l /proc/$$/fd >> {self.log('descriptors')} 2>&1)\n"
            f'exec {git} "$@"',
        )

    def log(self, name: str) -> str:
        """A file for a script to write to, quoted for the shell."""
        return shlex.quote(str(self._folder / f"{name}.log"))

    def read(self, name: str) -> str:
        path = self._folder / f"{name}.log"
        return path.read_text(errors="replace") if path.exists() else ""

    def program(self, name: str, script: str) -> Path:
        """Put a shell script first on the server's PATH."""
        path = self._folder / name
        path.write_text(f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)
        return path

    def start(
        self,
        vault: Repo,
        env: Mapping[str, object] | None = None,
        *,
        cwd: Path | None = None,
        terminal: str | None = None,
    ) -> Agent:
        variables = {"PATH": f"{self._folder}{os.pathsep}{self._path}", **(env or {})}
        prefix = [
            *([sys.executable, "-c", _ON_TERMINAL, terminal] if terminal else []),
            *("sh", "-c", f'exec "$@" 2>> {self.log("errors")}', "sh"),
            *("env", *(f"{key}={value}" for key, value in variables.items())),
        ]
        return self._world.start(vault, cwd=cwd, prefix=prefix)


def command_lines(agent: Agent) -> list[str]:
    """Those of the server's descendants just now. There are none where there is no /proc."""
    found, waiting = [], [str(agent.process.pid)]
    while waiting:
        process = Path("/proc", waiting.pop())
        with suppress(OSError):
            line = (process / "cmdline").read_bytes().replace(b"\0", b" ")
            found.append(line.decode(errors="replace"))
            for thread in process.glob("task/*/children"):
                waiting += thread.read_text().split()
    return found[1:]

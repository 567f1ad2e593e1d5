"""A small MCP client over stdio, which trusts its server with nothing."""

import itertools
import json
import os
import select
import signal
import subprocess
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

from herdbook_conformance.verdicts import Failure, ServerGone

Json = dict[str, Any]

REVISION = "2025-11-25"
DEADLINE_S = 60.0
_LONGEST_LINE = 32 * 1024 * 1024
_MOST_UNASKED = 10_000


class _MissingField(Failure, KeyError):
    __str__ = Exception.__str__


class _Object(dict[str, Any]):
    """A field that a case needs and the server left out is the server's fault, not the suite's."""

    def __missing__(self, key: str) -> NoReturn:
        raise _MissingField(f"The answer has no `{key}`: {json.dumps(self):.300}")


@dataclass(frozen=True)
class Reply:
    """A tool's answer. `raw` is the whole JSON-RPC message."""

    raw: Json

    @property
    def data(self) -> Json:
        content = (self.raw.get("result") or {}).get("structuredContent")
        return content if isinstance(content, dict) else _Object()

    @property
    def ok(self) -> bool:
        return "result" in self.raw and not self.raw["result"].get("isError")

    @property
    def error(self) -> Json:
        found = self.data.get("error")
        return found if isinstance(found, dict) else _Object()

    @property
    def code(self) -> str | None:
        return self.error.get("code")


def _background(work: Callable[[], None]) -> threading.Thread:
    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    return thread


class Agent:
    """One server process and its connection. Any thread may call it."""

    def __init__(
        self,
        name: str,
        argv: list[str],
        env: dict[str, str],
        cwd: Path,
        log: list[str],
        deadline_s: float = DEADLINE_S,
    ) -> None:
        self.name = name
        self.info: Json = {}
        self._log = log
        self._ids = itertools.count(1)
        self._waiting: dict[object, Future[Json]] = {}
        self._guard = threading.Lock()
        self._gone: str | None = None
        self.hung = False
        self._deadline_s = deadline_s
        self._writing = threading.Lock()
        self._writing_since: float | None = None
        self._unasked = 0
        self._last_words = b""
        self._killed = threading.Event()
        self.process = subprocess.Popen(
            argv,
            cwd=cwd,
            env=env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )
        self._drainer = _background(self._drain_errors)
        self._listener = _background(self._listen)
        _background(self._watch)

    @property
    def alive(self) -> bool:
        return self._gone is None and self.process.poll() is None

    def handshake(self) -> None:
        hello = {"name": self.name, "version": "1"}
        params = {"protocolVersion": REVISION, "capabilities": {}, "clientInfo": hello}
        answer = self.request("initialize", params)
        if "result" not in answer:
            raise Failure(f"initialize failed: {json.dumps(answer):.400}")
        self.info = answer["result"]
        self.send_line(b'{"jsonrpc":"2.0","method":"notifications/initialized"}')

    def request(self, method: str, params: Json | None = None) -> Json:
        return self._await(self._post(method, params or {}))

    def begin(self, tool: str, /, **arguments: Any) -> Future[Json]:
        """Send a call without waiting. `finish` gives its reply."""
        self._log.append(f"{self.name}: {tool} {json.dumps(arguments):.200}")
        return self._post("tools/call", {"name": tool, "arguments": arguments})

    def finish(self, pending: Future[Json]) -> Reply:
        reply = Reply(self._await(pending))
        self._log.append(f"{self.name}: -> {'ok' if reply.ok else reply.code or 'no error code'}")
        return reply

    def call(self, tool: str, /, **arguments: Any) -> Reply:
        return self.finish(self.begin(tool, **arguments))

    def ok(self, tool: str, /, **arguments: Any) -> Json:
        """The structured result of a call that has to succeed."""
        reply = self.call(tool, **arguments)
        if not reply.ok:
            raise Failure(f"{tool} failed: {json.dumps(reply.error or reply.raw):.400}")
        return reply.data

    def refused(self, codes: str, tool: str, /, **arguments: Any) -> Json:
        """The error of a call that has to fail with one of `codes`, given with spaces between."""
        reply = self.call(tool, **arguments)
        if reply.ok or reply.code not in codes.split():
            found = "success" if reply.ok else json.dumps(reply.error or reply.raw)
            raise Failure(f"{tool}: expected the error {codes}, found {found:.400}")
        return reply.error

    def reply_to(self, id: object) -> Future[Json]:
        """For a request that the caller sends with `send_line`. `finish` gives its reply."""
        with self._guard:
            if self._gone:
                raise ServerGone(f"The server is gone: {self._gone}")
            return self._waiting.setdefault(id, Future())

    def send_line(self, line: bytes) -> None:
        assert self.process.stdin
        with self._writing:
            self._writing_since = time.monotonic()
            with suppress(OSError, ValueError):  # The listener reports a server that has gone.
                # In pieces that never block: a child may keep the pipe open after a kill.
                left, room = memoryview(line + b"\n"), select.poll()
                room.register(self.process.stdin, select.POLLOUT)
                while left and not self._gone:
                    if room.poll(250):
                        left = left[
                            os.write(self.process.stdin.fileno(), left[: select.PIPE_BUF]) :
                        ]
            self._writing_since = None

    def close_input(self) -> None:
        assert self.process.stdin
        with suppress(OSError):
            self.process.stdin.close()

    def kill(self, why: str = "it was killed") -> None:
        # Only once: afterwards the group's number may be someone else's.
        if not self._killed.is_set():
            self._gone = self._gone or why
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self._killed.set()
        with suppress(subprocess.TimeoutExpired):  # A tracer can hold a dead process back.
            self.process.wait(5)
        self._fail(why)
        self.close_input()

    def _post(self, method: str, params: Json) -> Future[Json]:
        pending: Future[Json] = Future()
        with self._guard:
            if self._gone:
                raise ServerGone(f"The server is gone: {self._gone}")
            id = next(self._ids)
            self._waiting[id] = pending
            self._unasked = 0
        message = {"jsonrpc": "2.0", "id": id, "method": method, "params": params}
        self.send_line(json.dumps(message).encode())
        return pending

    def _await(self, pending: Future[Json]) -> Json:
        try:
            return pending.result(self._deadline_s)
        except TimeoutError:
            self._give_up("gave no answer")
            return pending.result(1)

    def _give_up(self, what: str) -> None:
        self.hung = True
        self.kill(f"it {what} within {self._deadline_s:g} s")

    def _listen(self) -> None:
        assert self.process.stdout
        with self.process.stdout as output:
            while line := output.readline(_LONGEST_LINE):
                if complaint := self._receive(line):
                    self.kill(complaint)
                    return
        self._drainer.join(0.5)
        self._ended("closed its output")

    def _receive(self, line: bytes) -> str | None:
        if len(line) == _LONGEST_LINE:
            return f"it flooded its output with a line of over {_LONGEST_LINE >> 20} MiB"
        try:
            message = json.loads(line, object_hook=_Object)
            if message["jsonrpc"] != "2.0" or not isinstance(message.get("result", {}), dict):
                raise ValueError
            with self._guard:
                is_reply = "method" not in message
                pending = self._waiting.pop(message.get("id"), None) if is_reply else None
                self._unasked += pending is None
        except (ValueError, KeyError, TypeError, RecursionError):
            return f"it printed a line that is not JSON-RPC: {line[:120]!r}"
        if pending:
            pending.set_result(message)
        if self._unasked > _MOST_UNASKED:
            return f"it flooded its output with over {_MOST_UNASKED} messages that answer nothing"
        return None

    def _drain_errors(self) -> None:
        assert self.process.stderr
        with self.process.stderr as errors:
            while chunk := os.read(errors.fileno(), 65536):
                self._last_words = (self._last_words + chunk)[-400:]

    def _watch(self) -> None:
        """Notice what the pipes do not: input left unread, or a child that holds them open."""
        while not self._killed.wait(0.25):
            since = self._writing_since
            if since is not None and time.monotonic() - since > self._deadline_s:
                self._give_up("did not read its input")
            elif self.process.poll() is not None:
                self._listener.join(2)
                self._ended(f"exited with status {self.process.returncode}")
                return

    def _ended(self, how: str) -> None:
        words = self._last_words.decode(errors="replace").strip()
        self._fail(f"it {how}" + (f". Its last words: {words!r}" if words else ""))

    def _fail(self, why: str) -> None:
        with self._guard:
            self._gone = self._gone or why
            waiting, self._waiting = self._waiting, {}
        for pending in waiting.values():
            pending.set_exception(ServerGone(f"The server is gone: {self._gone}"))

"""The suite's own git host: smart HTTP on loopback, which can act at each moment of a sync."""

import base64
import gzip
import socket
import subprocess
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Literal

from herdbook_conformance.repo import Repo
from herdbook_conformance.verdicts import Inconclusive
from herdbook_conformance.world import World

# A push first asks for the refs, which is `push-begins`, and then sends its commits.
Moment = Literal["fetch", "push-begins", "push-arrives", "push-taken"]
Trouble = Literal["auth", "offline"]


class HangUp(Exception):
    """Raised by an action, to drop the connection without an answer."""


class Refusal(Exception):
    """Raised by an action, to answer with an HTTP status of its own."""

    def __init__(self, status: int, location: str | None = None) -> None:
        self.status = status
        self.headers = {"Location": location} if location else {}
        if status == 401:
            self.headers["WWW-Authenticate"] = 'Basic realm="vault"'


@dataclass
class Host:
    """In `trouble`, it refuses everyone's credentials, or hangs up on everyone.

    With a `token`, it serves only those who give it. `always` acts at every moment. `heard` has
    the address and the headers of each request, with any password decoded.
    """

    url: str = ""
    trouble: Trouble | None = None
    token: str | None = None
    always: Callable[[Moment], object] | None = None
    heard: list[str] = field(default_factory=list)
    pushes: int = 0
    actions: list[tuple[Moment, Callable[[], object]]] = field(default_factory=list)
    errors: list[Exception] = field(default_factory=list)

    def at(self, moment: Moment, action: Callable[[], object]) -> None:
        """Do something once, while the client waits. Actions take their turns in order."""
        self.actions.append((moment, action))

    def reach(self, moment: Moment) -> None:
        try:
            if always := self.always:
                always(moment)
            if self.actions and self.actions[0][0] == moment:
                self.actions.pop(0)[1]()
        except (HangUp, Refusal):
            raise
        except Exception as error:
            self.errors.append(error)

    def admit(self, request: str, authorization: str) -> None:
        with suppress(ValueError):
            request += base64.b64decode(authorization.removeprefix("Basic ")).decode()
        self.heard.append(request)
        if self.trouble == "offline":
            raise HangUp
        if self.trouble or (self.token and self.token not in request):
            raise Refusal(401)


def hang_up() -> None:
    raise HangUp


class _Handler(BaseHTTPRequestHandler):
    host: Host
    remote: Repo
    env: dict[str, str]

    def do_GET(self) -> None:
        self._serve(None)

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.headers.get("Transfer-Encoding") == "chunked":
            while size := int(self.rfile.readline(), 16):
                body += self.rfile.read(size + 2)[:-2]
            self.rfile.readline()
        self._serve(gzip.decompress(body) if self.headers.get("Content-Encoding") else body)

    def _serve(self, body: bytes | None) -> None:
        with suppress(HangUp, ConnectionError):
            try:
                request = f"{self.path}\n{self.headers}"
                self.host.admit(request, self.headers.get("Authorization", ""))
                kind, answer = self._answer(body)
                status, headers = 200, {"Content-Type": kind}
            except Refusal as refusal:
                status, headers, answer = refusal.status, refusal.headers, b""
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.send_header("Content-Length", str(len(answer)))
            self.end_headers()
            self.wfile.write(answer)

    def _answer(self, body: bytes | None) -> tuple[str, bytes]:
        push = self.path.endswith("receive-pack")
        service = "receive-pack" if push else "upload-pack"
        if body is None:
            self.host.reach("push-begins" if push else "fetch")
            title = f"# service=git-{service}\n".encode()
            refs = self._git(service, b"", "--advertise-refs")
            listing = b"%04x%b0000%b" % (len(title) + 4, title, refs)
            return f"application/x-git-{service}-advertisement", listing
        # Before a large push, git probes with an empty one.
        sends = push and body != b"0000"
        if sends:
            self.host.pushes += 1
            self.host.reach("push-arrives")
        answer = self._git(service, body)
        if sends:
            self.host.reach("push-taken")
        return f"application/x-git-{service}-result", answer

    def _git(self, service: str, body: bytes, *options: str) -> bytes:
        argv = ["git", service, "--stateless-rpc", *options, str(self.remote.path)]
        return subprocess.run(
            argv, input=body, env=self.env, capture_output=True, timeout=60
        ).stdout

    def log_message(self, format: str, *args: Any) -> None:
        """The report is the only output."""


@contextmanager
def serving(world: World, remote: Repo) -> Iterator[Host]:
    """A host that has `remote` at its `url`."""
    host = Host()
    handler = type("Handler", (_Handler,), {"host": host, "remote": remote, "env": world.env})
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        host.url = f"http://127.0.0.1:{server.server_port}/vault.git"
        try:
            yield host
        finally:
            server.shutdown()
    if host.errors:
        raise host.errors[0]
    if host.actions:
        raise Inconclusive(f"the sync never came to the moment {host.actions[0][0]}")


@contextmanager
def aimed(clone: Repo, address: str) -> Iterator[None]:
    """Give `origin` another address for a while."""
    before = clone.git("config", "remote.origin.url")
    clone.git("config", "http.proxy", "")
    clone.git("remote", "set-url", "origin", address)
    try:
        yield
    finally:
        clone.git("remote", "set-url", "origin", before)


@contextmanager
def hosting(world: World, remote: Repo, clone: Repo) -> Iterator[Host]:
    """Let one clone reach `remote` through a host. Others go on using its path."""
    with serving(world, remote) as host, aimed(clone, host.url):
        yield host


@contextmanager
def closed_port() -> Iterator[int]:
    """A port on loopback that nobody listens on, and nobody else can take."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield reserved.getsockname()[1]

"""How a server was asked to run. A fault in its socket or token shows before the SDK is loaded."""

import ipaddress
import os
import re
import secrets
import socket
from dataclasses import dataclass, field

from herdbook import web
from herdbook.local import switch
from herdbook.model.errors import InvalidError
from herdbook.system.bare import looks_like_path

PATH = "/mcp"

_VARIABLE = "HERDBOOK_HTTP_TOKEN"
_TOKEN = re.compile(r"[!-~]{16,}")


@dataclass(frozen=True, slots=True, kw_only=True)
class Options:
    vault: str | None = None
    project: str | None = None
    author: str | None = None
    sync: bool = True
    read_only: bool = False

    def is_off(self) -> bool:
        """Asked at each request, so that switching off holds for a running server too."""
        named = self.project or "."
        folder = named if looks_like_path(named) else "."
        try:
            return switch.is_off(os.path.abspath(os.path.expanduser(folder)))
        except FileNotFoundError:  # The working directory was removed.
            return False


@dataclass(frozen=True, slots=True)
class Listener:
    """`host` is the socket's address as the user wrote it, ready for a URL."""

    socket: socket.socket
    host: str
    token: str = field(repr=False)
    token_is_new: bool

    @property
    def address(self) -> ipaddress.IPv4Address | ipaddress.IPv6Address:
        return ipaddress.ip_address(self.socket.getsockname()[0])

    def announcement(self) -> str:
        lines = [f"Serving http://{self.host}:{self.socket.getsockname()[1]}{PATH}"]
        if self.token_is_new:
            lines.append(f"Authorization: Bearer {self.token}")
        if not self.address.is_loopback:
            lines.append("Other machines can connect, and nothing is encrypted. Put TLS in front.")
        return "\n".join(lines)


def listen(host: str, port: int) -> Listener:
    # Taken out, so that git and the commands of receipts do not inherit it.
    given = os.environ.pop(_VARIABLE, "").strip()
    if given and not _TOKEN.fullmatch(given):
        raise InvalidError(
            f"{_VARIABLE} needs 16 or more ASCII characters, without spaces. "
            "Change it, or unset it to get a random token."
        )
    host = host.strip().strip("[]")
    if not host:  # A socket would take that for every interface.
        raise InvalidError("--host is empty. Give an address, or leave it out for 127.0.0.1.")
    bound = web.bind(host, port, "--host or --port")
    in_url = f"[{host}]" if ":" in host else host
    return Listener(bound, in_url, given or secrets.token_urlsafe(32), not given)

"""How git signs in unattended: tokens for when its own credentials fail, and ssh in batch mode."""

import ipaddress
import os
import shlex
import threading
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from herdbook.local import settings
from herdbook.model.errors import AuthError, InvalidError
from herdbook.system.process import run

_GITHUB = "github.com"
_GH_TIMEOUT = 5
_GH_VARIABLES = ("GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN")

_SECRET_VARIABLE = "HERDBOOK_GIT_PASSWORD"
# printf is built into the shell, so the token is in no process's arguments.
_HELPER = (
    '!f() { test "$1" != get || '
    f"printf 'username=x-access-token\\npassword=%s\\n' \"${_SECRET_VARIABLE}\"; }}; f"
)


@dataclass(frozen=True)
class Token:
    """A secret, and the one `scheme://host[:port]` that may see it."""

    site: str
    secret: str = field(repr=False)

    def git_options(self) -> list[str]:
        # Git matches the site itself, so no redirect or URL rewrite carries the token elsewhere.
        # The blank entry turns off the user's helpers, which would store it.
        return ["-c", "credential.helper=", "-c", f"credential.{self.site}.helper={_HELPER}"]

    def environment(self) -> dict[str, str]:
        return {_SECRET_VARIABLE: self.secret}


def tokens(url: str, *, deadline: float, stop: threading.Event | None = None) -> Iterator[Token]:
    """The tokens that may be sent to `url`, best first, each looked up only when it is needed."""
    try:
        parts = urlsplit(url)
    except ValueError:
        return
    host, address = parts.hostname, parts.netloc.rpartition("@")[2].lower()
    if not host or not (parts.scheme == "https" or (parts.scheme == "http" and _is_loopback(host))):
        return
    seen = set()
    for found in _secrets(host, address, deadline, stop):
        secret = (found or "").strip()
        # A line break would end the helper's answer and start another field.
        if secret and secret.isprintable() and secret not in seen:
            seen.add(secret)
            yield Token(f"{parts.scheme}://{address}", secret)


def _secrets(
    host: str, address: str, deadline: float, stop: threading.Event | None
) -> Iterator[str | None]:
    yield _ask_gh(address, min(_GH_TIMEOUT, deadline - time.monotonic()), stop)
    from_environment = [os.environ.get(f"{tool}_GITHUB_TOKEN") for tool in ("HERDBOOK", "ELEFANTE")]
    try:
        saved = settings.load()
    except InvalidError as error:
        if host == _GITHUB:
            yield from from_environment
        raise AuthError(f"{host} needs credentials, and {error.message}") from None
    is_token_host = saved.token_host.lower() in (host, address)
    # `token_host` describes the token beside it. Only without one can it mean the environment's.
    if (host == _GITHUB) if saved.token else is_token_host:
        yield from from_environment
    if is_token_host:
        yield saved.token


def _ask_gh(host: str, timeout: float, stop: threading.Event | None) -> str | None:
    env = dict(os.environ)
    if host not in (_GITHUB, env.get("GH_HOST", "").lower()):
        # gh would hand these out for whichever host it is asked about.
        for name in _GH_VARIABLES:
            env.pop(name, None)
    try:
        done = run(
            ["gh", "auth", "token", "--hostname", host],
            cwd="/",
            env=env,
            timeout=timeout,
            stop=stop,
        )
    except OSError:  # Not installed, or stuck on a locked keyring.
        return None
    return done.stdout.decode(errors="replace") if done.returncode == 0 else None


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def ssh_environment(config: Mapping[str, str]) -> dict[str, str]:
    """Variables that put the user's own ssh command into batch mode."""
    command = (
        os.environ.get("GIT_SSH_COMMAND")
        or config.get("core.sshcommand")
        or shlex.quote(os.environ.get("GIT_SSH") or "ssh")
    )
    try:
        program = os.path.basename(shlex.split(command)[0]).removesuffix(".exe")
    except (ValueError, IndexError):
        return {}
    variant = os.environ.get("GIT_SSH_VARIANT") or config.get("ssh.variant", "auto")
    # Other programs may refuse the option. Having no terminal, they cannot ask either.
    is_openssh = (program if variant == "auto" else variant) == "ssh"
    # A shared connection is used if there is one, but one that we started would outlive us.
    options = "-o BatchMode=yes -o ControlMaster=no"
    return {"GIT_SSH_COMMAND": f"{command} {options}"} if is_openssh else {}

"""A project's name, from any address of its repository. PROTOCOL.md has the rules."""

import hashlib
import os
import re
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from herdbook.model.memory import MAX_PROFILE
from herdbook.system.bare import has_drive, slashed

_URL = re.compile(r"(?P<scheme>[a-z][a-z0-9+.-]*)://(?P<host>[^/]*)(?P<path>[^?#]*)", re.IGNORECASE)
_SCP = re.compile(r"(?P<host>(?:[^/]*@)?(?:\[[^\]]*\]|[^/:]+)):(?P<path>.*)")
_CODECOMMIT = re.compile(r"codecommit:(?::(?P<region>[^:/]+):)?//(?:[^@/]*@)?(?P<name>[^/]+)")
_AZURE = re.compile(r"(?:(.+)/)?_(?:git|ssh)/(?:_optimized/|_full/)?([^/]+)")
# What a server puts before a repository's path by one protocol, and not by the other.
_WEB_PREFIX = re.compile(
    r"(?:(?:bitbucket|stash|git|code)/)?scm/(?=[^/]+/[^/]+$)"
    r"|(?:(?:gerrit|r)/(?:[ap]/)?|(?:a|git|gitea|gitlab)/)(?=[^/]+/)"
)
_GERRIT_PREFIX = re.compile(r"(?:(?:gerrit|r)/)?(?:[ap]/)?")
_FOLDER_PREFIX = re.compile(r"(?:home|Users)/[^/]+/|(?:srv|var/lib|var|opt|mnt)/(?:git/)?")


class Address(NamedTuple):
    """A local path has no `host` and no `scheme`."""

    scheme: str
    host: str
    segments: tuple[str, ...]
    is_absolute: bool
    user: str

    @property
    def short_name(self) -> str | None:
        """The name by protocol 1.0, under which older programs still write."""
        return _named(self.host, self.segments[-2:]) if self.segments else None


def parse(url: str, base: Path) -> Address:
    """A relative path starts at `base`."""
    if match := _URL.search(url):
        scheme, host, path = match["scheme"].lower(), match["host"], unquote(match["path"])
    elif not has_drive(url) and (match := _SCP.fullmatch(url)):
        scheme, host, path = "ssh", match["host"], match["path"]
    else:
        scheme, host, path = "", "", slashed(os.path.normpath(base / os.path.expanduser(url)))
    parts = path.rstrip("/").removesuffix(".git").split("/")
    user, _, host = host.rpartition("@")
    host = re.sub(r":\d*$", "", host)
    segments = tuple(part for part in parts if part not in ("", ".", "~"))
    return Address(scheme if host else "", host, segments, path.startswith("/"), user)


def may_be_shorthand(url: str) -> bool:
    """Whether it looks like `work:api`, which `insteadOf` may complete."""
    return bool(re.match(r"[\w-]+:(?!//)", url))


def identify(url: str, base: Path) -> tuple[str, str] | None:
    """The project's name, and where the repository is, which holds no user or password."""
    if match := _CODECOMMIT.fullmatch(url):
        return f"codecommit/{match['name']}", match["region"] or "codecommit"
    address = parse(url, base)
    if not address.segments:
        return None
    if not address.host:
        # Machines mount one folder at different places, so only the end of a path names it.
        return _named("", address.segments[-2:]), os.path.realpath("/" + "/".join(address.segments))
    host = _real_host(address.host) if "ssh" in address.scheme else address.host
    host = host.replace("-review.googlesource.com", ".googlesource.com")
    path = _path(address, host.lower(), "/".join(address.segments))
    name = _named(host, tuple(path.split("/")))
    if len(name) > MAX_PROFILE:
        digest = hashlib.sha256(name.lower().encode()).hexdigest()[:12]
        name = f"{digest}/{name[13 - MAX_PROFILE :].lstrip('/')}"
    return name, host.lower()


def _named(host: str, segments: tuple[str, ...]) -> str:
    # The host stands in for a missing owner, so that no project is called `global` or `all`.
    return "/".join(segments if len(segments) > 1 else (host or "local", *segments))


def _path(address: Address, host: str, path: str) -> str:
    """Without what differs between the addresses of one repository."""
    if "gitlab" in host and not path.startswith("gitlab/"):
        return path  # A group may have any name.
    if match := re.fullmatch(r"v1/repos/([^/]+)", path):
        return f"codecommit/{match[1]}"
    if match := re.fullmatch(r"v3/([^/]+/[^/]+/[^/]+)", path):
        return unquote(match[1])
    if match := _AZURE.fullmatch(path):
        return _azure(address, host, match[1].split("/") if match[1] else [], match[2])
    if "http" in address.scheme:
        is_gerrit = re.search(r"gerrit|review|googlesource", host)
        prefix = (_GERRIT_PREFIX if is_gerrit else _WEB_PREFIX).match(path)
        return path[prefix.end() :] if prefix and host != "gitlab.com" else path
    if address.is_absolute and (prefix := _FOLDER_PREFIX.match(path)):
        rest = path[prefix.end() :]
        return rest if "/" in rest else "/".join(address.segments[-2:])
    return path


def _azure(address: Address, host: str, above: list[str], repository: str) -> str:
    if host.endswith(".visualstudio.com"):
        owner = address.user if host.startswith("vs-ssh.") else host.partition(".")[0]
        above = [owner, *(s for s in above if s.lower() != "defaultcollection")]
    elif above[:1] == ["tfs"] and host != "dev.azure.com":
        above = above[1:]
    # A repository that is called like its project may leave the project out.
    return "/".join([*above, *[repository] * (1 if len(above) > 1 else 2)])


def _real_host(alias: str) -> str:
    """By ~/.ssh/config. Asking `ssh -G` would run the commands of its `Match exec` lines."""
    applies = False
    with suppress(OSError, RuntimeError):
        text = Path("~/.ssh/config").expanduser().read_text("utf-8-sig", "replace")
        for key, value in re.findall(r"(?im)^[ \t]*(host|hostname|match)[ \t=]+([^#\n]+)", text):
            words = value.replace('"', "").split()
            if key.lower() != "hostname":
                fitting = [word for word in words if fnmatchcase(alias, word.lstrip("!"))]
                applies = key.lower() == "host" and {w[0] == "!" for w in fitting} == {False}
            elif applies and words:
                return str(words[0]).replace("%h", alias)
    return alias

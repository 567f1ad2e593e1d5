"""What git's messages mean, said without a credential in them."""

import re
import shlex
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import unquote

from herdbook.model.errors import (
    AuthError,
    BusyError,
    HerdbookError,
    OfflineError,
    RejectedError,
    StorageError,
    UnsupportedError,
)


class _AnyOf:
    """Compiled at its first use: every command loads this module, and few meet a failure."""

    def __init__(self, *patterns: str) -> None:
        self.pattern = "|".join(patterns)

    def search(self, text: str) -> re.Match[str] | None:
        return re.search(self.pattern, text, re.IGNORECASE | re.MULTILINE)


_OTHER_HASH = _AnyOf("mismatched algorithms", "does not support this repository's hash algorithm")
_LOCAL_DISK = _AnyOf(
    "no space left on device",
    "disk quota exceeded",
    "read-only file system",
    "file too large",
    "insufficient permission for adding an object",
    "unable to create temporary file",
    "unable to write (loose object|file)",
    r"(cannot|unable to) (lock|update) (the )?ref '?refs/herdbook/",
    "object file .* is empty",
    "loose object .* is corrupt",
    "bad object",
    "^fatal: not a git repository",
)
_PACKED_REFS = re.compile(r"(?:unexpected|unterminated) line in (.*?packed-refs)")
_CONFIGURATION = _AnyOf(
    r"bad (\w+ )?config (line|value|variable)", "unable to parse command-line config"
)
_HOST_KEY = _AnyOf("host key verification failed", "remote host identification has changed")
_NOT_SIGNED_IN = _AnyOf(
    "authentication failed", "could not read (username|password)", r"permission denied \([a-z]"
)
_CREDENTIALS = _AnyOf(
    _NOT_SIGNED_IN.pattern,
    "permission to .* denied",
    "too many authentication failures",
    "access denied",
    "marked as read only",
    r"(returned error:|HTTP) 40[13]\b",
    # Hosts hide a private repository from those who may not see it.
    "repository (.* )?not found",
    "project you were looking for could not be found",
)
_PERMANENT = _AnyOf(
    r"(returned error:|HTTP) 413\b",
    "transport '.*' not allowed",
    "unable to find remote helper",
    "dubious ownership",
    "repository was archived",
    "ref updates aborted by hook",
)
_RACE = _AnyOf(
    "fetch first",
    "non-fast-forward",
    "stale info",
    "failed to (update ref|lock)",
    "cannot lock ref",
    "incorrect old value",
    "reference already exists",
    "atomic transaction failed",
)
# These come with the words of a race, but will be the same next time.
_LASTING = _AnyOf(
    "exists; cannot create", r"(unable to|cannot) .*: (permission denied|read-only file system)"
)
_NOT_A_RACE = _AnyOf(
    "exists; cannot create",
    "permission denied",
    "read-only file system",
    "no space left on device",
)
_LOCK_FILE = re.compile(r"Unable to create '([^\n]*\.lock)': File exists")
_LOCKED = _AnyOf("cannot lock ref", "failed to", "reference already exists")

# A hook fails alike for a rule and for an outage behind it, so only its words can tell them apart.
_STATUS_TEXT = r"internal (server )?error|bad gateway|service unavailable|gateway time-?out"
# These open a line, so they are the news itself, and not something that a rule quotes.
_OUTAGE = _AnyOf(
    rf"^(remote: *)?([\w.]+: *)?(HTTP\S* )?(5\d\d:? )?({_STATUS_TEXT}|fatal error in commit_refs)",
    r"(URL returned error:|RPC failed; HTTP) (5\d\d|429|408)\b",
    r"^\[remote failure\]",
    r"^\[remote rejected\] \((failure|failed)\)",
)
_RULE = _AnyOf(
    r"\bGH0\d\d\b",
    r"protected (branch|ref|tag)|\bis protected|(branch|push) protection",
    r"violat(es?|ions?)\b|\b(by|against) (\w+ )?(policy|rule)|\b(policy|rule)( \w+)?:",
    r"commit (message|subject)|\b(signed|unsigned|signature|sign-?off)\b",
    r"\b(pull|merge) request|\b(review(ed|ers?)?|approv(al|ed)|code ?owners?)\b",
    r"\bsecrets?\b|forbidden (word|file|path|term|phrase)|\b(contains?|mentions?)\b",
    r"too (large|big|long)\b(?! to)|size limit",
    r"(larger|bigger|longer) than \d+ ?([kmg]i?b|bytes|char)",
    r"\b(must|may|should)( not)? (be(?! (back|temporar|unavailable|down))|have|match|name|set)\b",
    r"(do not|don't|never) (re)?try|permanently|no longer|\barchived\b|end.of.life",
)
_TROUBLE = _AnyOf(
    _STATUS_TEXT,
    r"server error|internal api|commit_refs|something went wrong|unexpected error",
    r"\b(HTTP\S*|status|code|error|returned|responded|response|got)\W+(\w+\W+)?(5\d\d|429)\b"
    r"(?! ?([kmg]i?b|bytes|files|lines|commits|char))",
    r"^(remote: *)?([\w.]+: *)?(5\d\d|429)\W*$|\((5\d\d|429)\)|\b5(\d\d|xx) (error|from|response)",
    r"rate.?limit|too many (requests|connections|concurrent)|throttl|slow down|abuse detection",
    r"\b(for|under|undergoing|during|in|to|scheduled|planned) maintenance\b(?! (branch|release))",
    r"maintenance (mode|window|in progress)|^(remote: *)?([\w.]+: *)?maintenance\W*$",
    r"timed[ -]out|time-?out\b(?! *[=:] *\d| (of|setting|value|key|field))|deadline.?exceeded",
    r"(try|retry)( \w+){0,3} (later|shortly|soon)|please (retry|try again)|^(remote: *)?try again",
    r"(try again|retry) (in|after) (a (few|moment|minute|while)|\d)",
    r"temporar(y|ily)|unavailable|unreachable|overloaded|\b(is|too|server) busy|high load",
    r"connection (refused|reset|closed)|(could not|cannot|failed to|unable to) (connect|resolve)",
    r"(cannot|could not|unable to|failed to) lock|database is locked|deadlock|shutting down",
    r"no space left on device|out of memory|cannot allocate|died of signal|too many open files",
    r"input/output error|unable to migrate objects",
)
# Names of files, branches and repositories, which may hold any word.
_NAMES = re.compile(
    r"""(?<!\w)'[^'\n]*'|`[^`\n]*`|(?<!\S)(?!HTTP/|input/output)\S*(\w/\w|\w\.(md|git|ya?ml)\b)\S*""",
    re.IGNORECASE,
)

_URL = re.compile(r"(?P<scheme>[a-z][a-z0-9+.-]*://)(?P<rest>.*)", re.IGNORECASE | re.DOTALL)
_URL_IN_TEXT = re.compile(r"\b[a-z][a-z0-9+.-]{0,20}://[^\s'\"]+", re.IGNORECASE)
_HOST_AND_PORT = re.compile(r"(\[[^\]]*\]|[^:]*)(:\d*)?")
_NOISE = ("hint:", "To ", "Cloning into", "Please make sure you have", "and the repository exists")
_LONGEST_CAUSE = 600


def _split_login(rest: str) -> tuple[str, str]:
    """Split what follows `scheme://` into the login and the address."""
    authority = rest.partition("/")[0]
    # People paste passwords unescaped: where no host precedes the first slash, look past it.
    has_host = _HOST_AND_PORT.fullmatch(authority.rpartition("@")[2])
    login = (authority if has_host else rest).rpartition("@")[0]
    return login, rest.removeprefix(f"{login}@")


def redact(url: str) -> str:
    """`url` as it may be shown or logged: without password, token or query."""
    match = _URL.search(url)
    if match is None:
        return re.sub(r"^([^/:@]+):[^/]*@(?=[^/]+:)", r"\1@", url)
    login, address = _split_login(match["rest"])
    # Over HTTP the user name is often the token itself.
    user = login.partition(":")[0] if "ssh" in match["scheme"].lower() else ""
    return url[: match.start("rest")] + (f"{user}@" if user else "") + address.partition("?")[0]


def _secrets_in(url: str) -> list[str]:
    match = _URL.search(url)
    user, _, password = _split_login(match["rest"] if match else "")[0].partition(":")
    # A short user name is a name, and blanking it would garble the message.
    found = [password, user if len(user) >= 16 else ""]
    return [*found, *map(unquote, found)]


def _cause(text: str, url: str, token: str | None) -> str:
    """Git's own words on one short line. The remote chose some of them, so they are made inert."""
    text = _URL_IN_TEXT.sub(lambda match: redact(match[0]), text.replace(url, redact(url)))
    for secret in filter(None, [token, *_secrets_in(url)]):
        text = text.replace(secret, "***")
    lines: Iterable[str] = (line.strip() for line in text.splitlines())
    lines = (re.sub(r"^((fatal|error|remote): ?)+", "", line) for line in lines)
    cause = "; ".join(line.rstrip(".") for line in lines if line and not line.startswith(_NOISE))
    return "".join(filter(str.isprintable, cause[:_LONGEST_CAUSE])) or "git gave no reason"


def other_hash(url: str) -> UnsupportedError:
    return UnsupportedError(
        f"{redact(url)} is a SHA-256 repository, which herdbook cannot use. "
        "Create the remote with `git init --bare --object-format=sha1`, and run "
        "`herdbook init URL` with it."
    )


def timed_out(url: str) -> OfflineError:
    return OfflineError(
        f"{redact(url)} did not answer in time. Check the connection, then run `herdbook sync`."
    )


def cut_short(url: str) -> OfflineError:
    return OfflineError(
        f"The transfer with {redact(url)} was still flowing when the time was up. "
        "Run `herdbook sync` with no timeout: it waits for as long as data flows."
    )


def pushes_elsewhere(url: str, setting: str, vault: Path) -> UnsupportedError:
    remedy = (
        ["config", "--unset-all", setting]
        if setting == "remote.origin.pushurl"
        else ["config", "remote.origin.pushurl", redact(url)]
    )
    return UnsupportedError(
        f"git's setting {setting} sends pushes to a repository other than {redact(url)}, or to "
        "one that it lags behind. A vault must push to where it fetches from. "
        f"Run `{shlex.join(['git', '-C', str(vault), *remedy])}`, then `herdbook sync`."
    )


def blocked(said: str, url: str, token: str | None) -> BusyError:
    """The error for a push that is refused as in a race, although nobody moves the branch."""
    if lock := _LOCK_FILE.search(said):
        return BusyError(
            f"The branch at {redact(url)} is locked by the file {_cause(lock[1], url, token)}. "
            "If that stays, a git that died there left it: delete it, or ask the host to, then "
            "run `herdbook sync`. The commits are safe here."
        )
    return BusyError(
        f"{redact(url)} does not take the push, although its branch has not moved "
        f"({_cause(said, url, token)}). Mend that there, then run `herdbook sync`. "
        "The commits are safe here."
    )


def _is_passing(said: str) -> bool:
    """Whether the host tells of trouble of its own, and not of a rule."""
    if _OUTAGE.search(said):
        return True
    words = _NAMES.sub("_", "\n".join(line[:_LONGEST_CAUSE] for line in said.splitlines()))
    return bool(_TROUBLE.search(words)) and not _RULE.search(words)


def explain(stderr: str, url: str, token: str | None) -> HerdbookError:
    """The error for a git command that failed. What is not recognised is worth another try."""
    where, cause = redact(url), _cause(stderr, url, token)
    own_words = "\n".join(line for line in stderr.splitlines() if not line.startswith("remote:"))
    if _OTHER_HASH.search(own_words):
        return other_hash(url)
    if _CONFIGURATION.search(own_words):
        return StorageError(
            f"git cannot read its configuration ({cause}). Mend it, then run `herdbook sync`."
        )
    if damaged := _PACKED_REFS.search(own_words):
        return _packed_refs(Path(damaged[1]), where)
    if _LOCAL_DISK.search(own_words):
        return StorageError(
            f"The vault's own repository failed ({cause}). "
            "Check free space and permissions, and run `git fsck` in the vault."
        )
    if _HOST_KEY.search(stderr):
        return AuthError(
            f"The host key of {where} is not trusted: it is unknown, or has changed. "
            "Run `git fetch` in the vault from a terminal, and check the key that ssh shows."
        )
    if _PERMANENT.search(stderr):
        return _rejected(where, cause)
    # An ssh banner may announce maintenance to someone whose key is simply wrong.
    if _is_passing(stderr) and not _NOT_SIGNED_IN.search(own_words):
        return _offline(where, cause)
    if _CREDENTIALS.search(stderr):
        step = (
            "run `gh auth login`, or set `token` and `token_host` in ~/.herdbook/config.json"
            if url.lower().startswith("http")
            else "load a key that has access with `ssh-add`"
        )
        return AuthError(f"{where} refused access ({cause}). Check the address, then {step}.")
    return _offline(where, cause)


def is_lost_race(summary: str, stderr: str) -> bool:
    """Whether a push was refused only because someone else got there first."""
    return bool(_RACE.search(summary)) and not _NOT_A_RACE.search(f"{summary}\n{stderr}")


def is_locked(summary: str) -> bool:
    """Whether a lost race was lost at the remote's own update of the ref."""
    return bool(_LOCKED.search(summary))


def explain_refusal(summary: str, stderr: str, url: str, token: str | None) -> HerdbookError:
    """The error for a push that reached the remote. `summary` is from git's line for the ref."""
    said = f"{summary}\n{stderr}"
    where, cause = redact(url), _cause(said, url, token)
    if _is_passing(said) and not _LASTING.search(said):
        return OfflineError(
            f"{where} has trouble that should pass ({cause}). "
            "The next sync tries again, or run `herdbook sync`."
        )
    return _rejected(where, cause)


def _packed_refs(path: Path, where: str) -> StorageError:
    if not path.is_absolute():  # As the far end names its own.
        return StorageError(
            f"The file packed-refs in {where} is damaged. Have it mended there, then run "
            "`herdbook sync`. The commits are safe here."
        )
    move = shlex.join(["mv", str(path), f"{path}.damaged"])
    return StorageError(
        f"{path} is damaged. Run `{move}`, then `herdbook sync`, which finds the vault's branch "
        "again. Tags and other branches that it listed have to be made anew."
    )


def _offline(where: str, cause: str) -> OfflineError:
    return OfflineError(
        f"Could not reach {where} ({cause}). "
        "Check the connection and the address, then run `herdbook sync`."
    )


def _rejected(where: str, cause: str) -> RejectedError:
    return RejectedError(
        f"The sync with {where} was refused ({cause}). "
        "Change the rule that refuses it, then run `herdbook sync`."
    )

"""The user's own settings, in ~/.herdbook/config.json."""

import glob
import hashlib
import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import msgspec

from herdbook.local import finder
from herdbook.model.errors import InvalidError
from herdbook.system.bare import native, relative
from herdbook.system.staging import Stage

MAX_BRIEFING = 10_000_000


class Settings(msgspec.Struct, frozen=True):
    """`token` is sent to `token_host` and nowhere else."""

    vault: str | None = None
    token: str | None = None
    token_host: str = "github.com"
    briefing_size: Annotated[int, msgspec.Meta(ge=0, le=MAX_BRIEFING)] | None = None
    vaults: dict[str, str] = {}
    semantic_model: str | None = None
    semantic_reranker: str | None = None

    def __repr__(self) -> str:
        token = "***" if self.token else None
        return f"Settings(vault={self.vault!r}, token={token}, token_host={self.token_host!r})"


def home() -> Path:
    """The folder of the settings, the default vault and what is remembered about projects."""
    return Path(finder.HOME).expanduser()


def path() -> Path:
    return Path(finder.SETTINGS).expanduser()


def load() -> Settings:
    """Read the settings. Raises `InvalidError` if the file is there but cannot be used."""
    file = path()
    try:
        return msgspec.json.decode(finder.settings_text(strict=True), type=Settings)
    except OSError as error:
        problem = f"cannot be read ({error.strerror}). Make it a readable file"
    except UnicodeDecodeError:
        problem = "is not UTF-8. Save it as UTF-8"
    except (msgspec.DecodeError, RecursionError) as error:
        # msgspec gives a position or a key, never the value, which may be the token.
        problem = f"is not valid ({error}). Correct it"
    raise InvalidError(f"{file} {problem}, or delete it to use the defaults.", path=str(file))


def briefing_room(room: int) -> int:
    """As much of `room` as the user lets a briefing take."""
    size = load().briefing_size
    return room if size is None else min(room, size)


def vault_path(explicit: str | os.PathLike[str] | None = None) -> Path:
    """The standalone vault: `explicit`, $HERDBOOK_VAULT, the setting, else ~/.herdbook/vault."""
    if chosen := explicit or os.environ.get("HERDBOOK_VAULT"):
        return Path(os.path.abspath(os.path.expanduser(chosen)))
    return setting_path(load().vault or os.environ.get("ELEFANTE_VAULT_DIR") or "vault")


def is_named(explicit: str | os.PathLike[str] | None) -> bool:
    return bool(explicit or os.environ.get("HERDBOOK_VAULT"))


def map_vault(profile: str, vault: Path) -> None:
    """Send one project to a vault, ahead of every pattern. The other settings stay."""
    values, pattern = json.loads(finder.settings_text(strict=True)), glob.escape(profile)
    rest = {key: to for key, to in load().vaults.items() if key.lower() != pattern.lower()}
    place = relative(vault, home()) if vault.drive == home().drive else str(vault)
    values["vaults"] = {pattern: place, **rest}
    file = path().resolve()
    with Stage(file.parent) as stage:
        text = json.dumps(values, indent=2, ensure_ascii=False) + "\n"
        stage.place(stage.add(text.encode(), 0o600), file)  # It may hold a token.


def routes(explicit: str | os.PathLike[str] | None = None) -> dict[str, Path]:
    """Profile patterns and their vaults. Whoever names a vault gets that one alone."""
    if is_named(explicit):
        return {}
    return {pattern: setting_path(path or "vault") for pattern, path in load().vaults.items()}


def _mark_of(vault: Path) -> Path:
    return home() / "known-vaults" / hashlib.sha256(native.fsencode(vault)).hexdigest()[:24]


def knows_vault(vault: Path) -> bool:
    """Whether this user has had a vault at that path."""
    return os.path.exists(_mark_of(vault))


def note_vault(vault: Path) -> None:
    if not knows_vault(vault):
        with suppress(OSError):
            home().mkdir(mode=0o700, exist_ok=True)
            _mark_of(vault).parent.mkdir(exist_ok=True)
            _mark_of(vault).write_bytes(native.fsencode(vault) + b"\n")


def setting_path(path: str) -> Path:
    # A relative setting starts at its file, or each working directory would get its own vault.
    return Path(os.path.abspath(home() / os.path.expanduser(path)))

"""How to start an implementation, and what it claims."""

import os
import shutil
import tomllib
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from herdbook_conformance.client import DEADLINE_S

PROTOCOL = 1.1


class BadInput(Exception):
    """A file or an option that the person running the suite has to mend."""


@dataclass(frozen=True)
class Implementation:
    """In commands and `env`, `{vault}` is the vault and `{here}` the TOML file's folder."""

    name: str
    path: Path
    command: list[str]
    protocol: float = PROTOCOL
    levels: list[str] = field(default_factory=list)
    env: dict[str, str] = field(default_factory=dict)
    timeout: float = DEADLINE_S
    approve: list[str] = field(default_factory=list)

    @property
    def is_format_only(self) -> bool:
        return "format" in self.levels

    def launch(self, vault: Path) -> tuple[list[str], dict[str, str]]:
        def fill(text: str) -> str:
            return text.replace("{vault}", str(vault)).replace("{here}", str(self.path.parent))

        return [*map(fill, self.command)], {key: fill(value) for key, value in self.env.items()}

    def require_program(self) -> None:
        argv, env = self.launch(Path("vault"))
        if os.sep in argv[0] and not os.path.isabs(argv[0]):
            raise BadInput(
                f"{self.path}: the server starts in a scratch folder, where {argv[0]} does not "
                "exist. Start the path with {here}/, this file's folder."
            )
        if not shutil.which(argv[0], path=env.get("PATH")):
            raise BadInput(
                f"{self.path}: cannot find the program {argv[0]}. Put it on PATH, or give the "
                "path of an executable file in `command`."
            )


def _texts(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(v, str) and "\0" not in v for v in value)


def _environment(value: object) -> bool:
    if not isinstance(value, dict):
        return False
    return _texts([*value, *value.values()]) and all(key and "=" not in key for key in value)


KEYS: dict[str, tuple[Callable[[Any], object], str]] = {
    "name": (lambda v: isinstance(v, str) and v, 'text, such as "mybook"'),
    "command": (lambda v: _texts(v) and v, 'a list of words, such as ["mybook", "{vault}"]'),
    "protocol": (
        lambda v: v is not True and v in (1, PROTOCOL),
        "1.1, the version of this suite, or 1",
    ),
    "levels": (_texts, 'a list of levels, such as ["core"]'),
    "env": (_environment, 'a table of texts, such as { VAULT = "{vault}" }'),
    "timeout": (lambda v: type(v) in (int, float) and 0 < v <= 3600, "seconds, at most 3600"),
    "approve": (lambda v: _texts(v) and v, 'a list of words, such as ["mybook", "approve"]'),
}


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}. Check the path.") from None
    except UnicodeDecodeError:
        raise BadInput(f"{path} is not UTF-8. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise BadInput(f"{path} is not valid TOML: {error}.") from None


def load(path: Path) -> Implementation:
    table = read_toml(path)
    for key, value in table.items():
        if key not in KEYS:
            raise BadInput(f"{path}: unknown key `{key}`. The keys are {', '.join(KEYS)}.")
        valid, wanted = KEYS[key]
        if not valid(value):
            raise BadInput(f"{path}: `{key}` must be {wanted}.")
    for key in ("name", "command"):
        if key not in table:
            raise BadInput(f"{path}: `{key}` is missing. It must be {KEYS[key][1]}.")
    if "format" not in table.get("levels", ()):
        table.setdefault("protocol", 1)  # What such a file meant when there was one version.
    found = Implementation(path=path.resolve(), **table)
    if found.is_format_only:
        if len(found.levels) > 1 or found.protocol != PROTOCOL:
            raise BadInput(
                f"{path}: `format` is claimed alone, with version {PROTOCOL}. "
                "A server needs no such claim: `core` and `sync` include it."
            )
    elif not any("{vault}" in text for text in [*found.command, *found.env.values()]):
        raise BadInput(
            f"{path}: put {{vault}} in `command` or `env`, to give the server its vault."
        )
    return found

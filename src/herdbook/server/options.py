"""How a server was asked to run."""

import os
from dataclasses import dataclass

from herdbook.local import switch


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
        folder = named if named.startswith(("/", ".", "~")) else "."
        try:
            return switch.is_off(os.path.abspath(os.path.expanduser(folder)))
        except FileNotFoundError:  # The working directory was removed.
            return False

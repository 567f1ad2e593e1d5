"""Findings, saved as they come, so that a run can be resumed."""

import json
import threading
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Generic, TypeVar

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

Entry = TypeVar("Entry", bound="DataclassInstance")


class Journal(Generic[Entry]):
    def __init__(self, path: Path, kind: type[Entry]) -> None:
        self._path = path
        self._guard = threading.Lock()
        self.entries: list[Entry] = []
        for line in path.read_bytes().splitlines() if path.exists() else ():
            with suppress(ValueError):  # A run that was killed may have left half a line.
                self.entries.append(kind(**json.loads(line)))

    def add(self, entry: Entry) -> None:
        with self._guard, self._path.open("a") as file:
            file.write("\n" + json.dumps(asdict(entry)))
            self.entries.append(entry)

"""Turn many files into entries. A worker process runs this module, and needs no vault for it."""

import gc
from functools import partial
from typing import Any

from herdbook.model import fields
from herdbook.model.errors import InvalidError
from herdbook.search import database
from herdbook.search.entries import Entries
from herdbook.system import worker

# The index's name, the vault's label, and each file's path and bytes.
Question = tuple[str, str, list[tuple[str, bytes]]]
# Each entry as a plain tuple, or None for a file that cannot be read; and the new spellings.
Answer = tuple[list[tuple[Any, ...] | None], set[str]]


def answer(entries: Entries, question: Question) -> Answer:
    layout, vault, files = question
    if layout != database.FILE:
        raise SystemExit("herdbook was upgraded since the process that asks was started")
    found: list[tuple[Any, ...] | None] = []
    for path, data in files:
        try:
            memory = fields.memory_of(fields.Version(path, data), vault)
            found.append(tuple(entries.of(path, memory, data)))
        except InvalidError:
            found.append(None)
    return found, entries.new_words()


def main() -> None:
    gc.set_threshold(150_000, 20, 20)  # It makes many objects, and no cycles.
    worker.serve(partial(answer, Entries()))

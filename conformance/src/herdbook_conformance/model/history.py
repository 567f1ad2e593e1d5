"""What a round recorded.

Each line, tag and description that is written is a *word* of its own, such as `line7`, `tag8` or
`about9`. So a version shows which changes it has, and no search over orders is needed.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from herdbook_conformance.verdicts import Failure

Words = tuple[str, ...]
Outcome = Literal["ok", "refused", "unknown"]
UPSTREAM = "upstream"
_WORD = re.compile(r"\b(?:line|tag|about)\d+[a-z]?\b")


def words_in(text: str) -> Words:
    return tuple(_WORD.findall(text))


def lines_in(words: Words) -> Words:
    return tuple(word for word in words if word.startswith("line"))


@dataclass
class Operation:
    """One call or hand edit. An `unknown` one may take effect at any later time, or never."""

    agent: str
    move: str
    memory: str
    place: str  # The clone, or UPSTREAM for a confirmed call.
    began: float = 0
    ended: float = 0
    outcome: Outcome = "ok"
    code: str = ""
    message: str = ""
    adds: str = ""
    removes: str = ""
    waives: Words = ()  # Given up knowingly, by a delete or by settling a record.
    base: Words = ()
    seen: Words | None = None
    base_was_current: bool = False  # By the error's own account.
    fence: int = 0
    token: str = ""
    lease: float = 0
    fault: str = ""
    step: int = -1

    def __str__(self) -> str:
        parts = [
            f"{self.began:.3f}-{self.ended:.3f} {self.agent} in {self.place}: {self.move}",
            self.memory,
            self.adds and f"+{self.adds}",
            self.removes and f"-{self.removes}",
            self.base and f"from [{' '.join(self.base)}]",
            self.fence and f"fence {self.fence}",
            self.fault and f"({self.fault})",
            f"-> {self.outcome}",
            self.code,
            self.message and f"{self.message!r:.200}",
            self.seen is not None and f"[{' '.join(self.seen)}]",
        ]
        return " ".join(str(part) for part in parts if part)


@dataclass
class Ending:
    """What git holds of one memory after the last sync."""

    planted: Words = ()
    files: list[Words] = field(default_factory=list)
    forgotten: bool = False
    in_open_records: set[str] = field(default_factory=set)
    ever_recorded: set[str] = field(default_factory=set)

    @property
    def words(self) -> Words:
        return self.files[0] if self.files else ()


class Broken(Failure):
    """A promise that was not kept, and the operations that show it."""

    def __init__(self, promise: str, detail: str = "", shown: Sequence[Operation] = ()) -> None:
        self.promise = promise
        self.shown = sorted(shown, key=lambda op: op.began)
        super().__init__(f"{promise}: {detail}" if detail else promise, [*map(str, self.shown)])

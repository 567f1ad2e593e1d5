"""One clone, with what it must hold by now, and the steps that are taken on it."""

from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

import pygit2
from soak.oracle import Files, Knowledge

from support import git

SKIPPED = "nothing to do"


class Step(NamedTuple):
    """Numbers choose among whatever exists when the step runs, so any list of steps is valid."""

    kind: str
    clone: int = 0
    memory: int = 0
    edit: str = "append"
    place: int = 0
    age: int = 0
    crash_at: int = 0
    late: bool = False


def pick(items, number):
    return items[number % len(items)]


@dataclass
class HandEdit:
    """Until herdbook builds on it, the person may throw it away."""

    id: str
    added: set
    removed: set
    committed: bool = False
    # A reset may or may not have taken the person's commit.
    ever_committed: bool = False


class Clone:
    def __init__(self, vault):
        self.vault = vault
        self.path = vault.path
        self.knows = Knowledge()
        self.unpushed = Knowledge()
        self.own = set()
        self.just_synced = False
        self.edits = []
        self.stashed = None
        self.left_out = []
        # How the branch was reset since the last write or sync, which is to make that good.
        self.resets = set()
        self.files = Files(self.path)
        self.shown = defaultdict(list)

    def git(self, *args, check=True):
        return git(self.path, *args, check=check)

    def head(self):
        return pygit2.Repository(self.path).head.target

    def acknowledge(self, added=(), removed=()):
        for knowledge in (self.knows, self.unpushed):
            knowledge.note(added, removed)

    def expected(self):
        expected = Knowledge()
        expected.learn(self.knows)
        for edit in self.edits:
            expected.note(edit.added, edit.removed)
        return expected

    def adopt_edits(self, *, all=False):
        """Herdbook has committed, so the hand edits that history holds count as acknowledged."""
        if self.edits:
            waiting = "" if all else self.git("--no-optional-locks", "status", "--short", "-uall")
            for edit in [e for e in self.edits if e.committed or e.id not in waiting]:
                self.acknowledge(edit.added, edit.removed)
                self.edits.remove(edit)

    def take_edits(self, chosen):
        """The person has taken these out of the files, so what they replaced is due again."""
        taken = [edit for edit in self.edits if chosen(edit)]
        self.edits = [edit for edit in self.edits if edit not in taken]
        for edit in taken:
            if edit.ever_committed:
                self.knows.replaced |= edit.removed
        return taken

"""What a clone must hold, judged from its files alone. Nothing here imports herdbook.

Every line, tag, name and description that a run writes has a token of its own, so a change is
present exactly when its token is.
"""

import json
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import NamedTuple

import pygit2

from support import git

TOKEN = re.compile(r"\btok\d+\b")


class BrokenPromise(AssertionError):
    pass


def require(condition, message):
    if not condition:
        raise BrokenPromise(message)


def tokens(text):
    return set(TOKEN.findall(text))


def lines_of(text):
    return re.findall(r"(?m)^tok\d+$", text)


def part_of(text, name):
    """The body's lines, or the value of a key."""
    return lines_of(text) if name == "body" else re.findall(rf"(?m)^{name}: (.*)$", text)


class Record(NamedTuple):
    text: str
    note: str

    @property
    def fields(self):
        return json.loads(self.note)["fields"]

    @property
    def is_forget(self):
        return self.fields == ["forgotten"]


class Files:
    """A clone's memories and conflict records: those on disk, and those that git has `hidden`."""

    def __init__(self, root):
        self._root = root
        self.texts = {
            str(path.relative_to(root)): path.read_text()
            for pattern in ("memories/*/*.md", "_archive/*.md", "conflicts/*/*")
            for path in root.glob(pattern)
        }
        self.hidden = set()
        if (root / ".git/info/sparse-checkout").exists():
            listed = git(root, "ls-files", "-t", "--stage", "memories", "_archive", "conflicts")
            for oid, path in re.findall(r"(?m)^S \d+ (\w+) 0\t(.*)$", listed):
                if path not in self.texts:
                    self.texts[path] = self.blob(oid)
                    self.hidden.add(path)

        self.live, self.paths, self.archived = {}, {}, {}
        self.places, self.records = Counter(), defaultdict(dict)
        for name, text in self.texts.items():
            path = PurePosixPath(name)
            if path.parts[0] == "memories":
                self.live[path.stem], self.paths[path.stem] = text, path
            elif path.parts[0] == "_archive":
                self.archived[path.stem] = text
            elif path.suffix == ".md":
                note = self.texts.get(str(path.with_suffix(".json")), '{"fields": []}')
                self.records[path.parent.name][path.stem] = Record(text, note)
            self.places[path.stem] += path.parts[0] != "conflicts"

    def of(self, id):
        return tokens(self.live.get(id, ""))

    def recorded(self, id):
        return tokens(" ".join(record.text for record in self.records[id].values()))

    def hides(self, name):
        """Whether a memory, or a record, of this name is left out of the checkout."""
        return any(path.endswith(f"/{name}.md") for path in self.hidden)

    def blob(self, oid):
        found = oid and pygit2.Repository(self._root).get(oid)
        return found.data.decode() if found else None


@dataclass
class Knowledge:
    """What has reached one clone, or the remote. It travels with each sync."""

    added: set = field(default_factory=set)
    removed: set = field(default_factory=set)
    # May be absent, because someone who had seen it replaced it.
    replaced: set = field(default_factory=set)

    def note(self, added, removed):
        self.added.update(added)
        self.removed.update(removed)
        self.replaced.update(removed)

    def learn(self, other):
        self.added |= other.added
        self.removed |= other.removed
        self.may_have_learnt(other)

    def may_have_learnt(self, other):
        self.replaced |= other.replaced


class Dispute:
    """A record, with the memory as it `stood` when the record first showed on any clone."""

    def __init__(self, record, stood, base):
        self.record, self.stood, self.base = record, stood, base
        self.pushed = False
        # The tokens that the sides contend with.
        self.current, self.other = set(), set()
        for name in record.fields:
            sides = (part_of(text, name) for text in (base or "", stood, record.text))
            for was, ours, theirs in _stretches(*sides):
                if base is None or was not in (ours, theirs):
                    self.current |= tokens(" ".join(set(ours) - set(theirs)))
                    self.other |= tokens(" ".join(set(theirs) - set(ours) - set(was)))

    def rebase(self, now, own):
        """Until it is pushed, other clones' text can get in under the record, and contend too."""
        if not self.pushed:
            self.current |= Dispute(self.record, now, self.base).current - own


def _stretches(*sides):
    """What each side has between two lines that all sides share."""
    shared = set.intersection(*map(set, sides))
    found = defaultdict(lambda: [[] for _ in sides])
    for index, side in enumerate(sides):
        after = None
        for line in side:
            if line in shared:
                after = line
            else:
                found[after][index].append(line)
    return found.values()


class Oracle:
    def __init__(self):
        self.owner = {}
        self.brought_back = Counter()
        # The memories that someone has forgotten or deleted, on any clone.
        self.ended = set()
        # For each memory, every record that there has been.
        self.disputes = defaultdict(dict)

    def check(self, knowledge, files, own, *, pushed):
        """`own` has the tokens that were written on this clone."""
        for id, records in files.records.items():
            for record in records.values():
                require(id in self.ended or not record.is_forget, f"deleted: {id}, by nobody")
                if record not in self.disputes[id]:
                    stood = files.live.get(id) or files.archived.get(id, "")
                    base = files.blob(json.loads(record.note).get("base"))
                    self.disputes[id][record] = Dispute(record, stood, base)
                dispute = self.disputes[id][record]
                dispute.rebase(files.live.get(id, ""), own)
                dispute.pushed |= pushed

        live = {id: Counter(TOKEN.findall(text)) for id, text in files.live.items()}
        for id, places in files.places.items():
            require(places <= 1, f"doubled: {id} is in {places} places")
        for id, counts in live.items():
            folder = files.paths[id].parent.name
            require(f"\ntype: {folder}\n" in files.live[id], f"misplaced: {id} is in {folder}")
            for token, count in counts.items():
                require(self.owner.get(token) == id, f"invented: {token} in {id}")
                # Two people who each bring a line back have each added it.
                require(count <= max(1, self.brought_back[token]), f"doubled: {token} in {id}")
                if token in knowledge.removed and not self.brought_back[token]:
                    records = self.disputes[id]
                    disputed = any(r.is_forget or token not in tokens(r.text) for r in records)
                    require(disputed, f"resurrected: {token} in {id}")
        for token in knowledge.added - knowledge.replaced:
            id = self.owner[token]
            require(id in live or id in self.ended, f"deleted: {id}, by nobody")
            require(
                token in live.get(id, ()) or token in files.recorded(id), f"lost: {token} of {id}"
            )

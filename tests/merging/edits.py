"""What an agent does to a note. Each edit is kept as steps, which can be replayed on another."""

from dataclasses import replace

from merging.document import DATA, LANGUAGES, NAMELESS, PROSE
from merging.writer import SLOTS, WIDTHS

REPEATABLE = ("sentence", "line", "item", "sh", "python")


def apply(root, step):
    """Take a step, unless its node or its place is gone."""
    action, target, *details = step
    nodes, parents = {node.id: node for node in root.walk()}, root.parents()
    if action != "add" and target not in nodes:
        return
    if action == "set":
        for name, value in details[0].items():
            old = getattr(nodes[target], name)
            setattr(nodes[target], name, old | value if name == "cells" else value)
        return
    node = target.copy() if action == "add" else nodes[target]
    if action != "add":
        parents[target].kids.remove(node)
    if action != "remove" and (home := nodes.get(details[0])):
        order = [kid.id for kid in home.kids]
        after = next((order.index(id) + 1 for id in reversed(details[1]) if id in order), 0)
        home.kids.insert(after, node)
        # What follows a heading or a TOML table is read as part of it.
        home.kids.sort(key=lambda kid: kid.kind in ("section", "toml") and bool(kid.holds))


class Editor:
    """One side. Each edit returns whether it found something to do at the node it was given."""

    def __init__(self, writer, root):
        self.writer, self.random, self.root = writer, writer.random, root.copy()
        self.steps, self.names = [], []
        self.fresh = set()  # Left alone from now on: a second edit would hide what the first was.
        self.moves = []  # The ids that each move took along.
        self.done = set()  # No edit is made twice to one node, as the second could undo the first.

    def fork(self):
        other = Editor(self.writer, self.root)
        other.fresh, other.done = set(self.fresh), set(self.done)
        return other

    def edit(self, focus, names=None):
        names = names or WEIGHTS
        for _ in range(40):
            nodes = {node.id: node for node in self.root.walk()}
            name = self.random.choices(list(names), list(names.values()))[0]
            near = [id for id in focus if id in nodes]
            id = self.random.choice(near if near and self.random.random() < 0.8 else list(nodes))
            parent = self.root.parents().get(id)
            deed = id, name.replace("reorder", "move")
            if not parent or id in self.fresh or deed in self.done:
                continue
            if getattr(self, name)(nodes[id], parent):
                self.done |= set() if name.startswith("add") else {deed}
                self.names.append(name)
                return

    def do(self, *step):
        self.steps.append(step)
        apply(self.root, step)
        return True

    def place(self, home, without=None):
        order = [kid.id for kid in home.kids if kid is not without]
        end = self.random.random() < (0.2 if without else 0.5)
        return order if end else order[: self.random.randint(0, len(order))]

    def put(self, new, home, after=None):
        self.fresh |= {node.id for node in new.walk()}
        return self.do("add", new, home.id, self.place(home) if after is None else after)

    def fact_for(self, home):
        return self.writer.fact(home.holds, any(kid.tick is not None for kid in home.kids))

    def add(self, node, parent):
        if node.kind == "section":
            return self.put(self.writer.section(), parent)
        if parent.holds == "block":
            return self.put(self.writer.block(), parent)
        if node.kind in LANGUAGES and node.holds:
            return self.put(self.writer.scope(node.kind), parent)
        return self.put(self.fact_for(parent), parent)

    def add_under(self, node, parent):
        if node.holds != "block":
            return node.holds and self.put(self.fact_for(node), node)
        return self.put(self.random.choice([self.writer.block, self.writer.section])(), node)

    def add_section(self, node, parent):
        if self.writer.plain or parent.holds != "block":
            return False
        return self.put(self.writer.section(), parent)

    def remove(self, node, parent):
        return self.can_leave(parent) and self.do("remove", node.id)

    def can_leave(self, parent):
        return len(parent.kids) > 1 or parent.kind in (*NAMELESS, "item", "section")

    def correct(self, node, parent):
        if not node.values:
            return False
        slot = self.random.choice(list(node.values))
        value = self.random.choice([new for new in SLOTS[slot] if new != node.values[slot]])
        return self.do("set", node.id, {"values": node.values | {slot: value}})

    def replace(self, node, parent):
        if node.kids or parent.holds == "block":
            return False
        order = [kid.id for kid in parent.kids]
        self.put(self.fact_for(parent), parent, order[: order.index(node.id) + 1])
        return self.do("remove", node.id)

    def rename(self, node, parent):
        if not node.kids or node.kind not in ("section", "item", "lead"):
            return False
        new = self.writer.lead() if node.kind == "lead" else self.writer.fact(node.kind)
        self.fresh.add(node.id)
        return self.do(
            "set", node.id, {"subject": new.subject, "form": new.form, "values": new.values}
        )

    def tick(self, node, parent):
        return node.tick is not None and self.do("set", node.id, {"tick": not node.tick})

    def reorder(self, node, parent):
        return len(parent.kids) > 1 and self.go(node, parent)

    def move(self, node, parent):
        if not self.can_leave(parent) or (node.kind in LANGUAGES and node.holds):
            return False
        barred = {inner.id for inner in node.walk()} | {parent.id} | self.fresh
        homes = [h for h in self.root.walk() if h.holds == parent.holds and h.id not in barred]
        if node.kind == "item" and self.random.random() < 0.7:
            homes = [home for home in homes if home.kids]
        return bool(homes) and self.go(node, self.random.choice(homes))

    def go(self, node, home):
        after = self.place(home, node)
        if [kid.id for kid in home.kids[: len(after) + 1]] == [*after, node.id]:
            return False
        along = [node, *node.kids] if node.kind in NAMELESS else [node]
        self.moves.append({part.id for part in along})
        return self.do("move", node.id, home.id, after)

    def rewrap(self, node, parent):
        node = parent if node.kind in PROSE else node
        if node.holds not in ("sentence", "quoted"):
            return False
        width = self.random.choice([width for width in WIDTHS if width != node.width])
        return self.do("set", node.id, {"width": width})

    def add_column(self, node, parent):
        table = parent if node.kind == "row" else node
        if table.kind != "table":
            return False
        name, at = self.writer.subject().capitalize(), self.random.choice([1, 9, 9])
        for row in table.kids:
            self.do("set", row.id, {"cells": {name: self.random.choice(["yes", "no"])}})
        return self.do(
            "set", table.id, {"columns": (*table.columns[:at], name, *table.columns[at:])}
        )

    def repeat(self, node, parent):
        """Write a line, or a heading, once more."""
        if node.kind == "section":
            homes = [home for home in self.root.walk() if home.holds == "block"]
            homes = [home for home in homes if home is not parent and home is not node]
            kids = [self.writer.block()]
        elif node.kind in REPEATABLE and not node.kids:
            homes = [home for home in self.root.walk() if home.holds == node.kind and home.kids]
            kids = []
        else:
            return False
        twin = replace(node, id=next(self.writer.ids), kids=kids)
        return bool(homes) and self.put(twin, self.random.choice(homes))

    def rival(self, other):
        """Add what the other side added, with another value."""
        homes = {node.id: node for node in self.root.walk()}
        for action, node, *place in other.steps:
            if action != "add" or not node.values or node.kids or place[0] not in homes:
                continue
            if node.kind in DATA or self.random.random() < 0.2:
                new = replace(node, id=next(self.writer.ids))
                self.put(new, homes[place[0]])
                self.names.append("rival")
                return self.correct(new, None)
        return False


WEIGHTS = {
    "add": 20,
    "add_under": 7,
    "add_section": 5,
    "remove": 10,
    "correct": 20,
    "replace": 5,
    "rename": 8,
    "tick": 30,
    "reorder": 6,
    "move": 7,
    "rewrap": 8,
    "add_column": 8,
    "repeat": 1,
}

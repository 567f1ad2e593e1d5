"""Clones of one remote, and the things that agents do to them."""

import itertools
import re
from collections import Counter
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from anyio.from_thread import start_blocking_portal
from soak.clone import SKIPPED, Clone, Step, pick
from soak.crash import killed_at
from soak.oracle import Files, Knowledge, Oracle, require, tokens
from soak.person import Person
from soak.settler import Settler

from herdbook import open_vault
from herdbook.model.errors import (
    BusyError,
    ConflictError,
    InvalidError,
    NotFoundError,
    OfflineError,
)
from support import assert_whole, bare_remote, git

CLONES = 3
AGENTS = ("ada", "bo", "cy")
TYPES = ("project", "user", "feedback", "reference")
EDITS = ("append", "insert", "line", "remove", "tag", "untag", "name", "description", "type")
# Most changes go to the oldest few memories, so that they collide.
_HOT = 2


def play(steps, counts=None):
    """Run the steps on a new herd, judging after each, and then let the clones converge."""
    with _herd(Counter() if counts is None else counts) as herd:
        for index, step in enumerate(steps):
            try:
                herd.take(step)
            except Exception as error:
                error.add_note(f"At step {index}: {step}")
                raise
        try:
            herd.converge()
        except Exception as error:
            error.add_note("While the clones converge")
            raise


@contextmanager
def _herd(counts):
    with TemporaryDirectory() as folder, start_blocking_portal() as portal, ExitStack() as stack:
        remote = bare_remote(Path(folder, "remote.git"))
        clones = []
        for index in range(CLONES):
            opened = open_vault(Path(folder, f"clone{index}"), project="acme/api", sync=False)
            clones.append(Clone(stack.enter_context(portal.wrap_async_context_manager(opened))))
        herd = Herd(portal, remote, clones, counts)
        herd.start()
        yield herd


class Herd:
    def __init__(self, portal, remote, clones, counts):
        self._portal = portal
        self._remote = remote
        self.clones = clones
        self._counts = counts
        self.upstream = Knowledge()
        self.oracle = Oracle()
        self.ids = []
        self._tokens = (f"tok{number}" for number in itertools.count())
        self._agents = itertools.cycle(AGENTS)
        self._person, self._settler = Person(self), Settler(self)

    def start(self):
        for _ in range(_HOT):
            self.write(self.clones[0], Step("write"))
        for clone in self.clones:
            self.call(clone, lambda vault: vault.init(str(self._remote)))
            self._exchange(clone)
            self.judge(clone)

    def take(self, step):
        clone = self.clones[step.clone]
        if act := getattr(self._person, step.kind, None):
            outcome = act(clone, step)
        else:
            if clone.resets and step.kind not in ("write", "sync", "outage"):
                # The other steps are judged against the files as they were just before.
                self.write(clone, Step("write"))
                self.judge(clone)
            head = clone.head()
            act = getattr(self._settler, step.kind, None) or getattr(self, step.kind)
            outcome = act(clone, step)
            if clone.head() != head:
                clone.adopt_edits()
        self.judge(clone)
        if outcome == SKIPPED:
            self._counts["skipped"] += 1
        else:
            self._counts["operations"] += 1
            self._counts[f"{step.kind}: {outcome}"] += 1

    def converge(self):
        for clone in self.clones:
            if clone.left_out:
                self.sync(clone, Step("sync"))
                self.judge(clone)
                self._person.sparse(clone, Step("sparse"))
        for clone in (*self.clones, *self.clones[:-1]):
            self.sync(clone, Step("sync"))
            self.judge(clone)
        heads = {git(clone.path, "rev-parse", "HEAD") for clone in self.clones}
        require(heads == {git(self._remote, "rev-parse", "main")}, f"apart: {heads}")
        for clone in self.clones:
            assert_whole(clone.path)
        self._counts["herds converged"] += 1
        self._counts["tokens followed"] += len(self.oracle.owner)
        self._counts["conflict records made"] += sum(map(len, self.oracle.disputes.values()))

    def judge(self, clone):
        clone.files = Files(clone.path)
        if not clone.resets:
            self.oracle.check(clone.expected(), clone.files, clone.own, pushed=clone.just_synced)
        clone.just_synced = False

    def token(self):
        return next(self._tokens)

    def acknowledge(self, clone, id, added=(), removed=()):
        self.oracle.owner |= dict.fromkeys(added, id)
        clone.own.update(added)
        clone.acknowledge(added, removed)

    def is_kept_out(self, clone):
        """While a person's git is under way or off the branch, a write is refused."""
        try:
            self.call(clone, lambda vault: vault.write(name="No", type="user", body=self.token()))
        except BusyError:
            return
        require(False, "a write was acknowledged in the midst of a person's git")

    def call(self, clone, call):
        return self._portal.call(call, clone.vault.view(author=next(self._agents)))

    def _crash(self, clone, step, call):
        """Returns the outcome. The next write has to succeed with no help."""
        fired = killed_at(step.crash_at, step.late, clone.path, call)
        self._counts["crashes fired"] += fired
        self._counts["crashes inside a publish"] += (clone.path / ".git/herdbook/intent").exists()
        self.write(clone, Step("write"))
        return "killed" if fired else "outran the kill"

    def target(self, clone, step):
        live = [id for id in self.ids if id in clone.files.live and not clone.files.hides(id)]
        return pick(live[:_HOT], step.memory) if live else None

    def base(self, clone, id, age):
        """The memory as an agent read it, now or a while ago, and whether that is stale."""
        now = self.call(clone, lambda vault: vault.read(id)).memory
        shown = clone.shown[id]
        if not shown or shown[-1].revision != now.revision:
            shown.append(now)
        base = shown[max(0, len(shown) - 1 - age)]
        return base, base.revision != now.revision

    def refused(self, clone):
        require(Files(clone.path).live == clone.files.live, "a refused call changed a memory")
        return "refused"

    def write(self, clone, step):
        name, description, tag, *lines = added = [self.token() for _ in range(6)]

        def call(vault):
            body = "\n".join(lines)
            return vault.write(
                name=name, type="project", description=description, tags=[tag], body=body
            )

        if step.crash_at:
            outcome = self._crash(clone, step, call)
            id = next(
                (i for i, text in Files(clone.path).live.items() if name in tokens(text)), None
            )
            require(id or outcome == "killed", "lost: a write that ran to its end")
        else:
            outcome, id = "done", self.call(clone, call).memory.id
        if id:
            self.ids.append(id)
            self.acknowledge(clone, id, added)
            clone.adopt_edits()
            if clone.resets:
                clone.resets.clear()
                clone.shown.clear()
        return outcome

    def _edit(self, base, step):
        """The arguments of an update, the tokens that it adds, and those that it replaces."""
        new, lines = self.token(), base.body.splitlines()
        at = step.place % max(len(lines), 1)
        before, line, after = lines[:at], lines[at : at + 1], lines[at + 1 :]
        match step.edit:
            case "insert":
                return {"body": "\n".join([*before, new, *line, *after])}, {new}, set()
            case "line":
                return {"body": "\n".join([*before, new, *after])}, {new}, set(line)
            case "remove" if len(lines) > 1:
                return {"body": "\n".join([*before, *after]), "add_tags": [new]}, {new}, set(line)
            case "tag":
                return {"add_tags": [new]}, {new}, set()
            case "untag" if base.tags:
                old = pick(base.tags, step.place)
                return {"tags": [new, *(tag for tag in base.tags if tag != old)]}, {new}, {old}
            case "name" | "description":
                return {step.edit: new}, {new}, {getattr(base, step.edit)}
            case "type":
                return {"type": pick(TYPES, step.place), "append": new}, {new}, set()
        return {"append": new}, {new}, set()

    def update(self, clone, step):
        if not (id := self.target(clone, step)):
            self.write(clone, Step("write"))
            return SKIPPED
        base, stale = self.base(clone, id, step.age)
        fields, added, removed = self._edit(base, step)

        def call(vault):
            return vault.update(id, base_revision=base.revision, **fields)

        may_contradict = stale and (step.edit == "type" or not removed <= clone.files.of(id))
        if step.crash_at:
            outcome = self._crash(clone, step, call)
            if not added & Files(clone.path).of(id):
                require(
                    outcome == "killed" or may_contradict, "lost: an update that ran to its end"
                )
                return outcome
        else:
            try:
                self.call(clone, call)
            except ConflictError:
                require(may_contradict, f"needless conflict: {fields}")
                return self.refused(clone)
            outcome = "merged from a stale base" if stale else "done"
        self.acknowledge(clone, id, added, removed)
        now = Files(clone.path)
        require(not removed & now.of(id), f"resurrected: {removed} outlived its update")
        if fields.get("type", base.type) != base.type:
            require(now.paths[id].parent.name == fields["type"], "lost: a change of type")
        return outcome

    def forget(self, clone, step):
        if not (id := self.target(clone, step)):
            return SKIPPED
        base, stale = self.base(clone, id, step.age)

        def call(vault):
            return vault.delete(id, base_revision=base.revision)

        try:
            outcome = self._crash(clone, step, call) if step.crash_at else "done"
            if not step.crash_at:
                self.call(clone, call)
        except ConflictError:
            require(stale, "needless conflict: a forget from the current version")
            return self.refused(clone)
        if id in Files(clone.path).live:
            require(outcome == "killed" or (stale and step.crash_at), "lost: a forget")
        else:
            require(not stale, "lost: a forget from a stale base took newer text")
            self.acknowledge(clone, id, removed=clone.files.of(id))
            self.oracle.ended.add(id)
        return outcome

    def undo(self, clone, step):
        newest = ("rev-list", "-1", "--no-merges", f"--skip={step.place}", "HEAD")
        commit = clone.git(*newest, "--", "memories")
        if not commit:
            return SKIPPED
        diff = clone.git("diff", "-U0", "--no-renames", f"{commit}~", commit, "--", "memories")
        archived = tokens(" ".join(clone.files.archived.values()))
        came, went = (tokens(" ".join(re.findall(rf"(?m)^[{s}].*", diff))) for s in "+-")
        try:
            self.call(clone, lambda vault: vault.undo(commit))
        except (ConflictError, NotFoundError, InvalidError):
            return self.refused(clone)
        now = Files(clone.path)
        before, after = (tokens(" ".join(files.live.values())) for files in (clone.files, now))
        self.oracle.ended |= clone.files.live.keys() - now.live.keys()
        # What a sparse checkout leaves out is not seen, and so not undone.
        came -= tokens(" ".join(now.texts[path] for path in now.hidden))
        require(not (came - went) & after, f"undo left {(came - went) & after}")
        require(after - before <= went | archived, f"undo invented {after - before - went}")
        self.acknowledge(clone, None, removed=(came - went) & before)
        self.oracle.brought_back.update(after - before)
        return "done"

    def sync(self, clone, step):
        if not step.crash_at:
            self.call(clone, lambda vault: vault.sync())
            self._exchange(clone)
            return "done"
        clone.knows.may_have_learnt(self.upstream)
        self.upstream.may_have_learnt(clone.expected())
        return self._crash(clone, step, lambda vault: vault.sync())

    def _exchange(self, clone):
        clone.adopt_edits(all=True)
        clone.knows.learn(self.upstream)
        self.upstream.learn(clone.knows)
        clone.unpushed, clone.just_synced = Knowledge(), True
        clone.resets.clear()

    def outage(self, clone, step):
        away = self._remote.rename(self._remote.with_name("away"))
        try:
            self.call(clone, lambda vault: vault.sync())
        except OfflineError:
            if clone.resets:
                self.write(clone, Step("write"))
            return "offline"
        finally:
            away.rename(self._remote)
        return require(False, "a sync succeeded with no remote")

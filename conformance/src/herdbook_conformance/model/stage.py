"""A round's repositories: how they start, how the remote misbehaves, and what they hold at last."""

import re
import shutil
import subprocess
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from herdbook_conformance.coordinating import FENCE
from herdbook_conformance.host import Host, hang_up, hosting
from herdbook_conformance.model.history import Broken, Ending, Operation, words_in
from herdbook_conformance.model.plan import REMOTE_FAULTS, Plan
from herdbook_conformance.verdicts import Failure
from herdbook_conformance.world import World

_LONGEST_OUTAGE_S = 0.5
_NAME = re.compile(r"^name:[ \t'\"]*(\w+)", re.MULTILINE)


def id_of(name: str) -> str:
    return f"mem_{name}"


def _planted(name: str) -> str:
    return (
        f"---\nid: {id_of(name)}\ntype: project\nname: {name}\ndescription: about0p\n"
        f"tags: [{name}, tag0p]\n---\n- line0p\n- line0q\n"
    )


class Stage:
    def __init__(self, world: World, plan: Plan, stack: ExitStack) -> None:
        self.world = world
        self.struck: Counter[str] = Counter()
        self._names = {s.memory for s in plan.steps if s.memory.startswith(("page", "ledger"))}
        files = {f"memories/project/{id_of(name)}.md": _planted(name) for name in self._names}
        # With no remote, the one vault is its own judge.
        self.judge = world.remote(files) if plan.remote else world.vault(files)
        self.judge.git("config", "core.logAllRefUpdates", "true")
        self.judge.git("config", "receive.autogc", "false")
        self._first = self.judge.head()
        self.clones = {
            number: world.clone(self.judge) if plan.remote else self.judge
            for number in sorted({seat.clone for seat in plan.seats})
        }
        if any(step.fault == "kill" for step in plan.steps) and shutil.which("setsid"):
            # A real remote does not die with its client, and so leave its branch locked.
            for clone in self.clones.values() if plan.remote else ():
                clone.git("config", "remote.origin.receivepack", "setsid git receive-pack")
        self._hosts: dict[int, Host] = {}
        for number in {step.seat.clone for step in plan.steps if step.fault in REMOTE_FAULTS}:
            host = stack.enter_context(hosting(world, self.judge, self.clones[number]))
            self._hosts[number] = host
        stack.callback(self.calm)
        self._began = time.monotonic()

    def now(self) -> float:
        return time.monotonic() - self._began

    @contextmanager
    def hostile(self, clone: int, fault: str) -> Iterator[None]:
        """An outage lasts for one call. The other faults wait for this clone's next push."""
        host = self._hosts[clone]
        hook = self.judge.path / "hooks/pre-receive"

        def strike() -> None:
            self.struck[fault] += 1
            if fault == "lost-answer":
                hang_up()
            elif fault == "moved":
                tip = self.judge.head()
                moved = self.judge.git("commit-tree", "-p", tip, "-m", "Moved", f"{tip}^{{tree}}")
                self.judge.run("update-ref", "HEAD", moved, tip)
            else:
                draft = self.world.folder("hook") / "hook"
                draft.write_text('#!/bin/sh\nrm -f "$0"\necho "Not now." >&2\nexit 1\n')
                draft.chmod(0o755)
                draft.replace(hook)

        def lift() -> None:
            host.trouble = None

        if fault not in ("down", "shut-out"):
            host.at("push-taken" if fault == "lost-answer" else "push-arrives", strike)
            yield
            return
        host.trouble = "offline" if fault == "down" else "auth"
        timer = threading.Timer(_LONGEST_OUTAGE_S, lift)
        timer.start()
        try:
            yield
        finally:
            timer.cancel()
            lift()

    def calm(self) -> None:
        for host in self._hosts.values():
            host.actions.clear()
        (self.judge.path / "hooks/pre-receive").unlink(missing_ok=True)

    def check_confirmed(self, op: Operation) -> None:
        """Look at once, as a later push would make up for it."""
        if op.move == "claim":
            highest = (self.judge.show(FENCE) or b"").strip()
            there = highest.isdigit() and op.fence <= int(highest)
        else:
            there = not op.adds or not self.judge.run("grep", "-qw", op.adds, "HEAD").returncode
        if not there:
            raise Broken("confirmed change is not upstream", shown=[op])

    def check_repositories(self) -> None:
        line = self.judge.git("rev-list", "HEAD").split()
        if self.judge.git("rev-list", "--merges", "HEAD"):
            raise Broken("merge commit")
        tips = {self._first, *self.judge.git("log", "-g", "--format=%H", "main").split()}
        if dropped := tips - set(line):
            raise Broken("forced push", f"the branch no longer has {min(dropped)}")
        for number, clone in self.clones.items():
            if clone.head() != line[0]:
                raise Broken("clones did not converge", f"clone{number} is not at upstream's tip")
            try:
                clone.expect_whole()
            except Failure as failure:
                raise Broken("vault is not whole", f"clone{number}: {failure}") from None

    def endings(self) -> dict[str, Ending]:
        found: dict[str, Ending] = defaultdict(Ending)
        for name in sorted(self._names):
            found[name].planted = words_in(_planted(name))
        tree = [row.split()[2:] for row in self.judge.git("ls-tree", "-r", "HEAD").splitlines()]
        log = ("log", "--format=", "--raw", "--no-abbrev", "--no-renames", "--diff-filter=A")
        added = [row.split() for row in self.judge.git(*log, "--", "conflicts").splitlines() if row]
        files = [(row[0], row[-1], True) for row in tree] + [(r[3], r[-1], False) for r in added]
        files = [file for file in files if file[1].endswith(".md")]
        for (_, path, stands), text in zip(files, self._texts([f[0] for f in files]), strict=True):
            named = _NAME.search(text)
            ending, words = found[named[1] if named else path], words_in(text)
            if path.startswith("conflicts/"):
                (ending.in_open_records if stands else ending.ever_recorded).update(words)
            elif path.startswith(("memories/", "_archive/")):
                ending.files.append(words)
                ending.forgotten = path.startswith("_archive/")
        return found

    def _texts(self, blobs: list[str]) -> Iterator[str]:
        output = subprocess.run(
            ["git", "-C", self.judge.path, "cat-file", "--batch"],
            input="".join(f"{blob}\n" for blob in blobs).encode(),
            env=self.world.env,
            capture_output=True,
            check=True,
            timeout=60,
        ).stdout
        at = 0
        for _ in blobs:
            start = output.index(b"\n", at) + 1
            at = start + int(output[at:start].split()[2]) + 1
            yield output[start:at].decode(errors="replace")

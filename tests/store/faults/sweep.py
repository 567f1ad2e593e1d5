"""Fail a scene at each of its steps in turn, and check the vault after each.

From tests/: python -m store.faults.sweep FOLDER SCENE FAULT...
A fault is kill, full, read-only or io; `errors` takes the last three in turn, and `trace` prints
the calls of an undisturbed run.
"""

import gc
import json
import os
import re
import shutil
import sys
import threading
from pathlib import Path

import anyio
from store.faults import scenes
from store.faults.injection import ERRORS, aside, inject
from store.faults.scenes import memory_files

from herdbook.model.memory import revision_of
from support import assert_whole, git, note

EXHAUSTIVE = os.environ.get("FAULTS") == "all"


def is_swap(call):
    return call[0] == "rename" and call[2].endswith(".git/refs/heads/main")


class Sweep:
    def __init__(self, folder, name):
        self.name, self.root, self._template = name, folder / "run", folder / "template"
        prepare, self.act = scenes.SCENES[name]
        self.root.mkdir(parents=True)
        aside(prepare, self.root)
        self._save()
        if name == "recovery":
            calls = inject(scenes.batch, self.root).calls
            self._reset()
            swap = list(map(is_swap, calls)).index(True)
            assert inject(scenes.batch, self.root, "kill", swap + 1).killed
            self._save()
        self.old = memory_files(self.root)
        clean = inject(self.act, self.root)
        assert clean.error is None, clean.error
        self.calls, self.new = clean.calls, memory_files(self.root)
        self.subjects = git(self.root / "vault", "log", "--format=%s").splitlines()
        assert self.old != self.new

    def _save(self):
        shutil.rmtree(self.root / "other", ignore_errors=True)
        shutil.rmtree(self.root / "remote.git/hooks", ignore_errors=True)
        # A copy would not be a second link to each object.
        shutil.rmtree(self.root / "vault/.git/herdbook/spares", ignore_errors=True)
        shutil.copytree(self.root, self._template, dirs_exist_ok=True)
        self._reset()

    def _reset(self):
        shutil.rmtree(self.root)
        shutil.rmtree(Path.home() / ".herdbook", ignore_errors=True)
        shutil.copytree(self._template, self.root)

    def _steps(self):
        """Unless FAULTS=all, like calls on temporary files or on objects are tried once a phase."""
        seen = set()
        for step, call in enumerate(self.calls):
            bulk = re.search(r"/(herdbook/tmp|objects)\b", call[-1])
            key = call[0], bulk and bulk[1]
            if not bulk:
                seen.clear()
            if EXHAUSTIVE or key not in seen:
                yield step, call
            seen.add(key)

    def run(self, fault):
        counts = {"old": 0, "new": 0}
        for step, call in self._steps():
            if fault != "kill" and call[0] == "spawn":
                continue
            kind = list(ERRORS)[step % 3] if fault == "errors" else fault
            print(f"{kind} at step {step}: {call}", file=sys.stderr)
            self._reset()
            run = inject(self.act, self.root, kind, step)
            assert run.fired
            assert run.calls[step][0] == call[0], run.calls[step]
            assert run.killed == (kind == "kill")
            counts[aside(self._check, run)] += 1
        return counts

    async def _check(self, run):
        listed = await scenes.read(self.root)
        found = memory_files(self.root)
        assert found in (self.old, self.new), found
        live = {p: data for p, data in found.items() if p.startswith("memories/")}
        assert listed == {Path(p).stem: revision_of(data) for p, data in live.items()}
        if self.name == "recovery":
            assert (found, run.error) == (self.new, None)
        elif run.error:
            assert run.error[0] == "storage", run.error
            if self.name != "sync":
                assert (found == self.new) == ("is committed" in run.error[1]), run.error
        elif not run.killed:
            assert found == self.new
        with anyio.fail_after(60):
            await self._carry_on(found)
        return "new" if found == self.new else "old"

    async def _carry_on(self, found):
        async with scenes.opened(self.root) as vault:
            later = await note(vault, "Life goes on.", "Later")
            await vault.sync()
        assert_whole(vault.path)
        files = memory_files(self.root)
        del files[f"memories/project/{later.id}.md"]
        assert files == (self.new if self.name == "sync" else found)
        subjects = git(vault.path, "log", "--format=%s").splitlines()
        subjects.remove("remember: Later")
        # No commit is doubled or lost, and no stale file is taken for a hand edit.
        assert subjects == self.subjects[files == self.old :], subjects
        if self.name == "sync":
            ref = "refs/heads/main"
            pushed = (self.root / "remote.git" / ref).read_text()
            assert pushed == (vault.path / ".git" / ref).read_text()


if __name__ == "__main__":
    folder = Path(sys.argv[1]).resolve()
    # What loads on first use is loaded once here, and not in every child.
    for warm_up in (scenes.two_memories, scenes.batch, scenes.sync, scenes.read):
        anyio.run(warm_up, folder / "warm-up")
    for thread in set(threading.enumerate()) - {threading.current_thread()}:
        thread.join()
    gc.disable()
    sweep = Sweep(folder, sys.argv[2])
    print(json.dumps({f: sweep.calls if f == "trace" else sweep.run(f) for f in sys.argv[3:]}))

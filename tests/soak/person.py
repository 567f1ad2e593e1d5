"""A person who edits the files, and uses plain git in the vault."""

import re
import subprocess

from soak.clone import SKIPPED, HandEdit, pick
from soak.oracle import Knowledge, lines_of, tokens

from support import PERSON

MODES = ("hard", "mixed", "soft")
# The arguments of a sparse checkout, and the types that it leaves out.
_SPARSE = (
    ("--cone --no-sparse-index memories/project conflicts", "user feedback reference"),
    ("--cone --sparse-index memories/user memories/feedback .herdbook", "project reference"),
    ("--no-cone --no-sparse-index /* !/memories/project/", "project"),
    ("--no-cone --no-sparse-index /* !/_archive/ !/memories/reference/", "reference"),
)
_MARKED = re.compile(r"(?ms)^<{7} ours\n(.*)^={7}\n(.*)^>{7} theirs\n")


def _succeeds(clone, *args):
    command = ["git", *PERSON, "-c", "core.editor=true", "-C", clone.path, *args]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=60)
    return done.returncode == 0


def _unmerged(clone):
    return re.findall(r"(?m)^(U.|.U|AA|DD) (.*)$", clone.git("status", "--short"))


def _has_deleted(clone):
    """Git writes over a deletion that is not committed, and does not say so."""
    return any(not edit.added and not edit.committed for edit in clone.edits)


def _is_stopped(clone):
    return any((clone.path / ".git" / name).exists() for name in ("rebase-merge", "MERGE_HEAD"))


class Person:
    def __init__(self, herd):
        self._herd = herd

    def hand_edit(self, clone, step):
        herd = self._herd
        if not (id := herd.target(clone, step)) or clone.files.places[id] > 1:
            return SKIPPED
        herd.base(clone, id, 0)
        path, text, new = clone.path / clone.files.paths[id], clone.files.live[id], herd.token()
        # Outside a sparse checkout's patterns, a missing file is hidden and not deleted.
        if step.edit == "remove" and step.age and path.parent.name not in clone.left_out:
            path.unlink()
            herd.oracle.ended.add(id)
            outcome, added, removed = "deleted", set(), tokens(text)
        elif step.edit in ("line", "name", "description") and lines_of(text):
            old = pick(lines_of(text), step.place)
            path.write_text(re.sub(rf"\b{old}\b", new, text, count=1))
            outcome, added, removed = "changed", {new}, {old}
        else:
            path.write_text(f"{text}{new}\n")
            outcome, added, removed = "appended", {new}, set()
        herd.oracle.owner[new] = id
        clone.own.add(new)
        clone.edits.append(HandEdit(id, added, removed))
        return outcome

    def commit(self, clone, step):
        # After a reset across upstream's commits, this would revert them or make them again.
        if clone.resets - {"hard", "back"} or not clone.git("status", "--short"):
            return SKIPPED
        clone.git("add", "--all", "--sparse")
        clone.git("commit", "--allow-empty", "--message", "By hand")
        for edit in clone.edits:
            edit.committed = edit.ever_committed = True
        return "squashed" if "back" in clone.resets else "done"

    def pull(self, clone, step):
        way = pick(("rebase", "merge"), step.memory)
        if step.place:
            self.commit(clone, step)
        if _has_deleted(clone):
            return SKIPPED
        done = _succeeds(clone, "pull", "--rebase" if way == "rebase" else "--no-rebase")
        outcome = "done" if done else "refused by git"
        if _is_stopped(clone):
            self._herd.is_kept_out(clone)
            done = step.late and self._finish(clone, way, step.age % 2)
            outcome = "stopped and finished" if done else "stopped and aborted"
            if not done:
                clone.git(way, "--abort")
        if done:
            clone.knows.learn(self._herd.upstream)
        return f"{way} {outcome}"

    def _finish(self, clone, way, side):
        """Choose one side of every pair of markers. False at a conflict that has none."""
        kept, dropped = set(), set()
        while _is_stopped(clone):
            if not (unmerged := _unmerged(clone)):
                return False
            for state, name in unmerged:
                path = clone.path / name
                marked = state == "UU" and name.startswith("memories/")
                if not (found := marked and _MARKED.search(text := path.read_text())):
                    return False
                chosen, other = found[1 + side], found[2 - side]
                if "type: " in chosen + other:
                    return False  # The file would have to move as well.
                path.write_text(text.replace(found[0], chosen))
                kept |= tokens(chosen) - tokens(other)
                dropped |= tokens(other) - tokens(chosen)
                clone.git("add", "--sparse", name)
            _succeeds(clone, way, "--continue")
        clone.knows.replaced |= dropped
        self._herd.oracle.brought_back |= dict.fromkeys(kept, 1)
        return True

    def stash(self, clone, step):
        if clone.resets - {"hard"}:
            return SKIPPED  # The files differ by more than the person's own edits.
        if clone.stashed is None:
            clone.git("stash")
            if not clone.git("stash", "list"):
                return SKIPPED
            clone.stashed = clone.take_edits(lambda edit: not edit.committed)
            return "pushed"
        # Following a rename out of the sparse patterns, git itself drops the popped edit.
        if _has_deleted(clone) or clone.left_out:
            return SKIPPED
        if _succeeds(clone, "stash", "pop"):
            clone.edits += clone.stashed
            outcome = "popped"
        elif _unmerged(clone):
            clone.git("reset", "--hard")
            clone.git("stash", "drop")
            clone.take_edits(lambda edit: not edit.committed)
            outcome = "dropped at a conflict"
        else:
            return "refused by git"
        clone.stashed = None
        return outcome

    def reset(self, clone, step):
        if clone.left_out and _has_deleted(clone):
            return SKIPPED  # Git may mark the absent file as left out, and so undo the deletion.
        mode, back, before = pick(MODES, step.place), step.age + step.memory, clone.head()
        pushed = clone.git("merge-base", "HEAD", "origin/main")
        if step.late:
            target, where = f"HEAD~{back}", "back"
        else:
            target, where = "origin/main", "to origin/main"
            clone.git("fetch")
            clone.knows.may_have_learnt(self._herd.upstream)
        if not _succeeds(clone, "reset", f"--{mode}", target, "--"):
            return SKIPPED
        if clone.head() != before:
            unpushed = step.late and not clone.git("rev-list", f"HEAD..{pushed}")
            clone.resets.add("hard" if mode == "hard" else "back" if unpushed else "across")
            # What upstream has is due again only after a sync, and agents then read anew.
            own = clone.unpushed
            clone.knows = Knowledge(set(own.added), set(own.removed), clone.knows.replaced)
            for edit in clone.edits:
                edit.committed = False
        if mode == "hard":
            # An earlier mixed reset may have left the file untracked, and so out of reach.
            spared = clone.git("ls-files", "--others", "memories")
            clone.take_edits(lambda edit: not edit.committed and edit.id not in spared)
        return f"{mode} {where}"

    def checkout(self, clone, step):
        if clone.resets - {"hard"}:
            return SKIPPED
        edited = [edit.id for edit in clone.edits if not edit.committed]
        id = pick(edited, step.memory) if edited else self._herd.target(clone, step)
        if not id or not _succeeds(clone, "checkout", "HEAD", "--", f":(glob)memories/*/{id}.md"):
            return SKIPPED
        clone.take_edits(lambda edit: edit.id == id and not edit.committed)
        return "discarded an edit" if edited else "of a clean file"

    def detach(self, clone, step):
        if _has_deleted(clone):
            return SKIPPED
        # In a sparse checkout, git writes over an edited file that a reset has left untracked.
        if clone.left_out and clone.edits and clone.git("ls-files", "--others", "memories"):
            return SKIPPED
        if not _succeeds(clone, "checkout", "--detach", f"HEAD~{step.place}"):
            return "refused by git"
        self._herd.is_kept_out(clone)
        clone.git("checkout", "main")
        return "and back"

    def gc(self, clone, step):
        clone.git("gc", "--prune=now")
        return "done"

    def sparse(self, clone, step):
        if clone.left_out:
            clone.git("sparse-checkout", "disable")
            (clone.path / ".git/info/sparse-checkout").unlink()
            clone.left_out = []
            return "off"
        if _has_deleted(clone):
            return SKIPPED
        arguments, clone.left_out = map(str.split, pick(_SPARSE, step.place))
        clone.git("sparse-checkout", "set", *arguments)
        return "on"

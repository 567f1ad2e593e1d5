"""Someone who settles conflicts, and may change nothing but what is in dispute."""

from soak.clone import SKIPPED, Step, pick
from soak.oracle import Files, lines_of, part_of, require, tokens

from herdbook.model.errors import ConflictError, InvalidError, NotFoundError

CHOICES = ("current", "other", "text", "other")


class Settler:
    def __init__(self, herd):
        self._herd = herd

    def resolve(self, clone, step):
        found = self._open(clone, step)
        return self._settle(clone, *found, pick(CHOICES, step.place), step) if found else SKIPPED

    def disagree(self, clone, step):
        """Two clones settle one conflict oppositely. Neither choice may vanish."""
        herd = self._herd
        if not self._open(clone, step):
            return SKIPPED
        pair = (clone, herd.clones[step.clone - 1])
        for one in (*pair, clone):
            herd.sync(one, Step("sync"))
            herd.judge(one)
        found = self._open(clone, step)
        if not found or any(one.files.hides(name) for one in pair for name in found):
            return "only synced"
        id, revision = found
        dispute = herd.oracle.disputes[id][clone.files.records[id][revision]]
        # With no disputed line left to replace, new text is one more line and contradicts nothing.
        can_type = step.place == 2 and dispute.current and dispute.current <= clone.files.of(id)
        choices = ("current", "text" if can_type else "other")[:: 1 if step.late else -1]
        for one, choice in zip(pair, choices, strict=True):
            outcome = self._settle(one, id, revision, choice, step)
            herd.judge(one)
            if outcome == "refused":
                return outcome
        chosen, others = [one.files.of(id) for one in pair], set(clone.files.records[id])
        for one in pair:
            herd.sync(one, Step("sync"))
            herd.judge(one)
        if chosen[0] == chosen[1]:
            return "no token differs"
        files = pair[1].files
        gone = set.union(*chosen) - files.of(id) - files.recorded(id)
        require(not gone, f"lost: {gone}, which one of two settlements chose")
        require(set(files.records[id]) - others, f"lost: the disagreement over {id}")
        return "a conflict again"

    def _open(self, clone, step):
        files = clone.files
        found = [
            (id, revision)
            for id in self._herd.ids
            # Revisions differ from run to run, and tokens do not.
            for revision, _ in sorted(files.records[id].items(), key=_by_tokens)
            if not files.hides(revision)
        ]
        return found and pick(found, step.memory + 2 * step.age)

    def _settle(self, clone, id, revision, choice, step):
        herd, files = self._herd, clone.files
        record = files.records[id][revision]
        dispute, before = herd.oracle.disputes[id][record], files.of(id)
        if choice == "text" and ("body" not in record.fields or id not in files.live):
            choice = "other"
        how, added = {"keep": choice}, set()
        if choice == "text":
            added = {new := herd.token()}
            how = {"body": _typed(dispute, files.live[id], new, step)}
        try:
            herd.call(clone, lambda vault: vault.resolve(id, revisions=[revision], **how))
        except ConflictError:
            text = files.live.get(id) or files.archived[id]
            changed = any(part_of(text, f) != part_of(dispute.stood, f) for f in record.fields)
            require(choice == "other" and changed, f"needless conflict: settling {id}")
            return herd.refused(clone)
        except (NotFoundError, InvalidError) as error:
            unseen = files.hides(id) or not files.places[id]
            require(choice != "current" and unseen, f"needless refusal: {error}")
            return herd.refused(clone)

        now = Files(clone.path)
        after = now.of(id)
        require(set(now.records[id]) == set(files.records[id]) - {revision}, "wrong records closed")
        if choice == "current":
            require(before == after, "lost: keeping the current side changed it")
        elif record.is_forget:
            require(not after, f"lost: the forget of {id}, which a settlement chose")
        else:
            taken = added or dispute.other - clone.expected().replaced
            require(not before or taken <= after, f"lost: {taken - after}, which was chosen")
            undisputed = before - after - dispute.current
            require(not undisputed, f"lost: {undisputed}, which was not in dispute")
            offered = added or tokens(record.text)
            require(after <= before | offered, f"invented: {after - before - offered}")
        herd.acknowledge(clone, id, added)
        clone.knows.replaced |= (before | tokens(record.text)) - after
        herd.oracle.brought_back.update(after - before - added)
        return "new text" if added else f"kept {choice}"


def _by_tokens(item):
    return sorted(tokens(item[1].text)), item[1].fields


def _typed(dispute, now, new, step):
    """A body with `new` for the disputed lines. It may be from before others added to it."""
    lines, stood = lines_of(now), lines_of(dispute.stood)
    if step.late and set(stood) <= set(lines):
        lines = stood
    at = next((at for at, line in enumerate(lines) if line in dispute.current), 0)
    return "\n".join([*lines[:at], new, *(x for x in lines[at:] if x not in dispute.current)])

"""The oracle can fail: each history passes as it is, and is caught once the product is broken."""

from dataclasses import replace

import pytest
from soak.clone import Step
from soak.herd import play
from soak.oracle import BrokenPromise

from herdbook.model import fields, merge, merge_files, settlement
from herdbook.store import plain_git
from herdbook.store.publish import Publisher
from herdbook.sync import syncer

MERGES = [
    Step("update", clone=0, edit="line", place=0),
    Step("update", clone=0, edit="untag"),
    Step("update", clone=0, edit="append"),
    Step("update", clone=0, memory=1, edit="append"),
    Step("sync", clone=0),
    Step("update", clone=1, edit="line", place=0),
    Step("update", clone=1, edit="tag"),
    Step("forget", clone=1, memory=1),
    Step("sync", clone=1),
]

GIT = [
    Step("update", clone=1, edit="tag"),
    Step("sync", clone=1),
    Step("reset", clone=0, place=1),  # Mixed, to origin/main.
    Step("sync", clone=0),
    Step("write", clone=0),
    Step("hand_edit", clone=0, edit="line"),
    Step("reset", clone=0, place=0, age=1, late=True),  # Hard, back over the write.
    Step("sync", clone=0),
    Step("sparse", clone=0, place=2),
    Step("sync", clone=0),
]
SETTLING = [
    Step("update", clone=0, edit="line"),
    Step("update", clone=0, edit="append"),
    Step("sync", clone=0),
    Step("update", clone=1, edit="line"),
    Step("sync", clone=1),
    Step("update", clone=1, edit="insert", place=2),
    Step("disagree", clone=1),
]


def last_writer_wins(patch):
    patch.setattr(merge_files, "merge", lambda base, current, incoming: merge.Merged(incoming))


def records_are_dropped(patch):
    patch.setattr(merge_files, "record_files", lambda *_: {})


def bodies_are_joined(patch):
    patch.setattr(merge, "merge_body", lambda _, ours, theirs: (f"{ours}\n{theirs}", False))


def sets_only_grow(patch):
    patch.setattr(merge, "merge_set", lambda *sides: sorted(set().union(*sides)))


def forget_beats_edit(patch):
    def broken(base, current, incoming):
        merged = merge.merge(base, current, incoming)
        return replace(merged, version=incoming) if incoming and incoming.archived else merged

    patch.setattr(merge_files, "merge", broken)


def replay_drops_the_last_commit(patch):
    whole = syncer.Replay._replay
    patch.setattr(syncer.Replay, "_replay", lambda self, fork, chain: whole(self, fork, chain[:-1]))


def nothing_is_brought_back(patch):
    patch.setattr(plain_git, "_last_published", lambda _: None)


def files_behind_a_reset_are_edits(patch):
    patch.setattr(plain_git, "_sources", lambda *_: {})


def hidden_is_deleted(patch):
    patch.setattr(Publisher, "left_out", lambda _: lambda path: False)


def settling_drops_later_text(patch):
    whole = settlement.with_other_side
    patch.setattr(settlement, "with_other_side", lambda dispute, _: whole(dispute, dispute.stood))


def settling_drops_what_had_merged(patch):
    patch.setattr(settlement.Dispute, "other_body", lambda self: fields.load(self.other)[1].body)


def settling_takes_nothing(patch):
    patch.setattr(settlement, "with_other_side", lambda _, now: (now, []))


def one_settlement_wins(patch):
    patch.setattr(settlement, "reopened", lambda *_: None)


@pytest.mark.parametrize("history", [MERGES, GIT, SETTLING])
def test_the_history_passes_unbroken(history):
    play(history)


@pytest.mark.parametrize(
    ("history", "damage", "verdict"),
    [
        (MERGES, last_writer_wins, "lost|resurrected"),
        (MERGES, records_are_dropped, "lost|resurrected"),
        (MERGES, bodies_are_joined, "doubled|resurrected"),
        (MERGES, sets_only_grow, "resurrected"),
        (MERGES, forget_beats_edit, "lost"),
        (MERGES, replay_drops_the_last_commit, "resurrected"),
        (GIT, nothing_is_brought_back, "deleted"),
        (GIT, files_behind_a_reset_are_edits, "lost"),
        (GIT, hidden_is_deleted, "deleted"),
        (SETTLING, settling_drops_later_text, "lost.*not in dispute"),
        (SETTLING, settling_drops_what_had_merged, "lost.*not in dispute"),
        (SETTLING, settling_takes_nothing, "lost.*was chosen"),
        (SETTLING, one_settlement_wins, "lost.*one of two settlements"),
    ],
)
def test_a_broken_product_is_caught(history, damage, verdict, monkeypatch):
    damage(monkeypatch)
    with pytest.raises(BrokenPromise, match=f"^({verdict})"):
        play(history)

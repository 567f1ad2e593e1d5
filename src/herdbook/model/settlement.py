"""Settle a conflict record, changing the disputed part alone; and tell when two clones differ."""

from dataclasses import dataclass
from functools import partial
from typing import Literal

from herdbook.model import fields, layout
from herdbook.model.fields import Version, value_of
from herdbook.model.frontmatter import Document, tidy_body
from herdbook.model.merge import FORGOTTEN, WHOLE_FILE, Merged
from herdbook.model.merge_body import merge_body

_merge = partial(merge_body, related=True)


@dataclass(frozen=True, slots=True)
class Dispute:
    """A record's `other` side, the `base` of its merge, and the memory as it then `stood`."""

    fields: list[str]
    other: Version
    base: Version | None
    stood: Version

    @property
    def keys(self) -> list[str]:
        # A key that is named like one of the other parts is listed with a colon.
        special = ("body", FORGOTTEN, WHOLE_FILE)
        return [name.removesuffix(":") for name in self.fields if name not in special]

    def other_body(self) -> str:
        """The body that would have stood, had the other side come first."""
        other, stood = (fields.load(version)[1].body for version in (self.other, self.stood))
        base = fields.memory_in(self.base)
        return _merge(base.body, other, stood)[0] if base else other


def with_other_side(dispute: Dispute, now: Version) -> tuple[Version, list[str]]:
    """`now` with the other side's parts, and those of them that were changed again since."""
    if WHOLE_FILE in dispute.fields:
        return dispute.other, [WHOLE_FILE] * (now not in (dispute.stood, dispute.other))
    document = fields.load(now)[0]
    stood, theirs = (fields.load(version)[0] for version in (dispute.stood, dispute.other))
    overtaken = []
    for key in dispute.keys:
        if value_of(document, key) not in (value_of(stood, key), value_of(theirs, key)):
            overtaken.append(key)
        _copy(key, theirs, document)
    if "body" in dispute.fields:
        body, clash = _merge(stood.body, document.body, dispute.other_body())
        document.body = tidy_body(body)
        overtaken += ["body"] * clash
    return _placed(now, document, dispute.other if "type" in dispute.keys else now), overtaken


def with_new_body(dispute: Dispute, now: str, typed: str) -> str:
    """`typed`, with what others have changed elsewhere in the body since the dispute arose."""
    stood = fields.memory_in(dispute.stood)
    return tidy_body(_merge(stood.body, typed, now)[0]) if stood else typed


def reopened(
    dispute: Dispute,
    fork: Version | None,
    upstream: Version | None,
    local: Version | None,
    merged: Version | None,
) -> Merged | None:
    """Two clones closed one record. If they chose differently, upstream's choice and the other.

    A merge cannot see that, since the clone that kept the current side changed nothing.
    """
    live = [side for side in (upstream, local) if side and not side.archived]
    if FORGOTTEN in dispute.fields:
        lost = len(live) == 1 and (merged is None or merged.archived)
        return Merged(live[0], (FORGOTTEN,), merged or fork) if lost else None
    if WHOLE_FILE in dispute.fields:
        differ = local and upstream != local and fork in (upstream, local)
        return Merged(upstream, (WHOLE_FILE,), local) if differ else None
    if len(live) < 2 or not all(map(fields.memory_in, (fork, *live, merged, dispute.other))):
        return None
    assert fork is not None
    assert merged is not None
    was, first, second, stays, aside = (fields.load(v)[0] for v in (fork, *live, merged, merged))
    disputed = []
    for key in dispute.keys:
        values = [value_of(side, key) for side in (first, second)]
        if values[0] != values[1] and value_of(was, key) in values:
            _copy(key, first, stays)
            _copy(key, second, aside)
            disputed.append(f"{key}:" if f"{key}:" in dispute.fields else key)
    if "body" in dispute.fields and fields.memory_in(dispute.stood):
        taken = _merge(fields.load(dispute.stood)[1].body, dispute.other_body(), was.body)[0]
        choices = [_choice(was.body, taken, side.body) for side in (first, second)]
        if choices.count("current") == 1:
            keeper, changer = (first, second) if choices[0] == "current" else (second, first)
            body, clash = _merge(taken, keeper.body, changer.body)
            # After new text was typed, what it replaced cannot be told from what else it removed.
            if clash and not set(keeper.body.split("\n")) <= set(body.split("\n")):
                body = keeper.body
            (stays if keeper is first else aside).body = tidy_body(body)
            disputed += ["body"] * (stays.body != aside.body)
    if not disputed:
        return None
    places = live if "type" in disputed else (merged, merged)
    versions = (_placed(merged, one, at) for one, at in zip((stays, aside), places, strict=True))
    return Merged(next(versions), tuple(disputed), next(versions))


def _choice(stood: str, taken: str, side: str) -> Literal["current", "changed"]:
    """A side has left the disputed text alone if the other choice still applies to it."""
    body, clash = _merge(stood, side, taken)
    return "changed" if clash or body == side else "current"


def _copy(key: str, source: Document, into: Document) -> None:
    if key in source.blocks:
        into.blocks[key] = source.blocks[key]
    else:
        into.remove(key)


def _placed(was: Version, document: Document, like: Version) -> Version:
    """At the place of `like`, unless the memory is forgotten."""
    if was.archived or like.archived:
        return Version(was.path, document.render())
    memory = fields.load(like)[1]
    path = like.path if like is was else layout.live_path(memory.type, memory.id)
    return Version(path, document.render())

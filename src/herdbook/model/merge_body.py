"""Three-way merge of bodies. The result is right, or it is reported as a contradiction."""

from herdbook.model.diffs import matching_blocks


def merge_body(
    base: str, current: str, incoming: str, *, related: bool = False
) -> tuple[str, bool]:
    """The merged body, and whether the sides contradict. `current` keeps what is disputed.

    `related` sides share changes that the base lacks, so no line that both have is there by chance.
    """
    if incoming in (base, current):
        return current, False
    if current == base:
        return incoming, False
    # Late, since most changes have nothing to merge.
    from herdbook.model.body import code, folding, matching, rendering, sentences, tree
    from herdbook.model.body.placing import Plan

    try:
        folded = folding.Folding((base, current, incoming))
        budget = tree.Budget()
        trees = [tree.parse(text, budget) for text in folded.texts]
        sentences.cut(folded.texts, trees, budget)
        for one in trees:
            one.seal()
        plan = Plan(matching.match(*trees), related)
        unsound = [
            part
            for part, lines in plan.children.items()
            if code.changed_by_both(part) and part not in plan.pinned
            if not code.is_sound(part, lines, lambda texts: folded.opened("\n".join(texts)))
        ]
        for part in unsound:
            plan.disputes.pin(part)
        if unsound:
            plan.settle()
        written = rendering.Writer(plan)
        # Markdown reads a line by its neighbours, which the merge may have changed.
        if rendering.outline_of(tree.parse(written.text, tree.Budget())) != written.outline:
            return current, True
        return folded.unfolded(written.text), plan.disputes.found
    except tree.TooComplexError:
        return current, True


def merge_unrelated(current: str, incoming: str) -> tuple[str, bool]:
    """With no base, bodies agree only where one continues the other."""
    shorter, longer = sorted((current, incoming), key=len)
    continues = not shorter or f"{longer}\n".startswith(f"{shorter}\n")
    return (longer, False) if continues else (current, True)


def line_changes(old: str, new: str) -> tuple[int, int]:
    """How many lines were removed, and how many added."""
    before, after = (text.split("\n") if text else [] for text in (old, new))
    if after[: len(before)] == before:
        return 0, len(after) - len(before)
    kept = sum(block.size for block in matching_blocks(before, after))
    return len(before) - kept, len(after) - kept

"""A clone on the release and a clone on today's code merge differently, and still converge."""

from support import assert_whole, body_of, call, git, note

# The base, the edit that reaches upstream first, and the other edit.
PAIRS = {
    "appends": ("- lint", "- lint\n- test", "- lint\n- ship"),
    "contradiction": ("The port is 80.", "The port is 81.", "The port is 82."),
    "heading": ("## Do\n- lint", "## Do\n- lint\n## Never\n- force push", "## Do\n- lint\n- test"),
    "move": ("## A\n- p 80\n## B\n- x", "## B\n- x\n## A\n- p 80", "## A\n- p 81\n## B\n- x"),
    "orphan": ("- lint\n- test", "- lint", "- lint\n- test\n  - with coverage"),
    "key": tuple(f"```yaml\na: 1{more}\n```" for more in ("", "\nttl: 5", "\nttl: 9")),
}


async def test_clones_that_merge_differently_converge_and_lose_nothing(old, clones, remote):
    there, new = clones
    written = {}

    async def edit(side, id, **change):
        if side is new:
            await new.update(id, **change)
        else:
            await call(old, "memory_read", id=id)
            await call(old, "memory_update", id=id, **change)

    async def sync(*sides):
        for side in sides:
            await (new.sync() if side is new else call(old, "memory_sync"))

    async def race(first, second, changes):
        """`second` makes the merges."""
        for id, both in changes.items():
            before = set((await body_of(new, id)).split("\n"))
            for side, change in zip((first, second), both, strict=True):
                await edit(side, id, **change)
                [text] = change.values()
                written.setdefault(id, set()).update(set(text.split("\n")) - before)
        await sync(first, second, first)
        assert len({git(path, "rev-parse", "main") for path in (there.path, new.path, remote)}) == 1
        for id, lines in written.items():
            read = await new.read(id)
            bodies = [read.memory.body, *(record.other.body for record in read.conflicts)]
            assert lines <= {line for body in bodies for line in body.split("\n")}

    ids, recorded = {}, {}
    for merger, first, second in (("old", new, old), ("new", old, new)):
        ids[merger] = own = {
            name: (await note(new, base, f"{name} {merger}")).id
            for name, (base, _, _) in PAIRS.items()
        }
        await sync(new, old)
        await race(first, second, {own[n]: [{"body": b} for b in p[1:]] for n, p in PAIRS.items()})
        recorded[merger] = {name for name, id in own.items() if (await new.read(id)).conflicts}
    assert recorded == {"old": {"contradiction", "move"}, "new": {"contradiction", "orphan", "key"}}

    # Each now merges on top of what the other merged or recorded.
    for turn, (merger, first, second) in enumerate((("new", new, old), ("old", old, new))):
        appends = [{"append": f"- {who} in round {turn}"} for who in ("first", "second")]
        await race(first, second, dict.fromkeys(ids[merger].values(), appends))

    # Today's code could merge what the release recorded, and settles it without loss.
    settled = await new.resolve(ids["old"]["move"], keep="other")
    assert settled.memory.body.count("- p 81") == 1
    assert "- p 80" not in settled.memory.body
    assert {"- first in round 1", "- second in round 1"} <= set(settled.memory.body.split("\n"))
    await sync(new, old)
    assert git(there.path, "rev-parse", "HEAD") == git(new.path, "rev-parse", "HEAD")
    for vault in clones:
        assert_whole(vault.path)

"""The release and today's code share one clone and one remote."""

from support import body_of, call, converge, git, note


async def test_old_and_new_code_take_turns_and_lose_nothing(release, old, clones, remote):
    here, far = clones
    written = await call(old, "memory_write", name="Port", type="project", body="The port is 80.")
    port = written["memory"]
    await here.update(port["id"], append="Use TLS.")
    assert (await call(old, "memory_update", id=port["id"], body="The port is 81."))["merged"]
    host = await note(here, "The host is alpha.", "Host")
    queue = await note(here, "Jobs wait in Redis.", "Queue")
    cache = await note(here, "Pages are cached.", "Cache")
    await call(old, "memory_delete", id=queue.id)
    await here.delete(cache.id)
    assert [hit.name for hit in (await here.search("81")).results] == ["Port"]
    assert (await here.search("Redis")).results == []
    await converge(here, far)

    # The release records a conflict, and today's code settles it.
    await far.update(host.id, body="The host is beta.")
    await far.sync()
    await here.update(host.id, body="The host is gamma.")
    synced = await call(old, "memory_sync")
    assert [conflict["id"] for conflict in synced["conflicts"]] == [host.id]
    assert (await here.resolve(host.id, keep="other")).memory.body == "The host is gamma."

    # And the other way round.
    await far.update(port["id"], body="The port is 82.\n\nUse TLS.")
    await far.sync()
    await here.update(port["id"], body="The port is 83.\n\nUse TLS.")
    assert [conflict.id for conflict in (await here.sync()).conflicts] == [port["id"]]
    release.json("resolve", port["id"], "--keep", "other", "--no-sync", "--vault", here.path)
    await here.restore(queue.id)
    assert (await call(old, "memory_sync"))["pushed"] == 2
    await converge(far, here)

    bodies = {
        port["id"]: "The port is 83.\n\nUse TLS.",
        host.id: "The host is gamma.",
        queue.id: queue.body,
    }
    for vault in clones:
        assert {m.id: await body_of(vault, m.id) for m in (await vault.list()).memories} == bodies
        assert await vault.conflicts() == []
    listed = (await call(old, "memory_list"))["memories"]
    assert {m["id"]: m["revision"] for m in listed} == {
        m.id: m.revision for m in (await far.list()).memories
    }
    assert cache.body in git(remote, "show", f"main:_archive/{cache.id}.md")
    assert git(remote, "rev-parse", "main") == git(here.path, "rev-parse", "HEAD")

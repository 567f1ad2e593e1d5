"""What needs a person: one queue for the keyboard, where each action can be taken back."""

from dashboard.browsing import (
    button,
    checkout,
    contradict,
    just_before,
    under_review,
    visit,
    working_in,
)
from playwright.async_api import expect

from herdbook.api import internal
from support import body_of, converge, note


def text(port, host="a", user="x"):
    return f"Port {port}.\n\nHost {host}.\n\nUser {user}."


async def test_accept_and_reject(vault, dashboard, page):
    memory, tools = await note(vault), under_review(vault)
    await tools["memory_update"](memory.id, append="<img src=x onerror=alert(1)> Or 443.")
    await page.goto(dashboard(vault))
    await visit(page, "Review")
    panels = page.get_by_role("article")
    await expect(panels).to_contain_text("+<img src=x onerror=alert(1)> Or 443.")

    await tools["memory_delete"]((await note(vault, "Keep me.", "Spare")).id, reason="A guess")
    await button(panels.filter(has_text="A guess"), "Reject").click()
    await expect(panels).to_have_count(1)
    await button(panels, "Accept").click()
    await expect(page.get_by_text("Nothing waits")).to_be_visible()
    assert (await body_of(vault, memory.id)).endswith("Or 443.")
    assert (await vault.list()).total == 2


async def test_the_whole_queue_by_keys_and_back_again(clones, dashboard, page, tmp_path):
    code = checkout(tmp_path / "code", app="RETRIES = 3\n\n\n\nOTHER = 1\n")
    disputed = await note(clones[0], text(80))
    await contradict(clones, disputed, text(81, host="b"), text(82, user="y"))
    async with working_in(code, clones[1], "cy") as vault:
        stale = await note(vault, "`RETRIES` is 3.", "Retries", evidence=["path:app.py"])
        checkout(code, app="RETRIES = 5\n\n\n\nOTHER = 2\n")
        old, tools = await note(vault, "One.\n\nTwo.", "Steps"), under_review(vault)
        await tools["memory_update"](old.id, append="Three.")
        await tools["memory_write"](name="Guess", type="project", body="It may rain.")

        async def state():
            return (
                await body_of(vault, disputed.id),
                len(await vault.conflicts()),
                await body_of(vault, old.id),
                len((await internal.proposals(vault)).proposals),
                (await vault.read(stale.id)).memory.marks,
            )

        before = text(81, "b", "y"), 1, "One.\n\nTwo.", 2, ["recheck"]
        assert await state() == before
        await page.goto(dashboard(vault, project=code))
        await expect(page.get_by_role("link", name="Needs me 4")).to_be_visible()
        await page.keyboard.press("4")
        items, toast = page.get_by_role("article"), page.locator(".toast")
        # The host and the user merged by themselves, and are no part of the question.
        await expect(items.first.locator("pre")).to_have_text(["Port 82.", "Port 81."])
        await expect(items.first.locator("h3")).to_contain_text(["by bo", "by ada"])
        await expect(items.nth(1).locator("pre")).to_have_text("+Three.")
        await expect(items.nth(1)).to_contain_text("by bot")
        await expect(items.last.locator("pre")).to_have_text("-RETRIES = 3+RETRIES = 5")
        await expect(items.last).to_contain_text("by cy")

        await page.keyboard.press("j")
        for left, key, name, said in [
            (3, "a", "Keep mine", "Settled “Port”"),
            (2, "a", "Accept", "Accepted “Steps”"),
            (1, "x", "Reject", "Rejected “Guess”"),
            (0, "a", "Still true", "Confirmed “Retries”"),
        ]:
            await expect(items.first).to_be_focused()
            await expect(button(items.first, name)).to_be_enabled()
            await page.keyboard.press(key)
            await expect(toast).to_contain_text(said)
            await expect(items).to_have_count(left)
        assert await state() == (text(82, "b", "y"), 0, "One.\n\nTwo.\nThree.", 0, ["ok"])

        await vault.sync()
        for said in ("Confirmed", "Rejected", "Accepted", "Settled"):
            await page.keyboard.press("u")
            await expect(toast).to_contain_text(f"Taken back: {said}")
        await expect(items).to_have_count(4)
        assert await state() == before

        # What was taken back can be decided again, in either way.
        await button(items.filter(has_text="Guess"), "Accept").click()
        await expect(toast).to_contain_text("Accepted “Guess”")
        await button(toast, "Take back").click()
        await button(items.filter(has_text="Guess"), "Accept").click()
        await expect(toast).to_have_text("Accepted “Guess”. Take back u", use_inner_text=True)
        await button(items, "Keep mine").click()
        await expect(items).to_have_count(2)
        assert await body_of(vault, "Guess") == "It may rain."
        assert (await state())[:2] == (text(82, "b", "y"), 0)
    await converge(*clones)


async def test_a_choice_that_an_agent_overtakes_says_so(clones, dashboard, page):
    a, b = clones
    memory = await note(a, text(80))
    await contradict(clones, memory, text(81), text(82))
    await page.goto(dashboard(b) + "#needs")
    item, toast = page.get_by_role("article"), page.locator(".toast")
    agent = b.view(author="bot")

    await just_before(page, "resolve", lambda: agent.update(memory.id, body=text(99)))
    await button(item, "Keep theirs").click()
    await expect(item.get_by_role("alert")).to_contain_text("nothing was done")
    await expect(item.get_by_label("Theirs")).to_contain_text("by bot")
    await expect(item.get_by_label("Theirs").locator("pre")).to_have_text("Port 99.")
    assert len(await b.conflicts()) == 1

    await agent.update(memory.id, body=text(81))
    await expect(item.get_by_label("Theirs").locator("pre")).to_have_text("Port 81.")
    await button(item, "Keep mine").click()
    await expect(toast).to_contain_text("Settled")
    await agent.update(memory.id, body=text(83, host="b"))
    await button(page, "Recent actions").click()
    await button(page.get_by_role("dialog"), "Take back").click()
    await expect(page.get_by_role("dialog")).to_contain_text("cannot be taken back")
    assert (await body_of(b, memory.id), await b.conflicts()) == (text(83, host="b"), [])

    await agent.update(memory.id, body=text(82, host="b"))
    await button(page.get_by_role("dialog"), "Take back").click()
    await expect(button(page.get_by_role("dialog"), "Taken back")).to_be_visible()
    await page.keyboard.press("Escape")
    assert await body_of(b, memory.id) == text(81, host="b")

    await just_before(page, "resolve", lambda: agent.resolve(memory.id, keep="current"))
    await button(item, "Keep mine").click()
    await expect(toast).to_contain_text("no open conflict")
    await expect(page.get_by_text("Nothing needs you")).to_be_visible()
    assert await body_of(b, memory.id) == text(81, host="b")


async def test_the_key_takes_back_the_last_action_and_no_other(vault, dashboard, page):
    tools = under_review(vault)
    for name in ("Good", "Bad"):
        await tools["memory_write"](name=name, type="project", body=f"{name} advice.")
    await internal.claim(vault, "login")
    await page.goto(dashboard(vault) + "#needs")
    items, toast = page.get_by_role("article"), page.locator(".toast")
    await button(items.first, "Accept").click()
    await expect(items).to_have_count(1)
    await just_before(page, "settle", lambda: page.keyboard.press("u"))
    await button(items, "Accept").click()
    await expect(toast).to_contain_text("Taken back: Accepted “Bad”")

    await visit(page, "Who is doing what")
    await button(page, "Release").click()
    await button(page, "Release it").click()
    await expect(page.get_by_role("dialog")).to_be_hidden()
    await page.keyboard.press("u")
    await expect(toast).to_contain_text("cannot be taken back")
    assert [memory.name for memory in (await vault.list()).memories] == ["Good"]


async def test_only_code_that_was_shown_is_confirmed(vault, dashboard, page, tmp_path):
    code = checkout(tmp_path / "code", app="RETRIES = 3\n")
    async with working_in(code, vault) as agent:
        memory = await note(agent, "`RETRIES` is 3.", evidence=["path:app.py"])
        checkout(code, app="RETRIES = 4\n")
        await page.goto(dashboard(vault, project=code) + "#recheck")
        item = page.get_by_role("article")
        await expect(item).to_contain_text("+RETRIES = 4")
        checkout(code, app="RETRIES = 0x3\n")
        await expect(item).to_contain_text("+RETRIES = 0x3")

        async def edit():
            (code / "app.py").write_text("RETRIES = 99\n")

        await just_before(page, "confirm", edit)
        await button(item, "Still true").click()
        await expect(item.get_by_role("alert")).to_contain_text("changed again")
        await expect(item).to_contain_text("+RETRIES = 99")
        assert (await agent.read(memory.id)).memory.marks == ["recheck"]

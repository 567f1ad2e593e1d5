"""Settling changes the disputed part alone."""

import pytest
from dashboard.browsing import button, click_twice, contradict, visit
from playwright.async_api import expect

from herdbook import open_vault
from support import body_of, note


def text(port, host, user):
    return f"Port {port}.\n\nHost {host}.\n\nUser {user}."


async def test_each_choice_after_a_stale_save(vault, dashboard, page):
    await page.clock.install()
    await page.goto(dashboard(vault))
    form, body = page.get_by_role("dialog"), page.locator("[name=body]")

    async def race(name):
        memory = await note(vault, text(80, "a", "x"), name=name)
        await page.locator(".card", has_text=name).click()
        await expect(page.locator(".inspector > h2")).to_have_text(name)
        await button(page, "Edit").click()
        await body.fill(text(81, "a", "y"))
        await page.locator("[name=description]").fill("Typed")
        await vault.update(memory.id, body=text(99, "b", "x"), add_tags=["agent"])
        await button(form, "Save").click()
        await expect(form.locator("mark")).to_have_text(["Port 81.", "Port 99."])
        return memory

    for choice, port in (("Keep mine", 81), ("Keep theirs", 99)):
        memory = await race(choice)
        await button(form, choice).click()
        await expect(form).to_be_hidden()
        saved = (await vault.read(memory.id)).memory
        assert (saved.body, saved.description) == (text(port, "b", "y"), "Typed")
        assert list(saved.tags) == ["agent"]

    memory = await race("Beside")
    edit = button(form, "Edit, with theirs beside it")
    await click_twice(page, edit, expect(body).to_be_visible)
    await expect(button(form, "Save")).to_be_enabled()
    await expect(body).to_have_value(text(81, "b", "y"))
    await expect(page.get_by_label("The other side").locator("mark")).to_have_text(["Port 99."])
    assert await body_of(vault, memory.id) == text(99, "b", "x")
    await vault.update(memory.id, append="Later.")
    await button(form, "Save").click()
    await expect(form).to_be_hidden()
    assert await body_of(vault, memory.id) == text(81, "b", "y") + "\nLater."


async def test_a_double_click_settles_one_conflict(clones, dashboard, page):
    a, b = clones
    for name in ("One", "Two"):
        await contradict(clones, await note(a, name=name), "From A.", "From B.")
    await page.clock.install()
    await page.goto(dashboard(b) + "#conflicts")
    asked = []
    page.on("request", lambda request: request.url.endswith("/resolve") and asked.append(request))
    panels = page.locator("article")
    await click_twice(
        page, button(panels.first, "Keep theirs"), lambda: expect(panels).to_have_count(1)
    )
    await expect(button(panels, "Keep theirs")).to_be_enabled()
    assert len(asked) == 1
    assert len((await b.sync()).conflicts) == 1


@pytest.mark.parametrize("authors", [("pat", "pat"), ("agent-a", "agent-b"), ("agent-a", "pat")])
async def test_the_other_clones_text_is_never_mine(authors, tmp_path, remote, dashboard, page):
    async with (
        open_vault(tmp_path / "a", author=authors[0], project="acme/api", sync=False) as a,
        open_vault(tmp_path / "b", author=authors[1], project="acme/api", sync=False) as b,
    ):
        await a.init(str(remote)), await b.init(str(remote))
        memory = await note(a)
        await contradict((a, b), memory, "From A.", "From B.")
        await page.goto(dashboard(b, "--author", "pat") + "#conflicts")
        await expect(page.get_by_label("Mine")).to_contain_text("From B.")
        await page.goto(dashboard(a, "--author", "pat") + "#conflicts")
        standing, aside = page.get_by_label("In the vault now"), page.get_by_label("Set aside")
        for side, author, body in zip((standing, aside), authors, "AB", strict=True):
            await expect(side).to_contain_text(f"by {author}")
            await expect(side).to_contain_text(f"From {body}.")
        await expect(page.get_by_text("mine")).to_have_count(0)
        await button(aside, "Take this instead").click()
        await expect(page.get_by_text("No open conflicts")).to_be_visible()
        assert await body_of(a, memory.id) == "From B."


async def test_a_refused_settlement_is_shown_in_its_panel(clones, dashboard, page):
    a, b = clones
    memory = await note(a)
    await contradict(clones, memory, "From A.", "From B.")
    await b.update(memory.id, body="Changed again.")
    await page.set_viewport_size({"width": 1366, "height": 400})
    await page.goto(dashboard(b) + "#conflicts")
    await button(page, "Keep mine").click()
    alert = page.locator("article").get_by_role("alert")
    await expect(alert).to_contain_text("was changed again since")
    await expect(alert).to_be_in_viewport(ratio=0.9)


async def test_an_older_draft_settles_nothing_unseen_and_a_dropped_one_returns(
    clones, dashboard, page
):
    b, memory = clones[1], await note(clones[1], text(80, "a", "x"))
    await b.sync()
    await page.goto(dashboard(b))
    form, body, toast = (
        page.get_by_role("dialog"),
        page.locator("[name=body]"),
        page.locator(".toast"),
    )
    await page.locator(".card").click()
    await button(page, "Edit").click()
    await body.fill(text(80, "a", "y"))
    await page.keyboard.press("Escape")
    await contradict(clones, memory, text(81, "a", "x"), text(82, "a", "x"))
    await visit(page, "Conflicts")
    await button(page, "Edit and settle").click()
    await button(form, "Save").click()
    await expect(body).to_have_value(text(81, "a", "y"))
    assert len(await b.conflicts()) == 1
    await button(form, "Save").click()
    await expect(toast).to_contain_text("Settled")
    assert (await body_of(b, memory.id), await b.conflicts()) == (text(81, "a", "y"), [])

    await visit(page, "Memories")
    await page.locator(".card").click()
    await button(page, "Edit").click()
    await body.fill(text(83, "a", "y"))
    await b.update(memory.id, body=text(99, "a", "y"))
    await button(form, "Save").click()
    await button(form, "Keep theirs").click()
    await expect(toast).to_contain_text("Dropped your edit")
    await button(toast, "Take back").click()
    await button(page, "Edit draft").click()
    await expect(body).to_have_value(text(83, "a", "y"))

"""A vault with something in every view, and markup wherever someone gives text."""

import sys
from pathlib import Path

import pytest
from dashboard.browsing import button, checkout, contradict, under_review, visit, working_in
from playwright.async_api import expect

from herdbook.api import internal
from support import note

AXE = Path(sys.prefix, "axe/node_modules/axe-core/axe.min.js")
MARKUP = "<img src=x onerror=\"document.title='owned'\"><b id=owned>"


@pytest.fixture
async def url(clones, dashboard, tmp_path):
    code = checkout(tmp_path / "code", app="RETRIES = 3\n")
    await contradict(clones, await note(clones[0], name=MARKUP), f"{MARKUP} 1", f"{MARKUP} 2")
    async with working_in(code, clones[1], MARKUP) as agent:
        await note(agent, "`RETRIES` is 3.", "Retries", evidence=["path:app.py"], tags=[MARKUP])
        await note(agent, MARKUP, "Lost", evidence=["path:gone.py"], key="k")
        checkout(code, app=f"RETRIES = '''{MARKUP}'''\n")
        await agent.delete((await note(agent, "Wrong.", "Wrong")).id, reason=MARKUP)
        await internal.claim(agent, "login", note=MARKUP, files=["<b id=owned>.py"])
        given = {"handoff": MARKUP, "open_items": [MARKUP], "decisions": [MARKUP]}
        await agent.session_note(session_id="s1", **given)
        await under_review(agent, MARKUP)["memory_write"](name=MARKUP, type="user", body=MARKUP)
    return dashboard(clones[1], project=code)


async def screens(page):
    """Go to each by clicks and keys. Gives its name, and whether it shows the markup."""
    dialog, keys = page.get_by_role("dialog"), page.keyboard
    await page.locator(".card", has_text="Lost").click()
    await page.locator(".versions summary").click()
    await expect(page.locator(".diff")).to_be_visible()
    yield "memories", page.locator(".inspector")
    await keys.press("e")
    await page.locator("[name=name]").fill(MARKUP)
    await button(dialog, "Preview").click()
    yield "editor", dialog
    await keys.press("Escape")
    await button(page, "Drafts 1").click()
    yield "drafts", dialog
    await button(dialog, "Discard").click()
    await keys.press("Escape")
    await visit(page, "Needs me")
    await expect(page.locator("article pre")).to_have_count(4)
    yield "queue", page.locator("article", has_text="Retries")
    await button(page, "Recent actions").click()
    yield "actions", dialog
    await keys.press("Escape")
    await visit(page, "Who is doing what")
    yield "work", page.locator("article").last
    await button(page, "Release").click()
    yield "release", dialog
    await keys.press("Escape")
    await visit(page, "Activity")
    await button(page, f"Undo: remember {MARKUP}").first.click()
    await expect(dialog.locator("h3")).to_be_visible()
    yield "undo", dialog
    await keys.press("Escape")
    yield "activity", page.locator("main")
    await visit(page, "Decisions")
    yield "decisions", page.locator("main")
    await keys.press("Control+k")
    yield "palette", dialog
    await keys.press("Escape")
    await visit(page, "Health")
    await expect(page.locator(".tile")).to_have_count(4)
    yield "health", None
    await visit(page, "Analytics")
    await expect(page.locator("canvas").first).to_be_visible()
    yield "analytics", None
    for name, opener in (("sync", "header .sync"), ("settings", "header [title^=Settings]")):
        await page.locator(opener).click()
        await expect(dialog).to_be_visible()
        yield name, None
        await keys.press("Escape")


async def test_text_stays_text(url, page):
    await page.goto(url)
    async for name, place in screens(page):
        if place:
            await expect(place).to_contain_text(MARKUP)
        assert await page.locator("#owned, img, [onerror]").count() == 0, name


@pytest.mark.skipif(not AXE.exists(), reason="`make axe` installs axe-core.")
@pytest.mark.parametrize("scheme", ["light", "dark"])
async def test_axe_finds_no_serious_fault(scheme, url, page):
    await page.goto(url)
    await button(page, "Settings and keys").click()
    await page.get_by_label(scheme).check()
    await page.keyboard.press("Escape")
    await expect(page.locator("html")).to_have_attribute("data-theme", scheme)
    await page.evaluate(AXE.read_text())

    async def faults():
        found = await page.evaluate("axe.run({ preload: false, resultTypes: ['violations'] })")
        serious = (one for one in found["violations"] if one["impact"] in ("serious", "critical"))
        return [
            (one["id"], node["html"], node["failureSummary"])
            for one in serious
            for node in one["nodes"]
        ]

    found = {name: await faults() async for name, _ in screens(page)}
    assert {name: listed for name, listed in found.items() if listed} == {}
    # It does see one.
    await page.evaluate("document.querySelector('main').append(document.createElement('button'))")
    assert [fault[0] for fault in await faults()] == ["button-name"]

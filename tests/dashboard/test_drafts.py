"""What a person types is never discarded for them, and an error appears where they look."""

import signal

import pytest
from dashboard.browsing import button, just_before, visit
from playwright.async_api import expect

from support import body_of, note


async def test_a_draft_is_listed_and_outlives_its_memory(vault, dashboard, page):
    memories = [await note(vault, name=name) for name in ("One", "Two")]
    await page.goto(dashboard(vault))
    dialog, body, cards = (
        page.get_by_role("dialog"),
        page.locator("[name=body]"),
        page.locator(".card"),
    )
    for memory in memories:
        await cards.filter(has_text=memory.name).click()
        await expect(page.locator(".inspector > h2")).to_have_text(memory.name)
        await button(page, "Edit").click()
        await body.press("Control+a")
        await page.keyboard.type("Typed ")
        # Another agent's write arrives in the middle of a sentence.
        await note(vault, name=f"Beside {len(memory.name)} {memory.id}")
        await expect(cards).to_have_count(3 + memories.index(memory))
        await page.keyboard.type(f"for {memory.name}.")
        await page.keyboard.press("Escape")

    await visit(page, "Activity")
    await expect(button(page, "Drafts 2")).to_be_visible()
    await visit(page, "Memories")
    await expect(cards.filter(has=page.get_by_text("draft")).locator("b")).to_have_text(
        ["Two", "One"]
    )

    await cards.filter(has_text="One").click()
    for memory in memories:
        await vault.delete(memory.id)
    await expect(button(page, "Restore")).to_be_visible()
    await button(page, "Edit draft").click()
    await expect(body).to_have_value("Typed for One.")
    await button(dialog, "Save as a new memory").click()
    await expect(page.locator(".inspector .markdown")).to_have_text("Typed for One.")
    assert await body_of(vault, "One") == "Typed for One."

    await button(page, "Drafts 1").click()
    await expect(dialog.get_by_role("listitem")).to_contain_text("Two forgotten")
    await button(dialog, "Discard").click()
    await page.keyboard.press("Escape")
    await page.keyboard.press("u")
    await button(page, "Drafts 1").click()
    await button(dialog, "Open").click()
    await expect(body).to_have_value("Typed for Two.")
    await button(dialog, "Discard").click()
    asked = []
    page.on("dialog", lambda question: asked.append(question) or question.accept())
    await page.reload()
    await expect(cards).to_have_count(3)
    await expect(page.get_by_text("Drafts")).to_have_count(0)
    assert asked == []


@pytest.mark.parametrize("size", [(1366, 650), (375, 667)], ids=["laptop", "phone"])
async def test_a_refusal_scrolls_into_view(size, vault, dashboard, page):
    await page.set_viewport_size({"width": size[0], "height": size[1]})
    await page.goto(dashboard(vault))
    await button(page, "New memory").click()
    await page.keyboard.type("Token")
    await page.locator("[name=body]").fill("ghp_" + "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7cF0iL3oR6")
    await page.keyboard.press("Control+Enter")
    await expect(page.get_by_role("alert")).to_be_in_viewport(ratio=0.95)
    await expect(page.get_by_role("alert")).to_contain_text("GitHub")
    assert (await vault.list()).total == 0


async def test_a_stopped_server_is_told_and_its_drafts_go_on(vault, dashboard, page):
    async with vault.batch() as batch:
        for number in range(40):
            batch.write(name=f"Note {number}", type="project", body=f"Text {number}.")
    await vault.sync()
    await page.clock.install()
    await page.goto(url := dashboard(vault))
    header, notice = page.locator("header .sync"), page.locator(".toasts").get_by_role("alert")
    await expect(header).to_contain_text("Synced")
    await page.locator(".card").last.scroll_into_view_if_needed()

    # As after Ctrl-Z: the socket is open, and nothing answers.
    dashboard.running[0].send_signal(signal.SIGSTOP)
    for _ in range(2):
        await page.clock.fast_forward(11_000)
    await expect(notice).to_contain_text("does not answer")
    dashboard.running[0].send_signal(signal.SIGCONT)
    await expect(header).to_contain_text("Synced")

    await page.keyboard.press("n")
    await expect(page.locator("[name=name]")).to_be_focused()
    await page.keyboard.type("Late")
    await page.locator("[name=body]").fill("Typed while it stopped.")

    async def stop():
        dashboard.stop()

    await just_before(page, "write", stop)
    await page.keyboard.press("Control+Enter")
    await expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("may or may not")
    await page.keyboard.press("Escape")
    await expect(notice).to_be_in_viewport(ratio=1)
    await expect(header).to_contain_text("Not connected")
    port = url.split(":")[2].split("/")[0]
    await expect(notice).to_contain_text(f"--port {port}")

    page.on("dialog", lambda question: question.accept())
    await page.goto(dashboard(vault, "--port", port))
    await button(page, "Drafts 1").click()
    await button(page, "Open").click()
    await button(page, "Save").click()
    await expect(page.locator(".toast")).to_contain_text("Saved “Late”")
    assert await body_of(vault, "Late") == "Typed while it stopped."

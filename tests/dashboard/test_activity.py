"""Activity goes back to the start, and undoes what a preview has shown."""

from dashboard.browsing import button, just_before
from playwright.async_api import expect

from support import body_of, converge, file_of, git, note


async def test_it_pages_to_the_start_and_filters(vault, dashboard, page):
    first = await note(vault, name="First")
    file_of(vault, first).write_text(file_of(vault, first).read_text() + "Long ago.\n")
    git(vault.path, "commit", "-am", "Old", "--date=2020-03-04T12:00", "--author=Old Hand <>")
    for start in range(0, 300, 150):
        async with vault.view(author="bo").batch() as batch:
            for number in range(start, start + 150):
                batch.write(name=f"Note {number}", type="project", body=f"Text {number}.")
    await note(vault, name="Billed", profile="acme/billing")
    await page.goto(dashboard(vault) + "#activity")
    rows, end = page.locator(".changes li"), page.get_by_text("That is all")
    for count in (100, 200, 300):
        await expect(rows).to_have_count(count)
        await page.mouse.move(700, 500)
        await page.mouse.wheel(0, 100_000)
    await expect(end).to_contain_text("303 changes")
    await note(vault, name="Newest")
    await expect(end).to_contain_text("304 changes")
    names = await rows.locator(".link:not(.undo)").all_inner_texts()
    assert names == [change.name for change in (await vault.history(limit=1000)).changes]

    await page.get_by_label("Author").select_option("ada")
    await expect(rows).to_contain_text(["Newest", "Billed", "First"])
    await page.get_by_label("Project").select_option("acme/billing")
    await expect(end).to_contain_text("1 change.")
    await page.get_by_label("Project").select_option("")
    await page.get_by_label("Author").select_option("Old Hand")
    await expect(rows).to_contain_text(["First"])
    await page.get_by_label("Time").select_option("Last hour")
    await expect(page.get_by_text("No changes")).to_be_visible()
    await page.get_by_label("Author").select_option("")
    await page.get_by_label("Time").select_option("between")
    await page.get_by_label("Until").fill("2020-03-06T00:00")
    await expect(rows).to_contain_text(["Old Hand"])
    await expect(rows).to_have_count(1)


async def test_undoing_one_change_and_all_of_an_agents(clones, dashboard, page):
    vault, bot = clones[0], clones[0].view(author="bot")
    port, host = await note(vault, "Port 80.\n\nTLS off."), await note(vault, "Host a.", "Host")
    await bot.update(port.id, body="Port 666.\n\nTLS off.")
    await vault.update(port.id, body="Port 666.\n\nTLS on.")
    await bot.delete(host.id)
    await note(bot, "Nonsense.", "Junk")
    built_on = await note(bot, "A start.", "Built on")
    await vault.update(built_on.id, append="And more.")
    await page.goto(dashboard(vault) + "#activity")
    dialog, toast = page.get_by_role("dialog"), page.locator(".toast")

    async def bodies():
        return {m.name: await body_of(vault, m.id) for m in (await vault.list()).memories}

    before = await bodies()
    await button(page, "Undo: update Port").last.click()
    await expect(dialog.locator("pre")).to_have_text("-Port 666.+Port 80.")
    assert await bodies() == before
    await button(dialog, "Undo 1 change").click()
    await expect(toast).to_contain_text("Undid 1 change.")
    assert await body_of(vault, port.id) == "Port 80.\n\nTLS on."
    await button(toast, "Take back").click()
    await expect(toast).to_contain_text("Taken back")
    assert await bodies() == before

    await page.get_by_label("Author").select_option("bot")
    await button(page, "Undo all of these").click()
    await expect(dialog.locator("h3")).to_contain_text(
        ["Junk is forgotten", "Host comes back", "Port is changed back", "Built on keeps"]
    )

    async def race():
        await note(bot, "Never shown.", "Later")
        await vault.update("Junk", append="Not so bad.")

    await just_before(page, "undo", race)
    await button(dialog, "Undo 3 changes").click()
    await expect(toast).to_contain_text("Undid 2 changes. 2 could not be undone")
    assert await bodies() == {
        "Port": "Port 80.\n\nTLS on.",
        "Host": "Host a.",
        "Junk": "Nonsense.\nNot so bad.",
        "Built on": "A start.\nAnd more.",
        "Later": "Never shown.",
    }
    await converge(*clones)

from playwright.async_api import expect

from support import note


async def test_a_conflict_on_every_second_line_is_shown_whole(clones, dashboard, page):
    def body(word):
        return "\n".join(f"{word if n % 2 else 'Same'} {n}" for n in range(6000))

    memory = await note(clones[0], body("Old"))
    for clone in clones:
        await clone.sync()
    for clone, word in zip(clones, ("One", "Two"), strict=True):
        await clone.update(memory.id, body=body(word))
    for clone in clones:
        await clone.sync()
    await page.goto(dashboard(clones[1]))
    await page.locator("a[href*=conflicts]").first.click()
    sides = page.locator(".compare pre")
    await expect(sides).to_contain_text(["too many differences"] * 2)
    await expect(sides).to_contain_text([" 5999"] * 2)
    await expect(page.locator(".compare mark")).to_have_count(4000)

"""Search and filters find all there is, and count as the command line does."""

from dashboard.browsing import button, checkout, visit, working_in
from playwright.async_api import expect

from support import body_of, cli_json, note


async def test_filters_come_before_the_cut(vault, dashboard, page):
    async with vault.batch() as batch:
        for number in range(300):
            batch.write(name=f"Note {number}", type="project", body=f"Deploy {number}.")
    late = "Filler. " * 90 + "Then deploy it."
    await note(vault, late, name="Rare", tags=["rare"])
    await note(vault.view(author="bo"), late + " Again.", name="Signed")
    await page.goto(dashboard(vault))
    names, facets = page.locator(".card b"), page.locator(".side")
    await button(facets, "rare 1").click()
    await page.keyboard.press("/")
    await page.keyboard.type("deploy")
    await expect(page.locator(".excerpt")).to_contain_text("Then deploy it.")
    await expect(names).to_have_text(["Rare"])
    await page.get_by_label("Remove the filter Tag").click()
    await expect(page.locator(".heading")).to_contain_text("302 memories for “deploy”")
    await button(facets, "bo 1").click()
    await expect(names).to_have_text(["Signed"])


async def test_by_file_key_mark_use_and_forgotten_state(vault, dashboard, page, tmp_path):
    code = checkout(tmp_path / "code", app="def charge_card(): ...\n", db="POOL = 1\n")
    async with working_in(code, vault) as agent:
        await note(agent, "Mind the pool.", "Scoped", files=["db.py"], key="db/pool")
        await note(agent, "`charge_card` must be retried.", "Named", key="pay/retry")
        old = await note(agent, "Gone by.", "Old", expires_at="2020-01-01")
        wrong = await note(agent, "Filler. " * 50 + "A zebra.", "Wrong", files=["db.py"])
        await agent.delete(wrong.id)
        await page.goto(dashboard(vault, project=code))
        names, facets = page.locator(".card b"), page.locator(".side")
        listed = cli_json("list", "--profile", "all", "--vault", vault.path)["total"]
        await expect(page.locator(".heading")).to_contain_text(f"{listed} memories")

        for label, typed, wanted in [
            ("About a file", "app.py", ["Named"]),
            ("About a file", "*.py", ["Named", "Scoped"]),
            ("Key starts with", "db/", ["Scoped"]),
        ]:
            await page.get_by_label(label).fill(typed)
            await expect(names).to_have_text(wanted)
            await page.get_by_label(label).clear()
        await button(facets, "expired 1").click()
        await expect(names).to_have_text(["Old"])
        await button(facets, "expired 1").click()

        await agent.read(old.id), await agent.search("gone by")
        await expect(page.locator(".card", has_text="Old")).to_contain_text("used 2×")
        await button(facets, "never reached an agent 2").click()
        await expect(names).to_have_text(["Named", "Scoped"])
        assert "Named" in await agent.briefing()
        await expect(names).to_have_count(0)
        await page.get_by_label("Remove the filter Use").click()

        await page.get_by_label("Search memories").fill("zebra")
        await button(page, "Show 1 forgotten").click()
        await expect(names).to_have_text(["Wrong"])
        await page.get_by_label("Search memories").clear()
        await expect(button(facets, "forgotten 1")).to_have_attribute("aria-pressed", "true")
        await names.click()
        await button(page, "Restore").click()
        await expect(button(facets, "live 4")).to_be_visible()
        assert await body_of(vault, wrong.id) == wrong.body


async def test_health_and_decisions_agree_with_the_vault(vault, dashboard, page, tmp_path):
    code = checkout(tmp_path / "code", app="")
    async with working_in(code, vault) as agent:
        old = await note(agent, "It is in gone.py.", "Old", evidence=["path:gone.py"])
        await note(agent, "It is in app.py.", "New", evidence=["path:app.py"], supersedes=[old.id])
        await agent.session_note(session_id="s1", decisions=["use npm", "tabs over spaces"])
        await agent.update("use npm", name="use pnpm", body="use pnpm")
        await agent.delete("tabs over spaces")
        await page.goto(dashboard(vault, project=code) + "#health")
        await button(page, "Check receipts").click()
        await expect(page.locator(".toast")).to_contain_text("Checked 2 memories")
        verdicts = (await agent.doctor()).verdicts
        assert verdicts == {"ok": 1, "unverified": 1, "rotting": 0, "dead": 0}
        for verdict, count in verdicts.items():
            tile = page.locator(".tile", has=page.get_by_text(verdict, exact=True))
            await expect(tile.locator("b")).to_have_text(str(count))
        await expect(page.locator("nav .badge")).to_have_count(0)

        await visit(page, "Decisions")
        await expect(page.locator(".heading")).to_contain_text(
            "1 standing, 0 reversed and 1 forgotten"
        )
        await expect(page.locator(".thread .standing p")).to_have_text("use pnpm")
        await expect(page.locator(".thread .forgotten p")).to_have_text("tabs over spaces")
        await agent.update("use pnpm", body="use pnpm 9 or later")
        await expect(page.locator(".thread .standing")).to_contain_text("9 or later")

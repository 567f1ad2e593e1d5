"""The header, the times, and who is doing what."""

import json

from dashboard.browsing import button, checkout, just_before, visit, working_in
from playwright.async_api import expect

from herdbook import open_vault
from herdbook.api import internal
from support import bare_remote, note


async def test_the_header_has_the_worst_of_all_vaults(vault, dashboard, page, home, tmp_path):
    team, remote = tmp_path / "team", bare_remote(tmp_path / "team.git")
    async with open_vault(team, project="acme/billing", sync=False) as other:
        await other.init(str(remote))
    (home / ".herdbook").mkdir(exist_ok=True)
    settings = {"vault": str(vault.path), "vaults": {"acme/billing": str(team)}}
    (home / ".herdbook/config.json").write_text(json.dumps(settings))
    await page.goto(dashboard(None))
    header, dialog = page.locator("header .sync"), page.get_by_role("dialog")
    await expect(header).to_contain_class("good")

    remote.rename(tmp_path / "away")
    async with open_vault(project="acme/billing", sync=False) as agent:
        await note(agent)
    await expect(header).to_contain_text("1 commit to push")
    await header.click()
    await button(dialog, "Sync now").click()
    await expect(dialog.get_by_role("alert")).to_be_in_viewport()
    own, mapped = (dialog.get_by_role("listitem").nth(at) for at in (0, 1))
    await expect(own).to_contain_text("Synced just now")
    await expect(mapped).to_contain_text(str(team))
    await expect(mapped).to_contain_text("Sync failed")
    await expect(header).to_contain_class("bad")

    (tmp_path / "away").rename(remote)
    await button(dialog, "Sync now").click()
    await expect(page.locator(".toast")).to_contain_text("1 pushed")
    await expect(header).to_contain_class("good")


async def test_times_move_on_by_themselves(vault, dashboard, page):
    await note(vault)
    await vault.sync()
    await page.clock.install()
    await page.goto(dashboard(vault))
    await expect(page.locator(".card time")).to_have_text("just now")
    await page.clock.fast_forward("02:00:30")
    await expect(page.locator(".card time")).to_have_text("2 hours ago")
    await expect(page.locator("header")).to_contain_text("Synced 2 hours ago")


async def test_claims_and_hand_offs_of_another_machine(clones, dashboard, page, tmp_path):
    here, there = clones
    (here.path / ".herdbook/config.yaml").write_text("sync:\n  poll_interval_s: 1\n")
    await here.sync()
    await page.goto(dashboard(here, sync=True))
    await visit(page, "Who is doing what")
    await expect(page.get_by_text("Nobody has claimed")).to_be_visible()

    billing = there.view(project="acme/billing")
    await internal.claim(there, "login", note="The form", files=["src/auth/**"], ttl=1200)
    held = (await internal.claim(billing, "refunds")).claim
    async with working_in(checkout(tmp_path / "code"), there, "cy") as agent:
        await agent.session_note(session_id="s1", handoff="Half done.", open_items=["Add tests"])
        await agent.sync()
    panels, dialog = page.get_by_role("article"), page.get_by_role("dialog")
    await expect(panels.first.locator("dd")).to_contain_text(
        ["bo", "acme/api", "The form", "src/auth/**", "19 minutes left"]
    )
    await expect(panels.last.locator("dd")).to_contain_text(["cy", "Half done.", "Add tests"])

    async def pass_on():
        await internal.release(billing, "refunds", token=held.token)
        await internal.claim(billing.view(author="dee"), "refunds")

    await just_before(page, "release", pass_on)
    await button(panels.filter(has_text="refunds"), "Release").click()
    await button(dialog, "Release it").click()
    await expect(dialog.get_by_role("alert")).to_contain_text("passed on")
    assert [claim.holder for claim in (await billing.claims()).claims] == ["dee"]
    await button(dialog, "Cancel").click()

    await button(panels.filter(has_text="dee"), "Release").click()
    await button(dialog, "Release it").click()
    await expect(page.locator(".toast")).to_contain_text("Released “refunds”, which dee had")
    await expect(panels).to_have_count(2)
    assert (await billing.claims()).claims == []
    assert [claim.name for claim in (await there.claims()).claims] == ["login"]

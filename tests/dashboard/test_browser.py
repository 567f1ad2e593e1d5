import shutil
import subprocess
import sys
from pathlib import Path

from dashboard.browsing import button, contradict
from playwright.async_api import expect

from herdbook import open_vault
from support import code_repository, note

SESSIONS = Path(__file__).parents[1] / "fixtures/claude-sessions"
MARKUP = "</script><img src=x onerror=\"document.title='owned'\"><b id=owned>$&{x}<!--<script>"
VIEWS = ("memories", "activity", "decisions", "conflicts", "health", "analytics")


async def body_of(vault, memory):
    return (await vault.read(memory.id)).memory.body


def save_page(vault, path, project="acme/api"):
    flags = ["--output", path, "--no-open", "--vault", vault.path, "--project", project]
    subprocess.run([sys.executable, "-m", "herdbook", "dashboard", *flags], check=True)
    return path.as_uri()


async def test_search_filters_and_what_arrives_meanwhile(vault, dashboard, page):
    await note(vault, "Filler. " * 60 + "Run the migration first.", name="Deploys", tags=["ops"])
    await note(vault, "Keep answers short.", name="Style", type="user", profile="global")
    await page.goto(dashboard(vault))
    names, facets = page.locator(".card b"), page.locator(".side")
    await expect(names).to_have_text(["Style", "Deploys"])
    await page.get_by_label("Search memories").fill("migratoin")
    await expect(names).to_have_text(["Deploys"])
    await expect(page.locator(".excerpt")).to_contain_text("Run the migration first.")
    await page.get_by_label("Search memories").fill("")
    await button(facets, "user 1").click()
    await expect(names).to_have_text(["Style"])

    await note(vault.view(author="bo"), "Tabs.", name="Indents", type="user")
    await expect(names).to_have_text(["Indents", "Style"])
    (vault.path / "memories/user/constructor.md").write_text("Typed by hand")
    await expect(button(facets, "user 3")).to_have_attribute("aria-pressed", "true")
    await expect(button(facets, "project 1")).to_be_visible()
    assert not (vault.path / ".git/herdbook/reads").exists()


async def test_an_edit_that_races_an_agent_merges_or_shows_both(vault, dashboard, page):
    memory = await note(vault, "Port 80.\n\nHost a.", tags=["net"])
    await page.goto(dashboard(vault))
    await page.locator(".card").click()
    form, body = page.get_by_role("dialog"), page.locator("[name=body]")

    await button(page, "Edit").click()
    await body.fill("Port 81.\n\nHost a.")
    await vault.update(memory.id, body="Port 80.\n\nHost b.")
    await expect(form).to_contain_text("has changed since you began")
    await button(form, "Save").click()
    await expect(page.locator(".toast")).to_contain_text("merged")
    assert await body_of(vault, memory) == "Port 81.\n\nHost b."

    await expect(page.locator(".inspector .markdown")).to_contain_text("Port 81. Host b.")
    await button(page, "Edit").click()
    await body.fill("Port 82.\n\nHost b.")
    await page.locator("[name=tags]").fill("net, mine")
    await vault.update(memory.id, body="Port 99.\n\nHost b.", add_tags=["theirs"])
    await button(form, "Save").click()
    await expect(form.locator("mark")).to_have_text(["Port 82.", "Port 99."])
    assert await body_of(vault, memory) == "Port 99.\n\nHost b."

    # Neither Escape nor a reload loses the text, or the revision that it was based on.
    await page.keyboard.press("Escape")
    page.on("dialog", lambda question: question.accept())
    await page.reload()
    await page.locator(".card").click()
    await button(page, "Edit draft").click()
    await button(form, "Save").click()
    await button(form, "Keep mine").click()
    await expect(form).to_be_hidden()
    saved = (await vault.read(memory.id)).memory
    assert (saved.body, sorted(saved.tags)) == ("Port 82.\n\nHost b.", ["mine", "net", "theirs"])

    await expect(page.locator(".inspector .markdown")).to_contain_text("Port 82.")
    await button(page, "Edit").click()
    await body.fill("Worth keeping.")
    await vault.delete(memory.id)
    await button(form, "Save").click()
    await button(form, "Save as a new memory").click()
    await expect(page.locator(".excerpt")).to_have_text(["Worth keeping."])


async def test_each_way_to_settle_a_conflict(clones, dashboard, page):
    a, b = clones
    memories = {name: await note(a, name=name) for name in ("One", "Two", "Three")}
    for memory in memories.values():
        await contradict(clones, memory, "Use port 81.", "Use port 82.")
    await page.goto(dashboard(b, "--author", "bo") + "#conflicts")
    panel = {name: page.locator("article", has_text=name) for name in memories}
    await expect(panel["One"].get_by_label("Mine")).to_contain_text("Use port 82.")
    await expect(panel["One"].get_by_label("Theirs")).to_contain_text("Use port 81.")
    await button(panel["One"], "Keep mine").click()
    await expect(panel["One"]).to_be_hidden()
    await button(panel["Two"], "Keep theirs").click()
    await expect(panel["Two"]).to_be_hidden()
    await button(panel["Three"], "Edit and settle").click()
    await expect(page.get_by_label("The other side")).to_contain_text("Use port 82.")
    await page.locator("[name=body]").fill("Use both.")
    await button(page, "Save").click()
    await expect(page.get_by_text("No open conflicts")).to_be_visible()
    bodies = [await body_of(b, memory) for memory in memories.values()]
    assert bodies == ["Use port 82.", "Use port 81.", "Use both."]

    await page.get_by_text("3 commits to push").click()
    await button(page, "Sync now").click()
    await expect(page.locator("header")).to_contain_text("Synced")
    assert (await a.sync()).conflicts == []


async def test_markup_in_every_field_stays_text(clones, dashboard, page, tmp_path):
    a, b = clones
    links = "[run](javascript:alert(1)) ![far](https://example.invalid/x.png) [api](/api/sync)"
    fields = dict.fromkeys(("name", "description", "profile"), MARKUP)
    fields |= {"tags": [MARKUP], "evidence": [f"grep:{MARKUP}"], "kind": "decision"}
    memory = await note(a.view(author=MARKUP), f"{MARKUP}\n\n**bold** {links}\n\nOne.", **fields)
    await contradict(clones, memory, *(memory.body.replace("One", MARKUP + n) for n in "12"))
    project = code_repository(tmp_path / "code", "git@example.invalid:acme/api.git")
    sessions = project / ".claude-sessions"
    shutil.copytree(SESSIONS, sessions)
    (sessions / "decisions.md").write_text(f"## {MARKUP}\n- [2026-01-02] Y: {MARKUP}\n")
    (sessions / "sessions/2026-01-02-x.md").write_text("## Errors\n" + f"- `{MARKUP}`\n" * 2)
    (b.path / "memories/project/<b id=owned>.md").write_text(MARKUP)
    planted = page.locator(
        "#owned, img, #app script, [onerror], .markdown a[href]:not([href^=http])"
    )

    for url in (dashboard(b, project=project), save_page(b, tmp_path / "page.html", project)):
        await page.goto(url)
        await page.locator(".card").click()
        inspector = page.locator(".inspector")
        await expect(inspector.locator("> h2")).to_have_text(MARKUP)
        await expect(inspector.locator(".markdown p").first).to_have_text(MARKUP)
        await expect(inspector.locator("strong")).to_have_text("bold")
        await expect(inspector.locator(".receipts code")).to_have_text(f"grep:{MARKUP}")
        if url.startswith("http"):
            await inspector.locator("summary").last.click()
            await expect(inspector.locator(".diff")).to_contain_text(MARKUP)
        for view in VIEWS:
            await page.evaluate("view => { location.hash = view }", view)
            await expect(page.locator(f".view-{view}")).to_contain_text("<b id=owned>")
            await expect(planted).to_have_count(0)
        await page.keyboard.press("Control+k")
        await expect(page.get_by_role("option").last).to_contain_text(MARKUP)
        await expect(planted).to_have_count(0)
        assert await page.title() == "Analytics · herdbook"


async def test_a_memorys_whole_life_by_keyboard_alone(vault, dashboard, page):
    keys, toast = page.keyboard, page.locator(".toast")

    async def tab_to(target):
        await expect(target).to_be_visible()
        for _ in range(40):
            if await target.evaluate("element => element === document.activeElement"):
                return await keys.press("Enter")
            await keys.press("Tab")
        raise AssertionError("Tab does not reach it.")

    await page.goto(dashboard(vault))
    await expect(page.get_by_text("Nothing is remembered yet")).to_be_visible()
    await keys.press("n")
    await expect(page.locator("[name=name]")).to_be_focused()
    await keys.type("Port")
    for _ in range(2):
        await keys.press("Tab")
    await keys.type("Eighty.")
    await keys.press("Control+Enter")
    await expect(page.locator(".inspector .markdown")).to_have_text("Eighty.")
    [memory] = (await vault.list()).memories

    await keys.press("Escape")
    await keys.press("j")
    await expect(page.locator(".card")).to_be_focused()
    await keys.press("Enter")
    await expect(button(page, "Edit")).to_be_visible()
    await keys.press("e")
    await expect(page.locator("[name=name]")).to_be_focused()
    await keys.press("End")
    await keys.type("s")
    await keys.press("Enter")
    await expect(page.locator(".versions summary")).to_have_count(2)
    await tab_to(page.locator(".versions summary").last)
    await expect(page.locator(".diff .added", has_text="name: Port")).to_be_visible()
    await tab_to(button(page, "Restore this version"))
    await expect(page.locator(".inspector > h2")).to_have_text("Port")

    await keys.press("Escape")
    await expect(page.locator(".card")).to_be_focused()
    await keys.press("Control+k")
    await expect(page.get_by_role("combobox", name="A memory")).to_be_focused()
    await keys.type("eighty")
    await expect(page.get_by_role("listbox").get_by_role("option")).to_have_count(1)
    await keys.press("Enter")
    await tab_to(button(page, "Forget"))
    await expect(page.get_by_label("Reason")).to_be_focused()
    await keys.press("Enter")
    await expect(toast).to_contain_text("Forgotten")
    assert (await vault.list()).total == 0
    await tab_to(button(page, "Restore"))
    await expect(toast).to_contain_text("Restored")
    assert await body_of(vault, memory) == "Eighty."

    await keys.press("?")
    await expect(page.get_by_label("system")).to_be_focused()
    await keys.press("ArrowLeft")
    await page.reload()
    await expect(page.locator("html")).to_have_attribute("data-theme", "dark")


async def test_a_saved_page_has_search_verdicts_reversals_and_charts(tmp_path, page):
    project = code_repository(tmp_path / "code", "git@example.invalid:acme/api.git")
    shutil.copytree(SESSIONS, project / ".claude-sessions")
    (project / "here.py").touch()
    async with open_vault(tmp_path / "vault", project=project) as vault:
        old = await note(vault, name="Use npm", kind="decision")
        await note(
            vault, "x " * 300 + "Café", name="Use pnpm", kind="decision", supersedes=[old.id]
        )
        await note(vault, name="Claim", evidence=["path:here.py", "path:gone.py"])
    await page.context.set_offline(True)
    await page.goto(save_page(vault, tmp_path / "out/page.html", project))
    await page.get_by_label("Search memories").fill("cafe")
    await expect(page.locator(".card b")).to_have_text(["Use pnpm"])
    await expect(button(page, "New memory")).to_have_count(0)
    await page.get_by_role("link", name="Health").click()
    await expect(page.locator("article .badge")).to_have_text(["dead", "no failure", "fail"])
    await page.get_by_role("link", name="Decisions").click()
    await expect(page.locator(".thread", has_text="Use pnpm").locator(".reversed p")).to_have_text(
        "Use npm"
    )
    await expect(page.locator(".thread", has_text="outbox").locator(".reversed")).to_contain_text(
        "Redis"
    )
    await page.get_by_role("link", name="Analytics").click()
    await expect(page.locator("canvas").first).to_be_visible()
    assert (tmp_path / "out/page.html").stat().st_mode & 0o077 == 0


async def test_two_spellings_of_a_tag_or_a_profile_are_one_filter(vault, page, tmp_path):
    for name, tags in {"A": ["#deploy", "C#"], "B": ["deploy"], "C": ["C"]}.items():
        await note(vault, name=name, tags=tags)
    (vault.path / "memories/project/typed.md").write_text("---\nprofile: Acme/API\n---\nTyped.")
    await page.goto(save_page(vault, tmp_path / "page.html"))
    facets = page.locator(".side")
    await expect(button(facets, "C# 1")).to_be_visible()
    await expect(facets.get_by_label("Profile").locator(".count")).to_have_text(["4"])
    await button(facets, "deploy 2").click()
    await expect(page.locator(".card b")).to_have_text(["B", "A"])

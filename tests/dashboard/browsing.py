"""What the browser tests share."""

from contextlib import asynccontextmanager

from playwright.async_api import expect

from herdbook import open_vault
from support import code_repository, git


def button(scope, name):
    return scope.get_by_role("button", name=name, exact=True)


async def click_twice(page, target, between):
    """At one spot, whatever has moved there."""
    await expect(target).to_be_enabled()
    box = await target.bounding_box()
    spot = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    # Stopped, so that the second click is soon after the first on a slow machine too.
    await page.clock.pause_at(await page.evaluate("Date.now()") / 1000 + 2)
    await page.mouse.click(*spot)
    await between()
    await page.clock.run_for(200)
    await page.mouse.click(*spot)
    await page.clock.resume()


async def contradict(clones, memory, first, second):
    """The second clone's text is set aside, and both clones have the conflict."""
    a, b = clones
    await a.sync(), await b.sync()
    await a.update(memory.id, body=first)
    await b.update(memory.id, body=second)
    for clone in (a, b, a):
        await clone.sync()


async def visit(page, view):
    await page.get_by_role("navigation").get_by_role("link", name=view).click()


def under_review(vault, author="bot"):
    """An agent's tools, by name."""
    (vault.path / ".herdbook/config.yaml").write_text("review: agents\n")
    return {tool.__name__: tool for tool in vault.view(author=author).tools()}


def checkout(folder, **files):
    """Of the project acme/api. Each keyword is a Python module."""
    if not folder.exists():
        code_repository(folder, "git@example.invalid:acme/api.git")
    for name, text in files.items():
        (folder / f"{name}.py").write_text(text)
    git(folder, "add", "--all")
    git(folder, "commit", "--allow-empty", "-m", "Code")
    return folder


@asynccontextmanager
async def working_in(code, vault, author="ada"):
    async with open_vault(vault.path, author=author, project=code, sync=False) as opened:
        yield opened


async def just_before(page, call, race):
    """Run `race` after the page has sent its next `call`, and before the server gets it."""

    async def hold(route):
        await race()
        await route.continue_()

    await page.route(f"**/api/{call}", hold, times=1)

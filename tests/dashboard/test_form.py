"""The form and the inspector follow the table of fields."""

from playwright.async_api import expect

from herdbook.model import table
from samples import held, samples
from support import note


async def test_each_field_is_shown_and_can_be_edited(vault, dashboard, page):
    ids = [(await note(vault, name=name)).id for name in ("Older", "Oldest")]
    first = samples(0, ids) | {"profile": "acme/api"}
    memory = (await vault.write(**first)).memory
    await page.goto(dashboard(vault))
    await page.locator(".card", has_text=memory.name).click()
    for name, value in first.items():
        text = f"{value:g}" if isinstance(value, float) else "".join(value)
        text = {"time": text[:4], "ids": "Older"}.get(table.FIELDS[name].shape.form, text)
        await expect(page.locator(".inspector")).to_contain_text(text, ignore_case=True)

    await page.get_by_role("button", name="Edit", exact=True).click()
    form = page.get_by_role("dialog")
    second = samples(1, ids, [field for field in table.OFFERED if field.in_form])
    await expect(form.locator("[name]")).to_have_count(len(second))
    for name, value in second.items():
        control = form.locator(f"[name={name}]")
        typed = value[0] if isinstance(value, list) else str(value)
        if table.FIELDS[name].shape.form == "choice":
            await control.select_option(typed)
        else:
            await control.press("Control+a")
            await page.keyboard.type(typed)
    await form.get_by_role("button", name="Save", exact=True).click()
    await expect(form).to_be_hidden()
    assert held((await vault.read(memory.id)).memory, first) == first | second

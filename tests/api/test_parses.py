"""A call parses each version that it touches once, or not at all if a call just before it did."""

import pytest

from herdbook.model import fields, frontmatter
from support import note


@pytest.fixture
def parses(monkeypatch):
    """How many files a call parses, if it starts with none in memory."""
    parse, parsed = frontmatter.parse, []
    monkeypatch.setattr(frontmatter, "parse", lambda data: parsed.append(data) or parse(data))

    async def count(call, *, warm=False):
        if not warm:
            fields._read.cache_clear()
        parsed.clear()
        await call
        assert len(parsed) == len(set(parsed))
        return len(parsed)

    return count


def text(port, host):
    return f"Port {port}.\n\nHost {host}."


async def test_a_write_parses_only_the_new_file(vault, parses):
    assert await parses(note(vault)) == 1
    # Though it has the index take in the one before.
    assert await parses(note(vault, name="Another"), warm=True) == 1


async def test_an_update_parses_each_version_once(vault, parses):
    old = await note(vault, text(80, "a"))
    # The current version, the edit, and the edit with its time.
    assert await parses(vault.update(old.id, body=text(81, "a"))) == 3
    # Also the base, and the merge.
    assert await parses(vault.update(old.id, body=text(80, "b"), base_revision=old.revision)) == 5

    source = await vault.source(old.id)
    edit = vault.edit(old.id, f"{source.text}More.\n", base_revision=source.revision)
    assert await parses(edit) == 3
    # That version. The index reads the current one by the quick way for the usual form.
    assert await parses(vault.read(old.id, revision=old.revision)) == 1


async def test_a_caller_who_changes_a_list_changes_no_later_answer(vault):
    memory = await note(vault, tags=["net"])
    memory.tags.append("mine")
    assert (await vault.read(memory.id)).memory.tags == ["net"]

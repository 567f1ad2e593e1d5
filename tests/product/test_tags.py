"""`#deploy` and `deploy` are one tag wherever tags are compared. `C#` is not `C`."""

import pytest

from herdbook.analytics import habits
from herdbook.model import fields
from herdbook.model.frontmatter import Document
from herdbook.model.merge import merge
from herdbook.sessions import derived, listing, parser
from support import note


async def test_filters_and_counts_find_both_and_files_stay_as_typed(vault):
    for number, tag in enumerate(["#deploy", "deploy", "deploy", "C#", "C", "#"]):
        assert (await note(vault, name=f"N{number}", tags=[tag])).tags == [tag]
    for tag, count in {"deploy": 3, "#Deploy": 3, "C#": 1, "#c": 1, "#": 1}.items():
        assert (await vault.list(tags=[tag])).total == count
    assert len((await vault.search("deploy", tags=["#deploy"])).results) == 3
    assert (await vault.stats()).tags == {"deploy": 3, "C#": 1, "C": 1, "#": 1}


async def test_changes_and_twins(vault):
    id = (await note(vault, name="A", tags=["#deploy", "C#"])).id
    assert (await note(vault, name="A", tags=["deploy", "C#"])).id == id
    assert not (await vault.update(id, add_tags=["deploy"], remove_tags=["C"])).changed
    await vault.update(id, tags=["deploy", "C#"])
    await vault.undo(id)
    assert (await vault.read(id)).memory.tags == ["#deploy", "C#"]
    assert (await vault.update(id, remove_tags=["deploy"])).memory.tags == ["C#"]


@pytest.mark.parametrize(
    ("base", "ours", "theirs", "merged"),
    [
        ("x", "x #a", "x a", "x #a"),
        ("a", "#a", "x", "x"),
        ("a", "x", "#a", "x"),
        ("a", "a x", "#a", "x #a"),
        ("a #a", "a", "#a", "a"),
        ("x", "x C#", "x C", "x C# C"),
    ],
)
def test_merges(base, ours, theirs, merged):
    def version(tags):
        document = Document(body="Text.")
        fields.assign(document, {"tags": tags.split()})
        return fields.Version("memories/user/m.md", document.render())

    result = merge(*map(version, (base, ours, theirs)))
    assert fields.load(result.version)[1].tags == merged.split()


def test_sessions_and_their_analytics(tmp_path):
    sessions = []
    for number, tags in enumerate(['["#deploy", deploy, "C#"]', "[deploy, C]", "[deploy]"]):
        path = tmp_path / f"2026-01-0{number + 1}_s.md"
        path.write_text(f"---\nsession_id: s{number}\ntags: {tags}\n---\n")
        sessions.append(parser.load(path))
    assert sessions[0].tags == ["#deploy", "C#"]
    assert habits.patterns(sessions, []).top_topics == {"deploy": 3, "C": 1, "C#": 1}
    assert (
        derived._topics("# Topics\n", map(listing.Listed.of, sessions), set()).count("\n## ") == 3
    )

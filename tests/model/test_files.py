"""Reading and rewriting one file."""

import difflib

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from herdbook.model import fields, frontmatter
from herdbook.model.errors import InvalidError
from herdbook.model.fields import Version
from herdbook.model.frontmatter import Document
from herdbook.model.memory import KINDS, TYPES
from herdbook.model.times import parse_time, stamp

PATH = "memories/project/mem_aaaaaaaaaaaa.md"

ELEFANTE = """\
---
id: mem_-Xy_9Qr7TtUu
type: feedback
name: "Søren signs off releases \\U0001F680"
description: >-
  Ask before tagging, even when every check is green and the change is
  only a patch
profile: example/shop
importance: 0
tags:
  - リリース
  - c++
created_at: '2026-03-01T08:00:00.120Z'
updated_at: '2026-03-02T08:00:00.120Z'
last_accessed_at: null
author: some-client/1.2.3
access_count: 0
---
Ask first.

---

```yaml
---
ask: true
```
"""


def read(data, path=PATH):
    return fields.load(Version(path, data.encode() if isinstance(data, str) else data))[1]


def with_keys(keys):
    return f"---\n{keys}\n---\nBody\n"


def updated(text, **values):
    document = frontmatter.parse(text.encode())
    document.body = values.pop("body", document.body)
    fields.assign(document, values)
    return document.render().decode()


def diff(old, new):
    lines = difflib.ndiff(old.splitlines(keepends=True), new.splitlines(keepends=True))
    return [line.rstrip("\r\n") for line in lines if line[0] in "+-"]


@pytest.mark.parametrize(
    ("typed", "value"),
    [
        ("description: Deploy rule: tag first", "Deploy rule: tag first"),
        ("description: Fixes #12 for good", "Fixes #12 for good"),
        ("description: One\n  two: three", "One two: three"),
        ("description: |-\n  One\n  two: three", "One\ntwo: three"),
        ("description: null", None),
        ("name: yes", "yes"),
        ("name: 1.10", "1.10"),
        ("name: [ADR-7] *never* floats", "[ADR-7] *never* floats"),
        ("name: 'Fast' means 5 ms", "'Fast' means 5 ms"),
        ("name: 'It''s: quoted' # why", "It's: quoted"),
        ('name: ""', "Body"),
        ("name:Tight", "Tight"),
        ("type: Feedback", "feedback"),
        ("created_at: 2026-04-14", "2026-04-14T00:00:00.000Z"),
        ("created_at: 2026-4-14 9:30:00 +02:00", "2026-04-14T07:30:00.000Z"),
        ("created_at: April 14, 2026", "2026-04-14T00:00:00.000Z"),
        ("tags: [2026, no]", ["2026", "no"]),
        ("tags: a, b", ["a", "b"]),
        ("tags: #a #b", ["a", "b"]),
        ("tags:\n- a\n-\n- a\n- b # why", ["a", "b"]),
        ("tags:\n\t- a", ["a"]),
        ("tags: [\n  a,\n]", ["a"]),
        ("tags: null # none yet", []),
        ("evidence:\n  - path: src/a.py", ["path: src/a.py"]),
        ("evidence: grep:a,b", ["grep:a,b"]),
        ("confidence: 80%", 0.8),
        ("profile: Global", None),
        ("id: mem_other", "mem_aaaaaaaaaaaa"),
    ],
)
def test_values_read_as_their_typist_meant(typed, value):
    assert getattr(read(with_keys(typed)), typed.partition(":")[0]) == value


CLEAN = "---\nName : Port\n---\nOne\nTwo\n"
UNTIDY = {
    "BOM": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "blank lines above": "\n \n" + CLEAN,
    "no final newline": CLEAN.rstrip(),
    "blank lines around the body": CLEAN.replace("One", "\nOne") + "\n\n",
    "spaces after the fences": CLEAN.replace("---", "--- "),
}


@pytest.mark.parametrize("case", UNTIDY)
def test_an_untidy_file_reads_as_a_clean_one_and_keeps_its_form(case):
    text = UNTIDY[case]
    assert (read(text).name, read(text).body) == ("Port", "One\nTwo")
    assert updated(text, body="Uno\nTwo") == text.replace("One", "Uno")


def test_a_plain_note_is_a_memory():
    memory = read("# Build steps\n\nRun make.", "memories/reference/notes.md")
    assert (memory.id, memory.type, memory.name) == ("notes", "reference", "Build steps")
    assert updated("Run make.\n", tags=["ci"]) == "---\ntags:\n  - ci\n---\nRun make.\n"


def test_a_derived_name_is_cut_at_a_word():
    assert read("\n#\n" + "word " * 500).name == " ".join(["word"] * 19) + "…"


def test_lengths_bind_the_api_and_not_files():
    memory = read(with_keys(f"name: {'n' * 500}\ntags: [{', '.join(map(str, range(500)))}]"))
    assert (len(memory.name), len(memory.tags)) == (500, 500)


UNREADABLE = {
    "not UTF-8": CLEAN.encode("utf-16"),
    "NUL": CLEAN.encode("utf-16-le"),
    "empty": "\n",
    "never ends": "---\nname: a\n",
    "larger than 1 MiB": "a" * (2**20 + 1),
    "line 3 repeats the key": with_keys("name: a\nName: b"),
    "conflict marker": with_keys("name: a\n<<<<<<< HEAD"),
    "line 4 is not": "\n" + with_keys("name: a\nstray words"),
    "alias": with_keys("a: &a [x]\nb: [*a, *a]"),
    "levels deep": with_keys("a: " + "[" * 9 + "]" * 9),
    "`type`": with_keys("type: poem"),
    "`tags` is not valid YAML": with_keys("tags: [a"),
    "`author` is not valid YAML": with_keys("author: !%ED%A0%80 a"),
    "`profile` is not valid YAML": with_keys("profile: a\u2028k: b"),
    "not a number": with_keys("importance: nan"),
    "reads one way only": with_keys("created_at: 01/02/2026"),
}


@pytest.mark.parametrize("cause", UNREADABLE)
def test_an_unreadable_file_is_named_with_the_cause(cause):
    with pytest.raises(InvalidError, match=cause) as caught:
        read(UNREADABLE[cause])
    assert caught.value.message.startswith(PATH)
    assert caught.value.details == {"path": PATH}


def test_a_misplaced_file_says_where_it_belongs():
    with pytest.raises(InvalidError, match="move or rename"):
        read(CLEAN, "memories/my notes.md")


def test_elefante_files_load_and_render_unchanged():
    memory = read(ELEFANTE, "memories/feedback/mem_-Xy_9Qr7TtUu.md")
    theirs = yaml.safe_load(ELEFANTE.split("---\n")[1])
    del theirs["last_accessed_at"], theirs["access_count"]
    assert {key: getattr(memory, key) for key in theirs} == theirs
    assert memory.body == "Ask first.\n\n---\n\n```yaml\n---\nask: true\n```"
    assert updated(ELEFANTE, **theirs) == ELEFANTE


def test_an_update_shows_only_what_changed():
    new = updated(ELEFANTE, importance=3.0, tags=["リリース", "c++", "ci"], kind=None)
    assert diff(ELEFANTE, new) == ["- importance: 0", "+ importance: 3", "+   - ci"]


def test_comments_and_unknown_keys_survive_an_update():
    keys = "# top\nodd: {not: yaml\nimportance: 1 # low\n\nOwner:\n  team: a # core\n# end"
    assert updated(with_keys(keys), importance=2.0) == with_keys(
        keys.replace("importance: 1 # low", "# low\nimportance: 2")
    )


@pytest.mark.parametrize(
    ("typed", "values", "written"),
    [
        ("tags:\n  - é # one\n# two\n  - '#b'", {"tags": []}, "# one\n# two\ntags: []"),
        ("tags: #a #b", {"tags": ["a"]}, "tags:\n  - a"),
        ("name: Fix #12", {"name": "Fixed"}, "name: Fixed"),
        ("name: 'Fix' #12", {"name": "Fixed"}, "#12\nname: Fixed"),
        ("name: > # why\n  Fix #12", {"name": "Fixed"}, "# why\nname: Fixed"),
        ("name: a\n# why\n  b", {"name": "Fixed"}, "# why\nname: Fixed"),
        ("  # why\nkind: fact\nname: a", {"kind": None}, "name: a\n# why"),
    ],
)
def test_a_rewritten_key_keeps_its_comments_and_invents_none(typed, values, written):
    assert updated(with_keys(typed), **values) == with_keys(written)


AWKWARD = [
    *"\n\r\t \"'#:-[]{},&*!|>%@`~\\?=<_.0\x1b\x7f\x85\xa0\u2028\ufeff\uffffé🐘",
    *("---", ": ", " #", "null", "No", "true", "1e3", "0x1f", "2026-04-14", "a", "<<"),
]
texts = st.text() | st.lists(st.sampled_from(AWKWARD), max_size=5).map("".join)
texts = texts.map(lambda text: text.replace("\0", ""))
filled = texts.map(str.strip).filter(bool)
lists = st.lists(filled, max_size=3, unique=True)
values = st.fixed_dictionaries(
    {
        "type": st.sampled_from(TYPES),
        "name": filled,
        "description": st.none() | filled,
        "author": filled,
        "tags": lists,
        "evidence": lists.filter(bool),
        "importance": st.floats(0, 10),
        "kind": st.sampled_from(KINDS),
        "created_at": st.datetimes().map(stamp),
    }
)


@settings(max_examples=200)
@given(values, texts.map(frontmatter.tidy_body))
def test_what_we_write_reads_back_here_and_in_any_yaml_parser(values, body):
    document = Document(body=body)
    fields.assign(document, values)
    data = document.render()
    memory = read(data)
    assert {key: getattr(memory, key) for key in values} == values
    assert memory.body == body
    assert frontmatter.parse(data).render() == data
    assert yaml.safe_load(data[4:].partition(b"\n---\n")[0]) == values


@given(st.sampled_from(["Plain", "\n\nPlain", "---\n---", "---\na: 1\n---\n\n"]), texts)
def test_any_body_can_replace_another(text, body):
    body = frontmatter.tidy_body(body)
    assert frontmatter.parse(updated(text, body=body).encode()).body == body


KEYS = ["name", "description", "tags", "evidence", "importance", "expires_at", "author", "other"]
PIECES = [*AWKWARD, *(f"\n{key}: " for key in KEYS), "\n  ", "\n  - ", "\n# c", "&a ", "!t ", "|\n"]
heads = st.builds(
    lambda key, rest: with_keys(f"{key}: {''.join(rest)}").encode(),
    st.sampled_from(KEYS),
    st.lists(st.sampled_from(PIECES), max_size=8),
)


@settings(max_examples=600)
@given(st.binary() | texts.map(str.encode) | heads)
def test_any_bytes_are_refused_as_invalid_or_render_as_they_were(data):
    try:
        document, _ = fields.load(Version(PATH, data))
    except InvalidError as error:
        outcome, wanted = error.details, {"path": PATH}
    else:
        # Only mixed line ends do not come back as they were.
        outcome, wanted = (
            side.replace(b"\r\n", b"\n").replace(b"\r", b"\n") for side in (document.render(), data)
        )
    assert outcome == wanted


@given(st.datetimes())
def test_a_stamp_is_its_own_spelling(moment):
    assert parse_time(stamp(moment)) == stamp(moment)


@pytest.mark.parametrize("zone", ["+00:60", "-0175", " +00:99"])
def test_a_zone_that_does_not_exist_is_refused(zone):
    with pytest.raises(InvalidError):
        parse_time(f"2026-04-14T09:30{zone}")


def test_a_tab_indents_also_after_spaces():
    text = b"---\ntags:\n    - a\n  \t- b\n---\nText.\n"
    assert fields.load(Version(PATH, text))[1].tags == ["a", "b"]

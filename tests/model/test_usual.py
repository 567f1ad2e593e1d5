import random

from herdbook.model import fields, usual
from herdbook.model.errors import InvalidError
from herdbook.model.table import KEYS

VALUES = [
    *("", " ", " null", " null ", " Null", " ~", " []", " ''", ' ""', ' " "', " 'null'", ' "null"'),
    *(" user", " User ", ' "fact"', " 0", " 3", " '0.5'", " 80%", " global", " a, b", ' "a, b"'),
    *(
        " Fix #12",
        " Rule: tag",
        ' "é"',
        " é",
        " 'it''s'",
        ' "a\\nb"',
        " *.py",
        " #a #b",
        "x",
        "//x",
    ),
    *(' ["a", "b"]', " [a, a]", ' ["null"]', "\n  - a\n  - null", "\n  - a\n  - b c", "\n- a"),
    *(" a\n  - b", ' "a"\n  b', " >\n  a", "\n  - 'src/*'\n  - a", " a\n# b", " a\n", " a\n--- "),
    *(" '2026-04-14T09:30:00.000Z'", " '2026-02-30T09:30:00.000Z'", " 2026-04-14", " 'a\u2028b'"),
    *(" [[[[[[[[[[a]]]]]]]]]]", " a\x0b", " 'a\tb'", "\ta", " {a: b}", " a:b: c"),
]
BODIES = ["", "Text", "\n\n  Text \n\n", "---\nText\n", "# Title\r\nText", "\ufeffText"]


def outcome(read):
    try:
        return read()
    except InvalidError as error:
        return error.message


def test_the_quick_reading_of_a_file_is_the_careful_one():
    pick, keys, quick = random.Random(0), [*KEYS, "id", "Name", "body"], 0
    heads = [f"{key}:{value}\n" for key in keys for value in VALUES]
    for head in [*heads, *("".join(pick.choices(heads, k=3)) for _ in range(1500))]:
        data = f"---\n{head}---\n{pick.choice(BODIES)}".encode()
        one = fields.Version("memories/project/a.md", data)
        careful = outcome(lambda one=one: fields.load(one, "project")[1])
        assert outcome(lambda one=one: fields.memory_of(one, "project")) == careful, data
        quick += usual.read(data) is not None
    assert quick > 500

"""PROTOCOL.md's tables agree with the definitions in the code."""

import re
from pathlib import Path

from herdbook import HerdbookError
from herdbook.server.catalogue import TOOLS

PROTOCOL = (Path(__file__).parents[2] / "PROTOCOL.md").read_text()


def test_the_error_codes():
    table = PROTOCOL.partition("| Code | Meaning")[2].partition("\n\n")[0]
    listed = re.findall(r"^\| `(\w+)` \|", table, re.M)
    assert listed == [error.code for error in HerdbookError.__subclasses__()]


def test_the_tools():
    rows = re.findall(r"^\| `(memory_\w+)` \|(.*)\|(.*)\|$", PROTOCOL, re.M)
    assert len(rows) >= 8
    for name, arguments, result in rows:
        tool = TOOLS[name]
        assert set(re.findall(r"`(\w+)`", arguments)) <= tool.parameters.keys()
        assert tuple(re.findall(r"\*\*`(\w+)`", arguments)) == tool.required
        assert set(re.findall(r"`(\w+)`", result)) <= set(tool.result.__struct_fields__)

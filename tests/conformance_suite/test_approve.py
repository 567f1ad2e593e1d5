"""The optional `approve` command of an implementation's file."""

import pytest
from herdbook_conformance.case import all_cases
from herdbook_conformance.implementation import BadInput, load
from herdbook_conformance.versions import cases_for


def names(tmp_path, line):
    toml = tmp_path / "x.toml"
    toml.write_text(f'name = "x"\nprotocol = 1.1\ncommand = ["x", "{{vault}}"]\n{line}\n')
    return {case.name for case in cases_for(load(toml), all_cases())}


def test_only_the_cases_of_approved_commands_depend_on_it(tmp_path):
    more = names(tmp_path, 'approve = ["x", "approve"]') - names(tmp_path, "")
    assert {name.partition("/")[0] for name in more} == {"approved"}


@pytest.mark.parametrize("value", ['"x approve"', "[]", "true"])
def test_it_is_a_list_of_words(tmp_path, value):
    with pytest.raises(BadInput, match="`approve` must be a list of words"):
        names(tmp_path, f"approve = {value}")

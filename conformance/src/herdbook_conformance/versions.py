"""The cases that a claim is held to. They depend on its version, and on whether it is a server."""

from dataclasses import replace

from herdbook_conformance import data
from herdbook_conformance.case import Case
from herdbook_conformance.cases.text_format import format_cases
from herdbook_conformance.implementation import Implementation


def cases_for(candidate: Implementation, cases: list[Case]) -> list[Case]:
    if candidate.is_format_only:
        return format_cases()
    if not candidate.approve:
        # A program need not offer a way to approve commands, and then it never runs one.
        cases = [case for case in cases if not case.name.startswith("approved/")]
    if candidate.protocol != 1:
        return cases
    released, since = data.released()["cases"], set(data.added_to_released())
    return [
        replace(case, rules=tuple(was["rules"].split()), should=was.get("should", False))
        if (was := released.get(case.name))
        else case
        for case in cases
        if case.name in released or case.name in since
    ]

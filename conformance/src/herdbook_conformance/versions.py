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
    # A later case may rest on a later rule, so version 1.0 meets none of them.
    released = data.released()["cases"]
    return [
        replace(case, rules=tuple(was["rules"].split()), should=was.get("should", False))
        for case in cases
        if (was := released.get(case.name))
    ]

"""Cuts each MUST of PROTOCOL.md into clauses, and holds them against conformance/clauses/.

Run it to see what is missing, for all rules or for those that start with the given words.
"""

import fnmatch
import re
import sys
import tomllib
from pathlib import Path

from herdbook_conformance.case import all_cases

ROOT = Path(__file__).parents[2]
_RULE = re.compile(r"^(?:- )?\*\*([A-Z]+-\d+)\*\*", re.M)
_FENCE = re.compile(r"^ *```\w*\n.*?^ *```$", re.M | re.S)
_TABLE_HEAD = re.compile(r"^\|.*\n\|---.*$", re.M)
_BLOCK = re.compile(r"\n\n|\n *\d+\. |\n- |\n(?=\|)")
_CODE = re.compile(r"(`+).*?\1")
_SENTENCE = re.compile(r"(?<=\.) |; ")
_JOINT = re.compile(r", (?=(?:and|or|but|unless|except|otherwise|also|even)\b)")


def rules(protocol):
    """Each rule's text, which runs to the next rule or heading and so has its tables."""
    parts = _RULE.split(protocol)
    pairs = zip(parts[1::2], parts[2::2], strict=True)
    return [(id, _FENCE.sub("", text).split("\n#")[0]) for id, text in pairs]


def _cut(text, pattern):
    masked = _CODE.sub(lambda code: "x" * len(code[0]), text)
    edges = [0, *(at for cut in pattern.finditer(masked) for at in cut.span()), len(text)]
    return [text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)]


def clauses(text):
    """A table's row is one clause. A sentence is cut at its joints, unless it is a SHOULD."""
    found = []
    for block in _BLOCK.split(_TABLE_HEAD.sub("", text)):
        block = " ".join(block.split())
        if block.startswith("|"):
            found.append(block)
            continue
        for sentence in _cut(block, _SENTENCE):
            if "MUST" in sentence or "SHOULD" not in sentence:
                found += _cut(sentence, _JOINT)
    return [clause for clause in found if clause]


def load_map():
    files = sorted((ROOT / "conformance/clauses").glob("*.toml"))
    return {id: table for file in files for id, table in tomllib.loads(file.read_text()).items()}


def _entry_faults(id, entry, cases):
    if isinstance(entry, dict):
        if list(entry) != ["free"] or not entry["free"].strip():
            yield "needs a list of cases, or `free` with the reason that it asks for nothing"
        return
    if not entry:
        yield "has no case"
    for pattern in entry:
        # A case that only warns enforces nothing.
        named = [c for c in cases if fnmatch.fnmatchcase(c.name, pattern) and not c.should]
        if not any(id in case.rules for case in named):
            yield f"names {pattern}, but no such case enforces {id}"


def _holders(quote, own):
    # The whole of a short clause may also be part of a longer one.
    return {quote} if quote in own else {clause for clause in own if quote in clause}


def resting_on_changes(protocol, earlier, mapped, cases):
    """The names of cases that cite a rule, or stand for a clause, which `earlier` did not have."""
    now, then = ({id: clauses(text) for id, text in rules(one)} for one in (protocol, earlier))
    names, found, named = [case.name for case in cases], set(), set()
    for id, table in mapped.items():
        for quote, entry in table.items():
            patterns = entry if isinstance(entry, list) else ()
            own = {name for pattern in patterns for name in fnmatch.filter(names, pattern)}
            named |= own
            if not _holders(quote, now[id]) <= set(then.get(id, ())):
                found |= own
    for case in cases:
        is_same = all(now[id] == then.get(id) for id in case.rules)
        if not (is_same or (case.name in named and then.keys() >= set(case.rules))):
            found.add(case.name)
    return found


def faults(protocol, mapped, cases):
    musts = {id: clauses(text) for id, text in rules(protocol) if "MUST" in text}
    for id in mapped.keys() - musts.keys():
        yield f"{id} is no MUST"
    for id, own in musts.items():
        bare = dict.fromkeys(own)
        for quote, entry in mapped.get(id, {}).items():
            holders = _holders(quote, own)
            if len(holders) != 1:
                yield f"{id}: {quote!r} is in {len(holders)} clauses, and has to be in one"
                continue
            [clause] = holders
            bare.pop(clause, None)
            if isinstance(entry, dict) and "MUST" in clause:
                yield f"{id}: {quote!r} is a MUST, and cannot be free"
            yield from (f"{id}: {quote!r} {fault}" for fault in _entry_faults(id, entry, cases))
        yield from (f"{id} has no entry for: {clause}" for clause in bare)


if __name__ == "__main__":
    for fault in faults((ROOT / "PROTOCOL.md").read_text(), load_map(), all_cases()):
        if fault.startswith(tuple(sys.argv[1:]) or ""):
            print(fault)

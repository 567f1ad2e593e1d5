"""Measure how often a write's `similar` names what it repeats, and how often it fires for nothing.

The memories of `data/` are written one by one into an empty vault. They are distinct, and stand in
the order of their topics. Then each of `writes.jsonl` is written, and forgotten again.
"""

import argparse
import json
import sys
from collections import defaultdict

import anyio
from common import MODEL, scratch
from recall import lines
from report import Report

from herdbook import open_vault

LEAST_FOUND, MOST_FALSE = 0.8, 0.15
SMALL = 40


async def measure(home, settings, writes):
    (home / ".herdbook").mkdir(exist_ok=True)
    (home / ".herdbook/config.json").write_text(json.dumps(settings))
    fired, ids = defaultdict(list), {}
    async with open_vault(home / "vault", sync=False) as vault:
        for at, memory in enumerate(lines("memories.jsonl")):
            key = memory.pop("key")
            result = await vault.write(**memory)
            ids[key] = result.memory.id
            size = f"first {SMALL}" if at < SMALL else "the rest"
            fired["distinct", f"memories, {size}"].append(bool(result.similar))
        await vault.reindex()
        for write in writes:
            result = await vault.write(name=write["name"], type="project", body=write["body"])
            named = {each.id for each in result.similar}
            if write["repeats"]:
                named &= {ids[key] for key in write["repeats"]}
            fired[write["kind"], write["split"]].append(bool(named))
            await vault.delete(result.memory.id)
    return fired


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=MODEL, help="absolute folders, with commas between")
    parser.add_argument("--split", choices=("dev", "test"), help="tune on dev alone")
    options = parser.parse_args()
    writes = [write for write in lines("writes.jsonl") if options.split in (None, write["split"])]
    report = Report()
    for label, settings in ("words", {}), ("meaning", {"semantic_model": options.model}):
        with scratch() as home:
            fired = anyio.run(measure, home, settings, writes)
        report.heading(f"By {label}")
        for (kind, part), each in sorted(fired.items()):
            share = sum(each) / len(each)
            if kind == "distinct":
                target = f"at most {MOST_FALSE:.0%}", share <= MOST_FALSE
            else:
                target = f"at least {LEAST_FOUND:.0%}", share >= LEAST_FOUND
            report.row(f"{kind}, {part}", f"{share:.0%} ({sum(each)} of {len(each)})", *target)
    return report.status


if __name__ == "__main__":
    sys.exit(main())

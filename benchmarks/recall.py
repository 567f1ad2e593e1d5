"""Measure recall@10 and MRR on the set in `data/`, against plain BM25, and `weak`.

The yardsticks are SQLite's FTS5 with its own `bm25`, on the same text, asked for any word of the
query: as it comes, and with its Porter stemmer. herdbook is asked through `Vault.search`.
"""

import argparse
import json
import re
import sqlite3
import statistics
import sys
from collections import defaultdict
from pathlib import Path

import anyio
from common import MODEL, scratch
from report import Report

from herdbook import open_vault

DATA = Path(__file__).parent / "data"
DEPTH = 10
TARGETS = {"herdbook": 0.12, "semantic": 0.25}
LEAST_DECLINED = 0.8


class Weak(list):
    """A ranking that the search itself called weak."""


def lines(name, folder=DATA):
    return [json.loads(line) for line in (folder / name).read_text(encoding="utf-8").splitlines()]


def by_fts5(memories, questions, tokenizer):
    db = sqlite3.connect(":memory:")
    db.execute(f"CREATE VIRTUAL TABLE t USING fts5 (key UNINDEXED, text, tokenize = '{tokenizer}')")
    for memory in memories:
        parts = (memory["name"], memory.get("description") or "", *memory.get("tags", ()))
        db.execute(
            "INSERT INTO t VALUES (?, ?)", (memory["key"], " ".join((*parts, memory["body"])))
        )
    rankings = []
    for question in questions:
        any_word = " OR ".join(f'"{word}"' for word in re.findall(r"[^\W_]+", question["query"]))
        found = db.execute("SELECT key FROM t(?) ORDER BY rank LIMIT ?", (any_word, DEPTH))
        rankings.append([key for (key,) in found])
    return rankings


async def by_herdbook(home, memories, questions, setups):
    """Each setup's rankings. A setup is the content of the user's settings."""
    async with open_vault(home / "vault", sync=False) as vault:
        async with vault.batch() as batch:
            for memory in memories:
                batch.write(**{field: value for field, value in memory.items() if field != "key"})
        keys = {memory["name"]: memory["key"] for memory in memories}
        (home / ".herdbook").mkdir(exist_ok=True)
        rankings = defaultdict(list)
        for label, settings in setups.items():
            (home / ".herdbook/config.json").write_text(json.dumps(settings))
            await vault.reindex()
            for question in questions:
                found = await vault.search(question["query"], limit=DEPTH)
                if len(found.warnings) > found.weak:
                    raise SystemExit(found.warnings[0])
                ranking = [keys[hit.name] for hit in found.results]
                rankings[label].append(Weak(ranking) if found.weak else ranking)
    return rankings


def figures(questions, rankings):
    """Recall@10 and MRR over the questions that have an answer."""
    recalls, ranks = [], []
    for question, ranking in zip(questions, rankings, strict=True):
        if answers := set(question["answers"]):
            recalls.append(len(answers & set(ranking)) / len(answers))
            ranks.append(next((1 / at for at, key in enumerate(ranking, 1) if key in answers), 0))
    return statistics.mean(recalls), statistics.mean(ranks)


def table(questions, systems):
    """Returns each system's gain in recall, and its share of rightly declined questions."""

    def row(label, cells):
        print(f"{label:<20}" + "".join(f"{cell:>15}" for cell in cells))

    def part(wanted):
        chosen = [at for at, question in enumerate(questions) if wanted(question)]
        asked = [questions[at] for at in chosen]
        return [figures(asked, [each[at] for at in chosen]) for each in systems.values()]

    row("recall@10, MRR", systems)
    for field in ("kind", "split"):
        for value in dict.fromkeys(q[field] for q in questions if q["answers"]):
            found = part(lambda question, field=field, value=value: question[field] == value)
            row(value, (f"{recall:.3f} {mrr:.3f}" for recall, mrr in found))
    whole = part(lambda question: True)
    row("all", (f"{recall:.3f} {mrr:.3f}" for recall, mrr in whole))
    gains = [(recall / whole[0][0] - 1, mrr / whole[0][1] - 1) for recall, mrr in whole]
    row("above FTS5", (f"{recall:+.1%} {mrr:+.1%}" for recall, mrr in gains))

    def count(label, wanted, counts):
        """A row of how many rankings count, of those that are wanted. Returns the shares."""
        pairs = [zip(questions, each, strict=True) for each in systems.values()]
        found = [[counts(r) for q, r in each if wanted(q, r)] for each in pairs]
        row(label, (f"{sum(each)} of {len(each)}" for each in found))
        return [statistics.mean(each) if each else None for each in found]

    def weak(ranking):
        return isinstance(ranking, Weak)

    def declined(ranking):
        return weak(ranking) or not ranking

    print("No answer exists, and the result is empty or weak:")
    for field, value in ("kind", "none"), ("kind", "near"), ("split", "test"):
        count(value, lambda q, _, f=field, v=value: not q["answers"] and q[f] == v, declined)
    shares = count("all", lambda q, _: not q["answers"], declined)
    print("Called weak, though an answer is:")
    count("first", lambda q, r: set(r[:1]) & set(q["answers"]), weak)
    count("first, test", lambda q, r: q["split"] == "test" and set(r[:1]) & set(q["answers"]), weak)
    count("among the ten", lambda q, r: set(r) & set(q["answers"]), weak)
    return zip(systems, (recall for recall, _ in gains), shares, strict=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=MODEL, help="absolute folders, with commas between")
    parser.add_argument("--data", type=Path, default=DATA, help="another set in the same format")
    parser.add_argument("--reranker", type=Path, help="a folder with a cross-encoder")
    parser.add_argument("--split", choices=("dev", "test"), help="tune on dev alone")
    options = parser.parse_args()
    setups = {"herdbook": {}, "semantic": {"semantic_model": options.model}}
    if options.reranker:
        reranker = {"semantic_reranker": str(options.reranker.resolve())}
        setups["reranked"] = setups["semantic"] | reranker

    memories = lines("memories.jsonl", options.data)
    questions = [
        q for q in lines("questions.jsonl", options.data) if options.split in (None, q["split"])
    ]
    systems = {
        "FTS5": by_fts5(memories, questions, "unicode61"),
        "FTS5, Porter": by_fts5(memories, questions, "porter unicode61"),
    }
    with scratch() as home:
        systems |= anyio.run(by_herdbook, home, memories, questions, setups)
    print(f"{len(memories)} memories and {len(questions)} questions, model-labelled.")
    results, report = table(questions, systems), Report()
    report.heading("Targets")
    for label, gain, declined in results:
        if least := TARGETS.get(label):
            target = f"at least {least:.0%}", gain >= least
            report.row(f"{label}: recall above FTS5", f"{gain:.0%}", *target)
            if declined is not None:  # Another set may have no question without an answer.
                target = f"at least {LEAST_DECLINED:.0%}", declined >= LEAST_DECLINED
                report.row(f"{label}: empty or weak", f"{declined:.0%}", *target)
    return report.status


if __name__ == "__main__":
    sys.exit(main())

"""Time 500 path and grep receipts on a 10,000-file repository, against one `git grep`.

Then time the showing of 1,000 memories with receipts there, and writes.
"""

import argparse
import json
import multiprocessing
import random
import resource
import shutil
import statistics
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from report import Report

from herdbook.local import checkout
from herdbook.model import receipt, record
from herdbook.receipts import noting
from herdbook.receipts.checker import check_all
from herdbook.receipts.code import Code

FILES_PER_RECEIPT, FILES_PER_MEMORY, RUNS = 20, 10, 5
MOST_RATIO, MOST_MB = 10, 200
PATTERNS = ("{name}", "def {name}", r"{name}\s*\(", r"MAX_{name}\s*=\s*\d+", r"def {name}.*:$")


def build(root, corpus, files):
    """Fill the checkout, and return each receipt with whether it should pass."""
    pick, receipts = random.Random(0), {}
    for number in range(files):
        path, name = f"src/p{number % 20}/m{number % 400}/f{number}.py", f"handle_{number}_job"
        notes = "\n".join(corpus.memory()["body"] for _ in range(pick.randint(2, 18)))
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        code = f"MAX_{name.upper()} = {number}\n\ndef {name}(request):\n    pass\n"
        (root / path).write_text(f'"""{notes}"""\n{code}')
        if number % FILES_PER_RECEIPT == 0:
            holds = pick.random() > 0.1
            if pick.random() < 0.4:
                receipts[f"path:{path}{'' if holds else '.gone'}"] = holds
            else:
                pattern = pick.choice(PATTERNS).format(name=name if holds else f"{name}_gone")
                scope = pick.choice(("", "@src", f"@{Path(path).parent}"))
                receipts[f"grep:{pattern}{scope}"] = holds
    return receipts


def measure(root, receipts):
    """Runs in a fresh process, so that the memory is that of the check."""
    grep = ["git", "grep", "-q", "-F", "MAX_absent"]  # The quickest search that reads every file.
    ours, gits = [], []
    for _ in range(RUNS):
        start = time.perf_counter()
        subprocess.run(grep, cwd=root, check=False)
        middle = time.perf_counter()
        outcomes = check_all(receipts, checkout.find(root))
        ours.append(time.perf_counter() - middle)
        gits.append(middle - start)
        if {text: one.status == "pass" for text, one in outcomes.items()} != receipts:
            raise RuntimeError("A receipt had the wrong outcome.")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return {
        "git_grep_s": statistics.median(gits),
        "receipts_s": statistics.median(ours),
        "ratio": statistics.median(ours) / statistics.median(gits),
        "peak_mb": peak * (1 if sys.platform == "darwin" else 1024) / 1e6,
    }


def _memory(number):
    """Its file, and its fields. The receipts are of four kinds in turn."""
    path, name = f"src/p{number % 20}/m{number % 400}/f{number}.py", f"handle_{number}_job"
    scopes = ("", "@src", f"@{Path(path).parent}")
    receipts = (f"path:{path}", *(f"grep:MAX_{name} = {number}{scope}" for scope in scopes))
    body = f"MAX_{name.upper()} is {number}."
    evidence = [receipts[number // 7 % 4]]
    return path, {"name": f"Limit {number}", "type": "project", "body": body, "evidence": evidence}


def _store(vault, root, memories):
    """As writes would leave them, without a search of the checkout for each."""
    from common import PROJECT, git

    code = Code(str(root), str(root / ".git"))
    (folder := vault / "memories/project").mkdir(parents=True, exist_ok=True)
    for number, (path, memory) in enumerate(memories):
        id, cited = f"mem_{number:012}", receipt.parse(memory["evidence"][0])
        seen = noting.note(code, cited, memory["body"], [code.source(path)], "")
        fields = {"id": id, **memory, "profile": PROJECT, record.KEY: [*map(str, seen)]}
        body = fields.pop("body")
        head = "".join(f"{key}: {json.dumps(value)}\n" for key, value in fields.items())
        (folder / f"{id}.md").write_text(f"---\n{head}---\n{body}\n")
    git(vault, "add", "memories")
    git(vault, "commit", "--quiet", "-m", "Add memories")


def showing(root, count):
    """Cold is with no kept answers. The files are in the page cache."""
    from herdbook.blocking import open_vault

    def timed(call):
        start = time.perf_counter()
        return call(), time.perf_counter() - start

    def pages():
        found = (vault.list(limit=50, offset=at).memories for at in range(0, count, 50))
        return {memory.name: memory.marks[0] for page in found for memory in page}

    memories, figures = [_memory(number * 7) for number in range(count)], {}
    with open_vault(sync=False) as vault:
        vault.init()
        _store(vault.path, root, memories)
        id, wanted = "mem_000000000000", {}
        for at, (path, memory) in enumerate(memories):
            wanted[memory["name"]] = "recheck" if at % 10 == 1 else "ok"
            if at % 10 == 1:
                (root / path).write_text((root / path).read_text().replace("_JOB = ", "_JOB = -"))
            elif at % 100 == 4:  # Its receipt is a path.
                (root / path).unlink()
                wanted[memory["name"]] = "dead"
        calls = {"read": lambda: vault.read(id), "search": lambda: vault.search("limit")}
        for name, call in (calls | {"list": pages}).items():
            call()  # The index is not what is measured.
            shutil.rmtree(root / ".git/herdbook/standing-1")
            found, figures[f"{name}_cold_s"] = timed(call)
            if name == "list":
                figures["list_cold_unverified"] = list(found.values()).count("unverified")
            figures[f"{name}_warm_s"] = statistics.median(timed(call)[1] for _ in range(RUNS))
        if pages() != wanted:
            raise RuntimeError("A memory had the wrong mark.")
        for name, kind in (("plain", None), ("path", 0), ("grep_folder", 3), ("grep_all", 1)):
            more = [_memory(7 * (count + 4 * run + (kind or 0)))[1] for run in range(RUNS)]
            more = [{**one, "name": name, "evidence": []} if kind is None else one for one in more]
            took = (timed(partial(vault.write, **one))[1] for one in more)
            figures[f"write_{name}_s"] = statistics.median(took)
    return figures


def main():
    # Imported here, to keep the MCP client out of the process that is measured.
    from common import Corpus, git, machine, scratch

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=10_000)
    files, report = parser.parse_args().files, Report()
    if files < 500:
        parser.error("give at least 500 files")
    with scratch() as folder:
        root = folder / "project"
        receipts = build(root, Corpus(), files)
        git(root, "add", ".")
        git(root, "-c", "gc.auto=0", "commit", "--quiet", "-m", "Start")
        size = sum(file.stat().st_size for file in root.glob("src/**/*.py"))
        failing = list(receipts.values()).count(False)
        print(machine())
        report.heading(f"{size / 1e6:.0f} MB, {len(receipts)} receipts, {failing} failing")
        with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
            figures = pool.submit(measure, root, receipts).result()
        ratio, peak = figures["ratio"], figures["peak_mb"]
        report.row("one git grep", f"{figures['git_grep_s']:.3f} s")
        figure = f"{figures['receipts_s']:.3f} s, {ratio:.1f} times that"
        report.row("all receipts", figure, f"at most {MOST_RATIO} times", ratio <= MOST_RATIO)
        report.row("peak resident", f"{peak:.0f} MB", f"under {MOST_MB} MB", peak < MOST_MB)
        report.heading(f"{files // FILES_PER_MEMORY:,} memories with receipts")
        for name, value in showing(root, files // FILES_PER_MEMORY).items():
            report.row(name, f"{round(value, 3):g}")
    return report.status


if __name__ == "__main__":
    sys.exit(main())

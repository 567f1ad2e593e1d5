"""Time 500 path and grep receipts on a 10,000-file repository, against one `git grep`.

Run `python benchmarks/receipts.py`. It exits with 1 past 10 times `git grep`, or past 200 MB.
"""

import json
import multiprocessing
import random
import resource
import statistics
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from herdbook.local import checkout
from herdbook.receipts.checker import check_all

FILES, RECEIPTS, RUNS = 10_000, 500, 5
PATTERNS = ("{name}", "def {name}", r"{name}\s*\(", r"MAX_{name}\s*=\s*\d+", r"def {name}.*:$")


def build(root, corpus):
    """Fill the checkout, and return each receipt with whether it should pass."""
    pick, receipts = random.Random(0), {}
    for number in range(FILES):
        path, name = f"src/p{number % 20}/m{number % 400}/f{number}.py", f"handle_{number}_job"
        notes = "\n".join(corpus.memory()["body"] for _ in range(pick.randint(2, 18)))
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        code = f"MAX_{name.upper()} = {number}\n\ndef {name}(request):\n    pass\n"
        (root / path).write_text(f'"""{notes}"""\n{code}')
        if number % (FILES // RECEIPTS) == 0:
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


def main():
    # Imported here, to keep the MCP client out of the process that is measured.
    from common import Corpus, git, machine, scratch

    with scratch() as folder:
        root = folder / "project"
        receipts = build(root, Corpus())
        git(root, "add", ".")
        git(root, "-c", "gc.auto=0", "commit", "--quiet", "-m", "Start")
        size = sum(file.stat().st_size for file in root.glob("src/**/*.py"))
        failing = list(receipts.values()).count(False)
        print(f"{machine()}\n{size / 1e6:.0f} MB, {len(receipts)} receipts, {failing} failing")
        with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
            figures = pool.submit(measure, root, receipts).result()
    print(json.dumps({name: round(value, 3) for name, value in figures.items()}))
    return figures["ratio"] > 10 or figures["peak_mb"] > 200


if __name__ == "__main__":
    sys.exit(main())

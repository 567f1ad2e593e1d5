"""Stryker's mutants, in a scratch copy of the JavaScript implementation."""

import hashlib
import json
import shutil
import subprocess
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from herdbook_conformance.implementation import BadInput

HERE = Path(__file__).resolve().parent


@dataclass(frozen=True)
class Mutant:
    """`id` is Stryker's switch, which any edit shifts. `key` lasts while the mutated code does."""

    id: int
    key: str
    file: str
    line: int
    kind: str
    before: str
    original: str
    replacement: str


@dataclass(frozen=True)
class Copy:
    """`folder` is laid out like conformance/. `lines` are the sources before instrumenting."""

    folder: Path
    stamp: str
    mutants: list[Mutant]
    lines: dict[str, list[str]]


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:12]


def keyed(found: Iterable[Mapping[str, Any]]) -> list[Mutant]:
    twins: Counter[str] = Counter()
    mutants = []
    for one in found:
        texts = [" ".join(one[part].split()) for part in ("before", "original", "replacement")]
        likeness = digest(one["file"], one["kind"], texts)
        twins[likeness] += 1
        key = f"{one['file']}:{digest(likeness, twins[likeness])}"
        mutants.append(Mutant(**{**one, "id": int(one["id"]), "key": key}))
    return mutants


def instrumented(stryker: Path, state: Path) -> Copy:
    package = stryker / "node_modules/@stryker-mutator/instrumenter/package.json"
    if not package.exists() or not shutil.which("node"):
        raise BadInput(f"This needs Node, and Stryker in {stryker}. Run `make stryker`.")
    paths = [
        *sorted(HERE.parent.glob("js/*.js*")),
        *sorted(HERE.parent.glob("implementations/js*.toml")),
    ]
    texts = {str(path.relative_to(HERE.parent)): path.read_text("utf-8") for path in paths}
    tools = [path.read_text("utf-8") for path in (package, *sorted(HERE.glob("*.mjs")))]
    stamp = digest(texts, tools)
    folder = state / stamp
    listing = folder / "mutants.json"
    scripts = [name for name in texts if name.endswith(".js")]
    if not listing.exists():
        for name, text in texts.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text, "utf-8")
        argv = ["node", str(HERE / "instrument.mjs"), str(stryker), *scripts]
        done = subprocess.run(argv, cwd=folder, capture_output=True, encoding="utf-8")
        if done.returncode:
            raise BadInput(f"Stryker failed:\n{done.stderr}")
        listing.write_text(done.stdout, "utf-8")
    lines = {Path(name).name: texts[name].split("\n") for name in scripts}
    return Copy(folder, stamp, keyed(json.loads(listing.read_text("utf-8"))), lines)

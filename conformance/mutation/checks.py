"""The cases that can catch a mutant, each with a hash of what it is made of."""

import ast
import json
import sys
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from types import FunctionType

from herdbook_conformance.case import Case, all_cases
from herdbook_conformance.implementation import Implementation, load
from herdbook_conformance.versions import cases_for

from .mutants import Copy, digest


@dataclass(frozen=True, eq=False)
class Check:
    """What is known of a case holds for as long as its `stamp` does."""

    name: str
    stamp: str
    case: Case
    program: Implementation


@cache
def _source(module: str) -> tuple[str, list[str]]:
    """The hash of a module, and the suite's modules that it imports."""
    text = Path(sys.modules[module].__file__ or "").read_text("utf-8")
    names = []
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.ImportFrom) and node.module:
            names += [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]
    return digest(text), [name for name in names if _is_ours(name)]


def _is_ours(module: str) -> bool:
    return module.startswith("herdbook_conformance.") and module in sys.modules


def _stamp(case: Case) -> str:
    """Covers the modules of its functions, all that they import, and the data bound to them."""
    modules: list[str] = []
    seen: set[object] = set()

    def unfold(value: object) -> object:
        if isinstance(value, partial):
            return [value.func, value.args, value.keywords]
        if isinstance(value, FunctionType) and value not in seen:
            seen.add(value)
            modules.append(value.__module__)
            return [value.__defaults__, [cell.cell_contents for cell in value.__closure__ or ()]]
        return type(value).__name__

    bound = json.dumps(case.run, default=unfold, skipkeys=True)
    modules = [*filter(_is_ours, modules)]
    for module in modules:
        modules += [name for name in _source(module)[1] if name not in modules]
    return digest(case.name, case.shared, bound, sorted({_source(name)[0] for name in modules}))


def all_checks(copy: Copy) -> list[Check]:
    """Those of the levels claimed. A `should` case cannot fail, and a mixed one needs a peer."""
    checks = []
    for file, prefix in (("js.toml", ""), ("js-format.toml", "format:")):
        program = load(copy.folder / "implementations" / file)
        checks += [
            Check(prefix + case.name, digest(copy.stamp, prefix, _stamp(case)), case, program)
            for case in cases_for(program, all_cases())
            if case.level in program.levels and not case.should and not case.mixed
        ]
    return checks

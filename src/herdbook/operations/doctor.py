"""Check every receipt, mend what can be mended, and decide whether the checkout passes."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import astuple, dataclass
from datetime import UTC, datetime
from typing import get_args

from msgspec.structs import replace

from herdbook.git import copies
from herdbook.git.command import git
from herdbook.local.checkout import Checkout
from herdbook.model import arguments, fields, layout, times
from herdbook.model.config import ReceiptsConfig
from herdbook.model.errors import InvalidError
from herdbook.model.health import VERDICTS, Check, DoctorResult, Finding, Mend
from herdbook.model.memory import Summary
from herdbook.model.text import counted
from herdbook.operations import requests, survey, updates, write_path
from herdbook.operations.caller import Caller
from herdbook.receipts import ledger
from herdbook.receipts.checker import Commands, Outcome, check_all
from herdbook.store.worktree import WorkTree
from herdbook.system import progress
from herdbook.system.files import storage_errors

_COMMANDS: tuple[Commands, ...] = get_args(Commands)


@contextmanager
def at_commit(checkout: Checkout, ref: str) -> Iterator[Checkout]:
    """Its `state` is temporary too. Approvals are those of the repository."""
    with copies.of_commit(checkout.root, checkout.common_dir, ref) as root:
        start = root / checkout.start.relative_to(checkout.root)
        yield Checkout(start, root, root / ".git", checkout.common_dir)


@dataclass(frozen=True, slots=True)
class Request:
    """The arguments as the caller gave them."""

    ci: bool
    base: str | None
    fix: bool
    commands: str | None
    half_life_days: float | None
    id: str | None = None


def examine(caller: Caller, request: Request, stop: threading.Event) -> DoctorResult:
    call = requests.request(request.id, "doctor", astuple(request)) if request.fix else None
    with storage_errors():
        return requests.once(caller, call, DoctorResult, lambda one: _examine(one, request, stop))


def _examine(caller: Caller, request: Request, stop: threading.Event) -> DoctorResult:
    base = None if request.base is None else arguments.filled("base", request.base, 1000)
    ci = arguments.flag("ci", request.ci) or base is not None
    fix = arguments.flag("fix", request.fix)
    # Approvals belong to one machine, and so have no say in CI.
    default = "none" if ci else "approved"
    commands = arguments.choice("commands", request.commands or default, _COMMANDS)
    if (checkout := caller.checkout) is None:
        raise InvalidError("Receipts are checked against code. Run this in a git checkout.")
    stores = [caller.require_shared()] if ci else caller.stores()
    config = survey.settings(stores)
    half_life = config.half_life_days
    if request.half_life_days is not None:
        half_life = arguments.number("half_life_days", request.half_life_days, 0.001, 100_000)

    memories, problems = survey.here(caller, stores, any_branch=ci)
    faults = [problem.message for indexed in stores for problem in indexed.store.config_faults()]
    if ci and faults:
        raise InvalidError(faults[0])  # A gate must not open because its rule is misspelled.
    warnings = list(faults)
    outcomes = check_all(_receipts(memories), checkout, commands=commands, stop=stop)
    fixed = _mend(caller, memories, outcomes, warnings) if fix else []
    if fixed:
        memories, problems = survey.here(caller, stores, any_branch=ci)
        new = [text for text in _receipts(memories) if text not in outcomes]
        outcomes |= check_all(new, checkout, commands=commands, stop=stop)

    if ci:
        known, now = ledger.Ledger(), _committed_at(checkout, stop)
        for memory in memories:
            known.note(memory, outcomes, now)
    else:
        known, now = ledger.record_all(checkout, memories, outcomes, doctor=True), times.now()

    root = checkout.vault()
    folder = root.relative_to(checkout.root).as_posix() if root else ""
    old: set[str] = set()
    if base:
        with at_commit(checkout, base) as before:
            tree = WorkTree(before.root / folder)
            old = _inherited(before, tree, memories, outcomes, commands, stop)
            present = stores[0].store.tree
            unreadable = [p for p in problems if not _same(tree, present, p.path)]
    else:
        unreadable = problems

    findings = [
        Finding(
            id=memory.id,
            name=memory.name,
            vault=memory.vault,
            verdict=known.verdict(memory),
            freshness=known.freshness(memory, now, half_life),
            checks=[_check(text, outcomes[text]) for text in memory.evidence],
            path=f"{folder}/{_file(stores[0].store.tree, memory)}"
            if memory.vault == "project"
            else None,
            inherited=memory.id in old,
        )
        for memory in memories
    ]
    findings.sort(key=lambda one: (VERDICTS.index(one.verdict), one.id))
    freshness = survey.mean([one.freshness for one in findings])
    # An average is no one change's fault.
    failures = _failures(findings, len(unreadable), None if base else freshness, config)
    return DoctorResult(
        passed=not failures,
        failures=failures,
        verdicts=survey.tally(one.verdict for one in findings),
        freshness=freshness,
        memories=findings,
        problems=[replace(p, path=f"{folder}/{p.path}") for p in problems],
        fixed=fixed,
        warnings=[text for text in dict.fromkeys(warnings) if not text.startswith("The receipt")],
    )


def _receipts(memories: Sequence[Summary]) -> list[str]:
    return sorted({text for memory in memories for text in memory.evidence})


def _check(text: str, outcome: Outcome) -> Check:
    return Check(receipt=text, status=outcome.status, detail=outcome.detail, fix=outcome.fix)


def _file(tree: WorkTree, memory: Summary) -> str:
    found = tree.find(memory.id)
    return found.path if found else layout.live_path(memory.type, memory.id)


def _mend(
    caller: Caller,
    memories: Sequence[Summary],
    outcomes: Mapping[str, Outcome],
    warnings: list[str],
) -> list[Mend]:
    fixed = []
    mendable = [one for one in memories if any(outcomes[text].fix for text in one.evidence)]
    for memory in progress.over("Mending", mendable, every=1):
        fixes = {text: fix for text in memory.evidence if (fix := outcomes[text].fix)}
        [done] = write_path.run(caller, [updates.Respell(memory, fixes)])
        warnings += done.warnings
        fixed += [
            Mend(id=memory.id, old=old, new=new, proposal=done.proposal)
            for old, new in fixes.items()
        ]
    return fixed


def _committed_at(checkout: Checkout, stop: threading.Event) -> str:
    """CI's "now", so that the same checkout gives the same report on any day."""
    args = ("log", "-1", "--no-show-signature", "--format=%ct")
    seconds = git(*args, cwd=checkout.root, stop=stop).stdout.strip()
    # Before the first commit, nothing has aged.
    return times.stamp(datetime.fromtimestamp(int(seconds or 0), UTC))


def _inherited(
    before: Checkout,
    tree: WorkTree,
    memories: Sequence[Summary],
    outcomes: Mapping[str, Outcome],
    commands: Commands,
    stop: threading.Event,
) -> set[str]:
    """The memories that had all their failing receipts at the base, and failing there too."""
    suspects: dict[str, set[str]] = {}
    for memory in memories:
        failing = {text for text in memory.evidence if outcomes[text].status == "fail"}
        with suppress(InvalidError):
            version = tree.find(memory.id) if failing else None
            if version and not version.archived and failing <= {*fields.load(version)[1].evidence}:
                suspects[memory.id] = failing
    texts = sorted({text for failing in suspects.values() for text in failing})
    then = check_all(texts, before, commands=commands, stop=stop)
    return {id for id, some in suspects.items() if all(then[t].status == "fail" for t in some)}


def _same(before: WorkTree, now: WorkTree, path: str) -> bool:
    try:
        return (data := before.read(path)) is not None and data == now.read(path)
    except InvalidError:
        return False


def _failures(
    findings: Sequence[Finding], unreadable: int, freshness: float | None, config: ReceiptsConfig
) -> list[str]:
    found = []
    for verdict in dict.fromkeys(("dead", config.fail_on)):
        if count := sum(one.verdict == verdict and not one.inherited for one in findings):
            found.append(f"{counted(count, 'memory is', 'memories are')} {verdict}.")
    if unreadable:
        found.append(f"{counted(unreadable, 'memory file')} cannot be read.")
    if freshness is not None and freshness < config.min_freshness:
        found.append(f"Freshness is {freshness:g}, below min_freshness {config.min_freshness:g}.")
    return found

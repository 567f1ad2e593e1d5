"""Work out every file first and write afterwards, so that an error changes nothing."""

import os
import shutil
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path

from herdbook.agent_files import markers, render, rules
from herdbook.model import arguments, fields, layout, tasks
from herdbook.model.config import MAX_BUDGET, MIN_BUDGET, Target
from herdbook.model.errors import HerdbookError, InvalidError
from herdbook.model.fields import Version
from herdbook.model.memory import Memory
from herdbook.model.results import CompileResult
from herdbook.operations.caller import Caller
from herdbook.operations.collection import elsewhere
from herdbook.store.base import Store
from herdbook.store.project import keep_prettier_out
from herdbook.system import deadline, files, progress
from herdbook.system.lock import Lock
from herdbook.system.staging import Stage

# Each target's path beside the vault, and what a new file starts with.
_FILES: dict[Target, tuple[str, str]] = {
    "agents": ("AGENTS.md", ""),
    "cursor": (
        ".cursor/rules/herdbook.mdc",
        "---\ndescription: What the team knows about this project\nalwaysApply: true\n---\n",
    ),
    "claude": ("CLAUDE.md", ""),
    "skill": (
        ".claude/skills/herdbook/SKILL.md",
        "---\nname: herdbook\n# prettier-ignore\n"
        "description: Recall and record this project's decisions, facts and gotchas. Use before a "
        "task, and after learning something that will matter again.\n---\n",
    ),
}


def compile(caller: Caller, check: bool = False, budget: int | None = None) -> CompileResult:
    check = arguments.flag("check", check)
    store = caller.require_shared().store
    with nullcontext() if check else _turn(store):
        config = store.config().compile
        budget = config.budget_tokens if budget is None else budget
        memories, warnings = _memories(store)
        away = elsewhere(caller) if any(one.on_branch for one in memories) else set()
        memories = [one for one in memories if one.id not in away]
        digest = render.digest(memories, arguments.count("budget", budget, MIN_BUDGET, MAX_BUDGET))
        blocks: dict[Target, str] = {"skill": render.GUIDE}
        if "agents" in config.emit:
            blocks["claude"] = render.POINTER
        planned: dict[Path, tuple[str, bytes | None]] = {}
        for target, (name, start) in _FILES.items():
            # Of two names for one file the first counts, so AGENTS.md never imports itself.
            if target in config.emit and (path := _resolve(caller, store, name)) not in planned:
                old = files.read_if_present(path)
                block = blocks.get(target, digest.block)
                new = markers.updated(name, old or start.encode(), block)
                # A file that only lacks the lines for Prettier is not out of date.
                current = new == old or (check and markers.holds(name, old or b"", block))
                planned[path] = name, None if current else new
        planned = _rules(caller, store, memories, check) | planned
        if not check:
            keep_prettier_out(store.root)
            _write({path: new for path, (_, new) in planned.items() if new is not None})
    return CompileResult(
        changed=[name for name, new in planned.values() if new is not None],
        included=digest.included,
        left_out=digest.left_out,
        tokens=render.tokens_in(digest.block),
        warnings=[*(problem.message for problem in store.config_faults()), *warnings],
    )


def _rules(
    caller: Caller, store: Store, memories: list[Memory], check: bool
) -> dict[Path, tuple[str, bytes | None]]:
    """Each rule's name and new content: None if it is as it should be, and empty if it is to go."""
    assert caller.checkout
    beside = "".join(
        f"{part}/" for part in store.root.parent.relative_to(caller.checkout.root).parts
    )
    planned: dict[Path, tuple[str, bytes | None]] = {}
    for client in store.config().compile.rules:
        folder, ending = rules.PLACES[client]
        for memory in render.fit(memories):
            if paths := rules.paths_of(memory, beside):
                path = _resolve(caller, store, name := f"{folder}/{memory.id}{ending}")
                old = files.read_if_present(path) or b""
                new = rules.written(name, old, client, memory, paths)
                current = new == old or (check and rules.holds(name, old, client, memory, paths))
                planned[path] = name, None if current else new
    for name, path in _rule_files(caller, store):
        if path not in planned and markers.present(old := path.read_bytes()):
            planned[path] = name, rules.withdrawn(name, old)
    return planned


def _rule_files(caller: Caller, store: Store) -> list[tuple[str, Path]]:
    """What is in the folders of rules. A link leads to a file that is not one."""
    found = []
    for folder, ending in rules.PLACES.values():
        for path in sorted((store.root.parent / folder).glob(f"[!.]*{ending}")):
            with suppress(InvalidError):
                if _resolve(caller, store, name := f"{folder}/{path.name}") == path:
                    found.append((name, path))
    return found


def _turn(store: Store) -> AbstractContextManager[None]:
    """A lock of its own, so that writers need not wait. Whoever comes last has the newest files."""
    store.make_state()
    return Lock(store.state / "compile-lock", "Another compile is running.").held(deadline.CALL_S)


def refresh(caller: Caller) -> list[str]:
    """Compile again where that was done before. Returns warnings, as the change itself stands."""
    try:
        with files.storage_errors():
            in_use = any(markers.present(data) for _, data in _existing(caller))
            if not in_use and (indexed := caller.shared()):
                found = _rule_files(caller, indexed.store)
                in_use = any(markers.present(path.read_bytes()) for _, path in found)
            return compile(caller).warnings if in_use else []
    except HerdbookError as error:
        return [f"The compiled files are out of date. {error.message} Then run `herdbook compile`."]


def tokens(caller: Caller) -> int | None:
    """The size of the compiled memories as they are on disk; None if there is no such block."""
    for target, data in _existing(caller):
        with suppress(InvalidError):
            block = markers.block_in(target, data)
            if block and target != "skill" and not markers.holds(target, data, render.POINTER):
                return render.tokens_in(block)
    return None


def _existing(caller: Caller) -> list[tuple[Target, bytes]]:
    indexed = caller.shared()
    if indexed is None:
        return []
    found = []
    for target in indexed.store.config().compile.emit:
        with suppress(InvalidError, OSError):
            found.append((target, _resolve(caller, indexed.store, _FILES[target][0]).read_bytes()))
    return found


def _memories(store: Store) -> tuple[list[Memory], list[str]]:
    """From the files and not the index, which may lag behind a hand edit."""
    found, memories, warnings = store.snapshot(), [], []
    for id in progress.over("Compiling", sorted(set(filter(None, map(layout.id_at, found))))):
        path = next(filter(found.__contains__, layout.paths_of(id)))
        try:
            if layout.is_archived(path):
                continue
            if isinstance(data := found[path], InvalidError):
                raise data
            memories.append(fields.load(Version(path, data), store.label)[1])
        except InvalidError as error:
            warnings.append(f"Not compiled: {error.message}")
    # A hand-off is passing state, which the briefing tells for as long as it holds.
    return [one for one in memories if not tasks.is_handoff(one.key, one.body)], warnings


def _resolve(caller: Caller, store: Store, name: str) -> Path:
    """The real file behind a name. A cloned repository chooses its symlinks, so they are vetted."""
    assert caller.checkout
    root = caller.checkout.root
    path = Path(os.path.realpath(store.root.parent / name))
    if not path.is_relative_to(root) or path.is_relative_to(store.root):
        cause = "leads out of the checkout, or into the vault"
    elif ".git" in (part.lower() for part in path.relative_to(root).parts):
        cause = "leads into git's own folder"
    elif os.path.lexists(path) and not path.is_file():
        cause = "is not a regular file"
    elif any(os.path.lexists(folder) and not folder.is_dir() for folder in path.parents):
        cause = "has a file where its folder should be"
    else:
        return path
    config = (store.root / layout.CONFIG).relative_to(root)
    raise InvalidError(
        f"{name} {cause}. Change that, or leave it out of `emit` or `rules` under `compile` "
        f"in {config}.",
        path=name,
    )


def _write(contents: dict[Path, bytes]) -> None:
    with files.storage_errors("Some compiled files may be out of date."):
        for path, data in contents.items():
            if not data:
                files.unlink(path)
                with suppress(OSError):
                    path.parent.rmdir()
                continue
            path.parent.mkdir(parents=True, exist_ok=True)
            with Stage(path.parent) as stage:
                staged = stage.add(data)
                with suppress(FileNotFoundError):
                    shutil.copymode(path, staged)
                stage.place(staged, path)

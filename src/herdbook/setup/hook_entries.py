"""Each client's hooks: where they are kept, and how herdbook's go in and come out."""

import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from herdbook.model.errors import InvalidError
from herdbook.setup import claude, documents, lines
from herdbook.setup.clients import NAME, Client, Launch, known
from herdbook.setup.documents import Document
from herdbook.system import dialect

Keys = tuple[str | int, ...]


@dataclass(frozen=True, slots=True)
class Form:
    """`client` is the hook's argument. A `flat` file has a version, and no groups of hooks."""

    client: str
    events: tuple[str, ...]
    project_file: str
    extras: dict[str, Any]
    flat: bool = False
    by_shell: bool = False

    @property
    def key(self) -> str:
        return _shell_key() if self.by_shell else "command"


_COPILOT = Form(
    "copilot",
    (
        *("sessionStart", "userPromptSubmitted", "preToolUse", "postToolUse"),
        *("postToolUseFailure", "agentStop", "preCompact", "sessionEnd"),
    ),
    f".github/hooks/{NAME}.json",
    {"timeoutSec": 10},
    flat=True,
    by_shell=True,
)
FORMS = {
    "claude": Form("", claude.EVENTS, claude.PROJECT_FILE, {"timeout": 10}),
    "codex": Form(
        "codex",
        tuple(event for event in claude.EVENTS if event != "PostToolUseFailure"),
        ".codex/hooks.json",
        {"timeout": 10},
    ),
    "gemini": Form(
        "gemini",
        ("SessionStart", "BeforeAgent", "BeforeTool", "AfterTool", "AfterAgent", "SessionEnd"),
        ".gemini/settings.json",
        {"name": NAME, "timeout": 10_000},
    ),
    "cursor": Form(
        "cursor",
        (
            *("sessionStart", "beforeSubmitPrompt", "preToolUse", "postToolUse"),
            *("postToolUseFailure", "stop", "preCompact", "sessionEnd"),
        ),
        ".cursor/hooks.json",
        {"timeout": 10},
        flat=True,
    ),
    "copilot": _COPILOT,
    "vscode": _COPILOT,
}
_CODEX_END_SECONDS = 3  # The most that it allows.


def file(client: Client, project: Path | None) -> Path:
    return project / FORMS[client.name].project_file if project else client.hooks_file


def sharers(client: Client, project: Path | None) -> set[str]:
    """The other clients that are connected and get their hooks from the same file."""
    found = set()
    for other in known().values():
        if other.name != client.name and FORMS[other.name] is FORMS[client.name]:
            with suppress(InvalidError):  # Its own set-up tells of that.
                if documents.load(other.file(project)).get(other.table, NAME) is not None:
                    found.add(other.name)
    return found


def ours(settings: Document, form: Form) -> dict[Keys, list[str]]:
    """Each hook that runs `herdbook hook` and nothing else: its keys, and its words."""
    for event in form.events:
        settings.expect(list, "hooks", event)
    found: dict[Keys, list[str]] = {}
    for event, items in settings.expect(dict, "hooks").items():
        for n, item in enumerate(items if isinstance(items, list) else ()):
            if form.flat and (words := _words(item)):
                found["hooks", event, n] = words
            hooks = item.get("hooks") if isinstance(item, dict) and not form.flat else None
            for m, hook in enumerate(hooks if isinstance(hooks, list) else ()):
                if words := _words(hook):
                    found["hooks", event, n, "hooks", m] = words
    return found


def at(settings: Document, keys: Keys) -> Any:
    value = settings.get()
    for key in keys:
        value = value[key]
    return value


def put(settings: Document, form: Form, launch: Launch, project: Path | None) -> None:
    found = ours(settings, form)
    for keys, words in found.items():
        command, old = _command(form, launch, str(keys[1]), project), at(settings, keys)
        if "args" in old:
            settings.delete((*keys, "args"))
        key = _shell_key() if "bash" in old or _shell_key() in old else "command"
        if "args" in old or key not in old or words != lines.words_of(command):
            settings.put((*keys, key), command)
    present = {keys[1] for keys in found}
    for event in (event for event in reversed(form.events) if event not in present):
        hook = {"type": "command", form.key: _command(form, launch, event, project), **form.extras}
        if (form.client, event) == ("codex", "SessionEnd"):
            hook["timeout"] = _CODEX_END_SECONDS
        # Last, since Codex remembers which of the user's hooks are approved by their places.
        place = len(settings.expect(list, "hooks", event))
        settings.add(("hooks", event, place), hook if form.flat else {"hooks": [hook]})
    if form.flat and "version" not in settings.get():
        settings.add(("version",), 1)
        settings.origin.versioned = True


def remove(settings: Document, form: Form) -> None:
    # From the last, so that the indexes of the others hold.
    for keys in reversed(ours(settings, form)):
        alone = form.flat or len(at(settings, keys[:-1])) == 1
        settings.delete(keys[:3] if alone else keys)
    if settings.origin.versioned and "version" in settings.get() and not settings.get("hooks"):
        settings.delete(("version",))


def _command(form: Form, launch: Launch, event: str, project: Path | None) -> str:
    if not form.client:
        return launch.hook()  # Other clients run Claude Code's too, so it names none.
    words = [form.client]
    if form is _COPILOT:
        words.append(event)  # Its payloads name none.
    if project:
        words += ["--scope", "project"]  # So that the hook can tell it from the user's entry.
    return launch.hook(*words)


def _shell_key() -> str:
    """Copilot's entries have a line for each shell."""
    return "powershell" if dialect.IS_WINDOWS else "bash"


def _words(hook: Any) -> list[str] | None:
    try:
        command = str(hook[next((key for key in (_shell_key(), "bash") if key in hook), "command")])
        words = [command, *hook["args"]] if "args" in hook else lines.words_of(command)
        program, *args = words[1:] if words[0].startswith("HERDBOOK_VAULT=") else words
        if dialect.IS_WINDOWS and args[-2:-1] == ["--vault"]:
            del args[-2:]
        line = " ".join(args).removesuffix(lines.HARMLESS)
    except (LookupError, TypeError, ValueError):
        return None
    start = "" if dialect.is_program(str(program), NAME) else f"-P -m {NAME} "
    return words if re.fullmatch(rf"{start}hook( [\w-]+)*", line) else None

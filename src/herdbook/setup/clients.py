"""Where each client keeps its settings, and what it needs in them to start herdbook."""

import os
import shlex
import shutil
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from herdbook.setup import lines
from herdbook.system import dialect
from herdbook.system.files import applications_folder

NAME = "herdbook"
# What a sync reads, itself or through git, ssh and gh.
_SYNC_VARIABLES = """
    SSH_AUTH_SOCK GIT_SSH_COMMAND GIT_SSH GIT_SSH_VARIANT
    HERDBOOK_GITHUB_TOKEN ELEFANTE_GITHUB_TOKEN
    GH_TOKEN GITHUB_TOKEN GH_ENTERPRISE_TOKEN GITHUB_ENTERPRISE_TOKEN GH_HOST GH_CONFIG_DIR
    XDG_CONFIG_HOME XDG_CACHE_HOME XDG_RUNTIME_DIR DBUS_SESSION_BUS_ADDRESS
    GIT_CONFIG_GLOBAL GIT_CONFIG_SYSTEM GIT_CONFIG_NOSYSTEM
    HTTPS_PROXY https_proxy HTTP_PROXY http_proxy ALL_PROXY all_proxy NO_PROXY no_proxy
    GIT_SSL_CAINFO GIT_SSL_CAPATH GIT_SSL_CERT GIT_SSL_KEY SSL_CERT_FILE SSL_CERT_DIR
"""


@dataclass(frozen=True, slots=True)
class Launch:
    """How to start herdbook. `vault` is set when a client would not find it unaided."""

    program: list[str]
    vault: str | None

    @classmethod
    def current(cls, vault: str | None) -> "Launch":
        # Links are not resolved: pipx's and Homebrew's outlive an upgrade, their targets may not.
        for program in (Path(os.path.abspath(sys.argv[0])), Path(sys.executable).with_name(NAME)):
            # On Windows, the script takes the `.exe` off its own name.
            path = str(program.parent / dialect.program_file(NAME))
            if dialect.is_program(program.name, NAME) and shutil.which(path):
                return cls([path], vault)
        return cls([sys.executable, "-P", "-m", NAME], vault)

    def server(self) -> list[str]:
        return [*self.program, "mcp", *(["--vault", self.vault] if self.vault else [])]

    def hook(self, *words: str) -> str:
        """Without `words`, Claude Code's, which other clients run too."""
        # A shell line: clients that read Claude's hooks but not `args` would run a bare `herdbook`.
        if not dialect.IS_WINDOWS:
            prefix = f"HERDBOOK_VAULT={shlex.quote(self.vault)} " if self.vault else ""
            line = prefix + shlex.join([*self.program, "hook", *words])
            return line + lines.HARMLESS if words else line
        vault = ["--vault", self.vault] if self.vault else []
        program, *rest = map(dialect.slashed, [*self.program, "hook", *words, *vault])
        if words:
            return lines.for_powershell([program, *rest])
        # Claude Code takes Git Bash if it finds one, and the others PowerShell, where a line cannot
        # start with a quote.
        on_path = dialect.slashed(shutil.which(dialect.program_file(NAME)) or "")
        if not lines.is_plain(program) and on_path.lower() == program.lower():
            program = NAME
        return " ".join(w if lines.is_plain(w) else shlex.quote(w) for w in (program, *rest))


@dataclass(frozen=True, slots=True)
class Client:
    """`folder` shows that it is installed. `defaults` give way to the user's own values."""

    name: str
    program: str
    folder: Path
    user_file: Path
    project_file: str
    hooks_file: Path
    table: str = "mcpServers"
    defaults: dict[str, Any] = field(default_factory=dict)
    args: tuple[str, ...] = ()
    advice: str = ""

    def is_installed(self) -> bool:
        # VS Code's hooks are in Copilot CLI's folder, and say nothing of that being here.
        only_hooks = [path.name for path in self.folder.glob("*")] == ["hooks"]
        is_here = self.folder.is_dir() and not (only_hooks and self.name == "copilot")
        return is_here or bool(shutil.which(self.program))

    def file(self, project: Path | None) -> Path:
        return project / self.project_file if project else self.user_file

    def entry(self, launch: Launch, old: dict[str, Any]) -> dict[str, Any]:
        """The server's entry, with whatever the user added to the `old` one."""
        command, *args = launch.server()
        args += _own_flags(old.get("args"))
        if "--project" not in args:
            args += self.args
        entry = {**old, "command": command, "args": args}
        for key, default in self.defaults.items():
            value = entry.setdefault(key, default)
            if isinstance(value, dict) and isinstance(default, dict):
                entry[key] = default | value
            elif key == "env_vars" and isinstance(value, list):
                entry[key] = value + [item for item in default if item not in value]
        return entry


def _own_flags(args: object) -> list[str]:
    words = iter(map(str, args) if isinstance(args, list) else ())
    flags, serving = [], False
    for word in words:
        if word == "--vault":
            next(words, None)
        elif serving and not word.startswith("--vault="):
            flags.append(word)
        serving = serving or word in ("mcp", "serve")
    return flags


def known() -> dict[str, Client]:
    home = Path.home()
    moved = os.environ.get("CLAUDE_CONFIG_DIR")
    codex = Path(os.environ.get("CODEX_HOME") or home / ".codex")
    gemini = Path(os.environ.get("GEMINI_CLI_HOME") or home) / ".gemini"
    code = applications_folder() / "Code/User"
    copilot = Path(os.environ.get("COPILOT_HOME") or home / ".copilot")

    def agent(value: str) -> dict[str, Any]:
        # Windows has its ssh agent on a pipe, which ssh tries only if the variable is not set.
        return {} if dialect.IS_WINDOWS else {"env": {"SSH_AUTH_SOCK": value}}

    clients = [
        Client(
            "claude",
            "claude",
            Path(moved or home / ".claude"),
            Path(moved or home) / ".claude.json",
            ".mcp.json",
            Path(moved or home / ".claude") / "settings.json",
            defaults={"type": "stdio", "alwaysLoad": True},
        ),
        Client(
            "codex",
            "codex",
            codex,
            codex / "config.toml",
            ".codex/config.toml",
            codex / "hooks.json",
            table="mcp_servers",
            defaults={
                "env_vars": _SYNC_VARIABLES.split(),
                "required": True,
                "startup_timeout_sec": 30,
                "omit_tools_from": ["deferred"],
            },
            advice="Codex runs no hook until you approve it: type /hooks in Codex. A project's "
            "hooks also need the project to be trusted.",
        ),
        Client(
            "cursor",
            "cursor",
            home / ".cursor",
            home / ".cursor/mcp.json",
            ".cursor/mcp.json",
            home / ".cursor/hooks.json",
            defaults=agent("${env:SSH_AUTH_SOCK}"),
            args=("--project", "${workspaceFolder}"),
        ),
        Client(
            "vscode",
            "code",
            code,
            code / "mcp.json",
            ".vscode/mcp.json",
            copilot / f"hooks/{NAME}.json",
            table="servers",
            defaults={"type": "stdio"},
        ),
        Client(
            "gemini",
            "gemini",
            gemini,
            gemini / "settings.json",
            ".gemini/settings.json",
            gemini / "settings.json",
            defaults=agent("$SSH_AUTH_SOCK"),
            advice="Gemini CLI starts servers only in folders that you have trusted, and keeps "
            "tokens in your environment from them.",
        ),
        Client(
            "copilot",
            "copilot",
            copilot,
            copilot / "mcp-config.json",
            ".github/mcp.json",
            copilot / f"hooks/{NAME}.json",
            defaults={"type": "stdio", "tools": ["*"]},
        ),
    ]
    return {client.name: client for client in clients}

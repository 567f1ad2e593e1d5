"""Turn herdbook off and on in one repository."""

import os
from pathlib import Path

import click

from herdbook.cli.invocation import Invocation, common_options
from herdbook.local import switch
from herdbook.model.errors import InvalidError
from herdbook.system.files import storage_errors


@click.command()
@common_options
def off() -> None:
    """Keep agents from using herdbook in this repository.

    Hooks do nothing and the MCP server offers nothing, in every worktree of this clone. Nothing is
    deleted, and the commands that you type still work.
    """
    with storage_errors():
        marker = _marker()
        marker.parent.mkdir(exist_ok=True)
        marker.touch()
    _tell("herdbook is off for agents in this repository. `herdbook on` undoes it.", off=True)


@click.command()
@common_options
def on() -> None:
    """Let agents use herdbook in this repository again."""
    with storage_errors():
        _marker().unlink(missing_ok=True)
    _tell("herdbook is on for agents in this repository.", off=False)


def _marker() -> Path:
    if (marker := switch.marker(os.getcwd())) is None:
        raise InvalidError("This folder is not in a git repository. Run the command inside one.")
    return Path(marker)


def _tell(text: str, *, off: bool) -> None:
    call = Invocation.of(click.get_current_context())
    call.show({"off": off}, [text])
    call.hint("Restart the agents that are running here.")

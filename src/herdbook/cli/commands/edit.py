"""Edit a copy of a memory, so that agents can go on changing the real one."""

import os
import shlex
import subprocess
import tempfile
from typing import TYPE_CHECKING

import aiofiles
import anyio
import click

from herdbook.cli import views
from herdbook.cli.completions import memory_ids
from herdbook.cli.invocation import Invocation
from herdbook.cli.runner import Change, writes
from herdbook.model.errors import HerdbookError, InvalidError

if TYPE_CHECKING:
    from herdbook.api.vault import Vault


@click.command()
@click.argument("id", shell_complete=memory_ids)
@writes
async def edit(call: Invocation, vault: "Vault", /, id: str) -> Change:
    """Change a memory in $VISUAL or $EDITOR.

    What agents change meanwhile is merged in. If the edit cannot be saved, your copy is kept.
    """
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or ("vi" if os.isatty(0) else "")
    if not editor:
        raise InvalidError("There is no terminal. Set $EDITOR, or use `herdbook update`.")
    from herdbook.model import frontmatter  # Late: help can do without the YAML parser.
    from herdbook.operations import requests, undo

    source = await vault.source(id)
    connection, caller = vault._runtime, vault._caller

    async def save(text: str) -> Change:
        step = undo.Rewrite(source.id, text, source.revision)
        step.asked = asked
        result = await connection.change(caller, step, call.request_id)
        verb = "Updated" if result.changed else "No change to"
        return Change(result, [views.headline(verb, source.id, result.memory.name)])

    # What is typed is no argument of the command, and a second run opens no editor.
    asked = ("edit", source.id)
    request = requests.request(call.request_id, asked)
    if request is not None:
        earlier = await connection.run(lambda: requests.earlier(caller.stores(), request))
        if earlier:
            return await save(source.text)
    descriptor, name = tempfile.mkstemp(prefix=f"{source.id}-", suffix=".md")
    async with aiofiles.open(descriptor, "wb") as file:
        await file.write(source.text.encode())
    try:
        # As in git, the setting is a shell command, and a person takes as long as they like.
        command = f"{editor} {shlex.quote(name)}"
        done = await anyio.to_thread.run_sync(lambda: subprocess.run(command, shell=True))
        if done.returncode:
            raise InvalidError(f"The editor exited with {done.returncode}, so nothing was saved.")
        async with aiofiles.open(name, "rb") as file:
            text = frontmatter.decode(await file.read())
        change = await save(text)
    except HerdbookError as error:
        raise type(error)(
            f"{error.message} Your text is in {name}.", **error.details, copy=name
        ) from None
    await anyio.Path(name).unlink()
    return change

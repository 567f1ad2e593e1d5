"""Edit a copy of a memory, so that agents can go on changing the real one."""

import os
import shlex
import sys
from typing import TYPE_CHECKING

import anyio
import click

from herdbook.cli import views
from herdbook.cli.completions import memory_ids
from herdbook.cli.invocation import Invocation
from herdbook.cli.runner import Change, writes
from herdbook.model.errors import HerdbookError, InvalidError
from herdbook.system import terminal

if TYPE_CHECKING:
    from herdbook.api.vault import Vault


@click.command()
@click.argument("id", shell_complete=memory_ids)
@writes
async def edit(call: Invocation, vault: "Vault", /, id: str) -> Change:
    """Change a memory in $VISUAL or $EDITOR.

    What agents change meanwhile is merged in. If the edit cannot be saved, your copy is kept.
    """
    has_terminal = sys.stdin and sys.stdin.isatty()
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR")
    editor = editor or (terminal.EDITOR if has_terminal else "")
    if not editor:
        raise InvalidError("There is no terminal. Set $EDITOR, or use `herdbook update`.")
    # Late: help can do without asyncio and the YAML parser.
    import aiofiles.os
    import aiofiles.tempfile

    from herdbook.api import internal
    from herdbook.model import frontmatter
    from herdbook.system import process

    source = await vault.source(id)

    async def save(text: str) -> Change:
        result = await internal.save_edit(vault, source, text, call.request_id)
        verb = "Updated" if result.changed else "No change to"
        return Change(result, [views.headline(verb, source.id, result.memory.name)])

    if await internal.was_edited(vault, source, call.request_id):
        return await save(source.text)
    async with aiofiles.tempfile.NamedTemporaryFile(
        "wb", prefix=f"{source.id}-", suffix=".md", delete=False
    ) as copy:
        name = str(copy.name)
        await copy.write(source.text.encode())
    try:
        # As in git, the setting is a shell command, and a person takes as long as they like.
        command = f"{editor} {shlex.quote(name)}"
        try:
            status = await anyio.to_thread.run_sync(process.attended, command)
        except OSError as error:
            raise InvalidError(f"The editor could not start: {error.strerror}.") from None
        if status:
            raise InvalidError(f"The editor exited with {status}, so nothing was saved.")
        async with aiofiles.open(name, "rb") as file:
            text = frontmatter.decode(await file.read())
        change = await save(text)
    except HerdbookError as error:
        raise type(error)(
            f"{error.message} Your text is in {name}.", **error.details, copy=name
        ) from None
    await aiofiles.os.unlink(name)
    return change

"""The help of `herdbook hook`. The entry point runs the command itself, without loading click."""

import click

from herdbook.cli.invocation import common_options


@click.command(context_settings={"ignore_unknown_options": True, "allow_extra_args": True})
@click.argument("words", metavar="[CLIENT [EVENT]]", nargs=-1, type=click.UNPROCESSED)
@common_options
def hook(words: tuple[str, ...]) -> None:
    """Handle one hook event of a coding agent, given as JSON on standard input.

    The client runs this itself. It logs the session, gives it context and holds its changes until
    it has a session file. CLIENT is claude, codex, gemini, cursor, copilot or vscode; without it,
    the event shows whose it is. It ignores options but for a final --vault, and exits 0 whatever
    happens.
    """
    from herdbook.hooks.dispatch import run

    run(words)

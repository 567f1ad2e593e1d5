"""Commands about the program itself: its help, its version and its completion scripts."""

import click
from click.shell_completion import get_completion_class

from herdbook.cli import output
from herdbook.cli.invocation import Invocation, common_options


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@common_options
@click.pass_context
def completion(ctx: click.Context, shell: str) -> None:
    """Print a shell script that completes commands, flags and ids.

    \b
      bash, in ~/.bashrc:   eval "$(herdbook completion bash)"
      zsh, in ~/.zshrc:     eval "$(herdbook completion zsh)"
      fish, once:           herdbook completion fish > ~/.config/fish/completions/herdbook.fish
    """
    completer = get_completion_class(shell)
    assert completer is not None
    script = completer(ctx.find_root().command, {}, "herdbook", "_HERDBOOK_COMPLETE").source()
    Invocation.of(ctx).show({"script": script}, [script])


@click.command("help")
@click.argument("command", required=False)
@click.pass_context
def help_(ctx: click.Context, command: str | None) -> None:
    """Show the commands, or one command's options."""
    root = ctx.find_root()
    if command and isinstance(root.command, click.Group):
        _, found, _ = root.command.resolve_command(root, [command])
        root = click.Context(found, root, command) if found else root
    output.out([root.get_help()])


@click.command()
def version() -> None:
    """Show the version."""
    from importlib import metadata  # It is slow to load, and the help does without.

    output.out([f"herdbook {metadata.version('herdbook')}"])

"""The options that commands share, and how a result or an error reaches the user."""

import os
import shlex
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, TypeVar

import click

from herdbook.cli import output
from herdbook.cli.output import Block, Styled
from herdbook.model.errors import ConflictError, HerdbookError, NotFoundError

F = TypeVar("F", bound=Callable[..., Any])


@dataclass(slots=True)
class Invocation:
    """The shared options of one command line, from before or after the command's name."""

    vault: str | None = None
    json: bool = False
    project: str | None = None
    author: str | None = None
    no_sync: bool = False
    allow_secrets: bool = False
    request_id: str | None = None

    @staticmethod
    def of(ctx: click.Context) -> "Invocation":
        found: Invocation = ctx.meta.setdefault("herdbook.invocation", Invocation())
        return found

    def command(self, *words: str) -> str:
        """A command to suggest, which works on the same vault when pasted."""
        return shlex.join(["herdbook", *words, *(("--vault", self.vault) if self.vault else ())])

    def show(self, result: object, view: Iterable[Block]) -> None:
        """Print `result` as JSON, or else `view`. A generator is run only if it is shown."""
        if self.json:
            output.print_json(result)
        else:
            output.out(view)
        output.warn(getattr(result, "warnings", ()))

    def hint(self, *lines: str) -> None:
        """Advice for a person. It goes to standard error, so that a pipe gets only results."""
        if not self.json:
            output.err(Styled(line, "dim") for line in lines)

    def fail(self, error: HerdbookError) -> None:
        if self.json:
            output.print_json({"error": error.as_dict()})
            return
        output.err([[Styled(f"error ({error.code}): ", "bold red"), error.message]])
        details = error.details
        if isinstance(error, ConflictError) and details.get("memory"):
            id, revision = details["memory"].id, details["memory"].revision
        elif isinstance(error, NotFoundError) and "id" in details and "revision" in details:
            id, revision = details["id"], details["revision"]
        else:
            return
        self.hint(f"See it: {self.command('read', id, '--revision', revision)}")


def _remember(ctx: click.Context, param: click.Parameter, value: object) -> None:
    if value == "":
        # An unset shell variable must not send a write to the default vault or project.
        raise click.BadParameter("it is empty.")
    if value and param.name:
        setattr(Invocation.of(ctx), param.name, value)


def _remember_project(ctx: click.Context, param: click.Parameter, value: str | None) -> None:
    _remember(ctx, param, os.path.abspath(value) if value and os.path.isdir(value) else value)


def _shared(flag: str, **settings: Any) -> Callable[[F], F]:
    # Eager, so that an error in another option is already reported as --json asks.
    settings = {"callback": _remember, "expose_value": False, "is_eager": True, **settings}
    return click.option(flag, **settings)


def common_options(command: F) -> F:
    command = _shared("--json", is_flag=True, help="Print the result, or error, as JSON.")(command)
    return _shared(
        "--vault",
        type=click.Path(file_okay=False, readable=False),
        metavar="DIR",
        help="The vault. [default: $HERDBOOK_VAULT or ~/.herdbook/vault]",
    )(command)


def project_option(command: F) -> F:
    return _shared(
        "--project",
        metavar="DIR_OR_NAME",
        callback=_remember_project,
        help="Act as if in this project. [default: the working directory's]",
    )(command)


def author_option(command: F) -> F:
    return _shared("--author", metavar="NAME", help="Who signs the commits.")(command)


def allow_secrets_option(command: F) -> F:
    text = "Commit text that looks like a credential."
    return _shared("--allow-secrets", is_flag=True, help=text)(command)


def request_id_option(command: F) -> F:
    text = "Run again with the same id, the command applies once and answers as before."
    return _shared("--request-id", metavar="ID", help=text)(command)


def no_sync_option(command: F) -> F:
    return _shared("--no-sync", is_flag=True, help="Commit here and leave the remote be.")(command)

"""Print what the importable herdbook offers, one `SUBJECT: FACT` to a line.

The snapshot is made with the release's interpreter: `python surface.py > surface.txt`.
"""

import inspect
import json
import os
import re
import runpy
import subprocess
import sys
import tempfile
import typing
from unittest import mock

import click
import msgspec

import herdbook

# No help lists these, but people type them and git configurations name them.
UNLISTED = ["help", "version", "merge-driver"]


def parameters(function):
    for place, (name, given) in enumerate(inspect.signature(function).parameters.items()):
        if given.kind is given.VAR_KEYWORD:
            if typing.get_origin(given.annotation) is typing.Unpack:
                [keys] = typing.get_args(given.annotation)
                yield from (f"keyword {key}" for key in keys.__annotations__)
            continue
        if name == "self":
            continue
        if given.kind is not given.POSITIONAL_ONLY:
            yield f"keyword {name}"
        if given.kind is not given.KEYWORD_ONLY:
            yield f"position {place} is {name}"
        if given.default is given.empty:
            yield f"requires {name}"
        else:
            yield f"default {name}={given.default!r}"


def function_facts(function):
    yield "is awaited" if inspect.iscoroutinefunction(function) else "is called"
    yield from parameters(function)


def python_api():
    for name in herdbook.__all__:
        thing = getattr(herdbook, name)
        yield "herdbook", [f"name {name}"]
        if not inspect.isclass(thing):
            yield name, function_facts(thing)
            continue
        bases = [base.__name__ for base in thing.__mro__[1:]]
        yield name, [f"is a {base}" for base in bases if base in (*herdbook.__all__, "Exception")]
        if issubclass(thing, msgspec.Struct):
            for field in msgspec.structs.fields(thing):
                yield name, [f"field {field.name}", *[f"requires {field.name}"] * field.required]
            continue
        for key, member in inspect.getmembers(thing):
            if key.startswith("_") or hasattr(Exception, key):
                continue
            if inspect.isfunction(member):
                yield f"{name}.{key}", function_facts(member)
            else:
                yield name, [f"code {member}" if key == "code" else f"attribute {key}"]


def command_facts(command, context):
    place = 0
    for given in command.get_params(context):
        if isinstance(given, click.Argument):
            place += 1
            names = [f"argument {place}"]
        else:
            names = [*given.opts, *given.secondary_opts]
        for name in names:
            many = given.multiple or given.nargs == -1
            yield f"{name} is a switch" if getattr(given, "is_flag", 0) else f"{name} takes a value"
            yield from [f"{name} repeats"] * many
            yield from [f"requires {names[0]}"] * given.required
            yield from (f"{name} may be {value}" for value in getattr(given.type, "choices", ()))


def commands(title, command, parent=None):
    context = click.Context(command, parent, **command.context_settings)
    yield title, command_facts(command, context)
    if isinstance(command, click.Group):
        # Aliases show only in the help, as in `list, ls`.
        listing = command.get_help(context).partition("Commands:")[2]
        rows = re.findall(r"^  ([a-z-]+(?:, [a-z-]+)*)(?:  |$)", listing, re.M)
        for name in {*command.list_commands(context), *", ".join(rows).split(", "), *UNLISTED}:
            if inner := command.get_command(context, name):
                yield f"{title} {name}", [f"runs {inner.name}"]
                yield from commands(f"{title} {name}", inner, context)


def command_line():
    # Caught as it starts, so that the module that holds it may move.
    with (
        mock.patch.object(click.Command, "main", autospec=True) as main,
        mock.patch.object(sys, "argv", ["herdbook"]),
    ):
        runpy.run_module("herdbook", run_name="__main__")
    return commands("herdbook", main.call_args.args[0])


def schema_facts(path, schema):
    yield path
    kinds = schema.get("type", [])
    for kind in [kinds] if isinstance(kinds, str) else kinds:
        yield f"{path} may be of type {kind}"
    for value in schema.get("enum", ()):
        yield f"{path} may be {value}"
    for key, inner in schema.get("properties", {}).items():
        yield from schema_facts(f"{path}.{key}", inner)
    if "items" in schema:
        yield from schema_facts(f"{path}[]", schema["items"])
    for choice in schema.get("anyOf", ()):
        yield from schema_facts(path, choice)


def mcp_server():
    client = {"name": "surface", "version": "1"}
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}
    messages = [
        {"id": 1, "method": "initialize", "params": hello},
        {"method": "notifications/initialized"},
        {"id": 2, "method": "tools/list"},
        {"id": 3, "method": "resources/list"},
    ]
    output = subprocess.check_output(
        [sys.executable, "-m", "herdbook", "mcp", "--vault", "vault"],
        input="".join(json.dumps({"jsonrpc": "2.0", **message}) + "\n" for message in messages),
        text=True,
        timeout=120,
    )
    replies = {reply["id"]: reply["result"] for reply in map(json.loads, output.splitlines())}
    yield "mcp", [f"resource {resource['uri']}" for resource in replies[3]["resources"]]
    for tool in replies[2]["tools"]:
        subject = f"mcp {tool['name']}"
        yield subject, schema_facts("arguments", tool["inputSchema"])
        yield subject, [f"requires {key}" for key in tool["inputSchema"].get("required", ())]
        yield subject, schema_facts("result", tool["outputSchema"])
        yield subject, [f"always gives {key}" for key in tool["outputSchema"].get("required", ())]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        os.environ["HOME"] = home
        os.chdir(home)
        parts = (python_api(), command_line(), mcp_server())
        lines = {
            f"{subject}: {fact}" for part in parts for subject, facts in part for fact in facts
        }
    print(*sorted(lines), sep="\n")

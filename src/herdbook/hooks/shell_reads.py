"""The files and lines that a shell line shows. Some agents read in no other way."""

import os
import re

from herdbook.hooks import shell
from herdbook.hooks.events import Read
from herdbook.system.dialect import local_path, slashed

Lines = tuple[int | None, int | None]

_WHOLE: Lines = (1, None)
_UNKNOWN: Lines = (None, None)
_MOST = 50
_GREP = (
    "-e -f -m -A -B -C -g -t -T -d -j -M --regexp --file --max-count --glob --type --include "
    "--exclude --context --after-context --before-context"
)
# Each program, with its options that take a value.
_READERS = {
    **dict.fromkeys(("cat", "less", "more", "tac"), ""),
    **dict.fromkeys(("head", "tail"), "-n -c --lines --bytes"),
    **dict.fromkeys(("bat", "batcat"), "-r --line-range -l --language -H --style --theme"),
    **dict.fromkeys(("grep", "egrep", "fgrep", "rg"), _GREP),
    "nl": "-b -w -s -n -v -i",
    "sed": "-e -f --expression --file",
    "awk": "-F -v -f",
}
_WITH_SCRIPT = ("sed", "awk", "grep", "egrep", "fgrep", "rg")


def reads(line: str, cwd: str) -> list[Read]:
    """Only files that are there, since a word may as well be a pattern or a folder."""
    found: list[Read] = []
    flowing: list[Read] = []  # What the pipeline so far puts out.
    places = [cwd]
    for command in shell.commands(line) or ():
        places = (places + places[-1:] * command.depth)[: command.depth + 1]
        if not command.piped:
            found += flowing
            flowing = []
        if command.program in ("cd", "pushd"):
            target = next((word for word in command.words[1:] if word[:1] != "-"), "~")
            places[-1] = _path(places[-1], target)
        if command.program not in _READERS:
            continue
        options, names = split(command.words[1:], _READERS[command.program].split())
        given = [value for key, value in options if key in ("-e", "--expression", "--regexp")]
        from_file = any(key in ("-f", "--file") for key, _ in options)
        if command.program in _WITH_SCRIPT and not given and not from_file:
            given, names = names[:1], names[1:]
        spans = _spans(command.program, options, ";".join(given))
        paths = [_path(places[-1], name) for name in (*names, *command.inputs)[:_MOST]]
        if paths := list(filter(os.path.isfile, paths)):
            found += flowing
            flowing = [Read(path, *span) for path in paths for span in spans]
        elif len(flowing) == 1:
            flowing = [_within(flowing[0], span) for span in spans]
        if command.outputs and command.outputs != ["/dev/null"]:
            flowing = []  # A copy, which the model does not see.
    return (found + flowing)[:_MOST]


def split(words: list[str], valued: list[str]) -> tuple[list[tuple[str, str]], list[str]]:
    """Options with their values, and operands."""
    operands: list[str] = []
    options, rest = [], iter(words)
    for word in rest:
        if word == "--":
            operands += rest
        elif word in valued:
            options.append((word, next(rest, "")))
        elif word.startswith("--"):
            options.append(word.partition("=")[::2])
        elif word.startswith("-"):
            options.append((word[:2], word[2:]) if word[:2] in valued else (word, ""))
        else:
            operands.append(word)
    return options, operands


def _path(cwd: str, name: str) -> str:
    given = local_path(name.replace("\0", ""))
    return slashed(os.path.normpath(os.path.join(cwd, os.path.expanduser(given))))


def _spans(program: str, options: list[tuple[str, str]], script: str) -> list[Lines]:
    values = dict(options)
    if program in ("head", "tail"):
        short = next((key[1:] for key in values if key[1:].isdecimal()), "10")
        count = values.get("-n") or values.get("--lines") or short
        if "-c" in values or "--bytes" in values or not (number := _number(count.lstrip("+"))):
            return [_UNKNOWN]
        if program == "head":
            return [(1, number)]
        return [(number, None) if count[0] == "+" else _UNKNOWN]
    if program in ("bat", "batcat") and (span := values.get("-r") or values.get("--line-range")):
        first, colon, last = span.partition(":")
        return [_span(first or "1", last if colon else first)]
    if program == "sed":
        parts = re.findall(r"(?:^|;)\s*(\d+)(?:,(\+?\d+|\$))?\s*p", script)[:_MOST]
        return [_span(first, last or first) for first, last in parts] or [_UNKNOWN]
    if program == "awk" and (bounds := re.search(r"NR *>= *(\d+) *&& *NR *<= *(\d+)", script)):
        return [_span(bounds[1], bounds[2])]
    return [_UNKNOWN if program in (*_WITH_SCRIPT, "tac") else _WHOLE]


def _number(text: str) -> int | None:
    return int(text) if text.isdecimal() and len(text) < 12 else None


def _span(first: str, last: str) -> Lines:
    start, end = _number(first), _number(last.lstrip("+"))
    return start, start + end if start and end and last[0] == "+" else end


def _within(read: Read, span: Lines) -> Read:
    """The lines `span` of what `read` put out."""
    first, last = span
    if read.first is None or first is None:
        return Read(read.path) if read.last is None else read
    ends = [end for end in (read.last, last and read.first + last - 1) if end]
    return Read(read.path, read.first + first - 1, min(ends, default=None))

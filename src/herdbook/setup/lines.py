"""A hook's command, as a line for the shell that its client starts."""

import re
import shlex

# Some clients deny a call whose hook fails, as it would once herdbook is gone.
HARMLESS = " || true"
# Windows PowerShell has no `||`.
_POWERSHELL_END = "; exit 0"
# PowerShell takes the curly ones for quotes too.
_QUOTE = "['\u2018-\u201b]"
_PLAIN = re.compile(r"[\w/][\w./:~-]*|--?[A-Za-z]+")
_WORD = re.compile(rf"'((?:{_QUOTE}{{2}}|(?!{_QUOTE}).)*)'|\S+")


def is_plain(word: str) -> bool:
    """Whether sh, PowerShell and cmd all read it as it stands."""
    return _PLAIN.fullmatch(word) is not None


def for_powershell(words: list[str]) -> str:
    """The call comes first, since Cursor pipes the event into the line's first statement."""
    return f"& {' '.join(map(_quoted, words))}{_POWERSHELL_END}"


def _quoted(word: str) -> str:
    return word if is_plain(word) else "'" + re.sub(_QUOTE, r"\g<0>\g<0>", word) + "'"


def words_of(line: str) -> list[str]:
    """Of a line for either shell. Raises `ValueError`."""
    if not line.startswith("& "):
        return shlex.split(line)
    found = _WORD.finditer(line[2:].removesuffix(_POWERSHELL_END))
    return [re.sub(rf"({_QUOTE})\1", r"\1", word[1]) if word[1] else word[0] for word in found]

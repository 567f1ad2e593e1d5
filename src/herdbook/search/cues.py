"""What in a memory points at code, worked out once, when it is indexed.

A cue is a key that a file offers too, so that one look-up finds the memories that may be about it.
Its detail is what has to be true of the file besides.

| Cue | Detail |
|---|---|
| `file:PATH` | `FIRST-LAST` of a receipt; `once`, if a pattern matched there; or nothing |
| `glob:FOLDER/`, the glob's fixed start | The glob |
| `grep:WORD`, or a word's start | The scope, then the pieces that a line must hold, a line each |
| `path:STEM`, of a file's name | The path or the module, as the text has it |
| `name:IDENTIFIER` | What stands before its dot in the text, or nothing |

Two more find the memories whose marks depend on the checkout, and have no detail: `needs:PATH` for
the path of a receipt, and `branch:` for a memory that belongs to one.
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

from herdbook.model import globs, receipt, record
from herdbook.model.errors import InvalidError
from herdbook.model.memory import Memory
from herdbook.search import literals, outline

Cue = tuple[str, str]

SCHEMA = """
CREATE TABLE IF NOT EXISTS cues (
    cue TEXT, detail TEXT, n INTEGER, PRIMARY KEY (cue, detail, n)
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS cues_by_memory ON cues (n);
"""
# Whom a memory concerns: every task, by its type or by its wording; or nothing tells; or some
# files or an error.
STANDING, RULE, LOOSE, TIED = range(4)

NEEDS, BRANCH = "needs:", "branch:"

TEXT_CHARS = 8000
_MOST_MENTIONS = 40
_INSISTENT = 7
_PUNCTUATION = "`'\"()[]{}<>*,;:!?"
_NOTABLE = re.compile(r"[_./`(]|\w[A-Z]")
_PATH = re.compile(r"(?<![\w@./-])[\w@.-]*+(?:/[\w@.\[\]-]*+)*+")
_FILE_NAME = re.compile(r"[\w.\[\]-]*\w\w\]?\.[a-z]\w{0,9}|\.[a-z][\w.-]{2,}|[A-Z][a-z]+file")
_DOTTED = re.compile(r"(?<!\w)[^\W\d]\w*+(?:(?:\.|::|#|->)[^\W\d]\w*+)*+")
_RULE = re.compile(r"(?i)\W*(always|never|do not|don.t)\b")
_ERROR = re.compile(r"[a-z](?:Error|Exception)\b|(?i:\berror:)|\b[A-Z]{1,4}\d{3,5}\b")
_CODE = re.compile(r"\d\d\d")


def of(memory: Memory, file: bytes, in_text: Iterable[Cue]) -> tuple[set[Cue], int]:
    """Its cues, and whom it concerns. `in_text` has those of its pieces, in their order."""
    everywhere = not {"**", "*", "**/*"}.isdisjoint(memory.files)
    scoped = {cue for glob in memory.files for cue in _of_glob(glob)}
    cited = {cue for one in memory.evidence for cue in _of_receipt(one)}
    cited.update(_of_record(memory, file) if memory.evidence else ())
    named = list(dict.fromkeys(in_text))[:_MOST_MENTIONS]
    is_rule = bool(_RULE.match(memory.name) or _RULE.match(memory.body))
    if memory.type in ("user", "feedback") or memory.kind == "preference":
        # The receipt of "always use pnpm" proves the rule, and does not limit it.
        insists = is_rule or memory.type == "user" or memory.importance >= _INSISTENT
        reach = STANDING if everywhere or not (scoped or (cited and not insists)) else TIED
    elif everywhere:
        reach = RULE
    elif scoped or cited or named or _names_an_error(memory):
        reach = TIED
    else:
        reach = RULE if is_rule else LOOSE
    return {*scoped, *cited, *named, *_of_checkout(memory)}, reach


def _of_checkout(memory: Memory) -> Iterator[Cue]:
    if memory.on_branch:
        yield BRANCH, ""
    for text in memory.evidence:
        with suppress(InvalidError):
            if path := receipt.parse(text).path:
                yield NEEDS + path, ""


def _names_an_error(memory: Memory) -> bool:
    text = "\n".join((memory.name, memory.description or "", memory.body[:TEXT_CHARS]))
    may = "Error" in text or "Exception" in text or "error:" in text.lower() or _CODE.search(text)
    return bool(may and _ERROR.search(text))


def _of_glob(glob: str) -> Iterator[Cue]:
    for choice in globs.spelled_out(glob):
        # Also with a wildcard: a real file may have brackets in its name.
        if "*" not in choice:
            yield f"file:{choice}", ""
        if wild := re.search(r"[*?\[]", choice):
            start = choice[: choice.rfind("/", 0, wild.start()) + 1]
            yield f"glob:{start}", choice if "/" in choice else f"./{choice}"


def _of_receipt(text: str) -> Iterator[Cue]:
    with suppress(InvalidError):
        one = receipt.parse(text)
        if one.kind == "lines":
            yield f"file:{one.path}", f"{one.first}-{one.last}"
        elif one.kind == "path" and one.path != ".":
            yield f"file:{one.path}", ""
            yield f"glob:{one.path}/", f"{one.path}/**"
        elif one.kind == "grep":
            scope = "" if one.path == "." else one.path
            for pieces in literals.of(one.pattern):
                # Where a word plainly starts, its start singles out fewer files than a part.
                starts = (re.findall(rf"(?<=\W)\w{{{outline.START}}}", one) for one in pieces)
                if start := next((found[-1] for found in starts if found), ""):
                    yield f"grep:{start}", "\n".join((scope, *pieces))
                elif words := outline.PARTS.findall(" ".join(_as_typed(pieces, one.pattern))):
                    # The first and the last may be parts of longer words.
                    word = max(words, key=lambda w: len(w) + 2 * (w in words[1:-1]))
                    yield f"grep:{word.lower()}", "\n".join((scope, *pieces))
                elif scope:
                    yield f"file:{scope}", ""


def _of_record(memory: Memory, file: bytes) -> Iterator[Cue]:
    """Where its patterns matched. When such a line changes, the memory must still be found."""
    patterns = [one for one in memory.evidence if one.startswith("grep:")]
    if patterns and record.KEY.encode() in file:
        items = record.in_file(file)[1]
        for tag in record.tags(patterns).values():
            yield from ((f"file:{one.path}", "once") for one in record.seen(items, tag) if one.path)


def _as_typed(pieces: list[str], pattern: str) -> Iterator[str]:
    """The pieces' words with their capitals, by which a name comes apart."""
    lower = pattern.lower()
    for word in re.findall(r"\w+", " ".join(pieces)):
        yield pattern[at : at + len(word)] if (at := lower.find(word)) >= 0 else word


def of_piece(piece: str) -> tuple[Cue, ...]:
    """Of a text's characters between two spaces."""
    piece = piece.rstrip(".")
    if len(piece) > 300 or "://" in piece:
        return ()
    if not (_NOTABLE.search(piece) or piece.strip(_PUNCTUATION).endswith("file")):
        return ()
    found = []
    for path in filter(None, _PATH.findall(piece)):
        path = path.rstrip(".").removeprefix("./")
        name = path.rpartition("/")[2]
        if path.endswith("/") and path[0] != "/":
            found.append((f"glob:{path}", f"{path}*"))
        elif ("/" in path and name) or _FILE_NAME.fullmatch(name):
            found.append((f"path:{outline.stem_of(name)}", path))
    if "/" not in piece or "::" in piece:
        found += _identifiers(piece)
    return tuple(found)


def _identifiers(piece: str) -> Iterator[Cue]:
    for found in _DOTTED.finditer(piece):
        names = re.findall(r"\w+", found[0])
        if len(names) > 1 and names[-1] in outline.ENDINGS:
            continue
        is_code = "`" in piece or piece[found.end() : found.end() + 1] == "("
        for at, name in enumerate(names):
            owner = names[at - 1] if at and names[at - 1] not in ("self", "this") else ""
            is_marked = (is_code or bool(owner)) and at == len(names) - 1
            if len(name) > 2 and (is_marked or outline.is_distinctive(name)):
                yield f"name:{name}", owner
            if at and name.islower() and (is_code or len(names) > 2):
                yield f"path:{name}", "/".join(names[: at + 1])

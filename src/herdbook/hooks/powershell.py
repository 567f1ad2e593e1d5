"""Put a PowerShell line in the words of sh, as far as what it reads and writes goes."""

import re
import shlex

# A line that cannot be followed, and so is never taken for one that only reads.
_UNKNOWN = "'"
_LONGEST = 50_000
_TOKEN = re.compile(
    r"(?:[ \t]|`\r?\n|#[^\r\n]*+)++"
    r"|(?P<sign>&&|\|\||[|;\r\n]|[\d*]?>(?:&\d|>)?)"
    r"""|(?P<word>(?:[^\s'"`;&|<>(){}]|'[^']*+'|"[^"`]*+")++)"""
    r"|(?P<call>&)"
)
_QUOTED = re.compile(r"""'((?:[^']|'')*+)'|"([^"]*+)\"""")
_LOOKS = """
    get-childitem gci dir get-item gi get-location gl test-path resolve-path split-path join-path
    get-command gcm get-date get-filehash get-process write-output write-host measure-object measure
    sort-object format-table ft format-list fl out-string out-null convertfrom-json convertto-json
    where-object where findstr
"""
_VALUED = """
    -path -literalpath -pattern -totalcount -head -first -tail -last -skip -encoding -context
    -include -exclude -itemtype -type -readcount -delimiter -erroraction -expandproperty -property
"""


def as_sh(line: str) -> str:
    if len(line) > _LONGEST or re.search("[\u2018-\u201e]", line):  # These are quotes there too.
        return _UNKNOWN
    parts, words, outputs = list[str](), list[str](), list[str]()
    at, is_output, line = 0, False, line + "\n"
    while at < len(line):
        if not (token := _TOKEN.match(line, at)) or "$(" in (token["word"] or ""):
            return _UNKNOWN
        at, sign = token.end(), token["sign"]
        if token["call"] and words:
            return _UNKNOWN
        if token["word"]:
            word = _QUOTED.sub(lambda q: (q[1] or "").replace("''", "'") + (q[2] or ""), token[0])
            (outputs if is_output else words).append(word.replace("\\", "/"))
            is_output = False
        elif sign and ">" in sign:
            is_output = "&" not in sign
        elif sign:
            files = (name for name in outputs if name.lower() != "$null")
            parts += [shlex.join(_command(words)), *(f">{shlex.quote(name)}" for name in files)]
            parts.append(sign.strip() or "\n")
            words, outputs = [], []
    return " ".join(parts).strip()


def _command(words: list[str]) -> list[str]:
    if not words:
        return []
    program = words[0].rpartition("/")[2].lower().removesuffix(".exe")
    options, operands, rest = dict[str, str](), list[str](), iter(words[1:])
    for word in rest:
        if word.startswith("-"):
            options[word.lower()] = next(rest, "") if word.lower() in _VALUED.split() else ""
        else:
            operands.append(word)
    named = [options[key] for key in ("-path", "-literalpath") if key in options]
    paths = [path for word in (*named, *operands) for path in word.split(",") if path]
    first = options.get("-totalcount") or options.get("-head") or options.get("-first")
    last = options.get("-tail") or options.get("-last")
    match program:
        case "get-content" | "gc" | "type" | "cat":
            return [*_showing(first, last), *paths]
        case "select-object" | "select":
            if (skip := options.get("-skip", "")).isdecimal() and len(skip) < 12:
                return ["sed", "-n", f"{int(skip) + 1},{_end(int(skip), first)}p"]
            return _showing(first, last)
        case "select-string" | "sls":
            searched = operands if "-pattern" in options else operands[1:]
            return ["grep", "-e", "x", *named, *searched]
        case "set-location" | "sl" | "chdir" | "cd" | "push-location":
            return ["cd", *paths]
        case "new-item" | "ni" if options.get("-itemtype", "file").lower() == "file":
            if options.keys() <= {"-itemtype", "-path", "-force"}:
                return ["touch", *paths]
    return ["ls"] if program in _LOOKS.split() else [program, *words[1:]]


def _showing(first: str | None, last: str | None) -> list[str]:
    return ["head", "-n", first] if first else ["tail", "-n", last] if last else ["cat"]


def _end(skip: int, count: str | None) -> str:
    return str(skip + int(count)) if count and count.isdecimal() and len(count) < 12 else "$"

"""Tie a memory to a branch's work, and tell when that has reached the default branch.

A merge keeps the work's commits. A squash or a rebase keeps only its lines, so the record has
hashes of some of those too.
"""

import re
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence

from herdbook.git import names
from herdbook.local import finder
from herdbook.model import record
from herdbook.receipts import code as files
from herdbook.receipts import stamps, watches
from herdbook.receipts.code import Code
from herdbook.receipts.facts import Facts
from herdbook.system.bare import native

Sample = dict[str, list[str]]

_USUAL = ("main", "master", "trunk", "develop")
_MOST_FILES = 4
_MOST_LINES = 4
_MOST_COMPARED = 40
_PATCH = ("-p", "-U0", "--no-renames", "--no-color", "--no-ext-diff", "--no-textconv")
_PREFIXES = ("--src-prefix=a/", "--dst-prefix=b/")
# Herdbook writes these on every branch.
_OWN = re.compile(r"(?:^|/)(?:\.memory/|\.claude-sessions/|AGENTS\.md$|CLAUDE\.md$|herdbook\.mdc$)")


def current(code: Code) -> str:
    """Empty for a detached HEAD, unless a branch is being rebased."""
    rebased = names.being_rebased(code.git_dir)
    return rebased or names.branch_of(code.line("symbolic-ref", "--quiet", "HEAD"))


def _refs(code: Code) -> dict[str, str]:
    """Every branch, local or remote, with the one that it points to if it does."""
    args = ("--format=%(refname) %(symref)", *names.BRANCH_FOLDERS)
    lines = code.line("for-each-ref", *args).split("\n")
    return {ref: target for ref, _, target in (line.partition(" ") for line in lines) if ref}


def _called(code: Code, name: str) -> list[str]:
    return [ref for ref in _refs(code) if names.branch_of(ref) == name]


def default(code: Code) -> str:
    """As a remote says, or else the first usual name that exists. Empty if there is none."""
    refs = _refs(code)
    for head in (names.ORIGINS_DEFAULT, *refs):
        if refs.get(head):
            return names.branch_of(refs[head])
    usual = (*_USUAL[:2], code.line("config", "init.defaultBranch"), *_USUAL[2:])
    return next((name for name in usual if _called(code, name)), "")


def note(code: Code) -> list[str]:
    """The record's items for the work on the current branch so far."""
    tip = code.line("rev-parse", "--verify", "--quiet", "HEAD")
    base = code.line("merge-base", "HEAD", *_called(code, default(code)))
    sample = (base and _sample(code, base, tip)) or _sample(code, tip) or _new_files(code)
    return [
        f"{record.BRANCH}~{base[:12]}~{tip[:12]}~{int(time.time())}",
        *(
            f"{record.BRANCH}~{'.'.join(some)}~{record.quoted(path)}"
            for path, some in sample.items()
        ),
    ]


def _changes(patch: bytes | None) -> dict[str, set[str]]:
    """By path, hashes of the lines that were added and removed."""
    found: dict[str, set[str]] = defaultdict(set)
    path, in_hunk = "", False
    for line in native.fsdecode(patch or b"").split("\n"):
        if line.startswith("diff --git "):
            both = line.removeprefix("diff --git ")
            path, in_hunk = both[2 : len(both) // 2], False
        elif line.startswith("@@"):
            in_hunk = True
        elif line.startswith("Binary files "):
            found[path].add(_hash("+"))
        elif in_hunk and line.startswith(("+", "-")) and re.search(r"\w", line):
            found[path].add(_hash(line))
    return found


def _hash(line: str) -> str:
    return ("a" if line[0] == "+" else "r") + record.short("".join(line[1:].split()))


def _some(changes: dict[str, set[str]]) -> Sample:
    """Added lines where there are any: others may remove the same ones."""
    added = {path: {one for one in some if one[0] == "a"} for path, some in changes.items()}
    changes = added if any(added.values()) else changes
    paths = sorted(filter(changes.get, changes), key=lambda path: (-len(changes[path]), path))
    return {path: sorted(changes[path])[:_MOST_LINES] for path in paths[:_MOST_FILES]}


def _sample(code: Code, *commits: str) -> Sample:
    """Of the changes between two commits, or between one and the working tree."""
    changed = code.names("diff", "--name-only", "--no-renames", "-z", *commits, "--")
    paths = sorted((path for path in changed if not _OWN.search(path)), key=files.code_first)
    if not paths:
        return {}
    args = (*_PATCH, *_PREFIXES, *commits, "--", *paths[:_MOST_COMPARED])
    changes = _changes(code.git("-c", "core.quotePath=false", "diff", *args))
    return _some({path: some for path, some in changes.items() if path in paths})


def _new_files(code: Code) -> Sample:
    new = (path for path, state in code.files.items() if state == "?" and not _OWN.search(path))
    sources = map(code.source, sorted(new, key=files.code_first)[:_MOST_COMPARED])
    return _some(
        {
            source.path: {_hash(f"+{line}") for line in source.lines if re.search(r"\w", line)}
            for source in sources
            if source and len(source.text) <= files.MOST_WATCHED
        }
    )


def belongs(code: Code, memory: Facts, items: Sequence[str], text: str) -> bool:
    """Whether a memory is to be shown here, though HEAD does not name its branch."""
    name = memory.on_branch or ""
    starts = [
        (base, tip, int(since))
        for base, tip, since in record.parts(items, record.BRANCH, 3)
        if re.fullmatch(r"[0-9a-f]* [0-9a-f]* \d{1,12}", f"{base} {tip} {since}")
    ]
    if not starts:  # The key is somebody's own.
        return True
    base, tip, since = starts[-1]
    common = finder.common_git_dir(code.git_dir)
    code.depend(stamps.HEAD, *names.branch_files(common, []))
    targets, own = _called(code, default(code)), _called(code, name)
    code.depend(*names.branch_files(common, [*targets, *own]))
    if current(code) == name:
        return True
    noted = record.parts(items, record.BRANCH, 2)
    sample = {record.unquoted(path): some.split(".") for some, path in noted}
    for target in targets:
        is_committed = memory.shared_at and code.line("ls-tree", target, "--", memory.shared_at)
        if (
            is_committed
            or (tip != base and code.is_ancestor(tip, target))
            or _has_lines(code, target, base, sample)
            or _has_later_work(code, target, name, base, tip, since)
            or (not (sample or own) and _has_traces(code, target, name, base, since, text))
        ):
            code.rests_on = {}  # For good, or each new commit would have it asked again.
            return True
    # The branch was renamed.
    return not own and tip != base and code.is_ancestor(tip, "HEAD")


def _since(code: Code, base: str, target: str) -> tuple[str, ...]:
    """A shallow clone may lack the base, and then shows its oldest commit as one addition."""
    has_base = base and code.git("cat-file", "-e", f"{base}^{{commit}}") is not None
    return (f"{base}..{target}",) if has_base else ("--max-count=500", target)


def _has_lines(code: Code, target: str, base: str, sample: Sample) -> bool:
    """Whether most of the sample was ever changed there. A review may have changed the rest."""
    paths = [path for path in sample if path and not path.startswith(("/", "../"))]
    if not paths:
        return False
    walk = ("--format=", "--root", "--first-parent", "-m", "--no-show-signature", "--no-follow")
    args = (*walk, *_PATCH, *_PREFIXES, *_since(code, base, target), "--", *paths)
    changes = _changes(code.git("-c", "core.quotePath=false", "log", *args))
    found = [one in changes[path] for path in paths for one in sample[path]]
    return 3 * sum(found) >= 2 * len(found)


def _has_later_work(code: Code, target: str, name: str, base: str, tip: str, since: int) -> bool:
    """For a memory that was written before the work, or before the work took its final form."""
    history = _since(code, base, target)
    args = ("--merges", "--first-parent", "--no-show-signature", "--format=%s", f"--since=@{since}")
    merged = r"(?m)^Merged? (?:[\w -]*branch '(?:\w+/)?|pull request #\d+ from [^/ ]+/|in )"
    subjects = code.line("log", *args, *history, "--")
    if tip == base and re.search(rf"{merged}{re.escape(name)}(?:['\s]|$)", subjects):
        return True
    made = list(_made_on(code, name, since))[-1:]
    for later in dict.fromkeys((*made, *(code.line("rev-parse", r) for r in _called(code, name)))):
        if not later or later.startswith(tip):
            continue
        if not code.is_ancestor(later, target):
            fork = code.line("merge-base", later, target)
            if fork and _has_lines(code, target, fork, _sample(code, fork, later)):
                return True
        # A branch that only caught up with the default one has brought it nothing.
        elif later in made or (
            not code.is_ancestor(later, tip)
            and later not in code.line("rev-list", "--first-parent", *history, "--")
        ):
            return True
    return False


def _has_traces(code: Code, target: str, name: str, base: str, since: int, text: str) -> bool:
    """With neither lines nor the branch to go by: a squash's title, or names that are new there."""
    history = _since(code, base, target)
    args = ("--first-parent", "--no-show-signature", "--format=%s", f"--since=@{since}")
    subjects = code.line("log", *args, *history, "--")
    if not subjects:
        return False
    # Hosts make a title of the branch's name. One word alone could be anybody's.
    words = re.findall(r"[^\W_]+", name.rpartition("/")[2])
    title = r"[\W_]".join(words if len(words) > 1 else re.findall(r"[^\W_]+", name))
    is_one_word = len(re.findall(r"[^\W_]+", name)) < 2
    if re.search(rf"(?im)^{title} \(#\d+\)$" if is_one_word else rf"(?i)\b{title}\b", subjects):
        return True
    named = [one for one in watches.names(text) if re.search(r"[a-zA-Z]_\w|[a-z][A-Z]", one)]
    if not named or history[0] != f"{base}..{target}":
        return False
    new = set(named[:_MOST_COMPARED]) - _held(code, base, named[:_MOST_COMPARED])
    return bool(new) and 3 * len(_held(code, target, sorted(new))) >= 2 * len(new)


def _held(code: Code, commit: str, wanted: Sequence[str]) -> set[str]:
    """Those that the commit's code has."""
    patterns = (part for name in wanted for part in ("-e", name))
    plain = ("--no-color", "--no-line-number", "--no-column")
    found = code.line("grep", "-zoIwF", *plain, *patterns, commit, "--").split("\n")
    places = (line.removeprefix(f"{commit}:").partition("\0") for line in found)
    return {name for path, _, name in places if name and not _OWN.search(path)}


def _made_on(code: Code, name: str, since: int) -> Iterator[str]:
    """The commits that this worktree has made on the branch since then, even if that is gone."""
    args = ("--walk-reflogs", "--max-count=2000", "--no-show-signature", "--date=unix")
    lines = code.line("log", *args, "--format=%H %gd %gs", "HEAD", "--").split("\n")
    is_on = False
    for found in filter(None, (re.match(r"(\w+) \S*\{(\d+)\} (.*)", one) for one in lines[::-1])):
        if found[3].startswith("checkout: moving from "):
            is_on = found[3].endswith(f" to {name}")
        elif is_on and int(found[2]) >= since and re.match(r"commit(?! \(merge)", found[3]):
            yield found[1]

"""Power loss keeps only what was flushed, so each step must follow the flushes that it needs."""

import re
from os.path import dirname

import pytest
from store.faults.sweep import is_swap

# Temporary files, locks, logs and hints: losing any of them loses nothing.
VOLATILE = re.compile(r"/herdbook/(tmp|shown|spares|sync\.)|/logs\b|\.lock$|/\.git-\w+$")
# Nor does the note of which vaults a user has had.
VOLATILE = re.compile(VOLATILE.pattern + r"|/home\d*/\.herdbook")


def violations(calls):
    flushed, unflushed_names, found = set(), set(), []

    def need(pattern, before):
        found.extend(f"{n} before {before}" for n in unflushed_names if re.search(pattern, n))

    for call in calls:
        name, path = call[0], call[-1]
        if name == "write":
            flushed.discard(path)
        elif name == "fsync":
            flushed.add(path)
            unflushed_names -= {n for n in unflushed_names if dirname(n) == path}
        elif name == "link" and call[1] in flushed:
            flushed.add(path)
        elif name == "remove" and path.endswith("/intent"):
            need(r"/vault/(?!\.git/herdbook)", "the intent goes")
        elif name in ("rename", "remove", "mkdir") and not VOLATILE.search(path):
            if name == "rename" and call[1] not in flushed:
                found.append(f"the content of {path} before its name")
            if is_swap(call):
                need(r"/objects/|/intent$", "the swap")
            elif "/.git" not in path or path.endswith("/index"):
                need("/refs/heads/main$", "the files change")
            # The swap makes sure of a folder that is already there.
            if not path.endswith("/refs/heads"):
                unflushed_names.add(path)
    need("", "the reply")
    return found


@pytest.mark.parametrize("scene", ["over-hand-edit", "move", "batch", "sync"])
def test_flushes_come_in_order_and_the_checker_misses_no_omission(sweep, scene):
    calls = sweep(scene, "trace")["trace"]
    assert sum(map(is_swap, calls)) == 1
    assert violations(calls) == []

    flushes = {call[1] for call in calls if call[0] == "fsync"}
    assert len(flushes) > 10
    for path in flushes:
        assert violations([call for call in calls if call != ["fsync", path]]), path


def test_the_checker_notices_a_flush_that_comes_late(sweep):
    calls = sweep("move", "trace")["trace"]
    for ending, complaint in (("/herdbook", "the swap"), ("/refs/heads", "the files change")):
        late = sorted(calls, key=lambda call: call[0] == "fsync" and call[1].endswith(ending))
        assert any(text.endswith(complaint) for text in violations(late))


def test_a_new_vault_is_flushed_too(sweep):
    calls = sweep("first-write", "trace")["trace"]
    assert violations(calls) == []

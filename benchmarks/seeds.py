"""Bare repositories to clone vaults from. Each is made once, and kept in the environment."""

import hashlib
import inspect
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from common import Corpus, git, herdbook, seed_files

CACHE = Path(sys.prefix, "cache", "seeds")
# Among which a history's commits are spread.
EDITED = 1000


def _kept(make, size):
    recipe = "".join(map(inspect.getsource, (Corpus, seed_files, make)))
    name = f"{make.__name__.strip('_')}-{size}-{hashlib.sha256(recipe.encode()).hexdigest()[:8]}"
    path = CACHE / f"{name}.git"
    if not path.exists():
        print(f"  (making {path.name}, for later runs too)", flush=True)
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as folder:
            make(Path(folder, "vault"), size)
            git(folder, "clone", "--quiet", "--bare", "vault", "bare")
            Path(folder, "bare").rename(path)
    return path


def _memories(vault, size):
    corpus = Corpus()
    seed_files(vault, (corpus.memory() for _ in range(size)), corpus)


def _history(vault, count):
    herdbook(vault, "init")
    corpus = Corpus()
    paths = [corpus.write_file(vault, corpus.memory()) for _ in range(min(count, EDITED))]
    texts = [(vault / path).read_text() for path in paths]
    branch, head = git(vault, "symbolic-ref", "HEAD"), git(vault, "rev-parse", "HEAD")
    with tempfile.TemporaryFile() as stream:
        for number in range(count):
            at, parent = number % len(paths), "" if number else f"from {head}\n"
            stream.write(
                f"commit {branch}\ncommitter coder <> {1_780_000_000 + 60 * number} +0000\n"
                f"data <<END\n{'update' if number > at else 'remember'}: Note\nEND\n{parent}"
                f"M 100644 inline {paths[at].as_posix()}\n"
                f"data <<END\n{texts[at]}Change {number}.\nEND\n".encode()
            )
        stream.seek(0)
        subprocess.run(["git", "-C", vault, "fast-import", "--quiet"], stdin=stream, check=True)


def memories(size):
    """So many memories, in one commit."""
    return _kept(_memories, size)


def history(count):
    """So many commits. The first `EDITED` add a memory each, and the others change one."""
    return _kept(_history, count)


def vault(seed, path):
    """A vault with no remote and no search index."""
    git(path.parent, "clone", "--quiet", seed, path)
    git(path, "remote", "remove", "origin")
    # Git reads again every file that is as new as its index, which no repository in use has.
    time.sleep(1)
    git(path, "status", "--porcelain")
    return path

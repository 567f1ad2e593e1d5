"""A filter that hides text, and a look at all that a repository stores."""

import subprocess

from support import git

ROT13 = "tr A-Za-z N-ZA-Mn-za-m"
RULE = "memories/** filter=crypt\n"


def unlock(vault, clean=ROT13, smudge=ROT13):
    git(vault.path, "config", "filter.crypt.clean", clean)
    git(vault.path, "config", "filter.crypt.smudge", smudge)


def everything_in(repository):
    command = ["git", "-C", repository, "cat-file", "--batch-all-objects", "--batch"]
    return subprocess.run(command, capture_output=True, check=True).stdout

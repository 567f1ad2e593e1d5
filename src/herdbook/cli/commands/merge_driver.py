"""The command that plain git runs to merge a memory's file."""

import os
from pathlib import Path

import click

from herdbook.cli import output
from herdbook.git.merge_driver import through_filter
from herdbook.model.merge import FORGOTTEN
from herdbook.model.merge_files import merge_for_git

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.command(hidden=True)
@click.argument("base", type=_FILE)
@click.argument("current", type=_FILE)
@click.argument("other", type=_FILE)
@click.argument("path")
def merge_driver(base: Path, current: Path, other: Path, path: str) -> None:
    """Merge OTHER into CURRENT. On a contradiction, leave markers and exit 1."""
    # Only `git merge` sets these. In a rebase it is the current side that is upstream.
    merging = any(name.startswith("GITHEAD_") for name in os.environ)
    to_text, to_blob = through_filter(path)
    data, disputed = merge_for_git(
        to_text(base.read_bytes()),
        to_text(current.read_bytes()),
        to_text(other.read_bytes()),
        path,
        theirs_is_upstream=merging,
    )
    current.write_bytes(to_blob(data))
    if disputed:
        why = (
            "one side forgot it and the other edited it. To keep it, put the edited side under "
            "memories/<type>/"
            if FORGOTTEN in disputed
            else f"the sides contradict in {', '.join(disputed)}. Choose between the markers"
        )
        output.warn([f"{path}: {why}."])
        raise SystemExit(1)

"""Commands that a person allowed. They are kept outside every vault, so none arrives by git."""

import hashlib
import os
from pathlib import Path

from herdbook.local import settings
from herdbook.local.checkout import Checkout
from herdbook.system import files, staging
from herdbook.system.bare import native


def is_approved(checkout: Checkout, command: str) -> bool:
    return os.path.isfile(_file(checkout, command))


def approve(checkout: Checkout, command: str) -> None:
    """Allow this exact text (without `command:`) in all worktrees of this repository."""
    file = _file(checkout, command)
    with files.storage_errors("The command is not approved."):
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        staging.replace(file, native.fsencode(f"{checkout.common_dir}\n{command}\n"), file.parent)


def _file(checkout: Checkout, command: str) -> Path:
    key = native.fsencode(f"{checkout.common_dir.resolve()}\0{command}")
    return settings.home() / "approvals" / hashlib.sha256(key).hexdigest()

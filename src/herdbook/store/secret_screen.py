"""Keep new credentials out of commits. One that a file holds already was let in by a person."""

from collections.abc import Iterable
from contextlib import suppress

from herdbook.model import frontmatter, secrets
from herdbook.model.errors import InvalidError, SecretDetectedError
from herdbook.model.fields import Version
from herdbook.store.draft import Draft

# The keys that callers know by another name.
_ARGUMENTS = {"retired_reason": "reason"}


def check_draft(draft: Draft) -> None:
    """Raise if the draft's author, or anything that it adds to its files, is a credential."""
    for kind in secrets.find(draft.author).values():
        raise _refusal("author", kind)
    for data in draft.files.values():
        before = (draft.seen[touched] for touched in draft.files)
        if data is not None and (found := _first_new(data, before)):
            raise _refusal(*found)


def check_hand_edit(version: Version, committed: Iterable[bytes | None]) -> None:
    if found := _first_new(version.data, committed):
        field, kind = found
        path = secrets.redact(version.path)
        raise SecretDetectedError(
            f"{path} was edited by hand, and its `{field}` holds what looks like {kind}. Take it "
            "out of the file, or commit it with `herdbook sync --allow-secrets`.",
            path=path,
            field=field,
            kind=kind,
        )


def _refusal(field: str, kind: str) -> SecretDetectedError:
    return SecretDetectedError(
        f"`{field}` holds what looks like {kind}, so nothing was saved. Say where the credential "
        "is kept instead. If it is no secret, a person can pass --allow-secrets to the command.",
        field=field,
        kind=kind,
    )


def _find(data: bytes) -> dict[str, str]:
    return secrets.find(data.decode(errors="replace"))


def _first_new(data: bytes, before: Iterable[bytes | None]) -> tuple[str, str] | None:
    """The field and kind of a credential that is new. `before` is read only if there is any."""
    found = _find(data)
    if not found:
        return None
    known = {_bare(secret) for old in before if old for secret in _find(old)}
    for secret, kind in found.items():
        if _bare(secret) not in known:
            return _field_of(secret, data), kind
    return None


def _bare(secret: str) -> str:
    # A key of many lines is the same key with other line endings.
    return "".join(secret.split())


def _field_of(secret: str, data: bytes) -> str:
    with suppress(InvalidError):
        document = frontmatter.parse(data)
        if _bare(secret) in _bare(document.body):
            return "body"
        for key, block in document.blocks.items():
            if _bare(secret) in _bare("".join(block.lines)):
                return _ARGUMENTS.get(key, secrets.redact(key))
    return "text"

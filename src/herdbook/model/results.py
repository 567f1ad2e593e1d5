"""What calls return. Python, MCP and `--json` share these shapes."""

import msgspec

from herdbook.model.memory import Memory, Summary


class Result(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """`warnings` say what went less than well in a call that succeeded.

    `totals` has the whole length of each list that a front cut short. Python's are never cut.
    """

    warnings: list[str] = []
    totals: dict[str, int] = {}


class CompileResult(Result, frozen=True, kw_only=True, omit_defaults=True):
    """`changed` names the files that were written, or that a check found out of date."""

    changed: list[str]
    included: int
    left_out: int
    tokens: int


class Hit(Summary, frozen=True, kw_only=True, omit_defaults=True):
    """A search result. Scores compare within one search only."""

    snippet: str
    score: float


class Similar(msgspec.Struct, frozen=True, kw_only=True):
    """An earlier memory that a new one may repeat or contradict."""

    id: str
    name: str
    snippet: str


class Conflict(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """An open contradiction. `revision` names its record, and `other` is the side set aside.

    For a file that is no memory, `id` is the file's path and `other` is absent.
    """

    id: str
    revision: str
    fields: list[str]
    path: str
    base: str | None = None
    author: str | None = None
    other: Memory | None = None


class Problem(msgspec.Struct, frozen=True, kw_only=True):
    """A file that was left as it is, and why."""

    path: str
    message: str


class SyncFailure(msgspec.Struct, frozen=True, kw_only=True):
    """Why the last sync stopped."""

    code: str
    message: str
    at: str


class ChangeResult(Result, frozen=True, kw_only=True, omit_defaults=True):
    """While sync is stuck, `unpushed` counts the commits that wait and `sync_error` says why."""

    unpushed: int | None = None
    sync_error: SyncFailure | None = None


class WriteResult(ChangeResult, frozen=True, kw_only=True, omit_defaults=True):
    """`created` is false when an identical memory, or one with the key, was already there.

    With a `proposal`, here and in other results, an agent's change waits for a person's review.
    """

    memory: Memory
    created: bool
    similar: list[Similar]
    proposal: str | None = None


class UpdateResult(ChangeResult, frozen=True, kw_only=True, omit_defaults=True):
    """`merged` is true when the base was stale. `previous_revision` has any removed lines."""

    memory: Memory
    merged: bool
    changed: bool
    removed_lines: int
    previous_revision: str
    proposal: str | None = None


class DeleteResult(ChangeResult, frozen=True, kw_only=True, omit_defaults=True):
    """`previous_revision` is the version that was forgotten."""

    id: str
    previous_revision: str
    proposal: str | None = None


class ResolveResult(ChangeResult, frozen=True, kw_only=True, omit_defaults=True):
    """`resolved` lists the closed records. `memory` is absent for a file that is no memory."""

    id: str
    resolved: list[str]
    memory: Memory | None = None


class Claim(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A piece of work that one agent has until `expires_at`.

    `fence` rises with each new holder. Only the holder is told the `token`.
    """

    name: str
    holder: str
    note: str | None
    files: list[str]
    expires_at: str
    fence: int
    token: str | None = None


class ClaimResult(ChangeResult, frozen=True, kw_only=True, omit_defaults=True):
    """`claim` is the caller's if it was `granted` or `released`, and else the one in the way."""

    granted: bool
    claim: Claim | None
    released: bool = False


class ClaimsResult(Result, frozen=True, kw_only=True, omit_defaults=True):
    claims: list[Claim]


class Change(msgspec.Struct, frozen=True, kw_only=True):
    """What one commit did to one memory: `remember`, `update`, `forget` or `restore`.

    `delete` is a file removed by hand, and `resolve` a conflict closed with no other change.
    A claim's change is `claim`, `renew` or `release`, with the id `claim:NAME` and no revision.
    `cursor` resumes `Vault.changes` after this change.
    """

    commit: str
    id: str
    action: str
    name: str
    author: str
    at: str
    subject: str
    revision: str | None
    previous_revision: str | None
    cursor: str


class HistoryResult(Result, frozen=True, kw_only=True, omit_defaults=True):
    changes: list[Change]


class Diff(Result, frozen=True, kw_only=True, omit_defaults=True):
    """A unified diff of a memory's file, from revision `old` to `new`."""

    id: str
    old: str | None
    new: str | None
    diff: str


class UndoResult(ChangeResult, frozen=True, kw_only=True, omit_defaults=True):
    """`skipped` are the changes that later ones build on."""

    undone: list[Change]
    skipped: list[Change]
    dry_run: bool


class Source(Result, frozen=True, kw_only=True, omit_defaults=True):
    """A memory's whole file."""

    id: str
    revision: str
    text: str


class ReadResult(Result, frozen=True, kw_only=True, omit_defaults=True):
    memory: Memory
    conflicts: list[Conflict]
    proposal: str | None = None


class SearchResult(Result, frozen=True, kw_only=True, omit_defaults=True):
    """With `weak`, the results share little with the query, and may well not answer it.

    With `partial`, a large vault's first index is still being built, and some memories were not
    searched.
    """

    results: list[Hit]
    weak: bool = False
    partial: bool = False


class ListResult(Result, frozen=True, kw_only=True, omit_defaults=True):
    memories: list[Summary]
    total: int


class SyncResult(Result, frozen=True, kw_only=True, omit_defaults=True):
    """Counts of commits, and the conflicts that are open afterwards (without `other`)."""

    pulled: int
    pushed: int
    unpushed: int
    conflicts: list[Conflict]


class Status(Result, frozen=True, kw_only=True, omit_defaults=True):
    """The vault's state, from local files alone. `remote` never holds a password.

    `proposals` counts the changes that wait for review.
    """

    path: str
    exists: bool
    profile: str | None
    memories: int
    branch: str | None
    head: str | None
    remote: str | None
    unpushed: int
    last_sync: str | None
    sync_error: SyncFailure | None
    conflicts: list[Conflict]
    hand_edits: list[str]
    problems: list[Problem]
    project_vault: str | None = None
    off: bool = False
    mapped_vaults: list[str] = []
    claims: list[Claim] = []
    proposals: int = 0

"""What analytics finds. Rates are percentages, and are 0 where there is nothing to divide by."""

from typing import Literal

from msgspec import Struct

Level = Literal["good", "fair", "poor", "none"]


class Totals(Struct, frozen=True, kw_only=True):
    sessions: int
    completed: int
    active: int
    decisions: int
    reversals: int
    errors: int
    friction: int
    files: int


class Planning(Struct, frozen=True, kw_only=True):
    reversal_rate: float
    grade: str | None
    decision_stability: float
    confidence_distribution: dict[str, int]
    decisions_by_topic: dict[str, int]
    reversals_by_topic: dict[str, int]


class Clarity(Struct, frozen=True, kw_only=True):
    friction_rate: float
    avg_friction_per_session: float
    grade: str | None
    friction_types: dict[str, int]
    avg_prompts_per_session: float


class Efficiency(Struct, frozen=True, kw_only=True):
    completion_rate: float
    open_items_completion: float
    open_items_pending: int
    session_focus_rate: float
    avg_session_duration_min: float


class Patterns(Struct, frozen=True, kw_only=True):
    top_topics: dict[str, int]
    top_tools: dict[str, int]
    sessions_by_day: dict[str, int]
    recurring_errors: dict[str, int]


class Trends(Struct, frozen=True, kw_only=True):
    """Oldest first."""

    sessions_by_date: dict[str, int]
    durations_min: list[float]
    prompts: list[int]


class Tokens(Struct, frozen=True, kw_only=True):
    """`cache_hit_rate` is a share of 1."""

    input: int
    output: int
    cache_read: int
    cache_creation: int
    total: int
    cache_hit_rate: float


class ModelUse(Struct, frozen=True, kw_only=True):
    requests: int
    tokens: int
    cost_usd: float | None


class Pressure(Struct, frozen=True, kw_only=True):
    """How full the context window was. `trend` has the peak of each stretch of requests."""

    peak: float
    peak_tokens: int
    window: int
    trend: list[float]
    compactions: int


class Pacing(Struct, frozen=True, kw_only=True):
    median_gap_s: float | None
    p95_gap_s: float | None
    idle_gaps: int
    median_tool_delay_s: float | None
    p95_tool_delay_s: float | None


class SessionUse(Struct, frozen=True, kw_only=True):
    """One session's transcripts. It has no cost if any of its models has no price."""

    session_id: str
    name: str
    date: str
    models: dict[str, ModelUse]
    tokens: Tokens
    subagent_tokens: int
    cost_usd: float | None
    pressure: Pressure
    pacing: Pacing


class Usage(Struct, frozen=True, kw_only=True):
    """`cost_usd` leaves out `unpriced_models`. `sessions` come oldest first."""

    tokens: Tokens
    subagent_tokens: int
    mean_cache_hit_rate: float
    cost_usd: float | None
    mean_cost_usd: float | None
    prices_date: str
    own_prices: list[str]
    unpriced_models: list[str]
    models: dict[str, ModelUse]
    highest_pressure: float
    mean_pressure: float
    compactions: int
    mean_median_gap_s: float | None
    idle_gaps: int
    without_transcript: int
    sessions: list[SessionUse]


class Author(Struct, frozen=True, kw_only=True):
    """The live memories that they wrote, how often those were read, and their recent commits."""

    name: str
    memories: int
    reads: int
    commits: int


class Noted(Struct, frozen=True, kw_only=True):
    id: str
    name: str
    reads: int
    marks: list[str]


class Recall(Struct, frozen=True, kw_only=True):
    """On this machine."""

    reads: int
    recalled: int
    never_recalled: int
    recall_rate: float
    top: list[Noted]


class Rot(Struct, frozen=True, kw_only=True):
    """`by_age` goes by the last change. `worst` has the most read of those that no longer hold."""

    verdicts: dict[str, int]
    expired: int
    superseded: int
    by_age: dict[str, int]
    last_doctor: str | None
    worst: list[Noted]


class History(Struct, frozen=True, kw_only=True):
    """The newest `window` commits of each standalone vault. `truncated` if there are more."""

    commits: int
    window: int
    truncated: bool
    changes: dict[str, int]
    commits_by_date: dict[str, int]


class Merges(Struct, frozen=True, kw_only=True):
    """On this machine: stale updates that were merged or refused, and files that a sync merged."""

    stale_merged: int
    stale_refused: int
    in_sync: int


class Conflicts(Struct, frozen=True, kw_only=True):
    open: int
    opened: int
    settled: int
    median_settle_s: float | None


class Lag(Struct, frozen=True, kw_only=True):
    commits: int
    median_s: float | None
    p95_s: float | None


class Sync(Struct, frozen=True, kw_only=True):
    """`push` is from a commit here to its push, `pull` from a commit elsewhere to its arrival."""

    has_remote: bool
    last_sync: str | None
    failure: str | None
    unpushed: int
    oldest_unpushed_s: float | None
    push: Lag
    pull: Lag


class VaultUse(Struct, frozen=True, kw_only=True):
    memories: int
    authors: list[Author]
    recall: Recall
    rot: Rot
    history: History
    merges: Merges
    conflicts: Conflicts
    sync: Sync


class Headline(Struct, frozen=True, kw_only=True):
    """A figure against its limits. The level is `none` while there is nothing to measure."""

    label: str
    value: float
    unit: str
    level: Level
    target: str


class Insight(Struct, frozen=True, kw_only=True):
    code: str
    level: Literal["warning", "praise", "note"]
    text: str


class Report(Struct, frozen=True, kw_only=True):
    """`usage` is None without transcripts, and `vault` without a vault."""

    project: str
    generated_at: str
    headlines: list[Headline]
    insights: list[Insight]
    summary: Totals
    planning: Planning
    clarity: Clarity
    efficiency: Efficiency
    patterns: Patterns
    trends: Trends
    usage: Usage | None
    vault: VaultUse | None
    damaged_lines: dict[str, int]
    warnings: list[str]

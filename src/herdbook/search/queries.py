"""Look things up in the index."""

import sqlite3
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import msgspec

from herdbook.model import layout, times
from herdbook.model.memory import MAX_KEY, Summary
from herdbook.model.results import Problem
from herdbook.model.text import folded, name_key, tag_key
from herdbook.search.conditions import on_contents
from herdbook.system import progress

SORTS = {
    "updated": "m.updated DESC, m.id",
    "created": "m.created DESC, m.id",
    "importance": "m.importance DESC, m.updated DESC, m.id",
}
SUPERSEDED = "EXISTS (SELECT 1 FROM supersedes WHERE old = m.id)"
AMONG = "(SELECT value FROM json_each(?))"

_summaries = msgspec.json.Decoder(Summary)


@dataclass(frozen=True, slots=True)
class Filter:
    """`profiles` is None for every scope; in it, None stands for global."""

    profiles: tuple[str | None, ...] | None = None
    type: str | None = None
    tags: tuple[str, ...] = ()
    key_prefix: str | None = None
    # Only the memories with these numbers, in one index.
    numbers: tuple[int, ...] | None = None
    # Other fields, each with what is wanted of it.
    fields: tuple[tuple[str, Any], ...] = ()

    def where(self) -> tuple[str, list[Any]]:
        """A condition on `memories AS m`, and its parameters."""
        conditions, values = ["1"], []
        if self.profiles is not None:
            conditions.append(f"coalesce(m.profile, '') IN ({','.join('?' * len(self.profiles))})")
            values += [folded(profile or "") for profile in self.profiles]
        if self.type:
            conditions.append("m.type = ?")
            values.append(self.type)
        for tag in self.tags:
            conditions.append("EXISTS (SELECT 1 FROM tags WHERE n = m.n AND tag = ?)")
            values.append(tag_key(tag))
        if self.key_prefix is not None:
            conditions.append("m.key BETWEEN ? AND ?")
            values += [self.key_prefix, self.key_prefix + "\U0010ffff" * (MAX_KEY + 1)]
        if self.numbers is not None:
            conditions.append(f"m.n IN {AMONG}")
            values.append(as_json(list(self.numbers)))
        for name, wanted in self.fields:
            for condition, value in on_contents(name, wanted):
                conditions.append(f"EXISTS (SELECT 1 FROM contents WHERE n = m.n AND {condition})")
                values.append(value)
        return " AND ".join(conditions), values


class Row(NamedTuple):
    summary: Summary
    body: str


def row(db: sqlite3.Connection, n: int) -> Row:
    packed, body, superseded = db.execute(
        f"SELECT summary, body, {SUPERSEDED} FROM contents JOIN memories m USING (n) WHERE n = ?",
        (n,),
    ).fetchone()
    summary = _summaries.decode(packed)
    return Row(msgspec.structs.replace(summary, marks=marks(summary, superseded)), body)


def row_at(db: sqlite3.Connection, n: int, revision: str) -> Row | None:
    found = db.execute("SELECT 1 FROM memories WHERE n = ? AND revision = ?", (n, revision))
    return row(db, n) if found.fetchone() else None


def rows(db: sqlite3.Connection, filter: Filter) -> Iterator[Row]:
    """All that match, oldest first. Only one body is held at a time."""
    where, values = filter.where()
    found = db.execute(f"SELECT n FROM memories m WHERE {where} ORDER BY m.updated, m.id", values)
    return (row(db, n) for (n,) in found.fetchall())


def everything(db: sqlite3.Connection, body_size: int) -> list[Row]:
    """In one pass, without marks, and with only the start of each body."""
    found = db.execute("SELECT summary, substr(body, 1, ?) FROM contents", (body_size,))
    each = progress.over("Reading", found, every=2000)
    return [Row(_summaries.decode(packed), body) for packed, body in each]


def marks(summary: Summary, superseded: bool) -> list[str]:
    expired = summary.expires_at is not None and summary.expires_at <= times.now()
    return ["superseded"] * superseded + ["expired"] * expired


def superseded(db: sqlite3.Connection) -> list[str]:
    return [id for (id,) in db.execute("SELECT old FROM supersedes")]


def successors(
    db: sqlite3.Connection, among: list[str] | None
) -> list[tuple[str, str, Summary | None]]:
    """Each superseded id and its successor's, with the summary if that may be a branch's."""
    sql = (
        "SELECT old, id, CASE WHEN instr(summary, CAST('on_branch' AS BLOB)) THEN summary END "
        "FROM supersedes CROSS JOIN memories USING (n) CROSS JOIN contents USING (n)"
    )
    if among is None:
        found = db.execute(sql)
    else:
        found = db.execute(f"{sql} WHERE old IN {AMONG}", (as_json(among),))
    return [(old, id, packed and _summaries.decode(packed)) for old, id, packed in found]


def by_ids(db: sqlite3.Connection, ids: list[str]) -> list[Summary]:
    found = db.execute(f"SELECT n FROM memories WHERE id IN {AMONG}", (as_json(ids),))
    return [row(db, n).summary for (n,) in found.fetchall()]


def ids_of(db: sqlite3.Connection, numbers: list[int]) -> list[str]:
    sql = "SELECT m.id FROM json_each(?) j CROSS JOIN memories m ON n = j.value ORDER BY j.key"
    return [id for (id,) in db.execute(sql, (as_json(numbers),))]


def as_json(items: list[str] | list[int]) -> str:
    return msgspec.json.encode(items).decode()


def count(db: sqlite3.Connection, filter: Filter) -> int:
    where, values = filter.where()
    return int(db.execute(f"SELECT count(*) FROM memories m WHERE {where}", values).fetchone()[0])


def page(
    db: sqlite3.Connection, filter: Filter, sort: str, limit: int, offset: int
) -> list[Summary]:
    where, values = filter.where()
    found = db.execute(
        f"SELECT n FROM memories m WHERE {where} ORDER BY {SORTS[sort]} LIMIT ? OFFSET ?",
        (*values, limit, offset),
    )
    return [row(db, n).summary for (n,) in progress.over("Reading", found.fetchall(), every=2000)]


def summaries(db: sqlite3.Connection, filter: Filter) -> list[Summary]:
    """All that match, newest first."""
    return page(db, filter, "created", -1, 0)


def in_order(memories: list[Summary], sort: str) -> list[Summary]:
    """Pages from several vaults, in the order of `SORTS`."""

    def key(memory: Summary) -> tuple[float, str]:
        made, changed = memory.created_at, memory.updated_at
        when = (made or changed) if sort == "created" else (changed or made)
        return memory.importance * (sort == "importance"), when or ""

    return sorted(sorted(memories, key=lambda memory: memory.id), key=key, reverse=True)


def ids_like(db: sqlite3.Connection, prefix: str) -> list[str]:
    """A few of the ids, live or forgotten, that start so, with or without their `mem_`."""
    found = db.execute(
        "SELECT DISTINCT id FROM files WHERE id BETWEEN ?1 AND ?1 || '~' "
        "OR id BETWEEN 'mem_' || ?1 AND 'mem_' || ?1 || '~' LIMIT 6",
        (prefix,),
    )
    return sorted(id for (id,) in found)


def names_by_start(db: sqlite3.Connection, start: str) -> dict[str, str]:
    """By id, of all live memories whose ids start so, with or without their `mem_`."""
    found = db.execute(
        "SELECT summary FROM memories JOIN contents USING (n) WHERE id BETWEEN ?1 AND ?1 || '~' "
        "OR id BETWEEN 'mem_' || ?1 AND 'mem_' || ?1 || '~' ORDER BY updated DESC, id",
        (start,),
    )
    return {one.id: one.name for one in (_summaries.decode(packed) for (packed,) in found)}


def named(db: sqlite3.Connection, name: str) -> list[Summary]:
    found = db.execute("SELECT n FROM memories WHERE name = ? ORDER BY id", (name_key(name),))
    return [row(db, n).summary for (n,) in found.fetchall()]


def forgotten(db: sqlite3.Connection) -> list[str]:
    sql = "SELECT id FROM files WHERE path BETWEEN ?1 || '/' AND ?1 || '0' AND id IS NOT NULL"
    return [id for (id,) in db.execute(sql, (layout.ARCHIVE,))]


def twins(db: sqlite3.Connection, fingerprint: str) -> list[str]:
    found = db.execute("SELECT id FROM memories WHERE fingerprint = ?", (fingerprint,))
    return [id for (id,) in found]


def keyed(db: sqlite3.Connection, key: str, filter: Filter) -> list[str]:
    where, values = filter.where()
    found = db.execute(
        f"SELECT id FROM memories m WHERE key = ? AND {where} ORDER BY id", (key, *values)
    )
    return [id for (id,) in found]


def case_twins(db: sqlite3.Connection) -> list[Problem]:
    """Ids that differ only in case, as two clones may each have made one."""
    found = db.execute(
        "SELECT min(id), max(id), max(path) FROM files WHERE id IS NOT NULL "
        "GROUP BY lower(id) HAVING count(DISTINCT id) > 1"
    )
    return [
        Problem(
            path=path, message=layout.case_clash(path, other if one == layout.id_at(path) else one)
        )
        for one, other, path in found
    ]


def problems(db: sqlite3.Connection) -> list[Problem]:
    found = db.execute("SELECT path, problem FROM files WHERE problem IS NOT NULL ORDER BY path")
    return [Problem(path=path, message=message) for path, message in found]

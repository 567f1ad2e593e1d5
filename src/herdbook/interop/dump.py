"""The JSON that `herdbook export` writes and `import --from json` reads."""

from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from herdbook.interop import header, items
from herdbook.interop.items import Entry, Item, Request
from herdbook.model import arguments, fields, frontmatter, layout, table, times
from herdbook.model.errors import InvalidError, UnsupportedError
from herdbook.model.fields import Version
from herdbook.model.memory import MAX_FILE_BYTES
from herdbook.operations.caller import Caller
from herdbook.system import progress

FORMAT = 1


def _column(field: table.Field) -> tuple[str, Any, Any]:
    plain = list[str] if field.shape.is_list else float if field.shape.form == "number" else str
    default = "project" if field.name == "type" else field.empty
    return field.name, plain | None if default is None else plain, default


_COLUMNS = [("id", str | None, None), *map(_column, table.KEYS.values()), ("other_keys", str, "")]
_Record = msgspec.defstruct("_Record", [("body", str), *_COLUMNS])


def export(caller: Caller) -> tuple[dict[str, Any], list[str]]:
    """Every memory of every profile, live or forgotten; and the faults of the files left out."""
    records: dict[str, dict[str, Any]] = {}
    for error in caller.home.errors().values():
        raise error  # A backup that lacks a whole vault must not pass for one.
    faults = []
    for indexed in caller.stores():
        store = indexed.store
        own = caller.profile_to_write(None) if store.label == "project" else None
        files = store.snapshot()
        for path in progress.over("Exporting", list(files)):
            data = files.pop(path)
            try:
                if isinstance(data, InvalidError):
                    raise data
                record = _record(Version(path, data), own)
            except InvalidError as error:
                faults.append(f"Not exported: {error.message}")
                continue
            # A shared memory is in both vaults, and the live one counts.
            known = records.get(record["id"])
            if known is None or (known["retired_at"] and not record["retired_at"]):
                records[record["id"]] = record
    return {"herdbook_export": FORMAT, "memories": [records[id] for id in sorted(records)]}, faults


def _record(version: Version, project: str | None) -> dict[str, Any]:
    document, memory = fields.load(version)
    record = {key: getattr(memory, key) for key in items.KEYS}
    record["profile"] = memory.profile or project
    if version.archived:
        # In the export, only this date says that a memory is forgotten.
        record["retired_at"] = memory.retired_at or memory.updated_at or times.now()
    other = [
        block
        for key, block in document.blocks.items()
        if key not in ("id", "body") and fields.is_unknown(document, key)
    ]
    record["other_keys"] = "".join(f"{line}\n" for block in other for line in block.lines)
    return record


def find(request: Request) -> list[Item]:
    if (path := request.path) is None:
        raise InvalidError("Name the file that `herdbook export` wrote.")
    data = items.whole_json(path)
    records = data.get("memories") if isinstance(data, dict) else data
    if not isinstance(records, list):
        raise InvalidError(f"{path} has no list of `memories`, as `herdbook export` writes it.")
    if isinstance(data, dict):
        _check_format(path, data.get("herdbook_export", FORMAT))
    return [
        Item(f"{path}, record {number}", partial(_load, record, request.checkout))
        for number, record in enumerate(records, 1)
    ]


def _check_format(path: Path, typed: object) -> None:
    try:
        format = float(str(typed))
    except ValueError:
        format = 0
    if format > FORMAT:
        raise UnsupportedError(f"{path} is in a later export format. Upgrade herdbook.")
    if format != FORMAT:
        raise InvalidError(f"`herdbook_export` in {path} names no format. Set it to {FORMAT}.")


def _converted(record: dict[str, Any]) -> dict[str, Any]:
    # The API's length limits do not bind here: a vault may hold longer values.
    values = msgspec.structs.asdict(msgspec.convert(record, _Record, strict=False))
    for key in record.keys() & table.KEYS.keys():
        if table.KEYS[key].shape.form == "time":
            values[key] = arguments.moment(key, values[key])
        elif table.KEYS[key].shape.form == "choice":
            values[key] = table.KEYS[key].check(values[key])
    return values


def _check(key: str, value: Any, is_ours: bool, checkout: Path) -> None:
    """Raises if a memory cannot have this value, or another tool means something else by it."""
    value = _converted({"body": "", key: value})[key]
    for text in value if isinstance(value, list) else [value]:
        if isinstance(text, str) and key != "body":
            arguments.text(key, text, MAX_FILE_BYTES)
    if key == "other_keys":
        _other_keys(value)
    elif key == "id" and value and not layout.ID.fullmatch(value):
        raise InvalidError("It is no id.")
    elif value and key in table.KEYS and not (is_ours or header.is_meant(key, value, checkout)):
        raise InvalidError("It is another tool's.")


def _other_keys(typed: str) -> frontmatter.Document:
    return frontmatter.parse(f"---\n{typed}\n---\n".encode())


def _load(record: Any, checkout: Path) -> list[Entry]:
    if not isinstance(record, dict) or not isinstance(record.get("body"), str):
        raise InvalidError("It has no `body`. Put its text under that key.")
    is_ours = "other_keys" in record or bool(header.OUR_ID.fullmatch(str(record.get("id"))))
    check = partial(_check, is_ours=is_ours, checkout=checkout)
    usable, head = header.sort_out(record, _Record.__struct_fields__, check)
    values = _converted(usable)
    values["name"] = values["name"] or fields.derive_name(values["body"])
    if not values["name"]:
        raise InvalidError("It has no text.")
    if is_ours and record.get("retired_at") and not values["retired_at"]:
        values["retired_at"] = times.now()  # Whenever it was, it is forgotten.
    id = values.pop("id")
    # The first release took any text for a profile.
    scopes = (values["profile"], *filter(lambda one: isinstance(one, str), [record.get("profile")]))
    ids = [id] if id else items.ids(scopes, values["name"], values["body"])
    other = _other_keys(values.pop("other_keys"))
    # A version that lacked a field has exported it among the other keys.
    later = (key for key in other.blocks if key not in record and not fields.is_unknown(other, key))
    values |= {key: found for key in later if (found := fields.value_of(other, key)) is not None}
    added, head.kept = head.kept, dict(other.blocks)
    for key, block in added.items():
        head.keep(key, block)
    return [items.entry(ids, values, head.kept, head.remarks)]

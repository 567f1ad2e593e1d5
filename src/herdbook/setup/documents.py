"""A client's settings file, held as text so that an edit changes nothing else."""

import codecs
import difflib
import json
import os
import stat
import tomllib
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from herdbook.model.errors import InvalidError
from herdbook.setup import jsonc
from herdbook.system import files
from herdbook.system.staging import Stage


class Origin(msgspec.Struct, omit_defaults=True):
    """What removal cannot tell from the file: how it was before the first set-up."""

    created: bool = False
    entry: str | None = None
    # Set once `entry` is back, so that a second removal does not take the user's own.
    restored: bool = False
    # Whether the `version` that a file of hooks needs was added.
    versioned: bool = False
    # The text of each object or list that was there, but empty, by its dotted keys.
    empty: dict[str, str] = {}


class Document:
    """JSON, with comments. Raises `InvalidError` if the file is there but cannot be used."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self._bytes = files.read_if_present(path)
            self.text = self._before = (self._bytes or b"").decode("utf-8-sig")
            if not isinstance(self.get(), dict):
                raise ValueError("it must hold one object")
        except OSError as error:
            raise self._unusable(f"cannot be read ({error.strerror})") from None
        except UnicodeDecodeError:
            raise self._unusable("is not UTF-8") from None
        except (ValueError, RecursionError) as error:
            raise self._unusable(f"is not valid ({error})") from None
        self.origin = Origin(created=self._bytes is None)

    def get(self, *keys: str) -> Any:
        value = self._parse(self.text)
        for key in keys:
            value = value.get(key) if isinstance(value, dict) else None
        return value

    def expect(self, kind: type, *keys: str) -> Any:
        """The object or list at `keys`, or an empty one."""
        parent = self.expect(dict, *keys[:-1]) if keys[1:] else self.get()
        value = parent.get(keys[-1], kind())
        if not isinstance(value, kind):
            wanted = "a list" if kind is list else "an object"
            raise self._unusable(f"has a `{'.'.join(keys)}` that is not {wanted}")
        return value

    def put_entry(self, table: str, name: str, entry: dict[str, Any], *, first: bool) -> None:
        if name not in self.expect(dict, table):
            self.origin.entry = None
            self.add((table, name), entry)
            return
        if first:
            self.origin.entry = jsonc.source(self.text, (table, name))
        old = self.get(table, name)
        for key, value in entry.items():
            if old.get(key) != value:
                self.put((table, name, key), value)

    def remove_entry(self, table: str, name: str) -> None:
        if self.origin.entry is None:
            self.delete((table, name))
        else:
            self.text = jsonc.rewrite(self.text, (table, name), self.origin.entry)

    def add(self, keys: jsonc.Keys, value: object) -> None:
        """Add a member or an item, and the objects that lead to it."""
        parent = [str(key) for key in keys[:-1]]
        holder = self.get(*parent)
        if holder is None:
            self.add(parent, [value] if isinstance(keys[-1], int) else {keys[-1]: value})
            return
        if jsonc.is_blank(self.text):
            self.origin.empty["file"] = self.text
            self.text += "\n{}\n" if self.text else "{}\n"
        elif not holder:
            self.origin.empty[".".join(parent)] = jsonc.source(self.text, parent)
        self.put(keys, value)

    def put(self, keys: jsonc.Keys, value: object) -> None:
        self.text = jsonc.put(self.text, keys, value)

    def delete(self, keys: jsonc.Keys) -> None:
        """Delete a member or an item, and the objects that were added only to hold it."""
        self.text = jsonc.delete(self.text, keys)
        parent = keys[:-1]
        if jsonc.source(self.text, parent)[1:-1].strip():
            return
        was = self.origin.empty.get(".".join(map(str, parent)))
        if was is not None:
            self.text = jsonc.rewrite(self.text, parent, was)
        elif parent:
            self.delete(parent)
        elif (blank := self.origin.empty.get("file")) is not None and not (
            self.text.removeprefix(blank).strip("{} \t\r\n")
        ):
            self.text = blank

    @property
    def changed(self) -> bool:
        return self.text != self._before

    def diff(self) -> str:
        # No context: the lines nearby may hold another server's token.
        before, after, name = self._before.splitlines(), self.text.splitlines(), str(self.path)
        return "\n".join(difflib.unified_diff(before, after, name, name, n=0, lineterm=""))

    def save(self) -> None:
        target = Path(os.path.realpath(self.path))
        mark = codecs.BOM_UTF8 if (self._bytes or b"").startswith(codecs.BOM_UTF8) else b""
        try:
            if files.read_if_present(target) != self._bytes:
                raise InvalidError(f"{self.path} changed meanwhile. Run the command again.")
            if self._bytes is not None and not os.access(target, os.W_OK):
                raise self._unusable("is read-only")
            if self.origin.created and not self.text:
                target.unlink()
                with suppress(OSError):
                    if (folder := target.parent).name == "hooks":
                        folder.rmdir()
                        folder = folder.parent
                    if folder.name.startswith("."):
                        folder.rmdir()
            else:
                write(target, mark + self.text.encode())
        except OSError as error:
            raise self._unusable(f"cannot be written ({error.strerror})") from None

    def _parse(self, text: str) -> Any:
        return {} if jsonc.is_blank(text) else jsonc.loads(text)

    def _unusable(self, problem: str) -> InvalidError:
        return InvalidError(
            f"{self.path} {problem}, and was left alone. Correct it, then run `herdbook setup`.",
            path=str(self.path),
        )


class TomlDocument(Document):
    def put_entry(self, table: str, name: str, entry: dict[str, Any], *, first: bool) -> None:
        old = self.get(table, name)
        if old is None or first:
            self.origin.entry = None if old is None else json.dumps(old, default=str)
        if old != entry:
            self._set(table, name, entry)

    def remove_entry(self, table: str, name: str) -> None:
        self._set(table, name, json.loads(self.origin.entry or "null"))

    def _set(self, table: str, name: str, entry: dict[str, Any] | None) -> None:
        import tomlkit

        newline = "\r\n" if "\r\n" in self.text else "\n"

        def block(value: object) -> str:
            written = "" if value is None else "\n" + tomlkit.dumps({table: {name: value}})
            return written.replace("\n", newline)

        def others(text: str) -> tuple[Any, Any]:
            data = self._parse(text)
            servers = data.pop(table, {})
            return servers.pop(name, None), (data, servers)

        # A block of text comes out again without a trace; tomlkit would move blank lines.
        old, rest = others(self.text)
        with suppress(ValueError):
            new = block(entry)
            text = self.text + new if old is None else self.text.replace(block(old), new)
            if others(text) == (entry, rest):
                self.text = text
                return
        document: Any = tomlkit.parse(self.text)
        servers, comments = document[table], ""
        if entry is None:
            # tomlkit counts the comments above the next table as part of this one.
            lines = servers[name].as_string().splitlines()
            comments = "".join(line + newline for line in lines if line.lstrip().startswith("#"))
            del servers[name]
        elif old is None:
            servers[name] = entry
        else:
            for key in old.keys() - entry.keys():
                del servers[name][key]
            for key, value in entry.items():
                if old.get(key) != value:
                    _assign(servers[name], key, old.get(key), value)
        text = tomlkit.dumps(document)
        if "\n" not in self.text.replace("\r\n", ""):
            text = text.replace("\r\n", "\n").replace("\n", newline)
        text += comments if text.endswith("\n") or not comments else newline + comments
        with suppress(ValueError):
            if others(text) == (entry, rest):
                self.text = text
                return
        raise self._unusable(f"needs its server written as a `[{table}.{name}]` table")

    def _parse(self, text: str) -> Any:
        return tomllib.loads(text)


def _assign(table: Any, key: str, old: object, new: object) -> None:
    """A list that only grows or shrinks at its end keeps its layout and comments."""
    if isinstance(old, list) and isinstance(new, list) and old[: len(new)] == new[: len(old)]:
        for _ in old[len(new) :]:
            del table[key][-1]
        table[key].extend(new[len(old) :])
    else:
        table[key] = new


def load(path: Path) -> Document:
    return TomlDocument(path) if path.suffix == ".toml" else Document(path)


def write(target: Path, data: bytes) -> None:
    """Replace a file in one step, keeping its mode. A new one is private."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with Stage(target.parent) as stage:
        staged = stage.add(data, 0o600)
        with suppress(FileNotFoundError):
            os.chmod(staged, stat.S_IMODE(target.stat().st_mode))
        stage.place(staged, target)
        stage.flush_names()

"""Put the page together: one file, with a policy that allows its own scripts and nothing else."""

import base64
import hashlib
import json
from functools import cache
from importlib.resources import files
from typing import NamedTuple

import msgspec

from herdbook.model import table

_LIBRARIES = "preact preact-hooks htm markdown-it dompurify chart"
# These become one script, so each may use what the others define.
_SCRIPTS = """base source widgets actions compare drafts editor inspector listing facets memories
    conflicts review rechecks queue work activity decisions health analytics sync dialogs keys
    app"""
_STYLES = "theme layout memory oversight analytics"
_ICON = (
    "data:image/svg+xml,%3Csvg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 16 16'%3E"
    "%3Crect width='16' height='16' rx='4' fill='%230f766e'/%3E"
    "%3Cpath d='M5 3h6v10l-3-2.5L5 13z' fill='white'/%3E%3C/svg%3E"
)


class Document(NamedTuple):
    html: bytes
    policy: str


def _read(path: str) -> str:
    return (files("herdbook.dashboard") / path).read_text(encoding="utf-8")


def _described(field: table.Field) -> dict[str, object]:
    return {
        "name": field.name,
        "label": (field.label or field.name.replace("_", " ")).capitalize(),
        "form": "lines" if field.shape.form == "globs" else field.shape.form,
        "options": field.shape.limits.get("enum"),
        "required": field.required,
        "empty": field.empty,
        "inForm": field.settable and field.in_form,
    }


@cache
def _assets() -> tuple[list[str], str]:
    # In a script, `<!--` changes where HTML's parser thinks that the script ends.
    libraries = [
        _read(f"vendor/{name}.min.js").replace("<!--", "\\x3C!--") for name in _LIBRARIES.split()
    ]
    own = [_read(f"page/{name}.js") for name in _SCRIPTS.split()]
    fields = as_json([_described(field) for field in table.FIELDS.values()])
    scripts = [*libraries, "\n".join(['"use strict";', f"const FIELDS = {fields};", *own])]
    return scripts, "\n".join(_read(f"page/{name}.css") for name in _STYLES.split())


def _hash(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


def as_json(value: object) -> str:
    # Not msgspec's encoder, which refuses the name of a file that is not Unicode.
    return json.dumps(msgspec.to_builtins(value), separators=(",", ":"))


def build(data: object | None) -> Document:
    """With `data` the page stands alone. Without, it asks the server that it came from."""
    scripts, style = _assets()
    policy = "; ".join(
        (
            "default-src 'none'",
            f"script-src {' '.join(map(_hash, scripts))}",
            f"style-src {_hash(style)}",
            "img-src data:",
            "connect-src 'self'" if data is None else "connect-src 'none'",
            "base-uri 'none'",
            "form-action 'none'",
            "require-trusted-types-for 'script'",
            "trusted-types dompurify",
        )
    )
    saved = as_json(data).replace("<", "\\u003c")
    licences = _read("vendor/LICENSES.txt").replace("<", "(").replace(">", ")")
    html = f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta name="referrer" content="no-referrer">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>herdbook</title>
<link rel="icon" href="{_ICON}">
<style>{style}</style>
<div id="app"></div>
<noscript>The dashboard needs JavaScript.</noscript>
<script type="application/json" id="saved">{saved}</script>
{"".join(f"<script>{script}</script>" for script in scripts)}
<script type="text/plain" id="licences">{licences}</script>
</html>
"""
    return Document(html.encode(), policy)

"""Git's own conversions of a file: a program makes them as git would, or refuses."""

from herdbook_conformance.case import case
from herdbook_conformance.cases.core_support import file_of, path_of
from herdbook_conformance.verdicts import expect, expect_equal
from herdbook_conformance.world import World


@case("git/line-end-attributes-are-obeyed-or-refused", "core", "COMMIT-1")
def attributes(world: World) -> None:
    rows = {
        "auto-lf": ("text=auto", "\n"),
        "text-lf": ("text eol=lf", "\n"),
        "text-crlf": ("text", "\r\n"),
        "eol-crlf": ("eol=crlf", "\r\n"),
        "binary-crlf": ("-text", "\r\n"),
    }
    files = {path_of(id): file_of().replace("\n", end) for id, (_, end) in rows.items()}
    lines = "".join(f"{id}.md {words}\n" for id, (words, _) in rows.items())
    vault = world.vault({".gitattributes": lines, **files})
    ada = world.start(vault)
    for id, (words, _) in rows.items():
        before = vault.head()
        reply = ada.call("memory_update", id=id, append="More.")
        if reply.code == "unsupported":
            expect(words != "-text", "a file that git does not convert was refused")
            expect_equal(vault.head(), before, f"the tip after a refusal under {words}")
            continue
        expect(reply.ok, f"under {words}, the update failed: {reply.error}")
        path = path_of(id)
        expect(b"More." in (vault.show(path) or b""), f"under {words}, the change is not committed")
        stored, converted = vault.git("rev-parse", f"HEAD:{path}"), vault.git("hash-object", path)
        expect_equal(stored, converted, f"the blob, as git makes it under {words}")

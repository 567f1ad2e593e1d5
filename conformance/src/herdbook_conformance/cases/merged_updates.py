"""An update from an older base keeps what people typed, as any update does."""

from herdbook_conformance.case import case
from herdbook_conformance.cases.core_support import expect_file, path_of
from herdbook_conformance.repo import revision_of
from herdbook_conformance.world import World


@case("update/a-merge-keeps-every-comment", "core", "FILE-11 UPDATE-1", shared=True)
def merge_keeps_comments(world: World) -> None:
    vault, ada = world.solo()
    id = world.new_id()
    base = "---\n# first\nname: N\n# above\nkind: fact # beside\nx: 1\n# last\n---\nText.\n"
    vault.commit({path_of(id): base})
    vault.commit({path_of(id): base.replace("x: 1", "x: 2")})
    ada.ok("memory_update", id=id, base_revision=revision_of(base.encode()), name="M", kind=None)
    expect_file(vault, id, {"contains": ["# first", "# beside", "# above", "x: 2", "# last"]})

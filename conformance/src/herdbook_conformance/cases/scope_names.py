"""The name of the current project, and what the `profile` argument selects and stores."""

from concurrent.futures import ThreadPoolExecutor

from herdbook_conformance.case import case
from herdbook_conformance.cases.core_support import (
    file_of,
    for_now,
    ids,
    path_of,
    plant,
    refuse,
    write,
)
from herdbook_conformance.client import Agent
from herdbook_conformance.repo import Repo
from herdbook_conformance.verdicts import expect, expect_equal
from herdbook_conformance.world import PROJECT, World

_HOST = "git.example.invalid"


def _expect_name(world: World, agent: Agent, where: str, *names: str) -> None:
    memory = write(agent, world.word())
    found = memory["profile"]
    expect(found in names, f"the project of {where} is {found!r}, not {' or '.join(names)}")
    expect(memory["id"] in ids(agent.ok("memory_list")["memories"]), f"{where} does not list it")


def _expect_scope(agent: Agent, tag: str, wanted: set[str], **profile: str) -> None:
    listed = agent.ok("memory_list", tags=[tag], **profile)["memories"]
    expect_equal({*ids(listed)}, wanted, f"a list with {profile}")
    found = agent.ok("memory_search", query=tag, tags=[tag], **profile)["results"]
    expect_equal({*ids(found)}, wanted, f"a search with {profile}")


@case("scope/nearest-repository-and-first-remote", "core", "SCOPE-1")
def nearest_repository(world: World) -> None:
    outer = world.project()
    inner = Repo(outer.path / "vendor/inner", world.env)
    (inner.path / "src").mkdir(parents=True)
    inner.git("init", "--quiet", "--template=", "--initial-branch=main")
    inner.commit({"README.md": world.word()})
    # The first by name and by place in the configuration, but not the one that the branch tracks.
    inner.git("remote", "add", "alpha", f"https://ada:{world.word()}@{_HOST}:8443/a.github/digit/")
    for name in "my.origin", "origin-old":
        inner.git("remote", "add", name, f"https://{_HOST}/other/{name}.git")
    inner.git("config", "branch.main.remote", "origin-old")
    ada = world.start(world.vault(), cwd=inner.path / "src")
    _expect_name(world, ada, "a repository inside another", "a.github/digit")


@case("scope/long-address-in-a-subfolder", "core", "SCOPE-1")
def long_address(world: World) -> None:
    project = world.project(f"{_HOST}:shop/backend/api.git")
    project.git("config", "remote.origin.pushurl", f"{_HOST}:fork/web.git")
    project.put({"a/b/package.json": "{}"})
    ada = world.start(world.vault(), cwd=project.path / "a/b")
    _expect_name(world, ada, "a subfolder", "shop/backend/api", "backend/api")


@case("scope/root-of-heads-own-line", "core", "SCOPE-2")
def heads_own_line(world: World) -> None:
    project = world.project(None)
    older = project.head()
    project.git("switch", "--quiet", "--orphan", "anew")
    project.commit({"src/a.md": "A."})
    root = project.head()
    project.git("merge", "--quiet", "--no-edit", "--allow-unrelated-histories", older)
    project.git("switch", "--quiet", "--detach")
    ada = world.start(world.vault(), cwd=project.path / "src")
    _expect_name(world, ada, "a repository with two roots", f"local/{root[:12]}")


@case("scope/outside-a-repository", "core", "SCOPE-3 SCOPE-4")
def outside(world: World) -> None:
    tag, folder, vault = world.word(), world.folder("no"), world.vault()
    vault.git("remote", "add", "origin", world.root / f"{PROJECT}.git")
    everywhere, there = (
        plant(world, vault, tags=tag),
        plant(world, vault, tags=tag, profile=PROJECT),
    )
    ada = world.start(vault, cwd=folder)
    _expect_scope(ada, tag, {everywhere})
    _expect_scope(ada, tag, {there}, profile=PROJECT)
    _expect_scope(ada, tag, {everywhere, there}, profile="all")
    expect_equal(write(ada, world.word())["profile"], None, "the profile of a write with none")
    expect_equal(write(ada, world.word(), profile="a/b")["profile"], "a/b", "a given profile")
    updated = ada.ok("memory_update", id=there, append="More.")["memory"]
    expect_equal(updated["profile"], PROJECT, "the profile after an update with none")


@case("scope/what-a-name-selects", "core", "SCOPE-4", shared=True)
def what_a_name_selects(world: World) -> None:
    vault, ada = world.solo()
    tag = world.word()
    names = PROJECT, "null", "Ärzte/Ωmega", f"{PROJECT}/docs", "other/acme-api", tag, f"{tag}x"
    here, everywhere, foreign, *_ = every = [world.new_id() for _ in names]
    files = {
        path_of(id): file_of(tag, tags=tag, profile=n) for id, n in zip(every, names, strict=True)
    }
    # Files about other projects, readable or not, bring none of them into this one's scope.
    files[f"profiles/{tag}.yaml"] = f"name: {tag}\naliases: [{tag}x]\n"
    files[f"profiles/{tag}-broken.yaml"] = "name: [\nnot yaml"
    with for_now(vault, files):
        _expect_scope(ada, tag, {here, everywhere})
        for profile, wanted in (
            (PROJECT, {here}),
            ("äRZTE/ωMEGA", {foreign}),
            ("Global", {everywhere}),
            ("ALL", {*every}),
        ):
            _expect_scope(ada, tag, wanted, profile=profile)


@case("scope/what-a-name-stores", "core", "SCOPE-4", shared=True)
def what_a_name_stores(world: World) -> None:
    vault, ada = world.solo()
    expect_equal(write(ada, world.word(), profile="GLOBAL")["profile"], None, "a write's profile")
    id = write(ada, world.word(), profile="Shop/Web")["id"]
    for arguments, wanted in (
        ({"description": "D"}, "Shop/Web"),
        ({"profile": "all/Global"}, "all/Global"),
        ({"profile": "Global"}, None),
        ({"append": "More."}, None),
        ({"profile": PROJECT}, PROJECT),
        ({"profile": "global"}, None),
    ):
        ada.ok("memory_update", id=id, **arguments)
        found = ada.ok("memory_read", id=id)["memory"]["profile"]
        expect_equal(found, wanted, f"the profile after {arguments}")
    refuse(vault, ada, "invalid", "memory_update", id=id, profile="All")
    refuse(vault, ada, "invalid", "memory_write", name="N", type="user", body="a", profile="ALL")


@case("scope/every-use-of-an-id", "core", "SCOPE-5", shared=True)
def every_use_of_an_id(world: World) -> None:
    vault, ada = world.solo()
    id = plant(world, vault, "one", profile="shop/web")
    first = ada.ok("memory_read", id=id)["memory"]["revision"]
    ada.ok("memory_update", id=id, body="two", base_revision=first)
    expect_equal(ada.ok("memory_read", id=id, revision=first)["memory"]["body"], "one", "the body")
    later = write(ada, world.word(), supersedes=[id])["id"]
    ada.ok("memory_delete", id=later)
    ada.ok("memory_delete", id=id)
    expect_equal(vault.path_of(id), path_of(id, "_archive"), "the place of the forgotten memory")
    expect_equal(ids(ada.ok("memory_history", id=id)["changes"]), [id] * 3, "its history")


# The address, the whole name and the short name.
_ADDRESSES = (
    (f"https://{_HOST}/tfs/acme/Shop/_git/web", "acme/Shop/web", "_git/web"),
    (f"ssh://{_HOST}/acme/_ssh/web", "acme/web/web", "_ssh/web"),
    (f"git@{_HOST}:v3/acme/Shop/web", "acme/Shop/web", "Shop/web"),
    ("https://acme.visualstudio.com/DefaultCollection/Shop/_git/web", "acme/Shop/web", "_git/web"),
    (f"https://{_HOST}/v1/repos/api", "codecommit/api", "repos/api"),
    (f"https://{_HOST}/bitbucket/scm/shop/api.git", "shop/api", "shop/api"),
    (f"http://{_HOST}/scm/shop/api", "shop/api", "shop/api"),
    (f"https://{_HOST}/gerrit/a/shop/backend/api", "shop/backend/api", "backend/api"),
    (f"https://{_HOST}/git/shop/api", "shop/api", "shop/api"),
    (f"https://{_HOST}/x/git/v1/repos/api", "x/git/v1/repos/api", "repos/api"),
    ("https://gitlab.example.invalid/git/shop/eu/api", "git/shop/eu/api", "eu/api"),
    ("https://gitlab.example.invalid/gitlab/shop/api", "shop/api", "shop/api"),
    ("https://review.example.invalid/r/a/api", "review.example.invalid/api", "a/api"),
    (f"ssh://git@{_HOST}:2222/home/ada/shop/api", "shop/api", "shop/api"),
    (f"git@{_HOST}:/srv/git/shop/eu/api.git", "shop/eu/api", "eu/api"),
    (f"git@{_HOST}:git/shop/eu/api", "git/shop/eu/api", "eu/api"),
    (f"ssh://git@{_HOST}:2222/api.git", f"{_HOST}/api", "api"),
    ("/nowhere/shop/eu/api.git/", "eu/api", "eu/api"),
)


# It takes a server for each address, which is too slow for `core`.
@case("scope/every-kind-of-address", "sync", "SCOPE-1")
def every_kind_of_address(world: World) -> None:
    def check(row: tuple[str, str, str]) -> None:
        address, *names = row
        project = world.project(address)
        project.git("config", "protocol.allow", "never")
        agent = world.start(world.vault(), cwd=project.path)
        _expect_name(world, agent, address, *names)
        agent.kill()

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(check, _ADDRESSES))


@case("scope/address-of-a-remote-helper", "sync", "SCOPE-1")
def address_of_a_helper(world: World) -> None:
    """Its path has one segment, so the text does not say what its short name starts with."""
    project = world.project("codecommit::eu-west-1://api")
    project.git("config", "protocol.allow", "never")
    found = write(world.start(world.vault(), cwd=project.path), world.word())["profile"]
    expect(str(found).split("/")[-1] == "api", f"the project is {found!r}, not codecommit/api")


@case("scope/a-name-is-no-pattern", "core", "SCOPE-4", shared=True)
def a_name_is_no_pattern(world: World) -> None:
    vault, ada = world.solo()
    tag = world.word()
    ends = ("a_b", "a-b", "a.b", "axb", "a%b", "a*b", "a?b", "a[x]b", "ab", "a/b", "a_b/c", "a_bc")
    names = {world.new_id(): f"{tag}/{end}" for end in ends}
    files = {path_of(id): file_of(tag, profile=name, tags=tag) for id, name in names.items()}
    with for_now(vault, files):
        for id, name in names.items():
            _expect_scope(ada, tag, {id}, profile=name)

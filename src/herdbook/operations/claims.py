"""Take, renew, release and list claims. Each change to one is a confirmed step."""

import secrets
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from msgspec.structs import replace

from herdbook.model import arguments, claims, keys, layout, times
from herdbook.model.claims import Held
from herdbook.model.errors import (
    BusyError,
    ConflictError,
    HerdbookError,
    InvalidError,
    UnsupportedError,
)
from herdbook.model.results import Claim, ClaimResult
from herdbook.model.text import folded, one_line
from herdbook.operations import confirmation, scopes
from herdbook.operations.caller import Caller
from herdbook.operations.open_vaults import IndexedStore, OpenVaults
from herdbook.operations.requests import Past
from herdbook.operations.write_path import Step
from herdbook.store import claims as stored
from herdbook.store.base import Store
from herdbook.store.draft import Draft
from herdbook.store.standalone import StandaloneStore
from herdbook.sync import confirm
from herdbook.sync.syncer import origin
from herdbook.system import deadline

# A holder that was only slow keeps its claim until someone wants it, but not for ever.
_ABANDONED_S = 7 * 86400
_LATE = "The claim expired before the remote's answer came."
_TOO_INTRICATE = (
    "The time ran out while `files` was compared with the other claims'. Nothing was changed. Give "
    "fewer or simpler globs."
)
_ONLY_HERE = "The vault has no remote, so this claim binds only the agents on this machine."


def home_of(caller: Caller) -> OpenVaults:
    """The vault that has this project's claims."""
    profile = caller.profile_to_write(None)
    home = caller.route(profile, "project")
    if profile and home is caller.home and len(home.all()) > 1:
        # A fork that an alias joins to its upstream has to claim where upstream does.
        return home.route(profile, "project", *scopes.aliases(home.stores(), profile))
    return home


def _names(caller: Caller) -> Sequence[str | None]:
    return caller.names_of(caller.profile_to_write(None))


def _ours(store: StandaloneStore, names: Sequence[str | None]) -> dict[str, Held]:
    found = stored.held_in(store).items()
    return {path: held for path, held in found if (folded(held.profile or "") or None) in names}


def live(caller: Caller) -> list[Claim]:
    """This project's, as this clone knows them, by name."""
    home_of(caller).find()  # It raises if the vault cannot be opened.
    found = [c for one in caller.home.stores() for c in _ours(one.store, _names(caller)).values()]
    return sorted((held.shown() for held in found if held.free_in() > 0), key=lambda c: c.name)


def known(caller: Caller) -> list[Claim]:
    """As `live`, for a reply that tells of a vault's faults in its own way."""
    with suppress(HerdbookError, OSError):
        return live(caller)
    return []


def refresh(store: StandaloneStore) -> None:
    """Raises if what `live` then gives may be less than there is."""
    confirm.refresh(store)
    stored.check_readable(store)


def told(claim: Claim) -> str:
    note = f" ({one_line(claim.note, 200)})" if claim.note else ""
    return f"{one_line(claim.holder)} has `{claim.name}`{note} until {claim.expires_at}"


class _OnClaim(Step[ClaimResult]):
    answer = ClaimResult
    # An answer holds the token, and goes out of date.
    keeps_answer = False
    _is_forced = False

    def __init__(self, name: object, token: object) -> None:
        self.name = keys.check("name", name)
        self._given = None if token is None else arguments.filled("token", token, claims.MAX_TOKEN)

    def prepare(self, caller: Caller) -> IndexedStore[Store]:
        home, shared = home_of(caller), caller.shared()
        is_local = not ((found := home.find()) and origin(found.store))
        if is_local and shared and shared.store.config().write_to == "project":
            raise UnsupportedError(
                "This project writes to its project vault, which cannot confirm a claim. Give "
                "the standalone vault a remote for claims, with `herdbook init URL`."
            )
        self._warnings = [_ONLY_HERE] * bool(is_local and shared)
        self._profile = caller.profile_to_write(None)
        self._caller, names = caller, _names(caller)
        indexed, everywhere = home.ensure(), caller.home.stores()
        # A new name may have led the project to another vault. A claim ends where it began.
        for one in (indexed, *everywhere) if len(everywhere) > 1 else ():
            named = self._named(_ours(one.store, names))
            if named and (named[1].is_held_with(self._given) or self._is_forced):
                indexed = one
                break
        self._store = indexed.store
        self._elsewhere = [one.store for one in everywhere if one is not indexed]
        return indexed

    @property
    def _names(self) -> Sequence[str | None]:
        """Not kept, since a fetch may bring an alias along with a claim under it."""
        return _names(self._caller)

    def _named(self, found: dict[str, Held]) -> tuple[str, Held] | None:
        named = [(path, held) for path, held in found.items() if held.name == self.name]
        return max(named, key=lambda one: one[1].is_held_with(self._given), default=None)


class Take(_OnClaim):
    """With a token, a renewal. What that leaves out stays as it was."""

    def __init__(
        self,
        name: object,
        *,
        note: object = None,
        files: object = None,
        ttl: object = None,
        token: object = None,
        request_id: str | None = None,
        author: str | None = None,
    ) -> None:
        super().__init__(name, token)
        self._note = arguments.optional("note", note, claims.MAX_NOTE)
        self._files = None if files is None else arguments.patterns("files", files)
        limits = claims.LEAST_TTL_S, claims.MOST_TTL_S
        self._ttl = None if ttl is None else arguments.number("ttl", ttl, *limits)
        self.token = self._given or claims.mint_token(request_id, self.name, author)
        self.asked = ("claim", self.name, self._note, self._files, self._ttl, self._given)
        # Whether a new claim may have reached the remote, whatever became of the call.
        self.was_proposed = False
        self.is_urgent = bool(self._given)

    def recall(self, past: Past) -> ClaimResult:
        """As it stands now. To be told again of a claim that has passed on would be a lie."""
        refresh(past.store)
        for held in stored.held_in(past.store).values():
            if held.name == self.name and held.is_held_with(self.token) and held.free_in() > 0:
                return ClaimResult(granted=True, claim=held.shown(self.token))
        ended = (
            "This `request_id` was granted before, to another agent or for a claim that has ended. "
            "Use a new, random one."
        )
        return ClaimResult(granted=False, claim=None, warnings=[ended])

    def finish(
        self, caller: Caller, indexed: IndexedStore[Store], result: ClaimResult
    ) -> ClaimResult:
        """A slow or lost answer may outlast a short claim."""
        mine = result.claim
        if not (result.granted and mine) or claims.left_of(mine) > 0:
            return result
        for held in _ours(confirmation.able(indexed.store), _names(caller)).values():
            if held.fence > mine.fence and held.is_in_way_of(mine.name, mine.files):
                told = f"{_LATE} It has passed on. Give it a longer `ttl`."
                return ClaimResult(granted=False, claim=held.shown(), warnings=[told])
        told = f"{_LATE} Renew it with a longer `ttl` before you start."
        return replace(result, warnings=[*result.warnings, told])

    def free_in(self) -> float:
        """By what this clone knows, the seconds until nothing is in the way."""
        return max((held.free_in() for held in self._sides()[2].values()), default=0)

    def _sides(self) -> tuple[dict[str, Held], tuple[str, Held] | None, dict[str, Held]]:
        """The project's claims, the caller's own, and those in its way, expired or not."""
        found = _ours(self._store, self._names)
        named = self._named(found)
        own = named if named and named[1].is_held_with(self.token) else None
        files = own[1].files if own and self._files is None else self._files or ()
        others = [(path, held) for path, held in found.items() if not own or path != own[0]]
        for store in self._elsewhere:
            others += [(f"{store.root}/{p}", held) for p, held in _ours(store, self._names).items()]
        in_way = {}
        for path, held in others:
            if deadline.left() <= 0:
                raise BusyError(_TOO_INTRICATE)
            if held.is_in_way_of(self.name, files):
                in_way[path] = held
        # A claim counts whatever its file's name, so another may be where a new one has to go.
        path = claims.path_of(self._profile, self.name)
        if not own and (there := stored.held_in(self._store).get(path)):
            in_way[path] = there
        return found, own, in_way

    def apply(self, indexed: IndexedStore[Store], draft: Draft) -> ClaimResult:
        stored.check_readable(self._store)
        found, own, in_way = self._sides()
        standing = (held for held in in_way.values() if held.free_in() > 0)
        obstacle = max(standing, key=lambda h: (h.name == self.name, h.expires_at), default=None)
        is_lost = bool(self._given) and not own
        if obstacle or is_lost:
            warnings = [claims.PASSED_ON] * is_lost + ["Your claim stands as it was."] * bool(own)
            claim = obstacle.shown() if obstacle else None
            return ClaimResult(granted=False, claim=claim, warnings=warnings)

        for path, held in found.items():
            if path in in_way or held.free_in() < -_ABANDONED_S:
                draft.put(path, None)
        path, held = own or self._new(draft, found)
        ttl = self._ttl or held.ttl
        held = replace(
            held,
            note=self._note or held.note,
            files=held.files if self._files is None else self._files,
            ttl=ttl,
            expires_at=times.stamp(datetime.now(UTC) + timedelta(seconds=ttl)),
            nonce=secrets.token_hex(16),
        )
        draft.put(path, held.encode())
        draft.describe(f"{'renew' if own else 'claim'}: {self.name}", None)
        self.was_proposed = not self._given
        return ClaimResult(granted=True, claim=held.shown(self.token), warnings=self._warnings)

    def _new(self, draft: Draft, found: dict[str, Held]) -> tuple[str, Held]:
        fence = 1 + max([stored.last_fence(self._store), *(held.fence for held in found.values())])
        draft.put(layout.FENCE, b"%d\n" % fence)
        return claims.path_of(self._profile, self.name), Held(
            name=self.name,
            profile=self._profile,
            holder=draft.author,
            ttl=claims.DEFAULT_TTL_S,
            expires_at="",
            fence=fence,
            token_sha256=claims.hashed(self.token),
        )


class Release(_OnClaim):
    """`force` is a person's decision. With `fence`, it ends only the claim that they looked at."""

    def __init__(
        self,
        name: object,
        token: object,
        *,
        force: bool = False,
        fence: int | None = None,
        if_held: bool = False,
    ) -> None:
        super().__init__(name, token)
        if not (self._given or force):
            raise InvalidError(
                "To release a claim, give its `token`. Without that it expires, or a person runs "
                "`herdbook claim NAME --release --force`.",
                field="token",
            )
        self._is_forced, self._fence, self._if_held = force, fence, if_held
        self.asked = ("release", self.name, self._given, force)
        self.is_urgent = True

    def recall(self, past: Past) -> ClaimResult:
        return ClaimResult(granted=False, claim=None, released=True)

    def apply(self, indexed: IndexedStore[Store], draft: Draft) -> ClaimResult:
        stored.check_readable(self._store)
        if (named := self._named(_ours(self._store, self._names))) is None:
            warning = f"Nobody has `{self.name}`, so there was nothing to release."
            return ClaimResult(granted=False, claim=None, warnings=[warning])
        path, held = named
        if not (
            held.is_held_with(self._given)
            or (self._is_forced and self._fence in (None, held.fence))
        ):
            if self._if_held:
                return ClaimResult(granted=False, claim=held.shown())
            raise ConflictError(
                f"That claim has passed on, so nothing was released: {told(held.shown())}.",
                claim=held.shown(),
            )
        draft.put(path, None)
        draft.describe(f"release: {self.name}", None)
        return ClaimResult(granted=False, claim=held.shown(), released=True)

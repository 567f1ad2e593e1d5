"""One seat: turns steps into calls, suffers their faults, and records what came of them."""

import os
import signal
import time
from concurrent.futures import Future, wait
from contextlib import nullcontext, suppress
from dataclasses import replace
from functools import partial
from typing import Any

from herdbook_conformance.client import Json, Reply
from herdbook_conformance.model import person
from herdbook_conformance.model.history import (
    UPSTREAM,
    Broken,
    Operation,
    Words,
    lines_in,
    words_in,
)
from herdbook_conformance.model.plan import BY_HAND, CONFIRMED, REMOTE_FAULTS, Seat, Step
from herdbook_conformance.model.stage import Stage, id_of
from herdbook_conformance.verdicts import ServerGone

_LONGEST_PAUSE_S = 0.4
_BY_HAND = {"hand-edit": person.add_line, "break": person.spoil, "mend": person.mend}
_BRIEF_S, _LASTING_S = 0.1, 3600


def _words(memory: Json) -> Words:
    return words_in(f"{memory['description']} {memory['tags']} {memory.get('body')}")


def _pick(words: Words, luck: float) -> str:
    return words[int(luck * len(words))] if words else ""


class Player:
    def __init__(self, stage: Stage, seat: Seat) -> None:
        self.seat = seat
        self.history: list[Operation] = []
        self.recorded: dict[str, set[str]] = {}
        self._stage = stage
        self._vault = stage.clones[seat.clone]
        self._bases: dict[str, Json] = {}
        self._claims: dict[str, tuple[str, int]] = {}
        self._spoiled: list[str] = []
        self._disputed: list[str] = []
        self._took: dict[str, float] = {}
        self.agent = stage.world.start(self._vault, seat.name, peer=seat.peer, handshake=False)

    def close(self) -> None:
        self.agent.kill()

    def take(self, step: Step) -> None:
        """A step that cannot be taken as things stand becomes a read."""
        if step.move == "settle" and self._disputed:
            step = replace(step, memory=self._disputed.pop())
        if step.move in BY_HAND:
            taken = self._by_hand(step)
        elif step.move in ("claim", "fenced", "release"):
            taken = self._with_claim(step)
        else:
            taken = self._without_base(step) or self._from_base(step)
        if not taken:
            self._read(step)
        if (last := self.history[-1]).place == UPSTREAM and last.outcome == "ok":
            self._stage.check_confirmed(last)

    def _operation(self, step: Step, **facts: Any) -> Operation:
        place = UPSTREAM if step.move in CONFIRMED else f"clone{self.seat.clone}"
        now = self._stage.now()
        return Operation(
            self.seat.name, step.move, step.memory, place, now, step=step.number, **facts
        )

    def _by_hand(self, step: Step) -> bool:
        word = f"line{step.number}"
        if step.move != "mend":
            op = self._operation(step, adds=word)
        elif self._spoiled:
            op = self._operation(replace(step, memory=self._spoiled.pop(0)))
        else:
            return False
        change = partial(_BY_HAND[step.move], word)
        if not person.edit(self._vault.path, op.memory, change):
            return False
        if step.move == "break":
            self._spoiled.append(op.memory)
        op.ended = self._stage.now()
        self.history.append(op)
        return True

    def _read(self, step: Step) -> Json:
        move = "confirmed-read" if step.move in CONFIRMED else "read"
        result = self._call(replace(step, move=move, fault=""), "memory_read", {})[1]
        for record in result.get("conflicts") or ():
            if record.get("other"):
                self.recorded.setdefault(step.memory, set()).update(_words(record["other"]))
        return result

    def _without_base(self, step: Step) -> bool:
        line, tag = f"line{step.number}", f"tag{step.number}"
        new = {"name": step.memory, "type": "project", "body": f"- {line}"}
        match step.move:
            case "read" | "confirmed-read":
                self._read(step)
            case "sync":
                records = self._call(step, "memory_sync", {})[1].get("conflicts") or ()
                names = (record["id"].removeprefix(id_of("")) for record in records)
                self._disputed = [name for name in names if name.startswith("page")]
            case "list":
                op, result = self._call(step, "memory_list", {"tags": [step.memory]})
                if result and result["memories"]:
                    op.seen = tuple(word for item in result["memories"] for word in _words(item))
                elif result:
                    op.outcome, op.code = "refused", "not_found"
            case "write":
                self._call(step, "memory_write", new, adds=line)
            case "key" | "confirmed-key":
                op, result = self._call(
                    step, "memory_write", {**new, "key": step.memory}, adds=line
                )
                if result and not result["created"]:
                    op.adds = ""
            case "append" | "confirmed-append":
                self._call(step, "memory_update", {"append": f"- {line}"}, adds=line)
            case "tag":
                self._call(step, "memory_update", {"add_tags": [tag]}, adds=tag)
            case _:
                return False
        return True

    def _from_base(self, step: Step) -> bool:
        """Most changes start from what this seat saw last, however long ago."""
        fresh = step.move in ("settle", "confirmed-swap") or (
            step.move == "swap" and step.luck < 0.7
        )
        read: Json = {}
        if (fresh or step.memory not in self._bases) and not (read := self._read(step)):
            return True
        base = self._bases[step.memory]
        words, line, about = _words(base), f"line{step.number}", f"about{step.number}"
        arguments: Json = {"base_revision": base["revision"]}
        tool = "memory_update"
        facts: Json = {}
        match step.move:
            case "swap" | "confirmed-swap" | "extend":
                arguments |= {"body": f"{base['body']}\n- {line}", "strict": step.move != "extend"}
                facts = {"adds": line}
            case "correct":
                old = _pick(lines_in(words), step.luck)
                lines = [f"- {line if word == old else word}" for word in lines_in(words)]
                arguments["body"], facts = "\n".join(lines), {"adds": line, "removes": old}
            case "describe":
                arguments["description"] = about
                facts = {"adds": about, "removes": base["description"]}
            case "retype":
                arguments["type"] = "reference" if base["type"] == "project" else "project"
            case "untag" if old := _pick(words_in(str(base["tags"])), step.luck):
                arguments, facts = {"remove_tags": [old]}, {"removes": old}
            case "delete":
                tool, facts = "memory_delete", {"waives": words}
            case "settle" if records := [r for r in read["conflicts"] if r.get("other")]:
                arguments |= {"resolve": [records[0]["revision"]], "append": f"- {line}"}
                given_up = set(_words(records[0]["other"])) - set(words)
                facts = {"adds": line, "waives": tuple(given_up)}
            case _:
                return bool(read)
        self._call(step, tool, arguments, base=words, **facts)
        return True

    def _with_claim(self, step: Step) -> bool:
        """A token is kept after its claim has ended, so that it is tried again."""
        name, line = step.memory, f"line{step.number}"
        if step.move == "claim" or name not in self._claims:
            ttl = _BRIEF_S if name.endswith("brief") else _LASTING_S
            asking = replace(step, move="claim")
            op, result = self._call(asking, "memory_claim", {"name": name, "ttl": ttl}, lease=ttl)
            if result and result["granted"]:
                claim = result["claim"]
                op.token, op.fence = self._claims[name] = claim["token"], claim["fence"]
            elif result:
                op.outcome, op.code = "refused", "taken"
            if step.move == "claim" or name not in self._claims:
                return True
            step = replace(step, fault="")
        token, fence = self._claims[name]
        if step.move == "fenced":
            arguments: Json = {"append": f"- {line}", "claim": token}
            self._call(step, "memory_update", arguments, adds=line, token=token, fence=fence)
        else:
            arguments = {"name": name, "token": token, "release": True}
            self._call(step, "memory_claim", arguments, token=token, fence=fence)
        return True

    def _call(self, step: Step, tool: str, arguments: Json, **facts: Any) -> tuple[Operation, Json]:
        """The operation, and its result if it succeeded."""
        if tool in ("memory_read", "memory_update", "memory_delete"):
            arguments = {"id": id_of(step.memory), **arguments}
        if step.move.startswith("confirmed"):
            arguments = {**arguments, "confirmed": True}
        resendable = step.move in CONFIRMED and tool != "memory_read"
        if resendable:
            arguments = {**arguments, "request_id": f"{step.move}-{step.number}"}
        op = self._operation(step, fault=step.fault, **facts)
        self.history.append(op)
        try:
            reply = self._send(step, tool, arguments)
            unsure = not reply or reply.code == "storage" or reply.error.get("outcome_unknown")
            if unsure and resendable:
                self._stage.struck["resent"] += 1
                reply = self.agent.call(tool, **arguments)
        except ServerGone as gone:
            op.outcome, op.ended = "unknown", self._stage.now()
            raise Broken("server hung or died", str(gone), [op]) from None
        op.ended = self._stage.now()
        if not reply or not reply.ok:
            op.outcome = "unknown" if unsure else "refused"
            if reply:
                op.code = reply.code or "no error code"
                op.message = str(reply.error.get("message") or reply.raw)
                current = (reply.error.get("memory") or {}).get("revision")
                op.base_was_current = bool(current) and current == arguments.get("base_revision")
                self._stage.struck[step.fault] += step.fault in ("down", "shut-out")
            return op, {}
        if not step.fault:
            self._took[step.move] = op.ended - op.began
        if tool in ("memory_read", "memory_update", "memory_write"):
            self._bases[step.memory] = reply.data["memory"]
            op.seen = _words(reply.data["memory"])
        return op, reply.data

    def _send(self, step: Step, tool: str, arguments: Json) -> Reply | None:
        """None if the server was killed before it answered."""
        far = step.fault in REMOTE_FAULTS
        with self._stage.hostile(self.seat.clone, step.fault) if far else nullcontext():
            pending = self.agent.begin(tool, **arguments)
            if step.fault == "kill":
                return self._kill(step, pending)
            if step.fault == "pause" and self._is_under_way(step, pending):
                self._signal(signal.SIGSTOP)
                time.sleep(_LONGEST_PAUSE_S * step.luck)
                self._signal(signal.SIGCONT)
            return self.agent.finish(pending)

    def _is_under_way(self, step: Step, pending: Future[Json]) -> bool:
        """Wait for a part of the time that such a call took before."""
        usual = self._took.get(step.move, 0.1 if step.move in (*CONFIRMED, "sync") else 0.01)
        under_way = not wait([pending], usual * step.luck).done
        self._stage.struck[step.fault] += under_way
        return under_way

    def _signal(self, number: signal.Signals) -> None:
        if self.agent.alive:
            with suppress(ProcessLookupError):
                os.killpg(self.agent.process.pid, number)

    def _kill(self, step: Step, pending: Future[Json]) -> Reply | None:
        if not self._is_under_way(step, pending):
            return self.agent.finish(pending)
        self.agent.kill()
        reply = None
        with suppress(ServerGone):
            reply = self.agent.finish(pending)
        self.agent = self._stage.world.start(self._vault, self.seat.name, peer=self.seat.peer)
        return reply

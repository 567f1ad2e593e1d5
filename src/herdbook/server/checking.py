"""The doctor, as an agent may use it."""

from msgspec.structs import replace

from herdbook.model.errors import InvalidError, NeedsHumanError
from herdbook.model.health import DoctorResult
from herdbook.server.tool import Call


async def doctor(call: Call) -> DoctorResult:
    commands = call.arguments.get("commands", "approved")
    if commands not in ("approved", "all", "none"):
        raise InvalidError("`commands` must be approved, all or none.", field="commands")
    if commands == "all" and (waiting := (await call.vault.stats()).unapproved):
        raise NeedsHumanError(
            "Some commands are not approved. Ask the user to run `herdbook approve` at a terminal.",
            commands=list(waiting),
        )
    # Never "all": a command may arrive between the question above and the run.
    result = await call.vault.doctor(
        fix=call.arguments.get("fix", False),
        commands="none" if commands == "none" else "approved",
        request_id=call.arguments.get("request_id"),
    )
    # The counts cover the rest, which would only fill the model's context.
    notable = [m for m in result.memories if any(c.status != "pass" or c.fix for c in m.checks)]
    return replace(result, memories=notable)

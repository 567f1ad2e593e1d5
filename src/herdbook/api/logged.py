"""Every call of the API is one operation in the log."""

import inspect
from collections.abc import Callable, Coroutine
from contextlib import AbstractContextManager
from functools import wraps
from typing import Any, TypeVar, cast

from herdbook.operations.caller import Caller
from herdbook.system import log

Call = TypeVar("Call", bound=Callable[..., Coroutine[Any, Any, Any]])
T = TypeVar("T")


def operation(name: str, caller: Caller, *, bind: bool = True) -> AbstractContextManager[None]:
    return log.operation(name, caller.home.root, caller.author, bind=bind)


def logged(call: Call) -> Call:
    """For a function or method whose first argument has a `_caller`."""
    name = call.__name__.rstrip("_")

    @wraps(call)
    async def run(handle: Any, /, *args: Any, **given: Any) -> Any:
        with operation(name, handle._caller):
            return await call(handle, *args, **given)

    return cast(Call, run)


def all_logged(cls: type[T]) -> type[T]:
    """For a class's public async methods, so that a new one cannot be left out."""
    for name, member in list(vars(cls).items()):
        if inspect.iscoroutinefunction(member) and not name.startswith("_"):
            setattr(cls, name, logged(member))
    return cls

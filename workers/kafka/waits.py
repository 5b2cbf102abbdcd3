"""Both clients have calls that can wait for ever when a broker goes away."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

CLOSE_SECONDS = 3.0

_Result = TypeVar("_Result")


def bounded(seconds: float, call: Callable[[], _Result]) -> _Result:
    """Raise TimeoutError after `seconds`, and leave the call to its thread."""
    return in_background(call).result(seconds)


def in_background(call: Callable[[], _Result]) -> Future[_Result]:
    """Unlike an executor's, this thread does not keep the process from ending."""
    outcome: Future[_Result] = Future()

    def run() -> None:
        try:
            outcome.set_result(call())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return outcome

"""Both clients have calls that can wait for ever when a broker goes away."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress

_CLOSE_SECONDS = 3.0


def close_quietly(close: Callable[[], object]) -> None:
    """A client is mostly closed because it failed, and that failure is the one to report."""
    with suppress(Exception):
        bounded(_CLOSE_SECONDS, close)


def bounded[Result](seconds: float, call: Callable[[], Result]) -> Result:
    """Raise TimeoutError after `seconds`, and leave the call to its thread."""
    return in_background(call).result(seconds)


def in_background[Result](call: Callable[[], Result]) -> Future[Result]:
    """Unlike an executor's, this thread does not keep the process from ending."""
    outcome: Future[Result] = Future()

    def run() -> None:
        try:
            outcome.set_result(call())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return outcome

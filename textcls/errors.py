"""Errors that a user can act on. The command line prints them as one line."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec


class TextclsError(Exception):
    """The message names the cause and, where there is one, the fix."""


class InputError(TextclsError, ValueError):
    """A document, corpus or dictionary that can't be used."""


class ConfigError(TextclsError, ValueError):
    """A wrong option, config key or config value."""


class ModelFileError(TextclsError, ValueError):
    """A model file that is damaged, or of a format that this release can't read."""


@contextmanager
def located(place: str) -> Iterator[None]:
    """Put a place, such as a file and a line, before the message of an InputError."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def require_extra(module: str, extra: str, purpose: str) -> None:
    """Refuse, with the line that installs it, to go on without an optional library."""
    if find_spec(module) is None:
        raise ConfigError(f"{purpose} needs {module}: pip install 'textcls[{extra}]'")


def quote_all(names: Sequence[str], limit: int = 12) -> str:
    quoted = [f'"{" ".join(name.split())[:40]}"' for name in names[:limit]]
    return ", ".join(quoted + ["..."] * (len(names) > limit)) or "no names"

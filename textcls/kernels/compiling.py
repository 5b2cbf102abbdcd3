"""The decorator that compiles a kernel, and the cache that keeps what it compiled."""

import hashlib
import re
import shutil
import tempfile
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any, cast

import numba
from numba.core import caching

_ROOT = Path(__file__).parents[__name__.count(".")]
_IMPORT = re.compile(r"^from (textcls[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)
# Above the size of any one kernel's file, and of all of them together.
_LARGEST_FILE, _WHOLE_CACHE = 2**20, 2**26


def kernel[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Compile a function. It skips bounds checks, so its caller answers for every index."""
    jit = partial(numba.njit, nogil=True, error_model="numpy")
    settings: Any = numba.config
    others, settings.CACHE_LOCATOR_CLASSES = settings.CACHE_LOCATOR_CLASSES, _LOCATORS
    try:
        compiled = jit(cache=True)(function)
    except RuntimeError:  # no folder can take the cache: compile at each start
        compiled = jit()(function)
    finally:
        settings.CACHE_LOCATOR_CLASSES = others
    return cast(Callable[P, R], compiled)


@cache
def source_digest(path: Path) -> bytes:
    """Hash a module with all that it imports from textcls, which numba compiles into it."""
    source = path.read_text("utf-8")
    digest = hashlib.sha256(source.encode())
    for module, names in _IMPORT.findall(source):
        place = _ROOT.joinpath(*module.split("."))
        for imported in (place, *(place / name for name in re.findall(r"\w+", names))):
            if (file := imported.with_suffix(".py")).is_file():
                digest.update(source_digest(file))
    return digest.digest()


@cache
def _has_room(folder: str) -> bool:
    """numba lets a failed write to its cache fail the call that compiled the kernel."""
    try:
        with tempfile.TemporaryFile(dir=folder) as probe:
            probe.truncate(_LARGEST_FILE)
        return shutil.disk_usage(folder).free > _WHOLE_CACHE
    except OSError:
        return False


class _Checked:
    """What textcls adds to each of numba's places for a cache."""

    def __init__(self, function: Any, file: str) -> None:
        super().__init__(function, file)  # type: ignore[call-arg]
        self._source = Path(file)

    def get_source_stamp(self) -> bytes:
        return source_digest(self._source)

    @classmethod
    def from_function(cls, function: Any, file: str) -> Any:
        locator = super().from_function(function, file)  # type: ignore[misc]
        return locator if locator and _has_room(locator.get_cache_path()) else None


class InGivenFolder(_Checked, caching.UserProvidedCacheLocator): ...


class InPackage(_Checked, caching.InTreeCacheLocator): ...


class InHomeFolder(_Checked, caching.UserWideCacheLocator): ...


_LOCATORS = ",".join(f"{__name__}.{c.__name__}" for c in (InGivenFolder, InPackage, InHomeFolder))

"""The registry's copy on disk, from which a Redis that lost its data is refilled."""

import fcntl
import os
import re
from collections.abc import Callable, Collection
from pathlib import Path

import msgspec

from textcls.modelfile import write_atomically
from workers.store.deployment import Deployment, RegistryError, decode_deployment

_RECORD = "deployment.json"
_OURS = re.compile(r"[0-9a-f]{12}\.(model|\d+\.idf)")


def default_root(redis_address: str) -> Path:
    """Each Redis has a folder of its own, so that one's models never come back in another."""
    state = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")
    return Path("/", state, "textcls", re.sub(r"[^\w.]+", "-", redis_address))


class ModelDirectory:
    def __init__(self, path: Path) -> None:
        self.path = path

    def read(self, name: str) -> bytes | None:
        try:
            return (self.path / name).read_bytes()
        except OSError:
            return None

    def deployment(self) -> Deployment | None:
        data = self.read(_RECORD)
        return None if data is None else decode_deployment(data, str(self.path / _RECORD))

    def save(
        self,
        deployment: Deployment,
        fetch: Callable[[str], bytes | None],
        rewrite: Collection[str] = (),
    ) -> None:
        """Add the files that are lacking, then the record, then remove what it no longer names."""
        self.path.mkdir(parents=True, exist_ok=True)
        with (self.path / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if self._holds_later_than(deployment):
                return
            present = {path.name for path in self.path.iterdir() if _OURS.fullmatch(path.name)}
            for name in deployment.files() - present.difference(rewrite):
                if (data := fetch(name)) is not None:
                    write_atomically(self.path / name, data)
            if (record := msgspec.json.encode(deployment)) != self.read(_RECORD):
                write_atomically(self.path / _RECORD, record)
            for name in present - deployment.files():
                (self.path / name).unlink()

    def _holds_later_than(self, deployment: Deployment) -> bool:
        try:
            saved = self.deployment()
        except RegistryError:
            return False
        return saved is not None and saved.follows(deployment)

"""The registry's copy on disk, from which a Redis that lost its data is refilled."""

import fcntl
import logging
import os
import re
import shutil
from collections.abc import Callable, Collection
from pathlib import Path

import msgspec

from textcls.model.file import write_atomically
from workers.store.deployment import Deployment, RegistryError, decode_deployment, model_name

log = logging.getLogger(__name__)

_RECORD = "deployment.json"
_OURS = re.compile(r"[0-9a-f]{12}\.(model|\d+\.idf)")


def default_root(redis_address: str) -> Path:
    """Each Redis has a folder of its own, so that one's models never come back in another."""
    state = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")
    return Path("/", state, "textcls", re.sub(r"[^\w.]+", "-", redis_address))


class ModelDirectory:
    def __init__(self, path: Path) -> None:
        self.path = path

    def of_task(self, name: str, id_: str) -> ModelDirectory:
        return ModelDirectory(self.path / "tasks" / f"{name}.{id_}")

    def read(self, name: str) -> bytes | None:
        try:
            return (self.path / name).read_bytes()
        except OSError:
            return None

    def deployment(self) -> Deployment | None:
        """Return None unless there is a record that can be read."""
        data = self.read(_RECORD)
        try:
            return None if data is None else decode_deployment(data, str(self.path / _RECORD))
        except RegistryError as error:
            log.debug("the model directory can't be read: %s", error)
            return None

    def save(
        self,
        deployment: Deployment,
        fetch: Callable[[str], bytes | None],
        rewrite: Collection[str] = (),
    ) -> None:
        """Add the files that are lacking, then the record, then remove what it has pruned."""
        self.path.mkdir(parents=True, exist_ok=True)
        with (self.path / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            saved = self.deployment()
            if saved and saved.follows(deployment):
                return
            present = {path.name for path in self.path.iterdir() if _OURS.fullmatch(path.name)}
            for name in deployment.files() - present.difference(rewrite):
                if (data := fetch(name)) is not None:
                    write_atomically(self.path / name, data)
            if (record := msgspec.json.encode(deployment)) != self.read(_RECORD):
                write_atomically(self.path / _RECORD, record)
            for name in present - deployment.files():
                if name.endswith(".idf"):
                    (self.path / name).unlink()
            if saved:
                self._remove_pruned_models(saved, deployment)
            for folder in self.path.glob("tasks/*"):
                if folder.name in deployment.removed_tasks:
                    shutil.rmtree(folder, ignore_errors=True)

    def _remove_pruned_models(self, saved: Deployment, deployment: Deployment) -> None:
        """Redis may have lost its data, and then been changed from a machine without this copy."""
        for version in saved.models.keys() - deployment.models.keys():
            file = self.path / model_name(version)
            if deployment.has_pruned(version, saved):
                file.unlink(missing_ok=True)
            else:
                log.warning("Redis has lost model %s; `textcls publish %s` adds it", version, file)

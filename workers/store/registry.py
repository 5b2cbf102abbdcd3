"""Models and IDF epochs in Redis. Each change is one switch of the deployment record."""

import logging
import math
import uuid
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
import numpy as np
from redis import Redis

from textcls.errors import ModelFileError
from textcls.kernels.arrays import F32
from textcls.model.file import decode_model, encode_model
from textcls.model.fitted import Model
from textcls.terminal.settings import setting
from workers.messages.tasks import MAIN
from workers.runtime.settings import RedisSettings
from workers.store.connection import StoreError, StoreFullError, address, connect, reaching
from workers.store.deployment import (
    FORMAT,
    Deployment,
    Epoch,
    Mode,
    Refusal,
    RegistryError,
    StoredModel,
    decode_deployment,
    epoch_name,
    model_name,
)
from workers.store.directory import ModelDirectory, default_root
from workers.store.packing import pack_idf, unpack_idf
from workers.store.switch import Switch

log = logging.getLogger(__name__)

_PIECE_BYTES = 2**20
NO_MODEL = "no model is published: run `textcls publish MODEL`"

# Changes the record, given Redis's time. It may return files to store in the same switch.
Edit = Callable[[Deployment, float], Mapping[str, bytes] | None]


@dataclass(frozen=True)
class RegistrySettings:
    redis: RedisSettings = field(default_factory=RedisSettings)
    model_dir: Path | None = setting(
        None, "Where models are kept in case Redis loses its data. Default: ~/.local/state/textcls."
    )


def open_registry(settings: RegistrySettings, namespace: str) -> Registry:
    client = connect(settings.redis)
    root = settings.model_dir or default_root(address(client))
    return Registry(client, namespace, ModelDirectory(root / f"{namespace}.models"))


def _is_later(copy: Deployment | None, current: Deployment | None) -> bool:
    return copy is not None and (current is None or copy.follows(current))


class Registry:
    """Methods raise `StoreError` if Redis fails, and `RegistryError` if the request is wrong."""

    def __init__(
        self, redis: Redis, namespace: str, directory: ModelDirectory, task: str = MAIN
    ) -> None:
        self.redis = redis
        self.namespace = namespace  # starts each key of this task
        self.task = task
        self.directory = directory
        self._backup_error: str | None = None
        self._record = self.key("deployment")

    def of_task(self, name: str, id_: str) -> Registry:
        """Return another task's registry, given the main task's."""
        directory = self.directory.of_task(name, id_)
        return Registry(self.redis, self.key("task", name, id_), directory, name)

    def key(self, *parts: object) -> str:
        return ":".join(map(str, (self.namespace, *parts)))

    def deployment(self) -> Deployment | None:
        return self._read_record()[1]

    def require_deployment(self) -> Deployment:
        """Return the record, restored first if the model directory holds a later one."""
        if (deployment := self._read_latest_record()[1]) is None:
            raise RegistryError(NO_MODEL)
        return deployment

    def load_model(self, version: str, file: memoryview | None = None) -> Model:
        """`file` is what `model_file` gave, for a caller that keeps it."""
        try:
            model = decode_model(file or self.model_file(version))
        except ModelFileError as error:
            raise ModelFileError(f"model {version} in Redis: {error}") from None
        if model.version != version:
            raise ModelFileError(f"model {version} in Redis is really {model.version}")
        return model

    def model_file(self, version: str) -> memoryview:
        """Read in pieces: one large reply would stop Redis, and our other threads, for long."""
        name = model_name(version)
        key = self.key("file", name)
        with reaching(self.redis):
            data = np.empty(self.redis.strlen(key), np.uint8).data
            for start in range(0, len(data), _PIECE_BYTES):
                place = data[start : start + _PIECE_BYTES]
                piece = self.redis.getrange(key, start, start + len(place) - 1)
                if not isinstance(piece, bytes) or len(piece) != len(place):
                    raise StoreError(f"Redis lost {name} while it was being read")
                place[:] = piece
        if not data:
            raise RegistryError(f"{name} is not in Redis")
        return data

    def load_idf(self, model: Model, epoch: int) -> F32:
        if (data := self._file(name := epoch_name(model.version, epoch))) is None:
            raise RegistryError(f"{name} is not in Redis")
        return unpack_idf(data, len(model.idf), f"epoch {epoch} of model {model.version}")

    def missing_files(self, deployment: Deployment) -> list[str]:
        names = sorted(deployment.files())
        with reaching(self.redis), self.redis.pipeline(transaction=False) as pipeline:
            for name in names:
                pipeline.exists(self.key("file", name))
            return [
                name for name, found in zip(names, pipeline.execute(), strict=True) if not found
            ]

    def publish(
        self,
        model: Model,
        mode: Mode | None = None,
        percent: float = 100,
        guard: Callable[[Deployment], None] = lambda _: None,
    ) -> Deployment:
        """Store a model with its epoch 0. Make it active or, given a `mode`, the candidate.

        `guard` sees the record that is about to change, and may raise.
        """
        version, data, profile = model.version, encode_model(model), model.profile
        accuracy = profile.accuracy if math.isfinite(profile.accuracy) else None

        def edit(deployment: Deployment, now: float) -> dict[str, bytes]:
            guard(deployment)
            if mode and not deployment.models:
                raise RegistryError(f"a {mode} needs an active model to be compared with")
            new = StoredModel(
                now, len(data), len(model.labels), profile.documents, accuracy, [Epoch(0, now)]
            )
            deployment.models.setdefault(version, new).published_at = now
            if mode:
                deployment.start_rollout(version, mode, percent, now)
            else:
                deployment.activate(version)
            return {model_name(version): data, epoch_name(version, 0): pack_idf(model.idf)}

        return self.change(edit, first=version)

    def activate(self, prefix: str) -> Deployment:
        return self.change(lambda d, _: d.activate(self._stored(d.find(prefix))))

    def rollback(self) -> Deployment:
        def edit(deployment: Deployment, _: float) -> None:
            if deployment.previous is None:
                raise RegistryError(f"no model was active before {deployment.active}")
            deployment.activate(self._stored(deployment.previous))

        return self.change(edit)

    def end_rollout(self, rollout: str | None, *, promote: bool, mode: Mode | None = None) -> bool:
        """Promote or withdraw the candidate. Return False if the rollout ended, or left `mode`."""
        ended = False

        def edit(deployment: Deployment, _: float) -> None:
            nonlocal ended
            runs = deployment.rollout == rollout and mode in (None, deployment.mode)
            candidate = deployment.candidate if runs else None
            ended = candidate is not None
            if candidate and promote:
                deployment.activate(self._stored(candidate))
            elif candidate:
                deployment.end_rollout()

        self.change(edit)
        return ended

    def add_epoch(
        self, version: str, idf: F32, *, documents: int = 0, step: float = 1, changed: float = 0
    ) -> int:
        """Store a model's next epoch and return its number. It serves unless another is pinned."""

        def edit(deployment: Deployment, now: float) -> dict[str, bytes]:
            model = deployment.models[deployment.find(version)]
            deployment.last_epoch += 1
            deployment.epochs_published += 1
            model.epochs.append(Epoch(deployment.last_epoch, now, documents, step, changed))
            model.refusal = None
            return {epoch_name(version, deployment.last_epoch): pack_idf(idf)}

        return self.change(edit).last_epoch

    def refuse_epoch(self, version: str, documents: int, reason: str) -> None:
        def edit(deployment: Deployment, now: float) -> None:
            deployment.epochs_refused += 1
            deployment.models[deployment.find(version)].refusal = Refusal(now, documents, reason)

        self.change(edit)

    def pin(self, version: str, epoch: int | None) -> Deployment:
        """Hold a model at an epoch; None lets it follow the stream again."""

        def edit(deployment: Deployment, _: float) -> None:
            model = deployment.models[deployment.find(version)]
            if epoch is not None:
                model.require_epoch(epoch)
            model.pinned = epoch

        return self.change(edit)

    def back_up(self, deployment: Deployment, files: Mapping[str, bytes] | None = None) -> None:
        """Copy to the model directory. A failure is logged once, and stops nothing."""
        fresh = files or {}
        try:
            self.directory.save(deployment, lambda n: fresh.get(n) or self._file(n), fresh)
            self._backup_error = None
        except OSError as error:
            problem = f"can't keep a copy of the models in {self.directory.path}: {error.strerror}"
            if problem != self._backup_error:
                log.warning("%s; set TEXTCLS_MODEL_DIR", problem)
            self._backup_error = problem

    def restore(
        self,
        known: Deployment | None = None,
        held: Callable[[str], bytes | memoryview | None] = lambda _: None,
    ) -> Deployment | None:
        """Put back what Redis has lost, from the model directory and from what the caller holds.

        Return the record that is then in Redis.
        """
        saved = self.directory.deployment()
        copy = saved if known is None or (saved and saved.revision > known.revision) else known
        with Switch(self.redis, self._record) as switch:
            while True:
                record, current = self._read_record()
                behind = _is_later(copy, current)
                wanted = copy if behind else current
                files = {
                    self.key("file", name): data
                    for name in (self.missing_files(wanted) if wanted else ())
                    if (data := held(name) or self.directory.read(name))
                }
                if not (files or behind):
                    return current
                try:
                    switch.upload(files)
                except StoreFullError:
                    if behind:
                        raise
                    return current  # a lost file must not keep workers from following a rollback
                new = record if record and not behind else msgspec.json.encode(wanted)
                if switch.apply(record, new, files):
                    log.warning("restored what Redis had lost", extra={"keys": len(files) + behind})
                    return wanted

    def _read_record(self) -> tuple[bytes | None, Deployment | None]:
        with reaching(self.redis):
            data = self.redis.get(self._record)
        if not isinstance(data, bytes):
            return None, None
        return data, decode_deployment(data, f"{self._record} in Redis")

    def _read_latest_record(self) -> tuple[bytes | None, Deployment | None]:
        while True:
            saved = self.directory.deployment()
            record, deployment = self._read_record()
            if not _is_later(saved, deployment):
                return record, deployment
            self.restore()

    def change(self, edit: Edit, first: str | None = None) -> Deployment:
        """Apply an edit, all or none. With `first`, a model's version, no record need exist."""
        with Switch(self.redis, self._record) as switch:
            while True:
                record, deployment = self._read_latest_record()
                if deployment is None:
                    if first is None:
                        raise RegistryError(NO_MODEL)
                    deployment = Deployment(uuid.uuid4().hex, first, {}, FORMAT)
                before, now = deployment.files(), self.now()
                files = edit(deployment, now) or {}
                added = {self.key("file", name): data for name, data in files.items()}
                if switch.upload(added):
                    continue  # that took time, so start from the present record and clock
                deployment.prune()
                # The clock keeps revisions in order even if Redis went back to an old snapshot.
                deployment.revision = max(deployment.revision + 1, int(now * 1000))
                pruned = [self.key("file", name) for name in before - deployment.files()]
                if switch.apply(record, msgspec.json.encode(deployment), added, pruned):
                    break
        self.back_up(deployment, files)
        return deployment

    def now(self) -> float:
        """Redis's clock: the one that all machines share."""
        with reaching(self.redis):
            seconds, microseconds = self.redis.time()
        return float(seconds + microseconds / 1e6)

    def _stored(self, version: str) -> str:
        with reaching(self.redis):
            found = self.redis.exists(self.key("file", model_name(version)))
        if not found:
            raise RegistryError(f"Redis has lost model {version}: publish its file again")
        return version

    def _file(self, name: str) -> bytes | None:
        with reaching(self.redis):
            data = self.redis.get(self.key("file", name))
        return data if isinstance(data, bytes) else None

"""The one record that says which models and IDF epochs exist, and which of them serve."""

from typing import Annotated, Literal

import msgspec

from textcls.errors import TextclsError
from workers.messages.tasks import MAIN, TASK_NAME

# A record that lists tasks has the later format: a release without tasks would drop the list.
FORMAT, FORMAT_WITH_TASKS = 1, 2
SPARE_MODELS = 3
SPARE_EPOCHS = 5
_REMOVED_TASKS_KEPT = 100

Mode = Literal["shadow", "canary"]
Version = Annotated[str, msgspec.Meta(pattern=r"^[0-9a-f]{12}$")]
# These name folders.
TaskName = Annotated[str, msgspec.Meta(pattern=rf"^{TASK_NAME}$")]
TaskId = Annotated[str, msgspec.Meta(pattern=r"^[0-9a-f]{8}$")]


class RegistryError(TextclsError):
    """What was asked for isn't in the registry, or can't be done in its present state."""


def model_name(version: str) -> str:
    return f"{version}.model"


def epoch_name(version: str, number: int) -> str:
    return f"{version}.{number}.idf"


class Epoch(msgspec.Struct, frozen=True):
    number: int
    created_at: float
    documents: int = 0  # stream documents counted until then
    step: float = 0.0  # share of the way from epoch 0 to the stream's IDF
    changed: float = 0.0  # share of its predictions that the worst-hit class lost


class Refusal(msgspec.Struct, frozen=True):
    at: float
    documents: int
    reason: str


class StoredModel(msgspec.Struct):
    published_at: float
    size: int
    classes: int
    documents: int
    accuracy: float | None
    epochs: list[Epoch]  # oldest first
    pinned: int | None = None
    refusal: Refusal | None = None  # of the last attempt at an epoch

    @property
    def epoch(self) -> int:
        """The epoch that serves."""
        return self.epochs[-1].number if self.pinned is None else self.pinned

    @property
    def first_published_at(self) -> float:
        return self.epochs[0].created_at

    def require_epoch(self, number: int) -> None:
        kept = [epoch.number for epoch in self.epochs]
        if number not in kept:
            raise RegistryError(f"no epoch {number}; this model has {', '.join(map(str, kept))}")


class Deployment(msgspec.Struct):
    """The registry applies these methods to a fresh copy, inside a transaction."""

    origin: str  # random; a copy from another Redis never overwrites this record
    active: Version
    models: dict[Version, StoredModel]
    format: int = 0
    revision: int = 0
    previous: Version | None = None
    candidate: Version | None = None
    mode: Mode | None = None
    percent: float = 0.0
    rollout: str | None = None  # new for each rollout
    started_at: float | None = None
    last_epoch: int = 0  # one sequence for all models, so that it outlives a pruned one
    epochs_published: int = 0
    epochs_refused: int = 0
    tasks: dict[TaskName, TaskId] = {}  # only the main task's record has any
    removed_tasks: list[str] = []  # as NAME.ID, so that every copy of their state is erased

    @property
    def was_rolled_back(self) -> bool:
        """Whether the active model took the place of a newer one."""
        before = self.models.get(self.previous or self.active, active := self.models[self.active])
        return before.first_published_at > active.first_published_at

    def follows(self, other: Deployment) -> bool:
        return self.origin == other.origin and self.revision > other.revision

    def files(self) -> set[str]:
        names = {model_name(version) for version in self.models}
        return names | {epoch_name(v, e.number) for v, m in self.models.items() for e in m.epochs}

    def role(self, version: str) -> str | None:
        roles = {self.previous: "previous", self.candidate: "candidate", self.active: "active"}
        return roles.get(version)

    def find(self, prefix: str) -> str:
        """Return the one version that starts with `prefix`."""
        matches = [version for version in self.models if prefix and version.startswith(prefix)]
        if len(matches) != 1:
            problem = "several models start with" if matches else "no published model starts with"
            raise RegistryError(f"{problem} {prefix!r}; there are {', '.join(self.models)}")
        return matches[0]

    def activate(self, version: str) -> None:
        """A new active model ends any rollout, whose comparison was with the old one."""
        if version != self.active:
            self.previous, self.active = self.active, version
            self.end_rollout()

    def start_rollout(self, version: str, mode: Mode, percent: float, now: float) -> None:
        """Naming the present candidate changes its mode and share, and keeps its evidence."""
        if version == self.active:
            raise RegistryError(f"model {version} is already active, so it can't be a candidate")
        if not 0 < percent <= 100:
            raise RegistryError(f"a rollout takes over 0% and up to 100% of traffic, not {percent}")
        if version != self.candidate:
            self.rollout, self.started_at = f"{version}-{int(now * 1e6)}", now
        self.candidate, self.mode, self.percent = version, mode, percent

    def end_rollout(self) -> None:
        self.candidate = self.mode = self.rollout = self.started_at = None
        self.percent = 0.0

    def find_task(self, name: str) -> str:
        if name not in self.tasks:
            raise RegistryError(f"no task {name!r}; there are {', '.join([MAIN, *self.tasks])}")
        return self.tasks[name]

    def add_task(self, name: str, id_: str) -> None:
        if name in self.tasks:  # of two first publishes at once, the later stands
            self.remove_task(name)
        self.tasks[name], self.format = id_, FORMAT_WITH_TASKS

    def remove_task(self, name: str) -> None:
        removed = [*self.removed_tasks, f"{name}.{self.find_task(name)}"]
        self.removed_tasks = removed[-_REMOVED_TASKS_KEPT:]
        del self.tasks[name]
        self.format = FORMAT_WITH_TASKS if self.tasks else FORMAT

    def prune(self) -> None:
        """Keep the models that have a role or a pin, the epochs in use, and a few spares."""
        for version in self._spares()[:-SPARE_MODELS]:
            del self.models[version]
        for version, model in self.models.items():
            recent = model.epochs[-1 - SPARE_EPOCHS * (version == self.active) :]
            model.epochs = [e for e in model.epochs if e in recent or e.number in (0, model.pinned)]

    def has_pruned(self, version: str, earlier: Deployment) -> bool:
        """Say whether pruning explains why this record lacks a model of an earlier one."""
        published_at = earlier.models[version].published_at
        newer = [v for v, model in self.models.items() if model.published_at > published_at]
        return self.origin == earlier.origin and len(newer) >= SPARE_MODELS <= len(self._spares())

    def _spares(self) -> list[str]:
        """Oldest first."""
        spares = [v for v, m in self.models.items() if not self.role(v) and m.pinned is None]
        return sorted(spares, key=lambda version: self.models[version].published_at)


class _Header(msgspec.Struct):
    format: int


def decode_deployment(data: bytes, place: str) -> Deployment:
    try:
        if (found := msgspec.json.decode(data, type=_Header).format) not in (
            FORMAT,
            FORMAT_WITH_TASKS,
        ):
            raise RegistryError(f"{place} has format {found}, and needs a newer textcls")
        return msgspec.json.decode(data, type=Deployment)
    except msgspec.DecodeError as error:
        raise RegistryError(f"{place} is damaged: {error}") from None

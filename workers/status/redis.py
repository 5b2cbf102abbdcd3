"""The Redis server, the processes that report to it, and what is wrong with them."""

from dataclasses import dataclass, field

from textcls.errors import TextclsError
from workers.messages.tasks import MAIN, about_task
from workers.store.connection import reaching
from workers.store.deployment import Deployment
from workers.store.heartbeats import Heartbeat, live_workers, monitor_is_live
from workers.store.learning import Learning, LearningStore
from workers.store.registry import NO_MODEL, Registry
from workers.store.tasks import task_registries

# Seconds after a change within which a worker has loaded it, and has said so.
CATCH_UP_SECONDS = 10


@dataclass
class TaskStatus:
    registry: Registry
    deployment: Deployment | None = None
    workers: list[Heartbeat] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    learning: Learning | None = None
    learner_runs: bool = False


@dataclass
class RedisStatus:
    up: bool = False
    memory: int = 0
    tasks: dict[str, TaskStatus] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)


def check_redis(registry: Registry) -> RedisStatus:
    status = RedisStatus()
    try:
        _check(status, registry)
    except TextclsError as error:
        status.problems.append(str(error))
    return status


def _check(status: RedisStatus, registry: Registry) -> None:
    with reaching(registry.redis):
        memory = registry.redis.info("memory")
    status.up, status.memory = True, memory["used_memory"]
    if limit := memory.get("maxmemory", 0):
        if (policy := memory.get("maxmemory_policy", "noeviction")) != "noeviction":
            status.problems.append(f"Redis may evict models ({policy}): set noeviction")
        if status.memory > 0.9 * limit:
            status.problems.append(f"Redis has used {status.memory / limit:.0%} of maxmemory")

    for name, own in task_registries(registry, registry.deployment()).items():
        task = status.tasks[name] = TaskStatus(own)
        try:
            _check_task(task, own)
        except TextclsError as error:
            task.problems.append(str(error))
    # A full Redis may be refusing their reports.
    if not status.tasks[MAIN].workers and not 0 < limit < status.memory:
        status.problems.append("no worker is running: start `textcls worker`")
    if not monitor_is_live(registry):
        status.problems.append("no monitor is running: start `textcls monitor`")
    for name, task in status.tasks.items():
        status.problems += [about_task(name, problem) for problem in task.problems]


def _check_task(status: TaskStatus, registry: Registry) -> None:
    status.workers, status.deployment = live_workers(registry), registry.deployment()
    if (deployment := status.deployment) is None:
        status.problems.append(NO_MODEL)
        return
    learning = LearningStore(registry)
    status.learning, status.learner_runs = learning.read(), learning.is_running()
    if status.learner_runs and status.learning and status.learning.problem:
        status.problems.append(f"learner: {status.learning.problem}")
    if missing := registry.missing_files(deployment):
        status.problems.append(f"Redis has lost {', '.join(missing)}")
    for worker in status.workers:
        late = worker.at - deployment.revision / 1000 > CATCH_UP_SECONDS
        if worker.problem:
            status.problems.append(f"worker {worker.worker}: {worker.problem}")
        elif late and worker.model != deployment.active:
            status.problems.append(f"worker {worker.worker} has not loaded {deployment.active} yet")

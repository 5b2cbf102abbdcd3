"""The requests of the page of figures. They need no login, and change nothing."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from textcls.errors import InputError
from textcls.inputs.messages import DocumentDecoder
from workers.console.lookout import RedisLookout, TopicLookout
from workers.console.opinions import active_model, opinion
from workers.console.state import View, describe
from workers.messages.tasks import MAIN
from workers.monitor.quality import SAMPLES
from workers.monitor.service import Monitor
from workers.runtime.http import json_body, json_response
from workers.runtime.settings import KafkaSettings
from workers.store.reloader import Reloader
from workers.store.windows import WINDOWS

_ROLLBACK_SHOWN_SECONDS = 86_400


class Figures:
    """A request waits for no server, so the page can say that one hangs."""

    def __init__(self, kafka: KafkaSettings, monitor: Monitor, *, has_desk: bool) -> None:
        self._monitor, self._has_desk = monitor, has_desk
        self._topics, self._redis = TopicLookout(kafka, monitor), RedisLookout(monitor)

    @contextmanager
    def running(self) -> Iterator[None]:
        with self._topics, self._redis:
            yield

    def state(self, request: Request) -> Response:
        query, monitor = request.query_params, self._monitor
        window, sample = query.get("window") or "5m", query.get("sample") or "all"
        if window not in WINDOWS or sample not in SAMPLES:
            choices = f"The window is one of {', '.join(WINDOWS)}; the sample is all or audit."
            raise HTTPException(400, choices)
        self._topics.want()
        self._redis.want()
        # A page may still ask for a task that was removed.
        tasks = monitor.tasks.current
        task = name if (name := query.get("task", MAIN)) in tasks else MAIN
        observer = tasks[task].observer
        snapshot, taken_at = observer.latest or (None, None)
        lags = monitor.lag.lags.get(monitor.names.worker_group)
        about = {
            "namespace": monitor.names.namespace,
            "desk": self._has_desk,
            "kafka_up": monitor.lag.problem is None,
            "redis_up": monitor.observer.snapshot is not None,
            "age": taken_at and time.monotonic() - taken_at,
            "stale_because": observer.problem,
            "problems": [each for each in self._problems() if each != observer.problem],
            "warnings": self._redis.warnings,
            "rollbacks": list(self._rollbacks()),
            "learner": self._redis.learners.get(task),
            "task": task,
            "tasks": list(tasks),
            "lag": sum(lag.waiting for lag in lags.values()) if lags else None,
        }
        view = View(window, sample, query.get("model"), query.get("find", ""))
        return json_response(about | describe(snapshot, view))

    async def explain(self, request: Request) -> Response:
        task = self._monitor.tasks.current.get(request.query_params.get("task") or MAIN)
        if task is None:
            raise HTTPException(404, "There is no such task.")
        body = await json_body(request)
        return json_response(await run_in_threadpool(_explain, task.reloader, body))

    def _problems(self) -> list[str]:
        monitor = self._monitor
        found = self._topics.problems
        if not (health := monitor.health()).ready and (monitor.lag.problem or not found):
            found = [health.state, *found]
        # The observer's word on an outage is the fresher one.
        return list(
            dict.fromkeys(found + ([] if monitor.observer.problem else self._redis.problems))
        )

    def _rollbacks(self) -> Iterator[dict[str, Any]]:
        """Yield each task's last rollback, if it is recent."""
        since = time.time() - _ROLLBACK_SHOWN_SECONDS
        for name, task in self._monitor.tasks.current.items():
            decisions = task.observer.latest[0].decisions if task.observer.latest else []
            last = next((each for each in decisions if each.action == "rolled back"), None)
            if last and last.time > since:
                yield {"task": name, "decision": last}


def _explain(reloader: Reloader, body: bytes) -> dict[str, Any]:
    served = active_model(reloader)
    try:
        return opinion(served, DocumentDecoder().decode(body))
    except InputError as error:
        raise HTTPException(400, str(error)) from None

"""One worker process, with its background threads."""

import logging
import threading

from prometheus_client import CollectorRegistry, ProcessCollector

from textcls.errors import TextclsError
from workers.runtime.logs import configure_logging
from workers.scoring.task import WorkerTask
from workers.store.registry import open_registry
from workers.store.tasks import PerTask
from workers.worker.loop import Worker
from workers.worker.settings import WorkerSettings
from workers.worker.supervisor import Expose

log = logging.getLogger(__name__)


def run_worker(settings: WorkerSettings, stop: threading.Event, expose: Expose) -> None:
    configure_logging(settings.logs)
    tasks = PerTask(open_registry(settings.registry, settings.names.namespace), WorkerTask)
    reporter = tasks.main.reporter
    worker = Worker(settings, tasks, stop)
    reporter.worker_problem = lambda: None if (now := worker.health()).ready else now.state
    registry = CollectorRegistry()
    registry.register(worker.metrics)
    ProcessCollector(registry=registry)
    with expose(registry, worker.health), tasks:
        try:
            worker.run()
        except TextclsError:
            raise
        except Exception as error:
            # Not a dead letter: the fault is ours. A traceback could quote the document.
            log.exception("internal error")
            raise TextclsError(
                f"internal error ({type(error).__name__}); the batch was not committed"
            ) from None
    log.info("stopped")

"""`textcls worker`"""

from functools import partial
from typing import Annotated

import typer

from workers.runtime.endpoints import WORKER_PORT, EndpointSettings, serve_endpoints
from workers.runtime.logs import configure_logging
from workers.runtime.signals import stop_on_signals
from workers.worker.service import run_worker
from workers.worker.settings import WorkerSettings
from workers.worker.supervisor import supervise


def worker(
    settings: WorkerSettings,
    endpoints: EndpointSettings,
    processes: Annotated[
        int,
        typer.Option(
            min=1, envvar="TEXTCLS_PROCESSES", help="Worker processes; one for each core."
        ),
    ] = 1,
) -> None:
    """Label the documents topic with the published model, until SIGTERM or Ctrl-C."""
    stop = stop_on_signals()
    expose = partial(serve_endpoints, endpoints, WORKER_PORT)
    if processes == 1:
        run_worker(settings, stop, expose)
    else:
        configure_logging(settings.logs)
        supervise(partial(run_worker, settings), processes, stop, expose)

"""`textcls serve`"""

from pathlib import Path
from typing import Annotated

import typer

from workers.runtime.logs import configure_logging
from workers.runtime.signals import stop_on_signals
from workers.serve.service import Server
from workers.serve.settings import ServeSettings


def serve(
    settings: ServeSettings,
    model: Annotated[
        Path | None,
        typer.Argument(metavar="[MODEL]", help="A model file. Default: the published models."),
    ] = None,
) -> None:
    """Label the documents that are posted to /classify, until SIGTERM or Ctrl-C."""
    stop = stop_on_signals()
    configure_logging(settings.logs)
    Server(settings, model, stop).run()

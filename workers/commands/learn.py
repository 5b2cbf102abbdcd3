"""`textcls learn`"""

from pathlib import Path
from typing import Annotated

import typer

from textcls.errors import ConfigError
from textcls.inputs.labelled import read_training
from textcls.inputs.options import ReadOptions
from workers.learner.lessons import FirstFile
from workers.learner.service import Learner
from workers.learner.settings import LearnerSettings
from workers.messages.tasks import MAIN
from workers.runtime.logs import LogSettings, configure_logging
from workers.runtime.signals import stop_on_signals


def learn(
    data: Annotated[
        list[Path],
        typer.Option(
            metavar="FILE",
            envvar="TEXTCLS_DATA",
            help="The labelled documents that the first model was trained on. Repeatable.",
        ),
    ],
    settings: LearnerSettings,
    options: ReadOptions,
    logs: LogSettings,
    task: Annotated[str, typer.Option(help="The task. Each has a learner of its own.")] = MAIN,
) -> None:
    """Keep editors' verdicts, train on them, and promote a model that proves better."""
    stop = stop_on_signals()
    configure_logging(logs)
    if (vectors := settings.learning.vectors) and not vectors.is_file():
        raise ConfigError(f"--vectors {vectors} is not a file")
    Learner(settings, task, FirstFile(*read_training(data, options)), stop).run()

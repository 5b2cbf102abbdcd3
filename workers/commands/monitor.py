"""`textcls monitor`"""

from contextlib import nullcontext

from workers.console.app import ConsoleSettings, serve_console
from workers.monitor.service import Monitor, MonitorSettings
from workers.runtime.logs import LogSettings, configure_logging
from workers.runtime.signals import stop_on_signals


def monitor(settings: MonitorSettings, console: ConsoleSettings, logs: LogSettings) -> None:
    """Join feedback to labels, export quality and lag, guard rollouts, and serve the console."""
    stop = stop_on_signals()
    configure_logging(logs)
    service = Monitor(settings)
    with serve_console(console, settings.kafka, service) if console.console else nullcontext():
        service.run(stop)

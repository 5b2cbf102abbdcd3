"""`textcls monitor`"""

from workers.console.app import Console, ConsoleSettings, serve_console
from workers.monitor.service import Monitor, MonitorSettings
from workers.runtime.logs import LogSettings, configure_logging
from workers.runtime.signals import stop_on_signals


def monitor(settings: MonitorSettings, console: ConsoleSettings, logs: LogSettings) -> None:
    """Join feedback to labels, export quality and lag, guard rollouts, and serve the console."""
    stop = stop_on_signals()
    configure_logging(logs)
    service = Monitor(settings)
    page = Console(console, settings.names, service.reloader, service.observer, service.lag)
    with serve_console(page):
        service.run(stop)

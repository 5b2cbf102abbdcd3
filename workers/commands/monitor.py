"""`textcls monitor`"""

from workers.logs import LogSettings, configure_logging
from workers.monitor.service import Monitor, MonitorSettings
from workers.signals import stop_on_signals


def monitor(settings: MonitorSettings, logs: LogSettings) -> None:
    """Join feedback to labels, export quality and lag, guard rollouts, and serve the console."""
    stop = stop_on_signals()
    configure_logging(logs)
    Monitor(settings).run(stop)

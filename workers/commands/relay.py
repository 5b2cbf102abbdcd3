"""`textcls relay`"""

from workers.relay.service import Relay, RelaySettings
from workers.runtime.logs import LogSettings, configure_logging
from workers.runtime.signals import stop_on_signals


def relay(settings: RelaySettings, logs: LogSettings) -> None:
    """Write each label, and each editor's correction, to the topic of final labels."""
    stop = stop_on_signals()
    configure_logging(logs)
    Relay(settings).run(stop)

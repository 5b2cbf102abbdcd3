"""Logs on standard error: `log.info("model loaded", extra={"model": version})`."""

import json
import logging
import sys
import traceback
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal

from textcls.terminal.settings import setting

_STANDARD = {*vars(logging.makeLogRecord({})), "message", "asctime"}


@dataclass(frozen=True)
class LogSettings:
    log_level: Literal["debug", "info", "warning", "error"] = setting("info", "The least to log.")
    log_format: Literal["json", "text"] = setting("json", "One JSON object a line, or plain text.")


def configure_logging(settings: LogSettings) -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_Formatter(as_json=settings.log_format == "json"))
    if settings.log_level != "debug":
        # The Kafka clients log each retry as an error. What matters is raised, and logged once.
        handler.addFilter(lambda record: not record.name.startswith("kafka."))
    # Libraries stay at warnings whatever the level: kafka-python's debug lines hold whole messages.
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    for package in ("workers", "textcls"):
        logging.getLogger(package).setLevel(settings.log_level.upper())


class _Formatter(logging.Formatter):
    def __init__(self, *, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        level, message = record.levelname.lower(), record.getMessage()
        details = {name: value for name, value in vars(record).items() if name not in _STANDARD}
        if record.exc_info and record.exc_info[0]:
            # An unforeseen exception's message can quote a document, so only its place is logged.
            frames = traceback.extract_tb(record.exc_info[2])
            details["exception"] = record.exc_info[0].__name__
            details["stack"] = [f"{f.filename}:{f.lineno} {f.name}" for f in frames]
        if self._as_json:
            head = {"time": time, "level": level, "logger": record.name, "message": message}
            return _json({**head, "pid": record.process, **details})
        pairs = (f"{name}={_json(value)}" for name, value in details.items())
        return " ".join([time, level, _json(message)[1:-1], *pairs])


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)

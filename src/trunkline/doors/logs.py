"""A server's log: lines for a terminal, and JSON for anything else."""

import logging
import os
import sys
from datetime import UTC, datetime
from json import dumps  # unlike orjson, it takes any string

from trunkline.core.errors import ConfigError
from trunkline.core.tracing import current_ids

FORMAT_VARIABLE = "TRUNKLINE_LOG_FORMAT"


class _TextFormatter(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        ids = "".join(f" {name}={value}" for name, value in current_ids().items() if name != "span_id")
        return f"{self.formatTime(record)} {record.levelname} {record.name}: {record.message}{ids}"


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname,
            "logger": record.name,
            "message": record.getMessage(),
            "pid": record.process,
        }
        if record.exc_info:
            entry["exception"] = self.formatException(record.exc_info)
        return dumps(entry | current_ids())


def start_logging(quiet: bool = False) -> None:
    formats = {"text": _TextFormatter, "json": _JsonFormatter}
    default = "text" if sys.stderr.isatty() else "json"
    chosen = os.environ.get(FORMAT_VARIABLE, "").strip().lower() or default
    if chosen not in formats:
        raise ConfigError(f"{FORMAT_VARIABLE} is {chosen!r}. Use text or json.")
    handler = logging.StreamHandler()
    handler.setFormatter(formats[chosen]())
    logging.basicConfig(handlers=[handler])
    logging.getLogger("trunkline").setLevel(logging.WARNING if quiet else logging.INFO)

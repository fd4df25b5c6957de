"""Each line of the log on stderr is a JSON object. It holds ids and counts, but no values."""

import json
import logging
import traceback
from datetime import UTC, datetime

from fcd.errors import FcdError

_STANDARD = {*vars(logging.makeLogRecord({})), "message", "color_message"}


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "event": record.getMessage(),
            **{name: value for name, value in vars(record).items() if name not in _STANDARD},
        }
        if record.exc_info and logging.getLogger("fcd").isEnabledFor(logging.DEBUG):
            line["exception"] = self.formatException(record.exc_info)
        elif record.exc_info and record.exc_info[1]:
            line["exception"] = _trace_without_values(record.exc_info[1])
        return json.dumps(line, default=str)


def _trace_without_values(error: BaseException) -> str:
    """Give only the frames and kinds of an error and its causes: their words may quote data."""
    chain: list[BaseException] = []
    cause: BaseException | None = error
    while cause is not None and cause not in chain:
        chain.append(cause)
        cause = cause.__cause__ or cause.__context__
    lines = []
    for each in reversed(chain):
        words = f": {each}" if isinstance(each, FcdError | OSError) else ""
        lines += [*traceback.format_tb(each.__traceback__), f"{type(each).__name__}{words}\n"]
    return "".join(lines).rstrip()


def log_as_json(level: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonFormatter())
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(capture=True)
    logging.getLogger("fcd").setLevel(level.upper())

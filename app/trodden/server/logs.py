"""Logs on standard error: a JSON object to a line, or plain text at a terminal."""

import logging
import re
import sys

import orjson

from trodden.domain.times import iso

# Nothing logs a secret on purpose. This catches one inside a library's error text.
_SECRETS = re.compile(r"(?<=://)[^/\s]*@|trd_[\w-]{20,}|(?<=password=)[^\s&]+|(?<=Bearer )\S+")
_STANDARD = {*vars(logging.makeLogRecord({})), "message", "color_message"}


def without_secrets(text: str) -> str:
    cleaned = _SECRETS.sub(lambda found: "***@" if found[0].endswith("@") else "***", text)
    # A lone surrogate cannot be written, and the line would be lost.
    return cleaned.encode(errors="replace").decode()


class JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line: dict[str, object] = {
            "time": iso(record.created),
            "level": record.levelname.lower(),
            "logger": record.name,
            "pid": record.process,
            "message": without_secrets(record.getMessage()),
        }
        for key in vars(record).keys() - _STANDARD:
            value = getattr(record, key)
            line[key] = value if isinstance(value, int | float | None) else without_secrets(str(value))
        if record.exc_info:
            line["exception"] = without_secrets(self.formatException(record.exc_info))
        return orjson.dumps(line).decode()


class PlainLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return without_secrets(super().format(record))


def start_logging() -> None:
    handler = logging.StreamHandler()
    plain = PlainLines("%(asctime)s %(levelname)s %(message)s", "%H:%M:%S")
    handler.setFormatter(plain if sys.stderr.isatty() else JsonLines())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    logging.getLogger("trodden").setLevel(logging.INFO)

"""Logs on standard error: a JSON object to a line, or plain text at a terminal."""

import logging
import re
import sys

import orjson

from trodden.kit.times import iso

# Nothing logs a secret on purpose. This catches one inside a library's error text.
_SECRETS = re.compile(r"(?<=://)[^/\s]*@|trd_[\w-]{20,}|(?<=password=)[^\s&]+|(?<=Bearer )\S+")
_STANDARD = {*vars(logging.makeLogRecord({})), "message", "color_message"}


def without_secrets(text: str) -> str:
    return _SECRETS.sub(lambda found: "***@" if found[0].endswith("@") else "***", text)


class JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": iso(record.created),
            "level": record.levelname.lower(),
            "logger": record.name,
            "pid": record.process,
            "message": without_secrets(record.getMessage()).encode(errors="replace").decode(),
        }
        line |= {key: value for key, value in vars(record).items() if key not in _STANDARD}
        if record.exc_info:
            line["exception"] = without_secrets(self.formatException(record.exc_info))
        return orjson.dumps(line, default=str).decode()


class PlainLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return without_secrets(super().format(record))


def start_logging() -> None:
    handler = logging.StreamHandler()
    plain = PlainLines("%(asctime)s %(levelname)s %(message)s", "%H:%M:%S")
    handler.setFormatter(plain if sys.stderr.isatty() else JsonLines())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("trodden").setLevel(logging.INFO)

"""Errors of one line, from logs, shells and command-line tools."""

import re

from trodden.domain.distil.findings import ErrorFormat, Fault, Finding, Output, Rank

NOISE = re.compile(r"(?i).{0,80}?(?:\b(?:warn|debug|info|notice|trace)\b|warning\b|\bnote:|\bhint:|deprecat)")
# What a wrapper says after the tool that it ran has failed.
EPILOGUE = re.compile(
    r"(?i)g?make(?:\[\d++\])?: \*\*\* \[|collect2: |ninja: build stopped|exit status \d|fail\b(?!:)"
    r"|npm (?:err!|error) (?:a complete|code )|node\.js v\d"
    r"|error: (?:could not compile|aborting due to|test failed, to rerun)"
    r"|.{0,80}?(?:(?:failed|exited|completed) with (?:exit )?(?:code|status)|job failed: exit|build fail)"
)
_LOGGED = re.compile(r".{0,80}?(?:\b(ERROR|ERR!?|SEVERE)|\b(FATAL|CRITICAL|PANIC))(?!\w)[\]:| -]*+(.*)")
_STATED = re.compile(
    r"(?i)(?:[\w./+-]{1,60}+: )?(?:fatal|error|fatal error)\b[: ]|curl: \(\d|npm (?:err!|error) "
    r"|g?make: \*\*\* |.*?(?:: (?:command )?not found$|no such file or directory|permission denied"
    r"|segmentation fault|\bkilled$|out of memory|no space left|core dumped|assertion .{0,200}failed)"
)
_MENTIONED = re.compile(
    r"(?i).*?(?<!\b0 )(?<!\bno )\b(?:errors?|exception|fail(?:ed|ure)?|cannot|could not|unable|denied|refused"
    r"|timed out|timeout|invalid|not found)\b"
)


def _read(output: Output, at: int, _: re.Match[str]) -> Finding | None:
    line = output[at]
    logged, noise = _LOGGED.match(line), NOISE.match(line)
    message = line
    if EPILOGUE.match(line):
        rank = Rank.EPILOGUE
    elif logged and not (noise and noise.end() < logged.start(3)):
        rank, message = Rank.LOGGED if logged[1] else Rank.STATED, logged[3] or line
    elif (stated := _STATED.match(line)) and not (noise and noise.end() <= stated.end()):
        rank = Rank.STATED
    elif not noise and _MENTIONED.match(line):
        rank = Rank.MENTIONED
    else:
        return None
    return Finding(rank, Fault(None, message, line), at + 1)


FORMATS = [ErrorFormat(re.compile(""), _read)]

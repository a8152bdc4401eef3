"""The words in which workflow engines and experiment trackers say how a run or a step ended."""

import re
from collections.abc import Sequence
from typing import Literal, get_args

from trodden.imports.cells import read_flag
from trodden.imports.rows import Unreadable

Status = Literal["success", "failure", "cancelled", "skipped", "unfinished"]

MEND = "with --status WORD=success, failure, cancelled, skipped or unfinished"
# "terminated" is missing on purpose: Ray means success by it, and Temporal a cancel.
_WORDS: dict[Status, str] = {
    "success": "complete completed finished done cached",
    "failure": "errored crashed faulted timeout timed_out deadline_exceeded startup_failure out_of_memory",
    "cancelled": "cancelled canceled killed aborted stopped interrupted pruned revoked preempted",
    "skipped": "skipped omitted removed upstream_failed not_run not_built",
    "unfinished": "running queued pending scheduled submitted created starting started not_started "
    "in_progress waiting deferred paused suspended retry retrying restarting up_for_retry "
    "up_for_reschedule awaiting_retry cancelling canceling",
}
# As an enum prints: TrialState.COMPLETE, WORKFLOW_EXECUTION_STATUS_FAILED.
_ENUM = re.compile(r"^\w*(?:state|status)(?:type)?[._](?=[a-z])")


def _plain(word: str) -> str:
    return re.sub(r"(?<=\w)[-_ ]+(?=\w)", "", _ENUM.sub("", word.strip().casefold()))


class Statuses:
    def __init__(self, given: Sequence[str]) -> None:
        """Each of `given` is WORD=MEANING."""
        self._usual = {_plain(word): status for status, words in _WORDS.items() for word in words.split()}
        self._given: dict[str, Status] = {}
        for pair in given:
            word, _, meaning = pair.rpartition("=")
            status = next((each for each in get_args(Status) if each == meaning.strip().lower()), None)
            if not (word.strip() and status):
                raise Unreadable(f"--status {pair!r} is not understood. Say what a word means {MEND}.")
            self._given[_plain(word)] = status

    def given(self, text: str) -> Status | None:
        return self._given.get(_plain(text))

    def find(self, text: str) -> Status | None:
        word = _plain(text)
        if status := self._given.get(word) or self._usual.get(word):
            return status
        try:
            return "success" if read_flag(word) else "failure"
        except ValueError:
            return None

    def read(self, text: str) -> Status:
        if (status := self.find(text)) is None:
            raise ValueError(f"is neither yes nor no, nor a known status. Say what it means {MEND}")
        return status

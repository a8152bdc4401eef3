"""Talking to the person at the terminal."""

from collections.abc import Sequence


class Failure(Exception):
    """Ends the command with this status, and says why on standard error."""

    def __init__(self, message: str, exit_status: int = 1) -> None:
        super().__init__(message)
        self.exit_status = exit_status


def path_text(path: Sequence[str]) -> str:
    return " > ".join(path) or "(no tools)"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"

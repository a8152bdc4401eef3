"""Talking to the person at the terminal."""

import sys
from collections.abc import Sequence

import typer


class Failure(typer.Exit):
    """Says why on standard error, and ends the command with status 1."""

    def __init__(self, message: str) -> None:
        super().__init__(1)
        self.message = message
        print(f"trodden: {message}", file=sys.stderr)


def path_text(path: Sequence[str]) -> str:
    return " > ".join(path) or "(no tools)"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"

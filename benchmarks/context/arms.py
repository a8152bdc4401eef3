"""Three ways to keep a context. Each is given the same turns, and its text is measured in the same way."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from benchmarks.context.scenarios import INVARIANTS, Scenario, Turn
from tests.support.api import Api, ok
from trodden.runs.metrics import BYTES_PER_TOKEN, count_tokens, measure

BUDGET = 8000


class Piece(NamedTuple):
    # "reasoning", "tool" or "other".
    kind: str
    text: str


def _fixed(scenario: Scenario) -> str:
    return "\n".join([f"Goal: {scenario.goal}", *(f"Rule: {rule}" for rule in INVARIANTS)])


def append_everything(scenario: Scenario) -> Iterator[list[Piece]]:
    """After each turn, what follows the goal and the invariants."""
    history: list[Piece] = []
    for turn in scenario.turns:
        history += [Piece("reasoning", turn.thought), Piece("tool", turn.stderr + turn.stdout)]
        history += [Piece("reasoning", turn.milestone)] if turn.milestone else []
        yield list(history)


def cut_on_overflow(scenario: Scenario) -> Iterator[list[Piece]]:
    """Cut as a careful harness would: the goal, the invariants and the thoughts stay, and old output goes."""
    for history in append_everything(scenario):
        thoughts = sum(len(piece.text) + 1 for piece in history if piece.kind == "reasoning")
        room, kept = BUDGET * BYTES_PER_TOKEN - len(_fixed(scenario)) - thoughts, []
        for piece in reversed(history):
            if piece.kind == "reasoning":
                kept.append(piece)
            elif room > 1:
                kept.append(Piece("tool", piece.text[1 - room :]))
                room -= len(kept[-1].text) + 1
        yield kept[::-1]


def tiered(scenario: Scenario, api: Api, answers: list[dict]) -> Iterator[list[Piece]]:
    """Through the service's own routes. Its answer to each step is added to `answers`."""
    api.put_task(scenario.name, paths=scenario.paths)
    start = {"task": scenario.name, "goal": scenario.goal, "invariants": INVARIANTS}
    url = f"/v1/runs/{ok(api.http.post('/v1/runs', json=start))['id']}"
    for turn in scenario.turns:
        body = {field: getattr(turn, field) for field in ("step", "thought", "exit_code", "stdout", "stderr")}
        answers.append(ok(api.http.post(f"{url}/steps", json=body)))
        if turn.milestone:
            ok(api.http.post(f"{url}/milestones", json={"summary": turn.milestone}))
        text = api.get(f"{url}/context", tokens=BUDGET)["text"]
        yield [_piece(line, scenario) for line in text.removeprefix(_fixed(scenario)).splitlines()[1:]]


def _piece(line: str, scenario: Scenario) -> Piece:
    """Told from the text, and not from the service's own metrics."""
    own_words = {words for turn in scenario.turns for words in (turn.thought, turn.milestone)}
    if line.partition(": ")[2] in own_words:
        return Piece("reasoning", line)
    return Piece("tool" if line.startswith(("OK ", "Failed ", "> ")) else "other", line)


def measures(scenario: Scenario, contexts: Iterator[list[Piece]]) -> list[dict[str, float]]:
    """One for each turn."""
    rows, raw = [], 0
    for turn, pieces in zip(scenario.turns, contexts, strict=True):
        raw += count_tokens(turn.stdout, turn.stderr)
        text = "\n".join([_fixed(scenario), *(piece.text for piece in pieces)])
        thoughts = [_LABEL.sub("", piece.text) for piece in pieces if piece.kind == "reasoning"]
        tools = [piece.text for piece in pieces if piece.kind == "tool"]
        row = measure(text, [scenario.goal, *INVARIANTS], thoughts, tools, raw, ())
        rows.append(row | {"compaction_loss": _loss(turn, text)})
    return rows


_LABEL = re.compile(r"^(?:Thought|Failed idea|Milestone): ")


def _loss(turn: Turn, text: str) -> float:
    if not turn.landmarks:
        return 0.0
    file, line, *symbols = turn.landmarks
    found = [file in text, bool(re.search(rf'{file}(?:", line |:){line}\b', text))]
    found += [symbol in text for symbol in symbols]
    return found.count(False) / len(found)

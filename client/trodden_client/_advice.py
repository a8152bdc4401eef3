"""Advice in the middle of a run that follows no path. Its absence is an answer too, and never an error."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self, TypedDict

from trodden_client import _cleaning as cleaning
from trodden_client._attempt import Step
from trodden_client._cleaning import Path, Scalar
from trodden_client._core import Core
from trodden_client._errors import Refused, TroddenError
from trodden_client._request import Json

HISTORY = 10_000
# With an interval this wide, the task's runs say nothing yet.
UNINFORMED = 0.9

Steps = Iterable[str | Step | Mapping[str, Any]]


class AdviceTerms(TypedDict, total=False):
    tools: Iterable[str] | None
    context: Mapping[str, object] | None
    text: str | None
    embedding: Iterable[float] | None
    user: object


class Option(NamedTuple):
    # None is to finish now.
    step: str | None
    probability: float
    # How often successful runs took it from such a state, and the run's chance if it is taken.
    usual: float
    success: float


@dataclass(frozen=True, kw_only=True)
class Advice:
    why: str
    # The tool to call. None where the advice is to finish or give up, or there is no advice.
    step: str | None = None
    finish: bool = False
    give_up: bool = False
    # The chance that a run like this one ends well. None where there is no advice.
    success: float | None = None
    # A line for the agent's prompt. Empty where there is nothing worth telling it.
    prompt: str = ""
    options: tuple[Option, ...] = ()
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class AdviceRequest:
    """What stays the same throughout a run."""

    task: str
    tools: Path | None
    context: dict[str, Scalar]
    text: str | None
    embedding: tuple[float, ...] | None
    user: str | None

    @classmethod
    def of(cls, core: Core, task: str, terms: AdviceTerms) -> Self:
        if unknown := sorted(terms.keys() - AdviceTerms.__optional_keys__):
            known = ", ".join(AdviceTerms.__annotations__)
            raise TypeError(f"unexpected keyword argument {unknown[0]!r}; advice is asked for with {known}")
        tools = terms.get("tools")
        return cls(
            cleaning.nfc(task),
            None if tools is None else cleaning.names(tools, "tools"),
            cleaning.context(terms.get("context"), core.warnings),
            cleaning.request_text(terms.get("text"), core.warnings),
            cleaning.embedding(terms.get("embedding"), core.warnings),
            cleaning.user(terms.get("user")),
        )

    def ask(self, core: Core, steps: list[Step]) -> Advice:
        so_far = [
            {"name": step.name, "success": step.success, "error": step.error} for step in steps[-HISTORY:]
        ]
        body = {name: value for name, value in vars(self).items() if value is not None}
        try:
            return _advice_of(core.connection.ask("POST", "/v1/next", body | {"steps": so_far}, self.task))
        except TroddenError as error:
            if isinstance(error, Refused) and error.type == "unknown-task":
                return Advice(why="The task is new.")
            cause = str(error)
        except (KeyError, TypeError):
            cause = "The answer is not Trodden's. Check the url."
        core.warnings.warn("The agent goes on without advice from /v1/next. %s", cause)
        return Advice(why=cause)


def _advice_of(answer: Json) -> Advice:
    step, give_up, chance, why = (answer[name] for name in ("step", "give_up", "success", "why"))
    move = "give up" if give_up else "finish now" if step is None else f"call {step!r} next"
    is_informed = chance["high"] - chance["low"] < UNINFORMED
    return Advice(
        why=why,
        step=None if give_up else step,
        finish=step is None and not give_up,
        give_up=give_up,
        success=chance["mean"],
        prompt=f"Advice from earlier runs of this task: {move}. {why}" if is_informed else "",
        options=tuple(
            Option(each["step"], each["probability"], each["usual"], each["success"]["mean"])
            for each in answer["options"]
        ),
        warnings=tuple(answer["warnings"]),
    )


def step_name(given: object) -> str:
    """A model may call a tool by any name at all."""
    return cleaning.nfc(cleaning.user(given) or "unnamed")


def read_steps(given: Steps) -> list[Step]:
    if isinstance(given, str | Mapping):
        raise TypeError(f"steps should be a list, such as ['search', {{'name': 'edit'}}], not {given!r}")
    return list(map(_read_step, given))


def _read_step(given: str | Step | Mapping[str, Any]) -> Step:
    given = given.as_sent() if isinstance(given, Step) else given
    fields: Mapping[str, Any] = {"name": given} if isinstance(given, str) else given
    if not {"name"} <= fields.keys() <= set(Step.__match_args__):
        raise TypeError(f"a step has `name`, and may have {Step.__match_args__[1:]}, not {list(fields)}")
    success, error = fields.get("success"), fields.get("error")
    step = Step(step_name(fields["name"]), True, fields.get("latency_ms"), fields.get("cost"))
    if error if success is None else not success:
        step.fail(error or "")
    return step

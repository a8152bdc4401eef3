"""A request for a path, and its answer."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self, TypedDict

from trodden_client import _cleaning as cleaning
from trodden_client._cleaning import Path, Scalar
from trodden_client._tried import FailedAttempt, Tried, as_sent, failed_steps, read_tried
from trodden_client._warnings import Warnings

Json = dict[str, Any]


class AskTerms(TypedDict, total=False):
    candidates: Iterable[Sequence[str]] | None
    default: Sequence[str] | None
    context: Mapping[str, object] | None
    text: str | None
    embedding: Iterable[float] | None
    user: object
    learner: str | None
    avoid: Iterable[str]
    job: object


class AttemptTerms(AskTerms, total=False):
    """For a caller who makes a job's attempts one by one."""

    tried: Tried | None
    attempts: int | None


@dataclass(frozen=True)
class PathRequest:
    task: str
    candidates: tuple[Path, ...] | None
    default: Path | None
    context: dict[str, Scalar]
    user: str | None
    learner: str | None
    done: Path
    avoid: Path
    tried: tuple[FailedAttempt, ...]
    attempts: int | None
    job: str | None
    text: str | None = None
    embedding: tuple[float, ...] | None = None

    @classmethod
    def of(cls, task: str, done: Sequence[str], terms: AttemptTerms, warnings: Warnings) -> Self:
        if unknown := sorted(terms.keys() - AttemptTerms.__optional_keys__):
            known = ", ".join(AttemptTerms.__annotations__)
            raise TypeError(f"unexpected keyword argument {unknown[0]!r}; a path is asked for with {known}")
        candidates, default = terms.get("candidates"), terms.get("default")
        return cls(
            cleaning.nfc(task),
            None if candidates is None else tuple(cleaning.names(c, "each candidate") for c in candidates),
            None if default is None else cleaning.names(default, "default"),
            cleaning.context(terms.get("context"), warnings),
            cleaning.user(terms.get("user")),
            terms.get("learner"),
            cleaning.names(done, "done"),
            cleaning.names(terms.get("avoid", ()), "avoid"),
            read_tried(terms.get("tried")),
            terms.get("attempts"),
            cleaning.job(terms.get("job")),
            cleaning.request_text(terms.get("text"), warnings),
            cleaning.embedding(terms.get("embedding"), warnings),
        )

    def body(self) -> Json:
        tried, attempts, avoid = self.tried, self.attempts, self.avoid
        if attempts is not None and attempts > cleaning.ATTEMPTS:
            # The server plans so many at most. It is told of the latest, and the earlier ones are banned.
            earlier = max(len(tried) + 1 - cleaning.ATTEMPTS, 0) if len(tried) < attempts else 0
            avoid += failed_steps(tried[:earlier])
            tried, attempts = tried[earlier:], cleaning.ATTEMPTS
        body = vars(self) | {"avoid": avoid, "tried": as_sent(tried) or None, "attempts": attempts}
        return {name: value for name, value in body.items() if name != "default" and value is not None}

    def for_older_server(self) -> Self:
        """The nearest that a server which knows no jobs and no text can take: what failed is banned."""
        avoid = (*self.avoid, *failed_steps(self.tried))
        untried = tuple(path for path in self.candidates or () if not self.repeats(path))
        narrowed = replace(self, avoid=avoid, candidates=untried or self.candidates)
        return replace(narrowed, tried=(), attempts=None, job=None, text=None, embedding=None)

    def repeats(self, path: Path) -> bool:
        return any(attempt.is_repeated_by(path) for attempt in self.tried)

    def judge(self, suggestion: "Suggestion") -> "Suggestion":
        """For one that was made without regard to the job. With no server to ask, nothing is retried."""
        if self.tried and self.attempts is not None and len(self.tried) >= self.attempts:
            return replace(suggestion, give_up=True, why=f"Give up: `attempts` is {self.attempts}.")
        if self.repeats(suggestion.path):
            why = f"Give up: no untried path is known. {suggestion.why}"
            return replace(suggestion, give_up=True, why=why)
        return suggestion

    def allows(self, path: Path) -> bool:
        done = len(self.done)
        fits = path[:done] == self.done and set(self.avoid).isdisjoint(path[done:])
        return fits and (self.candidates is None or path in self.candidates)

    def own_paths(self) -> list[Path]:
        """Those that the caller named, the default first."""
        return [*([] if self.default is None else [self.default]), *(self.candidates or ())]


@dataclass(frozen=True, kw_only=True)
class Suggestion:
    """A path to take. It is whole, so it begins with the `done` steps."""

    task: str
    path: tuple[str, ...]
    why: str
    # "remembered" is a path that the server gave earlier, and "default" one that the caller named.
    source: Literal["server", "remembered", "default"]
    # No attempt is left, or none is worth its cost. `path` is then the least bad.
    give_up: bool = False
    # The rest is known only where the source is the server.
    decision_id: str | None = None
    mode: str | None = None
    probability: float | None = None
    # The estimated chance that the steps still to run will succeed.
    success: float | None = None
    fallbacks: tuple[tuple[str, ...], ...] = ()
    degraded: bool = False
    warnings: tuple[str, ...] = ()
    # The paths that would be tried from here, beginning with `path`, and the chance that one of them works.
    plan: tuple[tuple[str, ...], ...] = ()
    job_success: float | None = None
    # Where Trodden is a shadow of the task's baseline: the path that it would have given.
    would_choose: tuple[str, ...] | None = None
    _job_success_range: tuple[float, float] = field(default=(0.0, 1.0), repr=False)


def suggestion_of(answer: Json) -> Suggestion:
    suggestion = Suggestion(
        task=answer["task"],
        path=tuple(answer["path"]),
        why=answer["why"],
        source="server",
        decision_id=answer["decision_id"],
        mode=answer["mode"],
        probability=answer["probability"],
        success=answer["success"]["mean"],
        fallbacks=tuple(tuple(other["path"]) for other in answer["fallbacks"]),
        degraded=answer["degraded"],
        warnings=tuple(answer["warnings"]),
    )
    if "plan" not in answer:
        return suggestion
    chance = answer["job_success"]
    return replace(
        suggestion,
        give_up=answer["give_up"],
        plan=tuple(map(tuple, answer["plan"])),
        job_success=chance["mean"],
        would_choose=tuple(answer["would_choose"]) if "would_choose" in answer else None,
        _job_success_range=(chance["low"], chance["high"]),
    )

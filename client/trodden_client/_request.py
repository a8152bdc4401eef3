"""A request for a path, and its answer."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self, TypedDict

from trodden_client import _cleaning as cleaning
from trodden_client._cleaning import Path, Scalar
from trodden_client._warnings import Warnings

Json = dict[str, Any]


class AskTerms(TypedDict, total=False):
    candidates: Iterable[Sequence[str]] | None
    default: Sequence[str] | None
    context: Mapping[str, object] | None
    user: object
    learner: str | None
    avoid: Iterable[str]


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

    @classmethod
    def of(cls, task: str, done: Sequence[str], terms: AskTerms, warnings: Warnings) -> Self:
        if unknown := sorted(terms.keys() - AskTerms.__optional_keys__):
            known = ", ".join(AskTerms.__annotations__)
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
        )

    def body(self) -> Json:
        return {field: value for field, value in vars(self).items() if field != "default"}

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
    # The rest is known only where the source is the server.
    decision_id: str | None = None
    mode: str | None = None
    probability: float | None = None
    # The estimated chance that the steps still to run will succeed.
    success: float | None = None
    fallbacks: tuple[tuple[str, ...], ...] = ()
    degraded: bool = False
    warnings: tuple[str, ...] = ()


def suggestion_of(answer: Json) -> Suggestion:
    return Suggestion(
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

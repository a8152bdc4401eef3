"""Whether the runs that are reported are the ones that were recommended."""

from trodden.domain.fields import Json

LATEST, LEAST = 100, 20
FOLLOWED, IGNORED, UNASKED = range(3)


class Adherence:
    def __init__(self) -> None:
        # For the latest first attempts that were reported live, by `seq`.
        self.latest: dict[int, int] = {}

    def count(self, seq: int, outcome: Json, sign: int) -> None:
        if sign < 0:
            self.latest.pop(seq, None)
        elif outcome.keys().isdisjoint(("imported", "tried", "done", "cancelled", "expert")):
            self.latest[seq] = (
                IGNORED if "recommended" in outcome else FOLLOWED if "mode" in outcome else UNASKED
            )
            if len(self.latest) > LATEST:
                del self.latest[min(self.latest)]

    def mostly(self, kind: int) -> str | None:
        """How many are of this kind, in words, if most are."""
        count, among = list(self.latest.values()).count(kind), len(self.latest)
        return f"{count} of the latest {among} reports" if count >= LEAST and 2 * count > among else None

    @property
    def warnings(self) -> list[str]:
        if (many := self.mostly(IGNORED)) is None:
            return []
        return [f"{many} took another path than the one recommended, so the advice goes untested."]

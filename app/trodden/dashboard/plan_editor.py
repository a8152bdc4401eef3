"""What the Plans page holds. It all goes in the address, so that Back, Reload and a copied link work."""

import base64
import zlib
from typing import NamedTuple
from urllib.parse import urlencode

from starlette.datastructures import QueryParams

from trodden.dashboard.formats import as_json
from trodden.dashboard.forms import number_in, text_in
from trodden.domain.errors import invalid
from trodden.domain.fields import Json, Schema
from trodden.domain.validation import parse
from trodden.plans.documents import MAX_BYTES, as_request, decoded, from_json_or_yaml, to_yaml
from trodden.plans.question import PlanQuestion, read_question, with_plan
from trodden.plans.shapes import PlanNode, Unchecked


class Trial(Schema):
    """A plan after some advice. It is analysed while the editor keeps what was typed."""

    plan: Unchecked[PlanNode]
    changes: list[str]


class Editor(NamedTuple):
    plan: str = ""
    second: str = ""
    task: str | None = None
    budget: float | None = None
    trial: Trial | None = None

    def document(self) -> Json:
        """The request that the first box holds, with the trial's plan if there is one."""
        typed = _read(self.plan, "plan")
        return typed if self.trial is None else with_plan(typed, self.trial.plan)

    def question(self) -> PlanQuestion:
        fields = self.document()
        overrides = {name: value for name in ("task", "budget") if (value := getattr(self, name)) is not None}
        if self.second.strip():
            fields = _side_by_side(fields | overrides, _read(self.second, "second") | overrides)
        return read_question(fields | overrides, compares="plans" in fields)

    def trial_of(self, plan: Json, changes: list[Json]) -> str:
        """For a button that makes these further changes."""
        made = [*(self.trial.changes if self.trial else ()), *(change["text"] for change in changes)]
        return packed(as_json({"plan": plan, "changes": made}))

    def address(self) -> str:
        texts = {
            "p": self.plan,
            "s": self.second or None,
            "trial": self.trial and self.trial.model_dump_json(),
        }
        parcels = {name: packed(text) for name, text in texts.items() if isinstance(text, str)}
        query = {"task": self.task, "budget": self.budget, **parcels}
        return f"/plans?{urlencode({name: value for name, value in query.items() if value is not None})}"


def from_address(query: QueryParams) -> Editor:
    plan, second = (decoded(_unpacked(query[box]), "address") if box in query else "" for box in "ps")
    return _editor(query, plan, second)


def from_form(form: QueryParams) -> Editor:
    editor = _editor(form, *typed_in(form))
    if trial := _trial_in(form, "as_plan"):
        return editor._replace(plan=to_yaml(editor._replace(trial=trial).document()))
    if trial := _trial_in(form, "as_second"):
        return editor._replace(second=to_yaml({"plan": trial.plan}))
    return editor


def typed_in(form: QueryParams) -> tuple[str, str]:
    # The analysis sends the text under another name, or the editor would show it in place of a changed one.
    return form.get("plan", form.get("analysed", "")), form.get("second", "")


def _editor(sent: QueryParams, plan: str, second: str) -> Editor:
    return Editor(plan, second, text_in(sent, "task"), number_in(sent, "budget"), _trial_in(sent, "trial"))


def _trial_in(sent: QueryParams, name: str) -> Trial | None:
    return parse(_unpacked(sent[name]), Trial) if name in sent else None


def _read(text: str, box: str) -> Json:
    return as_request(from_json_or_yaml(decoded(text.encode(), box), box), box)


def _side_by_side(first: Json, second: Json) -> Json:
    if "plans" in first or "plans" in second:
        raise invalid("second", "give one plan in each box, or all of them under `plans` in the first.")
    for term in ("task", "budget"):
        if term in first and term in second and first[term] != second[term]:
            raise invalid("second", f"its `{term}` is not the first plan's. Give both the same one.")
    terms = {name: value for name, value in (second | first).items() if name not in ("plan", "expendable")}
    return terms | {"plans": {"First plan": first["plan"], "Second plan": second["plan"]}}


def packed(text: str) -> str:
    return base64.urlsafe_b64encode(zlib.compress(text.encode())).decode()


def _unpacked(parcel: str) -> bytes:
    # A trial is longer than the plan that it was made from.
    most_bytes, reader = 2 * MAX_BYTES, zlib.decompressobj()
    try:
        content = reader.decompress(base64.urlsafe_b64decode(parcel), most_bytes + 1)
    except (ValueError, zlib.error):
        content = b""
    if len(content) > most_bytes:
        raise invalid("address", f"it holds more than the limit of {most_bytes:,} bytes.")
    if not reader.eof:
        raise invalid("address", "it has been cut short or changed. Copy the whole of it.")
    return content

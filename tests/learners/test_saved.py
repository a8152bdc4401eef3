"""Saved state has a declared format, and what does not fit it is refused when it is loaded."""

import numpy as np
import pytest

from tests.learners.teaching import MILLION, A, B, attributes, taught, through_json, varied_runs
from trodden_learners.core.saved import Array, Saved, dump_fields, load_fields
from trodden_learners.core.space import PathSpace, listed
from trodden_learners.features.encoder import Encoder
from trodden_learners.registry import LEARNERS

STATEFUL = [name for name, learner in LEARNERS.items() if learner.stored]


def fields_in(holder, names):
    """Each stored field at any depth, as the dictionary that holds it and its name."""
    for name in names:
        yield holder, name
        if isinstance(holder[name], dict) and "parts" in holder[name]:
            yield from fields_in(holder[name]["parts"], list(holder[name]["parts"]))


@pytest.mark.parametrize("name", STATEFUL)
def test_every_attribute_is_declared(name):
    space = PathSpace.of_stages(MILLION[:2])
    original, loaded = taught(name, space, varied_runs(space, 200)).learner, taught(name, space, []).learner
    loaded.load(through_json(original.dump()))
    assert attributes(loaded) == attributes(original)


@pytest.mark.parametrize("name", STATEFUL)
def test_a_missing_or_mistyped_field_is_refused_and_nothing_is_loaded(name):
    space = listed([A, B])
    state = through_json(taught(name, space, varied_runs(space, 60)).learner.dump())
    learner = taught(name, space, []).learner
    untouched = attributes(learner)
    for holder, field in fields_in(state, ["format", *learner.stored]):
        right = holder.pop(field)
        for wrong in [{}, {field: {"list": [{}]}}, {field: {"items": [[{}, {}]]}}, {field: b"?"}]:
            holder.update(wrong)
            if not wrong and field in Encoder.added | learner.added:
                continue
            with pytest.raises(ValueError, match=f"{field}: .*replay the runs"):
                learner.load(state)
        holder[field] = right
    assert attributes(learner) == untouched


@pytest.mark.parametrize("spoil", [lambda a: a[None], lambda a: a.astype(str), lambda a: a[..., 1:]])
def test_an_array_of_another_type_or_shape_is_refused(spoil):
    space = listed([A, B])
    learner = taught("auto", space, varied_runs(space, 60)).learner
    state = learner.dump()
    for field in state["model"]["parts"]["whole"]["parts"]["belief"]["parts"].values():
        if isinstance(field, dict):
            with pytest.raises(ValueError, match="model: whole: belief: "):
                learner.load(state | {field["array"]: spoil(state[field["array"]])})


def test_the_format_outlives_the_names_of_classes_and_attributes():
    class Before(Saved):
        stored = {"wins": Array(float, "paths")}  # noqa: RUF012

    class After(Saved):
        stored, renamed = Before.stored, {"wins": "successes"}

    before, after, arrays = Before(), After(), {}
    before.wins = np.array([1.0, 2.0])
    load_fields(after, dump_fields(before, arrays), arrays)
    assert after.successes.tolist() == [1, 2]

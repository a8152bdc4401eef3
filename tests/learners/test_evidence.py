"""Evidence can be taken back, saved and loaded."""

import orjson
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.learners.teaching import A, B, C, history, run
from trodden_learners.core.evidence import Evidence
from trodden_learners.core.learner import Question
from trodden_learners.core.run import StepDetail
from trodden_learners.core.space import listed
from trodden_learners.registry import LEARNERS

QUICK = settings(max_examples=60, derandomize=True, deadline=None)
AMOUNT = st.sampled_from([None, 0.0, 0.1, 2.5])


@st.composite
def runs(draw):
    path = tuple(draw(st.lists(st.sampled_from("abc"), max_size=3)))
    done = draw(st.integers(0, len(path)))
    detail = st.builds(StepDetail, AMOUNT, AMOUNT, st.sampled_from([None, "timeout"]))
    made = run(path, draw(st.booleans()), done=done, cost=draw(AMOUNT), seconds=draw(AMOUNT))
    made.verdicts = tuple(None if at < done else draw(st.none() | st.booleans()) for at in range(len(path)))
    made.details = tuple(draw(st.lists(detail, max_size=len(path))))
    made.user, made.expert = draw(st.sampled_from([None, "ada", "bob"])), draw(st.booleans())
    made.reward = draw(st.sampled_from([0.0, 0.3, 1.0]))
    return made


def value_of(evidence, path, done):
    learner = LEARNERS["genetic"](evidence, LEARNERS["genetic"].params_type())
    return learner.answer(Question(listed([path]), path[:done])).values[0]


def gathered(some):
    evidence = Evidence()
    evidence.set_weights(0.5, 0.25)
    for each in some:
        evidence.add(each)
    return evidence


def readings(evidence):
    """All that learners and pages read, as one flat table."""
    table = {
        ("total", name): getattr(evidence.total, name) for name in ("runs", "successes", "reward", "cost")
    }
    for path, tally in evidence.paths.items():
        table[path, "experts"] = tally.experts
        table |= {(path, "took", micros): times for micros, times in tally.latencies.items()}
        for done in range(len(path) + 1):
            table |= {(path, done, at): part for at, part in enumerate(evidence.record(path, done))}
            table[path, done, "value"] = value_of(evidence, path, done)
    for key, tally in (evidence.steps | evidence.transitions).items():
        table |= {
            (key, name): getattr(tally, name) for name in ("runs", "failures", "passed", "stopped", "cost")
        }
        table |= {(key, error): times for error, times in tally.errors.items()}
        table |= {(key, "took", micros): times for micros, times in tally.latencies.items()}
    return table | {(key, at): cell[at] for key, cell in evidence.user_paths.items() for at in (0, 1)}


@QUICK
@given(st.lists(st.tuples(runs(), st.booleans()), max_size=8))
def test_a_run_taken_back_leaves_no_trace(marked):
    evidence = gathered(each for each, _ in marked)
    for each, kept in marked:
        if not kept:
            evidence.add(each, -1)
    assert readings(evidence) == pytest.approx(
        readings(gathered(each for each, kept in marked if kept)), abs=1e-9
    )


def contents(evidence):
    meters = [meter.dump() for meter in evidence.meters.values()]
    return vars(evidence) | {"later": vars(evidence.later), "meters": meters}


@QUICK
@given(st.lists(runs(), max_size=6), runs())
def test_loaded_evidence_is_the_same_and_goes_on_alike(some, another):
    original = gathered(some)
    copy = Evidence.load(orjson.loads(orjson.dumps(original.dump())))
    assert contents(copy) == contents(original)
    copy.add(another)
    original.add(another)
    assert contents(copy) == contents(original)


def test_steps_after_the_failed_one_get_neither_credit_nor_blame():
    steps = gathered([run(tuple("abc"), False, failed_at=1)]).steps
    assert {step: (tally.runs, tally.failures) for step, tally in steps.items()} == {"a": (1, 0), "b": (1, 1)}


def test_an_unknown_cost_is_not_free():
    evidence = gathered(history({A: 1}, 2, cost=0.0) + history({B: 1}, 2, cost=1.0) + history({C: 1}, 2))
    assert evidence.penalties([A, B, C]).tolist() == [0.0, 0.5, 0.25]

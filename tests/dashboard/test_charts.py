from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from trodden.dashboard import formats
from trodden.dashboard.charts.flow import MAX_WIDTH, flow
from trodden.dashboard.charts.timeline import Timeline
from trodden.domain.entries import OUTCOME
from trodden.domain.times import iso
from trodden.state.task_state import TaskState
from trodden_learners.core.intervals import Estimate

NAMES = st.sampled_from(["a", "b", "fetch_the_whole_page", "任务" * 100, "x" * 200, "- -"])


@given(st.dictionaries(st.lists(NAMES, max_size=20).map(tuple), st.floats(0, 1), min_size=1, max_size=7))
def test_a_flow_fits_and_nothing_in_it_overlaps(shares):
    diagram = flow(list(shares), list(shares.values()))
    assert diagram.width <= MAX_WIDTH
    assert all(box.y >= 0 and box.y + box.height <= diagram.height for box in diagram.boxes)
    for one, other in combinations(diagram.boxes, 2):
        assert one.x + one.width < other.x or one.y + one.height < other.y
    assert all(abs(one.end_y - other.end_y) >= 18 for one, other in combinations(diagram.ribbons, 2))


@pytest.mark.parametrize("total", [1000, 14_000])
def test_k_over_time_ends_at_todays_k(total):
    state = TaskState(1, "t")
    bodies = (
        {"path": ["b" if n >= total - 250 else "a"], "success": True, "at": iso(n)} for n in range(total)
    )
    for seq, body in enumerate(bodies, 1):
        state.fold((seq, OUTCOME, body, 0))
    timeline = Timeline(state)
    readings = timeline.k_chart({("a",): ("A", "s0")}).readings
    assert readings[0].endswith("A: 1.00\nOthers: 0.00")
    assert readings[-1].endswith(f"run {total:,}\nA: 0.75\nOthers: 0.25")
    assert timeline.covers(0) == (total == 1000)
    assert [(mark.at, mark.label) for mark in timeline.marks([total, total + 1])] == [(100, "1–2")]


def test_figures_claim_no_more_than_is_so():
    shares = [0, 0.0001, 0.5, 0.996, 0.9999, 1, None]
    assert list(map(formats.percent, shares)) == ["0%", "<0.1%", "50%", "99.6%", ">99.9%", "100%", "–"]
    assert list(map(formats.k_factor, [0.29, 0.989, 0.999, 1])) == ["0.29", "0.98", "0.99", "1.00"]
    assert formats.bounds(Estimate(0.5, 0.409, 0.591)) == "40–60%"
    assert list(map(formats.number, [0, 12345.6, -0.01234, None])) == ["0", "12,346", "−0.0123", "–"]


def test_no_figure_of_an_ordinary_size_has_an_exponent():
    numbers = {99.96: "100", 999.7: "1,000", -1234.5: "−1,234", 0.00001234: "0.0000123", 5**500: "3.05e+349"}
    assert {value: formats.number(value) for value in numbers} == numbers
    assert [formats.duration(ms) for ms in (999.4, 999.7, 59_999)] == ["999 ms", "1.0 s", "1.0 min"]

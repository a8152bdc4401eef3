from datetime import date

from benchmarks.dates import arms
from benchmarks.dates.invoices import Invoice, invoices


def test_a_plausible_date_that_is_wrong_is_marked_wrong():
    fourth_of_march = Invoice("uk", date(2025, 2, 25), "04/03/2025", date(2025, 3, 4))
    assert arms.in_order([fourth_of_march], arms.SENSIBLE_ORDER) == [(False, 2)]
    assert arms.in_best_order([fourth_of_march]) == [(True, 1)]


def test_following_keeps_to_the_same_attempts(client):
    stream = invoices(60, seed=0)
    readings = arms.by_following(stream, client, tell_sender=True)
    assert {each.calls for each in readings} <= {1, 2, 3}
    assert sum(each.right for each in readings) > 30
    assert not any(each.right for each, invoice in zip(readings, stream, strict=True) if invoice.due is None)

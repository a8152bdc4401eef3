"""Both errors of alerts, through the track record: `python -m benchmarks.alerts [RUNS]`.

The task is judged after every failed run, which is more often than a server judges it.
"""

import random
import statistics
import sys

from trodden_learners.core.run import Run
from trodden_learners.models.track_record import TrackRecord

PATH = ("fetch", "parse", "render")
RATES = (0.3, 0.5, 0.7, 0.9, 0.95, 0.99, 0.999)
# Tasks start afresh, since a short record errs in other ways than a long one.
TASK_RUNS, OUTAGES = 20_000, 1000


def steady_run(rate, rng):
    """Each step is as likely to fail as the others."""
    for position in range(len(PATH)):
        if rng.random() > rate ** (1 / len(PATH)):
            return Run.of(PATH, False, position)
    return Run.of(PATH, True)


def false_alerts(rate, runs, rng):
    """An alert stays open until it recovers, as on a server. A step's and its path's both count."""
    count = 0
    for _ in range(runs // TASK_RUNS):
        record, raised, after = TrackRecord(), {}, {}
        for number in range(1, TASK_RUNS + 1):
            record.add(number, run := steady_run(rate, rng))
            for subject in [each for each in raised if record.has_recovered(each, *raised[each])]:
                del raised[subject]
                after[subject] = number
            for subject in () if run.success else (PATH[run.failed_at], PATH):
                if subject not in raised and (alarm := record.alarm(subject, after.get(subject, 0))):
                    raised[subject] = alarm, number
                    count += 1
    return count


def calls_to_catch(rate, earlier, rng):
    record = TrackRecord()
    for number in range(1, earlier + 1):
        record.add(number, Run.of(PATH, rng.random() < rate, 0))
    for calls in range(1, 1000):
        record.add(earlier + calls, Run.of(PATH, False, 0))
        if record.alarm(PATH[0]):
            return calls
    raise AssertionError("A dead tool was never caught.")


def main(runs):
    rng = random.Random(0)
    print(f"| success | false alerts in {runs:,} runs | per 50,000 |\n| --- | --- | --- |")
    for rate in RATES:
        count = false_alerts(rate, runs, rng)
        print(f"| {rate:.1%} | {count} | {count * 50_000 / runs:.2f} |", flush=True)
    print("\n| success | earlier calls | median | most | within 10 |\n| --- | --- | --- | --- | --- |")
    for rate, earlier in ((0.99, 300), (0.95, 30), (0.95, 100), (0.95, 300), (0.8, 300), (0.5, 300)):
        calls = [calls_to_catch(rate, earlier, rng) for _ in range(OUTAGES)]
        quick = sum(each <= 10 for each in calls) / OUTAGES
        print(f"| {rate:.0%} | {earlier} | {statistics.median(calls):g} | {max(calls)} | {quick:.1%} |")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 500_000)

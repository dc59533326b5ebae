from datetime import UTC, date, datetime

import polars as pl
import pytest
from support.reading import read, refusal, saved

DAYS = [datetime(2026, 1, 2, 15, 4, 5), datetime(2026, 3, 14, 9, 0), datetime(2026, 11, 1, 12, 30)]
DATED = {"time": "t", "test_from": "2026-03-01"}


def with_times(times):
    return {"score": [at / 10 for at in range(len(times))], "label": [1] * len(times), "t": times}


def periods(times, **settings):
    return read(with_times(times), **DATED | settings).timing.periods


@pytest.mark.parametrize(
    "layout",
    [
        "%Y-%m-%d",
        "%Y-%m-%d %H:%M:%S",
        "%Y-%m-%dT%H:%M:%S.%fZ",
        "%Y-%m-%d %H:%M:%S+00:00",
        "%Y-%m-%d %H:%M:%S UTC",
        "%Y-%m-%dT%H:%M",
        "%Y/%m/%d",
        "%Y%m%d",
        "%d/%m/%Y",
        "%d-%m-%Y %H:%M",
        "%m/%d/%Y %I:%M:%S %p",
        "%m/%d/%y",
        "%d.%m.%Y",
        "%d.%m.%y %H:%M",
        "%d %b %Y",
        "%d-%b-%y",
        "%B %d, %Y",
    ],
)
def test_dates_as_people_save_them(layout):
    assert periods([day.strftime(layout) for day in DAYS]) == (
        ("2026-01-02",) * 2,
        ("2026-03-14", "2026-11-01"),
    )


@pytest.mark.parametrize(
    "times",
    [
        DAYS,
        [day.date() for day in DAYS],
        [day.replace(tzinfo=UTC) for day in DAYS],
        *(
            [int(day.replace(tzinfo=UTC).timestamp()) * each for day in DAYS]
            for each in (1, 10**3, 10**6, 10**9)
        ),
        [20260102, 20260314, 20261101],
        ["2026-01-02", "2026-03-14 09:00:00", " 1 Nov 2026 "],
        ["2026-01-02 15:04:05", "2026-03-14 09:0:00.25", "2026-11-01 12:30:00.123456"],
        ["2026-01-02T15:04:05", "2026-03-14T09:00:00.25", "2026-11-01T12:30:00.123456"],
        ["2026-01-02 15:04:05.120", "2026-03-13 23:00:00.120-02:00", "2026-11-01 12:30:00.123456789"],
    ],
)
def test_typed_and_counted_and_mixed_times(times):
    assert periods(times) == (("2026-01-02",) * 2, ("2026-03-14", "2026-11-01"))


def test_a_zone_and_the_half_of_the_day_decide_the_side():
    times = [
        "2026-03-01T00:30:00+02:00",
        "2026-02-28 23:30 -0500",
        "2026-03-01 12:10 AM",
        "2026-02-28 11:59 PM",
    ]
    found = read(with_times(times), **DATED)
    assert (found.first.cases.scores.tolist(), found.test.cases.scores.tolist()) == ([0, 0.3], [0.1, 0.2])
    assert read(with_times(times), time="t", test_from=date(2026, 3, 1)).timing == found.timing


def test_the_order_of_day_and_month_is_settled_by_any_part_of_a_glob(tmp_path):
    saved(tmp_path, "score,label,t\n0.1,1,04/02/2026\n", "a1.csv")
    saved(tmp_path, "score,label,t\n0.2,0,25/03/2026\n", "a2.csv")
    assert read(tmp_path / "a*.csv", **DATED).timing.periods[0] == ("2026-02-04",) * 2


@pytest.mark.parametrize(
    ("times", "words"),
    [
        (["01/01/2026", "04/02/2026"], "is ambiguous, as its day and month could be in either order: line 3"),
        (["26/01/02", "26/03/14"], "is ambiguous"),
        (["25/03/2026", "26/03/2026", "03/25/2026"], "is not a date like the others: line 4"),
        (["2026-01-01", "2026-02-30"], "is not a date: line 3"),
        (["2026-01-01", "46023"], "is not a date: line 3"),
        (["2026-01-01", "2026-04-01 25:00"], "is not a date: line 3"),
        (["2026-01-01", "NaT", "2026-05-01"], "is missing: line 3"),
        (["2026-01-01", "2026-02-01"], "leaves no test rows. Its rows run from 2026-01-01 to 2026-02-01"),
    ],
)
def test_what_is_no_clear_date_is_refused_with_its_line(tmp_path, times, words):
    assert words in refusal(saved(tmp_path, pl.DataFrame(with_times(times)).write_csv()), **DATED)


def test_young_rows_are_left_out_whether_or_not_they_have_labels():
    rows = with_times(["2026-01-01", "2026-04-01", "2026-05-01", "2026-05-02", "2026-05-31"])
    found = read(rows | {"label": [1, 0, 1, 0, None]}, **DATED, label_delay=30)
    assert (found.test.size, found.timing.unsettled, found.timing.settled_until) == (2, 2, "2026-05-01")
    assert "not yet settled" in refusal(rows, **DATED, label_delay=90)


def test_the_last_time_is_that_of_either_split_in_a_draft_too():
    splits = {
        "validation": with_times(["2026-01-01", "2026-02-01"]),
        "test": with_times(["2026-02-15", "2026-06-01"]),
    }
    assert [read(splits, draft=draft, time="t", label_delay=60).first.size for draft in (False, True)] == [
        2,
        2,
    ]

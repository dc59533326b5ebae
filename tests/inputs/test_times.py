from datetime import UTC, date, datetime, timedelta, timezone

import pandas as pd
import polars as pl
import pytest
from support.reading import read, refusal, saved

from signoff.errors import DataError
from signoff.inputs.config.schema import Config
from signoff.inputs.rows.periods import divided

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
        (["24/01/26", "25/01/26"], "is ambiguous, as its year could be first or last: line 2"),
        (["2026-01-01", "46023"], "serial dates, which count days: line 3"),
        (["46023.5", "46024.25"], "serial dates, which count days: line 2"),
        (["Jan-26", "Feb-26"], "could be a day or a year: line 2"),
        (["2026-01", "2026-13"], "is not a date: line 3"),
        (["2602150930"], "neither a date nor a count of seconds since 1970: line 2"),
        (
            ["2026021509", "2026021510", "2026023009"],
            "neither a date nor a count of seconds since 1970: line 4",
        ),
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


@pytest.mark.parametrize(
    "layout", ["%Y%m%d%H", "%Y%m%d%H%M", "%Y%m%d%H%M%S", "%Y%m%d%H%M%S123", "%Y%m%dT%H%M%SZ"]
)
def test_digits_that_spell_a_time_are_no_count_of_seconds(layout):
    assert periods([day.strftime(layout) for day in DAYS]) == periods(DAYS)


def test_a_count_of_seconds_stays_one_where_it_happens_to_spell_a_time():
    assert periods([1767225600, 2026021509, 2026999999])[1] == ("2034-03-15", "2034-03-26")


@pytest.mark.parametrize("layout", ["%Y-%m", "%Y/%m", "%Y%m", "%YM%m", "%m/%Y", "%b-%Y", "%B %Y", "%Y-%b"])
def test_a_month_runs_from_its_first_day_to_its_last(layout):
    found = periods([day.strftime(layout) for day in DAYS])
    assert found == (("2026-01-01", "2026-01-31"), ("2026-03-01", "2026-11-30"))


def test_a_month_is_settled_only_once_its_last_day_is():
    months = with_times(["2026-03", "2026-04", "2026-05", "2026-06"])
    assert read(months, time="t", label_delay=30).first.cases.scores.tolist() == [0, 0.1]


def dated(*runs):
    return with_times([day for day, rows in runs for _ in range(rows)])


@pytest.mark.parametrize(
    "strays", [["2052-06-15"], ["2026-01-15"], ["2025-09-20"], ["2052-06-15", "2062-06-15", "2062-06-15"]]
)
def test_a_mistyped_time_cannot_settle_young_labels(tmp_path, strays):
    days = [str(date(2025, 1, 1) + timedelta(at % 170)) for at in range(500)]
    path = saved(tmp_path, pl.DataFrame(with_times([*days, *strays])).write_csv())
    said = refusal(path, time="t", label_delay=60)
    assert f"long after the others, which end on 2025-06-19: line 502 ('{strays[0]}')" in said
    assert read(path, time="t").first.size == 500 + len(strays)


@pytest.mark.parametrize(
    "runs",
    [
        [("2025-01-01", 200), ("2025-04-01", 200), ("2025-07-01", 1)],
        [("2025-01-01", 200), ("2025-01-02", 200), ("2026-07-01", 50)],
    ],
)
def test_a_usual_gap_or_many_rows_after_one_are_no_slip(runs):
    assert read(dated(*runs), time="t", label_delay=60).first.size == 400


def divide(rows, every="month", as_of=None, **data):
    config = Config.model_validate({"model": {"name": "m", "version": "1"}, "data": {"time": "t"} | data})
    found = divided(rows, config, every=every, batch=None, as_of=as_of, progress=lambda _: None)
    return config, list(found.periods)


def test_a_check_refuses_a_mistyped_year_unless_it_knows_the_day():
    rows = dated(("2025-01-15", 50), ("2025-06-20", 50), ("2052-06-15", 1))
    with pytest.raises(DataError, match=r"row 101 \('2052-06-15'\).*--as-of"):
        divide(rows, label_delay=60)
    _, found = divide(rows, label_delay=60, as_of="2025-06-30")
    assert [period.is_due for period in found] == [True, False, False]


LOCAL = [datetime(2026, 5, 31, 23, 30), datetime(2026, 6, 1)]  # a Sunday and a Monday


@pytest.mark.parametrize(
    "times",
    [
        ["2026-05-31T23:30:00-05:00", "2026-06-01T00:00:00+02:00"],
        *(pl.Series(LOCAL).dt.replace_time_zone(zone) for zone in ("Asia/Kolkata", "America/Chicago")),
        pd.Series(LOCAL).dt.tz_localize("Europe/Berlin"),
        [time.replace(tzinfo=timezone(timedelta(hours=-8))) for time in LOCAL],
    ],
)
def test_a_period_is_that_of_the_time_as_it_is_written(times):
    for every, names in (("month", ["2026-05", "2026-06"]), ("week", ["2026-W22", "2026-W23"])):
        _, found = divide(with_times(times), every)
        assert [period.name for period in found] == names
        assert [period.days for period in found] == [("2026-05-31",) * 2, ("2026-06-01",) * 2]


def test_months_cannot_be_checked_by_the_week():
    with pytest.raises(DataError, match="has months"):
        divide(with_times(["2026-01"]), "week")


def test_any_period_settles_the_marks_of_the_others(tmp_path):
    path = saved(tmp_path, "score,label,t,x\n0.1,1,2026-01,1.794\n0.2,1,2026-02,1.234.567\n")
    _, (january, _) = divide(path, amount="x")
    assert january.read(labels="all").first.cases.scale.largest_amount == 1794


def test_a_period_whose_labels_are_all_blank_has_labels_if_a_blank_is_a_class():
    rows = with_times(["2026-01"]) | {"label": [None]}
    assert [
        divide(rows, **data)[1][0].read(labels="due").first.dropped for data in ({}, {"negative": ""})
    ] == [1, 0]


def test_a_zone_that_polars_cannot_hold_is_named():
    arrow = pytest.importorskip("pyarrow")
    times = arrow.array([0], arrow.timestamp("us", "+05:30"))
    assert "time zone: '+05:30'" in refusal(with_times(times), time="t")

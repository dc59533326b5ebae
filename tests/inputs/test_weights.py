"""What is refused about weights, amounts and caps, and how one file is divided."""

from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from support.projects import rows, with_ids
from support.reading import read, refusal, saved


@pytest.mark.parametrize(
    ("cell", "settings", "words"),
    [
        *((cell, {"weight": "x", "missing": "drop"}, "number from 0") for cell in ("-1", "inf")),
        *((cell, {"weight": "x", "missing": "drop"}, "is missing") for cell in ("", "NaN")),
        ("51", {"weight": "x", "max_weight": 50}, "above max_weight, 50"),
        ("3", {"weight": "x", "drawn_by": "label"}, "is 2 on an earlier row with the same label"),
        ("3", {"weight": "x", "drawn_by": [0.4]}, "same band of score"),
        *((cell, {"amount": "x"}, "amount from 0") for cell in ("-0.01", "inf")),
        ("", {"amount": "x"}, "is missing"),
    ],
)
def test_a_bad_value_is_refused_with_its_line(tmp_path, cell, settings, words):
    said = refusal(saved(tmp_path, f"score,label,x\n0.9,1,2\n0.4,1,{cell}\n0.2,0,1\n"), **settings)
    assert words in said
    assert ": line 3 (" in said


def test_a_cluster_above_its_cap_is_refused_with_its_lines(tmp_path):
    path = saved(tmp_path, "score,label,c\n0.9,1,a\n0.4,1,b\n0.2,0,b\n")
    assert "above max_cluster, 1: line 3" in refusal(path, cluster="c", max_cluster=1)
    assert read(path, cluster="c", max_cluster=2).first.size == 3


@pytest.mark.parametrize(
    "name", ["sample_weight", "Sample Weights", "sampling.weight", "sampleWeight", "IPW"]
)
def test_a_column_that_sounds_like_a_sampling_weight_must_be_declared(name):
    given = {"score": [0.9, 0.1], "label": [1, 0], name: [1, 50]}
    for settings in ({}, {"count": name}):
        assert all(remedy in refusal(given, **settings) for remedy in ("`weight`", "weight = false"))
        assert read(given, weight=False, **settings).first.cases.weights is None
    assert read(given, weight=name).first.cases.weights.tolist() == [1, 50]


def test_a_patients_weight_is_passed_over_but_a_count_beside_an_id_is_not():
    given = {"score": [0.9, 0.1], "label": [1, 0], "weight": [71, 80], "id": [1, 2], "n": [1, 50]}
    assert read(given).first.size == 2
    assert "although an id names one case: row 2" in refusal(given, id="id", count="n")
    assert read(given, id="id", count="n", weight=False).first.size == 51


def test_a_prevalence_needs_both_classes():
    assert "both classes" in refusal({"score": [0.9, 0.1], "label": [1, 1]}, prevalence=0.01)


def judged(frame, **settings):
    return set(read(frame, test_share=0.3, **settings).test.cases.scores.tolist())


def test_a_share_is_set_aside_the_same_way_each_time(tmp_path):
    frame = with_ids(rows(1, 5000, digits=12))
    by_id = judged(frame, id="id")
    assert len(by_id) == pytest.approx(1500, abs=100)
    assert by_id == judged(frame.reverse(), id="id") == judged(saved(tmp_path, frame.write_csv()), id="id")
    assert judged(frame[:2000], id="id") < by_id
    assert judged(frame[:2000]) < judged(frame) == judged(tmp_path / "a.csv")
    draft = read(frame, draft=True, test_share=0.3, id="id")
    assert (draft.test, set(draft.first.cases.scores.tolist())) == (None, set(frame["score"]) - by_id)


def test_the_split_of_given_ids_never_changes():
    given = {"score": range(12), "label": [1] * 12, "id": list("abcdefghijkl")}
    assert sorted(judged(given, id="id")) == [3, 8]


def test_a_share_keeps_clusters_whole():
    frame = with_ids(rows(1, 3000)).with_columns(c=pl.col("id") % 300)
    found = read(frame, test_share=0.5, cluster="c", id="id")
    assert (found.shared_clusters, found.test.size % 10, 1200 < found.test.size < 1800) == (0, 0, True)


def test_a_row_of_weight_zero_is_left_out_and_counted():
    given = {"score": [0.9, None, 0.5, 0.1], "label": [1, 1, 1, 0], "w": [2, 0, 0, 3]}
    found = read(given, weight="w", drawn_by="label")
    assert (found.first.cases.scores.tolist(), found.first.cases.weights.tolist()) == ([0.9, 0.1], [2, 3])
    assert (found.first.records, found.first.dropped) == (4, 0)
    assert found.notes == ("2 rows left out for a weight of 0.",)
    assert "have a weight of 0" in refusal(given | {"w": [0] * 4}, weight="w")


@pytest.mark.parametrize("role", ["cluster", "id"])
@pytest.mark.parametrize(("hours", "layout"), [(6, "%Y-%m-%d %H:%M:%S"), (24, "%Y-%m-%d")])
def test_a_timestamp_is_on_the_side_of_its_text_in_any_unit(tmp_path, role, hours, layout):
    times = [datetime(2026, 1, 1) + timedelta(hours=hours * at) for at in range(60)]
    given = {"score": list(range(60)), "label": [1] * 60}
    expected = judged(given | {"t": [time.strftime(layout) for time in times]}, **{role: "t"})
    typed = [times, pd.Series(times), np.array(times, "datetime64[s]")]
    for column in (*typed, *(pl.Series(times).dt.cast_time_unit(unit) for unit in ("ms", "us", "ns"))):
        assert judged(given | {"t": column}, **{role: "t"}) == expected
    pl.DataFrame(given | {"t": times}).write_parquet(tmp_path / "a.parquet")
    assert judged(tmp_path / "a.parquet", **{role: "t"}) == expected


def test_clusters_of_timestamps_are_shared_across_units():
    frame = pl.DataFrame({"score": [0.1], "label": [1], "c": [datetime(2026, 1, 1, 9, 0, 0, 250_000)]})
    other = frame.with_columns(pl.col("c").dt.cast_time_unit("ns"))
    assert read({"validation": frame, "test": other}, cluster="c").shared_clusters == 1

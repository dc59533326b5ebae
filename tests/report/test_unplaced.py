"""Dropped rows whose split, period or share of a cap is unknown, and what a forecast makes of gaps."""

from itertools import product

import numpy as np
import polars as pl
import pytest
from scipy.stats import beta

import signoff

STATED = {"policy": {"threshold": 0.5}, "gate": ["recall>=0.8"]}


def rows(caught, missed, seed=0, negatives=100, **more):
    scores = np.repeat([0.7, 0.3, 0.2], [caught, missed, negatives])
    scores += np.random.default_rng(seed).uniform(0, 0.1, len(scores))
    frame = pl.DataFrame({"score": scores, "label": [1] * (caught + missed) + [0] * negatives})
    return frame.with_columns(**{name: pl.lit(value, pl.String) for name, value in more.items()})


@pytest.mark.parametrize(
    ("data", "first", "second"),
    [
        ({"split": "part"}, "validation", "test"),
        ({"time": "part", "test_from": "2026-06-01"}, "2026-01-05", "2026-07-05"),
    ],
    ids=["split", "time"],
)
def test_a_row_of_no_split_counts_in_the_test_only_where_that_is_worse(project, data, first, second):
    parts = [rows(90, 2, 1, part=first), rows(95, 5, 2, part=second), rows(40, 20, 3, part=None)]
    result = signoff.evaluate(pl.concat(parts), STATED | {"data": data | {"missing": "drop"}})
    estimate = result.gates[0].estimate
    assert (result.verdict, estimate.value) == ("inconclusive", 0.95)
    assert estimate.lower == pytest.approx(beta.ppf(0.05, 95, 26))
    result.write("out", pdf=False)
    assert project.run("verify", "out").status == 0
    by_chance = signoff.evaluate(pl.concat(parts), STATED | {"data": data | {"missing": "random"}})
    assert by_chance.gates[0].estimate.lower == pytest.approx(beta.ppf(0.05, 95, 6))


@pytest.mark.parametrize("more", [{}, {"label_delay": 1}], ids=["plain", "delayed"])
def test_an_undated_row_counts_in_every_period_only_where_that_is_worse(project, more):
    signoff.evaluate(rows(190, 4), STATED).write("signed", pdf=False)
    months = [
        rows(95, 5, 1, at="2026-01-05"),
        rows(300, 2, 2, at="2026-02-05"),
        rows(1, 1, 4, at="2026-03-05"),
    ]
    served = pl.concat([*months, rows(40, 20, 3, at=None)])
    settings = STATED | {"data": {"missing": "drop", "time": "at", **more}}
    checked = signoff.check(served, settings, policy="signed")
    first, second, _ = checked.periods
    assert [first.status, second.status, first.rows, first.dropped] == ["open", "holds", 200, 0]
    lowers = [each.gates[0].estimate.lower for each in (first, second)]
    assert lowers == pytest.approx([beta.ppf(0.05, 95, 26), beta.ppf(0.05, 300, 23)])
    checked.write("checked", pdf=False)
    assert project.run("verify", "checked").status == 0


@pytest.mark.parametrize("gate", [{"measure": "recall", "min": 0.5, "by_amount": True}, "cost<=90"], ids=str)
def test_a_gap_cannot_shrink_a_capped_clusters_loss(project, gate):
    """Ten customers each lose the cap, beside a large flagged payment that may or may not be a fraud."""
    known = rows(200, 10, negatives=50).with_columns(
        who=pl.int_range(260), eur=pl.when(pl.int_range(260) < 200).then(20.0).otherwise(100.0)
    )
    settings = STATED | {
        "gate": [gate],
        "costs": {"false_positive": 0.01, "false_negative": {"per_amount": 1}},
        "data": {"cluster": "who", "max_cluster": 2, "amount": "eur", "max_amount": 100, "missing": "drop"},
    }
    # One huge catch makes the bound on the amounts in full the milder one.
    known = known.with_columns(eur=pl.when(pl.col("who") < 100).then(1e3).otherwise("eur"))

    def judged(*labels):
        label = pl.Series(np.repeat(labels, 5).tolist(), dtype=pl.Int64)
        gaps = pl.DataFrame({"score": 0.9, "label": label, "who": range(200, 210), "eur": 900.0})
        return signoff.evaluate(pl.concat([known, gaps]), settings)

    result = judged(None, None)
    filled = [judged(*labels).gates[0].estimate for labels in product((0, 1), repeat=2)]
    assert result.gates[0].estimate.lower <= min(each.lower for each in filled) + 1e-6
    assert result.gates[0].estimate.upper >= max(each.upper for each in filled) - 1e-6
    result.write("out", pdf=False)
    assert project.run("verify", "out").status == 0


@pytest.mark.parametrize(("unlabelled", "passes"), [(4, True), (150, False)])
@pytest.mark.parametrize("gate", ["recall>=0.8", "recall>=0.8 by site", "cost<=0.1"])
def test_the_forecast_counts_dropped_rows_as_the_test_will(gate, unlabelled, passes):
    def split(seed, part):
        gaps = rows(0, 0, seed + 9, unlabelled, part=part).with_columns(label=pl.lit(None, pl.Int64))
        return pl.concat([rows(390, 10, seed, 400, part=part), gaps])

    frame = pl.concat([split(1, "validation"), split(2, "test")]).with_columns(
        site=pl.int_range(pl.len()) % 2
    )
    data = {"split": "part", "missing": "drop", "groups": ["site"]}
    result = signoff.evaluate(frame, STATED | {"gate": [gate], "data": data})
    assert (result.verdict == "pass") == passes
    assert result.choice.outlook.chance == pytest.approx(float(passes), abs=0.05)


def test_a_few_lost_labels_cost_a_gain_in_auc_no_more_than_their_pairs():
    rng = np.random.default_rng(0)
    label = np.arange(6000) % 2
    score = rng.normal(size=6000) + 2 * label
    frame = pl.DataFrame({"score": score, "old": score + rng.normal(0, 0.5, 6000), "label": label})
    lost = pl.DataFrame({"score": [-9.0] * 3, "old": 9.0, "label": pl.Series([None] * 3, dtype=pl.Int64)})
    settings = STATED | {
        "baseline": {"score": "old", "threshold": 0.5},
        "gate": ["roc_auc>=0.9", "roc_auc>=0 against baseline"],
        "data": {"missing": "drop"},
    }
    gapped = pl.concat([frame, lost])
    result, at_worst = (signoff.evaluate(each, settings) for each in (gapped, gapped.fill_null(1)))
    assert result.verdict == "pass"
    for own, filled in zip(result.gates, at_worst.gates, strict=True):
        assert filled.bound - 0.01 < own.bound < filled.bound

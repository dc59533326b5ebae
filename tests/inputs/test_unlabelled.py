"""Rows that lack only a label, in a sign-off and in the periods of a check."""

from fractions import Fraction

import numpy as np
import pytest
from support.reading import periods, read

from signoff.errors import DataError
from signoff.metrics.bounds.counting import joint_of, sample_of
from signoff.metrics.bounds.outcome import Counts
from signoff.metrics.core.counts import CountTable
from signoff.metrics.core.policy import Policy
from signoff.metrics.describe.groups import divide
from signoff.metrics.describe.ranking import Ranker

ROWS = {
    "score": [0.9, 0.2, 0.8, 0.1],
    "label": [1, 0, 1, 0],
    "t": ["2026-01-01", "2026-01-02", "2026-01-20", "2026-01-21"],
    "w": [2.0, 4.0, 9.0, 1.0],
    "x": [10.0, 20.0, 0.5, 70.0],
    "who": ["a", "b", "b", "c"],
    "g": ["n", "n", "s", "s"],
    "old": [0.1, 0.2, 0.3, 0.4],
    "p": [1, 1, 0, 0],
}
EVERYTHING = {"weight": "w", "amount": "x", "cluster": "who", "groups": "g", "baseline": "old"}
SELECTIVE = {"task": "selective", "prediction": "p"}


def test_unlabelled_rows_have_every_other_column_on_the_same_scale():
    split = read(ROWS | {"label": [1, 0, None, None]}, missing="drop", **EVERYTHING).first
    rest, scale = split.unlabelled, split.cases.scale
    assert rest.scale == scale
    assert (split.cases.weights.tolist(), rest.weights.tolist()) == ([2, 4], [9, 1])
    assert [units * scale.amount_unit for units in rest.amounts] == [Fraction(9, 2), 70]
    assert (scale.total, scale.heaviest, scale.largest_amount) == (6, ((9, 9),), 70)
    assert (split.cases.clusters.tolist(), rest.clusters.tolist()) == ([0, 1], [1, 2])
    assert (rest.baseline.tolist(), rest.groups["g"].present) == ([0.3, 0.4], {"s"})


def test_a_row_that_lacks_its_amount_too_is_not_counted():
    rows = ROWS | {"label": [1, 0, None, None], "x": [1.0, 2.0, None, 3.0]}
    assert read(rows, missing="drop", amount="x").first.unlabelled.scores.tolist() == [0.1]


def test_labels_that_are_not_due_are_left_out_and_marked():
    (period,) = periods(ROWS | {"label": [1, None, 1, 0]}, label_delay=10, missing="drop")
    assert (period.records, period.is_due, period.labels_due) == (4, True, "2026-01-31")
    due = period.read(labels="due").first
    assert (due.cases.scores.tolist(), due.dropped) == ([0.9], 3)
    assert due.left_out.not_due.tolist() == [False, True, True]
    assert due.left_out.only_unlabelled.all()
    assert [period.read(labels=labels).first.dropped for labels in ("all", "none")] == [1, 4]


def test_a_gap_in_another_column_follows_missing():
    rows = ROWS | {"score": [0.9, None, 0.8, 0.1]}
    with pytest.raises(DataError, match="'score' is missing: row 2"):
        periods(rows)[0].read(labels="none")
    assert len(periods(rows, missing="drop")[0].read(labels="none").first.unlabelled.scores) == 3


def test_prevalence_weighs_only_if_both_classes_have_labels():
    (period,) = periods(ROWS | {"label": [1, 0, None, None]}, prevalence=0.2, missing="random")
    split = period.read(labels="all").first
    assert (split.cases.weights.tolist(), split.left_out.unlabelled.weights) == ([1, 4], None)
    assert period.read(labels="all", by_class=False).first.cases.weights is None
    (period,) = periods(ROWS | {"label": [1, 1, None, None]}, prevalence=0.2, missing="random")
    assert period.read(labels="all").first.cases.weights is None


@pytest.mark.parametrize(
    "data",
    [
        {},
        EVERYTHING,
        {"amount": "x", "prevalence": 0.2},
        {"weight": "w", "drawn_by": "label"},
        {"cluster": "who", "max_cluster": 2, "id": "score", "resolution": 0.1, "count": "p", "weight": False},
        SELECTIVE | {"groups": "g", "baseline": {"score": "old", "prediction": "label"}},
        {"task": "selective", "probabilities": {"0": "score", "1": "old"}},
    ],
)
def test_a_period_with_no_labels_can_be_counted(data):
    split = periods(ROWS, **data)[0].read(labels="none").first
    cases, rest, policy = split.cases, split.unlabelled, Policy("threshold", "higher", 0.5)
    table = CountTable.of_cases(cases, "higher")
    sample = sample_of(cases, policy, table, rest)
    assert Counts.of(table).rows == 0
    assert sample.cells == (0,) * 6 + ((1, 0, 1) if "count" in data else (2, 0, 2))
    assert sample.adds_up
    assert not any(sample_of(cases, policy).cells)
    ranking = Ranker(alpha=0.05, intervals=True, on_grid=True, with_aurc=True).rank(table, sample)
    assert (ranking.roc_auc.value, ranking.aurc.value) == (None, None)
    assert not [part for column in cases.groups.values() for part in divide(cases, column)]
    if cases.baseline is not None:
        assert np.sum(joint_of(cases, policy, policy, rest).cells) == 4

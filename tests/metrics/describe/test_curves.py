from decimal import Decimal

import numpy as np
import pytest
from scipy.stats import beta
from support import oracles
from support.oracles import Rows, binormal

from signoff.metrics.core.costs import Prices
from signoff.metrics.core.policy import Policy
from signoff.metrics.describe import curves


def rows_of(shape):
    scores, positive = binormal(np.random.default_rng(1), 20 if shape == "small" else 3000)
    if shape == "large tie":
        scores[abs(scores - 0.5) < 0.4] = 0.5
    if shape == "reversed":
        scores = -scores
    return Rows.of(scores, positive)


@pytest.fixture(scope="module", params=["small", "distinct", "large tie", "reversed"])
def table(request):
    return rows_of(request.param).table


def cells(table, flag_cut, clear_cut):
    tp, fp = table.tp, table.fp
    held = tp[clear_cut] - tp[flag_cut], fp[clear_cut] - fp[flag_cut]
    return tp[flag_cut], fp[flag_cut], *held, table.fn[clear_cut], table.tn[clear_cut]


def assert_faithful(curve, x, y):
    """Only true points, in order and few, with both ends and both extremes. Returns their indices."""
    points, kept = list(zip(x.round(10).tolist(), y.round(10).tolist(), strict=True)), []
    for point in zip(curve.x.round(10).tolist(), curve.y.round(10).tolist(), strict=True):
        kept.append(points.index(point, kept[-1] + 1 if kept else 0))
    assert len(kept) < 600
    assert (kept[0], kept[-1]) == (0, len(x) - 1)
    assert (curve.y.min(), curve.y.max()) == pytest.approx((y.min(), y.max()))
    assert len(x) > 300 or len(kept) == len(x)
    return kept


def place(table, cuts):
    return (table.tp[cuts] / table.positives + table.fp[cuts] / table.negatives) / 2


def test_cost_curve(table):
    cuts, own = np.arange(len(table) + 1), len(table) // 3
    curve = curves.cost_curve(table, Prices.of("threshold", Decimal("0.5"), 2), (own,))
    assert own in assert_faithful(curve, place(table, cuts), (0.5 * table.fp + 2 * table.fn) / table.rows)


def test_precision_recall_and_roc(table):
    at = slice(1, int(np.argmax(table.tp)) + 1)
    recall = table.tp / table.positives
    assert_faithful(curves.precision_recall(table), recall[at], table.tp[at] / (table.tp + table.fp)[at])
    roc = curves.roc(table)
    kept = assert_faithful(roc, table.fp / table.negatives, recall)
    assert np.trapezoid(roc.y, roc.x) == pytest.approx(table.roc_auc, abs=1e-3)
    largest = np.argmax(np.diff(table.tp + table.fp))
    assert {largest, largest + 1} <= set(kept)


def assert_risk(curve, counts):
    errors, answered = oracles.rate("risk", counts)
    coverage = answered / sum(counts)
    assert_faithful(curve, coverage[answered > 0], errors[answered > 0] / answered[answered > 0])


def test_selective_risk(table):
    (curve,) = curves.risk_coverage(table, "selective", None)
    assert_risk(curve, cells(table, np.arange(len(table) + 1), len(table)))


@pytest.mark.parametrize("band", [(1.0, -0.5), (None, 0.0), (0.2, -np.inf), (None, None), (None, -np.inf)])
def test_each_cut_of_a_band_moves_with_the_other_held(table, band):
    policy = Policy("band", "higher", *band)
    flag_cut, clear_cut = policy.cuts(table)
    flags, clears = np.arange(clear_cut + 1), np.arange(flag_cut, len(table) + 1)
    moves = (
        (flags, cells(table, flags, clear_cut), flag_cut),
        (clears, cells(table, flag_cut, clears), clear_cut),
    )
    costs = curves.band_cost_curve(table, Prices.of("band", 1, 4, Decimal("0.25")), policy)
    for (cuts, counts, own), cost, risk in zip(
        moves, costs, curves.risk_coverage(table, "band", policy), strict=True
    ):
        total = counts[1] + 4 * counts[4] + 0.25 * (counts[2] + counts[3])
        assert own in cuts[assert_faithful(cost, place(table, cuts), total / table.rows)]
        assert_risk(risk, counts)


def test_positions_read_back_to_their_candidates(table):
    for cut in (0, 1, len(table) // 2, len(table)):
        assert curves.candidate_at(table, float(curves.position(table, cut))) == cut


@pytest.mark.parametrize("label", [False, True])
def test_one_class_fills_the_axis(label):
    table = Rows.of(range(1000), [label] * 1000).table
    share = np.arange(1001) / 1000
    assert_faithful(curves.cost_curve(table, Prices.of("threshold")), share, 1 - share if label else share)


@pytest.mark.parametrize("risk", [0, 0.03])
def test_bound_by_size(risk):
    curve = curves.bound_by_size(risk, 500, 0.05)
    assert curve.x[0] < 500 < curve.x[-1]
    assert curve.y == pytest.approx(beta.isf(0.05, risk * curve.x + 1, (1 - risk) * curve.x))

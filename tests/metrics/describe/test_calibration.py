import math
from decimal import Decimal

import numpy as np
import pytest
from sklearn.isotonic import IsotonicRegression
from sklearn.metrics import brier_score_loss, log_loss
from support.oracles import EIGHT, Rows, generators

from signoff.metrics.core.costs import Prices
from signoff.metrics.describe.calibration import Block, calibrate, reliability

PRICES = Prices.of("threshold", 1, 4)


@pytest.mark.parametrize("digits", [1, 9])
def test_the_decomposition_matches_scikit_learn(digits):
    for rng in generators(5):
        chances = rng.uniform(0.06, 0.94, 400).round(digits)
        labels = rng.random(400) < chances**2
        table, fitted = Rows.of(chances, labels).table, IsotonicRegression().fit_transform(chances, labels)
        found = calibrate(table, PRICES)
        brier, best, flat = (
            brier_score_loss(labels, p) for p in (chances, fitted, np.full(400, labels.mean()))
        )
        parts = found.brier, found.miscalibration, found.discrimination, found.uncertainty
        assert parts == pytest.approx((brier, brier - best, flat - best, flat))
        assert (found.log_loss, found.mean_probability) == pytest.approx(
            (log_loss(labels, chances), chances.mean())
        )
        blocks = reliability(table)
        assert sum(block.rows for block in blocks) == 400
        for block in blocks:
            inside = fitted[(block.lowest <= chances) & (chances <= block.highest)]
            assert inside.tolist() == pytest.approx([block.rate] * block.rows)


def test_log_loss_is_not_clipped():
    assert calibrate(Rows.of([0, 1], [1, 1]).table, PRICES).log_loss == math.inf
    assert calibrate(Rows.of([0, 1], [0, 1]).table, PRICES).log_loss == 0


def test_values_just_outside_join_the_ends():
    table = Rows.of([1.00001, 1, 0, -0.00001], [1, 0, 0, 0], [3, 1, 1, 2]).table
    assert reliability(table) == [Block(1, 1, 4, 0.75), Block(0, 0, 3, 0)]
    found = calibrate(table, Prices.of("threshold", 0, 1))
    assert (found.clipped, found.brier) == (5, 1 / 7)


def test_thresholds_and_net_benefit_that_the_costs_imply():
    found = calibrate(EIGHT.table, PRICES)
    assert (found.cost_threshold, found.band_thresholds, found.clipped) == (0.2, None, 0)
    assert found.net_benefit == (4 - 3 / 4) / 8
    assert calibrate(EIGHT.table, Prices.of("threshold", 1, 4, 0, -4, -1)).cost_threshold == 0.2
    assert calibrate(EIGHT.table, Prices.of("band", 1, 4, Decimal("0.4"))).band_thresholds == (0.1, 0.6)
    assert calibrate(EIGHT.table, Prices.of("band", 1, 4, Decimal("0.8"))).band_thresholds is None
    assert calibrate(EIGHT.table, Prices.of("selective", 2, abstain=Decimal("0.5"))).cost_threshold == 0.75
    assert calibrate(EIGHT.table, Prices.of("threshold", 0, 0)).cost_threshold is None
    assert calibrate(EIGHT.table, Prices.of("threshold", 1, 0)).net_benefit is None

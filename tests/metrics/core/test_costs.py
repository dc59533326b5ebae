from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
from support import oracles
from support.oracles import EIGHT, generators, pick, random_prices, random_rows

from signoff.metrics.core.costs import Prices
from signoff.metrics.core.pricing import Pricing


def test_each_price_goes_to_its_cells():
    prices = Prices.of("band", 2, 5, Decimal("0.1"), true_positive=-3, true_negative=-1)
    assert prices.cells == (-3, 2, Fraction(1, 10), Fraction(1, 10), 5, -1)


def test_eight_records_have_the_textbook_losses():
    assert Pricing(Prices.of("threshold", 1, 4), EIGHT.table).single_cut().tolist() == [
        16,
        12,
        9,
        5,
        6,
        2,
        3,
        4,
    ]


def test_totals_are_exact_beyond_64_bits():
    for rng in generators(300):
        rows, prices = random_rows(rng), random_prices(rng, pick(rng, ("threshold", "selective")))
        exact = [oracles.cost(prices, cells) for cells in rows.candidates(prices.kind).values()]
        pricing = Pricing(prices, rows.table)
        totals = pricing.single_cut()
        assert np.argsort(totals, kind="stable").tolist() == np.argsort(exact, kind="stable").tolist()
        assert pricing.unscaled(totals).tolist() == pytest.approx(
            [float(total) for total in exact], rel=1e-15
        )

from fractions import Fraction

import numpy as np
import pytest
from support.oracles import generators

from signoff.metrics.core.counts import CountTable
from signoff.metrics.core.scale import MOST_UNITS, Scale, in_units


@pytest.mark.parametrize("factor", [1, 0.37, 1 / 3, np.pi, 1e-9, 1e9])
def test_decimals_are_exact_at_any_scale(factor):
    for rng in generators(30):
        cents = rng.integers(0, 10 ** rng.integers(1, 7), 50) * rng.choice([1, 25])
        values = cents / 100 * factor
        units, unit = in_units(values, values.sum())
        assert units.tolist() == (cents // np.gcd.reduce(cents)).tolist()
        assert factor != 1 or unit * np.gcd.reduce(units) == Fraction(int(np.gcd.reduce(cents)), 100)


def test_other_values_keep_all_the_digits_that_fit():
    values = np.random.default_rng(0).lognormal(size=200_000)
    units, unit = in_units(values, values.sum())
    assert MOST_UNITS / 2.01 < units.sum() < MOST_UNITS * 1.01
    assert np.abs(units * float(unit) - values).max() <= 0.501 * unit


@pytest.mark.parametrize(
    ("flag_from", "abstain_from", "expected"),
    [(0.7, 0.7, [2, 2, 9]), (0.5, 0.1, [2, 5, 9]), (0.4, 0.2, [5, 5, 9]), (0.05, 0.05, [9, 9, 9])],
)
def test_a_cell_can_hold_the_heaviest_row_of_any_band_that_it_reaches(flag_from, abstain_from, expected):
    scale = Scale(total=1, edges=(0.5, 0.1), heaviest=((2, 2), (5, 5), (9, 9)))
    assert scale.heaviest_by_cell(flag_from, abstain_from, "higher")[::2] == expected
    mirrored = Scale(total=1, edges=(-0.5, -0.1), heaviest=scale.heaviest)
    assert mirrored.heaviest_by_cell(-flag_from, -abstain_from, "lower")[::2] == expected


@pytest.mark.parametrize("direction", ["higher", "lower"])
def test_entries_with_counts_are_ranked_as_rows_are_although_their_leading_bits_agree(direction):
    rng = np.random.default_rng(0)
    scores = np.concatenate(
        [1 + rng.integers(500, size=3000) * 2.0**-52, rng.normal(size=500), [0.0, -0.0, np.inf, -np.inf]]
    )
    positive = rng.random(len(scores)) < 0.4
    counted = CountTable.of(scores, positive, np.ones(len(scores), np.int64), direction)
    assert counted.digest == CountTable.of(scores, positive, None, direction).digest

import numpy as np
import pytest
from support.oracles import binormal, generators

from signoff.metrics.core.counts import CountTable
from signoff.metrics.screens.copies import suspicious_matches


@pytest.mark.parametrize("direction", ["higher", "lower"])
def test_copied_rows_are_counted(direction):
    scores, positive = binormal(np.random.default_rng(0), 3000)

    def matches(first, second):
        return suspicious_matches(
            *(CountTable.of(scores[at], positive[at], None, direction) for at in (first, second))
        )

    assert matches(slice(0, 2040), slice(2000, None)) == matches(slice(2000, None), slice(0, 2040)) == 40
    assert matches(slice(0, 2003), slice(2000, None)) == 0


@pytest.mark.parametrize("digits", [0, 2, 3, 4])
@pytest.mark.parametrize("sizes", [(2000, 2000), (300, 20_000)])
def test_rounded_scores_raise_no_alarm(digits, sizes):
    for rng in generators(5):
        assert suspicious_matches(*(CountTable.of(*binormal(rng, size, digits)) for size in sizes)) == 0


@pytest.mark.parametrize("digits", [2, 3, 4])
def test_drift_raises_no_alarm(digits):
    for rng in generators(5):
        samples = rng.normal(2, size=1000).round(digits), rng.normal(size=20_000).round(digits)
        assert suspicious_matches(*(CountTable.of(scores, scores > 0) for scores in samples)) == 0


def test_copies_stand_out_from_the_chance_ties_of_a_large_table():
    scores, positive = binormal(np.random.default_rng(0), 51_000, 5)
    first, second = (CountTable.of(scores[at], positive[at]) for at in (slice(1200), slice(1000, None)))
    assert suspicious_matches(first, second) > 200


def test_scores_repeated_on_both_sides_do_not_hide_copies():
    scores = np.concatenate([np.arange(40.0), np.repeat(np.arange(100.0, 200), 2)])
    table = CountTable.of(scores, scores > 20)
    assert suspicious_matches(table, table) == 40

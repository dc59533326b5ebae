from decimal import Decimal

import numpy as np
import pytest
from support.oracles import EIGHT, KINDS, Rows, generators, random_rows

from signoff.metrics.choice.edges import in_single_precision, in_the_gaps
from signoff.metrics.core.counts import CountTable
from signoff.metrics.core.policy import Policy


def edge(taken, left, counts=(1, 1), direction="higher"):
    table = Rows.of([taken, left], [1, 0], counts, direction).table
    return in_the_gaps(Policy("threshold", direction, taken), table).threshold


def digits(number):
    return len(Decimal(repr(number)).normalize().as_tuple().digits)


@pytest.mark.parametrize(
    ("taken", "left", "counts", "expected"),
    [
        (0.19126761, 0.18333, (1, 1), 0.19),
        (0.3, 0.2, (1, 1), 0.3),
        (0.3, 0.2, (5, 1), 0.24),
        (0.31, 0.21, (5, 1), 0.25),
        (0.31, 0.21, (1, 5), 0.3),
        (1.0, 0.0, (9, 9), 0.5),
        (0.003, -0.2, (1, 1), 0.0),
        (1234.5, 987.0, (1, 1), 1000.0),
        (3.1e-300, 2.9e-300, (1, 1), 3e-300),
        (1.7e308, -1.7e308, (2, 2), 0.0),
        (0.1 + 0.2, 0.3, (4, 4), 0.1 + 0.2),
        (5.123, -np.inf, (1, 1), 5.123),
        (np.inf, 5.123, (1, 1), np.inf),
    ],
)
def test_known_edges(taken, left, counts, expected):
    assert edge(taken, left, counts) == expected
    assert edge(-taken, -left, counts, "lower") == -expected


def test_the_eight_records_keep_their_threshold():
    assert in_the_gaps(Policy("threshold", "higher", 0.3), EIGHT.table).threshold == 0.3


def test_no_shorter_decimal_decides_alike():
    for rng in generators(200):
        left = float(rng.uniform(0.1, 0.9))
        taken = left + float(10 ** rng.uniform(-12, -1.1))
        found = edge(taken, left)
        shorter = Decimal(taken).quantize(Decimal(10) ** (1 - digits(found)), "ROUND_FLOOR")
        assert shorter <= left < found <= taken


@pytest.mark.parametrize("kind", KINDS)
def test_every_candidate_decides_its_rows_as_before(kind):
    for rng in generators(40):
        rows = random_rows(rng)
        for policy, cells in rows.candidates(kind).items():
            assert rows.cells(in_the_gaps(policy, rows.table)) == cells


def test_a_leaf_stays_on_its_side_however_it_is_rounded():
    for rng in generators(100):
        leaves = np.sort(rng.random(2).astype(np.float32))[::-1]
        as_text = [float(str(leaf)) for leaf in leaves]
        found = edge(*as_text, counts=(50, 50))
        assert (
            (leaves.astype(float) >= found).tolist()
            == (leaves >= np.float32(found)).tolist()
            == [True, False]
        )


def test_single_precision_is_told_only_where_it_decides_otherwise():
    table = Rows.of([0.9, 0.7, 0.1], [1, 1, 0]).table  # float32 has 0.7 a little lower, and 0.1 higher
    found = [in_single_precision(Policy("threshold", "higher", at), table) for at in (0.7, 0.1, 0.5)]
    assert found == [[Policy("threshold", "higher", 0.9)], [], []]


def test_a_score_just_below_an_edge_may_meet_it_once_both_are_float32():
    scores = np.array([0.9, 0.69999999, 0.2])
    table = CountTable.of(scores, np.array([True, False, False]))
    assert (scores.astype(np.float32) >= np.float32(0.7)).sum() == 2
    (other,) = in_single_precision(Policy("threshold", "higher", 0.7), table)
    assert other.cuts(table)[0] == 2

import math
from fractions import Fraction

import numpy as np
import pytest
from support.oracles import Rows, binormal, generators, random_rows


def gift_wrap(table):
    """From each vertex, go to the furthest of the points with the largest share of positives."""
    tp, seen, vertices = table.tp.tolist(), (table.tp + table.fp).tolist(), [0]
    while (at := vertices[-1]) < len(table):
        onward = ((Fraction(tp[i] - tp[at], seen[i] - seen[at]), i) for i in range(at + 1, len(tp)))
        vertices.append(max(onward)[1])
    return vertices


def test_small_hulls():
    for rng in generators(300):
        table = random_rows(rng, 30).table
        assert table.hull.tolist() == gift_wrap(table)


@pytest.mark.parametrize("scale", [1, 10**11])
def test_hulls_that_are_thinned_first(scale):
    for rng in generators(5):
        table = Rows.of(*binormal(rng, 1000, 2), rng.integers(1, scale + 1, 1000)).table
        assert table.hull.tolist() == gift_wrap(table)


@pytest.mark.parametrize("last", [0, 100, 10**6])
def test_a_concave_curve_that_a_late_jump_undoes(last):
    edges = [(up, across) for up in range(1, 13) for across in range(1, 13) if math.gcd(up, across) == 1]
    entries = [(up / across, hit, n) for up, across in edges for hit, n in ((True, up), (False, across))]
    table = Rows((*entries, (-np.inf, last > 0, max(last, 1)))).table
    assert table.hull.tolist() == gift_wrap(table)

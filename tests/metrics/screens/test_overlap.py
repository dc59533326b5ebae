"""benchmarks/recognition.py measures how often overlap is found; its short run is in test_guarantees."""

import numpy as np
import polars as pl
import pytest

from signoff.inputs.columns.ids import IdProber
from signoff.metrics.core.probes import Marks
from signoff.metrics.screens.overlap import Likeness, Sketch, label_bits, label_likeness, label_order


def marks(ids, positive=None):
    prober = IdProber()
    prober.add(
        pl.Series(ids).cast(pl.String), None if positive is None else pl.Series(positive).cast(pl.String)
    )
    return Marks(prober.prober.probe(), {}, prober.label_sums(("true",)))


def test_a_sketch_is_the_same_for_ever():
    assert Sketch.of(marks([7, 8, 9]).ids, by_chance=False) == Sketch(
        "ffffffffffffffff", "4Um81xT6"
    )  # the low bits of XXH64


def test_trying_every_id_leaves_the_true_ones_among_many_false():
    own = np.random.default_rng(0).choice(10**6, 250, replace=False)
    _, prints = Sketch.of(marks(own).ids, by_chance=False).decoded()
    fitting = sum(
        int(np.isin(marks(part).ids.hashes.astype(np.uint16), prints).sum())
        for part in np.split(np.arange(10**6), 20)
    )
    assert fitting > 12 * len(own)


@pytest.mark.parametrize("prevalence", [0.05, 0.3, 0.8])
def test_labels_are_told_apart_by_their_positives(prevalence):
    def bits(positive):
        return label_bits(marks(np.arange(3000), positive), int(positive.sum()), int((~positive).sum()))

    for rng in map(np.random.default_rng, range(5)):
        first, other = rng.random((2, 3000)) < prevalence
        corrected = np.where(rng.random(3000) < 0.1, other, first)
        found = [label_likeness(bits(first), bits(second), 1) for second in (corrected, ~first, other)]
        assert found == [Likeness.ALIKE, Likeness.ALIKE, Likeness.UNLIKE]
    assert bits(np.arange(3000) < 3) == ""


def test_only_an_irregular_order_of_labels_is_a_mark():
    rows = np.arange(1000)
    assert [label_order(each) for each in (rows < 300, rows % 2 == 0, rows % 7 < 2)] == [None] * 3
    irregular = np.random.default_rng(0).random(1000) < 0.3
    length, _ = mark = label_order(irregular)
    assert label_order(irregular[:500], length) == mark != label_order(irregular[1:], length)


def test_a_few_rows_cannot_be_cleared_of_being_among_very_many():
    sketch = Sketch.of(marks(np.arange(100_000)).ids, by_chance=False)
    assert [sketch.compare(marks(-1 - np.arange(rows)).ids).would_show_a_tenth for rows in (200, 20_000)] == [
        False,
        True,
    ]

"""The bounds on two models' ratios and on the AUC's blocks, against simulation and plain arithmetic."""

import numpy as np
import pytest
from scipy.stats import norm

from signoff.metrics.bounds import paired_ratio, rank_blocks
from signoff.metrics.bounds.sample import CountedSample
from signoff.metrics.core.cases import Cases
from signoff.metrics.core.counts import CountTable
from signoff.metrics.describe.paired_ranking import Ladder, PairedBlocks

# Positives and negatives that both flag, that only this model flags, and that only the baseline flags.
BY_CELL = np.array([[1, 1, 1, 1], [0, 1, 0, 1], [1, 1, 0, 0], [0, 1, 0, 0], [0, 0, 1, 1], [0, 0, 0, 1]])
SHARES = np.array([0.55, 0.12, 0.03, 0.04, 0.1, 0.16])


def difference(cells):
    events, size, their_events, their_size = cells @ BY_CELL
    return events / size - their_events / their_size


def test_on_many_rows_a_paired_ratio_s_bounds_are_nearly_normal_ones():
    cells = (SHARES * 10**6).astype(int)
    spread = np.std([difference(each) for each in np.random.default_rng(0).multinomial(10**6, SHARES, 5000)])
    lower, upper = paired_ratio.bounds(CountedSample(tuple(cells)), BY_CELL, 1, 0.05)
    reaches = [difference(cells) - lower, upper - difference(cells)]
    assert reaches == pytest.approx([norm.isf(0.046) * spread] * 2, rel=0.04)


@pytest.mark.parametrize("rows", [15, 2000])
def test_a_paired_ratio_s_bounds_are_seldom_wrong(rows):
    drawn = np.random.default_rng(0).multinomial(rows, SHARES, 200)
    lower, upper = np.transpose(
        [paired_ratio.bounds(CountedSample(tuple(each)), BY_CELL, 1, 0.05) for each in drawn]
    )
    assert max(np.mean(lower > difference(SHARES)), np.mean(upper < difference(SHARES))) <= 0.06


def test_clusters_of_copies_show_no_more_than_one_row_of_each():
    cells = (SHARES * 1000).astype(int)
    copies = tuple((*(5 * row), n) for row, n in zip(np.eye(6, dtype=int), cells, strict=True))
    assert paired_ratio.bounds(CountedSample(tuple(5 * cells), copies), BY_CELL, 5, 0.05) == pytest.approx(
        paired_ratio.bounds(CountedSample(tuple(cells)), BY_CELL, 1, 0.05)
    )


def blocks_of(cases):
    tables = [CountTable.of_cases(each, "higher") for each in (cases, cases.as_baseline())]
    return rank_blocks.of_table(tables[0]), PairedBlocks(cases, *map(Ladder.of, tables)).tally()


def scored(rng, positives, negatives):
    """Synthetic scores with AUCs of Φ(2/√2) and Φ(1.5/√2)."""
    label = np.arange(positives + negatives) < positives
    noise = rng.normal(size=len(label))
    return Cases(noise + 2 * label, label, baseline=noise + 1.5 * label)


def test_blocks_are_the_same_in_any_order_and_for_rows_given_as_counts():
    rng = np.random.default_rng(0)
    cases = scored(rng, 70, 300)
    cases = Cases(cases.scores.round(), cases.positive, baseline=cases.baseline.round())
    kinds, counts = np.unique([cases.scores, cases.positive, cases.baseline], axis=1, return_counts=True)
    counted = Cases(kinds[0], kinds[1] == 1, counts, baseline=kinds[2])
    assert blocks_of(cases) == blocks_of(cases.take(rng.permutation(370))) == blocks_of(counted)


def test_with_one_positive_the_block_is_the_whole_auc():
    cases = Cases(np.array([2.0, 1, 2, 3, 0]), np.arange(5) == 0, baseline=np.array([0.5, 1, 2, 3, 0]))
    assert blocks_of(cases) == (((5, 4, 1),), ((3, 4, 1),))


@pytest.mark.parametrize("classes", [(25, 260), (150, 100)])
def test_the_blocks_bounds_are_seldom_wrong(classes):
    rng, own, theirs = np.random.default_rng(0), *norm.cdf(np.array([2, 1.5]) / 2**0.5)
    drawn = [blocks_of(scored(rng, *classes)) for _ in range(300)]
    for paired, truth in ((False, own), (True, own - theirs)):
        lower, upper = np.transpose([rank_blocks.bounds(each[paired], 0.05, paired=paired) for each in drawn])
        assert max(np.mean(lower > truth), np.mean(upper < truth)) <= 0.06


def test_counts_too_large_to_list_are_sampled():
    table = CountTable.of(np.array([1.0, 0, 1, 0]), np.arange(4) < 2, np.array([9, 1, 2, 8]) * 10**12)
    assert rank_blocks.bounds(rank_blocks.of_table(table), 0.05, paired=False) == pytest.approx(
        [0.85, 0.85], abs=0.001
    )

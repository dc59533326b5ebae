"""Signs that rows were copied."""

import math
from bisect import bisect_left

import numpy as np

from signoff.metrics.bounds.binomial import at_most
from signoff.metrics.core.cases import Floats, Ints, Mask, blocks
from signoff.metrics.core.counts import CountTable

_STRETCH = 50  # distinct scores, enough to estimate a share from
_LARGEST_REPEAT = 1000
_FEWEST_TIES = 20
_SPIKE_DEVIANCE = 20  # which chance exceeds about four times in a million


def suspicious_matches(first: CountTable, second: CountTable) -> int:
    """Count the scores that occur once in each table, if they are too many for chance. Otherwise return 0.

    Between independent samples, a score seen twice in all falls once on each side at a rate set by
    each side's share of the rows, however coarse the scores are. Copied rows fall that way every time.
    """
    few, many = (_Rising(table) for table in sorted((first, second), key=len))
    own, other = _shared(few.scores, many.scores)
    split = own[few.occurs(1)[own] & many.occurs(1)[other]]
    if not len(split):
        return 0
    few_doubles, many_doubles = few.occurs(2), many.occurs(2)
    few_doubles[own] = many_doubles[other] = False
    twice = np.concatenate([few.scores[split], few.scores[few_doubles], many.scores[many_doubles]])
    # Drift makes the shares differ along the scores, so they are taken stretch by stretch.
    edges = np.ascontiguousarray(few.scores[_STRETCH::_STRETCH])
    few_rows, many_rows = few.rows_between(edges), many.rows_between(edges)
    pairs = np.bincount(np.searchsorted(edges, twice, "right"), minlength=len(edges) + 1)
    share, matches = few_rows / (few_rows + many_rows), len(split)
    apart = float((pairs * 2 * share * (1 - share)).sum()) / len(twice)
    return matches if at_most(len(twice) - matches, len(twice), 1 - apart) < 1e-6 else 0


class _Rising:
    """A view of a table, by rising score."""

    def __init__(self, table: CountTable) -> None:
        order = slice(None, None, -1 if table.direction == "higher" else 1)
        self.scores, self._tp, self._fp = table.scores[order], table.tp[order], table.fp[order]

    def occurs(self, times: int) -> Mask:
        spans = (slice(block.start, block.stop + 1) for block in blocks(len(self.scores)))
        return np.concatenate([np.abs(np.diff(self._tp[span] + self._fp[span])) == times for span in spans])

    def rows_between(self, edges: Floats) -> Ints:
        ends = np.concatenate([[0], np.searchsorted(self.scores, edges), [len(self.scores)]])
        return np.asarray(np.abs(np.diff(self._tp[ends] + self._fp[ends])))


def _shared(few: Floats, many: Floats) -> tuple[Ints, Ints]:
    """Return where each of two rising arrays has the scores that both have."""
    own, other = [], []
    for block in blocks(len(few)):
        scores = few[block]
        start = min(bisect_left(many, scores[0]), len(many) - 1)
        near = many[start : bisect_left(many, scores[-1]) + 1]
        place = np.minimum(np.searchsorted(near, scores), len(near) - 1)
        found = np.flatnonzero(near[place] == scores)
        own.append(block.start + found)
        other.append(start + place[found])
    return np.concatenate(own), np.concatenate(other)


def repeated_rows(table: CountTable, *, has_ids: bool, may_be_bins: bool = False) -> int:
    """Estimate how many rows are copies of others, if that is evident. Otherwise return 0.

    Distinct cases with one input can share a score and a label, so with ids only the sizes of ties count.
    `may_be_bins` stands in for the labels of rows that have none.
    """
    if table.rows == len(table):
        return 0
    sizes = table.tie_sizes
    small = sizes <= _LARGEST_REPEAT
    groups = np.bincount(sizes[small], minlength=_LARGEST_REPEAT + 1)
    common = (np.flatnonzero(groups[2:-1] >= _FEWEST_TIES) + 2).tolist()
    spikes = [size for size in common if _is_spike(groups, size)]
    if spikes := [size for size in spikes if not _are_bins(table, groups, size, may_be_bins)]:
        return int(sum(groups[size] * (size - 1) for size in spikes))
    tied = np.flatnonzero(small & (sizes > 1))
    if has_ids or len(tied) < _FEWEST_TIES or not _ties_are_pure(table, sizes, tied):
        return 0
    return int((sizes[tied] - 1).sum())


def _are_bins(table: CountTable, groups: Ints, size: int, may_be_bins: bool) -> bool:
    """Say whether the ties of this size are bins, such as percentiles, and not copies.

    Copies could mix labels only by joining smaller ties.
    """
    positives = np.diff(table.tp)[table.tie_sizes == size]
    mixed = may_be_bins or ((positives > 0) & (positives < size)).any()
    return bool(groups[: size // 2 + 1].sum() <= 2 and mixed)


def _is_spike(groups: Ints, size: int) -> bool:
    """Say whether far more scores occur `size` times than one time fewer or more.

    Among independent rows, whatever their distribution, the expected numbers satisfy
    N(m)² ≤ N(m − 1) N(m + 1) (m + 1) / m. This is the likelihood ratio against the nearest that do.
    """
    seen, factor = groups[size - 1 : size + 2].astype(np.float64), (size + 1) / size
    fewer, middle, more = seen.tolist()
    if middle**2 <= factor * fewer * more:
        return False
    # The shift t at which (middle − 2t)² = factor (fewer + t)(more + t).
    slope, excess = 4 * middle + factor * (fewer + more), middle**2 - factor * fewer * more
    shift = 2 * excess / (slope + math.sqrt(slope**2 - 4 * (4 - factor) * excess))
    fitted = seen + np.array([shift, -2 * shift, shift])
    return bool(2 * (seen * np.log(np.where(seen > 0, seen, 1) / fitted)).sum() > _SPIKE_DEVIANCE)


def _ties_are_pure(table: CountTable, sizes: Ints, tied: Ints) -> bool:
    """Say whether rows with one score agree in their label far more often than with the next score's."""

    def positive_share(at: Ints) -> Floats:
        return (table.tp[at + 1] - table.tp[at]) / sizes[at]

    tied = tied[tied < len(table) - 1]
    own, following = positive_share(tied), positive_share(tied + 1)
    within = float((2 * own * (1 - own) * sizes[tied] / (sizes[tied] - 1)).sum())
    between = float((own * (1 - following) + following * (1 - own)).sum())
    return 3 * within < between and bool(at_most(within, within + between, 0.5) < 1e-5)

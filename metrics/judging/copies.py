"""Signs that rows were copied."""

import numpy as np

from signoff.metrics.core.counts import CountTable
from signoff.metrics.designs.binomial import at_most

_STRETCH = 50  # distinct scores, enough to estimate a share from


def suspicious_matches(first: CountTable, second: CountTable) -> int:
    """How many scores occur once in each table, if that is too many for chance; otherwise 0.

    Between independent samples, a score seen twice in all falls once on each side at a rate set by
    each side's share of the rows, however coarse the scores are. Copied rows fall that way every time.
    """
    order = slice(None, None, -1 if first.direction == "higher" else 1)
    (few, few_sizes), (many, many_sizes) = (
        (np.ascontiguousarray(table.scores[order]), table.tie_sizes[order])
        for table in sorted((first, second), key=len)
    )
    place = np.minimum(np.searchsorted(many, few), len(many) - 1)
    shared = many[place] == few
    split = shared & (few_sizes == 1) & (many_sizes[place] == 1)
    if not split.any():
        return 0
    few_doubles, many_doubles = (few_sizes == 2) & ~shared, many_sizes == 2
    many_doubles[place[shared]] = False
    twice = np.concatenate([few[split | few_doubles], many[many_doubles]])
    # Drift makes the shares differ along the scores, so they are taken stretch by stretch.
    edges = few[_STRETCH::_STRETCH]
    few_rows, many_rows, pairs = (
        np.bincount(np.searchsorted(edges, scores, "right"), sizes, len(edges) + 1)
        for scores, sizes in ((few, few_sizes), (many, many_sizes), (twice, None))
    )
    share, matches = few_rows / (few_rows + many_rows), int(split.sum())
    apart = float((pairs * 2 * share * (1 - share)).sum()) / len(twice)
    return matches if at_most(len(twice) - matches, len(twice), 1 - apart) < 1e-6 else 0

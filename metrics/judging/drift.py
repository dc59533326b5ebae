"""How two sets of rows differ, and whether they look like the same rows."""

from dataclasses import dataclass

import numpy as np

from signoff.metrics.core.costs import Prices
from signoff.metrics.core.counts import CountTable
from signoff.metrics.core.measures import EVERY, POSITIVES, MeasureName
from signoff.metrics.core.policy import TP, Kind
from signoff.metrics.designs.binomial import at_most
from signoff.metrics.designs.design import Estimate
from signoff.metrics.designs.outcome import Outcome

_STRETCH = 50  # distinct scores, enough to estimate a share from
_WATCHED: dict[Kind, list[MeasureName]] = {
    "threshold": ["recall", "false_positive_rate", "flag_rate", "cost"],
    "band": ["recall", "miss_rate", "false_positive_rate", "specificity", "coverage", "cost"],
    "selective": ["risk", "coverage", "cost"],
}


@dataclass(frozen=True)
class Shift:
    measure: str
    then: Estimate
    now: Estimate
    moved: bool  # the two ranges do not overlap


def shifts(then: Outcome, now: Outcome, prices: Prices, delta: float) -> tuple[Shift, ...]:
    """What has moved since a policy was frozen. Both costs are at today's prices."""

    def watched(outcome: Outcome) -> dict[str, Estimate]:
        sample = outcome.sample
        rates = {"prevalence": sample.share(POSITIVES, EVERY, delta)}
        if prices.kind == "selective":
            rates["answered_if_right"] = sample.share((TP,), POSITIVES, delta)
            rates["answered_if_wrong"] = outcome.measure("false_positive_rate", prices, delta)
        return rates | {name: outcome.measure(name, prices, delta) for name in _WATCHED[prices.kind]}

    before, after = watched(then), watched(now)
    return tuple(
        Shift(name, old, after[name], _below(old, after[name]) or _below(after[name], old))
        for name, old in before.items()
    )


def _below(first: Estimate, second: Estimate) -> bool:
    return first.upper is not None and second.lower is not None and first.upper < second.lower


def suspicious_matches(first: CountTable, second: CountTable) -> int:
    """How many scores occur once in each table, if that is too many for chance; otherwise 0.

    Between independent samples, a score seen twice in all falls once on each side at a rate set by
    each side's share of the rows, however coarse the scores are. Copied rows fall that way every time.
    """
    order = slice(None, None, -1 if first.direction == "higher" else 1)
    (few, few_sizes), (many, many_sizes) = (
        (np.ascontiguousarray(table.scores[order]), np.diff(table.tp + table.fp)[order])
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

"""How two sets of rows differ, and whether they look like the same rows."""

from dataclasses import dataclass

import numpy as np

from signoff.metrics.binomial import at_most
from signoff.metrics.bounds import Estimate
from signoff.metrics.costs import Prices
from signoff.metrics.counts import CountTable
from signoff.metrics.measures import EVERY, POSITIVES, MeasureName
from signoff.metrics.outcome import Outcome
from signoff.metrics.policy import TP, Kind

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

    Between independent samples, a score seen twice in all falls once on each side at a known rate,
    however coarse the scores are. Copied rows fall that way every time.
    """
    small, large = sorted((first, second), key=len)
    small_sizes, large_sizes = (np.diff(table.tp + table.fp) for table in (small, large))
    order = slice(None, None, -1 if first.direction == "higher" else 1)
    ascending, wanted = np.ascontiguousarray(large.scores[order]), small.scores[order]
    place = np.minimum(np.searchsorted(ascending, wanted), len(large) - 1)
    shared = ascending[place] == wanted
    in_small, in_large = small_sizes[order][shared], large_sizes[order][place[shared]]
    split = int(np.count_nonzero((in_small == 1) & (in_large == 1)))
    together = sum(
        int(np.count_nonzero(sizes == 2) - np.count_nonzero(matched == 2))
        for sizes, matched in ((small_sizes, in_small), (large_sizes, in_large))
    )
    share = first.rows / (first.rows + second.rows)
    return split if at_most(together, together + split, 1 - 2 * share * (1 - share)) < 1e-6 else 0

"""How the money is spread over the units, and so which caps are worth a look."""

import math
from collections.abc import Iterable

import numpy as np

from signoff.metrics.bounds.caps import amount_cells, unit_totals
from signoff.metrics.bounds.moments import UnitTable
from signoff.metrics.core.cases import Cases
from signoff.metrics.core.cells import NEGATIVES, POSITIVES
from signoff.metrics.core.measures import Measure

SENSIBLE_SHARE = 0.9  # of the money, under the cap that is suggested
_SHARES = (0.75, SENSIBLE_SHARE, 0.97, 1.0)
_ROUND = (1, 1.5, 2, 3, 5, 7.5, 10)


def round_up(number: float) -> float:
    """Return the least round number that is not below a positive one.

    >>> round_up(1234.5), round_up(50), round_up(0.021)
    (1500.0, 50.0, 0.03)
    """
    power = math.floor(math.log10(number))
    return next(each for step in _ROUND if (each := float(f"{step}e{power}")) >= number * (1 - 1e-9))


class Money:
    """The amounts that some measures use, as each row or cluster has them."""

    def __init__(self, cases: Cases, measures: Iterable[Measure]) -> None:
        assert cases.amounts is not None
        cells = set().union(*map(amount_cells, measures))
        if cells <= set(POSITIVES):
            cases = cases.take(np.flatnonzero(cases.positive))
        elif cells <= set(NEGATIVES):
            cases = cases.take(np.flatnonzero(~cases.positive))
        units = UnitTable.of(cases, np.zeros(len(cases.scores), np.int8), 1)
        self._totals = unit_totals(cases, units)
        self._weighted = units.columns[-1] * (1.0 if units.counts is None else units.counts)

    def share_under(self, cap: float) -> float:
        """Return the share of the money in service that still counts under a cap."""
        whole = self._weighted.sum()
        return float(self._weighted @ (cap / np.maximum(self._totals, cap)) / whole) if whole else 1.0

    def cap_for(self, share: float) -> float:
        """Return the least round cap under which this share of the money counts."""
        if not self._weighted.any():
            return 1.0
        # No cap under this share of the mean total can do, so the search rises from there.
        cap = round_up(
            share * float(self._weighted.sum() / (self._weighted / np.maximum(self._totals, 1e-300)).sum())
        )
        while self.share_under(cap) < share - 1e-9:
            cap = round_up(cap * 1.01)
        return cap

    def caps(self) -> list[float]:
        """Return a few round caps, from one that leaves out a quarter of the money to one that counts all."""
        return sorted({self.cap_for(share) for share in _SHARES})

"""Hoeffding's (1963) bound on a two-sample U-statistic, such as the ROC AUC."""

import math

from signoff.metrics.bounds.roots import falling_root


def upper_bound(area: float, pairs: float, delta: float) -> float:
    """Return the u at which pairs × KL(area, u) = ln(1/δ). `pairs` is the size of the smaller class.

    >>> round(upper_bound(0, 100, 0.05), 6) == round(1 - 0.05 ** (1 / 100), 6)
    True
    """
    from scipy.special import rel_entr

    if area >= 1:
        return 1.0
    allowed = -math.log(delta) / pairs

    def room(upper: float) -> float:
        return 1 - float(rel_entr(area, upper) + rel_entr(1 - area, 1 - upper)) / allowed

    reach = math.sqrt(2 * allowed * area * (1 - area)) + allowed
    return falling_root(room, area, 1, guess=area + reach, slope=-2 / reach)


def lower_bound(area: float, pairs: float, delta: float) -> float:
    return 1 - upper_bound(1 - area, pairs, delta)

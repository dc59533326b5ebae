"""The shares of positives that a draw is planned for when no row has a label yet.

The model is taken to make half of the errors that its gates allow. Those are taken to be likelier near a
threshold, and where the proxy says something rare. A bad guess costs labels, and cannot make a bound wrong.
"""

from collections.abc import Callable, Sequence

import numpy as np

from signoff.metrics.core.cases import Floats, Ints
from signoff.metrics.core.cells import Action
from signoff.metrics.draw.aims import Claim
from signoff.metrics.draw.beliefs import SUREST, Beliefs
from signoff.metrics.draw.layout import Layout

_USED = 0.5  # of what the gates allow
_UNGATED = 0.2  # errors for each flagged row, of a kind that no gate limits
_TINY = 1e-9  # stands for a divisor of 0


def guess(layout: Layout, sizes: Floats, claims_at: Callable[[Floats], Sequence[Claim]]) -> Beliefs:
    """Guess each stratum's share of positives. `claims_at` gives the gates' claims at such shares."""
    actions = layout.own_actions()
    is_flagged, is_cleared = actions == Action.FLAG, actions == Action.CLEAR
    flawless = np.where(is_flagged, 1.0, np.where(is_cleared, 0.0, 0.5))
    flagged, likelier = max(sizes[is_flagged].sum(), 1), _likelier(layout, sizes, actions)
    # What one error of each kind, spread over its strata, adds to their shares.
    errors = [
        sign * among * likelier / max((sizes * likelier)[among].sum(), _TINY)
        for sign, among in ((-1, is_flagged), (1, is_cleared))
    ]

    def shares_with(counts: Floats) -> Floats:
        return np.asarray(np.clip(flawless + np.clip(counts @ errors, -0.5, 0.5), SUREST, 1 - SUREST))

    counts = np.full(len(errors), _UNGATED * flagged)
    allowed, used = np.full(len(errors), np.inf), []
    for claim in claims_at(shares_with(counts)):
        steps = claim.part.sizes * (claim.gaps[0] - claim.gaps[1])
        slack = -(claim.part.sizes @ claim.gaps[1] + steps @ flawless)
        if slack > 0:
            used.append(np.maximum(np.array(errors) @ steps, 0) / slack)
            allowed = np.minimum(allowed, 1 / np.maximum(used[-1], _TINY))
    counts = np.where(allowed < 1 / _TINY / 2, allowed, counts)
    most_used = max((float(each @ counts) for each in used), default=0)
    return Beliefs(
        shares_with(counts * _USED / most_used if most_used else counts), np.zeros((len(layout), 1))
    )


def _likelier(layout: Layout, sizes: Floats, actions: Ints) -> Floats:
    """Return how likely an error is in each stratum, beside the others of its action."""
    bands, hints, rivals, _ = layout.places
    pairs = actions * layout.shape[2] + rivals

    def share(places: Ints) -> Floats:
        rows = np.bincount(places, sizes)[places]
        return np.asarray(np.maximum(rows / np.maximum(np.bincount(actions, sizes)[actions], 1), 0.01))

    return np.asarray(
        share(bands) ** -0.5 * share(pairs) ** -0.5 * share(actions * layout.hints + hints) ** -0.75
    )

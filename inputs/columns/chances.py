"""Turns what a model wrote into the probabilities that are judged."""

import numpy as np

from signoff.errors import DataError
from signoff.inputs.columns.column import Column
from signoff.inputs.messages import shown
from signoff.metrics.core.cases import Floats, Mask


def complement(chances: Floats) -> Floats:
    """Subtract from 1 as on paper, where 1 - 0.7 is 0.3 and so ties with it."""
    rest = 1 - chances
    return np.where(np.round(chances, 15) == chances, np.round(rest, 15), rest)


class TopLabel:
    """Scores that are the probability of whichever class was predicted."""

    def __init__(self) -> None:
        self._least_flagged, self._most_cleared = np.inf, -np.inf
        self._doubt: DataError | None = None

    def of_positive(self, column: Column, scores: Floats, positive: Mask, answered: Mask) -> Floats:
        known = answered & ~np.isnan(scores)
        self._least_flagged = scores.min(where=known & positive, initial=self._least_flagged)
        self._most_cleared = scores.max(where=known & ~positive, initial=self._most_cleared)
        if self._doubt is None and (unlikely := known & ~positive & (scores < 0.5)).any():
            self._doubt = column.fault(
                unlikely,
                "seems to be the probability of the positive class, not of the predicted one",
                f"If {shown(column.name)} is that, remove `prediction` from [data].",
            )
        return np.where(known, np.where(positive, scores, complement(scores)), np.nan)

    def finish(self) -> None:
        """Refuse scores that a threshold divides just as the predictions do."""
        if self._doubt and self._most_cleared <= self._least_flagged:
            raise self._doubt

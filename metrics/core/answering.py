"""Turns a model's probabilities into an answer and a score. The report and the deployed policy share it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from signoff.metrics.core.cases import Floats, Ints


@dataclass(frozen=True)
class Answering:
    """Answers the likeliest class or, with `costs`, that of least expected cost. The first wins a tie.

    Every sum runs from left to right, so that SQL can repeat it to the last digit.

    >>> rule = Answering(("flu", "sepsis"), costs={"sepsis": {"flu": 10}})
    >>> answers, scores = rule.answer(np.array([[0.75], [0.25]]))
    >>> answers.tolist(), scores.tolist()
    ([1], [0.75])
    """

    classes: Sequence[str]
    from_logs: bool = False
    costs: Mapping[str, Mapping[str, float]] | None = None  # by the true class, and then by the answer
    error: float = 1.0  # the cost of any other wrong answer

    def terms(self, answer: int) -> list[tuple[float, int]]:
        """Return the multiples of probabilities by which an answer's expected cost exceeds `error`."""
        name = self.classes[answer]
        stated = (
            (row[name] - self.error, self.classes.index(truth))
            for truth, row in sorted((self.costs or {}).items())
            if name in row and truth != name
        )
        return [(-self.error, answer), *(term for term in stated if term[0])]

    def answer(self, given: Floats) -> tuple[Ints, Floats]:
        """Return each case's class, and its probability or expected cost. `given` has a row a class."""
        if not self.costs:
            return given.argmax(0), top_probability(given) if self.from_logs else given.max(0)
        chances = _softmax(given) if self.from_logs else given
        excess = np.stack(
            [
                reduce(np.add, (factor * chances[truth] for factor, truth in self.terms(answer)))
                for answer in range(len(self.classes))
            ]
        )
        return excess.argmin(0), self.error * reduce(np.add, chances) + excess.min(0)


def top_probability(logs: Floats) -> Floats:
    """Return the largest of the softmax of each column of `logs`: 1 / sum(exp(log - max))."""
    with np.errstate(invalid="ignore", over="ignore"):
        return np.asarray(1 / np.exp(logs - logs.max(0)).sum(0))


def _softmax(logs: Floats) -> Floats:
    with np.errstate(invalid="ignore", over="ignore"):
        powers = np.exp(logs - logs.max(0))
        return np.asarray(powers / powers.sum(0))

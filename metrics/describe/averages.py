"""Averages over the classes, in which a rare class counts as much as a common one."""

from dataclasses import dataclass

import numpy as np

from signoff.metrics.core.cases import Cases
from signoff.metrics.core.cells import Action
from signoff.metrics.core.policy import Policy


@dataclass(frozen=True)
class Averages:
    """Both are as scikit-learn defines them. An unanswered case counts against its class's recall."""

    balanced_accuracy: float  # the mean recall of the true classes
    macro_f1: float  # the mean F1 of the classes that are true or answered


def averages(cases: Cases, policy: Policy) -> Averages | None:
    """Return the averages in service, or None if the cases have no classes."""
    if cases.truth is None or cases.predicted is None:
        return None
    size, answered = len(cases.truth.values), policy.actions(cases) == Action.FLAG
    weights = cases.each if cases.weights is None else cases.each * cases.weights
    true = np.bincount(cases.truth.codes, weights, size)
    given = np.bincount(cases.predicted.codes, weights * answered, size)
    right = np.bincount(cases.truth.codes, weights * (answered & cases.positive), size)
    is_true, is_seen = true > 0, true + given > 0
    return Averages(
        balanced_accuracy=float(np.mean(right[is_true] / true[is_true])),
        macro_f1=float(np.mean(2 * right[is_seen] / (true + given)[is_seen])),
    )

"""What has moved between two sets of rows under one policy."""

from dataclasses import dataclass, replace

from signoff.metrics.core.cells import EVERY, POSITIVES
from signoff.metrics.core.estimate import Estimate
from signoff.metrics.core.kinds import KINDS
from signoff.metrics.core.measures import RATES, Rate
from signoff.metrics.designs.design import design_of
from signoff.metrics.designs.estimator import Estimator
from signoff.metrics.designs.sample import Sample

_PREVALENCE = {"prevalence": Rate(POSITIVES, EVERY, "both")}
_BY_ANSWER = {"answered_if_right": RATES["recall"], "answered_if_wrong": RATES["false_positive_rate"]}


@dataclass(frozen=True)
class Shift:
    measure: str
    then: Estimate
    now: Estimate
    moved: bool  # the two ranges do not overlap


def shifts(then: Sample, now: Sample, estimator: Estimator) -> tuple[Shift, ...]:
    """Both costs are at today's prices. Nothing is claimed for the earlier rows."""
    kind = estimator.prices.kind
    seen = {} if estimator.design.name == "by-class" else _PREVALENCE  # a stated one is no observation
    shares = seen | (_BY_ANSWER if kind == "selective" else {})

    def watched(sample: Sample, estimator: Estimator) -> dict[str, Estimate]:
        found = {name: estimator.like("cost", rate.measure, sample) for name, rate in shares.items()}
        return found | {name: estimator.named(name, sample) for name in KINDS[kind].watched}

    before = watched(then, replace(estimator.unsupported(), design=design_of(then)))
    after = watched(now, estimator)
    return tuple(
        Shift(name, old, after[name], old.clearly_above(after[name]) or after[name].clearly_above(old))
        for name, old in before.items()
    )

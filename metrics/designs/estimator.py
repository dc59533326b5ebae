"""The settings under which every measure of a report is estimated."""

from dataclasses import dataclass, replace

from signoff.metrics.core.costs import Prices
from signoff.metrics.core.estimate import Estimate
from signoff.metrics.core.kinds import KINDS, MeasureName
from signoff.metrics.core.measures import Measure, measure
from signoff.metrics.designs.design import Design
from signoff.metrics.designs.sample import Sample


@dataclass(frozen=True, kw_only=True)
class Estimator:
    design: Design
    prices: Prices
    delta: float
    supported: frozenset[MeasureName]  # the measures whose bounds rest on no assumption known to be false

    def named(self, name: MeasureName, sample: Sample, by_amount: bool = False) -> Estimate:
        return self.like(name, measure(name, self.prices, by_amount), sample)

    def like(self, name: MeasureName, other: Measure, sample: Sample) -> Estimate:
        """Another measure, which rests on the same assumptions as the named one."""
        return self.design.estimate(sample, other, self.delta, supported=name in self.supported)

    def every_measure(self, sample: Sample) -> dict[MeasureName, Estimate]:
        return {name: self.named(name, sample) for name in KINDS[self.prices.kind].measures}

    def divided(self, ways: int) -> "Estimator":
        """For so many bounds that must hold together."""
        return replace(self, delta=self.delta / ways)

    def unsupported(self) -> "Estimator":
        """For rows that had a part in choosing the policy."""
        return replace(self, supported=frozenset())

"""The one judge: from samples and assumptions to bounds and the results of gates."""

from dataclasses import dataclass
from functools import cached_property

from signoff.inputs.config.schema import Config
from signoff.metrics.bounds.estimator import Estimator
from signoff.metrics.core.kinds import FREE_OF_POLICY, MeasureName
from signoff.metrics.core.measures import Limit
from signoff.metrics.gates.results import GateJudge, GateResult
from signoff.metrics.gates.samples import Samples
from signoff.report.study.assumptions import Assumption, Status, blind, supported


@dataclass(frozen=True, kw_only=True)
class Judge:
    """Judges one target in one period."""

    config: Config
    samples: Samples
    assumptions: tuple[Assumption, ...]
    searched: bool = False  # these rows also chose the policy
    more_looks: bool = False  # more labels may follow, so a gate fails only on its opposite bound

    @cached_property
    def blind(self) -> frozenset[MeasureName]:
        """Return the measures that these rows cannot show."""
        return blind(self.assumptions)

    @cached_property
    def _certified(self) -> frozenset[MeasureName]:
        """Name the measures that rest on a certificate.

        On the rows that chose the policy only a certificate holds, and what no threshold moves.
        """
        return supported(self.assumptions) - set(FREE_OF_POLICY) if self.searched else frozenset()

    @cached_property
    def estimator(self) -> Estimator:
        config = self.config
        return Estimator(
            design=config.design_named(self.samples.design),
            prices=config.prices,
            delta=config.bounds.delta,
            supported=supported(self.assumptions) - self._certified,
            gated=config.gated_extras,
            can_guarantee=not any(each.status is Status.EXCUSED for each in self.assumptions),
        )

    def results(self, gate: Limit) -> list[GateResult]:
        """Judge a gate in each of its groups."""
        method = self.config.certificate_for(gate)
        method = "staircase/1" if method and self.samples.whole.gaps else method
        judge = GateJudge(
            estimator=self.estimator,
            certificates=dict.fromkeys(self._certified, method) if method else {},
            certified_gates=sum(not each.is_free_of_policy for each in self.config.gates),
            blind=self.blind,
            more_looks=self.more_looks,
        )
        return judge.results(gate, self.samples)

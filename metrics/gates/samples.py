"""All that gates are judged on, and what each gate measures there."""

from dataclasses import dataclass, field

from signoff.metrics.bounds.design import DesignName
from signoff.metrics.bounds.estimator import Estimator
from signoff.metrics.bounds.sample import NOTHING, CountedSample
from signoff.metrics.core.cases import ANSWERS, TRUTHS
from signoff.metrics.core.measures import Limit
from signoff.metrics.gates.differences import Gap, from_baseline, largest_gap

_NO_OTHER = "(any other)"


@dataclass(frozen=True, kw_only=True)
class Samples:
    """The judged rows and their parts. A group or class that is known of, but has no rows, is empty."""

    design: DesignName
    whole: CountedSample
    groups: dict[str, dict[str, CountedSample]] = field(default_factory=dict)
    classes: dict[str, CountedSample] = field(
        default_factory=dict
    )  # a selective task's rows, by their true class
    answers: dict[str, CountedSample] = field(default_factory=dict)  # and by the class that was answered

    def by(self, column: str) -> dict[str, CountedSample]:
        return (self.groups | {TRUTHS: self.classes, ANSWERS: self.answers})[column]

    def judged(self, gate: Limit) -> dict[str, CountedSample]:
        """Return the groups that a gate covers. One that it asks for and these rows lack is empty."""
        parts = gate.covered(self.by(gate.column).items()) if gate.column else {}
        if gate.excepted and not parts:  # a gate on no group at all must not be met
            return {_NO_OTHER: NOTHING}
        return parts | {group: NOTHING for group in gate.only if group not in parts}

    def scopes(self, gate: Limit) -> list[str | None]:
        """Return the groups in each of which a gate must hold. None stands for all the rows."""
        return list(self.judged(gate)) if gate.by else [None]

    def measured(self, gate: Limit, group: str | None, estimator: Estimator) -> Gap:
        """Estimate what a gate limits, in one of its scopes. Only a difference has sides."""
        parts = self.judged(gate)
        if gate.between:
            return largest_gap(gate.measure, parts, estimator, gate.by_amount, ratio=gate.ratio)
        sample = self.whole if group is None else parts[group]
        if gate.against:
            return from_baseline(gate, sample, estimator)
        return Gap(gate.measure, estimator.named(gate.measure, sample, gate.by_amount), sides=())

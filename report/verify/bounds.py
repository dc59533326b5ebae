"""Checks that no stored bound is tighter than the method that it names allows."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeAlias, cast

from signoff.inputs.config.schema import Config
from signoff.metrics.bounds.estimator import Estimator
from signoff.metrics.bounds.sample import CountedSample
from signoff.metrics.core.estimate import Estimate
from signoff.metrics.core.kinds import FREE_OF_POLICY, MEASURE_NAMES, MeasureName
from signoff.metrics.core.measures import Limit
from signoff.metrics.describe.assessment import Assessment, Comparison
from signoff.metrics.describe.prevalence import at_prevalence
from signoff.metrics.gates.contrasts import compare_decisions
from signoff.metrics.gates.differences import largest_gap
from signoff.metrics.gates.samples import Samples
from signoff.metrics.screens.drift import followed
from signoff.report.record.schema import claims
from signoff.report.record.schema.commentary import Assumption
from signoff.report.record.schema.record import Findings
from signoff.report.verify.differences import differences, is_close
from signoff.report.verify.registry import METHODS, objection

Estimating: TypeAlias = Callable[[Estimator], Estimate]


def holds(estimate: claims.Estimate) -> bool:
    return estimate.standing in ("guaranteed", "approximate")


@dataclass(frozen=True, kw_only=True)
class BoundChecker:
    """Holds the estimates of one judgement against its samples."""

    settings: Config
    samples: Samples
    assumptions: Sequence[Assumption]
    chose_the_policy: bool = False  # these rows did

    def is_undermined(self, measure: str) -> bool:
        """Say whether the record itself calls false an assumption that this measure rests on."""
        return any(each.status == "violated" and measure not in each.spares for each in self.assumptions)

    def is_blind(self, measure: str) -> bool:
        """Say whether the record itself calls what was observed of this measure biased."""
        return any(each.blinds and measure not in each.spares for each in self.assumptions)

    def worked_out(self, formula: str, delta: float, estimating: Estimating) -> Estimate:
        """Return an estimate as the method of that name gives it."""
        method, every = METHODS[formula], frozenset(MEASURE_NAMES)
        design = method.design(self.settings.design_named(self.samples.design))
        estimator = Estimator(design=design, prices=self.settings.prices, delta=delta, supported=every)
        return estimating(replace(estimator, superseded=method.superseded))

    def faults(
        self, where: str, claim: claims.Estimate, measure: str, estimating: Estimating
    ) -> Iterator[str]:
        """Name what is wrong with one estimate. `measure` says which assumptions it rests on."""
        if reason := objection(claim.formula, METHODS.get(claim.formula)):
            yield f"{where} {reason}"
            return
        due = self.worked_out(claim.formula, claim.delta, estimating)
        counted = ("value",) if due.k is None else ("k", "n", "value")
        caps = ("largest_unit", "largest_weight", "largest_amount") if claim.formula[-2:] != "/0" else ()
        for name in (*counted, *caps):
            yield from differences(getattr(claim, name), getattr(due, name), f"{where}.{name}")
        if claim.max_amount != due.max_amount or due.max_amount not in (None, self.settings.data.max_amount):
            yield f"{where}.max_amount is {claim.max_amount!r}, which its evidence or settings contradict"
        yield from differences(claim.above_cap, due.above_cap, f"{where}.above_cap")
        if due.value is not None and claim.method != due.method:
            yield f"{where} names the method {claim.formula}, which does not apply to these counts"
        yield from tighter(f"{where}.lower", claim.lower, due.lower, is_lower=True)
        yield from tighter(f"{where}.upper", claim.upper, due.upper, is_lower=False)
        if holds(claim):
            yield from self._overstated(where, claim, measure, due)

    def _overstated(self, where: str, claim: claims.Estimate, measure: str, due: Estimate) -> Iterator[str]:
        allowed = self.settings.bounds.delta
        if claim.delta > allowed and not is_close(claim.delta, allowed):
            yield f"{where}.delta is {claim.delta!r}, but the settings allow {allowed!r}"
        is_flattered = self.chose_the_policy and measure not in FREE_OF_POLICY
        if is_flattered or self.is_undermined(measure):
            yield f"{where}.standing is {claim.standing!r}, although an assumption of its bounds is false"
        if claim.standing == "guaranteed" and due.standing != "guaranteed" and due.value is not None:
            yield f"{where}.standing is 'guaranteed', but should be 'approximate'"

    def of_measures(
        self, where: str, measures: Mapping[str, claims.Estimate], sample: CountedSample
    ) -> Iterator[str]:
        for name, claim in measures.items():
            rests_on = name if name in MEASURE_NAMES else "cost"
            yield from self.faults(f"{where}{name}", claim, rests_on, partial(followed, name, sample))

    def of_gate(self, where: str, gate: claims.Gate) -> Iterator[str]:
        return self.faults(f"{where}.estimate", gate.estimate, gate.measure, self.estimating(gate))

    def estimating(self, gate: claims.Gate) -> Estimating:
        limit = gate.limit.to(Limit)
        return lambda estimator: self.samples.measured(limit, gate.group, estimator).estimate


def tighter(where: str, stored: float | None, due: float | None, *, is_lower: bool) -> Iterator[str]:
    """Name a bound that claims more than is due. One that claims less is allowed."""
    if stored is None:
        return
    claims_more = due is None or (stored > due if is_lower else stored < due)
    if claims_more and not (due is not None and is_close(stored, due)):
        yield f"{where} is {stored!r}, but its method allows {due!r}"


def of_sign_off(f: Findings, checker: BoundChecker) -> Iterator[str]:
    """Name the faults in all of a sign-off's bounds but those of its gates."""
    samples = checker.samples
    yield from checker.of_measures("measures.", f.measures, samples.whole)
    for column, parts in f.groups.items():
        for value, part in parts.items():
            where = f"groups.{column}.{value}.measures."
            yield from checker.of_measures(where, part.measures, samples.groups[column][value])
    for value, part in f.classes.items():
        for name, claim in part.measures.items():
            sample = (samples.answers if name == "precision" else samples.classes)[value]
            yield from checker.of_measures(f"classes.{value}.measures.", {name: claim}, sample)
    for column, gap in f.gaps.items():
        yield from checker.faults(
            f"gaps.{column}", gap.estimate, gap.measure, partial(_gap, gap, column, samples)
        )
    for at, scenario in enumerate(f.prevalence):
        for name in ("precision", "cost"):
            estimating = partial(_at_prevalence, name, scenario.prevalence, samples.whole)
            yield from checker.faults(f"prevalence[{at}].{name}", getattr(scenario, name), "cost", estimating)
    if f.calibration and f.calibration.observed_to_expected:
        stated = {"observed_to_expected": f.calibration.observed_to_expected}
        yield from checker.of_measures("calibration.", stated, samples.whole)
    if f.drift:
        yield from checker.of_measures(
            "drift.", {each.measure: each.now for each in f.drift.shifts}, samples.whole
        )
    if f.comparison:
        yield from _of_comparison(f.comparison, checker)


def _of_comparison(stored: claims.Comparison, checker: BoundChecker) -> Iterator[str]:
    for name, part in (("baseline", stored.baseline), ("own", stored.own)):
        if part:
            sample = part.to(Assessment).sample
            yield from checker.of_measures(f"comparison.{name}.measures.", part.measures, sample)
    joint = stored.to(Comparison).joint_sample
    if joint:
        for name in ("cost", "errors"):
            estimating = partial(_difference, name, joint)
            yield from checker.faults(f"comparison.{name}", getattr(stored, name), "cost", estimating)


def _gap(gap: claims.Gap, column: str, samples: Samples, estimator: Estimator) -> Estimate:
    name = cast(MeasureName, gap.measure)
    return largest_gap(name, samples.groups[column], estimator, least_cases=gap.least_cases).estimate


def _at_prevalence(name: str, prevalence: float, sample: CountedSample, estimator: Estimator) -> Estimate:
    return at_prevalence(prevalence, sample, estimator)[name]


def _difference(name: str, joint: CountedSample, estimator: Estimator) -> Any:
    return getattr(compare_decisions(joint, estimator), name)

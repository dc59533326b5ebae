"""The names of things, and the phrases that several sections share."""

from decimal import Decimal
from typing import cast

from signoff.metrics.core.cases import Direction
from signoff.metrics.core.costs import PriceName
from signoff.metrics.core.measures import (
    ANSWERED,
    CLEARED,
    FLAGGED,
    NEGATIVES,
    POSITIVES,
    RATES,
    Limit,
    MeasureName,
)
from signoff.metrics.core.policy import Kind, Policy
from signoff.metrics.designs.design import Estimate
from signoff.metrics.judging.gates import Evidence
from signoff.phrases import counted
from signoff.report.render import numbers
from signoff.report.render.numbers import Rounding
from signoff.report.study.evidence import Reuse
from signoff.report.study.findings import Findings
from signoff.report.text import listed, upper_first, user

KIND_NAMES: dict[Kind, str] = {
    "threshold": "a single threshold",
    "band": "a review band",
    "selective": "selective answering",
}
ACTION_NAMES: dict[Kind, tuple[str, ...]] = {
    "threshold": ("flag", "review", "clear"),
    "band": ("flag", "review", "clear"),
    "selective": ("answer", "abstain"),
}
EVIDENCE_NAMES: dict[Evidence, str] = {
    "held-out": "Held out",
    "prespecified": "Prespecified",
    "certified": "Certified",
    "exploratory": "Exploratory",
}
REUSE: dict[Reuse, str] = {
    "chose-a-policy": "The judged rows were used earlier to choose a policy",
    "judged-another-policy": "The judged rows were already used to test another policy or model",
    "overlapped-before": "An earlier run found that the judged rows overlap the validation rows",
    "seen-under-other-gates": "These rows were seen earlier under other gates or bound settings",
}
KEY_MEASURES: dict[Kind, list[MeasureName]] = {
    "threshold": ["recall", "precision", "false_positive_rate"],
    "band": ["miss_rate", "precision", "abstain_rate"],
    "selective": ["risk", "coverage"],
}

# Each measure's name, and what its "k of n" counts.
_MEASURES: dict[MeasureName, tuple[str, str]] = {
    "recall": ("recall", "positives flagged"),
    "miss_rate": ("miss rate", "positives cleared"),
    "false_positive_rate": ("false positive rate", "negatives flagged"),
    "specificity": ("specificity", "negatives cleared"),
    "precision": ("precision", "flagged cases are positive"),
    "npv": ("negative predictive value", "cleared cases are negative"),
    "risk": ("risk", "decisions are wrong"),
    "flag_rate": ("flag rate", "cases flagged"),
    "coverage": ("coverage", "cases decided without review"),
    "abstain_rate": ("review rate", "cases sent to review"),
    "cost": ("cost per case", ""),
}
_SELECTIVE: dict[MeasureName, tuple[str, str]] = {
    "risk": ("risk", "answers are wrong"),
    "coverage": ("coverage", "cases answered"),
    "abstain_rate": ("abstention rate", "cases not answered"),
}
_DENOMINATORS: dict[tuple[int, ...], str] = {
    POSITIVES: "positive",
    NEGATIVES: "negative",
    FLAGGED: "flagged case",
    CLEARED: "cleared case",
    ANSWERED: "answered case",
}


def operator(direction: Direction) -> str:
    return "≥" if direction == "higher" else "≤"


class Words:
    """Phrases in the terms of one result: its task, its unit and its splits."""

    def __init__(self, findings: Findings) -> None:
        self.findings, self.kind = findings, findings.kind
        self.selective = self.kind == "selective"
        self.flag, self.flagged = ("answer", "answered") if self.selective else ("flag", "flagged")
        self.positive, self.negative = (
            ("right answer", "wrong answer") if self.selective else ("positive", "negative")
        )
        two_splits = findings.basis.test_rows is not None
        self.judged_rows = "the test rows" if two_splits else "these rows"
        self.choosing_rows = "the validation rows" if two_splits else "these rows"
        self.unit = user(findings.settings.costs.unit) if findings.settings.costs.unit else ""
        self.baseline = "the baseline’s ranking of the same answers" if self.selective else "the baseline"
        bounds = findings.settings.bounds
        self.confidence = numbers.exact_percent(bounds.confidence)
        self.surely = f"with {'about ' * bool(findings.settings.data.cluster)}{self.confidence} confidence"
        self.bound_level = f"{'one' if bounds.sides == 1 else 'two'}-sided {self.confidence}"

    def name(self, measure: MeasureName) -> str:
        return self._entry(measure)[0]

    def title(self, measure: MeasureName) -> str:
        return upper_first(self.name(measure))

    def _entry(self, measure: MeasureName) -> tuple[str, str]:
        return (_SELECTIVE.get(measure) if self.selective else None) or _MEASURES[measure]

    def denominator(self, measure: MeasureName) -> str:
        return _DENOMINATORS.get(RATES[measure].among, "case") if measure != "cost" else "case"

    def tally(self, measure: MeasureName, estimate: Estimate) -> str:
        """The counts behind a value, or why it has none."""
        if not estimate.n:
            return f"there are no {self.denominator(measure)}s"
        if estimate.k is None:
            return f"mean of {counted(estimate.n, 'case')}" + (self.unit and f", in {self.unit}")
        return f"{estimate.k:,} of {estimate.n:,} {self._entry(measure)[1]}"

    def value(
        self,
        measure: MeasureName,
        value: float | None,
        rounding: Rounding = "nearest",
        limit: Limit | None = None,
    ) -> str:
        return (numbers.amount if measure == "cost" else numbers.percent)(value, rounding, limit)

    def span(self, measure: MeasureName, lower: float | None, upper: float | None) -> str:
        if lower is None or upper is None:
            return "–"
        return f"{self.value(measure, lower, 'lower')} to {self.value(measure, upper, 'upper')}"

    def limit_value(self, limit: Limit) -> str:
        return (numbers.exact if limit.measure == "cost" else numbers.exact_percent)(limit.value)

    def limit(self, limit: Limit) -> str:
        return f"{'≥' if limit.side == 'min' else '≤'}\u00a0{self.limit_value(limit)}"

    def requirement(self, limit: Limit) -> str:
        return f"{self.name(limit.measure)} {self.limit(limit)}"

    def money(self, printed: str) -> str:
        return f"{printed}\u00a0{self.unit}" if self.unit else printed

    def per_case(self, total: float, rows: int) -> str:
        return self.money(numbers.amount(total / rows))

    def comparison(self, policy: Policy, score: float) -> str:
        return f"score\u00a0{operator(policy.direction)}\u00a0{numbers.threshold(score)}"

    def rule(self, policy: Policy) -> str:
        """The whole rule as a clause, such as "flag when score ≥ 0.3, otherwise clear"."""
        first = (
            policy.threshold is not None and f"{self.flag} when {self.comparison(policy, policy.threshold)}"
        )
        if policy.review_from is not None:
            review = f"review when {self.comparison(policy, policy.review_from)}"
            return f"{f'{first}, else' if first else 'flag nothing;'} {review}, otherwise clear"
        return (
            f"{first}, otherwise {'abstain' if self.selective else 'clear'}"
            if first
            else f"{self.flag} nothing"
        )

    def thresholds(self, policy: Policy) -> str:
        """The rule in few enough words for a table cell."""
        sign = operator(policy.direction)
        parts = [f"{self.flag} nothing"]
        if policy.threshold is not None:
            parts = [f"{self.flag}\u00a0{sign}\u00a0{numbers.threshold(policy.threshold)}"]
        if policy.review_from is not None:
            parts.append(f"review\u00a0{sign}\u00a0{numbers.threshold(policy.review_from)}")
        return ", ".join(parts)

    def overlap(self) -> str:
        overlap = self.findings.basis.overlap
        shared = [counted(n, noun) for n, noun in ((overlap.ids, "id"), (overlap.clusters, "cluster")) if n]
        how = f"share {listed(shared)}" if shared else "have the same scores and labels"
        return f"The validation and test rows {how}"

    def changed(self) -> str:
        names = {"bounds": "bound settings", "cluster": "cluster column"}
        changed = [names.get(name, name) for name in self.findings.basis.history.changed]
        return listed(changed) or "gates or bound settings"

    def why_uncertifiable(self, gates: list[Limit]) -> str:
        """What rules certification out, however many rows there are; or nothing."""
        if self.findings.settings.data.cluster:
            return "a search over clustered rows cannot be certified"
        for gate in gates:
            if not gate.certifiable(self.kind):
                which = "for each group" if gate.by else f"on {self.name(gate.measure)}"
                return f"a gate {which} needs separate test rows"
        return ""

    def shift(self, measure: str) -> str:
        names = {
            "prevalence": "share of cases that the model gets right"
            if self.selective
            else "share of positives",
            "answered_if_right": "share of right answers given",
            "answered_if_wrong": "share of wrong answers given",
        }
        return names.get(measure) or self.name(cast(MeasureName, measure))

    def moved(self) -> str:
        """What has moved since the freeze, as a sentence; or nothing."""
        drift = self.findings.drift
        moved = [self.shift(shift.measure) for shift in drift.shifts if shift.moved] if drift else []
        return (
            f"Since the freeze, the {listed(moved, 8)} {'has' if len(moved) == 1 else 'have'} moved."
            if moved
            else ""
        )

    def trivial(self, name: str) -> str:
        return {
            "flag_all": "answering all" if self.selective else "flagging all",
            "abstain_all": "answering none" if self.selective else "reviewing all",
            "clear_all": "clearing all",
        }[name]

    def priced(self, name: PriceName) -> str:
        if name == "abstain":
            return "an abstention" if self.selective else "a review"
        return (
            "a miss" if name == "false_negative" else "a wrong answer" if self.selective else "a false flag"
        )

    def prices(self) -> str:
        """What each outcome costs, and whether anybody said so."""
        costs = self.findings.settings.costs
        stated: list[tuple[str, Decimal | int | None]] = [(self.priced("error"), costs.error)]
        if not self.selective:
            stated = [("a miss", costs.false_negative), ("a false flag", costs.false_positive)]
        defaults = [name for name, cost in stated if cost is None]
        stated = [(name, 1 if cost is None else cost) for name, cost in stated]
        stated += [(self.priced("abstain"), costs.abstain)]
        stated += [
            ("a true flag", costs.true_positive or None),
            ("a true clear", costs.true_negative or None),
        ]
        (first, cost), *rest = [(name, numbers.exact(Decimal(c))) for name, c in stated if c is not None]
        sentence = (
            upper_first(listed([f"{first} costs {self.money(cost)}", *(f"{n} {c}" for n, c in rest)])) + "."
        )
        return sentence + (
            f" No cost was stated for {' or '.join(defaults)}; 1 is the default." if defaults else ""
        )

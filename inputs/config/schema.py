"""What a configuration may say. `file` reads one; `rules` checks it as a whole."""

import math
from collections.abc import Iterable
from dataclasses import replace
from decimal import Decimal
from typing import Annotated, Any, Literal, TypeAlias

from pydantic import (
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    model_validator,
)

from signoff.inputs.config.data import ANSWER_KEYS, Data, Probabilities
from signoff.inputs.config.keys import (
    Amount,
    Classes,
    Counts,
    Keys,
    Labels,
    Name,
    Positive,
    Resolution,
    Score,
    Share,
    Skill,
    Text,
    Texts,
    as_list,
    as_number,
)
from signoff.inputs.config.limits import Constraint, Constraints, Gates
from signoff.metrics.bounds.design import (
    ByClass,
    Clusters,
    Design,
    DesignName,
    IndependentRows,
    Stratified,
    Weighted,
)
from signoff.metrics.choice.certify import MONOTONE, certificate_for
from signoff.metrics.core.costs import Prices
from signoff.metrics.core.kinds import KINDS, ONLY_IF_GATED, Kind, MeasureName, Traits, of_classes
from signoff.metrics.core.measured import MeasuredRate, rate_in
from signoff.metrics.core.measures import Limit

MAX_TARGETS = 50
ANY_TARGET = "(any target)"  # the name of all targets as one
JOINT_SCORES = (1.0, 0.5, 0.0)  # that stand for the strictest action of any target, by that action
MAX_SECTION = 100_000  # bytes of a file, or characters of text
# All targets as one lack these keys, as the reader works their score and label out from each target's.
_OF_EACH_TARGET = (
    *("score", "direction", "scale", "prediction", "resolution", "action", "actions"),
    *("label", "positive", "negative", "ignore"),
)


class Model(Keys):
    """What is being approved. Everything here is printed."""

    name: Name
    version: Name
    owner: Text | None = None
    intended_use: Text | None = None
    not_for: Text | None = None
    """Uses that the approval does not cover."""
    artifact: Text | None = None
    """The model's file, which is hashed into the record."""
    sha256: Annotated[str, Field(pattern="^[0-9a-f]{64}$")] | None = None
    """That hash. If it is stated, the file must have it."""
    uri: Text | None = None
    commit: Name | None = None
    unit: Text | None = None
    """What one row is."""
    period: Text | None = None
    volume: Positive | None = None
    """The cases in service in each period, so that the report can give totals."""
    per: Annotated[str, Field(min_length=1, max_length=16)] | None = None
    """That period; a day unless stated."""
    limitations: Texts = ()
    signers: Annotated[tuple[Name, ...], Field(min_length=1, max_length=6)] | None = None
    """The roles that sign, one signature box each."""


class ByAmount(Keys):
    """A cost that grows with the case's amount."""

    each: Amount = Decimal(0)
    per_amount: Amount = Decimal(0)


Cost: TypeAlias = Amount | ByAmount


class Costs(Keys):
    """What each outcome costs. An error costs 1 unless stated; a gain is a negative cost."""

    false_positive: Cost | None = None
    false_negative: Cost | None = None
    true_positive: Cost | None = None
    true_negative: Cost | None = None
    error: Cost | None = None
    """A wrong answer, in a selective or multiclass task."""
    confusion: dict[str, dict[str, Annotated[Amount, Field(ge=0)]]] | None = None
    """The cost of a wrong answer by the true class, and then by the answer. Any other costs `error`."""
    abstain: Cost | None = None
    """A review, which turns the band on; or an abstention, in a selective task."""
    unit: Annotated[str, Field(max_length=24)] | None = None

    @property
    def other_error(self) -> Decimal:
        """Return the cost of a wrong answer that `confusion` does not list."""
        return self.parts()[0].get("error", Decimal(1))

    @property
    def dearest_error(self) -> Decimal:
        return max(
            [self.other_error, *(cost for row in (self.confusion or {}).values() for cost in row.values())]
        )

    def parts(self) -> tuple[dict[str, Decimal], dict[str, Decimal]]:
        """Return, for each stated cost, what a case costs and what each unit of its amount does."""
        stated = {name: cost for name, cost in self if isinstance(cost, Decimal | ByAmount)}
        return (
            {name: cost.each if isinstance(cost, ByAmount) else cost for name, cost in stated.items()},
            {name: cost.per_amount for name, cost in stated.items() if isinstance(cost, ByAmount)},
        )


class Review(Keys):
    """How well reviewers do, in a review band. Without this they are taken to make no errors."""

    recall: Skill | Counts = Decimal(1)
    """Of reviewed positives, the share that they find; or counts, such as "26/30"."""
    specificity: Skill | Counts = Decimal(1)
    """Of reviewed negatives, the share that they clear; or counts."""


def _number_or_table(value: Any, check: ValidatorFunctionWrapHandler) -> Any:
    """Check a threshold or a table of them, with one message for both."""
    try:
        return check(value)
    except ValidationError:
        raise ValueError("must be a number, or with by a table of numbers") from None


_Edge: TypeAlias = Annotated[
    Score | Annotated[dict[Name, Score], Field(min_length=1)], WrapValidator(_number_or_table)
]


class FixedPolicy(Keys):
    """The policy, as far as it is fixed beforehand. Thresholds that it does not state are chosen."""

    model_config = ConfigDict(populate_by_name=True, serialize_by_alias=True)

    by: Text | None = None
    """A column, each of whose values has its own threshold or band."""
    threshold: _Edge | None = None
    """With `by`, a table of one for each value."""
    abstain_from: _Edge | None = None
    rule: Text | None = None
    """The rules behind the `action` column, in words. They are printed beside the thresholds."""
    frozen: str | None = Field(None, alias="from")
    """The policy.json of an earlier report."""


class Bounds(Keys):
    confidence: Annotated[float, Field(gt=0.5, le=0.999999)] = 0.95
    sides: Annotated[Literal[1, 2], BeforeValidator(as_number)] = 1
    search: Literal["staircase", "sgr"] = "staircase"
    chance: Annotated[float, Field(ge=0.5, le=0.999)] = 0.9
    """The chance of passing on the test rows that the policy is chosen for."""
    looks: Annotated[int, Field(ge=1, le=20), BeforeValidator(as_number)] = 1
    """How often the rows may be judged as they are topped up. Each look gets its share of the error level."""

    @property
    def alpha(self) -> float:
        return float(1 - Decimal(repr(self.confidence)))

    @property
    def delta(self) -> float:
        """Return the error level of one bound."""
        return self.alpha / self.sides / self.looks


class StricterBounds(Bounds):
    """The bounds of a later try. No file can state them, and a configuration is stored without `stricter`."""

    stricter: float

    @property
    def alpha(self) -> float:
        return super().alpha / self.stricter


class Sampling(Keys):
    """A pool of scored rows, of which `signoff sample` says which to label."""

    pool: str | None = None
    """Scored rows from service, with ids and no labels."""
    labels: str | None = None
    """The ids with their labels, as they come back. By default, the sheets themselves."""
    proxy: Text | None = None
    """A column with a cheap guess at the label, in the pool and any validation rows."""
    raters: tuple[Name, Name] | None = None
    """Two columns of the sheet, which give a row its label where they agree."""
    budget: Annotated[int, Field(ge=1, le=10**9), BeforeValidator(as_number)] | None = None
    """The most labels on all sheets together. By default, each look has as many as give `chance`."""


class Sensitivity(Keys):
    prevalence: Annotated[
        tuple[Share, ...],
        Field(max_length=20),
        BeforeValidator(as_list, json_schema_input_type=Share | list[Share]),
    ] = ()


class Baseline(Keys):
    """The model in service, scored on the same rows."""

    model_config = ConfigDict(populate_by_name=True, serialize_by_alias=True)

    score: Text | None = None
    """Not needed in a multiclass task, where without one it always answers."""
    threshold: Score | None = None
    """Chosen by the same rule as the policy unless stated."""
    abstain_from: Score | None = None
    frozen: str | None = Field(None, alias="from")
    """Its policy.json, in place of the thresholds."""
    name: Text | None = None
    """What to call it. With `from`, its model and version."""
    correct: Text | None = None
    """In a selective task, whether its own answer was right."""
    prediction: Text | None = None
    """Or its own answer."""
    resolution: Resolution | None = None
    """A grid on its own scale, for very large data."""

    @property
    def column(self) -> str:
        """Return the column by which it is known."""
        return self.score or self.prediction or ""


class OwnSection(Keys):
    """The organisation's own text, as Markdown without raw HTML."""

    title: Name
    file: Text | None = None
    text: Annotated[str, Field(min_length=1, max_length=MAX_SECTION)] | None = None
    """In place of a file."""


class Style(Keys):
    """An organisation's look, and its own sections."""

    paper: Literal["A4", "Letter"] = "A4"
    logo: str | None = None
    """An SVG, PNG or JPEG file."""
    stylesheet: str | None = None
    """A CSS file, applied after the built-in one."""
    section: Annotated[tuple[OwnSection, ...], Field(max_length=20)] = ()


class Target(Keys):
    """One of a model's several labels. Whatever it states replaces the configuration's, whole."""

    name: Name
    score: Text | None = None
    """Not needed with `probabilities`."""
    label: Text | None = None
    """Not needed with `correct`."""
    correct: Text | None = None
    """Any of `correct`, `prediction` and `probabilities` replaces all three in [data]."""
    prediction: Text | None = None
    probabilities: Probabilities | None = None
    action: Text | None = None
    proxy: Text | None = None
    """With [sample], a column with a cheap guess at this target's label."""
    positive: Classes | None = None
    negative: Labels | None = None
    costs: Costs | None = None
    policy: FixedPolicy | None = None
    constraint: Constraints | None = None
    gate: Gates | None = None
    baseline: Baseline | None = None


class Config(Keys):
    """A signoff configuration. Paths are relative to its file."""

    model: Model
    data: Data = Field(default_factory=Data)
    sample: Sampling | None = None
    costs: Costs = Field(default_factory=Costs)
    review: Review | None = None
    policy: FixedPolicy | None = None
    constraint: Constraints = ()
    gate: Gates = ()
    bounds: Bounds = Field(default_factory=Bounds)
    sensitivity: Sensitivity = Field(default_factory=Sensitivity)
    baseline: Baseline | None = None
    report: Style = Field(default_factory=Style)
    target: Annotated[tuple[Target, ...], Field(max_length=MAX_TARGETS)] = ()

    @model_validator(mode="after")
    def _settle(self) -> "Config":
        vars(self).update({} if self.target else self._implied())
        return self

    def _implied(self) -> dict[str, Any]:
        """Return the tables that follow from the rest. A model that never abstains has a fixed policy."""
        found: dict[str, Any] = {}
        if self.scores_by_cost:
            found["data"] = self.data.model_copy(update={"direction": "lower"})
        if not (self.has_threshold or self.policy):
            found["policy"] = FixedPolicy(threshold=self.open_threshold)
        baseline = self.baseline
        if baseline and not baseline.score and baseline.threshold is None:
            found["baseline"] = baseline.model_copy(update={"threshold": self.open_threshold})
        return found

    @property
    def implied_keys(self) -> list[tuple[str, str]]:
        """Return the tables and keys that follow from the rest, and so need not be stated."""
        is_implied = {
            ("data", "direction"): self.scores_by_cost,
            ("policy", "threshold"): not self.has_threshold,
            ("baseline", "threshold"): self.baseline and not self.baseline.score,
        }
        return [place for place, applies in is_implied.items() if applies]

    @property
    def has_threshold(self) -> bool:
        """Say whether a score decides anything. It does not for classes that are always answered."""
        return self.data.task != "multiclass" or self.costs.abstain is not None

    @property
    def scores_by_cost(self) -> bool:
        """Say whether the score is the expected cost of the answer."""
        return bool(self.costs.confusion and self.data.probabilities)

    @property
    def open_threshold(self) -> float:
        """Return the threshold that every score reaches."""
        return math.inf if self.scores_by_cost or self.data.direction == "lower" else -math.inf

    def with_data(self, **keys: Any) -> "Config":
        """Return a copy with these keys of [data] replaced, and not checked again."""
        return self.model_copy(update={"data": self.data.model_copy(update=keys)})

    def made_stricter(self, times: float) -> "Config":
        """Return a copy whose every error level is so many times below the stated one."""
        stated = {key: getattr(self.bounds, key) for key in Bounds.model_fields}
        bounds = Bounds(**stated) if times == 1 else StricterBounds(**stated, stricter=times)
        return self.model_copy(update={"bounds": bounds})

    def held_to(self, limits: Iterable[Limit]) -> "Config":
        """Return a copy with more constraints."""
        more = (Constraint(measure=each.measure, **{each.side: Decimal(repr(each.value))}) for each in limits)
        return self.model_copy(update={"constraint": (*self.constraint, *more)})

    def by_target(self) -> dict[str, "Config"]:
        """Return each target's own configuration."""
        found = {}
        for target in self.target:
            own = {key: value for key, value in target if value is not None and key != "name"}
            columns = {key: own.pop(key) for key in Data.model_fields.keys() & own}
            if "positive" in columns:
                columns.setdefault("negative", None)
            if columns.keys() & ANSWER_KEYS:
                columns = dict.fromkeys(ANSWER_KEYS) | columns
            if (target.action or self.data.action) and self.data.score == "score":
                columns.setdefault("score", False)  # a target has only the score that is named for it
            if (proxy := own.pop("proxy", None)) and self.sample:
                own["sample"] = self.sample.model_copy(update={"proxy": proxy})
            own.setdefault("gate", tuple(gate for gate in self.gate if not gate.joint))
            alone = self.with_data(**columns).model_copy(update=own | {"target": ()})
            found[target.name] = alone.model_copy(update=alone._implied())
        return found

    def together(self) -> "Config | None":
        """Return the configuration of binary targets as one, with the joint gates."""
        if not self.target or self.data.task != "binary":
            return None
        reviews = [own.costs.abstain for own in self.by_target().values() if own.costs.abstain is not None]
        gates = tuple(gate.model_copy(update={"joint": None}) for gate in self.gate if gate.joint)
        return self.with_data(
            **{key: Data.model_fields[key].default for key in _OF_EACH_TARGET},
            **self.data.grouping(column for gate in gates for column in gate.columns),
        ).model_copy(
            update={
                "costs": self.costs.model_copy(update={"abstain": reviews[0] if reviews else None}),
                "review": self.review if reviews else None,
                "policy": FixedPolicy(
                    threshold=JOINT_SCORES[0], abstain_from=JOINT_SCORES[1] if reviews else None
                ),
                "gate": gates,
                "constraint": (),
                "sensitivity": Sensitivity(),
                "baseline": None,
                "sample": self.sample and self.sample.model_copy(update={"proxy": None}),
                "report": Style(),
                "target": (),
            }
        )

    @property
    def kind(self) -> Kind:
        if self.data.task != "binary":
            return "selective"
        return "threshold" if self.costs.abstain is None else "band"

    @property
    def by(self) -> str | None:
        """Return the column whose values have thresholds of their own."""
        return self.policy.by if self.policy else None

    @property
    def has_plain_policy(self) -> bool:
        return not (self.by or self.data.action)

    @property
    def fixes_policy(self) -> bool:
        """Say whether nothing about the policy is left to choose."""
        stated = self.policy and (self.policy.frozen or self.policy.threshold is not None)
        return bool(stated) or not self.data.score

    @property
    def traits(self) -> Traits:
        return of_classes(self.has_threshold) if self.data.task == "multiclass" else KINDS[self.kind]

    @property
    def design(self) -> Design:
        data = self.data
        if data.weight:
            return self.design_named("weighted")
        if data.service_prevalence:
            return self.design_named("by-class")
        return self.design_named("clustered" if data.cluster else "independent")

    def certificate_for(self, gate: Limit) -> str | None:
        """Name the method that can prove a gate on the rows that choose the policy, if there is one."""
        if not self.has_plain_policy:  # a certificate is for a search among single thresholds
            return None
        method = certificate_for(gate, self.design, self.prices, self.bounds.search)
        # Only the search over plain rows counts a dropped row as the worst case.
        return None if method == MONOTONE and self.data.missing == "drop" else method

    @property
    def optional_roles(self) -> tuple[str, ...]:
        """Return the roles in whose columns a gap drops no row."""
        return ("baseline", "id")

    def design_named(self, name: DesignName) -> Design:
        """Return one way in which rows may have been drawn, with the caps that these settings state."""
        if name == "stratified":
            return Stratified(self.design)
        if name == "by-class":
            return ByClass(self.data.max_cluster, self.data.measured_prevalence)
        if name == "weighted":
            return Weighted(self.data.max_cluster)
        return Clusters(self.data.max_cluster) if name == "clustered" else IndependentRows()

    @property
    def prices(self) -> Prices:
        each, per_amount = self.costs.parts()
        if not self.has_threshold:  # at this price, abstaining is never the cheaper
            each["abstain"] = self.costs.dearest_error
            per_amount["abstain"] = per_amount.get("error", Decimal())
        if self.costs.confusion:  # the reader makes the cost of each case's answer its amount
            each["error"], per_amount["error"] = Decimal(), Decimal(1)
        for stated in (each, per_amount):
            if "error" in stated:  # in a selective task a wrong answer is the false positive
                stated["false_positive"] = stated.pop("error")
        review = self.review or Review()
        no_errors = dict.fromkeys(("false_positive", "false_negative"), Decimal())
        return replace(
            Prices.of(self.kind, **each),
            stated_per_amount=Prices.of(self.kind, **no_errors | per_amount).stated,
            overlooked=1 - rate_in(review.recall),
            misjudged=1 - rate_in(review.specificity),
            measured_recall=MeasuredRate.of(review.recall),
            measured_specificity=MeasuredRate.of(review.specificity),
        )

    @property
    def constraints(self) -> list[Limit]:
        return [limit for entry in self.constraint for limit in entry.limits()]

    @property
    def gates(self) -> list[Limit]:
        return [
            replace(limit, of_classes=True) if self.names_the_classes(limit.column) else limit
            for entry in self.gate
            for limit in entry.limits()
        ]

    def names_the_classes(self, column: str | None) -> bool:
        data = self.data
        return data.task != "binary" and column in ("label", data.label) and column not in self.group_columns

    @property
    def gated_extras(self) -> tuple[MeasureName, ...]:
        """Return the measures that are shown only because a limit or the task calls for them."""
        named = {entry.name for entry in (*self.gate, *self.constraint)} | {*self.traits.key_measures}
        return tuple(name for name in ONLY_IF_GATED if name in named)

    @property
    def scores_are_probabilities(self) -> bool:
        return self.data.scale != "score" and not self.scores_by_cost

    @property
    def group_columns(self) -> list[str]:
        """Return the columns that are read as groups. Grades are groups only if they are asked for."""
        data, gated = self.data, {column for entry in self.gate for column in entry.columns}
        banded = (column for column in data.bands or () if column != data.score or column in gated)
        return list(dict.fromkeys([*data.groups, *banded, *filter(None, [self.by])]))

    @property
    def combinations(self) -> dict[str, tuple[str, ...]]:
        """Return the columns that each gated combination is made of, by its name."""
        return {entry.column: entry.columns for entry in self.gate if entry.column and entry.columns[1:]}

    def bands_in(self, column: str) -> dict[str, tuple[float, ...]]:
        """Return the edges of the banded columns that a group column is made of."""
        bands = self.data.bands or {}
        return {name: bands[name] for name in self.combinations.get(column, (column,)) if name in bands}

    def follows_the_score(self, column: str) -> bool:
        """Say whether a column's groups are grades, which the policy is meant to treat differently."""
        return self.data.score in self.bands_in(column)

    @property
    def gated_columns(self) -> list[str]:
        return sorted({gate.column for gate in self.gates if gate.column})

    @property
    def gates_on_amounts(self) -> list[Limit]:
        costs_follow = self.prices.follows_amounts and not self.costs.confusion
        return [gate for gate in self.gates if gate.by_amount or (gate.measure == "cost" and costs_follow)]

    @property
    def missing_caps(self) -> list[str]:
        """Return the keys without which these gates cannot be judged. A pool's draw has its own weights."""
        data = self.data
        is_weighted = bool(self.gate and data.weight and not self.sample)
        lacking = {
            "max_amount": self.gates_on_amounts and not data.max_amount,
            "max_weight": is_weighted and not (data.drawn_by or data.max_weight),
        }
        return [key for key, is_lacking in lacking.items() if is_lacking]

    @property
    def has_certificates(self) -> bool:
        """Say whether every gate of every target could be shown on the rows that choose the policy."""
        targets = self.by_target().values()
        has_joint_gates = any(gate.joint for gate in self.gate)
        if has_joint_gates and not all(own.fixes_policy for own in targets):
            return False
        return all(
            own.fixes_policy or gate.is_free_of_policy or own.certificate_for(gate)
            for own in targets or [self]
            for gate in own.gates
        )

    @property
    def gates_the_baseline(self) -> bool:
        return any(entry.against for entry in self.gate)

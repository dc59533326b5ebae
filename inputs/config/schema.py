"""What a configuration may say. `file` reads one; `rules` checks it as a whole."""

import math
import unicodedata
from dataclasses import replace
from datetime import UTC, date, datetime
from decimal import Context, Decimal
from fractions import Fraction
from typing import Annotated, Any, Literal, TypeAlias

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, WithJsonSchema

from signoff.metrics.core.cases import Direction
from signoff.metrics.core.costs import Prices
from signoff.metrics.core.kinds import Kind, MeasureName
from signoff.metrics.core.measures import Limit
from signoff.metrics.core.policy import Threshold
from signoff.metrics.designs.design import ByClass, Clusters, Design, IndependentRows, Weighted


def _as_text(value: Any) -> Any:
    """TOML lets people write `version = 2`, `positive = true` or `period = 2026-11-30`."""
    if isinstance(value, bool):
        return str(value).lower()
    return value if value is None or isinstance(value, list | dict) else str(value)


def _composed(name: str) -> str:
    """An accent typed either way must lead to the same folder of the archive."""
    return unicodedata.normalize("NFC", name)


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _as_number(value: Any) -> Any:
    if isinstance(value, bool) or (isinstance(value, float | Decimal) and math.isnan(value)):
        raise ValueError("must be a number")
    return value


def _plainest(number: Decimal) -> Decimal:
    """So that 40 and 40.0 give the same result digest."""
    return Decimal(f"{number.normalize(Context(prec=60)):f}") if number else Decimal()


def _as_moment(value: Any) -> str:
    """In UTC, and as a plain date if it is midnight there."""
    try:
        moment = datetime.fromisoformat(value.isoformat() if isinstance(value, date) else value)
        moment = moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
    except (TypeError, ValueError, OverflowError):
        raise ValueError("must be a date such as 2026-10-01, with or without a time") from None
    return moment.isoformat().removesuffix("T00:00:00")


def _unless_false(value: Any) -> Any:
    if value is True:
        raise ValueError("must be the name of a column, or false")
    return value if value is False else _as_text(value)


_SCALAR = WithJsonSchema({"type": ["string", "number", "boolean"]}, mode="validation")
Text: TypeAlias = Annotated[str, Field(min_length=1, max_length=2000), BeforeValidator(_as_text), _SCALAR]
Name: TypeAlias = Annotated[
    str, Field(min_length=1, max_length=120), BeforeValidator(_as_text), AfterValidator(_composed), _SCALAR
]
Texts: TypeAlias = Annotated[
    tuple[Text, ...], BeforeValidator(_as_list, json_schema_input_type=Text | list[Text])
]
Amount: TypeAlias = Annotated[
    Decimal,
    Field(ge=-(10**15), le=10**15, decimal_places=24),
    BeforeValidator(_as_number),
    AfterValidator(_plainest),
]
Resolution: TypeAlias = Annotated[
    Decimal, Field(gt=0, le=10**15, decimal_places=15), AfterValidator(_plainest)
]
Share: TypeAlias = Annotated[float, Field(gt=0, lt=1)]
Positive: TypeAlias = Annotated[float, Field(gt=0, le=10**15), BeforeValidator(_as_number)]
Skill: TypeAlias = Annotated[
    Decimal, Field(gt=0, le=1, decimal_places=9), BeforeValidator(_as_number), AfterValidator(_plainest)
]
Score: TypeAlias = Annotated[Threshold, BeforeValidator(_as_number)]


class Keys(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True, defer_build=True)


class Model(Keys):
    """What is being approved. Everything here is printed."""

    name: Name
    version: Name
    owner: Text | None = None
    intended_use: Text | None = None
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


class TwoFiles(Keys):
    """Scores and labels apart, joined on `id` or else by position."""

    scores: str
    labels: str


Source: TypeAlias = str | TwoFiles


class Data(Keys):
    """Where the rows are, and what their columns mean."""

    file: Source | None = None
    """The only source; with `split`, it holds both splits."""
    validation: Source | None = None
    """The rows that choose the policy."""
    test: Source | None = None
    """The rows that it is judged on."""
    split: Text | None = None
    """A column whose values are validation and test."""
    test_share: Share | None = None
    """Or the share of the file to set aside as test rows, the same way each time."""
    test_from: Annotated[str, BeforeValidator(_as_moment)] | None = None
    """Or the time from which rows are test rows."""
    time: Text | None = None
    """A column of dates or timestamps."""
    label_delay: Annotated[float, Field(ge=0, le=36_500), BeforeValidator(_as_number)] | None = None
    """Rows within so many days of the last time are left out, as their labels may still change."""
    task: Literal["binary", "selective"] = "binary"
    score: Text = "score"
    label: Text = "label"
    positive: Text | None = None
    """May be left out only for 0/1, -1/1 and true/false labels."""
    negative: Texts | None = None
    """Needed when there are more than two label values."""
    direction: Direction = "higher"
    scale: Literal["score", "probability"] = "score"
    """Declaring probabilities turns calibration on."""
    correct: Text | None = None
    prediction: Text | None = None
    probabilities: Annotated[dict[str, Text], Field(min_length=2)] | None = None
    """Each class and the column of its probability."""
    id: Text | None = None
    cluster: Text | None = None
    """Rows with the same value here are not independent."""
    max_cluster: Annotated[int, Field(ge=1, le=10**15), BeforeValidator(_as_number)] | None = None
    """The most cases that a cluster can have. By default, the most that were seen."""
    prevalence: Share | Literal["sample"] | None = None
    """The share of positives in service, if the rows were drawn by class."""
    weight: Annotated[Literal[False] | str, BeforeValidator(_unless_false)] | None = None
    """A column of one over each row's chance of being drawn. False says that no column is one."""
    max_weight: Positive | None = None
    """The most that any row could weigh. By default, the most that was seen."""
    drawn_by: Literal["label"] | Annotated[tuple[Score, ...], Field(min_length=1, max_length=50)] | None = (
        None
    )
    """The weight depends only on the label, or only on the band of score between these edges."""
    amount: Text | None = None
    """A column with each case's size, for costs per amount and gates by amount."""
    max_amount: Positive | None = None
    """The largest that any could be. By default, the largest that was seen."""
    count: Text | None = None
    """The row stands for this many identical, independent cases."""
    groups: Texts = ()
    missing: Literal["refuse", "drop"] = "refuse"
    encoding: str = "utf-8"
    sheet: Text | None = None
    resolution: Resolution | None = None
    """Thresholds only on this grid, for very large data."""
    reuse_reason: Annotated[str, Field(pattern=r"\w", max_length=2000)] | None = None
    """Why rows that were seen before may be used again. It covers one run, and is printed on page 1."""
    benchmark: bool = False
    """These rows judge each new version, under the same gates. Set it from their first use."""
    synthetic: bool = False
    """Marks every page as made from synthetic data."""

    @property
    def service_prevalence(self) -> float | None:
        return None if self.prevalence == "sample" else self.prevalence

    @property
    def band_edges(self) -> tuple[float, ...]:
        """In the order of flagging."""
        edges = self.drawn_by if isinstance(self.drawn_by, tuple) else ()
        return tuple(sorted(set(edges), reverse=self.direction == "higher"))

    @property
    def divider(self) -> str | None:
        """What divides one source into the two splits, if anything does."""
        if self.test_share:
            return f"test_share = {self.test_share}"
        return f"test_from = {self.test_from}" if self.test_from else self.split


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
    """A wrong answer, in a selective task."""
    abstain: Cost | None = None
    """A review, which turns the band on; or an abstention, in a selective task."""
    unit: Annotated[str, Field(max_length=24)] | None = None

    def parts(self) -> tuple[dict[str, Decimal], dict[str, Decimal]]:
        """Of each cost that is stated: what a case costs, and what each unit of its amount does."""
        stated = {name: cost for name, cost in self if isinstance(cost, Decimal | ByAmount)}
        return (
            {name: cost.each if isinstance(cost, ByAmount) else cost for name, cost in stated.items()},
            {name: cost.per_amount for name, cost in stated.items() if isinstance(cost, ByAmount)},
        )


class Review(Keys):
    """How well reviewers do, in a review band. Without this they are taken to make no errors."""

    recall: Skill = Decimal(1)
    """Of reviewed positives, the share that they find."""
    specificity: Skill = Decimal(1)
    """Of reviewed negatives, the share that they clear."""


class FixedPolicy(Keys):
    """A policy fixed beforehand. Leave it out to have one chosen."""

    model_config = ConfigDict(populate_by_name=True, serialize_by_alias=True)

    threshold: Score | None = None
    abstain_from: Score | None = None
    frozen: str | None = Field(None, alias="from")
    """The policy.json of an earlier report."""


class Constraint(Keys):
    """Must hold as observed on the rows that choose the policy."""

    measure: MeasureName
    min: Amount | None = None
    max: Amount | None = None

    def limits(self) -> list[Limit]:
        by, by_amount = (self.by, self.by_amount) if isinstance(self, Gate) else (None, False)
        sides: dict[Literal["min", "max"], Decimal | None] = {"min": self.min, "max": self.max}
        return [
            Limit(self.measure, side, float(at), by, by_amount)
            for side, at in sides.items()
            if at is not None
        ]


class Gate(Constraint):
    """Must be shown by a bound on the rows that are judged."""

    by: Text | None = None
    """A group column: the gate then applies to each of its values."""
    by_amount: bool = False
    """Count each case as often as its amount: the share of the money, not of the cases."""


class Bounds(Keys):
    confidence: Annotated[float, Field(gt=0.5, le=0.999999)] = 0.95
    sides: Annotated[Literal[1, 2], BeforeValidator(_as_number)] = 1
    search: Literal["staircase", "sgr"] = "staircase"
    chance: Annotated[float, Field(ge=0.5, le=0.999)] = 0.9
    """The chance of passing on the test rows that the policy is chosen for."""
    looks: Annotated[int, Field(ge=1, le=20), BeforeValidator(_as_number)] = 1
    """How often the rows may be judged as they are topped up. Each look gets its share of the error level."""

    @property
    def alpha(self) -> float:
        return float(1 - Decimal(repr(self.confidence)))

    @property
    def delta(self) -> float:
        """The error level of one bound."""
        return self.alpha / self.sides / self.looks


class Sensitivity(Keys):
    prevalence: Annotated[
        tuple[Share, ...],
        Field(max_length=20),
        BeforeValidator(_as_list, json_schema_input_type=Share | list[Share]),
    ] = ()


class Baseline(Keys):
    """The model in service, scored on the same rows."""

    score: Text
    threshold: Score | None = None
    """Chosen by the same rule as the policy unless stated."""
    abstain_from: Score | None = None
    resolution: Resolution | None = None
    """A grid on its own scale, for very large data."""


class Style(Keys):
    """An organisation's look."""

    paper: Literal["A4", "Letter"] = "A4"
    logo: str | None = None
    """An SVG, PNG or JPEG file."""
    stylesheet: str | None = None
    """A CSS file, applied after the built-in one."""


class Config(Keys):
    """A signoff configuration. Paths are relative to its file."""

    model: Model
    data: Data = Field(default_factory=Data)
    costs: Costs = Field(default_factory=Costs)
    review: Review | None = None
    policy: FixedPolicy | None = None
    constraint: Annotated[tuple[Constraint, ...], Field(max_length=20)] = ()
    gate: Annotated[tuple[Gate, ...], Field(max_length=20)] = ()
    bounds: Bounds = Field(default_factory=Bounds)
    sensitivity: Sensitivity = Field(default_factory=Sensitivity)
    baseline: Baseline | None = None
    report: Style = Field(default_factory=Style)

    @property
    def kind(self) -> Kind:
        if self.data.task == "selective":
            return "selective"
        return "threshold" if self.costs.abstain is None else "band"

    @property
    def design(self) -> Design:
        data = self.data
        if data.weight:
            return Weighted(data.max_cluster)
        if data.service_prevalence:
            return ByClass(data.max_cluster)
        return Clusters(data.max_cluster) if data.cluster else IndependentRows()

    @property
    def prices(self) -> Prices:
        each, per_amount = self.costs.parts()
        for stated in (each, per_amount):
            if "error" in stated:  # in a selective task a wrong answer is the false positive
                stated["false_positive"] = stated.pop("error")
        review, no_errors = (
            self.review or Review(),
            dict.fromkeys(("false_positive", "false_negative"), Decimal()),
        )
        return replace(
            Prices.of(self.kind, **each),
            stated_per_amount=Prices.of(self.kind, **no_errors | per_amount).stated,
            overlooked=1 - Fraction(review.recall),
            misjudged=1 - Fraction(review.specificity),
        )

    @property
    def constraints(self) -> list[Limit]:
        return [limit for entry in self.constraint for limit in entry.limits()]

    @property
    def gates(self) -> list[Limit]:
        return [limit for entry in self.gate for limit in entry.limits()]

"""What is found about one target: a sign-off's findings, or a check's periods."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal, TypeAlias, cast, get_args

from signoff.inputs.config.schema import Config, Model
from signoff.inputs.dataset import Timing
from signoff.inputs.rows.periods import Every
from signoff.metrics.bounds.design import DesignName
from signoff.metrics.bounds.expected import Expected
from signoff.metrics.bounds.outcome import Counts, Outcome
from signoff.metrics.bounds.sample import CountedSample
from signoff.metrics.choice.search import Optimum
from signoff.metrics.choice.selection import Selection
from signoff.metrics.core.cells import UNLABELLED
from signoff.metrics.core.costs import Prices
from signoff.metrics.core.estimate import Estimate
from signoff.metrics.core.kinds import Kind, MeasureName, Traits
from signoff.metrics.core.measures import OF_CLASSES, Limit, cells_of, needs_labels
from signoff.metrics.core.policy import Policy, Threshold
from signoff.metrics.describe.assessment import Assessment, Comparison
from signoff.metrics.describe.averages import Averages
from signoff.metrics.describe.calibration import Calibration
from signoff.metrics.describe.deciders import Deciders
from signoff.metrics.describe.grades import Grades
from signoff.metrics.describe.groups import Confusion
from signoff.metrics.describe.picture import Picture
from signoff.metrics.describe.prevalence import AtPrevalence
from signoff.metrics.describe.ranking import Ranking
from signoff.metrics.describe.sensitivity import PriceRange, PriceScenario
from signoff.metrics.describe.usefulness import Usefulness
from signoff.metrics.gates.differences import Gap
from signoff.metrics.gates.results import GateResult, Verdict
from signoff.metrics.gates.runs import Run
from signoff.metrics.gates.samples import Samples
from signoff.metrics.screens.drift import ScoreSpread, Shift
from signoff.report.study.assumptions import Assumption, blind
from signoff.report.study.basis import EvidenceLevel, Freeze, Labels, RowFlaws, RowUse
from signoff.report.study.capping import CapOption
from signoff.report.study.choose import Outlook
from signoff.report.study.draw import Drawn
from signoff.report.study.provenance import Provenance

Status: TypeAlias = Literal["breached", "at-risk", "open", "holds", "unlabelled"]
SharedRows: TypeAlias = Literal["choosing", "test", "days"]
WORST_STATUS_FIRST: list[Status] = list(get_args(Status))


@dataclass(frozen=True)
class Caution:
    """A warning. Its sentence is made from its code and `values`, or else is `message` as it was stored."""

    code: str
    values: dict[str, Any] | None = field(default_factory=dict)
    message: str = ""


@dataclass(frozen=True, kw_only=True)
class UnderSettings:
    """What was judged under one configuration."""

    settings: Config

    @property
    def model(self) -> Model:
        return self.settings.model

    @property
    def task(self) -> str:
        return self.settings.data.task

    @property
    def kind(self) -> Kind:
        return self.settings.kind

    @property
    def traits(self) -> Traits:
        return self.settings.traits

    @property
    def prices(self) -> Prices:
        return self.settings.prices

    @property
    def has_costs(self) -> bool:
        """Say whether the user speaks of costs. If not, an error costs 1, and no page mentions that."""
        costs, limits = self.settings.costs, self.settings.gates + self.settings.constraints
        return any(costs.parts()) or bool(costs.confusion) or any(each.measure == "cost" for each in limits)

    @property
    def by_group(self) -> list[MeasureName]:
        """Return the measures that a table of groups lists."""
        return [name for name in self.traits.by_group if name != "cost" or self.has_costs]


@dataclass(frozen=True, kw_only=True)
class JudgedTarget(UnderSettings):
    """What a sign-off and a check both say of one target."""

    target: str | None = None  # its name, if the model has several
    provenance: Provenance
    warnings: tuple[Caution, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Judgement:
    """What the judge found for one target in one period."""

    gates: tuple[GateResult, ...]
    measures: dict[str, Estimate]
    assumptions: tuple[Assumption, ...]

    @property
    def blind(self) -> frozenset[str]:
        """Return the measures that a false assumption biases."""
        return blind(self.assumptions)


@dataclass(frozen=True, kw_only=True)
class Joint(UnderSettings, Judgement):
    """A sign-off's judgement of several targets as one. Its assumptions are only those that are false."""

    verdict: Verdict | None
    counts: Counts
    samples: Samples

    @property
    def unknown(self) -> frozenset[str]:
        """Return the measures that these rows cannot show."""
        lacks_many = _lacks_many(self.settings, self.counts)
        return self.blind | (_biased_by_gaps(self, self.samples.whole) if lacks_many else set())


@dataclass(frozen=True, kw_only=True)
class Choice:
    """The rows that choose the policy, and what was found on them."""

    counts: Counts
    selection: Selection | None  # None for a policy fixed beforehand
    outlook: Outlook | None = None  # None without gates, or with one set of rows
    caps: tuple[CapOption, ...] = ()  # in a draft with a gate on amounts
    shares: tuple[Limit, ...] = ()  # of the joint gates, which served as constraints
    outcome: Outcome | None
    measures: dict[MeasureName, Estimate]  # only those under a constraint
    trivial_costs: dict[str, float]
    price_ranges: tuple[PriceRange, ...]
    price_scenarios: tuple[PriceScenario, ...]


@dataclass(frozen=True)
class SinglePrecision:
    """Float32 would move some judged row across an edge of the policy."""

    safer: Policy  # it decides the judged rows as the policy does, from the middle of a gap


@dataclass(frozen=True)
class Drift:
    freeze: Freeze
    shifts: tuple[Shift, ...]


@dataclass(frozen=True, kw_only=True)
class Findings(JudgedTarget, Judgement):
    """A sign-off's judgement. It describes the judged rows, except in `optimum` and `choice`."""

    design: DesignName
    evidence: EvidenceLevel
    verdict: Verdict | None
    policy: Policy | None
    counts: Counts
    ranking: Ranking
    optimum: Optimum
    outcome: Outcome | None
    trivial_costs: dict[str, float]
    basis: RowUse
    flaws: RowFlaws
    single_precision: SinglePrecision | None
    labels: Labels
    timing: Timing | None = None
    drawn: Drawn | None = None  # if the judged rows were drawn from a pool
    score_range: tuple[Threshold, Threshold] | None  # None if no row has a score
    deciders: Deciders | None = None  # unless the policy is plain
    choice: Choice
    groups: dict[str, dict[str, Assessment]]
    ignored: int = 0  # judged rows left out for a label in `ignore`
    errors_to_lose: int | None = None  # of the rows that are missing by chance, to undo a pass
    untested_groups: dict[str, tuple[str, ...]]  # values seen only in validation or in dropped rows
    gaps: dict[str, Gap]  # the largest of each column, among groups that are not small
    classes: dict[str, Assessment]
    untested_classes: tuple[str, ...] = ()
    confusions: tuple[Confusion, ...]
    averages: Averages | None = None
    picture: Picture | None = None
    calibration: Calibration | None
    expected: Expected | None = None  # what observed over expected is bounded on
    grades: Grades | None = None
    usefulness: Usefulness | None = None
    prevalence: tuple[AtPrevalence, ...]
    comparison: Comparison | None
    drift: Drift | None

    def __post_init__(self) -> None:
        """Give the settings this try's error level, which is stored apart from them."""
        object.__setattr__(self, "settings", self.settings.made_stricter(self.basis.history.stricter))

    @property
    def shown_measures(self) -> list[str]:
        left_out = (*self.traits.constant, *(() if self.has_costs else ("cost",)))
        return [name for name in self.measures if name not in left_out]

    @property
    def whole(self) -> Assessment:
        return Assessment(self.counts, self.ranking, self.outcome, self.measures)

    @property
    def shows_scores(self) -> bool:
        return self.settings.has_threshold and self.score_range is not None and self.shown_policy.uses_scores

    @property
    def shown_policy(self) -> Policy:
        """Return what figures are drawn around: the policy or, if there is none, the cheapest candidate."""
        return self.policy or self.optimum.policy

    @property
    def bounds_hold(self) -> bool:
        """Say whether every ordinary bound applies. Each estimate's `holds` says so for its own."""
        return bool(self.measures) and all(estimate.holds for estimate in self.measures.values())

    @property
    def unknown(self) -> frozenset[str]:
        """Return the names of the figures that these rows cannot show, which every page and export withholds.

        They are the measures that a false assumption biases. If many rows lack a value, so are the ranking
        and each measure that those rows bear on. Labels that were aimed at the gates say little of ranking.
        """
        found: set[str] = set(blind(each for each in self.assumptions if not self.is_by_choice(each)))
        if _lacks_many(self.settings, self.counts) and not self.drawn:
            found |= {"cost", "roc_auc", *(OF_CLASSES if self.classes else ())}
            found |= _biased_by_gaps(self, self.outcome.sample) if self.outcome else set()
        if self.is_steered:
            found.add("roc_auc")
        return frozenset(found | {"average_precision"} if found else ())

    def is_by_choice(self, assumption: Assumption) -> bool:
        """Say whether no row is cleared only because flagging all was cheapest, and nothing is claimed."""
        is_exploring = self.basis.searched and not self.gates and not self.counts.dropped
        return assumption.reason == "nothing-cleared" and is_exploring

    @property
    def is_skewed(self) -> bool:
        """Say whether the labelled rows may be unlike the rest, even within a class."""
        return {"cost", "roc_auc"} <= self.unknown

    @property
    def can_tell_cost(self) -> bool:
        """Say whether the cost can be told, or with no stated costs the share of errors."""
        return "cost" not in self.unknown

    @property
    def choice_shows(self) -> bool:
        """Say whether the rows that chose the policy can tell what it, or another, costs."""
        has_only_steered_rows = self.is_steered and not self.basis.test_rows
        return self.can_tell_cost and not (
            has_only_steered_rows or _lacks_many(self.settings, self.choice.counts)
        )

    @property
    def is_steered(self) -> bool:
        """Say whether the judged rows were drawn from a pool where the gates needed them."""
        return bool(self.drawn and self.drawn.design.plan.beliefs)

    @property
    def shows_cost(self) -> bool:
        """Say whether pages print the cost: it was asked about, and can be told."""
        return self.has_costs and self.can_tell_cost

    @property
    def shows_ranking(self) -> bool:
        """Say whether pages print the average precision, the ROC AUC and their curves."""
        is_defined = self.shows_scores and self.ranking.roc_auc.value is not None
        return is_defined and "average_precision" not in self.unknown


def _lacks_many(config: Config, counts: Counts) -> bool:
    """Say whether over a fifth of some rows lack a value, which may not be by chance."""
    return config.data.missing == "drop" and 4 * counts.dropped > counts.rows


def _biased_by_gaps(f: Findings | Joint, sample: CountedSample) -> set[str]:
    """Return the measures that leave out over a fifth of the rows that they may be taken over."""
    lacking = f.counts.dropped - sample.count(UNLABELLED.values())  # whose action may not be known

    def is_biased(name: str) -> bool:
        actions = {cell.action for cell in cells_of(cast(MeasureName, name), f.kind)}
        counted = sample.count(cell for action in actions for cell in action.cells)
        unlabelled = sample.count(UNLABELLED[action] for action in actions)
        if needs_labels(name):
            return 4 * (lacking + unlabelled) > counted
        return 4 * lacking > counted + unlabelled

    return set(filter(is_biased, f.measures))


@dataclass(frozen=True, kw_only=True)
class Approval:
    """The report that the policy comes from. A lone policy.json tells only some of this."""

    model: str
    version: str
    result_digest: str
    verdict: Verdict | None
    draft: bool
    score: str  # the column
    issued: datetime | None = None
    signed: bool = False  # a signature is there, and was not validated
    refused: bool = False  # a signer's stated reason is a refusal
    gates: tuple[GateResult, ...] | None = None  # the weakest result of each
    scores: ScoreSpread | None = None


@dataclass(frozen=True, kw_only=True)
class PeriodGate(GateResult):
    """A gate in one period. Its `result` is a fail only if it is breached."""

    status: Status
    at_best: float | None  # the opposite bound that a breach is judged on; only if the gate does not hold
    change: float | None  # since the sign-off
    blind: bool  # these rows cannot show it, so it has no value
    run: Run | None = None  # that ends with this period and shows a breach, if the period alone does not


@dataclass(frozen=True, kw_only=True)
class Change:
    size: float  # now minus then
    direction: Literal["up", "down", "none"]
    moved: bool  # the two ranges do not overlap


@dataclass(frozen=True, kw_only=True)
class Period(Judgement):
    """A check's judgement of one period. Its assumptions are only those that its rows show to be false."""

    period: str
    status: Status
    gates: tuple[PeriodGate, ...]  # without those that need labels, if it has none
    days: tuple[str, str] | None  # of its first and its last row
    rows: int
    labelled: int  # of those, the ones whose labels were used
    dropped: int  # for want of something other than a label
    labels_due: str | None
    actions: dict[str, int]  # rows as counted
    samples: Samples | None
    changes: dict[str, Change]
    scores: ScoreSpread | None
    shares: SharedRows | None  # with the sign-off

    @property
    def cases(self) -> float:
        """Return how many cases there were in service: its rows, or as many as their weights stand for."""
        sizes = self.samples and self.samples.whole.sizes
        if sizes and sizes.scale.weight_unit:
            return sum(sizes.weights) * sizes.scale.weight_unit
        return sum(self.actions.values())

    def weakest(self, limit: Limit) -> PeriodGate | None:
        """Return the weakest of a gate's results, of which it has one for each group."""
        return min(
            (gate for gate in self.gates if gate.limit == limit), key=lambda gate: gate.strength, default=None
        )


@dataclass(frozen=True, kw_only=True)
class Course:
    """How the periods went. The numbers are places among them."""

    status: Status  # of the latest that could be judged
    latest: int | None
    leading_gate: int | None  # the place, in that one, of the gate to speak of
    broke: int | None  # the first breach since a period last held
    last_held: int | None
    breaches: tuple[int, ...]


@dataclass(frozen=True, kw_only=True)
class Request:
    """How the rows were to be divided."""

    every: Every | None  # None for one batch
    batch: str | None
    as_of: str | None
    targets: int | None = None  # that share the error level, if there are several
    sampled: bool | None = None  # as the sign-off's rows were, if the user says


@dataclass(frozen=True, kw_only=True)
class Watch(JudgedTarget):
    """One target's policy on rows from service, period by period."""

    policy: Policy
    periods: tuple[Period, ...]
    course: Course
    sign_off: Approval
    measures_then: dict[str, Estimate]  # at the sign-off, with costs at today's prices
    gates_then: tuple[Estimate | None, ...]  # for each gate of the settings
    breach_delta: float | None  # of each gate's opposite bound, in each period
    false_alarm: float  # the chance of any in these periods, at most, while every gate holds
    request: Request
    method: str = "alone/1"  # by which breaches were judged
    earlier: tuple[Period, ...] = ()  # from archived checks. A run, or a breach, may begin among them
    held_over: tuple[Run, ...] = ()  # every gate on the latest periods together, if the last does not hold

    @property
    def status(self) -> Status:
        """Return the status of the latest period that could be judged."""
        return self.course.status

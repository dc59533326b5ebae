"""Everything that a report says: the content of result.json."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from signoff.inputs.config.schema import Config, Model
from signoff.inputs.dataset import SourceFile, Timing
from signoff.metrics.choice.search import Optimum
from signoff.metrics.choice.selection import Selection
from signoff.metrics.core.costs import Prices
from signoff.metrics.core.counts import CountTable
from signoff.metrics.core.estimate import Estimate
from signoff.metrics.core.kinds import KINDS, Kind, MeasureName, Traits
from signoff.metrics.core.policy import Policy, Threshold
from signoff.metrics.describe.assessment import Assessment
from signoff.metrics.describe.calibration import Calibration
from signoff.metrics.describe.groups import SMALL_GROUP, Confusion
from signoff.metrics.describe.picture import Picture
from signoff.metrics.describe.prevalence import AtPrevalence
from signoff.metrics.describe.ranking import Ranking
from signoff.metrics.describe.sensitivity import PriceRange, PriceScenario
from signoff.metrics.designs.design import DesignName
from signoff.metrics.designs.outcome import Counts, Outcome
from signoff.metrics.designs.sample import ClusterTally, Sample, Sizes
from signoff.metrics.designs.strata import Stratum
from signoff.metrics.judging.contrasts import Difference, McNemar
from signoff.metrics.judging.differences import Gap
from signoff.metrics.judging.drift import Shift
from signoff.metrics.judging.gates import GateResult, Verdict
from signoff.report.study.assumptions import Assumption
from signoff.report.study.cautions import Caution
from signoff.report.study.choosing import Outlook
from signoff.report.study.conclusions import FEW_CASES, Conclusions
from signoff.report.study.drawn import Drawn
from signoff.report.study.evidence import Evidence, RowFlaws, RowsDigest, RowUse

DIGEST_SHOWN = 16  # characters


@dataclass(frozen=True)
class Tables:
    """The count tables, which are stored beside result.json. With a single split they are one object."""

    choosing: CountTable
    judged: CountTable


@dataclass(frozen=True)
class Labels:
    positive: str | None
    negatives: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class Choice:
    """The rows that choose the policy, and what was found on them."""

    counts: Counts
    selection: Selection | None  # None for a policy fixed beforehand
    outlook: Outlook | None = None  # None without gates, or with one set of rows
    outcome: Outcome | None
    measures: dict[MeasureName, Estimate]  # only those under a constraint
    trivial_costs: dict[str, float]
    price_ranges: tuple[PriceRange, ...]
    price_scenarios: tuple[PriceScenario, ...]


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """This model minus the baseline. What concerns decisions is None unless both have a policy."""

    policy: Policy | None
    baseline: Assessment
    own: Assessment | None = None  # this model on the same rows, if the baseline has gaps
    average_precision: Difference
    roc_auc: Difference
    cost: Difference | None = None
    errors: Difference | None = None
    mcnemar: McNemar | None = None
    joint: tuple[tuple[int, ...], ...] | None = None  # [this model's cell][the baseline's action or cell]
    joint_clusters: ClusterTally | None = None
    joint_sizes: Sizes | None = None
    joint_strata: tuple[Stratum, ...] = ()


@dataclass(frozen=True)
class Variant:
    sample: Sample
    groups: dict[str, dict[str, Sample]]  # those that a gate applies to
    joint: Sample | None = None  # with the baseline, if a gate is against that


@dataclass(frozen=True)
class SinglePrecision:
    """What the policy does if scores pass through float32, where that differs."""

    variants: tuple[Variant, ...]
    safer: Policy  # it decides the judged rows as the policy does, from the middle of a gap


@dataclass(frozen=True)
class Freeze:
    """Where a policy came from, and what it did then."""

    model: str
    version: str
    score: str  # the column
    result_digest: str
    chosen_on: tuple[RowsDigest, ...]
    outcome: Outcome


@dataclass(frozen=True)
class Drift:
    freeze: Freeze
    shifts: tuple[Shift, ...]


@dataclass(frozen=True, kw_only=True)
class Provenance:
    sources: dict[str, Any]  # the configuration's paths, by table; never absolute
    files: tuple[SourceFile, ...]
    records: tuple[int, ...]  # data rows read for each split
    notes: tuple[str, ...]
    score_type: str
    versions: dict[str, str]
    # The cut-offs of that release, so that a later one can move them and still verify this result.
    small_group: int = SMALL_GROUP
    few_cases: int = FEW_CASES


def exit_status(verdict: Verdict | None) -> int:
    return {"fail": 1, "inconclusive": 3}.get(verdict or "", 0)


class Findings(BaseModel):
    """A signoff result. It describes the judged rows, except `optimum` and `choice`."""

    model_config = ConfigDict(frozen=True, defer_build=True, title="signoff result")

    format: Literal[1, 2]
    digest: str
    issued: datetime
    model: Model
    task: Literal["binary", "selective"]
    design: DesignName
    evidence: Evidence
    verdict: Verdict | None
    policy: Policy | None
    gates: tuple[GateResult, ...]
    assumptions: tuple[Assumption, ...]
    warnings: tuple[Caution, ...]
    conclusions: Conclusions
    counts: Counts
    ranking: Ranking
    optimum: Optimum
    outcome: Outcome | None
    measures: dict[MeasureName, Estimate]
    trivial_costs: dict[str, float]
    basis: RowUse
    flaws: RowFlaws
    single_precision: SinglePrecision | None
    labels: Labels
    timing: Timing | None = None
    drawn: Drawn | None = None  # if the judged rows were drawn from a pool
    score_range: tuple[Threshold, Threshold]
    choice: Choice
    groups: dict[str, dict[str, Assessment]]
    untested_groups: dict[str, tuple[str, ...]]  # values seen only in validation or in dropped rows
    gaps: dict[str, Gap] = {}  # the largest of each column, among groups that are not small
    classes: dict[str, Assessment]
    untested_classes: tuple[str, ...] = ()
    confusions: tuple[Confusion, ...]
    picture: Picture | None = None
    calibration: Calibration | None
    prevalence: tuple[AtPrevalence, ...]
    comparison: Comparison | None
    drift: Drift | None
    settings: Config
    provenance: Provenance

    def with_fields(self, **fields: Any) -> "Findings":
        """A copy whose fields keep their order, which `model_copy` does not see to."""
        return Findings.model_construct(**(vars(self) | fields))

    @property
    def kind(self) -> Kind:
        return self.settings.kind

    @property
    def traits(self) -> Traits:
        return KINDS[self.kind]

    @property
    def prices(self) -> Prices:
        return self.settings.prices

    @property
    def shown_measures(self) -> list[MeasureName]:
        return [name for name in self.measures if name not in self.traits.constant]

    @property
    def whole(self) -> Assessment:
        return Assessment(self.counts, self.ranking, self.outcome, self.measures)

    @property
    def shown_policy(self) -> Policy:
        """What figures are drawn around: the policy or, if there is none, the cheapest candidate."""
        return self.policy or self.optimum.policy

    @property
    def exit_status(self) -> int:
        """What the command exits with: 0 for a pass or no verdict, 1 for a fail, 3 for inconclusive."""
        return exit_status(self.verdict)

    @property
    def bounds_hold(self) -> bool:
        """Whether every ordinary bound applies. Each estimate's `holds` says so for its own."""
        return bool(self.measures) and all(estimate.holds for estimate in self.measures.values())

"""Everything that a check in service says: the content of its result.json."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal, TypeAlias

from pydantic import BaseModel, ConfigDict

from signoff.inputs.config.schema import Config, Model
from signoff.inputs.periods import Every
from signoff.metrics.core.estimate import Estimate
from signoff.metrics.core.kinds import Kind, MeasureName
from signoff.metrics.core.measures import Limit
from signoff.metrics.core.policy import Policy
from signoff.metrics.judging.drift import ScoreSpread
from signoff.metrics.judging.gates import GateResult, Verdict
from signoff.report.study.assumptions import Assumption
from signoff.report.study.findings import Provenance

Status: TypeAlias = Literal["breached", "open", "holds", "unlabelled"]
SharedRows: TypeAlias = Literal["choosing", "test", "days"]

WORST_FIRST: list[Status] = ["breached", "open", "holds", "unlabelled"]
PERIODS_COVERED = 12  # by one error level
WORKLOAD: dict[Kind, tuple[MeasureName, ...]] = {
    "threshold": ("flag_rate",),
    "band": ("abstain_rate", "flag_rate"),
    "selective": ("abstain_rate",),
}


@dataclass(frozen=True, kw_only=True)
class SignOff:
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
    """Its `result` is a fail only if it is breached."""

    status: Status
    at_best: float | None  # the opposite bound that a breach is judged on; only if the gate does not hold
    change: float | None  # since the sign-off
    blind: bool  # these rows cannot show it, so it has no value


@dataclass(frozen=True, kw_only=True)
class Change:
    size: float  # now minus then
    direction: Literal["up", "down", "none"]
    moved: bool  # the two ranges do not overlap


@dataclass(frozen=True, kw_only=True)
class Period:
    period: str
    status: Status
    gates: tuple[PeriodGate, ...]  # without those that need labels, if it has none
    days: tuple[str, str] | None  # of its first and its last row
    rows: int
    labelled: int  # of those, the ones whose labels were used
    dropped: int  # for want of something other than a label
    labels_due: str | None
    actions: dict[str, int]  # rows as counted
    measures: dict[str, Estimate]  # those that its rows can show
    changes: dict[str, Change]
    scores: ScoreSpread | None
    shares: SharedRows | None  # with the sign-off
    violated: tuple[Assumption, ...]

    def weakest(self, limit: Limit) -> PeriodGate | None:
        """Of a gate's groups."""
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


@dataclass(frozen=True)
class Notice:
    code: str
    values: dict[str, Any]
    message: str = ""


@dataclass(frozen=True, kw_only=True)
class Request:
    """How the rows were to be divided."""

    every: Every | None  # None for one batch
    batch: str | None
    as_of: str | None
    targets: int | None = None  # that share the error level, if there are several


class CheckFindings(BaseModel):
    """A signoff check: one policy on rows from service, period by period."""

    model_config = ConfigDict(frozen=True, defer_build=True, title="signoff check")

    format: Literal[2]
    document: Literal["check"]
    digest: str
    issued: datetime
    model: Model
    status: Status  # of the latest period that could be judged
    policy: Policy
    periods: tuple[Period, ...]
    course: Course
    warnings: tuple[Notice, ...]
    sign_off: SignOff
    measures_then: dict[str, Estimate]  # at the sign-off, with costs at today's prices
    gates_then: tuple[Estimate | None, ...]  # for each gate of the settings
    breach_delta: float | None  # of each gate's opposite bound, in each period
    false_alarm: float  # the chance of any in these periods, at most, while every gate holds
    request: Request
    settings: Config
    provenance: Provenance

    def with_fields(self, **fields: Any) -> "CheckFindings":
        return CheckFindings.model_construct(**(vars(self) | fields))

    @property
    def exit_status(self) -> int:
        """What the command exits with: 1 if the latest period that could be judged is breached, or else 0."""
        return int(self.status == "breached")

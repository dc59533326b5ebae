"""A record: its identity, and a judgement for each target and period."""

from typing import Any, Literal

from pydantic import Field
from pydantic.json_schema import models_json_schema

from signoff.report.record.schema import commentary
from signoff.report.record.schema.base import Score, Settings, Shape, Status, Verdict
from signoff.report.record.schema.claims import (
    Assessment,
    Comparison,
    Estimate,
    Gap,
    Gate,
    Measured,
    PeriodGate,
    Run,
)
from signoff.report.record.schema.evidence import Counts, Deciders, Drawn, Policy, Samples
from signoff.report.record.schema.identity import Identity, Provenance


class Target(Shape):
    """What is said of one target. `target` is null unless the model has several."""

    target: str | None = None
    settings: Settings
    provenance: Provenance
    warnings: tuple[commentary.Caution, ...]


class Findings(Measured, Target):
    """A sign-off's judgement. It describes the judged rows, except in `optimum` and `choice`."""

    task: str
    design: str
    evidence: str
    verdict: Verdict | None
    policy: Policy | None
    gates: tuple[Gate, ...]
    groups: dict[str, dict[str, Assessment]]
    untested_groups: dict[str, tuple[str, ...]]
    classes: dict[str, Assessment]
    untested_classes: tuple[str, ...] = ()
    gaps: dict[str, Gap] = Field(default_factory=dict)
    comparison: Comparison | None
    drawn: Drawn | None = None
    deciders: Deciders | None = None

    assumptions: tuple[commentary.Assumption, ...]
    basis: commentary.Basis
    flaws: commentary.Flaws = Field(default_factory=commentary.Flaws)
    single_precision: commentary.SinglePrecision | None = None
    labels: commentary.Labels
    timing: commentary.Timing | None = None
    ignored: int = 0
    errors_to_lose: int | None = None
    optimum: commentary.Optimum
    choice: commentary.Choice
    trivial_costs: dict[str, float]
    score_range: tuple[Score, Score] | None
    confusions: tuple[commentary.Confusion, ...]
    averages: commentary.Averages | None = None
    picture: commentary.Picture | None = None
    calibration: commentary.Calibration | None
    grades: commentary.Grades | None = None
    usefulness: commentary.Usefulness | None = None
    prevalence: tuple[commentary.AtPrevalence, ...]
    drift: commentary.Drift | None


class Period(Shape):
    """A check's judgement of one period.

    `workload` is there if the measures that need no label were taken on other samples than the rest.
    """

    period: str
    status: Status
    gates: tuple[PeriodGate, ...]
    measures: dict[str, Estimate]
    samples: Samples | None
    workload: Samples | None = None

    violated: tuple[commentary.Assumption, ...] = Field(alias="assumptions")
    days: tuple[str, str] | None
    rows: int
    labelled: int
    dropped: int
    labels_due: str | None
    actions: dict[str, int]
    changes: dict[str, commentary.Change]
    scores: commentary.ScoreSpread | None
    shares: str | None


class Watch(Target):
    """One target's policy in service, period by period. `status` is that of the latest that was judged."""

    status: Status
    policy: Policy
    periods: tuple[Period, ...]
    breach_delta: float | None
    method: str = "alone/1"
    earlier: tuple[Period, ...] = ()
    held_over: tuple[Run, ...] = ()

    course: commentary.Course
    sign_off: commentary.Approval
    measures_then: dict[str, Estimate]
    gates_then: tuple[Estimate | None, ...]
    false_alarm: float
    request: commentary.Request


class Joint(Shape):
    """Several targets as one: a row is flagged if any of them flags it, and positive if any label is."""

    settings: Settings
    verdict: Verdict | None
    gates: tuple[Gate, ...]
    measures: dict[str, Estimate]
    counts: Counts
    samples: Samples
    assumptions: tuple[commentary.Assumption, ...]


class JointPeriod(Shape):
    period: str
    status: Status
    targets: dict[str, Status]


class Together(Shape):
    """What several targets come to. A sign-off has the first three, and a check the next two."""

    verdict: Verdict | None = None
    evidence: str | None = None
    draft: bool = False
    status: Status | None = None
    periods: tuple[JointPeriod, ...] = ()
    joint: Joint | None = None
    worst_first: tuple[str, ...]
    warnings: tuple[commentary.Caution, ...] = ()


class Record(Identity):
    """In result.json a lone target's fields stand beside the identity, and several stand in `targets`."""

    findings: tuple[Findings, ...] = ()
    watches: tuple[Watch, ...] = ()
    joint: Joint | None = None
    together: Together | None = None

    @property
    def parts(self) -> tuple[Findings | Watch, ...]:
        return (*self.findings, *self.watches)

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "Record":
        parts = list(fields["targets"].values()) if "targets" in fields else [fields]
        kind = "findings" if fields["document"] == "sign-off" else "watches"
        return cls.of(fields | {kind: parts, "together": fields if "targets" in fields else None})

    def as_json(self) -> dict[str, Any]:
        fields = self.model_dump(mode="json", exclude={"joint"})  # which `together` has too
        parts, together = fields.pop("findings") + fields.pop("watches"), fields.pop("together")
        body = together | {"targets": {part["target"]: part for part in parts}} if together else parts[0]
        # The outcome comes early, where a person who opens the file looks for it.
        first = ("format", "document", "digest", "issued", "model", "verdict", "evidence", "status")
        every: dict[str, Any] = body | fields
        return {key: every[key] for key in first if key in every} | every


def json_schema() -> dict[str, Any]:
    """Return the JSON Schema of every result.json that this release writes."""
    mode: Literal["serialization"] = "serialization"
    shapes = (Identity, Findings, Watch, Together)
    references, definitions = models_json_schema([(shape, mode) for shape in shapes], by_alias=False)
    identity, findings, watch, together = (references[shape, mode] for shape in shapes)

    def laid_out(document: str, part: dict[str, Any]) -> dict[str, Any]:
        several = {"required": ["targets"], "properties": {"targets": {"additionalProperties": part}}}
        return {
            "properties": {"document": {"const": document}},
            "anyOf": [part, {"allOf": [together, several]}],
        }

    return {
        "title": "signoff result",
        "allOf": [identity],
        "oneOf": [laid_out("sign-off", findings), laid_out("check", watch)],
        **definitions,
    }

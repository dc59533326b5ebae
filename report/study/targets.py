"""The findings for a model with several labels: one result for each, and the worst decides."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any, Literal, get_args

from pydantic import BaseModel, ConfigDict

from signoff.inputs.config.schema import Config, Model
from signoff.metrics.judging.gates import WORST_FIRST, Verdict, worst
from signoff.report.study.cautions import Caution
from signoff.report.study.evidence import Evidence
from signoff.report.study.findings import Findings, Provenance, exit_status


class JointFindings(BaseModel):
    """A signoff result for several targets. A pass needs every gate of each, so it needs no correction."""

    model_config = ConfigDict(frozen=True, defer_build=True, title="signoff result for several targets")

    format: Literal[2]
    document: Literal["targets"]
    digest: str
    issued: datetime
    model: Model
    evidence: Evidence  # the weakest
    verdict: Verdict | None
    draft: bool
    worst_first: tuple[str, ...]
    warnings: tuple[Caution, ...]  # of any target, each once
    targets: dict[str, Findings]  # as the configuration lists them
    settings: Config
    provenance: Provenance

    def with_fields(self, **fields: Any) -> "JointFindings":
        return JointFindings.model_construct(**(vars(self) | fields))

    @property
    def exit_status(self) -> int:
        return exit_status(self.verdict)


def joined(targets: Mapping[str, Findings], settings: Config, provenance: Provenance) -> JointFindings:
    """The digest is left for those who store it."""
    first = next(iter(targets.values()))
    warnings = [each for part in targets.values() for each in part.warnings]
    return JointFindings.model_construct(
        format=2,
        document="targets",
        digest="",
        issued=first.issued,
        model=first.model,
        evidence=max((each.evidence for each in targets.values()), key=get_args(Evidence).index),
        verdict=worst(each.verdict for each in targets.values() if each.verdict),
        draft=first.basis.draft,
        worst_first=tuple(sorted(targets, key=lambda name: _standing(targets[name]))),
        warnings=tuple(each for at, each in enumerate(warnings) if each not in warnings[:at]),
        targets=dict(targets),
        # The targets' settings have the sections' text and the model's hash, which were read from files.
        settings=settings.model_copy(update={"model": first.model, "report": first.settings.report}),
        provenance=provenance,
    )


def _standing(f: Findings) -> tuple[int, float]:
    """By verdict and then by the weakest gate's margin. In a draft, by the chance of passing."""
    chance = f.choice.outlook.chance if f.basis.draft and f.choice.outlook else None
    margin = min((gate.margin for gate in f.gates), default=float("inf" if f.policy else "-inf"))
    return WORST_FIRST.index(f.verdict) if f.verdict else len(
        WORST_FIRST
    ), margin if chance is None else chance

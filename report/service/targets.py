"""A check in service of several targets: one for each, and the worst decides."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from signoff.inputs.config.schema import Config, Model
from signoff.report.service.findings import WORST_FIRST, CheckFindings, Notice, Status
from signoff.report.study.findings import Provenance


@dataclass(frozen=True)
class JointPeriod:
    period: str
    status: Status
    targets: dict[str, Status]


class JointCheckFindings(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True, title="signoff check of several targets")

    format: Literal[2]
    document: Literal["check of targets"]
    digest: str
    issued: datetime
    model: Model
    status: Status
    worst_first: tuple[str, ...]
    periods: tuple[JointPeriod, ...]
    targets: dict[str, CheckFindings]
    settings: Config
    provenance: Provenance

    def with_fields(self, **fields: Any) -> "JointCheckFindings":
        return JointCheckFindings.model_construct(**(vars(self) | fields))

    @property
    def exit_status(self) -> int:
        return int(self.status == "breached")


def joined(
    targets: Mapping[str, CheckFindings], settings: Config, provenance: Provenance
) -> JointCheckFindings:
    """A target with no gates has no say, unless none has any."""
    first = next(iter(targets.values()))
    gated = [name for name, own in targets.items() if own.settings.gates] or list(targets)
    periods = []
    for at, period in enumerate(first.periods):
        statuses = {name: own.periods[at].status for name, own in targets.items()}
        periods.append(JointPeriod(period.period, _together([statuses[name] for name in gated]), statuses))
    return JointCheckFindings.model_construct(
        format=2,
        document="check of targets",
        digest="",
        issued=first.issued,
        model=first.model,
        status=_together([targets[name].status for name in gated]),
        worst_first=tuple(sorted(targets, key=lambda name: _concern(targets[name]))),
        periods=tuple(periods),
        targets=dict(targets),
        settings=settings,
        provenance=provenance,
    )


def _concern(own: CheckFindings) -> tuple[bool, ...]:
    """A target with no labels keeps the whole from holding, so it comes before those that hold."""
    ranks = (own.settings.gates, own.status == "breached", own.course.broke is not None, own.status == "open")
    return *(not rank for rank in ranks), own.status == "holds"


def warnings_of(j: JointCheckFindings) -> list[tuple[Notice, list[str]]]:
    """Each once, with the targets that have it."""
    found: dict[str, tuple[Notice, list[str]]] = {}
    for name in j.worst_first:
        for notice in j.targets[name].warnings:
            found.setdefault(notice.message, (notice, []))[1].append(name)
    return list(found.values())


def _together(statuses: list[Status]) -> Status:
    """They hold together only if each does."""
    worst = min(statuses, key=WORST_FIRST.index)
    return "open" if worst == "holds" and "unlabelled" in statuses else worst

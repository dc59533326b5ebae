"""A record: the judgements of one run, each for a target and a period, and what they come to together."""

import math
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from typing import Literal, get_args

from signoff.inputs.config.schema import Config, Model
from signoff.metrics.gates.results import WORST_FIRST, Verdict, worst
from signoff.phrases import natural_order
from signoff.report.record import digests
from signoff.report.record.schema import record as stored
from signoff.report.study.basis import EvidenceLevel
from signoff.report.study.course import concern, together, whole_course
from signoff.report.study.judgement import Caution, Findings, Joint, Judgement, Status, Watch
from signoff.report.study.provenance import Provenance


@dataclass(frozen=True)
class Whole:
    """The sign-off of several targets, of which a record shows one."""

    digest: str
    verdict: Verdict | None
    targets: tuple[str, ...]
    shown: str  # the name of that one


@dataclass(frozen=True)
class JointPeriod:
    period: str
    status: Status
    targets: dict[str, Status]


@dataclass(frozen=True, kw_only=True)
class Record:
    """A sign-off has findings for each target, and a check has a watch. The worst target decides."""

    document: Literal["sign-off", "check"]
    digest: str = ""
    issued: datetime
    settings: Config
    provenance: Provenance
    part_of: Whole | None = None
    findings: tuple[Findings, ...] = ()
    watches: tuple[Watch, ...] = ()  # with one for all targets as one, if there are joint gates
    joint: Joint | None = None
    # The ids of a drawn sample that are missing, disputed or unknown. No file keeps them.
    open_rows: dict[str, list[str]] = field(default_factory=dict, compare=False)

    def sealed(self) -> tuple["Record", stored.Record]:
        """Return this record with its digest, and its stored form."""
        shape = stored.Record.of(self)
        digest = digests.of_result(shape.as_json())
        return replace(self, digest=digest), shape.model_copy(update={"digest": digest})

    def part(self, target: str) -> "Record":
        """Return the record of one of several targets. It says which record it is a part of."""
        (own,) = (part for part in self.parts if part.target == target)
        alone = replace(own, target=None)
        return replace(
            self,
            settings=own.settings,
            provenance=own.provenance,
            part_of=Whole(self.digest, self.verdict, self.targets, target),
            findings=(alone,) if isinstance(alone, Findings) else (),
            joint=None,
            watches=(alone,) if isinstance(alone, Watch) else (),
        )

    @property
    def model(self) -> Model:
        return self.settings.model

    @property
    def parts(self) -> tuple[Findings | Watch, ...]:
        """Return what is said of each target, in the order of the configuration."""
        return (*self.findings, *self.watches)

    @property
    def judgements(self) -> list[tuple[Findings | Watch, Judgement]]:
        """Return each judgement with its target. A sign-off has one for each, and a check one a period."""
        periods = [(watch, period) for watch in self.watches for period in watch.periods]
        return [*((f, f) for f in self.findings), *periods]

    @property
    def targets(self) -> tuple[str, ...]:
        """Return the targets' names. A model with one label has none."""
        return tuple(part.target for part in self.parts if part.target is not None)

    @property
    def together(self) -> "Record | None":
        """Return what the stored form sums several targets up from."""
        return self if self.targets else None

    @cached_property
    def ranked(self) -> tuple[Findings | Watch, ...]:
        """Return the targets from the worst to the best."""
        return (*sorted(self.findings, key=_standing), *sorted(self.watches, key=_concern))

    @property
    def worst_first(self) -> tuple[str, ...]:
        return tuple(part.target for part in self.ranked if part.target is not None)

    @property
    def warnings(self) -> tuple[Caution, ...]:
        """Return the warnings of any target, each once."""
        every = [each for part in self.parts for each in part.warnings]
        return tuple(each for at, each in enumerate(every) if each not in every[:at])

    @property
    def verdict(self) -> Verdict | None:
        """Return the worst verdict.

        A pass needs every gate of every target, so it needs no correction for their number.
        """
        return worst(each.verdict for each in (*self.findings, self.joint) if each and each.verdict)

    @property
    def evidence(self) -> EvidenceLevel | None:
        """Return the weakest level of any target."""
        return max((f.evidence for f in self.findings), key=get_args(EvidenceLevel).index, default=None)

    @property
    def draft(self) -> bool:
        return any(f.basis.draft for f in self.findings)

    @property
    def status(self) -> Status | None:
        """Return a check's status, from each target's latest period that could be judged."""
        return together([watch.status for watch in self._gated]) if self.watches else None

    @cached_property
    def periods(self) -> tuple[JointPeriod, ...]:
        """Return each period's status for all targets together. One that has no rows then is unlabelled."""
        names = sorted(
            {period.period for watch in self.watches for period in watch.periods}, key=natural_order
        )
        statuses = {
            str(watch.target): {each.period: each.status for each in watch.periods} for watch in self.watches
        }
        periods = []
        for name in names:
            own = {target: by_period.get(name, "unlabelled") for target, by_period in statuses.items()}
            periods.append(
                JointPeriod(name, together([own[str(watch.target)] for watch in self._gated]), own)
            )
        return tuple(periods)

    @property
    def exit_status(self) -> int:
        """Return what the command exits with. A check gives 1 from a breach until a period holds again."""
        if self.watches:
            return int(any(whole_course(watch).broke is not None for watch in self.watches))
        return {"fail": 1, "inconclusive": 3}.get(self.verdict or "", 0)

    @property
    def _gated(self) -> list[Watch]:
        """Return the targets that have gates, or all of them if none has any."""
        return [watch for watch in self.watches if watch.settings.gates] or list(self.watches)


def _standing(f: Findings) -> tuple[int, float]:
    """Sort by verdict, and then by the weakest gate's margin or, in a draft, the chance of passing."""
    chance = f.choice.outlook.chance if f.basis.draft and f.choice.outlook else None
    margin = min((gate.margin for gate in f.gates), default=math.inf if f.policy else -math.inf)
    rank = WORST_FIRST.index(f.verdict) if f.verdict else len(WORST_FIRST)
    return rank, margin if chance is None else chance


def _concern(watch: Watch) -> tuple[object, ...]:
    return not watch.settings.gates, concern(whole_course(watch), (*watch.earlier, *watch.periods))

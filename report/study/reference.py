"""What rows from service are held against: the sign-off's policy, its outcome and its own rows."""

from dataclasses import dataclass, field

from signoff.metrics.bounds.sample import CountedSample
from signoff.metrics.core.policy import Policy
from signoff.metrics.core.probes import Marks
from signoff.metrics.screens.drift import ScoreProfile
from signoff.metrics.screens.overlap import shared_scores
from signoff.report.study.basis import Freeze
from signoff.report.study.count import Ranked, marks_of
from signoff.report.study.course import Dated
from signoff.report.study.judgement import Approval, Findings, Joint, SharedRows

_COARSE = 20  # distinct scores, with which two sets may be counted alike by chance


@dataclass(frozen=True, kw_only=True)
class Reference:
    policy: Policy
    freeze: Freeze
    positive: str | None
    sign_off: Approval
    sample: CountedSample
    findings: Findings | None = None  # None for a lone policy.json, as is the rest
    joint: Joint | None = None
    profile: ScoreProfile | None = None
    marks: dict[SharedRows, Marks] = field(default_factory=dict)  # the choosing rows' come first
    archived: tuple[Dated, ...] = ()  # the periods of this policy's archived checks

    def shared_with(self, period: Ranked, days: tuple[str, str] | None) -> SharedRows | None:
        """Name the rows of the sign-off that a period shares, if any.

        Dates raise a doubt only where the scores are too coarse to settle it.
        """
        rows, own = period.digest, marks_of(period.scores)
        found = {name: shared_scores(marks, own) for name, marks in self.marks.items()}
        if days is None or len(period.table) > _COARSE:
            if any(map(rows.matches, self.freeze.chosen_on)):
                return "choosing"
            if self.findings and rows.matches(self.findings.basis.judged_rows):
                return "test"
        if shared := next((name for name, is_shared in found.items() if is_shared), None):
            return shared
        return self._by_days(period, days, told_apart=set(found.values()) == {False})

    def _by_days(self, period: Ranked, days: tuple[str, str] | None, told_apart: bool) -> SharedRows | None:
        """Name the rows of the sign-off that a period shares, going by its days.

        In the very file that the sign-off read, the same days are the same rows.
        """
        f = self.findings
        if not (f and f.timing and days):
            return None
        met = [bool(span and span[0] <= days[1] and days[0] <= span[1]) for span in f.timing.periods]
        read = {file.sha256 for file in f.provenance.files}
        if any(met) and f.settings.data.divider and read & {file.sha256 for file in period.split.files}:
            return "choosing" if met[0] and "choosing" in self.marks else "test"
        return "days" if any(met) and not told_apart else None

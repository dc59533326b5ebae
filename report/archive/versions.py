"""What an archive holds of each version, and which of a model's versions is the approved one."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from signoff.inputs.config.schema import Model
from signoff.phrases import natural_order
from signoff.report.record import stored
from signoff.report.record.branding import LOGOS, STYLESHEET
from signoff.report.record.check_format import read_check
from signoff.report.record.manifest import HTML, MANIFEST, PDF, POLICY, RESULT, SUMMARY, manifest_in
from signoff.report.record.recount import stored_tallies
from signoff.report.record.revisions import Revision, standing, told_apart
from signoff.report.service.course import course_of
from signoff.report.service.dated import Dated
from signoff.report.service.findings import CheckFindings, Course, Request
from signoff.report.service.judging import findings_from
from signoff.report.service.tallies import CheckTallies, PeriodTallies, View
from signoff.report.study.findings import Findings

_OWN_FILES = {HTML, PDF, RESULT, POLICY, SUMMARY, STYLESHEET, *LOGOS}
_TABLE = re.compile(r"thresholds.*\.(csv|parquet)")


@dataclass(frozen=True)
class FiledCheck:
    folder: Path
    findings: CheckFindings
    report: Findings | None = None  # if it was made by `signoff report` with `[policy] from`
    target: str | None = None  # the worst, if there were several

    @property
    def periods(self) -> list[Dated]:
        return [Dated.of(period, self.findings.issued.date()) for period in self.findings.periods]


@dataclass(frozen=True, eq=False)
class Version:
    model: Model
    sign_offs: list[Revision]
    checks: list[FiledCheck]  # from the first that was issued

    @cached_property
    def standing(self) -> Revision | None:
        return standing(self.sign_offs)

    @cached_property
    def watched(self) -> list[FiledCheck]:
        """The checks of one rule: the standing sign-off's if it has any, or the latest worst target's."""
        if self.checks and (target := self.checks[-1].target):
            return [each for each in self.checks if each.target == target]
        rule = self.standing and self.standing.findings.policy
        if self.checks and all(each.findings.policy != rule for each in self.checks):
            rule = self.checks[-1].findings.policy
        return [each for each in self.checks if each.findings.policy == rule]

    @cached_property
    def periods(self) -> list[Dated]:
        """A later check replaces what an earlier said of the same days, unless it had no labels for them."""
        kept: list[Dated] = []
        for new in (period for check in self.watched for period in check.periods):
            replaced = [old for old in kept if new.covers_some_of(old)]
            if new.period.status != "unlabelled" or all(
                old.period.status == "unlabelled" for old in replaced
            ):
                kept = [*(old for old in kept if not new.covers_some_of(old)), new]
        return sorted(kept, key=lambda each: each.start)

    @cached_property
    def course(self) -> Course:
        return course_of([each.period for each in self.periods])

    @property
    def is_approved(self) -> bool:
        return self.standing is not None and self.standing.is_approved

    @property
    def has_passed(self) -> bool:
        return bool(
            self.standing and self.standing.findings.verdict == "pass" and not self.standing.is_refused
        )

    def other_files(self, revision: Revision) -> list[str]:
        """Those that were attached, such as the scan of a page signed on paper."""
        with stored.reading(revision.folder / MANIFEST):
            manifest = manifest_in(revision.folder)
        names = [file.name for file in manifest.outputs] if manifest else []
        signed = {each.file for each in revision.signatures}
        return [name for name in names if name not in _OWN_FILES | signed and not _TABLE.fullmatch(name)]


def current(versions: Sequence[Version]) -> Version | None:
    """The last that everyone approved, or else that anyone did.

    With none signed, one that passed: one seen in service before any other.
    """

    def recency(each: Version) -> tuple[object, ...]:
        assert each.standing
        signed_by_all = not each.standing.lacks_approvals
        return signed_by_all, each.standing.findings.issued, natural_order(each.model.version)

    approved = [each for each in versions if each.is_approved]
    passed = [each for each in versions if each.has_passed]
    return max(approved, key=recency, default=last_checked(passed) or max(passed, key=recency, default=None))


def last_checked(versions: Sequence[Version]) -> Version | None:
    """The one with the most recent rows from service."""
    return max(
        (each for each in versions if each.periods),
        key=lambda each: (
            each.periods[-1].end,
            each.is_approved,
            each.has_passed,
            each.watched[-1].findings.issued,
        ),
        default=None,
    )


def read_versions(archive: Path) -> list[Version]:
    return [version for home in stored.versions(archive) if (version := _read_version(home))]


def _read_version(home: Path) -> Version | None:
    sign_offs, reports = told_apart(map(Revision.read, stored.numbered(home)))
    checks = []
    for folder in stored.numbered(home / stored.CHECKS):
        with stored.reading(folder / RESULT):
            content = (folder / RESULT).read_bytes()
        if stored.is_check(content):
            record = read_check(content, str(folder / RESULT))
            stored.refuse_edited(record.is_intact, str(folder / RESULT))
            if isinstance(found := record.findings, CheckFindings):
                checks.append(FiledCheck(folder, found))
            else:
                checks.append(
                    FiledCheck(folder, found.targets[found.worst_first[0]], target=found.worst_first[0])
                )
        else:
            reports.append(Revision.read(folder))
    checks = [*(_as_check(each, sign_offs) for each in reports), *checks]
    if not (sign_offs or checks):
        return None
    model = sign_offs[-1].findings.model if sign_offs else checks[-1].findings.model
    return Version(model, sign_offs, sorted(checks, key=lambda each: each.findings.issued))


def _as_check(revision: Revision, sign_offs: list[Revision]) -> FiledCheck:
    """A report on a frozen policy is one batch from service. Its counts are judged as a check's are."""
    f = revision.findings
    assert f.policy and f.drift
    source = standing([each for each in sign_offs if each.findings.policy == f.policy]) or revision
    name = f.model.period or f"{f.issued:%Y-%m-%d}, no. {revision.folder.name}"
    period = PeriodTallies(
        name=name,
        days=f.timing.periods[-1] if f.timing else None,
        labels_due=None,
        labelled=View(stored_tallies(f, None, None), weighed=f.counts.share_in_service is not None),
        whole=None,
        scores=None,
        shares="choosing" if f.evidence == "exploratory" else None,
    )
    tallies = CheckTallies(
        policy=f.policy,
        sign_off=source.summary,
        sample_then=f.drift.freeze.outcome.sample,
        periods=(period,),
        undated=0,
        request=Request(every=None, batch=name, as_of=None),
    )
    findings = findings_from(f.settings, tallies, f.provenance).with_fields(issued=f.issued)
    return FiledCheck(revision.folder, findings, f)

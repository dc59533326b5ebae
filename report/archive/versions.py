"""What an archive holds of each version, and which of a model's versions is the approved one."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from signoff.inputs.config.schema import Model
from signoff.phrases import natural_order
from signoff.report.archive import folders
from signoff.report.archive.revisions import Revision, read_record, standing, told_apart
from signoff.report.record.branding import LOGOS, STYLESHEET
from signoff.report.record.files import reading
from signoff.report.record.manifest import HTML, MANIFEST, PDF, POLICY, RESULT, SUMMARY, manifest_in
from signoff.report.study import service
from signoff.report.study.assumptions import Status
from signoff.report.study.course import Dated, course_of
from signoff.report.study.judgement import Course, Request, Watch
from signoff.report.study.record import Record
from signoff.report.verify.evidence import judged_samples

_OWN_FILES = {HTML, PDF, RESULT, POLICY, SUMMARY, STYLESHEET, *LOGOS}
_TABLE = re.compile(r"thresholds.*\.(csv|parquet)")


@dataclass(frozen=True)
class FiledCheck:
    """An archived check. Of several targets, `watch` is that of the worst."""

    folder: Path
    record: Record  # a sign-off, if it was made by `signoff report` with `[policy] from`
    watch: Watch

    @property
    def periods(self) -> list[Dated]:
        return [Dated.of(period, self.record.issued.date()) for period in self.watch.periods]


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
        if self.checks and (target := self.checks[-1].watch.target):
            return [each for each in self.checks if each.watch.target == target]
        rule = self.standing and self.standing.findings.policy
        if self.checks and all(each.watch.policy != rule for each in self.checks):
            rule = self.checks[-1].watch.policy
        return [each for each in self.checks if each.watch.policy == rule]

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
        return bool(self.standing and self.standing.verdict == "pass" and not self.standing.is_refused)

    def other_files(self, revision: Revision) -> list[str]:
        """Those that were attached, such as the scan of a page signed on paper."""
        with reading(revision.folder / MANIFEST):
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
        return signed_by_all, each.standing.record.issued, natural_order(each.model.version)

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
            each.watched[-1].record.issued,
        ),
        default=None,
    )


def read_versions(archive: Path) -> list[Version]:
    return [version for home in folders.versions(archive) if (version := _read_version(home))]


def _read_version(home: Path) -> Version | None:
    sign_offs, reports = told_apart(map(Revision.read, folders.numbered(home)))
    checks = []
    for folder in folders.numbered(home / folders.CHECKS):
        record = read_record(folder)[0]
        if isinstance(worst := record.ranked[0], Watch):
            checks.append(FiledCheck(folder, record, worst))
        else:
            reports.append(Revision.read(folder))
    checks = [*(_as_check(each, sign_offs) for each in reports), *checks]
    if not (sign_offs or checks):
        return None
    model = (sign_offs or checks)[-1].record.model
    return Version(model, sign_offs, sorted(checks, key=lambda each: each.record.issued))


def _as_check(revision: Revision, sign_offs: list[Revision]) -> FiledCheck:
    """Judge a report on a frozen policy as one batch from service."""
    f = revision.findings
    assert f.policy and f.drift
    source = standing([each for each in sign_offs if each.findings.policy == f.policy]) or revision
    name = f.model.period or f"{revision.record.issued:%Y-%m-%d}, no. {revision.folder.name}"
    of_the_rows = [each for each in f.assumptions if each.code in ("independent", "complete", "informative")]
    period = service.CountedPeriod(
        name=name,
        days=f.timing.periods[-1] if f.timing else None,
        samples=judged_samples(revision.stored),
        violated=[each for each in of_the_rows if each.status is Status.VIOLATED],
        rows=f.counts.rows + f.counts.dropped,
        labelled=f.counts.rows,
        dropped=f.counts.dropped,
        shares="choosing" if f.evidence == "exploratory" else None,
    )
    watch = service.judge(
        f.settings,
        [period],
        target=None,
        policy=f.policy,
        sign_off=source.summary,
        sample_then=f.drift.freeze.outcome.sample,
        request=Request(every=None, batch=name, as_of=None),
        provenance=f.provenance,
    )
    return FiledCheck(revision.folder, revision.record, watch)

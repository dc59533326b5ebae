"""What an archive holds of each version, and which of a model's versions is the approved one."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from signoff.inputs.config.schema import ANY_TARGET, Model
from signoff.metrics.core.policy import Policy
from signoff.phrases import natural_order
from signoff.report.archive import folders
from signoff.report.archive.revisions import Revision, read_record, sign_offs_in, standing
from signoff.report.record.branding import LOGOS, STYLESHEET
from signoff.report.record.files import reading
from signoff.report.record.manifest import HTML, MANIFEST, PDF, POLICY, RESULT, SUMMARY, manifest_in
from signoff.report.study.course import Dated, concern, course_of, merged, together
from signoff.report.study.judgement import WORST_STATUS_FIRST, Course, Findings, Status, Watch
from signoff.report.study.record import Record

_OWN_FILES = {HTML, PDF, RESULT, POLICY, SUMMARY, STYLESHEET, *LOGOS}
_TABLE = re.compile(r"thresholds.*\.(csv|parquet)")
Rule = Policy | dict[str | None, Policy | None] | None


@dataclass(frozen=True, eq=False)
class FiledCheck:
    """What an archived check says of one target."""

    folder: Path
    record: Record
    watch: Watch

    @property
    def rule(self) -> Rule:
        """Return what was applied. All targets as one have the same policy whatever their thresholds."""
        if self.watch.target != ANY_TARGET:
            return self.watch.policy
        return {each.target: each.policy for each in self.record.watches if each.target != ANY_TARGET}

    @property
    def periods(self) -> list[Dated]:
        return [Dated.of(period, self.record.issued.date()) for period in self.watch.periods]


@dataclass(frozen=True, eq=False)
class Track:
    """One target's policy in service, over all of its checks. `signed` is that target's sign-off."""

    checks: list[FiledCheck]  # from the first that was issued
    signed: Findings | None

    @property
    def target(self) -> str | None:
        return self.checks[0].watch.target

    @property
    def is_of_another_rule(self) -> bool:
        return self.signed is not None and self.signed.policy != self.checks[0].watch.policy

    @property
    def leading(self) -> FiledCheck:
        """Return the latest check on the sign-off's limits, or else the latest."""
        alike = [each for each in self.checks if all(w.code != "gates-changed" for w in each.watch.warnings)]
        return (alike or self.checks)[-1]

    @cached_property
    def periods(self) -> list[Dated]:
        return merged(period for check in self.checks for period in check.periods)

    @cached_property
    def course(self) -> Course:
        return course_of([each.period for each in self.periods])


@dataclass(frozen=True, eq=False)
class Version:
    model: Model
    sign_offs: list[Revision]
    checks: list[FiledCheck]  # from the first that was issued
    validations: list[Revision]  # reports on a frozen policy, which 0.2.0 filed among the checks

    @cached_property
    def standing(self) -> Revision | None:
        return standing(self.sign_offs)

    @cached_property
    def tracks(self) -> list[Track]:
        """Return each target's track, the worst first. It is of the signed rule, if that has any check."""
        signed = {f.target: f for f in self.standing.record.findings} if self.standing else {}
        tracks = []
        for target in dict.fromkeys(each.watch.target for each in self.checks):
            own, then = [each for each in self.checks if each.watch.target == target], signed.get(target)
            rules, every = [each.rule for each in own], {name: f.policy for name, f in signed.items()}
            due = every if target == ANY_TARGET else every.get(target)
            rule = due if due in rules else rules[-1]
            tracks.append(Track([each for each in own if each.rule == rule], then))

        def worst_first(track: Track) -> tuple[object, ...]:
            periods = [each.period for each in track.periods]
            return not track.leading.watch.settings.gates, concern(track.course, periods)

        return sorted(tracks, key=worst_first)

    @cached_property
    def periods(self) -> list[Dated]:
        """Return each period with the status of all targets together. One that lacks it is unlabelled."""
        if len(self.tracks) == 1:
            return self.tracks[0].periods
        gated = [each for each in self.tracks if each.leading.watch.settings.gates] or self.tracks
        every = {each.period.period: each for track in self.tracks[::-1] for each in track.periods}

        def status(name: str, track: Track) -> Status:
            named = [each.period.status for each in track.periods if each.period.period == name]
            return min(named, key=WORST_STATUS_FIRST.index, default="unlabelled")

        joint = (
            replace(each, period=replace(each.period, status=together([status(name, own) for own in gated])))
            for name, each in every.items()
        )
        return sorted(joint, key=lambda each: each.start)

    @property
    def unchecked(self) -> list[str]:
        """Name the gated targets of the sign-off that no check covers, if there is any check."""
        checked = {track.target for track in self.tracks}
        signed = self.standing.record.findings if self.standing and checked else ()
        return [f.target for f in signed if f.target and f.gates and f.target not in checked]

    @property
    def is_broken(self) -> bool:
        return any(track.course.broke is not None for track in self.tracks)

    @property
    def is_approved(self) -> bool:
        return self.standing is not None and self.standing.is_approved

    @property
    def has_passed(self) -> bool:
        return bool(self.standing and self.standing.verdict == "pass" and not self.standing.is_refused)

    def other_files(self, revision: Revision) -> list[str]:
        """Name the files that were attached, such as the scan of a page signed on paper."""
        with reading(revision.folder / MANIFEST):
            manifest = manifest_in(revision.folder)
        names = [file.name for file in manifest.outputs] if manifest else []
        signed = {each.file for each in revision.signatures}
        return [name for name in names if name not in _OWN_FILES | signed and not _TABLE.fullmatch(name)]


def current(versions: Sequence[Version]) -> Version | None:
    """Return the last version that everyone approved, or else that anyone did.

    If none is signed, return one that passed, and prefer one that was seen in service.
    """

    def recency(each: Version) -> tuple[object, ...]:
        assert each.standing
        signed_by_all = not each.standing.lacks_approvals
        return signed_by_all, each.standing.record.issued, natural_order(each.model.version)

    approved = [each for each in versions if each.is_approved]
    passed = [each for each in versions if each.has_passed]
    return max(approved, key=recency, default=last_checked(passed) or max(passed, key=recency, default=None))


def last_checked(versions: Sequence[Version]) -> Version | None:
    """Return the version with the most recent rows from service."""
    return max(
        (each for each in versions if each.periods),
        key=lambda each: (
            each.periods[-1].end,
            each.is_approved,
            each.has_passed,
            each.checks[-1].record.issued,
        ),
        default=None,
    )


def read_versions(archive: Path) -> list[Version]:
    return [version for home in folders.versions(archive) if (version := _read_version(home))]


def _read_version(home: Path) -> Version | None:
    sign_offs, (checks, validations) = sign_offs_in(home), _filed_as_checks(home)
    every: list[Revision | FiledCheck] = [*validations, *checks, *sign_offs]
    return Version(every[-1].record.model, sign_offs, checks, validations) if every else None


def _filed_as_checks(home: Path) -> tuple[list[FiledCheck], list[Revision]]:
    checks, reports = [], []
    for folder in folders.numbered(home / folders.CHECKS):
        record, stored, _ = read_record(folder)
        for watch, shape in zip(record.watches, stored.watches, strict=True):
            # Where 0.2.0 counted the workload apart, the samples are not those of every gate.
            periods = tuple(
                replace(period, samples=None) if period.labelled and own.workload else period
                for period, own in zip(watch.periods, shape.periods, strict=True)
            )
            checks.append(FiledCheck(folder, record, replace(watch, periods=periods)))
        reports += [] if record.watches else [Revision.read(folder)]
    return sorted(checks, key=lambda each: each.record.issued), reports


def periods_checked(home: Path | None, target: str | None, rule: Rule) -> tuple[Dated, ...]:
    """Return the periods that count, of a version's archived checks of this target and this rule."""
    checks = _filed_as_checks(home)[0] if home else []
    own = (each for each in checks if (each.watch.target, each.rule) == (target, rule))
    return tuple(merged(period for check in own for period in check.periods))

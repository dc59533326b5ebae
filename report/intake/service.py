"""Reads all that a check is given: the configuration, the sign-off of its version, and the rows."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from signoff.errors import ConfigError, StoredError
from signoff.inputs.config.schema import Config
from signoff.inputs.periods import divided, has_column
from signoff.metrics.core.counts import CountTable
from signoff.metrics.judging.drift import ScoreProfile
from signoff.report.record import revisions, stored
from signoff.report.record.branding import Branding, read_branding
from signoff.report.record.intake import Configured
from signoff.report.record.joint_format import TargetFiles
from signoff.report.record.manifest import POLICY, RESULT
from signoff.report.record.policy_file import PolicyFile, read_policy
from signoff.report.service.findings import Request, SharedRows, SignOff
from signoff.report.service.reference import Reference, marks_of
from signoff.report.service.settings import for_service
from signoff.report.service.tallies import CheckTallies, PeriodTallier
from signoff.report.study.findings import Provenance
from signoff.report.study.provenance import library_versions, relative, source_file
from signoff.report.text import folder_name

ARCHIVE = Path("archive")


@dataclass(frozen=True)
class Intake:
    config: Config
    tallies: CheckTallies
    provenance: Provenance
    branding: Branding


def take_in(
    data: Any,
    configured: Configured,
    request: Request,
    *,
    policy: Path | None,
    archive: Path | None = None,
    time: str | None = None,
    progress: Callable[[str], None] = lambda step: None,
) -> Intake:
    base, settings, target = configured.base, configured.settings, configured.target
    branding = read_branding(settings.report, base)
    path = _given(policy) if policy else _archived(settings, base, archive, target)
    progress("Reading the sign-off")
    reference = _reference(path, settings, target)
    settings = for_service(settings, reference.findings, time, partial(has_column, data, settings))
    if not (settings.data.time or request.batch):
        raise ConfigError(
            "The rows have no dates to divide them by. Name that column with --time, or as `time` in [data]; "
            "or name the one batch with --period, such as --period 2027-05."
        )
    rows = divided(
        data,
        settings,
        every=request.every or "month",
        batch=request.batch,
        as_of=request.as_of,
        progress=progress,
    )
    tallier, periods, records = PeriodTallier(settings, reference, rows.files), [], []
    progress("Measuring")
    for period in rows.periods:
        periods.append(tallier.tally(period))
        records.append(len(period.rows))
    tallies = CheckTallies(
        policy=reference.policy,
        sign_off=reference.sign_off,
        sample_then=reference.sample,
        periods=tuple(periods),
        undated=rows.undated,
        request=request,
    )
    paths = {"data": data, "policy": path}
    provenance = Provenance(
        sources={key: _named(each) for key, each in paths.items() if isinstance(each, str | os.PathLike)},
        files=(*rows.files, *map(source_file, configured.files), source_file(path)),
        records=tuple(records),
        notes=rows.notes,
        score_type=tallier.score_type,
        versions=library_versions(),
    )
    return Intake(settings, tallies, provenance, branding)


def _named(path: str | os.PathLike[str]) -> str:
    """From the working folder if it lies there, so that `verify` can find it again."""
    whole = Path(path)
    within = whole.is_absolute() and whole.is_relative_to(Path.cwd())
    return str(relative((whole.relative_to(Path.cwd()) if within else whole).as_posix()))


def _given(policy: Path) -> Path:
    path = policy / POLICY if os.path.isdir(policy) else policy  # noqa: PTH112 (never raises)
    if not os.path.isfile(path):  # noqa: PTH113
        raise ConfigError(f"{path}: no such policy. Give the {POLICY} of a sign-off, or its folder.")
    return path


def _archived(config: Config, base: Path, archive: Path | None, target: str | None) -> Path:
    """A rule that `[policy] from` names wins, but this version's own sign-off of that rule says more."""
    model, stated = config.model, config.policy and config.policy.frozen
    place = Path(folder_name(model.name), folder_name(model.version))
    homes = [archive / place] if archive else [ARCHIVE / place, base / ARCHIVE / place]
    home = next(filter(os.path.isdir, homes), None)
    sign_offs = revisions.sign_offs_in(home, target) if home else []
    if stated:
        rule = read_policy(base / stated, config, target).policy
        sign_offs = [each for each in sign_offs if each.findings.policy == rule]
    if found := revisions.standing(sign_offs):
        return _given(found.folder)
    if stated:
        return base / stated
    raise ConfigError(
        f"{homes[0]}: there is no archived policy of {model.name} {model.version}. File its sign-off with "
        "`signoff archive`, or give its policy.json with --policy."
    )


def _reference(path: Path, config: Config, target: str | None) -> Reference:
    frozen = read_policy(path, config, target)
    freeze = frozen.freeze
    alone = Reference(
        policy=frozen.policy,
        freeze=freeze,
        positive=frozen.positive,
        sample=freeze.outcome.sample,
        sign_off=SignOff(
            model=freeze.model,
            version=freeze.version,
            result_digest=freeze.result_digest,
            verdict=frozen.verdict,
            draft=frozen.draft,
            score=freeze.score,
        ),
    )
    if path.name != POLICY or not path.with_name(RESULT).is_file():
        return alone
    return _with_report(alone, frozen, revisions.Revision.read(path.parent, target), path)


def _with_report(alone: Reference, frozen: PolicyFile, sign_off: revisions.Revision, path: Path) -> Reference:
    f, files = sign_off.findings, stored.FolderFiles(path.parent)
    if f.outcome is None or (f.policy, f.verdict) != (frozen.policy, frozen.verdict):
        raise StoredError(f"{path}: is not the policy of the report beside it. `signoff verify` says more.")
    tables = stored.read_tables(TargetFiles(files, sign_off.target) if sign_off.target else files, f)
    profile = ScoreProfile(tables.judged, f.design == "independent") if tables else None
    roles: dict[SharedRows, CountTable] = {}
    if tables:
        chose = f.basis.origin in ("validation", "same-rows")
        roles = {"choosing": tables.choosing} if chose else {}
        roles |= {} if f.basis.searched else {"test": tables.judged}
    return replace(
        alone,
        sample=f.outcome.sample,
        findings=f,
        profile=profile,
        marks={role: marks_of(table) for role, table in roles.items()},
        sign_off=replace(sign_off.summary, scores=profile.spread if profile else None),
    )

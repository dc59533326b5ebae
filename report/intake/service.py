"""Reads all that a check is given: the configuration, the sign-off of its version, and the rows."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from signoff.errors import ConfigError, StoredError
from signoff.inputs.config.schema import Config
from signoff.inputs.messages import listed
from signoff.inputs.rows.periods import Divided, divided, has_column
from signoff.metrics.core.counts import CountTable
from signoff.metrics.screens.drift import ScoreProfile
from signoff.report.archive import revisions, versions
from signoff.report.intake.policies import read_policy, reading_for
from signoff.report.intake.run import Configured
from signoff.report.intake.service_settings import changed_settings, for_service
from signoff.report.record.files import FolderFiles
from signoff.report.record.manifest import POLICY, RESULT, source_file
from signoff.report.record.policy_file import PolicyFile
from signoff.report.record.thresholds import read_tables
from signoff.report.study.basis import Freeze
from signoff.report.study.count import marks_of
from signoff.report.study.judgement import Approval, Caution, Request, SharedRows
from signoff.report.study.provenance import Provenance, library_versions, relative
from signoff.report.study.reference import Reference
from signoff.report.text import version_folder

ARCHIVE, CONFIG = Path("archive"), Path("signoff.toml")


@dataclass(frozen=True)
class Given:
    """All that one target's check was given."""

    config: Config
    reference: Reference
    rows: Divided
    provenance: Provenance
    noticed: tuple[Caution, ...] = ()
    home: Path | None = None  # the version's folder in the archive


def configured_for(config: Any, policy: Path | None, archive: Path | None) -> tuple[Configured, Path | None]:
    """Return the settings and the policy of a check. With no configuration, they are the sign-off's."""
    if config is not None or CONFIG.is_file():
        return Configured.of(CONFIG if config is None else config), policy
    policy = policy or _in_force(archive or ARCHIVE)
    if not _given(policy).with_name(RESULT).is_file():
        raise ConfigError(f"{policy}: has no report beside it, and there is no {CONFIG}. Give --config.")
    return Configured(revisions.Revision.read(_given(policy).parent).record.settings, Path(), ()), policy


def _in_force(archive: Path) -> Path:
    """Return the sign-off of the version that the history calls approved, or else passed."""
    found = versions.read_versions(archive) if os.path.isdir(archive) else []  # noqa: PTH112 (never raises)
    found = [each for each in found if each.standing]
    if not found:
        raise ConfigError(
            f"There is no {CONFIG}, and no sign-off in {archive}. Give --config, --archive or --policy."
        )
    chosen = found[0] if len(found) == 1 else versions.current(found)
    if not (chosen and chosen.standing) or len({each.model.name for each in found}) > 1:
        names = listed([f"{each.model.name} {each.model.version}" for each in found])
        raise ConfigError(f"{archive}: holds {names}. Give the folder of one sign-off with --policy.")
    return chosen.standing.folder


def take_in(
    data: Any,
    configured: Configured,
    request: Request,
    *,
    policy: Path | None,
    archive: Path | None = None,
    time: str | None = None,
    with_checks: bool = True,
    progress: Callable[[str], None] = lambda step: None,
) -> Given:
    """Read one target's sign-off and rows. `with_checks` reads its archived checks too."""
    base, settings, target = configured.base, configured.settings, configured.target
    path = _given(policy) if policy else _archived(settings, base, archive, target)
    progress("Reading the sign-off")
    reference = _reference(path, settings, target)
    settings = reading_for(reference.policy, settings, path)
    home = _home(settings, base, archive, path) if with_checks else None
    earlier = versions.periods_checked(home, target, reference.policy)
    reference, noticed = replace(reference, archived=earlier), changed_settings(settings, reference.findings)
    settings = for_service(settings, reference, time, request.sampled, partial(has_column, data, settings))
    if not (settings.data.time or request.batch):
        raise ConfigError(
            "The rows have no dates to divide them by. Name that column with --time, or as `time` in [data]; "
            "or name the one batch with --period, such as --period 2027-05."
        )
    every = request.every or "month"
    rows = divided(data, settings, every=every, batch=request.batch, as_of=request.as_of, progress=progress)
    noticed += [] if rows.has_labels else [Caution("no-label-column")]
    paths = {"data": data, "policy": path}
    provenance = Provenance(
        sources={key: _named(each) for key, each in paths.items() if isinstance(each, str | os.PathLike)},
        files=(*rows.files, *map(source_file, configured.files), source_file(path)),
        records=(),
        notes=rows.notes,
        score_type="float64",
        versions=library_versions(),
    )
    return Given(settings, reference, rows, provenance, tuple(noticed), home)


def _named(path: str | os.PathLike[str]) -> str:
    """Spell a path from the working folder if it lies there, so that `verify` can find it again."""
    whole = Path(path)
    within = whole.is_absolute() and whole.is_relative_to(Path.cwd())
    return str(relative((whole.relative_to(Path.cwd()) if within else whole).as_posix()))


def _given(policy: Path) -> Path:
    path = policy / POLICY if os.path.isdir(policy) else policy  # noqa: PTH112 (never raises)
    if not os.path.isfile(path):  # noqa: PTH113
        raise ConfigError(f"{path}: no such policy. Give the {POLICY} of a sign-off, or its folder.")
    return path


def _home(config: Config, base: Path, archive: Path | None, policy: Path | None = None) -> Path | None:
    """Return the version's folder in the archive that was named, that holds the policy, or that is here."""
    place = version_folder(config.model.name, config.model.version)
    homes = [archive / place] if archive else [ARCHIVE / place, base / ARCHIVE / place]
    if policy and not archive and policy.parent.parent.parts[-2:] == place.parts:
        homes.insert(0, policy.parent.parent)
    return next(filter(os.path.isdir, homes), None)


def _archived(config: Config, base: Path, archive: Path | None, target: str | None) -> Path:
    """Find the policy to check.

    A rule that `[policy] from` names wins, but this version's own sign-off of that rule says more.
    """
    model, stated = config.model, config.policy and config.policy.frozen
    home = _home(config, base, archive)
    sign_offs = revisions.sign_offs_in(home, target) if home else []
    if stated:
        rule = read_policy(base / stated, config, target).policy
        sign_offs = [each for each in sign_offs if each.findings.policy == rule]
    if found := revisions.standing(sign_offs):
        return _given(found.folder)
    if stated:
        return base / stated
    expected = (archive or ARCHIVE) / version_folder(model.name, model.version)
    raise ConfigError(
        f"{expected}: there is no archived policy of {model.name} {model.version}. "
        "File its sign-off with `signoff archive`, or give its policy.json with --policy."
    )


def _reference(path: Path, config: Config, target: str | None) -> Reference:
    frozen = read_policy(path, config, target)
    freeze = frozen.freeze.to(Freeze)
    alone = Reference(
        policy=frozen.policy,
        freeze=freeze,
        positive=frozen.positive,
        sample=freeze.outcome.sample,
        sign_off=Approval(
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
    f, files = sign_off.findings, FolderFiles(path.parent)
    if f.outcome is None or (f.policy, sign_off.verdict) != (frozen.policy, frozen.verdict):
        raise StoredError(f"{path}: is not the policy of the report beside it. `signoff verify` says more.")
    tables = read_tables(files, sign_off.stored)
    profile = ScoreProfile(tables.judged, f.design == "independent") if tables and f.shows_scores else None
    roles: dict[SharedRows, CountTable] = {}
    if tables:
        chose = f.basis.origin in ("validation", "same-rows")
        roles = {"choosing": tables.choosing} if chose else {}
        roles |= {} if f.basis.searched else {"test": tables.judged}
    return replace(
        alone,
        sample=f.outcome.sample,
        findings=f,
        joint=sign_off.record.joint,
        profile=profile,
        marks={role: marks_of(table) for role, table in roles.items() if len(table)},
        sign_off=replace(sign_off.summary, scores=profile.spread if profile else None),
    )

"""`signoff verify`: checks a folder, an archive or a lone PDF, and with `--recompute` the data too."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import signoff
from signoff.errors import ConfigError, StoredError
from signoff.inputs.config.schema import ANY_TARGET, Config
from signoff.metrics.core.cells import Cell
from signoff.report import running
from signoff.report.archive import folders
from signoff.report.intake.run import Configured, runs
from signoff.report.intake.sample_file import SampleFile
from signoff.report.record import digests, upgrades
from signoff.report.record.canonical import NEWEST_FORMAT, Fields
from signoff.report.record.files import Opened, reading
from signoff.report.record.folder import finish_interrupted
from signoff.report.record.manifest import HTML, MANIFEST, POLICY, RESULT
from signoff.report.record.schema import record as stored
from signoff.report.study import sign_off
from signoff.report.study.joint import judged_together
from signoff.report.study.record import Record
from signoff.report.text import folder_name, listed
from signoff.report.verify.audit import Audit
from signoff.report.verify.differences import differences
from signoff.report.verify.files import audit_folder, audit_pdf

_LEDGER = "The ledger: whether these rows had been seen before is taken from the result."
_SIGNERS = (
    "Who approved: hashes show damage, not forgery. Only a signature shows that; check it in a PDF reader."
)
# These are named before what follows from them.
_CAUSES = ("settings", "counts", "basis", "policy", "outcome")


class _WithNoOptionalRole(Config):
    @property
    def optional_roles(self) -> tuple[str, ...]:
        return ()


def verify(path: Path, config: Path | None = None) -> Iterator[Audit]:
    """Check one record at a time, so that an archive of any size takes the memory of one."""
    for audit in _audits(path, only_one=config is not None):
        is_check = bool(audit.opened and audit.opened.record.watches)
        if config and audit.opened:
            _against_data(audit, audit.opened, config)
        else:
            apart = "" if is_check else ", and that the splits are apart"
            wanting = [f"that the counts come from the data{apart}", *audit.needs_data]
            audit.unchecked += [f"Without --recompute: {what}." for what in wanting]
        audit.unchecked += [f"{name}, which is not part of the report." for name in audit.other_files]
        audit.unchecked += [_SIGNERS] if is_check else [_LEDGER, _SIGNERS]
        yield audit


def _audits(path: Path, only_one: bool) -> Iterator[Audit]:
    finish_interrupted(path)
    with reading(path):
        if not path.exists():
            raise StoredError(f"{path}: no such file or folder. Give a report's folder, an archive or a PDF.")
        if path.is_file():
            in_folder = path.name in (RESULT, MANIFEST, POLICY, HTML)
            yield audit_folder(path.parent) if in_folder else audit_pdf(path)
            return
        if any((path / name).exists() for name in (RESULT, MANIFEST)):
            yield audit_folder(path)
            return
    found = folders.revisions(path)
    if not found:
        raise StoredError(f"{path}: holds no report. Give a report's folder, the top of an archive or a PDF.")
    if only_one and len(found) > 1:
        raise ConfigError("--recompute checks one report. Give the folder of one revision.")
    yield from map(_audit_revision, found)


def _audit_revision(revision: Path) -> Audit:
    audit = audit_folder(revision)
    if audit.manifest and not audit.manifest.archived:  # a working folder that happens to lie this deep
        return audit
    audit.unchecked.append("That the newest revisions are all there: losing one leaves no gap.")
    number = int(revision.name)
    if number > 1 and not revision.with_name(str(number - 1)).is_dir():
        audit.differences.append(f"revision {number - 1}, before this one, is missing")
    if audit.opened:
        name, version = (str(audit.opened.record.model.get(key)) for key in ("name", "version"))
        home = revision.parent
        homes = [home, home.parent] if home.name == folders.CHECKS else [home]
        place = folder_name(name).casefold(), folder_name(version).casefold()
        if place not in [(each.parent.name.casefold(), each.name.casefold()) for each in homes]:
            audit.differences.append(f"{RESULT}: is for {name} {version}, and is filed elsewhere")
    return audit


def _against_data(audit: Audit, opened: Opened, config: Path) -> None:
    """Read the data again. Compare the whole result if this release wrote it, and otherwise its evidence."""
    then, before = opened.record, len(audit.differences)
    release = then.provenance.versions.get("signoff")
    is_own = opened.fields["format"] == NEWEST_FORMAT and release == signoff.__version__
    configured = replace(Configured.of(config), is_recount=not is_own)
    if upgrades.dropped_every_gap(opened.fields):
        settings = configured.settings
        strict = _WithNoOptionalRole.model_construct(settings.model_fields_set, **dict(settings))
        configured = replace(configured, settings=strict)
    stated = then.part_of.targets if then.part_of else [f.target for f in then.parts if f.target is not None]
    stated = [name for name in stated if name != ANY_TARGET]
    if [target.name for target in configured.settings.target] != list(stated):
        audit.differences.append(f"{RESULT}, against the data: the configuration has other targets")
        return
    fresh = _again(then.to(Record), configured, is_own)
    if then.part_of:
        fresh = replace(fresh.part(then.part_of.shown), part_of=then.to(Record).part_of)
    compared = _findings if is_own else _evidence
    audit.note(
        f"{RESULT}, against the data", lambda: differences(compared(then), compared(fresh.sealed()[1]))
    )
    read_then, read_now = ([file.name for file in each.provenance.files] for each in (then, fresh))
    if len(audit.differences) > before and read_then != read_now:
        audit.differences.insert(
            before, f"it was made from {listed(read_then)}, but this run read {listed(read_now)}"
        )
    audit.checked.append("the whole result against the data" if is_own else "the counts against the data")
    if not is_own:
        audit.unchecked.append(
            f"What signoff {release} made of those counts, beyond its bounds, gates and verdict."
        )
    known = {file.sha256 for file in then.provenance.files}
    if other := [file.name for file in fresh.provenance.files if file.sha256 not in known]:
        audit.unchecked.append(
            f"Why the bytes of {', '.join(other[:5])} differ from those that were read then."
        )


def _again(then: Record, configured: Configured, is_own: bool) -> Record:
    """Run a record again, with the ledger and signatures as they were. Another release's policy is kept."""
    samples = [each.samples.whole for watch in then.watches for each in watch.periods if each.samples]
    samples += [f.outcome.sample for f in then.findings if f.outcome]
    may_have_dropped = then.watches or (
        configured.settings.data.missing == "drop" and configured.settings.data.divider
    )
    if may_have_dropped and not is_own and not any(each.gaps for each in samples):
        # Before the worst case, a missing label, time or split was taken to be missing by chance.
        configured = replace(configured, settings=configured.settings.with_data(missing="random"))
    if then.watches:
        first = then.watches[0]
        if "data" not in first.provenance.sources:
            raise ConfigError("This check was made from a frame, so --recompute has no file to read again.")
        data, policy = (first.provenance.sources[key] for key in ("data", "policy"))
        # Earlier releases took the rows to be sampled as the configuration said.
        request = first.request if is_own else replace(first.request, sampled=True)
        return running.check(
            data, configured, request, Path(policy), time=first.settings.data.time, then=then
        )
    drawn = then.findings[0].drawn
    sample = SampleFile(look=drawn.look, design=drawn.design) if drawn else None
    by_target = {f.target or (then.part_of and then.part_of.shown): f for f in then.findings}
    findings, parts, together = [], [], None
    for run in runs(
        configured, None, draft=then.draft, sample=sample, may_halve=then.findings[0].basis.halved
    ):
        together = run.together
        if f := by_target.get(run.target):
            policies = None if is_own else (f.policy, f.comparison.policy if f.comparison else None)
            config = run.config.made_stricter(f.basis.history.stricter)
            counted = sign_off.count(replace(run, config=config, policies=policies))
            findings.append(sign_off.judge(counted, f.basis.history))
            parts.append(counted)
    joint = judged_together(together, findings, parts) if then.joint else None
    return running.record_of(configured, findings=findings, joint=joint)


def _findings(record: stored.Record) -> Fields:
    """Return all that the digest covers. A setting that the record does not name has its default."""
    whole = record.as_json()
    for each in (whole, *whole.get("targets", {}).values()):
        each["settings"] = Config.model_validate(each["settings"]).model_dump(mode="json")
    fields = digests.findings_only(whole)
    if "targets" in fields:
        fields["targets"] = dict(zip((part.target for part in record.parts), fields["targets"], strict=True))
    return {key: fields[key] for key in _CAUSES if key in fields} | fields


def _evidence(record: stored.Record) -> Fields:
    """Return what any release must count alike: the settings, the tables' digests and the labelled cells."""
    found: Fields = {"joint": _cells(record.joint.samples.whole)} if record.joint else {}
    for part in record.parts:
        own: Fields = {"gates": sorted(map(str, Config.model_validate(part.settings).gates))}
        if isinstance(part, stored.Findings):
            own |= {
                "counts": part.counts.model_dump(include={"rows", "positives", "dropped"}),
                "tables": [rows and rows.counts for rows in (part.basis.choosing_rows, part.basis.test_rows)],
                "outcome": _cells(part.outcome),
                "groups": {
                    by: _in_any_order(each.outcome for each in of.values()) for by, of in part.groups.items()
                },
                "expected": {
                    by: sorted(each.expected.pools for each in of.values() if each.expected)
                    for by, of in ({"": {"": part}} | part.groups).items()
                    if "observed_to_expected" in part.measures
                },
                "classes": _in_any_order(each.outcome for each in part.classes.values()),
                "joint": part.comparison and part.comparison.joint and part.comparison.joint[: len(Cell)],
            }
        else:
            own["periods"] = {
                each.period: [each.rows, each.labelled and _cells(each.samples and each.samples.whole)]
                for each in part.periods
            }
        found |= own if part.target is None else {f"targets.{part.target}": own}
    return found


def _cells(counted: Any) -> Any:
    """Return the labelled cases in each cell, and the number of clusters that hold some."""
    if counted is None:
        return None
    clusters = sum(kind[-1] for kind in counted.clusters or () if any(kind[: len(Cell)]))
    return {"cells": counted.cells[: len(Cell)], "clusters": clusters}


def _in_any_order(parts: Any) -> list[Any]:
    """Sort the parts by their cells, since releases may spell a group's name differently, as 1.0 and 1."""
    return sorted(map(_cells, parts), key=repr)

"""Runs a sign-off or a check for each target, and gathers the judgements into one record."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from signoff.errors import DataError, NoRows
from signoff.inputs.config.schema import ANY_TARGET
from signoff.report.intake import joint_service
from signoff.report.intake import service as service_intake
from signoff.report.intake.caps import with_caps
from signoff.report.intake.labels import all_open_rows
from signoff.report.intake.run import Configured, runs
from signoff.report.intake.sample_file import SampleFile
from signoff.report.ledger.book import judged_against
from signoff.report.record.branding import read_branding
from signoff.report.render.markup import plain
from signoff.report.render.messages import Messages, Wording, worded
from signoff.report.study import service, sign_off
from signoff.report.study.course import Dated
from signoff.report.study.judgement import Caution, Findings, Joint, Request, Watch
from signoff.report.study.provenance import joint_provenance, now, without_paths
from signoff.report.study.record import Record
from signoff.report.study.reference import Reference
from signoff.report.study.stops import first_stop, stop_of
from signoff.report.writer import Contents

Progress = Callable[[str], None]


def record_of(
    configured: Configured,
    *,
    findings: Sequence[Findings] = (),
    joint: Joint | None = None,
    watches: Sequence[Watch] = (),
) -> Record:
    parts = [*findings, *watches]
    settings, provenance = parts[0].settings, parts[0].provenance
    if parts[0].target is not None:
        # Each target's settings have the sections' text and the model's hash, which were read from files.
        enclosed = {"model": settings.model, "report": settings.report}
        settings = without_paths(configured.settings).model_copy(update=enclosed)
        if findings:
            provenance = joint_provenance(configured.settings, [f.provenance for f in findings])
    return Record(
        document="sign-off" if findings else "check",
        issued=now(),
        settings=settings,
        provenance=provenance,
        findings=tuple(findings),
        joint=joint,
        watches=tuple(watches),
    )


def _stop_if_futile(record: Record) -> None:
    """Refuse a test that cannot pass, before anything of it is shown or kept."""
    for f in record.findings:
        if stop := stop_of(f, record.joint):
            raise DataError(Messages(record, f).stopped(stop))
    joint = None if record.draft else record.joint
    if joint and (stop := first_stop(joint.assumptions, joint.gates)):
        raise DataError(plain(Wording(record).names["together"].stopped(stop)))


@contextmanager
def signing_off(
    configured: Configured,
    data: Any,
    *,
    draft: bool,
    ledger: Path | None,
    sample: SampleFile | None = None,
    progress: Progress = lambda step: None,
) -> Iterator[Contents]:
    """Judge every target. If the caller's block fails, there is no report, and the ledger forgets the run."""
    branding = read_branding(configured.settings.report, configured.base)
    with ThreadPoolExecutor(1) as aside:  # one target is counted while the next is read
        counting = [
            aside.submit(sign_off.count, run, for_ledger=bool(ledger))
            if run.target is not None
            else sign_off.count(run, progress, for_ledger=bool(ledger))
            for run in map(with_caps, runs(configured, data, draft=draft, sample=sample, progress=progress))
        ]
    counted = [each if isinstance(each, sign_off.Counted) else each.result() for each in counting]
    with judged_against(ledger, counted) as (findings, joint):
        _stop_if_futile(record_of(configured, findings=findings, joint=joint))
        tables = {each.run.target: each.tables for each in counted}
        open_rows = all_open_rows([each.run.pool.open_rows for each in counted if each.run.pool])
        del counting, counted  # the rows are no longer needed, and may fill much of the memory
        record, stored = worded(record_of(configured, findings=findings, joint=joint)).sealed()
        record = replace(record, open_rows=open_rows)
        yield Contents(record=record, stored=stored, tables=tables, branding=branding)


def _as_then(reference: Reference, then: Record, target: str | None) -> Reference:
    """Return a reference with the signatures and the earlier periods that a stored check found."""
    watch = next((each for each in then.watches if each.target == target), then.watches[0])
    approval = replace(reference.sign_off, signed=watch.sign_off.signed, refused=watch.sign_off.refused)
    archived = tuple(Dated.of(each, then.issued.date()) for each in watch.earlier)
    return replace(reference, sign_off=approval, archived=archived)


def check(
    data: Any,
    configured: Configured,
    request: Request,
    policy: Path | None,
    *,
    archive: Path | None = None,
    time: str | None = None,
    then: Record | None = None,
    progress: Progress = lambda step: None,
) -> Record:
    """Judge every target in every period. With `then`, the archive is taken to be as that check found it."""
    counted: dict[str | None, tuple[service_intake.Given, list[service.CountedPeriod]]] = {}
    for own in configured.by_target():
        given = service_intake.take_in(
            data,
            own,
            request,
            policy=policy,
            archive=archive,
            time=time,
            with_checks=then is None,
            progress=progress,
        )
        progress("Measuring")
        counted[own.target] = _counted(given)
    if joint := joint_service.in_service(
        configured.settings, [given for given, _ in counted.values()], data, request
    ):
        # Only each target's own scores can show which rows the sign-off had.
        shares = {
            each.name: each.shares for _, periods in counted.values() for each in periods if each.shares
        }
        joint, periods = _counted(joint)
        counted[ANY_TARGET] = (
            joint,
            [replace(each, scores=None, shares=shares.get(each.name)) for each in periods],
        )
    request = replace(request, targets=len(counted) if configured.settings.target else None)
    watches = [
        service.judge(
            given.config,
            periods,
            _as_then(given.reference, then, target) if then else given.reference,
            target=target,
            request=request,
            provenance=given.provenance,
            noticed=given.noticed,
            undated=given.rows.undated,
        )
        for target, (given, periods) in counted.items()
    ]
    return record_of(configured, watches=watches)


def _counted(given: service_intake.Given) -> tuple[service_intake.Given, list[service.CountedPeriod]]:
    """Count each period. What was given comes back with the number of records in each."""
    periods, records, empty = [], [], []
    for period in given.rows.periods:
        try:
            periods.append(service.count(given.config, given.reference, period))
            records.append(period.records)
        except NoRows as error:
            empty.append((period.name, error))
    if not periods:
        raise empty[0][1]
    if empty:
        noticed = Caution("no-rows", {"periods": [name for name, _ in empty]})
        given = replace(given, noticed=(*given.noticed, noticed))
    provenance = replace(given.provenance, records=tuple(records), score_type=periods[-1].score_type)
    return replace(given, provenance=provenance), periods

"""Runs a sign-off or a check for each target, and gathers the judgements into one record."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from signoff.errors import DataError
from signoff.report.intake import service as service_intake
from signoff.report.intake.caps import with_caps
from signoff.report.intake.run import Configured, runs
from signoff.report.intake.sample_file import SampleFile
from signoff.report.ledger.book import judged_against
from signoff.report.record.branding import read_branding
from signoff.report.render.messages import Messages, worded
from signoff.report.study import service, sign_off
from signoff.report.study.course import Dated
from signoff.report.study.judgement import Findings, Request, Watch
from signoff.report.study.provenance import joint_provenance, now, without_paths
from signoff.report.study.record import Record
from signoff.report.study.reference import Reference
from signoff.report.study.stops import stop_of
from signoff.report.writer import Contents

Progress = Callable[[str], None]


def record_of(
    configured: Configured, *, findings: Sequence[Findings] = (), watches: Sequence[Watch] = ()
) -> Record:
    parts = [*findings, *watches]
    settings, provenance = parts[0].settings, parts[0].provenance
    if parts[0].target is not None:
        # Each target's settings have the sections' text and the model's hash, which were read from files.
        enclosed = {"model": settings.model, "report": settings.report}
        settings = without_paths(configured.settings).model_copy(update=enclosed)
    if len(findings) and parts[0].target is not None:
        provenance = joint_provenance(configured.settings, [f.provenance for f in findings])
    return Record(
        document="sign-off" if findings else "check",
        issued=now(),
        settings=settings,
        provenance=provenance,
        findings=tuple(findings),
        watches=tuple(watches),
    )


def _stop_if_futile(record: Record) -> None:
    """Refuse a test that cannot pass, before anything of it is shown or kept."""
    for f in record.findings:
        if stop := stop_of(f):
            raise DataError(Messages(record, f).stopped(stop))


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
    with judged_against(ledger, counted) as findings:
        _stop_if_futile(record_of(configured, findings=findings))
        tables = {each.run.target: each.tables for each in counted}
        del counting, counted  # the rows are no longer needed, and may fill much of the memory
        record, stored = worded(record_of(configured, findings=findings)).sealed()
        yield Contents(record=record, stored=stored, tables=tables, branding=branding)


def _as_then(reference: Reference, then: Record, target: str | None) -> Reference:
    """Return a reference with the signatures and the earlier periods that a stored check found."""
    watch = next((each for each in then.watches if each.target == target), then.watches[0])
    sign_off = replace(reference.sign_off, signed=watch.sign_off.signed, refused=watch.sign_off.refused)
    archived = tuple(Dated.of(each, then.issued.date()) for each in watch.earlier)
    return replace(reference, sign_off=sign_off, archived=archived)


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
    request, watches = replace(request, targets=len(configured.settings.target) or None), []
    for own in configured.by_target():
        given = service_intake.take_in(
            data,
            own,
            request,
            policy=policy,
            archive=archive,
            time=time,
            earlier=() if then else None,
            progress=progress,
        )
        progress("Measuring")
        reference, periods, records = given.reference, [], []
        for period in given.rows.periods:
            periods.append(service.count(given.config, reference, period))
            records.append(period.records)
        watch = service.judge(
            given.config,
            periods,
            _as_then(reference, then, own.target) if then else reference,
            target=own.target,
            request=request,
            provenance=replace(given.provenance, records=tuple(records), score_type=periods[-1].score_type),
            noticed=given.noticed,
            undated=given.rows.undated,
        )
        watches.append(watch)
    return record_of(configured, watches=watches)

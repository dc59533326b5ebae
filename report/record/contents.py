"""Verifies what a result says: against its own digest, its stored counts, and the data."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import TypeAlias

from polars.testing import assert_frame_equal

from signoff.errors import StoredError
from signoff.metrics.core.counts import CountTable
from signoff.report.record import stored, thresholds
from signoff.report.record.canonical import NewerFormat, read_fields, well_formed
from signoff.report.record.check_format import TALLIES, CheckRecord, JointCheckRecord, read_check
from signoff.report.record.formats import Record
from signoff.report.record.joint_format import JointRecord, TargetFiles
from signoff.report.record.manifest import POLICY, RESULT, Manifest
from signoff.report.service.findings import CheckFindings
from signoff.report.service.targets import JointCheckFindings
from signoff.report.study.findings import Findings
from signoff.report.study.targets import JointFindings
from signoff.report.text import listed

AnyRecord: TypeAlias = Record | CheckRecord | JointRecord | JointCheckRecord
AnyFindings: TypeAlias = Findings | CheckFindings | JointFindings | JointCheckFindings

MOST_NAMED = 12
_ROWS_AT_ONCE = 2**19  # of a threshold table, which may fill much of the memory


@dataclass
class Audit:
    """What was found in one report."""

    path: Path
    differences: list[str] = field(default_factory=list)
    checked: list[str] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)
    needs_data: list[str] = field(default_factory=list)  # unchecked, unless the data are read again
    other_files: list[str] = field(default_factory=list)  # files that are no part of the report
    record: AnyRecord | None = None
    manifest: Manifest | None = None
    signed: list[str] = field(default_factory=list)  # PDFs that extend the written one with signatures


def check_contents(audit: Audit, files: Mapping[str, bytes]) -> None:
    try:
        content = files[RESULT]
        read = read_check if stored.is_check(content) else stored.read_sign_off
        audit.record = record = read(content, RESULT)
    except StoredError as error:
        if isinstance(error, NewerFormat) and not audit.differences:
            raise NewerFormat(f"{audit.path}: {error}") from None
        audit.differences.append(str(error))
        return
    if not record.is_intact:
        audit.differences.append(f"{RESULT}: does not match its own digest")
    _check_record(audit, record, files)


def _check_record(audit: Audit, record: AnyRecord, files: Mapping[str, bytes]) -> None:
    if isinstance(record, JointRecord | JointCheckRecord):
        _check_targets(audit, record, files)
    elif isinstance(record, Record):
        _check_sign_off(audit, record, files)
    elif TALLIES in files:
        audit.differences += _named(RESULT, record.from_counts(files[TALLIES]))
        audit.checked.append("each period's bounds, gates and status")
    else:
        audit.needs_data.append(f"each period's bounds, gates and status (for want of {TALLIES})")


def _check_targets(audit: Audit, record: JointRecord | JointCheckRecord, files: Mapping[str, bytes]) -> None:
    audit.differences += _named(RESULT, record.differences(files))
    for name, part in record.parts.items():
        own = Audit(audit.path)
        try:
            _check_record(own, part, TargetFiles(files, name))
        except StoredError as error:
            own.differences.append(str(error))
        audit.differences += [f"{text} (target {name!r})" for text in own.differences]
        for found, more in (
            (audit.checked, own.checked),
            (audit.needs_data, own.needs_data),
            (audit.unchecked, own.unchecked),
        ):
            found += [text for text in more if text not in found]


def _check_sign_off(audit: Audit, record: Record, files: Mapping[str, bytes]) -> None:
    f, rules = record.findings, record.format
    judged = choosing = _table(audit, files, f, thresholds.JUDGED)
    if f.basis.test_rows:
        choosing = _table(audit, files, f, thresholds.VALIDATION)
    audit.differences += _named(RESULT, rules.from_counts(record.fields, f, judged, choosing))
    audit.differences += _named(POLICY, _policy_differences(files, record, choosing))
    audit.checked.append("the policy's bounds, gates and verdict")
    for table, what in (
        (judged, "the policy's counts and the ranking"),
        (choosing, "the search among thresholds"),
    ):
        if table is None:
            audit.needs_data.append(f"{what} (for want of the threshold table)")
        else:
            audit.checked.append(what)
    audit.needs_data += rules.needs_data(f)
    audit.unchecked += rules.never_checked(f)


def _named(origin: str, differences: Iterator[str]) -> list[str]:
    found = []
    try:
        with well_formed(origin):
            for text in islice(differences, MOST_NAMED):
                found.append(f"{origin}: {text}")
    except StoredError as error:
        found.append(str(error))
    return found


def _table(audit: Audit, files: Mapping[str, bytes], f: Findings, stem: str) -> CountTable | None:
    name = stored.table_name(files, stem)
    if name is None:
        return None
    try:
        written = thresholds.scan(name, files[name])
        table = stored.count_table(written, name, f, stem)
        for start in range(0, len(table) + 1, _ROWS_AT_ONCE):
            found = thresholds.collected(written.slice(start, _ROWS_AT_ONCE), name)
            expected = thresholds.frame(table, f.prices, slice(start, start + _ROWS_AT_ONCE)).collect()
            columns = [column for column in found.columns if column in expected.columns]
            assert_frame_equal(
                found[columns], expected[columns], check_dtypes=False, rel_tol=1e-12, abs_tol=0
            )
    except StoredError as error:
        audit.differences.append(str(error))
        return None
    except AssertionError:
        audit.differences.append(f"{name}: a column does not follow from the counts")
    return table


def _policy_differences(
    files: Mapping[str, bytes], record: Record, choosing: CountTable | None
) -> Iterator[str]:
    f = record.findings
    if POLICY not in files or f.policy is None:
        if (POLICY in files) != (f.policy is not None):
            yield "is missing" if f.policy else "is there although the result has no policy"
        return
    written = read_fields(files[POLICY], POLICY)
    examples = [float(example["score"]) for example in written["examples"]]
    yield from record.format.policy_differences(
        written, record.format.policy(record.fields, f, choosing, examples)
    )


def check_against_data(audit: Audit, record: AnyRecord, config: Path) -> None:
    findings = record.findings
    differences, fresh = record.from_data(config)
    found = _named(f"{RESULT}, against the data", differences)
    then, now = ([file.name for file in origin.files] for origin in (findings.provenance, fresh))
    if found and then != now:
        audit.differences.append(f"it was made from {listed(then)}, but this run read {listed(now)}")
    audit.differences += found
    audit.checked.append("the whole result against the data")
    known = {file.sha256 for file in findings.provenance.files}
    if other := [file.name for file in fresh.files if file.sha256 not in known]:
        audit.unchecked.append(
            f"Why the bytes of {', '.join(other[:5])} differ from those that were read then."
        )

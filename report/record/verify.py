"""`signoff verify`: checks a report folder, an archive or a lone PDF, and says what it did not check."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import TypeAlias

from polars.testing import assert_frame_equal

from signoff.errors import ConfigError, StoredError
from signoff.inputs.dataset import SourceFile
from signoff.metrics.core.counts import CountTable
from signoff.report.record import stored, thresholds
from signoff.report.record.canonical import NewerFormat, read_fields, well_formed
from signoff.report.record.check_format import TALLIES, CheckRecord, JointCheckRecord, read_check
from signoff.report.record.folder import finish_interrupted
from signoff.report.record.formats import Record
from signoff.report.record.joint_format import JointRecord, TargetFiles, file_of, is_joint
from signoff.report.record.manifest import HTML, MANIFEST, PDF, POLICY, RESULT, Manifest, extends, matches
from signoff.report.service.findings import CheckFindings
from signoff.report.service.targets import JointCheckFindings
from signoff.report.study.findings import DIGEST_SHOWN, Findings
from signoff.report.study.targets import JointFindings
from signoff.report.text import folder_name, listed

AnyRecord: TypeAlias = Record | CheckRecord | JointRecord | JointCheckRecord
AnyFindings: TypeAlias = Findings | CheckFindings | JointFindings | JointCheckFindings

MOST_NAMED = 12
ALWAYS_UNCHECKED = (
    "The ledger: whether these rows had been seen before is taken from the result.",
    "Who approved: hashes show damage, not forgery. Only a signature shows that; check it in a PDF reader.",
)


@dataclass
class Check:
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


def verify(path: Path, config: Path | None = None) -> Iterator[Check]:
    """One report at a time, so that an archive of any size takes the memory of one."""
    for check in _checks(path, only_one=config is not None):
        in_service = isinstance(check.record, CheckRecord | JointCheckRecord)
        if config and check.record:
            _check_against_data(check, check.record, config)
        else:
            apart = "" if in_service else ", and that the splits are apart"
            wanting = [f"that the counts come from the data{apart}", *check.needs_data]
            check.unchecked += [f"Without --recompute: {what}." for what in wanting]
        check.unchecked += [f"{name}, which is not part of the report." for name in check.other_files]
        check.unchecked += ALWAYS_UNCHECKED[in_service:]
        yield check


def _checks(path: Path, only_one: bool) -> Iterator[Check]:
    finish_interrupted(path)
    with stored.reading(path):
        if not path.exists():
            raise StoredError(f"{path}: no such file or folder. Give a report's folder, an archive or a PDF.")
        if path.is_file():
            in_folder = path.name in (RESULT, MANIFEST, POLICY, HTML)
            yield check_folder(path.parent) if in_folder else check_pdf(path)
            return
        if any((path / name).exists() for name in (RESULT, MANIFEST)):
            yield check_folder(path)
            return
    found = stored.revisions(path)
    if not found:
        raise StoredError(f"{path}: holds no report. Give a report's folder, the top of an archive or a PDF.")
    if only_one and len(found) > 1:
        raise ConfigError("--recompute checks one report. Give the folder of one revision.")
    yield from map(_check_revision, found)


def _check_revision(revision: Path) -> Check:
    check = check_folder(revision)
    if check.manifest and not check.manifest.archived:  # a working folder that happens to lie this deep
        return check
    check.unchecked.append("That the newest revisions are all there: losing one leaves no gap.")
    number = int(revision.name)
    if number > 1 and not revision.with_name(str(number - 1)).is_dir():
        check.differences.append(f"revision {number - 1}, before this one, is missing")
    if f := check.record and check.record.findings:
        place = folder_name(f.model.name).casefold(), folder_name(f.model.version).casefold()
        homes = [
            revision.parent,
            *([revision.parent.parent] if revision.parent.name == stored.CHECKS else []),
        ]
        if place not in [(home.parent.name.casefold(), home.name.casefold()) for home in homes]:
            check.differences.append(
                f"{RESULT}: is for {f.model.name} {f.model.version}, and is filed elsewhere"
            )
    return check


def check_folder(folder: Path) -> Check:
    check, files = Check(folder), stored.FolderFiles(folder)
    check.manifest = files.manifest
    if check.manifest is None:
        check.differences.append(f"{MANIFEST}: {'has changed' if MANIFEST in files else 'is missing'}")
    else:
        _check_hashes(check, check.manifest, files)
    if RESULT in files:
        _check_contents(check, files)
    f = check.record.findings if check.record else None
    check.differences += [
        text for name in _absent(files, f) if (text := f"{name}: is missing") not in check.differences
    ]
    if f is None:
        return check
    if check.manifest and check.manifest.result_digest != f.digest:
        check.differences.append(f"{MANIFEST}: is for another result")
    if check.manifest:
        tables = [name for names in _tables_of(f) for name in names]
        unlisted = {RESULT, POLICY, HTML, *tables}.intersection(check.other_files)
        check.differences += [f"{name}: is not in the manifest" for name in sorted(unlisted)]
    if HTML in files and f.digest.encode() not in files[HTML]:
        check.differences.append(f"{HTML}: shows another result than {RESULT}")
    if PDF in files:
        _check_pages(check, files[PDF], PDF, files[RESULT], f)
    check.unchecked.append(
        f"The text of {listed([name for name in (HTML, PDF) if name in files]) or HTML}: "
        "only the hash, and the result's digest on the page, were compared."
    )
    return check


def _absent(files: Mapping[str, bytes], f: AnyFindings | None) -> Iterator[str]:
    """What every report has, whatever its manifest lists."""
    yield from (name for name in (RESULT, HTML) if name not in files)
    yield from (
        names[0] for names in (_tables_of(f) if f else ()) if not any(name in files for name in names)
    )


def _tables_of(f: AnyFindings) -> list[list[str]]:
    """The names that each of its files of counts could have."""
    if isinstance(f, Findings):
        return [[f"{stem}.csv", f"{stem}.parquet"] for stem in thresholds.stems(f)]
    if isinstance(f, CheckFindings):
        return [[TALLIES]]
    return [
        [file_of(target, name) for name in names]
        for target, own in f.targets.items()
        for names in _tables_of(own)
    ]


def _check_hashes(check: Check, manifest: Manifest, files: Mapping[str, bytes]) -> None:
    archived, written = manifest.archived, {file.name: file for file in manifest.outputs}
    for name in dict.fromkeys([*written, *files]):
        if name in written and name not in files:
            check.differences.append(f"{name}: is missing")
        elif name == MANIFEST or (name in written and matches(files[name], written[name])):
            continue
        elif not archived and name.lower().endswith(".pdf") and _signed_copy(files[name], written.get(PDF)):
            check.signed.append(name)
        elif name in written:
            check.differences.append(f"{name}: has changed")
        elif archived and not name.startswith("."):
            check.differences.append(f"{name}: was added")
        else:
            check.other_files.append(name)
    check.checked.append(f"the hashes of {len(written) + 1} files")
    if check.signed:
        check.unchecked.append(
            f"What was added to {', '.join(check.signed)} at signing; the report in it is whole."
        )


def _signed_copy(content: bytes, original: SourceFile | None) -> bool:
    if original is None or not extends(content, original):
        return False
    try:
        with stored.reading_pdf(content, PDF) as reader:
            fields = (reader.get_fields() or {}).values()
            return any(field.get("/FT") == "/Sig" and field.get("/V") for field in fields)
    except StoredError:
        return False


def check_pdf(path: Path) -> Check:
    check, files = Check(path), stored.open_report(path)
    _check_contents(check, files)
    if check.record:
        _check_pages(check, path.read_bytes(), path.name, files[RESULT], check.record.findings)
    check.unchecked.append(
        "The PDF's own bytes, and its pages beyond their digest: that takes its manifest or a signature."
    )
    return check


def _check_pages(check: Check, content: bytes, name: str, result: bytes, findings: AnyFindings) -> None:
    try:
        with stored.reading_pdf(content, name) as reader:
            attached, text = reader.attachments[RESULT][-1], reader.pages[0].extract_text()
    except StoredError as error:
        check.differences.append(str(error))
        return
    if attached != result or findings.digest[:DIGEST_SHOWN] not in "".join(text.split()):
        check.differences.append(f"{name}: shows another result than {RESULT}")


def _check_contents(check: Check, files: Mapping[str, bytes]) -> None:
    try:
        content = files[RESULT]
        read = (
            read_check if stored.is_check(content) else JointRecord.read if is_joint(content) else Record.read
        )
        check.record = record = read(content, RESULT)
    except StoredError as error:
        if isinstance(error, NewerFormat) and not check.differences:
            raise NewerFormat(f"{check.path}: {error}") from None
        check.differences.append(str(error))
        return
    if not record.is_intact:
        check.differences.append(f"{RESULT}: does not match its own digest")
    _check_record(check, record, files)


def _check_record(check: Check, record: AnyRecord, files: Mapping[str, bytes]) -> None:
    if isinstance(record, JointRecord | JointCheckRecord):
        _check_targets(check, record, files)
    elif isinstance(record, Record):
        _check_sign_off(check, record, files)
    elif TALLIES in files:
        check.differences += _named(RESULT, record.from_counts(files[TALLIES]))
        check.checked.append("each period's bounds, gates and status")
    else:
        check.needs_data.append(f"each period's bounds, gates and status (for want of {TALLIES})")


def _check_targets(check: Check, record: JointRecord | JointCheckRecord, files: Mapping[str, bytes]) -> None:
    check.differences += _named(RESULT, record.differences(files))
    for name, part in record.parts.items():
        own = Check(check.path)
        try:
            _check_record(own, part, TargetFiles(files, name))
        except StoredError as error:
            own.differences.append(str(error))
        check.differences += [f"{text} (target {name!r})" for text in own.differences]
        for found, more in (
            (check.checked, own.checked),
            (check.needs_data, own.needs_data),
            (check.unchecked, own.unchecked),
        ):
            found += [text for text in more if text not in found]


def _check_sign_off(check: Check, record: Record, files: Mapping[str, bytes]) -> None:
    f, rules = record.findings, record.format
    judged = choosing = _table(check, files, f, thresholds.JUDGED)
    if f.basis.test_rows:
        choosing = _table(check, files, f, thresholds.VALIDATION)
    check.differences += _named(RESULT, rules.from_counts(record.fields, f, judged, choosing))
    check.differences += _named(POLICY, _policy_differences(files, record, choosing))
    check.checked.append("the policy's bounds, gates and verdict")
    for table, what in (
        (judged, "the policy's counts and the ranking"),
        (choosing, "the search among thresholds"),
    ):
        if table is None:
            check.needs_data.append(f"{what} (for want of the threshold table)")
        else:
            check.checked.append(what)
    check.needs_data += rules.needs_data(f)
    check.unchecked += rules.never_checked(f)


def _named(origin: str, differences: Iterator[str]) -> list[str]:
    found = []
    try:
        with well_formed(origin):
            for text in islice(differences, MOST_NAMED):
                found.append(f"{origin}: {text}")
    except StoredError as error:
        found.append(str(error))
    return found


def _table(check: Check, files: Mapping[str, bytes], f: Findings, stem: str) -> CountTable | None:
    name = stored.table_name(files, stem)
    if name is None:
        return None
    try:
        frame = thresholds.read_frame(name, files[name])
        table = stored.count_table(frame, name, f, stem)
        expected = thresholds.frame(table, f.prices).collect()
        columns = [column for column in frame.columns if column in expected.columns]
        assert_frame_equal(frame[columns], expected[columns], check_dtypes=False, rel_tol=1e-12, abs_tol=0)
    except StoredError as error:
        check.differences.append(str(error))
        return None
    except AssertionError:
        check.differences.append(f"{name}: a column does not follow from the counts")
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


def _check_against_data(check: Check, record: AnyRecord, config: Path) -> None:
    findings = record.findings
    if isinstance(record, Record):
        differences, fresh = record.format.from_data(record.fields, record.findings, config)
    else:
        differences, fresh = record.from_data(config)
    found = _named(f"{RESULT}, against the data", differences)
    then, now = ([file.name for file in origin.files] for origin in (findings.provenance, fresh))
    if found and then != now:
        check.differences.append(f"it was made from {listed(then)}, but this run read {listed(now)}")
    check.differences += found
    check.checked.append("the whole result against the data")
    known = {file.sha256 for file in findings.provenance.files}
    if other := [file.name for file in fresh.files if file.sha256 not in known]:
        check.unchecked.append(
            f"Why the bytes of {', '.join(other[:5])} differ from those that were read then."
        )

"""`signoff verify`: checks a report folder, an archive or a lone PDF, and says what it did not check."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from polars.testing import assert_frame_equal

from signoff.errors import ConfigError, StoredError
from signoff.inputs.dataset import SourceFile
from signoff.metrics.core.counts import CountTable
from signoff.report.record import recompute, stored, thresholds
from signoff.report.record.canonical import NewerFormat, parse
from signoff.report.record.manifest import (
    HTML,
    MANIFEST,
    PDF,
    POLICY,
    RESULT,
    Manifest,
    extends,
    matches,
    read_manifest,
)
from signoff.report.record.policy_file import PolicyFile, policy_file
from signoff.report.study.findings import DIGEST_SHOWN, Findings
from signoff.report.text import folder_name, listed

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
    strangers: list[str] = field(default_factory=list)  # files that are no part of the report
    findings: Findings | None = None
    manifest: Manifest | None = None
    signed: list[str] = field(default_factory=list)  # PDFs that extend the written one with signatures


def revisions(archive: Path) -> list[Path]:
    found = (path for path in archive.glob("*/*/*") if path.is_dir() and re.fullmatch("[0-9]+", path.name))
    return sorted(found, key=lambda path: (path.parent, int(path.name)))


def verify(path: Path, config: Path | None = None) -> list[Check]:
    if not path.exists():
        raise StoredError(f"{path}: no such file or folder. Give a report's folder, an archive or a PDF.")
    if path.is_file() and path.name not in (RESULT, MANIFEST, POLICY, HTML):
        checks = [check_pdf(path)]
    elif path.is_file() or any((path / name).exists() for name in (RESULT, MANIFEST)):
        checks = [check_folder(path.parent if path.is_file() else path)]
    elif found := revisions(path):
        checks = [_check_revision(revision) for revision in found]
        checks[0].unchecked.append("That the newest revisions are all there: losing one leaves no gap.")
    else:
        raise StoredError(f"{path}: holds no report. Give a report's folder, the top of an archive or a PDF.")
    if config and len(checks) > 1:
        raise ConfigError("--recompute checks one report. Give the folder of one revision.")
    for check in checks:
        if config and check.findings:
            _check_against_data(check, check.findings, config)
        else:
            wanting = ["that the counts come from the data, and that the splits are apart", *check.needs_data]
            check.unchecked += [f"Without --recompute: {what}." for what in wanting]
        check.unchecked += [f"{name}, which is not part of the report." for name in check.strangers]
        check.unchecked += ALWAYS_UNCHECKED
    return checks


def _check_revision(revision: Path) -> Check:
    check = check_folder(revision)
    if check.manifest and not check.manifest.archived:  # a working folder that happens to lie this deep
        return check
    number = int(revision.name)
    if number > 1 and not revision.with_name(str(number - 1)).is_dir():
        check.differences.append(f"revision {number - 1}, before this one, is missing")
    if f := check.findings:
        place = folder_name(f.model.name).casefold(), folder_name(f.model.version).casefold()
        if place != (revision.parent.parent.name.casefold(), revision.parent.name.casefold()):
            check.differences.append(
                f"{RESULT}: is for {f.model.name} {f.model.version}, and is filed elsewhere"
            )
    return check


def check_folder(folder: Path) -> Check:
    check, files = Check(folder), stored.FolderFiles(folder)
    check.manifest = read_manifest(files[MANIFEST], str(folder / MANIFEST)) if MANIFEST in files else None
    if check.manifest is None:
        check.differences.append(f"{MANIFEST}: {'has changed' if MANIFEST in files else 'is missing'}")
    else:
        _check_hashes(check, check.manifest, files)
    if RESULT in files:
        _check_contents(check, files)
    if check.findings and check.manifest and check.manifest.result_digest != check.findings.digest:
        check.differences.append(f"{MANIFEST}: is for another result")
    if f := check.findings:
        if HTML in files and f.digest.encode() not in files[HTML]:
            check.differences.append(f"{HTML}: shows another result than {RESULT}")
        if PDF in files:
            _check_pages(check, files[PDF], PDF, files[RESULT], f)
    return check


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
            check.strangers.append(name)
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
    if check.findings:
        _check_pages(check, path.read_bytes(), path.name, files[RESULT], check.findings)
    check.unchecked.append(
        "The PDF's own bytes, and its pages beyond their digest: that takes its manifest or a signature."
    )
    return check


def _check_pages(check: Check, content: bytes, name: str, result: bytes, findings: Findings) -> None:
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
        check.findings = f = parse(Findings, files[RESULT], RESULT)
    except StoredError as error:
        if isinstance(error, NewerFormat) and not check.differences:
            raise NewerFormat(f"{check.path}: {error}") from None
        check.differences.append(str(error))
        return
    if not stored.digest_holds(files[RESULT]):
        check.differences.append(f"{RESULT}: does not match its own digest")
    judged = choosing = _table(check, files, f, thresholds.JUDGED)
    if f.basis.test_rows:
        choosing = _table(check, files, f, thresholds.VALIDATION)
    try:
        found = list(islice(recompute.from_counts(f, judged, choosing), MOST_NAMED))
        found_in_policy = list(_policy_differences(files, f, choosing))
    except (ArithmeticError, LookupError, ValueError, TypeError, AssertionError):
        found, found_in_policy = ["its parts do not fit together"], []
    check.differences += [f"{RESULT}: {text}" for text in found] + [
        f"{POLICY}: {text}" for text in found_in_policy
    ]
    check.checked.append("the policy's bounds, gates and verdict")
    for table, what in (
        (judged, "the policy's counts and the ranking"),
        (choosing, "the choice of the policy"),
    ):
        if table is None:
            check.needs_data.append(f"{what} (for want of the threshold table)")
        else:
            check.checked.append(what)
    check.needs_data += ["the rankings within groups"] * bool(f.groups or f.classes)
    check.needs_data += ["the whole comparison with the baseline"] * bool(f.comparison)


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
    files: Mapping[str, bytes], f: Findings, choosing: CountTable | None
) -> Iterator[str]:
    if POLICY not in files or f.policy is None:
        if (POLICY in files) != (f.policy is not None):
            yield "is missing" if f.policy else "is there although the result has no policy"
        return
    try:
        written = parse(PolicyFile, files[POLICY], POLICY)
    except StoredError:
        yield "cannot be read"
        return
    if choosing is None:
        yield from recompute.differences(written.policy, f.policy)
    else:
        yield from islice(recompute.differences(written, policy_file(f, choosing)), MOST_NAMED)


def _check_against_data(check: Check, findings: Findings, config: Path) -> None:
    from signoff.report.api import evaluate

    fresh = evaluate(config=config, draft=findings.basis.draft)
    found = list(islice(recompute.from_data(findings, fresh), MOST_NAMED))
    then, now = ([file.name for file in f.provenance.files] for f in (findings, fresh))
    if found and then != now:
        check.differences.append(f"it was made from {listed(then)}, but this run read {listed(now)}")
    check.differences += [f"{RESULT}, against the data: {text}" for text in found]
    check.checked.append("the whole result against the data")
    known = {file.sha256 for file in findings.provenance.files}
    if other := [file.name for file in fresh.provenance.files if file.sha256 not in known]:
        check.unchecked.append(
            f"Why the bytes of {', '.join(other[:5])} differ from those that were read then."
        )

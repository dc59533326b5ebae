"""The one writer: makes the files of a sign-off or a check."""

import hashlib
from collections import ChainMap
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from signoff.errors import OutputError, StoredError
from signoff.inputs.dataset import SourceFile
from signoff.report.record import thresholds
from signoff.report.record.branding import LOGOS, STYLESHEET, Branding
from signoff.report.record.canonical import to_bytes, well_formed
from signoff.report.record.files import FolderFiles, intact_record, is_sign_off, open_files
from signoff.report.record.manifest import (
    HTML,
    MANIFEST,
    PDF,
    POLICY,
    RESULT,
    SUMMARY,
    Manifest,
    matches,
    of_target,
    source_file,
)
from signoff.report.record.policy_file import example_scores, policy_json
from signoff.report.record.schema import record as stored
from signoff.report.record.thresholds import Tables
from signoff.report.render import pdf
from signoff.report.render.charts import to_urls
from signoff.report.render.document import Document, Media
from signoff.report.render.press import Press, Runner, press_here
from signoff.report.study.judgement import Findings
from signoff.report.study.provenance import configuration_toml
from signoff.report.study.record import Record
from signoff.report.text import visible

_VALIDATION_ATTACHED_UP_TO = 130_000  # candidates in all the tables together, to stay under 5 MB


@dataclass(frozen=True, kw_only=True)
class Contents:
    """A record, with all that its files are made from."""

    record: Record
    stored: stored.Record
    tables: Mapping[str | None, Tables] = field(default_factory=dict)  # a sign-off's, by target
    branding: Branding = field(default_factory=Branding)
    loaded: Mapping[str, bytes] = field(default_factory=dict)  # files that are written back untouched

    @classmethod
    def load(cls, path: Path) -> "Contents":
        """Read a record back from its folder, its result.json or its PDF."""
        files = open_files(path)
        shape = intact_record(files, str(path))
        with well_formed(str(path)):
            record = shape.to(Record)
        loaded = {RESULT: files[RESULT]}
        if not isinstance(files, FolderFiles):  # a PDF's tables have only some of their columns
            loaded |= {name: files[name] for name in files if name.endswith(".json")} | {
                PDF: path.read_bytes()
            }
        elif files.manifest and files.manifest.result_digest == record.digest:
            present = ((file, files[file.name]) for file in files.manifest.outputs if file.name in files)
            loaded |= {file.name: content for file, content in present if matches(content, file)}
        tables = {f.target: thresholds.read_tables(ChainMap(loaded, files), f) for f in shape.findings}  # type: ignore[arg-type]
        is_styled = record.provenance.sources.get("report") or record.watches
        return cls(
            record=record,
            stored=shape,
            tables={target: found for target, found in tables.items() if found},
            branding=Branding(
                {name: files[name] for name in (*LOGOS, STYLESHEET) if is_styled and name in files}
            ),
            loaded=loaded,
        )

    def tables_of(self, f: Findings) -> Tables:
        if f.target not in self.tables:
            raise StoredError(
                "This PDF is too large to carry its threshold tables. Load the report's folder."
            )
        return self.tables[f.target]


def refuse_sign_off(folder: Path) -> None:
    """Refuse to write a check over a sign-off."""
    if is_sign_off(folder):
        raise OutputError(f"{folder} holds a sign-off, which a check never replaces. Choose another folder.")


def write_into(
    folder: Path,
    contents: Contents,
    *,
    with_pdf: bool,
    press: Press = press_here,
    progress: Callable[[str], None] = lambda step: None,
) -> list[str]:
    """Fill an empty folder, and return the names of the files, the most useful first."""
    record, loaded = contents.record, contents.loaded
    progress("Writing the tables and drawing")
    shown = [PDF, HTML] if with_pdf else [HTML]
    made = {name: loaded[name] for name in shown if name in loaded}
    needs_pages = len(made) < len(shown)
    with ThreadPoolExecutor(1) as aside, ThreadPoolExecutor(1) as drawing:  # while the pages are worded
        writing = {
            (f.target, stem): aside.submit(_write_table, folder, contents, f, stem)
            for f in record.findings
            for stem in thresholds.by_stem(contents.tables_of(f))
        }
        if needs_pages:
            document = Document(record, contents.tables, contents.branding)
            urls = drawing.submit(to_urls, document.charts(), press)
            document.prepare()
        records = _records(contents)
    if needs_pages:
        alone = {stem: file.result() for (target, stem), file in writing.items() if target is None}
        media = Media(urls.result(), alone)

    def word_the_screen() -> None:
        if HTML not in made:
            made[HTML] = document.render("screen", media).encode()

    if with_pdf and PDF not in made:
        progress("Laying out the PDF")
        made[PDF] = pdf.render(
            partial(document.render, "paper", media),
            tightest=document.tightest,
            attachments=records | _attachments(contents),
            signers=[visible(role) for role in document.signers],
            issued=record.issued,
            identifier=record.digest,
            is_crowded=document.is_crowded,
            press=press._replace(typeset=_beside(press.typeset, word_the_screen)),
        )
    word_the_screen()
    files = {name: made[name] for name in shown} | records | dict(contents.branding.files)
    if HTML not in loaded:  # a stored folder is written back as the files that it had
        files[SUMMARY] = document.wording.markdown().encode()
    tables = [file.result() for file in writing.values()]
    taken = {PDF, *files, *(file.name for file in tables)}
    files |= {name: content for name, content in loaded.items() if name not in taken}
    for name, content in files.items():
        (folder / name).write_bytes(content)
    outputs, origin = (*(source_file(folder / name) for name in files), *tables), record.provenance
    manifest = Manifest(
        result_digest=record.digest, inputs=origin.files, outputs=outputs, versions=origin.versions
    )
    (folder / MANIFEST).write_bytes(manifest.to_bytes())
    return [*(file.name for file in outputs), MANIFEST]


def _beside(run: Runner, other_work: Callable[[], None]) -> Runner:
    """Return a runner that does other work while it waits for its job."""

    def run_both(job: Callable[[], Any]) -> Any:
        with ThreadPoolExecutor(1) as aside:
            done = aside.submit(other_work)
            found = run(job)
        done.result()
        return found

    return run_both


def _write_table(folder: Path, contents: Contents, f: Findings, stem: str) -> SourceFile:
    if name := thresholds.stored_name(contents.loaded, stem, f.target):
        (folder / name).write_bytes(contents.loaded[name])
        return source_file(folder / name)
    suffix = thresholds.suffix_for(
        thresholds.by_stem(each)[stem]
        for each in contents.tables.values()
        if stem in thresholds.by_stem(each)
    )
    table = thresholds.by_stem(contents.tables_of(f))[stem]
    path = folder / of_target(f"{stem}.{suffix}", f.target)
    return _hashed_as_it_grows(path, partial(thresholds.write, table, f.prices, path))


def _hashed_as_it_grows(path: Path, write: Callable[[], None]) -> SourceFile:
    """Hash a file while `write` adds to its end. The pages print that hash, so they all wait for it."""
    path.touch()
    digest, is_whole = hashlib.sha256(), False
    with ThreadPoolExecutor(1) as aside, path.open("rb", buffering=0) as file:
        writing = aside.submit(write)
        while not is_whole:
            is_whole = bool(wait([writing], timeout=0.01).done)
            while piece := file.read(2**22):
                digest.update(piece)
        writing.result()
        return SourceFile(path.name, file.tell(), digest.hexdigest())


def _records(contents: Contents) -> dict[str, bytes]:
    """Return result.json, with policy.json and any other JSON that was stored beside it."""
    files = {RESULT: contents.loaded.get(RESULT) or to_bytes(contents.stored.as_json())}
    if contents.record.findings:
        findings = contents.record.findings
        examples = {f.target: example_scores(f.policy, contents.tables_of(f).choosing) for f in findings}
        policy = policy_json(contents.stored, examples)
        files |= {POLICY: to_bytes(policy)} if policy else {}
    return files | {name: content for name, content in contents.loaded.items() if name.endswith(".json")}


def _attachments(contents: Contents) -> dict[str, bytes]:
    """Return what a sign-off's PDF carries beside its JSON: the configuration, and the counts that fit."""
    record, attached = contents.record, {}
    if not record.findings:
        return {}
    judged = sum(thresholds.bulk(tables.judged) for tables in contents.tables.values())
    both = judged + sum(thresholds.bulk(tables.choosing) for tables in contents.tables.values())
    for f in record.findings if judged < thresholds.ATTACHED_UP_TO else ():
        for stem, table in thresholds.by_stem(contents.tables_of(f)).items():
            if stem == thresholds.JUDGED or both <= _VALIDATION_ATTACHED_UP_TO:
                attached[of_target(f"{stem}.csv", f.target)] = thresholds.counts_csv(table, f.prices)
    return attached | {
        "signoff.toml": configuration_toml(record.settings, record.provenance.sources).encode()
    }

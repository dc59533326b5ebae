"""Makes the files of a report."""

import json
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from signoff.inputs.dataset import SourceFile
from signoff.metrics.core.costs import Prices
from signoff.metrics.core.counts import CountTable
from signoff.report.record import thresholds
from signoff.report.record.branding import Branding
from signoff.report.record.canonical import to_bytes
from signoff.report.record.formats import format_of
from signoff.report.record.manifest import HTML, MANIFEST, PDF, POLICY, RESULT, SUMMARY, Manifest
from signoff.report.record.stored import table_name
from signoff.report.render import markdown, pdf
from signoff.report.render.charts import to_urls
from signoff.report.render.first_page import TIGHTNESS
from signoff.report.render.pages import Media, Pages
from signoff.report.render.press import Press, press_here
from signoff.report.study.findings import Findings, Provenance, Tables
from signoff.report.study.provenance import configuration_toml, source_file
from signoff.report.study.targets import JointFindings
from signoff.report.text import visible

_VALIDATION_ATTACHED_UP_TO = 130_000  # candidates in both tables together, to stay under 5 MB


def write_files(
    findings: Findings,
    tables: Tables,
    branding: Branding,
    folder: Path,
    *,
    with_pdf: bool,
    loaded: Mapping[str, bytes],
    press: Press = press_here,
    progress: Callable[[str], None] = lambda step: None,
) -> list[str]:
    """Fill an empty folder, and return the names of the files, the most useful first.

    A file that was `loaded` from a stored report is written back untouched, and only the rest are made.
    """

    def write(stem: str) -> SourceFile:
        table = thresholds.by_stem(tables)[stem]
        name = table_name(loaded, stem) or thresholds.file_name(stem, table)
        return write_table(table, findings.prices, folder / name, loaded)

    progress("Writing the tables and drawing")
    shown = [PDF, HTML] if with_pdf else [HTML]
    made = {name: loaded[name] for name in shown if name in loaded}
    records = _records(findings, tables, loaded)
    with ThreadPoolExecutor(1) as aside, ThreadPoolExecutor(1) as drawing:  # while the pages are worded
        writing = aside.map(write, thresholds.by_stem(tables))
        pages = Pages(findings, tables, branding)
        urls = drawing.submit(to_urls, pages.charts if len(made) < len(shown) else [], press)
        pages.prepare()
        media = Media(urls.result(), dict(zip(thresholds.by_stem(tables), writing, strict=True)))
    if HTML not in made:
        made[HTML] = pages.html(media).encode()
    if with_pdf and PDF not in made:
        progress("Laying out the PDF")
        made[PDF] = for_signing(
            findings,
            partial(pages.printable, media),
            attachments=records | table_attachments(findings, tables),
            signers=pages.signers,
            is_crowded=pages.is_crowded,
            press=press,
        )
    contents = {name: made[name] for name in shown} | records | dict(branding.files)
    if findings.format > 1:  # a report in format 1 is written back as the files that it had
        contents[SUMMARY] = loaded.get(SUMMARY) or markdown.summary(findings).encode()
    return finish(folder, contents, media.tables.values(), findings.digest, findings.provenance)


def for_signing(
    findings: Findings | JointFindings,
    pages: Callable[[int, list[str]], str],
    *,
    attachments: Mapping[str, bytes],
    signers: Iterable[str],
    is_crowded: bool,
    press: Press,
) -> bytes:
    """The PDF, with the configuration attached too."""
    configuration = configuration_toml(findings.settings, findings.provenance.sources)
    return pdf.render(
        pages,
        tightest=len(TIGHTNESS) - 1,
        attachments={**attachments, "signoff.toml": configuration.encode()},
        signers=[visible(role) for role in signers],
        issued=findings.issued,
        identifier=findings.digest,
        is_crowded=is_crowded,
        press=press,
    )


def write_table(table: CountTable, prices: Prices, path: Path, loaded: Mapping[str, bytes]) -> SourceFile:
    if path.name in loaded:
        path.write_bytes(loaded[path.name])
    else:
        thresholds.write(table, prices, path)
    return source_file(path)


def finish(
    folder: Path,
    contents: Mapping[str, bytes],
    written: Iterable[SourceFile],
    digest: str,
    origin: Provenance,
) -> list[str]:
    """Writes these files, and the manifest of them and of those already written. Returns all their names."""
    for name, content in contents.items():
        (folder / name).write_bytes(content)
    outputs = (*(source_file(folder / name) for name in contents), *written)
    manifest = Manifest(result_digest=digest, inputs=origin.files, outputs=outputs, versions=origin.versions)
    (folder / MANIFEST).write_bytes(manifest.to_bytes())
    return [*(file.name for file in outputs), MANIFEST]


def _records(findings: Findings, tables: Tables, loaded: Mapping[str, bytes]) -> dict[str, bytes]:
    result = loaded.get(RESULT) or to_bytes(findings)
    fields = json.loads(result)
    policy = format_of(fields).policy(fields, findings, tables.choosing, [])
    return {RESULT: result} | ({POLICY: loaded.get(POLICY) or to_bytes(policy)} if policy else {})


def table_attachments(findings: Findings, tables: Tables) -> dict[str, bytes]:
    attached = {}
    if thresholds.is_attached(tables.judged):
        both = thresholds.bulk(tables.judged) + thresholds.bulk(tables.choosing) <= _VALIDATION_ATTACHED_UP_TO
        for stem, table in thresholds.by_stem(tables).items():
            if both or stem == thresholds.JUDGED:
                attached[f"{stem}.csv"] = thresholds.counts_csv(table, findings.prices)
    return attached

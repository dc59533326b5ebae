"""Makes the files of a report."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from signoff.inputs.dataset import SourceFile
from signoff.report.record import thresholds
from signoff.report.record.branding import Branding
from signoff.report.record.canonical import to_bytes
from signoff.report.record.manifest import HTML, MANIFEST, PDF, POLICY, RESULT, Manifest
from signoff.report.record.policy_file import policy_file
from signoff.report.render import pdf
from signoff.report.render.markup import compile_templates
from signoff.report.render.pages import Media, Pages
from signoff.report.render.painter import Painter, paint_here
from signoff.report.render.sections.explore import script_data
from signoff.report.render.sections.summary import SQUEEZES, signers
from signoff.report.study.findings import Findings, Tables
from signoff.report.study.provenance import configuration_toml, source_file
from signoff.report.text import visible

_VALIDATION_ATTACHED_UP_TO = 130_000  # candidates in both tables together, to stay under 5 MB


def write_files(
    findings: Findings,
    tables: Tables,
    branding: Branding,
    folder: Path,
    *,
    with_pdf: bool,
    painter: Painter = paint_here,
    progress: Callable[[str], None] = lambda step: None,
) -> list[str]:
    """Fill an empty folder, and return the names of the files, the most useful first."""

    def write_table(stem: str) -> SourceFile:
        table = thresholds.by_stem(tables)[stem]
        path = folder / thresholds.file_name(stem, table)
        thresholds.write(table, findings.prices, path)
        return source_file(path)

    progress("Writing the tables and drawing")
    with ThreadPoolExecutor(1) as aside:  # Polars and hashing leave the interpreter free
        writing = aside.map(write_table, thresholds.by_stem(tables))
        pages = Pages(findings, tables, branding)
        drawing = painter(pages.charts)
        records = {RESULT: to_bytes(findings)}
        if policy := policy_file(findings, tables.choosing):
            records[POLICY] = to_bytes(policy)
        if with_pdf:
            pdf.library()
        compile_templates()
        data = script_data(pages.subject)
        media = Media(drawing(), {file.name: file for file in writing})
    contents = {HTML: pages.html(media, data).encode(), **records, **branding.files}
    if with_pdf:
        progress("Laying out the PDF")
        contents = {
            PDF: pdf.render(
                lambda squeeze, font_note: pages.printable(media, squeeze, font_note),
                len(SQUEEZES),
                records | _other_attachments(findings, tables),
                [visible(role) for role in signers(pages.subject)],
                findings.issued,
                findings.digest,
            ),
            **contents,
        }
    for name, content in contents.items():
        (folder / name).write_bytes(content)
    outputs = (*(source_file(folder / name) for name in contents), *media.tables.values())
    origin = findings.provenance
    manifest = Manifest(
        format=1,
        result_digest=findings.digest,
        inputs=origin.files,
        outputs=outputs,
        versions=origin.versions,
    )
    (folder / MANIFEST).write_bytes(manifest.to_bytes())
    return [*(file.name for file in outputs), MANIFEST]


def _other_attachments(findings: Findings, tables: Tables) -> dict[str, bytes]:
    attached = {"signoff.toml": configuration_toml(findings.settings, findings.provenance.sources).encode()}
    if len(tables.judged) < thresholds.ATTACHED_UP_TO:
        both = len(tables.judged) + len(tables.choosing) <= _VALIDATION_ATTACHED_UP_TO
        for stem, table in thresholds.by_stem(tables).items():
            if both or stem == thresholds.JUDGED:
                attached[f"{stem}.csv"] = thresholds.counts_csv(table, findings.prices)
    return attached

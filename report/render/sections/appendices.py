"""The appendices: the threshold table, the methods and the provenance."""

from collections.abc import Mapping

import numpy as np

from signoff.inputs.dataset import SourceFile
from signoff.metrics.core.cases import Ints
from signoff.metrics.judging.contrasts import REPLICATES
from signoff.metrics.judging.planning import PLANNED_POWER
from signoff.report.record import thresholds
from signoff.report.render import numbers
from signoff.report.render.view import Cell, Row, Section, Subject, Table
from signoff.report.study.provenance import configuration_toml
from signoff.report.text import listed, upper_first, user, visible

PRINTED_WHOLE = 200  # candidates


def threshold_table(subject: Subject, written: Mapping[str, SourceFile]) -> Section:
    f, words, table = subject.findings, subject.words, subject.tables.judged
    candidates = len(table) + 1
    cuts = f.policy.edge_cuts(table) if f.policy else []
    shown = np.arange(candidates) if candidates <= PRINTED_WHOLE else _excerpt(subject, cuts)
    frame = thresholds.frame(table, f.prices, shown).collect()
    rates = thresholds.listed_rates(f.kind)
    rows = [
        Row.of(
            f"{words.flag} nothing" if line["threshold"] is None else numbers.threshold(line["threshold"]),
            *(numbers.count(line[cell]) for cell in ("tp", "fp", "fn", "tn")),
            *(numbers.percent(line[rate]) for rate in rates),
            numbers.exact(line["total_cost"]),
            style="chosen" * (candidate in cuts),
        )
        for candidate, line in zip(shown.tolist(), frame.iter_rows(named=True), strict=True)
    ]
    finding = f"All {candidates:,} candidates on {words.judged_rows} are listed."
    if len(shown) < candidates:
        finding = (
            f"This is an excerpt of {len(shown)} of the {candidates:,} candidates on "
            f"{words.judged_rows}: the policy’s "
            "neighbours, vertices of the ROC hull, and even steps of recall."
        )
    name = thresholds.file_name(thresholds.JUDGED, table)
    note = [
        f"The policy’s {'edges are' if f.kind == 'band' else 'counts are'} shaded." if cuts else "",
        "Each row is a single threshold, with no review." if f.kind == "band" else "",
        "TP and FP are right and wrong answers given; FN and TN are those withheld."
        if words.selective
        else "",
        f"{'Risk' if words.selective else 'Precision'} is undefined where nothing is {words.flagged}.",
        f"The whole table is {name}" + (f", SHA-256 {written[name].sha256}." if name in written else "."),
        "Its counts are attached to the PDF." if candidates <= thresholds.ATTACHED_UP_TO else "",
    ]
    head = ["Threshold", "TP", "FP", "FN", "TN", *map(upper_first, rates), "Total cost"]
    layout = "l20 r11 r11 r11 r11 r11 r11 r14" if table.rows < 10**9 else "l16 r13 r13 r13 r13 r9 r9 r14"
    return Section(
        "thresholds",
        "Threshold table",
        finding,
        {"table": Table(layout, head, rows), "note": " ".join(filter(None, note))},
    )


def _excerpt(subject: Subject, cuts: list[int]) -> Ints:
    table = subject.tables.judged
    vertices = table.hull
    running = table.tp if table.positives else table.fp
    picks = [
        np.array([0, len(table)]),
        *(np.arange(cut - 3, cut + 4) for cut in cuts),
        vertices[np.linspace(0, len(vertices) - 1, 12).astype(np.int64)],
        np.searchsorted(running, np.linspace(0, running[-1], 11)),
    ]
    return np.unique(np.clip(np.concatenate(picks), 0, len(table)))


def methods(subject: Subject) -> Section:
    f = subject.findings
    selection = f.choice.selection
    searched = bool(
        selection
        and any(gate.certifiable(f.kind) for gate in f.settings.gates)
        and not f.settings.data.cluster
    )
    return Section(
        "methods",
        "Methods",
        (
            "Every number is guaranteed (it holds at any sample size, under the assumptions), approximate, "
            "or descriptive (of these rows only)."
        ),
        {
            "delta": numbers.exact(f.settings.bounds.delta),
            "selective": subject.words.selective,
            "band": f.kind == "band",
            "clustered": bool(f.settings.data.cluster),
            "gated": bool(f.settings.gates),
            "search": f.settings.bounds.search if searched else None,
            "power": numbers.exact_percent(PLANNED_POWER),
            "replicates": REPLICATES,
            "prevalence": bool(f.prevalence),
            "compared": f.comparison is not None,
            "calibrated": f.calibration is not None,
        },
    )


def provenance(subject: Subject) -> Section:
    f = subject.findings
    files = f.provenance.files
    rows = [
        Row.of(user(file.name, 60), numbers.count(file.size), Cell(file.sha256, style="hash"))
        for file in files[:12]
    ]
    more = (
        f"{len(files) - len(rows):,} more files are listed in result.json." if len(files) > len(rows) else ""
    )
    lines = [
        visible(line) for line in configuration_toml(f.settings, f.provenance.sources).splitlines() if line
    ]
    if len(lines) > 120:
        lines = [*lines[:120], f"# {len(lines) - 120:,} more lines are in the attached signoff.toml"]
    half = next((i for i in range(len(lines) // 2, len(lines)) if lines[i].startswith("[")), len(lines))
    return Section(
        "provenance",
        "Provenance",
        "The digest on each page identifies this result, whatever the date or the order of the rows.",
        {
            "details": [
                ("Result digest", f.digest),
                ("Judged rows", f.basis.judged_rows.counts or ""),
                ("Issued", f"{f.issued:%Y-%m-%d %H:%M:%S} UTC"),
                ("Score type", f.provenance.score_type),
                (
                    "Versions",
                    listed([f"{name} {version}" for name, version in f.provenance.versions.items()], 20),
                ),
            ],
            "files": Table("l31 r11 r58", ["Input", "Bytes", "SHA-256"], rows, more) if rows else None,
            "configuration": ["\n".join(lines[:half]), "\n".join(lines[half:])],
        },
    )

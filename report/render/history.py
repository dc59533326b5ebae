"""`signoff history`: the archived versions side by side."""

import os
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from urllib.parse import quote

from markupsafe import Markup

from signoff.errors import OutputError, StoredError
from signoff.metrics.core.measures import MeasureName
from signoff.phrases import counted, natural_order
from signoff.report.record.folder import staging
from signoff.report.record.manifest import HTML, RESULT
from signoff.report.record.stored import read_findings
from signoff.report.record.verify import revisions
from signoff.report.render.chart import HALF_WIDTH, Axis, Chart, Line, Mark
from signoff.report.render.markup import asset, environment
from signoff.report.render.painter import paint_here
from signoff.report.render.view import Cell, Figure, Row, Table
from signoff.report.render.words import EVIDENCE_NAMES, KEY_MEASURES, Words
from signoff.report.study.evidence import RowsDigest
from signoff.report.study.findings import Findings
from signoff.report.text import user

INDEX = "index.html"
_SIGNATURE = '<meta name="generator" content="signoff history">'


@dataclass(frozen=True)
class ModelHistory:
    name: str
    table: Table
    figures: list[Figure]


def history(archive: Path, index: Path) -> list[ModelHistory]:
    found = []
    for revision in revisions(archive):
        path = revision / RESULT
        try:
            found.append((revision, read_findings(path.read_bytes(), str(path))))
        except OSError as error:
            raise StoredError(f"{path}: {error.strerror}. `signoff verify` names what is damaged.") from None
    if not found:
        raise StoredError(f"{archive}: holds no archived report. File one with `signoff archive`.")
    found.sort(
        key=lambda entry: (entry[1].model.name, natural_order(entry[1].model.version), int(entry[0].name))
    )
    return [
        _model(name, list(entries), index)
        for name, entries in groupby(found, lambda entry: entry[1].model.name)
    ]


def _model(name: str, entries: list[tuple[Path, Findings]], index: Path) -> ModelHistory:
    latest = entries[-1][1]
    names: list[MeasureName] = [*KEY_MEASURES[latest.kind][:2], "cost"]
    samples: list[RowsDigest] = []
    rows = []
    for number, (revision, f) in enumerate(entries, 1):
        words, judged = Words(f), f.basis.judged_rows
        sample = next((i for i, seen in enumerate(samples) if judged.matches(seen)), len(samples))
        samples += [judged] * (sample == len(samples))
        values = [words.value(n, f.measures[n].value) if n in f.measures else "–" for n in names]
        link = quote(Path(os.path.relpath(revision / HTML, index.parent)).as_posix())
        evidence = EVIDENCE_NAMES[f.evidence].lower() + ", rows reused" * bool(f.basis.history.reuse)
        rows.append(
            Row.of(
                str(number),
                Cell(
                    user(f.model.version), f"rev. {revision.name}, {f.issued:%Y-%m-%d}", "strong", link=link
                ),
                Cell(f.verdict or "no gates", evidence, f"strong {f.verdict or ''}"),
                words.thresholds(f.policy) if f.policy else "no policy",
                *values,
                Cell(f"set {sample + 1}", counted(judged.rows, "case")),
            )
        )
    notes = []
    if len(samples) > 1:
        unknown = any(sample.ids is None for sample in samples)
        notes.append(
            "These were judged on different "
            f"rows{', or with no ids to show that the rows are the same' * unknown}, "
            "so a change may come from the rows and not from the model."
        )
    titles = {name: Words(latest).title(name) for name in names}
    head = ["No.", "Version", "Verdict", "Policy", *titles.values(), "Judged on"]
    if len({(f.prices, f.settings.costs.unit) for _, f in entries}) > 1:
        notes.append("Their costs are at different prices, so they make no trend.")
        del titles["cost"]
    figures = [_trend(name, title, [f for _, f in entries]) for name, title in titles.items()]
    table = Table("l5 l17 l14 l22 r10 r10 r10 r12", head, rows, " ".join(notes))
    return ModelHistory(user(name), table, [figure for figure in figures if figure])


def _trend(name: MeasureName, title: str, results: list[Findings]) -> Figure | None:
    points = [
        (x, f, e) for x, f in enumerate(results, 1) if (e := f.measures.get(name)) and e.value is not None
    ]
    if len(points) < 2:
        return None
    across, up = [float(x) for x, _, _ in points], [e.value or 0 for _, _, e in points]
    ranges = [Line([x, x], [e.lower or 0, e.upper or 0], "faint") for x, f, e in points if f.bounds_hold]
    heights = [*up, *(y for line in ranges for y in line.y)]
    ticks = [(float(x), str(x)) for x in range(1, len(results) + 1, 1 + len(results) // 12)]
    x_axis = Axis("No. in the table", 0.7, len(results) + 0.3, ticks)
    y_axis = Axis.spanning(title, min(0, *heights), max(heights), percent=name != "cost")
    chart = Chart(HALF_WIDTH, 55, x_axis, y_axis, [*ranges, Line(across, up)], [Mark(across, up, "")])
    return Figure(name, chart, f"{title} by version.", f"{title}, with its bounds where they hold.")


def write_index(models: list[ModelHistory], path: Path) -> None:
    if path.exists() and not (path.is_file() and _SIGNATURE.encode() in path.read_bytes()):
        raise OutputError(f"{path} was not written by signoff, so it is kept. Choose another with --index.")
    page = (
        environment()
        .get_template("history.html.j2")
        .render(
            signature=Markup(_SIGNATURE),
            models=models,
            urls=paint_here([figure.chart for model in models for figure in model.figures])(),
            styles=Markup(asset("report.css") + asset("screen.css")),
        )
    )
    with staging(path.parent) as staged:
        (staged / INDEX).write_text(page, "utf-8")
        (staged / INDEX).replace(path)

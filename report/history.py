"""`signoff history`: the archived versions side by side."""

import os
import re
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from urllib.parse import quote

from markupsafe import Markup

from signoff.errors import OutputError, StoredError
from signoff.metrics.measures import MeasureName
from signoff.report import numbers
from signoff.report.canonical import parse
from signoff.report.chart import HALF_WIDTH, Axis, Chart, Line, Mark
from signoff.report.evidence import RowsDigest
from signoff.report.findings import Findings
from signoff.report.markup import asset, environment, svg_url
from signoff.report.outputs import HTML, RESULT
from signoff.report.stored import digest_holds
from signoff.report.text import user
from signoff.report.verify import revisions
from signoff.report.view import Cell, Figure, Row, Table
from signoff.report.words import EVIDENCE_NAMES, KEY_MEASURES, Words

INDEX = "index.html"
_SIGNATURE = '<meta name="generator" content="signoff history">'


@dataclass(frozen=True)
class ModelHistory:
    name: str
    table: Table
    links: list[tuple[str, Path]]
    figures: list[Figure]


def history(archive: Path) -> list[ModelHistory]:
    found = []
    for revision in revisions(archive):
        path = revision / RESULT
        try:
            content = path.read_bytes()
        except OSError as error:
            raise StoredError(f"{path}: {error.strerror}. `signoff verify` names what is damaged.") from None
        found.append((revision, parse(Findings, content, str(path))))
        if not digest_holds(content):
            raise StoredError(
                f"{path}: was edited after it was written. `signoff verify` names what differs."
            )
    if not found:
        raise StoredError(f"{archive}: holds no archived report. File one with `signoff archive`.")
    found.sort(key=lambda entry: (entry[1].model.name, _natural(entry[1].model.version), int(entry[0].name)))
    return [
        _model(name, list(entries)) for name, entries in groupby(found, lambda entry: entry[1].model.name)
    ]


def _natural(version: str) -> list[str | int]:
    """Puts 1.10 after 1.9."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split("([0-9]+)", version))]


def _model(name: str, entries: list[tuple[Path, Findings]]) -> ModelHistory:
    latest = entries[-1][1]
    names: list[MeasureName] = [*KEY_MEASURES[latest.kind][:2], "cost"]
    samples: list[RowsDigest] = []
    rows = []
    for number, (revision, f) in enumerate(entries, 1):
        words, judged = Words(f), f.basis.judged_rows
        sample = next((i for i, seen in enumerate(samples) if judged.matches(seen)), len(samples))
        samples += [judged] * (sample == len(samples))
        values = [words.value(n, f.measures[n].value) if n in f.measures else "–" for n in names]
        rows.append(
            Row.of(
                str(number),
                Cell(user(f.model.version), f"revision {revision.name}, {f.issued:%Y-%m-%d}", "strong"),
                Cell(
                    f.verdict or "no gates", EVIDENCE_NAMES[f.evidence].lower(), f"strong {f.verdict or ''}"
                ),
                words.thresholds(f.policy) if f.policy else "no policy",
                *values,
                Cell(f"set {sample + 1}", numbers.counted(judged.rows, "row")),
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
    if len({(f.prices, f.settings.costs.unit) for _, f in entries}) > 1:
        notes.append("Their costs are at different prices.")
    titles = [Words(latest).title(n) for n in names]
    head = ["No.", "Version", "Verdict", "Policy", *titles, "Judged on"]
    links = [(f"{user(f.model.version)} ({revision.name})", revision / HTML) for revision, f in entries]
    figures = [_trend(n, title, [f for _, f in entries]) for n, title in zip(names, titles, strict=True)]
    table = Table("l5 l19 l12 l22 r10 r10 r10 r12", head, rows, " ".join(notes))
    return ModelHistory(user(name), table, links, [figure for figure in figures if figure])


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
    from signoff.report.drawing import to_svgs
    from signoff.report.folder import staging

    if path.exists() and not (path.is_file() and _SIGNATURE.encode() in path.read_bytes()):
        raise OutputError(f"{path} was not written by signoff, so it is kept. Choose another with --index.")
    charts = [figure.chart for model in models for figure in model.figures]
    page = (
        environment()
        .get_template("history.html.j2")
        .render(
            signature=Markup(_SIGNATURE),
            models=models,
            hrefs={
                report: quote(Path(os.path.relpath(report, path.parent)).as_posix())
                for m in models
                for _, report in m.links
            },
            urls=dict(zip(charts, map(svg_url, to_svgs(charts)), strict=True)),
            styles=Markup(asset("report.css") + asset("screen.css")),
        )
    )
    with staging(path.parent) as staged:
        (staged / INDEX).write_text(page, "utf-8")
        (staged / INDEX).replace(path)

"""`signoff history`: the archived versions side by side."""

import os
from itertools import groupby
from pathlib import Path
from typing import Any
from urllib.parse import quote

from markupsafe import Markup

from signoff.errors import OutputError, StoredError
from signoff.metrics.core.kinds import MeasureName
from signoff.metrics.core.measures import RATES
from signoff.phrases import natural_order
from signoff.report.record import ledger, stored
from signoff.report.record.manifest import HTML, RESULT
from signoff.report.record.staging import staging
from signoff.report.render.chart import HALF_WIDTH, Axis, Chart, Line, Mark
from signoff.report.render.markup import asset, environment, plain, terms
from signoff.report.render.messages import Messages
from signoff.report.render.painter import paint_here
from signoff.report.render.view import Table
from signoff.report.study.evidence import RowsDigest
from signoff.report.study.findings import Findings

INDEX = "index.html"
_SIGNATURE = '<meta name="generator" content="signoff history">'


class Entry:
    def __init__(self, revision: Path, findings: Findings, index: Path, row_set: int) -> None:
        self.f, self.revision, self.row_set = findings, revision.name, row_set
        self.link = quote(Path(os.path.relpath(revision / HTML, index.parent)).as_posix())
        self.say, self.t = Messages(findings).names["say"], terms(findings.task)


class ModelHistory:
    def __init__(self, name: str, found: list[tuple[Path, Findings]], index: Path) -> None:
        results = [findings for _, findings in found]
        sets: list[RowsDigest] = []
        self.name, self.entries = name, []
        for revision, findings in found:
            rows = findings.basis.judged_rows
            if not any(map(rows.matches, sets)):
                sets.append(rows)
            row_set = next(number for number, seen in enumerate(sets, 1) if rows.matches(seen))
            self.entries.append(Entry(revision, findings, index, row_set))
        self.row_sets, self.lacks_ids = len(sets), any(rows.ids is None for rows in sets)
        self.prices_differ = len({(f.prices, f.settings.costs.unit) for f in results}) > 1
        self.measures: list[MeasureName] = [*results[-1].traits.key_measures[:2], "cost"]
        trends = {
            name: _trend(name, plain(self.entries[-1].say.title(name)), results)
            for name in self.measures
            if name in RATES or not self.prices_differ
        }
        self.charts = {name: chart for name, chart in trends.items() if chart}
        words: Any = environment().get_template("messages/history.j2").module
        self.table, self.note = Table("l5 l17 l14 l22 r10 r10 r10 r12"), words.note(self)
        words.fill(self, self.table)


class Attempts:
    """The judged runs in a ledger, archived or not."""

    def __init__(self, path: Path) -> None:
        with stored.reading(path):
            runs = [each for each in ledger.read(path.read_bytes(), str(path)) if each.judged or each.verdict]
        words: Any = environment().get_template("messages/history.j2").module
        self.title, self.table = words.attempts_title, Table("l12 l26 l30 r12 l20")
        words.fill_attempts(runs, self.table)


def attempts(path: Path | None) -> Attempts | None:
    found = Attempts(path or Path(ledger.LEDGER_NAME)) if path or Path(ledger.LEDGER_NAME).is_file() else None
    return found if found and found.table.rows else None


def history(archive: Path, index: Path, may_be_empty: bool = False) -> list[ModelHistory]:
    found = []
    for revision in stored.revisions(archive) if os.path.isdir(archive) else ():  # noqa: PTH112 (never raises)
        path = revision / RESULT
        try:
            found.append((revision, stored.intact_record(path.read_bytes(), str(path)).findings))
        except OSError as error:
            raise StoredError(f"{path}: {error.strerror}. `signoff verify` names what is damaged.") from None
    if not (found or may_be_empty):
        raise StoredError(f"{archive}: holds no archived report. File one with `signoff archive`.")
    found.sort(
        key=lambda entry: (entry[1].model.name, natural_order(entry[1].model.version), int(entry[0].name))
    )
    by_model = groupby(found, lambda entry: entry[1].model.name)
    return [ModelHistory(name, list(entries), index) for name, entries in by_model]


def _trend(name: MeasureName, title: str, results: list[Findings]) -> Chart | None:
    points = [
        (x, f, e) for x, f in enumerate(results, 1) if (e := f.measures.get(name)) and e.value is not None
    ]
    if len(points) < 2:
        return None
    across, up = [float(x) for x, _, _ in points], [e.value or 0 for _, _, e in points]
    ranges = [Line([x, x], [e.lower or 0, e.upper or 0], "faint") for x, _, e in points if e.holds]
    heights = [*up, *(y for line in ranges for y in line.y)]
    ticks = [(float(x), str(x)) for x in range(1, len(results) + 1, 1 + len(results) // 12)]
    x_axis = Axis(terms(results[-1].task)["chart"]["number"], 0.7, len(results) + 0.3, ticks)
    y_axis = Axis.spanning(title, min(0, *heights), max(heights), percent=name in RATES)
    return Chart(HALF_WIDTH, 55, x_axis, y_axis, [*ranges, Line(across, up)], [Mark(across, up, "")])


def write_index(models: list[ModelHistory], attempts: Attempts | None, path: Path) -> None:
    if path.exists() and not (path.is_file() and _SIGNATURE.encode() in path.read_bytes()):
        raise OutputError(f"{path} was not written by signoff, so it is kept. Choose another with --index.")
    page = (
        environment()
        .get_template("documents/history.html.j2")
        .render(
            signature=Markup(_SIGNATURE),
            models=models,
            attempts=attempts,
            urls=paint_here([chart for model in models for chart in model.charts.values()])(),
            ui=environment().get_template("documents/parts.html.j2").module,
            styles=Markup(asset("static/report.css") + asset("static/screen.css")),
        )
    )
    with staging(path.parent) as staged:
        (staged / INDEX).write_text(page, "utf-8")
        (staged / INDEX).replace(path)

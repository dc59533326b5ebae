"""`signoff history`: which version is approved, and how each has fared in service."""

import os
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from typing import Any
from urllib.parse import quote

from markupsafe import Markup

from signoff.errors import OutputError, StoredError
from signoff.metrics.core.counts import RowsDigest
from signoff.metrics.core.estimate import Estimate
from signoff.metrics.core.measures import Limit
from signoff.phrases import natural_order
from signoff.report.archive.revisions import Revision
from signoff.report.archive.versions import Track, Version, current, last_checked, read_versions
from signoff.report.ledger import LEDGER_NAME
from signoff.report.ledger import book as ledger
from signoff.report.record.files import reading
from signoff.report.record.manifest import HTML
from signoff.report.record.staging import staging
from signoff.report.render.charts import to_urls
from signoff.report.render.charts.trends import Titled, Trends
from signoff.report.render.markup import asset, collected_lines, environment, terms
from signoff.report.render.messages import Messages
from signoff.report.render.view import TableView
from signoff.report.study.judgement import Findings, Judgement
from signoff.report.study.margins import weakest_like
from signoff.report.study.provenance import now

INDEX = "index.html"
_SIGNATURE = '<meta name="generator" content="signoff history">'
_MOST_COMPARED = 6  # versions, side by side


@dataclass(frozen=True)
class Entry:
    """A sign-off, with what its templates need."""

    revision: Revision
    row_set: int
    say: Any
    c: Any
    t: dict[str, Any]
    is_further_validation: bool


class TrackHistory:
    """One target in service, with its sentences and its charts."""

    def __init__(self, track: Track) -> None:
        self.track, check = track, track.leading
        self.words: Any = Messages(check.record, check.watch).names["words"]
        trends = Trends(track.periods, self.words)
        self.charts: list[list[Titled]] = trends.in_rows(trends.of_gates(check.watch))
        self.held_over = track.checks[-1].watch.held_over
        if self.held_over and self.held_over[0].periods[-1] != track.periods[-1].period.period:
            self.held_over = ()


@dataclass(frozen=True)
class Compared:
    """One measure of one target in each version: at its sign-off, and in its latest period in service."""

    target: str | None
    limit: Limit
    say: Any
    figures: list[tuple[Estimate | None, Estimate | None]]


def _figures(version: Version, target: str | None, like: Limit) -> tuple[Estimate | None, Estimate | None]:
    """Return what a gate measures, for its weakest group. A version need not have had that gate."""

    def among(judgement: Judgement) -> Estimate | None:
        if (gate := weakest_like(like, judgement.gates)) is not None:
            return gate.estimate
        is_plain = like == Limit(like.measure, like.side, like.value)
        return judgement.measures.get(like.measure) if is_plain else None

    f = next((each for each in _findings(version) if each.target == target), None)
    periods = [dated.period for track in version.tracks if track.target == target for dated in track.periods]
    labelled = [period for period in periods if period.labelled]
    then = among(f) if f and like.measure not in f.unknown else None
    return then, among(labelled[-1]) if labelled else None


def _findings(version: Version) -> tuple[Findings, ...]:
    return version.standing.record.findings if version.standing else ()


def side_by_side(versions: list[Version]) -> list[Compared]:
    """Return each measure that any of these versions gates, and the cost if it was stated."""
    rows: dict[tuple[str | None, Limit], Any] = {}
    for version in reversed(versions):
        assert version.standing
        for f in _findings(version):
            say = Messages(version.standing.record, f).names["say"]
            for limit in (*f.settings.gates, *[Limit("cost", "max", 0)] * f.has_costs):
                rows.setdefault((f.target, replace(limit, value=0)), say)
    return [
        Compared(target, limit, rows[target, limit], [_figures(each, target, limit) for each in versions])
        for target, limit in sorted(rows, key=lambda row: (row[0] or "", row[1].measure == "cost"))
    ]


class VersionHistory:
    def __init__(self, version: Version, row_sets: list[RowsDigest]) -> None:
        """List a version's sign-offs and checks.

        `row_sets` holds the different sets of rows that the model was judged on, and may gain some.
        """
        self.version, self.entries = version, []
        for revision in version.sign_offs:
            f, rows = revision.findings, revision.findings.basis.judged_rows
            if not any(map(rows.matches, row_sets)):
                row_sets.append(rows)
            row_set = next(number for number, seen in enumerate(row_sets, 1) if rows.matches(seen))
            names = Messages(revision.record, f).names
            is_further = revision.is_further_validation(version.sign_offs)
            self.entries.append(Entry(revision, row_set, names["say"], names["c"], terms(f.task), is_further))
        self.tracks = [TrackHistory(track) for track in version.tracks]  # the worst first


class ModelHistory:
    def __init__(self, name: str, versions: list[Version], index: Path) -> None:
        self.name, self._index, row_sets = name, index, list[RowsDigest]()
        self.versions = [VersionHistory(each, row_sets) for each in versions]
        by_version = {each.version: each for each in self.versions}
        self.current, self.last_checked = (
            found and by_version[found] for found in (current(versions), last_checked(versions))
        )
        signed_off = [each for each in self.versions if each.version.standing]
        self.compared = [
            each
            for each in signed_off
            if each in (*signed_off[-_MOST_COMPARED:], self.current, self.last_checked)
        ]
        results = [each.findings for version in versions for each in version.sign_offs]
        self.row_sets, self.lacks_ids = len(row_sets), any(rows.ids is None for rows in row_sets)
        self.has_costs = any(f.has_costs for f in results)
        self.prices_differ = len({(f.prices, f.settings.costs.unit) for f in results}) > 1
        self.has_signatures = any(each.signatures for version in versions for each in version.sign_offs)

    @property
    def tone(self) -> str:
        return str(_words().tone(self))

    @property
    def comparison(self) -> TableView | None:
        """Return the versions side by side, if there are several."""
        if len(self.compared) < 2:
            return None
        table = TableView("l28" + f" r{72 // len(self.compared)}" * len(self.compared))
        _words().fill_comparison(self, side_by_side([each.version for each in self.compared]), table)
        return table

    def link(self, folder: Path, name: str = HTML) -> str:
        return quote(Path(os.path.relpath(folder / name, self._index.parent)).as_posix())

    def in_brief(self) -> tuple[list[tuple[str, str]], TableView, str]:
        """Return a few labelled lines, the table of sign-offs and its note, for the terminal."""
        table, words = TableView("l16 l14 l20 l34 r16"), _words()
        lines = collected_lines(lambda line: words.brief(self, table, line))
        return lines, table, words.note(self)


class Attempts:
    """The judged runs in a ledger, archived or not."""

    def __init__(self, path: Path) -> None:
        with reading(path):
            runs = [each for each in ledger.read(path.read_bytes(), str(path)) if each.judged or each.verdict]
        self.title, self.table = _words().attempts_title, TableView("l12 l26 l32 r12 r18")
        _words().fill_attempts(runs, self.table)


def _words() -> Any:
    return environment().get_template("messages/history.j2").module


def attempts(path: Path | None) -> Attempts | None:
    found = Attempts(path or Path(LEDGER_NAME)) if path or Path(LEDGER_NAME).is_file() else None
    return found if found and found.table.rows else None


def history(archive: Path, index: Path, may_be_empty: bool = False) -> list[ModelHistory]:
    found = read_versions(archive) if os.path.isdir(archive) else []  # noqa: PTH112 (never raises)
    if not (found or may_be_empty):
        raise StoredError(f"{archive}: holds no archived report. File one with `signoff archive`.")
    found.sort(key=lambda each: (each.model.name, natural_order(each.model.version)))
    by_model = groupby(found, lambda each: each.model.name)
    return [ModelHistory(name, list(versions), index) for name, versions in by_model]


def refresh(archive: Path, attempts: Attempts | None) -> None:
    """Write the archive's page again.

    The archive is read under the page's lock, so the last of several runs sees what they all filed.
    """
    with staging(archive) as staged:
        _publish(history(archive, archive / INDEX), attempts, staged, archive / INDEX)
        # Every branch writes the page anew, so git is kept from merging it.
        if not os.path.lexists(ignored := archive / ".gitignore"):
            ignored.write_text(f"# `signoff history` writes this page again.\n/{INDEX}\n", "utf-8")


def write_index(models: list[ModelHistory], attempts: Attempts | None, path: Path) -> None:
    with staging(path.parent) as staged:
        _publish(models, attempts, staged, path)


def _publish(models: list[ModelHistory], attempts: Attempts | None, staged: Path, path: Path) -> None:
    if path.exists() and not (path.is_file() and _SIGNATURE.encode() in path.read_bytes()):
        raise OutputError(f"{path} was not written by signoff, so it is kept. Choose another with --index.")
    tracks = [track for model in models for each in model.versions for track in each.tracks]
    charts = [chart for track in tracks for row in track.charts for _, chart in row]
    page = (
        environment()
        .get_template("documents/history.html.j2")
        .render(
            signature=Markup(_SIGNATURE),
            written=now(),
            models=models,
            attempts=attempts,
            urls=to_urls(charts),
            ui=environment().get_template("documents/parts.html.j2").module,
            words=_words(),
            styles=Markup("".join(asset(f"static/{name}.css") for name in ("report", "screen", "service"))),
        )
    )
    (staged / INDEX).write_text(page, "utf-8")
    (staged / INDEX).replace(path)

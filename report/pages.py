"""Puts the sections in order, and renders them as the HTML report and as the PDF's pages."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from markupsafe import Markup

from signoff.inputs.dataset import SourceFile
from signoff.report.branding import Branding
from signoff.report.chart import Chart
from signoff.report.findings import Findings, Tables
from signoff.report.markup import asset, environment, svg_url
from signoff.report.painter import Painter
from signoff.report.sections import appendices, verdict
from signoff.report.sections.abstention import abstention
from signoff.report.sections.baseline import baseline
from signoff.report.sections.calibration import calibration
from signoff.report.sections.choice import choice
from signoff.report.sections.drift import drift
from signoff.report.sections.explore import explore, script_data
from signoff.report.sections.groups import classes, groups
from signoff.report.sections.limits import limits
from signoff.report.sections.ranking import ranking
from signoff.report.sections.results import results
from signoff.report.sections.scope import scope
from signoff.report.sections.sensitivity import sensitivity
from signoff.report.sections.summary import gate_table, summary
from signoff.report.text import user
from signoff.report.view import Figure, Section, Subject
from signoff.report.words import Words

DIGEST_SHOWN = 16


@dataclass(frozen=True)
class Numbered:
    number: str
    section: Section


class Pages:
    """One result's sections. Call `paint` before rendering any."""

    def __init__(self, findings: Findings, tables: Tables, branding: Branding) -> None:
        self.subject = subject = Subject(findings, tables, Words(findings))
        self._branding = branding
        self._summary = summary(subject)
        self._opening = [scope(subject), choice(subject, self._summary.parts["figure"])]
        later = (drift, abstention, groups, classes, sensitivity, baseline, ranking, calibration)
        self._later = [section for make in later if (section := make(subject))]
        self.figures = {
            figure.name: figure
            for section in (self._summary, *self._opening, *self._later)
            for figure in section.figures
        }
        self._explorer = explore(subject, self.figures)

    def paint(self, painter: Painter) -> None:
        every: list[Figure] = [*self.figures.values(), *self._explorer.figures]
        self._charts: list[Chart] = list(dict.fromkeys(figure.chart for figure in every))
        self._svgs = painter(self._charts)
        self._urls: dict[Chart, str] = {}

    def prepare(self) -> None:
        """Do what needs no chart while the charts are being drawn."""
        self._script_data = script_data(self.subject)
        always = (
            "report",
            "parts",
            "summary",
            "results",
            "limits",
            "explore",
            "thresholds",
            "methods",
            "provenance",
        )
        for name in (*always, *(section.name for section in self._opening + self._later)):
            environment().get_template(f"{name}.html.j2")

    def html(self, written: Mapping[str, SourceFile]) -> str:
        settings, packed = self._script_data
        script = Markup(asset("explorer.js"))
        return self._render(self._summary, written, "screen", settings=settings, packed=packed, script=script)

    def printable(self, written: Mapping[str, SourceFile], squeeze: int, font_note: str) -> str:
        first = summary(self.subject, squeeze) if squeeze else self._summary
        return self._render(first, written, "paper", font_note=font_note)

    def first_page(self) -> str:
        """Page 1 alone, for a notebook."""
        return self._render(self._summary, {}, "notebook")

    def _render(self, first: Section, written: Mapping[str, SourceFile], medium: str, **extra: Any) -> str:
        subject, f = self.subject, self.subject.findings
        all_gates = gate_table(subject, verdict.gravest_per_gate(f)) if first.parts["hidden_gates"] else None
        body = [
            *self._opening,
            results(subject, all_gates),
            *self._later,
            limits(subject, first.parts["abridged"]),
        ]
        back = [
            appendices.threshold_table(subject, written),
            appendices.methods(subject),
            appendices.provenance(subject),
        ]
        sections = [Numbered(str(number), section) for number, section in enumerate(filter(None, body), 1)]
        sections += [Numbered("", self._explorer)] if medium == "screen" else []
        sections += map(Numbered, "ABC", back)
        if medium == "notebook":
            sections = []
        self._urls = self._urls or dict(zip(self._charts, map(svg_url, self._svgs()), strict=True))
        styles = ["report.css", "print.css"] + ([] if medium == "paper" else ["screen.css"])
        marks = ["Draft: not for signature"] * f.basis.draft + ["Synthetic data"] * f.settings.data.synthetic
        return (
            environment()
            .get_template("report.html.j2")
            .render(
                medium=medium,
                name=user(f.model.name),
                version=user(f.model.version),
                running=f"{user(f.model.name, 48)} {user(f.model.version, 20)}",
                issued=f"{f.issued:%Y-%m-%dT%H:%M:%SZ}",
                draft=f.basis.draft,
                footer=" · ".join([*marks, f"Result {f.digest[:DIGEST_SHOWN]}"]),
                paper=f.settings.report.paper,
                styles=Markup("\n".join([*map(asset, styles), self._branding.stylesheet])),
                logo=self._branding.logo_url,
                first=first,
                sections=sections,
                urls=self._urls,
                **extra,
            )
        )

"""Puts the sections in order, and renders them as the HTML report and as the PDF's pages."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from markupsafe import Markup

from signoff.inputs.dataset import SourceFile
from signoff.report.record.branding import Branding
from signoff.report.render.chart import Chart
from signoff.report.render.markup import asset, environment
from signoff.report.render.sections import appendices
from signoff.report.render.sections.abstention import abstention
from signoff.report.render.sections.baseline import baseline
from signoff.report.render.sections.calibration import calibration
from signoff.report.render.sections.choice import choice
from signoff.report.render.sections.drift import drift
from signoff.report.render.sections.explore import explore
from signoff.report.render.sections.gates import gate_table, gravest_per_gate
from signoff.report.render.sections.groups import classes, groups
from signoff.report.render.sections.limits import limits
from signoff.report.render.sections.ranking import ranking
from signoff.report.render.sections.results import results
from signoff.report.render.sections.scope import scope
from signoff.report.render.sections.sensitivity import sensitivity
from signoff.report.render.sections.summary import summary
from signoff.report.render.view import Section, Subject
from signoff.report.render.words import Words
from signoff.report.study.findings import DIGEST_SHOWN, Findings, Tables
from signoff.report.text import user


@dataclass(frozen=True)
class Media:
    """What pages refer to, and what is made beside them: the drawn charts and the table files."""

    urls: Mapping[Chart, str]
    tables: Mapping[str, SourceFile]


class Pages:
    def __init__(self, findings: Findings, tables: Tables, branding: Branding) -> None:
        self.subject = subject = Subject(findings, tables, Words(findings))
        self.summary, self._branding = summary(subject), branding
        self._opening = [scope(subject), choice(subject, self.summary.parts["figure"])]
        later = (drift, abstention, groups, classes, sensitivity, baseline, ranking, calibration)
        self._later = [section for make in later if (section := make(subject))]
        printed = (self.summary, *self._opening, *self._later)
        self.figures = {figure.name: figure for section in printed for figure in section.figures}
        self._explorer = explore(subject, self.figures)

    @property
    def charts(self) -> list[Chart]:
        return list(
            dict.fromkeys(figure.chart for figure in (*self.figures.values(), *self._explorer.figures))
        )

    def html(self, media: Media, data: tuple[dict[str, Any], list[str]]) -> str:
        """`data` is from `script_data`."""
        sections = self._numbered(self.summary, media, ("", self._explorer))
        script = Markup(asset("explorer.js"))
        return self._render(
            "screen", self.summary, sections, media, settings=data[0], packed=data[1], script=script
        )

    def printable(self, media: Media, squeeze: int, font_note: str) -> str:
        first = summary(self.subject, squeeze) if squeeze else self.summary
        return self._render("paper", first, self._numbered(first, media), media, font_note=font_note)

    def first_page(self, media: Media) -> str:
        """For a notebook."""
        return self._render("notebook", self.summary, [], media)

    def _numbered(
        self, first: Section, media: Media, *extra: tuple[str, Section]
    ) -> list[tuple[str, Section]]:
        """What page 1 had no room for goes to the results and the limits."""
        subject = self.subject
        gates = (
            gate_table(subject, gravest_per_gate(subject.findings)) if first.parts["hidden_gates"] else None
        )
        body = [
            *self._opening,
            results(subject, gates),
            *self._later,
            limits(subject, first.parts["abridged"]),
        ]
        return [
            *((str(number), section) for number, section in enumerate(filter(None, body), 1)),
            *extra,
            ("A", appendices.threshold_table(subject, media.tables)),
            ("B", appendices.methods(subject)),
            ("C", appendices.provenance(subject)),
        ]

    def _render(
        self,
        medium: Literal["screen", "paper", "notebook"],
        first: Section,
        sections: Sequence[tuple[str, Section]],
        media: Media,
        **extra: Any,
    ) -> str:
        f, template = self.subject.findings, environment().get_template("report.html.j2")
        styles = ["report.css", "print.css"] + ([] if medium == "paper" else ["screen.css"])
        marks = ["Draft: not for signature"] * f.basis.draft + ["Synthetic data"] * f.settings.data.synthetic
        return template.render(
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
            urls=media.urls,
            **extra,
        )

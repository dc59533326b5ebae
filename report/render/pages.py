"""Puts the sections in order, and renders them as the HTML report and as the PDF's pages."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from markupsafe import Markup

from signoff.inputs.dataset import SourceFile
from signoff.metrics.choice.edges import in_the_gaps
from signoff.metrics.core.policy import Policy
from signoff.report.record import thresholds
from signoff.report.record.branding import Branding
from signoff.report.render import excerpts
from signoff.report.render.charts import figures
from signoff.report.render.charts.chart import Chart
from signoff.report.render.explorer import Explorer
from signoff.report.render.first_page import first_page
from signoff.report.render.markup import asset, environment, terms, user
from signoff.report.render.messages import Messages
from signoff.report.study.findings import Findings, Tables

# Each is templates/sections/NAME.html.j2, and is printed if it applies.
_SECTIONS: dict[str, Callable[[Findings], object]] = {
    "scope": lambda f: True,
    "strata": lambda f: f.drawn,
    "choice": lambda f: True,
    "results": lambda f: f.policy,
    "drift": lambda f: f.drift,
    "abstention": lambda f: f.kind != "threshold",
    "groups": lambda f: f.groups and f.policy,
    "classes": lambda f: f.classes,
    "sensitivity": lambda f: f.prevalence or f.conclusions.costing.regret is not None,
    "baseline": lambda f: f.comparison,
    "ranking": lambda f: True,
    "calibration": lambda f: f.calibration,
    "limits": lambda f: True,
}
_APPENDICES = {"thresholds": "A", "methods": "B", "provenance": "C"}


@dataclass(frozen=True)
class Media:
    """What pages refer to, and what is made beside them: the drawn charts and the table files."""

    urls: Mapping[Chart, str]
    tables: Mapping[str, SourceFile]


@dataclass(frozen=True)
class Section:
    name: str
    number: str
    title: str
    body: Markup


class Pages:
    def __init__(self, findings: Findings, tables: Tables, branding: Branding) -> None:
        self._findings, self._tables, self._branding = findings, tables, branding
        self._messages = Messages(findings).add("gates", "assumptions", "verdict")
        self.signers = (
            () if findings.basis.draft else findings.model.signers or terms(findings.task)["signers"]
        )
        self._first = first_page(findings, self._messages, tightness=0)
        printed = figures.printed(findings, tables, None)
        self._charts = printed | figures.explored(findings, tables, printed)
        applying = [name for name, applies in _SECTIONS.items() if applies(findings)]
        after_own = len(findings.settings.report.section) + 1
        self._numbers = {name: str(number) for number, name in enumerate(applying, after_own)}

    @property
    def is_crowded(self) -> bool:
        """Whether page 1 may well have to be tightened."""
        first = self._first
        return len(first.gates) + len(first.warnings) + 2 * bool(first.attempts) > 3

    @property
    def first_page_charts(self) -> list[Chart]:
        return [self._charts[self._first.chart]] if self._first.chart else []

    @property
    def charts(self) -> list[Chart]:
        return list(dict.fromkeys(self._charts.values()))

    def prepare(self) -> None:
        """Does what needs no chart, so that it can be done while they are drawn."""
        for name in ("summary", *self._numbers, "explore", *_APPENDICES):
            environment().get_template(f"sections/{name}.html.j2")
        _ = self._explorer, self._appended

    def html(self, media: Media) -> str:
        return self._render("screen", media, self._numbers | {"explore": ""} | _APPENDICES, **self._explorer)

    def printable(self, media: Media, tightness: int, missing_fonts: list[str]) -> str:
        first = first_page(self._findings, self._messages, tightness)
        return self._render(
            "paper", media, self._numbers | _APPENDICES, first=first, missing_fonts=missing_fonts
        )

    def first_page(self, media: Media) -> str:
        """For a notebook."""
        return self._render("notebook", media, {})

    @cached_property
    def _explorer(self) -> dict[str, Any]:
        explorer = Explorer(self._findings, self._tables)
        return {
            "explorer": explorer,
            "explorer_settings": explorer.settings(self._messages.add("script")),
            "explorer_script": Markup(asset("static/explorer.js")),
        }

    @cached_property
    def _appended(self) -> dict[str, Any]:
        return {
            "excerpt": excerpts.of_thresholds(self._findings, self._tables.judged),
            "shaded": {
                stem: excerpts.shaded(self._findings, table)
                for stem, table in thresholds.by_stem(self._tables).items()
            },
            "configuration": excerpts.of_configuration(self._findings),
        }

    def _shortest(self, policy: Policy, on_judged_rows: bool = False) -> Policy:
        """A candidate as it would be deployed, where its score's sixteen digits would say nothing."""
        if self._findings.settings.data.resolution:
            return policy
        return in_the_gaps(policy, self._tables.judged if on_judged_rows else self._tables.choosing)

    def _render(
        self,
        medium: Literal["screen", "paper", "notebook"],
        media: Media,
        numbers: dict[str, str],
        **more: Any,
    ) -> str:
        module = self._messages.module
        sheets = ["report", "print"] if medium == "paper" else ["report", "print", "screen"]
        names: dict[str, Any] = (
            {
                "medium": medium,
                "first": self._first,
                "missing_fonts": [],
                "signers": self.signers,
                "logo": self._branding.logo_url,
                "styles": Markup(
                    "\n".join([*(asset(f"static/{name}.css") for name in sheets), self._branding.stylesheet])
                ),
                "charts": self._charts,
                "urls": {
                    name: media.urls[chart] for name, chart in self._charts.items() if chart in media.urls
                },
                "table_files": media.tables,
                "shortest": self._shortest,
                "ui": module("documents/parts.html.j2"),
                "own": module("documents/own.html.j2"),
            }
            | self._appended
            | more
        )
        names["tables"] = module("documents/tables.html.j2", **names)
        stated = self._findings.settings.report.section if numbers else ()
        sections = [
            Section(f"own-{number}", str(number), user(section.title), names["own"].section(section))
            for number, section in enumerate(stated, 1)
        ]
        for name, number in numbers.items():
            section = module(f"sections/{name}.html.j2", **names)
            sections.append(Section(name, number, section.title, Markup(section)))
        summary = Markup(module("sections/summary.html.j2", **names))
        return str(module("documents/report.html.j2", summary=summary, sections=sections, **names))

"""The one document: a first page and a list of sections, as HTML for the screen, the paper or a notebook."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, TypeAlias

from markupsafe import Markup

from signoff.inputs.dataset import SourceFile
from signoff.metrics.choice.edges import in_the_gaps
from signoff.metrics.core.policy import Policy
from signoff.report.record import thresholds
from signoff.report.record.branding import Branding
from signoff.report.record.thresholds import Tables
from signoff.report.render import excerpts
from signoff.report.render.charts import figures, trends
from signoff.report.render.charts.chart import Chart
from signoff.report.render.explorer import Explorer
from signoff.report.render.first_page import ROOM_FOR_TARGETS, TIGHTNESS, first_page
from signoff.report.render.markup import asset, environment, terms, user
from signoff.report.render.messages import Messages, Wording, module
from signoff.report.study.conclusions import Conclusions
from signoff.report.study.judgement import Findings, Watch
from signoff.report.study.record import Record

Medium: TypeAlias = Literal["screen", "paper", "notebook"]

# Each is templates/sections/NAME.html.j2, and is printed if it applies.
_SECTIONS: dict[str, Callable[[Findings, Conclusions], object]] = {
    "scope": lambda f, c: True,
    "strata": lambda f, c: f.drawn,
    "choice": lambda f, c: True,
    "results": lambda f, c: f.policy,
    "drift": lambda f, c: f.drift,
    "abstention": lambda f, c: f.kind != "threshold",
    "groups": lambda f, c: f.groups and f.policy,
    "classes": lambda f, c: f.classes,
    "sensitivity": lambda f, c: f.prevalence or c.costing.regret is not None,
    "baseline": lambda f, c: f.comparison,
    "ranking": lambda f, c: True,
    "calibration": lambda f, c: f.calibration,
    "limits": lambda f, c: True,
}
_APPENDICES = {"thresholds": "A", "methods": "B", "provenance": "C"}
# With several targets each has these, and the second pair is printed in full only on the screen.
_OF_EACH_TARGET = ("groups", "classes", "baseline")
_FOR_THE_SCREEN = ("sensitivity", "calibration")
_IN_FULL_UP_TO = 6  # targets, on paper. Past that, each section of a target gets one sentence


@dataclass(frozen=True)
class Media:
    """What pages refer to, and what is made beside them: the drawn charts and the table files."""

    urls: Mapping[Chart, str]
    tables: Mapping[str, SourceFile] = field(default_factory=dict)  # a lone target's, by their stems


@dataclass(frozen=True)
class Section:
    name: str
    number: str
    title: str
    body: Markup
    finding: Markup  # its first sentences, which can stand for it
    style: str = ""


class _Target:
    """One target's charts, and the names that its sections use."""

    def __init__(self, messages: Messages, tables: Tables | None, *, is_alone: bool) -> None:
        self.messages, self.tables, part = messages, tables, messages.part
        self.charts: dict[str, Chart] = {}
        self.trends: dict[str, list[list[trends.Titled]]] = {}
        self.applying: list[str] = []
        if isinstance(part, Watch):
            self.trends = trends.of_watch(part, messages.names["periods"], messages.names["words"], is_alone)
            self.applying = ["changes", *(["bounds"] if any(each.gates for each in part.periods) else [])]
            return
        self.applying = [name for name, applies in _SECTIONS.items() if applies(part, messages.names["c"])]
        if tables:
            printed = figures.printed(part, tables, None) if is_alone else figures.of_one_target(part, tables)
            self.charts = printed | (figures.explored(part, tables, printed) if is_alone else {})

    @property
    def every_chart(self) -> list[Chart]:
        titled = (chart for rows in self.trends.values() for row in rows for _, chart in row)
        return [*self.charts.values(), *titled]

    def names(self, shared: dict[str, Any], media: Media) -> dict[str, Any]:
        """Return what this target's templates can use, given what all targets share."""
        urls = {name: media.urls[chart] for name, chart in self.charts.items() if chart in media.urls}
        names = self.messages.names | shared
        names |= {"charts": self.charts, "urls": urls, "trends": self.trends, "drawn": media.urls}
        names |= {"shortest": self._shortest, "table_of_periods": self.messages.table_of_periods}
        if isinstance(self.messages.part, Findings):
            names["tables"] = module("documents/tables.html.j2", names)
        return names

    def _shortest(self, policy: Policy, on_judged_rows: bool = False) -> Policy:
        """Return a candidate as it would be deployed, where its score's sixteen digits would say nothing."""
        if self.tables is None or self.messages.part.settings.data.resolution:
            return policy
        return in_the_gaps(policy, self.tables.judged if on_judged_rows else self.tables.choosing)


class Document:
    def __init__(self, record: Record, tables: Mapping[str | None, Tables], branding: Branding) -> None:
        self.wording, self._record, self._branding = Wording(record), record, branding
        self._targets = [
            _Target(messages, tables.get(messages.part.target), is_alone=not record.targets)
            for messages in self.wording.parts
        ]
        self._alone = self._targets[0] if record.findings and not record.targets else None

    @property
    def signers(self) -> Sequence[str]:
        """Return the roles that have a box. Nobody signs a check, a draft or a part of a report."""
        record = self._record
        if record.watches or record.draft or record.part_of:
            return ()
        signers: Sequence[str] = record.model.signers or terms("binary")["signers"]
        return signers

    @property
    def tightest(self) -> int:
        """Return how often page 1 can be tightened. That of a check may run on."""
        return 0 if self._record.watches else len(TIGHTNESS if self._alone else ROOM_FOR_TARGETS) - 1

    @property
    def is_crowded(self) -> bool:
        """Say whether page 1 may well have to be tightened."""
        if not self._alone:
            return len(self._record.findings) > 20
        first = first_page(self._alone.messages, tightness=0)
        return len(first.gates) + len(first.warnings) + 2 * bool(first.attempts) > 3

    def charts(self, medium: Medium = "screen") -> list[Chart]:
        """Return the charts that have to be drawn for a medium."""
        if medium != "notebook" or (self._record.watches and not self._record.targets):
            return [chart for target in self._targets for chart in target.every_chart]
        name = first_page(self._alone.messages, tightness=0).chart if self._alone else None
        return [self._alone.charts[name]] if self._alone and name in self._alone.charts else []

    def prepare(self) -> None:
        """Do what needs no chart, so that it can be done while they are drawn."""
        if self._alone:
            for name in ("summary", *self._alone.applying, "explore", *_APPENDICES):
                environment().get_template(f"sections/{name}.html.j2")
            _ = self._explorer, self._excerpts

    def render(
        self, medium: Medium, media: Media, tightness: int = 0, missing_fonts: Sequence[str] = ()
    ) -> str:
        """Return the HTML. `tightness` says how much to leave off page 1, from 0 for nothing."""
        record, wording = self._record, self.wording
        sheets = ["report", "print", *([] if medium == "paper" else ["screen"])]
        sheets += ["service"] if record.watches else ["targets"] if record.targets else []
        styles = [*(asset(f"static/{name}.css") for name in sheets), self._branding.stylesheet]
        shared: dict[str, Any] = {
            "medium": medium,
            "missing_fonts": missing_fonts,
            "signers": self.signers,
            "logo": self._branding.logo_url,
            "ui": module("documents/parts.html.j2", {}),
            "own": module("documents/own.html.j2", {}),
            "once": lambda file: [text for text, _ in wording.once(lambda part: part.items(file))],
            "configuration": lambda: excerpts.of_configuration(record),
        }
        each = [target.names(shared, media) for target in self._targets]
        names = wording.names | shared if record.targets else each[0]
        if self._alone:
            names |= {"first": first_page(self._alone.messages, tightness), "table_files": media.tables}
            names |= ({} if medium == "notebook" else self._excerpts) | (
                self._explorer if medium == "screen" else {}
            )
        elif record.findings:
            names |= {"room": ROOM_FOR_TARGETS[tightness], "rests": wording.gravest_assumptions()}
            names |= {
                "every_assumption": wording.every_assumption(),
                "overview": module("documents/overview.html.j2", names).overview,
            }
        first = "summary" if record.findings else "status"
        page = _section(f"targets-{first}" if record.targets else first, "", names)
        sections = [] if medium == "notebook" else self._sections(names, each, medium)
        frame = {
            "first_name": first,
            "first_page": page.body,
            "sections": sections,
            "styles": Markup("\n".join(styles)),
        }
        return str(module("documents/document.html.j2", names | frame))

    def _sections(self, names: dict[str, Any], each: list[dict[str, Any]], medium: Medium) -> list[Section]:
        record, applying = self._record, self._targets[0].applying
        if record.watches and record.targets:
            return [_section("status", "", own, f"target-{own['number']}", style="of-target") for own in each]
        if record.watches:
            return [_section(name, str(number), names) for number, name in enumerate(applying, 1)]
        stated = [
            Section(
                f"own-{at}",
                "" if record.targets else str(at),
                user(own.title),
                names["own"].section(own),
                Markup(),
            )
            for at, own in enumerate(record.settings.report.section, 1)
        ]
        if record.targets:
            details = [
                self._detail(target, own, medium) for target, own in zip(self._targets, each, strict=True)
            ]
            appendices = (
                _section(name, letter, names)
                for letter, name in zip("ABC", ("limits", "methods", "provenance"), strict=True)
            )
            return [_section("targets-scope", "", names, "scope"), *details, *stated, *appendices]
        numbers = {name: str(number) for number, name in enumerate(applying, len(stated) + 1)}
        numbers |= ({"explore": ""} if medium == "screen" else {}) | _APPENDICES
        return [*stated, *(_section(name, number, names) for name, number in numbers.items())]

    def _detail(self, target: _Target, names: dict[str, Any], medium: Medium) -> Section:
        """Return all that is said of one of several targets."""
        has_room = len(self._targets) <= _IN_FULL_UP_TO
        more = []
        for name in (*_OF_EACH_TARGET, *_FOR_THE_SCREEN):
            if name in target.applying:
                section = _section(name, "", names)
                is_in_full = medium == "screen" or (has_room and name in _OF_EACH_TARGET)
                more.append(
                    (
                        section.title,
                        section.body if is_in_full else Markup("<p>{}</p>").format(section.finding),
                    )
                )
        whole = self.wording.names
        alone = [text for text, some in whole["warnings"] if [own["name"] for own in some] == [names["name"]]]
        given = names | {"more": more, "own_warnings": alone, "prices": whole["prices"]}
        return _section("target", str(names["number"]), given, f"target-{names['number']}", style="target")

    @cached_property
    def _explorer(self) -> dict[str, Any]:
        assert self._alone and self._alone.tables
        explorer = Explorer(self._record.findings[0], self._alone.tables)
        self._alone.messages.add("script")
        return {
            "script": self._alone.messages.names["script"],
            "explorer": explorer,
            "explorer_settings": explorer.settings(self._alone.messages),
            "explorer_script": Markup(asset("static/explorer.js")),
        }

    @cached_property
    def _excerpts(self) -> dict[str, Any]:
        assert self._alone and self._alone.tables
        f, tables = self._record.findings[0], self._alone.tables
        return {
            "excerpt": excerpts.of_thresholds(f, tables.judged),
            "shaded": {stem: excerpts.shaded(f, table) for stem, table in thresholds.by_stem(tables).items()},
        }


def _section(template: str, number: str, names: dict[str, Any], name: str = "", style: str = "") -> Section:
    """Render one section. Its template may set its `title` and its `finding`."""
    found = module(f"sections/{template}.html.j2", names)
    title, finding = getattr(found, "title", ""), getattr(found, "finding", "")
    return Section(name or template, number, title, Markup(found), Markup(finding), style)

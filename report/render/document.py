"""The one document: a first page and a list of sections, as HTML for the screen, the paper or a notebook.

A template is given its values as `Names`. Each `_Target` has names of its own, and the `Document` has those
of the whole, which for a lone target are the same. The methods `_sections_of_...` list what is printed.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, Literal, TypeAlias

from markupsafe import Markup

from signoff.inputs.config.schema import ANY_TARGET
from signoff.inputs.dataset import SourceFile
from signoff.metrics.choice.edges import in_the_gaps
from signoff.metrics.core.policy import Policy
from signoff.report.record import thresholds
from signoff.report.record.branding import Branding
from signoff.report.record.thresholds import Tables
from signoff.report.render import excerpts
from signoff.report.render.charts import figures, trends
from signoff.report.render.charts.chart import Chart
from signoff.report.render.explorer import Explorer, has_explorer
from signoff.report.render.first_page import MOST_OFTEN_FALSE, TIGHTNESS, first_page, rooms_for
from signoff.report.render.markup import asset, environment, terms, user
from signoff.report.render.messages import Messages, Wording, module
from signoff.report.render.view import told_apart
from signoff.report.study.conclusions import Conclusions
from signoff.report.study.judgement import Findings, Watch
from signoff.report.study.record import Record

Medium: TypeAlias = Literal["screen", "paper", "notebook"]
Names: TypeAlias = dict[str, Any]

# Each is templates/sections/NAME.html.j2, and is printed if it applies.
_SECTIONS: dict[str, Callable[[Findings, Conclusions], object]] = {
    "scope": lambda f, c: True,
    "strata": lambda f, c: f.drawn,
    "choice": lambda f, c: f.shown_policy.is_plain,
    "policy": lambda f, c: not f.shown_policy.is_plain,
    "results": lambda f, c: f.policy,
    "drift": lambda f, c: f.drift,
    "abstention": lambda f, c: f.kind != "threshold",
    "groups": lambda f, c: f.groups and f.policy,
    "classes": lambda f, c: f.classes,
    "sensitivity": lambda f, c: f.prevalence or c.costing.regret is not None,
    "baseline": lambda f, c: f.comparison,
    "ranking": lambda f, c: f.shows_scores,
    "calibration": lambda f, c: f.calibration and f.shows_scores,
    "grades": lambda f, c: f.grades and f.shows_scores,
    "limits": lambda f, c: True,
}
_ABOUT_THRESHOLDS = ("choice", "abstention", "sensitivity", "ranking", "thresholds")
_APPENDICES = ("thresholds", "methods", "provenance")
_APPENDICES_OF_SEVERAL = {"limits": "A", "methods": "B", "provenance": "C"}

# Each of several targets has these sections within its own. One that is in brief is a sentence on paper,
# and on the screen that sentence unfolds into the whole section.
_IN_FULL_IF_FEW = ("policy", "groups", "classes", "baseline")
_IN_BRIEF = ("sensitivity", "calibration", "grades")
_FEW_TARGETS = 6


@dataclass(frozen=True)
class Media:
    """What pages refer to, and what is made beside them: the drawn charts and the table files."""

    urls: Mapping[Chart, str]
    tables: Mapping[str, SourceFile] = field(default_factory=dict)  # a lone target's, by their stems


@dataclass(frozen=True)
class Section:
    """One rendered section."""

    name: str  # what links call it
    number: str
    title: str
    body: Markup
    finding: Markup = field(default_factory=Markup)  # its first sentences, which can stand for it
    style: str = ""
    label: str = ""  # for the list of links, if the title is too long for it


def _section(template: str, names: Names, number: str = "", *, name: str = "", style: str = "") -> Section:
    """Render one section. Its template may set its `title`, its `label` and its `finding`."""
    found = module(f"sections/{template}.html.j2", names)
    title, finding = getattr(found, "title", ""), getattr(found, "finding", "")
    label = getattr(found, "label", "")
    return Section(name or template, number, title, Markup(found), Markup(finding), style, label)


def _numbered(templates: Sequence[str], start: int = 1) -> dict[str, str]:
    return {template: str(number) for number, template in enumerate(templates, start)}


def _sections(numbers: Mapping[str, str], names: Names) -> list[Section]:
    return [_section(template, names, number) for template, number in numbers.items()]


class _Target:
    """What the document shows of one target: which sections apply, its charts and its explorer."""

    def __init__(self, record: Record, messages: Messages, tables: Mapping[str | None, Tables]) -> None:
        self.messages, self.part = messages, messages.part
        self._every_table, self._tables = list(tables.values()), tables.get(self.part.target)
        self.charts: dict[str, Chart] = {}
        self.omitted: tuple[str, ...] = () if self.part.settings.has_threshold else _ABOUT_THRESHOLDS
        if not self.part.settings.has_plain_policy:
            self.omitted = ("thresholds",)  # rules and segments are no row of that table
        if not (isinstance(self.part, Findings) and has_explorer(self.part, self._tables)):
            self.omitted += ("explore",)
        self.trends: dict[str, list[list[trends.Titled]]] = {}
        if isinstance(self.part, Watch):
            periods, words = messages.names["periods"], messages.names["words"]
            self.trends = trends.of_watch(self.part, periods, words, not record.targets)
            has_bounds = any(period.gates for period in self.part.periods)
            self.sections = ["changes", "bounds"] if has_bounds else ["changes"]
        else:
            conclusions = messages.names["c"]
            applying = (name for name, applies in _SECTIONS.items() if applies(self.part, conclusions))
            self.sections = [name for name in applying if name not in self.omitted]
            if self._tables:  # drawing takes time, so the more targets, the fewer charts each has
                count = len(record.targets)
                self.charts = figures.on_pages(
                    self.part, conclusions, self._tables, in_brief=count > 0, explored=count <= _FEW_TARGETS
                )

    @property
    def every_chart(self) -> list[Chart]:
        titled = (chart for rows in self.trends.values() for row in rows for _, chart in row)
        return [*self.charts.values(), *titled]

    def names(self, shared: Names, media: Media) -> Names:
        """Return what this target's templates can use, given what all targets share."""
        names = self.messages.names | shared
        names |= {
            "charts": self.charts,
            "urls": {name: media.urls[chart] for name, chart in self.charts.items() if chart in media.urls},
            "trends": self.trends,
            "drawn": media.urls,
            "shortest": self._shortest,
            "table_of_periods": self.messages.table_of_periods,
        }
        if isinstance(self.part, Findings):
            names["tables"] = module("documents/tables.html.j2", names)
            names |= self.explorer if shared["medium"] == "screen" else {}
        return names

    @cached_property
    def explorer(self) -> Names:
        """Return the names that the explorer's template adds."""
        if "explore" in self.omitted:
            return {}
        assert isinstance(self.part, Findings) and self._tables
        explorer = Explorer(self.part, self._tables, self._every_table)
        self.messages.add("script")
        return {
            "script": self.messages.names["script"],
            "explorer": explorer,
            "explorer_settings": explorer.settings(self.messages),
        }

    @cached_property
    def excerpt(self) -> Names:
        """Return the names that the appendix of thresholds adds."""
        if "thresholds" in self.omitted:
            return {}
        assert isinstance(self.part, Findings) and self._tables
        by_stem = thresholds.by_stem(self._tables)
        return {
            "excerpts": {
                medium: excerpts.of_thresholds(self.part, self._tables.judged, medium)
                for medium in ("paper", "screen")
            },
            "shaded": {stem: excerpts.shaded(self.part, table) for stem, table in by_stem.items()},
        }

    def _shortest(self, policy: Policy, on_judged_rows: bool = False) -> Policy:
        """Return a candidate as it would be deployed, where its score's sixteen digits would say nothing."""
        if self._tables is None or self.part.settings.data.resolution:
            return policy
        return in_the_gaps(policy, self._tables.judged if on_judged_rows else self._tables.choosing)


class Document:
    """A sign-off or a check, of one target or several."""

    def __init__(self, record: Record, tables: Mapping[str | None, Tables], branding: Branding) -> None:
        self.wording, self._record, self._branding = Wording(record), record, branding
        self._targets = [_Target(record, messages, tables) for messages in self.wording.parts]
        self._first = self._targets[0]  # the only one, or else the worst
        self._is_check, self._has_several = bool(record.watches), bool(record.targets)

    @property
    def signers(self) -> Sequence[str]:
        """Return the roles that have a box. Nobody signs a check, a draft or a part of a report."""
        record = self._record
        if self._is_check or record.draft or record.part_of:
            return ()
        signers: Sequence[str] = record.model.signers or terms("binary")["signers"]
        return signers

    @property
    def tightest(self) -> int:
        """Return how often page 1 can be tightened. That of a check may run on."""
        if self._is_check:
            return 0
        return len(rooms_for(len(self._targets)) if self._has_several else TIGHTNESS) - 1

    @property
    def is_crowded(self) -> bool:
        """Say whether page 1 may well have to be tightened."""
        if self._is_check or self._has_several:
            return len(self._record.findings) > 16
        first = first_page(self._first.messages, tightness=0)
        has_tries = bool(self._record.findings[0].basis.history.attempts)
        return len(first.gates) + len(first.warnings) + 2 * has_tries > 3

    def charts(self, medium: Medium = "screen") -> list[Chart]:
        """Return the charts that have to be drawn for a medium. A notebook shows only page 1."""
        if medium != "notebook":
            return [chart for target in self._targets for chart in target.every_chart]
        if self._has_several:
            return []
        if self._is_check:
            return self._first.every_chart
        shown = first_page(self._first.messages, tightness=0).chart
        return [chart for name, chart in self._first.charts.items() if name == shown]

    def prepare(self) -> None:
        """Do what needs no chart, so that it can be done while they are drawn."""
        if self._is_check:
            return
        for target in self._targets:
            _ = target.explorer
        if not self._has_several:
            _ = self._first.excerpt
            for name in ("summary", *self._first.sections, "explore", *_APPENDICES):
                environment().get_template(f"sections/{name}.html.j2")

    def render(
        self, medium: Medium, media: Media, tightness: int = 0, missing_fonts: Sequence[str] = ()
    ) -> str:
        """Return the HTML. `tightness` says how much to leave off page 1, from 0 for nothing."""
        shared = self._shared_names(medium, media, missing_fonts)
        each = [target.names(shared, media) for target in self._targets]
        whole = self.wording.names | shared if self._has_several else each[0]
        whole |= self._names_of_first_page(whole, each, tightness)
        first = "status" if self._is_check else "summary"
        explores = medium == "screen" and any("explore" not in target.omitted for target in self._targets)
        scripts = {"explorer": explores, "fit": medium == "screen" and bool(self.signers)}
        frame = {
            "first_name": first,
            "first_page": _section(f"targets-{first}" if self._has_several else first, whole).body,
            "sections": [] if medium == "notebook" else self._later_sections(whole, each),
            "styles": self._styles(medium),
            "scripts": [Markup(asset(f"static/{name}.js")) for name, is_run in scripts.items() if is_run],
        }
        return str(module("documents/document.html.j2", whole | frame))

    def _styles(self, medium: Medium) -> Markup:
        sheets = ["report", "print"] if medium == "paper" else ["report", "print", "screen"]
        if self._is_check:
            sheets.append("service")
        elif self._has_several:
            sheets.append("targets")
        built_in = (asset(f"static/{name}.css") for name in sheets)
        return Markup("\n".join([*built_in, self._branding.stylesheet]))

    def _shared_names(self, medium: Medium, media: Media, missing_fonts: Sequence[str]) -> Names:
        return {
            "medium": medium,
            "missing_fonts": missing_fonts,
            "signers": self.signers,
            "short": told_apart([name for name in self._record.targets if name != ANY_TARGET]),
            "logo": self._branding.logo_url,
            "table_files": media.tables,
            "ui": module("documents/parts.html.j2", {}),
            "own": module("documents/own.html.j2", {}),
            "once": lambda file: [text for text, _ in self.wording.once(lambda part: part.items(file))],
            "configuration": lambda: excerpts.of_configuration(self._record),
        }

    def _names_of_first_page(self, whole: Names, each: list[Names], tightness: int) -> Names:
        """Return what page 1 has room for. Later sections print what it leaves off."""
        if self._is_check and self._has_several:
            with_pages = [own["number"] for own in self._with_pages(each)]
            return {"basis": _section("basis", each[0]).body, "with_pages": with_pages}
        if self._is_check:
            return {}
        if not self._has_several:
            return {"first": first_page(self._first.messages, tightness)}
        return {
            "room": rooms_for(len(self._targets))[tightness],
            "MOST_OFTEN_FALSE": MOST_OFTEN_FALSE,
            "rests": self.wording.gravest_assumptions(),
            "overview": module("documents/overview.html.j2", whole).overview,
        }

    def _later_sections(self, whole: Names, each: list[Names]) -> list[Section]:
        if self._is_check:
            return self._sections_of_check(each)
        return self._sections_of_several(whole, each) if self._has_several else self._sections_of_one(whole)

    def _sections_of_check(self, each: list[Names]) -> list[Section]:
        """Return a lone target's sections, or else the page 1 of each target."""
        if not self._has_several:
            return _sections(_numbered(self._first.sections), each[0])
        return [
            _section("status", own, name=f"target-{own['number']}", style="of-target")
            for own in self._with_pages(each)
        ]

    def _with_pages(self, each: list[Names]) -> list[Names]:
        """Return the targets of a check that get a page. Paper has no room for many that missed no limit."""
        medium = each[0]["medium"]
        if medium != "paper" or len(each) <= _FEW_TARGETS:
            return [] if medium == "notebook" else each
        return [
            own
            for own in each
            if any(dated.period.status in ("breached", "at-risk") for dated in own["so_far"])
        ]

    def _sections_of_one(self, names: Names) -> list[Section]:
        stated = self._stated_sections(names)
        numbers = _numbered(self._first.sections, start=len(stated) + 1)
        if names["medium"] == "screen":
            numbers["explore"] = ""
        appendices = [name for name in _APPENDICES if name not in self._first.omitted]
        numbers = {name: number for name, number in numbers.items() if name not in self._first.omitted}
        numbers |= dict(zip(appendices, "ABC", strict=False))
        return [*stated, *_sections(numbers, names | self._first.excerpt)]

    def _sections_of_several(self, whole: Names, each: list[Names]) -> list[Section]:
        assumed = {"every_assumption": self.wording.every_assumption()}
        return [
            _section("targets-scope", whole | assumed, name="scope"),
            *(self._section_of_target(target, own) for target, own in zip(self._targets, each, strict=True)),
            *self._stated_sections(whole),
            *_sections(_APPENDICES_OF_SEVERAL, whole),
        ]

    def _stated_sections(self, names: Names) -> list[Section]:
        """Return the organisation's own sections. With several targets, only the targets have numbers."""
        body_of = partial(names["own"].section, has_links=names["medium"] == "screen")
        return [
            Section(f"own-{at}", "" if self._has_several else str(at), user(own.title), body_of(own))
            for at, own in enumerate(self._record.settings.report.section, 1)
        ]

    def _section_of_target(self, target: _Target, names: Names) -> Section:
        """Return all that is said of one of several targets."""
        whole, number = self.wording.names, names["number"]
        within = [name for name in (*_IN_FULL_IF_FEW, *_IN_BRIEF) if name in target.sections]
        in_full = _IN_FULL_IF_FEW if len(self._targets) <= _FEW_TARGETS else ()
        more = {
            "in_full": [_section(name, names) for name in within if name in in_full],
            "in_brief": [_section(name, names) for name in within if name not in in_full],
            "explore": _section("explore", names)
            if names["medium"] == "screen" and "explore" not in target.omitted
            else None,
            "own_warnings": [
                text for text, having in whole["warnings"] if [own["number"] for own in having] == [number]
            ],
            "prices": whole["prices"],
        }
        return _section("target", names | more, str(number), name=f"target-{number}", style="target")

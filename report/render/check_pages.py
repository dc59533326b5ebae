"""A check in service in words and charts: its HTML, its PDF's pages and its lines for the terminal."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from types import SimpleNamespace
from typing import Any, Literal

from markupsafe import Markup

from signoff.metrics.core.kinds import KINDS
from signoff.metrics.core.measures import Limit, follows_prevalence
from signoff.report.record.branding import Branding
from signoff.report.render.charts.chart import Chart
from signoff.report.render.charts.trends import Titled, Trends
from signoff.report.render.markup import asset, collected_lines, environment, plain, terms_of
from signoff.report.render.view import Table
from signoff.report.service.course import most_telling
from signoff.report.service.dated import Dated
from signoff.report.service.findings import PERIODS_COVERED, WORKLOAD, CheckFindings
from signoff.report.service.targets import JointCheckFindings, warnings_of
from signoff.report.study.findings import DIGEST_SHOWN


class CheckMessages:
    """`names` is what a check's templates can use: `k` is its findings, and `words` its sentences."""

    def __init__(self, findings: CheckFindings) -> None:
        self.findings, config = findings, findings.settings
        self.periods = [Dated.of(period, findings.issued.date()) for period in findings.periods]
        self.names: dict[str, Any] = {
            "k": findings,
            "f": _as_a_report(findings),
            "t": terms_of(config),
            "periods": self.periods,
            "workload": WORKLOAD[config.kind],
            "follows_prevalence": follows_prevalence,
            "DIGEST_SHOWN": DIGEST_SHOWN,
            "PERIODS_COVERED": PERIODS_COVERED,
        }
        for name, file in (("say", "say"), ("gates", "gates"), ("words", "check")):
            self.names[name] = self.module(f"messages/{file}.j2")
        self.words = self.names["words"]

    def module(self, path: str, **more: Any) -> Any:
        return environment().get_template(path).make_module(self.names | more)

    def worded(self) -> CheckFindings:
        """With a message for each warning."""
        warnings = (replace(each, message=plain(self.words.warning(each))) for each in self.findings.warnings)
        return self.findings.with_fields(warnings=tuple(warnings))

    def in_brief(self) -> list[tuple[str, str]]:
        return collected_lines(self.words.brief)

    def table_of_periods(self, most_gates: int, *, compact: bool) -> Table:
        table = Table(str(self.words.periods_layout(most_gates)))
        self.words.fill_periods(table, self._columns(most_gates), compact)
        return table

    def gates_left_out(self, most_gates: int) -> Markup:
        """Names those for which that table has no column."""
        return Markup(self.words.left_out(self._columns(most_gates)))

    def _columns(self, most_gates: int) -> list[Limit]:
        return most_telling(self.findings.settings.gates, self.findings.periods, most_gates)


def _as_a_report(findings: CheckFindings) -> SimpleNamespace:
    """As much of a report's findings as the shared phrases for gates, rules and costs look at."""
    config = findings.settings
    return SimpleNamespace(
        format=findings.format,
        model=findings.model,
        settings=config,
        task=config.data.task,
        kind=config.kind,
        traits=KINDS[config.kind],
        prices=config.prices,
        evidence="prespecified",
        drawn=None,
        counts=SimpleNamespace(share_in_service=None),
        basis=SimpleNamespace(test_rows=None, searched=False),
    )


class CheckPages:
    def __init__(self, findings: CheckFindings, branding: Branding) -> None:
        self._findings, self._branding, self.messages = findings, branding, CheckMessages(findings)

    @cached_property
    def _trends(self) -> dict[str, list[list[Titled]]]:
        k, words = self._findings, self.messages.words
        trends, volume = Trends(self.messages.periods, words), k.model.volume
        totals = dict.fromkeys(WORKLOAD[k.policy.kind], volume or 1000) | {"cost": volume}
        gated = {
            gate.measure for gate in k.settings.gates if not (gate.column or gate.against or gate.by_amount)
        }
        scores = words.scores_title, trends.of_scores(k.sign_off.scores)
        return {
            "gates": trends.of_gates(k),
            "work": trends.in_rows(
                [trends.of_measure(name, k, times) for name, times in totals.items() if name not in gated]
            ),
            "inputs": trends.in_rows([scores, trends.of_measure("prevalence", k)]),
        }

    @property
    def charts(self) -> list[Chart]:
        return [chart for rows in self._trends.values() for row in rows for _, chart in row]

    @cached_property
    def ui(self) -> Any:
        return self.messages.module("documents/parts.html.j2")

    def section(self, medium: Literal["screen", "paper"], urls: Mapping[Chart, str]) -> Markup:
        """What the first page holds."""
        return Markup(
            self.render(medium, urls, []).partition('<section id="status">')[2].partition("</section>")[0]
        )

    def render(
        self,
        medium: Literal["screen", "paper"],
        urls: Mapping[Chart, str],
        missing_fonts: list[str],
        *,
        branding: Branding | None = None,
        joint: JointCheckFindings | None = None,
        body: Markup | None = None,
    ) -> str:
        """For several targets, the `body` of their `joint` check takes the place of this one's."""
        sheets, branding = (
            ["report", "print", *(["screen"] if medium == "screen" else []), "service"],
            branding or self._branding,
        )
        styles = [*(asset(f"static/{name}.css") for name in sheets), branding.stylesheet]
        page = self.messages.module(
            "documents/check.html.j2",
            medium=medium,
            missing_fonts=missing_fonts,
            logo=branding.logo_url,
            styles=Markup("\n".join(styles)),
            urls=urls,
            trends=self._trends,
            table_of_periods=self.messages.table_of_periods,
            gates_left_out=self.messages.gates_left_out,
            ui=self.ui,
            whole=joint or self._findings,
            body=body,
        )
        return str(page)


class JointCheckPages:
    """One table of statuses, and then the first page of each target's check."""

    def __init__(self, findings: JointCheckFindings, branding: Branding) -> None:
        self._findings, self._branding, self._parts = findings, branding, dict[str, CheckPages]()
        for name in findings.worst_first:
            own = findings.targets[name]
            model = own.model.model_copy(update={"name": name, "version": ""})
            self._parts[name] = CheckPages(own.with_fields(model=model), Branding())

    @property
    def charts(self) -> list[Chart]:
        return [chart for part in self._parts.values() for chart in part.charts]

    def in_brief(self) -> list[tuple[str, str]]:
        return collected_lines(self._words.brief)

    @cached_property
    def _words(self) -> Any:
        parts = {name: part.messages.names for name, part in self._parts.items()}
        names = {"j": self._findings, "parts": parts, "warnings": warnings_of(self._findings)}
        return environment().get_template("targets/check.j2").make_module(names)

    def render(
        self, medium: Literal["screen", "paper"], urls: Mapping[Chart, str], missing_fonts: list[str]
    ) -> str:
        first = next(iter(self._parts.values()))
        pages = [part.section(medium, urls) for part in self._parts.values()]
        whole = self._findings
        return first.render(
            medium,
            urls,
            missing_fonts,
            branding=self._branding,
            joint=whole,
            body=self._words.body(pages, first.ui, self._branding.logo_url),
        )

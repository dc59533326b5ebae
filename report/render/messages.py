"""One result's sentences, from templates/messages. Pages, the terminal and result.json share them."""

from dataclasses import replace
from typing import Any

from markupsafe import Markup

from signoff.metrics.core.measures import follows_prevalence
from signoff.metrics.describe.sensitivity import MOST_CONTENDERS
from signoff.metrics.judging.planning import PLANNED_POWER
from signoff.report.render.markup import collected_lines, environment, plain, terms, terms_of, user
from signoff.report.render.nouns import nouns_of
from signoff.report.study.assumptions import Assumption
from signoff.report.study.cautions import Caution
from signoff.report.study.findings import DIGEST_SHOWN, Findings

ROWS_SHOWN = 20  # of a table of groups, on paper
STRATA_SHOWN = 40


class Messages:
    """`names` is what every template of this result can use."""

    def __init__(self, findings: Findings) -> None:
        self.names: dict[str, Any] = {
            "f": findings,
            "c": findings.conclusions,
            "t": terms_of(findings.settings, nouns_of(findings, terms(findings.task))),
            "weakest": lambda summary: findings.gates[summary.results[0]],
            "follows_prevalence": follows_prevalence,
            "warning": self.warning,
            "told": _told(findings),
            "explained": self._explained,
            "DIGEST_SHOWN": DIGEST_SHOWN,
            "FEW_CASES": findings.provenance.few_cases,
            "MOST_CONTENDERS": MOST_CONTENDERS,
            "PLANNED_POWER": PLANNED_POWER,
            "ROWS_SHOWN": ROWS_SHOWN,
            "STRATA_SHOWN": STRATA_SHOWN,
            "SMALL_GROUP": findings.provenance.small_group,
        }
        self.add("say")

    def add(self, *files: str) -> "Messages":
        """Makes the macros of these files available by the file's name, to those that come after."""
        for name in files:
            self.names[name] = self.module(f"messages/{name}.j2")
        return self

    def module(self, path: str, **more: Any) -> Any:
        return environment().get_template(path).make_module(self.names | more)

    def warning(self, caution: Caution) -> Markup:
        if caution.values is None:
            return user(caution.message)
        return self._by_code("warnings", caution.code, caution.values)

    def _explained(self, assumption: Assumption) -> Markup:
        return self._by_code("assumptions", assumption.reason, assumption.values)

    def _by_code(self, file: str, code: str, values: dict[str, Any]) -> Markup:
        if file not in self.names:
            self.add(file)
        return Markup(getattr(self.names[file], code.replace("-", "_"))(values))


def _told(findings: Findings) -> list[Caution]:
    """The warnings that the headline has already given in full."""
    c = findings.conclusions
    return [
        each
        for each in findings.warnings
        if c.headline == "unearned" and each.values == {"assumption": c.obstacle}
    ]


def worded(findings: Findings) -> Findings:
    """With a message for each warning."""
    if not findings.warnings:
        return findings
    messages = Messages(findings).add("assumptions")
    return findings.with_fields(
        warnings=tuple(replace(each, message=plain(messages.warning(each))) for each in findings.warnings)
    )


def in_brief(findings: Findings) -> list[tuple[str, str]]:
    """Page 1 as a few labelled lines of plain text."""
    return labelled_lines(findings, "documents/brief.j2")


def labelled_lines(findings: Findings, template: str, **more: Any) -> list[tuple[str, str]]:
    messages = Messages(findings).add("gates", "assumptions", "verdict")
    return collected_lines(lambda line: messages.module(template, line=line, **more))

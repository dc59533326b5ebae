"""The document for several targets: one table, each target's detail, and what they share said once."""

import math
import re
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import Any, Literal, NamedTuple

from markupsafe import Markup

from signoff.report.record.branding import Branding
from signoff.report.render import excerpts
from signoff.report.render.charts import figures
from signoff.report.render.charts.chart import Chart
from signoff.report.render.markdown import as_text
from signoff.report.render.markup import asset, collected_lines, environment, terms
from signoff.report.render.messages import Messages
from signoff.report.study.assumptions import Assumption, Status
from signoff.report.study.findings import DIGEST_SHOWN, Findings, Tables
from signoff.report.study.targets import JointFindings

_IN_FULL_UP_TO = 6  # targets, on paper; past that their groups and baselines get one sentence each
_GRAVEST_FIRST = [Status.VIOLATED, Status.EXCUSED, Status.ASSUMED, Status.CHECKED]


class Room(NamedTuple):
    """On page 1."""

    targets: int
    warnings: int = 4
    attempts: int = 3
    assumptions: bool = True


TIGHTNESS = (
    Room(50),
    Room(50, 2, 2, False),
    Room(24, 2, 2, False),
    Room(16, 1, 1, False),
    Room(4, 1, 1, False),
)


class TargetMessages:
    def __init__(self, findings: JointFindings) -> None:
        self.findings = findings
        self._messages = {
            name: Messages(findings.targets[name]).add("gates", "assumptions", "verdict")
            for name in findings.worst_first
        }
        self.parts: list[dict[str, Any]] = [
            own.names | {"name": name, "number": number, "gate": _leading_gate(findings.targets[name])}
            for number, (name, own) in enumerate(self._messages.items(), 1)
        ]
        outlooks = [each.choice.outlook for each in findings.targets.values() if each.gates]
        chances = [each.chance for each in outlooks if each and each.chance is not None]
        self.names: dict[str, Any] = {
            "j": findings,
            "parts": self.parts,
            "first": self.parts[0],
            "weakest_evidence": next(part for part in self.parts if part["f"].evidence == findings.evidence),
            "chance": math.prod(chances) if chances and len(chances) == len(outlooks) else None,
            "warnings": self.once(lambda part: map(part["warning"], part["f"].warnings)),
            "prices": self.once(lambda part: [part["say"].prices()]),
            "DIGEST_SHOWN": DIGEST_SHOWN,
        }
        self.names["words"] = self.module("words.j2")

    def module(self, name: str, **more: Any) -> Any:
        return environment().get_template(f"targets/{name}").make_module(self.names | more)

    def once(
        self, texts: Callable[[dict[str, Any]], Iterable[Any]]
    ) -> list[tuple[Any, list[dict[str, Any]]]]:
        """Each text, with the targets that have it."""
        found: dict[Any, list[dict[str, Any]]] = {}
        for part in self.parts:
            for text in texts(part):
                found.setdefault(text, []).append(part)
        return list(found.items())

    def in_brief(self) -> list[tuple[str, str]]:
        return collected_lines(lambda line: self.module("brief.j2", line=line))

    def markdown(self) -> str:
        return f"{self.module('summary.md.j2', lines=self.in_brief(), text=as_text)}\n"


def _leading_gate(f: Findings) -> Any:
    c = f.conclusions
    return None if c.leading_gate is None else f.gates[c.gates[c.leading_gate].results[0]]


class TargetPages:
    def __init__(self, findings: JointFindings, tables: Mapping[str, Tables], branding: Branding) -> None:
        self._findings, self._branding, self._messages = findings, branding, TargetMessages(findings)
        self.signers = () if findings.draft else findings.model.signers or terms("binary")["signers"]
        self._charts = {
            name: figures.precision_recall(findings.targets[name], own.judged)
            for name, own in tables.items()
            if findings.targets[name].ranking.roc_auc.value is not None
        }

    @property
    def charts(self) -> list[Chart]:
        return list(self._charts.values())

    def render(
        self,
        medium: Literal["screen", "paper", "notebook"],
        urls: Mapping[Chart, str],
        tightness: int = 0,
        missing_fonts: Iterable[str] = (),
    ) -> str:
        sheets = ["report", "print", *([] if medium == "paper" else ["screen"]), "targets"]
        in_full = medium == "screen" or len(self._charts) <= _IN_FULL_UP_TO
        return str(
            self._messages.module(
                "report.html.j2",
                medium=medium,
                room=TIGHTNESS[tightness],
                missing_fonts=list(missing_fonts),
                signers=self.signers,
                logo=self._branding.logo_url,
                styles=Markup(
                    "\n".join([*(asset(f"static/{name}.css") for name in sheets), self._branding.stylesheet])
                ),
                details={part["name"]: self._detail(part, urls, medium, in_full) for part in self._parts},
                **self._shared,
            )
        )

    @cached_property
    def _parts(self) -> list[dict[str, Any]]:
        for part in self._messages.parts:
            part["own"] = _module("documents/own.html.j2", part)
            part["ui"] = _module("documents/parts.html.j2", part)
            part["tables"] = _module("documents/tables.html.j2", part)
        return self._messages.parts

    def _detail(self, part: dict[str, Any], urls: Mapping[Chart, str], medium: str, in_full: bool) -> Markup:
        part = part | {"tables": _module("documents/tables.html.j2", part, medium=medium)}
        f, more = part["f"], []
        for name, applies in (("groups", f.groups and f.policy), ("baseline", f.comparison)):
            if applies:
                section = _module(f"sections/{name}.html.j2", part)
                more.append((section.title, Markup(section) if in_full else _elements(section, "p")[0]))
        own = [
            text
            for text, some in self._messages.names["warnings"]
            if [each["name"] for each in some] == [part["name"]]
        ]
        chart = self._charts.get(part["name"])
        return Markup(
            _module(
                "targets/detail.html.j2",
                part,
                more=more,
                own_warnings=own,
                prices=self._messages.names["prices"],
                url=urls.get(chart) if chart else None,
            )
        )

    def _gravest_assumptions(self) -> dict[Status, list[tuple[Assumption, list[dict[str, Any]]]]]:
        """Each under the gravest status that any target gives it, with the targets that do."""
        found: dict[Status, list[tuple[Assumption, list[dict[str, Any]]]]] = {each: [] for each in Status}
        every = [(item, part) for part in self._parts for item in part["f"].assumptions if part["f"].policy]
        for code in dict.fromkeys(item.code for item, _ in every):
            alike = [(item, part) for item, part in every if item.code == code]
            gravest = min((item for item, _ in alike), key=lambda item: _GRAVEST_FIRST.index(item.status))
            if not (self._findings.draft and code == "settings"):  # those of a draft may still change
                found[gravest.status].append(
                    (gravest, [part for item, part in alike if item.status == gravest.status])
                )
        return found

    @cached_property
    def _shared(self) -> dict[str, Any]:
        j, first, once = self._findings, self._parts[0], self._messages.once

        def of_section(name: str, tag: str, **more: Any) -> list[Markup]:
            return [
                text
                for text, _ in once(
                    lambda part: _elements(_module(f"sections/{name}.html.j2", part, **more), tag)
                )
            ]

        def worded(part: dict[str, Any]) -> Iterable[tuple[Any, ...]]:
            for item in part["f"].assumptions:
                yield item.code, item.status, part["assumptions"].name(item), part["explained"](item)

        order = [item.code for part in self._parts for item in part["f"].assumptions]
        listed = sorted(
            once(worded), key=lambda each: (order.index(each[0][0]), _GRAVEST_FIRST.index(each[0][1]))
        )
        whole = first["f"].with_fields(digest=j.digest, settings=j.settings, provenance=j.provenance)
        return {
            "ui": first["ui"],
            "rests": self._gravest_assumptions(),
            "assumptions": [
                ({"code": code, "status": status}, name, text, some)
                for (code, status, name, text), some in listed
            ],
            "limits": of_section("limits", "li", first={"abridged": False}),
            "methods": of_section("methods", "p"),
            "provenance": Markup(
                _module(
                    "sections/provenance.html.j2",
                    first,
                    f=whole,
                    configuration=excerpts.of_configuration(whole),
                    is_joint=True,
                )
            ),
        }


def _module(path: str, names: Mapping[str, Any], **more: Any) -> Any:
    return environment().get_template(path).make_module({**names, **more})


def _elements(section: object, tag: str) -> list[Markup]:
    """Users' text is escaped, so only our own tags can match."""
    return [Markup(found) for found in re.findall(f"<{tag}[ >].*?</{tag}>", str(section), re.DOTALL)]

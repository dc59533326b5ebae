"""A record's sentences, from templates/messages. Pages, the terminal and result.json share them."""

import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, TypeVar

from markupsafe import Markup

from signoff.inputs.config.schema import ANY_TARGET
from signoff.metrics.core.measures import follows_prevalence
from signoff.metrics.describe.groups import FEWEST_OF_A_CLASS, SMALL_GROUP
from signoff.metrics.describe.sensitivity import MOST_CONTENDERS
from signoff.metrics.gates.runs import rhythm_of
from signoff.metrics.gates.sample_size import PLANNED_POWER
from signoff.report.record import digests
from signoff.report.render.markdown import as_text
from signoff.report.render.markup import collected_lines, environment, plain, terms, terms_of, user
from signoff.report.render.nouns import nouns_of
from signoff.report.render.view import TableView
from signoff.report.study.assumptions import Assumption, Status
from signoff.report.study.conclusions import FEW_CASES, conclude
from signoff.report.study.course import Dated, most_telling, whole_course
from signoff.report.study.judgement import Caution, Findings, Joint, Watch
from signoff.report.study.record import Record
from signoff.report.study.service import in_groups, workload
from signoff.report.study.withholding import as_shown

T = TypeVar("T")

_CONSTANTS = {
    "ANY_TARGET": ANY_TARGET,
    "DIGEST_SHOWN": digests.SHORT,
    "FEW_CASES": FEW_CASES,
    "MOST_CONTENDERS": MOST_CONTENDERS,
    "PLANNED_POWER": PLANNED_POWER,
    "ROWS_SHOWN": 20,  # of a table of groups, on paper
    "SMALL_GROUP": SMALL_GROUP,
    "FEWEST_OF_A_CLASS": FEWEST_OF_A_CLASS,
    "STRATA_SHOWN": 24,
    "follows_prevalence": follows_prevalence,
}
_GRAVEST_FIRST = [Status.VIOLATED, Status.EXCUSED, Status.ASSUMED, Status.CHECKED]


def module(path: str, names: dict[str, Any]) -> Any:
    """Render a template, and return it with its macros and variables."""
    return environment().get_template(path).make_module(names)


class Messages:
    """The sentences about one target. `names` is what each of its templates can use."""

    def __init__(self, record: Record, part: Findings | Watch, number: int = 1) -> None:
        self.part = as_shown(part) if isinstance(part, Findings) else part
        self.names: dict[str, Any] = _CONSTANTS | {
            "r": record,
            "f": self.part,
            "name": part.target,
            "number": number,
        }
        self.names["warning"] = self.warning
        if isinstance(part, Findings):
            self._name_findings(part)
        else:
            self._name_watch(record, part)

    def _name_findings(self, recorded: Findings) -> None:
        f, c = self.names["f"], conclude(recorded)
        leading = None if c.leading_gate is None else f.gates[c.gates[c.leading_gate].results[0]]
        # The headline has already given these warnings in full.
        told = [
            each
            for each in f.warnings
            if c.headline == "unearned" and each.values == {"assumption": c.obstacle}
        ]
        self.names |= {
            "c": c,
            "t": terms_of(f.settings, nouns_of(f, terms(f.task))),
            "weakest": lambda summary: f.gates[summary.results[0]],
            "leading_result": leading,
            "told": told,
            "explained": self.explained,
        }
        self.add("say", "gates", "assumptions", "verdict")

    def _name_watch(self, record: Record, watch: Watch) -> None:
        dated = [Dated.of(period, record.issued.date()) for period in (*watch.earlier, *watch.periods)]
        own, whole = dated[len(watch.earlier) :], whole_course(watch)
        # With no result of its own, a check speaks of earlier ones only if their breach still stands.
        goes_on = watch.course.latest is not None or whole.broke is not None
        self.names |= {
            "t": terms_of(watch.settings),
            "periods": own,
            "in_groups": partial(in_groups, watch),
            "so_far": dated if goes_on else own,
            "course_so_far": whole if goes_on else watch.course,
            "rhythm": rhythm_of(watch.request.every if watch.method != "alone/1" else None),
            "workload": workload(watch.settings),
        }
        self.add("say", "gates")
        self.names["words"] = self.module("messages/check.j2")

    def add(self, *files: str) -> None:
        """Make the macros of these files available, by the file's name, to the templates that follow."""
        for name in files:
            if name not in self.names:
                self.names[name] = self.module(f"messages/{name}.j2")

    def module(self, path: str, **more: Any) -> Any:
        return module(path, self.names | more)

    def warning(self, caution: Caution) -> Markup:
        if isinstance(self.part, Watch):
            return Markup(self.names["words"].warning(caution))
        return self._by_code("warnings", caution.code, caution.values, caution.message)

    def explained(self, assumption: Assumption) -> Markup:
        return self._by_code("assumptions", assumption.reason, assumption.values, assumption.message)

    def stopped(self, assumption: Assumption) -> str:
        """Return the message of a test that this assumption stops."""
        return plain(Markup(self.names["assumptions"].stopped(assumption)))

    def _by_code(self, file: str, code: str, values: dict[str, Any] | None, stored: str) -> Markup:
        """Word a code by its macro. One that this release has no macro for keeps its stored sentence."""
        self.add(file)
        macro = getattr(self.names[file], code.replace("-", "_"), None)
        return user(stored) if values is None or macro is None else Markup(macro(values))

    def items(self, file: str) -> list[Markup]:
        """Return what a template of messages puts in its `call item()` blocks."""
        found = []

        def item(caller: Callable[[], str]) -> str:
            found.append(Markup(caller()))
            return ""

        self.module(f"messages/{file}.j2", item=item)
        return found

    def table_of_periods(self, most_gates: int, *, compact: bool) -> tuple[TableView, Markup]:
        """Return a check's table of periods, and a note that names the gates that it has no column for."""
        assert isinstance(self.part, Watch)
        words = self.names["words"]
        columns = most_telling(self.part.settings.gates, self.part.periods, most_gates)
        table = TableView(str(words.periods_layout(most_gates, compact)))
        words.fill_periods(table, columns, compact)
        return table, Markup(words.left_out(columns))


class Wording:
    """The sentences about a whole record. `parts` has those of each target, the worst first."""

    def __init__(self, record: Record) -> None:
        self.record = record
        self.parts = [Messages(record, part, number) for number, part in enumerate(record.ranked, 1)]

    def once(self, texts: Callable[[Messages], Iterable[T]]) -> list[tuple[T, list[dict[str, Any]]]]:
        """Return each different text once, with the names of the targets that have it."""
        found: dict[T, list[dict[str, Any]]] = {}
        for part in self.parts:
            for text in texts(part):
                found.setdefault(text, []).append(part.names)
        return list(found.items())

    @cached_property
    def names(self) -> dict[str, Any]:
        """Return what a template about the whole can use. Those of a lone target are its own."""
        record, parts = self.record, [part.names for part in self.parts]
        if not record.targets:
            return parts[0]
        names = _CONSTANTS | {"r": record, "parts": parts, "first": parts[0]}
        names["warnings"] = self.once(lambda part: map(part.warning, part.part.warnings))
        if record.findings:
            outlooks = [f.choice.outlook for f in record.findings if f.gates or not f.policy]
            chances = [each.chance for each in outlooks if each and each.chance is not None]
            names |= {
                "weakest_evidence": next(part for part in parts if part["f"].evidence == record.evidence),
                "chance": math.prod(chances) if chances and len(chances) == len(outlooks) else None,
                "prices": self.once(lambda part: [part.names["say"].prices()]),
            }
        names["together"] = _together(record, record.joint) if record.joint else None
        names["joint"] = module(f"messages/targets-{record.document}.j2", names)
        return names

    def in_brief(self) -> list[tuple[str, str]]:
        """Return page 1 as a few labelled lines of plain text."""
        return collected_lines(self._voice.brief)

    def markdown(self) -> str:
        """Return page 1 in short, as Markdown."""
        more = {"voice": self._voice, "lines": self.in_brief(), "text": as_text}
        return f"{module('documents/summary.md.j2', self.names | more)}\n"

    @property
    def _voice(self) -> Any:
        """Return the macros that sum this record up: its `headline`, its `outcome` and its `brief`."""
        return self.names["joint" if self.record.targets else "verdict" if self.record.findings else "words"]

    def gravest_assumptions(self) -> dict[Status, list[tuple[Assumption, list[dict[str, Any]]]]]:
        """Return each assumption under the gravest status that any target gives it, with those targets."""
        found: dict[Status, list[tuple[Assumption, list[dict[str, Any]]]]] = {each: [] for each in Status}
        every = [
            (item, own.names) for own in self.parts if own.part.policy for item in own.names["f"].assumptions
        ]
        for code in dict.fromkeys(item.code for item, _ in every):
            alike = [(item, part) for item, part in every if item.code == code]
            gravest = min((item for item, _ in alike), key=lambda item: _GRAVEST_FIRST.index(item.status))
            if not (self.record.draft and code == "settings"):  # those of a draft may still change
                having = [part for item, part in alike if item.status == gravest.status]
                found[gravest.status].append((gravest, having))
        return found

    def every_assumption(self) -> list[tuple[tuple[str, Status, Markup, Markup], list[dict[str, Any]]]]:
        """Return each assumption's code, status, name and sentence, with the targets that have it."""

        def worded(part: Messages) -> Iterable[tuple[str, Status, Markup, Markup]]:
            for item in part.names["f"].assumptions:
                yield item.code, item.status, part.names["assumptions"].name(item), part.explained(item)

        listed = self.once(worded)
        order = [code for (code, *_), _ in listed]
        return sorted(listed, key=lambda each: (order.index(each[0][0]), _GRAVEST_FIRST.index(each[0][1])))


def _together(record: Record, joint: Joint) -> Any:
    """Return the macros about several targets as one."""
    names = _CONSTANTS | {"r": record, "f": joint, "t": terms_of(joint.settings)}
    for file in ("say", "gates"):
        names[file] = module(f"messages/{file}.j2", names)
    return module("messages/joint.j2", names)


def worded(record: Record) -> Record:
    """Return a record with a sentence for each of its warnings and assumptions."""

    def with_warnings(part: T, messages: Messages) -> T:
        cautions = tuple(
            replace(each, message=plain(messages.warning(each))) for each in messages.part.warnings
        )
        return replace(part, warnings=cautions)  # type: ignore[type-var]

    findings = []
    for f in record.findings:
        messages = Messages(record, f)
        listed = tuple(replace(each, message=plain(messages.explained(each))) for each in f.assumptions)
        findings.append(with_warnings(replace(f, assumptions=listed), messages))
    watches = tuple(with_warnings(watch, Messages(record, watch)) for watch in record.watches)
    return replace(record, findings=tuple(findings), watches=watches)

"""The questions of `signoff init`. An option answers one; failing that, the person at the terminal."""

import re
from collections.abc import Callable, Collection
from decimal import Decimal, InvalidOperation
from pathlib import Path
from typing import Any, TypeAlias

from rich.console import Console
from rich.text import Text

from signoff.errors import ConfigError, SignoffError
from signoff.inputs.columns.labels import is_standard, spelled
from signoff.inputs.columns.roles import folded
from signoff.inputs.columns.texts import NO_VALUE
from signoff.inputs.columns.weights import names_weight
from signoff.inputs.formats.files import find_files
from signoff.inputs.messages import listed, printable, shown
from signoff.inputs.preview import ColumnPreview
from signoff.metrics.core.kinds import KINDS

Parse: TypeAlias = Callable[[str], Any]  # raises ValueError, with what would be right
_ANSWER_COLUMNS = ("prediction", "correct", "probabilities")
_NONE = ("none", "false")
_WEIGHT = "Which column is a sampling weight, one over the row's chance of being drawn?"
_PREVALENCE = "What share of cases is positive in service, such as 0.3%?"


class Interview:
    def __init__(
        self, options: dict[str, Any], columns: list[ColumnPreview], console: Console | None
    ) -> None:
        self.answers, self.console = dict(options), console
        self.columns = {column.name: column for column in columns}
        self.faults: list[str] = []

    def conduct(self, default_name: str) -> dict[str, Any]:
        given = [key for key in _ANSWER_COLUMNS if key in self.answers]
        if given or "positive" in self.answers:
            self.answers.setdefault("task", "selective" if given else "binary")
        question = "Does the model flag cases (binary), or answer and abstain (selective)?"
        task = self._ask("task", question, _one_of(("binary", "selective")), "binary")
        if task == "selective":
            self._selective(given)
        else:
            self._binary()
        question = 'What must be shown, such as "recall>=0.8"? Separate gates by commas, or say none.'
        if task == "selective":
            question = question.replace("recall>=0.8", "risk<=0.05")
        self._ask("gate", question, lambda text: _gates(text, task))
        if not {"split", "test_share"} & self.answers.keys():
            self._ask("test", "Which other file holds the test rows, if any?", _existing, "")
        splits = any("test" in map(str.lower, column.values) for column in self.columns.values())
        if "split" in self.answers or (splits and not {"test", "test_share"} & self.answers.keys()):
            self._ask("split", "Which column says validation or test, if any?", self._column, "")
        if "test_share" in self.answers:
            self._ask("test_share", "What share of the rows is for the test?", _share)
        spare = [
            column for name, column in self.columns.items() if name not in map(str, self.answers.values())
        ]
        if "id" in self.answers or any(not column.complete for column in spare):
            question = "Which column, if any, is unique to each row? It shows when rows are used twice."
            self._ask("id", question, self._column, "")
        question = "Which column, if any, repeats on rows that belong together (several from one patient)?"
        self._ask("cluster", question, self._column, "")
        self._drawing(task)
        if "groups" in self.answers:
            self._ask(
                "groups", "Which are the group columns?", lambda text: [*map(self._column, text.split(","))]
            )
        self._ask("name", "What is the model called?", _short, default_name)
        self._ask("model_version", "Which version is it?", _short, "1")
        if self.faults:
            raise ConfigError("\n".join(["Run it on a terminal, or give these options:", *self.faults]))
        return self.answers

    def _drawing(self, task: str) -> None:
        """Asked on a terminal. Without one, only a column that sounds like a weight needs an answer."""
        used = set(map(str, self.answers.values()))
        suspects = [name for name in self.columns if names_weight(name) and name not in used]
        if "weight" in self.answers or (suspects and "prevalence" not in self.answers):
            hint = f" {shown(suspects[0])} sounds like one." if suspects else ""
            question = f"{_WEIGHT}{hint} Or say none."
            self._ask("weight", question, lambda text: text.lower() not in _NONE and self._column(text))
        elif self.console and "prevalence" not in self.answers:
            ways = ("random", "class", "weight") if task == "binary" else ("random", "weight")
            by_class = "by class, as all positives and some negatives (class), " if task == "binary" else ""
            question = f"Were the rows drawn all alike (random), {by_class}or with weights (weight)?"
            how = self._ask("drawn", question, _one_of(ways), "random")
            if how == "weight":
                self._ask("weight", _WEIGHT, self._column)
            elif how == "class":
                self._ask("prevalence", _PREVALENCE, _share)
        if suspects and self.answers.get("weight") is False and self.console and task == "binary":
            self._ask("prevalence", f"{_PREVALENCE} Answer only if the rows were drawn by class.", _share, "")
        elif isinstance(self.answers.get("prevalence"), str):
            self._ask("prevalence", _PREVALENCE, _share)
            self.answers |= {"weight": False} if suspects and "weight" not in self.answers else {}

    def _binary(self) -> None:
        self._scores("flagged")
        label = self._label()
        values = sorted(label.values) if label and label.complete else []
        classes = [value for value in values if value not in NO_VALUE]
        standard = bool(classes) and is_standard(classes)
        if self.console or not standard:
            question = f"Which class should be flagged{f' ({listed(values, 10)})' if values else ''}?"
            known = _one_of(values, lambda text: spelled([text])[0]) if len(classes) > 1 else str
            needless = "" if label else " Not needed for 0/1, -1/1 and true/false."
            positive = self._ask("positive", question + needless, known)
            if len(others := [value for value in classes if value != positive]) > 1 and positive:
                self._negatives(others)
        self._ask("false_positive", "What does a false alarm cost?", _cost)
        self._ask("false_negative", "What does a miss cost, in the same unit?", _cost)
        self._ask("abstain", "What does a review cost, if doubtful cases can go to one?", _cost, "")

    def _negatives(self, others: list[str]) -> None:
        if "negative" in self.answers:
            return
        question = f"Are all of {listed(others, 50)} negative?"
        if not self.console:
            self.faults.append(f"  --negative: {question} Give the option once for each.")
        elif self._ask("all_negative", question, _one_of(("yes", "no"))) == "yes":
            self.answers["negative"] = others
        else:
            raise ConfigError("A binary task has one positive class. Merge or remove the others in the file.")

    def _selective(self, given: list[str]) -> None:
        how = given[0] if given else None
        if not how and self.console:
            question = "Does the file hold the prediction, whether it was correct, or class probabilities?"
            how = self._ask("how", question, _one_of(_ANSWER_COLUMNS))
        elif not how:
            self.faults.append("  --prediction, --correct or --probabilities: What did the model answer?")
        label = None if how == "correct" else self._label()
        if how == "probabilities":
            self._probabilities(label)
        else:
            if how:
                meaning = "the model's answer" if how == "prediction" else "whether the answer was right"
                self._ask(how, f"Which column holds {meaning}?", self._unused_column(how))
            self._scores("answered")
        self._ask("error", "What does a wrong answer cost?", _cost)
        self._ask("abstain", "What does declining to answer cost, in the same unit?", _cost)

    def _probabilities(self, label: ColumnPreview | None) -> None:
        pairs = [pair.partition("=")[::2] for pair in self.answers.get("probabilities", ())]
        if len(pairs) == 1 and "*" in pairs[0][0]:
            pattern = re.escape(pairs[0][0]).replace(r"\*", "(.+)")
            pairs = [
                (match[1], name) for name in self.columns if (match := re.fullmatch(pattern, name))
            ] or pairs
        self.answers |= {f"probabilities {name}": column for name, column in pairs}
        classes = [name for name, _ in pairs] or sorted(label.values if label else ())
        self.answers["probabilities"] = {
            name: self._ask(
                f"probabilities {name}", f"Which column holds the probability of {shown(name)}?", self._column
            )
            for name in classes
        }

    def _scores(self, action: str) -> None:
        self._ask("score", "Which column holds the model's score?", self._unused_column("score"))
        question = f"Are higher or lower scores {action}?"
        if self._ask("direction", question, _one_of(("higher", "lower"))) == "higher":
            question = "Is it just a score, or a probability (which adds calibration)?"
            self._ask("scale", question, _one_of(("score", "probability")), "score")

    def _label(self) -> ColumnPreview | None:
        question = "Which column holds the truth (not the model's prediction)?"
        return self.columns.get(self._ask("label", question, self._unused_column("label")))

    def _column(self, text: str) -> str:
        return str(_one_of(self.columns, folded)(text))

    def _unused_column(self, key: str) -> Parse:
        def parse(text: str) -> str:
            column = self._column(text)
            for other in {"score", "label", "prediction", "correct"} - {key}:
                if self.answers.get(other) == column:
                    raise ValueError(f"{shown(column)} is the {other} column already.")
            return column

        return parse

    def _ask(self, key: str, question: str, parse: Parse, default: str | None = None) -> Any:
        """A default of "" makes the answer optional. None is returned for want of an answer."""
        given = self.answers.pop(key, None)
        text = ",".join(given) if isinstance(given, list) else None if given is None else str(given)
        while True:
            if text is None:
                text = self._prompt(question, default) or default
            if text == "" == default:
                return None
            try:
                if text:
                    self.answers[key] = parse(text)
                    return self.answers[key]
                fault = "This needs an answer." if self.console else question
            except (ValueError, SignoffError) as error:
                fault = str(error)
            if not self.console:
                self.faults.append(f"  --{printable(key.replace('_', '-'))}: {fault}")
                return None
            self.console.print(Text(fault, "red"))
            text = None

    def _prompt(self, question: str, default: str | None) -> str:
        if not self.console:
            return ""
        hint = "" if default is None else f" [{printable(default) or 'none'}]"
        try:
            return self.console.input(Text.assemble((question, "bold"), (hint, "dim"), " ")).strip()
        except EOFError:
            raise ConfigError("The questions were cut short, and nothing was written.") from None


def _one_of(choices: Collection[str], key: Callable[[str], str] = str.lower) -> Parse:
    def parse(text: str) -> str:
        matches = [text] if text in choices else [choice for choice in choices if key(choice) == key(text)]
        if len(matches) != 1:
            raise ValueError(f"{shown(text)} is not one of {listed(choices, 20)}.")
        return matches[0]

    return parse


def _cost(text: str) -> Decimal:
    try:
        if 0 <= (cost := Decimal(text)) <= 10**15:
            return cost
    except InvalidOperation:
        pass
    raise ValueError(f"{shown(text)} is not a cost. Give a number from 0, such as 2.5.")


def _share(text: str) -> Decimal:
    match = re.fullmatch(r"\s*([0-9]*\.?[0-9]+)\s*(%?)\s*", text)
    if not match or not 0 < (share := Decimal(match[1]) / (100 if match[2] else 1)) < 1:
        raise ValueError(f"{shown(text)} is not a share between 0 and 1. Write 0.003, or 0.3%.")
    return share


def _gates(text: str, task: str) -> list[dict[str, Any]]:
    gates: list[dict[str, Any]] = []
    for part in [] if text.lower() == "none" else text.split(","):
        match = re.fullmatch(r"\s*(\w+)\s*(>=|<=|≥|≤)\s*([0-9]*\.?[0-9]+)\s*(%?)\s*", part)
        if not match:
            raise ValueError(f'{shown(part)} is not a gate. Write it like "recall>=0.8" or "risk<=5%".')
        measure = _one_of(KINDS["selective" if task == "selective" else "threshold"].measures)(match[1])
        limit = Decimal(match[3]) / (100 if match[4] else 1)
        if measure != "cost" and limit > 1:
            raise ValueError(f"{limit} is not between 0 and 1. Write 0.8, or 80%.")
        gates.append({"measure": measure, "min" if match[2] in (">=", "≥") else "max": limit})
    return gates


def _existing(text: str) -> str:
    find_files(text, Path())
    return text


def _short(text: str) -> str:
    if len(text) > 120:
        raise ValueError("That is longer than 120 characters.")
    return text

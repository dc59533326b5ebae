"""The questions of `signoff init`: only what neither the options nor the file can tell."""

import re
from decimal import Decimal
from typing import Any

from rich.console import Console

from signoff.errors import ConfigError
from signoff.inputs.columns.labels import is_standard, spelled
from signoff.inputs.columns.roles import folded
from signoff.inputs.columns.splits import JUDGED, WORDS
from signoff.inputs.columns.texts import NO_VALUE
from signoff.inputs.columns.weights import names_weight
from signoff.inputs.messages import listed, shown
from signoff.inputs.preview import ColumnPreview, Preview
from signoff.inputs.rows.unused import LIKE_TRUTH
from signoff.report.cli.init import parsing
from signoff.report.cli.init.actions import actions_in
from signoff.report.cli.init.asking import Asker
from signoff.report.cli.init.pairs import classes_among, targets_among
from signoff.report.cli.init.parsing import ANSWER_COLUMNS, NONE, Parse, one_of

_WEIGHT = "Which column is a sampling weight, one over the row's chance of being drawn?"
_PREVALENCE = "What share of cases is positive in service, such as 0.3%?"
_LIKE_ANSWERS = r"(.*[ _.])?(correct|pred|predicted|prediction|answer)([ _.].*)?"
_LIKE_SCORES = r"(.*[ _.])?(score|conf|confidence|prob|probability)([ _.].*)?"
_ENOUGH_TO_HOLD_OUT = 200  # rows


class Interview(Asker):
    def __init__(self, options: dict[str, Any], found: Preview, console: Console | None) -> None:
        super().__init__(options, console)
        self.columns, self.rows = {column.name: column for column in found.columns}, found.rows

    def conduct(self, default_name: str) -> dict[str, Any]:
        stated = self.answers.keys() & {"score", "label", "positive", *ANSWER_COLUMNS}
        if (
            not stated
            and self.answers.get("task", "binary") == "binary"
            and (targets := targets_among(self.columns.values()))
        ):
            self.answers |= {"task": "binary", "target": targets}
        self._recognise_classes()
        task = self._task()
        if task != "binary":
            self._with_answers(task)
        else:
            self._binary()
        example = {"selective": "risk<=0.05", "multiclass": "accuracy>=0.9"}.get(task, "recall>=0.8")
        question = f'What must be shown, such as "{example}"? Separate gates by commas, or say none.'
        self.ask("gate", question, lambda text: parsing.gates(text, task), self.offered("none"))
        if "amount" in self.answers or any("by_amount" in gate for gate in self.answers.get("gate") or ()):
            self.ask("amount", "Which column holds each case's amount?", self._column)
        for key, parse in parsing.UNASKED.items():
            self.check(key, parse)
        self.check("baseline", self._column)
        self.check("count", self._column)
        self.check("groups", lambda text: [*map(self._column, text.split(","))])
        self._test_rows()
        if "id" in self.answers or any(not column.complete for column in self._spare()):
            question = "Which column, if any, is unique to each row? It shows when rows are used twice."
            self.ask("id", question, self._column, "")
        if "cluster" in self.answers or self._spare():
            question = (
                "Which column, if any, repeats on rows that belong together (several from one patient)?"
            )
            # Only the option waives the check, since an empty answer may be given in passing.
            if self.answers.get("cluster") == "none":
                self.answers["cluster"] = False
            else:
                self.ask("cluster", question, self._column, "")
        self._drawing(task)
        self._later_versions()
        self.answers = {"name": default_name, "model_version": "1"} | self.answers
        self.check("name", parsing.short)
        self.check("model_version", parsing.short)
        if self.faults:
            raise ConfigError("\n".join(["Run it on a terminal, or give these options:", *self.faults]))
        return self.answers

    def _column_or_none(self, text: str) -> str | bool:
        is_refusal = text.lower() in NONE and text not in self.columns
        return False if is_refusal else self._column(text)

    def _spare(self) -> list[ColumnPreview]:
        used = set(map(str, self.answers.values()))
        if isinstance(by_class := self.answers.get("probabilities"), dict):  # until it is parsed, a list
            used |= set(by_class.values())
        used |= {column for target in self.answers.get("target", ()) for column in target.values()}
        return [column for name, column in self.columns.items() if name not in used]

    def _others_like(self, pattern: str) -> bool:
        return any(re.fullmatch(pattern, folded(name)) for name in self.columns)

    def _recognise_classes(self) -> None:
        """Fill in the columns of a file of several classes, unless the options say what it holds."""
        is_stated = self.answers.keys() & {"target", "score", "positive", *ANSWER_COLUMNS}
        if is_stated or self.answers.get("task") == "binary":
            return
        if found := classes_among(self.columns.values(), self.answers.get("label")):
            # A column of scores beside the predictions may be there to abstain by.
            may_abstain = "prediction" in found and self._others_like(_LIKE_SCORES)
            if "task" in self.answers or not (may_abstain and self.console):
                self.answers |= found

    def _task(self) -> str:
        """Settle the task. Two classes, with no column of the model's answers, leave nothing to ask."""
        wanted = folded(self.answers.get("label", "label"))
        label = next((column for name, column in self.columns.items() if folded(name) == wanted), None)
        two_classes = label is not None and len(self._classes(label)) in (1, 2)
        if task := parsing.implied_task(self.answers) or (
            "binary" if two_classes and not self._others_like(_LIKE_ANSWERS) else None
        ):
            self.answers["task"] = task
        question = (
            "Does the model flag cases (binary), name a class (multiclass), or abstain too (selective)?"
        )
        return str(self.ask("task", question, one_of(("binary", "multiclass", "selective")), "binary"))

    def _test_rows(self) -> None:
        self.check("test", parsing.existing)
        self.check("test_share", parsing.share)
        self.check("split", self._column)
        chooses_nothing = self.answers.get("score") is False or "threshold" in self.answers
        if chooses_nothing or {"test", "test_share", "split"} & self.answers.keys():
            return
        judged = {word for meaning in JUDGED for word in WORDS[meaning]}
        if named := [column.name for column in self._spare() if judged & {*map(str.lower, column.values)}]:
            question = "Which column says validation or test, if any?"
            if self.ask(
                "split",
                question,
                self._column_or_none,
                self.offered(named[0]) or "",
            ):
                return
            self.answers.pop("split", None)
        if self.console:
            question = "Hold out test rows, to judge the policy once? Give a share, another file, or none."
            enough = self.rows >= _ENOUGH_TO_HOLD_OUT and "count" not in self.answers
            self.answers |= self.ask("held_out", question, parsing.held_out, "50%" if enough else "none")

    def _later_versions(self) -> None:
        if self.console and self.answers.get("gate") and "benchmark" not in self.answers:
            question = "Will these test rows also judge later versions of the model?"
            if self.ask("later_versions", question, one_of(("yes", "no")), "no") == "yes":
                self.answers["benchmark"] = True

    def _drawing(self, task: str) -> None:
        """Ask how the rows were drawn.

        Without a terminal, only a column that sounds like a weight needs an answer.
        """
        spare = self._spare()
        label = self.columns.get(self.answers.get("label", ""))
        if self.console and task == "binary" and label and len(self._classes(label)) == 1:
            question = "All rows are of one class. Were they picked by their label alone, not by their score?"
            if self.ask("by_label", question, one_of(("yes", "no"))) == "yes":
                self.answers["drawn_by"] = "label"
        suspects = [column.name for column in spare if names_weight(column.name)]
        ways = [
            "random",
            *["class"] * (task == "binary" and "target" not in self.answers),
            *["weight"] * any(each.numeric for each in spare),
        ]
        if "weight" in self.answers or (suspects and "prevalence" not in self.answers):
            hint = f" {shown(suspects[0])} sounds like one." if suspects else ""
            question = f"{_WEIGHT}{hint} Or say none."
            self.ask("weight", question, self._column_or_none)
        elif self.console and "prevalence" not in self.answers and len(ways) > 1:
            meanings = {
                "random": "all alike (random)",
                "class": "by class, as all positives and some negatives (class)",
                "weight": "with weights (weight)",
            }
            question = f"Were the rows drawn {', or '.join(meanings[way] for way in ways)}?"
            how = self.ask("drawn", question, one_of(ways), "random")
            if how == "weight":
                self.ask("weight", _WEIGHT, self._column)
            elif how == "class":
                self.ask("prevalence", _PREVALENCE, parsing.prevalence)
        if suspects and self.answers.get("weight") is False and self.console and task == "binary":
            question = f"{_PREVALENCE} Answer only if the rows were drawn by class."
            self.ask("prevalence", question, parsing.prevalence, "")
        elif isinstance(self.answers.get("prevalence"), str):
            self.ask("prevalence", _PREVALENCE, parsing.prevalence)
            self.answers |= {"weight": False} if suspects and "weight" not in self.answers else {}

    def _binary(self) -> None:
        if "target" in self.answers:
            self._direction("flagged")
        else:
            decisions = self._decisions()
            if decisions is None or self._has_scores or decisions.empty:
                self._scores("flagged")
            else:
                self.answers["score"] = False
            self._positive(self._label(), "Which class should be flagged")
            if decisions and "review" in actions_in(decisions):
                self.ask("abstain", "What does a review cost, where an error costs 1?", parsing.cost)
        self.check("prediction", self._unused_column("prediction"))
        if self.console and not {"false_positive", "false_negative"} & self.answers.keys():
            self.answers["false_positive"] = Decimal(1)
            self.ask("false_negative", "If a false alarm costs 1, what does a miss cost?", parsing.cost, "1")
        else:
            self.ask("false_positive", "What does a false alarm cost?", parsing.cost)
            self.ask("false_negative", "What does a miss cost, in the same unit?", parsing.cost)
        self.check("abstain", parsing.cost)

    def _classes(self, label: ColumnPreview) -> list[str]:
        """List the label's classes, in one spelling each."""
        left_out = spelled([*self.answers.get("ignore", ()), *self.answers.get("missing_values", ())])
        classes = {
            value.lower(): value for value in sorted(label.values, reverse=True) if value not in NO_VALUE
        }
        return sorted(value for word, value in classes.items() if word not in map(str.lower, left_out))

    def _positive(self, label: ColumnPreview | None, question: str) -> None:
        classes = self._classes(label) if label and label.complete else []
        if "positive" not in self.answers and classes and is_standard(classes):
            return
        values = sorted(label.values) if label and classes else []
        known = one_of(values, lambda text: spelled([text])[0].lower()) if len(classes) > 1 else str

        def parse(text: str) -> str | list[str]:
            whole = text in values or "," not in text or not values
            return known(text) if whole else [known(part) for part in text.split(",")]

        question += f" ({listed(values, 10)})?" if values else "?"
        needless = "" if label else " Not needed for 0/1, -1/1 and true/false."
        positive = self.ask("positive", question + needless, parse) or []
        taken = {value.lower() for value in ([positive] if isinstance(positive, str) else positive)}
        if len(others := [value for value in classes if value.lower() not in taken]) > 1 and positive:
            self._negatives(others)

    def _negatives(self, others: list[str]) -> None:
        if "negative" in self.answers:
            return
        question = f"Are all of {listed(others, 50)} true classes, and negative?"
        otherwise = "Give --ignore for a value that marks no case, and --missing-values for an unknown class."
        if not self.console:
            self.faults.append(f"  --negative: {question} If so, give the option once for each. {otherwise}")
        elif self.ask("all_negative", question, one_of(("yes", "no"))) == "yes":
            self.answers["negative"] = others
        else:
            raise ConfigError(f"Run it again with --positive or --negative for each class. {otherwise}")

    def _with_answers(self, task: str) -> None:
        abstains = task == "selective" or "abstain" in self.answers
        how = next((key for key in ANSWER_COLUMNS if key in self.answers), None)
        if not how and self.console:
            question = "Does the file hold the prediction, whether it was correct, or class probabilities?"
            how = self.ask("how", question, one_of(ANSWER_COLUMNS))
        elif not how:
            self.faults.append("  --prediction, --correct or --probabilities: What did the model answer?")
        label = None if how == "correct" else self._label()
        if how == "probabilities":
            self._probabilities(label)
        else:
            if how:
                meaning = "the model's answer" if how == "prediction" else "whether the answer was right"
                column = self._named_column(how, f"Which column holds {meaning}?")
                if how == "correct" and column and {*map(str.lower, self._classes(column))} - {"yes", "no"}:
                    self._positive(column, "Which value means that the answer was right")
            if abstains:
                self._scores("answered")
        if abstains:
            self.ask("error", "What does a wrong answer cost?", parsing.cost, self.offered("1"))
            self.ask("abstain", "What does declining to answer cost, in the same unit?", parsing.cost)
        else:
            self.check("error", parsing.cost)

    def _probabilities(self, label: ColumnPreview | None) -> None:
        pairs = parsing.class_columns(self.answers.get("probabilities", ()), lambda: self.columns)
        self.answers |= {f"probabilities {name}": column for name, column in pairs.items()}
        self.answers["probabilities"] = {
            name: self.ask(
                f"probabilities {name}", f"Which column holds the probability of {shown(name)}?", self._column
            )
            for name in list(pairs) or (self._classes(label) if label else ())
        }

    @property
    def _has_scores(self) -> bool:
        """Say whether a score is named, or some column could be one."""
        have_fractions = (
            column.numeric and any("." in value for value in column.values)
            for column in self.columns.values()
        )
        return "score" in self.answers or "score" in map(folded, self.columns) or any(have_fractions)

    def _decisions(self) -> ColumnPreview | None:
        """Take the column of actions, if the file has one that is evidently part of the policy.

        One that is full, beside a score, is more often a log of what an earlier policy did.
        """
        found = [
            column
            for column in self.columns.values()
            if actions_in(column)
            and column.name not in self.answers.values()
            and folded(column.name) != "label"
            and (column.empty or not self._has_scores)
        ]
        if len(found) != 1:
            return None
        self.answers["action"] = found[0].name
        spelt = {name: words for name, words in actions_in(found[0]).items() if words != [name]}
        self.answers |= {"actions": spelt} if spelt else {}
        return found[0]

    def _scores(self, action: str) -> None:
        self._named_column("score", "Which column holds the model's score?")
        self._direction(action)

    def _direction(self, action: str) -> None:
        if self.answers.get("scale") == "probability":
            self.answers.setdefault("direction", "higher")
        self.ask("direction", f"Are higher or lower scores {action}?", one_of(("higher", "lower")), "higher")

    def _label(self) -> ColumnPreview | None:
        """Settle the column of the truth.

        Beside a column such as gold, one called label may be the model's.
        """
        question = "Which column holds the truth (not the model's prediction)?"
        return self._named_column("label", question, in_doubt=self._others_like(LIKE_TRUTH))

    def _named_column(self, key: str, question: str, *, in_doubt: bool = False) -> ColumnPreview | None:
        """Ask for a column, unless one is called by its role."""
        if (
            not in_doubt
            and key in map(folded, self.columns)
            and key not in map(folded, map(str, self.answers.values()))
        ):
            self.answers.setdefault(key, key)
        return self.columns.get(self.ask(key, question, self._unused_column(key)))

    def _column(self, text: str) -> str:
        return str(one_of(self.columns, folded)(text))

    def _unused_column(self, key: str) -> Parse:
        def parse(text: str) -> str:
            column = self._column(text)
            for other in {"score", "label", "prediction", "correct"} - {key}:
                if self.answers.get(other) == column:
                    raise ValueError(f"{shown(column)} is the {other} column already.")
            return column

        return parse

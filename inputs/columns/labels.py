"""What the labels mean, decided once from the values of both splits together."""

from collections.abc import Iterable
from dataclasses import dataclass

import polars as pl

from signoff.errors import ConfigError
from signoff.inputs.columns.texts import as_class
from signoff.inputs.config.data import Data
from signoff.inputs.messages import listed, shown

MAX_LABELS = 10_000  # different values, except with `prediction`
MAX_CLASSES = 1_000  # with `prediction`; past this, only right and wrong are kept
_AS_DIGIT = {"true": "1", "false": "0"}
_CODINGS = ({"0", "1"}, {"-1", "1"}, {"false", "true"})


class LabelFault(Exception):
    """Labels that cannot be read. The caller finds the lines of `values`."""

    def __init__(self, values: Iterable[str], cause: str, remedy: str) -> None:
        self.values, self.cause, self.remedy = tuple(values), cause, remedy


@dataclass(frozen=True)
class Meaning:
    positives: tuple[str, ...] = ()  # the labels that count as positive, or as correct
    positive: str | None = None
    negatives: tuple[str, ...] = ()
    classes: tuple[str, ...] | None = None
    digits: bool = False  # true is 1 and false is 0
    notes: tuple[str, ...] = ()


def spelled(names: list[str]) -> list[str]:
    return as_class(pl.Series(names, dtype=pl.String)).fill_null("").to_list()


def is_standard(values: Iterable[str]) -> bool:
    """Whether these labels say for themselves which class is positive."""
    return any(map(set(values).issubset, _CODINGS))


def as_digits(values: pl.Series) -> pl.Series:
    return values.replace(_AS_DIGIT)


def classes_in_order(data: Data) -> dict[str, str]:
    """Each class of `probabilities` as labels spell it, and as the configuration does."""
    names = list(data.probabilities or ())
    classes = dict(sorted(zip(spelled(names), names, strict=True))) if names else {}
    if len(classes) < len(names):
        raise ConfigError("`probabilities` names a class twice, such as 1 and 1.0. Keep one.")
    return classes


def interpret(data: Data, labels: pl.Series, predictions: pl.Series) -> Meaning:
    """Both hold distinct values; the labels come with the most frequent first."""
    if data.prediction:
        return _predictions(labels, predictions)
    values = labels.to_list()
    if data.probabilities:
        classes = classes_in_order(data)
        if unknown := [value for value in values if value not in classes]:
            remedy = f"`probabilities` lists {listed(classes)}; add the class, or correct the label."
            raise LabelFault(unknown, "has a class with no probability", remedy)
        return Meaning(classes=tuple(classes))
    return _correctness(values) if data.correct else _binary(data, values)


def _correctness(values: list[str]) -> Meaning:
    digits = {value: (_AS_DIGIT | {"yes": "1", "no": "0"}).get(value.lower(), value) for value in values}
    wrong = "0" if "0" in digits.values() else "-1"
    if others := [value for value in values if digits[value] not in ("1", wrong)]:
        remedy = "Write 1 or true for a right answer, and 0 or false for a wrong one."
        raise LabelFault(others, "is neither right nor wrong", remedy)
    return Meaning(tuple(value for value in values if digits[value] == "1"))


def _binary(data: Data, values: list[str]) -> Meaning:
    positive, *negatives = spelled([data.positive or "1", *(data.negative or ())])
    alike = _AS_DIGIT if {*values, positive, *negatives} <= {"0", "1", *_AS_DIGIT} else {}
    key = {value: alike.get(value, value) for value in (*values, positive, *negatives)}
    standard = is_standard(key.values())
    named = {key[value] for value in negatives}
    positives = [value for value in values if key[value] == key[positive]]
    others = [value for value in values if key[value] != key[positive]]
    found = listed(sorted(values), 10)
    if data.positive is None and (not standard or key[positive] in named):
        remedy = "Set `positive` in [data] to the class that should be flagged"
        odd = [value for value in values if value not in ("0", "1", *_AS_DIGIT)] if positives else []
        if len(values) > 20 and sum("." in value for value in values) > 10:
            raise LabelFault(
                [], f"has the values {found}", "Check that it holds the true classes, not the scores."
            )
        remedy += ", and list the others in `negative`." if len(values) > 2 else "."
        raise LabelFault(odd, f"has the values {found}", remedy)
    if key[positive] in named:
        raise ConfigError(f"`negative` lists the positive class, {shown(positive)}. Remove it.")
    unnamed = [value for value in others if key[value] not in named]
    if not positives and not standard and unnamed:
        raise LabelFault(
            [],
            f"never has the positive class {shown(data.positive)}; its values are {found}",
            "Correct `positive`; or, if no row is positive, list these values in `negative`.",
        )
    if not negatives:  # the commonest other value is the negative class, unless it looks like a slip
        usual = next((value for value in others if value.casefold() != positive.casefold()), None)
        unnamed = [value for value in others if usual is None or key[value] != key[usual]]
    if unnamed:
        raise LabelFault(
            unnamed,
            f"has the values {found}, and some are neither positive nor negative",
            "Correct them, or list every negative class in `negative` in [data].",
        )
    shown_positive = data.positive or ("true" if set(values) <= set(_AS_DIGIT) else "1")
    return Meaning(tuple(positives), shown_positive, tuple(sorted(others)))


def _predictions(labels: pl.Series, predictions: pl.Series) -> Meaning:
    both = pl.concat([labels, predictions])
    digits = both.is_in(["0", "1", *_AS_DIGIT]).all() and both.is_in(["0", "1"]).any()
    if digits:
        labels, predictions = as_digits(labels).unique(), as_digits(predictions).unique()
    never_true = predictions.filter(~predictions.is_in(labels.implode())).sort()
    numeric = [side.cast(pl.Float64, strict=False).count() == len(side) for side in (labels, predictions)]
    disjoint = len(never_true) == len(predictions) and (
        min(len(labels), len(predictions)) > 1
        or numeric[0] != numeric[1]
        or predictions.str.to_lowercase().is_in(labels.str.to_lowercase().implode()).any()
    )
    signs = sorted(side.head(3).sort().to_list() for side in (labels, predictions)) == [
        ["-1", "1"],
        ["0", "1"],
    ]
    if disjoint or signs:
        raise LabelFault(
            [],
            f"has the values {listed(labels.sort())}, but the predictions are {listed(predictions.sort())}",
            "Code the classes alike in both columns, or give `correct` in place of `prediction`.",
        )
    classes = pl.concat([labels, never_true])
    note = f"Some predictions are never a true class, and count as wrong: {listed(never_true)}."
    return Meaning(
        classes=tuple(sorted(classes)) if len(classes) <= MAX_CLASSES else None,
        digits=digits,
        notes=(note,) if len(never_true) else (),
    )

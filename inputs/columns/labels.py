"""What the labels mean, decided once from the values of both splits together."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

import polars as pl

from signoff.errors import ConfigError
from signoff.inputs.columns.column import Column
from signoff.inputs.columns.nested import list_in
from signoff.inputs.columns.texts import as_class, numbers_or_text
from signoff.inputs.config.data import Data
from signoff.inputs.messages import listed, name_the_part, shown
from signoff.metrics.core.cases import Mask

MAX_LABELS = 10_000  # different values, except with a selective task's `prediction`
BLANK = "(blank)"  # the class of an empty cell, where the configuration names it as ""
NONE_POSITIVE = "(other classes)"  # that of a list of classes with no positive one
AS_DIGIT = {"true": "1", "false": "0"}
SOFT_LABELS = (
    "A label is one class. If these are soft labels, such as a share of votes, add a column of 0 and 1 by "
    "the rule that defines a positive, such as share >= 0.5, and name that column."
)
_CODINGS = ({"0", "1"}, {"-1", "1"}, {"false", "true"})
_NO_CLASS = r"-[0-9]+|9{2,}|255|[?.-]+|unk(nown)?|unlabell?ed|pending|missing|skip(ped)?|ignored?|tbd"
_LEAVE_OUT = (
    "If such rows are not cases, as with padding, list the value in `ignore` in [data]. If their class is "
    'unknown, list it in `missing_values` and set missing = "drop", which counts it as the worst case.'
)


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
    spellings: dict[str, str] = field(default_factory=dict)  # values that are another's class, as true is 1's
    notes: tuple[str, ...] = ()
    baseline: "Meaning | None" = None  # of its own answers
    by_label: bool = False  # they are right if they are the label, and otherwise if among `positives`


def spelled(names: Sequence[str]) -> list[str]:
    return as_class(pl.Series(names, dtype=pl.String)).fill_null(BLANK).to_list() if names else []


def blank_is_a_class(data: Data) -> bool:
    return any(name.strip() in ("", BLANK) for name in (*data.positives, *(data.negative or ())))


def is_standard(values: Iterable[str]) -> bool:
    """Say whether these labels show for themselves which class is positive."""
    return any(map((set(values) - {BLANK}).issubset, _CODINGS))


def classes_in_order(data: Data) -> dict[str, str]:
    """Map each class of `probabilities`, as labels spell it, to the configuration's spelling."""
    names = list(data.probabilities or ())
    classes = dict(sorted(zip(spelled(names), names, strict=True))) if names else {}
    if len(classes) < len(names):
        raise ConfigError("`probabilities` names a class twice, such as 1 and 1.0. Keep one.")
    return classes


class NamedClasses:
    """The label values that a configuration names. Letter case matters only where it tells two apart."""

    def __init__(self, data: Data) -> None:
        stated = [spelled(names) for names in (data.positives, data.negative or (), data.ignore or ())]
        self.all = {*(name for names in stated for name in names), *classes_in_order(data)}
        lowered = [name.lower() for name in self.all]
        self.told_apart = {word for word in set(lowered) if lowered.count(word) > 1} if any(stated) else set()
        self.positives, self.negatives, self.ignored = ({*map(self.key, names)} for names in stated)
        self.positive_classes = {AS_DIGIT.get(key, key) for key in self.positives or {"1"}}

    def key(self, value: str) -> str:
        """Return a text that is the same for every spelling of a class."""
        return value if value.lower() in self.told_apart else value.lower()

    def among_ignored(self, labels: pl.Series) -> Mask:
        """Say which of these labels, as they were read, mark rows that are no cases."""
        labels = numbers_or_text(labels)
        distinct = labels.unique()
        named = [value is not None and self.key(value) in self.ignored for value in as_class(distinct)]
        return labels.is_in(distinct.filter(named).implode()).fill_null(False).to_numpy()

    def class_of(self, value: str) -> str:
        """Return a value's key, with true and false as the digits that they stand for."""
        key = self.key(value)
        return AS_DIGIT.get(key, key)

    def is_positive(self, value: str) -> bool:
        return self.class_of(value) in self.positive_classes


def one_class_each(column: Column, data: Data) -> Column:
    """Replace each label that is a list of classes by its positive class, if it has one."""
    takes_lists = data.task == "binary" and bool(data.positives)
    if column.original == "lists" and not takes_lists:
        remedy = name_the_part(f"{column.name}[1]")
        if data.task == "binary":
            remedy += " If it lists the case's classes, set `positive` in [data] to the one to flag."
        column.refuse(column.values.is_not_null(), "has several values", remedy)
    if not takes_lists or column.values.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return column
    texts = column.values.cast(pl.String)
    bracketed = texts.str.starts_with("[")
    if not bracketed.any():
        return column
    named, written = NamedClasses(data), texts.filter(bracketed).unique()
    lists = {
        text: items for text in written if text not in named.all and (items := list_in(text)) is not None
    }
    distinct = list({item for items in lists.values() for item in items})
    classes = dict(zip(distinct, spelled(distinct), strict=True))
    lists = {text: [classes[item] for item in items] for text, items in lists.items()}
    column.refuse(
        texts.is_in([text for text, items in lists.items() if _is_a_vector(items)]),
        "has a number for each class, not a list of classes",
        name_the_part(f"{column.name}[1]"),
    )
    found = {text: next(filter(named.is_positive, items), NONE_POSITIVE) for text, items in lists.items()}
    return replace(column, values=texts.replace(found)) if found else column


def _is_a_vector(items: list[str]) -> bool:
    """Tell [0, 0, 1], [1, 0] and [0.2, 0.8] from a list of the numbers of classes."""
    are_flags = {AS_DIGIT.get(item, item) for item in items} <= {"0", "1"}
    return (are_flags and len(items) > 1 and items != ["0", "1"]) or bool(soft_advice(items))


def binary(data: Data, values: list[str]) -> Meaning:
    """Decide which labels are positive. `values` are distinct, with the most frequent first."""
    named = NamedClasses(data)
    stated = named.positives or {"1"}
    alike = AS_DIGIT if {*values, *stated, *named.negatives} <= {"0", "1", BLANK, *AS_DIGIT} else {}
    key = {value: alike.get(value, named.key(value)) for value in values}
    positive, negative = ({alike.get(name, name) for name in names} for names in (stated, named.negatives))
    standard = is_standard({*key.values(), *positive, *negative})
    positives = [value for value in values if key[value] in positive]
    others = [value for value in values if key[value] not in positive]
    found = listed(sorted(values), 10)
    if not data.positives and (not standard or positive & negative):
        raise _unnamed_positive(data, values, found)
    if both := positive & negative:
        raise ConfigError(f"`negative` lists the positive class, {shown(min(both))}. Remove it.")
    negative |= {NONE_POSITIVE} if negative else set()
    unnamed = [value for value in others if key[value] not in negative]
    if not positives and not standard and unnamed:
        raise LabelFault(
            [],
            f"never has the positive class {listed(data.positives)}; its values are {found}",
            "Correct `positive`. Only if no row is positive, list the negative classes in `negative`.",
        )
    if not negative and others:
        usual = _usual_negative(others, positive)
        unnamed = [value for value in others if key[value] != key[usual]]
    if unnamed:
        cause = f"has the values {found}, and some are neither positive nor negative"
        raise LabelFault(unnamed, cause, _stray_advice(unnamed))
    title = " or ".join(name.strip() or BLANK for name in data.positives)
    title = title or ("true" if set(values) - {BLANK} <= set(AS_DIGIT) else "1")
    negatives = {named.key(value): value for value in reversed(others)}
    return Meaning(tuple(positives), title, tuple(sorted(negatives.values())))


def _usual_negative(others: list[str], positive: set[str]) -> str:
    """Return 0 beside 1, and otherwise the commonest value that looks like a class."""
    beside_one = [value for value in others if value in ("0", "false") and positive <= {"1", "true"}]
    return [*beside_one, *(value for value in others if not _is_no_class(value)), *others][0]


def _is_no_class(value: str) -> bool:
    return bool(re.fullmatch(_NO_CLASS, value.lower()))


def _unnamed_positive(data: Data, values: list[str], found: str) -> LabelFault:
    cause, odd = f"has the values {found}", [value for value in values if value not in ("0", "1", *AS_DIGIT)]
    if soft := soft_advice(odd):
        many = len(odd) > 10
        return LabelFault([] if many else odd, cause, "Check that it is not the scores. " * many + soft)
    if odd and {"0", "1"} <= {AS_DIGIT.get(value, value) for value in values} and all(map(_is_no_class, odd)):
        return LabelFault(odd, cause, f"{_LEAVE_OUT} Set `positive` too, if 1 is not the class to flag.")
    meant = "value that means right" if data.correct else "class that should be flagged"
    remedy = f"Set `positive` in [data] to the {meant}."
    if len({value.lower() for value in values}) > 2:
        remedy += f" It may list several. List in `negative` only classes that truly are. {_LEAVE_OUT}"
    return LabelFault(odd if len(odd) < len(values) and "1" in values else [], cause, remedy)


def soft_advice(values: list[str]) -> str | None:
    fractions = [value for value in values if re.fullmatch(r"0?[.,][0-9]+|[0-9.]+[eE]-[0-9]+", value)]
    return SOFT_LABELS if 2 * len(fractions) > len(values) else None


def _stray_advice(strays: list[str]) -> str:
    """Return a remedy for stray labels, which never calls negative what may be no class at all."""
    if all(map(_is_no_class, strays)):
        return _LEAVE_OUT
    return soft_advice(strays) or (
        f"Correct any slip, and list each true class in `positive` or `negative`. {_LEAVE_OUT}"
    )

"""How a selective model's answers are matched with the true classes."""

import polars as pl

from signoff.inputs.columns.labels import AS_DIGIT, LabelFault, Meaning, binary, classes_in_order, soft_advice
from signoff.inputs.config.data import Data
from signoff.inputs.messages import listed

MAX_CLASSES = 1_000  # with `prediction`; past this, only right and wrong are kept


def interpret_answers(data: Data, labels: pl.Series, predictions: pl.Series) -> Meaning:
    """Decide which answers are right, from the distinct predictions and labels, the commonest label first."""
    if data.prediction:
        return of_predictions(labels, predictions)
    if data.probabilities:
        return _classes(data, labels.to_list())
    return of_grades(data, labels)


def of_grades(data: Data, labels: pl.Series) -> Meaning:
    """Decide which values of a column of `correct` mean a right answer."""
    if data.positives or data.negative:
        return Meaning(binary(data, labels.to_list()).positives)
    return _correctness(labels.to_list())


def _classes(data: Data, values: list[str]) -> Meaning:
    classes = classes_in_order(data)
    lowered = [name.lower() for name in classes]
    by_lower = dict(zip(lowered, classes, strict=True)) if len(set(lowered)) == len(lowered) else {}
    spellings = {value: by_lower[value.lower()] for value in values if value.lower() in by_lower}
    if unknown := [value for value in values if value not in classes and value not in spellings]:
        remedy = (
            f"`probabilities` lists {listed(classes)}; add the class, or correct the label. "
            "If such rows are not cases, list the value in `ignore`."
        )
        raise LabelFault(unknown, "has a class with no probability", remedy)
    return Meaning(
        classes=tuple(classes), spellings={old: new for old, new in spellings.items() if old != new}
    )


def _correctness(values: list[str]) -> Meaning:
    digits = {value: (AS_DIGIT | {"yes": "1", "no": "0"}).get(value.lower(), value) for value in values}
    wrong = "0" if "0" in digits.values() else "-1"
    if others := [value for value in values if digits[value] not in ("1", wrong)]:
        remedy = soft_advice(others) or (
            "Write 1 for a right answer and 0 for a wrong one, or set `positive` in [data] to the value that "
            "means right. If such rows are not cases, list the value in `ignore`."
        )
        raise LabelFault(others, "is neither right nor wrong", remedy)
    return Meaning(tuple(value for value in values if digits[value] == "1"))


def of_predictions(labels: pl.Series, predictions: pl.Series) -> Meaning:
    """Match the spellings of predicted classes with those of the true ones."""
    both, notes = pl.concat([labels, predictions]), []
    digits = both.is_in(["0", "1", *AS_DIGIT]).all() and both.is_in(["0", "1"]).any()
    spellings = AS_DIGIT if digits else _in_one_case(labels, predictions)
    if spellings:
        labels, predictions = labels.replace(spellings).unique(), predictions.replace(spellings).unique()
    if spellings and not digits:
        notes.append(f"Classes were matched in any letter case: {listed(sorted(spellings))}.")
    never_true = predictions.filter(~predictions.is_in(labels.implode())).sort()
    _refuse_other_coding(labels, predictions, none_true=len(never_true) == len(predictions))
    if len(never_true):
        notes.append(f"Some predictions are never a true class, and count as wrong: {listed(never_true)}.")
    classes = pl.concat([labels, never_true])
    return Meaning(
        classes=tuple(sorted(classes)) if len(classes) <= MAX_CLASSES else None,
        spellings=spellings,
        notes=tuple(notes),
    )


def _in_one_case(labels: pl.Series, predictions: pl.Series) -> dict[str, str]:
    """Map each spelling to the one that is kept: a label's, and of several the first as text."""
    word = pl.col("value").str.to_lowercase()
    shared = labels.filter(labels.is_in(predictions.implode())).sort().to_frame("value")
    if twins := shared.filter(word.is_duplicated())["value"].to_list():
        raise LabelFault(
            twins,
            "has classes that differ only in letter case, and so have the predictions",
            "If they are one class, write it one way. If they are two, rename one, or give `correct` in "
            "place of `prediction`.",
        )
    values = pl.concat([labels.sort(), predictions.sort()]).to_frame("value")
    kept = values.with_columns(kept=pl.col("value").first().over(word))
    return dict(kept.filter(pl.col("value") != pl.col("kept")).iter_rows())


def _refuse_other_coding(labels: pl.Series, predictions: pl.Series, *, none_true: bool) -> None:
    numeric = [side.cast(pl.Float64, strict=False).count() == len(side) for side in (labels, predictions)]
    disjoint = none_true and (min(len(labels), len(predictions)) > 1 or numeric[0] != numeric[1])
    codings = sorted(side.head(3).sort().to_list() for side in (labels, predictions))
    if disjoint or codings == [["-1", "1"], ["0", "1"]]:
        raise LabelFault(
            [],
            f"has the values {listed(labels.sort())}, but the predictions are {listed(predictions.sort())}",
            "Code the classes alike in both columns, or give `correct` in place of `prediction`.",
        )

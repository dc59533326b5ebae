"""Finds the columns of several targets, such as p_af and af, or of several classes."""

import re
from collections.abc import Collection, Iterable
from typing import Any

from signoff.inputs.columns.labels import is_standard
from signoff.inputs.columns.roles import folded
from signoff.inputs.columns.texts import NO_VALUE
from signoff.inputs.preview import ColumnPreview

_OF_SCORE = "p|prob|proba|probability|pred|score|logit|conf|confidence"
_OF_LABEL = "y|label|true|truth|gt|target|is|has"
_TRUTH = r"(.*[ _.])?(gold|truth|true|gt|target|actual|expected|obs|observed)([ _.].*)?"
_ANSWER = r"(.*[ _.])?(pred|preds|predicted|prediction|answer|yhat|hat)([ _.].*)?"


def targets_among(columns: Iterable[ColumnPreview]) -> list[dict[str, str]]:
    """Pair columns of scores and labels into targets, if that gives two or more.

    A label must be coded so that its positive class is plain.
    """
    labels, scores = dict[str, ColumnPreview](), dict[str, ColumnPreview]()
    for column in columns:
        if column.complete and column.values and is_standard(_classes(column)):
            labels.setdefault(folded(_stem(column.name, _OF_LABEL) or column.name), column)
        elif column.numeric and (stem := _stem(column.name, _OF_SCORE)):
            scores.setdefault(folded(stem), column)
    pairs = [
        {"name": _stem(score.name, _OF_SCORE) or key, "score": score.name, "label": labels[key].name}
        for key, score in scores.items()
        if key in labels
    ]
    return pairs if len(pairs) > 1 else []


def classes_among(columns: Collection[ColumnPreview], label: str | None) -> dict[str, Any]:
    """Return the options for three or more true classes, with their probabilities or predictions."""
    of_classes = [column for column in columns if len(_classes(column)) > 2 and not _has_fractions(column)]
    answers = [column for column in of_classes if re.fullmatch(_ANSWER, folded(column.name))]
    patterns = [re.escape(folded(label))] if label else [_TRUTH, "label|class|y"]
    named = (
        [each for each in of_classes if each not in answers and re.fullmatch(pattern, folded(each.name))]
        for pattern in patterns
    )
    truths = next(filter(None, named), [])
    if len(truths) != 1:
        return {}
    truth, classes = truths[0], sorted(_classes(truths[0]))
    chances = {
        folded(_stem(column.name, rf"\.?(?:{_OF_SCORE})") or column.name): column.name
        for column in columns
        if column.numeric and 0 <= column.low <= column.high <= 1
    }
    if truth.complete and all(folded(name) in chances for name in classes):
        return {"label": truth.name, "probabilities": [f"{name}={chances[folded(name)]}" for name in classes]}
    answers = [column for column in answers if _classes(column) & _classes(truth)]
    return {"label": truth.name, "prediction": answers[0].name} if len(answers) == 1 else {}


def _classes(column: ColumnPreview) -> set[str]:
    return column.values - set(NO_VALUE)


def _has_fractions(column: ColumnPreview) -> bool:
    return column.numeric and not all(value.lstrip("-").isdigit() for value in _classes(column))


def _stem(name: str, words: str) -> str | None:
    found = re.fullmatch(rf"(?i)(?:{words})[ _.-](.+)|(.+)[ _.-](?:{words})", name.strip())
    return (found[1] or found[2]) if found else None

"""Finds the targets in a file that has a score and a label for each, such as p_af and af."""

import re
from collections.abc import Iterable

from signoff.inputs.columns.labels import is_standard
from signoff.inputs.columns.roles import folded
from signoff.inputs.columns.texts import NO_VALUE
from signoff.inputs.preview import ColumnPreview

_OF_SCORE = "p|prob|proba|probability|pred|score|logit|conf|confidence"
_OF_LABEL = "y|label|true|truth|gt|target|is|has"


def targets_among(columns: Iterable[ColumnPreview]) -> list[dict[str, str]]:
    """None unless there are two or more. A label must be coded so that its positive class is plain."""
    labels, scores = dict[str, ColumnPreview](), dict[str, ColumnPreview]()
    for column in columns:
        if column.complete and column.values and is_standard(column.values - set(NO_VALUE)):
            labels.setdefault(folded(_stem(column.name, _OF_LABEL) or column.name), column)
        elif column.numeric and (stem := _stem(column.name, _OF_SCORE)):
            scores.setdefault(folded(stem), column)
    pairs = [
        {"name": _stem(score.name, _OF_SCORE) or key, "score": score.name, "label": labels[key].name}
        for key, score in scores.items()
        if key in labels
    ]
    return pairs if len(pairs) > 1 else []


def _stem(name: str, words: str) -> str | None:
    found = re.fullmatch(rf"(?i)(?:{words})[ _.-](.+)|(.+)[ _.-](?:{words})", name.strip())
    return (found[1] or found[2]) if found else None

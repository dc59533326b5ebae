"""The rules within the [data] table."""

import codecs
import math
from collections.abc import Iterator
from decimal import Decimal
from itertools import combinations
from typing import TypeAlias

from signoff.inputs.config.data import ANSWER_KEYS, Data

Place: TypeAlias = tuple[str | int, ...]
Fault: TypeAlias = tuple[Place, str]

_NEEDS = {
    "max_weight": "weight",
    "drawn_by": "weight",
    "max_amount": "amount",
    "max_cluster": "cluster",
    "test_from": "time",
    "label_delay": "time",
}


def data_faults(data: Data) -> Iterator[Fault]:
    yield from _data(data)
    yield from _classes(data)
    yield from _division(data)
    yield from _sampling(data)


def _data(data: Data) -> Iterator[Fault]:
    if data.file and (data.validation or data.test):
        yield ("data", "file"), "give either file, or validation and test"
    answers = [key for key in ANSWER_KEYS if getattr(data, key)]
    if data.task == "selective" and len(answers) != 1:
        yield ("data", "task"), "a selective task needs exactly one of correct, prediction and probabilities"
    if data.direction == "lower" and (
        data.scale == "probability" or data.probabilities or data.scores_top_label
    ):
        yield ("data", "direction"), 'must be "higher" for probabilities; give those of the positive class'
    if data.scale == "log" and not data.probabilities:
        yield ("data", "scale"), '"log" applies only to probabilities; remove it, as one score needs no scale'
    if len(set(data.groups)) < len(data.groups):
        yield ("data", "groups"), "names a column twice"
    try:
        b"a".decode(codecs.lookup(data.encoding).name, "replace")
    except (LookupError, ValueError):
        yield ("data", "encoding"), f'{data.encoding!r} is not a text encoding; try "cp1252" or "utf-16"'


def _classes(data: Data) -> Iterator[Fault]:
    lists = {
        "positive": data.positives,
        "negative": data.negative or (),
        "ignore": data.ignore or (),
        "missing_values": data.missing_values or (),
    }
    for key in ("positive", "negative"):
        if lists[key] and data.task == "selective" and not data.correct:
            yield ("data", key), "in a selective task, applies only to the values of correct; remove it"
    for first, second in combinations(lists, 2):
        if twice := [value for value in lists[second] if value in lists[first]]:
            what = (
                f"the positive class {twice[0]!r}"
                if first == "positive"
                else f"{twice[0]!r}, as {first} does"
            )
            yield ("data", second), f"lists {what}; remove it"


def _division(data: Data) -> Iterator[Fault]:
    ways = [key for key in ("split", "test_share", "test_from") if getattr(data, key)]
    if len(ways) > 1:
        yield ("data", ways[1]), f"divides the file, and so does {ways[0]}; keep one of them"
    if ways and (data.validation or data.test):
        yield ("data", ways[0]), "divides a single file; remove it, or give file in place of the two splits"
    if data.test_share and data.count and not data.cluster:
        yield (
            ("data", "test_share"),
            "cannot divide the cases of a counted row; tally each split, and use split",
        )


def _sampling(data: Data) -> Iterator[Fault]:
    for key, needed in _NEEDS.items():
        if getattr(data, key) is not None and not getattr(data, needed):
            yield ("data", key), f"needs the {needed} column; name it, or remove this"
    if data.weight == "":
        yield ("data", "weight"), "must be the name of a column, or false"
    if data.weight and data.prevalence:
        yield ("data", "prevalence"), "follows from the weights; give either weight or prevalence"
    if data.weight and data.weight == data.count:
        yield ("data", "count"), "is the weight column too; a row is either one drawn case or several"
    if not all(math.isfinite(edge) and on_grid(edge, data.resolution) for edge in data.band_edges):
        yield ("data", "drawn_by"), "must list finite scores, and multiples of the resolution if there is one"


def on_grid(threshold: float | None, resolution: Decimal | None) -> bool:
    """Say whether a threshold is on the grid. Off it, rounded scores would count on the wrong side."""
    if threshold is None or resolution is None:
        return True
    multiple = Decimal(repr(threshold)) / resolution
    return multiple == multiple.to_integral_value()

"""Gives a split's cases the weights and amounts that they stand for."""

from dataclasses import replace
from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np

from signoff.errors import DataError
from signoff.inputs.config.data import Data
from signoff.metrics.core.cases import Cases, Floats, Ints, LeftOut, blocks
from signoff.metrics.core.scale import MOST_UNITS, Cap, Scale, in_units

MAX_WEIGHED = 10**11  # cases; more would leave too few units for each


def weighed(
    cases: Cases,
    weights: Floats | None,
    amounts: Floats | None,
    *,
    data: Data,
    largest_amount: float,
    name: str,
    by_class: bool = True,
    labelled: slice = slice(None),
) -> Cases:
    """Return the cases with their weights and amounts in whole units.

    `largest_amount` is the most that either split has. `prevalence` counts only if `by_class`. The entries
    after those that are `labelled` have a part in the units and the caps, but none in the total.
    """
    prevalence = data.service_prevalence if by_class else None
    if weights is None and amounts is None and not prevalence:
        return cases
    positives, negatives = cases.total(cases.positive), cases.total(~cases.positive)
    if positives + negatives > MAX_WEIGHED:
        raise DataError(
            f"{name}: over {MAX_WEIGHED:,} cases, with weights or amounts. Take a sample of them."
        )
    scale = Scale(
        total=int(cases.each[labelled].sum()) if labelled.stop is not None else positives + negatives
    )
    if weights is not None:
        units, unit = in_units(weights, _total(cases, weights))
        cases = replace(cases, weights=np.maximum(units, 1, out=units))
        scale = _of_weights(cases, units, unit, data, labelled)
    elif prevalence:
        if not (positives and negatives):
            raise DataError(
                f"{name}: `prevalence` needs rows of both classes, and there is only one. Add the other."
            )
        positive, negative = _class_weights(Fraction(repr(prevalence)), positives, negatives)
        cases = replace(cases, weights=np.where(cases.positive, positive, negative))
        scale = Scale(total=positive * positives + negative * negatives, heaviest=((positive, negative),))
    if amounts is None:
        return replace(cases, scale=scale)
    units, unit = _weighted_amounts(cases, amounts)
    only_seen: tuple[Cap, ...] = scale.only_seen if data.max_amount else (*scale.only_seen, "amount")
    scale = replace(
        scale, amount_unit=unit, largest_amount=data.max_amount or largest_amount, only_seen=only_seen
    )
    return replace(cases, amounts=units, scale=scale)


def weighed_split(
    cases: Cases,
    left_out: LeftOut | None,
    weights: Floats | None,
    amounts: Floats | None,
    *,
    data: Data,
    largest_amount: float,
    name: str,
    by_class: bool,
) -> tuple[Cases, LeftOut | None]:
    """Weigh the cases and the rows that lack only a label on one scale. Other left-out rows weigh nothing.

    The weights and amounts are those of the cases, followed by those of the unlabelled rows.
    """
    weigh = partial(weighed, data=data, largest_amount=largest_amount, name=name, by_class=by_class)
    size = len(cases.scores)
    if by_class:  # a weight follows from a label, so an unlabelled row has none
        cases = weigh(cases, None, None if amounts is None else amounts[:size])
        return cases, left_out and replace(_with(left_out, scale=cases.scale), weighs_by_class=True)
    has_sizes = weights is not None or amounts is not None
    if not (has_sizes and left_out and left_out.only_unlabelled.any()):
        cases = weigh(cases, weights, amounts)
        return cases, left_out and _with(left_out, scale=cases.scale)
    every = replace(cases, clusters=None).joined(left_out.unlabelled)
    every = weigh(every, weights, amounts, labelled=slice(size))
    own, others = dict[str, Any](scale=every.scale), dict[str, Any](scale=every.scale)
    for column, units in (("weights", every.weights), ("amounts", every.amounts)):
        if units is not None:
            own[column], others[column] = units[:size], np.zeros(len(left_out.labelled), np.int64)
            others[column][left_out.only_unlabelled] = units[size:]
    return replace(cases, **own), _with(left_out, **others)


def _with(left_out: LeftOut, **columns: Any) -> LeftOut:
    return replace(left_out, cases=replace(left_out.cases, **columns))


def _total(cases: Cases, values: Floats | Ints) -> float:
    return float(values.sum() if cases.counts is None else (values * cases.counts).sum())


def _class_weights(prevalence: Fraction, positives: int, negatives: int) -> tuple[int, int]:
    """Return the weight of a positive and of a negative, exactly if that fits."""
    each = prevalence / positives, (1 - prevalence) / negatives
    ratio = each[0] / each[1]
    if ratio.numerator * positives + ratio.denominator * negatives <= MOST_UNITS:
        return ratio.numerator, ratio.denominator
    return max(round(each[0] * MOST_UNITS), 1), max(round(each[1] * MOST_UNITS), 1)


def _of_weights(cases: Cases, weights: Ints, unit: Fraction, data: Data, labelled: slice) -> Scale:
    """Return the scale of stated weights, with the most that a row of each stratum can weigh."""
    total = (weights if cases.counts is None else weights * cases.counts)[labelled].sum()
    scale = Scale(total=int(total), weight_unit=float(unit), edges=data.band_edges)
    # With several classes behind right and wrong, any of them may be either.
    by_label = data.drawn_by == "label" and not (data.prediction or data.probabilities)
    strata = 2 if by_label else len(scale.edges) + 1
    most, least = np.zeros(strata, np.int64), np.full(strata, MOST_UNITS)
    placed = weights[labelled] if by_label else weights  # those whose stratum is known
    for block in blocks(len(placed)):
        own = (
            (~cases.positive[labelled][block]).astype(np.intp)
            if by_label
            else scale.band(cases.scores[block], data.direction)
        )
        np.maximum.at(most, own, placed[block])
        np.minimum.at(least, own, placed[block])
    seen_most = int(weights.max())
    cap = max(seen_most, round(Fraction(repr(data.max_weight or 0)) / unit))
    # A stratum's weight is known once it is seen, unless it holds several labels that differ.
    known = (most > 0) & (least >= most * (1 - 1e-5)) & (by_label or bool(scale.edges))
    if known.all() and seen_most > most.max() * (1 + 1e-5):  # an unlabelled row outweighs both classes
        known[:] = False
    heaviest = [int(seen) if is_known else cap for seen, is_known in zip(most, known, strict=True)]
    return replace(
        scale,
        heaviest=((heaviest[0], heaviest[1]),) if by_label else tuple((each, each) for each in heaviest),
        by_class=bool(by_label and (least == most).all() and known.all()),
        only_seen=() if data.max_weight or known.all() else ("weight",),
    )


def _weighted_amounts(cases: Cases, amounts: Floats) -> tuple[Ints, Fraction]:
    units, unit = in_units(amounts, _total(cases, amounts))
    if cases.weights is None:
        return units, unit
    products = amounts * cases.weights
    total = _total(cases, products)
    if total <= MOST_UNITS * unit:
        return np.multiply(units, cases.weights, out=units), unit
    del units
    return in_units(products, total)

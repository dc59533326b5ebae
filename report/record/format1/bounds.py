"""How format 1 bounded each figure. An outcome is its six `cells`, and perhaps their `clusters`."""

import math
from collections.abc import Mapping, Sequence
from fractions import Fraction
from itertools import pairwise
from statistics import NormalDist

import numpy as np

from signoff.metrics.core.costs import Prices
from signoff.metrics.core.counts import CountTable
from signoff.metrics.core.steps import aurc
from signoff.metrics.designs import binomial, gaffke
from signoff.report.record.canonical import Fields
from signoff.report.record.format1.settings import Settings

TP, FP, HELD_POSITIVE, HELD_NEGATIVE, FN, TN = EVERY = range(6)
POSITIVES, NEGATIVES, ANSWERED = (TP, HELD_POSITIVE, FN), (FP, HELD_NEGATIVE, TN), (TP, FP, FN, TN)
RATES: dict[str, tuple[Sequence[int], Sequence[int]]] = {
    "recall": ((TP,), POSITIVES),
    "miss_rate": ((FN,), POSITIVES),
    "false_positive_rate": ((FP,), NEGATIVES),
    "specificity": ((TN,), NEGATIVES),
    "precision": ((TP,), (TP, FP)),
    "npv": ((TN,), (FN, TN)),
    "risk": ((FP, FN), ANSWERED),
    "flag_rate": ((TP, FP), EVERY),
    "coverage": (ANSWERED, EVERY),
    "abstain_rate": ((HELD_POSITIVE, HELD_NEGATIVE), EVERY),
    "prevalence": (POSITIVES, EVERY),
    "answered_if_right": ((TP,), POSITIVES),
    "answered_if_wrong": ((FP,), NEGATIVES),
}


def share(outcome: Fields, events: Sequence[int], among: Sequence[int], delta: float) -> Fields:
    k, n = (sum(outcome["cells"][cell] for cell in cells) for cells in (events, among))
    method = "gaffke" if outcome["clusters"] else "clopper-pearson"
    found = {"k": k, "n": n, "value": None, "lower": None, "upper": None, "delta": delta, "method": method}
    if not n:
        return found
    if outcome["clusters"]:
        kinds = np.array(outcome["clusters"])
        hits, sizes = (kinds[:, list(cells)].sum(axis=1) for cells in (events, among))
        rest, upper = (
            gaffke.upper_bound(each, sizes, kinds[:, -1], delta, most_gaps=math.inf)
            for each in (sizes - hits, hits)
        )
        return found | {"value": k / n, "lower": 1 - rest, "upper": upper}
    lower, upper = binomial.lower_bound(k, n, delta), binomial.upper_bound(k, n, delta)
    return found | {"value": k / n, "lower": lower, "upper": upper}


def mean(outcome: Fields, values: Mapping[int, Fraction], delta: float) -> Fields:
    """The least value plus each rise times the share of cases at or above it; they share delta."""
    among, levels = list(values), sorted(set(values.values()))
    found = share(outcome, (), (), delta) | {"k": None, "n": sum(outcome["cells"][cell] for cell in among)}
    if not found["n"]:
        return found
    lower = upper = float(levels[0])
    for below, level in pairwise(levels):
        part = share(
            outcome, [cell for cell in among if values[cell] >= level], among, delta / (len(levels) - 1)
        )
        lower += float(level - below) * part["lower"]
        upper += float(level - below) * part["upper"]
    value = float(sum(values[cell] * outcome["cells"][cell] for cell in among) / found["n"])
    return found | {"value": value, "lower": min(lower, value), "upper": max(upper, value)}


def measure(outcome: Fields, name: str, prices: Prices, delta: float) -> Fields:
    return mean(outcome, prices.by_cell, delta) if name == "cost" else share(outcome, *RATES[name], delta)


def outcome_of(cells: Sequence[int], clusters: object, prices: Prices) -> Fields:
    confusion = {"tp": TP, "fp": FP, "fn": FN, "tn": TN}
    return {name: None if prices.kind == "selective" else cells[cell] for name, cell in confusion.items()} | {
        "accepted": sum(cells[cell] for cell in ANSWERED),
        "errors": cells[FP] + cells[FN],
        "abstained": cells[HELD_POSITIVE] + cells[HELD_NEGATIVE],
        "total_cost": float(prices.total(cells)),
        "cells": cells,
        "clusters": clusters,
    }


def ranking(table: CountTable, settings: Settings) -> Fields:
    steps, on_grid = table.steps, settings.data["resolution"] is not None
    ap, auc = steps.average_precision, steps.roc_auc

    def area(value: float | None, variance: float | None) -> Fields:
        if value is None or settings.clustered or not variance or not 0 < value < 1:
            return {"value": value}
        reach = NormalDist().inv_cdf(1 - settings.alpha / 2) * math.sqrt(variance) / (value * (1 - value))
        shrink, odds = math.exp(-reach), value / (1 - value)
        return {"value": value, "lower": odds * shrink / (1 + odds * shrink), "upper": odds / (shrink + odds)}

    variance = None if settings.clustered else steps.delong_variance()
    return {
        "average_precision": area(ap, ap and ap * (1 - ap) / steps.positives)
        | {"grid_range": steps.average_precision_range() if on_grid and ap is not None else None},
        "roc_auc": area(auc, variance)
        | {
            "variance": variance,
            "grid_range": steps.roc_auc_range() if on_grid and auc is not None else None,
        },
        "aurc": {"value": aurc(table.tp, table.fp) if settings.kind == "selective" else None},
    }


def at_prevalence(outcome: Fields, prevalence: float, settings: Settings) -> Fields:
    prices, half, ends = settings.prices, settings.delta / 2, ("value", "lower", "upper")
    hits, alarms = (share(outcome, *RATES[name], half) for name in ("recall", "false_positive_rate"))
    positive, negative = (
        mean(outcome, {cell: price for cell, price in prices.by_cell.items() if cell in cells}, half)
        for cells in (POSITIVES, NEGATIVES)
    )
    precision = {
        end: prevalence * hits[end] / (prevalence * hits[end] + (1 - prevalence) * alarms[opposite])
        for end, opposite in zip(ends, ("value", "upper", "lower"), strict=True)
        if hits["k"] or alarms["k"]
    }
    cost = {end: prevalence * positive[end] + (1 - prevalence) * negative[end] for end in ends}
    return {"prevalence": prevalence, "precision": precision, "cost": cost}


def paired(joint: Fields, settings: Settings) -> Fields:
    """The differences in decisions. A joint cell is 3 × this model's cell + the baseline's action."""
    prices = settings.prices.by_cell
    pairs = {3 * own + other // 2: (own, other) for own in prices for other in prices if own % 2 == other % 2}
    extra_cost = {cell: prices[own] - prices[other] for cell, (own, other) in pairs.items()}
    extra_error = {
        cell: Fraction((own in (FP, FN)) - (other in (FP, FN))) for cell, (own, other) in pairs.items()
    }
    worse, better = (sum(joint["cells"][c] for c in pairs if extra_error[c] == sign) for sign in (1, -1))
    p = (
        None
        if joint["clusters"]
        else min(1.0, 2 * float(binomial.at_most(min(worse, better), worse + better, 0.5)))
    )
    cost, errors = (mean(joint, values, settings.delta) for values in (extra_cost, extra_error))
    return {
        "cost": cost | {"difference": cost["value"]},
        "errors": errors | {"difference": errors["value"]},
        "mcnemar": {"only_model_wrong": worse, "only_baseline_wrong": better, "p": p},
        "joint": [joint["cells"][3 * cell : 3 * cell + 3] for cell in EVERY],
    }

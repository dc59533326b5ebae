"""`signoff plan`."""

import json
from dataclasses import asdict
from typing import Annotated

from cyclopts import Parameter

import signoff


def plan(
    *,
    max_risk: float | None = None,
    min_recall: float | None = None,
    min_precision: float | None = None,
    min_specificity: float | None = None,
    errors: int | None = None,
    true_risk: float | None = None,
    true_recall: float | None = None,
    true_precision: float | None = None,
    true_specificity: float | None = None,
    power: float | None = None,
    confidence: float = 0.95,
    sides: int = 1,
    coverage: float | None = None,
    prevalence: float | None = None,
    one_file: bool = False,
    as_json: Annotated[bool, Parameter(name="--json")] = False,
) -> None:
    """Say how many cases a bound needs.

    Parameters
    ----------
    max_risk
        The error rate to show, such as 0.02.
    min_recall
        Or the recall to show, such as 0.9.
    min_precision
        Or the precision to show.
    min_specificity
        Or the specificity to show.
    errors
        How many errors to allow; none by default.
    true_risk
        The error rate that you expect, in place of --errors.
    true_recall
        The recall that you expect.
    true_precision
        The precision that you expect.
    true_specificity
        The specificity that you expect.
    power
        The chance of passing at the true value; 0.8 by default.
    confidence
        The confidence of the bound.
    sides
        1, or 2 for a two-sided interval.
    coverage
        The share of cases that are answered or flagged, to count cases in all.
    prevalence
        The share of positives, likewise.
    one_file
        The same rows will also choose the threshold.
    as_json
        Print JSON.
    """
    found = signoff.plan(
        max_risk,
        min_recall=min_recall,
        min_precision=min_precision,
        min_specificity=min_specificity,
        errors=errors,
        true_risk=true_risk,
        true_recall=true_recall,
        true_precision=true_precision,
        true_specificity=true_specificity,
        power=power,
        confidence=confidence,
        sides=sides,
        coverage=coverage,
        prevalence=prevalence,
        one_file=one_file,
    )
    print(json.dumps(asdict(found)) if as_json else found)

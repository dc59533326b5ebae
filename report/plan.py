"""`signoff plan`: how many cases to label."""

import math
from dataclasses import dataclass
from decimal import Decimal
from typing import Literal, TypeAlias

from signoff.errors import ConfigError

Planned: TypeAlias = Literal["risk", "recall", "precision", "specificity"]


@dataclass(frozen=True, kw_only=True)
class Plan:
    rows: int  # in the measure's denominator: answered cases, positives or flagged cases
    errors: int  # the most errors that still pass at that size
    max_risk: float  # for any other measure, one minus the limit
    confidence: float
    sides: int
    true_risk: float | None = None
    power: float | None = None
    first_reached: int | None = None  # the power holds here too, but not at every size up to `rows`
    requests: int | None = None  # the cases in all that yield `rows` on average
    measure: Planned = "risk"
    one_file: bool = False

    def __str__(self) -> str:
        from markupsafe import Markup

        from signoff.report.render.markup import environment, plain

        text = environment().get_template("documents/plan.j2").render(plan=self, rest=_rest)
        return "\n".join(plain(Markup(line)) for line in text.splitlines() if line.strip())


def _rest(share: float) -> float:
    return float(1 - Decimal(repr(float(share))))


def plan(
    max_risk: float | None = None,
    *,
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
) -> Plan:
    """Say how many independent cases it takes to show one limit.

    Give one limit. Then give either the errors to allow, or the true value that you expect.

    Parameters
    ----------
    max_risk
        The error rate to show, such as 0.02.
    min_recall
        The recall to show, such as 0.9.
    min_precision
        The precision to show.
    min_specificity
        The specificity to show.
    errors
        How many errors the test may have and still pass. The default is none.
    true_risk
        The error rate that you expect.
    true_recall
        The recall that you expect.
    true_precision
        The precision that you expect.
    true_specificity
        The specificity that you expect.
    power
        The chance of passing that you want at the true value. The default is 0.8.
    confidence
        The confidence of the bound.
    sides
        1 for a one-sided bound, or 2 for a two-sided interval.
    coverage
        The share of cases that are answered or flagged. With it, the plan also counts the cases in all.
    prevalence
        The share of cases that are positive. With it, the plan also counts the cases in all.
    one_file
        Whether the same rows will also choose the threshold.

    Raises
    ------
    ConfigError
        If the arguments contradict each other, or one is out of range.

    Examples
    --------
    >>> plan(0.02).rows, plan(0.02, true_risk=0.01).rows, plan(min_recall=0.9, prevalence=0.01).requests
    (149, 1091, 2900)
    """
    limits: dict[Planned, tuple[float | None, float | None]] = {
        "risk": (max_risk, true_risk),
        "recall": (min_recall, true_recall),
        "precision": (min_precision, true_precision),
        "specificity": (min_specificity, true_specificity),
    }
    asked = [name for name, (limit, _) in limits.items() if limit is not None]
    _require(len(asked) == 1, "Give one limit: the most risk, or the least recall, precision or specificity.")
    (measure,) = asked
    limit, truth = limits[measure]
    assert limit is not None
    max_risk, true_risk = (
        (limit, truth) if measure == "risk" else (_rest(limit), None if truth is None else _rest(truth))
    )
    usable = {measure, "recall"} if measure == "precision" and prevalence else {measure}
    for name, (_, value) in limits.items():
        _require(value is None or name in usable, f"The true {name} has no part in a plan for {measure}.")
    _require(1e-9 <= max_risk < 1, "The limit must lie between 0 and 1. Write 2% as 0.02.")
    _require(
        0.5 < confidence <= 0.999999, "The confidence must lie between 0.5 and 0.999999. Write 95% as 0.95."
    )
    _require(sides in (1, 2), "A bound has 1 or 2 sides.")
    _require(errors is None or 0 <= errors <= 10**6, "The errors must number from 0 to 1,000,000.")
    if true_risk is None:
        _require(power is None, f"The power needs a true {measure} to be worked out for.")
    else:
        from signoff.metrics.gates.sample_size import PLANNED_POWER

        power = PLANNED_POWER if power is None else power
        _require(errors is None, f"Give either the errors to allow or the true {measure}, not both.")
        _require(0.5 <= power <= 0.9999, "The power must lie from 0.5 to 0.9999. Write 80% as 0.8.")
        _require(0 <= true_risk < max_risk, f"The true {measure} must be a share, and better than the limit.")
    share = _share(
        measure, coverage, prevalence, true_recall, 1 - (max_risk if true_risk is None else true_risk)
    )
    delta = _rest(confidence) / sides
    # Recall and specificity are monotone in the threshold, so an ordinary bound is their certificate.
    searched_share = (share or 1.0) if one_file and measure in ("risk", "precision") else None
    rows, errors, first_reached = _size(max_risk, true_risk, power, errors or 0, delta, searched_share)
    return Plan(
        rows=rows,
        errors=errors,
        max_risk=max_risk,
        confidence=confidence,
        sides=sides,
        true_risk=true_risk,
        power=power,
        first_reached=first_reached,
        requests=math.ceil(rows / Decimal(repr(float(share)))) if share else None,
        measure=measure,
        one_file=one_file,
    )


def _require(holds: bool, fault: str) -> None:
    if not holds:
        raise ConfigError(fault)


def _share(
    measure: str, coverage: float | None, prevalence: float | None, recall: float | None, precision: float
) -> float | None:
    """Return the share of all cases that are in the measure's denominator."""
    for name, value in (("coverage", coverage), ("prevalence", prevalence), ("true recall", recall)):
        _require(
            value is None or 1e-9 <= value <= 1, f"The {name} must lie above 0, up to 1. Write 60% as 0.6."
        )
    _require(coverage is None or prevalence is None, "Give the coverage or the prevalence, not both.")
    _require(coverage is None or measure != "recall", "Recall counts positives, so give their prevalence.")
    if measure == "specificity":
        _require(coverage is None, "Specificity counts negatives, so give the prevalence of positives.")
        _require(prevalence != 1, "At a prevalence of 1 there are no negatives.")
        return prevalence and _rest(prevalence)
    if prevalence is None or measure == "recall":
        return coverage or prevalence
    _require(measure == "precision", "Risk counts answered cases, so give the coverage.")
    _require(
        recall is not None, "Give the true recall too: with the prevalence, it says how many are flagged."
    )
    return min(prevalence * (recall or 1) / precision, 1.0)


def _size(
    max_risk: float,
    true_risk: float | None,
    power: float | None,
    errors: int,
    delta: float,
    searched_share: float | None,
) -> tuple[int, int, int | None]:
    """Return the cases, the errors that they allow, and where the power is first reached."""
    import numpy as np

    from signoff.metrics.bounds.binomial import at_most
    from signoff.metrics.gates.sample_size import rows_for_errors, rows_for_power, rows_on_one_file

    too_close = ConfigError(
        "The true value is too close to the limit for any practical sample. Widen the gap."
    )
    size: tuple[int, int, int | None] = (
        int(rows_for_errors(np.array([errors]), max_risk, delta)[0]),
        errors,
        None,
    )
    if true_risk is not None and power:
        if (found := rows_for_power(max_risk, true_risk, power, delta)) is None:
            raise too_close
        size = found.rows, found.errors, found.first_reached
    if searched_share is None:
        return size

    def enough(cases: int, allowed: int) -> bool:
        return allowed >= errors if true_risk is None else bool(at_most(allowed, cases, true_risk) >= power)

    if (searched := rows_on_one_file(max_risk, delta, searched_share, enough, size[0])) is None:
        raise too_close
    return *searched, None

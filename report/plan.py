"""`signoff plan`: how many cases to label."""

import math
from dataclasses import dataclass
from decimal import Decimal

from signoff.errors import ConfigError
from signoff.report.render.numbers import exact_percent


@dataclass(frozen=True)
class Plan:
    rows: int  # answered cases
    errors: int  # the most errors that still pass at that size
    max_risk: float
    confidence: float
    sides: int
    true_risk: float | None = None
    power: float | None = None
    first_reached: int | None = None  # the power holds here too, but not at every size up to `rows`
    requests: int | None = None  # that yield `rows` answers on average

    def __str__(self) -> str:
        bound = f"a {'one' if self.sides == 1 else 'two'}-sided {exact_percent(self.confidence)} bound"
        errors = "no errors" if not self.errors else f"at most {self.errors:,} error{'s' * (self.errors > 1)}"
        lines = [
            f"{self.rows:,} answered cases with {errors} show a risk of at most "
            f"{exact_percent(self.max_risk)}, "
            f"by {bound}."
        ]
        if self.power and self.true_risk is not None:
            lines.append(
                f"At a true risk of {exact_percent(self.true_risk)}, this and every larger sample passes "
                f"at least {exact_percent(self.power)} of the time."
            )
        if self.requests:
            lines.append(f"That takes about {self.requests:,} requests; keep going until the answers are in.")
        lines.append(
            "Fix the size before looking. If the bound falls short, take a fresh sample, never a top-up."
        )
        return "\n".join(lines)


def plan(
    max_risk: float,
    *,
    errors: int | None = None,
    true_risk: float | None = None,
    power: float | None = None,
    confidence: float = 0.95,
    sides: int = 1,
    coverage: float | None = None,
) -> Plan:
    """How many independent cases it takes to show that an error rate is at most `max_risk`.

    Give the `errors` to allow (none by default), or the `true_risk` that you expect and the chance of
    passing that you want (`power`, 0.8 by default).

    >>> plan(0.02).rows, plan(0.02, true_risk=0.01).rows
    (149, 1091)
    """
    import numpy as np

    from signoff.metrics.judging.planning import PLANNED_POWER, rows_for_errors, rows_for_power

    for holds, fault in (
        (1e-9 <= max_risk < 1, "The risk limit must lie between 1e-9 and 1. Write 2% as 0.02."),
        (
            0.5 < confidence <= 0.999999,
            "The confidence must lie between 0.5 and 0.999999. Write 95% as 0.95.",
        ),
        (sides in (1, 2), "A bound has 1 or 2 sides."),
        (errors is None or 0 <= errors <= 10**6, "The errors must number from 0 to 1,000,000."),
        (errors is None or true_risk is None, "Give either the errors to allow or the true risk, not both."),
        (power is None or true_risk is not None, "The power needs a true risk to be worked out for."),
        (power is None or 0.5 <= power <= 0.9999, "The power must lie from 0.5 to 0.9999. Write 80% as 0.8."),
        (true_risk is None or 0 <= true_risk < max_risk, "The true risk must lie from 0 to below the limit."),
        (coverage is None or 0 < coverage <= 1, "The coverage must lie above 0, up to 1. Write 60% as 0.6."),
    ):
        if not holds:
            raise ConfigError(fault)
    delta, first_reached = float(1 - Decimal(repr(float(confidence)))) / sides, None
    if true_risk is None:
        errors = errors or 0
        rows = int(rows_for_errors(np.array([errors]), max_risk, delta)[0])
    else:
        power = power or PLANNED_POWER
        found = rows_for_power(max_risk, true_risk, power, delta)
        if found is None:
            raise ConfigError(
                "The true risk is too close to the limit for any practical sample. Widen the gap."
            )
        rows, errors, first_reached = found.rows, found.errors, found.first_reached
    requests = math.ceil(rows / Decimal(repr(float(coverage)))) if coverage else None
    return Plan(rows, errors, max_risk, confidence, sides, true_risk, power, first_reached, requests)

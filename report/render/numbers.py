"""The one place where numbers are rounded for reading.

Bounds round outward, nothing rounds to a false 0% or 100%, and a number judged against a limit
keeps enough digits to fall on the same side of it.
"""

from __future__ import annotations

from collections.abc import Callable
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_UP, Context, Decimal
from typing import TYPE_CHECKING, Literal, TypeAlias

if TYPE_CHECKING:
    from signoff.metrics.core.measures import Limit

Rounding: TypeAlias = Literal["nearest", "lower", "upper"]
UNDEFINED = "undefined"
_MODES = {"nearest": ROUND_HALF_UP, "lower": ROUND_FLOOR, "upper": ROUND_CEILING}
_WIDE = Context(prec=80)


def count(number: int) -> str:
    return f"{number:,}"


def percent(share: float | None, rounding: Rounding = "nearest", limit: Limit | None = None) -> str:
    """Spell a share as a percentage.

    >>> percent(0.86619), percent(0.86619, "lower"), percent(0.999996, "upper"), percent(1e-6)
    ('86.6%', '86.6%', '99.9996%', '0.000100%')
    """
    if share is None:
        return UNDEFINED
    exact = Decimal(repr(float(share))) * 100
    if exact in (0, 100):
        return f"{abs(exact):.0f}%"
    places = max(1, 2 - exact.adjusted(), -(100 - abs(exact)).adjusted())
    return _digits(exact, places, rounding, limit, 100) + "%"


def points(gap: float | None, rounding: Rounding = "nearest", limit: Limit | None = None) -> str:
    """Spell a difference of two shares."""
    return as_points(percent(gap, rounding, limit))


def as_points(percentage: str) -> str:
    return percentage.replace(
        "%", "\N{NO-BREAK SPACE}" + ("point" if percentage.lstrip("−") == "1%" else "points")
    )


def amount(value: float | None, rounding: Rounding = "nearest", limit: Limit | None = None) -> str:
    """Spell a value with three significant digits, or with all of those before the point."""
    if value is None:
        return UNDEFINED
    exact = Decimal(repr(float(value)))
    if not exact.is_finite():
        return "infinite"
    magnitude = Decimal(f"{value:.12g}").adjusted()  # 0.09999999999999999 has the digits of 0.1
    return _digits(exact, max(0, 2 - magnitude) if exact else 0, rounding, limit, 1)


def area(value: float | None, rounding: Rounding = "nearest", limit: Limit | None = None) -> str:
    """Spell AP, AUC or another score from 0 to 1."""
    if value is None:
        return UNDEFINED
    exact = Decimal(repr(float(value)))
    return _digits(exact, max(3, 1 - exact.adjusted(), -(1 - exact).adjusted()), rounding, limit, 1)


def exact(value: float | Decimal) -> str:
    """Spell a cost, a total or a limit with all of its digits."""
    number = value if isinstance(value, Decimal) else Decimal(repr(float(value)))
    return _signed(f"{number.normalize(_WIDE) + 0:,f}") if number else "0"


def exact_percent(share: float | Decimal) -> str:
    return exact(Decimal(repr(float(share))) * 100) + "%"


def threshold(score: float) -> str:
    """Spell a score so that it reads back to the same double, and so with the ASCII minus."""
    return repr(score).removesuffix(".0")


def shortest(score: float, rounding: Rounding, will_do: Callable[[float], bool]) -> float:
    """Round a finite score to the fewest digits that will do.

    >>> shortest(0.19126761, "lower", lambda rounded: rounded > 0.18333)
    0.19
    """
    exact = Decimal(repr(score))
    steps = (Decimal(1).scaleb(exact.adjusted() - digits) for digits in range(17))
    return next(filter(will_do, (float(exact.quantize(step, _MODES[rounding])) for step in steps)), score)


def plus(printed: str) -> str:
    """Show the sign of a difference."""
    return printed if printed.startswith("−") or set(printed).isdisjoint("123456789") else "+" + printed


def p_value(p: float) -> str:
    return "p < 0.0001" if p < 1e-4 else f"p = {amount(p, 'upper')}"


def _digits(value: Decimal, places: int, rounding: Rounding, limit: Limit | None, scale: int) -> str:
    while True:
        rounded = value.quantize(Decimal(1).scaleb(-places), _MODES[rounding], _WIDE)
        if limit is None or limit.met_by(float(rounded / scale)) == limit.met_by(float(value / scale)):
            return _signed(f"{rounded + 0:,f}")
        places += 1


def _signed(digits: str) -> str:
    return digits.replace("-", "−")


def confidence(error: float) -> str:
    """Return the confidence that an error level leaves, rounded down.

    >>> confidence(0.05), confidence(0.0125), confidence(0.05 / 12), confidence(2.5e-10)
    ('95%', '98.75%', '99.58%', '99.999999975%')
    """
    missing = Decimal(f"{error:.12g}") * 100
    step = Decimal(1).scaleb(min(missing.adjusted() - 1, -2))
    return f"{(100 - missing).quantize(step, ROUND_FLOOR).normalize():f}%"


def level(delta: float) -> str:
    """Spell an error level, which a share of three would otherwise give seventeen digits."""
    return exact(float(f"{delta:.6g}"))

"""A rate that a user measured on some cases, and so knows only within limits."""

import re
from decimal import Decimal
from fractions import Fraction
from typing import NamedTuple

_COUNTS = re.compile(r"\s*([0-9]{1,12})\s*/\s*([0-9]{1,12})\s*")


class MeasuredRate(NamedTuple):
    """So many events among so many cases."""

    k: int
    n: int

    @classmethod
    def of(cls, stated: object) -> "MeasuredRate | None":
        """Return the counts in a setting, or None if it has none.

        >>> MeasuredRate.of("26/30"), MeasuredRate.of(0.8)
        (MeasuredRate(k=26, n=30), None)
        """
        found = _COUNTS.fullmatch(stated) if isinstance(stated, str) else None
        return cls(int(found[1]), int(found[2])) if found else None


def rate_in(stated: str | Decimal) -> Fraction:
    """Return the rate that a setting gives, as a number or as counts."""
    return Fraction(*counts) if (counts := MeasuredRate.of(stated)) else Fraction(stated)

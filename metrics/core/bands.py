"""The names of the bands into which edges divide a number."""

from collections.abc import Sequence
from itertools import pairwise


def band_names(edges: Sequence[float]) -> list[str]:
    """Name each band, from the lowest up.

    >>> band_names([40, 65])
    ['under 40', '40 to under 65', '65 and over']
    """
    shown = [repr(float(edge)).removesuffix(".0") for edge in edges]
    between = (f"{low} to under {high}" for low, high in pairwise(shown))
    return [f"under {shown[0]}", *between, f"{shown[-1]} and over"]

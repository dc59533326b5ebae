"""Names the places where a stored value is not what it should be."""

import math
from collections.abc import Iterator
from typing import Any

from pydantic_core import to_jsonable_python

from signoff.report.record.digests import EXACT_KEYS

# Another release of SciPy may move the last digits of a bound.
_RELATIVE, _ABSOLUTE = 1e-8, 1e-13


def is_close(stored: float, due: float) -> bool:
    return math.isclose(stored, due, rel_tol=_RELATIVE, abs_tol=_ABSOLUTE)


def differences(stored: Any, due: Any, where: str = "") -> Iterator[str]:
    """Compare two values that JSON can hold, at any depth."""
    return _differences(*to_jsonable_python([stored, due]), where=where)


def _differences(stored: Any, due: Any, *, where: str) -> Iterator[str]:
    if isinstance(stored, dict) and isinstance(due, dict):
        for key in due | stored:
            yield from _differences(stored.get(key), due.get(key), where=f"{where}.{key}".lstrip("."))
    elif isinstance(stored, list) and isinstance(due, list) and len(stored) == len(due):
        for index, items in enumerate(zip(stored, due, strict=True)):
            yield from _differences(*items, where=f"{where}[{index}]")
    elif stored != due:
        may_round = isinstance(stored, float) and isinstance(due, float) and not where.endswith(EXACT_KEYS)
        if not (may_round and is_close(stored, due)):
            yield f"{where} is {stored!r:.70}, but should be {due!r:.70}"

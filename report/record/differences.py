"""Names the places where a stored value is not what it should be."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from pydantic_core import to_jsonable_python


@dataclass(frozen=True, kw_only=True)
class Comparer:
    tolerance: float  # relative. Another release of SciPy may move the last digits of a bound
    floor: float  # absolute
    exact: tuple[str, ...]  # keys that get no tolerance
    only_stored_keys: bool = False  # for a format that is older than the classes it is compared with

    def differences(self, stored: Any, expected: Any, where: str = "") -> Iterator[str]:
        yield from self._walk(*to_jsonable_python([stored, expected]), where=where)

    def _walk(self, stored: Any, expected: Any, *, where: str) -> Iterator[str]:
        if isinstance(stored, dict) and isinstance(expected, dict):
            for key in stored if self.only_stored_keys else expected | stored:
                yield from self._walk(stored.get(key), expected.get(key), where=f"{where}.{key}".lstrip("."))
        elif isinstance(stored, list) and isinstance(expected, list) and len(stored) == len(expected):
            for index, pair in enumerate(zip(stored, expected, strict=True)):
                yield from self._walk(*pair, where=f"{where}[{index}]")
        elif stored != expected and not self._close(stored, expected, where):
            yield f"{where} is {stored!r:.70}, but should be {expected!r:.70}"

    def _close(self, stored: Any, expected: Any, where: str) -> bool:
        if isinstance(stored, str) and expected in (math.inf, -math.inf):
            return stored == str(expected)
        rounded = isinstance(stored, float) and isinstance(expected, float) and not where.endswith(self.exact)
        return rounded and math.isclose(stored, expected, rel_tol=self.tolerance, abs_tol=self.floor)

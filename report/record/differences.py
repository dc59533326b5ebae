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
    listings: tuple[str, ...] = ()  # keys that hold the first few of something, however many that was then

    def differences(self, stored: Any, expected: Any, where: str = "", loaded: Any = None) -> Iterator[str]:
        """`loaded` is `stored` as today's classes read it. A field that only it has was added since."""
        yield from self._walk(*to_jsonable_python([stored, expected, loaded]), where=where)

    def _walk(self, stored: Any, expected: Any, loaded: Any, *, where: str) -> Iterator[str]:
        if isinstance(stored, dict) and isinstance(expected, dict):
            loaded = loaded if isinstance(loaded, dict) else {}
            for key in stored if self.only_stored_keys else expected | stored:
                if key in stored or key not in loaded:
                    within = (each.get(key) for each in (stored, expected, loaded))
                    yield from self._walk(*within, where=f"{where}.{key}".lstrip("."))
        elif self._pair_up(stored, expected, where):
            loaded = loaded if isinstance(loaded, list) else stored
            for index, items in enumerate(zip(stored, expected, loaded, strict=False)):
                yield from self._walk(*items, where=f"{where}[{index}]")
        elif stored != expected and not self._close(stored, expected, where):
            yield f"{where} is {stored!r:.70}, but should be {expected!r:.70}"

    def _pair_up(self, stored: Any, expected: Any, where: str) -> bool:
        """Whether they are lists to compare item by item."""
        if not (isinstance(stored, list) and isinstance(expected, list)):
            return False
        return len(stored) == len(expected) or bool(stored and expected and where.endswith(self.listings))

    def _close(self, stored: Any, expected: Any, where: str) -> bool:
        if isinstance(stored, str) and expected in (math.inf, -math.inf):
            return stored == str(expected)
        rounded = isinstance(stored, float) and isinstance(expected, float) and not where.endswith(self.exact)
        return rounded and math.isclose(stored, expected, rel_tol=self.tolerance, abs_tol=self.floor)

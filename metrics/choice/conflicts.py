"""Why no policy meets the constraints."""

from dataclasses import dataclass

import numpy as np

from signoff.metrics.choice.region import Region
from signoff.metrics.choice.search import cheapest
from signoff.metrics.core.measures import Limit


@dataclass(frozen=True)
class Conflict:
    """A constraint that cannot hold with the others listed, and the nearest value that can."""

    limit: Limit
    nearest: float | None


def conflicts(everything: Region, constraints: list[Limit]) -> tuple[Conflict, ...]:
    """Return a set of constraints that cannot hold together, from which none can be spared."""
    needed = list(dict.fromkeys(constraints))
    for limit in tuple(needed):
        others = [other for other in needed if other != limit]
        if cheapest(everything.meeting(others)) is None:
            needed = others
    found = []
    for limit in needed:
        values = everything.meeting([other for other in needed if other != limit]).attainable(limit.measure)
        values = values[~np.isnan(values)]
        best = values.max if limit.side == "min" else values.min
        found.append(Conflict(limit, float(best()) if len(values) else None))
    return tuple(found)

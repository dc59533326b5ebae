"""The methods that a stored claim may name. This list only grows.

Each is mathematics with one right answer. A better bound gets a new revision, and the old one stays here.
A method that proves unsound is marked as withdrawn, and `verify` then refuses every claim that rests on it.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

from signoff.metrics.bounds.design import ByClass, Clusters, Design, IndependentRows, LevelByLevel
from signoff.metrics.choice.certify import Search


@dataclass(frozen=True)
class Method:
    """A named bound. `design` takes how the rows were drawn, and returns what bounds them in this way."""

    design: Callable[[Design], Design]
    withdrawn: str | None = None  # the reason
    superseded: bool = False  # it takes the AUC and differences as 0.2.0 did


@dataclass(frozen=True)
class Certificate:
    """A named certificate. With no `search`, it is the ordinary bound of a monotone rate."""

    search: Search | None
    withdrawn: str | None = None


# Revision 0 knew no weights, strata or caps, so naming it cannot set those aside.
_REVISION_0 = Method(
    lambda drawn: LevelByLevel() if drawn in (IndependentRows(), Clusters()) else drawn, superseded=True
)
_APART = Method(
    lambda drawn: replace(drawn, melds=False) if isinstance(drawn, ByClass) else drawn, superseded=True
)
_REVISION_1 = Method(lambda drawn: drawn)

METHODS: dict[str, Method] = {
    "clopper-pearson/0": _REVISION_0,
    "gaffke/0": _REVISION_0,
    "by-class/0": _REVISION_0,
    "clopper-pearson/1": _REVISION_1,
    "gaffke/1": _REVISION_1,
    "by-class/1": _APART,
    "hoeffding/1": _APART,
    "two-bounds/1": _APART,
    "two-bounds/2": _REVISION_1,
    "melded/1": _REVISION_1,
    "melded-ratio/1": _REVISION_1,
    "two-bounds-ratio/1": _REVISION_1,
    "expected/1": _REVISION_1,
    "blocks/1": _REVISION_1,
    "paired-ratio/1": _REVISION_1,
    "gaffke-capped/1": _REVISION_1,  # wherever the evidence has `capped`, which that of "gaffke/1" lacks
    "measured-rates/1": _REVISION_1,
}
CERTIFICATES: dict[str, Certificate] = {
    "staircase/1": Certificate("staircase"),
    "sgr/1": Certificate("sgr"),
    "monotone/1": Certificate(None),
}


@dataclass(frozen=True)
class Breaches:
    """How a check tells a breach from chance. `bounds` names the revision of the bounds on its runs."""

    bounds: str | None  # None if each period was judged alone, and a miss by chance was called open
    withdrawn: str | None = None


BREACHES: dict[str, Breaches] = {"alone/1": Breaches(None), "windows/1": Breaches("gaffke/1")}


def objection(name: str, entry: Method | Certificate | Breaches | None) -> str | None:
    """Say why no claim may rest on the method of this name, if there is a reason."""
    if entry is None:
        return f"rests on the method {name!r:.40}, which this signoff does not know. Upgrade signoff"
    return entry.withdrawn and f"rests on the method {name}, which was withdrawn: {entry.withdrawn}"

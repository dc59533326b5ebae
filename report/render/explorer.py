"""The HTML report's explorer: the tables and looked-up values that its script works from."""

import base64
import math
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from signoff.metrics.choice.edges import in_the_gaps
from signoff.metrics.core.cases import Floats, Ints
from signoff.metrics.core.costs import Prices
from signoff.metrics.core.counts import CountTable
from signoff.metrics.core.measures import RATES, Limit, Measure, needs_labels
from signoff.metrics.core.policy import Policy
from signoff.metrics.core.pricing import Pricing
from signoff.metrics.describe.sensitivity import PriceScenario, price_scenarios
from signoff.report.record import thresholds
from signoff.report.record.manifest import of_target
from signoff.report.record.thresholds import Tables
from signoff.report.render import numbers
from signoff.report.render.markup import plain
from signoff.report.render.messages import Messages
from signoff.report.study.judgement import Findings
from signoff.report.study.movable import Movable, TablesAtHand

EMBEDDED_UP_TO = 1_000_000  # distinct scores
SUBSET = 100_000
MOST_PACKED = 9_000_000  # characters for all the tables, which keeps a page under 10 MB
_SHARE_OF_SEVERAL = 0.3  # of that room, for all the targets, whose charts need the rest
_NEIGHBOURS = 500  # on each side of the policy, in a subset
_ALWAYS_WHOLE = 50  # candidates, of a small segment among large ones
_LAST_BLOCK = zlib.compress(b"", wbits=-15)
_ROOM_FOR_SUBSET = 1_500_000
_EXACT_IN_A_DOUBLE = 2**53
_STEPS = ("1", "1.25", "1.5", "2", "2.5", "3", "4", "5", "6", "8")
FACTORS = (
    *(Fraction(step) * Fraction(10) ** power for power in range(-2, 2) for step in _STEPS),
    Fraction(100),
)


@dataclass(frozen=True, kw_only=True)
class Embedded:
    """One table in the page. Only one that is also stored as a file has a `stem`."""

    stem: str | None
    file_name: str | None
    value: str | None  # of the segment whose rows it has
    candidates: int  # in the whole table
    is_subset: bool
    size: int  # distinct scores in the page
    count_bytes: dict[str, int]  # for each set of running sums
    has_unlabelled: bool
    amount_unit: Fraction
    has_totals: bool  # the script could not work out every digit of the costs
    columns: list[str]  # of the file
    units: dict[str, float]  # of the file's further sums
    packed: str


def has_explorer(f: Findings, tables: Tables | None) -> bool:
    """Say whether a threshold can be moved. Stored files have no tables for rules or segments."""
    if isinstance(tables, TablesAtHand):
        return bool(tables.movable)
    return bool(tables and f.settings.has_threshold and f.shown_policy.is_plain)


class Explorer:
    """One target's explorer. `every_target` has the tables of all the targets that share the page."""

    def __init__(self, findings: Findings, tables: Tables, every_target: Sequence[Tables] = ()) -> None:
        self._findings, self._tables, self._every_target = findings, tables, every_target or [tables]
        stated = {"gate": findings.settings.gates, "constraint": findings.settings.constraints}
        self.limits = [(role, limit) for role, limits in stated.items() for limit in limits]
        self.scenarios = self._price_scenarios()
        self._at_hand = (
            tables if isinstance(tables, TablesAtHand) else TablesAtHand(tables.choosing, tables.judged)
        )
        movable = self._at_hand.movable
        stored = list(thresholds.by_stem(tables).items()) if findings.shown_policy.is_plain else []
        share = 1.0
        if findings.target is not None:  # there is no paged table, so only the choosing rows are needed
            stored, share = [] if movable else stored[-1:], _SHARE_OF_SEVERAL / len(self._every_target)
        self._room = MOST_PACKED * share
        # The stored tables are paged, and the rows that chose the policy come first.
        self.tables = [
            self._fitted(Movable(None, table), stem, share, later=len(stored) - at + bool(movable))
            for at, (stem, table) in enumerate(stored, 1)
        ][::-1]
        scores, share = sum(len(part.table) for part in movable), self._room / MOST_PACKED
        # A copy of each table, so that what it caches is freed before the next.
        copies = (replace(part, table=replace(part.table)) for part in movable)
        self.parts = [self._fitted(part, None, share * len(part.table) / scores) for part in copies]
        self.embedded = [*self.parts, *self.tables]
        self.parts = self.parts or self.tables[:1]

    @property
    def unknown(self) -> set[str]:
        """Return the measures that the explorer withholds."""
        f = self._findings
        found = set(f.unknown) if f.choice_shows else {*f.unknown, "cost"}
        lacks_rows = f.choice.counts.dropped and not self._at_hand.movable
        if lacks_rows and (f.choice.outcome is None or f.choice.outcome.unlabelled):
            found |= {name for name in RATES if not needs_labels(name)}
        return found

    def _price_scenarios(self) -> list[PriceScenario]:
        """Return the cheapest policy at other values of one price, if the stated value is among them."""
        f, table = self._findings, self._tables.choosing
        if not (f.has_costs and f.choice_shows and f.shown_policy.is_plain):
            return []
        found = price_scenarios(table, f.prices, f.shown_policy, f.optimum.policy, FACTORS)
        found = tuple(each for each in found if each.name == f.traits.varied_prices[0])
        if len(found) < 2 or not any(each.factor == 1 for each in found):
            return []
        on_grid = f.settings.data.resolution is not None
        return [each if on_grid else replace(each, best=in_the_gaps(each.best, table)) for each in found]

    def _fitted(self, part: Movable, stem: str | None, share: float, later: int = 0) -> Embedded:
        """Embed a table whole if that leaves room for a subset of each `later` one, or else in part."""
        density = min(MOST_PACKED * share / _ROOM_FOR_SUBSET, 1) if stem else share
        room = self._room - later * _ROOM_FOR_SUBSET if stem else MOST_PACKED * share
        is_large = thresholds.bulk(part.table) > max(EMBEDDED_UP_TO * share, _ALWAYS_WHOLE)
        embedded = self._embed(part, stem, self._subset(part, density) if is_large else None)
        if not is_large and len(embedded.packed) > room and len(part.table) > _ALWAYS_WHOLE:
            embedded = self._embed(part, stem, self._subset(part, density))
        self._room -= len(embedded.packed)
        return embedded

    def _subset(self, part: Movable, density: float) -> Ints:
        """Return an even spread of the candidates, with the policy's neighbours and each cheapest one."""
        table, policy = part.table, self._findings.shown_policy.of(part.value)
        reach, size = int(_NEIGHBOURS * density), int(SUBSET * density)
        near = [np.arange(cut - reach, cut + reach + 1) for cut in policy.cuts(table)]
        cheapest = [np.array(each.best.cuts(table)) for each in self.scenarios]
        even = np.linspace(0, len(table), max(size * len(table) // thresholds.bulk(table), 2))
        kept = np.zeros(len(table) + 1, np.bool_)
        wanted = np.concatenate([even.astype(np.int64), table.hull, *near, *cheapest])
        kept[np.clip(wanted, 0, len(table))] = True
        return np.flatnonzero(kept)

    def _embed(self, part: Movable, stem: str | None, subset: Ints | None) -> Embedded:
        table, unlabelled, prices = part.table, part.unlabelled, self._findings.prices
        kept = table if subset is None else table.take(subset)
        if unlabelled is not None and subset is not None:
            unlabelled = unlabelled.take(subset)
        totals = file_name = None
        if stem:
            alike = (own[stem] for own in map(thresholds.by_stem, self._every_target) if stem in own)
            file_name = of_target(f"{stem}.{thresholds.suffix_for(alike)}", self._findings.target)
            pricing = Pricing(prices, kept)
            if table.scale is not None or pricing.beyond_reach >= _EXACT_IN_A_DOUBLE:
                totals = pricing.single_costs()
        count_bytes, packed = _pack(kept, unlabelled, totals)
        return Embedded(
            stem=stem,
            file_name=file_name,
            value=part.value,
            candidates=len(table) + 1,
            is_subset=subset is not None,
            size=len(kept),
            count_bytes=count_bytes,
            has_unlabelled=unlabelled is not None,
            amount_unit=table.scale.amount_unit if table.scale else Fraction(),
            has_totals=totals is not None,
            columns=thresholds.frame(table, prices, slice(1)).collect_schema().names() if stem else [],
            units=thresholds.units(table) if stem else {},
            packed=packed,
        )

    def _described(self, limit: Limit) -> dict[str, Any]:
        """Describe a limit. The page holds no baseline, and no groups but the policy's own segments."""
        is_of_segments = self._at_hand.has_every_segment and limit.column == self._findings.shown_policy.by
        covered = [at for at, part in enumerate(self.parts) if limit.covers(part.value or "")]
        return {
            "measure": limit.measure,
            "isFloor": limit.side == "min",
            "value": limit.value,
            "byAmount": limit.by_amount,
            "isKnown": (is_of_segments or not limit.column)
            and not (limit.against or limit.is_free_of_policy),
            "parts": covered if limit.column else None,
            "between": limit.between and ("ratio" if limit.ratio else "gap"),
        }

    def settings(self, messages: Messages) -> dict[str, Any]:
        """Return all that the script is told, beside the packed tables."""
        f, prices = self._findings, self._findings.prices
        script, unit = messages.names["script"], prices.price("error")
        grid = f.settings.data.resolution
        scale = math.lcm(*(price.denominator for price in prices.cells))
        return {
            "kind": f.kind,
            "sign": 1 if f.shown_policy.direction == "higher" else -1,
            "nothing": messages.names["t"]["nothing"],
            "unit": plain(messages.names["say"].unit),
            "unknown": sorted(self.unknown),
            "policy": [_edges(f.shown_policy.of(part.value)) for part in self.parts],
            "ruled": self._at_hand.ruled,
            "ruledOfParts": [part.ruled for part in self._at_hand.movable],
            "shaded": _edges(f.policy) if f.policy else [],
            "prices": _listed(prices, scale),
            "scale": float(scale),
            "overlooked": _over_one_denominator([prices.overlooked]),
            "rates": {name: _cells_of(rate.measure) for name, rate in RATES.items()},
            "listed": f.traits.listed,
            "limits": [self._described(limit) for _, limit in self.limits],
            "grid": grid and [float(part) for part in grid.as_integer_ratio()],
            "tables": [
                {
                    "size": table.size,
                    "countBytes": table.count_bytes,
                    "hasUnlabelled": table.has_unlabelled,
                    "amountUnit": float(table.amount_unit),
                    "costs": _over_one_denominator(
                        [*prices.cells, *(price * table.amount_unit for price in prices.per_amount)]
                    ),
                    "file": table.stem,
                    "hasTotals": table.has_totals,
                    "columns": table.columns,
                    "units": table.units,
                    "subset": plain(script.subset(table)),
                }
                for table in self.embedded
            ],
            "scenarios": [
                {
                    "stated": s.factor == 1,
                    "price": plain(
                        script.price(s, s.price / unit if unit > 0 and not prices.follows_amounts else None)
                    ),
                    "prices": _listed(prices.times(s.name, Fraction(s.factor))),
                    "best": _edges(s.best),
                    "answer": plain(script.answer(s)),
                }
                for s in self.scenarios
            ],
        }


def _cells_of(rate: Measure) -> list[list[int]]:
    """Return the cells of a rate's events, and those that it is taken over, unlabelled rows included."""
    return [[cell for cell, worth in rate.worth.items() if worth], list(rate.worth)]


def _listed(prices: Prices, scale: int = 1) -> list[list[float]]:
    return [[float(price * scale) for price in part] for part in (prices.cells, prices.per_amount)]


def _over_one_denominator(fractions: list[Fraction]) -> list[str]:
    """Return the common denominator and then each numerator, as text, which keeps every digit in JSON."""
    denominator = math.lcm(*(each.denominator for each in fractions))
    return [str(each * denominator) for each in (Fraction(1), *fractions)]


def _edges(policy: Policy) -> list[str | None]:
    return [None if score is None else numbers.threshold(score) for score in policy.edges]


def _pack(
    table: CountTable, unlabelled: CountTable | None, totals: Floats | None
) -> tuple[dict[str, int], str]:
    """Pack the differences between neighbours, byte plane by byte plane, deflated.

    Scores stay exact doubles.
    """

    def by_name(of: CountTable) -> dict[str, CountTable | None]:
        return {"counts": of, "weights": of.weights, "amounts": of.amounts}

    columns, count_bytes = [(_changed_bits(table.scores), 8)], {}
    for name, sums in by_name(table).items():
        if sums is None:
            continue
        running = [sums.tp, sums.fp]
        if unlabelled is not None:
            more = by_name(unlabelled)[name]
            running.append(np.zeros_like(sums.fp) if more is None else more.fp)
        differences = [np.diff(each).astype("<u8") for each in running]
        count_bytes[name] = (max(int(steps.max()) for steps in differences).bit_length() + 7) // 8
        columns += [(steps, count_bytes[name]) for steps in differences]
    if totals is not None:
        columns.append((_changed_bits(totals), 8))
    planes = (steps.view(np.uint8)[plane::8].tobytes() for steps, width in columns for plane in range(width))
    return count_bytes, base64.b64encode(b"".join([*map(_deflated, planes), _LAST_BLOCK])).decode()


def _deflated(plane: bytes) -> bytes:
    """Deflate a plane into blocks that others can follow.

    A score's last bytes are noise, which is only stored.
    """
    sample = plane[:: len(plane) // 4096 + 1]
    is_noise = len(zlib.compress(sample, 1)) > len(sample)
    deflater = zlib.compressobj(0 if is_noise else 1, wbits=-15, strategy=zlib.Z_RLE)
    return deflater.compress(plane) + deflater.flush(zlib.Z_SYNC_FLUSH)


def _changed_bits(doubles: Floats) -> NDArray[np.uint64]:
    bits = doubles.astype("<f8").view("<u8")
    return np.asarray(bits ^ np.concatenate([np.zeros(1, "<u8"), bits[:-1]]), "<u8")

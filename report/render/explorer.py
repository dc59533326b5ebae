"""The HTML report's explorer: the tables and looked-up values that its script works from."""

import base64
import math
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from signoff.metrics.core.cases import Floats, Ints
from signoff.metrics.core.costs import Prices
from signoff.metrics.core.counts import CountTable
from signoff.metrics.core.measures import RATES, Limit
from signoff.metrics.core.policy import Policy
from signoff.metrics.core.pricing import Pricing
from signoff.metrics.describe.sensitivity import price_scenarios
from signoff.report.record import thresholds
from signoff.report.record.manifest import of_target
from signoff.report.record.thresholds import Tables
from signoff.report.render import numbers
from signoff.report.render.markup import plain
from signoff.report.render.messages import Messages
from signoff.report.study.judgement import Findings

EMBEDDED_UP_TO = 1_000_000  # distinct scores
SUBSET = 100_000
MOST_PACKED = 9_000_000  # characters for all the tables, which keeps a page under 10 MB
_SHARE_OF_SEVERAL = 0.3  # of that room, for all the targets, whose charts need the rest
_NEIGHBOURS = 500  # on each side of the policy, in a subset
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
    stem: str
    file_name: str
    candidates: int  # in the whole table
    is_subset: bool
    size: int  # distinct scores in the page
    count_bytes: dict[str, int]  # for each pair of running sums
    amount_unit: Fraction
    has_totals: bool  # the script could not work out every digit of the costs
    columns: list[str]  # of the file
    units: dict[str, float]  # of the file's further sums
    packed: str


class Explorer:
    """One target's explorer. `every_target` has the tables of all the targets that share the page."""

    def __init__(self, findings: Findings, tables: Tables, every_target: Sequence[Tables] = ()) -> None:
        self._findings, self._every_target = findings, every_target or [tables]
        self.cells = findings.shown_policy.counts(tables.choosing)
        stated = {"gate": findings.settings.gates, "constraint": findings.settings.constraints}
        self.limits = [(role, limit) for role, limits in stated.items() for limit in limits]
        scenarios = price_scenarios(
            tables.choosing, findings.prices, findings.shown_policy, findings.optimum.policy, FACTORS
        )
        self._scenarios = [each for each in scenarios if each.name == findings.traits.varied_prices[0]]
        by_stem, share = list(thresholds.by_stem(tables).items()), 1.0
        if findings.target is not None:  # there is no paged table, so only the choosing rows are needed
            by_stem, share = by_stem[-1:], _SHARE_OF_SEVERAL / len(self._every_target)
        room, self.tables = MOST_PACKED * share, list[Embedded]()
        self._density = min(room / _ROOM_FOR_SUBSET, 1)
        for at, (stem, table) in enumerate(by_stem, 1):
            is_large = thresholds.bulk(table) > EMBEDDED_UP_TO * share
            embedded = self._embed(stem, table, is_subset=is_large)
            if not is_large and len(embedded.packed) > room - (len(by_stem) - at) * _ROOM_FOR_SUBSET:
                embedded = self._embed(stem, table, is_subset=True)
            room -= len(embedded.packed)
            self.tables.insert(0, embedded)  # the rows that chose the policy come first

    def _subset(self, table: CountTable) -> Ints:
        """Return an even spread of the candidates, with the policy's neighbours and each cheapest one."""
        reach, size = int(_NEIGHBOURS * self._density), int(SUBSET * self._density)
        near = [np.arange(cut - reach, cut + reach + 1) for cut in self._findings.shown_policy.cuts(table)]
        cheapest = [np.array(each.best.cuts(table)) for each in self._scenarios]
        even = np.linspace(0, len(table), size * len(table) // thresholds.bulk(table)).astype(np.int64)
        kept = np.zeros(len(table) + 1, np.bool_)
        kept[np.clip(np.concatenate([even, table.hull, *near, *cheapest]), 0, len(table))] = True
        return np.flatnonzero(kept)

    def _embed(self, stem: str, table: CountTable, *, is_subset: bool) -> Embedded:
        kept = table.take(self._subset(table)) if is_subset else table
        suffix = thresholds.suffix_for(
            thresholds.by_stem(each).get(stem, table) for each in self._every_target
        )
        prices = self._findings.prices
        pricing = Pricing(prices, kept)
        has_totals = table.scale is not None or pricing.beyond_reach >= _EXACT_IN_A_DOUBLE
        count_bytes, packed = _pack(kept, pricing.single_costs() if has_totals else None)
        return Embedded(
            stem=stem,
            file_name=of_target(f"{stem}.{suffix}", self._findings.target),
            candidates=len(table) + 1,
            is_subset=is_subset,
            size=len(kept),
            count_bytes=count_bytes,
            amount_unit=table.scale.amount_unit if table.scale else Fraction(),
            has_totals=has_totals,
            columns=thresholds.frame(table, prices, slice(1)).collect_schema().names(),
            units=thresholds.units(table),
            packed=packed,
        )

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
            "policy": _edges(f.shown_policy),
            "shaded": _edges(f.policy) if f.policy else [],
            "prices": _listed(prices, scale),
            "scale": float(scale),
            "overlooked": _over_one_denominator([prices.overlooked]),
            "rates": {name: [rate.events, rate.among] for name, rate in RATES.items()},
            "listed": f.traits.listed,
            "limits": [_described(limit) for _, limit in self.limits],
            "grid": grid and [float(part) for part in grid.as_integer_ratio()],
            "tables": [
                {
                    "size": table.size,
                    "countBytes": table.count_bytes,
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
                for table in self.tables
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
                for s in self._scenarios
            ],
        }


def _described(limit: Limit) -> dict[str, Any]:
    return {
        "measure": limit.measure,
        "isFloor": limit.side == "min",
        "value": limit.value,
        "byAmount": limit.by_amount,
        # The page holds no groups and no baseline.
        "isKnown": not (limit.column or limit.against or limit.is_free_of_policy),
    }


def _listed(prices: Prices, scale: int = 1) -> list[list[float]]:
    return [[float(price * scale) for price in part] for part in (prices.cells, prices.per_amount)]


def _over_one_denominator(fractions: list[Fraction]) -> list[str]:
    """Return the common denominator and then each numerator, as text, which keeps every digit in JSON."""
    denominator = math.lcm(*(each.denominator for each in fractions))
    return [str(each * denominator) for each in (Fraction(1), *fractions)]


def _edges(policy: Policy) -> list[str | None]:
    return [None if score is None else numbers.threshold(score) for score in policy.edges]


def _pack(table: CountTable, totals: Floats | None) -> tuple[dict[str, int], str]:
    """Differences between neighbours, byte plane by byte plane, deflated. Scores stay exact doubles."""
    columns, count_bytes = [(_changed_bits(table.scores), 8)], {}
    for name, sums in (("counts", table), ("weights", table.weights), ("amounts", table.amounts)):
        if sums is not None:
            pair = [np.diff(running).astype("<u8") for running in (sums.tp, sums.fp)]
            count_bytes[name] = (max(int(steps.max()) for steps in pair).bit_length() + 7) // 8
            columns += [(steps, count_bytes[name]) for steps in pair]
    if totals is not None:
        columns.append((_changed_bits(totals), 8))
    planes = (steps.view(np.uint8)[plane::8].tobytes() for steps, width in columns for plane in range(width))
    return count_bytes, base64.b64encode(b"".join([*map(_deflated, planes), _LAST_BLOCK])).decode()


def _deflated(plane: bytes) -> bytes:
    """Blocks that others can follow. A score's last bytes are noise, which is only stored."""
    sample = plane[:: len(plane) // 4096 + 1]
    is_noise = len(zlib.compress(sample, 1)) > len(sample)
    deflater = zlib.compressobj(0 if is_noise else 1, wbits=-15, strategy=zlib.Z_RLE)
    return deflater.compress(plane) + deflater.flush(zlib.Z_SYNC_FLUSH)


def _changed_bits(doubles: Floats) -> NDArray[np.uint64]:
    bits = doubles.astype("<f8").view("<u8")
    return np.asarray(bits ^ np.concatenate([np.zeros(1, "<u8"), bits[:-1]]), "<u8")

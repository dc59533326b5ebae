"""Chooses the edges of several segments together, beside rows whose actions are settled.

A setting gives each segment a flag cut and a clear cut, as places on that segment's grid. What a setting
does to any set of rows is a sum over the segments, so thousands of settings are counted at once.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from signoff.metrics.choice.aim import FAINT_CHANCE, chance_needed
from signoff.metrics.choice.normal_model import Part
from signoff.metrics.core.cases import BY_SCORE, Cases, Floats, Ints, blocks, flagging_sign
from signoff.metrics.core.cells import Action, Cell
from signoff.metrics.core.costs import Prices
from signoff.metrics.core.counts import CountTable
from signoff.metrics.core.measures import Limit, Measure, measure
from signoff.metrics.core.policy import Policy, cell_counts

_ROWS, _WEIGHTS, _AMOUNTS, _SQUARES = 0, 1, 2, 3  # what is summed. Three kinds of product begin at the last
_MOVES, _MOST_PLACES, _FEWEST_PLACES = 2400, 400, 8
_ROUNDS = 12
_LUCK = 1.1  # cases, times a cube root


class Grids:
    """Some candidates of each segment's table, and the place of each choosing row among them."""

    def __init__(self, tables: Sequence[CountTable], kept: Sequence[Sequence[int]], edges: int) -> None:
        size = int(np.clip(_MOVES // max(len(tables) * edges, 1), _FEWEST_PLACES, _MOST_PLACES))
        self.tables = tables
        self.cuts = [_grid(table, size, own) for table, own in zip(tables, kept, strict=True)]
        self.width = max(map(len, self.cuts), default=1)

    def places(self, cases: Cases, segments: NDArray[np.int16], settled: NDArray[np.int8]) -> Ints:
        """Return a code for the stretch of its segment that each row is in, or for its settled action."""
        places: Any = len(self.cuts) * self.width + settled.astype(np.int32)
        free = np.where(settled == BY_SCORE, segments, len(self.cuts)).astype(np.int16)
        order = np.argsort(free, kind="stable")
        ends = np.cumsum(np.bincount(free, minlength=len(self.cuts)))
        for at, (table, cuts) in enumerate(zip(self.tables, self.cuts, strict=True)):
            members = order[ends[at - 1] if at else 0 : ends[at]]
            sign = flagging_sign(table.direction)
            stretch = np.searchsorted(sign * table.scores[cuts[1:] - 1], sign * cases.scores[members])
            places[members] = at * self.width + stretch + 1
        return np.asarray(places)

    def sums(self, cases: Cases, places: Ints) -> "Sums":
        """Sum some rows, which are at these places."""
        size = len(self.cuts) * self.width + len(Action)
        found: Floats = np.zeros((1 if cases.scale is None else _SQUARES + 3, 2 * size))
        for block in blocks(len(places)):
            keys = places[block] + size * ~cases.positive[block]
            each, weights, amounts = (
                np.full(len(keys), default) if column is None else column[block].astype(np.float64)
                for column, default in ((cases.counts, 1.0), (cases.weights, 1.0), (cases.amounts, 0.0))
            )
            terms = (1, weights, amounts, weights**2, weights * amounts, amounts**2)
            for total, term in zip(found, terms, strict=False):
                total += np.bincount(keys, each * term, 2 * size)
        found = found.reshape(len(found), 2, size)
        free = found[..., : -len(Action)].reshape(len(found), 2, len(self.cuts), self.width)
        return Sums(free.cumsum(axis=-1), found[..., -len(Action) :].cumsum(axis=-1))


def _grid(table: CountTable, size: int, kept: Sequence[int]) -> Ints:
    """Return every candidate if they are few, and otherwise even steps of each class with finer tails."""
    if len(table) <= size:
        return np.arange(len(table) + 1)
    tail = np.geomspace(1e-4, 0.1, max(size // 10, 2))
    shares = np.concatenate([np.linspace(0, 1, size // 3), tail, 1 - tail])
    steps = [np.searchsorted(running, shares * running[-1]) for running in (table.tp, table.fp)]
    return np.unique(np.concatenate([*steps, [0, len(table)], kept])).astype(np.int64)


@dataclass(frozen=True)
class Sums:
    """Running sums of some rows, by what is summed and by class: down each grid, and over the actions."""

    free: Floats
    settled: Floats

    def __add__(self, other: "Sums") -> "Sums":
        return Sums(self.free + other.free, self.settled + other.settled)

    @cached_property
    def segments(self) -> Ints:
        """Return the segments in which there are any of these rows."""
        return np.flatnonzero(self.free[_ROWS, :, :, -1].sum(axis=0))

    def without_luck(self) -> "Sums":
        """Take away what a search gains by luck, which adds up over the segments.

        The best cut lies just past a lucky run of positives. With m cases of a class on its shorter side,
        that luck is about the cube root of m (Kim and Pollard 1990). The forecast allows for one cut's.
        """
        rows, totals = self.free[_ROWS], self.free[..., -1:]
        seen, shorter = rows.sum(axis=0), np.minimum(rows, totals[_ROWS] - rows)
        is_inner = (seen > 0) & (seen < seen[:, -1:])
        luck = is_inner * np.cbrt(shorter + 1) * _LUCK * (1 - 1 / max(len(self.segments), 1))
        # What a case on the shorter side weighs, on average.
        is_above = 2 * rows < totals[_ROWS]
        each = np.where(is_above, self.free, totals - self.free) / np.maximum(shorter, 1)
        each = np.where(shorter > 0, each, totals / np.maximum(totals[_ROWS], 1))
        fair = np.clip(self.free + np.array([-1, 1])[:, None, None] * luck * each, 0, totals)
        return replace(self, free=np.maximum.accumulate(fair, axis=-1))

    def at(self, settings: Ints) -> Floats:
        """Return the sums down to nothing, each setting's flag cut, each one's clear cut, and the end."""
        down_to = np.repeat(self.settled[..., :2], len(settings), axis=-1)
        for at in self.segments:
            down_to = down_to + self.free[:, :, at][..., settings[:, at].T.ravel()]
        whole = self.settled[..., -1:] + self.free[..., -1].sum(axis=-1, keepdims=True)
        return np.concatenate([0 * whole, down_to, whole], axis=-1)


class Menu(Part):
    """Some rows under each of several settings. Its candidates are those of `Sums.at`, and have no score."""

    def __init__(self, sums: Sums, settings: Ints, like: Cases) -> None:
        self._sums_at = sums.at(settings)
        no_scores = np.full(self._sums_at.shape[-1] - 1, np.nan)

        def table(of: int) -> CountTable:
            tp, fp = np.rint(self._sums_at[of]).astype(np.int64)
            return CountTable(no_scores, tp, fp)

        weights = None if like.weights is None else table(_WEIGHTS)
        amounts = None if like.amounts is None else table(_AMOUNTS)
        scale = like.scale and like.scale.without_bands()
        super().__init__(replace(table(_ROWS), weights=weights, amounts=amounts, scale=scale))
        self.cuts = np.arange(len(settings)) + 1, np.arange(len(settings)) + 1 + len(settings)

    def as_own(self, cuts: Ints, whole: Part) -> Ints:
        return cuts

    def _heaviest(self, *cuts: Ints) -> list[Any]:
        return [self._scale.heaviest[0][not cell.positive] for cell in Cell]

    @cached_property
    def _products(self) -> tuple[Ints, list[list[Floats]]]:
        found = self._sums_at
        products = found[_SQUARES:] if len(found) > 1 else np.stack([found[0], 0 * found[0], 0 * found[0]])
        return np.arange(found.shape[-1]), [list(products[:, of_class]) for of_class in (0, 1)]

    def means(self, of: Measure) -> Floats:
        """Return a measure under each setting, as observed. It is NaN where it is undefined."""
        table, total, size = self.table, np.zeros(len(self.cuts[0])), np.zeros(len(self.cuts[0]))
        for cell in (cell for cell in Cell if cell in of.worth):
            cases = cell_counts(table.in_service, *self.cuts, (cell,))
            total, size = total + float(of.worth[cell]) * cases, size + cases
            if table.amounts is not None and of.per_amount.get(cell):
                unit = float(of.per_amount[cell] * self._scale.amount_unit)
                total = total + unit * cell_counts(table.amounts, *self.cuts, (cell,))
        with np.errstate(divide="ignore", invalid="ignore"):
            return total / size


@dataclass(frozen=True, kw_only=True)
class Search:
    """Starts from settings that treat the segments alike in some way, and then moves their cuts."""

    grids: Grids
    sums: Sums
    like: Cases
    prices: Prices
    unlabelled: Sums | None = None  # which a limit on a share of all cases counts too

    def setting(self, policies: Sequence[Policy]) -> Ints:
        """Return the setting that is nearest to a policy for each segment."""
        grids = zip(self.grids.tables, self.grids.cuts, policies, strict=True)
        places = [np.searchsorted(cuts, policy.cuts(table)) for table, cuts, policy in grids]
        return np.array(places, np.int64).reshape(-1, 2)

    def cuts(self, setting: Ints) -> list[list[int]]:
        return [cuts[places].tolist() for cuts, places in zip(self.grids.cuts, setting, strict=True)]

    def best(
        self,
        starts: Ints,
        limits: Sequence[Limit],
        chance: Callable[[Ints], Floats] | None = None,
        target: float = 1.0,
    ) -> Ints | None:
        """Return the cheapest setting found that meets the limits and has that chance, or nearly the best.

        Return None if none meets the limits, or has even a faint chance.
        """

        def judged(settings: Ints) -> Floats:
            menu, excess = Menu(self.sums, settings, self.like), np.zeros(len(settings))
            for limit in limits:
                counted = menu
                if self.unlabelled and not limit.needs_labels:
                    counted = Menu(self.sums + self.unlabelled, settings, self.like)
                values = counted.means(measure(limit.measure, self.prices))
                excess += np.where(limit.met_by(values), 0, np.nan_to_num(abs(values - limit.value), nan=1))
            chances = chance(settings) if chance else np.ones(len(settings))
            return np.stack([menu.means(measure("cost", self.prices)), excess, np.maximum(chances, 1e-300)])

        def pick(costs: Floats, excess: Floats, chances: Floats, is_last: bool = False) -> int:
            highest = chances[excess == excess.min()].max()
            needed = chance_needed(highest, target) if is_last else min(highest, target)
            return int(np.where((excess == excess.min()) & (chances >= needed), costs, np.inf).argmin())

        settings: Any = np.concatenate([starts, *self._alike()]).astype(np.int16)
        found, current = judged(settings), -1
        for _ in range(_ROUNDS):
            previous, current = current, pick(*found)
            if current == previous:
                break
            moves, moved = self._moves(settings[current])
            of_moves = judged(moves)
            blends = _blends(settings[current], moves, moved, of_moves)
            settings = np.concatenate([settings, moves, blends])
            found = np.concatenate([found, of_moves, judged(blends)], axis=1)
        chosen = pick(found[0], found[1], found[2], is_last=True)
        return None if found[1, chosen] or found[2, chosen] < FAINT_CHANCE else settings[chosen]

    @cached_property
    def _ends(self) -> Ints:
        return np.array([len(cuts) - 1 for cuts in self.grids.cuts])

    def _settings(self, flags: Ints, clears: Ints | None = None) -> Ints:
        """Return the settings with these flag cuts. A band takes its clear cuts from `clears`."""
        flags = np.minimum(flags, self._ends)
        if self.prices.kind == "selective":
            clears = np.broadcast_to(self._ends, flags.shape)
        return np.stack([flags, flags if clears is None else np.clip(clears, flags, self._ends)], axis=-1)

    def _alike(self) -> Iterator[Ints]:
        """Yield settings with one threshold, one share of some rows, or one trade between the classes."""
        steps = 40 if self.prices.kind == "band" else 400
        positives, negatives = self.sums.free[min(_WEIGHTS, len(self.sums.free) - 1)]
        shares, grids = (
            np.linspace(0, 1, steps + 1),
            list(zip(self.grids.tables, self.grids.cuts, strict=True)),
        )
        paths = [
            np.stack([np.abs(own - shares[:, None] * own[-1]).argmin(axis=1) for own in running], axis=1)
            for running in (positives, negatives, positives + negatives)
        ]
        scores = np.concatenate([table.scores[cuts[1:] - 1] for table, cuts in grids])
        scores = np.sort(scores)[:: -1 if self.grids.tables[0].direction == "higher" else 1]
        edges = scores[(shares * (len(scores) - 1)).astype(int)].tolist()
        paths.append(np.stack([np.searchsorted(cuts, list(map(t.cut, edges))) for t, cuts in grids], axis=1))
        trades = (
            np.geomspace(1e-3, 1e3, steps) * max(negatives[:, -1].sum(), 1) / max(positives[:, -1].sum(), 1)
        )
        paths.append(np.stack([(trade * positives - negatives).argmax(axis=1) for trade in trades]))
        for path in paths:
            if self.prices.kind == "band":
                first, second = np.triu_indices(len(path))
                yield self._settings(path[first], path[second])
            else:
                yield self._settings(path)

    def _moves(self, setting: Ints) -> tuple[Ints, Ints]:
        """Return every setting that differs in one cut, and the segment in which each does."""
        moved = np.repeat(np.arange(len(setting)), self._ends + 1)
        places = np.concatenate([np.arange(end + 1) for end in self._ends])
        flags, clears = (np.tile(cuts, (len(moved), 1)) for cuts in setting.T)
        changed = flags.copy()
        changed[np.arange(len(moved)), moved] = places
        if self.prices.kind != "band":
            return self._settings(changed).astype(np.int16), moved
        others = clears.copy()
        others[np.arange(len(moved)), moved] = places
        moves = np.concatenate([self._settings(changed, clears), self._settings(flags, others)])
        return moves.astype(np.int16), np.tile(moved, 2)


def _blends(setting: Ints, moves: Ints, moved: Ints, judged: Floats) -> Ints:
    """Give every segment its best move at once, at each of many prices for the chance of passing."""
    costs, excess, chances = judged
    prices = (np.ptp(costs) or 1.0) * np.geomspace(1e-6, 1e3, 120)[:, None]
    merits = costs + prices * (100 * excess - np.log(chances))
    blends = np.tile(setting, (len(prices), 1, 1))
    for at in range(len(setting)):
        own = np.flatnonzero(moved == at)
        blends[:, at] = moves[own[merits[:, own].argmin(axis=1)], at]
    return blends

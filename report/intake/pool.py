"""Opens a pool for all of a model's targets, and says which of its rows a first sheet or a design draws."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from signoff.errors import ConfigError, DataError
from signoff.inputs.config.schema import ANY_TARGET, Config
from signoff.inputs.dataset import SourceFile
from signoff.inputs.formats.opening import Hasher
from signoff.inputs.formats.sources import Source
from signoff.inputs.formats.table import FileOptions
from signoff.inputs.rows.load import open_source
from signoff.inputs.rows.pooled import PoolRows, mixed, read_pool
from signoff.metrics.core.cases import Floats, Ints, Mask, blocks, flagging_sign
from signoff.metrics.core.policy import Policy
from signoff.metrics.draw.target import Scored
from signoff.metrics.draw.units import DrawUnits, first_rows, within_ceiling
from signoff.report.record import digests
from signoff.report.study.designing import joint_scores
from signoff.report.study.draw import AGAIN, SET_ASIDE_ONE_IN, FirstSheet, SampleDesign, is_set_aside
from signoff.report.study.pool_screens import refuse_diluted, refuse_uncapped

ROLES = ("validation", "pool", "labels")
NO_POOL = "There is no pool to draw from. Set `pool` in [sample] to a file of scored rows."
SHEETS = "to-label-*.csv"
Pools = dict[str | None, PoolRows]  # by target. Binary targets are there as one too

_BELOW_ONE = np.nextafter(1, 0)  # the largest hashes round up to 1
_FIRST_LABELS, _MOST_FIRST_LABELS = 300, 2000  # without a budget, and with one


@dataclass(frozen=True, kw_only=True)
class Sources:
    """Where the three sets of rows are: in hand, or else as configured."""

    config: Config
    base: Path
    given: Mapping[str, Any]
    progress: Callable[[str], None] = lambda step: None
    files: list[SourceFile] = field(default_factory=list)  # of the pool, once it has been read
    _read: dict[int, Pools] = field(default_factory=dict)

    @cached_property
    def targets(self) -> dict[str | None, Config]:
        return dict(self.config.by_target().items()) or {None: self.config}

    @property
    def has_validation(self) -> bool:
        return self.given.get("validation") is not None or bool(self.config.data.validation)

    def open(self, role: str, hasher: Hasher) -> Source:
        data, sample = self.config.data, self.config.sample
        assert sample
        configured = {"validation": data.validation, "pool": sample.pool, "labels": sample.labels or SHEETS}
        rows = self.given.get(role)
        if rows is None and configured[role] is None:
            raise ConfigError(NO_POOL)
        # The labels come in a sheet of our making, whatever the layout of the other files.
        # A spreadsheet may save it again in the user's code page, though not in UTF-16.
        encoding = data.encoding if "a".encode(data.encoding) == b"a" else "utf-8"
        header = True if data.header is False else None
        options = FileOptions(encoding, sheet=None, header=header) if role == "labels" else None
        given, base = (configured[role], self.base) if rows is None else (rows, Path())
        return open_source(given, role, base, self.config, False, hasher, options=options)

    def scored(self, role: str, seed: int) -> Pools:
        """Read the pool or the validation rows without their labels."""
        configs, joint = dict(self.targets), self.config.together()
        if joint:  # for its groups. Its scores follow from the policies
            configs[ANY_TARGET] = joint.with_data(score=next(iter(configs.values())).data.score)
        with closing(Hasher()) as hasher:
            found = read_pool(self.open(role, hasher), list(configs.values()), seed, self.progress)
            if role == "pool":
                self.files[:] = (file for _, file in hasher.files())
        return dict(zip(configs, found, strict=True))

    def pools(self, seed: int) -> Pools:
        if seed not in self._read:
            self._read.clear()
            for config in self.targets.values():
                refuse_diluted(config)
            if joint := self.config.together():
                refuse_diluted(joint.with_data(ignore=self.config.data.ignore))
            self._read[seed] = self.scored("pool", seed)
            for name, pool in self._read[seed].items():
                _refuse_gaps_in_baseline(pool)
                refuse_uncapped(self.targets.get(name) or self.config.together() or self.config, pool)
        return self._read[seed]


def _refuse_gaps_in_baseline(pool: PoolRows) -> None:
    if pool.cases.baseline is not None and (gaps := np.isnan(pool.cases.baseline) & pool.complete).any():
        remedy = "The baseline's action is part of the draw. Give a score that stands for what it did."
        raise pool.fault(gaps, "baseline", "is missing", remedy)


def as_one(pools: Pools, policies: Sequence[Policy]) -> PoolRows:
    """Return the pool for all targets as one, given each target's policy."""
    scores = joint_scores(list(zip(pools.values(), policies, strict=False)))
    return replace(pools[ANY_TARGET], rows=pools[ANY_TARGET].rows.with_columns(score=scores))


def sheet_order(pool: PoolRows, rows: Mask) -> Ints:
    """Return an order for these rows that keeps each cluster together, and tells nothing of their strata."""
    return np.lexsort((pool.hashes[rows], pool.units[rows].astype(np.uint32)))


def first_sheet(sources: Sources, seed: int) -> FirstSheet:
    """Give a third of the labels to the rows that will choose the policy."""
    assert sources.config.sample
    pools, budget = sources.pools(seed), sources.config.sample.budget
    rows = int(next(iter(pools.values())).complete.sum())
    labels = max(min(budget // 3 if budget else _FIRST_LABELS, rows // 3, _MOST_FIRST_LABELS), 1)
    one_in = min(max(rows // labels, 2), SET_ASIDE_ONE_IN)
    return FirstSheet(seed=seed, labels=labels, one_in=one_in, pool_digest=_digest(sources, pools))


def _digest(sources: Sources, pools: Pools) -> str:
    """Return a digest of the pool, and of the version too if the labels are about its answers."""
    model = sources.config.model
    version = [model.name, model.version] if any(own.data.correct for own in sources.targets.values()) else []
    return digests.of_draw_setting([*sorted(pool.digest(None) for pool in pools.values()), *version])


class FirstRows:
    """A first sheet, applied to its pool."""

    def __init__(self, sources: Sources, sheet: FirstSheet) -> None:
        self.pools = sources.pools(sheet.seed)
        pool, data = next(iter(self.pools.values())), sources.config.data
        if _digest(sources, self.pools) != sheet.pool_digest:
            raise DataError(f"{pool.name}: the pool or the version changed after the first sheet. {AGAIN}")
        aside = np.flatnonzero(pool.complete & is_set_aside(pool.units, sheet))
        # Positives may be rare, so rows are drawn more often where those are likely.
        sign = flagging_sign(data.direction)
        ranked = [
            sign * self.pools[name].cases.scores[aside] for name in sources.targets if data.task == "binary"
        ]
        chances = first_rows(pool.units[aside], ranked, sheet.labels)
        if not chances.any():
            raise DataError(
                f"{pool.name}: no row, or no whole cluster, fits a first sheet. Raise the budget."
            )
        self.drawn = np.zeros(len(pool.complete), np.bool_)
        self.drawn[aside[chances > 0]] = True
        self.weights = 1 / chances[chances > 0] if ranked else None


class Draw:
    """A design, applied to its pool. It does not check that the pool is as it was."""

    def __init__(self, sources: Sources, design: SampleDesign) -> None:
        self.design, parts = design, design.parts
        self.pools = dict(sources.pools(design.first.seed if design.first else design.seed))
        if parts.keys() != self.pools.keys():
            raise ConfigError(f"The targets changed after the sample was drawn. {AGAIN}")
        if ANY_TARGET in parts:
            policies = [parts[name].plan.layout.policy for name in sources.targets]
            self.pools[ANY_TARGET] = as_one(self.pools, policies)
        self.pool = next(iter(self.pools.values()))
        self.hints = {name: _hints(part, self.pools[name]) for name, part in parts.items()}
        self.strata = {
            name: Scored(cases=pool.cases, hints=self.hints[name], amounts=pool.amounts).strata(
                parts[name].plan.layout
            )
            for name, pool in self.pools.items()
        }
        self._units = DrawUnits(list(self.strata.values()), self.pool.clusters, design.plan.usual_cluster)
        self.is_aside = is_set_aside(self.pool.units, design.first) & design.sets_aside
        self.in_use = self.pool.complete & ~self.is_aside
        self.looks = self._first_looks()

    def chances(self, look: int) -> Callable[[Any], Floats]:
        """Return what gives any rows' chance of having been drawn by this look."""
        parts = self.design.parts
        return self._units.chances([np.array(parts[name].plan.chances[look - 1]) for name in self.strata])

    def _first_looks(self) -> NDArray[np.int8]:
        """Return the look at which each row is drawn, or 0. A later look holds the earlier ones."""
        salt, units, last = self.design.salt, self.pool.units, len(self.design.plan.chances)

        def is_drawn(rows: Any, chances: Callable[[Any], Floats]) -> Mask:
            draws = (mixed(units[rows], np.uint64(int(salt, 16))) if salt else units[rows]) / 2.0**64
            return np.asarray(np.minimum(draws, _BELOW_ONE) < chances(rows))

        looks, by_the_last = np.zeros(len(units), np.int8), self.chances(last)
        for block in blocks(len(units)):
            looks[block] = last * (is_drawn(block, by_the_last) & self.in_use[block])
        drawn = np.flatnonzero(looks)
        for look in range(last - 1, 0, -1):
            looks[drawn[is_drawn(drawn, self.chances(look))]] = look
        return looks

    def drawn_by(self, look: int) -> Mask:
        return np.asarray((self.looks > 0) & (self.looks <= look))

    @cached_property
    def asked(self) -> Mask:
        """Return the drawn rows that fit the budget. In a rare draw, the others stay without a label."""
        asked = self.looks > 0
        if self.design.ceiling is not None:
            asked[asked] = within_ceiling(self.pool.units[asked], self.looks[asked], self.design.ceiling)
        return asked

    def on_sheet(self, look: int) -> Mask:
        return np.asarray((self.looks == look) & self.asked)

    def refuse_another_pool(self) -> None:
        for name, part in self.design.parts.items():
            if self.pools[name].digest(self.hints[name]) != part.pool_digest:
                has_same_size = self.pool.complete.sum() == part.pool_rows
                what = (
                    "a value in it, or the columns that are used" if has_same_size else "its number of rows"
                )
                raise DataError(
                    f"{self.pool.name}: the pool changed after the sample was drawn ({what}). {AGAIN}"
                )


def _hints(part: SampleDesign, pool: PoolRows) -> Ints | None:
    lacks_proxy = part.hints and "proxy" not in pool.batches[0]
    lacks_answers = part.hints and part.hints.by_agreement and "prediction" not in pool.rows
    lacks_baseline = part.plan.layout.baseline and pool.cases.baseline is None
    lacks_amounts = part.plan.layout.amounts and pool.amounts is None
    differs_in_clusters = (part.plan.usual_cluster > 1) != (pool.clusters is not None)
    if lacks_proxy or lacks_answers or lacks_baseline or lacks_amounts or differs_in_clusters:
        raise ConfigError(f"The columns that the sample rests on changed after it was drawn. {AGAIN}")
    return part.hints.for_rows(pool) if part.hints else None

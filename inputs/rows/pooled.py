"""Reads scored rows that have no labels, with any cheap guess at those, so that some can be drawn."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from signoff.errors import ConfigError, DataError
from signoff.inputs.columns import ids
from signoff.inputs.columns.column import Batch, length, stacked, stacked_values
from signoff.inputs.columns.missing import blanked
from signoff.inputs.columns.roles import Needs, needs_of, shared_role
from signoff.inputs.columns.texts import (
    as_class,
    as_group,
    as_key,
    as_name,
    as_numbers,
    as_text,
    numbers_or_text,
)
from signoff.inputs.config.schema import Config
from signoff.inputs.formats.sources import MAX_ENTRIES, Source
from signoff.inputs.messages import NO_ROWS
from signoff.inputs.rows.merge import RowBuffer, as_floats, groups_of
from signoff.inputs.rows.validate import LabelUse, RowValidator
from signoff.metrics.core.cases import Cases, Floats, Ints, Mask, blocks
from signoff.metrics.core.probes import SEED, Hashes, Probe, Prober, hash_doubles

_OF_LABELLED_ROWS = ("label", "weight", "time")
_KEYS = {"id": "an id, by which it is drawn", "cluster": "its cluster, with which it is drawn"}
_MOST_VALUES = 6
_QUANTILES = (0.02, 0.1, 0.5, 0.9, 0.98)


@dataclass(frozen=True, kw_only=True)
class PoolRows:
    """One target's scored rows with no labels. Every array has an entry for each, in the order of reading."""

    name: str
    batches: list[Batch]  # as they were read, but for the clusters, which are only numbered
    rows: pl.DataFrame  # as they were understood
    complete: Mask  # elsewhere a value is missing, for this target or another
    hashes: Hashes  # of the ids, under the sample's seed
    units: Hashes  # likewise of the clusters, or else of the ids
    clusters: Any = None  # numbered from 0
    hints: dict["Hints", Ints] = field(default_factory=dict)

    @cached_property
    def cases(self) -> Cases:
        """Return the rows as cases, whose `positive` means nothing."""
        return Cases(
            scores=self.rows["score"].to_numpy(),
            positive=np.zeros(len(self.rows), np.bool_),
            clusters=self.clusters,
            baseline=as_floats(self.rows["baseline"]) if "baseline" in self.rows else None,
            groups=groups_of(self.rows, as_group),
        )

    @cached_property
    def amounts(self) -> Floats | None:
        """Return the amounts, with 0 where one is missing."""
        return self.rows["amount"].fill_null(0).to_numpy() if "amount" in self.rows else None

    def probe(self) -> Probe:
        """Return the probe of the ids, for the ledger."""
        prober = Prober()
        for batch in self.batches:
            prober.add(ids.hashed(as_key(batch["id"].values), SEED))
        return prober.probe()

    def column(self, role: str) -> pl.Series:
        return stacked_values([batch[role] for batch in self.batches])

    def take(self, wanted: Mask) -> Batch:
        parts = np.split(wanted, np.cumsum([length(batch) for batch in self.batches])[:-1])
        taken = {
            role: stacked([batch[role].filter(part) for batch, part in zip(self.batches, parts, strict=True)])
            for role in self.batches[0]
        }
        if self.clusters is not None:
            taken["cluster"] = replace(taken["id"], values=pl.Series(self.clusters[wanted]), original=None)
        return taken

    def fault(self, wanted: Mask, role: str, cause: str, remedy: str) -> DataError:
        """Return the error that names these rows' values in one column."""
        column = self.take(wanted)[role]
        return column.fault(np.ones(len(column.places), np.bool_), cause, remedy)

    def digest(self, hints: Ints | None) -> str:
        """Hash each row's id with all that is known of it, whatever the order of the rows."""
        texts = [
            self.rows[name] for name in sorted(self.rows.columns) if self.rows[name].dtype == pl.Categorical
        ]
        known = [self.cases.scores, self.cases.baseline, hints, *map(_hashed_texts, texts), self.amounts]
        total = 0
        for block in blocks(len(self.hashes)):
            state = self.hashes[block]
            for column in (column for column in known if column is not None):
                state = mixed(state, hash_doubles(column[block].astype(np.float64)))
            if self.clusters is not None:
                state = mixed(state, self.units[block])
            total += int(state[self.complete[block]].sum())
        return f"{total % 2**64:016x}"


def mixed(hashes: Hashes, other: Hashes | np.uint64) -> Hashes:
    return hash_doubles(_as_doubles(hashes ^ other))


def _as_doubles(hashes: Hashes) -> Floats:
    return (hashes >> np.uint64(11)).astype(np.float64)


def _hashed_texts(coded: pl.Series) -> Floats:
    """Return numbers that depend on each text alone, as its code does not."""
    known = coded.drop_nulls().unique()
    numbers = _as_doubles(ids.hashed(known.cast(pl.String), SEED))
    return coded.to_physical().replace_strict(known.to_physical(), numbers, default=0.0).to_numpy()


class _Kept(RowBuffer):
    """Keeps every row in its place."""

    def __init__(self, name: str) -> None:
        super().__init__(name, keeps_ids=False, on_grid=False)
        self.parts: list[tuple[pl.DataFrame, Mask]] = []

    def add(self, rows: pl.DataFrame, counts: Floats | None, lacking: Mask) -> None:
        self.parts.append((rows.drop("label"), lacking))


def read_pool(
    source: Source, configs: Sequence[Config], seed: int, progress: Callable[[str], None] = lambda step: None
) -> list[PoolRows]:
    """Read and check scored rows once, for each target. A label column is never read."""
    if source.is_spark:
        raise ConfigError(
            "A sample cannot be drawn from Spark frames. Save them as Parquet, and give the paths."
        )
    each_needs, data = list(map(_needs, configs)), configs[0].data
    needs = {_shared(role, name): name for own in each_needs for role, name in own.items()}
    batches, hashes, rows = list[Batch](), {role: list[Hashes]() for role in _KEYS if role in needs}, 0
    for batch in source.batches(needs):
        batches.append(blanked(batch, data))
        for role, found in hashes.items():
            keys = as_key(batches[-1][role].values)
            batch[role].refuse(keys.is_null(), "is missing", f"Give each row {_KEYS[role]}.")
            found.append(ids.hashed(keys, seed))
        batches[-1] = {role: column for role, column in batches[-1].items() if role != "cluster"}
        if (rows := rows + length(batch)) > MAX_ENTRIES:
            raise DataError(
                f"{source.name}: more than {MAX_ENTRIES:,} rows. Give a random part of them as the pool."
            )
        progress(f"Reading {source.name}: {rows:,} rows")
    if not rows:
        raise DataError(f"{source.name}: {NO_ROWS}")
    by_id = np.concatenate(hashes.pop("id"))
    units = np.concatenate(hashes.pop("cluster")) if data.cluster else by_id
    clusters = (pl.Series(units).rank("dense") - 1).cast(pl.Int32).to_numpy() if data.cluster else None
    complete = np.ones(rows, np.bool_)

    def of_target(config: Config, own: Needs) -> PoolRows:
        own = {role: name for role, name in own.items() if role != "cluster"}
        own_batches = [{role: each[_shared(role, name)] for role, name in own.items()} for each in batches]
        checked, kept = own.keys() - {"proxy", *_KEYS}, _Kept(source.name)
        # The digest of a stored draw rests on the groups as they are written.
        RowValidator(config, LabelUse(used="none"), spell_group=as_name).read(
            ([{role: each[role] for role in own if role in checked}] for each in own_batches),
            [kept],
            lambda role: source.whole_column(_shared(role, own[role]), needs, data),
        )
        frames, missing = zip(*kept.parts, strict=True)
        complete[np.concatenate(missing)] = False
        shared: dict[str, Any] = {"complete": complete, "hashes": by_id, "units": units, "clusters": clusters}
        return PoolRows(name=source.name, batches=own_batches, rows=pl.concat(frames), **shared)

    pools = list(map(of_target, configs, each_needs))
    _refuse_repeats(pools[0])
    return pools


def _needs(config: Config) -> Needs:
    needs = {role: name for role, name in needs_of(config).items() if role not in _OF_LABELLED_ROWS}
    return needs | ({"proxy": config.sample.proxy} if config.sample and config.sample.proxy else {})


def _shared(role: str, name: str) -> str:
    return f"proxy:{name}" if role == "proxy" else shared_role(role, name)


def _refuse_repeats(pool: PoolRows) -> None:
    if len(repeated := ids.repeats_in(pl.Series(pool.hashes).sort())):
        column = pool.take(pool.hashes == repeated[0])["id"]
        keys = as_key(column.values)
        column.refuse(keys.is_duplicated(), "repeats an id", "An id names one row. Keep one row for each.")


def shared_with(validation: PoolRows, pool: PoolRows, role: str) -> Mask:
    """Say which rows of the pool have an id, or a cluster, that the validation rows have too."""
    own, theirs = (rows.hashes if role == "id" else rows.units for rows in (pool, validation))
    return pl.Series(own).is_in(pl.Series(theirs).implode()).to_numpy()


@dataclass(frozen=True, kw_only=True)
class Hints:
    """How a guess becomes a hint, in one of three ways. The last hint is for a missing or odd guess."""

    values: tuple[str, ...] = ()
    cuts: tuple[float, ...] = ()  # between ranges of a number
    by_agreement: bool = False  # whether the guess is the model's own answer

    @classmethod
    def of(cls, rows: PoolRows, among: Mask | None = None) -> "Hints":
        """Learn from some of the rows which guesses there are."""
        guesses, known = rows.column("proxy"), rows.rows
        if among is not None:
            guesses, known = guesses.filter(among), known.filter(among)
        counts = as_class(guesses).drop_nulls().rename("guess").value_counts()
        common = counts.sort("count", "guess", descending=[True, False])["guess"]
        if "prediction" in known:
            answers = known["prediction"].cast(pl.String).drop_nulls().unique()
            if 2 * common.is_in(answers.implode()).sum() > max(len(common), len(answers)):
                return cls(by_agreement=True)
        numbers = _guessed_numbers(guesses)
        if len(common) > _MOST_VALUES and np.isfinite(numbers).mean() > 0.5:
            found = np.quantile(numbers[np.isfinite(numbers)], _QUANTILES, method="higher")
            return cls(cuts=tuple(np.unique(found).tolist()))
        return cls(values=tuple(sorted(common.head(_MOST_VALUES))))

    @property
    def levels(self) -> int:
        return 1 + (2 if self.by_agreement else len(self.cuts) + 1 if self.cuts else len(self.values))

    def for_rows(self, pool: PoolRows) -> Ints:
        """Return each row's hint, which the pool then keeps."""
        if self not in pool.hints:
            found, start = [], 0
            for batch in filter(length, pool.batches):
                rows = pool.rows[start : (start := start + length(batch))]
                found.append(self._for_batch(batch["proxy"].values, rows))
            pool.hints[self] = np.concatenate(found)
        return pool.hints[self]

    def _for_batch(self, guesses: pl.Series, rows: pl.DataFrame) -> Ints:
        other = self.levels - 1
        if self.cuts:
            numbers = _guessed_numbers(guesses)
            ranges = np.searchsorted(self.cuts, numbers, "right")
            return np.where(np.isnan(numbers), other, ranges).astype(np.int8)
        guesses = numbers_or_text(guesses)
        distinct = guesses.unique()
        if self.by_agreement:
            guessed = guesses.replace_strict(distinct, as_class(distinct), return_dtype=pl.String)
            hints = (guessed != rows["prediction"].cast(pl.String)).cast(pl.Int8)
        else:
            places = as_class(distinct).cast(pl.Enum(self.values), strict=False).to_physical()
            hints = guesses.replace_strict(distinct, places, return_dtype=pl.Int8)
        return hints.fill_null(other).to_numpy()


def _guessed_numbers(guesses: pl.Series) -> Floats:
    numbers = guesses.cast(pl.Float64) if guesses.dtype.is_numeric() else as_numbers(as_text(guesses))
    return numbers.to_numpy()

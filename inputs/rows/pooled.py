"""Reads scored rows that have no labels, with any cheap guess at those, so that some can be drawn."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from signoff.errors import ConfigError, DataError
from signoff.inputs.columns import ids
from signoff.inputs.columns.column import Batch, Column, stacked, stacked_values
from signoff.inputs.columns.missing import blanked
from signoff.inputs.columns.roles import needs_of
from signoff.inputs.columns.texts import as_class, as_group, as_key, as_name, as_text
from signoff.inputs.config.schema import Config
from signoff.inputs.formats.sources import MAX_ENTRIES, Source
from signoff.inputs.rows.merge import RowBuffer, as_floats, groups_of
from signoff.inputs.rows.validate import LabelUse, RowValidator
from signoff.metrics.core.cases import Cases, Floats, Ints, Mask, blocks
from signoff.metrics.core.probes import SEED, Hashes, Probe, Prober, hash_doubles

_OF_LABELLED_ROWS = ("label", "weight", "time")
_MOST_VALUES = 6
_QUANTILES = (0.02, 0.1, 0.5, 0.9, 0.98)


@dataclass(frozen=True, kw_only=True)
class PoolRows:
    """Scored rows with no labels. Every array has an entry for each, in the order of reading."""

    name: str
    batches: list[Batch]  # as they were read
    rows: pl.DataFrame  # as they were understood
    complete: Mask  # elsewhere a value is missing
    hashes: Hashes  # of the ids, under the sample's seed

    @cached_property
    def cases(self) -> Cases:
        """Return the rows as cases, whose `positive` means nothing."""
        return Cases(
            scores=as_floats(self.rows["score"]),
            positive=np.zeros(len(self.rows), np.bool_),
            baseline=as_floats(self.rows["baseline"]) if "baseline" in self.rows else None,
            groups=groups_of(self.rows, as_group),
        )

    def probe(self) -> Probe:
        """Return the probe of the ids, for the ledger."""
        prober = Prober()
        for batch in self.batches:
            prober.add(ids.hashed(as_key(batch["id"].values), SEED))
        return prober.probe()

    def column(self, role: str) -> pl.Series:
        return stacked_values([batch[role] for batch in self.batches])

    def take(self, wanted: Mask) -> Batch:
        parts = np.split(wanted, np.cumsum([len(batch["id"].places) for batch in self.batches])[:-1])
        return {
            role: stacked([batch[role].filter(part) for batch, part in zip(self.batches, parts, strict=True)])
            for role in self.batches[0]
        }

    def digest(self, hints: Ints | None) -> str:
        """Hash each row's id with all that is known of it, whatever the order of the rows."""
        texts = [
            self.rows[name] for name in sorted(self.rows.columns) if self.rows[name].dtype == pl.Categorical
        ]
        known = [self.cases.scores, self.cases.baseline, hints, *map(_as_numbers, texts)]
        total = 0
        for block in blocks(len(self.hashes)):
            state = self.hashes[block]
            for column in (column for column in known if column is not None):
                state = hash_doubles(_as_doubles(state ^ hash_doubles(column[block].astype(np.float64))))
            total += int(state[self.complete[block]].sum())
        return f"{total % 2**64:016x}"


def _as_doubles(hashes: Hashes) -> Floats:
    return (hashes >> np.uint64(11)).astype(np.float64)


def _as_numbers(coded: pl.Series) -> Floats:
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
        if self.records > MAX_ENTRIES:
            raise DataError(
                f"{self.name}: more than {MAX_ENTRIES:,} rows. Give a random part of them as the pool."
            )


def read_pool(
    source: Source, config: Config, seed: int, progress: Callable[[str], None] = lambda step: None
) -> PoolRows:
    """Read and check scored rows. A label column is never read, even if there is one."""
    if source.is_spark:
        raise ConfigError(
            "A sample cannot be drawn from Spark frames. Save them as Parquet, and give the paths."
        )
    assert config.sample
    needs = {role: name for role, name in needs_of(config).items() if role not in _OF_LABELLED_ROWS}
    needs |= {"proxy": config.sample.proxy} if config.sample.proxy else {}
    batches, hashes, kept = list[Batch](), list[Hashes](), _Kept(source.name)

    def checked() -> Iterator[list[Batch]]:
        for batch in source.batches(needs):
            batch = blanked(batch, config.data)
            progress(f"Reading {source.name}: {kept.records:,} rows")
            keys = as_key(batch["id"].values)
            batch["id"].refuse(keys.is_null(), "is missing", "Give each row an id, by which it is drawn.")
            batches.append(batch)
            hashes.append(ids.hashed(keys, seed))
            yield [{role: column for role, column in batch.items() if role not in ("id", "proxy")}]

    # The digest of a stored draw rests on the groups as they are written.
    validator = RowValidator(config, LabelUse(used="none"), spell_group=as_name)
    validator.read(checked(), [kept], lambda role: source.whole_column(role, needs, config.data))
    if not batches:
        raise DataError(f"{source.name}: there are no rows. It needs one for each case.")
    frames, missing = zip(*kept.parts, strict=True)
    pool = PoolRows(
        name=source.name,
        batches=batches,
        rows=pl.concat(frames),
        complete=~np.concatenate(missing),
        hashes=np.concatenate(hashes),
    )
    hashes.clear()
    _refuse_repeats(pool)
    return pool


def _refuse_repeats(pool: PoolRows) -> None:
    if len(repeated := ids.repeats_in(pl.Series(pool.hashes).sort())):
        column = pool.take(pool.hashes == repeated[0])["id"]
        keys = as_key(column.values)
        column.refuse(keys.is_duplicated(), "repeats an id", "An id names one row. Keep one row for each.")


def refuse_shared_ids(pool: PoolRows, validation: PoolRows) -> None:
    shared = pl.Series(pool.hashes).is_in(pl.Series(validation.hashes).implode()).to_numpy()
    if shared.any():
        column: Column = pool.take(shared)["id"]
        column.refuse(
            as_key(column.values).is_in(as_key(validation.column("id")).implode()),
            "has ids that the validation rows have too",
            "Take those rows out of the pool; or, if the ids are only row numbers, make them differ.",
        )


@dataclass(frozen=True, kw_only=True)
class Hints:
    """How a guess becomes a hint, in one of three ways. The last hint is for a missing or odd guess."""

    values: tuple[str, ...] = ()
    cuts: tuple[float, ...] = ()  # between ranges of a number
    by_agreement: bool = False  # whether the guess is the model's own answer

    @classmethod
    def of(cls, validation: PoolRows) -> "Hints":
        guesses = validation.column("proxy")
        counts = as_class(guesses).drop_nulls().rename("guess").value_counts()
        common = counts.sort("count", "guess", descending=[True, False])["guess"]
        if "prediction" in validation.rows:
            answers = validation.rows["prediction"].cast(pl.String).drop_nulls().unique()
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
        guesses, other = pool.column("proxy"), self.levels - 1
        if self.cuts:
            numbers = _guessed_numbers(guesses)
            return np.where(np.isnan(numbers), other, np.searchsorted(self.cuts, numbers, "right")).astype(
                np.int8
            )
        guesses = guesses if guesses.dtype.is_numeric() else guesses.cast(pl.String)
        distinct = guesses.unique()
        if self.by_agreement:
            guessed = guesses.replace_strict(distinct, as_class(distinct), return_dtype=pl.String)
            hints = (guessed != pool.rows["prediction"].cast(pl.String)).cast(pl.Int8)
        else:
            places = as_class(distinct).cast(pl.Enum(self.values), strict=False).to_physical()
            hints = guesses.replace_strict(distinct, places, return_dtype=pl.Int8)
        return hints.fill_null(other).to_numpy()


def _guessed_numbers(guesses: pl.Series) -> np.ndarray:
    plain = guesses if guesses.dtype.is_numeric() else as_text(guesses).str.replace(",", ".", literal=True)
    return plain.cast(pl.Float64, strict=False).to_numpy()

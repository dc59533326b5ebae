"""Tallies a Spark frame in Spark.

Spark only merges rows that are alike: faulty values are kept apart and come back as they are. The
tally then meets the same checks as any other source, so that they are written once.
"""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from decimal import Decimal
from functools import cached_property

import numpy as np
import polars as pl
from pyspark.errors import PySparkException
from pyspark.sql import Column as Expression
from pyspark.sql import DataFrame, types
from pyspark.sql import functions as sql

from signoff.errors import ConfigError, DataError
from signoff.inputs.columns.column import Batch, Column, Origin
from signoff.inputs.columns.doubles import EXACT_INTEGERS, PROBABILITY_SLACK
from signoff.inputs.columns.grid import reach, snap_within_reach
from signoff.inputs.columns.ids import REPEAT_REMEDY, SPLIT_PARTS, SPLIT_SALT, IdProber
from signoff.inputs.columns.labels import BLANK, NamedClasses, blank_is_a_class, classes_in_order
from signoff.inputs.columns.missing import NEVER_MISSING, NO_LABEL
from signoff.inputs.columns.nested import SPARK_VECTOR, Steps
from signoff.inputs.columns.roles import CLASS, TWINS_REMEDY, Needs, find_columns
from signoff.inputs.columns.splits import JUDGED, WORDS
from signoff.inputs.columns.texts import NO_VALUE, WHOLE_WITH_ZEROS, as_class, as_numbers
from signoff.inputs.columns.times import DAY, Every, seconds_at
from signoff.inputs.config.data import Data
from signoff.inputs.config.schema import Config
from signoff.inputs.dataset import ScoreType
from signoff.inputs.formats.sources import MAX_ENTRIES, Source, too_many_entries
from signoff.inputs.messages import SHOWN, listed, reason, shown
from signoff.metrics.core.probes import LABEL_BUCKETS, PROBE_SIZE, ROUNDED_UP_TO, Precision, Probe, Prober


class SparkFrame(Source):
    is_spark = is_tallied = True

    def __init__(self, frame: DataFrame, name: str, config: Config, needs: Needs, draft: bool) -> None:
        super().__init__(name)
        self.data = data = config.data
        self.needs = needs
        self._every: Every | None = None
        self.baseline_grid = config.baseline.resolution if config.baseline else None
        if data.scores_top_label and data.resolution:
            raise ConfigError(
                f"{name}: Spark cannot put the predicted class's probability on a grid. Select the positive "
                "class's as the score, and remove `prediction`."
            )
        if config.scores_by_cost:
            raise ConfigError(
                f"{name}: Spark finds only the likeliest class, not that of least expected cost. "
                "Give a file or a local frame."
            )
        with self._errors():
            self.frame = by_role(frame, needs, data, name)
            self.types = {role: field.dataType for role, field in zip(needs, self.frame.schema, strict=True)}
        self.columns = {role: sql.col(f"c{at}") for at, role in enumerate(needs)}
        self.header, self._undivided = dict.fromkeys(frame.columns), self.frame
        self.time = self._seconds() if "time" in needs else sql.lit(None).cast("double")
        self.is_test = self._is_test()
        if draft:
            self.frame = self.frame.filter(~self.is_test)

    def _seconds(self) -> Expression:
        time, kind = self.columns["time"], self.types["time"]
        if isinstance(kind, types.DateType | types.TimestampNTZType):  # in UTC, whatever the session's zone
            time = sql.concat(time.cast("timestamp_ntz").cast("string"), sql.lit("Z")).cast("timestamp")
        elif not isinstance(kind, types.TimestampType):
            raise DataError(
                f"{self.name}: column {shown(self.needs['time'])} is no date or timestamp. Cast it."
            )
        return sql.unix_micros(time) / 1e6

    def _is_test(self) -> Expression:
        data = self.data
        if data.test_from:
            return (self.time >= seconds_at(data.test_from)).eqNullSafe(True)
        if not data.test_share:
            return self._in_split(*JUDGED)
        if not (data.cluster or data.id):
            raise DataError(
                f"{self.name}: Spark's rows have no order, so `test_share` needs `id` or `cluster`."
            )
        unnamed = sql.concat_ws(",", *(column.cast("string") for column in self.columns.values()))
        key = sql.coalesce(self._split_key("cluster" if data.cluster else "id"), unnamed)
        hashed = sql.xxhash64(sql.concat(sql.lit(SPLIT_SALT), key))
        return sql.pmod(hashed, sql.lit(SPLIT_PARTS)) < data.test_share * SPLIT_PARTS

    def _split_key(self, role: str) -> Expression:
        """Spell timestamps that are all at midnight as dates, as `as_timestamp_key` does."""
        key = self._key(role)
        if not isinstance(self.types[role], types.TimestampType | types.TimestampNTZType):
            return key
        with self._errors():
            has_hours = self.frame.filter(~key.endswith(" 00:00:00")).take(1)
        return key if has_hours else sql.substring(key, 1, 10)

    def _in_split(self, *meanings: str) -> Expression:
        words = [word for meaning in meanings for word in WORDS[meaning]]
        return (
            sql.lower(self._key("split")).isin(words).eqNullSafe(True) if self.data.split else sql.lit(False)
        )

    def _is_counted(self, test: bool) -> Expression:
        """Select the rows that the driver will keep in a split."""
        counted = (self.is_test == test) & self._is_settled & ~self._in_split("train")
        if self.data.weight:
            counted &= ~self.columns["weight"].try_cast("double").eqNullSafe(0)
        if not self.data.ignore:
            return counted
        named = NamedClasses(self.data)
        label = sql.coalesce(self._key("label"), trimmed(self.columns["label"]))
        key = sql.when(sql.lower(label).isin(list(named.told_apart)), label).otherwise(sql.lower(label))
        return counted & ~key.isin(list(named.ignored)).eqNullSafe(True)

    @property
    def _is_settled(self) -> Expression:
        return ~(self.time > self.settled_until).eqNullSafe(True)

    @property
    def _period(self) -> Expression:
        """Return a value that only the rows of one month or one week share, by their day in UTC."""
        day = sql.date_from_unix_date(sql.floor(self.time / DAY).cast("int"))
        return sql.trunc(day, self._every) if self._every else sql.lit(True)

    def ahead_of(self, role: str, needs: Needs) -> Iterator[Batch]:
        """Yield only the last time of each day, with its number of rows, as the tally depends on those."""
        if role != "time":
            yield from self.batches(needs)
            return
        with self._errors():
            days = self._undivided.groupBy(sql.floor(self.time / DAY).alias("day"))
            totals = days.agg(sql.max(self.time).alias("time"), sql.count(sql.lit(1)).alias("repeats"))
            rows = pl.DataFrame(totals.orderBy("day").drop("day").toArrow())
        yield self._batch(rows.with_columns(_as_times(rows["time"])), needs)

    @property
    def score_types(self) -> set[ScoreType]:
        if self.data.scores_top_label or self.data.scale == "log":
            return {"float64"}
        kinds = [kind for role, kind in self.types.items() if role == "score" or role.startswith(CLASS)]
        whole = types.IntegralType | types.BooleanType
        return {
            "float32" if kind == types.FloatType() else "integer" if isinstance(kind, whole) else "float64"
            for kind in kinds
        }

    def batches(self, needs: Needs) -> Iterator[Batch]:
        if len(self._tally):
            yield self._batch(self._tally, needs)

    def _batch(self, rows: pl.DataFrame, needs: Needs) -> Batch:
        places, origins = np.zeros(len(rows), np.int64), (Origin(self.name, None),)
        return {
            series.name: Column(needs.get(series.name, "probabilities"), series, places, origins)
            for series in rows
        }

    def keep_periods_apart(self, every: Every | None) -> None:
        """Merge no rows of two periods, and refuse an id that is repeated within one."""
        self._every = every
        if self.data.id:
            self._unique_ids(test=False)

    def count_shared_ids(self, last: "SparkFrame", two_splits: bool) -> int:
        """Count the ids in both splits, and refuse a repeat in one. `last` holds the test rows."""
        first = self._unique_ids(test=False)
        if not two_splits:
            return 0
        second = last._unique_ids(test=last is self)
        with self._errors():
            return first.join(second, "id").count()

    def probe(self, ids: IdProber, *, test: bool, rows: int) -> dict[Precision, Probe]:
        """Fill `ids`, and return the probes of the scores if the tally has them only on a grid."""
        given = self.columns.get("score", sql.lit(None if self.data.action else 0))
        score = self._top_probability() if self.data.probabilities else given.try_cast("double")
        is_decided = ~sql.isnan(score) & score.isNotNull()
        has_action = self._key("action").isNotNull() if self.data.action else sql.lit(False)
        count = self.columns["count"].try_cast("double").cast("long") if self.data.count else sql.lit(1)
        label = self.columns["label"].cast("string")
        if blank_is_a_class(self.data):
            label = sql.when(trimmed(label) != "", label).otherwise(BLANK)
        has_label = self._key("label").isNotNull() | label.isin(
            [BLANK, *filter(None, (*self.data.positives, *(self.data.negative or ())))]
        )
        kept = self.frame.filter(self._is_counted(test) & has_label & (is_decided | has_action) & (count > 0))
        with self._errors():
            if self.data.id:
                _probe_ids(kept, self._key("id"), label if self.data.task == "binary" else None, ids)
            return _probe_scores(kept.filter(is_decided), score, count, rows) if self.data.resolution else {}

    def _unique_ids(self, test: bool) -> DataFrame:
        ids = (
            self.frame.filter(self._is_counted(test))
            .select(self._key("id").alias("id"), self._period.alias("period"))
            .dropna()
        )
        with self._errors():
            repeated = ids.groupBy("id", "period").count().filter("count > 1").orderBy("id").take(SHOWN)
        if repeated:
            raise DataError(
                f"{self.name}: column {shown(self.needs['id'])} repeats an id: "
                f"{listed([row.id for row in repeated])}. {REPEAT_REMEDY}"
            )
        return ids.drop("period")

    @cached_property
    def _tally(self) -> pl.DataFrame:
        keys = {role: column for role, column in self.columns.items() if not role.startswith(CLASS)}
        for role, grid in (("score", self.data.resolution), ("baseline", self.baseline_grid)):
            if role in keys:
                keys[role] = self._on_grid(keys[role], self.types[role], grid)
        if self.data.probabilities:
            keys |= self._top_class()
        if "id" in keys:
            keys["id"] = sql.when(self._key("id").isNotNull(), "present")
        if self.data.test_share:
            keys["split"] = sql.when(self.is_test, "test").otherwise("validation")
        totals = {"repeats": sql.count(sql.lit(1))}
        apart = list(keys.values())
        if keys.pop("time", None) is not None:
            totals |= {"time": sql.max(self.time), "earliest": sql.min(self.time)}
            apart = [*keys.values(), self.is_test, self._is_settled, self.time.isNull(), self._period]
        with self._errors():
            grouped = self.frame.groupBy([key.alias(f"k{at}") for at, key in enumerate(apart)])
            counted = grouped.agg(*(total.alias(name) for name, total in totals.items()))
            counted = counted.select(*(f"k{at}" for at in range(len(keys))), *totals)
            # In one pass, as some hosts allow no caching.
            rows = pl.DataFrame(counted.limit(MAX_ENTRIES + 1).toArrow().rename_columns([*keys, *totals]))
        if len(rows) > MAX_ENTRIES:
            raise too_many_entries(self.name)
        return rows.with_columns(_as_times(rows[name]) for name in totals if name != "repeats")

    def _on_grid(self, score: Expression, kind: types.DataType, resolution: Decimal | None) -> Expression:
        if not resolution or not isinstance(kind, types.NumericType | types.StringType):
            return score
        value = score.try_cast("double")
        plain = sql.abs(value) < min(reach(resolution), EXACT_INTEGERS)
        if self.data.scale == "probability" or self.data.probabilities:
            plain &= value.between(0, 1)
        if isinstance(kind, types.StringType):
            plain &= score.rlike(r"^-?[0-9]+\.[0-9]+([eE][+-]?[0-9]+)?$")
        snapped = snap_within_reach(
            value,
            resolution,
            self.data.direction,
            lambda number: sql.floor(number).cast("double"),
            lambda test, then, otherwise: sql.when(test, then).otherwise(otherwise),
        )
        carrier = "double" if _is_float(kind) else "string"  # which holds a faulty value as it was
        return sql.when(plain, snapped.cast(carrier)).otherwise(score.cast(carrier))

    def _top_class(self) -> dict[str, Expression]:
        """Select the top class and its score. A missing or faulty probability stands in for that."""
        classes = classes_in_order(self.data)
        for role in (CLASS + name for name in classes.values()):
            if not isinstance(self.types[role], types.NumericType):
                raise DataError(f"{self.name}: column {shown(self.needs[role])} is not numeric. Cast it.")
        values = self._by_class()
        top, least = sql.array_max(values), sql.array_min(values)
        missing = sql.exists(values, lambda value: value.isNull() | sql.isnan(value))
        score = self._on_grid(self._top_probability(), types.DoubleType(), self.data.resolution)
        if self.data.scale == "log":
            score = sql.when(sql.abs(top) == float("inf"), top).otherwise(score)
        else:
            score = sql.when(least < -PROBABILITY_SLACK, least).otherwise(score)
        names = sql.array([sql.lit(name) for name in classes])
        return {
            "score": sql.when(~missing, score),
            "prediction": sql.get(
                names, sql.coalesce(sql.array_position(values, top) - 1, sql.lit(0)).cast("int")
            ),
        }

    def _by_class(self) -> Expression:
        return sql.array(
            [self.columns[CLASS + name].cast("double") for name in classes_in_order(self.data).values()]
        )

    def _top_probability(self) -> Expression:
        values = self._by_class()
        top = sql.array_max(values)
        if self.data.scale != "log":
            return top
        return 1 / sql.aggregate(values, sql.lit(0.0), lambda total, log: total + sql.exp(log - top))

    def _key(self, role: str) -> Expression:
        text = trimmed(self.columns[role])
        if _is_float(self.types[role]):
            whole = self.columns[role].try_cast("long")
            text = sql.when(whole == self.columns[role], whole.cast("string")).otherwise(text)
        text = sql.regexp_replace(text, WHOLE_WITH_ZEROS, "$1")
        return sql.when(~text.isin(*NO_VALUE), text)

    @contextmanager
    def _errors(self) -> Iterator[None]:
        bridge = sys.modules.get("py4j.protocol")  # which Spark Connect does without
        failures = (PySparkException, bridge.Py4JError) if bridge else (PySparkException,)
        try:
            yield
        except failures as error:
            raise DataError(
                f"{self.name}: Spark could not tally the frame ({reason(error)}). If the tally is too "
                "large for the driver, set `resolution`."
            ) from error


def _as_times(seconds: pl.Series) -> pl.Series:
    return (seconds.cast(pl.Float64) * 1e6).round().cast(pl.Int64).cast(pl.Datetime("us"))


def _is_float(kind: types.DataType) -> bool:
    return isinstance(kind, types.FloatType | types.DoubleType)


def _probe_ids(frame: DataFrame, key: Expression, label: Expression | None, into: IdProber) -> None:
    """Probe the ids in Spark, with the very hashes that a file gets."""
    frame = frame.filter(key.isNotNull())
    _smallest(frame, key, sql.lit(1), into.prober)
    if label is not None:
        hashed = sql.xxhash64(key)
        sign = sql.when(hashed.bitwiseAND(LABEL_BUCKETS) != 0, 1).otherwise(-1)
        grouped = frame.groupBy(label.alias("label"), hashed.bitwiseAND(LABEL_BUCKETS - 1).alias("bucket"))
        sums = pl.DataFrame(grouped.agg(sql.sum(sign).alias("sign")).toArrow())
        into.sums.append(sums.with_columns(as_class(sums["label"]).alias("label")))


def _probe_scores(
    frame: DataFrame, score: Expression, count: Expression, rows: int
) -> dict[Precision, Probe]:
    scaled = score * 1e4 + 0.5
    keys: dict[Precision, Expression] = {
        # Spark's floor gives an integer, and a double this large is whole already.
        "rounded": sql.when(sql.abs(scaled) < 2.0**53, sql.floor(scaled).cast("double")).otherwise(scaled),
        "float32": score.cast("float").cast("double"),
        "exact": score,
    }
    if rows > ROUNDED_UP_TO:
        del keys["rounded"]
    return {precision: _smallest(frame, key, count, Prober()).probe() for precision, key in keys.items()}


def _smallest(frame: DataFrame, key: Expression, count: Expression, into: Prober) -> Prober:
    counted = frame.groupBy(sql.xxhash64(key).alias("hash")).agg(sql.sum(count).alias("rows"))
    # Spark's hashes are signed. One more than a probe holds tells it that there are others.
    found = counted.orderBy(sql.col("hash") < 0, "hash").limit(PROBE_SIZE + 1).toArrow()
    into.add(found["hash"].to_numpy().view(np.uint64), found["rows"].to_numpy())
    return into


def by_role(frame: DataFrame, needs: Needs, data: Data, source: str) -> DataFrame:
    """Select a column for each of `needs`, called c0, c1 and so on, as names may hold dots."""
    found, fields = find_columns(needs, frame.columns, source), frame.schema.fields
    frame = frame.toDF(*(f"given{at}" for at in range(len(fields))))
    columns = []
    for role, name in needs.items():
        place = found[role]
        column = sql.col(f"given{place.position}")
        if any(frame.filter(~column.eqNullSafe(sql.col(f"given{at}"))).take(1) for at in place.twins):
            raise DataError(
                f"{source}: {len(place.twins) + 1} columns are called {shown(name)}, and they differ. "
                + TWINS_REMEDY
            )
        inner = _inside(column, fields[place.position].dataType, place.steps)
        if inner is None:
            raise DataError(
                f"{source}: there is no {shown(name)}. Name one number or text within the column, whose type "
                f"is {shown(fields[place.position].dataType.simpleString(), 120)}."
            )
        kind = frame.select(inner).schema[0].dataType
        if role == "label" and isinstance(kind, types.ArrayType) and data.task == "binary" and data.positives:
            inner = sql.to_json(inner)
        if isinstance(kind, types.StringType):  # or Spark would merge keys that its collation calls equal
            inner = sql.collate(inner, "UTF8_BINARY")
        if data.missing_values and role not in NEVER_MISSING:
            missing = _is_missing(inner, data.missing_values)
            is_marked = role == "label" and blank_is_a_class(data)
            inner = (
                sql.when(missing, NO_LABEL).otherwise(inner.cast("string"))
                if is_marked
                else sql.when(~missing, inner)
            )
        columns.append(inner)
    return frame.select(*(column.alias(f"c{at}") for at, column in enumerate(columns)))


def trimmed(column: Expression) -> Expression:
    return sql.regexp_replace(column.cast("string"), r"(?U)^\s+|\s+$", "")


def _inside(column: Expression, kind: types.DataType, steps: Steps) -> Expression | None:
    if isinstance(kind, types.UserDefinedType):
        column, kind = sql.unwrap_udt(column), kind.sqlType()
    if not steps:
        return column
    step, rest = steps[0], steps[1:]
    if isinstance(kind, types.StructType) and kind.names == SPARK_VECTOR and isinstance(step, int):
        return None if rest else _of_vector(column, step)
    if isinstance(kind, types.StructType) and str(step) in kind.names:
        return _inside(column.getField(str(step)), kind[str(step)].dataType, rest)
    if isinstance(kind, types.ArrayType) and isinstance(step, int):
        return _inside(_element(column, step), kind.elementType, rest)
    if isinstance(kind, types.MapType):
        return _inside(sql.try_element_at(column, sql.lit(step).try_cast(kind.keyType)), kind.valueType, rest)
    if isinstance(kind, types.StringType):
        path = "".join(f"[{each}]" if isinstance(each, int) else f"['{each}']" for each in steps)
        return sql.get_json_object(column, f"${path}")
    return None


def _element(array: Expression, at: int) -> Expression:
    return sql.try_element_at(array, sql.lit(at + 1 if at >= 0 else at))


def _of_vector(vector: Expression, at: int) -> Expression:
    size, values = vector.getField("size"), vector.getField("values")
    index = sql.lit(at) if at >= 0 else size + at
    stored = sql.get(values, (sql.array_position(vector.getField("indices"), index) - 1).cast("int"))
    sparse = sql.when((index >= 0) & (index < size), sql.coalesce(stored, sql.lit(0.0)))
    return sql.when(vector.getField("type") == 1, _element(values, at)).otherwise(sparse)


def _is_missing(column: Expression, spellings: Sequence[str]) -> Expression:
    words = [word.strip().lower() for word in spellings]
    numbers, text = as_numbers(pl.Series(words)).drop_nulls().to_list(), trimmed(column)
    missing = sql.lower(text).isin(words) | text.try_cast("double").isin(numbers)
    return missing.eqNullSafe(True)

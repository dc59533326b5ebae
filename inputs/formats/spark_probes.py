"""Takes the probes of a Spark frame in Spark, with the very hashes that a file gets."""

import numpy as np
import polars as pl
from pyspark.sql import Column as Expression
from pyspark.sql import DataFrame
from pyspark.sql import functions as sql

from signoff.inputs.columns.ids import IdProber
from signoff.inputs.columns.texts import as_class
from signoff.metrics.core.probes import LABEL_BUCKETS, PROBE_SIZE, ROUNDED_UP_TO, Precision, Probe, Prober


def probe_ids(frame: DataFrame, key: Expression, label: Expression | None, into: IdProber) -> None:
    frame = frame.filter(key.isNotNull())
    _smallest(frame, key, sql.lit(1), into.prober)
    if label is not None:
        hashed = sql.xxhash64(key)
        sign = sql.when(hashed.bitwiseAND(LABEL_BUCKETS) != 0, 1).otherwise(-1)
        grouped = frame.groupBy(label.alias("label"), hashed.bitwiseAND(LABEL_BUCKETS - 1).alias("bucket"))
        sums = pl.DataFrame(grouped.agg(sql.sum(sign).alias("sign")).toArrow())
        into.sums.append(sums.with_columns(as_class(sums["label"]).alias("label")))


def probe_scores(frame: DataFrame, score: Expression, count: Expression, rows: int) -> dict[Precision, Probe]:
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

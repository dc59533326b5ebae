"""A Spark frame's columns by role: nested keys followed, and the configuration's missing values blanked."""

from collections.abc import Sequence

import polars as pl
from pyspark.sql import Column as Expression
from pyspark.sql import DataFrame, types
from pyspark.sql import functions as sql

from signoff.errors import DataError
from signoff.inputs.columns.labels import blank_is_a_class
from signoff.inputs.columns.missing import NEVER_MISSING, NO_LABEL, as_numbers
from signoff.inputs.columns.nested import SPARK_VECTOR, Steps
from signoff.inputs.columns.roles import TWINS_REMEDY, Needs, find_columns
from signoff.inputs.config.data import Data
from signoff.inputs.messages import shown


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

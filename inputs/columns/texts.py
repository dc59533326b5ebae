"""Columns that are text whatever their type: labels, ids, clusters, groups and the split."""

import polars as pl

# How R, pandas, Excel and databases write "no value".
NO_VALUE = ("", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NAN", "NULL", "null", "None", "\\N")
NO_VALUE_WORDS = tuple(filter(None, NO_VALUE))
WHOLE_WITH_ZEROS = r"^(-?[0-9]+)\.0+$"


def as_text(values: pl.Series) -> pl.Series:
    """Return unpadded text, null where empty. A whole float loses the .0 that pandas adds."""
    if values.dtype.is_float():
        return values.cast(pl.Float64).fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    if values.dtype.is_integer():
        return values.cast(pl.String)
    texts = values.cast(pl.String)
    stripped = texts.str.strip_chars()
    is_padded = (stripped.str.len_bytes() != texts.str.len_bytes()).any()
    return without(stripped if is_padded else texts, ("",))  # no copy is kept, if none is needed


def as_numbers(texts: pl.Series) -> pl.Series:
    """Read text with either decimal mark, and give null for whatever is no number."""
    return texts.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)


def numbers_or_text(values: pl.Series) -> pl.Series:
    """Leave numbers as they are, since they compare quickly, and make text of any other type."""
    return values if values.dtype.is_numeric() else values.cast(pl.String)


def without(texts: pl.Series, absent: tuple[str, ...]) -> pl.Series:
    found = texts == absent[0] if len(absent) == 1 else texts.is_in(absent)
    return texts.set(found.fill_null(False), None) if found.any() else texts


def as_key(values: pl.Series) -> pl.Series:
    """Spell an id or a cluster. "007" is not "7", but "7.0" is, as one gap makes pandas write it so."""
    if values.dtype.is_integer() or values.dtype.is_float():
        return as_text(values)
    if values.dtype == pl.String and _are_digits(values.head(10)) and _are_digits(values):
        return values
    texts = without(as_text(values), NO_VALUE)
    if texts.str.contains(".0", literal=True).any():
        return texts.str.replace(WHOLE_WITH_ZEROS, "$1")
    return texts


def _are_digits(texts: pl.Series) -> bool:
    """Say whether each text is a whole number with no padding. That is far quicker than to tidy it."""
    return texts.cast(pl.UInt64, strict=False).null_count() == texts.null_count()


def as_hash(values: pl.Series) -> pl.Series:
    """Return 64 bits that tell keys apart within one run, and null where a key is missing."""
    keys = as_key(values)
    return keys.hash().set(keys.is_null(), None) if keys.has_nulls() else keys.hash()


def as_name(values: pl.Series) -> pl.Series:
    """Return text in which an accent is the same whether it was typed on macOS or elsewhere."""
    return as_text(values).str.normalize("NFC")


def as_group(values: pl.Series) -> pl.Series:
    """Spell the code 1.0 as 1, since one gap in a column makes pandas write every code with a point."""
    return as_name(values).str.replace(r"^(-?[0-9]+)(\.0+|,00?)$", "$1")


def as_class(values: pl.Series) -> pl.Series:
    """Give each class one spelling: 1 for 1.0, +1 and 1.000e+00, and true for TRUE."""
    texts = as_name(values)
    lower = texts.str.to_lowercase()
    texts = lower.zip_with(lower.is_in(("true", "false")).fill_null(False), texts)
    numeral = texts.str.contains(r"^[+-]?((0|[1-9][0-9]{0,14})(\.0*|,00?)?|[0-9]\.[0-9]+[eE][+-]0[0-9])$")
    numbers = as_numbers(texts)
    whole = (numeral & (numbers == numbers.floor())).fill_null(False)
    return numbers.cast(pl.Int64, strict=False).cast(pl.String).zip_with(whole, texts)

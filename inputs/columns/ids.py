"""Ids: unique within a split, summed up in a digest, and compared between the splits."""

import hashlib

import polars as pl

REPEAT_REMEDY = (
    "An id names one row. If such rows belong together, set `cluster` to this column instead of `id`."
)
_CHUNK = 2**18


def repeats_in(ordered: pl.Series) -> pl.Series:
    return ordered[1:].filter(ordered[1:] == ordered[:-1])


def digest_of(ordered: pl.Series) -> str:
    """Each id is followed by a newline; one inside an id is written as a carriage return."""
    digest = hashlib.sha256()
    for start in range(0, len(ordered), _CHUNK):
        chunk = ordered[start : start + _CHUNK].str.replace_all("\n", "\r", literal=True)
        digest.update(chunk.str.join("\n").cast(pl.Binary).item() + b"\n")
    return digest.hexdigest()


def count_shared(first: pl.Series, second: pl.Series) -> int:
    """Both are sorted and free of repeats."""
    merged = first.to_frame("id").merge_sorted(second.to_frame("id"), "id")
    return len(repeats_in(merged["id"]))

"""Looks among the columns that a configuration does not use for signs that it has missed something."""

import re
from collections.abc import Iterator
from contextlib import suppress

import polars as pl

from signoff.errors import DataError
from signoff.inputs.columns.roles import Needs, folded
from signoff.inputs.columns.texts import NO_VALUE, as_class, as_text, without
from signoff.inputs.config.data import Data
from signoff.inputs.dataset import Doubts
from signoff.inputs.formats.sources import Source

LIKE_TRUTH = r"(.*[ _.])?(gold|truth|true|gt|target|actual|expected|reference|outcome|y)([ _.].*)?"

# These match a name in small letters, with nothing but its letters and digits.
_KEY = "(id|ids|no|nr|nbr|num|number|key|code|uuid|guid|hash|idx|index|name)"
_ENTITY = (
    "(customer|cust|client|user|account|member|patient|subject|participant|person|student|applicant|borrower"
    f"|household|speaker|author|prompt|question|conversation|session|document|doc|video){_KEY}?|mrn"
    "|(card|device|encounter|study|lesion|slide|task|problem|query|group|cluster)(id|uid|uuid)"
)
_ROW = (
    "id|uid|uuid|idx|index|row|unnamed0|indexlevel0|(row|case|sample|example|item|record|image)(id|idx|index)"
)
_REPEAT = f"(epoch|repeat|repetition|replicate|rep){_KEY}?"
_RATER = f"(rater|annotator|reader|grader|seed|trial|attempt|run){_KEY}?"
_FOLD = "(cv)?fold(id)?|resample|id2"
_MOST_ROWS = 500_000  # that are looked at in each source
_LEAST_SHARE = 0.05  # of rows that repeat an earlier value; fewer hardly move a bound
_FEWEST_ENTITIES = 5  # fewer values are a category, or a flag
_MOST_ROUNDS = 100


def doubts(sources: list[Source], needs: Needs, data: Data) -> Doubts:
    """Return the first unused column that shows related rows, and the first that may be the real label."""
    seeks_truth = "label" not in data.model_fields_set and not data.correct
    related = truth = None
    for source in reversed(sources):
        used = set(map(folded, needs.values()))
        unused = [name for name in source.header if folded(name) not in used]
        keys = [name for name in unused if _is(f"{_ENTITY}|{_ROW}|{_REPEAT}|{_RATER}|{_FOLD}", name)]
        keys = keys if data.cluster is None else []
        truths = [name for name in unused if seeks_truth and re.fullmatch(LIKE_TRUTH, folded(name))]
        if source.is_spark or not (keys or truths):
            continue
        columns = _first_rows(source, needs, keys + truths)
        related = related or next(_related({name: columns.get(name) for name in keys}, columns, data), None)
        rivals = (name for name in truths if name in columns and _rivals(columns[name], columns["\0label"]))
        truth = truth or next(rivals, None)
    return Doubts(related, truth)


def names_an_entity(name: str) -> bool:
    """Say whether a column that shows related rows is their cluster, and not the number of a repeat."""
    return _is(f"{_ENTITY}|{_ROW}", name)


def _is(pattern: str, name: str) -> bool:
    return bool(re.fullmatch(pattern, re.sub(r"[\W_]", "", folded(name))))


def _first_rows(source: Source, needs: Needs, names: list[str]) -> dict[str, pl.Series]:
    """Read these columns as text, with the label and the split. One that cannot be read is left out."""
    parts: list[pl.DataFrame] = []
    with suppress(DataError):
        for batch in source.unabridged.batches(needs | {f"shown:{name}": name for name in names}):
            texts = {name: batch[f"shown:{name}"].values for name in names}
            texts |= {f"\0{role}": batch[role].values for role in ("label", "split") if role in batch}
            part = pl.DataFrame({name: without(as_text(cells), NO_VALUE) for name, cells in texts.items()})
            parts.append(part.with_columns(pl.lit(batch["label"].origins[0].name).alias("\0file")))
            if sum(map(len, parts)) >= _MOST_ROWS:
                break
    if not parts:
        each = (_first_rows(source, needs, [name]) for name in names if len(names) > 1)
        return {name: column for columns in each for name, column in columns.items()}
    rows = pl.concat(parts)
    if "\0split" in rows:
        rows = rows.filter(~rows["\0split"].fill_null("").str.contains("(?i)^train"))
    return rows.to_dict()


def _related(keys: dict[str, pl.Series | None], columns: dict[str, pl.Series], data: Data) -> Iterator[str]:
    """Yield the columns that name an entity that recurs, and then those that number the repeats."""
    read = {name: values for name, values in keys.items() if values is not None}
    are_rows_named = bool(data.id)
    for name, values in read.items():
        is_a_row = _is(_ROW, name)
        if not (is_a_row or _is(_ENTITY, name)) or values.str.contains(r"(?i)^(fold|repeat)\D?\d").any():
            continue
        # Each split, and each part of a source, may number its rows afresh.
        within = [columns[key] for key in ("\0split", "\0file") if is_a_row and key in columns]
        rows = pl.DataFrame([values, *within]).filter(values.is_not_null())
        repeats = len(rows) - rows.n_unique() if len(rows) else 0
        if repeats >= _LEAST_SHARE * len(values) and values.n_unique() >= _FEWEST_ENTITIES:
            yield name
        are_rows_named |= len(rows) > 0 and not repeats
    for name, values in read.items():
        rounds = values.str.extract(r"(?i)rep(?:eat)?\D?(\d+)") if _is(f"{_FOLD}|id", name) else values
        numbers_rounds = _is(f"{_REPEAT}|{_FOLD}|id", name) or (_is(_RATER, name) and not are_rows_named)
        sizes = rounds.drop_nulls().rename("round").value_counts()["count"].to_numpy()
        # Every round has the same cases, and so about as many rows.
        is_even = 1 < len(sizes) <= _MOST_ROUNDS and sizes.min() >= max(0.98 * sizes.max(), _FEWEST_ENTITIES)
        if numbers_rounds and is_even:
            yield name


def _rivals(other: pl.Series, label: pl.Series) -> bool:
    """Say whether a column holds classes as the label does, and yet is not the label under other names."""
    pairs = pl.DataFrame({"other": as_class(other), "label": as_class(label)}).drop_nulls().unique()
    others, labels = pairs["other"].n_unique(), pairs["label"].n_unique()
    return 1 < others <= labels + 1 and len(pairs) > max(others, labels)

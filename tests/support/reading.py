"""What the tests of the readers share."""

import math
from collections import Counter
from pathlib import Path
from typing import Any

import pytest

from signoff.errors import SignoffError
from signoff.inputs.config.schema import Config
from signoff.inputs.dataset import Dataset, Split
from signoff.inputs.rows.load import read_dataset
from signoff.inputs.rows.periods import Every, PeriodRows, divided


def configured(**settings: Any) -> Config:
    baseline = settings.pop("baseline", None)
    baseline = {"score": baseline} if isinstance(baseline, str) else baseline
    return Config.model_validate(
        {"model": {"name": "m", "version": "1"}, "data": settings, "baseline": baseline}
    )


def read(data: object = None, base: Path = Path(), draft: bool = False, **settings: Any) -> Dataset:
    return read_dataset(configured(**settings), base, data, draft=draft)


def periods(
    data: object, every: Every = "month", batch: str | None = None, **settings: Any
) -> list[PeriodRows]:
    config = configured(**{"time": "t"} | settings)
    return list(divided(data, config, every=every, batch=batch, as_of=None, progress=lambda _: None).periods)


def refusal(data: object = None, base: Path = Path(), **settings: Any) -> str:
    with pytest.raises(SignoffError) as caught:
        read(data, base, **settings)
    return str(caught.value)


def saved(folder: Path, content: str | bytes, name: str = "a.csv") -> Path:
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder / name


def pairs(dataset: Dataset) -> list[tuple[float, bool]]:
    cases = dataset.first.cases
    return list(zip(cases.scores.tolist(), cases.positive.tolist(), strict=True))


def tallied(split: Split) -> Counter[tuple[Any, ...]]:
    """The cases, whatever their order and however they were folded."""
    cases = split.cases
    columns = [cases.scores.tolist(), cases.positive.tolist()]
    columns += (
        []
        if cases.baseline is None
        else [[None if math.isnan(old) else old for old in cases.baseline.tolist()]]
    )
    for coded in filter(None, [*cases.groups.values(), cases.truth, cases.predicted]):
        columns.append([coded.values[code] for code in coded.codes])
    tally: Counter[tuple[Any, ...]] = Counter()
    for at, key in enumerate(zip(*columns, strict=True)):
        tally[key] += 1 if cases.counts is None else int(cases.counts[at])
    return tally

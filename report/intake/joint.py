"""Reads the rows of several targets again, as those of one."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from signoff.errors import ConfigError, DataError
from signoff.inputs.config.schema import Config
from signoff.inputs.dataset import Dataset
from signoff.inputs.rows.any_target import AnyTarget
from signoff.inputs.rows.load import is_spark_frame, read_dataset
from signoff.inputs.rows.targets import Shared
from signoff.metrics.core.policy import Policy

NOT_IN_SPARK = (
    "A joint gate needs whole rows, and Spark tallies each target apart. Give a file or a local frame."
)


def read_together(
    config: Config,
    base: Path,
    data: Any,
    draft: bool,
    shared: Shared,
    targets: Sequence[tuple[Config, Policy]],
) -> Dataset | None:
    """Return the joint rows. Without joint gates, rows that cannot be judged together give None."""
    if any(map(is_spark_frame, data.values() if isinstance(data, dict) else [data])):
        if config.gates:
            raise ConfigError(NOT_IN_SPARK)
        return None
    try:
        return read_dataset(
            config, base, data, draft=draft, shared=shared, together=AnyTarget(config, targets)
        )
    except DataError as error:  # each target's own rows were sound, so none is whole for all of them
        if config.gates:
            raise DataError(f"A joint gate needs rows that every target can judge. {error}") from None
        return None

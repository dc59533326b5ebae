"""Holds the groups that a gate names against those that the rows have."""

from signoff.errors import ConfigError
from signoff.inputs.config.schema import Config
from signoff.inputs.dataset import Dataset
from signoff.inputs.messages import listed, shown


def refuse_unknown_groups(config: Config, dataset: Dataset) -> None:
    """Refuse a slip in `only` or `except` before it costs a try."""
    splits = [split.cases for split in dataset.splits]
    for gate in config.gates:
        if not (gate.column and (gate.only or gate.excepted)):
            continue
        known = dataset.group_values.get(gate.column, set()).union(
            *(cases.column(gate.column).present for cases in splits)
        )
        key, column = "only" if gate.only else "except", shown(gate.by or gate.between or "")
        if unknown := [value for value in gate.only or gate.excepted if value not in known]:
            raise ConfigError(
                f"`{key}` lists {listed(unknown)}, which no row has in {column}. "
                f"Its values are {listed(sorted(known), 12)}. Correct it, or remove it from the list."
            )
        if not any(map(gate.covers, known)):
            raise ConfigError(f"`except` lists every value of {column}, which leaves nothing to judge.")

"""Refuses a pool that could earn no pass, before a label is spent on it."""

import numpy as np

from signoff.errors import DataError
from signoff.inputs.config.schema import Config
from signoff.inputs.pool import Pool
from signoff.metrics.core.cases import Cases
from signoff.metrics.core.cells import CLEARED
from signoff.metrics.core.counts import CountTable
from signoff.metrics.core.policy import Policy
from signoff.metrics.judging.copies import repeated_rows, suspicious_matches
from signoff.phrases import counted


def refuse_unfit(config: Config, pool: Pool, validation: CountTable, policy: Policy) -> None:
    scores = pool.cases.scores[pool.complete]
    no_labels = np.zeros(len(scores), np.bool_)
    table = CountTable.of_cases(Cases(scores=scores, positive=no_labels), config.data.direction)
    if matches := suspicious_matches(validation, table):
        raise DataError(
            f"{pool.name}: {counted(matches, 'score')} are those of validation rows, too many for chance, "
            "so these are the same rows under other ids. Take them out of the pool."
        )
    # Percentiles are few, and the validation rows have the same ones.
    may_be_bins = len(table) <= 2 * len(validation) and np.isin(table.scores, validation.scores).mean() > 0.5
    if copies := repeated_rows(table, has_ids=True, may_be_bins=bool(may_be_bins)):
        raise DataError(
            f"{pool.name}: about {counted(copies, 'row')} are evidently copies of others, as after a join. "
            "Keep one row for each case."
        )
    needs_cleared = config.data.task == "binary" and any(gate.measure != "precision" for gate in config.gates)
    if needs_cleared and not np.isin(policy.cells(table.scores[[0, -1]], no_labels[[0, -1]]), CLEARED).any():
        raise DataError(
            f"{pool.name}: the policy clears none of its rows, as in a queue of flagged cases, so no miss "
            "could show. Give a random sample of all the rows from service."
        )

"""Refuses a pool that could earn no pass, before a label is spent on it."""

import numpy as np

from signoff.errors import ConfigError, DataError
from signoff.inputs.config.schema import Config
from signoff.inputs.rows.pooled import PoolRows
from signoff.metrics.core.cases import Cases, Floats, Mask, blocks
from signoff.metrics.core.cells import Action
from signoff.metrics.core.counts import CountTable
from signoff.metrics.core.measures import needs_labels
from signoff.metrics.core.policy import Policy
from signoff.metrics.core.probes import hash_doubles
from signoff.metrics.describe.money import round_up
from signoff.metrics.draw.units import totals_by_cluster
from signoff.metrics.screens.copies import repeated_rows, suspicious_matches
from signoff.phrases import counted

_ROWS_SCREENED = 1_000_000


def refuse_diluted(config: Config) -> None:
    """Refuse `ignore` where a gate is a mean over the whole pool.

    Only its label shows that a row is no case, so those never drawn would water the mean down.
    """
    over_all = (gate for gate in config.gates if gate.measure == "cost" or not needs_labels(gate.measure))
    if config.data.ignore and (gate := next(over_all, None)):
        raise ConfigError(
            f"With [sample], a gate on {gate.measure} is over every row of the pool, and `ignore` cannot "
            "leave any out. Take the rows that are no cases out of the files, and remove `ignore`."
        )


def refuse_uncapped(config: Config, pool: PoolRows) -> None:
    data, clusters = config.data, pool.clusters
    if data.max_cluster and (sizes := totals_by_cluster(clusters)).max() > data.max_cluster:
        cause = f"has {sizes.max():,.0f} cases in one cluster, above max_cluster, {data.max_cluster:,}"
        raise pool.fault(clusters == sizes.argmax(), "id", cause, "Correct it, or raise that cap.")
    if "max_amount" in config.missing_caps and pool.amounts is not None:
        totals = pool.amounts if clusters is None else totals_by_cluster(clusters, pool.amounts)
        cap, unit = round_up(float(np.quantile(totals, 0.99)) or 1), "case" if clusters is None else "cluster"
        raise ConfigError(
            f"A gate on amounts needs a cap: the most that one {unit} counts for. "
            f"Add max_amount = {cap:.12g} to [data], which only one {unit} in a hundred exceeds here. "
            "A larger amount is no error."
        )


def refuse_unfit(config: Config, pool: PoolRows, validation: Cases | None, policy: Policy) -> None:
    _refuse_copies(config, pool, validation)
    if config.data.task != "binary" or all(gate.measure == "precision" for gate in config.gates):
        return
    scores, complete = pool.cases.scores, pool.complete
    ends = np.array([scores.min(where=complete, initial=np.inf), scores.max(where=complete, initial=-np.inf)])
    if not (policy.by_score(ends) == Action.CLEAR).any():
        raise DataError(
            f"{pool.name}: the policy clears none of its rows, as in a queue of flagged cases, so no miss "
            "could show. Give a random sample of all the rows from service."
        )


def _refuse_copies(config: Config, pool: PoolRows, validation: Cases | None) -> None:
    one_in = -(-len(pool.complete) // _ROWS_SCREENED)
    scores = pool.cases.scores[pool.complete & _by_value(pool.cases.scores, one_in)]
    validation = validation or Cases(scores=np.zeros(0), positive=np.zeros(0, np.bool_))
    shown = np.flatnonzero(_by_value(validation.scores, one_in))
    if not len(scores):
        return
    direction = config.data.direction
    table = CountTable.of_cases(Cases(scores=scores, positive=np.zeros(len(scores), np.bool_)), direction)
    known = CountTable.of_cases(validation.take(shown), direction) if len(shown) else None
    if known and (matches := suspicious_matches(known, table)):
        raise DataError(
            f"{pool.name}: about {counted(matches * one_in, 'score')} are those of validation rows, too many "
            "for chance, so these are the same rows under other ids. Take them out of the pool."
        )
    if config.data.cluster:  # copies fall within a cluster, and leave its bound as it is
        return
    # Percentiles are few, and the validation rows have the same ones.
    may_be_bins = np.isin(table.scores, validation.scores).mean() > 0.5
    if copies := repeated_rows(table, has_ids=True, may_be_bins=bool(may_be_bins)):
        raise DataError(
            f"{pool.name}: about {counted(copies * one_in, 'row')} are evidently copies of others, as after "
            "a join. Keep one row for each case, or name the `cluster` that ties them together."
        )


def _by_value(scores: Floats, one_in: int) -> Mask:
    """Mark a random part of the distinct scores, so that every tie stays whole."""
    kept = np.empty(len(scores), np.bool_)
    for block in blocks(len(scores)):
        kept[block] = hash_doubles(scores[block]) % np.uint64(one_in) == 0
    return kept

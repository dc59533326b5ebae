"""Gathers what is known of each target before a draw: its pool, its validation rows and its proxy's hints."""

import math
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial

import numpy as np

from signoff.inputs.config.schema import ANY_TARGET, Config
from signoff.inputs.formats.opening import Hasher
from signoff.inputs.rows.divide import calendar_of
from signoff.inputs.rows.load import settled_until
from signoff.inputs.rows.pooled import Hints, PoolRows, shared_with
from signoff.inputs.rows.reader import Reading
from signoff.inputs.rows.sheets import Tagged
from signoff.metrics.core.policy import Policy
from signoff.metrics.draw.target import Scored
from signoff.report.intake.labels import Labelling
from signoff.report.intake.pool import Pools, Sources, as_one
from signoff.report.study.designing import Known, design_for, with_amounts
from signoff.report.study.draw import SampleDesign, is_set_aside
from signoff.report.study.sign_off import SignOffRun


def designed(
    sources: Sources,
    stated: Sequence[tuple[Config, Policy | None]],
    drafts: Sequence[SignOffRun],
    labelling: Labelling | None,
    *,
    seed: int,
    stricter: float,
) -> SampleDesign:
    """Design a draw. `stated` has each target's settings and frozen policy.

    `drafts` has their validation rows, if there are any, and `labelling` the first sheet if that gave them.
    """
    assert sources.config.sample
    first = labelling.sample.first_sheet if labelling else None
    pools, ceiling = sources.pools(first.seed if first else seed), sources.config.sample.budget
    sources.progress("Planning the sample")
    pool = next(iter(pools.values()))
    scored = sources.scored("validation", seed) if sources.has_validation else {}
    recurring = _recurring(sources, pool, next(iter(scored.values()))) if scored else None
    if ceiling and labelling and labelling.first:
        ceiling = max(ceiling - int(labelling.first.drawn.sum()), 1)
    targets = []
    for at, (name, (config, frozen)) in enumerate(zip(sources.targets, stated, strict=True)):
        known = Known(name=name, config=config, pool=pools[name], frozen=frozen)
        if drafts:
            draft, split = drafts[at], drafts[at].dataset.first
            known = replace(known, config=draft.config, shares=draft.shares)
            known = replace(known, validation=split, labelled=with_amounts(split.cases))
        if config.sample and config.sample.proxy:
            hints = (
                Hints.of(scored[name]) if scored else Hints.of(known.pool, is_set_aside(pool.units, first))
            )
            known = replace(known, hints=hints, of_pool=hints.for_rows(known.pool))
            if drafts:
                known = replace(known, labelled=_with_hints(known, config, sources, labelling, scored))
        targets.append(known)
    joint = sources.config.together()
    return design_for(
        targets,
        partial(_together, joint, pools, targets, drafts) if joint else None,
        seed=seed,
        stricter=stricter,
        first=first,
        ceiling=ceiling,
        recurring=recurring,
    )


def _with_hints(
    known: Known, config: Config, sources: Sources, labelling: Labelling | None, scored: Pools
) -> Scored:
    """Read a target's validation rows again, with each one's hint. `scored` has them without labels."""
    assert known.hints and known.of_pool is not None
    with closing(Hasher()) as hasher:
        if labelling and labelling.first:
            config, source = labelling.reading_first(config), labelling.validation(known.name)
            hints = known.of_pool[labelling.validation_rows(known.name)]
        else:
            source, hints = sources.open("validation", hasher), known.hints.for_rows(scored[known.name])
        until = settled_until(config, sources.base, {"validation": source}, draft=True)
        again = Reading([Tagged(source, {"hint": hints})], config, settled_until=until).dataset().first
    return with_amounts(again.cases, again.tags["hint"])


def _together(
    joint: Config,
    pools: Pools,
    targets: Sequence[Known],
    drafts: Sequence[SignOffRun],
    policies: Sequence[Policy],
) -> Known:
    """Return what is known of all targets as one, under their policies."""
    rows = None
    if joint.gates and drafts and (together := drafts[0].together):
        rows = together.read([(each.config, policy) for each, policy in zip(targets, policies, strict=True)])
    labelled = with_amounts(rows.first.cases) if rows else None
    return Known(name=ANY_TARGET, config=joint, pool=as_one(pools, policies), labelled=labelled)


def _recurring(sources: Sources, pool: PoolRows, validation: PoolRows) -> float | None:
    """Refuse a pool that has validation rows in it. Return the share of its clusters that recur."""
    if (shared := shared_with(validation, pool, "id")).any():
        remedy = "Take those rows out of the pool; or, if the ids are only row numbers, make them differ."
        raise pool.fault(shared, "id", "has ids that the validation rows have too", remedy)
    if pool.clusters is None or not (shared := shared_with(validation, pool, "cluster")).any():
        return None
    if not _is_later(sources):
        remedy = "Take those rows out of the pool; or, if all of its rows are later, name the `time` in both."
        raise pool.fault(shared, "id", "has rows in clusters that the validation rows have too", remedy)
    return len(np.unique(pool.clusters[shared])) / (int(pool.clusters.max()) + 1)


def _is_later(sources: Sources) -> bool:
    data = sources.config.data
    if not data.time:
        return False
    with closing(Hasher()) as hasher:
        earlier, later = (
            calendar_of(sources.open(role, hasher), {"time": data.time}, data)
            for role in ("validation", "pool")
        )
    return -math.inf < earlier.last < later.first < math.inf

"""Freezes a policy and a design for a pool, from the validation rows and a tenth of the pool's scores."""

from dataclasses import replace

import numpy as np

from signoff.errors import ConfigError, DataError
from signoff.inputs.config.schema import Config
from signoff.inputs.dataset import Split
from signoff.inputs.rows.pooled import Hints, PoolRows
from signoff.metrics.choice.edges import in_single_precision
from signoff.metrics.core.cases import Ints
from signoff.metrics.core.costs import Prices
from signoff.metrics.core.counts import CountTable, RowsDigest
from signoff.metrics.core.policy import Policy
from signoff.metrics.draw.planning import Goal, Plan, Scored, plan
from signoff.report.record import digests
from signoff.report.record.schema import evidence
from signoff.report.study.choose import Prospect, baseline_policy, choose, stated_policy
from signoff.report.study.draw import SampleDesign, is_set_aside
from signoff.report.study.pool_screens import refuse_unfit

# Tests to choose the policy for, in validation rows. A smaller one takes a wider margin, and fewer labels.
_GROWTHS = (16, 4, 1, 1 / 4, 1 / 16, 1 / 64)


def design_for(
    config: Config,
    validation: Split,
    pool: PoolRows,
    *,
    seed: int,
    frozen: Policy | None,
    hinted: tuple[Hints, Scored, Ints] | None,
    stricter: float,
) -> SampleDesign:
    """`hinted` has the proxy's hints, the validation rows with them, and those of the pool."""
    config = config.made_stricter(stricter)
    assert config.sample
    hints, known, of_pool = hinted or (None, Scored(cases=validation.cases), None)
    budget, rows = config.sample.budget, int(pool.complete.sum())
    sets_aside = bool(config.gates) and (budget is None or budget < rows)
    aside = np.flatnonzero(pool.complete & is_set_aside(pool.hashes) & sets_aside)
    if rows <= len(aside):
        raise DataError(f"{pool.name}: too few rows have a score to draw from. Give a larger pool.")
    tenth = Scored(cases=pool.cases.take(aside), hints=None if of_pool is None else of_pool[aside])
    goal = Goal(
        gates=config.gates,
        prices=config.prices,
        delta=config.bounds.delta,
        chance=config.bounds.chance,
        looks=config.bounds.looks,
        budget=budget,
    )
    table = CountTable.of_cases(validation.cases, config.data.direction)
    fixed, plans = (
        frozen or stated_policy(config, config.policy),
        dict[tuple[Policy, ...], tuple[int, Plan]](),
    )
    for worth in _test_sizes(validation.size, rows, None if fixed else budget):
        policy, baseline = _policies(config, validation, table, fixed, Prospect(rows=worth))
        policies = (policy, *_slivers(fixed if config.gates else None, tenth if len(aside) else known))
        if policies not in plans:
            found = plan(
                goal,
                policies,
                baseline,
                validation=known,
                set_aside=tenth,
                rows=rows - len(aside),
                hints=hints.levels if hints else 1,
            )
            plans[policies] = worth, found
            if (found.forecast.chance or 0) >= config.bounds.chance:
                break
    # Among equal chances the first, which is the cheapest.
    policies, (worth, best) = max(plans.items(), key=lambda item: round(item[1][1].forecast.chance or 0, 2))
    refuse_unfit(config, pool, validation.cases, policies[0])
    design = SampleDesign(
        digest="",
        model=config.model.name,
        version=config.model.version,
        seed=seed,
        pool_rows=rows,
        pool_digest=pool.digest(of_pool),
        sets_aside=sets_aside,
        validation=RowsDigest.of(table, validation.id_digest),
        settings=settled(config),
        test_worth=worth,
        slivers=policies[1:],
        hints=hints,
        plan=best,
        stricter=stricter,
    )
    return replace(design, digest=digests.of_design(design))


def _test_sizes(validation: int, pool: int, budget: int | None) -> list[int]:
    growths = _GROWTHS if budget else (1,)
    return list(dict.fromkeys(min(max(round(validation * growth), budget or 1), pool) for growth in growths))


def _policies(
    config: Config, validation: Split, table: CountTable, fixed: Policy | None, prospect: Prospect
) -> tuple[Policy, Policy | None]:
    baseline = baseline_policy(config, validation, prospect)
    policy = (
        fixed
        or choose(
            config,
            table,
            validation.cases,
            rows=validation.size,
            fixed=None,
            prospect=prospect,
            on_grid=config.data.resolution is not None,
            baseline=baseline,
        ).policy
    )
    if policy is None or (config.baseline and baseline is None):
        raise ConfigError(
            f"No policy {'for the baseline ' if policy else ''}meets the constraints, so there is nothing to "
            "label for. `signoff report --draft` says which to relax."
        )
    return policy, baseline


def _slivers(fixed: Policy | None, rows: Scored) -> list[Policy]:
    """A threshold that was typed must pass in float32 too."""
    return in_single_precision(fixed, CountTable.of_cases(rows.cases, fixed.direction)) if fixed else []


def settled(config: Config) -> dict[str, str]:
    """A digest of each setting that a design rests on, under the name that a refusal gives it."""
    assert config.sample
    data, bounds = config.data, config.bounds
    parts = {
        "gates": sorted(map(str, config.gates)),
        "confidence or looks": [bounds.confidence, bounds.sides, bounds.looks],
        "chance, budget or proxy": [bounds.chance, config.sample.budget, config.sample.proxy],
        "costs or constraints": [_priced(config.prices), sorted(map(str, config.constraints))],
        "thresholds": [_stated(stated_policy(config, table)) for table in (config.policy, config.baseline)],
        "task or positive class": [data.task, data.direction, data.positive, data.resolution],
    }
    return {name: digests.of_draw_setting(part) for name, part in parts.items()}


def _priced(prices: Prices) -> dict[str, object]:
    """Return the prices as stored designs digested them: without those that were never stated."""
    optional = {"overlooked": prices.overlooked, "misjudged": prices.misjudged}
    per_amount = {"stated_per_amount": prices.stated_per_amount} if any(prices.stated_per_amount) else {}
    return (
        {"kind": prices.kind, "stated": prices.stated} | per_amount | {k: v for k, v in optional.items() if v}
    )


def _stated(policy: Policy | None) -> object:
    return policy and evidence.Policy.of(policy).model_dump(exclude_defaults=True)

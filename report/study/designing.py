"""Freezes each target's policy and one design for a pool, from any validation rows and those set aside."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
import polars as pl

from signoff.errors import ConfigError
from signoff.inputs.config.schema import ANY_TARGET, JOINT_SCORES, Config
from signoff.inputs.dataset import Split
from signoff.inputs.rows.pooled import Hints, PoolRows
from signoff.metrics.choice.edges import in_single_precision
from signoff.metrics.core.cases import Cases, Ints, Mask
from signoff.metrics.core.costs import Prices
from signoff.metrics.core.counts import CountTable, RowsDigest
from signoff.metrics.core.measures import Limit
from signoff.metrics.core.policy import Policy
from signoff.metrics.draw.planning import DrawPlan, Goal, Weighing, forecast_on, plan
from signoff.metrics.draw.target import Brief, Scored
from signoff.metrics.draw.units import totals_by_cluster, usual_cluster
from signoff.report.record import digests
from signoff.report.record.schema import evidence
from signoff.report.study.choose import Prospect, baseline_policy, choose, stated_policy
from signoff.report.study.draw import FirstSheet, SampleDesign, is_set_aside
from signoff.report.study.pool_screens import refuse_unfit

# Tests to choose the policy for, in validation rows. A smaller one takes a wider margin, and fewer labels.
_GROWTHS = (16, 4, 1, 1 / 4, 1 / 16, 1 / 64)
_LEAST_WORTH = 1000  # rows, where no budget limits the test


@dataclass(frozen=True, kw_only=True)
class Known:
    """All that is known of one target before the draw."""

    name: str | None
    config: Config
    pool: PoolRows
    frozen: Policy | None = None
    shares: tuple[Limit, ...] = ()  # of the joint gates
    validation: Split | None = None
    hints: Hints | None = None
    of_pool: Ints | None = None  # each row's hint
    labelled: Scored | None = None  # the validation rows, with their hints

    @property
    def scored(self) -> Scored:
        return Scored(cases=self.pool.cases, hints=self.of_pool, amounts=self.pool.amounts)


@dataclass(frozen=True)
class _Briefed:
    """A target whose policy is settled."""

    brief: Brief
    test_worth: int  # the size of the test that the policy was chosen for
    plan: DrawPlan | None  # for this target alone, if the choice took one

    @property
    def policy(self) -> Policy:
        return self.brief.policies[0]

    @property
    def chance(self) -> float:
        return (self.plan.forecast.chance or 0) if self.plan else 0


def with_amounts(cases: Cases, hints: Ints | None = None) -> Scored:
    """Return labelled rows with their amounts as they were stated."""
    if cases.amounts is None or cases.scale is None:
        return Scored(cases=cases, hints=hints)
    weights = 1 if cases.weights is None else cases.weights
    return Scored(cases=cases, hints=hints, amounts=cases.amounts * float(cases.scale.amount_unit) / weights)


def joint_scores(targets: Sequence[tuple[PoolRows, Policy]]) -> pl.Series:
    """Return the score that stands for each row's strictest action under any target."""
    strictest = reduce(np.minimum, (policy.by_score(pool.cases.scores) for pool, policy in targets))
    return pl.Series(JOINT_SCORES).gather(strictest)


def design_for(
    targets: Sequence[Known],
    together: Callable[[Sequence[Policy]], Known] | None,
    *,
    seed: int,
    stricter: float,
    first: FirstSheet | None,
    ceiling: int | None,
    recurring: float | None,
) -> SampleDesign:
    """Return the design. `together` gives what is known of all targets as one, under their policies."""
    config, pool = targets[0].config.made_stricter(stricter), targets[0].pool
    rows = int(pool.complete.sum())
    is_gated = any(each.config.gates for each in targets) or together is not None
    aside = pool.complete & is_set_aside(pool.units, first)
    needs_steering = is_gated and (ceiling is None or ceiling < rows)
    sets_aside = bool(first) or (needs_steering and 0 < aside.sum() < rows)
    in_use = pool.complete & ~aside if sets_aside else pool.complete
    # Where nothing is set aside, no gate rests on the chances or else every row is drawn.
    seen, size = np.flatnonzero(aside if sets_aside else in_use), int(in_use.sum())
    goal = Goal(
        delta=config.bounds.delta,
        chance=config.bounds.chance,
        looks=config.bounds.looks,
        budget=ceiling if sets_aside else ceiling or rows,
        weighing=_weighing(targets[0], seen),
    )
    share = replace(goal, budget=goal.budget and max(round(goal.budget / len(targets) ** 0.5), 1))
    briefed = [_briefed(each, share, seen, size, stricter) for each in targets]
    for each, own in zip(targets, briefed, strict=True):
        other_rows = each.validation.cases if each.validation and not first else None
        refuse_unfit(each.config, each.pool, other_rows, own.policy)
    if together:
        targets = [*targets, together([own.policy for own in briefed])]
        briefed.append(_briefed(targets[-1], share, seen, size, stricter))
    plans = _plans(goal, targets, briefed, in_use)
    parts = [
        SampleDesign(
            digest="",
            model=config.model.name,
            version=config.model.version,
            seed=seed,
            pool_rows=rows,
            pool_digest=each.pool.digest(each.of_pool),
            sets_aside=sets_aside,
            validation=digest_of(each.validation, each.config),
            settings=settled(each.config, has_validation=each.validation is not None),
            test_worth=own.test_worth,
            slivers=tuple(own.brief.policies[1:]),
            hints=each.hints,
            plan=its_plan,
            stricter=stricter,
            first=first,
            ceiling=ceiling,
            recurring=recurring,
            target=each.name,
        )
        for each, own, its_plan in zip(targets, briefed, plans, strict=True)
    ]
    # Another version's sheet must have few of these rows, and a first sheet's hashes serve every seed.
    is_salted = any(each.config.data.correct for each in targets) or (first and first.seed != seed)
    salt = digests.of_draw_setting([seed, config.model.name, config.model.version, parts[0].pool_digest])
    return _sealed([replace(each, salt=salt) for each in parts] if is_salted else parts)


def _plans(goal: Goal, targets: Sequence[Known], briefed: Sequence[_Briefed], in_use: Mask) -> list[DrawPlan]:
    """Plan one draw from the rows in use, and return each target's part in it."""
    briefs, alone = [each.brief for each in briefed], briefed[0].plan if len(briefed) == 1 else None
    plans = [alone] if alone else plan(goal, briefs, int(in_use.sum()))
    if not any(gate.column for each in targets for gate in each.config.gates):
        return plans
    forecast = forecast_on(
        goal, briefs, plans, [each.scored.take(np.flatnonzero(in_use)) for each in targets]
    )
    return [replace(each, forecast=forecast) for each in plans]


def _sealed(parts: Sequence[SampleDesign]) -> SampleDesign:
    """Return the targets' parts as one design, with the digest of them all in each."""
    digest = digests.of_design(replace(parts[0], others=tuple(parts[1:])))
    lead, *others = (replace(each, digest=digest) for each in parts)
    return replace(lead, others=tuple(others))


def digest_of(validation: Split | None, config: Config) -> RowsDigest | None:
    if validation is None:
        return None
    return RowsDigest.of(CountTable.of_cases(validation.cases, config.data.direction), validation.id_digest)


def _weighing(known: Known, seen: Ints) -> Weighing | None:
    data, clusters = known.config.data, known.pool.clusters
    if clusters is not None:
        largest = data.max_cluster or int(totals_by_cluster(clusters).max())
        return Weighing(
            usual_cluster=usual_cluster(clusters[seen]), largest_cluster=largest, max_amount=data.max_amount
        )
    return Weighing(max_amount=data.max_amount) if data.amount or known.name is not None else None


def _briefed(known: Known, goal: Goal, seen: Ints, rows: int, stricter: float) -> _Briefed:
    """Settle a target's policy: the cheapest that is likely enough to pass, or else the likeliest."""
    config, validation = known.config.held_to(known.shares).made_stricter(stricter), known.validation
    fixed, set_aside = known.frozen or stated_policy(config, config.policy), known.scored.take(seen)
    if fixed and not fixed.is_plain:
        raise ConfigError(
            "A sample cannot be drawn for a policy with rules or segments. Label a simple random one."
        )
    table = CountTable.of_cases(validation.cases, config.data.direction) if validation else None
    slivers = _slivers(fixed, set_aside) if config.gates and known.name != ANY_TARGET else []
    worths = _test_sizes(validation.size, rows, goal.budget, is_fixed=bool(fixed)) if validation else [rows]
    tried: dict[Policy, _Briefed] = {}
    for worth in worths:
        policy, baseline = _policies(config, validation, table, fixed, Prospect(rows=worth))
        if policy in tried:
            continue
        brief = Brief(
            gates=config.gates,
            prices=config.prices,
            policies=(policy, *slivers),
            baseline=baseline,
            validation=known.labelled,
            set_aside=set_aside,
            hints=known.hints.levels if known.hints else 1,
            max_amount=config.data.max_amount if config.gates_on_amounts else None,
        )
        found = plan(goal, [brief], rows)[0] if len(worths) > 1 else None
        tried[policy] = _Briefed(brief, worth, found)
        if tried[policy].chance >= goal.chance:
            break
    # Among equal chances the first, which is the cheapest.
    return max(tried.values(), key=lambda each: round(each.chance, 2))


def _test_sizes(validation: int, pool: int, budget: int | None, *, is_fixed: bool) -> list[int]:
    if is_fixed:
        return [min(validation, pool)]
    growths, least = (_GROWTHS, budget) if budget else ((1,), _LEAST_WORTH)
    return list(dict.fromkeys(min(max(round(validation * growth), least), pool) for growth in growths))


def _policies(
    config: Config,
    validation: Split | None,
    table: CountTable | None,
    fixed: Policy | None,
    prospect: Prospect,
) -> tuple[Policy, Policy | None]:
    if validation is None or table is None:
        assert fixed
        return fixed, stated_policy(config, config.baseline)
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
            unlabelled=validation.unlabelled,
            left_out=validation.left_out if config.data.missing == "drop" else None,
        ).policy
    )
    if policy is None or (config.baseline and baseline is None):
        raise ConfigError(
            f"No policy {'for the baseline ' if policy else ''}meets the constraints, so there is nothing to "
            "label for. `signoff report --draft` says which to relax."
        )
    return policy, baseline


def _slivers(fixed: Policy | None, rows: Scored) -> list[Policy]:
    """Return the policies that a typed threshold comes to in float32, where it must pass too."""
    return in_single_precision(fixed, CountTable.of_cases(rows.cases, fixed.direction)) if fixed else []


def settled(config: Config, *, has_validation: bool) -> dict[str, str]:
    """Return a digest of each setting that a design rests on, under the name that a refusal gives it.

    With no validation rows, the labels that come back may be the first to show how classes are spelt.
    """
    assert config.sample
    data, bounds = config.data, config.bounds
    parts = {
        "gates": sorted(map(str, config.gates)),
        "confidence or looks": [bounds.confidence, bounds.sides, bounds.looks],
        "chance, budget or proxy": [bounds.chance, config.sample.budget, config.sample.proxy],
        "costs or constraints": [_priced(config.prices), sorted(map(str, config.constraints))],
        "thresholds": [_stated(stated_policy(config, table)) for table in (config.policy, config.baseline)],
        "task or positive class": [
            data.task,
            data.direction,
            data.positive if has_validation else None,
            data.resolution,
        ],
    }
    if data.cluster or data.amount:
        parts["clusters, amounts or their caps"] = [
            data.cluster,
            data.max_cluster,
            data.amount,
            data.max_amount,
        ]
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

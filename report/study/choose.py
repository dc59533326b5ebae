"""How a policy is chosen and where its edges are put, for this model and for a baseline alike."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np

from signoff.inputs.config.schema import Baseline, Config, FixedPolicy
from signoff.inputs.dataset import Split
from signoff.metrics.bounds import rank_blocks
from signoff.metrics.bounds.counting import joint_of, sample_of
from signoff.metrics.bounds.estimator import Estimator
from signoff.metrics.bounds.expected import expected_of
from signoff.metrics.bounds.gaps import as_errors
from signoff.metrics.choice.aim import LEAST_CHANCE, Aim
from signoff.metrics.choice.chance import Forecast
from signoff.metrics.choice.comparing import ChoosingArea, ChoosingLevel, Incumbent
from signoff.metrics.choice.edges import in_the_gaps
from signoff.metrics.choice.normal_model import Clustering, Part, together
from signoff.metrics.choice.region import Region
from signoff.metrics.choice.search import Optimum, cheapest, unconstrained
from signoff.metrics.choice.selection import Chooser, Selection
from signoff.metrics.core.cases import BY_SCORE, Cases, LeftOut
from signoff.metrics.core.cells import Action
from signoff.metrics.core.counts import CountTable
from signoff.metrics.core.measures import RATES, Limit, events_and_size, measure
from signoff.metrics.core.policy import Edges, Policy
from signoff.metrics.describe.groups import parts_of
from signoff.metrics.describe.paired_ranking import Ladder, PairedBlocks, paired_variances
from signoff.metrics.gates.contrasts import paired_inflation
from signoff.metrics.gates.remedies import can_be_collected, fresh_sample
from signoff.report.study.capping import CapOption, against_baseline, cap_options, under_cap

_ROOMY_GROWTH = 3  # a test of so many times the rows is one that people would still collect


@dataclass(frozen=True, kw_only=True)
class Prospect:
    """A test on other rows, as far as it is known before they are opened."""

    rows: int | None  # None if they could not be counted
    advise: bool = False  # work out the size that would do


@dataclass(frozen=True, kw_only=True)
class Outlook:
    """How the test was expected to go, from the choosing rows and its size alone. Approximate."""

    test_rows: int | None
    chance: float | None  # of passing every gate
    by_gate: tuple[float, ...]
    rows_needed: int | None = None  # in a draft, if the chance falls short of the aim and some size would do
    cost_then: float | None = None  # per case, of the policy that would be chosen for that size
    hopeless: bool = False  # in a draft: a test of any size is more likely to fail than to pass

    @classmethod
    def of(cls, test_rows: int | None, chances: list[float]) -> "Outlook":
        # Four digits are all that they have, and all that every release of SciPy agrees on.
        by_gate = tuple(round(chance, 4) for chance in chances)
        return cls(test_rows=test_rows, chance=round(float(np.prod(chances)), 4), by_gate=by_gate)


@dataclass(frozen=True, kw_only=True)
class Chosen:
    optimum: Optimum
    selection: Selection | None  # None for a policy fixed beforehand
    policy: Policy | None
    outlook: Outlook | None
    caps: tuple[CapOption, ...] = ()  # in a draft with a gate on amounts


def stated_policy(config: Config, stated: FixedPolicy | Baseline | None) -> Policy | None:
    """Return the plain policy that a table states, if it states one."""
    if stated is None or not isinstance(stated.threshold, float) or isinstance(stated.abstain_from, dict):
        return None
    return Policy(config.kind, config.data.direction, stated.threshold, stated.abstain_from)


def framed(config: Config, policy: Policy) -> Policy:
    """Return a policy with the rules and the column that the configuration gives it."""
    spellings = {str(name): words for name, words in (config.data.actions or {}).items()}
    rule = config.policy.rule if config.policy else None
    return replace(policy, by=config.by, action=config.data.action, spellings=spellings or None, rule=rule)


def fixed_policy(config: Config, cases: Cases) -> Policy | None:
    """Return the whole policy if it is stated, or if these cases leave nothing for a threshold to decide."""
    stated, no_edges = (
        config.policy or FixedPolicy(),
        Policy(config.kind, config.data.direction, None, closed=True),
    )
    if isinstance(stated.threshold, dict):
        reviews = stated.abstain_from
        reviews_of = reviews if isinstance(reviews, dict) else dict.fromkeys(stated.threshold, reviews)
        groups = {
            value: Edges(edge, reviews_of.get(value)) for value, edge in sorted(stated.threshold.items())
        }
        return framed(config, replace(no_edges, groups=groups))
    plain = stated_policy(config, stated)
    if plain is None and cases.actions is not None and (cases.actions != BY_SCORE).all():
        plain = no_edges
    return plain and framed(config, plain)


def _takes_rows(config: Config) -> bool:
    """Say whether the chance of passing needs more than the count table."""
    compares = config.gated_columns or config.gates_the_baseline
    return bool(config.gates) and bool(compares or config.data.amount or not config.design.plain_rows)


def choose(
    config: Config,
    table: CountTable,
    cases: Cases,
    *,
    rows: int,
    fixed: Policy | None,
    prospect: Prospect | None,
    on_grid: bool,
    baseline: Policy | None = None,
    draft: bool = False,
    left_out: LeftOut | None = None,
    unlabelled: Cases | None = None,
) -> Chosen:
    """Choose the policy, unless it is `fixed`, and forecast its test. `rows` counts those dropped too."""
    bounds = _Bounds(config, table, cases, unlabelled)
    growth = prospect.rows / rows if prospect and prospect.rows else None
    all_scores = scores_to_constrain(config, cases, unlabelled)
    chooser = Chooser(
        config.prices,
        config.constraints,
        config.gates,
        config.bounds.delta,
        search=config.bounds.search,
        design=config.design,
        bound_at=bounds.weakest,
        left_out=left_out,
        proves=growth is None,
        all_scores=all_scores,
    )
    optimum, selection = (unconstrained(table, config.prices), None) if fixed else chooser.choose(table)
    policy, outlook = selection.policy if selection else fixed, None
    forecast = None
    if policy and prospect and config.gates:
        forecast = _forecast(config, table, cases, policy, baseline)
        if baseline:
            forecast = replace(forecast, incumbents=_incumbents(config, cases, baseline))
            forecast = _with_paired_clustering(config, forecast, cases, policy, baseline)
        forecast = _with_gaps(forecast, cases, left_out, policy)
        aim = _aim(config, forecast, selection, policy, all_scores)
        if selection and growth and (aimed := aim.policy(growth, config.bounds.chance)):
            selection = Selection(selection.constrained, *aimed, bare=_only_just(config, aim.region))
            policy = aimed[0].policy
        forecast = _with_gaps(forecast, cases, left_out, policy)  # a gap's worst label moves with the policy
        outlook = _outlook(forecast, policy, prospect, growth)
        if prospect.advise and (outlook.chance or 0) < config.bounds.chance:
            needed = aim.rows_for(config.bounds.chance, choosing=rows)
            needed = needed if needed and can_be_collected(needed, max(rows, prospect.rows or 0)) else None
            then = aim.policy(needed / rows, config.bounds.chance) if needed and selection else None
            cost = then[0].total_cost / table.rows if then else None
            outlook = replace(
                outlook, rows_needed=needed, cost_then=cost, hopeless=aim.best_chance() < LEAST_CHANCE
            )
    elif policy and selection and selection.tier == "observed":
        selection = replace(selection, rows_with_room=_rows_with_room(bounds, selection, policy))
    caps = cap_options(config, cases, policy, forecast, growth) if draft and policy else ()
    if policy and selection and not on_grid:
        policy = in_the_gaps(policy, all_scores or table)
    return Chosen(optimum=optimum, selection=selection, policy=policy, outlook=outlook, caps=caps)


def scores_to_constrain(config: Config, cases: Cases, unlabelled: Cases | None) -> CountTable | None:
    """Return the table of every row's score, if a constraint counts rows that have no label."""
    if unlabelled is None or all(limit.needs_labels for limit in config.constraints):
        return None
    return CountTable.of_scores(cases.joined(unlabelled), config.data.direction)


def baseline_policy(
    config: Config, choosing: Split, prospect: Prospect | None, table: CountTable | None = None
) -> Policy | None:
    """Return the baseline's policy: as stated, or else chosen by the same rule as this model's.

    `table` is the baseline's, if that is at hand.
    """
    if config.baseline is None or config.baseline.threshold is not None:
        return stated_policy(config, config.baseline)
    cases = choosing.cases.scored_by_baseline().as_baseline()
    if not len(cases.scores):
        return None
    return choose(
        config.model_copy(update={"gate": tuple(gate for gate in config.gate if not gate.against)}),
        CountTable.of_cases(cases, config.data.direction) if table is None else table,
        cases,
        rows=choosing.size,
        fixed=None,
        prospect=replace(prospect, advise=False) if prospect else None,
        on_grid=config.baseline.resolution is not None,
    ).policy


@dataclass(frozen=True)
class _Bounds:
    """Bounds the gates on the choosing rows, under any policy."""

    config: Config
    table: CountTable
    cases: Cases
    unlabelled: Cases | None

    def estimator(self, delta: float) -> Estimator:
        return Estimator(
            design=self.config.design, prices=self.config.prices, delta=delta, supported=frozenset()
        )

    @cached_property
    def _parts(self) -> dict[str | None, list[tuple[Cases, Cases | None]]]:
        """Return the labelled and unlabelled rows of each gated column's groups, and under None all."""
        found: dict[str | None, list[tuple[Cases, Cases | None]]] = {None: [(self.cases, self.unlabelled)]}
        for scope, gate in by_scope(
            gate for gate in self.config.gates if gate.by and not gate.of_classes
        ).items():
            more = _judged(self.unlabelled, gate) if self.unlabelled else {}
            found[scope] = [(part, more.get(value)) for value, part in _judged(self.cases, gate).items()]
        return found

    def weakest(self, gate: Limit, delta: float, policy: Policy) -> float | None:
        """Return a gate's bound in the group where it is worst, or None if some group has none."""
        samples = (sample_of(cases, policy, unlabelled=more) for cases, more in self._parts[gate.scope])
        each = [self.estimator(delta).named(gate.measure, sample).bound(gate.side) for sample in samples]
        bounds = [bound for bound in each if bound is not None]
        return None if len(bounds) < max(len(each), 1) else (min if gate.side == "min" else max)(bounds)


def _rows_with_room(bounds: _Bounds, selection: Selection, policy: Policy) -> int | None:
    """Return the test rows that would settle the gates under a policy aimed at a test.

    The policy at hand only just meets the gates, so a size that follows from it is far too large.
    """
    config, table, cases = bounds.config, bounds.table, bounds.cases
    if not all(gate.steers(config.kind) for gate in config.gates):
        return None
    aim = _aim(config, _forecast(config, table, cases, policy, None), selection, policy)
    if not (aimed := aim.policy(_ROOMY_GROWTH, config.bounds.chance)):
        return None
    sample, estimator = sample_of(cases, aimed[0].policy, table), bounds.estimator(config.bounds.delta)
    sizes = [fresh_sample(gate, estimator.named(gate.measure, sample), sample) for gate in config.gates]
    return max(size.rows for size in sizes if size) if all(sizes) else None


def _forecast(
    config: Config, table: CountTable, cases: Cases, pilot: Policy, baseline: Policy | None
) -> Forecast:
    forecast = forecast_of(config, Part(table), cases, pilot, baseline, pilot.cuts(table))
    groups = {
        scope: [Part(CountTable.of_cases(part, table.direction)) for part in _judged(cases, gate).values()]
        for scope, gate in by_scope(config.gates).items()
        if scope
    }
    return replace(forecast, groups=groups, groups_share_cuts=True)


def forecast_of(
    config: Config, whole: Part, cases: Cases, pilot: Policy, baseline: Policy | None, cuts: tuple[int, int]
) -> Forecast:
    """Return a forecast that still lacks its groups. `cuts` are those of the `pilot` policy in `whole`."""
    table, prices, fixed_classes = whole.table, config.prices, config.design.name == "by-class"
    forecast = Forecast(
        whole=whole,
        prices=prices,
        gates=config.gates,
        delta=config.bounds.delta,
        fixed_classes=fixed_classes and not config.data.cluster,
        prevalence=config.data.measured_prevalence,
        areas={gate: _areas(gate, table, cases) for gate in config.gates if _has_blocks(config, gate, cases)}
        | {
            gate: _levels(gate, table, cases)
            for gate in config.gates
            if gate.measure == "observed_to_expected"
        },
    )
    if not _takes_rows(config):
        return forecast
    sample, clustering = sample_of(cases, pilot, table), {}
    is_paired = baseline and any(gate.is_paired for gate in config.gates_on_amounts)
    joint = joint_of(cases, pilot, baseline) if baseline and is_paired else None
    for gate in config.gates if sample.clusters or sample.sizes else ():
        if gate.is_free_of_policy:
            continue
        found = Clustering.of(sample, measure(gate.measure, prices, gate.by_amount), gate, whole, cuts)
        clustering[gate] = replace(found, largest=config.data.max_cluster or found.largest)
        if gate in config.gates_on_amounts:
            clustering[gate] = under_cap(
                clustering[gate], gate, config, joint if gate.is_paired and joint else sample
            )
    return replace(forecast, clustering=clustering)


def _with_gaps(forecast: Forecast, cases: Cases, left_out: LeftOut | None, pilot: Policy) -> Forecast:
    """Expect the test to lack values as these rows do, and each such row to count as an error."""
    if left_out is None:
        return forecast

    def part(rows: Cases, gaps: LeftOut) -> Part:
        return Part(CountTable.of_cases(as_errors(rows, gaps, pilot), pilot.direction))

    at_worst: dict[str | None, list[Part]] = {None: [part(cases, left_out)]}
    for scope, gate in by_scope(forecast.gates).items():
        if gate.column:
            at_worst[scope] = [
                part(rows, left_out.where(gate.column, value)) for value, rows in _judged(cases, gate).items()
            ]
    return replace(forecast, at_worst=at_worst)


def _with_paired_clustering(
    config: Config, forecast: Forecast, cases: Cases, pilot: Policy, baseline: Policy
) -> Forecast:
    """Measure how clusters and caps move the difference of two models, which is not how they move one."""
    on_money = [
        gate for gate in config.gates_on_amounts if gate.is_paired and cases.scale and cases.scale.cap
    ]
    on_rates = [
        gate
        for gate in forecast.clustering
        if gate.against and gate.measure in RATES and not gate.by_amount and cases.clusters is not None
    ]
    if not (on_money or on_rates):
        return forecast
    joint, clustering = joint_of(cases, pilot, baseline), dict(forecast.clustering)
    for gate in on_rates:
        inflation = paired_inflation(events_and_size(gate.measure, pilot.kind), joint)
        clustering[gate] = replace(clustering[gate], inflation=inflation)
    for gate in on_money:
        (theirs,) = forecast.incumbents.get(None) or [_incumbent(cases, baseline)]
        of, cuts = measure(gate.measure, config.prices, gate.by_amount), pilot.cuts(forecast.whole.table)
        in_table = together(*theirs.paired_gaps(of, gate, forecast.whole, *map(np.array, cuts)))
        clustering[gate] = against_baseline(clustering[gate], gate, config, joint, in_table)
    return replace(forecast, clustering=clustering)


def _has_blocks(config: Config, gate: Limit, cases: Cases) -> bool:
    """Say whether a gate is on the ROC AUC, and will be judged on one set of blocks in each of its groups."""
    if gate.measure != "roc_auc" or gate.between or config.data.resolution:
        return False
    is_paired = config.baseline and not config.baseline.resolution and cases.baseline_right is None
    return bool(is_paired or not gate.against)


def _areas(gate: Limit, table: CountTable, cases: Cases) -> list[ChoosingArea]:
    def area(part: Cases) -> ChoosingArea:
        part = part.scored_by_baseline() if gate.against else part
        own = table if part is cases else CountTable.of_cases(part, table.direction)
        if min(own.positives, own.negatives) < 2:
            return ChoosingArea(0, 0, ())
        if not gate.against:
            return ChoosingArea(own.roc_auc or 0, Part(own).auc_variance, rank_blocks.of_table(own))
        theirs = CountTable.of(part.as_baseline().scores, part.positive, part.counts, table.direction)
        ladders = Ladder.of(replace(own, weights=None)), Ladder.of(theirs)
        gain = (own.roc_auc or 0) - (theirs.roc_auc or 0)
        blocks = PairedBlocks(part, *ladders)
        return ChoosingArea(gain, paired_variances(part, *ladders, blocks)[1].variance, blocks.tally())

    return [area(part) for part in _judged(cases, gate).values()]


def _levels(gate: Limit, table: CountTable, cases: Cases) -> list[ChoosingLevel]:
    pooled = (
        expected_of(part, CountTable.of_cases(part, table.direction), None)
        for part in _judged(cases, gate).values()
    )
    return [ChoosingLevel(each.value or 0, each.error) for each in pooled]


def _incumbents(config: Config, cases: Cases, policy: Policy) -> dict[str | None, list[Incumbent]]:
    """Return the baseline on each set of rows on which a gate is held against it."""
    return {
        scope: [_incumbent(part, policy) for part in _judged(cases, gate).values()]
        for scope, gate in by_scope(gate for gate in config.gates if gate.against).items()
    }


def by_scope(gates: Iterable[Limit]) -> dict[str | None, Limit]:
    """Return one gate for each set of groups on which some are judged."""
    return {gate.scope: gate for gate in gates}


def _judged(cases: Cases, gate: Limit) -> dict[str, Cases]:
    """Return the rows of each group that a gate covers, or else all the rows as one."""
    if not gate.column:
        return {"": cases}
    return gate.covered(parts_of(cases, gate.column, with_baseline=bool(gate.against)))


def _incumbent(cases: Cases, policy: Policy) -> Incumbent:
    theirs = cases.as_baseline()
    actions, agree = policy.actions(theirs), theirs.positive == cases.positive
    parts = {}
    for action, same in product(Action, (True, False)):
        if len(members := np.flatnonzero((actions == action) & (agree == same))):
            hit, miss = action.cells
            table = CountTable.of_cases(cases.take(members), policy.direction)
            parts[(hit, miss) if same else (miss, hit)] = Part(table)
    table = CountTable.of_cases(theirs, policy.direction)
    return Incumbent(own=Part(table), cuts=policy.cuts(table), parts=parts)


def _aim(
    config: Config,
    forecast: Forecast,
    selection: Selection | None,
    policy: Policy,
    all_scores: CountTable | None = None,
) -> Aim:
    region = Region.everything(forecast.whole.table, config.prices, all_scores)
    if selection and selection.constrained:
        return Aim(region.meeting(config.constraints), selection.constrained.policy, forecast)
    return Aim(region.only(policy), policy, forecast)


def _only_just(config: Config, region: Region) -> Optimum | None:
    steering = all(gate.steers(config.kind) for gate in config.gates)
    return cheapest(region.meeting(config.gates)) if steering else None


def _outlook(forecast: Forecast, policy: Policy, prospect: Prospect, growth: float | None) -> Outlook:
    if not growth:
        return Outlook(test_rows=None, chance=None, by_gate=())
    flag_cut, clear_cut = (np.array([cut]) for cut in policy.cuts(forecast.whole.table))
    chances = [float(forecast.of_gate(gate, flag_cut, clear_cut, growth)[0]) for gate in forecast.gates]
    return Outlook.of(prospect.rows, chances)

"""How a policy with rules, or with edges for each value of a column, is chosen."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import product

import numpy as np

from signoff.inputs.config.schema import Config
from signoff.inputs.dataset import Split
from signoff.metrics.bounds.counting import sample_of
from signoff.metrics.bounds.gaps import wrongly_labelled
from signoff.metrics.bounds.outcome import Outcome
from signoff.metrics.choice.chance import Forecast
from signoff.metrics.choice.comparing import Incumbent
from signoff.metrics.choice.conflicts import Conflict
from signoff.metrics.choice.edges import in_the_gaps
from signoff.metrics.choice.normal_model import Part
from signoff.metrics.choice.search import Optimum, unconstrained
from signoff.metrics.choice.segments import Grids, Menu, Search, Sums
from signoff.metrics.choice.selection import Selection, Tier
from signoff.metrics.core.cases import BY_SCORE, Cases, Floats, Ints, LeftOut, Mask
from signoff.metrics.core.cells import Action
from signoff.metrics.core.counts import CountTable
from signoff.metrics.core.kinds import KINDS
from signoff.metrics.core.measures import Limit
from signoff.metrics.core.policy import Edges, Policy
from signoff.metrics.describe.groups import FEWEST_OF_A_CLASS, SMALL_GROUP, divide
from signoff.report.study.choose import (
    Chosen,
    Outlook,
    Prospect,
    by_scope,
    forecast_of,
    framed,
    scores_to_constrain,
)


def choose_together(
    config: Config,
    split: Split,
    table: CountTable,
    *,
    fixed: Policy | None,
    prospect: Prospect | None,
    baseline: Policy | None,
) -> Chosen:
    """Choose the policy, unless it is `fixed`, and forecast its test. `table` is that of the split."""
    cases, growth = split.cases, prospect.rows / split.size if prospect and prospect.rows else None
    if fixed:
        rows = _Rows(config, split, {}, fixed, baseline)
        return Chosen(
            optimum=rows.priced(fixed), selection=None, policy=fixed, outlook=rows.outlook(prospect, growth)
        )
    undecided = cases if cases.actions is None else cases.take(np.flatnonzero(cases.actions == BY_SCORE))
    overall = table if undecided is cases else CountTable.of_cases(undecided, table.direction)
    parts = divide(undecided, undecided.segments) if undecided.segments else ()
    tables = {value: CountTable.of_cases(part, table.direction) for value, part in parts}
    own: dict[str | None, CountTable] = {value: each for value, each in tables.items() if _is_large(each)}
    del undecided, tables

    nothing = framed(config, Policy(config.kind, table.direction, None))
    rows = _Rows(config, split, {None: overall}, nothing, baseline)
    cheapest = rows.cheapest
    selection = rows.select(growth, cheapest)
    if own:  # the other groups keep the edges that were chosen for all
        optimum = _Rows(config, split, own, cheapest, baseline)
        is_moved = selection.policy and selection.policy != cheapest
        rows = _Rows(config, split, own, selection.policy or cheapest, baseline) if is_moved else optimum
        cheapest = optimum.cheapest
        selection = rows.select(growth, cheapest)
    policy = selection.policy
    tested = rows if rows.aimed or not policy else _Rows(config, split, {}, policy, baseline)
    outlook = tested.outlook(prospect, growth) if policy else None
    return Chosen(optimum=rows.priced(cheapest), selection=selection, policy=policy, outlook=outlook)


def _is_large(table: CountTable) -> bool:
    return table.rows >= SMALL_GROUP and min(table.positives, table.negatives) >= FEWEST_OF_A_CLASS


class _Rows:
    """The choosing rows. Those of `tables`, by value or under None, are free. `rest` settles the others."""

    def __init__(
        self,
        config: Config,
        split: Split,
        tables: dict[str | None, CountTable],
        rest: Policy,
        baseline: Policy | None,
    ) -> None:
        self.config, self.tables, self.rest, self.baseline = config, tables, rest, baseline
        self.cases, self.left_out = split.cases, split.left_out if config.data.missing == "drop" else None
        self.unlabelled = split.unlabelled
        self._priced: dict[Policy, Optimum] = {}
        self.aimed: tuple[Forecast, tuple[Ints, Ints]] | None = None  # once `select` has aimed at a test

    @cached_property
    def cheapest(self) -> Policy:
        """Return the policy in which each table has its exact optimum."""
        return self._joined([unconstrained(each, self.config.prices).policy for each in self.tables.values()])

    def priced(self, policy: Policy) -> Optimum:
        if policy not in self._priced:
            total = Outcome.of(sample_of(self.cases, policy), self.config.prices).total_cost
            self._priced[policy] = Optimum(policy.threshold, policy.abstain_from, total, 1, (policy,))
        return self._priced[policy]

    def select(self, growth: float | None, cheapest: Policy) -> Selection:
        """Meet the constraints and then the gates: as likely to pass a test, or else as observed."""
        config = self.config
        if not (config.constraints or config.gates):
            return Selection(self.priced(cheapest), self.priced(cheapest), "cheapest")
        search, starts = self._search, np.stack([self._search.setting(each) for each in self._starts])
        allowed = search.best(starts, config.constraints) if config.constraints else starts[0]
        if allowed is None:
            return Selection(None, None, conflicts=tuple(Conflict(each, None) for each in config.constraints))
        starts, constrained = np.concatenate([allowed[None], starts]), self.priced(self._policy(allowed))
        found, steering = None, [gate for gate in config.gates if gate.steers(config.kind)]
        tier: Tier = "observed"
        if config.gates and growth:
            forecast, target = self._forecaster(), config.bounds.chance

            def chance(settings: Ints) -> Floats:
                own, cuts = forecast(settings)
                return own.of_all(cuts[0], cuts[1], growth)

            found = search.best(starts, config.constraints, chance, target)
            if found is not None:
                tier = "likely" if chance(found[None])[0] >= target else "likeliest"
                self.aimed = forecast(found[None])
        if found is None and steering:
            found = search.best(starts, [*config.constraints, *steering])
        if found is None:
            return Selection(constrained, constrained, "cheapest")
        return Selection(constrained, self.priced(self._policy(found)), tier)

    def outlook(self, prospect: Prospect | None, growth: float | None) -> Outlook | None:
        """Forecast the test of the policy that was aimed at it, or else of the one that settles the rows."""
        if not (prospect and self.config.gates):
            return None
        if not growth:
            return Outlook(test_rows=None, chance=None, by_gate=())
        own, cuts = self.aimed or self._forecaster()(np.zeros((1, 0, 2), np.int64))
        chances = [float(own.of_gate(gate, cuts[0], cuts[1], growth)[0]) for gate in own.gates]
        return Outlook.of(prospect.rows, chances)

    def _joined(self, own: Sequence[Policy]) -> Policy:
        """Return the whole policy, with these edges for the tables, each put in a gap of its own scores."""
        if not self.config.data.resolution:
            pairs = zip(own, self.tables.values(), strict=True)
            own = [in_the_gaps(each, self._all_scores or table) for each, table in pairs]
        if None in self.tables:
            return framed(self.config, own[0])
        named = zip(self.tables, own, strict=True)
        return replace(
            self.rest, groups={str(value): Edges(to.threshold, to.abstain_from) for value, to in named}
        )

    def _policy(self, setting: Ints) -> Policy:
        pairs = zip(self.tables.values(), self._search.cuts(setting), strict=True)
        return self._joined([Policy.at(table, self.config.kind, *cuts) for table, cuts in pairs])

    @cached_property
    def _starts(self) -> list[list[Policy]]:
        """Return each table's optimum, and then the overall edges for each."""
        return [[policy.of(value) for value in self.tables] for policy in (self.cheapest, self.rest)]

    @cached_property
    def _grids(self) -> Grids:
        tables = list(self.tables.values())
        kept = [[cut for each in self._starts for cut in each[at].cuts(own)] for at, own in enumerate(tables)]
        return Grids(tables, kept, len(self.rest.edges))

    @cached_property
    def _all_scores(self) -> CountTable | None:
        return scores_to_constrain(self.config, self.cases, self.unlabelled)

    @cached_property
    def _places(self) -> Ints:
        return self._placed(self.cases)

    def _placed(self, cases: Cases) -> Ints:
        numbers = {value: at for at, value in enumerate(self.tables)}
        segments = np.full(len(cases.scores), numbers.get(None, -1), np.int16)
        if cases.segments and None not in numbers:
            segments = np.array([numbers.get(value, -1) for value in cases.segments.values], np.int16)
            segments = segments[cases.segments.codes]
        is_free = segments >= 0 if cases.actions is None else (segments >= 0) & (cases.actions == BY_SCORE)
        settled = np.where(is_free, np.int8(BY_SCORE), self.rest.actions(cases))
        if cases is not self.cases:  # no candidate reaches an unlabelled row beyond its table's last score
            last = np.array([table.scores[-1] for table in self.tables.values()] + [np.nan])[segments]
            is_beyond = cases.scores < last if self.rest.direction == "higher" else cases.scores > last
            settled[is_free & is_beyond] = KINDS[self.rest.kind].actions[-1]
        return self._grids.places(cases, segments, settled)

    @cached_property
    def _search(self) -> Search:
        sums = self._grids.sums(self.cases, self._places)
        more = self.unlabelled if self._all_scores else None
        unlabelled = self._grids.sums(more, self._placed(more)) if more else None
        return Search(
            grids=self._grids, sums=sums, like=self.cases, prices=self.config.prices, unlabelled=unlabelled
        )

    def _forecaster(self) -> Callable[[Ints], tuple[Forecast, tuple[Ints, Ints]]]:
        """Return a function that gives the forecast for some settings, and their cuts in it."""
        config, cases = self.config, self.cases

        def sums(among: Mask | None) -> Sums:
            found = (
                self._search.sums
                if among is None
                else self._grids.sums(cases.take(np.flatnonzero(among)), self._places[among])
            )
            return found.without_luck()

        scopes = {
            scope: _masks(cases, gate)
            for scope, gate in by_scope(config.gates).items()
            if scope and gate.column
        }
        whole, groups = (
            sums(None),
            {column: [sums(mask()) for mask in masks] for column, masks in scopes.items()},
        )
        rivals = {
            column: [self._incumbent(mask(), sums) for mask in scopes.get(column or "", [lambda: None])]
            for column in {gate.scope for gate in config.gates if gate.against and self.baseline}
        }
        start = self._search.setting(self._starts[0])[None]
        pilot = Menu(self._search.sums, start, cases)
        policy = self.cheapest if self.tables else self.rest
        settled = forecast_of(config, pilot, cases, policy, self.baseline, (1, 2))
        at_worst: dict[str | None, list[Sums]] = {}
        if left_out := self.left_out:
            at_worst[None] = [whole + self._as_errors(left_out, policy)]
            for scope, gate in by_scope(config.gates).items():
                if scope and gate.column:
                    gaps = (left_out.where(gate.column, value) for value in _covered(cases, gate))
                    pairs = zip(groups[scope], gaps, strict=True)
                    at_worst[scope] = [own + self._as_errors(each, policy) for own, each in pairs]

        def forecast(settings: Ints) -> tuple[Forecast, tuple[Ints, Ints]]:
            menu = Menu(whole, settings, cases)
            return replace(
                settled,
                whole=menu,
                groups={
                    column: [Menu(each, settings, cases) for each in own] for column, own in groups.items()
                },
                at_worst={
                    column: [Menu(each, settings, cases) for each in own] for column, own in at_worst.items()
                },
                incumbents={column: [each(settings) for each in own] for column, own in rivals.items()},
            ), menu.cuts

        return forecast

    def _as_errors(self, left_out: LeftOut, pilot: Policy) -> Sums:
        """Sum the rows that lack a value as errors of this policy, which no other setting mends."""
        rows = wrongly_labelled(left_out, pilot)
        wrong = np.where(rows.positive, KINDS[pilot.kind].actions[-1], Action.FLAG)
        settled = np.where(pilot.leaves_undecided(rows), wrong, pilot.actions(rows)).astype(np.int8)
        return self._grids.sums(rows, self._grids.places(rows, np.zeros(len(settled), np.int16), settled))

    def _incumbent(self, among: Mask | None, sums: Callable[[Mask], Sums]) -> Callable[[Ints], Incumbent]:
        """Return a function that gives the baseline on some rows, beside some settings."""
        assert self.baseline
        theirs, parts = self.cases.as_baseline(), {}
        among = np.ones(len(theirs.scores), bool) if among is None else among
        actions, agree = self.baseline.actions(theirs), theirs.positive == self.cases.positive
        for action, same in product(Action, (True, False)):
            if (members := among & (actions == action) & (agree == same)).any():
                hit, miss = action.cells
                parts[(hit, miss) if same else (miss, hit)] = sums(members)
        table = CountTable.of_cases(theirs.take(np.flatnonzero(among)), self.baseline.direction)
        own, cuts = Part(table), self.baseline.cuts(table)
        return lambda settings: Incumbent(
            own=own,
            cuts=cuts,
            parts={cells: Menu(each, settings, self.cases) for cells, each in parts.items()},
        )


def _covered(cases: Cases, gate: Limit) -> list[str]:
    """Return the values of a gate's column that it covers and that these cases have."""
    return sorted(filter(gate.covers, cases.column(gate.column or "").present))


def _masks(cases: Cases, gate: Limit) -> list[Callable[[], Mask | None]]:
    """Return what picks each covered value's rows. The masks are made one at a time, as there may be many."""
    return [partial(cases.column(gate.column or "").has, value) for value in _covered(cases, gate)]

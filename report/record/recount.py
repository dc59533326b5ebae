"""The tallies of a format-2 record, for the pipeline to start from again."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np

from signoff.metrics.choice.search import unconstrained
from signoff.metrics.core.cells import NEGATIVES, POSITIVES, Cell
from signoff.metrics.core.counts import CountTable
from signoff.metrics.core.policy import Policy
from signoff.metrics.describe.assessment import Assessment, Tally
from signoff.metrics.describe.picture import picture
from signoff.metrics.describe.sensitivity import price_scenarios
from signoff.metrics.designs.outcome import Counts, Outcome
from signoff.metrics.designs.sample import Sample
from signoff.metrics.designs.strata import Stratum
from signoff.metrics.judging.contrasts import margins
from signoff.report.study.baseline import BaselineTallies
from signoff.report.study.choosing import Chosen, Prospect, choose, takes_rows
from signoff.report.study.designing import digest_of
from signoff.report.study.drawn import Drawn
from signoff.report.study.findings import Comparison, Findings
from signoff.report.study.search import Search, Spread, ranker, search, spread, stated_policy
from signoff.report.study.tallies import Run, Tallies, tally


def stored_tallies(f: Findings, judged: CountTable | None, choosing: CountTable | None) -> Tallies:
    """From the count tables as far as they go, and otherwise as the record has them."""
    config, choice = f.settings, f.choice
    if choosing is None:
        found = Search(
            counts=choice.counts,
            optimum=f.optimum,
            selection=choice.selection,
            outlook=choice.outlook,
            policy=f.policy,
            trivial_costs=choice.trivial_costs,
            price_ranges=choice.price_ranges,
            price_scenarios=choice.price_scenarios,
        )
    else:
        found = search(config, choosing, choice.counts.dropped, _chosen(f, choosing))
        found = _with_stored_factors(f, found, choosing)
    if judged is None:
        whole = _tally(f.whole)
        scores = Spread(
            score_range=f.score_range,
            trivial_costs=f.trivial_costs,
            calibration=f.calibration,
            cheapest=list(f.prevalence),
        )
    else:
        sample = _recounted(f.outcome, f.policy, judged)
        whole = Tally(
            Counts.of(judged, f.counts.dropped),
            ranker(config, drawn=bool(f.drawn)).rank(judged, sample),
            sample,
        )
        scores = spread(config, judged)
    return Tallies(
        search=found,
        choosing=_recounted(choice.outcome, f.policy, choosing),
        judged=whole,
        spread=scores,
        groups={column: _tallies(parts) for column, parts in f.groups.items()},
        untested_groups=f.untested_groups,
        classes=_tallies(f.classes),
        untested_classes=f.untested_classes,
        confusions=f.confusions,
        picture=f.picture,
        baseline=_baseline(f, f.comparison) if f.comparison else None,
        labels=f.labels,
        timing=f.timing,
        use=f.basis,
        flaws=f.flaws,
        single_precision=f.single_precision,
        freeze=f.drift.freeze if f.drift else None,
        provenance=f.provenance,
        drawn=f.drawn,
    )


def fresh_tallies(f: Findings, run: Run) -> Tallies:
    """From the rows, but with the ledger and the cut-offs as they were then."""
    tallied, then = tally(run), f.provenance
    tallies = tallied.tallies
    if f.picture and (policy := tallies.search.policy):
        tallies = replace(
            tallies, picture=picture(tallied.judged.split.cases, policy, len(f.picture.classes))
        )
    return replace(
        tallies,
        search=_with_stored_factors(f, tallies.search, tallied.tables.choosing),
        use=replace(tallies.use, history=f.basis.history),
        provenance=replace(tallies.provenance, small_group=then.small_group, few_cases=then.few_cases),
    )


def _with_stored_factors(f: Findings, found: Search, table: CountTable) -> Search:
    """Which other prices to show is for the release that writes a record to say."""
    factors = {each.factor for each in f.choice.price_scenarios}
    if not (factors and found.policy) or factors == {each.factor for each in found.price_scenarios}:
        return found
    exact = tuple(Fraction(repr(factor)) for factor in sorted(factors))
    scenarios = price_scenarios(table, f.prices, found.policy, found.optimum.policy, exact)
    return replace(found, price_scenarios=scenarios)


def _chosen(f: Findings, table: CountTable) -> Chosen:
    config, choice = f.settings, f.choice
    if choice_takes_rows(f):
        optimum = unconstrained(table, config.prices)
        return Chosen(optimum=optimum, selection=choice.selection, policy=f.policy, outlook=choice.outlook)
    prospect = Prospect(rows=f.counts.rows + f.counts.dropped) if f.basis.test_rows else None
    if f.drawn:
        prospect = Prospect(rows=f.drawn.design.test_worth)
    if f.basis.draft and choice.outlook:
        prospect = Prospect(rows=choice.outlook.test_rows, advise=config.sample is None)
    return choose(
        config,
        table,
        None,
        rows=table.rows + choice.counts.dropped,
        fixed=f.policy if f.basis.origin == "frozen" else stated_policy(config, config.policy),
        prospect=prospect,
        on_grid=config.data.resolution is not None,
    )


def choice_takes_rows(f: Findings) -> bool:
    return f.choice.outlook is not None and takes_rows(f.settings)


def _recounted(stored: Outcome | None, policy: Policy | None, table: CountTable | None) -> Sample | None:
    if stored is None:
        return None
    if policy is None or table is None:
        return stored.sample
    sizes = stored.sizes and replace(
        stored.sizes,
        weights=policy.counts(table.in_service),
        amounts=() if table.amounts is None else policy.counts(table.amounts),
    )
    return replace(stored.sample, cells=policy.counts(table) + stored.unlabelled, sizes=sizes)


def _tally(part: Assessment) -> Tally:
    if part.outcome is None:
        return Tally(part.counts, part.ranking, None)
    sample = part.outcome.sample
    positives, negatives = sample.count(POSITIVES), sample.count(NEGATIVES)
    counts = replace(part.counts, rows=positives + negatives, positives=positives, negatives=negatives)
    return Tally(counts, part.ranking, sample, part.answered_as.sample if part.answered_as else None)


def _tallies(parts: Mapping[str, Assessment]) -> dict[str, Tally]:
    return {value: _tally(part) for value, part in parts.items()}


def _baseline(f: Findings, stored: Comparison) -> BaselineTallies:
    own = _tally(stored.baseline)
    joint = stored.joint and Sample(
        sum(stored.joint, ()), stored.joint_clusters, stored.joint_sizes, stored.joint_strata
    )
    if joint and own.sample:  # its pools are its own, and must add up to the joint table's totals
        sample, kept = margins(joint)[1], own.sample.sizes
        sizes = (
            sample.sizes
            and kept
            and replace(kept, weights=sample.sizes.weights, amounts=sample.sizes.amounts)
        )
        own = replace(own, sample=replace(sample, sizes=sizes))
    return BaselineTallies(
        policy=stated_policy(f.settings, f.settings.baseline) or stored.policy,
        tally=own,
        own=_tally(stored.own) if stored.own else None,
        joint=joint or None,
        average_precision=stored.average_precision,
        roc_auc=stored.roc_auc,
    )


def unbalanced(tallies: Tallies) -> Iterator[str]:
    """The tallies that no table holds must still add up to those that one does."""
    whole = tallies.judged.sample
    if whole is None:
        return
    samples = {"outcome": whole, "choice.outcome": tallies.choosing}
    partitions = {f"groups.{column}": parts for column, parts in tallies.groups.items()}
    for where, parts in (partitions | {"classes": tallies.classes}).items():
        found = {f"{where}.{value}.outcome": part.sample for value, part in parts.items() if part.sample}
        samples |= found
        if parts and _totals(*found.values()) != _totals(whole):
            yield f"{where} does not add up to the outcome"
    if tallies.baseline and (joint := tallies.baseline.joint):
        samples |= {"comparison": joint, "comparison.baseline": tallies.baseline.tally.sample}
        own = tallies.baseline.own
        if _totals(margins(joint)[0]) != _totals(own.sample if own and own.sample else whole):
            yield "comparison.joint does not add up to the outcome"
    for where, sample in samples.items():
        if sample and not sample.adds_up:
            parts_of = "strata" if sample.strata else "pools" if sample.sizes else "clusters"
            yield f"{where}: its {parts_of} do not add up to its cells"


def _totals(*samples: Sample) -> list[Any]:
    return [
        sum(total(sample, [cell]) for sample in samples)
        for total in (Sample.count, Sample.weight, Sample.amount)
        for cell in Cell
    ]


def off_design(drawn: Drawn, strata: tuple[Stratum, ...]) -> Iterator[str]:
    design = drawn.design
    counts = np.array([(each.rows, each.positives, each.negatives, each.unanswered) for each in strata])
    if design.digest != digest_of(design):
        yield "drawn.design does not match its own digest"
    elif (
        strata != design.plan.tally(drawn.look, counts)
        or counts[:, 0].sum() + drawn.set_aside != design.pool_rows
    ):
        yield "outcome.strata are not those of the design"

"""Checks that a sign-off's policy gives its cells, and that the parts of any judgement add up."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, cast

import numpy as np

from signoff.inputs.config.schema import Config
from signoff.metrics.bounds import rank_blocks
from signoff.metrics.bounds.design import DesignName
from signoff.metrics.bounds.expected import Expected, pools_of_table
from signoff.metrics.bounds.outcome import Counts, Outcome
from signoff.metrics.bounds.sample import CountedSample, Gaps, Sizes
from signoff.metrics.choice.search import unconstrained
from signoff.metrics.core.cells import NEGATIVES, POSITIVES, Action, Cell
from signoff.metrics.core.costs import Prices
from signoff.metrics.core.counts import CountTable
from signoff.metrics.core.policy import Policy
from signoff.metrics.describe.assessment import Assessment, Comparison, samples_of
from signoff.metrics.draw.planning import DrawPlan
from signoff.metrics.gates.contrasts import joint_cells, margins
from signoff.metrics.gates.samples import Samples
from signoff.report.record import digests
from signoff.report.record.schema import claims, evidence
from signoff.report.record.schema.record import Findings
from signoff.report.verify.differences import differences


def judged_samples(f: Findings) -> Samples:
    """Return all that a stored sign-off's gates were judged on."""

    def parts(stored: Mapping[str, claims.Assessment]) -> dict[str, Assessment]:
        return {value: part.to(Assessment) for value, part in stored.items()}

    comparison = f.comparison and f.comparison.to(Comparison)
    return samples_of(
        cast(DesignName, f.design),
        replace(claims.Assessment.of(f).to(Assessment), rival=comparison.rival if comparison else None),
        groups={column: parts(stored) for column, stored in f.groups.items()},
        classes=parts(f.classes),
        untested_groups=f.untested_groups,
        untested_classes=f.untested_classes,
    )


def against_judged_table(f: Findings, table: CountTable) -> Iterator[str]:
    """Name what does not follow from the threshold table of the judged rows."""
    if _is_plain(f):
        yield from _against_table("", f.counts, f.outcome, f.policy, table)
    for name in ("average_precision", "roc_auc"):
        yield from differences(getattr(f.ranking, name).value, getattr(table, name), f"ranking.{name}.value")
    if f.expected:
        _, *stored = f.expected.to(Expected).totals
        rows = table.in_service
        if not _are_near(stored, [rows.positives, float(rows.tie_sizes @ np.clip(rows.scores, 0, 1))]):
            yield "expected does not go with the threshold table"
        is_plain = table.weights is None and not (f.outcome and f.outcome.clusters)
        if is_plain and f.outcome and not _are_near(f.expected.pools, pools_of_table(table)):
            yield "expected.pools are not those of the threshold table"


def _are_near(stored: Any, due: Any) -> bool:
    """Say whether sums agree to the digits that are kept of them."""
    return np.shape(stored) == np.shape(due) and bool(np.allclose(stored, due, rtol=1e-8, atol=0))


def _expected_fits(sample: CountedSample) -> bool:
    """Say whether the pools hold the sample's own units and positives, and allow for its gaps."""
    if sample.expected is None:
        return True
    units, positives, _ = sample.expected.totals
    extremes = [
        sum(pool[0] for pool in pools) for pools in (sample.expected.at_least, sample.expected.at_most)
    ]
    if sample.clusters:
        is_counted = units == sum(kind[-1] for kind in sample.clusters if any(kind[: len(Cell)]))
    else:
        rows = sample.count(Cell)
        is_counted = units == rows and (not sample.gaps or min(extremes) > rows)
    return is_counted and _are_near(positives, sample.weight(POSITIVES))


def _expected_totals(*samples: CountedSample) -> list[float]:
    return [sum(each.expected.totals[at] for each in samples if each.expected) for at in (1, 2)]


def against_choosing_table(f: Findings, table: CountTable, prices: Prices) -> Iterator[str]:
    """Name what does not follow from the threshold table of the rows that chose the policy."""
    if not _is_plain(f):
        return
    yield from _against_table("choice.", f.choice.counts, f.choice.outcome, f.policy, table)
    cheapest = unconstrained(table, prices)
    for name in ("threshold", "abstain_from", "total_cost"):
        stored, due = getattr(f.optimum, name), getattr(cheapest, name)
        yield from differences(stored, due, f"optimum.{name}")


def _is_plain(f: Findings) -> bool:
    return Config.model_validate(f.settings).has_plain_policy


def _against_table(
    where: str,
    counts: evidence.Counts,
    outcome: evidence.Outcome | None,
    stored_policy: evidence.Policy | None,
    table: CountTable,
) -> Iterator[str]:
    due = evidence.Counts.of(Counts.of(table, counts.dropped))
    yield from differences(counts.as_json(), due.as_json(), f"{where}counts")
    if (outcome is None) != (stored_policy is None):
        yield f"{where}outcome does not go with the policy"
    if outcome is None or stored_policy is None:
        return
    policy, labelled = stored_policy.to(Policy), slice(len(Cell))
    yield from differences(outcome.cells, policy.counts(table), f"{where}outcome.cells")
    if sizes := outcome.sizes:
        amounts = () if table.amounts is None else policy.counts(table.amounts)
        yield from differences(
            {"weights": sizes.weights[labelled], "amounts": sizes.amounts[labelled]},
            {"weights": policy.counts(table.in_service), "amounts": amounts},
            f"{where}outcome.sizes",
        )


def within_sign_off(f: Findings, samples: Samples, prices: Prices) -> Iterator[str]:
    """Name the totals of a sign-off that do not follow from its cells."""
    parts: dict[str, claims.Measured] = {"": f}
    parts |= {f"groups.{by}.{value}.": part for by, of in f.groups.items() for value, part in of.items()}
    parts |= {f"classes.{value}.": part for value, part in f.classes.items()}
    if f.comparison:
        parts["comparison.baseline."] = f.comparison.baseline
    for where, part in parts.items():
        if part.outcome is None:
            continue
        sample = part.outcome.to(Outcome).sample
        due = evidence.Outcome.of(Outcome.of(sample, prices))
        yield from differences(part.outcome.as_json(), due.as_json(), f"{where}outcome")
        positives, negatives = sample.count(POSITIVES), sample.count(NEGATIVES)
        counted = {"rows": positives + negatives, "positives": positives, "negatives": negatives}
        yield from differences(part.counts.model_dump(include=set(counted)), counted, f"{where}counts")
    if f.comparison and (joint := f.comparison.to(Comparison).joint_sample):
        own = (f.comparison.own or f).outcome
        assert own and f.comparison.baseline.outcome
        outcomes = (each.to(Outcome).sample for each in (own, f.comparison.baseline.outcome))
        yield from _against_margins(joint, *outcomes, where="comparison.joint")
    yield from _uncounted_gaps(f, samples)
    if f.drawn and f.outcome:
        yield from off_design(f.drawn, samples.whole, f.drawn.design.target)


def unbalanced(samples: Samples) -> Iterator[str]:
    """Name the groups, classes, clusters and strata that do not add up to the whole."""
    partitions = {f"groups.{column}": parts for column, parts in samples.groups.items()}
    every = {"outcome": samples.whole}
    for where, parts in (partitions | {"classes": samples.classes}).items():
        every |= {f"{where}.{value}.outcome": part for value, part in parts.items()}
        if (parts or where != "classes") and _totals(*parts.values()) != _totals(samples.whole):
            yield f"{where} does not add up to the outcome"
        is_pooled = any(part.expected for part in parts.values())
        if is_pooled and not _are_near(_expected_totals(*parts.values()), _expected_totals(samples.whole)):
            yield f"{where} does not add up to what is expected"
        joints = [part.rival.joint for part in parts.values() if part.rival]
        if joints and samples.whole.rival and _pairs(*joints) != _pairs(samples.whole.rival.joint):
            yield f"{where}, with the baseline, does not add up to the comparison"
    for where, sample in every.items():
        rival = sample.rival
        if not _expected_fits(sample):
            yield f"{where}: what is expected does not go with its cases"
        if not _blocks_fit(sample):
            yield f"{where}: its blocks do not go with its cases and their ROC AUC"
        if rival:
            yield from _against_margins(
                rival.joint, sample, rival.sample, where=f"{where}, with the baseline,"
            )
        for each in (sample, rival.sample, rival.joint) if rival else (sample,):
            if each.gaps and not (each.gaps.sample.adds_up and _has_same_labelled(each, each.gaps)):
                yield f"{where}: its gaps do not add up with its cells"
            if not each.adds_up:
                units = "strata" if each.strata else "pools" if each.sizes else "clusters"
                yield f"{where}: its {units} do not add up to its cells"


def _blocks_fit(sample: CountedSample) -> bool:
    def area(of: CountedSample) -> float:
        return of.roc_auc[0] if of.roc_auc else math.nan

    classes, rival = (sample.count(POSITIVES), sample.count(NEGATIVES)), sample.rival
    stated = [(sample.blocks, area(sample), False)]
    if rival:
        theirs = rival.sample
        if theirs.blocks and not _blocks_fit(theirs):
            return False
        stated.append((rival.blocks, area(sample) - area(theirs), True))
    return all(rank_blocks.fit(of, classes, value, paired=paired) for of, value, paired in stated if of)


def _has_same_labelled(sample: CountedSample, gaps: Gaps) -> bool:
    labelled = min(len(sample.cells), min(gaps.by_cell))
    both_models = len(Cell) * len(Action)  # each of our cells, by the baseline's action
    labelled -= labelled % (len(Cell) if labelled < both_models else both_models)  # any others have no label
    return sample.cells[:labelled] == gaps.sample.cells[:labelled]


def _uncounted_gaps(f: Findings, samples: Samples) -> Iterator[str]:
    """Name the dropped rows that are said to count as the worst case, and do not."""
    if not (f.outcome and any(each.reason == "gaps-at-worst" for each in f.assumptions)):
        return
    whole = samples.whole
    every = {"outcome": [whole]} | ({"comparison": [whole.rival.joint]} if whole.rival else {})
    every |= {
        f"groups.{column}": list(parts.values())
        for column, parts in samples.groups.items()
        if not f.untested_groups[column]
    }
    for where, parts in every.items():
        if sum(part.gaps.rows for part in parts if part.gaps) < f.counts.dropped:
            yield f"{where} does not count every dropped row as the worst case"


def off_settings(
    samples: Samples, settings: Config, *, is_drawn: bool = False, in_service: bool = False
) -> Iterator[str]:
    """Name what the samples lack of the design, the groups and the caps that the settings state."""
    data, designs = settings.data, ["stratified" if is_drawn else settings.design.name]
    if in_service and designs == ["by-class"]:  # a period may be a whole log, or hold only one class
        designs.append("clustered" if data.cluster else "independent")
    if samples.design not in designs:
        yield f"design is {samples.design!r}, but should be {designs[0]!r}"
    if not any(samples.whole.cells[: len(Cell)]) and not samples.groups:
        return
    if missing := [
        name for name in (*settings.group_columns, *settings.combinations) if name not in samples.groups
    ]:
        yield f"groups.{missing[0]} is missing"
    parts = (samples.classes, samples.answers, *samples.groups.values())
    every = [samples.whole, *(each for part in parts for each in part.values())]
    every += [other for each in every if each.rival for other in (each.rival.sample, each.rival.joint)]
    every += [each.gaps.sample for each in every if each.gaps]
    faults = (text for each in every if any(each.cells) for text in _lacks(each, samples, settings))
    yield from dict.fromkeys(faults)


def _lacks(sample: CountedSample, samples: Samples, settings: Config) -> Iterator[str]:
    if samples.design == "stratified":
        reach = sample.strata[0].reach if sample.strata else None
        has_clusters = reach and reach.largest_cluster and sample.clusters
        if sample.strata and settings.data.cluster and not has_clusters:
            yield "an outcome lacks its clusters"
        return
    if sample.strata:
        yield "an outcome has strata, although no sample was drawn"
    if settings.data.cluster and not sample.clusters:
        yield "an outcome lacks its clusters"
    if samples.design in ("weighted", "by-class") and not sample.sizes:
        yield "an outcome lacks its sizes"
    if sample.sizes:
        yield from _off_caps(sample, sample.sizes, settings)


def _off_caps(sample: CountedSample, sizes: Sizes, settings: Config) -> Iterator[str]:
    """Name what is wrong with a sample's caps.

    A cap that is lower than stated, or that passes for a known one, would tighten a bound.
    """
    scale, data = sizes.scale, settings.data
    caps = [cap for band in scale.heaviest for cap in band]
    totals = zip(sizes.weights, sample.cells, sizes.heaviest, strict=False)
    if min(sizes.heaviest) < min(caps) or any(weight > cases * cap for weight, cases, cap in totals):
        yield "an outcome's weights do not go with their cap"
    if data.weight and not (data.drawn_by or scale.edges):
        is_as_stated = (min(caps) + 1) * (scale.weight_unit or 0) >= (data.max_weight or math.inf)
        if not (is_as_stated or "weight" in scale.only_seen):
            yield "an outcome's cap on weights is not that of the settings"
    if settings.costs.confusion:
        dearest = float(settings.costs.dearest_error)
        is_as_stated = scale.shift in (None, dearest) and scale.largest_amount == dearest + (scale.shift or 0)
        if sizes.capped or not is_as_stated:
            yield "an outcome's cap on costs is not that of the dearest confusion"
    elif scale.shift:
        yield "an outcome's amounts are shifted, although no confusion has a cost"
    elif sizes.amounts:
        cap = scale.largest_amount or 0
        if not (cap == data.max_amount or (not data.max_amount and "amount" in scale.only_seen)):
            yield "an outcome's cap on amounts is not that of the settings"
        means = (sample.amount([cell]) / weight for cell, weight in enumerate(sizes.weights) if weight)
        if not sizes.capped and any(mean > cap * 1.000001 for mean in means):
            yield "an outcome has amounts above its cap, but lacks what the cap does to them"


def _against_margins(
    joint: CountedSample, own: CountedSample, theirs: CountedSample, *, where: str
) -> Iterator[str]:
    found, due = [_totals(margin) for margin in margins(joint)], [_totals(own), _totals(theirs)]
    if joint.sizes and (shift := joint.sizes.scale.shift):  # its amounts are differences of costs
        labelled = range(len(Cell) ** 2)
        extra = own.amount([Cell.FP]) - theirs.amount([Cell.FP]) + shift * joint.weight(labelled)
        found, due = ([totals[: -len(Cell)] for totals in each] for each in (found, due))
        if not math.isclose(joint.amount(labelled), extra, rel_tol=1e-6):
            found = []
    if found != due:
        yield f"{where} does not add up to the outcome"


def _pairs(*joints: CountedSample) -> Counter[tuple[int, int]]:
    """Count the labelled cases by their cell under this model and under the baseline."""
    found = Counter[tuple[int, int]]()
    for joint in joints:
        pairs = zip(joint_cells(joint), joint.cells, strict=True)
        found += Counter({pair: cases for pair, cases in pairs if pair[0] < len(Cell)})
    return found


def _totals(*samples: CountedSample) -> list[Any]:
    return [
        sum(total(sample, [cell]) for sample in samples)
        for total in (CountedSample.count, CountedSample.weight, CountedSample.amount)
        for cell in Cell
    ]


def off_design(drawn: evidence.Drawn, whole: CountedSample, target: str | None) -> Iterator[str]:
    """Name what does not follow from one target's part in a draw."""
    design = drawn.design
    if design.digest != digests.of_design(design):
        yield "drawn.design does not match its own digest"
        return
    counts = np.array([(each.rows, each.positives, each.negatives, each.unanswered) for each in whole.strata])
    has_every_row = counts[:, 0].sum() + drawn.set_aside == design.pool_rows
    plan = next(each.plan for each in (design, *design.others) if each.target == target).to(DrawPlan)
    if not has_every_row or whole.strata != plan.tally(len(drawn.batches), counts):
        yield "outcome.strata are not those of the design"

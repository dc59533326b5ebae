"""Format 2, which is written today. Its fields are those of `Findings`, held by docs/schemas/result.json."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from signoff.metrics.choice.search import unconstrained
from signoff.metrics.core.cells import NEGATIVES, POSITIVES, Cell
from signoff.metrics.core.counts import CountTable
from signoff.metrics.core.policy import Policy
from signoff.metrics.describe.assessment import Assessment, Tally
from signoff.metrics.designs.outcome import Counts, Outcome
from signoff.metrics.designs.sample import Sample
from signoff.metrics.designs.strata import Stratum
from signoff.metrics.judging.contrasts import margins
from signoff.report.record import canonical
from signoff.report.record.canonical import Fields
from signoff.report.record.differences import Comparer
from signoff.report.record.intake import take_in
from signoff.report.record.policy_file import PolicyFile, policy_file, scores_near_edges
from signoff.report.record.sample_file import SampleFile
from signoff.report.study.baseline import BaselineTallies
from signoff.report.study.choosing import Chosen, Prospect, choose, takes_rows
from signoff.report.study.designing import digest_of
from signoff.report.study.drawn import Drawn
from signoff.report.study.findings import Comparison, Findings, Provenance
from signoff.report.study.pipeline import findings_from
from signoff.report.study.search import Search, Spread, ranker, search, spread, stated_policy
from signoff.report.study.tallies import Run, Tallies, tally

_EXACT = ("threshold", "abstain_from", "best_threshold", "score")
_COMPARER = Comparer(tolerance=1e-8, floor=1e-13, exact=_EXACT)
_UNDIGESTED = ("digest", "issued", "provenance")  # they follow the clock, the row order and the machine
_CAUSES = ("settings", "counts", "basis", "policy", "outcome")  # named before what follows from them
_DIGEST_BITS = 20
_NOISE = 1e-13


def digest(fields: Fields) -> str:
    """Of the findings: not of sentences, of the look, or of the digits in which processors differ."""
    parts = findings_only(fields).items()
    return canonical.digest({name: _essence(part, exact=name == "settings") for name, part in parts if part})


def findings_only(fields: Fields) -> Fields:
    sections = fields["settings"]["report"].get("section")  # the rest of that table is only the look
    return {name: value for name, value in fields.items() if name not in _UNDIGESTED} | {
        "settings": fields["settings"] | {"report": {"section": sections} if sections else None},
        "warnings": [{"code": each["code"], "values": each["values"]} for each in fields["warnings"]],
    }


def _essence(value: Any, *, exact: bool) -> Any:
    """An empty key is left out, so that a new optional one changes no digest. So is the clock."""
    if isinstance(value, dict):
        return {
            key: _essence(inner, exact=exact or (key in _EXACT and isinstance(inner, float)))
            for key, inner in value.items()
            if inner not in (None, [], {}) and not (key == "date" and isinstance(inner, str))
        }
    if isinstance(value, list):
        return [_essence(inner, exact=exact) for inner in value]
    if isinstance(value, float) and not exact and math.isfinite(value):
        # Rounded in binary, since decimal figures often lie exactly halfway in decimal.
        fraction, power = math.frexp(value if abs(value) > _NOISE else 0.0)
        return math.ldexp(round(fraction * 2**_DIGEST_BITS), power - _DIGEST_BITS)
    return value


def sealed(findings: Findings) -> Findings:
    return findings.with_fields(digest=digest(findings.model_dump(mode="json")))


def findings(fields: Fields) -> Findings:
    return Findings.model_validate(fields)


def policy(
    fields: Fields, f: Findings, choosing: CountTable | None, examples: list[float]
) -> PolicyFile | None:
    """policy.json. Without the table, it takes the example scores as given."""
    return policy_file(
        f, examples if choosing is None or f.policy is None else scores_near_edges(f.policy, choosing)
    )


def policy_differences(stored: Fields, expected: Any) -> Iterator[str]:
    return _COMPARER.differences(stored, expected)


def needs_data(f: Findings) -> list[str]:
    """What `from_counts` has to take from the record."""
    parts = {
        "the rankings within groups": f.groups or f.classes,
        "the choice of the policy, whose chance of passing depends on the rows": _choice_takes_rows(f),
        "whether rows are repeated, or lack values unevenly": True,
        "that the labelled rows are those that the design draws": f.drawn,
        "the baseline's ranking, and the choice of its policy": f.comparison,
    }
    return [part for part, present in parts.items() if present]


def never_checked(f: Findings) -> list[str]:
    return []


def from_counts(
    fields: Fields, f: Findings, judged: CountTable | None, choosing: CountTable | None
) -> Iterator[str]:
    tallies = stored_tallies(f, judged, choosing)
    yield from _differences(fields, findings_from(f.settings, tallies))
    yield from _sums(tallies)
    if f.drawn and f.outcome:
        yield from _as_designed(f.drawn, f.outcome.strata)


def _as_designed(drawn: Drawn, strata: tuple[Stratum, ...]) -> Iterator[str]:
    design = drawn.design
    counts = np.array([(each.rows, each.positives, each.negatives, each.unanswered) for each in strata])
    if design.digest != digest_of(design):
        yield "drawn.design does not match its own digest"
    elif (
        strata != design.plan.tally(drawn.look, counts)
        or counts[:, 0].sum() + drawn.set_aside != design.pool_rows
    ):
        yield "outcome.strata are not those of the design"


def from_data(fields: Fields, f: Findings, config: Path) -> tuple[Iterator[str], Provenance]:
    sample = SampleFile(look=f.drawn.look, design=f.drawn.design) if f.drawn else None
    run, _ = take_in(config, draft=f.basis.draft, sample=sample)
    return from_run(fields, f, run)


def from_run(fields: Fields, f: Findings, run: Run) -> tuple[Iterator[str], Provenance]:
    """The ledger has moved on since, so what it showed is taken from the record."""
    tallies = tally(run).tallies
    tallies = replace(tallies, use=replace(tallies.use, history=f.basis.history))
    return _differences(fields, findings_from(run.config, tallies)), tallies.provenance


def _differences(stored: Fields, expected: Findings) -> Iterator[str]:
    found, due = findings_only(stored), findings_only(expected.model_dump(mode="json"))
    return _COMPARER.differences(found, dict.fromkeys(_CAUSES) | due)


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


def _chosen(f: Findings, table: CountTable) -> Chosen:
    config, choice = f.settings, f.choice
    if _choice_takes_rows(f):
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


def _choice_takes_rows(f: Findings) -> bool:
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


def _sums(tallies: Tallies) -> Iterator[str]:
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

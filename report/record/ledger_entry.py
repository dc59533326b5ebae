"""What the ledger keeps of a run."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

from signoff.inputs.config.schema import Config
from signoff.metrics.core.measures import Limit
from signoff.metrics.core.policy import Policy
from signoff.metrics.judging.overlap import Sketch
from signoff.report.record.canonical import digest
from signoff.report.study.attempts import DIGEST_LENGTH, Attempt, RowsAtHand, SampleMark, SeenRows
from signoff.report.study.evidence import RowsDigest
from signoff.report.study.tallies import Run, Tallied


def as_one_run(attempts: Mapping[Any, Attempt]) -> dict[Any, Attempt]:
    """Each target answers for the gates of all, since dropping one that failed would ease the verdict."""
    if None in attempts:
        return dict(attempts)
    gates = digest({name: each.digests["gates"] for name, each in attempts.items()})[:DIGEST_LENGTH]
    return {
        name: replace(each, target=name, digests=each.digests | {"gates": gates})
        for name, each in attempts.items()
    }


def attempt_of(run: Run, tallied: Tallied, draw: SampleMark | None = None) -> Attempt:
    config, tallies, data = run.config, tallied.tallies, run.config.data
    if pool := run.pool:
        sketch = Sketch.of(pool.probe, by_chance=False)
        draw = SampleMark(design=pool.drawn.design.digest, batches=pool.drawn.batches, pool=sketch)
    use, policy, sample = tallies.use, tallies.search.policy, tallies.judged.sample
    label = data.label if data.task == "binary" else None

    def seen(rows: RowsAtHand, known_as: RowsDigest, side: str) -> SeenRows:
        return rows.seen(
            known_as, label=label, id=data.id, part=(data.divider, side) if data.divider else None
        )

    first = seen(tallied.choosing, use.choosing_rows, "validation")
    test = use.test_rows and seen(tallied.judged, use.test_rows, "test")
    only_judged = use.origin in ("fixed", "frozen") and not use.test_rows and not use.draft
    return Attempt(
        format=2,
        model=config.model.name,
        version=config.model.version,
        gates=tuple(map(str, config.gates)),
        reuse_reason=data.reuse_reason,
        benchmark=data.benchmark,
        cells=sample.cells[:6] if sample else (),
        cuts=policy.cuts(tallied.choosing.table) if policy and use.origin == "validation" else None,
        dropped=tallies.judged.counts.dropped,
        clustered=bool(data.cluster),
        overlapped=use.overlap.found,
        shared_ids=use.overlap.ids,
        renumbered=use.overlap.row_numbers,
        sample=draw,
        digests=_digests(config, tallied, policy),
        chose=None if only_judged else first,
        judged=None if use.draft or policy is None else test or first,
    )


def _digests(config: Config, tallied: Tallied, policy: Policy | None) -> dict[str, str]:
    """Those that format 1 has are encoded as it has them, so that its lines can be compared."""
    tallies, bounds = tallied.tallies, config.bounds
    per_amount = config.prices.stated_per_amount if config.prices.follows_amounts else ()
    prices = [str(price) for price in (*config.prices.stated, *per_amount)]
    by_group = [sample for column in config.gated_columns for sample in tallies.samples_by(column).values()]
    rival = tallies.baseline if config.gates_the_baseline else None
    samples = [tallies.judged.sample, *by_group, *([rival.joint] if rival else [])]
    ranked = [tallies.judged.ranked_sample, *by_group, *([rival.tally.ranked_sample] if rival else [])]
    # Format 1 put an edge on a score. If that decides the judged rows alike, it is the same test.
    table, choosing, flaws = tallied.judged.table, tallied.choosing.table, tallies.flaws
    on_scores = Policy.at(choosing, policy.kind, *policy.cuts(choosing)) if policy else None
    if policy and on_scores and on_scores.cuts(table) != policy.cuts(table):
        on_scores = None
    parts = {
        "policy": asdict(policy) if policy else None,
        "policy_on_scores": asdict(on_scores) if on_scores else None,
        "costs": prices,
        "gates": sorted(
            [gate.measure, gate.side, gate.value, gate.by or "", *_scope(gate)] for gate in config.gates
        ),
        "bounds": [
            bounds.confidence,
            bounds.sides,
            bounds.search,
            *([bounds.looks] if bounds.looks > 1 else []),
        ],
        "cluster": config.data.cluster,
        "constraints": [sorted(map(str, config.constraints)), bounds.chance],
        "flaws": [bool(flaws.repeated or flaws.twin_files), bool(flaws.uneven or flaws.uneven_groups)],
        "stated": policy.edges if policy and tallies.search.selection is None else None,
        "tallies": [
            [(sample.cells, sample.clusters) for sample in samples if sample],
            [(s.sizes.weights, s.sizes.amounts, s.sizes.heaviest) for s in samples if s and s.sizes],
            prices if any(gate.measure == "cost" for gate in config.gates) else None,
            *([tallies.drawn.design.digest, tallies.drawn.look] if tallies.drawn else []),
            *([[sample.roc_auc for sample in ranked]] if "roc_auc" in config.gated_extras else []),
        ],
    }
    if rival and config.baseline:  # another baseline makes another test, as another policy does
        # Without the defaults, so that a key that is added later changes no digest.
        parts["baseline"] = config.baseline.model_dump(
            mode="json", exclude={"frozen", "name"}, exclude_defaults=True
        )
    if sampling := _sampling(config):
        parts["sampling"] = sampling
    return {name: digest(part)[:DIGEST_LENGTH] for name, part in parts.items()}


def _scope(gate: Limit) -> list[str]:
    words = {"by amount": gate.by_amount, f"between {gate.between}": gate.between, "against": gate.against}
    return [word for word, applies in words.items() if applies]


def _sampling(config: Config) -> dict[str, str]:
    """Whatever else a gate's value or bound depends on, as far as it is stated."""
    data, prices = config.data, config.prices
    stated = {
        "prevalence": data.service_prevalence,
        "weight": data.weight and (data.weight, data.max_weight, data.drawn_by),
        "amount": data.amount and (data.amount, data.max_amount),
        "max_cluster": data.max_cluster,
        "label_delay": data.label_delay,
        "overlooked": prices.overlooked,
        "misjudged": prices.misjudged,
    }
    return {key: str(value) for key, value in stated.items() if value}

"""What the ledger keeps of a run."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from signoff.inputs.config.schema import ANY_TARGET, Config
from signoff.inputs.rows.confusions import answering
from signoff.metrics.core.measures import Limit
from signoff.metrics.core.policy import Policy
from signoff.metrics.describe.assessment import Assessment
from signoff.metrics.screens.overlap import Sketch
from signoff.report.ledger.entry import Attempt, Batch, SampleMark, SeenRows
from signoff.report.ledger.recognition import Recogniser, stored_sketch
from signoff.report.record.canonical import digest
from signoff.report.record.digests import SHORT
from signoff.report.record.schema import evidence as stored
from signoff.report.study.count import Ranked
from signoff.report.study.judgement import Findings, Joint
from signoff.report.study.sign_off import Counted


def attempts_of(parts: Sequence[Counted], draw: SampleMark | None) -> list[Attempt]:
    """Return a run's part for each target.

    Each answers for the gates of all, since dropping a target that failed would ease the verdict.
    """
    attempts = [_attempt_of(each, draw) for each in parts]
    if attempts[0].target is None:
        return attempts
    gates = tuple(f"{each.target}: {gate}" for each in attempts for gate in each.gates or ())
    by_target: dict[str | None, object] = {each.target: each.digests["gates"] for each in attempts}
    together = parts[0].run.together
    targets = {}
    if together and (joint := sorted(_typed(together.config, gate) for gate in together.config.gates)):
        gates, by_target[ANY_TARGET] = (*gates, *(f"{ANY_TARGET}: {gate}" for gate in joint)), joint
        targets["joined"] = digest(sorted(each.target or "" for each in attempts))[:SHORT]
    of_all = {"gates": digest(by_target)[:SHORT], **targets}
    return [replace(each, gates=gates, digests=each.digests | of_all) for each in attempts]


def unmet_gates(
    findings: Sequence[Findings], joint: Joint | None
) -> dict[str, Literal["fail", "inconclusive"]]:
    """Return the worst result of each gate that did not pass, under the name that `attempts_of` gives it."""
    unmet: dict[str, Literal["fail", "inconclusive"]] = {}
    named = [(f.target, f.gates, f.settings) for f in findings if not f.basis.draft]
    if joint and named:
        named.append((ANY_TARGET, joint.gates, joint.settings))
    for target, gates, config in named:
        for gate in gates:
            name = ("" if target is None else f"{target}: ") + _typed(config, gate.limit)
            if gate.result != "pass" and unmet.get(name) != "fail":
                unmet[name] = gate.result
    return unmet


def _typed(config: Config, gate: Limit) -> str:
    return " ".join([str(gate), *_banded(config, gate)])


def _attempt_of(counted: Counted, draw: SampleMark | None) -> Attempt:
    run, evidence = counted.run, counted.evidence
    config, data = run.config, run.config.data
    if pool := run.pool:
        sketch = stored_sketch(Sketch.of(pool.probe, by_chance=False))
        batches = tuple(Batch(each.asked, each.cells, each.labels) for each in pool.drawn.batches)
        draw = SampleMark(design=pool.drawn.design.digest, batches=batches, pool=sketch)
    use, policy, outcome = counted.use, evidence.policy, evidence.whole.outcome
    joint_gates = run.together.config.gate if run.together else ()
    joint_columns = [column for gate in joint_gates for column in gate.columns]
    gated = [column for column in (*config.gated_columns, *joint_columns) if column in evidence.groups]
    label = data.label if data.task == "binary" else None

    def seen(rows: Ranked, side: str) -> SeenRows:
        return Recogniser(rows).seen(
            label=label, id=data.id, part=(data.divider, side) if data.divider else None
        )

    first, test = seen(counted.choosing, "validation"), use.test_rows and seen(counted.judged, "test")
    only_judged = use.origin in ("fixed", "frozen") and not use.test_rows and not use.draft
    return Attempt(
        format=3,
        model=config.model.name,
        version=config.model.version,
        gates=tuple(_typed(config, gate) for gate in config.gates),
        reuse_reason=data.reuse_reason,
        benchmark=data.benchmark,
        cells=outcome.cells if outcome else (),
        target=run.target,
        groups={column: _sizes(evidence.groups[column]) for column in gated},
        period=run.dataset.timing.periods[-1] if run.dataset.timing and not use.draft else None,
        dropped=evidence.whole.counts.dropped,
        at_worst=evidence.whole.counts.dropped if data.missing == "drop" else 0,
        overlapped=use.overlap.found,
        sample=draw,
        reading=_reading(config),
        digests=_digests(config, counted, policy),
        chose=None if only_judged else first,
        judged=None if use.draft or policy is None else test or first,
    )


def _sizes(groups: Mapping[str, Assessment]) -> tuple[int, str]:
    """Return the number of groups, and a digest of their sizes, which renaming them leaves alone."""
    return len(groups), digest(sorted(each.counts.rows for each in groups.values()))[:SHORT]


def _reading(config: Config) -> dict[str, str]:
    """Hash each setting, outside the policy, that turns a model's outputs into scores and answers.

    Two runs are compared only on the keys that both have.
    """
    data, rule = config.data, answering(config)
    # Prices that are all multiplied alike give the same answers, but another score to hold to a threshold.
    unit = 1 if config.has_threshold else config.costs.dearest_error or 1
    prices = [
        (rule.classes[truth], answer, f"{extra / float(unit):.12g}")
        for at, answer in enumerate(rule.classes)
        for extra, truth in rule.terms(at)[1:]
    ]
    is_log = data.scale == "log"
    parts: dict[str, object] = {
        "prices": prices and [prices, f"{rule.error / float(unit):.12g}"],
        # These also change the numbers by which the ledger knows a model.
        "scores": [bool(data.probabilities), is_log, is_log and bool(rule.costs), data.scores_top_label],
    }
    if data.probabilities:
        parts[f"classes in {digest(_outputs(config))[:SHORT]}"] = sorted(data.probabilities.items())
    if data.correct:
        parts["right"] = sorted(data.positives)
    return {name: digest(part)[:SHORT] for name, part in parts.items()}


def _outputs(config: Config) -> list[str]:
    """Return the columns of the numbers that the model gave."""
    data = config.data
    return sorted(data.probabilities.values()) if data.probabilities else [data.score or ""]


def _digests(config: Config, counted: Counted, policy: Policy | None) -> dict[str, str]:
    """Hash each part of a test.

    Those that format 1 has are encoded as it has them, so that its lines can be compared.
    """
    evidence, bounds, whole = counted.evidence, config.bounds, counted.evidence.whole.sample
    data = config.data
    per_amount = config.prices.stated_per_amount if config.prices.follows_amounts else ()
    prices = [str(price) for price in (*config.prices.stated, *per_amount)]
    if costs := config.costs.confusion:
        prices += sorted(
            f"{truth} {answer} {cost}" for truth, row in costs.items() for answer, cost in row.items()
        )
        prices.append(str(config.costs.other_error))
    if (joint := counted.run.together) and any(gate.measure == "cost" for gate in joint.config.gates):
        prices += map(str, (*joint.config.prices.stated, *joint.config.prices.stated_per_amount))
    by_group = [sample for column in config.gated_columns for sample in evidence.samples.by(column).values()]
    has_rival = config.gates_the_baseline and evidence.comparison is not None
    rivals = [sample.rival for sample in (whole, *by_group) if sample.rival]
    samples = [whole, *by_group, *(rival.joint for rival in rivals)] if policy else by_group
    ranked = [whole, *by_group, *(rival.sample for rival in rivals)]
    # Format 1 put an edge on a score. If that decides the judged rows alike, it is the same test.
    table, choosing = counted.judged.table, counted.choosing.table
    on_scores = (
        Policy.at(choosing, policy.kind, *policy.cuts(choosing)) if policy and policy.is_plain else None
    )
    if policy and on_scores and on_scores.cuts(table) != policy.cuts(table):
        on_scores = None
    parts: dict[str, object] = {
        "policy": policy and stored.Policy.of(policy).model_dump(exclude={"rule"}),
        "policy_on_scores": on_scores and stored.Policy.of(on_scores).model_dump(),
        "costs": prices,
        "outputs": _outputs(config),
        "form": [
            config.by,
            config.by and config.bands_in(config.by),
            data.action,
            data.actions,
            data.direction,
            str(data.resolution),
        ],
        "gates": sorted(
            [gate.measure, gate.side, gate.value, gate.by or "", *_scope(gate), *_banded(config, gate)]
            for gate in config.gates
        ),
        "bounds": [
            bounds.confidence,
            bounds.sides,
            bounds.search,
            *([bounds.looks] if bounds.looks > 1 else []),
        ],
        "cluster": config.data.cluster or None,
        "constraints": [sorted(map(str, config.constraints)), bounds.chance],
        "stated": policy.edges if policy and counted.chosen.selection is None else None,
        "tallies": [
            [(sample.cells, sample.clusters) for sample in samples],
            [(s.sizes.weights, s.sizes.amounts, s.sizes.heaviest) for s in samples if s.sizes],
            prices if any(gate.measure == "cost" for gate in config.gates) else None,
            *([evidence.drawn.design.digest, evidence.drawn.look] if evidence.drawn else []),
            *([[sample.roc_auc for sample in ranked]] if "roc_auc" in config.gated_extras else []),
            *(sample.expected.pools for sample in ranked if sample.expected),
        ],
    }
    if has_rival and config.baseline:  # another baseline makes another test, as another policy does
        # Without the defaults, so that a key that is added later changes no digest.
        parts["baseline"] = config.baseline.model_dump(
            mode="json", exclude={"frozen", "name"}, exclude_defaults=True
        )
        if config.baseline.threshold is None:
            parts["baseline_chosen"] = "by signoff"
        if theirs := evidence.comparison and evidence.comparison.policy:
            parts["baseline_policy"] = stored.Policy.of(theirs).model_dump(exclude={"rule"})
    roles = {"positive": data.positives, "negative": data.negative, "ignore": data.ignore}
    for role, words in roles.items():
        parts |= {f"label {digest([data.label_column, word])[:SHORT]}": role for word in words or ()}
    cases = counted.judged.split.cases
    if cases.truth and not evidence.drawn:
        parts["classes"] = sorted(int(size) for size in np.bincount(cases.truth.codes, cases.counts) if size)
    if sampling := _sampling(config):
        parts["sampling"] = sampling
    return {name: digest(part)[:SHORT] for name, part in parts.items()}


def _scope(gate: Limit) -> list[str]:
    words = {"by amount": gate.by_amount, f"between {gate.between}": gate.between, "against": gate.against}
    words |= {
        "ratio": gate.ratio,
        f"only {gate.only}": bool(gate.only),
        f"except {gate.excepted}": bool(gate.excepted),
    }
    return [word for word, applies in words.items() if applies]


def _banded(config: Config, gate: Limit) -> list[str]:
    """Return the edges of a gate's bands, since other edges make it another gate."""
    bands = config.bands_in(gate.column) if gate.column else {}
    return [f"with {column} divided at {list(edges)}" for column, edges in bands.items()]


def _sampling(config: Config) -> dict[str, str]:
    """Return whatever else a gate's value or bound depends on, as far as it is stated."""
    data, prices = config.data, config.prices
    stated = {
        "prevalence": data.service_prevalence,
        "weight": data.weight and (data.weight, data.max_weight, data.drawn_by),
        "amount": data.amount and (data.amount, data.max_amount),
        "max_cluster": data.max_cluster,
        "label_delay": data.label_delay,
        "missing": data.missing == "random",
        "overlooked": prices.overlooked,
        "misjudged": prices.misjudged,
        "measured_prevalence": data.measured_prevalence,
        "measured_recall": prices.measured_recall,
        "measured_specificity": prices.measured_specificity,
    }
    return {key: str(value) for key, value in stated.items() if value}

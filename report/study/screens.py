"""What the judged rows give away: copies, uneven gaps, and edges that float32 would move."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from signoff.inputs.config.schema import Config
from signoff.inputs.dataset import Split
from signoff.metrics.choice.edges import in_single_precision, in_the_gaps
from signoff.metrics.core.cases import Cases
from signoff.metrics.core.policy import Policy
from signoff.metrics.core.probes import SCORE_KEYS, hash_doubles
from signoff.metrics.describe.groups import divide, parts_of
from signoff.metrics.designs.sample import Sample
from signoff.metrics.judging.contrasts import joint_sample
from signoff.metrics.judging.copies import repeated_rows
from signoff.metrics.judging.gaps import unevenness
from signoff.report.study.attempts import RowsAtHand
from signoff.report.study.evidence import RowFlaws, UnevenGroup
from signoff.report.study.findings import SinglePrecision, Variant


def single_precision(
    config: Config, judged: RowsAtHand, policy: Policy, baseline: Policy | None
) -> SinglePrecision | None:
    """None unless a gate is set, and float32 would decide some judged row otherwise."""
    cases, table = judged.split.cases, judged.table
    at_risk = config.gates and (config.data.resolution is None or _scores_lie_on_an_edge(judged, policy))
    others = in_single_precision(policy, table) if at_risk else []

    def sample(part: Cases, other: Policy) -> Sample:
        return config.design.sample(part, None, other)

    def variant(other: Policy) -> Variant:
        groups = {
            by: {value: sample(part, other) for value, part in parts_of(cases, by)}
            for by in config.gated_columns
        }
        joint = joint_sample(cases, other, baseline, config.design) if baseline else None
        return Variant(sample(cases, other), groups, joint)

    return SinglePrecision(tuple(map(variant, others)), in_the_gaps(policy, table)) if others else None


def _scores_lie_on_an_edge(judged: RowsAtHand, policy: Policy) -> bool:
    """On a grid, whether most of the rows at an edge had that very score before they were moved to it."""
    table, probe = judged.table, judged.marks.scores["float32"]
    for edge, cut in zip(policy.edges, policy.edge_cuts(table), strict=True):
        if cut:
            with np.errstate(over="ignore"):
                on_it = probe.counts[probe.hashes == hash_doubles(SCORE_KEYS["float32"](np.array([edge])))]
            if 2 * on_it.sum() > table.take(np.array([cut - 1, cut])).tie_sizes[0]:
                return True
    return False


def flaws(config: Config, judged: RowsAtHand, policy: Policy | None) -> RowFlaws:
    split, repeated, twins = judged.split, 0, []
    if not config.data.cluster:  # copies fall within a cluster, and leave its bound as it is
        seen: dict[str, str] = {}
        twins = [
            (first, file.name)
            for file in split.files
            if (first := seen.setdefault(file.sha256, file.name)) != file.name
        ]
        repeated = 0 if config.data.count else repeated_rows(judged.table, has_ids=bool(config.data.id))
    return RowFlaws(
        repeated=repeated,
        twin_files=twins[0] if twins else (),
        uneven=unevenness(split.cases, split.left_out, policy) if split.left_out and policy else (),
        uneven_groups=tuple(_uneven_groups(config, split, policy)) if policy else (),
    )


def _uneven_groups(config: Config, split: Split, policy: Policy) -> Iterator[UnevenGroup]:
    cases, left_out = split.cases, split.left_out
    for column in sorted(cases.groups.keys() & config.gated_columns) if left_out else ():
        assert left_out
        gapped = left_out.cases.groups[column].values
        found = (
            UnevenGroup(column, value, each)
            for value, part in divide(cases, cases.groups[column])
            if value in gapped
            for each in unevenness(part, left_out.where(column, value), policy, among=len(gapped))
        )
        yield from islice(found, 1)

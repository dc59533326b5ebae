"""What the judged rows give away: copies, uneven gaps, shared rows, and edges that float32 would move."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import numpy as np

from signoff.inputs.config.schema import Config
from signoff.inputs.dataset import Dataset
from signoff.metrics.choice.edges import in_single_precision
from signoff.metrics.core.cases import Cases, LeftOut
from signoff.metrics.core.policy import Policy
from signoff.metrics.core.probes import SCORE_KEYS, hash_doubles
from signoff.metrics.describe.groups import divide
from signoff.metrics.screens.copies import repeated_rows, suspicious_matches
from signoff.metrics.screens.overlap import shared_scores
from signoff.metrics.screens.unevenness import unevenness
from signoff.report.study.basis import Overlap, RowFlaws, UnevenGroup
from signoff.report.study.count import Ranked


def overlap(dataset: Dataset, choosing: Ranked, judged: Ranked) -> Overlap:
    """Return what the validation rows and the test rows have in common."""
    # Split by time, a cluster comes again as it will in service.
    are_alike = replace(judged.digest, ids=None) == replace(choosing.digest, ids=None)
    found = Overlap(dataset.shared_ids, dataset.shared_clusters, are_alike)
    if dataset.is_test_later and found.clusters:
        found = replace(found, clusters=0, recurring=found.clusters / dataset.test_clusters)
    if not found.found:
        matches = suspicious_matches(choosing.known_by, judged.known_by)
        copied = bool(matches) or shared_scores(choosing.marks, judged.marks)
        return replace(found, matching_scores=matches, copied_scores=copied)
    if 2 * found.ids > min(choosing.digest.rows, judged.digest.rows) and not found.clusters:
        return replace(found, row_numbers=shared_scores(choosing.marks, judged.marks) is False)
    return found


def float32_policies(config: Config, judged: Ranked, policy: Policy) -> list[Policy]:
    """Return what a gated policy comes to if scores pass through float32, where that moves a judged row."""
    at_risk = config.gates and (config.data.resolution is None or _scores_lie_on_an_edge(judged, policy))
    found = in_single_precision(policy, judged.table) if at_risk else []
    cases = judged.split.cases  # a score at one group's edge may be that of another group's row
    return [each for each in found if policy.is_plain or (each.actions(cases) != policy.actions(cases)).any()]


def _scores_lie_on_an_edge(judged: Ranked, policy: Policy) -> bool:
    """Say whether, on a grid, most rows at an edge had that very score before they were moved to it."""
    table, probe = judged.table, judged.marks.scores["float32"]
    for edge in (edge for value in (None, *(policy.groups or ())) for edge in policy.of(value).edges):
        if cut := table.cut(edge):
            with np.errstate(over="ignore"):
                on_it = probe.counts[probe.hashes == hash_doubles(SCORE_KEYS["float32"](np.array([edge])))]
            if 2 * on_it.sum() > table.take(np.array([cut - 1, cut])).tie_sizes[0]:
                return True
    return False


def flaws(config: Config, judged: Ranked, policy: Policy | None) -> RowFlaws:
    split, repeated, twins = judged.split, 0, []
    if not config.data.cluster:  # copies fall within a cluster, and leave its bound as it is
        seen: dict[str, str] = {}
        twins = [
            (first, file.name)
            for file in split.files
            if (first := seen.setdefault(file.sha256, file.name)) != file.name
        ]
        table, is_labelled = (judged.table, True) if len(judged.table) else (judged.scores, False)
        has_ids = bool(config.data.id) or not is_labelled  # without labels, only the sizes of ties can tell
        repeated = 0 if config.data.count else repeated_rows(table, has_ids=has_ids)
    is_by_chance = config.data.missing == "random"  # the worst case needs no screen
    gaps = split.left_out.due if is_by_chance and split.left_out and len(split.cases.scores) else None
    return RowFlaws(
        repeated=repeated,
        twin_files=twins[0] if twins else (),
        uneven=unevenness(split.cases, gaps, policy) if gaps and policy else (),
        uneven_groups=tuple(_uneven_groups(config, split.cases, gaps, policy)) if gaps and policy else (),
    )


def _uneven_groups(config: Config, cases: Cases, left_out: LeftOut, policy: Policy) -> Iterator[UnevenGroup]:
    for column in sorted(cases.groups.keys() & config.gated_columns):
        gapped = left_out.cases.groups[column].values
        found = (
            UnevenGroup(column, value, each)
            for value, part in divide(cases, cases.groups[column])
            if value in gapped and any(gate.column == column and gate.covers(value) for gate in config.gates)
            for each in unevenness(part, left_out.where(column, value), policy, among=len(gapped))
        )
        yield from islice(found, 1)

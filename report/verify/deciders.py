"""Checks that a policy with rules, or with edges for each group, gives a sign-off's cells."""

from collections.abc import Iterator

import numpy as np

from signoff.inputs.config.schema import Config
from signoff.metrics.core.cells import Action, Cell
from signoff.metrics.core.counts import CountTable
from signoff.metrics.core.policy import Policy
from signoff.report.record.schema.record import Findings
from signoff.report.verify.differences import differences


def against_deciders(f: Findings) -> Iterator[str]:
    """Name what does not follow from each segment's cells and the scores that each action took there."""
    if f.policy is None or f.outcome is None:
        return
    policy, settings = f.policy.to(Policy), Config.model_validate(f.settings)
    if (policy.by, policy.action) != (settings.by, settings.data.action):
        yield "policy does not read the columns that the settings name"
    if policy.is_plain:
        return
    if f.deciders is None:
        yield "deciders is missing"
        return
    rules, segments = f.deciders.rules, f.deciders.segments
    due = np.sum([rules, *(each.cells for each in segments)], axis=0).tolist()
    yield from differences(list(f.outcome.cells), due, "outcome.cells")
    if any(rules) and not policy.action:
        yield "deciders.rules has cases, although the policy has no rules"
    for each in segments:
        where, own = f"deciders.segments.{each.value}", policy.of(each.value)
        for action, span in zip(Action, each.spans, strict=True):
            has_cases = any(each.cells[cell] for cell in action.cells)
            is_as_decided = span is None or (own.by_score(np.array(span)) == action).all()
            if has_cases != (span is not None) or not is_as_decided or not policy.covers(each.value):
                yield f"{where}: the policy does not give its scores the action {action.name.lower()!r}"
        if policy.by:
            group = f.groups[policy.by][str(each.value)].outcome
            by_rules = np.subtract(group.cells if group else (0,) * len(Cell), each.cells)
            if (by_rules < 0).any() or (by_rules > rules).any():
                yield f"{where} does not go with that group's outcome"


def against_scores(f: Findings, table: CountTable) -> Iterator[str]:
    """Name the segments that claim more cases between two scores than all the rows have there."""
    for each in f.deciders.segments if f.deciders else ():
        for action, span in zip(Action, each.spans, strict=True):
            if span is None:
                continue
            first, last = sorted(map(table.cut, span))
            held = [running[last] - running[first - 1] for running in (table.tp, table.fp)]
            are_scores = {table.threshold(first), table.threshold(last)} == set(span)
            if not are_scores or any(
                each.cells[cell] > most for cell, most in zip(action.cells, held, strict=True)
            ):
                yield f"deciders.segments.{each.value} does not go with the threshold table"

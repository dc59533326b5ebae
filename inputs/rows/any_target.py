"""Makes one score and one label of those of several targets, while each row is still whole."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial

import numpy as np
import polars as pl

from signoff.inputs.columns.column import Batch, Column, filtered, length
from signoff.inputs.columns.doubles import Numbers
from signoff.inputs.columns.roles import GROUP, Needs, is_label, needs_of, shared_role
from signoff.inputs.config.schema import JOINT_SCORES, Config
from signoff.inputs.rows.validate import LabelUse, RowValidator
from signoff.metrics.core.cells import Action
from signoff.metrics.core.policy import Policy

_OWN_ROLES = ("score", "label", "prediction", "action")


class AnyTarget:
    """A row takes the strictest action of any target, and is positive if any of its labels is.

    It lacks its action or its label if any target does, so that what is known of it cannot decide whether it
    is counted. A row that any target ignores is no case.
    """

    def __init__(self, config: Config, targets: Sequence[tuple[Config, Policy]]) -> None:
        self.first, self._targets = targets[0][0], []
        self._shared = {role: name for role, name in needs_of(config).items() if role not in _OWN_ROLES}
        self.needs: Needs = dict(self._shared)
        for own, policy in targets:
            needs = {role: name for role, name in needs_of(own).items() if role in _OWN_ROLES}
            needs |= {GROUP + own.by: own.by} if own.by else {}
            self.needs |= {shared_role(role, name): name for role, name in needs.items()}
            self.needs.setdefault("label", needs["label"])  # by which rows are counted as they are divided
            roles = {role: shared_role(role, name) for role, name in needs.items()}
            self._targets.append((roles, RowValidator(own, LabelUse()), policy))

    def combining(self, whole_column: Callable[[str], Iterator[Column]]) -> Callable[[Batch], Batch]:
        """Return what combines the batches of one source. `whole_column` reads one of its roles again."""

        @cache
        def numbers(role: str) -> Numbers:
            return Numbers("score", partial(whole_column, role))

        return partial(self._combined, numbers)

    def _combined(self, numbers: Callable[[str], Numbers], batch: Batch) -> Batch:
        like = next(iter(batch.values()))
        empty = replace(like, values=pl.Series(dtype=pl.String).clear(length(batch)), original=None)
        absent = {role: empty for role in self.needs if role not in batch and is_label(role)}  # in service
        batch = batch | absent
        ignored = [validator.is_ignored(batch[roles["label"]]) for roles, validator, _ in self._targets]
        if (is_no_case := np.logical_or.reduce(ignored)).any():
            batch = filtered(batch, ~is_no_case)
        strictest = np.full(length(batch), Action.CLEAR, np.int8)
        is_positive, lacks_score, lacks_label = np.zeros((3, length(batch)), bool)
        for roles, validator, policy in self._targets if length(batch) else ():
            own = {role: batch[shared] for role, shared in roles.items()}
            cases, labelled = validator.cases(own, numbers(roles["score"]) if "score" in roles else None)
            np.minimum(strictest, policy.actions(cases), out=strictest)
            is_positive |= cases.positive
            lacks_score |= policy.leaves_undecided(cases)
            lacks_label |= ~labelled | (roles["label"] in absent)
        scores = np.where(lacks_score, np.nan, np.array(JOINT_SCORES)[strictest])
        labels = pl.Series(is_positive.astype(np.int8)).scatter(np.flatnonzero(lacks_label), None)
        own_roles = self.needs.keys() - self._shared.keys()
        return {role: column for role, column in batch.items() if role not in own_roles} | {
            "score": replace(batch["label"], values=pl.Series(scores, nan_to_null=True), original=None),
            "label": replace(batch["label"], values=labels, original=None),
        }

"""`signoff.load_policy`: the rule of a policy.json, to apply in service. It loads no report library."""

import math
import os
import re
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from signoff.errors import DataError, StoredError
from signoff.metrics.core.cells import Action
from signoff.metrics.core.kinds import KINDS
from signoff.metrics.core.policy import Policy
from signoff.report.record.canonical import digest, read_fields, well_formed


@dataclass(frozen=True)
class DeployedPolicy:
    """The rule that was judged, with what it was judged for."""

    rule: Policy
    model: str
    version: str
    verdict: str | None

    def decide(self, scores: Any) -> Any:
        """The action for each score: "flag", "review" or "clear"; or "answer" or "abstain".

        One score gives one action, a list or a tuple gives a list, and any other array gives a NumPy array.
        Scores are compared as doubles, as they were when judged.

        Raises
        ------
        DataError
            If a score is missing, or is not a number.
        """
        try:
            values = np.ma.filled(np.ma.asarray(scores, np.float64), np.nan)
        except (TypeError, ValueError):
            raise DataError("A score is not a number. Give one number for each case.") from None
        if values.ndim > 1 and values.shape[1:] != (1,):
            raise DataError(f"The scores have shape {values.shape}. Give one for each case, such as [:, 1].")
        if len(missing := np.flatnonzero(np.isnan(values))):
            raise DataError(
                f"The score at position {missing[0]} is missing. The policy has no action for that."
            )
        names = KINDS[self.rule.kind].action_names
        decided = np.array([names.get(action, "") for action in Action])[self.rule.actions(values.ravel())]
        if values.ndim == 0:
            return str(decided[0])
        return decided.tolist() if isinstance(scores, list | tuple) else decided

    def sql(self, column: str = "score", *, quote: str | None = None) -> str:
        """A CASE expression that gives the same actions. NULL and NaN give NULL.

        A plain name is written as it is, and any other in double quotes. With `quote`, it is always put
        between those: Spark, BigQuery and MySQL need a backtick.
        """
        if quote or not re.fullmatch(r"[A-Za-z_]\w*(\.[A-Za-z_]\w*)*", column, re.ASCII):
            quote = quote or '"'
            column = quote + column.replace(quote, quote * 2) + quote
        traits = KINDS[self.rule.kind]
        *actions, rest = (traits.action_names[action] for action in traits.actions)
        # Some engines hold NaN above every number, and others compare it with none. SQLite holds text above.
        cases = [(f"{column} > 0 AND NOT ({column} * -1e0 < 0)", "NULL")]
        cases += [
            (self._reaches(column, edge), f"'{action}'")
            for edge, action in zip(self.rule.edges, actions, strict=True)
            if edge is not None
        ]
        cases.append((_is_number(column), f"'{rest}'"))
        return f"CASE {' '.join(f'WHEN {test} THEN {action}' for test, action in cases)} END"

    def _reaches(self, column: str, edge: float) -> str:
        sign = ">" if self.rule.direction == "higher" else "<"
        if math.isfinite(edge):
            return f"{column} {sign}= {_literal(edge)}"
        if (edge > 0) != (sign == ">"):
            return _is_number(column)
        return f"{column} {sign} {_literal(math.copysign(sys.float_info.max, edge))}"


def _is_number(column: str) -> str:
    return f"({column} <= 0 OR {column} > 0)"


def _literal(value: float) -> str:
    """With an exponent, or an engine may take it for a decimal and round the score to match."""
    return repr(value) if "e" in repr(value) else f"{value!r}e0"


def rule_digest(policy: Policy) -> str:
    return digest([policy.kind, policy.direction, policy.threshold, policy.abstain_from])


def load_policy(path: str | os.PathLike[str], *, allow_unapproved: bool = False) -> DeployedPolicy:
    """Read a policy.json, or the one in a report's folder.

    Raises
    ------
    StoredError
        If it cannot be read or was edited; or, unless `allow_unapproved`, if it is a draft, failed or
        was inconclusive.
    """
    path = Path(path)
    try:
        path = path / "policy.json" if path.is_dir() else path
        fields = read_fields(path.read_bytes(), str(path))
    except OSError as error:
        raise StoredError(f"{path}: {error.strerror}. Give the policy.json of a report.") from None
    with well_formed(str(path)):
        edges = (None if fields[key] is None else float(fields[key]) for key in ("threshold", "abstain_from"))
        rule = Policy(fields["kind"], fields["direction"], *edges)
        if rule_digest(rule) != fields["rule_digest"]:
            raise StoredError(
                f"{path}: its rule was edited after it was judged. Restore it from the archive."
            )
        if not allow_unapproved and (fields["draft"] or fields["verdict"] not in ("pass", None)):
            state = "comes from a draft" if fields["draft"] else f"has the verdict {fields['verdict']!r}"
            raise StoredError(
                f"{path}: this policy {state}. Deploy one that passed, or set allow_unapproved=True."
            )
        return DeployedPolicy(rule, fields["freeze"]["model"], fields["freeze"]["version"], fields["verdict"])

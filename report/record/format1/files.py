"""The digest of a format-1 result, and its policy.json."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from signoff.metrics.core.counts import CountTable
from signoff.report.record import canonical
from signoff.report.record.canonical import Fields
from signoff.report.record.differences import Comparer
from signoff.report.record.format1.settings import stored_policy
from signoff.report.record.policy_file import scores_near_edges
from signoff.report.study.findings import Findings

COMPARER = Comparer(
    tolerance=1e-8, floor=1e-15, exact=("threshold", "abstain_from", "best_threshold"), only_stored_keys=True
)
_EXAMPLES_A_SIDE = 3


def digest(fields: Fields) -> str:
    return canonical.digest({k: v for k, v in fields.items() if k not in ("digest", "issued", "provenance")})


def policy(fields: Fields, f: Findings, choosing: CountTable | None, examples: list[float]) -> Fields | None:
    """Without the table, it takes the example scores as given."""
    rule = stored_policy(fields["policy"])
    if rule is None:
        return None
    scores = examples if choosing is None else scores_near_edges(rule, choosing, _EXAMPLES_A_SIDE)
    names = ("answer", "abstain") if rule.kind == "selective" else ("flag", "review", "clear")
    return {
        "format": 1,
        "task": fields["task"],
        "kind": rule.kind,
        "direction": rule.direction,
        "operator": ">=" if rule.direction == "higher" else "<=",
        "threshold": fields["policy"]["threshold"],
        "abstain_from": fields["policy"]["abstain_from"],
        "score_type": fields["provenance"]["score_type"],
        "positive": fields["labels"]["positive"],
        "evidence": fields["evidence"],
        "verdict": fields["verdict"],
        "draft": fields["basis"]["draft"],
        "examples": [
            {"score": str(score) if math.isinf(score) else score, "action": names[action]}
            for score, action in zip(scores, rule.actions(np.array(scores)), strict=True)
        ],
        "freeze": fields["drift"]["freeze"] if fields["drift"] else _freeze(fields),
        "rule_digest": canonical.digest([rule.kind, rule.direction, rule.threshold, rule.abstain_from]),
    }


def policy_differences(stored: Fields, expected: Any) -> Iterator[str]:
    return COMPARER.differences(dict.fromkeys(expected) | stored, expected)


def _freeze(fields: Fields) -> Fields:
    use = fields["basis"]
    first, test = use["choosing_rows"], use["test_rows"]
    rows = [first] if use["origin"] != "fixed" or test else []
    if fields["evidence"] == "exploratory" and (test or first) not in rows:
        rows.append(test or first)
    if test:
        signature = (int(first["signature"], 16) + int(test["signature"], 16)) % 2**64
        both = {name: first[name] + test[name] for name in ("rows", "positives")}
        rows.append(both | {"signature": f"{signature:016x}", "counts": None, "ids": None})
    return {
        "model": fields["model"]["name"],
        "version": fields["model"]["version"],
        "score": fields["settings"]["data"]["score"],
        "result_digest": fields["digest"],
        "chosen_on": rows,
        "outcome": fields["outcome"],
    }

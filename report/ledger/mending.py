"""Whether a run put right the fault in an earlier one's rows, as opposed to hiding it."""

from typing import TypeAlias

from signoff.metrics.bounds.binomial import beta_exceeds
from signoff.metrics.core.cells import CLEARED, WRONG, Cell
from signoff.report.ledger.entry import Attempt
from signoff.report.study.judgement import Findings

Cells: TypeAlias = tuple[int, ...]
# Faults that lie in the rows and can be put right. A run that has one had no chance to pass.
_MENDABLE = (
    "overlap",
    "repeated",
    "twin-files",
    "uneven",
    "uneven-group",
    "nothing-cleared",
    "group-not-cleared",
    "one-class",
    "backwards",
)
_MANY = 100  # added rows, among which a real model errs


def mends(now: Attempt, old: Attempt, cells: Cells | None) -> bool:
    """`cells` are today's judged rows under the earlier policy, if that is known."""
    today, then = now.judged, old.judged or old.chose
    if not (today and then):
        return False
    added = today.digest.rows - then.digest.rows
    if old.fault == "backwards":
        return added == 0
    if old.fault == "overlap":
        if old.renumbered:
            return today.digest.signature == then.digest.signature
        as_thorough = bool(today.id) >= bool(then.id) and now.clustered >= old.clustered
        only_shared = -added <= old.shared_ids or not old.shared_ids or old.clustered
        return as_thorough and added < 0 and only_shared and not _errors_went(old.cells, cells)
    if today.distinct < then.distinct:
        return False
    if old.fault in ("repeated", "twin-files"):
        explained = now.clustered > old.clustered or bool(today.id) > bool(then.id)
        return added == 0 if explained else added < 0 and not _errors_went(old.cells, cells)
    if old.fault in ("uneven", "uneven-group") and added + now.dropped < old.dropped:
        return False
    if added < min(_MANY, then.digest.rows // 10 + 1, old.dropped or _MANY):
        return False
    return old.fault == "one-class" or not _no_miss_came(old.cells, cells)


def _errors_went(before: Cells, after: Cells | None) -> bool:
    """Whether the rows that were removed hold far more than their share of the errors."""
    if not (before and after):
        return False
    kept, gone = sum(after), sum(before) - sum(after)
    for cell in WRONG:
        lost = min(before[cell] - after[cell], gone)
        if (
            lost > 0
            and after[cell] < kept
            and beta_exceeds((after[cell] + 1, kept - after[cell]), (lost, gone - lost + 1)) < 1e-4
        ):
            return True
    return False


def _no_miss_came(before: Cells, after: Cells | None) -> bool:
    """As when every missing label was filled in as negative."""
    if not (before and after):
        return False
    return sum(after[cell] - before[cell] for cell in CLEARED) >= _MANY and after[Cell.FN] <= before[Cell.FN]


def mendable_fault(f: Findings) -> str | None:
    """What kept every gate that did not pass from showing anything, if one thing did."""
    unmet = [gate for gate in f.gates if gate.result != "pass"]
    for each in f.assumptions:
        # Backward scores fail for a reason that is plain. Any other failure stands.
        excused = each.reason == "backwards" or f.basis.draft or f.verdict != "fail"
        if (
            each.reason in _MENDABLE
            and excused
            and unmet
            and all(each.undermines(gate.measure) for gate in unmet)
        ):
            return each.reason
    return None

"""A test that cannot pass is not run. This is the list of what stops one, and the rule for when it does."""

from collections.abc import Sequence

from signoff.metrics.gates.results import GateResult
from signoff.report.study.assumptions import OF_THE_ROWS, Assumption, Status
from signoff.report.study.judgement import Findings, Joint

# The reasons of the assumptions that stop a test. None depends on whether a gate is met, so a stop gives
# no result away. templates/messages/assumptions.j2 has each one's sentence and its way forward.
STOPS = (
    "two-truths",  # `label` was taken by default, beside a column such as true_label
    "overlap",  # the splits share rows or clusters
    "twin-files",  # two parts have the same bytes
    "repeated",  # rows are copies of others
    "related",  # an unused column shows an entity that recurs, or repeats
    "backwards",  # the scores rank worse than chance
    "by-label",  # the rows were picked by their label, and a gate depends on the share of positives
    "one-class",  # these three leave no row that could show an error
    "nothing-cleared",
    "group-not-cleared",
    "uneven",  # values are said to be missing by chance, and evidently are not
    "uneven-group",
    "undivided",  # one set of rows, which can neither be certified nor divided
)


def stop_of(f: Findings, joint: Joint | None = None) -> Assumption | None:
    """Return what rules out a pass, unless this is a draft, has no gates, or its rows are spent already."""
    if f.basis.draft:
        return None
    of_the_rows = [each for each in f.assumptions if each.code in OF_THE_ROWS]
    return first_stop(f.assumptions, f.gates) or first_stop(of_the_rows, joint.gates if joint else ())


def first_stop(listed: Sequence[Assumption], gates: Sequence[GateResult]) -> Assumption | None:
    """Return the first of these assumptions that keeps a gate from passing on rows that are not spent."""
    violated = [each for each in listed if each.status is Status.VIOLATED]
    if any(each.code in ("unseen", "settings") for each in violated):
        return None
    found = [
        each
        for each in violated
        if each.reason in STOPS and any(each.undermines(gate.measure) for gate in gates)
    ]
    return min(found, key=lambda each: STOPS.index(each.reason), default=None)

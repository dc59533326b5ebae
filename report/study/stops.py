"""A test that cannot pass is not run. This is the list of what stops one, and the rule for when it does."""

from signoff.report.study.assumptions import Assumption, Status
from signoff.report.study.judgement import Findings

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


def stop_of(f: Findings) -> Assumption | None:
    """Return what rules out a pass, unless this is a draft, has no gates, or its rows are spent already."""
    violated = [each for each in f.assumptions if each.status is Status.VIOLATED]
    are_spent = any(each.code in ("unseen", "settings") for each in violated)
    if f.basis.draft or are_spent:
        return None
    found = [
        each
        for each in violated
        if each.reason in STOPS and any(each.undermines(gate.measure) for gate in f.gates)
    ]
    return min(found, key=lambda each: STOPS.index(each.reason), default=None)

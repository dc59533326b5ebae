"""Limits: what this report does not show."""

from signoff.report.render.view import Section, Subject
from signoff.report.text import user


def limits(subject: Subject, all_warnings: bool) -> Section:
    """`all_warnings` lists the warnings here, when page 1 has no room for them."""
    f = subject.findings
    data = f.settings.data
    points = [
        (data.synthetic, "The data are synthetic, so nothing here describes a real model."),
        (
            f.evidence == "exploratory",
            "The evidence is exploratory: no figure here is guaranteed to hold on new rows.",
        ),
        (
            f.evidence == "certified",
            (
                "Certification shows each gate at its limit. The observed values, and all other measures, "
                "may flatter the policy."
            ),
        ),
        (
            True,
            (
                "It cannot see how the rows were sampled, whether the model was trained on them, "
                "or whether the labels are right."
            ),
        ),
        (
            True,
            (
                "It does not cover a later change in the population, "
                "the model or the way that scores are computed."
            ),
        ),
        (not f.groups, "No groups were examined, so a good total could hide a group that is served badly."),
        (bool(f.groups), "Only the listed groups were examined, one column at a time."),
        (f.kind != "threshold", "It does not show how well the cases that are passed on are handled."),
        (f.calibration is None, "It does not show that the scores are probabilities."),
        (
            len(f.settings.gates) > 1 and f.bounds_hold,
            (
                "Each bound holds on its own. A pass needs them all, so the verdict needs no correction; "
                "a claim that all hold at once would."
            ),
        ),
        (True, "The costs are the configuration’s, and were not checked."),
    ]
    return Section(
        "limits",
        "Limits",
        (
            "This report is evidence about one policy on one sample. "
            "It does not show that the model complies with any law or standard."
        ),
        {
            "points": [text for applies, text in points if applies],
            "stated": [user(text) for text in f.model.limitations],
            "warnings": [user(warning.message) for warning in f.warnings] if all_warnings else [],
        },
    )

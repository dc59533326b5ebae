"""The warnings of a check, the gravest first, as codes and values. templates/messages has the words."""

from collections.abc import Iterator

from signoff.report.service.findings import CheckFindings, Notice


def notices(f: CheckFindings, undated: int) -> tuple[Notice, ...]:
    return (*_of_the_policy(f), *_of_the_rows(f, undated))


def _of_the_policy(f: CheckFindings) -> Iterator[Notice]:
    then = f.sign_off
    if then.draft or then.verdict != "pass":
        yield Notice("never-passed", {})
    if then.refused:
        yield Notice("refused", {})
    if (then.model, then.version) != (f.model.name, f.model.version):
        yield Notice("policy-from-other-model", {})
    if then.score != f.settings.data.score:
        yield Notice("policy-for-other-score", {})
    due = {gate.limit for gate in then.gates or () if f.settings.baseline or not gate.limit.against}
    if f.settings.baseline is None and any(gate.limit.against for gate in then.gates or ()):
        yield Notice("no-baseline", {})
    if then.gates and due != set(f.settings.gates):
        yield Notice("gates-changed", {})


def _of_the_rows(f: CheckFindings, undated: int) -> Iterator[Notice]:
    """Each names the places of the periods that it concerns."""
    places: dict[tuple[str, str], list[int]] = {}
    for at, period in enumerate(f.periods):
        if period.shares:
            places.setdefault(("rows-of-the-sign-off", period.shares), []).append(at)
        reasons = [each.reason for each in period.violated if each.reason != "chose-a-policy"]
        if "nothing-cleared" in reasons:  # which says all that the others would
            reasons = [reason for reason in reasons if reason not in ("uneven", "by-class")]
        for reason in reasons:
            places.setdefault(("assumption-violated", reason), []).append(at)
    for (code, reason), periods in places.items():
        yield Notice(code, {"reason": reason, "periods": periods})
    if dropped := undated + sum(period.dropped for period in f.periods):
        yield Notice("rows-dropped", {"dropped": dropped})

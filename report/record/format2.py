"""Format 2, which is written today. Its fields are those of `Findings`, held by docs/schemas/result.json.

`recount` is imported where it is needed, since writing a report does not need it.
"""

import math
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from signoff.inputs.dataset import ReadingRules
from signoff.metrics.core.counts import CountTable
from signoff.metrics.core.exact import rounding_early
from signoff.report.record import canonical
from signoff.report.record.canonical import Fields
from signoff.report.record.differences import Comparer
from signoff.report.record.intake import take_in
from signoff.report.record.policy_file import PolicyFile, policy_file, scores_near_edges
from signoff.report.record.sample_file import SampleFile
from signoff.report.study.findings import Findings, Provenance
from signoff.report.study.pipeline import findings_from
from signoff.report.study.tallies import Run

_EXACT = ("threshold", "abstain_from", "best_threshold", "score")
COMPARER = Comparer(tolerance=1e-8, floor=1e-13, exact=_EXACT, listings=(".tied", "confusions"))
_UNDIGESTED = ("digest", "issued", "provenance")  # they follow the clock, the row order and the machine
_CAUSES = ("settings", "counts", "basis", "policy", "outcome")  # named before what follows from them
_DIGEST_BITS = 20
_NOISE = 1e-13
_EXAMPLES_A_SIDE = 3


def digest(fields: Fields) -> str:
    """Of the findings: not of sentences, of the look, or of the digits in which processors differ."""
    parts = _findings_only(fields).items()
    return canonical.digest({name: _essence(part, exact=name == "settings") for name, part in parts if part})


def _findings_only(fields: Fields) -> Fields:
    sections = fields["settings"]["report"].get("section")  # the rest of that table is only the look
    return {name: value for name, value in fields.items() if name not in _UNDIGESTED} | {
        "settings": fields["settings"] | {"report": {"section": sections} if sections else None},
        "warnings": [{"code": each["code"], "values": each["values"]} for each in fields["warnings"]],
    }


def _essence(value: Any, *, exact: bool) -> Any:
    """An empty key is left out, so that a new optional one changes no digest. So is the clock."""
    if isinstance(value, dict):
        return {
            key: _essence(inner, exact=exact or (key in _EXACT and isinstance(inner, float)))
            for key, inner in value.items()
            if inner not in (None, [], {}) and not (key == "date" and isinstance(inner, str))
        }
    if isinstance(value, list):
        return [_essence(inner, exact=exact) for inner in value]
    if isinstance(value, float) and not exact and math.isfinite(value):
        # Rounded in binary, since decimal figures often lie exactly halfway in decimal.
        fraction, power = math.frexp(value if abs(value) > _NOISE else 0.0)
        return math.ldexp(round(fraction * 2**_DIGEST_BITS), power - _DIGEST_BITS)
    return value


def sealed(findings: Findings) -> Findings:
    return findings.with_fields(digest=digest(findings.model_dump(mode="json")))


def findings(fields: Fields) -> Findings:
    return Findings.model_validate(fields)


def policy(
    fields: Fields, f: Findings, choosing: CountTable | None, examples: list[float]
) -> PolicyFile | None:
    """policy.json. Without the table, it takes the example scores as given."""
    if choosing is not None and f.policy:
        examples = scores_near_edges(f.policy, choosing, _EXAMPLES_A_SIDE)
    return policy_file(f, examples)


def policy_differences(stored: Fields, expected: Any) -> Iterator[str]:
    loaded = PolicyFile.model_validate(stored).model_dump(mode="json")
    return COMPARER.differences(stored, expected, loaded=loaded)


def differences(fields: Fields, f: BaseModel, work_out: Callable[[], BaseModel]) -> Iterator[str]:
    """Name where a record differs from its findings as worked out again, with today's rounding or 0.2.0's."""
    found = list(_differences(fields, f, work_out()))
    with rounding_early():
        is_as_rounded_then = bool(found) and not any(_differences(fields, f, work_out()))
    return iter([] if is_as_rounded_then else found)


def _differences(fields: Fields, f: BaseModel, expected: BaseModel) -> Iterator[str]:
    """Of a sign-off or a check. A field added since is passed over, and a key added since has its default."""
    loaded, due = (_findings_only(each.model_dump(mode="json")) for each in (f, expected))
    stored = _findings_only(fields) | {"settings": loaded["settings"]}
    return COMPARER.differences(stored, dict.fromkeys(_CAUSES) | due, loaded=loaded)


def needs_data(f: Findings) -> list[str]:
    """What `from_counts` has to take from the record."""
    from signoff.report.record.recount import choice_takes_rows

    parts = {
        "the rankings within groups": f.groups or f.classes,
        "the choice of the policy, whose chance of passing depends on the rows": choice_takes_rows(f),
        "whether rows are repeated, or lack values unevenly": True,
        "that the labelled rows are those that the design draws": f.drawn,
        "the baseline's ranking, and the choice of its policy": f.comparison,
    }
    return [part for part, present in parts.items() if present]


def never_checked(f: Findings) -> list[str]:
    return []


def from_counts(
    fields: Fields, f: Findings, judged: CountTable | None, choosing: CountTable | None
) -> Iterator[str]:
    from signoff.report.record import recount

    tallies = recount.stored_tallies(f, judged, choosing)
    yield from differences(fields, f, lambda: findings_from(f.settings, tallies))
    yield from recount.unbalanced(tallies)
    if f.drawn and f.outcome:
        yield from recount.off_design(f.drawn, f.outcome.strata)


def from_data(fields: Fields, f: Findings, config: Path) -> tuple[Iterator[str], Provenance]:
    sample = SampleFile(look=f.drawn.look, design=f.drawn.design) if f.drawn else None
    rules = ReadingRules.that_give(name for values in f.groups.values() for name in values)
    run, _ = take_in(config, draft=f.basis.draft, sample=sample, rules=rules)
    return from_run(fields, f, run)


def from_run(fields: Fields, f: Findings, run: Run) -> tuple[Iterator[str], Provenance]:
    from signoff.report.record.recount import fresh_tallies

    tallies = fresh_tallies(f, run)
    return differences(fields, f, lambda: findings_from(run.config, tallies)), tallies.provenance

"""Checks what a result.json says, and keeps the list of what was and was not checked."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path

from signoff.errors import StoredError
from signoff.inputs.config.schema import Config
from signoff.metrics.core.costs import Prices
from signoff.metrics.core.counts import CountTable
from signoff.report.record import thresholds, upgrades
from signoff.report.record.canonical import NewerFormat, read_fields, well_formed
from signoff.report.record.files import Opened
from signoff.report.record.manifest import POLICY, RESULT, Manifest
from signoff.report.record.policy_file import PolicyFile, policies_in, policy_json
from signoff.report.record.schema.record import Findings, Record, Watch
from signoff.report.verify import bounds, deciders, evidence, verdicts
from signoff.report.verify.differences import differences
from signoff.report.verify.joint import of_joint

MOST_NAMED = 12
_COMMENTARY = (
    "the warnings, the assumptions, the choice of the policy, and figures that carry no guarantee: "
    "only their digest was checked"
)


@dataclass
class Audit:
    """What was found in one record."""

    path: Path
    differences: list[str] = field(default_factory=list)
    checked: list[str] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)
    needs_data: list[str] = field(default_factory=list)  # unchecked, unless the data are read again
    other_files: list[str] = field(default_factory=list)  # files that are no part of the report
    signed: list[str] = field(default_factory=list)  # PDFs that extend the written one with signatures
    opened: Opened | None = None
    manifest: Manifest | None = None

    def note(self, origin: str, found: Callable[[], Iterator[str]], target: str | None = None) -> None:
        """Add the first few differences. A record whose parts do not fit together is one too."""
        suffix = "" if target is None else f" (target {target!r})"
        try:
            with well_formed(origin):
                for text in islice(found(), MOST_NAMED):
                    self.differences.append(f"{origin}: {text}{suffix}")
        except StoredError as error:
            self.differences.append(f"{error}{suffix}")


def check_result(audit: Audit, files: Mapping[str, bytes]) -> None:
    """Check result.json against its digest, the threshold tables and policy.json."""
    try:
        audit.opened = opened = Opened.read(files, RESULT)
    except StoredError as error:
        if isinstance(error, NewerFormat) and not audit.differences:
            raise NewerFormat(f"{audit.path}: {error}") from None
        audit.differences.append(str(error))
        return
    record = opened.record
    if not opened.is_intact:
        audit.differences.append(f"{RESULT}: does not match its own digest")
    audit.note(RESULT, lambda: verdicts.of_whole(record))
    for part in record.parts:
        audit.note(RESULT, lambda: _of_part(audit, part, files), part.target)  # noqa: B023 (called at once)
    if record.findings and record.together:
        audit.note(RESULT, lambda: of_joint(record))
    if record.part_of:
        audit.unchecked.append("The other targets, and so the model's verdict: this record is only a part.")
    if record.findings:
        audit.note(POLICY, lambda: _of_policy(record, files))
    audit.needs_data.append(_COMMENTARY)
    audit.checked, audit.needs_data = (
        list(dict.fromkeys(each)) for each in (audit.checked, audit.needs_data)
    )


def _of_part(audit: Audit, part: Findings | Watch, files: Mapping[str, bytes]) -> Iterator[str]:
    settings = Config.model_validate(part.settings)
    if isinstance(part, Findings):
        return _of_sign_off(audit, part, settings.made_stricter(max(part.basis.history.stricter, 1)), files)
    if all(period.samples for period in part.periods):
        audit.checked.append("each period's bounds, gates and status")
    elif audit.opened and not upgrades.counts_beside(audit.opened.fields):
        return iter(["a period lacks its samples"])
    else:
        audit.needs_data.append("each period's bounds and gates (for want of its counts)")
    if part.earlier:
        audit.unchecked.append("That the earlier periods in this check are as their own checks stored them.")
    return verdicts.of_watch(part, settings)


def _of_sign_off(audit: Audit, f: Findings, settings: Config, files: Mapping[str, bytes]) -> Iterator[str]:
    if f.comparison and audit.opened and upgrades.lacks_joint_clusters(audit.opened.fields):
        f = f.model_copy(update={"comparison": f.comparison.model_copy(update={"joint": None})})
        audit.unchecked.append("The bounds on the difference from the baseline: their counts were not kept.")
    prices, samples = settings.prices, evidence.judged_samples(f)
    judged = choosing = _table(audit, files, f, thresholds.JUDGED, prices)
    if f.basis.test_rows:
        choosing = _table(audit, files, f, thresholds.VALIDATION, prices)
    if settings.has_plain_policy:
        _note_table(audit, judged, "the policy's counts, any certificate, and the AP and AUC")
        _note_table(audit, choosing, "the cost-optimal point")
    elif judged is not None:
        audit.checked.append("the AP and AUC")
    if f.deciders:
        audit.checked.append("the cells against what the rules and each threshold decided")
    audit.checked.append("each bound against its method, the gates and the verdict")
    checker = bounds.BoundChecker(
        settings=settings,
        samples=samples,
        assumptions=f.assumptions,
        chose_the_policy=f.basis.origin == "same-rows",
    )
    return chain(
        () if judged is None else evidence.against_judged_table(f, judged),
        () if choosing is None else evidence.against_choosing_table(f, choosing, prices),
        deciders.against_deciders(f),
        () if judged is None else deciders.against_scores(f, judged),
        evidence.within_sign_off(f, samples, prices),
        evidence.unbalanced(samples) if f.policy else (),
        evidence.off_settings(samples, settings, is_drawn=f.drawn is not None) if f.policy else (),
        verdicts.of_sign_off(f, checker, judged),
        bounds.of_sign_off(f, checker),
    )


def _note_table(audit: Audit, table: CountTable | None, what: str) -> None:
    if table is None:
        audit.needs_data.append(f"{what} (for want of the threshold table)")
    else:
        audit.checked.append(what)


def _table(
    audit: Audit, files: Mapping[str, bytes], f: Findings, stem: str, prices: Prices
) -> CountTable | None:
    name = thresholds.stored_name(files, stem, f.target)
    if name is None:
        return None
    try:
        written = thresholds.scan(name, files[name])
        table = thresholds.count_table(written, name, f, stem)
        if not thresholds.follows_from(written, name, table, prices):
            audit.differences.append(f"{name}: a column does not follow from the counts")
    except StoredError as error:
        audit.differences.append(str(error))
        return None
    return table


def _of_policy(record: Record, files: Mapping[str, bytes]) -> Iterator[str]:
    """Name where policy.json differs from what the record gives.

    The example scores are taken as given, and so are the file's format and each target's old digest.
    """
    stored = read_fields(files[POLICY], POLICY) if POLICY in files else None
    policies = {name: PolicyFile.of(fields) for name, fields in policies_in(stored).items()} if stored else {}
    due = policy_json(record, {name: [each.score for each in own.examples] for name, own in policies.items()})
    if stored is None or due is None:
        if stored is not due:
            yield "is missing" if due else "is there although the result has no policy"
        return
    for name, own in policies_in(due).items():
        found = policies[name].as_json() | {"format": own["format"]} if name in policies else {}
        if found and "model_sha256" not in found and own["format"] < 3:  # earlier releases did not write it
            own.pop("model_sha256", None)
        if found and "is_computed" not in found and own["format"] < 3:  # nor this
            own.pop("is_computed", None)
        if name is not None and found:
            found["freeze"]["result_digest"] = own["freeze"]["result_digest"]
        yield from differences(found, own, "" if name is None else f"targets.{name}")
    if record.together:
        stated = {key: stored.get(key) for key in due} | {"format": due["format"], "targets": list(policies)}
        yield from differences(stated, due | {"targets": list(due["targets"])})

"""A format-1 result as today's `Findings`, for Python and for pages. No figure or verdict changes."""

from copy import deepcopy
from dataclasses import replace
from typing import Any

from pydantic import TypeAdapter

from signoff.metrics.judging.remedies import remedy
from signoff.report.record.canonical import Fields
from signoff.report.record.format1.decisions import certifies, overlaps
from signoff.report.record.format1.settings import Settings
from signoff.report.study.conclusions import conclude
from signoff.report.study.findings import Findings


def findings(stored: Fields) -> Findings:
    fields, settings = deepcopy(stored), Settings(stored["settings"])
    _add_standings(fields, settings)
    for confusion in fields["confusions"]:
        confusion["share"] = confusion["count"] / fields["outcome"]["errors"]
    for warning in fields["warnings"]:
        warning["values"] = None  # so its stored message is what a page prints
    fields["design"] = "clustered" if settings.clustered else "independent"
    fields |= {"flaws": {}, "single_precision": None, "timing": None}
    fields["basis"]["history"]["excused"] = bool(settings.data["reuse_reason"])
    fields["assumptions"] = _assumptions(stored, settings)
    typed: dict[str, Any] = {
        name: TypeAdapter[Any](field.rebuild_annotation()).validate_python(fields[name])
        for name, field in Findings.model_fields.items()
        if name in fields
    }
    typed["gates"] = tuple(
        replace(gate, remedy=remedy(gate.limit, gate.estimate, gate.fresh_sample))
        if gate.result == "inconclusive"
        else gate
        for gate in typed["gates"]
    )
    found = Findings.model_construct(**typed)
    return found.with_fields(conclusions=conclude(found))


def _add_standings(fields: Fields, settings: Settings) -> None:
    holds = fields["evidence"] in ("held-out", "prespecified")
    standing = ("approximate" if settings.clustered else "guaranteed") if holds else "nominal"
    rows, comparison = fields["counts"]["rows"], fields["comparison"]
    method = "gaffke" if settings.clustered else "clopper-pearson"
    bounded = {"n": rows, "delta": settings.delta, "method": method, "standing": standing}

    def as_interval(area: Fields, method: str, cases: int) -> None:
        standing = "descriptive" if area["lower"] is None else "approximate"
        area |= {"n": cases, "delta": settings.alpha / 2, "method": method, "standing": standing}

    def as_assessment(part: Fields, standing: str) -> None:
        for estimate in part["measures"].values():
            estimate["standing"] = standing
        for area in part["ranking"].values():
            as_interval(area, "logit", part["counts"]["rows"])
        auc = part["ranking"]["roc_auc"]
        part["ranking"]["backwards"] = auc["value"] is not None and (auc["upper"] or auc["value"]) < 0.5

    for parts in ({"": fields}, fields["classes"], *fields["groups"].values()):
        for part in parts.values():
            as_assessment(part, standing)
    for gate in fields["gates"]:
        gate["estimate"]["standing"] = standing
    for estimate in fields["choice"]["measures"].values():
        estimate["standing"] = "nominal"
    for shift in fields["drift"]["shifts"] if fields["drift"] else ():
        shift["then"]["standing"], shift["now"]["standing"] = "nominal", standing
    for at in fields["prevalence"]:
        for name in ("precision", "cost"):
            at[name] |= bounded | {"method": "by-class"}
    if comparison:
        if settings.baseline["threshold"] is None and not fields["basis"]["test_rows"]:
            standing = "nominal"
        as_assessment(comparison["baseline"], standing)
        for name in ("average_precision", "roc_auc"):
            as_interval(comparison[name], "normal", rows)
        for name in ("average_precision", "roc_auc", "cost", "errors"):
            if difference := comparison[name]:
                comparison[name] = (
                    bounded | {"standing": standing, "value": difference["difference"]} | difference
                )


def _assumptions(fields: Fields, settings: Settings) -> list[Fields]:
    """As its pages listed them. They did not decide its verdict."""
    use = fields["basis"]
    listed = {
        "separate": _separate(use, certifies(fields["choice"]["selection"], settings), settings),
        "unseen": _unseen(use),
        "independent": ("assumed", "clustered" if settings.clustered else "independent"),
        "settings": _settings(use),
        "complete": ("violated", "uncounted") if fields["counts"]["dropped"] else ("checked", "all-counted"),
        "representative": ("assumed", "sampling"),
        "labels": ("assumed", "labelling"),
    }
    return [{"code": code, "status": status, "reason": reason} for code, (status, reason) in listed.items()]


def _separate(use: Fields, certified: bool, settings: Settings) -> tuple[str, str]:
    if overlaps(use):
        return "violated", "overlap"
    if use["origin"] == "same-rows" and certified and not use["draft"]:
        return "checked", "certified"
    if use["origin"] == "same-rows" or use["draft"]:
        return "violated", "same-rows"
    if use["history"]["reuse"] == "chose-a-policy":
        return "violated", "chose-a-policy"
    if use["origin"] != "validation":
        return "assumed", use["origin"]
    if use["overlap"]["matching_scores"]:
        return "assumed", "shared-scores"
    return ("checked", "keys-apart") if settings.data["id"] or settings.clustered else ("assumed", "no-ids")


def _unseen(use: Fields) -> tuple[str, str]:
    history = use["history"]
    if history["reuse"]:
        return "violated", history["reuse"]
    if history["maybe_rescored"] or use["draft"]:
        return "assumed", "familiar" if history["maybe_rescored"] else "draft"
    return ("checked", "no-equal-set") if history["ledger"] == "checked" else ("assumed", "no-record")


def _settings(use: Fields) -> tuple[str, str]:
    history = use["history"]
    if history["changed"] or history["reuse"] == "seen-under-other-gates":
        return "violated", "changed"
    if history["ledger"] == "checked" and not (use["draft"] or history["reuse"] or history["maybe_rescored"]):
        return "checked", "unchanged"
    return "assumed", "set-in-advance"
